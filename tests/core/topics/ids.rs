//! Ids, bodies and lifetimes.

use std::thread::sleep;
use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::store::Take;
use delayer::{Due, NewJob, Pushed, State};

use super::start;
use crate::support::*;

const NOW: Duration = Duration::ZERO;

#[test]
fn ids_topics_and_bodies_are_bytes() {
    let (_redis, queue) = start();
    let bytes: Vec<u8> = (0..=255).collect();
    for body in [bytes.clone(), bytes.repeat(1000), b"0".into(), b"1.0".into(), b"[]".into()] {
        queue.push(&[NewJob::new(&bytes, &bytes[..200], &body, Due::NOW)]).unwrap();
        let topics = [&bytes[..200]];
        queue.reserve(Take::now(&topics, 1), LONG).unwrap()[0].settle(&Step::Release(Due::NOW)).unwrap();
        let job = queue.pop(Take::now(&topics, 1)).unwrap().remove(0);
        assert!(job.id == bytes && *job.topic == bytes[..200] && job.body == body);
    }
}

#[test]
fn a_batch_of_mixed_sizes_keeps_each_body_and_leaves_nothing_for_good() {
    let (redis, queue) = start();
    let bodies: Vec<_> =
        (0..90).map(|n| n.to_string().repeat([1, 9000, 40_000, 300_000, 2, 3][n % 6])).collect();
    let ids = numbered(bodies.len());
    let jobs: Vec<_> = ids.iter().zip(&bodies).map(|(id, body)| job(id, body, NOW)).collect();
    queue.push(&jobs).unwrap();
    let mut found: Vec<_> =
        queue.pop(Take::now(TOPIC, 45)).unwrap().into_iter().map(|job| job.body).collect();
    for job in queue.reserve(Take::now(TOPIC, 100), LONG).unwrap() {
        found.push(job.job().body.clone());
        job.settle(&Step::Delete).unwrap();
    }
    assert!(found.iter().eq(bodies.iter().map(String::as_bytes)));
    super::assert_nothing_stays(&redis);
}

#[test]
fn pushing_an_id_again_replaces_the_job_in_any_state() {
    let (_redis, queue) = start();
    assert_eq!(push(&queue, "a", LONG), Pushed::Added);
    assert_eq!(push(&queue, "a", NOW), Pushed::Moved);
    assert_eq!(push(&queue, "a", LONG), Pushed::Added);
    assert_eq!((pop_ids(&queue, 9).len(), counts(&queue)), (0, [1, 0, 0, 0, 0]));

    push(&queue, "a", NOW);
    let running = reserve(&queue, NOW, LONG).unwrap();
    queue.push(&[job("a", "the next poll", NOW)]).unwrap();
    assert!(!running.settle(&Step::Delete).unwrap());
    let next = reserve(&queue, NOW, LONG).unwrap();
    assert_eq!((&next.job().body[..], next.job().attempts), (&b"the next poll"[..], 1));
}

#[test]
fn removing_a_running_job_stops_its_retry() {
    let (_redis, queue) = start();
    push(&queue, "a", NOW);
    let running = reserve(&queue, NOW, LONG).unwrap();
    assert_eq!(queue.remove(b"", &[b"a"]).unwrap(), [true]);
    assert!(!running.settle(&Step::Release(Due::NOW)).unwrap());
    assert_eq!(counts(&queue), [0; 5]);
}

#[test]
fn counts_stay_right_when_a_list_is_too_long_to_search() {
    let (_redis, queue) = start();
    let ids = numbered(25_000);
    push_all(&queue, &ids, NOW);
    assert_eq!(queue.remove(b"", &[ids[5].as_bytes(), ids[24_000].as_bytes()]).unwrap(), [true, true]);
    push(&queue, &ids[7], LONG);
    assert_eq!(counts(&queue), [1, 24_997, 0, 0, 0]);
    let kept = ids.iter().enumerate().filter(|(position, _)| ![5, 7, 24_000].contains(position));
    assert!(pop_ids(&queue, 30_000).iter().eq(kept.map(|(_, id)| id)));
    assert_eq!(counts(&queue), [1, 0, 0, 0, 0]);
}

