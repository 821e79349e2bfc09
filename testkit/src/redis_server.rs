use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use redis::{Connection, FromRedisValue, RedisResult};
use tempfile::TempDir;

use crate::{Process, eventually, free_port};

/// A private Redis. `DELAYER_REDIS_SERVER` names another program to run, such as `valkey-server`.
pub struct RedisServer {
    pub port: u16,
    process: Option<Process>,
    directory: TempDir,
    arguments: Vec<String>,
    is_sentinel: bool,
    connection: Mutex<Option<Connection>>,
}

impl RedisServer {
    pub fn start(arguments: &[&str]) -> Self {
        Self::start_as(arguments, None)
    }

    pub fn start_sentinel(configuration: &str) -> Self {
        Self::start_as(&["--sentinel"], Some(configuration))
    }

    fn start_as(arguments: &[&str], sentinel_configuration: Option<&str>) -> Self {
        let mut server = Self {
            port: free_port(),
            process: None,
            directory: TempDir::new().unwrap(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            is_sentinel: sentinel_configuration.is_some(),
            connection: Mutex::default(),
        };
        if let Some(configuration) = sentinel_configuration {
            std::fs::write(server.directory.path().join("sentinel.conf"), configuration).unwrap();
        }
        // Another test can take the port between our finding it and Redis's binding it.
        for _ in 0..5 {
            if server.launch() {
                return server;
            }
            server.port = free_port();
        }
        panic!("Redis did not start: {}", server.log());
    }

    pub fn kill(&mut self) {
        self.process = None;
        *self.connection.lock().unwrap() = None;
    }

    pub fn restart(&mut self) {
        self.kill();
        assert!(self.launch(), "Redis did not start again: {}", self.log());
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running Redis")
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    /// Runs a command given as words.
    pub fn run<T: FromRedisValue>(&self, words: &[&str]) -> T {
        self.query(redis::cmd(words[0]).arg(&words[1..]))
    }

    pub fn query<T: FromRedisValue>(&self, command: &redis::Cmd) -> T {
        // A sentinel closes the connections of a server whose role it changes.
        self.try_query(command)
            .or_else(|error| if error.is_io_error() { self.try_query(command) } else { Err(error) })
            .unwrap()
    }

    pub fn try_query<T: FromRedisValue>(&self, command: &redis::Cmd) -> RedisResult<T> {
        let mut kept = self.connection.lock().unwrap();
        let mut connection =
            kept.take().map_or_else(|| redis::Client::open(self.url())?.get_connection(), Ok)?;
        command.query(&mut connection).inspect(|_| *kept = Some(connection))
    }

    pub fn is_running(&self) -> bool {
        self.process.is_some()
    }

    /// Returns once it has all that `primary` has.
    pub fn follow(&self, primary: &Self) {
        self.run::<()>(&["REPLICAOF", "127.0.0.1", &primary.port.to_string()]);
        self.catch_up_with(primary);
    }

    pub fn catch_up_with(&self, primary: &Self) {
        let written = primary.info("master_repl_offset");
        eventually("the replica", || {
            let is_linked = self.run::<String>(&["INFO", "replication"]).contains("master_link_status:up");
            let is_fed = primary
                .run::<String>(&["INFO", "replication"])
                .contains(&format!("port={},state=online", self.port));
            (is_linked && is_fed && self.info("slave_repl_offset") >= written).then_some(())
        });
    }

    /// A number from `INFO`.
    pub fn info(&self, name: &str) -> u64 {
        self.run::<redis::InfoDict>(&["INFO"]).get(name).unwrap()
    }

    fn launch(&mut self) -> bool {
        let _ = std::fs::remove_file(self.directory.path().join("log"));
        let mut command =
            Command::new(std::env::var("DELAYER_REDIS_SERVER").unwrap_or("redis-server".into()));
        command.args(self.is_sentinel.then_some("sentinel.conf")).args([
            "--bind",
            "127.0.0.1",
            "--port",
            &self.port.to_string(),
            "--save",
            "",
            "--repl-diskless-sync-delay",
            "0",
            "--logfile",
            "log",
        ]);
        let mut process =
            Process::start(command.args(&self.arguments).current_dir(&self.directory).stdout(Stdio::null()));
        let started = eventually("Redis", || {
            let ready =
                self.log().contains(if self.is_sentinel { "Sentinel ID is" } else { "Ready to accept" })
                    && TcpStream::connect(("127.0.0.1", self.port)).is_ok();
            (ready || process.has_ended()).then_some(ready)
        });
        self.process = Some(process);
        started
    }

    fn log(&self) -> String {
        std::fs::read_to_string(self.directory.path().join("log")).unwrap_or_default()
    }
}
