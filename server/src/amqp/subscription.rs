//! The deliveries of one connection. When it ends, the broker takes back all that are unacknowledged.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::{Arc, Condvar, Mutex, Weak};
use std::time::{Duration, Instant};

use anyhow::Result;
use delayer::Job;
use delayer::lifecycle::Step;
use delayer::process::lock;
use delayer::store::Settlement;
use futures_util::future::try_join_all;
use futures_util::{FutureExt, StreamExt};
use lapin::message::Delivery;
use lapin::options::{BasicAckOptions, BasicNackOptions};
use lapin::types::{AMQPValue, FieldTable};
use lapin::{BasicProperties, Channel, Consumer};

use super::{Binding, Link, dead_queue, message, retry_queue};

const CONSUMER_TAG: &str = "delayer";

pub struct Subscription {
    pub link: Link,
    channel: Channel,
    queue: String,
    /// Starts every token, since delivery tags start again on each connection.
    number: u64,
    inbox: Mutex<Inbox>,
    arrival: Condvar,
    /// The retry and dead-letter queues known to exist. Held while settling: an acknowledgement of
    /// many messages must not overtake that of one among them.
    declared: tokio::sync::Mutex<HashSet<String>>,
}

#[derive(Default)]
struct Inbox {
    waiting: VecDeque<(Instant, Job)>,
    unacknowledged: BTreeMap<u64, BasicProperties>,
    cancelled: bool,
    ended: Option<String>,
}

impl Subscription {
    pub async fn open(link: Link, binding: &Binding, prefetch: u16, number: u64) -> Result<Arc<Self>> {
        let (queue, none) = (binding.queue.as_str(), FieldTable::default);
        link.ensure_queue(queue, none()).await?;
        link.ensure_exchange(&binding.exchange).await?;
        if !binding.exchange.is_empty() {
            let (exchange, key) = (binding.exchange.as_str().into(), binding.routing_key.as_str().into());
            let bound = link
                .channel()
                .await?
                .queue_bind(queue.into(), exchange, key, Default::default(), none())
                .await;
            // An account that may only read can still consume from a queue that someone else bound.
            if let Err(error) = bound {
                tracing::warn!("{queue}: cannot bind it to {}: {error}", binding.exchange);
            }
        }
        let channel = link.channel().await?;
        channel.basic_qos(prefetch, Default::default()).await?;
        let deliveries =
            channel.basic_consume(queue.into(), CONSUMER_TAG.into(), Default::default(), none()).await?;
        let subscription = Arc::new(Self {
            link,
            channel,
            queue: queue.into(),
            number,
            inbox: Mutex::default(),
            arrival: Condvar::new(),
            declared: Default::default(),
        });
        tokio::spawn(Self::receive(Arc::downgrade(&subscription), deliveries, queue.as_bytes().into()));
        Ok(subscription)
    }

    async fn receive(this: Weak<Self>, mut deliveries: Consumer, topic: Arc<[u8]>) {
        loop {
            let mut next = Some(deliveries.next().await);
            let Some(this) = this.upgrade() else { return };
            let mut inbox = lock(&this.inbox);
            // All that has arrived goes in at once, so that the waiting thread wakes once.
            while let Some(item) = next {
                let Some(Ok(Delivery { delivery_tag, properties, data, .. })) = item else {
                    if inbox.cancelled {
                        return;
                    }
                    drop(inbox);
                    let error = item.and_then(Result::err).map(|error| error.to_string());
                    return this.end(error.unwrap_or("RabbitMQ cancelled the subscription".into()));
                };
                let token = [this.number.to_be_bytes(), delivery_tag.to_be_bytes()].as_flattened().into();
                inbox
                    .waiting
                    .push_back((Instant::now(), message::job(&properties, data, topic.clone(), token)));
                inbox.unacknowledged.insert(delivery_tag, properties);
                next = deliveries.next().now_or_never();
            }
            drop(inbox);
            this.arrival.notify_one();
        }
    }

    pub async fn cancel(&self) -> Result<()> {
        lock(&self.inbox).cancelled = true;
        Ok(self.channel.basic_cancel(CONSUMER_TAG.into(), Default::default()).await?)
    }

    pub fn end(&self, reason: String) {
        lock(&self.inbox).ended.get_or_insert(reason);
        self.arrival.notify_all();
    }

    pub fn ended(&self) -> Option<String> {
        lock(&self.inbox).ended.clone()
    }

    /// Blocks for up to `wait`. Gives nothing once ended, since those jobs could not be acknowledged.
    pub fn take(&self, max: usize, wait: Duration) -> Vec<Job> {
        let is_idle = |inbox: &mut Inbox| inbox.waiting.is_empty() && inbox.ended.is_none();
        let waited = self.arrival.wait_timeout_while(lock(&self.inbox), wait, is_idle);
        let (mut inbox, _) = waited.unwrap_or_else(|poisoned| poisoned.into_inner());
        let count = if inbox.ended.is_some() { 0 } else { inbox.waiting.len().min(max) };
        inbox.waiting.drain(..count).map(|(_, job)| job).collect()
    }

