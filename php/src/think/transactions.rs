//! Tells the glue when a PDO transaction ends, for which neither PDO nor the ORM has an event.

use std::cell::Cell;
use std::sync::OnceLock;

use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ExecuteData, ExecutorGlobals};

use crate::engine;

type Handler = unsafe extern "C" fn(*mut ExecuteData, *mut Zval);

const METHODS: [(&str, Handler); 2] = [("commit", end::<0>), ("rollback", end::<1>)];
static ORIGINALS: [OnceLock<Option<Handler>>; 2] = [OnceLock::new(), OnceLock::new()];

thread_local! {
    static WATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Wraps PDO's methods before the process runs any PHP, since the JIT compiles the address of a method's handler into
/// code that all FPM's children share. At module start-up, PDO may be yet to load.
pub fn install() {
    if ORIGINALS[0].get().is_some() {
        return;
    }
    let Some(pdo) = engine::loaded_class("PDO") else { return };
    for ((name, wrapper), original) in METHODS.into_iter().zip(&ORIGINALS) {
        // SAFETY: PDO's methods are internal functions that live as long as the process, and the
        // wrapper calls the handler that it replaces.
        original.get_or_init(|| unsafe {
            (*engine::find_method(pdo, name)?).internal_function.handler.replace(wrapper)
        });
    }
}

/// Asks for one call to `HeldJobs::release` when a transaction next ends.
pub fn watch() {
    WATCHING.set(true);
}

pub fn end_request() {
    WATCHING.set(false);
}

unsafe extern "C" fn end<const METHOD: usize>(frame: *mut ExecuteData, result: *mut Zval) {
    if let Some(Some(original)) = ORIGINALS[METHOD].get() {
        // SAFETY: it is called as the engine would have called it.
        unsafe { original(frame, result) };
    }
    if !ExecutorGlobals::has_exception() && WATCHING.replace(false) {
        // It catches its own errors.
        engine::enter(|| drop(engine::call_static(r"Delayer\ThinkQueue\HeldJobs", "release", &[])));
    }
}
