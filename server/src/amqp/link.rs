//! One connection to a broker. It is never repaired: its owner opens another.

use anyhow::{Context, Result, bail, ensure};
use lapin::options::{BasicPublishOptions, ExchangeDeclareOptions, QueueDeclareOptions};
use lapin::tcp::OwnedTLSConfig;
use lapin::types::FieldTable;
use lapin::{BasicProperties, Channel, Connection, ConnectionProperties, ExchangeKind, PublisherConfirm};

use crate::config::Broker;

pub struct Link {
    connection: Connection,
    publisher: Channel,
}

/// A publish that the broker has yet to answer.
pub struct Receipt(PublisherConfirm);

impl Link {
    pub async fn open(broker: &Broker, purpose: &str) -> Result<Self> {
        let open = async {
            let properties =
                ConnectionProperties::default().with_connection_name(format!("delayer {purpose}").into());
            let tls = OwnedTLSConfig { identity: None, cert_chain: broker.authorities.clone() };
            let runtime = lapin::runtime::default_runtime()?;
            let connection =
                Connection::connect_uri_with_config(broker.uri.clone(), properties, tls, runtime).await?;
            let publisher = connection.create_channel().await?;
            publisher.confirm_select(Default::default()).await?;
            anyhow::Ok(Self { connection, publisher })
        };
        let (host, port) = (&broker.uri.authority.host, broker.uri.authority.port);
        within(broker, open).await.with_context(|| format!("cannot connect to RabbitMQ at {host}:{port}"))
    }

    pub fn is_open(&self) -> bool {
        self.connection.status().connected() && self.publisher.status().connected()
    }

    pub async fn close(&self) -> Result<()> {
        Ok(self.connection.close(200, "done".into()).await?)
    }

    /// A refusal closes its channel, so whatever may be refused gets one of its own.
    pub async fn channel(&self) -> Result<Channel> {
        Ok(self.connection.create_channel().await?)
    }

    /// The number of ready messages, or None when there is no such queue.
    pub async fn depth(&self, queue: &str) -> Result<Option<u32>> {
        Ok(self.inspect(queue).await?.map(|(messages, _)| messages))
    }

    /// The same, with the number of its consumers.
    pub async fn inspect(&self, queue: &str) -> Result<Option<(u32, u32)>> {
        let passive = QueueDeclareOptions { passive: true, ..Default::default() };
        match self.channel().await?.queue_declare(queue.into(), passive, FieldTable::default()).await {
            Ok(queue) => Ok(Some((queue.message_count(), queue.consumer_count()))),
            Err(error) if error.is_amqp_soft_error() => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    /// An existing queue is taken as it is: declaring it with other arguments would be refused.
    pub async fn ensure_queue(&self, queue: &str, arguments: FieldTable) -> Result<()> {
        if self.depth(queue).await?.is_none() {
            self.channel()
                .await?
                .queue_declare(queue.into(), QueueDeclareOptions::durable(), arguments)
                .await?;
        }
        Ok(())
    }

    pub async fn ensure_exchange(&self, exchange: &str) -> Result<()> {
        let declare = async |passive| {
            let options = ExchangeDeclareOptions { passive, durable: true, ..Default::default() };
            let channel = self.channel().await?;
            anyhow::Ok(
                channel
                    .exchange_declare(exchange.into(), ExchangeKind::Direct, options, FieldTable::default())
                    .await?,
            )
        };
        if !exchange.is_empty() && declare(true).await.is_err() {
            declare(false).await?;
        }
        Ok(())
    }

    pub async fn publish(
        &self,
        exchange: &str,
        key: &str,
        body: &[u8],
        properties: BasicProperties,
    ) -> Result<Receipt> {
        const PERSISTENT: u8 = 2;
        let options = BasicPublishOptions { mandatory: true, ..Default::default() };
        let properties = properties.with_delivery_mode(PERSISTENT);
        Ok(Receipt(
            self.publisher.basic_publish(exchange.into(), key.into(), options, body, properties).await?,
        ))
    }
}

impl Receipt {
    /// Succeeds once the message is in a queue. The broker also confirms one that it could not route.
    pub async fn stored(self) -> Result<()> {
        let confirmation = self.0.await?;
        ensure!(confirmation.is_ack(), "RabbitMQ refused the message");
        ensure!(confirmation.take_message().is_none(), "no queue is bound for the routing key");
        Ok(())
    }
}

pub async fn within<T>(broker: &Broker, work: impl Future<Output = Result<T>>) -> Result<T> {
    match tokio::time::timeout(broker.timeout, work).await {
        Ok(result) => result,
        Err(_) => bail!("RabbitMQ did not answer in {:?}", broker.timeout),
    }
}
