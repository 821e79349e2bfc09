//! Pushing JSON Lines. Every line is checked before any is pushed, so that a corrected file can be run again.

use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, Result};
use delayer::Pushed;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;

use super::BAD_INPUT;
use super::output::Output;
use crate::desk::{Desk, Draft, Fields};
use crate::refusal::invalid;
use crate::text::one_line;

/// Jobs between two steps of the progress bar.
const BATCH: usize = 500;
const REPORTED_LINES: usize = 100;

pub struct Lines<'a> {
    /// None is standard input.
    pub file: Option<&'a Path>,
    pub skip_bad: bool,
    pub revive: bool,
}

#[derive(Default, Serialize)]
struct Summary {
    added: usize,
    moved: usize,
    ignored: usize,
    bad: usize,
}

impl Lines<'_> {
    /// `complete` adds what the command line says to each line's fields.
    pub fn push(
        &self,
        desk: &Desk,
        output: Output,
        complete: impl Fn(Fields<'_>) -> Fields<'_>,
    ) -> Result<ExitCode> {
        let bytes = read(self.file)?;
        let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
        let draft = |line| {
            if is_damaged && str::contains(line, '\u{fffd}') {
                return Err(invalid("it is not UTF-8; save the file as UTF-8"));
            }
            let draft = desk.draft(&complete(Fields::parse(line)?))?;
            if draft.was_dead && !self.revive {
                return Err(invalid("it is a dead letter; `import --revive` would run it again"));
            }
            Ok(draft)
        };
        // Files that were joined keep their byte order marks.
        let lines = text.lines().map(|line| line.trim_start_matches('\u{feff}').trim());
        let (mut drafts, mut numbers, mut bad) = (Vec::new(), Vec::new(), 0);
        for (line, number) in lines.zip(1_usize..).filter(|(line, _)| !line.is_empty()) {
            match draft(line) {
                Ok(draft) => {
                    drafts.push(draft);
                    numbers.push(number);
                }
                Err(error) => {
                    bad += 1;
                    if bad <= REPORTED_LINES || self.skip_bad {
                        eprintln!("line {number}: {}", one_line(&error.to_string()));
                    }
                }
            }
        }
        if bad > 0 && !self.skip_bad {
            let reason = format!("bad lines: {bad}. Nothing was pushed; --skip-bad pushes the others");
            return Err(invalid(reason).into());
        }
        let summary @ Summary { added, moved, ignored, .. } = Summary { bad, ..store(&drafts, &numbers)? };
        output.one(&summary, format_args!("{added} added, {moved} moved, {ignored} ignored, {bad} bad"))?;
        Ok(if bad > 0 { BAD_INPUT.into() } else { ExitCode::SUCCESS })
    }
}

/// `numbers` are those of the drafts' lines.
fn store(drafts: &[Draft<'_>], numbers: &[usize]) -> Result<Summary> {
    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} jobs, {eta} left")?;
    let (progress, mut summary) =
        (ProgressBar::new(drafts.len() as u64).with_style(style), Summary::default());
    for (batch, numbers) in drafts.chunks(BATCH).zip(numbers.chunks(BATCH)) {
        let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
        let failed =
            || format!("the jobs before line {first} are stored, and those up to line {last} may be");
        for receipt in Draft::push(batch).with_context(failed)? {
            *match receipt.result {
                Pushed::Added => &mut summary.added,
                Pushed::Moved => &mut summary.moved,
                Pushed::Ignored => &mut summary.ignored,
            } += 1;
        }
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    Ok(summary)
}

fn read(file: Option<&Path>) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match file {
        Some(file) if file != "-" => {
            return std::fs::read(file).with_context(|| format!("cannot read {}", file.display()));
        }
        None if io::stdin().is_terminal() => {
            return Err(invalid("give a body or a file, or pipe JSON Lines in").into());
        }
        _ => io::stdin().read_to_end(&mut bytes)?,
    };
    Ok(bytes)
}
