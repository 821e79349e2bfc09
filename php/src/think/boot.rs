//! Notices think-queue's service in an app, and starts the glue then.

use std::cell::Cell;

use ext_php_rs::flags::IniEntryPermission;
use ext_php_rs::types::{ZendStr, Zval};
use ext_php_rs::zend::{ExecutorGlobals, IniEntryDef, IniEntryDefs, php_sapi_name};

use crate::arguments;
use crate::engine::{self, Object, Registered, method, sys};
use crate::failure::Result;

const CLASS_NAME: &str = r"Delayer\Internal\Bindings";
const SUPPORT: &str = r"Delayer\ThinkQueue\Support";
static CLASS: Registered = Registered::new();

static INI: IniEntryDefs<2> = IniEntryDefs::new([
    IniEntryDef::new(c"delayer.think_queue", c"1", IniEntryPermission::All),
    IniEntryDef::end(),
]);

thread_local! {
    static STARTED: Cell<bool> = const { Cell::new(false) };
}

pub fn register(module_number: i32) -> ext_php_rs::error::Result<()> {
    IniEntryDef::register(INI.as_slice(), module_number);
    let methods = [
        method!(manager() => |_| make("manager")),
        method!(worker() => |_| make("worker")),
        method!(isEnabled() => |_| Ok(is_enabled())),
    ];
    engine::declare(CLASS_NAME).methods(methods).register(&CLASS, 0).map(drop)
}

pub fn end_request() {
    STARTED.set(false);
}

pub fn is_enabled() -> bool {
    let name = ZendStr::new("delayer.think_queue", false);
    // SAFETY: both only read their strings.
    unsafe {
        let value = sys::zend_ini_get_value(engine::raw(&*name));
        !value.is_null() && sys::zend_ini_parse_bool(value)
    }
}

/// Any class will do as the occasion, since a preloaded service never reaches an autoloader.
pub fn after_autoload() {
    if STARTED.get()
        || engine::loaded_class(r"think\queue\Service").is_none()
        || ExecutorGlobals::has_exception()
    {
        return;
    }
    if let Some(app) = current_app() {
        STARTED.set(true);
        // An exception stays pending, and reaches the code that asked for the class.
        let _ = start(&app);
    }
}

fn current_app() -> Option<Zval> {
    let container = engine::loaded_class(r"think\Container")?.get_static_property::<&Zval>("instance")?;
    engine::is_instance(container, r"think\App").then(|| container.dereference().shallow_clone())
}

/// Runs in every request of an app that has think-queue, so under FPM it compiles no PHP.
fn start(app: &Zval) -> Result<()> {
    let (app, bindings) = (Object::of(app).expect("an app"), engine::zval(CLASS.get().new())?);
    for (class, factory) in [(r"think\Queue", "manager"), (r"think\queue\Worker", "worker")] {
        if is_enabled() && !app.call("bound", &[engine::string(class)])?.is_true() {
            // A closure, since a class name is an alias, and could form a loop with the service's own.
            let method =
                engine::list([Ok(bindings.shallow_clone()), Ok(engine::string(factory))].into_iter())?;
            app.call("bind", &[engine::string(class), arguments::callable("factory", &method)?])?;
        }
    }
    if php_sapi_name().as_deref() == Some("cli") {
        engine::call_static(SUPPORT, "addCommand", &[])?;
    }
    Ok(())
}

fn make(factory: &str) -> Result<Zval> {
    engine::call_static(SUPPORT, factory, &[current_app().unwrap_or_default()])
}
