//! The store on think-queue's `jobs` table, which stock producers and workers can share.
//!
//! A topic is a queue's name, a body is a payload and an id is a row's. A job's token is its number
//! of attempts. Dead letters are rows of the queue `NAME:dead`. Every change is one statement.

mod clock;
mod consumer;
mod lookout;
mod relay;
mod sql;

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, UNIX_EPOCH};

use self::Parameter::{Number, Text};
use self::clock::{Now, unstamped};
use self::consumer::RowConsumer;
use self::lookout::Lookout;
pub use self::relay::Relay;
pub use self::sql::{Answer, Dialect, Parameter, Row, Sql};
use super::{Page, Settlement, Store, Take, letter};
use crate::lifecycle::Step;
use crate::process::{PerProcess, lock};
use crate::{Counts, Job, Listed, NewJob, Pushed, Result, State, scheduler};

/// Rows in one statement, within the 999 parameters of an old SQLite.
const BATCH: usize = 190;

pub struct ThinkSql {
    sql: Box<dyn Sql>,
    dialect: Dialect,
    table: String,
    retry_after: i64,
    /// SQL for the second at which a row is due, or its lease has lapsed.
    ready_at: String,
    /// SQL for whether it is ready now, with [`Self::due_parameters`].
    is_due: String,
    lookouts: PerProcess<Mutex<HashMap<Vec<u8>, Lookout>>>,
}

impl ThinkSql {
    /// `table` includes any prefix. `retry_after` is the connection's setting, the same for all its workers.
    pub fn new(sql: Box<dyn Sql>, dialect: Dialect, table: &str, retry_after: Duration) -> Self {
        let retry_after = retry_after.as_secs_f64().ceil() as i64;
        // `reserve_time` is rounded down, hence the extra second.
        let ready_at = format!("COALESCE(reserve_time + {}, available_time)", retry_after + 1);
        let is_due =
            format!("({ready_at} <= ? OR reserve_time IS NULL AND available_time = ? AND payload LIKE ?)");
        Self {
            sql,
            dialect,
            table: dialect.quote(table),
            retry_after,
            ready_at,
            is_due,
            lookouts: PerProcess::default(),
        }
    }

    fn due_parameters(now: Now, pattern: &str) -> [Parameter<'_>; 3] {
        [Number(now.second()), Number(now.second() + 1), Text(pattern.as_bytes())]
    }

    /// The `reserve_time` that every worker reads as a lease of this length.
    fn reserve_time(&self, now: Now, lease: Duration) -> i64 {
        (now.0 + lease.as_secs_f64()) as i64 - self.retry_after
    }

