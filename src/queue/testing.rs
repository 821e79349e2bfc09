//! What an application's tests do to a topic. Each call reads the whole topic.

use std::time::{Duration, SystemTime};

use super::Queue;
use crate::{Control, Due, Found, Listed, Result, State, limits};

impl Queue {
    /// The jobs that are not running yet: the ready ones, then the delayed ones by due time.
    pub fn waiting(&self, topic: &[u8]) -> Result<Vec<Found>> {
        let mut waiting = Vec::new();
        for state in [State::Ready, State::Delayed] {
            let jobs = self.all(topic, state)?.into_iter();
            waiting.extend(jobs.map(|job| Found { topic: topic.to_vec(), state, behind: None, job }));
        }
        Ok(waiting)
    }

    /// Brings a topic's delayed jobs forward as if `by` had passed, or with none makes them all due.
    /// Returns how many fell due.
    pub fn advance(&self, topic: &[u8], by: Option<Duration>) -> Result<usize> {
        let (jobs, now) = (self.all(topic, State::Delayed)?, SystemTime::now());
        let due = |job: &Listed| {
            let earlier = by.zip(job.time).and_then(|(by, time)| time.checked_sub(by));
            earlier.filter(|time| *time > now).map_or(Due::NOW, Due::At)
        };
        let mut fell_due = 0;
        for run in jobs.chunk_by(|a, b| due(a) == due(b)).flat_map(|run| run.chunks(limits::MAX_BATCH)) {
            let ids: Vec<&[u8]> = run.iter().map(|job| &*job.id).collect();
            let moved = self.reschedule(topic, &ids, due(&run[0]))?.into_iter().filter(|moved| *moved);
            fell_due += if due(&run[0]) == Due::NOW { moved.count() } else { 0 };
        }
        Ok(fell_due)
    }

    /// Deletes a topic's jobs, dead letters, recurring jobs and controls. Returns how many jobs and
    /// letters there were.
    pub fn clear(&self, topic: &[u8]) -> Result<usize> {
        self.control(topic, &[Control::Paused(false), Control::Rate(None), Control::Concurrency(None)])?;
        for scheduled in self.recurring()?.iter().filter(|scheduled| scheduled.recurring.topic == topic) {
            self.delete_recurring(&scheduled.recurring.name)?;
        }
        let mut cleared = 0;
        // In the order of a job's life, so that none moves on to a state that is already cleared.
        for state in [State::Delayed, State::Ready, State::Reserved, State::Dead] {
            loop {
                let jobs = self.peek(topic, state, 0, limits::MAX_BATCH)?;
                let keys: Vec<&[u8]> = jobs.iter().map(|job| &*job.key).collect();
                let delete = if state == State::Dead { Self::delete_dead } else { Self::remove };
                let deleted = delete(self, topic, &keys)?.into_iter().filter(|done| *done).count();
                cleared += deleted;
                if deleted == 0 || jobs.len() < limits::MAX_BATCH {
                    break;
                }
            }
        }
        Ok(cleared)
    }

    fn all(&self, topic: &[u8], state: State) -> Result<Vec<Listed>> {
        let (mut jobs, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next {
            let page = self.page(topic, state, from, limits::MAX_BATCH)?;
            jobs.extend(page.jobs);
            next = page.next;
        }
        Ok(jobs)
    }
}
