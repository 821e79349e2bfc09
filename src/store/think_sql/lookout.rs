//! Knows which rows of a queue are due next. The table's only index is on the queue's name, so
//! finding them reads the whole queue; one such scan then serves many jobs.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use super::Parameter::{Number, Text};
use super::clock::Now;
use super::{Row, ThinkSql};
use crate::Result;

/// Rows that one scan remembers.
const SCAN: usize = 2000;
/// Rows that are fetched with their payloads at once.
const WINDOW: usize = 16;
/// A scan this quick is simply repeated whenever nothing is known to be due.
const CHEAP_SCAN: Duration = Duration::from_millis(5);
/// A slower one takes at most one part in this many of a worker's time.
const SCAN_SHARE: u32 = 20;

#[derive(Default)]
pub(super) struct Lookout {
    /// The second at which each row is due or its lease lapses, and its id.
    upcoming: BTreeSet<(i64, i64)>,
    /// Due rows: id, attempts, payload.
    window: VecDeque<Row>,
    highest_id: i64,
    /// Rows that are due from this second on may be missing from `upcoming`.
    horizon: i64,
    /// When the last scan ended, and how long it took.
    scanned: Option<(Instant, Duration)>,
}

impl Lookout {
    /// The row that is due first. Another worker may have taken it since it was read.
    pub fn first(&mut self, store: &ThinkSql, topic: &[u8]) -> Result<Option<&Row>> {
        // Under a backlog too, so that lapsed leases and other workers' releases are seen.
        let is_stale = self
            .scanned
            .is_none_or(|(at, cost)| at.elapsed() > (cost * SCAN_SHARE).max(Duration::from_secs(1)));
        if is_stale || !self.fill_window(store, topic)? {
            let is_cheap =
                self.scanned.is_none_or(|(at, cost)| cost < CHEAP_SCAN || at.elapsed() > cost * SCAN_SHARE);
            let passed_horizon = self.horizon <= Now::read().second();
            self.scan(store, topic, is_stale || is_cheap || passed_horizon)?;
            self.fill_window(store, topic)?;
        }
        Ok(self.window.front())
    }

    pub fn take_first(&mut self) -> Option<Row> {
        self.window.pop_front()
    }

    /// After a lost race: the rival is probably working through the same rows.
    pub fn recheck_window(&mut self) {
        self.upcoming.extend(self.window.drain(..).map(|row| (row.number(3), row.number(0))));
    }

    pub fn expect(&mut self, second: i64, id: i64) {
        self.upcoming.insert((second, id));
    }

    /// Reads the whole queue, or only the rows added since the last time.
    fn scan(&mut self, store: &ThinkSql, topic: &[u8], whole: bool) -> Result<()> {
        let (table, ready_at, started) = (&store.table, &store.ready_at, Instant::now());
        let highest =
            store.query(&format!("SELECT MAX(id) FROM {table}"), &[])?.first().map_or(0, |row| row.number(0));
        if !whole && highest == self.highest_id {
            return Ok(());
        }
        let statement = format!(
            "SELECT {ready_at}, id FROM {table} WHERE queue = ? AND id > ? ORDER BY 1, 2 LIMIT {SCAN}"
        );
        let rows =
            store.query(&statement, &[Text(topic), Number(if whole { -1 } else { self.highest_id })])?;
        if whole {
            *self = Self {
                horizon: i64::MAX,
                scanned: Some((Instant::now(), started.elapsed())),
                ..Self::default()
            };
        }
        self.highest_id = highest;
        self.horizon = rows.get(SCAN - 1).map_or(self.horizon, |last| self.horizon.min(last.number(0)));
        self.upcoming.extend(rows.iter().map(|row| (row.number(0), row.number(1))));
        Ok(())
    }

    /// Returns whether there is a due row.
    fn fill_window(&mut self, store: &ThinkSql, topic: &[u8]) -> Result<bool> {
        while self.window.is_empty() {
            let now = Now::read();
            let next: Vec<_> =
                self.upcoming.range(..(now.second() + 2, i64::MIN)).take(WINDOW).copied().collect();
            let Some(&(last_second, last_id)) = next.last() else { break };
            // Always as many parameters, so that one prepared statement serves.
            let ids =
                next.iter().map(|(_, id)| *id).chain(std::iter::repeat(last_id)).take(WINDOW).map(Number);
            let (pattern, marks) = (now.due_pattern(), ["?"; WINDOW].join(", "));
            let ThinkSql { table, ready_at, is_due, .. } = store;
            let statement = format!(
                "SELECT id, attempts, payload, {ready_at}, queue FROM {table} WHERE id IN ({marks}) AND {is_due} ORDER BY 4, 1"
            );
            let parameters: Vec<_> = ids.chain(ThinkSql::due_parameters(now, &pattern)).collect();
            // The queue is compared here, since in the statement it tempts MySQL to its index.
            self.window = store.query(&statement, &parameters)?.into();
            self.window.retain(|row| row.text(4).eq_ignore_ascii_case(topic));
            for entry in next {
                if entry.0 <= now.second() || self.window.iter().any(|row| row.number(0) == entry.1) {
                    self.upcoming.remove(&entry);
                }
            }
            if last_second > now.second() {
                break;
            }
        }
        Ok(!self.window.is_empty())
    }
}
