//! A job to be pushed, read from JSON and checked.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use delayer::{Due, NewJob, Options, Pushed, State, limits, time};
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::{Desk, Kind, Result, Shelf, invalid, parse_state};

const OPTIONS: [&str; 5] = ["unique", "priority", "key", "tries", "backoff"];
const OWN: [&str; 8] = ["topic", "id", "body", "delay", "at", "lifetime", "attempts", "store"];
/// What a listing adds.
const LISTED: [&str; 9] =
    ["topic_base64", "id_base64", "body_base64", "state", "error", "behind", "handle", "size", "clipped"];

/// Values stay as they were written, so that a body's long numbers and the order of its fields survive.
#[derive(Default)]
pub struct Fields(BTreeMap<String, Box<RawValue>>);

pub struct Draft<'a> {
    pub shelf: &'a Shelf,
    pub id: Vec<u8>,
    pub was_dead: bool,
    topic: Vec<u8>,
    body: Vec<u8>,
    due: Due,
    lifetime: Option<Duration>,
    attempts: u32,
    options: Options,
}

impl Fields {
    pub fn parse(json: &str) -> Result<Self> {
        if !json.trim_start().starts_with('{') {
            return Err(invalid("a job must be a JSON object, on one line"));
        }
        let mut fields = Self(serde_json::from_str(json).map_err(|error| {
            invalid(format!("it is not JSON: {}", error.to_string().replace("line 1 column", "column")))
        })?);
        let is_known = |name: &str| [&OWN[..], &OPTIONS, &LISTED].iter().any(|known| known.contains(&name));
        if let Some(name) = fields.0.keys().find(|name| !is_known(name)) {
            return Err(invalid(format!(
                "{name} is unknown; known are {}, {}",
                OWN.join(", "),
                OPTIONS.join(", ")
            )));
        }
        fields.0.retain(|_, value| value.get() != "null");
        Ok(fields)
    }

    pub fn set(&mut self, name: &str, value: impl serde::Serialize) {
        let value = serde_json::value::to_raw_value(&value).ok().filter(|value| value.get() != "null");
        self.0.extend(value.map(|value| (name.into(), value)));
    }

    /// Takes from `defaults` what it does not say itself.
    pub fn or(mut self, defaults: &Self) -> Self {
        let has_time = self.0.contains_key("at") || self.0.contains_key("delay");
        for (name, value) in
            defaults.0.iter().filter(|(name, _)| !(has_time && ["at", "delay"].contains(&name.as_str())))
        {
            self.0.entry(name.clone()).or_insert_with(|| value.clone());
        }
        self
    }

    pub fn options(&self) -> Result<Options> {
        let mut all = Map::new();
        for (name, json) in OPTIONS.iter().filter_map(|name| Some((*name, self.0.get(*name)?.get()))) {
            let wrong = |error| invalid(format!("{name}: {error}"));
            let value = serde_json::from_str(json).map_err(wrong)?;
            let value = if name == "key" { value } else { as_numbers(value) };
            // Alone first, since serde does not say which field is wrong.
            serde_json::from_value::<Options>(json!({name: value})).map_err(wrong)?;
            all.insert(name.into(), value);
        }
        serde_json::from_value(all.into()).map_err(|error| invalid(error.to_string()))
    }

    /// A string's content, or any other value's JSON.
    fn text(&self, name: &str) -> Result<Option<String>> {
        let read = |json: &str| match json.starts_with('"') {
            true => serde_json::from_str(json)
                .map_err(|error| invalid(format!("{name} is not valid text: {error}"))),
            false => Ok(json.to_owned()),
        };
        self.0.get(name).map(|value| read(value.get())).transpose()
    }

    fn bytes(&self, name: &str) -> Result<Option<Vec<u8>>> {
        // An id of 3.0 or 1.2e18 has been through a spreadsheet, and would not be found by its old name.
        let is_name = |json: &str| json.starts_with('"') || json.bytes().all(|byte| byte.is_ascii_digit());
        if name != "body" && self.0.get(name).is_some_and(|value| !is_name(value.get())) {
            return Err(invalid(format!("{name} must be text or a whole number")));
        }
        match self.text(&format!("{name}_base64"))? {
            Some(encoded) => Ok(Some(
                BASE64_STANDARD
                    .decode(encoded)
                    .map_err(|_| invalid(format!("{name}_base64 is not Base64")))?,
            )),
            None => Ok(self.text(name)?.map(String::into_bytes)),
        }
    }

