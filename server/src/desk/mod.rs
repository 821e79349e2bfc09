//! What an operator can see and do, in every store. The command line and the API both come through here.

mod actions;
mod census;
mod controls;
mod draft;
mod listing;
mod recurring;
mod shelf;
mod shown;
mod walk;

use std::sync::Arc;

use delayer::{ErrorKind, Queue, State};
use tokio::runtime::Handle;

pub use self::actions::{Action, Sweep, Tally};
pub use self::census::{Reading, Row};
pub use self::controls::Limits;
pub use self::draft::{Draft, Fields};
pub use self::listing::Listing;
pub use self::recurring::Repeating;
pub use self::shelf::{Kind, Shelf};
pub use self::shown::Shown;
pub use self::walk::Walk;
use crate::amqp::Inspector;
use crate::config::Config;
use crate::consumer::think;
use crate::queues::{Queues, Refusal};
use crate::supervisor::Reports;

pub type Result<T> = std::result::Result<T, Refusal>;

/// The name of the store of Delayer's own topics.
pub const TOPICS: &str = "topics";
pub const STATES: [State; 4] = [State::Delayed, State::Ready, State::Reserved, State::Dead];

pub struct Desk {
    pub config: Arc<Config>,
    pub consumers: Arc<Queues>,
    /// The topics come first.
    pub shelves: Vec<Shelf>,
}

impl Desk {
    /// Connects to nothing yet. Its calls block, and must come from outside `runtime`.
    pub fn new(config: Arc<Config>, reports: Reports, runtime: &Handle) -> Result<Self> {
        let consumers = Arc::new(Queues::new(config.clone()));
        let topics = delayer::store::open(config.redis.clone())?;
        let mut shelves = vec![Shelf::new(TOPICS.into(), Kind::Topics, topics, Vec::new())];
        for (name, store, queues) in think::all(&config) {
            let kind = if store.is_table { Kind::ThinkSql } else { Kind::ThinkRedis };
            shelves.push(Shelf::new(name, kind, store.store, queues));
        }
        for name in config.brokers.keys() {
            let inspector = Inspector::new(name, consumers.clone(), reports.clone(), runtime.clone());
            let name = if name.is_empty() { "rabbitmq".into() } else { format!("rabbitmq.{name}") };
            shelves.push(Shelf::new(name, Kind::RabbitMq, Arc::new(inspector), Vec::new()));
        }
        Ok(Self { config, consumers, shelves })
    }

    pub fn topics(&self) -> &Queue {
        &self.shelves[0].queue
    }

    /// The topics, when no store is named.
    pub fn shelf(&self, name: Option<&str>) -> Result<&Shelf> {
        let name = name.unwrap_or(TOPICS);
        self.shelves.iter().find(|shelf| shelf.name == name).ok_or_else(|| {
            let known: Vec<_> = self.shelves.iter().map(|shelf| &*shelf.name).collect();
            Refusal::Invalid(format!("the store {name} is unknown; known are {}", known.join(", ")))
        })
    }

    /// Every store, when none is named.
    pub fn shelves(&self, name: Option<&str>) -> Result<Vec<&Shelf>> {
        name.map_or_else(|| Ok(self.shelves.iter().collect()), |_| Ok(vec![self.shelf(name)?]))
    }
}

/// Asks the stores side by side, so that one which is away delays the others' answers only once.
pub fn ask_each<T: Send>(shelves: &[&Shelf], ask: impl Fn(&Shelf) -> T + Sync) -> Vec<T> {
    std::thread::scope(|scope| {
        let asking: Vec<_> = shelves.iter().map(|shelf| scope.spawn(|| ask(shelf))).collect();
        asking.into_iter().map(|thread| thread.join().expect("asking does not panic")).collect()
    })
}

pub fn parse_state(name: &str) -> Result<State> {
    let state = STATES.into_iter().find(|state| state.name() == name.replace("running", "reserved"));
    state.ok_or_else(|| invalid("the state must be delayed, ready, reserved (or running) or dead"))
}

pub fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::Invalid(reason.into())
}

impl From<delayer::Error> for Refusal {
    fn from(error: delayer::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument => Self::Invalid(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
