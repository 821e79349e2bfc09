//! Applies each operation to the store and to the model, and compares what they answer.

use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::store::Take;
use delayer::{
    Control, Counts, Due, Job, NewJob, Options, Pushed, Queue, Recurring, Reservation, Schedule, State,
};
use delayer_testkit::RedisServer;

use super::reference::{Entry, Id, Model, Place};
use super::{HOUR, Operation, Push, RECURRING, SPAN, TOPICS};

pub struct Trial<'a> {
    redis: &'a RedisServer,
    queue: &'a Queue,
    model: Model,
    reservations: Vec<(Id, Reservation)>,
}

impl<'a> Trial<'a> {
    pub fn new(redis: &'a RedisServer, queue: &'a Queue) -> Self {
        Self { redis, queue, model: Model::default(), reservations: Vec::new() }
    }

    pub fn apply(&mut self, operation: &Operation) {
        let (queue, model) = (self.queue, &mut self.model);
        match *operation {
            Operation::Push(ref jobs) => self.push(jobs),
            Operation::Pop(topic, max) => {
                let found = queue.pop(Take::now(&[TOPICS[topic]], max)).unwrap();
                assert_same(found.iter(), &model.take(&[topic], max, None));
            }
            Operation::Reserve(max) => {
                let found = queue.reserve(Take::now(&TOPICS, max), SPAN).unwrap();
                let expected = model.take(&[0, 1], max, Some(self.reservations.len()));
                assert_same(found.iter().map(Reservation::job), &expected);
                self.reservations.extend(expected.into_iter().map(|(id, _)| id).zip(found));
            }
            Operation::Settle(ref steps) if !self.reservations.is_empty() => {
                // Mostly recent ones, which are likelier to hold their job still.
                let all = self.reservations.len();
                self.settle(
                    steps.iter().map(|(which, step)| (all - 1 - which.index(all.min(5)), step)).collect(),
                );
            }
            Operation::Work(which) if !self.reservations.is_empty() => {
                let number = self.reservations.len() - 1 - which.index(self.reservations.len().min(3));
                let (id, finished) = &self.reservations[number];
                let order = if *finished.job().topic == *TOPICS[0] { [0, 1] } else { [1, 0] };
                let topics = order.map(|topic| TOPICS[topic]);
                let found = queue
                    .settle_and_reserve(&[(finished, &Step::Delete)], Take::now(&topics, 1), SPAN)
                    .unwrap();
                model.settle(id, number, &Step::Delete);
                let expected = model.take(&order, 1, Some(self.reservations.len()));
                assert_same(found.iter().map(Reservation::job), &expected);
                self.reservations.extend(expected.into_iter().map(|(id, _)| id).zip(found));
            }
            Operation::Settle(..) | Operation::Work(_) => {}
            Operation::Remove(id) => {
                assert_eq!(queue.remove(b"", &[id.as_bytes()]).unwrap(), [model.remove(id)])
            }
            Operation::Reschedule(id, hours) => {
                let found = queue.reschedule(b"", &[id.as_bytes()], Due::After(HOUR * hours)).unwrap();
                assert_eq!(found, [model.reschedule(id, hours)]);
            }
            Operation::RetryDead(topic, id) => {
                assert_eq!(
                    queue.retry_dead(TOPICS[topic], &[id.as_bytes()]).unwrap(),
                    [model.retry_dead(topic, id)]
                );
            }
            Operation::Control(topic, change) => {
                let controls = &mut model.controls[topic];
                match change {
                    Control::Paused(paused) => controls.paused = paused,
                    Control::Rate(rate) => controls.rate = rate,
                    Control::Concurrency(cap) => controls.concurrency = cap,
                }
                assert_eq!(queue.control(TOPICS[topic], &[change]).unwrap(), *controls);
                model.trim_starts(topic);
            }
            Operation::Recur(ref job) => self.recur(job.clone()),
            Operation::Find(id) => self.find(id),
            Operation::Count(topic) => self.count(topic),
            Operation::AnHourPasses => self.pass_an_hour(),
        }
    }

    fn push(&mut self, jobs: &[Push]) {
        let body =
            |large| format!("{:1$}", delayer::random_id(), if large { 17_000 } else { 0 }).into_bytes();
        let bodies: Vec<_> = jobs.iter().map(|job| body(job.large)).collect();
        let new_jobs = jobs.iter().zip(&bodies).map(|(job, body)| NewJob {
            options: &job.options,
            ..NewJob::new(job.id.as_bytes(), TOPICS[job.topic], body, Due::After(HOUR * job.hours))
        });
        let results = self.queue.push(&new_jobs.collect::<Vec<_>>()).unwrap();
        for ((job, body), result) in jobs.iter().zip(bodies).zip(results) {
            let was_ready = self.model.jobs.get(job.id).is_some_and(|job| job.state() == State::Ready);
            let expected = self.model.push(job.id, job.topic, body, &job.options, job.hours);
            // A job that is due counts as delayed until something promotes it.
            if !(was_ready && (expected, result) == (Pushed::Added, Pushed::Moved)) {
                assert_eq!(result, expected);
            }
        }
    }

