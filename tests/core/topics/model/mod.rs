//! Random operations on the store and on a small model of it, which must agree at every step.
//!
//! Time moves in whole hours, by shifting every time stored in Redis. Set `DELAYER_SEED` for other cases.

mod reference;
mod trial;

use std::time::Duration;

use delayer::lifecycle::Step;
use delayer::{Control, Due, Options, Rate};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use self::trial::Trial;

const TOPICS: [&[u8]; 2] = [b"high", b"low"];
const HOUR: Duration = Duration::from_secs(3600);
/// Of leases, unique windows and rates, which so end as the second hour passes.
const SPAN: Duration = Duration::from_secs(5400);
/// The recurring job's name, and the id of its jobs.
const RECURRING: (&str, &str) = ("r", "r@unique");

#[derive(Clone, Debug)]
struct Push {
    id: &'static str,
    topic: usize,
    hours: u32,
    large: bool,
    options: Options,
}

#[derive(Clone, Debug)]
enum Operation {
    Push(Vec<Push>),
    Pop(usize, usize),
    Reserve(usize),
    /// Deletes a reservation's job and reserves one in the same call, as a worker does.
    Work(prop::sample::Index),
    /// Which of all reservations so far, and how.
    Settle(Vec<(prop::sample::Index, Step)>),
    Remove(&'static str),
    Reschedule(&'static str, u32),
    RetryDead(usize, &'static str),
    Control(usize, Control),
    /// Sets the hourly job, on this topic and with these options, or deletes it.
    Recur(Option<(usize, Options)>),
    Find(&'static str),
    Count(usize),
    AnHourPasses,
}

fn options() -> impl Strategy<Value = Options> {
    let unique = prop::option::weighted(0.2, prop::sample::select(vec![Duration::ZERO, SPAN]));
    let priority = prop::sample::select(vec![0, 0, 0, 0, 1, 1, 32_767, -32_767]);
    let key = prop::option::weighted(0.6, prop::sample::select(vec!["a".to_owned(), "b".to_owned()]));
    let some = (unique, priority, key, prop::option::weighted(0.2, 0..3u32))
        .prop_map(|(unique, priority, key, tries)| Options { unique, priority, key, tries, backoff: None });
    prop_oneof![1 => Just(Options::default()), 2 => some]
}

/// Without `features`, only what leaves the store on its paths for plain jobs.
fn operation(features: bool) -> impl Strategy<Value = Operation> {
    let (id, topic) = (prop::sample::select(vec!["0", "1", "2", "3", "4", "5", "6", "7"]), 0..2usize);
    let hours = prop::sample::select(vec![0, 0, 1, 2]);
    let step = prop_oneof![
        2 => Just(Step::Delete),
        1 => hours.clone().prop_map(|hours| Step::Release(Due::After(HOUR * hours))),
        1 => hours.clone().prop_map(|hours| Step::Retry(Due::After(HOUR * hours), "e".into())),
        1 => Just(Step::Bury("e".into())),
    ];
    let push = (id.clone(), topic.clone(), hours.clone(), prop::bool::weighted(0.1), options()).prop_map(
        move |(id, topic, hours, large, options)| Push {
            id,
            topic,
            hours,
            large,
            options: if features { options } else { Options::default() },
        },
    );
    let control = prop_oneof![
        prop::bool::weighted(0.3).prop_map(Control::Paused),
        prop::option::of(1..5u32).prop_map(|jobs| Control::Rate(jobs.map(|jobs| Rate { jobs, per: SPAN }))),
        prop::option::of(1..4u32).prop_map(Control::Concurrency),
    ];
    prop_oneof![
        8 => prop::collection::vec(push, 1..5).prop_map(Operation::Push),
        4 => (topic.clone(), 1..4usize).prop_map(|(topic, max)| Operation::Pop(topic, max)),
        6 => (1..4usize).prop_map(Operation::Reserve),
        6 => any::<prop::sample::Index>().prop_map(Operation::Work),
        8 => prop::collection::vec((any::<prop::sample::Index>(), step), 1..3).prop_map(Operation::Settle),
        2 => id.clone().prop_map(Operation::Remove),
        2 => (id.clone(), hours).prop_map(|(id, hours)| Operation::Reschedule(id, hours)),
        2 => (topic.clone(), id.clone()).prop_map(|(topic, id)| Operation::RetryDead(topic, id)),
        2 => (topic.clone(), control).prop_map(|(topic, control)| Operation::Control(topic, control)),
        1 => prop::option::of((topic.clone(), options())).prop_map(Operation::Recur),
        2 => id.prop_map(Operation::Find),
        2 => topic.prop_map(Operation::Count),
        4 => Just(Operation::AnHourPasses),
    ]
    .prop_filter("plain", move |operation| {
        features || !matches!(operation, Operation::Control(..) | Operation::Recur(_))
    })
}

fn compare(features: bool, cases: u32) {
    let (redis, queue) = super::start();
    let seed = std::env::var("DELAYER_SEED").map_or(2027, |seed| seed.parse().unwrap());
    let config =
        Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() };
    let outcome =
        TestRunner::new(config).run(&prop::collection::vec(operation(features), 1..80), |operations| {
            redis.run::<()>(&["FLUSHALL"]);
            let mut trial = Trial::new(&redis, &queue);
            operations.iter().for_each(|operation| trial.apply(operation));
            trial.drain();
            super::assert_nothing_stays(&redis);
            Ok(())
        });
    outcome.unwrap_or_else(|failure| panic!("seed {seed}: {failure}"));
}

#[test]
fn plain_jobs_agree_with_the_model() {
    compare(false, 150);
}

#[test]
fn all_features_together_agree_with_the_model() {
    compare(true, 450);
}
