//! One caller's calls: each is sent to its primary until it is answered.

use std::mem;
use std::sync::Arc;

use redis::Value;

use super::connection::Connection;
use super::listener::Listener;
use super::nodes::Nodes;
use super::patience::{Hurry, Patience};
use super::refusal::{NEEDS_CLUSTER_URL, first_error, refusal, says};
use super::slot::{self, Words};
use super::{Endpoint, Pool, Request};
use crate::{Error, ErrorKind, Result, random_id};

/// Names one call to a script, so that Redis recognises it when it is sent again.
#[derive(Clone, Debug)]
pub(crate) struct CallId {
    pub session: Arc<str>,
    number: u64,
}

impl CallId {
    pub const SERIAL_DIGITS: usize = 12;

    fn first() -> Self {
        Self { session: random_id().into(), number: 0 }
    }

    pub fn serial(&self) -> String {
        format!("{:01$}", self.number, Self::SERIAL_DIGITS)
    }
}

/// What outlasts a session, for the next one to use.
pub(super) struct Line {
    last_call: CallId,
    connection: Option<Connection>,
    pub listeners: Vec<Listener>,
}

impl Line {
    pub fn new() -> Self {
        Self { last_call: CallId::first(), connection: None, listeners: Vec::new() }
    }
}

/// One caller's use of the pool.
pub(crate) struct Session<'a> {
    pub(super) pool: &'a Pool,
    pub(super) line: Line,
    /// A signal handler ran during one of its calls.
    pub(super) signalled: bool,
}

/// How one try of a request ended, where the connection held.
enum Answer {
    Replies(Vec<Value>),
    Refused {
        error: Error,
        as_replica: bool,
    },
    /// It took effect, but not as durably as the endpoint asks.
    Unconfirmed(Error),
}

/// Whether a try is followed by the wait for replicas or the append-only file.
#[derive(Clone, Copy, PartialEq)]
enum Confirm {
    No,
    FirstTry,
    Retry,
}

impl<'a> Session<'a> {
    pub(super) fn new(pool: &'a Pool, mut line: Line) -> Self {
        // A signal during an earlier call is no reason to end this one.
        line.connection.as_mut().map(Connection::take_signal);
        Self { pool, line, signalled: false }
    }

    pub fn name(&self) -> &str {
        &self.line.last_call.session
    }

    pub fn is_on_cluster(&self) -> bool {
        self.pool.endpoint.is_cluster()
    }

    pub fn next_call(&mut self) -> CallId {
        self.line.last_call.number += 1;
        self.line.last_call.clone()
    }

    /// Takes a new name, so that later calls leave the last one's receipt in place.
    pub fn rename(&mut self) {
        self.line.last_call = CallId::first();
    }

    /// Sends a request until it is answered, reconnecting as needed. It must be safe to repeat, and on
    /// a Cluster its keys must share a slot.
    pub fn execute(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        self.persist(request, false)
    }

    /// As `execute`, and then waits for what the endpoint's durability asks.
    pub fn execute_durably(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        self.persist(request, self.pool.endpoint.durability.waits())
    }

    fn persist(&mut self, request: &Request<'_>, durably: bool) -> Result<Vec<Value>> {
        let pool = self.pool;
        // A server that cannot be reached at all is reported at once.
        match &pool.nodes {
            Some(nodes) => nodes.discover()?,
            None if pool.endpoint.expects_failovers() => {}
            None => self.connect()?,
        }
        let words = pool.endpoint.is_cluster().then(|| Words::of(request));
        let slot = words.as_ref().and_then(Words::key).map_or(pool.home, slot::of);
        let guarded = words.filter(|_| request.has_script()).map(|words| request.reworded(&words.guarded()));
        let request = guarded.as_ref().unwrap_or(request);

        let mut patience = Patience::new(&pool.endpoint);
        loop {
            let confirm = match (durably, patience.is_retry()) {
                (false, _) => Confirm::No,
                (true, false) => Confirm::FirstTry,
                (true, true) => Confirm::Retry,
            };
            let answer = match (&pool.endpoint.lent, &pool.nodes) {
                (Some(lent), _) => converse(&pool.endpoint, request, |request| lent.exchange(request)),
                (None, Some(nodes)) => self.try_primary(nodes, slot, request, confirm),
                (None, None) => self.try_single(request, confirm),
            };
            match answer {
                Ok(Answer::Replies(replies)) => return Ok(replies),
                Ok(Answer::Unconfirmed(error)) => return Err(error),
                Ok(Answer::Refused { error, as_replica }) => {
                    patience.saw_failover |= as_replica && pool.has_met_primary();
                    patience.endure(error)?;
                }
                Err(error) => patience.endure(error)?,
            }
        }
    }

