//! Problems and recoveries: logged at once, and sent to people sparingly.

mod board;
mod robots;

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use delayer::process::lock;
use futures_util::future::join_all;

use self::board::Board;
use crate::config::Alerting;

/// All news of one period shares a message. The robots allow twenty a minute.
const PERIOD: Duration = Duration::from_secs(4);

#[derive(Clone, Default)]
pub struct Alerts(Arc<Mutex<Board>>);

impl Alerts {
    /// States how something stands. It may be called as often as it is checked.
    pub fn set(&self, subject: &str, about: &'static str, problem: Option<String>) {
        lock(&self.0).set(subject, about, problem, Instant::now());
    }

    pub fn has_problem(&self, subject: &str, about: &'static str) -> bool {
        lock(&self.0).has_problem(subject, about)
    }

    /// For a queue that was stopped: it has not recovered, and there is no more to say.
    pub fn forget(&self, subject: &str) {
        lock(&self.0).forget(subject);
    }

    pub async fn send_forever(self, alerting: Alerting) {
        loop {
            tokio::time::sleep(PERIOD).await;
            let notices = lock(&self.0).due(alerting.repeat, Instant::now());
            if !notices.is_empty() {
                join_all(alerting.receivers.iter().map(|receiver| robots::send(receiver, &notices))).await;
            }
        }
    }
}
