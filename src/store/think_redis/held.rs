//! Jobs that are pushed inside a database transaction, and must not run before its rows exist.
//!
//! Each is stored at once, due after a grace period, and moved up when the transaction ends. So a process that dies in
//! between only makes it late.

use std::iter::zip;
use std::time::{Duration, Instant};

use super::ThinkRedis;
use crate::{Due, NewJob, Pushed, Result, limits};

const GRACE: Duration = Duration::from_secs(30);

/// The jobs that wait for a transaction's end.
#[derive(Default)]
pub struct Held(Vec<Entry>);

struct Entry {
    topic: Vec<u8>,
    /// As it was stored, so that an equal payload which waits there is left alone.
    member: Vec<u8>,
    /// By a clock that need not agree with Redis's.
    due: Instant,
}

impl Held {
    /// Stores jobs, none of them due before the grace period's end.
    pub fn push(&mut self, store: &ThinkRedis, jobs: &[NewJob<'_>]) -> Result<Vec<Pushed>> {
        limits::check_batch(jobs.len())?;
        jobs.iter().try_for_each(NewJob::check)?;
        // Each is read before the clock, so that the sum is never early.
        let delays: Vec<_> = jobs.iter().map(|job| job.due.delay()).collect();
        let postponed: Vec<_> = zip(jobs, &delays)
            .map(|(job, delay)| if *delay < GRACE { NewJob { due: Due::After(GRACE), ..*job } } else { *job })
            .collect();
        let now = Instant::now();
        for ((job, delay), spaces) in zip(jobs, delays).zip(store.store(&postponed)?) {
            if delay < GRACE {
                let member = [job.body, &vec![b' '; spaces]].concat();
                self.0.push(Entry { topic: job.topic.into(), member, due: now + delay });
            }
        }
        Ok(vec![Pushed::Added; jobs.len()])
    }

    /// Gives the jobs their own due times. Neighbours that are due by now share a call.
    pub fn release(self, store: &ThinkRedis) -> Result<()> {
        let now = Instant::now();
        for run in self.0.chunk_by(|a, b| a.topic == b.topic && a.due.max(now) == b.due.max(now)) {
            let members: Vec<_> = run.iter().map(|entry| &entry.member[..]).collect();
            let delay = run[0].due.saturating_duration_since(Instant::now());
            store.move_delayed(&run[0].topic, &members, Due::After(delay))?;
        }
        Ok(())
    }
}
