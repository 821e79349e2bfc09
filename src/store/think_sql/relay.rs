//! SQL by way of a child process that holds the connection.
//!
//! A lease must be renewed while the app's own connection is busy with the job. A relay that uses
//! the app's database driver has its logins and TLS settings too, and puts no second SQLite into
//! the process.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use serde::Deserialize;

use super::{Answer, Parameter, Sql};
use crate::process::{PerProcess, lock};
use crate::{Error, ErrorKind, Result};

/// The child reads a greeting, then `[statement, parameters]` line by line, and answers each with a
/// line: an [`Answer`], or an error as a string. It starts on first use, and again after an error.
pub struct Relay {
    command: Vec<OsString>,
    greeting: String,
    child: PerProcess<Mutex<Option<Running>>>,
}

struct Running {
    child: Child,
    answers: BufReader<ChildStdout>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply {
    Answer(Answer),
    Error(String),
}

impl Relay {
    /// `greeting` is one line. It goes through a pipe, so it may hold a password.
    pub fn new(command: Vec<OsString>, greeting: String) -> Self {
        Self { command, greeting, child: PerProcess::default() }
    }

    fn start(&self) -> io::Result<Running> {
        let (program, arguments) = self.command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let mut child =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let answers = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        let mut running = Running { child, answers };
        running.send(self.greeting.clone())?;
        Ok(running)
    }
}

impl Running {
    fn send(&mut self, line: String) -> io::Result<()> {
        self.child.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all((line + "\n").as_bytes())
    }

    fn ask(&mut self, statement: &str, parameters: &[Parameter<'_>]) -> io::Result<Answer> {
        self.send(serde_json::to_string(&(statement, parameters))?)?;
        let mut line = String::new();
        self.answers.read_line(&mut line)?;
        match serde_json::from_str(&line)? {
            Reply::Answer(answer) => Ok(answer),
            Reply::Error(cause) => Err(io::Error::other(cause)),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // Closing its input is not enough: a fork of ours may hold the pipe too.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Sql for Relay {
    fn run(&self, statement: &str, parameters: &[Parameter<'_>]) -> Result<Answer> {
        let mut child = lock(self.child.get());
        let failed = |error| Error::new(ErrorKind::Connection, format!("the database relay failed: {error}"));
        let mut running = child.take().map_or_else(|| self.start(), Ok).map_err(failed)?;
        let answer = running.ask(statement, parameters).map_err(failed)?;
        *child = Some(running);
        Ok(answer)
    }
}