    pub fn seconds(&self, name: &str) -> Result<Option<f64>> {
        let read = |text: String| {
            let with_units = || text.parse::<jiff::SignedDuration>().map(|span| span.as_secs_f64());
            let wrong =
                |_| invalid(format!("{name} is {text}; it must be seconds, or a length such as 30m or 2h"));
            text.parse().or_else(|_| with_units()).map_err(wrong)
        };
        self.text(name)?.map(read).transpose()
    }

    pub fn due(&self) -> Result<Option<Due>> {
        Ok(Some(match (self.seconds("delay")?, self.text("at")?) {
            (None, None) => return Ok(None),
            (Some(delay), None) => Due::after_seconds(delay)?,
            (None, Some(at)) => {
                let dated =
                    || at.parse::<jiff::Timestamp>().map(|time| time.as_duration().as_secs_f64()).ok();
                // A smaller number is a delay or a date such as 20300131, and would run at once.
                let unix = at.parse().ok().filter(|seconds| *seconds >= 1e9);
                Due::at_unix_seconds(unix.or_else(dated).ok_or_else(|| {
                    invalid(format!("at is {at}; it must be Unix seconds, or a time with its offset, such as 2030-01-31T09:00+08:00"))
                })?)?
            }
            (Some(_), Some(_)) => return Err(invalid("give delay or at, not both")),
        }))
    }
}

/// PHP programs write 5 as "5", and spreadsheets as 5.0.
fn as_numbers(value: Value) -> Value {
    match (crate::queues::number(&value), value) {
        (Some(number), _) if number.fract() == 0.0 => json!(number as i64),
        (Some(number), _) if number.is_finite() => json!(number),
        (_, Value::Array(items)) => items.into_iter().map(as_numbers).collect(),
        (_, other) => other,
    }
}

impl Desk {
    pub fn draft(&self, fields: &Fields) -> Result<Draft<'_>> {
        let required = |name| fields.bytes(name)?.ok_or_else(|| invalid(format!("{name} is missing")));
        let shelf = self.shelf(fields.text("store")?.as_deref())?;
        let state = fields.text("state")?.as_deref().map(parse_state).transpose()?;
        let attempts = fields.text("attempts")?.map(|text| text.parse()).transpose();
        let attempts = attempts.map_err(|_| invalid("attempts must be a whole number"))?.unwrap_or(0);
        let lifetime =
            fields.seconds("lifetime")?.map(|seconds| time::limit("lifetime", seconds)).transpose()?;
        let was_dead = state == Some(State::Dead);
        // Only the topics keep the id that they are given.
        let id = fields.bytes("id")?.filter(|id| shelf.kind == Kind::Topics || !id.is_empty());
        let draft = Draft {
            shelf,
            id: id.unwrap_or_else(|| delayer::random_id().into()),
            was_dead,
            topic: required("topic")?,
            body: required("body")?,
            // The time of a reserved job is the end of its lease.
            due: fields
                .due()?
                .filter(|_| state.is_none_or(|state| state == State::Delayed))
                .unwrap_or(Due::NOW),
            lifetime: lifetime.unwrap_or(Some(NewJob::DEFAULT_LIFETIME)),
            attempts: if was_dead { 0 } else { attempts },
            options: fields.options()?,
        };
        limits::check_name("id", &draft.id)?;
        limits::check_name("topic", &draft.topic)?;
        limits::check_body(&draft.body)?;
        match shelf.kind {
            _ if fields.text("clipped")?.as_deref() == Some("true") => {
                Err(invalid("the body was cut short by a listing"))
            }
            Kind::RabbitMq => {
                Err(invalid("jobs cannot be pushed to RabbitMQ; publish them with its own clients"))
            }
            _ if !draft.options.is_none() && !shelf.store.has_options() => {
                Err(invalid(format!("only topics have {}", OPTIONS.join(", "))))
            }
            _ => Ok(draft),
        }
    }
}

impl Draft<'_> {
    /// Says of each job whether it was added, moved or ignored.
    pub fn push(drafts: &[Self]) -> Result<Vec<&'static str>> {
        let mut results = Vec::with_capacity(drafts.len());
        for run in drafts.chunk_by(|a, b| std::ptr::eq(a.shelf, b.shelf)) {
            let jobs: Vec<_> = run.iter().map(Self::job).collect();
            results.extend(run[0].shelf.queue.push(&jobs)?.into_iter().map(|pushed| match pushed {
                Pushed::Added => "added",
                Pushed::Moved => "moved",
                Pushed::Ignored => "ignored",
            }));
        }
        Ok(results)
    }

    fn job(&self) -> NewJob<'_> {
        let Self { id, topic, body, due, lifetime, attempts, options, .. } = self;
        NewJob { lifetime: *lifetime, attempts: *attempts, options, ..NewJob::new(id, topic, body, *due) }
    }
}
