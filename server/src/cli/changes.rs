//! `pop`, `remove`, `run`, `reschedule`, `dead`, and a topic's controls.

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Subcommand};
use delayer::lifecycle::Step;
use delayer::store::Take;
use delayer::{Due, Found, Job, Listed, Queue, State, time};
use serde_json::json;

use super::NOTHING;
use super::inspect::{Selection, locate};
use super::output::{Output, write_line};
use crate::desk::{Action, Desk, Limits, Shown, Sweep, Tally};
use crate::queues::Refusal;
use crate::text::one_line;

#[derive(Args)]
pub struct Pop {
    topic: String,
    /// The most jobs to take
    #[arg(short = 'n', long, default_value_t = 1)]
    count: usize,
    /// How long to wait for the first
    #[arg(short, long, value_name = "SECONDS", default_value_t = 0.0)]
    wait: f64,
    /// [default: topics]
    #[arg(long)]
    store: Option<String>,
}

#[derive(Args)]
pub struct Chosen {
    #[arg(required_unless_present = "all")]
    ids: Vec<String>,
    /// Needed for a think-queue job
    #[arg(short, long)]
    queue: Option<String>,
    /// Every waiting job of the queue
    #[arg(long, requires = "queue", conflicts_with = "ids")]
    all: bool,
    /// [default: the one that has the queue, or topics]
    #[arg(long)]
    store: Option<String>,
}

#[derive(Subcommand)]
pub enum Dead {
    /// List them, the oldest first
    List(Selection),
    /// Make them ready again, with all their tries
    Retry(Letters),
    /// Delete them for good
    Delete(Letters),
}

#[derive(Args)]
pub struct Letters {
    queue: String,
    #[arg(required_unless_present = "all")]
    ids: Vec<String>,
    /// Every dead letter of the queue
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    /// [default: the one that has the queue]
    #[arg(long)]
    store: Option<String>,
}

impl Pop {
    /// A job is deleted only once it is printed, so a reader that has gone loses none.
    pub fn run(&self, desk: &Desk, output: Output) -> Result<ExitCode> {
        let (shelf, topics) = (desk.shelf(self.store.as_deref())?, [self.topic.as_bytes()]);
        let take = Take {
            wait: time::duration("wait", self.wait).map_err(Refusal::from)?,
            ..Take::now(&topics, self.count)
        };
        let jobs = shelf.queue.reserve(take, Queue::DEFAULT_LEASE).map_err(Refusal::from)?;
        let mut out = io::stdout().lock();
        let mut print = |Job { id, topic, body, attempts, last_error, options, .. }: Job| {
            if output.json {
                let job = Listed { id, body, attempts, error: last_error, options, ..Listed::default() };
                let found = Found { topic: topic.to_vec(), state: State::Ready, behind: None, job };
                write_line(&mut out, &Shown::whole(&shelf.name, found))?;
            } else if out.is_terminal() {
                writeln!(out, "{}", one_line(&String::from_utf8_lossy(&body)))?;
            } else {
                out.write_all(&[&body[..], b"\n"].concat())?;
            }
            out.flush()
        };
        let (mut printed, back) = (Ok(()), Step::Release(Due::NOW));
        let mut steps = Vec::new();
        for job in &jobs {
            printed = printed.and_then(|()| print(job.job().clone()));
            steps.push((job, if printed.is_ok() { &Step::Delete } else { &back }));
        }
        shelf.queue.settle(&steps)?;
        printed?;
        Ok(if jobs.is_empty() { NOTHING.into() } else { ExitCode::SUCCESS })
    }
}

impl Chosen {
    /// `states` are those that `--all` covers.
    pub fn change(&self, desk: &Desk, output: Output, action: Action, states: &[State]) -> Result<ExitCode> {
        let shelf = locate(desk, self.store.as_deref(), self.queue.as_ref())?;
        let (queue, mut total) = (self.queue.as_deref().unwrap_or_default().as_bytes(), Tally::default());
        if !self.all {
            let results = shelf.act_on_ids(action, queue, &self.ids)?;
            for (id, _) in self.ids.iter().zip(&results).filter(|(_, done)| !**done) {
                let reason = match action {
                    Action::Retry => "is no dead letter, or a live job has its id",
                    Action::Delete => "is no dead letter",
                    _ => "is not waiting",
                };
                eprintln!("delayer: {} {reason}", one_line(id));
            }
            total = Tally::of(&results);
        }
        for &state in states.iter().filter(|_| self.all) {
            let counts = shelf.queue.counts(queue).map_err(Refusal::from)?;
            let mut limit = match state {
                State::Delayed => counts.delayed,
                State::Dead => counts.dead,
                _ => counts.ready,
            };
            let mut next = Some(0);
            while let Some(from) = next.filter(|_| limit > 0) {
                let step = shelf.sweep(action, queue, Sweep { state, from, limit })?;
                (limit, next) = (limit - step.done, step.next);
                (total.done, total.skipped) = (total.done + step.done, total.skipped + step.skipped);
            }
        }
        let Tally { done, skipped, .. } = total;
        output.one(
            &json!({"done": done, "skipped": skipped}),
            format_args!("{done} done, {skipped} skipped"),
        )?;
        Ok(if skipped > 0 { NOTHING.into() } else { ExitCode::SUCCESS })
    }
}

impl Dead {
    pub fn run(&self, desk: &Desk, output: Output) -> Result<ExitCode> {
        let (action, Letters { queue, ids, all, store }) = match self {
            Self::List(selection) => return selection.list(desk, output, &[State::Dead]),
            Self::Retry(letters) => (Action::Retry, letters),
            Self::Delete(letters) => (Action::Delete, letters),
        };
        let chosen = Chosen { ids: ids.clone(), queue: Some(queue.clone()), all: *all, store: store.clone() };
        chosen.change(desk, output, action, &[State::Dead])
    }
}

pub fn control(desk: &Desk, output: Output, topic: &str, change: Limits) -> Result<ExitCode> {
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
