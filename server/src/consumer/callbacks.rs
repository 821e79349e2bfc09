//! A source joined to a target.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use delayer::lifecycle::{Outcome, Step};
use delayer::worker::{Assignment, Settings, Worker};
use delayer::{Counts, Due, Queue, Store};
use tokio_util::sync::CancellationToken;
use tracing::warn;

use super::breaker::{Breaker, JOB_FAULT, TARGET_FAULT};
use super::feed::Feed;
use super::{Duty, Task};
use crate::amqp::AmqpStore;
use crate::queues::{Callback, Source};
use crate::target::{Caller, Callers, Failure};

/// When a job that could not reach its target comes back.
const UNREACHABLE_PAUSE: Duration = Duration::from_secs(1);

pub struct Callbacks {
    name: String,
    queue: Queue,
    rabbitmq: Option<Arc<AmqpStore>>,
    feed: Arc<Feed>,
    callers: Callers,
    breaker: Breaker,
    prefetch: usize,
    timeout: Duration,
}

impl Callbacks {
    pub fn start(
        name: &str,
        callback: Callback,
        most_consumers: usize,
        topics: Arc<dyn Store>,
    ) -> Result<Self> {
        let Callback { source, target, prefetch, timeout, mut retry } = callback;
        let rabbitmq = match source {
            Source::Topic => None,
            Source::RabbitMq(binding) => {
                // Each length of pause takes a queue in the broker.
                retry.jitter = 0.0;
                Some(Arc::new(AmqpStore::new(
                    *binding,
                    (prefetch * most_consumers).try_into().unwrap_or(u16::MAX),
                )))
            }
        };
        let queue = Queue::new(rabbitmq.clone().map_or(topics, |store| store));
        let worker =
            Worker::new(queue.clone(), &[name.as_bytes()], Settings { retry, ..Settings::default() })?;
        let (feed, callers) = (Feed::start(worker)?, Callers::new(target));
        Ok(Self {
            name: name.into(),
            queue,
            rabbitmq,
            feed,
            callers,
            breaker: Breaker::default(),
            prefetch,
            timeout,
        })
    }

    async fn consume(&self, retire: CancellationToken) -> Result<()> {
        let mut caller = self.callers.make()?;
        let mut retired = std::pin::pin!(retire.cancelled());
        loop {
            let assignment = tokio::select! {
                biased;
                () = &mut retired => break,
                assignment = self.feed.next() => assignment,
            };
            let outcome = tokio::select! {
                biased;
                () = self.breaker.admit() => self.attempt(&mut caller, &assignment).await,
                () = &mut retired => Outcome::Again(Due::NOW),
            };
            let id = assignment.reservation.job().id.escape_ascii();
            match self.feed.finish(&assignment, outcome) {
                Some(Step::Retry(due, error)) => {
                    warn!("{}: job {id} failed, and runs again in {:.1?}: {error}", self.name, due.delay());
                }
                Some(Step::Bury(error)) => warn!("{}: job {id} is a dead letter: {error}", self.name),
                _ => {}
            }
            if retire.is_cancelled() {
                break;
            }
        }
        caller.close().await;
        Ok(())
    }

    async fn attempt(&self, caller: &mut Caller, assignment: &Assignment) -> Outcome {
        if let Some(reason) = &assignment.exhaustion {
            return Outcome::Rejected(reason.clone());
        }
        let job = assignment.reservation.job();
        let result = tokio::time::timeout(self.timeout, caller.call(job)).await;
        let timed_out = |_| Err(Failure::Struggling(format!("timed out after {:?}", self.timeout)));
        // A job that failed before says little about the target by failing again.
        let suspect =
            |weight, cause: &str| self.breaker.failed(if job.failures == 0 { weight } else { 0 }, cause);
        match result.unwrap_or_else(timed_out) {
            Ok(()) => {
                self.breaker.succeeded();
                Outcome::Done
            }
            Err(Failure::Unreachable(cause)) => {
                self.breaker.failed(TARGET_FAULT, &cause);
                Outcome::Again(Due::After(UNREACHABLE_PAUSE))
            }
            Err(Failure::Struggling(cause)) => {
                suspect(TARGET_FAULT, &cause);
                Outcome::Failed(cause)
            }
            Err(Failure::Failed(cause)) => {
                suspect(JOB_FAULT, &cause);
                Outcome::Failed(cause)
            }
            Err(Failure::Impossible(cause)) => Outcome::Rejected(cause),
        }
    }
}

impl Duty for Callbacks {
    fn consumer(self: Arc<Self>, retire: CancellationToken) -> Task {
        Box::pin(async move {
            if let Err(error) = self.consume(retire).await {
                warn!("{}: {error:#}", self.name);
            }
        })
    }

    fn counts(&self) -> Result<Counts> {
        let stored = self.queue.counts(self.name.as_bytes())?;
        let (fetched, running) = self.feed.load();
        Ok(Counts { ready: stored.ready + fetched, reserved: running, ..stored })
    }

    fn trouble(&self) -> Option<String> {
        self.feed.outage().or_else(|| self.breaker.trouble())
    }

    fn resize(&self, consumers: usize) {
        // With no consumer one job is still fetched, which is how a backlog shows.
        self.feed.set_capacity((consumers * self.prefetch).max(1));
    }

    fn stop_fetching(&self) {
        let unstarted = self.feed.stop_fetching();
        // First, or the broker would deliver them to us again.
        if let Some(store) = &self.rabbitmq {
            store.unsubscribe();
        }
        self.feed.put_back(&unstarted);
    }

    fn close(&self) {
        if let Err(error) = self.feed.close() {
            warn!("{}: finished jobs could not be settled, and will run again: {error}", self.name);
        }
        if let Some(store) = &self.rabbitmq {
            store.close();
        }
    }
}
