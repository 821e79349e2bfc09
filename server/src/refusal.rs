//! Why a command or a request was not carried out. Each kind has its own exit status and HTTP status.

use std::fmt;

use delayer::ErrorKind;

pub type Result<T> = std::result::Result<T, Refusal>;

#[derive(Debug)]
pub enum Refusal {
    Invalid(String),
    /// The name of a queue.
    Missing(String),
    NotFound(String),
    Exists(String),
    Unavailable(String),
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(reason) | Self::NotFound(reason) | Self::Unavailable(reason) => f.write_str(reason),
            Self::Missing(name) => write!(f, "queue not exist: {name}"),
            Self::Exists(name) => write!(f, "queue exists: {name}"),
        }
    }
}

impl std::error::Error for Refusal {}

pub fn invalid(reason: impl Into<String>) -> Refusal {
    Refusal::Invalid(reason.into())
}

impl From<delayer::Error> for Refusal {
    fn from(error: delayer::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidArgument => Self::Invalid(error.to_string()),
            _ => Self::Unavailable(error.to_string()),
        }
    }
}
