//! The client's half of `lua/control.lua`.

use std::time::Duration;

use serde::Deserialize;

use super::{Topics, scripts};
use crate::{Control, Controls, Rate, Result, limits, time};

/// The list of `lua/lib/controls.lua`, in which 0 stands for none.
#[derive(Deserialize)]
pub(super) struct StoredControls {
    paused: bool,
    jobs: u32,
    milliseconds: u64,
    cap: u32,
}

impl From<StoredControls> for Controls {
    fn from(StoredControls { paused, jobs, milliseconds, cap }: StoredControls) -> Self {
        let rate = (jobs > 0).then(|| Rate { jobs, per: Duration::from_millis(milliseconds) });
        Self { paused, rate, concurrency: (cap > 0).then_some(cap) }
    }
}

pub(super) fn control(store: &Topics, topic: &[u8], changes: &[Control]) -> Result<Controls> {
    let controls: StoredControls = store.write(&scripts::CONTROL, |command| {
        command.arg(topic);
        for change in changes {
            match *change {
                Control::Paused(paused) => command.arg(1).arg(paused),
                Control::Rate(rate) => {
                    let Rate { jobs, per } = rate.unwrap_or(Rate { jobs: 0, per: Duration::ZERO });
                    command.arg(2).arg(jobs).arg(3).arg(time::milliseconds(per.min(limits::FOREVER)))
                }
                Control::Concurrency(cap) => command.arg(4).arg(cap.unwrap_or_default()),
            };
        }
    })?;
    Ok(controls.into())
}