    fn settle(&mut self, steps: Vec<(usize, &Step)>) {
        let asked: Vec<_> =
            steps.iter().map(|&(number, step)| (&self.reservations[number].1, step)).collect();
        let held = self.queue.settle(&asked).unwrap();
        let expected =
            steps.iter().map(|&(number, step)| self.model.settle(self.reservations[number].0, number, step));
        assert_eq!(held, expected.collect::<Vec<_>>());
    }

    fn recur(&mut self, job: Option<(usize, Options)>) {
        let job = job.map(|(topic, options)| (topic, Options { unique: Some(Duration::ZERO), ..options }));
        if let Some((topic, options)) = job.clone() {
            let hourly = Recurring::new(RECURRING.0, Schedule::Every(HOUR), TOPICS[topic], b"hourly");
            let hourly = Recurring { options, ..hourly };
            self.queue.set_recurring(&hourly).unwrap();
            assert_eq!(self.queue.recurring().unwrap().pop().unwrap().recurring, hourly);
        } else {
            self.queue.delete_recurring(RECURRING.0).unwrap();
        }
        self.model.recur(job);
    }

    fn find(&self, id: Id) {
        let found = self.queue.find(b"", id.as_bytes()).unwrap();
        match (self.model.jobs.get(id), found) {
            (Some(job), Some(found)) => {
                assert_eq!(
                    (&*found.topic, found.state, &found.job.body, found.job.attempts, &found.job.options),
                    (TOPICS[job.topic], job.state(), &job.body, job.attempts, &job.options)
                );
                assert_eq!(found.job.error.is_some(), job.failures > 0);
                assert!(found.behind.is_none() || job.place == Place::Behind);
            }
            (Some(job), None) => panic!("{job:?} was not found"),
            (None, found) => {
                let latest = self.model.dead.iter().rfind(|letter| letter.id == id);
                assert_eq!(
                    found.map(|found| (found.state, found.job.body)),
                    latest.map(|letter| (State::Dead, letter.job.body.clone()))
                );
            }
        }
    }

    fn count(&self, topic: usize) {
        let states = [State::Delayed, State::Ready, State::Reserved, State::Dead];
        let [delayed, ready, reserved, dead] = states.map(|state| self.model.ids(topic, state).len() as u64);
        assert_eq!(
            self.queue.counts(TOPICS[topic]).unwrap(),
            Counts { delayed, ready, reserved, dead, expired: 0 }
        );
        for state in states {
            let listed = self.queue.peek(TOPICS[topic], state, 0, 999).unwrap();
            let mut ids: Vec<_> = listed.iter().map(|job| str::from_utf8(&job.id).unwrap()).collect();
            ids.sort_unstable();
            assert_eq!(ids, self.model.ids(topic, state), "{state:?}");
        }
        let is_in_use = delayed + ready + reserved + dead > 0;
        assert!(!is_in_use || self.queue.topics().unwrap().contains(&TOPICS[topic].to_vec()));
    }

    fn pass_an_hour(&mut self) {
        self.redis.run::<()>(&["EVAL", include_str!("shift.lua"), "0"]);
        let leased: Vec<Vec<u8>> = self.redis.run(&["ZRANGE", "delayer:leases", "0", "-1"]);
        let reservation = |name: &Vec<u8>| {
            let is_named = |Job { id, token, .. }: &Job| name == id || *name == [&token[..], id].concat();
            self.reservations.iter().rposition(|(_, reservation)| is_named(reservation.job())).unwrap()
        };
        // A holder keeps a lapsed job until someone looks.
        if self.model.pass_an_hour(&leased.iter().map(reservation).collect::<Vec<_>>()) {
            self.count(0);
        }
    }

    /// Ends every job by ordinary means.
    pub fn drain(&mut self) {
        self.recur(None);
        for topic in 0..2 {
            self.count(topic);
            for lift in [Control::Paused(false), Control::Rate(None), Control::Concurrency(None)] {
                self.apply(&Operation::Control(topic, lift));
            }
        }
        self.settle((0..self.reservations.len()).map(|number| (number, &Step::Delete)).collect());
        self.pass_an_hour();
        self.pass_an_hour();
        for (topic, name) in TOPICS.into_iter().enumerate() {
            self.apply(&Operation::Pop(topic, 99));
            let letters = self.queue.peek(name, State::Dead, 0, 999).unwrap();
            self.queue
                .delete_dead(name, &letters.iter().map(|letter| &*letter.key).collect::<Vec<_>>())
                .unwrap();
        }
        assert!(self.model.jobs.is_empty());
    }
}

fn assert_same<'a>(found: impl Iterator<Item = &'a Job> + Clone, expected: &[(Id, Entry)]) {
    let ids: Vec<_> = found.clone().map(|job| str::from_utf8(&job.id).unwrap()).collect();
    assert_eq!(ids, expected.iter().map(|(id, _)| *id).collect::<Vec<_>>());
    for (job, (_, entry)) in found.zip(expected) {
        assert_eq!(
            (&job.body, &*job.topic, job.attempts, job.failures, &job.options),
            (&entry.body, TOPICS[entry.topic], entry.attempts, entry.failures, &entry.options)
        );
    }
}
