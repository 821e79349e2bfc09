fn main() {
    // PHP unloads extensions at exit, while a background thread may still be running our code.
    println!("cargo::rustc-link-arg-cdylib=-Wl,-z,nodelete");
}
