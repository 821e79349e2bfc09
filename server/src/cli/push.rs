//! `push` and `import`. Every line is checked before any is pushed, so that a corrected file can be run again.

use std::io::{self, IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use serde_json::{Value, json};

use super::BAD_INPUT;
use super::output::Output;
use super::work::When;
use crate::desk::{self, Desk, Draft, Fields, invalid};
use crate::text::one_line;

/// Jobs between two steps of the progress bar. Redis stores each such batch whole.
const BATCH: usize = 500;
const REPORTED_LINES: usize = 100;

/// With JSON Lines, the topic and the options are the defaults of each line.
#[derive(Args)]
pub struct Push {
    topic: Option<String>,
    /// Without it, JSON Lines are read
    #[arg(conflicts_with_all = ["file", "skip_bad"])]
    body: Option<String>,
    /// The JSON Lines [default: standard input]
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Pushing an id again moves its job [default: random]
    #[arg(long, requires = "body")]
    id: Option<String>,
    #[command(flatten)]
    when: When,
    /// Seconds that it may wait once due; 0 is no limit [default: 604800]
    #[arg(long, value_name = "TIME")]
    lifetime: Option<String>,
    #[command(flatten)]
    options: JobOptions,
    /// [default: topics]
    #[arg(long)]
    store: Option<String>,
    /// Push the good lines although others are bad
    #[arg(long)]
    skip_bad: bool,
}

#[derive(Args)]
pub struct JobOptions {
    /// Ignore the push while a job has its id, and with SECONDS, for that long
    #[arg(long, value_name = "SECONDS", require_equals = true)]
    unique: Option<Option<f64>>,
    /// Among ready jobs, higher goes first
    #[arg(long, allow_negative_numbers = true)]
    priority: Option<i32>,
    /// Jobs with one key run one at a time, in order
    #[arg(long)]
    key: Option<String>,
    /// Failed runs that make a dead letter; 0 is no limit
    #[arg(long)]
    tries: Option<u32>,
    /// Seconds before a retry: one number doubles; a list such as 15,60,300 is followed
    #[arg(long, value_name = "SECONDS", value_parser = pauses)]
    backoff: Option<Value>,
}

#[derive(Args)]
pub struct Import {
    /// [default: standard input]
    file: Option<PathBuf>,
    /// Push to this store, whichever the lines name
    #[arg(long)]
    store: Option<String>,
    /// Push dead letters as ready jobs; without this, one is a bad line
    #[arg(long)]
    revive: bool,
    /// Push the good lines although others are bad
    #[arg(long)]
    skip_bad: bool,
}

#[derive(Default, Serialize)]
struct Summary {
    added: usize,
    moved: usize,
    ignored: usize,
    bad: usize,
}

impl JobOptions {
    pub fn add_to(&self, fields: &mut Fields) {
        fields.set("unique", self.unique.map(|window| window.map_or(json!(true), |seconds| json!(seconds))));
        fields.set("priority", self.priority);
        fields.set("key", &self.key);
        fields.set("tries", self.tries);
        fields.set("backoff", &self.backoff);
    }
}

impl Push {
    pub fn run(&self, desk: &Desk, output: Output) -> Result<ExitCode> {
        let mut fields = self.when.fields();
        self.options.add_to(&mut fields);
        for (name, value) in [
            ("topic", &self.topic),
            ("body", &self.body),
            ("id", &self.id),
            ("lifetime", &self.lifetime),
            ("store", &self.store),
        ] {
            fields.set(name, value);
        }
        if self.body.is_none() {
            let draft = |line: Fields| live(desk.draft(&line.or(&fields))?, false);
            return push_lines(self.file.as_deref(), draft, self.skip_bad, output);
        }
        let drafts = [desk.draft(&fields)?];
        let (id, result) = (String::from_utf8_lossy(&drafts[0].id), Draft::push(&drafts)?[0]);
        output.one(&json!({"id": id, "result": result}), format_args!("{result} {}", one_line(&id)))?;
        Ok(ExitCode::SUCCESS)
    }
}

impl Import {
    pub fn run(&self, desk: &Desk, output: Output) -> Result<ExitCode> {
        let draft = |mut line: Fields| {
            line.set("store", &self.store);
            live(desk.draft(&line)?, self.revive)
        };
        push_lines(self.file.as_deref(), draft, self.skip_bad, output)
    }
}

fn live(draft: Draft<'_>, revive: bool) -> desk::Result<Draft<'_>> {
    if draft.was_dead && !revive {
        return Err(invalid("it is a dead letter; `import --revive` would run it again"));
    }
    Ok(draft)
}

fn push_lines<'a>(
    file: Option<&Path>,
    draft: impl Fn(Fields) -> desk::Result<Draft<'a>>,
    skip_bad: bool,
    output: Output,
) -> Result<ExitCode> {
    let bytes = read(file)?;
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(&bytes);
    let (mut drafts, mut numbers, mut summary) = (Vec::new(), Vec::new(), Summary::default());
    for (line, number) in text.lines().zip(1_usize..).filter(|(line, _)| !line.trim().is_empty()) {
        let fields = match is_damaged && line.contains('\u{fffd}') {
            true => Err(invalid("it is not UTF-8; save the file as UTF-8")),
            // Files that were joined keep their byte order marks.
            false => Fields::parse(line.trim_start_matches('\u{feff}').trim()),
        };
        match fields.and_then(&draft) {
            Ok(draft) => {
                drafts.push(draft);
                numbers.push(number);
            }
            Err(error) => {
                summary.bad += 1;
                if summary.bad <= REPORTED_LINES || skip_bad {
                    eprintln!("line {number}: {}", one_line(&error.to_string()));
                }
            }
        }
    }
    if summary.bad > 0 && !skip_bad {
        return Err(invalid(format!(
            "bad lines: {}. Nothing was pushed; --skip-bad pushes the others",
            summary.bad
        ))
        .into());
    }

    let style = ProgressStyle::with_template("{wide_bar} {human_pos}/{human_len} jobs, {eta} left")?;
    let progress = ProgressBar::new(drafts.len() as u64).with_style(style);
    for (batch, numbers) in drafts.chunks(BATCH).zip(numbers.chunks(BATCH)) {
        let (first, last) = (numbers[0], numbers[numbers.len() - 1]);
        let failed =
            || format!("the jobs before line {first} are stored, and those up to line {last} may be");
        for result in Draft::push(batch).with_context(failed)? {
            *match result {
                "added" => &mut summary.added,
                "moved" => &mut summary.moved,
                _ => &mut summary.ignored,
            } += 1;
        }
        progress.inc(batch.len() as u64);
    }
    progress.finish_and_clear();
    let Summary { added, moved, ignored, bad } = summary;
    output.one(&summary, format_args!("{added} added, {moved} moved, {ignored} ignored, {bad} bad"))?;
    Ok(if bad > 0 { BAD_INPUT.into() } else { ExitCode::SUCCESS })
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

fn pauses(text: &str) -> Result<Value, &'static str> {
    let json = if text.contains(',') && !text.starts_with('[') { format!("[{text}]") } else { text.into() };
    serde_json::from_str(&json).map_err(|_| "it must be seconds, or a list such as 15,60,300")
}
