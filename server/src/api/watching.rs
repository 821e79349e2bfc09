//! The routes that tell how things stand.

use std::sync::Arc;

use axum::extract::{RawQuery, State};
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::runtime::Handle;

use super::{Api, Parts, Reply, blocking, parameters};
use crate::desk::TOPICS;
use crate::doctor;
use crate::monitor::{metrics, overview};
use crate::refusal::{Refusal, Result};

pub(super) fn routes() -> Router<Arc<Parts>> {
    Router::new().route("/overview", get(overview)).route("/metrics", get(metrics)).route(
        "/doctor",
        get(async |api| blocking(api, |parts| Ok(doctor::examine(&parts.desk, &Handle::current()))).await),
    )
}

/// These need no token, so they tell nothing but yes or no.
pub(super) fn probes() -> Router<Arc<Parts>> {
    Router::new().route("/healthz", get(Json(json!({"status": "ok"})))).route("/readyz", get(ready))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Subject {
    store: Option<String>,
    queue: Option<String>,
}

async fn overview(api: Api, query: RawQuery) -> Result<impl IntoResponse> {
    let Subject { store, queue } = parameters(query)?;
    let queue = queue.map(|queue| (store.unwrap_or(TOPICS.into()), queue));
    let Json(text) = blocking(api, move |parts| Ok(overview::render(&parts.monitor, queue))).await?;
    Ok(([(CONTENT_TYPE, "application/json")], text))
}

async fn metrics(api: Api) -> Result<impl IntoResponse> {
    let Json(text) = blocking(api, |parts| Ok(metrics::render(&parts.monitor, &parts.reports))).await?;
    Ok(([(CONTENT_TYPE, metrics::CONTENT_TYPE)], text))
}

/// From what the scheduler last saw, so that a probe costs Redis nothing.
async fn ready(State(parts): Api) -> Reply<Value> {
    match () {
        () if parts.stop.is_cancelled() => Err(Refusal::Unavailable("stopping".into())),
        () if parts.alerts.has_problem("Redis", "connection") => {
            Err(Refusal::Unavailable("Redis is away".into()))
        }
        () => Ok(Json(json!({"status": "ok"}))),
    }
}
