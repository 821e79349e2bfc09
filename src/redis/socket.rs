//! A socket to Redis. The `redis` crate's own hides its descriptor and drops a reply on EINTR.

use std::io::{self, Read, Write};
use std::net::ToSocketAddrs;
use std::time::{Duration, Instant};

use rustix::io::Errno;
use rustix::net::{RecvFlags, recv};
use socket2::{Domain, SockAddr, TcpKeepalive, Type};

use super::{Address, Endpoint};

pub(super) struct Socket {
    pub inner: socket2::Socket,
    /// A signal handler ran during a read or a write.
    pub signalled: bool,
    busy_wait: BusyWait,
}

/// Asks for a reply again and again before sleeping on it. With Redis on the same machine, waking
/// a sleeping thread takes longer than the command does.
struct BusyWait {
    enabled: bool,
    /// Reads to leave out. It doubles with each miss, so a distant or busy Redis costs next to nothing.
    penalty: u32,
    skip: u32,
}

impl BusyWait {
    const LONGEST: Duration = Duration::from_micros(150);

    fn read(&mut self, socket: &socket2::Socket, buffer: &mut [u8]) -> Option<usize> {
        if !self.enabled || self.skip > 0 {
            self.skip = self.skip.saturating_sub(1);
            return None;
        }
        let started = Instant::now();
        while started.elapsed() < Self::LONGEST {
            match recv(socket, &mut *buffer, RecvFlags::DONTWAIT) {
                // Redis, or anyone else who wants this core, goes first.
                Err(Errno::AGAIN) => std::thread::yield_now(),
                received => {
                    self.penalty /= 2;
                    return received.ok().map(|(length, _)| length);
                }
            }
        }
        self.penalty = (self.penalty * 2 + 1).min(255);
        self.skip = self.penalty / 2;
        None
    }
}

impl Socket {
    pub fn connect(endpoint: &Endpoint) -> io::Result<Self> {
        let inner = match &endpoint.address {
            Address::Unix(path) => {
                let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
                socket.set_write_timeout(Some(endpoint.connect_timeout))?;
                socket.connect(&SockAddr::unix(path)?)?;
                socket
            }
            Address::Tcp { host, port, .. } => connect_tcp(host, *port, endpoint.connect_timeout)?,
        };
        inner.set_read_timeout(Some(endpoint.timeout))?;
        inner.set_write_timeout(Some(endpoint.timeout))?;
        Ok(Self {
            inner,
            signalled: false,
            busy_wait: BusyWait { enabled: endpoint.busy_wait, penalty: 0, skip: 0 },
        })
    }

    fn despite_signals(
        &mut self,
        mut io: impl FnMut(&socket2::Socket) -> io::Result<usize>,
    ) -> io::Result<usize> {
        loop {
            match io(&self.inner) {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => self.signalled = true,
                result => return result,
            }
        }
    }
}

fn connect_tcp(host: &str, port: u16, timeout: Duration) -> io::Result<socket2::Socket> {
    let mut failure = io::Error::other("the host has no address");
    for address in (host, port).to_socket_addrs()? {
        match std::net::TcpStream::connect_timeout(&address, timeout) {
            Ok(stream) => {
                let socket = socket2::Socket::from(stream);
                socket.set_tcp_nodelay(true)?;
                socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(Duration::from_secs(30)))?;
                return Ok(socket);
            }
            Err(error) => failure = error,
        }
    }
    Err(failure)
}

impl Read for Socket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.busy_wait.read(&self.inner, buffer) {
            Some(length) => Ok(length),
            None => self.despite_signals(|mut socket| socket.read(buffer)),
        }
    }
}

impl Write for Socket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // SIGPIPE would end a host that has not chosen to ignore it.
        self.despite_signals(|socket| socket.send_with_flags(bytes, libc::MSG_NOSIGNAL))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
