//! The `delayer` program. `docs/server.md` is its manual.

mod alerts;
mod amqp;
mod api;
mod child;
mod cli;
mod config;
mod consumer;
mod daemon;
mod desk;
mod doctor;
#[cfg(test)]
mod fuzz;
mod http;
mod logs;
mod monitor;
mod queues;
mod refusal;
mod server;
mod supervisor;
mod target;
mod text;
mod think;

use std::process::ExitCode;

fn main() -> ExitCode {
    // glibc keeps twice the largest block freed so far, and gives the rest back. Without this, the buffers
    // of each large body would be paged in anew.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(4 << 20)));
    cli::run().unwrap_or_else(|error| cli::failure(&error))
}
