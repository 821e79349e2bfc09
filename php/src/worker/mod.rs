//! `Delayer\Worker`: the class.

mod options;
mod run;
mod shutdown;
mod timeout;

use ext_php_rs::flags::PropertyFlags;
use ext_php_rs::types::{ZendStr, Zval};

use self::options::Options;
use crate::engine::{self, Call, Object, Registered, method};
use crate::failure::Result;
use crate::{arguments, client};

const CLASS_NAME: &str = r"Delayer\Worker";
/// The embedded class with the parts of a worker that are simpler in PHP.
pub const SUPPORT: &str = r"Delayer\Internal\WorkerSupport";
const PROPERTIES: [&str; 3] = ["client", "options", "stopping"];
static CLASS: Registered = Registered::new();

pub fn register() -> ext_php_rs::error::Result<()> {
    timeout::install_hook();
    PROPERTIES
        .iter()
        .fold(engine::declare(CLASS_NAME), |class, name| class.property(name, PropertyFlags::Private, ()))
        .methods([
            method!(__construct(client, options = "[]") => construct),
            method!(run(topics, handler = "null") => run),
            method!(stop() => |call| set(call.this(), "stopping", &engine::zval(true)?)),
        ])
        .register(&CLASS, engine::sys::NOT_SERIALIZABLE)?;
    Ok(())
}

fn set(worker: Object<'_>, name: &str, value: &Zval) -> Result<()> {
    worker.set(CLASS.get(), &ZendStr::new(name, false), value)
}

fn get<'a>(worker: Object<'a>, name: &str) -> &'a Zval {
    let position = PROPERTIES.iter().position(|property| *property == name).expect("a declared property");
    // SAFETY: these are the class's first slots.
    unsafe { &*worker.slot(position) }.dereference()
}

fn construct(call: &Call) -> Result<()> {
    client::queue_of(call.arg(0))?;
    Options::read(call.optional(1))?;
    set(call.this(), "client", call.arg(0))?;
    set(call.this(), "options", call.arg(1))
}

fn run(call: &Call) -> Result<u64> {
    let this = call.this();
    let options =
        Options::read(Some(&get(this, "options").shallow_clone()).filter(|options| !options.is_null()))?;
    let handler = call.optional(1).map(|handler| arguments::callable("handler", handler)).transpose()?;
    let topics = arguments::texts("topic", call.arg(0))?;
    let is_stopping = || get(this, "stopping").is_true();
    let handled = run::run(
        client::queue_of(get(this, "client"))?,
        &arguments::as_bytes(&topics),
        &options,
        handler.as_ref(),
        &is_stopping,
    )?;
    set(this, "stopping", engine::null())?;
    Ok(handled)
}
