//! Looking at a queue and steering it, as against pushing and taking its jobs.

use std::time::SystemTime;

use super::Queue;
use crate::recurring::occurrence_id;
use crate::store::Page;
use crate::{
    Activity, Control, Controls, Counts, Due, Found, Listed, NewJob, Recurring, Result, Scheduled, State,
    limits,
};

impl Queue {
    pub fn counts(&self, topic: &[u8]) -> Result<Counts> {
        limits::check_name("topic", topic)?;
        Ok(self.0.store.counts(&[topic])?.pop().unwrap_or_default())
    }

    pub fn activity(&self, topics: &[&[u8]]) -> Result<Vec<Activity>> {
        topics.iter().try_for_each(|topic| limits::check_name("topic", topic))?;
        self.0.store.activity(topics)
    }

    /// The topics that have jobs or controls, or lately had jobs, in order.
    pub fn topics(&self) -> Result<Vec<Vec<u8>>> {
        let mut topics = self.0.store.topics()?;
        topics.sort_unstable();
        topics.dedup();
        Ok(topics)
    }

    /// Lists up to `max` jobs, in the order in which they will run or, when dead, in which they died.
    pub fn peek(&self, topic: &[u8], state: State, from: u64, max: usize) -> Result<Vec<Listed>> {
        let (mut jobs, mut next) = (Vec::new(), Some(from));
        while let Some(from) = next {
            let page = self.page(topic, state, from, max - jobs.len())?;
            jobs.extend(page.jobs);
            next = page.next.filter(|_| jobs.len() < max);
        }
        Ok(jobs)
    }

    /// One bounded step of [`Queue::peek`], for a caller with a time budget.
    pub fn page(&self, topic: &[u8], state: State, from: u64, max: usize) -> Result<Page> {
        limits::check_name("topic", topic)?;
        limits::check_batch(max)?;
        if max == 0 {
            return Ok(Page { jobs: Vec::new(), next: Some(from) });
        }
        self.0.store.peek(topic, state, from, max)
    }

    /// The job with this id, or else its latest dead letter. `topic` may be empty where ids span topics.
    pub fn find(&self, topic: &[u8], id: &[u8]) -> Result<Option<Found>> {
        limits::check_name("id", id)?;
        self.0.store.find(topic, id)
    }

    /// Gives waiting jobs another due time. False for a job that is reserved, dead or gone.
    pub fn reschedule(&self, topic: &[u8], ids: &[&[u8]], due: Due) -> Result<Vec<bool>> {
        limits::check_ids(ids)?;
        self.0.store.reschedule(topic, ids, due.checked()?)
    }

    pub fn retry_dead(&self, topic: &[u8], keys: &[&[u8]]) -> Result<Vec<bool>> {
        limits::check_name("topic", topic)?;
        limits::check_batch(keys.len())?;
        self.0.store.retry_dead(topic, keys)
    }

    pub fn delete_dead(&self, topic: &[u8], keys: &[&[u8]]) -> Result<Vec<bool>> {
        limits::check_name("topic", topic)?;
        limits::check_batch(keys.len())?;
        self.0.store.delete_dead(topic, keys)
    }

    pub fn controls(&self, topic: &[u8]) -> Result<Controls> {
        self.control(topic, &[])
    }

    /// Makes the changes at once, and returns the topic's controls as they then are.
    pub fn control(&self, topic: &[u8], changes: &[Control]) -> Result<Controls> {
        limits::check_name("topic", topic)?;
        changes.iter().try_for_each(Control::check)?;
        self.0.store.control(topic, changes)
    }

    /// Creates or updates a recurring job, and returns when it is next due. That time stays as it is
    /// unless the schedule changed, so an application may call this each time that it starts.
    pub fn set_recurring(&self, recurring: &Recurring) -> Result<Option<SystemTime>> {
        recurring.check()?;
        self.0.store.set_recurring(recurring)
    }

    /// By name.
    pub fn recurring(&self) -> Result<Vec<Scheduled>> {
        let mut all = self.0.store.recurring(None)?;
        all.sort_unstable_by(|a, b| a.recurring.name.cmp(&b.recurring.name));
        all.dedup_by(|a, b| a.recurring.name == b.recurring.name);
        Ok(all)
    }

    /// Pushes an extra occurrence now, and returns its id. None when there is no such recurring job.
    pub fn run_recurring(&self, name: &str) -> Result<Option<String>> {
        let Some(Scheduled { recurring: job, .. }) = self.0.store.recurring(Some(name))?.pop() else {
            return Ok(None);
        };
        let id = occurrence_id(name, job.options.unique.is_some(), None);
        let pushed = NewJob::new(id.as_bytes(), &job.topic, &job.body, Due::NOW);
        self.push(&[NewJob { lifetime: job.lifetime, options: &job.options, ..pushed }])?;
        Ok(Some(id))
    }

    /// Jobs that it has pushed stay. False when there is none by that name.
    pub fn delete_recurring(&self, name: &str) -> Result<bool> {
        limits::check_recurring_name(name)?;
        self.0.store.delete_recurring(name)
    }
}
