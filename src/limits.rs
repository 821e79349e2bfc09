//! Every limit on input. Each is set well above real use.

use std::time::Duration;

use crate::{Error, Result};

pub const MAX_NAME_BYTES: usize = 1024;
pub const MAX_BODY_BYTES: usize = 16 << 20;
/// Jobs in one call.
pub const MAX_BATCH: usize = 100_000;
/// Topics that one consumer takes from.
pub const MAX_TOPICS: usize = 1000;
/// Ten years: anything longer is a Unix time, or milliseconds, passed by mistake.
pub const MAX_DELAY: Duration = Duration::from_secs(3653 * 86_400);
/// Waits, leases and lifetimes past a hundred years are cut to this.
pub const FOREVER: Duration = Duration::from_secs(36_525 * 86_400);
/// A shorter lease could not be renewed in time.
pub const MIN_LEASE: Duration = Duration::from_millis(100);
/// A longer error text is cut before it is stored.
pub const MAX_ERROR_BYTES: usize = 16 << 10;

/// Checks an id or a topic.
pub fn check_name(what: &str, name: &[u8]) -> Result<()> {
    if name.is_empty() {
        return Err(Error::invalid(format!("the {what} is empty")));
    }
    check_size(what, name.len(), MAX_NAME_BYTES, "bytes")
}

pub fn check_body(body: &[u8]) -> Result<()> {
    if body.is_empty() {
        return Err(Error::invalid("the body is empty"));
    }
    check_size("body", body.len(), MAX_BODY_BYTES, "bytes")
}

pub fn check_batch(jobs: usize) -> Result<()> {
    check_size("batch", jobs, MAX_BATCH, "jobs")
}

pub fn check_topics(topics: &[&[u8]]) -> Result<()> {
    if topics.is_empty() {
        return Err(Error::invalid("no topic is given"));
    }
    check_size("list of topics", topics.len(), MAX_TOPICS, "entries")?;
    topics.iter().try_for_each(|topic| check_name("topic", topic))
}

pub fn check_lease(lease: Duration) -> Result<()> {
    if lease < MIN_LEASE {
        return Err(Error::invalid(format!("the lease is {lease:?}; the shortest is {MIN_LEASE:?}")));
    }
    Ok(())
}

/// The start of an error text, as much as is stored.
pub fn clip_error(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_ERROR_BYTES)]
}

fn check_size(what: &str, size: usize, limit: usize, unit: &str) -> Result<()> {
    if size > limit {
        return Err(Error::invalid(format!("the {what} has {size} {unit}; the limit is {limit}")));
    }
    Ok(())
}
