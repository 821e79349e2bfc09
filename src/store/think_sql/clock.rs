//! Due times in a column of whole seconds.
//!
//! `available_time` is rounded up, so that no worker is early. The payload ends in a tab for each
//! tenth of a second that the rounding added; JSON ignores those, and our workers read them.

use std::time::SystemTime;

use crate::{Due, time};

/// A moment, by this machine's clock as with the stock driver.
#[derive(Clone, Copy)]
pub(super) struct Now(pub f64);

impl Now {
    pub fn read() -> Self {
        Self(time::unix_seconds(SystemTime::now()))
    }

    pub fn second(self) -> i64 {
        self.0 as i64
    }

    /// A LIKE pattern for the payloads of the next second that are due already.
    pub fn due_pattern(self) -> String {
        format!("%{}", "\t".repeat(((1.0 - self.0.fract()) * 10.0).ceil() as usize))
    }

    /// The `available_time` and the stored payload of a job.
    pub fn stamp(self, due: Due, payload: &[u8]) -> (i64, Vec<u8>) {
        let (delay, payload) = (due.delay().as_secs_f64(), unstamped(payload));
        if delay == 0.0 {
            return (self.second(), payload.to_vec());
        }
        let due = Self::read().0 + delay;
        let tenths = ((due.ceil() - due) * 10.0) as usize;
        (due.ceil() as i64, [payload, "\t".repeat(tenths).as_bytes()].concat())
    }
}

pub(super) fn unstamped(payload: &[u8]) -> &[u8] {
    &payload[..payload.iter().rposition(|byte| *byte != b'\t').map_or(0, |last| last + 1)]
}
