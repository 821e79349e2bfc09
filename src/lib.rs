//! The core of Delayer: jobs, their lifecycle, the stores that keep them and the worker loop.
//!
//! A door (PHP, C, the server) opens a [`Queue`] on a [`Store`] and converts types. Every decision
//! about a job is made here.

mod error;
mod interrupt;
mod job;
pub mod lifecycle;
pub mod limits;
pub mod payload;
pub mod process;
mod queue;
pub mod redis;
mod renewal;
mod reservation;
pub mod scheduler;
pub mod store;
pub mod time;
pub mod watchdog;
pub mod worker;

pub use error::{Error, ErrorKind, Result};
pub use interrupt::{Interrupt, Stop, Uninterrupted};
pub use job::{Counts, Job, Listed, NewJob, Pushed, State, random_id};
pub use queue::Queue;
pub use reservation::Reservation;
pub use store::Store;
pub use time::Due;
