//! Talking to Redis. A store builds a [`Request`] and reads its reply; a [`Session`] carries it.

mod calls;
mod connection;
mod discovery;
mod document;
mod durability;
mod endpoint;
mod greeting;
mod listener;
mod nodes;
mod patience;
mod pool;
mod refusal;
mod reply;
mod request;
mod scatter;
mod session;
pub(crate) mod slot;
mod socket;
mod tls;
mod transport;
mod url;

pub use document::Document;
pub use durability::Durability;
pub use endpoint::{Address, Endpoint, Topology};
pub(crate) use patience::Hurry;
pub(crate) use pool::Pool;
pub(crate) use request::{Request, Script, Unless, Values, decode, due_argument, packed_argument};
pub(crate) use session::{CallId, Session};
pub use tls::Tls;
pub use transport::{Lent, Transport};
