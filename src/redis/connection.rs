use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::Instant;

use redis::{Parser, RedisError, Value};
use rustls::ClientConnection;

use super::socket::Socket;
use super::{Address, Endpoint, tls};
use crate::{Error, ErrorKind, Result, Uninterrupted, interrupt};

/// A logged-in connection. After an error it is out of step, and must be dropped.
pub(super) struct Connection {
    endpoint: Arc<Endpoint>,
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
    parser: Parser,
}

impl Connection {
    pub fn open(endpoint: &Arc<Endpoint>) -> Result<Self> {
        let unreachable = |error: io::Error| {
            let kind = if is_timeout(&error) { ErrorKind::Timeout } else { ErrorKind::Connection };
            Error::new(kind, format!("cannot connect to Redis at {endpoint}: {error}"))
        };
        let mut socket = Socket::connect(endpoint).map_err(unreachable)?;
        let tls = match &endpoint.address {
            Address::Tcp { host, tls: true, .. } => {
                let mut client = tls::client(host).map_err(unreachable)?;
                client.complete_io(&mut socket).map_err(unreachable)?;
                Some(Box::new(client))
            }
            _ => None,
        };
        let mut connection = Self { endpoint: endpoint.clone(), socket, tls, parser: Parser::new() };
        connection.log_in()?;
        Ok(connection)
    }

    fn log_in(&mut self) -> Result<()> {
        let endpoint = self.endpoint.clone();
        let mut commands = redis::pipe();
        if endpoint.password.is_some() || endpoint.username.is_some() {
            commands
                .cmd("AUTH")
                .arg(&endpoint.username)
                .arg(endpoint.password.as_deref().unwrap_or_default());
        }
        // Either one shows at once whether a password is missing.
        match endpoint.database {
            0 => commands.cmd("PING"),
            database => commands.cmd("SELECT").arg(database),
        };
        self.send(&commands.get_packed_pipeline())?;
        for command in commands.cmd_iter() {
            let Value::ServerError(error) = self.receive()? else { continue };
            let name = command.args_iter().next();
            let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
            if name == Some(redis::Arg::Simple(b"AUTH")) && !text.contains("max number of clients") {
                // An unknown command is quoted back with its arguments.
                let text = text.split(", with args").next().unwrap_or_default();
                return Err(Error::new(
                    ErrorKind::Authentication,
                    format!("Redis at {endpoint} refused the login: {text}"),
                ));
            }
            // A user who may not PING has logged in all the same.
            if !(name == Some(redis::Arg::Simple(b"PING")) && error.code() == "NOPERM") {
                return Err(refusal(&endpoint, &error));
            }
        }
        Ok(())
    }

    pub fn send(&mut self, commands: &[u8]) -> Result<()> {
        let sent = match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
                stream.write_all(commands).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(commands),
        };
        sent.map_err(|error| self.broken(&error.into()))
    }

    /// An error reply is a value; only a broken connection is an error.
    pub fn receive(&mut self) -> Result<Value> {
        let received = match &mut self.tls {
            Some(tls) => self.parser.parse_value(rustls::Stream::new(&mut **tls, &mut self.socket)),
            None => self.parser.parse_value(&mut self.socket),
        };
        received.map_err(|error| self.broken(&error))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.socket.inner.as_fd()
    }

    /// Redis sends nothing unasked, so data on a resting connection is its end.
    pub fn is_closed(&self) -> bool {
        interrupt::sleep(Instant::now(), Some(self.descriptor()), &Uninterrupted)
    }

    /// Whether a signal handler ran during I/O since the last time this was asked.
    pub fn take_signal(&mut self) -> bool {
        std::mem::take(&mut self.socket.signalled)
    }

    fn broken(&self, error: &RedisError) -> Error {
        let endpoint = &self.endpoint;
        if error.is_timeout() {
            Error::new(
                ErrorKind::Timeout,
                format!("Redis at {endpoint} did not answer within {:?}", endpoint.timeout),
            )
        } else {
            Error::new(ErrorKind::Connection, format!("lost the connection to Redis at {endpoint}: {error}"))
        }
    }
}

fn is_timeout(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::TimedOut | io::ErrorKind::WouldBlock)
}

/// The one place where Redis's error replies become ours.
pub(super) fn refusal(endpoint: &Endpoint, error: &redis::ServerError) -> Error {
    let text = format!("{} {}", error.code(), error.details().unwrap_or_default());
    // Before version 7, an error inside a script comes wrapped in ERR.
    let says = |code: &str| error.code() == code || text.contains(&format!("-{code} "));
    let kind = if says("OOM") {
        ErrorKind::Full
    } else if says("NOAUTH") || says("WRONGPASS") {
        ErrorKind::Authentication
    } else if ["LOADING", "READONLY", "MASTERDOWN"].into_iter().any(says) {
        // These pass, and a new connection may reach the new primary.
        ErrorKind::Connection
    } else {
        ErrorKind::Server
    };
    let advice = if kind == ErrorKind::Full { "is out of memory" } else { "refused" };
    Error::new(kind, format!("Redis at {endpoint} {advice}: {text}"))
}
