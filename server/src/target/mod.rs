//! Where a consumer sends its jobs. A target only reports what happened; the core decides what follows.

mod exchange;
mod fastcgi;
mod pool;
mod query;
mod route;
mod webhook;

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use delayer::Job;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use url::Url;

use crate::amqp::Binding;
use crate::config::{FastCgi, Pool};
use crate::http::Destination;

pub enum Target {
    Http { url: Url, secret: Option<String> },
    Route { php: Vec<String>, index: PathBuf, route: String },
    FastCgi { server: FastCgi, route: String },
    Pool { php: Vec<String>, pool: Pool },
    Exchange(Box<Binding>),
}

pub enum Failure {
    /// The job never reached the target, so it used no try.
    Unreachable(String),
    /// The target, and not the job, seems to be at fault.
    Struggling(String),
    Failed(String),
    /// No retry can help.
    Impossible(String),
}

/// One consumer's line to its target.
pub enum Caller {
    Http(Box<Destination>, Option<String>),
    Route { php: Vec<String>, index: PathBuf, route: String },
    FastCgi(FastCgi, String),
    Pool(Box<pool::Resident>),
    Exchange(Arc<exchange::Publisher>),
}

/// Makes the callers of one queue, and holds what they share.
pub struct Callers {
    target: Target,
    publisher: std::sync::OnceLock<Arc<exchange::Publisher>>,
}

impl Callers {
    pub fn new(target: Target) -> Self {
        Self { target, publisher: Default::default() }
    }

    pub fn make(&self) -> Result<Caller> {
        Ok(match &self.target {
            Target::Http { url, secret } => Caller::Http(Box::new(Destination::new(url)?), secret.clone()),
            Target::Route { php, index, route } => {
                Caller::Route { php: php.clone(), index: index.clone(), route: route.clone() }
            }
            Target::FastCgi { server, route } => Caller::FastCgi(server.clone(), route.clone()),
            Target::Pool { php, pool } => {
                Caller::Pool(Box::new(pool::Resident::new(php.clone(), pool.clone())))
            }
            Target::Exchange(binding) => {
                let open = || Arc::new(exchange::Publisher::new(Binding::clone(binding)));
                Caller::Exchange(self.publisher.get_or_init(open).clone())
            }
        })
    }
}

impl Caller {
    /// Dropping the call, as a timeout does, kills any process that it waits for.
    pub async fn call(&mut self, job: &Job) -> Result<(), Failure> {
        match self {
            Self::Http(destination, secret) => webhook::post(destination, secret.as_deref(), job).await,
            Self::Route { php, index, route } => Box::pin(route::run(php, index, route, job)).await,
            Self::FastCgi(server, route) => Box::pin(fastcgi::request(server, route, job)).await,
            Self::Pool(resident) => resident.run(job).await,
            Self::Exchange(publisher) => Box::pin(publisher.publish(job)).await,
        }
    }

    pub async fn close(self) {
        if let Self::Pool(mut resident) = self {
            resident.retire().await;
        }
    }
}

impl Failure {
    fn unreachable(error: impl Into<anyhow::Error>) -> Self {
        Self::Unreachable(format!("{:#}", error.into()))
    }

    fn broken(error: impl Into<anyhow::Error>) -> Self {
        Self::Failed(format!("{:#}", error.into()))
    }
}

fn judge_status(status: u16, reply: &[u8]) -> Result<(), Failure> {
    let reason = || with_excerpt(format!("status {status}"), reply);
    match status {
        200..300 => Ok(()),
        429 | 502..=504 => Err(Failure::Struggling(reason())),
        _ => Err(Failure::Failed(reason())),
    }
}

/// Adds the start of a program's output, on one line.
fn with_excerpt(reason: String, output: &[u8]) -> String {
    let text = String::from_utf8_lossy(&output[..output.len().min(500)]).replace(char::is_control, " ");
    if text.trim().is_empty() { reason } else { format!("{reason}: {}", text.trim()) }
}

/// What a callback is told of its job. Ids and names are bytes, so they are percent-encoded.
struct Details {
    id: String,
    queue: String,
    attempt: u32,
}

impl Details {
    fn of(job: &Job) -> Self {
        const UNSAFE: &AsciiSet = &CONTROLS.add(b' ').add(b'%');
        Self {
            id: percent_encode(&job.id, UNSAFE).to_string(),
            queue: percent_encode(&job.topic, UNSAFE).to_string(),
            // Not `attempts`, which also counts the times that a job was put back untried.
            attempt: job.failures.saturating_add(1),
        }
    }
}
