//! Jobs in the caller's hands: reading, settling and freeing them.

use std::mem::MaybeUninit;

use delayer::worker::Assignment;
use delayer::{Due, Reservation, lifecycle, limits};

use crate::error::{Error, Result, free, guard};
use crate::memory::{Bytes, list, report, required};

/// A job that was popped, reserved or given out by a worker.
pub enum Job {
    Popped(delayer::Job),
    Reserved(Reservation),
    Assigned(Assignment),
}

/// What a job holds. The job owns the bytes.
#[repr(C)]
pub struct JobFields<'a> {
    pub id: Bytes<'a>,
    pub topic: Bytes<'a>,
    pub body: Bytes<'a>,
    /// The error of its last failed run; empty when there was none.
    pub last_error: Bytes<'a>,
    /// Deliveries, this one included.
    pub attempts: u32,
    /// Earlier deliveries that ended in an error or a lapsed lease.
    pub failures: u32,
    /// How long a worker's job may run; 0 for no limit. Keeping to it is up to the caller.
    pub timeout: f64,
}

/// How to end a reservation.
#[repr(C)]
pub enum Step {
    Delete = 0,
    /// Makes it due again after `delay`. This does not count as a failure.
    Release = 1,
    /// Keeps it as a dead letter, with `reason`.
    Bury = 2,
}

impl Job {
    fn reservation(&self) -> Result<&Reservation> {
        match self {
            Self::Popped(_) => Err(Error::invalid("a popped job is not held, so it cannot be settled")),
            Self::Reserved(reservation) => Ok(reservation),
            Self::Assigned(assignment) => Ok(&assignment.reservation),
        }
    }

    fn fields(&self) -> JobFields<'_> {
        let (job, timeout) = match self {
            Self::Popped(job) => (job, None),
            Self::Reserved(reservation) => (reservation.job(), None),
            Self::Assigned(assignment) => (assignment.reservation.job(), assignment.timeout),
        };
        JobFields {
            id: Bytes::of(&job.id),
            topic: Bytes::of(&job.topic),
            body: Bytes::of(&job.body),
            last_error: Bytes::of(job.last_error.as_deref().unwrap_or_default().as_bytes()),
            attempts: job.attempts,
            failures: job.failures,
            timeout: timeout.unwrap_or_default().as_secs_f64(),
        }
    }
}

pub(crate) fn reason_text(reason: Bytes) -> Result<String> {
    Ok(String::from_utf8_lossy(reason.read("reason")?).into_owned())
}

/// Fills `fields`, whose bytes last until the job is freed.
#[unsafe(no_mangle)]
pub extern "C" fn delayer_job_read<'a>(
    job: Option<&'a Job>,
    fields: Option<&mut MaybeUninit<JobFields<'a>>>,
) -> Option<Box<Error>> {
    guard(|| {
        required("output", fields)?.write(required("job", job)?.fields());
        Ok(())
    })
}

/// Ends the reservations of jobs from one client; `step` is a delayer_step. The caller still frees the
/// jobs. `held` is NULL or the caller's array of `count`: false, and no change, for a job that was
/// settled before or has passed to another holder.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn delayer_settle(
    jobs: *const *mut Job,
    count: usize,
    step: u32,
    delay: f64,
    reason: Bytes,
    held: *mut bool,
) -> Option<Box<Error>> {
    guard(|| {
        let step = match step {
            step if step == Step::Delete as u32 => lifecycle::Step::Delete,
            step if step == Step::Release as u32 => lifecycle::Step::Release(Due::after_seconds(delay)?),
            step if step == Step::Bury as u32 => lifecycle::Step::Bury(reason_text(reason)?),
            step => return Err(Error::invalid(&format!("{step} is not a delayer_step"))),
        };
        limits::check_batch(count)?;
        // SAFETY: the caller lends `count` handles, and a nullable reference is laid out as a pointer.
        let jobs = unsafe { list("list of jobs", jobs.cast::<Option<&Job>>(), count) }?;
        let steps = jobs.iter().map(|job| Ok((required("job", *job)?.reservation()?, &step)));
        let steps = steps.collect::<Result<Vec<_>>>()?;
        let Some(queue) = steps.first().map(|(first, _)| first.queue()) else { return Ok(()) };
        if !steps.iter().all(|(reservation, _)| reservation.queue().is_same(queue)) {
            return Err(Error::invalid("the jobs were reserved through different clients"));
        }
        // SAFETY: the caller has room for `count` results.
        unsafe { report(held, count, queue.settle(&steps)?) };
        Ok(())
    })
}

/// Frees a job. One that is still held is delivered again when its lease has run out.
#[unsafe(no_mangle)]
pub extern "C" fn delayer_job_free(job: Option<Box<Job>>) {
    free(job);
}
