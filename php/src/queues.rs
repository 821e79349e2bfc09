//! The Redis queues of this process, one for each set of settings. They outlive requests, and
//! their connections with them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use delayer::redis::Endpoint;
use delayer::store::think_redis::ThinkRedis;
use delayer::store::topics::Topics;
use delayer::{Queue, Result, Store};

/// An app that makes up settings without end gets its connections closed, not hoarded.
const MAX_KEPT: usize = 64;

type Open<S> = HashMap<Endpoint, (Arc<S>, Queue)>;

thread_local! {
    static TOPICS: RefCell<Open<Topics>> = RefCell::default();
    static THINK: RefCell<Open<ThinkRedis>> = RefCell::default();
}

/// A queue with a live connection.
pub fn connect(endpoint: Endpoint) -> Result<Queue> {
    let (store, queue) = TOPICS.with_borrow_mut(|open| find(open, endpoint, Topics::new));
    store.connect().map(|()| queue)
}

pub fn connect_think(endpoint: Endpoint) -> Result<(Arc<ThinkRedis>, Queue)> {
    let (store, queue) = THINK.with_borrow_mut(|open| find(open, endpoint, ThinkRedis::new));
    store.connect().map(|()| (store, queue))
}

fn find<S: Store + 'static>(
    open: &mut Open<S>,
    endpoint: Endpoint,
    new: fn(Endpoint) -> S,
) -> (Arc<S>, Queue) {
    if open.len() > MAX_KEPT {
        open.retain(|_, (_, queue)| queue.is_shared());
    }
    let make = |endpoint: &Endpoint| {
        let store = Arc::new(new(endpoint.clone()));
        (store.clone(), Queue::new(store))
    };
    open.entry(endpoint).or_insert_with_key(make).clone()
}

/// A fatal error skips Rust's destructors, and would leave leases renewing for ever.
pub fn end_request() {
    TOPICS.with_borrow(|open| open.values().for_each(|(_, queue)| queue.stop_renewing_all()));
    THINK.with_borrow(|open| open.values().for_each(|(_, queue)| queue.stop_renewing_all()));
}

pub fn count() -> usize {
    TOPICS.with_borrow(HashMap::len) + THINK.with_borrow(HashMap::len)
}
