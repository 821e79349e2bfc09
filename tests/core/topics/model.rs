//! Random operations on the store and on a small model of it, which must agree at every step.
//!
//! Time moves in whole hours, by shifting every time stored in Redis. Set `DELAYER_SEED` for other cases.

use std::collections::BTreeMap;
use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::store::Take;
use delayer::{Counts, Due, NewJob, Pushed, Queue, Reservation};
use delayer_testkit::RedisServer;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

const TOPICS: [&[u8]; 2] = [b"high", b"low"];
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug)]
enum Operation {
    /// Id, topic, delay and whether the body is large, for each job.
    Push(Vec<(u8, usize, u32, bool)>),
    Pop(usize, usize),
    Reserve(usize),
    /// Which of all reservations so far, and how.
    Settle(prop::sample::Index, Step),
    Remove(u8),
    RetryDead(usize, u8),
    Count(usize),
    AnHourPasses,
}

fn operation() -> impl Strategy<Value = Operation> {
    let (id, topic) = (0..8u8, 0..2usize);
    let step = prop_oneof![
        Just(Step::Delete),
        (0..3u32).prop_map(|hours| Step::Release(Due::After(HOUR * hours))),
        (0..2u32).prop_map(|hours| Step::Retry(Due::After(HOUR * hours), "e".into())),
        Just(Step::Bury("e".into())),
    ];
    prop_oneof![
        4 => prop::collection::vec((id.clone(), topic.clone(), 0..3u32, prop::bool::weighted(0.1)), 1..5).prop_map(Operation::Push),
        2 => (topic.clone(), 1..4usize).prop_map(|(topic, max)| Operation::Pop(topic, max)),
        3 => (1..4usize).prop_map(Operation::Reserve),
        5 => (any::<prop::sample::Index>(), step).prop_map(|(which, step)| Operation::Settle(which, step)),
        1 => id.clone().prop_map(Operation::Remove),
        1 => (topic.clone(), id).prop_map(|(topic, id)| Operation::RetryDead(topic, id)),
        2 => topic.prop_map(Operation::Count),
        2 => Just(Operation::AnHourPasses),
    ]
}

#[derive(Clone, Debug, PartialEq)]
struct Entry {
    topic: usize,
    body: Vec<u8>,
    attempts: u32,
    failures: u32,
    /// The hour when it is due, and its place among that hour's jobs.
    due: (u32, i64),
    /// The number of the reservation that holds it.
    holder: Option<usize>,
}

#[derive(Default)]
struct Model {
    hour: u32,
    sequence: i64,
    jobs: BTreeMap<u8, Entry>,
    /// Topic, body, and the id if that is the letter's name.
    dead: Vec<(usize, Vec<u8>, Option<u8>)>,
}

impl Model {
    fn due_in(&mut self, hours: u32) -> (u32, i64) {
        self.sequence += 1;
        (self.hour + hours, self.sequence)
    }

    fn add(&mut self, id: u8, topic: usize, body: Vec<u8>, hours: u32) {
        let due = self.due_in(hours);
        self.jobs.insert(id, Entry { topic, body, attempts: 0, failures: 0, due, holder: None });
    }

    fn ready(&self, topics: &[usize]) -> Vec<u8> {
        let is_ready =
            |job: &Entry| job.holder.is_none() && job.due.0 <= self.hour && topics.contains(&job.topic);
        let mut ids: Vec<_> = self.jobs.iter().filter(|(_, job)| is_ready(job)).map(|(id, _)| *id).collect();
        ids.sort_by_key(|id| (self.jobs[id].topic, self.jobs[id].due));
        ids
    }

    fn settle(&mut self, id: u8, step: &Step) {
        let mut job = self.jobs.remove(&id).unwrap();
        match step {
            Step::Delete => {}
            Step::Bury(_) => {
                let taken = self.dead.iter().any(|letter| letter.0 == job.topic && letter.2 == Some(id));
                self.dead.push((job.topic, job.body, (!taken).then_some(id)));
            }
            Step::Release(due) | Step::Retry(due, _) => {
                job.failures += u32::from(matches!(step, Step::Retry(..)));
                (job.due, job.holder) = (self.due_in((due.delay().as_secs() / 3600) as u32), None);
                self.jobs.insert(id, job);
            }
        }
    }

    fn counts(&self, topic: usize) -> Counts {
        let count = |wanted: &dyn Fn(&Entry) -> bool| {
            self.jobs.values().filter(|job| job.topic == topic && wanted(job)).count() as u64
        };
        Counts {
            delayed: count(&|job| job.holder.is_none() && job.due.0 > self.hour),
            ready: self.ready(&[topic]).len() as u64,
            reserved: count(&|job| job.holder.is_some()),
            dead: self.dead.iter().filter(|letter| letter.0 == topic).count() as u64,
            expired: 0,
        }
    }
}

struct Trial<'a> {
    redis: &'a RedisServer,
    queue: &'a Queue,
    model: Model,
    reservations: Vec<Reservation>,
}

