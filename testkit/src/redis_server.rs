use std::net::TcpStream;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use redis::{Connection, FromRedisValue};
use tempfile::TempDir;

use crate::{Process, eventually, free_port};

/// A private Redis. `DELAYER_REDIS_SERVER` names another program to run, such as `valkey-server`.
pub struct RedisServer {
    pub port: u16,
    process: Option<Process>,
    directory: TempDir,
    arguments: Vec<String>,
    connection: Mutex<Option<Connection>>,
}

impl RedisServer {
    pub fn start(arguments: &[&str]) -> Self {
        let mut server = Self {
            port: free_port(),
            process: None,
            directory: TempDir::new().unwrap(),
            arguments: arguments.iter().map(ToString::to_string).collect(),
            connection: Mutex::default(),
        };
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
        let mut connection = self.connection.lock().unwrap();
        let connect = || redis::Client::open(self.url()).unwrap().get_connection().unwrap();
        command.query(connection.get_or_insert_with(connect)).unwrap()
    }

    /// A number from `INFO`.
    pub fn info(&self, name: &str) -> u64 {
        self.run::<redis::InfoDict>(&["INFO"]).get(name).unwrap()
    }

    fn launch(&mut self) -> bool {
        let _ = std::fs::remove_file(self.directory.path().join("log"));
        let mut command =
            Command::new(std::env::var("DELAYER_REDIS_SERVER").unwrap_or("redis-server".into()));
        command.args([
            "--bind",
            "127.0.0.1",
            "--port",
            &self.port.to_string(),
            "--save",
            "",
            "--logfile",
            "log",
        ]);
        let mut process =
            Process::start(command.args(&self.arguments).current_dir(&self.directory).stdout(Stdio::null()));
        let started = eventually("Redis", || {
            let ready = self.log().contains("Ready to accept")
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
