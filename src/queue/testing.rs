//! What an application's tests do to a topic. Each call reads the whole topic.

use super::Queue;
use crate::{Control, Found, Result, State, limits};

impl Queue {
    /// The jobs that are not running yet: the ready ones, then the delayed ones by due time.
    pub fn waiting(&self, topic: &[u8]) -> Result<Vec<Found>> {
        let mut waiting = Vec::new();
        for state in [State::Ready, State::Delayed] {
            let jobs = self.peek(topic, state, 0, limits::MAX_BATCH)?.into_iter();
            waiting.extend(jobs.map(|job| Found { topic: topic.to_vec(), state, behind: None, job }));
        }
        Ok(waiting)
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
}
