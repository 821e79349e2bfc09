//! The client's half of `lua/push.lua`.

use std::collections::HashSet;

use redis::Cmd;

use super::{BATCH, Topics, scripts};
use crate::redis::{CallId, Request, decode, due_argument};
use crate::{NewJob, Options, Pushed, Result, limits};

/// Lua hashes every byte of its arguments, so a larger body is stored by a plain command.
const LARGE_BODY: usize = 16 << 10;
/// The bodies of one call, counting a large one at a sixteenth.
const BYTE_BUDGET: usize = 1 << 20;

pub(super) fn push(store: &Topics, mut jobs: &[NewJob<'_>]) -> Result<Vec<Pushed>> {
    let (mut session, mut results) = (store.pool.session(), Vec::with_capacity(jobs.len()));
    while !jobs.is_empty() {
        let batch = jobs.split_off(..batch_length(jobs)).unwrap_or_default();
        let evicts = store.eviction.threatens(&mut session)?;
        let commands = commands(store, &session.next_call(), batch, evicts);
        let codes: Vec<u8> = decode(&session.execute_durably(&Request::script(&scripts::PUSH, &commands))?)?;
        results.extend(codes.into_iter().map(|code| match code {
            0 => Pushed::Added,
            1 => Pushed::Moved,
            _ => Pushed::Ignored,
        }));
    }
    Ok(results)
}

fn batch_length(jobs: &[NewJob<'_>]) -> usize {
    let mut bytes = 0;
    let fits = |job: &&NewJob<'_>| {
        let had_room = bytes < BYTE_BUDGET;
        bytes += if is_large(job) { job.body.len() / 16 } else { job.body.len() };
        had_room
    };
    jobs.iter().take(BATCH).take_while(fits).count()
}

fn is_large(job: &NewJob<'_>) -> bool {
    job.body.len() > LARGE_BODY
}

fn terms<'a>(job: &NewJob<'a>) -> impl PartialEq + 'a {
    (job.topic, job.due, job.lifetime, job.attempts, job.options, is_large(job))
}

/// Empty for a plain job.
fn extras(job: &NewJob<'_>) -> Vec<u8> {
    if job.attempts == 0 && job.options.is_none() && !is_large(job) {
        return Vec::new();
    }
    let window = job.options.unique.map(|window| window.min(limits::FOREVER).as_secs_f64());
    let Options { priority, key, .. } = job.options;
    let priority = (*priority != 0 || key.is_some()).then_some(priority);
    let key = key.as_deref().unwrap_or_default();
    let list = rmp_serde::to_vec(&(job.attempts, window, job.options.stored(), is_large(job), priority, key));
    // Without the list's header, Lua reads them as six values.
    list.expect("these are MessagePack").split_off(1)
}

fn commands(store: &Topics, id: &CallId, jobs: &[NewJob<'_>], evicts: bool) -> Vec<Cmd> {
    let mut script = scripts::PUSH.call_once(&store.pool_key, id);
    script.arg(evicts).arg(jobs.len());
    for job in jobs {
        script.arg(job.id);
    }
    let mut staging = Vec::new();
    for (position, job) in jobs.iter().enumerate() {
        if is_large(job) {
            let key = store.key("staged:", format!("{}:{position}", id.session).as_bytes());
            script.arg(&key);
            staging.push((key, job.body));
        } else {
            script.arg(job.body);
        }
    }
    // The script's shortcut is for a single run, and does not look for an id that comes twice.
    let mut ids = HashSet::new();
    let distinct = jobs.len() == 1 || jobs.iter().all(|job| ids.insert(job.id));
    for run in jobs.chunk_by(|a, b| distinct && terms(a) == terms(b)) {
        let job = &run[0];
        script.arg(run.len()).arg(job.topic).arg(due_argument(job.due));
        script.arg(job.lifetime.unwrap_or_default().as_secs_f64()).arg(extras(job));
    }
    if staging.is_empty() {
        return vec![script];
    }
    // One transaction, so that a body is never left behind: what the script did not take is deleted.
    let (mut commands, mut clean_up) = (vec![redis::cmd("MULTI")], redis::cmd("UNLINK"));
    for (key, body) in staging {
        commands.push(Cmd::hset(&key, "body", body));
        clean_up.arg(key);
    }
    commands.extend([script, clean_up, redis::cmd("EXEC")]);
    commands
}
