//! Connections that are reused, come back after a failure and never cross a fork.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use once_cell::sync::Lazy;
use redis::Value;

use super::connection::{Connection, refusal};
use super::{Endpoint, Request};
use crate::process::{PerProcess, lock};
use crate::{ErrorKind, Interrupt, Result, interrupt, random_id};

/// The pauses before each new try of a request whose connection broke.
const RETRY_PAUSES: [Duration; 3] = [Duration::ZERO, Duration::from_millis(50), Duration::from_millis(250)];
/// Sessions kept for reuse; any more are closed after their call.
const MAX_RESTING: usize = 64;
/// How often a consumer on the caller's connection asks whether it was woken.
const LENT_POLL: Duration = Duration::from_millis(50);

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

pub(crate) struct Pool {
    endpoint: Arc<Endpoint>,
    resting: PerProcess<Mutex<Vec<Line>>>,
}

struct Line {
    last_call: CallId,
    connection: Option<Connection>,
    /// A second connection, blocked on the list that wakes this session.
    listener: Option<Listener>,
}

struct Listener {
    connection: Connection,
    blocked_on: Option<Vec<u8>>,
}

/// One caller's use of the pool.
pub(crate) struct Session<'a> {
    pool: &'a Pool,
    line: Line,
}

impl Pool {
    pub fn new(endpoint: Endpoint) -> Self {
        Self { endpoint: Arc::new(endpoint), resting: PerProcess::default() }
    }

    pub fn session(&self) -> Session<'_> {
        let resting = lock(self.resting()).pop();
        let mut line =
            resting.unwrap_or_else(|| Line { last_call: CallId::first(), connection: None, listener: None });
        // A signal during an earlier call is no reason to end this one.
        line.connection.as_mut().map(Connection::take_signal);
        Session { pool: self, line }
    }

    fn resting(&self) -> &Mutex<Vec<Line>> {
        // A lent connection often serves a single call. Sharing names keeps each from leaving a receipt.
        static LENT: Lazy<PerProcess<Mutex<Vec<Line>>>> = Lazy::new(PerProcess::default);
        if self.endpoint.lent.is_some() { LENT.get() } else { self.resting.get() }
    }

    /// Makes sure that there is a live connection, without a round trip when there is one.
    pub fn connect(&self) -> Result<()> {
        let mut session = self.session();
        session.line.connection.take_if(|connection| connection.is_closed());
        session.connect()
    }
}

impl Session<'_> {
    pub fn name(&self) -> &str {
        &self.line.last_call.session
    }

    pub fn next_call(&mut self) -> CallId {
        self.line.last_call.number += 1;
        self.line.last_call.clone()
    }

    /// Takes a new name, so that later calls leave the last one's receipt in place.
    pub fn rename(&mut self) {
        self.line.last_call = CallId::first();
    }

    /// Sends a request until it is answered, reconnecting as needed. It must be safe to repeat.
    pub fn execute(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        // A server that cannot be reached at all is reported at once.
        self.connect()?;
        let mut pauses = RETRY_PAUSES.into_iter();
        loop {
            match self.attempt(request) {
                Err(error) if error.kind() == ErrorKind::Connection => {
                    self.line.connection = None;
                    std::thread::sleep(pauses.next().ok_or(error)?);
                }
                result => return result,
            }
        }
    }

    fn attempt(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        let mut replies = self.exchange(request)?;
        if first_error(&replies).is_some_and(|error| error.code() == "NOSCRIPT")
            && let Some(loader) = request.loader()
        {
            self.attempt(&loader)?;
            replies = self.exchange(request)?;
        }
        first_error(&replies).map(|error| refusal(&self.pool.endpoint, error)).map_or(Ok(replies), Err)
    }

    fn exchange(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        if let Some(lent) = &self.pool.endpoint.lent {
            return lent.exchange(request);
        }
        self.connect()?;
        // Out of the line while in use, so that an error or a panic leaves none that is out of step.
        let mut connection = self.line.connection.take().expect("just connected");
        connection.send(&request.packed)?;
        let replies = (0..request.replies).map(|_| connection.receive()).collect::<Result<_>>()?;
        self.line.connection = Some(connection);
        Ok(replies)
    }

    fn connect(&mut self) -> Result<()> {
        if self.line.connection.is_none() && self.pool.endpoint.lent.is_none() {
            self.line.connection = Some(Connection::open(&self.pool.endpoint)?);
        }
        Ok(())
    }

    /// Sleeps until `deadline` or the interrupt. Returns true when something is pushed to `list`.
    ///
    /// The timer is ours because Redis's fires only ten times a second. No job travels this way, so
    /// the blocked command can stay in place from one sleep to the next.
    pub fn sleep(&mut self, list: &[u8], deadline: Instant, interrupt: &dyn Interrupt) -> Result<bool> {
        if self.pool.endpoint.lent.is_some() {
            return self.poll(list, deadline, interrupt);
        }
        if self.line.connection.as_mut().is_some_and(Connection::take_signal) {
            interrupt.on_signal();
        }
        let reusable =
            |listener: &Listener| listener.blocked_on.as_deref().is_none_or(|blocked_on| blocked_on == list);
        let mut listener = match self.line.listener.take().filter(reusable) {
            Some(listener) => listener,
            None => Listener { connection: Connection::open(&self.pool.endpoint)?, blocked_on: None },
        };
        if listener.blocked_on.is_none() {
            // A broken listener counts as a wake-up: the look that follows finds out what is wrong.
            if listener.connection.send(&redis::cmd("BLPOP").arg(list).arg(0).get_packed_command()).is_err() {
                return Ok(true);
            }
            listener.blocked_on = Some(list.to_vec());
        }
        if listener.connection.take_signal() {
            interrupt.on_signal();
        }
        let woken = interrupt::sleep(deadline, Some(listener.connection.descriptor()), interrupt);
        if woken {
            match listener.connection.receive() {
                Ok(Value::ServerError(error)) if error.code() != "UNBLOCKED" => {
                    return Err(refusal(&self.pool.endpoint, &error));
                }
                Ok(_) => listener.blocked_on = None,
                Err(_) => return Ok(true),
            }
        }
        self.line.listener = Some(listener);
        Ok(woken)
    }

    /// A blocking command would keep the caller's only connection from everyone else.
    fn poll(&mut self, list: &[u8], deadline: Instant, interrupt: &dyn Interrupt) -> Result<bool> {
        let request = Request::plain([&*redis::cmd("LPOP").arg(list)]);
        loop {
            interrupt::sleep(deadline.min(Instant::now() + LENT_POLL), None, interrupt);
            if interrupt.is_set() || Instant::now() >= deadline {
                return Ok(false);
            }
            if self.execute(&request)? != [Value::Nil] {
                return Ok(true);
            }
        }
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        let mut resting = lock(self.pool.resting());
        if resting.len() < MAX_RESTING {
            let line = &mut self.line;
            resting.push(Line {
                last_call: line.last_call.clone(),
                connection: line.connection.take(),
                listener: line.listener.take(),
            });
        }
    }
}

fn first_error(replies: &[Value]) -> Option<&redis::ServerError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        Value::Array(transaction) => first_error(transaction),
        _ => None,
    })
}
