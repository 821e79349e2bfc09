//! `Delayer\Client`: the class and its connection.

mod operations;
mod push;
mod recurring;
mod scheduling;
mod settings;

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};

use delayer::Queue;
use delayer::store::topics::{KEY_JOB_POOL, PREFIX_JOB_BUCKET, PREFIX_READY_QUEUE};
use ext_php_rs::ffi;
use ext_php_rs::flags::{DataType, MethodFlags, PropertyFlags};
use ext_php_rs::types::{ZendObject, ZendStr, Zval};
use ext_php_rs::zend::ClassEntry;
use once_cell::sync::Lazy;

pub use self::operations::{change_dead, dead_letters, stats};
pub use self::scheduling::describe;
pub use self::settings::endpoint;
use crate::engine::{self, Call, Native, Object, Registered, method};
use crate::failure::{Failure, Result};
use crate::{arguments, queues};

const CLASS_NAME: &str = r"Delayer\Client";
const PHPREDIS: &str = r"Delayer\Internal\PhpRedis";
const DRIVER_SLOT: usize = 4;

static CLASS: Registered = Registered::new();
static NATIVE: Lazy<Native<State>> = Lazy::new(|| {
    Native::new(|handlers| {
        handlers.clone_obj = Some(clone);
        handlers.read_property = Some(read_property);
    })
});

#[derive(Default)]
struct State {
    queue: RefCell<Option<Queue>>,
    constructing: Cell<bool>,
}

pub fn register() -> ext_php_rs::error::Result<()> {
    let operations: Vec<_> =
        [operations::methods(), scheduling::methods(), recurring::methods()].into_iter().flatten().collect();
    let names: Vec<_> = operations.iter().map(|method| method.name).collect();
    let class = engine::declare(CLASS_NAME)
        .constant("KEY_JOB_POOL", KEY_JOB_POOL)?
        .constant("PREFIX_JOB_BUCKET", PREFIX_JOB_BUCKET)?
        .constant("PREFIX_READY_QUEUE", PREFIX_READY_QUEUE)?
        .property("host", PropertyFlags::Public, "127.0.0.1")
        .property("port", PropertyFlags::Public, 6379)
        .property("database", PropertyFlags::Public, 0)
        .property("password", PropertyFlags::Public, "")
        .property("_driver", PropertyFlags::Protected, ())
        .methods([
            method!(__construct(config = "[]") => construct),
            method!(connect() => |call| connect(call.this()).map(drop)).with(MethodFlags::Protected),
        ])
        .methods(operations)
        .register(&CLASS, engine::sys::ALLOW_DYNAMIC_PROPERTIES)?;
    class.__bindgen_anon_2.create_object = Some(create);
    // Subclasses of the original client override a `push` with no options, and have methods of
    // their own with names such as `later` and `stats`.
    CLASS.exempt_from_signature_checks(names);
    CLASS.hide_first_argument("__construct");
    Ok(())
}

/// The queue of a client, which connects if it has not yet.
pub fn queue(client: Object<'_>) -> Result<Queue> {
    let connected = state(client)?.queue.borrow().clone();
    connected.map_or_else(|| connect(client), Ok)
}

/// The same, of a value that may be anything.
pub fn queue_of(client: &Zval) -> Result<Queue> {
    queue(Object::of(client).ok_or_else(|| Failure::Type(format!("expected a {CLASS_NAME}")))?)
}

fn state(client: Object<'_>) -> Result<&State> {
    NATIVE.state(client).ok_or_else(|| Failure::Type(format!("expected a {CLASS_NAME}")))
}

fn construct(call: &Call) -> Result<()> {
    let (this, state) = (call.this(), state(call.this())?);
    if let Some(config) = call.optional(0) {
        this.set_all(CLASS.get(), arguments::array("config", config)?)?;
    }
    if this.class() == CLASS.get() {
        return connect(this).map(drop);
    }
    state.constructing.set(true);
    let connected = this.call("connect", &[]);
    state.constructing.set(false);
    connected?;
    // An overriding `connect` may have pointed phpredis elsewhere; the jobs must go there too.
    if let Some(driver) = driver(this) {
        let config = engine::call_static(PHPREDIS, "settings", &[driver.shallow_clone()])?;
        if let Some(config) = Object::of(&config) {
            state.queue.replace(Some(queues::connect(settings::endpoint(config)?)?));
        }
    }
    Ok(())
}

fn connect(client: Object<'_>) -> Result<Queue> {
    let queue = queues::connect(settings::endpoint(client)?)?;
    state(client)?.queue.replace(Some(queue.clone()));
    if let Some(driver) = driver(client) {
        open_driver(client, driver)?;
    }
    Ok(queue)
}

/// The original's phpredis object, if a subclass has asked for it.
fn driver(client: Object<'_>) -> Option<&Zval> {
    // SAFETY: every client has the slot.
    Some(unsafe { &*client.slot(DRIVER_SLOT) }).filter(|driver| driver.is_object())
}

fn open_driver(client: Object<'_>, driver: &Zval) -> Result<()> {
    let arguments = [driver.shallow_clone(), settings::for_phpredis(&settings::endpoint(client)?)?];
    engine::call_static(PHPREDIS, "connect", &arguments).map(drop)
}

/// Made on first use, so that only subclasses which reach for it need phpredis or pay for it.
fn make_driver(client: Object<'_>) -> Result<()> {
    let state = state(client)?;
    let driver = engine::call_static(PHPREDIS, "create", &[])?;
    // Inside an overriding `connect`, it is for the subclass to connect.
    if !state.constructing.get() || state.queue.borrow().is_some() {
        open_driver(client, &driver)?;
    }
    // SAFETY: every client has the slot.
    unsafe { *client.slot(DRIVER_SLOT) = driver };
    Ok(())
}

unsafe extern "C" fn create(class: *mut ClassEntry) -> *mut ZendObject {
    // SAFETY: the engine passes this class or a subclass.
    unsafe {
        let client = NATIVE.create(class);
        // Only a read of an undefined slot is sure to reach `read_property`.
        let driver = &mut *Object::from_raw(client).slot(DRIVER_SLOT);
        if driver.is_null() {
            driver.u1.type_info = ffi::IS_UNDEF;
        }
        client
    }
}

unsafe extern "C" fn clone(original: *mut ZendObject) -> *mut ZendObject {
    // SAFETY: the engine passes a client.
    unsafe {
        let copy = create((*original).ce);
        if let Some((from, to)) =
            NATIVE.state(Object::from_raw(original)).zip(NATIVE.state(Object::from_raw(copy)))
        {
            to.queue.replace(from.queue.borrow().clone());
        }
        ffi::zend_objects_clone_members(copy, original);
        copy
    }
}

unsafe extern "C" fn read_property(
    client: *mut ZendObject,
    name: *mut ZendStr,
    mode: c_int,
    cache: *mut *mut c_void,
    temporary: *mut Zval,
) -> *mut Zval {
    // SAFETY: the engine passes a client and a name.
    unsafe {
        if (*name).as_bytes() == b"_driver"
            && (*Object::from_raw(client).slot(DRIVER_SLOT)).get_type() == DataType::Undef
            && let Err(failure) = make_driver(Object::from_raw(client))
        {
            failure.throw("_driver");
            return temporary.as_mut().map_or(temporary, |value| {
                std::ptr::write(value, Zval::null());
                value
            });
        }
        ffi::zend_std_read_property(client, name, mode, cache, temporary)
    }
}
