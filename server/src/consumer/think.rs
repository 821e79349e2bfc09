//! The think-queue store whose depth decides how many copies of a command run.

use std::sync::Arc;
use std::time::Duration;

use delayer::redis::Endpoint;
use delayer::store::think_redis::ThinkRedis;
use delayer::store::think_sql::{Dialect, Relay, ThinkSql};
use delayer::{Error, Result, Store};
use percent_encoding::percent_decode_str;
use url::Url;

const RELAY: &str = include_str!("relay.php");

/// Connects on first use. SQL goes through PHP's PDO, which the app's workers need anyway.
pub fn open(url: &str, php: &[String], table: &str, retry_after: Duration) -> Result<Arc<dyn Store>> {
    let Some((url, dialect)) =
        Url::parse(url).ok().and_then(|url| Dialect::named(url.scheme()).map(|it| (url, it)))
    else {
        let endpoint = Endpoint::from_url(url).map_err(|error| {
            Error::invalid(format!("{error} (or mysql://, pgsql:// or sqlite: for a table)"))
        })?;
        return Ok(Arc::new(ThinkRedis::new(Endpoint { busy_wait: false, ..endpoint })));
    };
    let decoded = |part| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let path = decoded(url.path());
    let dsn = match (dialect, url.host_str()) {
        (Dialect::Sqlite, _) => format!("sqlite:{path}"),
        (_, Some(host)) if path.len() > 1 => {
            let port = url.port().map(|port| format!(";port={port}")).unwrap_or_default();
            let options: String = url.query_pairs().map(|(name, value)| format!(";{name}={value}")).collect();
            format!("{}:host={host}{port};dbname={}{options}", url.scheme(), &path[1..])
        }
        _ => return Err(Error::invalid("the URL must name a host and a database")),
    };
    let login = serde_json::json!([dsn, decoded(url.username()), url.password().map(decoded)]);
    let command = php.iter().map(String::as_str).chain(["-r", RELAY.trim_start_matches("<?php")]);
    let relay = Relay::new(command.map(Into::into).collect(), login.to_string());
    Ok(Arc::new(ThinkSql::new(Box::new(relay), dialect, table, retry_after)))
}
