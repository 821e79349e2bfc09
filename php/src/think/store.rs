//! `Delayer\Internal\Store`: a think-queue connection on one of the core's stores.

use std::cell::{OnceCell, RefCell};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use delayer::store::Take;
use delayer::store::think_redis::{Held, ThinkRedis};
use delayer::store::think_sql::{Dialect, Relay, ThinkSql};
use delayer::{NewJob, Pushed, Queue, limits};
use ext_php_rs::types::{ZendObject, Zval};
use ext_php_rs::zend::ClassEntry;

use super::database::{AppDatabase, RELAY_SCRIPT};
use super::transactions;
use crate::arguments::{self, as_bytes, duration, text, texts};
use crate::engine::{self, Call, Native, Object, Registered, method};
use crate::failure::{Failure, Result};
use crate::signals::AnySignal;
use crate::{client, job, queues};

const CLASS_NAME: &str = r"Delayer\Internal\Store";
static CLASS: Registered = Registered::new();
static NATIVE: LazyLock<Native<OnceCell<Open>>> = LazyLock::new(|| Native::new(|_| ()));

struct Open {
    queue: Queue,
    redis: Option<Arc<ThinkRedis>>,
    lease: Duration,
    held: RefCell<Held>,
}

pub fn register() -> ext_php_rs::error::Result<()> {
    let class = engine::declare(CLASS_NAME)
        .methods([
            method!(openRedis(settings, retryAfter) => open_redis),
            method!(openDatabase(handle, retryAfter, driver, table, php, login) => open_database),
            method!(push(queue, payloads, delay) => |call| push(call, |open, jobs| open.queue.push(jobs))),
            method!(hold(queue, payloads, delay) => hold),
            method!(releaseHeld() => release_held),
            method!(watchTransactions() => |_| { transactions::watch(); Ok(()) }),
            method!(reserve(queue, wait) => reserve),
            method!(wait(queues, seconds) => wait),
            method!(remove(queue, id) => remove),
            method!(stats(queue) => |call| client::stats(&open(call)?.queue, call.arg(0))),
            method!(deadLetters(queue, max, offset) => |call| client::dead_letters(&open(call)?.queue, call)),
            method!(retryDead(queue, keys) => |call| client::change_dead(&open(call)?.queue, call, Queue::retry_dead)),
            method!(deleteDead(queue, keys) => |call| client::change_dead(&open(call)?.queue, call, Queue::delete_dead)),
            method!(token(job) => |call| Ok(engine::string(&job::from_value(call.arg(0))?.reservation.job().token))),
            method!(fault(job) => |call| Ok(job::from_value(call.arg(0))?.reservation.job().fault().map(str::to_owned))),
            method!(stopRenewing(job) => |call| job::from_value(call.arg(0)).map(|job| job.reservation.stop_renewing())),
        ])
        .register(&CLASS, engine::sys::NOT_SERIALIZABLE)?;
    class.__bindgen_anon_2.create_object = Some(create_object);
    CLASS.hide_first_argument("openRedis");
    Ok(())
}

unsafe extern "C" fn create_object(class: *mut ClassEntry) -> *mut ZendObject {
    // SAFETY: the engine passes this class or a subclass.
    unsafe { NATIVE.create(class) }
}

fn open<'a>(call: &Call<'a>) -> Result<&'a Open> {
    NATIVE
        .state(call.this())
        .and_then(OnceCell::get)
        .ok_or_else(|| Failure::Type("the store is not open".into()))
}

/// A lease of 0 would hand each job to every worker at once.
fn lease(call: &Call) -> Result<Duration> {
    Ok(duration("retry_after", call.arg(1))?.max(Duration::from_secs(1)))
}

fn keep(call: &Call, queue: Queue, redis: Option<Arc<ThinkRedis>>) -> Result<()> {
    let open = Open { queue, redis, lease: lease(call)?, held: RefCell::default() };
    NATIVE
        .state(call.this())
        .and_then(|state| state.set(open).ok())
        .ok_or_else(|| Failure::Type("the store is open".into()))
}

fn open_redis(call: &Call) -> Result<()> {
    let settings =
        Object::of(call.arg(0)).ok_or_else(|| Failure::Type("the settings must be an object".into()))?;
    let (store, queue) = queues::connect_think(client::endpoint(settings)?)?;
    keep(call, queue, Some(store))
}

fn open_database(call: &Call) -> Result<()> {
    let (driver, table, login) =
        (text("driver", call.arg(2))?, text("table", call.arg(3))?, text("login", call.arg(5))?);
    let dialect = Dialect::named(driver.utf8("driver")?)
        .ok_or_else(|| Failure::invalid("the database is not supported"))?;
    let php = texts("command", call.arg(4))?;
    let command =
        as_bytes(&php).into_iter().chain([b"-r", RELAY_SCRIPT.trim_start_matches("<?php").as_bytes()]);
    let relay = Relay::new(
        command.map(|word| OsStr::from_bytes(word).into()).collect(),
        login.utf8("login")?.to_owned(),
    );
    let database = AppDatabase::new(arguments::whole("handle", call.arg(0))?, relay);
    let store = ThinkSql::new(Box::new(database), dialect, table.utf8("table")?, lease(call)?);
    keep(call, Queue::new(Arc::new(store)), None)
}

/// think-queue's `bulk` has no limit on the number of jobs.
fn push(call: &Call, store: impl Fn(&Open, &[NewJob<'_>]) -> delayer::Result<Vec<Pushed>>) -> Result<()> {
    let (topic, payloads) = (text("queue", call.arg(0))?, texts("payload", call.arg(1))?);
    let (open, due) = (open(call)?, arguments::due(call.arg(2))?);
    for batch in payloads.chunks(limits::MAX_BATCH) {
        // These stores take a job's id from its payload or its row.
        let jobs = batch.iter().map(|payload| NewJob {
            lifetime: None,
            ..NewJob::new(b"-", topic.bytes(), payload.bytes(), due)
        });
        store(open, &jobs.collect::<Vec<_>>())?;
    }
    Ok(())
}

fn hold(call: &Call) -> Result<()> {
    let redis = redis(open(call)?)?;
    push(call, |open, jobs| open.held.borrow_mut().push(redis, jobs))
}

fn release_held(call: &Call) -> Result<()> {
    let open = open(call)?;
    Ok(open.held.take().release(redis(open)?)?)
}

fn redis(open: &Open) -> Result<&ThinkRedis> {
    open.redis.as_deref().ok_or_else(|| Failure::Type("the store is not on Redis".into()))
}

fn with_take<T>(call: &Call, work: impl FnOnce(&Open, Take<'_>) -> delayer::Result<T>) -> Result<T> {
    let (topics, wait) = (texts("queue", call.arg(0))?, duration("wait", call.arg(1))?);
    Ok(work(
        open(call)?,
        Take { topics: &as_bytes(&topics), max: 1, wait, interrupt: &AnySignal::default() },
    )?)
}

fn reserve(call: &Call) -> Result<Zval> {
    let reservation = with_take(call, |open, take| open.queue.reserve(take, open.lease))?.pop();
    reservation.map_or_else(|| Ok(Zval::null()), |reservation| job::create(reservation.into(), None))
}

fn wait(call: &Call) -> Result<()> {
    with_take(call, |open, take| open.queue.wait(take))
}

fn remove(call: &Call) -> Result<bool> {
    Ok(open(call)?.queue.remove(text("queue", call.arg(0))?.bytes(), &[text("id", call.arg(1))?.bytes()])?
        == [true])
}
