//! The HTTP API: REST routes, which `openapi.json` describes, SMC's routes and the dashboard.

mod consumers;
mod dashboard;
mod guard;
mod jobs;
mod topics;
mod watching;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use axum::extract::{DefaultBodyLimit, RawQuery, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::task::block_in_place;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::guard::Guard;
use crate::alerts::Alerts;
use crate::config::{Config, Listen};
use crate::desk::Desk;
use crate::monitor::Monitor;
use crate::queues::smc;
use crate::refusal::{Refusal, Result, invalid};
use crate::supervisor::Reports;

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9380);
/// Requests that work on a store at once, each on a thread. Others wait their turn.
pub const MOST_CALLS: usize = 256;

struct Parts {
    guard: Guard,
    turns: Semaphore,
    desk: Arc<Desk>,
    monitor: Arc<Monitor>,
    reports: Reports,
    alerts: Alerts,
    stop: CancellationToken,
}

type Api = State<Arc<Parts>>;
type Reply<T> = Result<Json<T>>;

pub async fn start(
    config: Arc<Config>,
    reports: Reports,
    alerts: Alerts,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let listen = async |address: SocketAddr| {
        let guard = Guard::new(&config.api)?;
        let listener =
            TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))?;
        info!(
            "the API is at http://{}; its token is in {}",
            listener.local_addr()?,
            config.api.token_file.display()
        );
        let desk = Arc::new(Desk::new(config.clone(), reports.clone(), &Handle::current())?);
        let (turns, monitor) = (Semaphore::new(MOST_CALLS), Monitor::start(desk.clone())?);
        let parts = Parts { guard, turns, monitor, desk, reports, alerts, stop };
        tokio::spawn(axum::serve(listener, router(Arc::new(parts))).into_future());
        anyhow::Ok(())
    };
    match config.api.listen {
        Listen::Off => Ok(()),
        Listen::At(address) => listen(address).await,
        // An original config file knows of no API, and may be run by several instances on one machine.
        Listen::Default => {
            if let Err(error) = listen(DEFAULT_ADDRESS).await {
                warn!("this instance has no API: {error:#}");
            }
            Ok(())
        }
    }
}

fn router(parts: Arc<Parts>) -> Router {
    let description = ([(header::CONTENT_TYPE, "application/json")], include_str!("openapi.json"));
    Router::new()
        .route("/openapi.json", get(description))
        .merge(consumers::routes())
        .merge(jobs::routes())
        .merge(topics::routes())
        .merge(watching::routes())
        .fallback(async || refuse(StatusCode::NOT_FOUND, "there is no such route; see /openapi.json"))
        .layer(DefaultBodyLimit::max(delayer::limits::MAX_REQUEST_BYTES))
        .layer(middleware::from_fn_with_state(parts.clone(), admit))
        // What follows needs no token, and holds no data.
        .merge(watching::probes())
        .merge(dashboard::routes())
        .layer(middleware::map_response(async |mut response: Response| {
            let headers = response.headers_mut();
            headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
            response
        }))
        .with_state(parts)
}

async fn admit(State(api): Api, request: Request, next: Next) -> Response {
    match api.guard.check(request.headers()) {
        Ok(()) => next.run(request).await,
        Err((status, message)) => refuse(status, message),
    }
}

/// On the request's own thread: a hop to another and back would cost as much as the call to Redis.
async fn blocking<T>(State(api): Api, work: impl FnOnce(&Parts) -> Result<T>) -> Reply<T> {
    let _turn = api.turns.acquire().await.expect("it is never closed");
    block_in_place(|| work(&api)).map(Json)
}

fn parameters<T: DeserializeOwned>(RawQuery(query): RawQuery) -> Result<T> {
    serde_urlencoded::from_str(&query.unwrap_or_default())
        .map_err(|error| invalid(format!("the query is wrong: {error}")))
}

fn read<'a, T: Deserialize<'a>>(body: &'a [u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(|error| invalid(format!("the body is wrong: {error}")))
}

fn refuse(status: StatusCode, message: &str) -> Response {
    (status, Json(json!({"code": -1, "message": message}))).into_response()
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let status = match self {
            Self::Invalid(_) => StatusCode::BAD_REQUEST,
            Self::Missing(_) | Self::NotFound(_) => StatusCode::NOT_FOUND,
            Self::Exists(_) => StatusCode::CONFLICT,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        };
        (status, Json(smc::failure(&self))).into_response()
    }
}