    fn try_single(&mut self, request: &Request<'_>, confirm: Confirm) -> Result<Answer> {
        self.connect()?;
        // Out of the line while in use, so that an error or a panic leaves none that is out of step.
        let mut connection = self.line.connection.take().expect("just connected");
        let answer = self.try_on(&mut connection, request, confirm)?;
        if answer.is_passing() {
            // The name may lead to another server by now.
            self.line.listeners.clear();
        } else {
            self.line.connection = Some(connection);
        }
        Ok(answer)
    }

    fn try_primary(
        &mut self,
        nodes: &Nodes,
        slot: u16,
        request: &Request<'_>,
        confirm: Confirm,
    ) -> Result<Answer> {
        let node = nodes.primary(slot)?;
        let tried = nodes.borrow(&node).and_then(|mut connection| {
            connection.take_signal();
            Ok((self.try_on(&mut connection, request, confirm)?, connection))
        });
        let (answer, connection) = tried.inspect_err(|_| nodes.lose(&node))?;
        if !matches!(answer, Answer::Refused { as_replica: true, .. }) {
            nodes.rest(connection);
        }
        if answer.is_passing() || matches!(answer, Answer::Unconfirmed(_)) {
            nodes.doubt();
        }
        match answer {
            // Its replica has taken its place.
            Answer::Unconfirmed(error) if nodes.primary(slot)?.address != node.address => Err(error),
            answer => Ok(answer),
        }
    }

    fn try_on(
        &mut self,
        connection: &mut Connection,
        request: &Request<'_>,
        confirm: Confirm,
    ) -> Result<Answer> {
        let endpoint = connection.endpoint.clone();
        // Such a node would stop the script half way, at its first command on keys of two slots.
        if connection.server.is_cluster_node
            && !endpoint.is_cluster()
            && request.has_script()
            && Words::of(request).key().and_then(slot::tag).is_none()
        {
            return Err(Error::new(ErrorKind::Server, format!("Redis at {endpoint} {NEEDS_CLUSTER_URL}")));
        }
        if confirm != Confirm::No {
            endpoint.durability.check(connection)?;
        }
        let answer = converse(&endpoint, request, |request| connection.exchange(request));
        if request.has_script() && !matches!(answer, Ok(Answer::Refused { .. })) {
            Hurry::note_effect();
        }
        let answer = answer?;
        self.signalled |= connection.take_signal();
        if confirm == Confirm::No || !matches!(answer, Answer::Replies(_)) {
            return Ok(answer);
        }
        let shortfall =
            endpoint.durability.confirm(connection, (confirm == Confirm::Retry).then_some(request))?;
        Ok(shortfall.map_or(answer, Answer::Unconfirmed))
    }

    pub(super) fn connect_anew_if_closed(&mut self) -> Result<()> {
        self.line.connection.take_if(|connection| connection.is_closed());
        self.connect()
    }

    fn connect(&mut self) -> Result<()> {
        if self.line.connection.is_none() && self.pool.endpoint.lent.is_none() {
            let mut connection = self.pool.open()?;
            self.signalled |= connection.take_signal();
            self.line.connection = Some(connection);
        }
        Ok(())
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let line = &mut self.line;
        self.pool.rest(Line {
            last_call: line.last_call.clone(),
            connection: line.connection.take(),
            listeners: mem::take(&mut line.listeners),
        });
    }
}

impl Answer {
    fn is_passing(&self) -> bool {
        matches!(self, Self::Refused { error, .. } if error.kind() == ErrorKind::Connection)
    }
}

/// Sends a request, and its script too where the server does not know it.
fn converse(
    endpoint: &Endpoint,
    request: &Request<'_>,
    mut exchange: impl FnMut(&Request<'_>) -> Result<Vec<Value>>,
) -> Result<Answer> {
    let mut replies = exchange(request)?;
    if first_error(&replies).is_some_and(|error| error.code() == "NOSCRIPT")
        && let Some(loader) = request.loader()
    {
        replies = exchange(&loader)?;
        if first_error(&replies).is_none() {
            replies = exchange(request)?;
        }
    }
    Ok(match first_error(&replies) {
        Some(error) => {
            Answer::Refused { error: refusal(endpoint, error), as_replica: says(error, "READONLY") }
        }
        None => Answer::Replies(replies),
    })
}
