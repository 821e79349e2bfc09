//! Connections that are reused, and never cross a fork.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use once_cell::sync::Lazy;

use super::connection::Connection;
use super::nodes::Nodes;
use super::session::{Line, Session};
use super::{Endpoint, Topology};
use crate::Result;
use crate::process::{PerProcess, lock};

/// Sessions, or connections to one node, that are kept for reuse; any more are closed after their call.
pub(super) const MAX_RESTING: usize = 64;

pub(crate) struct Pool {
    pub(super) endpoint: Arc<Endpoint>,
    /// None for a single server, to which each line keeps a connection of its own.
    pub(super) nodes: Option<Arc<Nodes>>,
    /// On a Cluster, a command without a key goes to the primary of this slot.
    pub(super) home: u16,
    /// Tells a primary that stepped down from an address that was a replica's all along.
    met_primary: AtomicBool,
    resting: PerProcess<Mutex<Vec<Line>>>,
}

impl Pool {
    pub fn new(endpoint: Endpoint) -> Self {
        let endpoint = Arc::new(endpoint);
        let nodes = (endpoint.topology != Topology::Single).then(|| Arc::new(Nodes::new(endpoint.clone())));
        Self { endpoint, nodes, home: 0, met_primary: false.into(), resting: PerProcess::default() }
    }

    /// A pool on the same connections, whose commands without a key go to the primary of `slot`.
    pub fn homed_at(&self, slot: u16) -> Self {
        let (endpoint, nodes) = (self.endpoint.clone(), self.nodes.clone());
        Self { endpoint, nodes, home: slot, met_primary: false.into(), resting: PerProcess::default() }
    }

    /// A pool for each primary, in the order of their slots, for a command such as SCAN.
    /// None for a single server.
    pub fn each_primary(&self) -> Result<Vec<Self>> {
        let Some(nodes) = &self.nodes else { return Ok(Vec::new()) };
        Ok(nodes.one_slot_each()?.into_iter().map(|slot| self.homed_at(slot)).collect())
    }

    pub fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub fn session(&self) -> Session<'_> {
        let resting = lock(self.resting()).pop();
        Session::new(self, resting.unwrap_or_else(Line::new))
    }

    /// Makes sure that there is a live connection, without a round trip when there is one.
    pub fn connect(&self) -> Result<()> {
        let Some(nodes) = &self.nodes else { return self.session().connect_anew_if_closed() };
        nodes.discover()?;
        match nodes.primary(self.home).and_then(|node| nodes.borrow(&node)) {
            Ok(connection) => nodes.rest(connection),
            // A failover is for the first call to wait out.
            Err(error) if error.outcome_is_unknown() => nodes.doubt(),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// A new connection to a single server.
    pub(super) fn open(&self) -> Result<Connection> {
        let connection = Connection::open(&self.endpoint)?;
        self.met_primary.fetch_or(!connection.server.is_replica, Relaxed);
        Ok(connection)
    }

    pub(super) fn has_met_primary(&self) -> bool {
        self.met_primary.load(Relaxed)
    }

    pub(super) fn rest(&self, line: Line) {
        let mut resting = lock(self.resting());
        if resting.len() < MAX_RESTING {
            resting.push(line);
        }
    }

    fn resting(&self) -> &Mutex<Vec<Line>> {
        // A lent connection often serves a single call. Sharing names keeps each from leaving a receipt.
        static LENT: Lazy<PerProcess<Mutex<Vec<Line>>>> = Lazy::new(PerProcess::default);
        if self.endpoint.lent.is_some() { LENT.get() } else { self.resting.get() }
    }
}
