use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The call was refused before anything was written.
    InvalidArgument,
    /// The server could not be reached, or the connection broke.
    Connection,
    /// The server did not answer in time. The call may have taken effect.
    Timeout,
    /// The server rejected the user or the password.
    Authentication,
    /// The server is out of memory. Only earlier parts of a large batch were stored.
    Full,
    /// The server refused the call for another reason, or answered with nonsense.
    Server,
}

/// What went wrong, and in which operation. It never holds a password.
#[derive(Clone, Debug)]
pub struct Error {
    kind: ErrorKind,
    operation: Option<&'static str>,
    cause: String,
}

impl Error {
    pub fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, operation: None, cause: cause.into() }
    }

    pub fn invalid(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidArgument, cause)
    }

    /// For a store that lacks a feature.
    pub fn only_topics(feature: &str) -> Self {
        Self::invalid(format!("this kind of queue has no {feature}; Delayer topics do"))
    }

    /// Names the operation as its caller knows it.
    #[must_use]
    pub fn during(mut self, operation: &'static str) -> Self {
        self.operation = Some(operation);
        self
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Whether the call may have taken effect although it failed.
    pub fn outcome_is_unknown(&self) -> bool {
        matches!(self.kind, ErrorKind::Connection | ErrorKind::Timeout)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.operation {
            Some(operation) => write!(f, "{operation} failed: {}", self.cause),
            None => f.write_str(&self.cause),
        }
    }
}

impl std::error::Error for Error {}
