//! What the dashboard asks for every two seconds.

use std::collections::VecDeque;
use std::time::SystemTime;

use delayer::time;
use serde::Serialize;

use super::Monitor;
use super::history::Point;
use super::sample::{MINUTES, UPCOMING};
use crate::desk::{Reading, Shown};

#[derive(Serialize)]
struct Overview<'a> {
    time: f64,
    version: &'a str,
    redis: String,
    stores: Vec<StoreState<'a>>,
    queues: Vec<&'a Reading>,
    history: VecDeque<Point>,
    timeline: Timeline<'a>,
}

#[derive(Serialize)]
struct StoreState<'a> {
    name: &'a str,
    error: Option<&'a str>,
    /// When its figures were read.
    time: Option<f64>,
}

#[derive(Serialize)]
struct Timeline<'a> {
    minutes: Vec<u64>,
    next: Vec<&'a Shown>,
}

/// As JSON. The history is that of `queue`, given by its store and name, or of all.
pub fn render(monitor: &Monitor, queue: Option<(String, String)>) -> String {
    let state = monitor.look(true);
    let samples = || state.watches.iter().filter_map(|watch| watch.sample.as_deref());
    let stores = monitor.desk.shelves.iter().zip(&state.watches).map(|(shelf, watch)| StoreState {
        name: &shelf.name,
        error: watch.error.as_deref(),
        time: watch.sample.as_ref().map(|sample| time::unix_seconds(sample.time)),
    });
    let mut next: Vec<_> = samples().flat_map(|sample| &sample.upcoming).collect();
    next.sort_by_key(|shown| shown.found.job.time);
    next.truncate(UPCOMING);
    let minutes = (0..MINUTES).map(|minute| samples().map(|sample| sample.minutes[minute]).sum()).collect();
    let overview = Overview {
        time: time::unix_seconds(SystemTime::now()),
        version: env!("CARGO_PKG_VERSION"),
        redis: monitor.desk.config.redis.to_string(),
        stores: stores.collect(),
        queues: samples().flat_map(|sample| &sample.queues).collect(),
        history: state.history.of(queue),
        timeline: Timeline { minutes, next },
    };
    serde_json::to_string(&overview).expect("it is JSON")
}
