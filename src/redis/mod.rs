//! Talking to Redis. A store builds a [`Request`] and reads its reply; a [`Session`] carries it.

mod connection;
mod endpoint;
mod request;
mod session;
mod socket;
mod tls;
mod transport;

pub use endpoint::{Address, Endpoint};
pub(crate) use request::{Request, Script, Unless, decode, due_argument};
pub(crate) use session::{CallId, Pool, Session};
pub use transport::{Lent, Transport};
