//! What the think-queue glue in `php/lib/ThinkQueue` stands on.

mod boot;
mod database;
mod store;
mod transactions;

pub use boot::{after_autoload, is_enabled};

pub fn register(module_number: i32) -> ext_php_rs::error::Result<()> {
    boot::register(module_number)?;
    store::register()
}

pub fn start_request() {
    transactions::install();
}

pub fn end_request() {
    boot::end_request();
    transactions::end_request();
}
