//! The client's half of `lua/take.lua`.

use std::mem;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::{Cmd, Value};
use serde::de::IgnoredAny;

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

/// Id, position of the topic, body, attempts, failures, last error, key of a large body.
type Row<'a> = (&'a [u8], usize, &'a [u8], u32, u32, &'a [u8], &'a [u8]);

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
    pub fn new(store: &'a Topics, take: Take<'a>, lease: Option<Duration>, finished: &'a [Settlement<'a>]) -> Self {
        Self { store, session: store.pool.session(), take, lease, finished, idle: false }
    }

    fn call(&mut self, id: &CallId, max: usize, was_idle: bool, will_wait: bool) -> Result<Look> {
        let mut command = scripts::TAKE.call_once(&self.store.pool_key, id);
        command.arg(max).arg(self.lease.unwrap_or_default().as_secs_f64()).arg(was_idle).arg(will_wait);
        command.arg(self.take.topics.len()).arg(self.take.topics);
        add_settlements(&mut command, mem::take(&mut self.finished));
        let replies = self.session.execute(&Request::script(&scripts::TAKE, [&command]))?;
        let (rows, _, more, sleep): (Vec<Row<'_>>, IgnoredAny, bool, Unless<f64>) = decode(&replies)?;
        Ok(Look {
            jobs: if rows.is_empty() { Vec::new() } else { self.jobs(id, &rows)? },
            more,
            next_due: sleep.into_option().map(|seconds| time::duration("pause", seconds)).transpose()?,
        })
    }

    fn jobs(&mut self, call: &CallId, rows: &[Row<'_>]) -> Result<Vec<Job>> {
        let fetches: Vec<_> = rows.iter().filter(|row| !row.6.is_empty()).map(|row| Cmd::hget(row.6, "body")).collect();
        let fetched = if fetches.is_empty() { Vec::new() } else { self.session.execute(&Request::plain(&fetches))? };
        let mut large_bodies = fetched.into_iter();
        let token: Arc<[u8]> = [&call.session, &*call.serial()].concat().as_bytes().into();
        let mut topic: Option<(usize, Arc<[u8]>)> = None;
        let job = |&(id, position, body, attempts, failures, error, body_key): &Row<'_>| {
            let body = match body_key {
                [] => body.to_vec(),
                // A reserved job can be removed or replaced before its body is fetched.
                _ => match large_bodies.next()? {
                    Value::BulkString(body) => body,
                    _ => return None,
                },
            };
            topic.take_if(|(current, _)| *current != position);
            let (_, topic) = topic.get_or_insert_with(|| (position, self.take.topics[position - 1].into()));
            let (topic, token) = (topic.clone(), token.clone());
            Some(Job { id: id.to_vec(), topic, body, attempts, failures, last_error: error_text(error), token })
        };
        Ok(rows.iter().filter_map(job).collect())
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
        let lists: Vec<_> = self.take.topics.iter().map(|topic| self.store.key("ready_queue:", topic)).collect();
        let commands = [Cmd::exists(lists), Cmd::exists(self.store.key("timekeeper", b""))];
        Ok(self.session.execute(&Request::plain(&commands))? != [Value::Int(0), Value::Int(1)])
    }
}
