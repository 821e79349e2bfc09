//! A topic's pause and limits, as JSON.

use delayer::{Control, Controls, Rate, time};
use serde::{Deserialize, Serialize};

use super::Desk;
use crate::refusal::{Result, invalid};

/// As a change, what is left out stays as it is, and 0 lifts a limit.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    pub paused: Option<bool>,
    /// Jobs in `per` seconds.
    pub rate: Option<u32>,
    pub per: Option<f64>,
    pub concurrency: Option<u32>,
}

impl From<Controls> for Limits {
    fn from(Controls { paused, rate, concurrency }: Controls) -> Self {
        let per = rate.map(|rate| rate.per.as_secs_f64());
        Self { paused: Some(paused), rate: rate.map(|rate| rate.jobs), per, concurrency }
    }
}

impl Desk {
    /// Returns the controls as they then are.
    pub fn control(&self, topic: &str, Limits { paused, rate, per, concurrency }: Limits) -> Result<Limits> {
        if per.is_some() && rate.is_none() {
            return Err(invalid("per needs a rate"));
        }
        let per = time::duration("period", per.unwrap_or(1.0))?;
        let changes = [
            paused.map(Control::Paused),
            rate.map(|jobs| Control::Rate((jobs > 0).then_some(Rate { jobs, per }))),
            concurrency.map(|most| Control::Concurrency((most > 0).then_some(most))),
        ];
        Ok(self
            .topics()
            .control(topic.as_bytes(), &changes.into_iter().flatten().collect::<Vec<_>>())?
            .into())
    }
}
