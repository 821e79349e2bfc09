use super::{Topics, inspect};
use crate::store::survey::{self, Spans, Survey};
use crate::{Found, Result};

impl Survey for Topics {
    fn forecast(&self, _topics: &[&[u8]], spans: Spans) -> Result<Vec<u64>> {
        survey::count_due(
            &mut self.pool.session(),
            &[self.pool_key.clone(), self.key("ranked_pool", b"")],
            spans,
        )
    }

    fn discover(&self, cursor: u64) -> Result<(Vec<Vec<u8>>, u64)> {
        // Neither original clients nor version 0.1.0 work on a Cluster.
        if self.pool.endpoint().is_cluster() {
            return Ok((Vec::new(), 0));
        }
        let (keys, next) =
            survey::scan(&mut self.pool.session(), &self.key("", b""), "[rd]ead[y:]*", cursor)?;
        let topic =
            |key: &Vec<u8>| Some(key.strip_prefix(b"ready_queue:").or(key.strip_prefix(b"dead:"))?.to_vec());
        Ok((keys.iter().filter_map(topic).collect(), next))
    }

    fn delayed(&self, ranked: bool, from: u32, max: usize) -> Result<(Vec<Found>, Option<u32>)> {
        inspect::all_delayed(self, ranked, from, max)
    }

    fn redis_info(&self) -> Result<Option<String>> {
        survey::info(&mut self.pool.session())
    }
}
