//! The command line: the original daemon's flags, and subcommands for everything else.

mod changes;
mod inspect;
mod output;
mod push;
mod recurring;
mod stats;
mod work;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use clap::{CommandFactory, Parser, Subcommand};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use self::work::Work;
use crate::child::reaper;
use crate::config::{Config, Listen};
use crate::queues::{Change, Queues, Record, Refusal, smc};
use crate::{api, daemon, server};

/// As for a wrong command line.
const BAD_INPUT: u8 = 2;
/// No such job, or none ready. It is also what init scripts expect of `status` when nothing runs.
const NOTHING: u8 = 3;
const WARNINGS: u8 = 4;
/// What a shell reports of a program that SIGPIPE ended.
const READER_LEFT: u8 = 141;

/// Promotes delayed jobs and runs consumers. With no command, it runs the server.
#[derive(Parser)]
#[command(name = "delayer")]
struct Arguments {
    /// The config file [default: delayer.conf, if there is one]
    #[arg(short, long, value_name = "FILE", global = true)]
    configuration: Option<PathBuf>,
    /// Run in the background
    #[arg(short, long)]
    daemon: bool,
    /// Print the version
    #[arg(short, long)]
    version: bool,
    /// Print JSON, one value a line, in place of tables
    #[arg(long, global = true)]
    json: bool,
    #[arg(long, hide = true)]
    detached: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Start in the background, unless it is running
    Start,
    /// Stop, once running callbacks have finished
    Stop,
    /// Stop, then start
    Restart,
    /// Say whether it is running; the exit status is 3 if not
    Status,
    /// Check the settings and print the main ones
    Check,
    /// Print a link to the dashboard that signs you in
    Dashboard,
    #[command(flatten)]
    Work(Work),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// List and change consumers' queues, for every instance
    #[command(subcommand)]
    Queue(QueueCommand),
    /// Run one of SMC's command/SmcServer routes
    Smc {
        action: String,
        #[arg(default_value = "")]
        query: String,
    },
    #[command(hide = true)]
    Reap,
}

#[derive(Subcommand)]
enum QueueCommand {
    /// Print every queue, as JSON
    List,
    /// Add a queue; it is stopped unless status=1
    Add {
        name: String,
        #[arg(value_name = "FIELD=VALUE", value_parser = field)]
        fields: Vec<(String, Value)>,
    },
    /// Change fields; an empty value restores the default
    Update {
        name: String,
        #[arg(value_name = "FIELD=VALUE", value_parser = field, required = true)]
        fields: Vec<(String, Value)>,
    },
    /// Forget a queue; its messages stay
    Delete { name: String },
    /// Start consuming
    Start { name: String },
    /// Stop consuming; running callbacks finish
    Stop { name: String },
}

pub fn run() -> Result<ExitCode> {
    let arguments = Arguments::parse_from(std::env::args_os().map(with_two_dashes));
    if arguments.version {
        return say(env!("CARGO_PKG_VERSION"));
    }
    if let Some(Command::Reap) = arguments.command {
        reaper::run();
        return Ok(ExitCode::SUCCESS);
    }
    if let Some(Command::Completions { shell }) = arguments.command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "delayer", &mut script);
        return say(String::from_utf8(script)?);
    }
    let config = Arc::new(Config::load(arguments.configuration.as_deref())?);
    let printed = |value: &Value| if arguments.json { value.to_string() } else { format!("{value:#}") };
    match &arguments.command {
        Some(Command::Start) => say(manage(&arguments, &config, "start")?),
        Some(Command::Stop) => say(manage(&arguments, &config, "stop")?),
        Some(Command::Restart) => say(manage(&arguments, &config, "restart")?),
        Some(Command::Status) => match daemon::status(&config)? {
            Some(running) => say(running),
            None => say("not running").map(|_| NOTHING.into()),
        },
        Some(Command::Check) => say(printed(&summary(&config))),
        Some(Command::Dashboard) => say(dashboard_link(&config)?),
        Some(Command::Work(work)) => work::run(work, config, arguments.json),
        // As text, so that a refusal keeps the exit status 1 that scripts know.
        Some(Command::Queue(command)) => match queue(&Queues::new(config), command) {
            Ok(queues) => say(printed(&queues)),
            Err(refusal) => bail!("{refusal}"),
        },
        Some(Command::Smc { action, query }) => match smc_route(&arguments, config, action, query) {
            Ok(reply) => say(reply),
            Err(refusal) => say(smc::failure(&refusal)).map(|_| ExitCode::FAILURE),
        },
        _ if arguments.daemon => say(daemon::detach(arguments.configuration.as_deref())?),
        _ => server::run(config, arguments.detached).map(|()| ExitCode::SUCCESS),
    }
}

