//! Jobs that are pushed inside a database transaction, and must not run before its rows exist.
//!
//! Each is stored at once, due after a grace period, and moved up when the transaction ends. So a process that dies in
//! between only makes it late.

use std::time::{Duration, Instant};

use super::ThinkRedis;
use crate::{Due, NewJob, Pushed, Queue, Result};

const GRACE: Duration = Duration::from_secs(30);

/// The jobs that wait for a transaction's end.
#[derive(Default)]
pub struct Held(Vec<Entry>);

struct Entry {
    topic: Vec<u8>,
    payload: Vec<u8>,
    /// By a clock that need not agree with Redis's.
    due: Instant,
}

impl Held {
    /// Stores jobs, none of them due before the grace period's end.
    pub fn push(&mut self, queue: &Queue, jobs: &[NewJob<'_>]) -> Result<Vec<Pushed>> {
        let is_early = |job: &&NewJob<'_>| job.due.delay() < GRACE;
        let postponed = jobs
            .iter()
            .map(|job| if is_early(&job) { NewJob { due: Due::After(GRACE), ..*job } } else { *job });
        let entry = |job: &NewJob<'_>| {
            // Read before the clock, so that the sum is never early.
            let delay = job.due.delay();
            Entry { topic: job.topic.into(), payload: job.body.into(), due: Instant::now() + delay }
        };
        let entries: Vec<_> = jobs.iter().filter(is_early).map(entry).collect();
        let pushed = queue.push(&postponed.collect::<Vec<_>>())?;
        self.0.extend(entries);
        Ok(pushed)
    }

    /// Gives the jobs their own due times. Neighbours that are due by now share a call.
    pub fn release(self, store: &ThinkRedis) -> Result<()> {
        let now = Instant::now();
        for run in self.0.chunk_by(|a, b| a.topic == b.topic && a.due.max(now) == b.due.max(now)) {
            let payloads: Vec<_> = run.iter().map(|entry| &entry.payload[..]).collect();
            let delay = run[0].due.saturating_duration_since(Instant::now());
            store.reschedule(&run[0].topic, &payloads, Due::After(delay))?;
        }
        Ok(())
    }
}