impl Trial<'_> {
    fn apply(&mut self, operation: &Operation) {
        let (queue, model) = (self.queue, &mut self.model);
        match operation {
            Operation::Push(jobs) => self.push(jobs),
            &Operation::Pop(topic, max) => {
                let expected = model
                    .ready(&[topic])
                    .into_iter()
                    .take(max)
                    .map(|id| (id, model.jobs.remove(&id).unwrap().body));
                let found = queue
                    .pop(Take::now(&[TOPICS[topic]], max))
                    .unwrap()
                    .into_iter()
                    .map(|job| (job.id[0], job.body));
                assert_eq!(found.collect::<Vec<_>>(), expected.collect::<Vec<_>>());
            }
            &Operation::Reserve(max) => self.reserve(max),
            Operation::Settle(which, step) if !self.reservations.is_empty() => {
                // Mostly recent ones, which are likelier to hold their job still.
                let number = self.reservations.len() - 1 - which.index(self.reservations.len().min(5));
                let reservation = &self.reservations[number];
                let id = reservation.job().id[0];
                let holds = model.jobs.get(&id).is_some_and(|job| job.holder == Some(number));
                assert_eq!(queue.settle(&[(reservation, step)]).unwrap(), [holds]);
                if holds {
                    model.settle(id, step);
                }
            }
            Operation::Settle(..) => {}
            Operation::Remove(id) => {
                assert_eq!(queue.remove(b"", &[&[*id]]).unwrap(), [model.jobs.remove(id).is_some()])
            }
            &Operation::RetryDead(topic, id) => {
                let letter = model.dead.iter().position(|letter| letter.0 == topic && letter.2 == Some(id));
                let letter = letter
                    .filter(|_| !model.jobs.contains_key(&id))
                    .map(|position| model.dead.remove(position));
                assert_eq!(queue.retry_dead(TOPICS[topic], &[&[id]]).unwrap(), [letter.is_some()]);
                if let Some((topic, body, _)) = letter {
                    model.add(id, topic, body, 0);
                }
            }
            &Operation::Count(topic) => assert_eq!(queue.counts(TOPICS[topic]).unwrap(), model.counts(topic)),
            Operation::AnHourPasses => self.pass_an_hour(),
        }
    }

    fn push(&mut self, jobs: &[(u8, usize, u32, bool)]) {
        let model = &mut self.model;
        let body =
            |large| format!("{:1$}", delayer::random_id(), if large { 17_000 } else { 0 }).into_bytes();
        let bodies: Vec<_> = jobs.iter().map(|job| body(job.3)).collect();
        let new_jobs = jobs.iter().zip(&bodies);
        let new_jobs = new_jobs.map(|(job, body)| {
            NewJob::new(std::slice::from_ref(&job.0), TOPICS[job.1], body, Due::After(HOUR * job.2))
        });
        let results = self.queue.push(&new_jobs.collect::<Vec<_>>()).unwrap();
        for ((&(id, topic, hours, _), body), result) in jobs.iter().zip(bodies).zip(results) {
            match model.jobs.get(&id).filter(|job| job.holder.is_none()) {
                Some(job) if job.due.0 > model.hour => assert_eq!(result, Pushed::Moved),
                // A job that is due counts as delayed until something promotes it.
                Some(_) => assert_ne!(result, Pushed::Ignored),
                None => assert_eq!(result, Pushed::Added),
            }
            model.add(id, topic, body, hours);
        }
    }

    fn reserve(&mut self, max: usize) {
        let found = self.queue.reserve(Take::now(&TOPICS, max), HOUR * 3 / 2).unwrap();
        let expected: Vec<_> = self.model.ready(&[0, 1]).into_iter().take(max).collect();
        assert_eq!(found.iter().map(|job| job.job().id[0]).collect::<Vec<_>>(), expected);
        for reservation in found {
            let (job, entry) =
                (reservation.job(), self.model.jobs.get_mut(&reservation.job().id[0]).unwrap());
            (entry.attempts, entry.holder) = (entry.attempts + 1, Some(self.reservations.len()));
            entry.due = (self.model.hour, self.model.sequence);
            assert_eq!(
                (&job.body, &*job.topic, job.attempts, job.failures),
                (&entry.body, TOPICS[entry.topic], entry.attempts, entry.failures)
            );
            self.reservations.push(reservation);
        }
    }

    fn pass_an_hour(&mut self) {
        let shift = "for key, hour in pairs({['delayer:job_pool'] = 3600, ['delayer:leases'] = 3600000}) do
            for _, id in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('ZINCRBY', key, -hour, id) end end";
        self.redis.run::<()>(&["EVAL", shift, "0"]);
        self.model.hour += 1;
        // Lapsed jobs go to the front in the order of their leases' ends, which the model is too coarse to know.
        let leased: Vec<Vec<u8>> = self.redis.run(&["ZRANGE", "delayer:leases", "0", "-1"]);
        let mut lapsed = false;
        for id in leased.iter().rev() {
            let front = -self.model.due_in(0).1;
            let job = self.model.jobs.get_mut(&id[0]).unwrap();
            if job.due.0 + 2 <= self.model.hour {
                (job.holder, job.failures, job.due, lapsed) = (None, job.failures + 1, (0, front), true);
            }
        }
        // A holder keeps a lapsed job until someone looks.
        if lapsed {
            self.apply(&Operation::Count(0));
        }
    }
}

#[test]
fn the_store_agrees_with_its_model() {
    let (redis, queue) = super::start();
    let seed = std::env::var("DELAYER_SEED").map_or(2027, |seed| seed.parse().unwrap());
    let config =
        Config { cases: 400, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&prop::collection::vec(operation(), 1..80), |operations| {
        redis.run::<()>(&["FLUSHALL"]);
        let mut trial =
            Trial { redis: &redis, queue: &queue, model: Model::default(), reservations: Vec::new() };
        let finish = [Operation::Count(0), Operation::Count(1), Operation::Pop(0, 99), Operation::Pop(1, 99)];
        operations.iter().chain(&finish).for_each(|operation| trial.apply(operation));
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
}
