use super::Topics;
use crate::Result;
use crate::store::survey::{self, Spans, Survey};

impl Survey for Topics {
    fn forecast(&self, _topics: &[&[u8]], spans: Spans) -> Result<Vec<u64>> {
        survey::count_due(&mut self.pool.session(), &self.pool_key, spans)
    }

    fn discover(&self, cursor: u64) -> Result<(Vec<Vec<u8>>, u64)> {
        survey::scan(&mut self.pool.session(), &self.key("ready_queue:", b""), cursor)
    }

    fn redis_info(&self) -> Result<Option<String>> {
        survey::info(&mut self.pool.session())
    }
}
