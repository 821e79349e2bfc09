//! A socket to Redis. The `redis` crate's own hides its descriptor and drops a reply on EINTR.

use std::io::{self, Read, Write};
use std::net::ToSocketAddrs;
use std::time::Duration;

use socket2::{Domain, SockAddr, TcpKeepalive, Type};

use super::{Address, Endpoint};

pub(super) struct Socket {
    pub inner: socket2::Socket,
    /// A signal handler ran during a read or a write.
    pub signalled: bool,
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
        Ok(Self { inner, signalled: false })
    }

    fn despite_signals(&mut self, mut io: impl FnMut(&socket2::Socket) -> io::Result<usize>) -> io::Result<usize> {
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
        self.despite_signals(|mut socket| socket.read(buffer))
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
