//! Commands and replies, apart from any I/O.

use redis::{Arg, Cmd, Value};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::CallId;
use crate::{Due, Error, ErrorKind, Result, time};

/// A Lua script, joined from shared pieces.
pub(crate) struct Script {
    source: String,
    hash: String,
}

impl Script {
    /// The piece that makes a script safe to send twice. Such a script is started by [`Script::call_once`].
    pub const RECEIPT: &str = include_str!("receipt.lua");
    /// The piece that defines `call`, and deals with foreign data.
    pub const GUARD: &str = include_str!("guard.lua");
    /// The piece that sets `now`, in Unix seconds.
    pub const CLOCK: &str = include_str!("clock.lua");
    /// The piece that reads a [`due_argument`].
    pub const DUE: &str = include_str!("due.lua");

    pub fn new(pieces: &[&str]) -> Self {
        let source = pieces.join("\n");
        Self { hash: redis::Script::new(&source).get_hash().to_owned(), source }
    }

    /// `key` routes the call; the script derives its other keys from it.
    pub fn call(&self, key: &[u8]) -> Cmd {
        let mut command = Cmd::with_capacity(24, 256);
        command.arg("EVALSHA").arg(&self.hash).arg("1").arg(key);
        command
    }

    pub fn call_once(&self, key: &[u8], id: &CallId) -> Cmd {
        let mut command = self.call(key);
        command.arg(&*id.session).arg(id.serial());
        command
    }
}

/// Commands that are sent together, and may be sent again.
pub(crate) struct Request<'a> {
    pub packed: Vec<u8>,
    pub replies: usize,
    script: Option<&'a Script>,
}

impl<'a> Request<'a> {
    pub fn plain<'c>(commands: impl IntoIterator<Item = &'c Cmd>) -> Self {
        let commands: Vec<_> = commands.into_iter().collect();
        // Growing after a large body would copy it again. An argument's framing takes under 20 bytes.
        let room = |argument| 20 + if let Arg::Simple(bytes) = argument { <[u8]>::len(bytes) } else { 0 };
        let mut packed =
            Vec::with_capacity(commands.iter().flat_map(|command| command.args_iter()).map(room).sum());
        commands.iter().for_each(|command| command.write_packed_command(&mut packed));
        Self { packed, replies: commands.len(), script: None }
    }

    pub fn script<'c>(script: &'a Script, commands: impl IntoIterator<Item = &'c Cmd>) -> Self {
        Self { script: Some(script), ..Self::plain(commands) }
    }

    pub fn has_script(&self) -> bool {
        self.script.is_some()
    }

    /// The same request in other words.
    pub fn reworded<'c>(&self, commands: impl IntoIterator<Item = &'c Cmd>) -> Self {
        Self { script: self.script, ..Self::plain(commands) }
    }

    /// What to send first when Redis does not know the script.
    pub fn loader(&self) -> Option<Request<'static>> {
        self.script.map(|script| Request::plain([&*redis::cmd("SCRIPT").arg("LOAD").arg(&script.source)]))
    }
}

pub(crate) fn due_argument(due: Due) -> f64 {
    match due {
        Due::After(delay) => delay.as_secs_f64(),
        Due::At(moment) => -time::unix_seconds(moment),
    }
}

/// A value that Lua gives as `false` when there is none.
#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Unless<T> {
    Some(T),
    False(IgnoredAny),
}

impl<T> Unless<T> {
    pub fn into_option(self) -> Option<T> {
        match self {
            Self::Some(value) => Some(value),
            Self::False(_) => None,
        }
    }
}

/// Reads a script's answer: the last string among the replies, in MessagePack, after a receipt's serial.
pub(crate) fn decode<'a, T: Deserialize<'a>>(replies: &'a [Value]) -> Result<T> {
    const SERIAL_MARKER: u8 = 0xa0 + CallId::SERIAL_DIGITS as u8;
    let nonsense =
        |detail: String| Error::new(ErrorKind::Server, format!("Redis gave an unexpected answer: {detail}"));
    match replies.iter().rfind(|reply| matches!(reply, Value::Array(_) | Value::BulkString(_))) {
        Some(Value::Array(transaction)) => decode(transaction),
        Some(Value::BulkString(packed)) => {
            let start = if packed.first() == Some(&SERIAL_MARKER) { 1 + CallId::SERIAL_DIGITS } else { 0 };
            rmp_serde::from_slice(packed.get(start..).unwrap_or_default())
                .map_err(|error| nonsense(error.to_string()))
        }
        _ => Err(nonsense(format!("{replies:?}"))),
    }
}
