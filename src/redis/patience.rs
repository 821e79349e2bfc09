//! Whether, and when, a call that failed is sent again.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::{Endpoint, Topology};
use crate::{Error, ErrorKind, Result, time};

const DEFAULT: Duration = Duration::from_secs(30);
/// A repeated call must still find its receipt, which lasts five minutes.
const LONGEST: Duration = Duration::from_secs(120);
/// The pauses before each new try where no failover is expected.
const QUICK_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(250)];
const LONGEST_PAUSE: Duration = Duration::from_millis(200);

/// Whether the calls of this thread forgo waiting for a failover.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Hurry {
    No,
    /// Until a script may have run. It may have taken jobs, which only its answer can deliver.
    UntilEffect,
    Always,
}

thread_local! {
    static HURRY: Cell<Hurry> = const { Cell::new(Hurry::No) };
}

impl Hurry {
    /// For work on one shard while others are waiting for their turn.
    pub fn during<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Hurry);
        impl Drop for Restore {
            fn drop(&mut self) {
                HURRY.set(self.0);
            }
        }
        let _restore = Restore(HURRY.replace(self));
        work()
    }

    pub(super) fn current() -> Self {
        HURRY.get()
    }

    pub(super) fn note_effect() {
        if HURRY.get() == Self::UntilEffect {
            HURRY.set(Self::No);
        }
    }
}

pub(super) fn checked(seconds: f64) -> Result<Duration> {
    match time::duration("failover_timeout", seconds)? {
        timeout if timeout <= LONGEST => Ok(timeout),
        _ => {
            Err(Error::invalid(format!("the failover_timeout must be at most {} seconds", LONGEST.as_secs())))
        }
    }
}

impl Endpoint {
    /// How long a failover may take.
    pub(crate) fn patience(&self) -> Duration {
        self.failover_timeout.unwrap_or(DEFAULT)
    }

    /// A lone address that does not answer is far more often wrong or down than failing over.
    pub(super) fn expects_failovers(&self) -> bool {
        self.topology != Topology::Single || self.failover_timeout.is_some_and(|timeout| !timeout.is_zero())
    }
}

/// The tries of one call.
pub(super) struct Patience<'a> {
    endpoint: &'a Endpoint,
    /// The endpoint's primary was seen to step down.
    pub saw_failover: bool,
    first_failure: Option<Instant>,
    retries: usize,
}

impl<'a> Patience<'a> {
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self { endpoint, saw_failover: false, first_failure: None, retries: 0 }
    }

    pub fn is_retry(&self) -> bool {
        self.retries > 0
    }

    /// Sleeps until the next try, or gives the error back when there is to be none.
    pub fn endure(&mut self, error: Error) -> Result<()> {
        let waited = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        let awaits_failover = self.saw_failover || self.endpoint.expects_failovers();
        let is_broken = error.kind() == ErrorKind::Connection;
        let pause = if HURRY.get() != Hurry::No {
            (is_broken && self.retries == 0).then_some(Duration::ZERO)
        } else if awaits_failover && error.outcome_is_unknown() && waited < self.endpoint.patience() {
            Some((waited / 4 + Duration::from_millis(self.retries as u64)).min(LONGEST_PAUSE))
        } else {
            QUICK_PAUSES.get(self.retries).copied().filter(|_| is_broken)
        };
        std::thread::sleep(pause.ok_or(error)?);
        self.retries += 1;
        Ok(())
    }
}
