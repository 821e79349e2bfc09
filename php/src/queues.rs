//! The queues of this process, one for each set of settings. They outlive requests, and their
//! connections with them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use delayer::redis::Endpoint;
use delayer::store::topics::Topics;
use delayer::{Queue, Result};

/// An app that makes up settings without end gets its connections closed, not hoarded.
const MAX_KEPT: usize = 64;

thread_local! {
    static OPEN: RefCell<HashMap<Endpoint, (Arc<Topics>, Queue)>> = RefCell::default();
}

/// A queue with a live connection.
pub fn connect(endpoint: Endpoint) -> Result<Queue> {
    let (store, queue) = OPEN.with_borrow(|open| open.get(&endpoint).cloned()).unwrap_or_else(|| {
        let store = Arc::new(Topics::new(endpoint.clone()));
        (store.clone(), Queue::new(store))
    });
    store.connect()?;
    OPEN.with_borrow_mut(|open| {
        if open.len() >= MAX_KEPT {
            open.retain(|_, (_, queue)| queue.is_shared());
        }
        open.entry(endpoint).or_insert_with(|| (store, queue.clone()));
    });
    Ok(queue)
}

/// A fatal error skips Rust's destructors, and would leave leases renewing for ever.
pub fn end_request() {
    OPEN.with_borrow(|open| open.values().for_each(|(_, queue)| queue.stop_renewing_all()));
}

pub fn count() -> usize {
    OPEN.with_borrow(HashMap::len)
}
