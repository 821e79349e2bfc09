//! Notices think-queue's service in an app, and starts the glue then.

use std::cell::Cell;

use ext_php_rs::flags::IniEntryPermission;
use ext_php_rs::types::Zval;
use ext_php_rs::zend::{ExecutorGlobals, IniEntryDef, IniEntryDefs};

use crate::engine;

static INI: IniEntryDefs<2> = IniEntryDefs::new([
    IniEntryDef::new(c"delayer.think_queue", c"1", IniEntryPermission::All),
    IniEntryDef::end(),
]);

thread_local! {
    static STARTED: Cell<bool> = const { Cell::new(false) };
}

pub fn register(module_number: i32) {
    IniEntryDef::register(INI.as_slice(), module_number);
}

pub fn end_request() {
    STARTED.set(false);
}

pub fn is_enabled() -> bool {
    let value = engine::call_function("ini_get", &[engine::string("delayer.think_queue")])
        .ok()
        .and_then(|value| value.string());
    !matches!(value.unwrap_or_default().to_ascii_lowercase().as_str(), "" | "0" | "off" | "false" | "no")
}

/// Any class will do as the occasion, since a preloaded service never reaches an autoloader.
pub fn after_autoload() {
    let has_app = || {
        let container = engine::loaded_class(r"think\Container");
        container
            .and_then(|class| class.get_static_property::<&Zval>("instance"))
            .is_some_and(Zval::is_object)
    };
    if !STARTED.get()
        && engine::loaded_class(r"think\queue\Service").is_some()
        && has_app()
        && !ExecutorGlobals::has_exception()
    {
        STARTED.set(true);
        // An exception stays pending, and reaches the code that asked for the class.
        let _ = engine::zval(is_enabled())
            .and_then(|enabled| engine::call_static(r"Delayer\ThinkQueue\Boot", "start", &[enabled]));
    }
}
