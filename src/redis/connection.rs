use std::io::{self, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::Value;
use rustls::ClientConnection;

use super::greeting::{self, Server};
use super::socket::Socket;
use super::{Address, Endpoint, Request, reply, tls};
use crate::{Error, ErrorKind, Result, Uninterrupted, interrupt};

/// A logged-in connection. After an error it is out of step, and must be dropped.
pub(super) struct Connection {
    pub endpoint: Arc<Endpoint>,
    pub server: Server,
    wire: BufReader<Wire>,
}

struct Wire {
    socket: Socket,
    tls: Option<Box<ClientConnection>>,
}

impl Wire {
    fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.tls {
            Some(tls) => {
                let mut stream = rustls::Stream::new(&mut **tls, &mut self.socket);
                stream.write_all(bytes).and_then(|()| stream.flush())
            }
            None => self.socket.write_all(bytes),
        }
    }
}

impl Read for Wire {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match &mut self.tls {
            Some(tls) => rustls::Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }
    }
}

impl Connection {
    pub fn open(endpoint: &Arc<Endpoint>) -> Result<Self> {
        let unreachable = |error: io::Error| {
            let kind = if is_timeout(&error) { ErrorKind::Timeout } else { ErrorKind::Connection };
            Error::new(kind, format!("cannot connect to Redis at {endpoint}: {error}"))
        };
        let mut tls = match &endpoint.address {
            Address::Tcp { host, tls: true, .. } => Some(Box::new(endpoint.tls.client(host)?)),
            _ => None,
        };
        let mut socket = Socket::connect(endpoint).map_err(unreachable)?;
        if let Some(tls) = &mut tls {
            tls.complete_io(&mut socket).map_err(|error| unreachable(tls::explain(error)))?;
        }
        let wire = BufReader::with_capacity(32 << 10, Wire { socket, tls });
        let mut connection = Self { endpoint: endpoint.clone(), server: Server::default(), wire };
        connection.server = greeting::greet(&mut connection)?;
        Ok(connection)
    }

    pub fn exchange(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        self.send(&request.packed)?;
        (0..request.replies).map(|_| self.receive()).collect()
    }

    /// For commands that block for up to the endpoint's timeout before Redis starts to answer.
    pub fn exchange_slowly(&mut self, request: &Request<'_>) -> Result<Vec<Value>> {
        self.allow(self.endpoint.timeout * 2 + Duration::from_secs(1))?;
        let replies = self.exchange(request)?;
        self.allow(self.endpoint.timeout).map(|()| replies)
    }

    fn allow(&self, timeout: Duration) -> Result<()> {
        self.wire.get_ref().socket.inner.set_read_timeout(Some(timeout)).map_err(|error| self.broken(&error))
    }

    pub fn send(&mut self, commands: &[u8]) -> Result<()> {
        self.wire.get_mut().send(commands).map_err(|error| self.broken(&error))
    }

    /// An error reply is a value; only a broken connection is an error.
    pub fn receive(&mut self) -> Result<Value> {
        reply::read(&mut self.wire).map_err(|error| self.broken(&error))
    }

    pub fn descriptor(&self) -> BorrowedFd<'_> {
        self.wire.get_ref().socket.inner.as_fd()
    }

    /// Redis sends nothing unasked, so data on a resting connection is its end.
    pub fn is_closed(&self) -> bool {
        interrupt::sleep(Instant::now(), Some(self.descriptor()), &Uninterrupted)
    }

    /// Whether a signal handler ran during I/O since the last time this was asked.
    pub fn take_signal(&mut self) -> bool {
        std::mem::take(&mut self.wire.get_mut().socket.signalled)
    }

    fn broken(&self, error: &io::Error) -> Error {
        let endpoint = &self.endpoint;
        if is_timeout(error) {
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
