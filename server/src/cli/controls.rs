//! `pause`, `resume` and `limit`.

use std::process::ExitCode;

use anyhow::Result;

use super::output::Output;
use crate::desk::{Desk, Limits};
use crate::text::one_line;

pub fn change(desk: &Desk, output: Output, topic: &str, change: Limits) -> Result<ExitCode> {
    let limits = desk.control(topic, change)?;
    let held = Some(in_words(limits)).filter(|held| !held.is_empty());
    output.one(
        &limits,
        format_args!("{}: {}", one_line(topic), held.as_deref().unwrap_or("no pause and no limit")),
    )?;
    Ok(ExitCode::SUCCESS)
}

pub fn in_words(Limits { paused, rate, per, concurrency }: Limits) -> String {
    let parts = [
        (paused == Some(true)).then(|| "paused".to_owned()),
        rate.zip(per).map(|(jobs, seconds)| format!("{jobs} in {seconds}s")),
        concurrency.map(|jobs| format!("{jobs} at once")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}
