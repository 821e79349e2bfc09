//! Listing and finding jobs. A listing reads for a moment only, and says where to go on.

use std::time::{Duration, Instant};

use memchr::memmem::Finder;

use super::{Kind, Shelf};
use crate::{Activity, Error, Found, Listed, Result, State};

const TIME_BUDGET: Duration = Duration::from_millis(200);
const BYTE_BUDGET: usize = 4 << 20;
/// Jobs that are read at once, where no limit is nearer.
pub(super) const BATCH: usize = 250;
/// A position among all delayed jobs has the number of the pool above this many bits.
const POOL_SHIFT: u32 = 32;

pub struct Listing<'a> {
    /// None for the delayed jobs of all topics.
    pub queue: Option<&'a [u8]>,
    pub state: State,
    /// Text that the id, the body or the error must hold.
    pub contains: Option<&'a str>,
}

type Page = (Vec<Found>, Option<u64>);

impl Shelf {
    /// With `contains`, it can give up to a batch more than `limit`.
    pub fn list(&self, listing: &Listing<'_>, from: u64, limit: usize) -> Result<Page> {
        let spellings = listing.contains.map(|text| [text.to_owned(), as_php_writes_json(text)]);
        let finders: Vec<_> = spellings.iter().flatten().map(Finder::new).collect();
        let matches = |job: &Listed| {
            let texts = [&job.id[..], &job.body, job.error.as_deref().unwrap_or_default().as_bytes()];
            finders.is_empty()
                || finders.iter().any(|finder| texts.iter().any(|text| finder.find(text).is_some()))
        };
        let (started, mut jobs, mut bytes, mut next) = (Instant::now(), Vec::new(), 0, Some(from));
        while let Some(from) = next.filter(|_| jobs.len() < limit && bytes < BYTE_BUDGET) {
            let page;
            (page, next) =
                self.page(listing, from, if finders.is_empty() { limit - jobs.len() } else { BATCH })?;
            for found in page.into_iter().filter(|found| matches(&found.job)) {
                bytes += found.job.body.len();
                jobs.push(found);
            }
            if started.elapsed() > TIME_BUDGET {
                break;
            }
        }
        Ok((jobs, next))
    }

    /// The first `limit` jobs, however long that takes.
    pub fn first(&self, listing: &Listing<'_>, mut limit: usize) -> Result<Vec<Found>> {
        // The delayed jobs of all topics are mixed, so knowing when to stop saves reading the rest.
        if let (Kind::Topics, State::Delayed, Some(topic)) = (self.kind, listing.state, listing.queue) {
            limit = limit.min(self.queue.counts(topic)?.delayed as usize);
        }
        let (mut jobs, mut next) = (Vec::new(), Some(0));
        while let Some(from) = next.filter(|_| jobs.len() < limit) {
            let page;
            (page, next) = self.list(listing, from, (limit - jobs.len()).min(4 * BATCH))?;
            jobs.extend(page);
        }
        jobs.truncate(limit);
        Ok(jobs)
    }

    pub(super) fn page(
        &self,
        &Listing { queue, state, .. }: &Listing<'_>,
        from: u64,
        max: usize,
    ) -> Result<Page> {
        if let Some(topic) = queue {
            let page = self.queue.page(topic, state, from, max)?;
            let found = |job| Found { topic: topic.to_vec(), state, behind: None, job };
            return Ok((page.jobs.into_iter().map(found).collect(), page.next));
        }
        if (self.kind, state) != (Kind::Topics, State::Delayed) {
            return Err(Error::invalid(
                "queue is missing; only the delayed jobs of topics are listed all together",
            ));
        }
        let pool = from >> POOL_SHIFT;
        let (jobs, next) = self.pool_page(pool, from as u32, max)?;
        let next_pool = (pool + 1 < self.pools()).then_some((pool + 1) << POOL_SHIFT);
        Ok((jobs, next.map(|next| (pool << POOL_SHIFT) + next).or(next_pool)))
    }

    /// Each part of the store keeps its delayed jobs in two pools.
    pub(super) fn pools(&self) -> u64 {
        2 * self.store.parts().len() as u64
    }

    pub(super) fn pool_page(&self, pool: u64, from: u32, max: usize) -> Result<Page> {
        let parts = self.store.parts();
        let Some(part) = parts.get(pool as usize / 2) else { return Ok(Page::default()) };
        let (jobs, next) = part.delayed(pool % 2 == 1, from, max)?;
        Ok((jobs, next.map(Into::into)))
    }

    /// The delayed jobs that are due first, of these queues or of all topics.
    pub fn upcoming(&self, queues: &[&[u8]], count: usize) -> Result<Vec<Found>> {
        let starts: Vec<_> = match self.kind {
            Kind::Topics => (0..self.pools()).map(|pool| (None, pool << POOL_SHIFT)).collect(),
            Kind::Broker => Vec::new(),
            _ => queues.iter().map(|queue| (Some(*queue), 0)).collect(),
        };
        let mut jobs = Vec::new();
        for (queue, from) in starts {
            jobs.extend(self.page(&Listing { queue, state: State::Delayed, contains: None }, from, count)?.0);
        }
        jobs.sort_by_key(|found| found.job.time);
        jobs.truncate(count);
        Ok(jobs)
    }

    /// The jobs with this id, in one queue or in any.
    pub fn find(&self, queue: Option<&[u8]>, id: &[u8]) -> Result<Vec<Found>> {
        let queues = match queue {
            Some(queue) => vec![queue.into()],
            None => {
                if self.kind == Kind::Topics
                    && let Some(found) = self.queue.find(b"", id)?
                {
                    return Ok(vec![found]);
                }
                let _ = self.discover(if self.has_searched_all() { TIME_BUDGET / 10 } else { TIME_BUDGET });
                // Of topics, only a dead letter of version 0.1.0 is not found without its topic.
                let may_hold = |activity: &Activity| self.kind != Kind::Topics || activity.counts.dead > 0;
                self.census()?.into_iter().filter(|(_, it)| may_hold(it)).map(|(name, _)| name).collect()
            }
        };
        let found = queues.iter().map(|queue| self.queue.find(queue, id)).collect::<Result<Vec<_>>>()?;
        Ok(found
            .into_iter()
            .flatten()
            .filter(|found| queue.is_none_or(|queue| found.topic == queue))
            .collect())
    }
}

/// So that 张三 is found in a body from `json_encode`.
fn as_php_writes_json(text: &str) -> String {
    let escaped = |unit: u16| match u8::try_from(unit) {
        Ok(b'/') => r"\/".to_owned(),
        Ok(byte) if byte.is_ascii() => char::from(byte).into(),
        _ => format!(r"\u{unit:04x}"),
    };
    text.encode_utf16().map(escaped).collect()
}
