//! The worker loop. A host calls [`Worker::next`], runs each job its own way and reports to
//! [`Worker::finish`]; retries, dead letters and outages are handled here.

use std::mem;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant, SystemTime};

use crate::lifecycle::{self, Outcome, RetryPolicy, Step};
use crate::process::lock;
use crate::store::Take;
use crate::{Due, Error, ErrorKind, Interrupt, Job, Queue, Reservation, Result, interrupt, limits, payload};

#[derive(Clone, Debug)]
pub struct Settings {
    pub lease: Duration,
    pub retry: RetryPolicy,
    /// How long one run may take.
    pub timeout: Option<Duration>,
    /// Whether bodies are think-queue payloads, whose own limits come first.
    pub payloads: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self { lease: Queue::DEFAULT_LEASE, retry: RetryPolicy::default(), timeout: None, payloads: false }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        if !(0.0..=1.0).contains(&self.retry.jitter) {
            return Err(Error::invalid("the jitter must be from 0 to 1"));
        }
        limits::check_lease(self.lease)
    }
}

/// A job to run.
#[derive(Clone)]
pub struct Assignment {
    pub reservation: Arc<Reservation>,
    pub timeout: Option<Duration>,
    /// Set when the job must not run: finish it as [`Outcome::Rejected`] with this reason.
    pub exhaustion: Option<String>,
    limit: lifecycle::Limit,
}

/// What a call to [`Worker::next`] has to tell.
pub enum Event {
    Jobs(Vec<Assignment>),
    /// Nothing fell due within the wait.
    Empty,
    Interrupted,
    /// The store fails, and the next call will pause before it tries again. The error is given once
    /// for each new cause, so that it does not flood a log.
    Outage(Option<Error>),
}

struct Outage {
    latest: Error,
    pause: Duration,
}

/// Any number of threads may share one.
pub struct Worker {
    queue: Queue,
    topics: Vec<Vec<u8>>,
    settings: Settings,
    /// Finished jobs that the store has yet to hear of. Their leases are still renewed.
    finished: Mutex<Vec<(Arc<Reservation>, Step)>>,
    outage: Mutex<Option<Outage>>,
}

impl Worker {
    pub fn new(queue: Queue, topics: &[&[u8]], settings: Settings) -> Result<Self> {
        limits::check_topics(topics)?;
        settings.check()?;
        let topics = topics.iter().map(|topic| topic.to_vec()).collect();
        Ok(Self { queue, topics, settings, finished: Mutex::default(), outage: Mutex::default() })
    }

    /// Settles finished jobs and waits for up to `max` new ones, in one round trip where it can.
    pub fn next(&self, max: usize, wait: Duration, interrupt: &dyn Interrupt) -> Event {
        // Not in the `if`, which would hold the lock throughout the pause.
        let pause = lock(&self.outage).as_ref().map(|outage| outage.pause);
        if let Some(pause) = pause {
            interrupt::sleep(Instant::now() + pause, None, interrupt);
        }
        if interrupt.is_set() {
            return Event::Interrupted;
        }
        let topics: Vec<_> = self.topics.iter().map(Vec::as_slice).collect();
        let take = Take { topics: &topics, max, wait, interrupt };
        match self
            .with_finished(|finished| self.queue.settle_and_reserve(finished, take, self.settings.lease))
        {
            Ok(reservations) => {
                *lock(&self.outage) = None;
                match reservations.is_empty() {
                    true if interrupt.is_set() => Event::Interrupted,
                    true => Event::Empty,
                    false => Event::Jobs(reservations.into_iter().map(|job| self.assign(job)).collect()),
                }
            }
            Err(error) => self.note_outage(error),
        }
    }

    /// Why the last call to `next` failed, if it did.
    pub fn outage(&self) -> Option<Error> {
        lock(&self.outage).as_ref().map(|outage| outage.latest.clone())
    }

    /// Decides what follows a run. The store hears of it with the next call to `next` or `flush`.
    /// Returns nothing when the job settled itself.
    pub fn finish(&self, assignment: &Assignment, outcome: Outcome) -> Option<Step> {
        let step = self.decide(assignment, outcome)?;
        lock(&self.finished).push((assignment.reservation.clone(), step.clone()));
        Some(step)
    }

    /// Records the failure of a run that takes its process down. A job with no tries left is
    /// buried by the next worker, which can still tell the application.
    pub fn abort(&self, assignment: &Assignment, error: String) -> Result<bool> {
        match self.decide(assignment, Outcome::Failed(error)) {
            Some(Step::Bury(error)) => assignment.reservation.settle(&Step::Retry(Due::NOW, error)),
            Some(step) => assignment.reservation.settle(&step),
            None => Ok(false),
        }
    }

    fn decide(&self, assignment: &Assignment, outcome: Outcome) -> Option<Step> {
        let reservation = &assignment.reservation;
        let policy =
            RetryPolicy { limit: assignment.limit, ..self.settings.retry.under(&reservation.job().options) };
        (!reservation.is_settled()).then(|| {
            lifecycle::next_step(outcome, reservation.job(), &policy, SystemTime::now(), fastrand::f64())
        })
    }

    /// Settles finished jobs now. Returns how many of them this worker still held.
    pub fn flush(&self) -> Result<usize> {
        let held = self.with_finished(|finished| self.queue.settle(finished))?;
        Ok(held.into_iter().filter(|held| *held).count())
    }

    /// Settling twice does no harm, so whatever a failed call carried is sent again.
    fn with_finished<T>(&self, send: impl FnOnce(&[(&Reservation, &Step)]) -> Result<T>) -> Result<T> {
        let finished = mem::take(&mut *lock(&self.finished));
        let result =
            send(&finished.iter().map(|(reservation, step)| (&**reservation, step)).collect::<Vec<_>>());
        if result.is_err() {
            lock(&self.finished).extend(finished);
        }
        result
    }

    fn assign(&self, reservation: Reservation) -> Assignment {
        let job: &Job = reservation.job();
        let terms =
            if self.settings.payloads { payload::Terms::of(&job.body) } else { payload::Terms::default() };
        let limit = terms.limit().unwrap_or_else(|| self.settings.retry.under(&job.options).limit);
        Assignment {
            timeout: terms.timeout().or(self.settings.timeout).filter(|timeout| !timeout.is_zero()),
            exhaustion: lifecycle::exhaustion(job, limit, SystemTime::now()),
            limit,
            reservation: Arc::new(reservation),
        }
    }

    fn note_outage(&self, error: Error) -> Event {
        let mut outage = lock(&self.outage);
        let earlier = outage.take();
        let pause = earlier.as_ref().map_or(Duration::from_millis(50), |earlier| earlier.pause * 2);
        // A connection that stays broken fails now this way, now that.
        let cause = |error: &Error| (error.kind() != ErrorKind::Connection).then(|| error.to_string());
        let is_news = earlier.is_none_or(|earlier| cause(&earlier.latest) != cause(&error));
        *outage = Some(Outage { latest: error.clone(), pause: pause.min(Duration::from_secs(1)) });
        Event::Outage(is_news.then_some(error))
    }
}
