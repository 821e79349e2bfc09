//! What holds back the jobs of one topic, across all its consumers.

use std::time::Duration;

use crate::{Error, Result, limits};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Controls {
    /// Jobs are still accepted, but none is handed out.
    pub paused: bool,
    pub rate: Option<Rate>,
    /// The most jobs that are reserved at once.
    pub concurrency: Option<u32>,
}

/// At most `jobs` are handed out in any span of length `per`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rate {
    pub jobs: u32,
    pub per: Duration,
}

/// A change to one control, which leaves the others as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Control {
    Paused(bool),
    Rate(Option<Rate>),
    Concurrency(Option<u32>),
}

impl Control {
    pub(crate) fn check(&self) -> Result<()> {
        match *self {
            Self::Rate(Some(Rate { jobs, .. })) if !(1..=limits::MAX_RATE).contains(&jobs) => Err(
                Error::invalid(format!("the rate is {jobs} jobs; it must be from 1 to {}", limits::MAX_RATE)),
            ),
            Self::Rate(Some(Rate { per, .. })) if per < Duration::from_millis(1) => {
                Err(Error::invalid("the period of a rate must be a millisecond or more"))
            }
            Self::Concurrency(Some(0)) => {
                Err(Error::invalid("the concurrency must be 1 or more; to stop a topic, pause it"))
            }
            _ => Ok(()),
        }
    }
}