#[test]
fn expired_jobs_are_counted_and_hide_nothing_behind_them() {
    let (_redis, queue) = start();
    let ids = numbered(2400);
    let short_lived = |id, delay| NewJob { lifetime: Some(millis(1)), ..job(id, "x", delay) };
    queue.push(&ids[..1200].iter().map(|id| short_lived(id, NOW)).collect::<Vec<_>>()).unwrap();
    // These expire in the pool, and their topics with them.
    queue.push(&ids[1200..].iter().map(|id| short_lived(id, millis(20))).collect::<Vec<_>>()).unwrap();
    queue.push(&[NewJob { topic: b"other", ..short_lived("elsewhere", millis(20)) }]).unwrap();
    push(&queue, "0", millis(25));
    sleep(millis(60));
    assert_eq!(pop_ids(&queue, 1), ["0"]);
    assert_eq!(counts(&queue), [0, 0, 0, 0, 2400]);
    assert_eq!(queue.counts(b"other").unwrap().expired, 1);
}

#[test]
fn a_lifetime_does_not_end_a_job_that_has_started() {
    let (_redis, queue) = start();
    queue.push(&[NewJob { lifetime: Some(millis(400)), ..job("a", "x", NOW) }]).unwrap();
    let running = reserve(&queue, NOW, LONG).unwrap();
    sleep(millis(450));
    assert!(running.settle(&Step::Release(Due::NOW)).unwrap());
    assert_eq!(pop_ids(&queue, 1), ["a"]);
}

#[test]
fn failures_count_errors_and_lapsed_leases_but_not_releases() {
    let (_redis, queue) = start();
    push(&queue, "a", NOW);
    reserve(&queue, NOW, LONG).unwrap().settle(&Step::Release(Due::NOW)).unwrap();
    drop(reserve(&queue, NOW, millis(100)).unwrap());
    reserve(&queue, LONG, LONG).unwrap().settle(&Step::Retry(Due::NOW, "boom".into())).unwrap();
    let job = reserve(&queue, NOW, LONG).unwrap();
    assert_eq!(
        (job.job().attempts, job.job().failures, job.job().last_error.as_deref()),
        (4, 2, Some("boom"))
    );
}

#[test]
fn an_id_that_dies_twice_leaves_two_letters_and_overwrites_no_live_job() {
    let (_redis, queue) = start();
    for body in ["first", "second"] {
        queue.push(&[job("a", body, NOW)]).unwrap();
        reserve(&queue, NOW, LONG).unwrap().settle(&Step::Bury("e".into())).unwrap();
    }
    let dead = queue.peek(b"t", State::Dead, 0, 9).unwrap();
    assert_eq!(
        dead.iter().map(|job| (&job.id[..], &job.body[..])).collect::<Vec<_>>(),
        [(&b"a"[..], &b"first"[..]), (b"a", b"second")]
    );
    assert_eq!(queue.retry_dead(b"t", &[&dead[1].key, &dead[0].key]).unwrap(), [true, false]);
    assert_eq!(counts(&queue), [0, 1, 0, 1, 0]);
}

#[test]
fn a_large_pool_is_counted_exactly_while_it_changes() {
    let (redis, queue) = start();
    let ids = numbered(40_000);
    push_all(&queue, &ids[..30_000], LONG);
    // One foreign entry forces a recount.
    redis.run::<()>(&["ZADD", "delayer:job_pool", "4000000000", "no-such-job"]);
    std::thread::scope(|scope| {
        scope.spawn(|| counts(&queue));
        for (old, new) in ids[..2000].chunks(20).zip(ids[30_000..].chunks(100)) {
            queue.remove(b"", &old.iter().map(String::as_bytes).collect::<Vec<_>>()).unwrap();
            push_all(&queue, new, LONG / 2);
        }
    });
    let tally: u64 = redis.run(&["HGET", "delayer:delayed_counts", "t"]);
    assert_eq!((tally, counts(&queue)[0]), (38_000, 38_000));
    let before = redis.info("total_commands_processed");
    counts(&queue);
    assert!(redis.info("total_commands_processed") - before < 50, "a trusted tally needs no scan");
}
