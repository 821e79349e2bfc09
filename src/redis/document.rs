//! One Redis string that several processes change, by compare-and-set.

use redis::{Cmd, Value};

use super::{Endpoint, Pool, Request};
use crate::Result;

/// Writing the same value again succeeds, so that a call whose reply was lost can be repeated.
const SWAP: &str = "local now = redis.call('GET', KEYS[1]) or ''
if now ~= ARGV[1] and now ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1";

pub struct Document {
    pool: Pool,
    key: String,
}

impl Document {
    /// Connects on first use. The key is `name` after the endpoint's prefix.
    pub fn new(endpoint: Endpoint, name: &str) -> Self {
        Self { key: format!("{}{name}", endpoint.key_prefix), pool: Pool::new(endpoint) }
    }

    pub fn key(&self) -> &str {
        &self.key
    }

    /// Empty when there is none.
    pub fn read(&self) -> Result<Vec<u8>> {
        match self.pool.session().execute(&Request::plain([&Cmd::get(&self.key)]))?.pop() {
            Some(Value::BulkString(content)) => Ok(content),
            _ => Ok(Vec::new()),
        }
    }

    /// False, and no change, when another writer came after `before` was read.
    pub fn swap(&self, before: &[u8], after: &[u8]) -> Result<bool> {
        let request =
            Request::plain([&*redis::cmd("EVAL").arg(SWAP).arg(1).arg(&self.key).arg(before).arg(after)]);
        Ok(self.pool.session().execute_durably(&request)? == [Value::Int(1)])
    }
}