    fn query(&self, statement: &str, parameters: &[Parameter<'_>]) -> Result<Vec<Row>> {
        Ok(self.sql.run(statement, parameters)?.rows)
    }

    fn change(&self, statement: &str, parameters: &[Parameter<'_>]) -> Result<bool> {
        Ok(self.sql.run(statement, parameters)?.changed > 0)
    }

    /// The lookout leaves its place meanwhile, so that no lock is held while the host's code runs SQL.
    fn with_lookout<T>(&self, topic: &[u8], work: impl FnOnce(&mut Lookout) -> T) -> T {
        let mut lookout = lock(self.lookouts.get()).remove(topic).unwrap_or_default();
        let result = work(&mut lookout);
        lock(self.lookouts.get()).insert(topic.to_vec(), lookout);
        result
    }

    /// Runs the start of a statement on a job's row, if its token still holds that.
    fn on_held(&self, job: &Job, start: &str, parameters: &[Parameter<'_>]) -> Result<Answer> {
        let held = [&job.id[..], &job.token].map(|digits| Number(sql::parse(digits).unwrap_or(-1)));
        self.sql.run(
            &format!("{start} WHERE id = ? AND attempts = ? AND reserve_time IS NOT NULL"),
            &[parameters, &held].concat(),
        )
    }

    fn settle_one(&self, Settlement { job, step }: &Settlement<'_>) -> Result<bool> {
        let (table, now) = (&self.table, Now::read());
        let requeue = |queue: &[u8], second, payload: &[u8]| {
            let start =
                format!("UPDATE {table} SET reserve_time = NULL, queue = ?, available_time = ?, payload = ?");
            self.on_held(job, &start, &[Text(queue), Number(second), Text(payload)])
        };
        let answer = match step {
            Step::Delete => self.on_held(job, &format!("DELETE FROM {table}"), &[])?,
            Step::Bury(error) => {
                requeue(&dead_queue(&job.topic), now.second(), &letter::wrap(error, &job.body))?
            }
            Step::Release(due) | Step::Retry(due, _) => {
                let (second, payload) = now.stamp(*due, &job.body);
                self.with_lookout(&job.topic, |lookout| {
                    lookout.expect(second, sql::parse(&job.id).unwrap_or(-1))
                });
                requeue(&job.topic, second, &payload)?
            }
        };
        Ok(answer.changed > 0)
    }

    fn delete_waiting(&self, queue: &[u8], ids: &[&[u8]]) -> Result<Vec<bool>> {
        let statement =
            format!("DELETE FROM {} WHERE id = ? AND queue = ? AND reserve_time IS NULL", self.table);
        ids.iter()
            .map(|id| {
                sql::parse(id).map_or(Ok(false), |id| self.change(&statement, &[Number(id), Text(queue)]))
            })
            .collect()
    }

    /// SQL for whether a row is in a state, with [`Self::due_parameters`].
    fn is_in(&self, state: State) -> String {
        let is_due = &self.is_due;
        match state {
            State::Delayed => format!("reserve_time IS NULL AND NOT {is_due}"),
            State::Ready => is_due.clone(),
            State::Reserved => format!("reserve_time IS NOT NULL AND NOT {is_due}"),
            State::Dead => format!("(1 = 1 OR {is_due})"),
        }
    }

    fn select_in(&self, topic: &[u8], state: State, columns: &str, rest: &str) -> Result<Vec<Row>> {
        let queue = if state == State::Dead { dead_queue(topic) } else { topic.to_vec() };
        let (now, statement) = (
            Now::read(),
            format!("SELECT {columns} FROM {} WHERE queue = ? AND {}{rest}", self.table, self.is_in(state)),
        );
        self.query(
            &statement,
            &[&[Text(&queue)], &Self::due_parameters(now, &now.due_pattern())[..]].concat(),
        )
    }
}

fn dead_queue(topic: &[u8]) -> Vec<u8> {
    [topic, b":dead"].concat()
}

impl Store for ThinkSql {
    fn push(&self, jobs: &[NewJob<'_>]) -> Result<Vec<Pushed>> {
        let largest = jobs.iter().map(|job| job.body.len()).max().unwrap_or(0);
        for batch in jobs.chunks(((1 << 20) / largest.max(1)).clamp(1, BATCH)) {
            let now = Now::read();
            let stamped: Vec<_> = batch.iter().map(|job| now.stamp(job.due, job.body)).collect();
            let rows = batch.iter().zip(&stamped).flat_map(|(job, (second, payload))| {
                [
                    Text(job.topic),
                    Text(payload),
                    Number(job.attempts.into()),
                    Number(*second),
                    Number(now.second()),
                ]
            });
            let (table, marks) = (&self.table, vec!["(?, ?, ?, ?, ?)"; batch.len()].join(", "));
            let statement = format!(
                "INSERT INTO {table} (queue, payload, attempts, available_time, create_time) VALUES {marks}"
            );
            self.change(&statement, &rows.collect::<Vec<_>>())?;
        }
        Ok(vec![Pushed::Added; jobs.len()])
    }

    fn reserve(&self, take: Take<'_>, lease: Duration, finished: &[Settlement<'_>]) -> Result<Vec<Job>> {
        self.settle(finished)?;
        scheduler::take(&mut RowConsumer { store: self, take, lease }, take)
    }

    fn wait(&self, take: Take<'_>) -> Result<()> {
        scheduler::wait(&mut RowConsumer { store: self, take, lease: Duration::ZERO }, take)
    }

    fn renew(&self, jobs: &[&Job], lease: Duration) -> Result<Vec<bool>> {
        let (update, select) =
            (format!("UPDATE {} SET reserve_time = ?", self.table), format!("SELECT id FROM {}", self.table));
        let renew = |job: &&Job| {
            // MySQL does not count a row that already has the value.
            let changed =
                self.on_held(job, &update, &[Number(self.reserve_time(Now::read(), lease))])?.changed > 0;
            Ok(changed || !self.on_held(job, &select, &[])?.rows.is_empty())
        };
        jobs.iter().map(renew).collect()
    }

    fn settle(&self, settlements: &[Settlement<'_>]) -> Result<Vec<bool>> {
        settlements.iter().map(|settlement| self.settle_one(settlement)).collect()
    }

    fn remove(&self, topic: &[u8], ids: &[&[u8]]) -> Result<Vec<bool>> {
        self.delete_waiting(topic, ids)
    }

    fn counts(&self, topics: &[&[u8]]) -> Result<Vec<Counts>> {
        let ThinkSql { table, is_due, .. } = self;
        let state = format!("CASE WHEN {is_due} THEN 1 WHEN reserve_time IS NULL THEN 0 ELSE 2 END");
        let statement = format!("SELECT {state}, COUNT(*) FROM {table} WHERE queue = ? GROUP BY 1");
        let count = |topic: &&[u8]| {
            let now = Now::read();
            let rows = self.query(
                &statement,
                &[&Self::due_parameters(now, &now.due_pattern())[..], &[Text(topic)]].concat(),
            )?;
            let of =
                |state| rows.iter().find(|row| row.number(0) == state).map_or(0, |row| row.number(1) as u64);
            let dead = self
                .select_in(topic, State::Dead, "COUNT(*)", "")?
                .first()
                .map_or(0, |row| row.number(0) as u64);
            Ok(Counts { delayed: of(0), ready: of(1), reserved: of(2), dead, expired: 0 })
        };
        topics.iter().map(count).collect()
    }

    fn peek(&self, topic: &[u8], state: State, from: u64, max: usize) -> Result<Page> {
        let (columns, length) = (format!("id, attempts, payload, {}", self.ready_at), max.min(BATCH));
        let rows =
            self.select_in(topic, state, &columns, &format!(" ORDER BY 4, 1 LIMIT {length} OFFSET {from}"))?;
        let listed = |row: &Row| {
            let (error, body) = if state == State::Dead {
                letter::unwrap(row.text(2))
            } else {
                (None, unstamped(row.text(2)))
            };
            let (id, time) =
                (row.text(0).to_vec(), UNIX_EPOCH + Duration::from_secs(row.number(3).max(0) as u64));
            Listed {
                key: id.clone(),
                id,
                body: body.to_vec(),
                attempts: row.number(1) as u32,
                error,
                time: Some(time),
                ..Listed::default()
            }
        };
        Ok(Page {
            jobs: rows.iter().map(listed).collect(),
            next: (rows.len() == length).then(|| from + length as u64),
        })
    }

    fn retry_dead(&self, topic: &[u8], keys: &[&[u8]]) -> Result<Vec<bool>> {
        let (table, dead) = (&self.table, dead_queue(topic));
        let retry = |key: &&[u8]| {
            let which = [Number(sql::parse(key).unwrap_or(-1)), Text(&dead)];
            let rows =
                self.query(&format!("SELECT payload FROM {table} WHERE id = ? AND queue = ?"), &which)?;
            let Some(row) = rows.first() else { return Ok(false) };
            let statement = format!(
                "UPDATE {table} SET queue = ?, payload = ?, attempts = 0, available_time = ? WHERE id = ? AND queue = ?"
            );
            let anew = [Text(topic), Text(letter::unwrap(row.text(0)).1), Number(Now::read().second())];
            self.change(&statement, &[&anew[..], &which].concat())
        };
        keys.iter().map(retry).collect()
    }

    fn delete_dead(&self, topic: &[u8], keys: &[&[u8]]) -> Result<Vec<bool>> {
        self.delete_waiting(&dead_queue(topic), keys)
    }
}