    pub fn take_older_than(&self, age: Duration) -> Vec<Job> {
        let waiting = &mut lock(&self.inbox).waiting;
        let count = waiting.partition_point(|(arrived, _)| arrived.elapsed() > age);
        waiting.drain(..count).map(|(_, job)| job).collect()
    }

    /// How many deliveries wait here, and how many were handed out.
    pub fn held(&self) -> (usize, usize) {
        let inbox = lock(&self.inbox);
        (inbox.waiting.len(), inbox.unacknowledged.len() - inbox.waiting.len())
    }

    /// The delivery tag, while this subscription holds the job.
    pub fn tag(&self, job: &Job) -> Option<u64> {
        let tag = u64::from_be_bytes(job.token.strip_prefix(&self.number.to_be_bytes())?.try_into().ok()?);
        lock(&self.inbox).unacknowledged.contains_key(&tag).then_some(tag)
    }

    /// Asking about a missing queue makes the broker log an error, so it is declared, once, for this.
    pub async fn dead_letters(&self) -> Result<u32> {
        let queue = self.side_queue(None, &mut *self.declared.lock().await).await;
        Ok(match queue {
            Ok(queue) => self.link.depth(&queue).await?.unwrap_or(0),
            Err(_) => 0,
        })
    }

    /// A message that is to live on is acknowledged only once the broker has confirmed its copy.
    pub async fn settle(&self, settlements: &[Settlement<'_>]) -> Result<Vec<bool>> {
        let mut declared = self.declared.lock().await;
        let tags: Vec<_> = settlements.iter().map(|settlement| self.tag(settlement.job)).collect();
        let (mut done, mut receipts) = (Vec::new(), Vec::new());
        for (&Settlement { job, step }, tag) in settlements.iter().zip(&tags) {
            let Some(tag) = *tag else { continue };
            let (pause, failures, error) = match step {
                Step::Delete => {
                    done.push(tag);
                    continue;
                }
                Step::Release(due) if due.delay().is_zero() => {
                    self.channel.basic_nack(tag, BasicNackOptions { requeue: true, multiple: false }).await?;
                    lock(&self.inbox).unacknowledged.remove(&tag);
                    continue;
                }
                Step::Release(due) => (Some(due.delay()), job.failures, None),
                Step::Retry(due, error) => {
                    (Some(due.delay()), job.failures.saturating_add(1), Some(&**error))
                }
                Step::Bury(error) => (None, 0, Some(&**error)),
            };
            let queue = self.side_queue(pause, &mut declared).await?;
            let properties = match (step, &lock(&self.inbox).unacknowledged[&tag]) {
                (Step::Bury(error), original) => message::letter(original, job, error),
                (_, original) => message::copy(original, job, failures, error),
            };
            receipts.push(self.link.publish("", &queue, &job.body, properties).await?.stored());
            done.push(tag);
        }
        try_join_all(receipts).await?;
        self.acknowledge(done).await?;
        Ok(tags.iter().map(Option::is_some).collect())
    }

    /// One frame covers every message before the oldest that is still being worked on.
    async fn acknowledge(&self, mut tags: Vec<u64>) -> Result<()> {
        let oldest_held = {
            let unacknowledged = &mut lock(&self.inbox).unacknowledged;
            tags.retain(|tag| unacknowledged.remove(tag).is_some());
            unacknowledged.keys().next().copied().unwrap_or(u64::MAX)
        };
        let run = tags.iter().filter(|tag| **tag < oldest_held).max().map(|tag| (*tag, true));
        let singles = tags.iter().filter(|tag| **tag > oldest_held).map(|tag| (*tag, false));
        let ack = |(tag, multiple)| self.channel.basic_ack(tag, BasicAckOptions { multiple });
        try_join_all(run.into_iter().chain(singles).map(ack)).await?;
        Ok(())
    }

    /// The queue that holds messages for `pause` and then returns them, or with none, the dead letters.
    /// Each pause has its own, because only the message at the head of a queue can expire.
    async fn side_queue(&self, pause: Option<Duration>, declared: &mut HashSet<String>) -> Result<String> {
        let millis = pause.map(|pause| pause.as_millis() as i64);
        let name = pause.map_or_else(|| dead_queue(&self.queue), |pause| retry_queue(&self.queue, pause));
        if declared.contains(&name) {
            return Ok(name);
        }
        let (mut classic, text) = (FieldTable::default(), |text: &str| AMQPValue::LongString(text.into()));
        let mut is_quorum = false;
        if let Some(millis) = millis {
            classic.insert("x-message-ttl".into(), AMQPValue::LongLongInt(millis));
            classic.insert("x-dead-letter-exchange".into(), text(""));
            classic.insert("x-dead-letter-routing-key".into(), text(&self.queue));
            // Only a quorum queue keeps an expired message until its return is confirmed (RabbitMQ 3.10).
            let mut quorum = classic.clone();
            quorum.insert("x-queue-type".into(), text("quorum"));
            quorum.insert("x-dead-letter-strategy".into(), text("at-least-once"));
            quorum.insert("x-overflow".into(), text("reject-publish"));
            is_quorum = self.link.ensure_queue(&name, quorum).await.is_ok();
        }
        if !is_quorum {
            self.link.ensure_queue(&name, classic).await?;
        }
        declared.insert(name.clone());
        Ok(name)
    }
}
