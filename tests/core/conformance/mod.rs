//! What every store does, whatever it keeps its jobs in.

mod damage;
mod suite;
mod think;
mod think_inspection;

use std::any::Any;

use delayer::Queue;
use delayer_testkit::RedisServer;

/// An empty store, with the server under it.
pub struct Fixture {
    pub queue: Queue,
    /// Its clock's step, in milliseconds.
    pub resolution: u64,
    /// Whether it makes up ids, instead of using those that it is given.
    pub names_jobs: bool,
    _server: Box<dyn Any + Send + Sync>,
}

macro_rules! conforms {
    ($store:ident => $fixture:expr) => {
        conforms!($store => $fixture;
            a_job_goes_from_delayed_to_deleted, a_job_is_never_early, jobs_come_out_by_due_time,
            jobs_with_one_delay_keep_their_order, topics_are_taken_in_order_of_priority, an_earlier_job_wakes_a_waiting_consumer,
            a_wait_can_be_interrupted, a_slow_job_keeps_its_lease, a_dropped_job_comes_back, a_stale_holder_changes_nothing,
            a_released_job_waits_and_counts_its_attempts, a_deleted_job_can_be_released, dead_letters_are_listed_retried_and_deleted,
            waiting_jobs_can_be_removed, waiting_jobs_can_be_listed, racing_consumers_get_each_job_once, large_bodies_survive_every_state);
    };
    ($store:ident => $fixture:expr; $($test:ident),*) => {
        mod $store {
            use super::*;
            $(#[test] fn $test() { suite::$test(&$fixture) })*
        }
    };
}

conforms!(topics => {
    let redis = RedisServer::start(&[]);
    Fixture { queue: crate::support::topics_at(redis.port), resolution: 1, names_jobs: false, _server: Box::new(redis) }
});
conforms!(think_redis => think::on_redis().0);
conforms!(think_mariadb => think::on_database("mysql").0);
conforms!(think_postgresql => think::on_database("pgsql").0);
conforms!(think_sqlite => think::on_database("sqlite").0);
