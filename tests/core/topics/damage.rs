//! Every key of a store that has jobs in every state is damaged in turn, and then every entry of it.

use std::collections::BTreeSet;
use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::redis::Endpoint;
use delayer::store::{self, Settlement, Take};
use delayer::{Control, Due, ErrorKind, Job, NewJob, Queue, Rate, Recurring, Schedule, State, Store};
use delayer_testkit::RedisServer;
use redis::Cmd;

use super::start;
use crate::support::*;

const NOW: Duration = Duration::ZERO;
const KEYED: &str = r#"{"key":"k"}"#;
/// Each has to come out, unless the damage hit its own data.
const WAITING: [&str; 12] = [
    "<lapsed large>",
    "<lapsed>",
    "<lapsed owner>",
    "<behind>",
    "<behind removed>",
    "<ready>",
    "<urgent>",
    "<due>",
    "<due ranked>",
    "<held>",
    "<held large>",
    "<dead>",
];
const JUNK: [&[u8]; 5] = [b"\xc1\xff", b"", b"-7", b"1e99", b"\xa1t\x01"];

/// Returns the jobs that a live worker holds.
fn fill(redis: &RedisServer, queue: &Queue) -> Vec<Job> {
    let (store, large) = (store_at(redis), "x".repeat(20_000));
    let take = |lease| store.reserve(Take::now(TOPIC, 1), lease, &[]).unwrap().remove(0);
    let rate = Rate { jobs: 3, per: millis(1) };
    queue.control(b"t", &[Control::Rate(Some(rate)), Control::Concurrency(Some(7))]).unwrap();
    let hold = |id, body, json, lease| {
        queue.push(&[NewJob { options: &options(json), ..job(id, body, NOW) }]).unwrap();
        std::thread::sleep(millis(2));
        take(lease)
    };
    let dead = hold("<dead>", "x", r#"{"priority":1}"#, LONG);
    store.settle(&[Settlement { job: &dead, step: &Step::Bury("e".into()) }]).unwrap();
    let held = vec![hold("<held>", "x", "{}", LONG), hold("<held large>", &large, "{}", LONG)];
    hold("<lapsed large>", &large, "{}", LONG);
    hold("<lapsed>", "x", "{}", LONG);
    hold("<lapsed owner>", "x", KEYED, LONG);
    hold("<removed>", "x", r#"{"key":"r"}"#, LONG);
    queue.remove(b"", &[b"<removed>"]).unwrap();
    push_with(queue, "<behind removed>", NOW, r#"{"key":"r"}"#);
    push_with(queue, "<behind>", NOW, KEYED);
    push_with(queue, "<ready>", NOW, r#"{"unique":600,"tries":3}"#);
    push_with(queue, "<urgent>", NOW, r#"{"priority":5}"#);
    push(queue, "<later>", LONG);
    push_with(queue, "<later ranked>", LONG, KEYED);
    queue.set_recurring(&Recurring::new("nightly", Schedule::Every(LONG), b"other", b"x")).unwrap();
    queue.counts(b"t").unwrap();
    push(queue, "<due>", LONG);
    push_with(queue, "<due ranked>", LONG, r#"{"priority":-1}"#);
    for (index, entry) in [("job_pool", "<due>"), ("ranked_pool", "<due ranked>"), ("recurring", "nightly")] {
        redis.run::<()>(&["ZADD", &format!("delayer:{index}"), "1.5", entry]);
    }
    for run in redis.run::<Vec<String>>(&["ZRANGE", "delayer:leases", "0", "-1"]) {
        if !run.starts_with("<held") {
            redis.run::<()>(&["ZADD", "delayer:leases", "1", &run]);
        }
    }
    // These are there only for moments.
    for name in [
        "timekeeper",
        "recount",
        "recounted",
        "idle",
        "idle:t",
        "alarms",
        "withdrawn:t",
        "damage",
        "mend_from",
    ] {
        redis.run::<()>(&["HSET", &format!("absent:{name}"), "", ""]);
    }
    held
}

fn store_at(redis: &RedisServer) -> std::sync::Arc<dyn Store> {
    store::open(Endpoint::from_url(&redis.url()).unwrap()).unwrap()
}

/// Commands that damage a key, each with the text that it destroys.
fn damages(redis: &RedisServer, key: &str) -> Vec<(Vec<Cmd>, String)> {
    if let Some(name) = key.strip_prefix("absent:") {
        let key = format!("delayer:{name}");
        let kinds = JUNK.iter().map(|junk| Cmd::set(&key, junk)).chain([Cmd::rpush(&key, "foreign")]);
        return kinds.map(|command| (vec![command], String::new())).collect();
    }
    let kind: String = redis.run(&["TYPE", key]);
    let entries: Vec<Vec<u8>> = match &*kind {
        "hash" => redis.run(&["HKEYS", key]),
        "zset" => redis.run(&["ZRANGE", key, "0", "-1"]),
        "list" => redis.run(&["LRANGE", key, "0", "-1"]),
        _ => Vec::new(),
    };
    let owner = |entry: &[u8]| {
        let body = key.strip_prefix("delayer:body:").map(|_| "<held large> <lapsed large>");
        format!("{key} {} {}", entry.escape_ascii(), body.unwrap_or_default())
    };
    let foreign = if kind == "string" { Cmd::rpush(key, "foreign") } else { Cmd::set(key, "foreign") };
    let mut damages = vec![(vec![Cmd::del(key), foreign], owner(&entries.concat()))];
    for junk in JUNK {
        match &*kind {
            "hash" => {
                damages.extend(entries.iter().map(|field| (vec![Cmd::hset(key, field, junk)], owner(field))))
            }
            "zset" => damages
                .push((vec![Cmd::zadd(key, junk, "-inf"), Cmd::zadd(key, "never", "inf")], String::new())),
            "list" => damages.push((vec![Cmd::rpush(key, junk), Cmd::lpush(key, junk)], String::new())),
            "set" => damages.push((vec![Cmd::sadd(key, junk)], String::new())),
            _ => damages.push((vec![Cmd::set(key, junk)], String::new())),
        }
    }
    if kind == "hash" {
        damages.extend(entries.iter().map(|field| (vec![Cmd::hdel(key, field)], owner(field))));
    }
    damages
}

/// Uses every operation. Returns the ids that came out, and the reports of damage.
fn exercise(
    redis: &RedisServer,
    queue: &Queue,
    held: &[Job],
    at_once: usize,
) -> delayer::Result<(BTreeSet<String>, Vec<String>)> {
    for state in [State::Delayed, State::Ready, State::Reserved, State::Dead] {
        queue.peek(b"t", state, 0, 99)?;
    }
    for id in WAITING {
        queue.find(b"t", id.as_bytes())?;
    }
    let store = store_at(redis);
    store.renew(&[&held[0]], LONG)?;
    store.settle(
        &held.iter().map(|job| Settlement { job, step: &Step::Release(Due::NOW) }).collect::<Vec<_>>(),
    )?;
    let (keyed, delay) = (options(KEYED), Due::After(Duration::from_micros(1)));
    queue.push(&[NewJob { due: delay, ..job("<new delayed>", "x", NOW) }])?;
    queue.push(&[job("<new>", "x", NOW), NewJob { options: &keyed, ..job("<new keyed>", "x", NOW) }])?;
    queue.retry_dead(b"t", &[b"<dead>"])?;
    queue.reschedule(b"t", &[b"<later>", b"<later ranked>"], Due::After(2 * LONG))?;
    queue.remove(b"", &[b"<later>", b"<later ranked>"])?;
    queue.topics()?;
    queue.activity(TOPIC)?;

    let (mut ids, mut reports, mut empty) = (BTreeSet::new(), Vec::new(), 0);
    while empty < 3 {
        match store.reserve(Take { wait: Duration::from_micros(1), ..Take::now(TOPIC, at_once) }, LONG, &[]) {
            Ok(jobs) if jobs.is_empty() => {
                empty += 1;
                // As if a minute had passed, for the rate and for leases that were made anew.
                std::thread::sleep(millis(2));
                let lapse = "for _, id in ipairs(redis.pcall('ZRANGE', KEYS[1], 0, -1)) do redis.call('ZADD', KEYS[1], 1, id) end";
                redis.run::<()>(&["EVAL", lapse, "1", "delayer:leases"]);
            }
            Ok(jobs) => {
                store.settle(
                    &jobs.iter().map(|job| Settlement { job, step: &Step::Delete }).collect::<Vec<_>>(),
                )?;
                ids.extend(jobs.iter().map(|job| job.id.escape_ascii().to_string()));
                empty = 0;
            }
            Err(error) if error.to_string().contains("DAMAGE") && reports.len() < 30 => {
                reports.push(error.to_string())
            }
            Err(error) => return Err(error),
        }
    }
    queue.counts(b"t").map(|_| (ids, reports))
}

#[test]
fn damage_to_any_key_stops_no_job_but_its_own() {
    let (redis, queue) = start();
    let held = fill(&redis, &queue);
    let mut keys: Vec<String> = redis.run(&["KEYS", "*"]);
    keys.retain(|key| !key.contains(":receipt:"));
    let dumps: Vec<Vec<u8>> = keys.iter().map(|key| redis.run(&["DUMP", key])).collect();
    let mut cases: Vec<_> = keys.iter().flat_map(|key| damages(&redis, key)).collect();
    assert!(cases.len() > 400);
    cases.insert(0, (Vec::new(), String::new()));

    let mut failures = Vec::new();
    // Single takes have a script of their own.
    for ((commands, destroyed), at_once) in cases.into_iter().zip([3, 1].into_iter().cycle()) {
        redis.run::<()>(&["FLUSHALL"]);
        for (key, dump) in keys.iter().zip(&dumps) {
            redis.query::<()>(redis::cmd("RESTORE").arg(key).arg(0).arg(dump));
        }
        commands.iter().for_each(|command| redis.query::<()>(command));
        let case: Vec<_> =
            commands.iter().map(|command| command.get_packed_command().escape_ascii().to_string()).collect();
        match exercise(&redis, &queue, &held, at_once) {
            Err(error) => failures.push(format!("{case:?}: {error}")),
            Ok((ids, reports)) => {
                let expected = WAITING.into_iter().chain(["<new>", "<new delayed>", "<new keyed>"]);
                let missing: Vec<_> = expected.filter(|id| !ids.contains(*id)).collect();
                // A job whose own hash is spoilt is counted as expired, or runs as what the hash now says.
                let is_told = !reports.is_empty()
                    || counts(&queue)[3..] != [0, 0]
                    || ["job_bucket", "dead_letter"].iter().any(|hash| destroyed.contains(hash));
                if missing.iter().any(|id| !destroyed.contains(id) || !is_told) {
                    failures.push(format!("{case:?}: {missing:?} did not come out; {reports:?}"));
                }
                assert!(!commands.is_empty() || reports.is_empty(), "{reports:?}");
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn foreign_data_is_kept_and_reported_once() {
    let (redis, queue) = start();
    redis.run::<()>(&["SET", "delayer:ready_queue:t", "foreign"]);
    push(&queue, "a", NOW);
    assert_eq!(pop_ids(&queue, 9), ["a"]);
    let error = queue.pop(Take::now(TOPIC, 1)).unwrap_err();
    let text = error.to_string();
    assert!(
        error.kind() == ErrorKind::Server && text.contains("the key delayer:ready_queue:t had foreign data"),
        "{text}"
    );
    assert_eq!(redis.run::<String>(&["GET", text.rsplit(' ').next().unwrap()]), "foreign");
    assert!(pop_ids(&queue, 9).is_empty());
}

#[test]
fn the_body_of_a_job_whose_hold_is_damaged_is_kept() {
    let (redis, queue) = start();
    queue.push(&[job("a", "precious", NOW)]).unwrap();
    drop(reserve(&queue, NOW, LONG));
    redis.run::<()>(&["HSET", "delayer:holds", "a", "junk"]);
    redis.run::<()>(&["ZADD", "delayer:leases", "1", "a"]);
    let text = queue.pop(Take::now(TOPIC, 1)).unwrap_err().to_string();
    assert!(text.contains("the reserved job a was damaged"), "{text}");
    assert_eq!(redis.run::<String>(&["HGET", text.rsplit(' ').next().unwrap(), "body"]), "precious");
    assert_eq!(counts(&queue), [0; 5]);
}
