//! think-queue's payload: a JSON object that names a job class and carries its data.

use std::time::{Duration, UNIX_EPOCH};

use serde::Deserialize;
use serde_json::Value;

use crate::lifecycle::Limit;
use crate::time;

/// The payload of a job class. `data` is JSON, and goes in untouched.
pub fn encode(class: &str, data: &[u8], id: &str) -> Vec<u8> {
    let (class, id) = (Value::from(class), Value::from(id));
    let head = format!(r#"{{"job":{class},"maxTries":null,"timeout":null,"data":"#);
    let tail = format!(r#","id":{id},"attempts":0}}"#);
    [head.as_bytes(), data, tail.as_bytes()].concat()
}

/// What a payload asks of its worker, in place of the worker's own settings.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Terms {
    max_tries: Value,
    timeout: Value,
    timeout_at: Value,
}

impl Terms {
    /// A body that is no payload asks for nothing.
    pub fn of(body: &[u8]) -> Self {
        serde_json::from_slice(body).unwrap_or_default()
    }

    pub fn limit(&self) -> Option<Limit> {
        if let Some(deadline) = seconds(&self.timeout_at).filter(|deadline| !deadline.is_zero()) {
            return Some(Limit::Until(UNIX_EPOCH + deadline));
        }
        number(&self.max_tries)
            .map(|tries| if tries < 1.0 { Limit::Unlimited } else { Limit::Attempts(tries as u32) })
    }

    /// Zero lifts the worker's timeout.
    pub fn timeout(&self) -> Option<Duration> {
        seconds(&self.timeout)
    }
}

/// PHP programs pass numbers as strings too.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.parse().ok())
}

fn seconds(value: &Value) -> Option<Duration> {
    time::duration("time", number(value)?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_not_re_encoded() {
        let payload = encode(r"app\job\Pay", b"[1234567890123456789,1.0,{}]", "abc");
        assert_eq!(
            str::from_utf8(&payload).unwrap(),
            r#"{"job":"app\\job\\Pay","maxTries":null,"timeout":null,"data":[1234567890123456789,1.0,{}],"id":"abc","attempts":0}"#
        );
    }

    #[test]
    fn terms_take_numbers_as_strings() {
        let terms = Terms::of(br#"{"maxTries":"3","timeout":1.5}"#);
        assert_eq!(terms.limit(), Some(Limit::Attempts(3)));
        assert_eq!(terms.timeout(), Some(Duration::from_millis(1500)));
        assert_eq!(Terms::of(b"\xff").limit(), None);
    }
}
