//! Real servers on free loopback ports, and a network that fails on cue.

mod database;
pub mod fuzz;
mod proxy;
mod redis_server;
mod server;

pub use database::Database;
pub use proxy::{Cut, Proxy};
pub use redis_server::RedisServer;
pub use server::{Process, eventually, free_port};
