use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use url::Url;

use super::{Lent, Transport};
use crate::{Error, Result, time};

const DEFAULT_PORT: u16 = 6379;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Tcp { host: String, port: u16, tls: bool },
    Unix(PathBuf),
}

/// Where a Redis is and how to log in. It prints without its password.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Endpoint {
    pub address: Address,
    pub database: u32,
    pub username: Option<Vec<u8>>,
    pub password: Option<Vec<u8>>,
    pub connect_timeout: Duration,
    /// How long a reply may take. Waiting for a job does not count.
    pub timeout: Duration,
    /// Goes before every key, so that several apps can share a database.
    pub key_prefix: String,
    /// Whether to poll briefly for a reply before sleeping, for as long as that pays.
    pub busy_wait: bool,
    /// The caller's connection. With one, only `key_prefix` counts.
    pub lent: Option<Lent>,
}

impl Address {
    /// Reads a host as phpredis does: a name, an IP address, a socket's path, or one of those after
    /// `tcp://`, `tls://`, `ssl://` or `unix://`. Port 0 is the default port.
    pub fn from_host(host: &str, port: u16) -> Result<Self> {
        let (scheme, host) = host.split_once("://").unwrap_or(("tcp", host));
        let tls = match scheme {
            "unix" => return Ok(Self::Unix(host.into())),
            "tcp" if host.starts_with('/') => return Ok(Self::Unix(host.into())),
            "tcp" => false,
            "tls" | "ssl" => true,
            _ => {
                return Err(Error::invalid(
                    "the host's scheme must be tcp, tls or unix; give a URL as `url`",
                ));
            }
        };
        if host.is_empty() || host.contains('@') {
            return Err(Error::invalid("the host must be a name, an IP address or the path of a socket"));
        }
        let port = if port == 0 { DEFAULT_PORT } else { port };
        Ok(Self::Tcp { host: host.trim_matches(['[', ']']).to_owned(), port, tls })
    }
}

impl Endpoint {
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(5);

    pub fn new(address: Address) -> Self {
        Self {
            address,
            database: 0,
            username: None,
            password: None,
            connect_timeout: Self::DEFAULT_TIMEOUT,
            timeout: Self::DEFAULT_TIMEOUT,
            key_prefix: String::new(),
            busy_wait: true,
            lent: None,
        }
    }

    /// The Redis behind a connection that the caller has opened and logged in.
    pub fn over(transport: Arc<dyn Transport>) -> Self {
        Self { lent: Some(Lent(transport)), ..Self::new(Address::Unix(PathBuf::new())) }
    }

    /// Reads `redis[s]://[[user]:password@]host[:port][/database]` or `unix:///path`, with settings in the query.
    /// Errors quote nothing from the URL, since a typo can put the password anywhere in it.
    pub fn from_url(url: &str) -> Result<Self> {
        let url = Url::parse(url.trim())
            .map_err(|error| Error::invalid(format!("the URL is malformed: {error}")))?;
        let mut endpoint = match url.scheme() {
            scheme @ ("redis" | "rediss" | "valkey" | "valkeys") => {
                let scheme = if matches!(scheme, "rediss" | "valkeys") { "tls" } else { "tcp" };
                let host = format!("{scheme}://{}", url.host_str().unwrap_or_default());
                let mut endpoint = Self::new(Address::from_host(&host, url.port().unwrap_or(0))?);
                match url.path().trim_matches('/') {
                    "" => {}
                    database => endpoint.set("db", database)?,
                }
                endpoint
            }
            "unix" | "redis+unix" => {
                Self::new(Address::Unix(percent_decode_str(url.path()).decode_utf8_lossy().as_ref().into()))
            }
            _ => return Err(Error::invalid("the URL must start with redis://, rediss:// or unix://")),
        };
        if url.fragment().is_some() {
            return Err(Error::invalid("the URL has a #; write it as %23"));
        }
        let decoded = |part: &str| (!part.is_empty()).then(|| percent_decode_str(part).collect());
        endpoint.username = Some(url.username()).and_then(decoded);
        endpoint.password = url.password().and_then(decoded);
        url.query_pairs().try_for_each(|(name, value)| endpoint.set(&name, &value))?;
        Ok(endpoint)
    }

    fn set(&mut self, name: &str, value: &str) -> Result<()> {
        let not_a_number = || Error::invalid(format!("the URL's {name} is not a valid number"));
        let timeout = || -> Result<Duration> {
            Ok(time::limit(name, value.parse().map_err(|_| not_a_number())?)?
                .unwrap_or(Self::DEFAULT_TIMEOUT))
        };
        match name {
            "db" => self.database = value.parse().map_err(|_| not_a_number())?,
            "user" => self.username = Some(value.into()),
            "pass" => self.password = Some(value.into()),
            "timeout" => self.timeout = timeout()?,
            "connect_timeout" => self.connect_timeout = timeout()?,
            "key_prefix" => self.key_prefix = value.to_owned(),
            "busy_wait" => self.busy_wait = !matches!(value, "0" | "false"),
            _ => {
                return Err(Error::invalid(
                    "the URL has an unknown setting; known are db, user, pass, timeout, connect_timeout, key_prefix and busy_wait",
                ));
            }
        }
        Ok(())
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            _ if self.lent.is_some() => f.write_str("the caller's connection"),
            Address::Tcp { host, port, .. } if host.contains(':') => write!(f, "[{host}]:{port}"),
            Address::Tcp { host, port, .. } => write!(f, "{host}:{port}"),
            Address::Unix(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}/{}", self.database)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_carries_every_setting() {
        let endpoint =
            Endpoint::from_url("rediss://app:p%40ss@[::1]:7000/3?timeout=0.5&key_prefix=shop:").unwrap();
        assert_eq!(endpoint.address, Address::Tcp { host: "::1".into(), port: 7000, tls: true });
        assert_eq!((endpoint.username.unwrap(), endpoint.password.unwrap()), (b"app".into(), b"p@ss".into()));
        assert_eq!(
            (endpoint.database, endpoint.timeout.as_millis(), &*endpoint.key_prefix),
            (3, 500, "shop:")
        );
    }

    #[test]
    fn sockets_are_named_as_phpredis_names_them() {
        let socket = Address::Unix("/run/redis.sock".into());
        assert_eq!(Address::from_host("/run/redis.sock", 6379).unwrap(), socket);
        assert_eq!(Address::from_host("unix:///run/redis.sock", 0).unwrap(), socket);
        assert_eq!(Endpoint::from_url("unix:///run/redis.sock?db=2").unwrap().address, socket);
    }

    #[test]
    fn errors_never_quote_the_password() {
        for url in [
            "redis://:hunter2/x@host",
            "redis://h?hunter2",
            "hunter2://h",
            "redis://h/hunter2",
            "redis://h#hunter2",
        ] {
            let error = Endpoint::from_url(url).unwrap_err().to_string();
            assert!(!error.contains("hunter2"), "{error}");
        }
        assert!(!Address::from_host("redis://:hunter2@h", 0).unwrap_err().to_string().contains("hunter2"));
    }
}
