//! Reading every job of a queue that is in use.
//!
//! Positions shift as jobs ahead leave, so that going on where a page ended would skip some. Pages
//! therefore overlap, and when one starts with a job that was not seen yet, the walk steps back.

use std::collections::HashMap;
use std::time::Duration;

use ring::digest::{Context, SHA256};

use super::listing::BATCH;
use super::{Kind, Listing, Shelf};
use crate::{Error, Found, Result, State};

type Identity = [u8; 16];

/// In the order in which jobs would run. Ready jobs come again, for those that fell due meanwhile.
const PASSES: [State; 5] = [State::Reserved, State::Ready, State::Delayed, State::Ready, State::Dead];

impl Shelf {
    /// Visits each job in these states once, in these queues or, with none, in all.
    pub fn walk<E: From<Error>>(
        &self,
        named: &[Vec<u8>],
        states: &[State],
        mut visit: impl FnMut(Found) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let names = || if named.is_empty() { self.names() } else { Ok(named.to_vec()) };
        if named.is_empty() {
            self.discover(Duration::MAX)?;
        }
        let (mut walk, mut queues) = (Walk::default(), names()?);
        let mut visit = |found: Found| {
            if named.is_empty() || named.contains(&found.topic) { visit(found) } else { Ok(()) }
        };
        for state in PASSES.into_iter().filter(|state| states.contains(state)) {
            if (self.kind, state) == (Kind::Topics, State::Delayed) {
                walk.through(self, &Listing { queue: None, state, contains: None }, &mut visit)?;
                queues = names()?;
                continue;
            }
            for queue in &queues {
                walk.through(self, &Listing { queue: Some(queue), state, contains: None }, &mut visit)?;
            }
        }
        Ok(())
    }
}

/// Gives each job once, whichever listings show it.
#[derive(Default)]
struct Walk {
    /// With the job's position, where equal jobs can be told apart by nothing else.
    seen: HashMap<Identity, u64>,
}

impl Walk {
    fn through<E: From<Error>>(
        &mut self,
        shelf: &Shelf,
        listing: &Listing<'_>,
        mut visit: impl FnMut(Found) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        if listing.queue.is_none() {
            let read = |pool| move |from| shelf.pool_page(pool, from as u32, BATCH);
            return (0..shelf.pools()).try_for_each(|pool| self.pages(read(pool), false, &mut visit));
        }
        let may_repeat =
            shelf.kind == Kind::Broker || (shelf.kind, listing.state) == (Kind::ThinkRedis, State::Ready);
        self.pages(|from| shelf.page(listing, from, 4 * BATCH), may_repeat, visit)
    }

    fn pages<E: From<Error>>(
        &mut self,
        mut read: impl FnMut(u64) -> Result<(Vec<Found>, Option<u64>)>,
        may_repeat: bool,
        mut visit: impl FnMut(Found) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        // `suspect` is the unseen job that began the stepping back. Meeting it again proves that nothing was missed.
        let (mut from, mut step, mut suspect) = (0, 0, None);
        loop {
            let (jobs, next) = read(from)?;
            let identities: Vec<_> = jobs.iter().map(identity).collect();
            let first = identities.first().copied();
            // An empty last page can mean that the jobs have moved up past it.
            let is_gap = first.map_or(next.is_none(), |first| !self.seen.contains_key(&first));
            if from > 0 && is_gap && (step > 0 || suspect != Some(first)) {
                suspect = if step == 0 { Some(first) } else { suspect };
                step = (2 * step).max(1);
                from = from.saturating_sub(step);
                continue;
            }
            step = 0;
            for ((found, identity), position) in jobs.into_iter().zip(identities).zip(from..) {
                let position = if may_repeat { position } else { u64::MAX };
                if self.seen.get(&identity).is_none_or(|seen_at| position > *seen_at) {
                    self.seen.insert(identity, position);
                    suspect = None;
                    visit(found)?;
                }
            }
            let Some(next) = next else { return Ok(()) };
            from = next - (next - from) / 8;
        }
    }
}

fn identity(Found { topic, state, job, .. }: &Found) -> Identity {
    let mut hash = Context::new(&SHA256);
    for part in [topic, &job.key, &job.body, &vec![u8::from(*state == State::Dead)]] {
        hash.update(&part.len().to_le_bytes());
        hash.update(part);
    }
    *hash.finish().as_ref().first_chunk().expect("a hash has 32 bytes")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Listed;

    /// Walks a list whose front loses `taken` entries at each read. A 0 is an entry with no job behind it.
    fn walked(mut list: Vec<u32>, taken: usize, page: usize, may_repeat: bool) -> (Vec<u32>, Vec<u32>) {
        let mut visited = Vec::new();
        let read = |from: u64| {
            list.drain(..taken.min(list.len()));
            let job = |number: &u32| Listed {
                key: number.to_le_bytes().into(),
                attempts: *number,
                ..Listed::default()
            };
            let found = |job| Found { topic: Vec::new(), state: State::Ready, behind: None, job };
            let entries = list.iter().skip(from as usize).take(page);
            let next = (entries.len() == page).then_some(from + page as u64);
            Ok((entries.filter(|number| **number > 0).map(job).map(found).collect(), next))
        };
        let visit = |found: Found| {
            visited.push(found.job.attempts);
            Ok::<_, Error>(())
        };
        Walk::default().pages(read, may_repeat, visit).unwrap();
        (visited, list)
    }

    #[test]
    fn no_job_that_stays_is_missed_however_fast_others_leave() {
        for (taken, page) in [(0, 50), (0, 1), (1, 50), (7, 50), (40, 50), (3, 100)] {
            let (visited, left) = walked((1..=5000).collect(), taken, page, false);
            assert!(visited.is_sorted_by(|a, b| a < b), "{taken} a read");
            assert!(left.iter().all(|job| visited.binary_search(job).is_ok()), "{taken} a read");
        }
    }

    #[test]
    fn holes_are_passed_and_equal_jobs_are_kept() {
        for hole in [1, 7, 49, 50, 51, 500] {
            let list = [vec![1], vec![0; hole], (2..=99).collect(), vec![0; hole]].concat();
            assert_eq!(walked(list, 0, 50, false).0, (1..=99).collect::<Vec<_>>());
        }
        assert_eq!(walked(vec![7; 300], 0, 50, true).0, [7; 300]);
    }
}
