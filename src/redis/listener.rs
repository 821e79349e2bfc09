//! Sleeping until something is pushed to a list.
//!
//! The timer is ours because Redis's fires only ten times a second. No job travels this way, so a
//! blocked command can stay in place from one sleep to the next.

use std::mem;
use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use redis::Value;

use super::connection::Connection;
use super::refusal::refusal;
use super::{Request, Session, slot};
use crate::{ErrorKind, Interrupt, Result, interrupt};

/// How often a consumer on the caller's connection asks whether it was woken.
const LENT_POLL: Duration = Duration::from_millis(50);
/// How soon a consumer that cannot listen looks for jobs instead.
const DEAF_PAUSE: Duration = Duration::from_millis(20);

/// A connection that is blocked on one list, since on a Cluster a command cannot wait on two slots.
pub(super) struct Listener {
    connection: Connection,
    blocked_on: Option<Vec<u8>>,
}

impl Session<'_> {
    /// Sleeps until `deadline` or the interrupt. Returns true when something is pushed to `list`.
    pub fn sleep(&mut self, list: &[u8], deadline: Instant, interrupt: &dyn Interrupt) -> Result<bool> {
        self.sleep_on_any(&[list], deadline, interrupt)
    }

    /// A broken listener counts as a wake-up: the look that follows finds out what is wrong.
    pub fn sleep_on_any(
        &mut self,
        lists: &[&[u8]],
        deadline: Instant,
        interrupt: &dyn Interrupt,
    ) -> Result<bool> {
        if self.pool.endpoint.lent.is_some() {
            return self.poll(lists, deadline, interrupt);
        }
        let mut earlier = mem::take(&mut self.line.listeners);
        for list in lists {
            match self.listen(list, &mut earlier) {
                Ok(Some(listener)) => self.line.listeners.push(listener),
                Ok(None) => return Ok(true),
                Err(error) if error.outcome_is_unknown() && self.pool.endpoint.expects_failovers() => {
                    interrupt::sleep(deadline.min(Instant::now() + DEAF_PAUSE), None, interrupt);
                    return Ok(true);
                }
                Err(error) => return Err(error),
            }
        }
        if mem::take(&mut self.signalled) {
            interrupt.on_signal();
        }
        let Some(woken) = interrupt::sleep_on_any(deadline, &self.listening().collect::<Vec<_>>(), interrupt)
        else {
            return Ok(false);
        };
        let Listener { mut connection, .. } = self.line.listeners.swap_remove(woken);
        match connection.receive() {
            Ok(Value::ServerError(error)) => match refusal(&connection.endpoint, &error) {
                error if error.kind() == ErrorKind::Connection => {}
                error => return Err(error),
            },
            Ok(_) => self.line.listeners.push(Listener { connection, blocked_on: None }),
            Err(_) => {}
        }
        Ok(true)
    }

    /// The sockets that the last sleep waited on.
    pub fn listening(&self) -> impl Iterator<Item = BorrowedFd<'_>> {
        self.line.listeners.iter().map(|listener| listener.connection.descriptor())
    }

    /// None when an earlier listener turns out to be broken.
    fn listen(&mut self, list: &[u8], earlier: &mut Vec<Listener>) -> Result<Option<Listener>> {
        let node = match &self.pool.nodes {
            Some(nodes) => nodes.primary(slot::of(list))?,
            None => self.pool.endpoint.clone(),
        };
        let fitting = |blocked_on| {
            earlier.iter().position(|listener| {
                listener.blocked_on.as_deref() == blocked_on
                    && listener.connection.endpoint.address == node.address
            })
        };
        let mut listener = match fitting(Some(list)).or_else(|| fitting(None)) {
            Some(position) => earlier.swap_remove(position),
            None => Listener { connection: Connection::open(&node)?, blocked_on: None },
        };
        if listener.blocked_on.is_none() {
            if listener.connection.send(&redis::cmd("BLPOP").arg(list).arg(0).get_packed_command()).is_err() {
                return Ok(None);
            }
            listener.blocked_on = Some(list.to_vec());
        }
        self.signalled |= listener.connection.take_signal();
        Ok(Some(listener))
    }

    /// A blocking command would keep the caller's only connection from everyone else.
    fn poll(&mut self, lists: &[&[u8]], deadline: Instant, interrupt: &dyn Interrupt) -> Result<bool> {
        let pops: Vec<_> = lists.iter().map(|list| redis::cmd("LPOP").arg(list).clone()).collect();
        let request = Request::plain(&pops);
        loop {
            interrupt::sleep(deadline.min(Instant::now() + LENT_POLL), None, interrupt);
            if interrupt.is_set() || Instant::now() >= deadline {
                return Ok(false);
            }
            if self.execute(&request)?.iter().any(|popped| *popped != Value::Nil) {
                return Ok(true);
            }
        }
    }
}
