//! The one place where Redis's error replies become ours.

use redis::{ServerError, Value};

use super::{Endpoint, Topology};
use crate::{Error, ErrorKind};

pub(super) const NEEDS_CLUSTER_URL: &str =
    "is a node of a Cluster; use a URL such as redis+cluster://host:port";

pub(super) fn first_error(replies: &[Value]) -> Option<&ServerError> {
    replies.iter().find_map(|reply| match reply {
        Value::ServerError(error) => Some(error),
        Value::Array(transaction) => first_error(transaction),
        _ => None,
    })
}

/// Without the arguments that an unknown command is quoted back with: they are passwords and jobs.
pub(super) fn text_of(error: &ServerError) -> String {
    let details = error.details().unwrap_or_default();
    format!("{} {}", error.code(), details.split(", with args").next().unwrap_or_default())
}

/// Before version 7, an error inside a script comes wrapped in ERR.
pub(super) fn says(error: &ServerError, code: &str) -> bool {
    error.code() == code || error.details().is_some_and(|details| details.contains(&format!("-{code} ")))
}

/// The kind `Connection` marks what passes, or what another connection may not meet.
pub(super) fn refusal(endpoint: &Endpoint, error: &ServerError) -> Error {
    let text = text_of(error);
    let any = |codes: &[&str]| codes.iter().any(|code| says(error, code));
    let (kind, verdict) = if any(&["OOM"]) {
        (ErrorKind::Full, "is out of memory")
    } else if any(&["NOAUTH", "WRONGPASS"]) {
        (ErrorKind::Authentication, "refused")
    } else if any(&["READONLY"]) {
        (ErrorKind::Connection, "is a replica, not the primary")
    } else if any(&["LOADING", "MASTERDOWN", "UNBLOCKED"]) {
        (ErrorKind::Connection, "refused")
    } else if any(&["MOVED", "ASK", "TRYAGAIN", "CROSSSLOT"]) && !endpoint.is_cluster() {
        (ErrorKind::Server, NEEDS_CLUSTER_URL)
    } else if any(&["MOVED", "ASK", "TRYAGAIN"]) {
        (ErrorKind::Connection, "is handing these keys to another node")
    } else if any(&["CLUSTERDOWN", "NOREPLICAS", "NOSCRIPT"]) && endpoint.topology != Topology::Single {
        (ErrorKind::Connection, "refused")
    } else if forbids_scripts(&text) {
        (ErrorKind::Server, "does not let this user run Lua scripts, which Delayer needs")
    } else {
        (ErrorKind::Server, "refused")
    };
    Error::new(kind, format!("Redis at {endpoint} {verdict}: {text}"))
}

fn forbids_scripts(text: &str) -> bool {
    let text = text.to_lowercase().replace('`', "'");
    (text.starts_with("noperm") || text.starts_with("err unknown command"))
        && ["'eval", "'script"].iter().any(|command| text.contains(command))
}
