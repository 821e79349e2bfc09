//! The Redis string `queue.config`. SMC writes it too, so it is polled, and changed by compare-and-set.

use std::sync::Mutex;

use delayer::process::lock;
use delayer::redis::{Address, Endpoint};
use redis::{
    Cmd, Connection, ConnectionAddr, FromRedisValue, IntoConnectionInfo, RedisConnectionInfo, RedisResult,
};

use super::{Records, Refusal, with_status};
use crate::config::Config;

/// Writing the same value again succeeds, so that a call whose reply was lost can be repeated.
const SWAP: &str = "local now = redis.call('GET', KEYS[1]) or ''
if now ~= ARGV[1] and now ~= ARGV[2] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1";

pub struct Registry {
    endpoint: Endpoint,
    key: String,
    /// The list for as long as Redis has none.
    initial: Records,
    connection: Mutex<Option<Connection>>,
}

impl Registry {
    pub fn new(config: &Config) -> Self {
        let initial = config.daemon.initial_queues.clone().into_iter().flatten().map(|(name, record)| {
            (name, if record.contains_key("status") { record } else { with_status(record, 1) })
        });
        Self {
            key: format!("{}queue.config", config.redis.key_prefix),
            endpoint: config.redis.clone(),
            initial: initial.collect(),
            connection: Mutex::default(),
        }
    }

    pub fn load(&self) -> Result<Records, Refusal> {
        self.parse(&self.stored()?)
    }

    /// `change` runs again when another writer came first.
    pub fn edit<T>(&self, change: impl Fn(&mut Records) -> Result<T, Refusal>) -> Result<T, Refusal> {
        loop {
            let before = self.stored()?;
            let mut records = self.parse(&before)?;
            let result = change(&mut records)?;
            let after = serde_json::json!(records).to_string();
            if self.query(redis::cmd("EVAL").arg(SWAP).arg(1).arg(&self.key).arg(before).arg(after))? {
                return Ok(result);
            }
        }
    }

    fn stored(&self) -> Result<Vec<u8>, Refusal> {
        Ok(self.query::<Option<Vec<u8>>>(&Cmd::get(&self.key))?.unwrap_or_default())
    }

    fn parse(&self, stored: &[u8]) -> Result<Records, Refusal> {
        match stored {
            b"" => Ok(self.initial.clone()),
            // PHP's empty map.
            b"[]" => Ok(Records::new()),
            _ => serde_json::from_slice(stored).map(super::records_of).map_err(|error| {
                let (key, line, column) = (&self.key, error.line(), error.column());
                Refusal::Unavailable(format!(
                    "{key} is not a JSON object of queues (line {line}, column {column})"
                ))
            }),
        }
    }

    fn query<T: FromRedisValue>(&self, command: &Cmd) -> Result<T, Refusal> {
        let mut kept = lock(&self.connection);
        if let Some(Ok(reply)) = kept.as_mut().map(|connection| command.query(connection)) {
            return Ok(reply);
        }
        *kept = None;
        let reply = self.connect().and_then(|connection| command.query(kept.insert(connection)));
        reply.map_err(|error| {
            *kept = None;
            Refusal::Unavailable(format!("cannot use Redis at {}: {error}", self.endpoint))
        })
    }

    fn connect(&self) -> RedisResult<Connection> {
        let address = match self.endpoint.address.clone() {
            Address::Unix(path) => ConnectionAddr::Unix(path),
            Address::Tcp { host, port, tls: false } => ConnectionAddr::Tcp(host, port),
            Address::Tcp { host, port, tls: true } => {
                ConnectionAddr::TcpTls { host, port, insecure: false, tls_params: None }
            }
        };
        let mut login = RedisConnectionInfo::default().set_db(self.endpoint.database.into());
        if let Some(username) = &self.endpoint.username {
            login = login.set_username(String::from_utf8_lossy(username));
        }
        if let Some(password) = &self.endpoint.password {
            login = login.set_password(String::from_utf8_lossy(password));
        }
        let client = redis::Client::open(address.into_connection_info()?.set_redis_settings(login))?;
        let connection = client.get_connection_with_timeout(self.endpoint.connect_timeout)?;
        connection.set_read_timeout(Some(self.endpoint.timeout))?;
        connection.set_write_timeout(Some(self.endpoint.timeout))?;
        Ok(connection)
    }
}
