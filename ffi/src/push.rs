//! Storing and cancelling jobs.

use std::ffi::c_char;

use delayer::{Due, NewJob, limits, payload, time};
use serde_json::value::RawValue;

use crate::client::{Client, queue};
use crate::error::{Error, Result, guard};
use crate::memory::{Bytes, list, names, report};

/// The room that delayer_later needs for an id, with its final zero.
pub const DELAYER_ID_SIZE: usize = 33;

/// A job to be stored.
#[repr(C)]
pub struct Message<'a> {
    pub id: Bytes<'a>,
    pub topic: Bytes<'a>,
    pub body: Bytes<'a>,
    /// From now, by Redis's clock. Negative means now.
    pub delay: f64,
    /// A Unix time, in place of `delay` unless it is 0.
    pub due_at: f64,
    /// How long it may wait unconsumed once it is due; 0 for no limit.
    pub lifetime: f64,
}

/// What a push did with one job.
#[repr(C)]
pub enum Pushed {
    Added = 0,
    /// It replaced a job with its id that was still delayed.
    Moved = 1,
    /// It was left out in favour of the job that has its id.
    Ignored = 2,
}

impl<'a> Message<'a> {
    fn job(&self) -> Result<NewJob<'a>> {
        let due = if self.due_at == 0.0 {
            Due::after_seconds(self.delay)?
        } else {
            Due::at_unix_seconds(self.due_at)?
        };
        Ok(NewJob {
            lifetime: time::limit("lifetime", self.lifetime)?,
            ..NewJob::new(self.id.read("id")?, self.topic.read("topic")?, self.body.read("body")?, due)
        })
    }
}

/// Stores jobs in order, each replacing any job with its id. One bad message keeps them all from
/// being written. `results` is NULL or the caller's array of `count`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn delayer_push(
    client: Option<&Client>,
    messages: *const Message,
    count: usize,
    results: *mut Pushed,
) -> Option<Box<Error>> {
    guard(|| {
        limits::check_batch(count)?;
        // SAFETY: the caller lends `count` messages.
        let messages = unsafe { list("list of messages", messages, count) }?;
        let jobs = messages.iter().map(Message::job).collect::<Result<Vec<_>>>()?;
        let pushed = queue(client)?.push(&jobs)?.into_iter().map(|pushed| match pushed {
            delayer::Pushed::Added => Pushed::Added,
            delayer::Pushed::Moved => Pushed::Moved,
            delayer::Pushed::Ignored => Pushed::Ignored,
        });
        // SAFETY: the caller has room for `count` results.
        unsafe { report(results, count, pushed) };
        Ok(())
    })
}

/// Stores a think-queue style job, which never expires. `job` is a PHP `Class` or `Class@method`, and
/// `data` is JSON. `id` is NULL or the caller's array of DELAYER_ID_SIZE, and gets a C string.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn delayer_later(
    client: Option<&Client>,
    delay: f64,
    job: Bytes,
    data: Bytes,
    topic: Bytes,
    id: *mut c_char,
) -> Option<Box<Error>> {
    guard(|| {
        let (class, new_id) = (job.text("job's class")?, delayer::random_id());
        limits::check_name("job's class", class.as_bytes())?;
        let data: &RawValue = serde_json::from_str(data.text("data")?)
            .map_err(|error| Error::invalid(&format!("the data is not JSON: {error}")))?;
        let body = payload::encode(class, data.get().as_bytes(), &new_id)?;
        let job = NewJob::new(new_id.as_bytes(), topic.read("topic")?, &body, Due::after_seconds(delay)?);
        queue(client)?.push(&[NewJob { lifetime: None, ..job }])?;
        // SAFETY: the caller has room for an id.
        unsafe { report(id.cast(), DELAYER_ID_SIZE, new_id.bytes().chain([0])) };
        Ok(())
    })
}

/// Cancels jobs. One that is running goes on, but is not retried. Only think-queue's store reads
/// `topic`. `removed` is NULL or the caller's array of `count`: whether there was such a job.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn delayer_remove(
    client: Option<&Client>,
    topic: Bytes,
    ids: *const Bytes,
    count: usize,
    removed: *mut bool,
) -> Option<Box<Error>> {
    guard(|| {
        // SAFETY: the caller lends `count` ids, and has room for as many results.
        unsafe {
            report(removed, count, queue(client)?.remove(topic.read("topic")?, &names("id", ids, count)?)?)
        };
        Ok(())
    })
}
