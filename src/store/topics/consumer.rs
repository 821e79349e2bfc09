//! The client's half of `lua/take.lua`.

use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{iter, mem};

use redis::{Cmd, Value};
use serde::Deserialize;

use super::{BATCH, Topics, add_settlements, error_text, scripts};
use crate::process::lock;
use crate::redis::{CallId, Request, Session, Unless, decode};
use crate::scheduler::{Consumer, Look};
use crate::store::{Settlement, Take};
use crate::{Job, Result, time};

/// A pop that failed after it may have taken jobs. The next like it asks for its receipt.
pub(super) struct UnansweredPop {
    topics: Vec<Vec<u8>>,
    max: usize,
    id: CallId,
}

#[derive(Deserialize)]
struct Answer<'a> {
    #[serde(borrow)]
    ids: Vec<&'a [u8]>,
    bodies: Vec<&'a [u8]>,
    per_topic: Vec<(usize, usize)>,
    details: Vec<Detail<'a>>,
    more: bool,
    sleep: Unless<f64>,
}

#[derive(Deserialize)]
struct Detail<'a> {
    /// From 1.
    position: usize,
    attempts: u32,
    failures: u32,
    error: &'a [u8],
    body_key: &'a [u8],
}

pub(super) struct TopicConsumer<'a> {
    store: &'a Topics,
    session: Session<'a>,
    take: Take<'a>,
    /// None hands jobs over for good.
    lease: Option<Duration>,
    finished: &'a [Settlement<'a>],
    idle: bool,
}

impl<'a> TopicConsumer<'a> {
    pub fn new(
        store: &'a Topics,
        take: Take<'a>,
        lease: Option<Duration>,
        finished: &'a [Settlement<'a>],
    ) -> Self {
        Self { store, session: store.pool.session(), take, lease, finished, idle: false }
    }

    fn call(&mut self, id: &CallId, max: usize, was_idle: bool, will_wait: bool) -> Result<Look> {
        let mut command = scripts::TAKE.call_once(&self.store.pool_key, id);
        command.arg(max).arg(self.lease.unwrap_or_default().as_secs_f64()).arg(was_idle).arg(will_wait);
        command.arg(self.take.topics.len()).arg(self.take.topics);
        add_settlements(&mut command, mem::take(&mut self.finished));
        let replies = self.session.execute(&Request::script(&scripts::TAKE, [&command]))?;
        let answer: Answer<'_> = decode(&replies)?;
        Ok(Look {
            jobs: self.jobs(id, &answer)?,
            more: answer.more,
            next_due: answer
                .sleep
                .into_option()
                .map(|seconds| time::duration("pause", seconds))
                .transpose()?,
        })
    }

    fn jobs(&mut self, call: &CallId, answer: &Answer<'_>) -> Result<Vec<Job>> {
        let token: Arc<[u8]> = [&call.session, &*call.serial()].concat().as_bytes().into();
        let topic = |position: usize| Arc::<[u8]>::from(self.take.topics[position - 1]);
        let topics =
            answer.per_topic.iter().flat_map(|&(position, jobs)| iter::repeat_n(topic(position), jobs));
        let job = |((id, body), topic): ((&&[u8], &&[u8]), _)| Job {
            id: id.to_vec(),
            topic,
            body: body.to_vec(),
            attempts: 1,
            failures: 0,
            last_error: None,
            token: token.clone(),
        };
        let mut jobs: Vec<_> = iter::zip(&answer.ids, &answer.bodies).zip(topics).map(job).collect();
        for Detail { position, attempts, failures, error, .. } in &answer.details {
            let job = &mut jobs[position - 1];
            (job.attempts, job.failures, job.last_error) = (*attempts, *failures, error_text(error));
        }
        self.fetch_large_bodies(&mut jobs, &answer.details)?;
        Ok(jobs)
    }

    fn fetch_large_bodies(&mut self, jobs: &mut Vec<Job>, details: &[Detail<'_>]) -> Result<()> {
        let large: Vec<_> = details.iter().filter(|detail| !detail.body_key.is_empty()).collect();
        if large.is_empty() {
            return Ok(());
        }
        let fetches: Vec<_> = large.iter().map(|detail| Cmd::hget(detail.body_key, "body")).collect();
        for (detail, body) in iter::zip(large, self.session.execute(&Request::plain(&fetches))?).rev() {
            match body {
                Value::BulkString(body) => jobs[detail.position - 1].body = body,
                // It was removed or replaced after it was reserved.
                _ => drop(jobs.remove(detail.position - 1)),
            }
        }
        Ok(())
    }

    /// Calls as a pop: if the outcome stays unknown, the call is remembered, so that its jobs are not lost.
    fn call_as_pop(&mut self, id: CallId, max: usize, was_idle: bool, will_wait: bool) -> Result<Look> {
        let look = self.call(&id, max, was_idle, will_wait);
        if look.as_ref().is_err_and(|error| error.outcome_is_unknown()) {
            self.session.rename();
            let topics = self.take.topics.iter().map(|topic| topic.to_vec()).collect();
            lock(self.store.unanswered_pops.get()).push(UnansweredPop { topics, max, id });
        }
        look
    }

    fn unanswered_pop(&self, max: usize) -> Option<UnansweredPop> {
        let mut unanswered = lock(self.store.unanswered_pops.get());
        let position = unanswered.iter().position(|pop| pop.max <= max && pop.topics == self.take.topics)?;
        Some(unanswered.remove(position))
    }
}

impl Consumer for TopicConsumer<'_> {
    fn look(&mut self, max: usize, will_wait: bool) -> Result<Look> {
        if self.lease.is_none()
            && !self.idle
            && let Some(pop) = self.unanswered_pop(max)
        {
            return Ok(Look { more: true, ..self.call_as_pop(pop.id, pop.max, false, false)? });
        }
        let (id, limit) = (self.session.next_call(), max.min(BATCH));
        let mut look = match self.lease {
            Some(_) => self.call(&id, limit, self.idle, will_wait)?,
            None => self.call_as_pop(id, limit, self.idle, will_wait)?,
        };
        self.idle = will_wait && look.jobs.is_empty() && (self.idle || !look.more);
        look.more |= max > limit && look.jobs.len() == limit;
        Ok(look)
    }

    fn sleep(&mut self, deadline: Instant) -> Result<bool> {
        let list = self.store.key("wake:", self.session.name().as_bytes());
        self.session.sleep(&list, deadline, self.take.interrupt)
    }

    /// Looks for jobs that an original daemon promoted, and for a timekeeper that died.
    fn glance(&mut self) -> Result<bool> {
        let lists: Vec<_> =
            self.take.topics.iter().map(|topic| self.store.key("ready_queue:", topic)).collect();
        let commands = [Cmd::exists(lists), Cmd::exists(self.store.key("timekeeper", b""))];
        Ok(self.session.execute(&Request::plain(&commands))? != [Value::Int(0), Value::Int(1)])
    }
}
