//! The HTTP API: REST routes, which `openapi.json` describes, SMC's routes and the dashboard.

mod dashboard;
mod guard;
mod operations;
mod watching;

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, RawQuery, Request, State};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use delayer::process::lock;
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use self::guard::Guard;
use crate::alerts::Alerts;
use crate::config::{Config, Listen};
use crate::desk::Desk;
use crate::monitor::Monitor;
use crate::queues::{Change, Record, Records, Refusal, smc};
use crate::supervisor::Reports;

pub const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 9380);

struct Parts {
    guard: Guard,
    desk: Arc<Desk>,
    monitor: Arc<Monitor>,
    reports: Reports,
    alerts: Alerts,
    stop: CancellationToken,
}

type Api = State<Arc<Parts>>;
type Reply<T> = Result<Json<T>, Refusal>;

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
        let parts = Parts { guard, monitor: Monitor::start(desk.clone())?, desk, reports, alerts, stop };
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
        .route("/status", get(status))
        .route("/queues", get(list).post(add))
        .route("/queues/{name}", get(show).patch(update).delete(|api, name| apply(api, name, Change::Delete)))
        .route("/queues/{name}/start", post(|api, name| apply(api, name, Change::Start)))
        .route("/queues/{name}/stop", post(|api, name| apply(api, name, Change::Stop)))
        .route("/command/SmcServer/{action}", get(smc_route).post(smc_route))
        .route("/index.php/command/SmcServer/{action}", get(smc_route).post(smc_route))
        .merge(operations::routes())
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

async fn status(State(api): Api) -> Json<Value> {
    let reports = lock(&api.reports);
    let queues: BTreeMap<_, _> =
        reports.iter().map(|(name, report)| (name, report.borrow().clone())).collect();
    Json(json!({"version": env!("CARGO_PKG_VERSION"), "pid": std::process::id(), "queues": queues}))
}

async fn list(api: Api) -> Reply<Records> {
    blocking(api, |parts| parts.desk.consumers.list()).await
}

async fn show(api: Api, Path(name): Path<String>) -> Reply<Record> {
    blocking(api, move |parts| parts.desk.consumers.get(&name)).await
}

async fn add(api: Api, body: Bytes) -> Result<(StatusCode, Json<Record>), Refusal> {
    let fields = object(&body)?;
    let name = fields.get("queueName").and_then(Value::as_str).unwrap_or_default().to_owned();
    Ok((StatusCode::CREATED, apply(api, Path(name), Change::Add(fields)).await?))
}

async fn update(api: Api, name: Path<String>, body: Bytes) -> Reply<Record> {
    apply(api, name, Change::Update(object(&body)?)).await
}

async fn apply(api: Api, Path(name): Path<String>, change: Change) -> Reply<Record> {
    blocking(api, move |parts| parts.desk.consumers.apply(&name, &change)).await
}

/// Like SMC, it takes fields from the query, a form or JSON, and answers a refusal with status 200.
async fn smc_route(
    api: Api,
    Path(action): Path<String>,
    RawQuery(query): RawQuery,
    body: Bytes,
) -> Json<Value> {
    let form =
        |bytes| url::form_urlencoded::parse(bytes).map(|(field, value)| (field.into_owned(), json!(value)));
    let reply = async {
        let mut fields =
            if body.trim_ascii().starts_with(b"{") { object(&body)? } else { form(&body).collect() };
        fields.extend(form(query.as_deref().unwrap_or_default().as_bytes()));
        blocking(api, move |parts| smc::run(&parts.desk.consumers, &action, fields)).await
    };
    reply.await.unwrap_or_else(|refusal| Json(smc::failure(&refusal)))
}

async fn blocking<T: Send + 'static>(
    State(api): Api,
    work: impl FnOnce(&Parts) -> Result<T, Refusal> + Send + 'static,
) -> Reply<T> {
    let result = tokio::task::spawn_blocking(move || work(&api)).await;
    result.map_err(|error| Refusal::Unavailable(error.to_string()))?.map(Json)
}

fn object(body: &[u8]) -> Result<Record, Refusal> {
    match serde_json::from_slice(body) {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err(Refusal::Invalid("the body must be a JSON object".into())),
        Err(error) => Err(Refusal::Invalid(format!("the body is not JSON: {error}"))),
    }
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
