//! The client's half of `lua/recurring.lua` and `lua/recurrences.lua`.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::{Topics, scripts};
use crate::redis::Unless;
use crate::{Error, ErrorKind, Options, Recurring, Result, Schedule, Scheduled, recurring, time};

/// How long a job whose schedule cannot be read is put off, each time.
const UNREADABLE_PAUSE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
struct Pending {
    name: ByteBuf,
    schedule: ByteBuf,
    milliseconds: f64,
    unique: bool,
}

#[derive(Deserialize)]
struct Row {
    name: ByteBuf,
    schedule: ByteBuf,
    next: Unless<u64>,
    topic: ByteBuf,
    body: ByteBuf,
    lifetime: f64,
    unique: bool,
    options: ByteBuf,
}

/// `every MILLISECONDS` or `cron ZONE EXPRESSION`.
fn written(schedule: &Schedule) -> String {
    match schedule {
        Schedule::Every(interval) => format!("every {}", time::milliseconds(*interval)),
        Schedule::Cron { expression, time_zone } => format!("cron {time_zone} {expression}"),
    }
}

fn read(schedule: &[u8]) -> Option<Schedule> {
    match str::from_utf8(schedule).ok()?.split_once(' ')? {
        ("every", milliseconds) => Some(Schedule::Every(Duration::from_millis(
            milliseconds.parse().ok().filter(|interval| *interval > 0)?,
        ))),
        ("cron", rest) => {
            let (time_zone, expression) = rest.split_once(' ')?;
            Some(Schedule::Cron { expression: expression.into(), time_zone: time_zone.into() })
        }
        _ => None,
    }
}

fn moment(milliseconds: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_millis(milliseconds)
}

fn score(time: Option<SystemTime>) -> String {
    let since_epoch = time.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    since_epoch.map_or_else(|| "inf".into(), |span| time::milliseconds(span).to_string())
}

/// Redis's time, and some of the recurring jobs that are due by it.
fn pending(store: &Topics) -> Result<(SystemTime, Vec<Pending>)> {
    let (now, pending): (u64, _) = store.read(&scripts::RECURRENCES, |command| {
        command.arg("due");
    })?;
    Ok((moment(now), pending))
}

pub(super) fn set(store: &Topics, job: &Recurring) -> Result<Option<SystemTime>> {
    let first = job.schedule.after(pending(store)?.0)?;
    let next: Unless<u64> = store.write(&scripts::RECURRING, |command| {
        command.arg("set").arg(&job.name).arg(written(&job.schedule)).arg(score(first));
        command.arg(&job.topic).arg(&job.body).arg(job.lifetime.unwrap_or_default().as_secs_f64());
        command.arg(job.options.unique.is_some()).arg(job.options.stored());
    })?;
    Ok(next.into_option().map(moment))
}

pub(super) fn delete(store: &Topics, name: &str) -> Result<bool> {
    store.write(&scripts::RECURRING, |command| {
        command.arg("delete").arg(name);
    })
}

pub(super) fn list(store: &Topics, name: Option<&str>) -> Result<Vec<Scheduled>> {
    let (mut all, mut cursor) = (Vec::new(), "0".to_owned());
    loop {
        let (next, rows): (String, Vec<Row>) = store.read(&scripts::RECURRENCES, |command| {
            command.arg("list").arg(&cursor).arg(name);
        })?;
        for row in rows {
            all.push(scheduled(row)?);
        }
        if next == "0" {
            return Ok(all);
        }
        cursor = next;
    }
}

fn scheduled(row: Row) -> Result<Scheduled> {
    let name = String::from_utf8_lossy(&row.name).into_owned();
    let Some(schedule) = read(&row.schedule) else {
        let cause = format!("the recurring job {name:?} is damaged; set it again, or delete it");
        return Err(Error::new(ErrorKind::Server, cause));
    };
    let recurring = Recurring {
        name,
        schedule,
        topic: row.topic.into_vec(),
        body: row.body.into_vec(),
        lifetime: time::limit("lifetime", row.lifetime)?,
        options: Options {
            unique: row.unique.then_some(Duration::ZERO),
            ..Options::from_stored(&row.options)
        },
    };
    Ok(Scheduled { recurring, next: row.next.into_option().map(moment) })
}

/// Pushes a batch of the occurrences that are due.
pub(super) fn push_due(store: &Topics) -> Result<()> {
    let (now, pending) = pending(store)?;
    if pending.is_empty() {
        return Ok(());
    }
    let evicts = store.eviction.threatens(&mut store.pool.session())?;
    let pushed: Result<bool> = store.write(&scripts::RECURRING, |command| {
        command.arg("push").arg(evicts);
        for Pending { name, schedule, milliseconds, unique } in &pending {
            let times = read(schedule).and_then(|schedule| {
                let occurrence = schedule.latest(moment(*milliseconds as u64), now).ok()?;
                Some((occurrence, schedule.after(occurrence).ok()?))
            });
            let (occurrence, next) = times.unwrap_or((UNIX_EPOCH, Some(now + UNREADABLE_PAUSE)));
            command.arg(&name[..]).arg(&schedule[..]).arg(milliseconds).arg(score(next));
            command.arg(score(Some(occurrence)));
            command.arg(recurring::occurrence_id(&String::from_utf8_lossy(name), *unique, Some(occurrence)));
        }
    });
    pushed.map(drop)
}
