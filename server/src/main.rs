//! The `delayer` program. `docs/server.md` is its manual.

mod alerts;
mod amqp;
mod api;
mod child;
mod cli;
mod config;
mod consumer;
mod daemon;
#[cfg(test)]
mod fuzz;
mod http;
mod logs;
mod queues;
mod server;
mod supervisor;
mod target;

use std::process::ExitCode;

fn main() -> ExitCode {
    cli::run().unwrap_or_else(|error| {
        eprintln!("delayer: {error:#}");
        ExitCode::FAILURE
    })
}
