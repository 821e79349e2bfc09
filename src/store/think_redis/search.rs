//! Finding jobs. think-queue's keys have no index by id, so this reads them a batch at a time.

use std::time::UNIX_EPOCH;

use redis::{Cmd, FromRedisValue};

use super::{BATCH, Move, Target, apply, key};
use crate::payload::Envelope;
use crate::redis::{Request, Session};
use crate::store::{Page, letter};
use crate::{Error, ErrorKind, Listed, Result, State, time};

fn query<T: FromRedisValue>(session: &mut Session<'_>, command: &Cmd) -> Result<T> {
    let reply = session.execute(&Request::plain([command]))?.pop().unwrap_or_default();
    T::from_redis_value(reply).map_err(|error| Error::new(ErrorKind::Server, error.to_string()))
}

/// Looks where a job goes in turn, so that one which falls due meanwhile is still found.
pub fn remove(session: &mut Session<'_>, topic: &[u8], id: &[u8]) -> Result<bool> {
    let has_id = |member: &&Vec<u8>| Envelope::of(member).is_ok_and(|envelope| envelope.id() == id);
    let remove_from = |session: &mut Session<'_>, from, members: &mut dyn Iterator<Item = &Vec<u8>>| {
        let moves: Vec<_> =
            members.filter(has_id).map(|member| Move { from, member, to: Target::Nowhere }).collect();
        Result::Ok(apply(session, topic, &moves)?.iter().any(Option::is_some))
    };
    // Only what JSON and patterns both leave as it is.
    let plain_start: Vec<_> = id.iter().copied().take_while(u8::is_ascii_alphanumeric).collect();
    let (pattern, mut cursor) = ([b"*", &plain_start[..], b"*"].concat(), 0);
    loop {
        let mut scan = redis::cmd("ZSCAN");
        scan.arg(key(topic, ":delayed")).arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(4 * BATCH);
        let (next, entries): (u64, Vec<Vec<u8>>) = query(session, &scan)?;
        if remove_from(session, "delayed", &mut entries.iter().step_by(2))? {
            return Ok(true);
        }
        cursor = next;
        if cursor == 0 {
            break;
        }
    }
    // From the back: workers take from the front, and pushes only make us see a job twice.
    for end in (1..).step_by(BATCH).map(|from_back: isize| -from_back) {
        let members: Vec<Vec<u8>> =
            query(session, &Cmd::lrange(key(topic, ""), end + 1 - BATCH as isize, end))?;
        if remove_from(session, "list", &mut members.iter())? {
            return Ok(true);
        }
        if members.len() < BATCH {
            break;
        }
    }
    Ok(false)
}

pub fn page(session: &mut Session<'_>, topic: &[u8], state: State, from: u64, max: usize) -> Result<Page> {
    let (first, length) = (from.min(u32::MAX.into()) as isize, max.min(BATCH));
    let last = first + length as isize - 1;
    let entries: Vec<(Vec<u8>, Option<f64>)> = match state {
        State::Ready => {
            let members: Vec<Vec<u8>> = query(session, &Cmd::lrange(key(topic, ""), first, last))?;
            members.into_iter().map(|member| (member, None)).collect()
        }
        _ => query(session, &Cmd::zrange_withscores(key(topic, &format!(":{}", state.name())), first, last))?,
    };
    let next = (entries.len() == length).then(|| from + length as u64);
    let listed = |(member, score): (Vec<u8>, Option<f64>)| {
        let (error, body) = if state == State::Dead { letter::unwrap(&member) } else { (None, &member[..]) };
        let (id, attempts) =
            Envelope::of(body).map(|envelope| (envelope.id(), envelope.attempts())).unwrap_or_default();
        let time = score.and_then(|seconds| Some(UNIX_EPOCH + time::duration("time", seconds).ok()?));
        Listed {
            body: body.to_vec(),
            key: if state == State::Dead { member } else { id.clone() },
            id,
            attempts,
            error,
            time,
            ..Listed::default()
        }
    };
    Ok(Page { jobs: entries.into_iter().map(listed).collect(), next })
}
