//! Slows a queue to single probes while its target is down, so that an outage does not use up the tries
//! of every job. One success ends that.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use delayer::process::lock;

/// Three signs of a dead target in a row, or twenty-one different jobs that fail in a row.
const THRESHOLD: u32 = 21;
pub const TARGET_FAULT: u32 = 7;
pub const JOB_FAULT: u32 = 1;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Breaker(Mutex<State>);

#[derive(Default)]
struct State {
    suspicion: u32,
    outage: Option<Outage>,
}

struct Outage {
    cause: String,
    pause: Duration,
    next_probe: Instant,
}

impl Breaker {
    /// Waits until a call may be made.
    pub async fn admit(&self) {
        while !self.may_call() {
            tokio::time::sleep(FIRST_PAUSE).await;
        }
    }

    fn may_call(&self) -> bool {
        let Some(outage) = &mut lock(&self.0).outage else { return true };
        let is_due = Instant::now() >= outage.next_probe;
        if is_due {
            outage.pause = LONGEST_PAUSE.min(outage.pause * 2);
            outage.next_probe = Instant::now() + outage.pause;
        }
        is_due
    }

    pub fn succeeded(&self) {
        *lock(&self.0) = State::default();
    }

    pub fn failed(&self, weight: u32, cause: &str) {
        let mut state = lock(&self.0);
        state.suspicion = state.suspicion.saturating_add(weight);
        if let Some(outage) = &mut state.outage {
            cause.clone_into(&mut outage.cause);
        } else if state.suspicion >= THRESHOLD {
            let next_probe = Instant::now() + FIRST_PAUSE;
            state.outage = Some(Outage { cause: cause.into(), pause: FIRST_PAUSE, next_probe });
        }
    }

    pub fn trouble(&self) -> Option<String> {
        lock(&self.0).outage.as_ref().map(|outage| format!("the callback keeps failing: {}", outage.cause))
    }
}