/// Reports an error, and gives the exit status for it.
pub fn failure(error: &anyhow::Error) -> ExitCode {
    if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
        return READER_LEFT.into();
    }
    eprintln!("delayer: {error:#}");
    match error.downcast_ref() {
        Some(Refusal::Invalid(_)) => BAD_INPUT.into(),
        Some(Refusal::NotFound(_)) => NOTHING.into(),
        _ => ExitCode::FAILURE,
    }
}

/// The token is in the fragment, which a browser sends to no server.
fn dashboard_link(config: &Config) -> Result<String> {
    let mut address = match config.api.listen {
        Listen::Default => api::DEFAULT_ADDRESS,
        Listen::At(address) => address,
        Listen::Off => bail!("there is no dashboard, because [api] listen is off"),
    };
    if address.ip().is_unspecified() {
        address.set_ip(api::DEFAULT_ADDRESS.ip());
    }
    // A file made here, by another user than the server's, would hold another token.
    let file = &config.api.token_file;
    let token = std::fs::read_to_string(file)
        .with_context(|| format!("cannot read {}, which the server makes when it starts", file.display()))?;
    Ok(format!("http://{address}/#token={}", utf8_percent_encode(token.trim(), NON_ALPHANUMERIC)))
}

fn manage(arguments: &Arguments, config: &Config, command: &str) -> Result<String> {
    let start = || daemon::detach(arguments.configuration.as_deref());
    match command {
        "start" => daemon::status(config)?.map_or_else(start, |running| Ok(format!("already {running}"))),
        "stop" => daemon::stop(config),
        "restart" => daemon::stop(config).and_then(|_| start()),
        "status" => Ok(daemon::status(config)?.unwrap_or("not running".into())),
        _ => bail!("command must be start, stop, restart or status"),
    }
}

fn smc_route(
    arguments: &Arguments,
    config: Arc<Config>,
    action: &str,
    query: &str,
) -> Result<Value, Refusal> {
    let fields = smc::parse_arguments(query);
    if !action.eq_ignore_ascii_case("manage") {
        return smc::run(&Queues::new(config), action, fields);
    }
    let field = |name| fields.get(name).and_then(Value::as_str);
    let (command, in_front) =
        (field("command").unwrap_or("start"), matches!(field("daemon"), Some("0" | "false")));
    let managed = match command {
        "start" if in_front => server::run(config, false).map(|()| "stopped".into()),
        "restart" if in_front => {
            daemon::stop(&config).and_then(|done| server::run(config, false).map(|()| done))
        }
        _ => manage(arguments, &config, command),
    };
    let state = managed.map_err(|error| Refusal::Unavailable(format!("{error:#}")))?;
    let mut reply = smc::success("success");
    reply["data"] = state.into();
    Ok(reply)
}

fn queue(queues: &Queues, command: &QueueCommand) -> Result<Value> {
    let record = |fields: &[(String, Value)]| fields.iter().cloned().collect::<Record>();
    let (name, change) = match command {
        QueueCommand::List => return Ok(json!(queues.list()?)),
        QueueCommand::Add { name, fields } => (name, Change::Add(record(fields))),
        QueueCommand::Update { name, fields } => (name, Change::Update(record(fields))),
        QueueCommand::Delete { name } => (name, Change::Delete),
        QueueCommand::Start { name } => (name, Change::Start),
        QueueCommand::Stop { name } => (name, Change::Stop),
    };
    Ok(queues.apply(name, &change)?.into())
}

fn summary(config: &Config) -> Value {
    json!({
        "redis": format!("{:?}", config.redis),
        "redis_password_is_set": config.redis.password.is_some(),
        "pid": config.daemon.pid,
        "timer_interval": config.daemon.timer_interval.as_millis(),
        "access_log": config.daemon.access_log,
        "error_log": config.daemon.error_log,
        "token_file": config.api.token_file,
    })
}

fn field(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it as FIELD=VALUE")?;
    Ok((name.into(), if value.is_empty() { Value::Null } else { value.into() }))
}

/// The original is a Go program, so scripts may spell its flags `-daemon` and `--c`.
fn with_two_dashes(argument: OsString) -> OsString {
    let Some(flag) = argument.to_str().and_then(|text| text.strip_prefix('-')) else { return argument };
    match flag.split('=').next() {
        Some("daemon" | "configuration" | "help" | "version") => format!("--{flag}").into(),
        Some("-c" | "-d" | "-h" | "-v") => flag.into(),
        _ => argument,
    }
}

fn say(text: impl std::fmt::Display) -> Result<ExitCode> {
    writeln!(io::stdout(), "{text}")?;
    Ok(ExitCode::SUCCESS)
}
