fn main() {
    // The compiler tracks the files that were embedded, but would miss a new one.
    println!("cargo::rerun-if-changed=dashboard");
}
