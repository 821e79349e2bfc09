//! A job as a confirmed publish. Fed from a topic, this gives RabbitMQ delayed messages.

use std::sync::Arc;

use delayer::Job;
use lapin::BasicProperties;
use lapin::types::ShortString;
use tokio::sync::Mutex;

use super::{Details, Failure};
use crate::amqp::{Binding, Link};

pub struct Publisher {
    pub binding: Binding,
    link: Mutex<Option<Arc<Link>>>,
}

impl Publisher {
    pub fn new(binding: Binding) -> Self {
        Self { binding, link: Mutex::default() }
    }

    pub async fn publish(&self, job: &Job) -> Result<(), Failure> {
        let link = self.link().await.map_err(Failure::unreachable)?;
        let properties =
            BasicProperties::default().with_message_id(ShortString::truncated(Details::of(job).id));
        let receipt =
            link.publish(&self.binding.exchange, &self.binding.routing_key, &job.body, properties).await;
        receipt.map_err(Failure::unreachable)?.stored().await.map_err(Failure::broken)
    }

    async fn link(&self) -> anyhow::Result<Arc<Link>> {
        let mut kept = self.link.lock().await;
        if let Some(link) = kept.as_ref().filter(|link| link.is_open()) {
            return Ok(link.clone());
        }
        let link = Link::open(&self.binding.broker, &self.binding.queue).await?;
        link.ensure_exchange(&self.binding.exchange).await?;
        Ok(kept.insert(Arc::new(link)).clone())
    }
}
