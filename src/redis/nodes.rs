//! The servers behind a Sentinel or Cluster URL: which primary has which slots, and the connections
//! to each. To this file, what sentinels watch is a cluster with one primary.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::connection::Connection;
use super::discovery::{self, Layout};
use super::pool::MAX_RESTING;
use super::{Address, Endpoint, Hurry};
use crate::process::{PerProcess, lock};
use crate::{Error, ErrorKind, Result};

/// A primary that sentinels have deposed goes on taking writes, and then loses them, for ten seconds
/// or so. It cannot tell us, so they are asked this often.
const SENTINEL_RECHECK: Duration = Duration::from_millis(100);
/// While no sentinel answers, the primary stays as it is and calls should not wait for them.
const SILENCE_RECHECK: Duration = Duration::from_secs(10);
/// However many calls fail.
const SHORTEST_RECHECK: Duration = Duration::from_millis(10);

pub(super) type Node = Arc<Endpoint>;

pub(super) struct Nodes {
    endpoint: Arc<Endpoint>,
    /// From the URL. They are never forgotten, since their names may outlive every address.
    first_informants: Vec<Node>,
    known: PerProcess<Mutex<Known>>,
}

#[derive(Default)]
struct Known {
    primaries: Vec<(RangeInclusive<u16>, Node)>,
    /// In the order in which to ask them.
    informants: Vec<Node>,
    asked: Option<Instant>,
    /// How long after that to ask again.
    recheck: Option<Duration>,
    resting: HashMap<Address, Vec<Connection>>,
}

impl Nodes {
    pub fn new(endpoint: Arc<Endpoint>) -> Self {
        let first_informants = discovery::first_informants(&endpoint).into_iter().map(Arc::new).collect();
        Self { endpoint, first_informants, known: PerProcess::default() }
    }

    /// Fails only while this process has never had an answer.
    pub fn discover(&self) -> Result<()> {
        let mut known = self.known();
        let is_first = known.primaries.is_empty();
        if !is_first
            && known.asked.zip(known.recheck).is_none_or(|(asked, recheck)| asked.elapsed() < recheck)
        {
            return Ok(());
        }
        // Other threads go on with what is known.
        known.recheck = None;
        let informants = if is_first { self.first_informants.clone() } else { known.informants.clone() };
        drop(known);
        let answer = self.ask(informants);
        let mut known = self.known();
        known.asked = Some(Instant::now());
        let recheck = if answer.is_ok() { SENTINEL_RECHECK } else { SILENCE_RECHECK };
        known.recheck = known.recheck.or((!self.endpoint.is_cluster()).then_some(recheck));
        match answer {
            Ok((layout, informants)) => self.adopt(&mut known, layout, informants),
            Err(error) if is_first => return Err(error),
            Err(_) => {}
        }
        Ok(())
    }

    pub fn primary(&self, slot: u16) -> Result<Node> {
        self.discover()?;
        let known = self.known();
        let range = known.primaries.get(known.primaries.partition_point(|(slots, _)| *slots.end() < slot));
        let node = range.filter(|(slots, _)| slots.contains(&slot)).map(|(_, node)| node.clone());
        drop(known);
        node.ok_or_else(|| {
            self.doubt();
            let cause = format!("no primary of the Cluster at {} serves slot {slot}", self.endpoint);
            Error::new(ErrorKind::Connection, cause)
        })
    }

    /// The first slot of each primary.
    pub fn one_slot_each(&self) -> Result<Vec<u16>> {
        self.discover()?;
        let (known, mut seen) = (self.known(), HashSet::new());
        let firsts = known.primaries.iter().filter(|(_, node)| seen.insert(&node.address));
        Ok(firsts.map(|(slots, _)| *slots.start()).collect())
    }

    /// A connection to a primary, which is the caller's until `rest`.
    pub fn borrow(&self, node: &Node) -> Result<Connection> {
        let resting = self.known().resting.get_mut(&node.address).and_then(Vec::pop);
        // What is sent on a closed connection might have arrived, for all that the sender can tell.
        let resting =
            resting.filter(|resting| Hurry::current() != Hurry::UntilEffect || !resting.is_closed());
        let connection = resting.map_or_else(|| Connection::open(node), Ok)?;
        // A replica in a Cluster redirects by itself, and can be promoted while we are connected.
        if connection.server.is_replica && !node.is_cluster() {
            let cause = format!("Redis at {node} is a replica, though a sentinel names it as the primary");
            return Err(Error::new(ErrorKind::Connection, cause));
        }
        Ok(connection)
    }

    pub fn rest(&self, connection: Connection) {
        let mut known = self.known();
        let resting = known.resting.entry(connection.endpoint.address.clone()).or_default();
        if resting.len() < MAX_RESTING {
            resting.push(connection);
        }
    }

    /// Has the next call ask where the primaries are. An informant that is cut off from the others
    /// would give the same answer for ever, so another gets its turn.
    pub fn doubt(&self) {
        let mut known = self.known();
        if known.recheck.replace(SHORTEST_RECHECK) != Some(SHORTEST_RECHECK) && !known.informants.is_empty() {
            known.informants.rotate_left(1);
        }
    }

    /// As `doubt`, for a node that could not be reached: its other connections are of no use either.
    pub fn lose(&self, node: &Node) {
        self.doubt();
        let mut known = self.known();
        known.resting.remove(&node.address);
        known.informants.sort_by_key(|informant| informant.address == node.address);
    }

    /// Returns the first answer, and the informants with the one that gave it in front.
    fn ask(&self, mut informants: Vec<Node>) -> Result<(Layout, Vec<Node>)> {
        let mut failures = Vec::new();
        for _ in 0..informants.len() {
            match self.ask_one(&informants[0]) {
                Ok(layout) => return Ok((layout, informants)),
                Err(error) => failures.push(error),
            }
            informants.rotate_left(1);
        }
        // A refusal says more than silence does.
        let error = failures.into_iter().min_by_key(Error::outcome_is_unknown).expect("a URL has a host");
        let advice = match (self.endpoint.is_cluster(), error.kind()) {
            (true, _) => "cannot find the Cluster's primaries",
            (false, ErrorKind::Authentication) => {
                "cannot log in to a sentinel, which takes the URL's sentinel_pass"
            }
            (false, _) => "no sentinel names the primary",
        };
        Err(Error::new(error.kind(), format!("{advice}: {error}")))
    }

    fn ask_one(&self, informant: &Node) -> Result<Layout> {
        let resting = self.known().resting.get_mut(&informant.address).and_then(Vec::pop);
        let mut connection =
            resting.filter(|resting| !resting.is_closed()).map_or_else(|| Connection::open(informant), Ok)?;
        discovery::ask(&mut connection).inspect(|_| self.rest(connection))
    }

    fn adopt(&self, known: &mut Known, layout: Layout, mut informants: Vec<Node>) {
        informants
            .retain(|node| self.first_informants.contains(node) || layout.informants.contains(&node.address));
        for address in layout.informants {
            if !informants.iter().any(|node| node.address == address) {
                informants.push(Arc::new(self.endpoint.at(address)));
            }
        }
        let mut nodes = HashMap::<Address, Node>::new();
        let mut node = |address| {
            nodes
                .entry(address)
                .or_insert_with_key(|address| Arc::new(self.endpoint.at(address.clone())))
                .clone()
        };
        known.primaries =
            layout.primaries.into_iter().map(|(slots, address)| (slots, node(address))).collect();
        known.resting.retain(|address, _| nodes.contains_key(address) || informants[0].address == *address);
        known.informants = informants;
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        lock(self.known.get())
    }
}
