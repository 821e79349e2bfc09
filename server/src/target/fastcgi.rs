//! A job as a POST to php-fpm. Each has its own connection: a kept one would pin a child of the pool.

use delayer::Job;
use fastcgi_client::response::Content;
use fastcgi_client::{Client, Params, Request};
use futures_util::StreamExt;
use tokio::io::{AsyncRead, AsyncWrite, BufStream};
use tokio::net::{TcpStream, UnixStream};

use super::{Details, Failure, judge_status};
use crate::config::FastCgi;
use crate::http::MAX_REPLY_BYTES;

pub async fn request(server: &FastCgi, route: &str, job: &Job) -> Result<(), Failure> {
    let unreachable = |error| Failure::Unreachable(format!("cannot connect to {}: {error}", server.address));
    let params = params(server, route, job);
    if server.address.starts_with('/') {
        return exchange(UnixStream::connect(&server.address).await.map_err(unreachable)?, params, job).await;
    }
    let stream = TcpStream::connect(&server.address).await.map_err(unreachable)?;
    stream.set_nodelay(true).map_err(unreachable)?;
    exchange(stream, params, job).await
}

fn params<'a>(server: &'a FastCgi, route: &str, job: &Job) -> Params<'a> {
    let Details { id, queue, attempt } = Details::of(job);
    let (root, script) = server.script.split_at(server.script.rfind('/').unwrap_or(0));
    Params::default()
        .request_method("POST")
        .script_filename(&server.script)
        .script_name(script)
        .document_root(root)
        .request_uri(format!("/{route}"))
        .query_string("")
        .remote_addr("127.0.0.1")
        .server_name("localhost")
        .server_port(80)
        .content_type("application/json; charset=utf-8")
        .content_length(job.body.len())
        .custom("PATH_INFO", format!("/{route}"))
        .custom("HTTP_HOST", "localhost")
        // No web client can set this one, so a script can tell a job from a visitor.
        .custom("DELAYER_JOB_ID", id.clone())
        .custom("HTTP_X_DELAYER_ID", id)
        .custom("HTTP_X_DELAYER_QUEUE", queue)
        .custom("HTTP_X_DELAYER_ATTEMPT", attempt.to_string())
}

async fn exchange(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    params: Params<'_>,
    job: &Job,
) -> Result<(), Failure> {
    let request = Request::new_tokio(params, &job.body[..]);
    let sent = Client::new_tokio(BufStream::new(stream)).execute_once_stream(request).await;
    let (mut response, mut output, mut errors) = (sent.map_err(Failure::broken)?, Vec::new(), Vec::new());
    while let Some(content) = response.next().await {
        let (kept, bytes) = match content.map_err(Failure::broken)? {
            Content::Stdout(bytes) => (&mut output, bytes),
            Content::Stderr(bytes) => (&mut errors, bytes),
        };
        if kept.len() < MAX_REPLY_BYTES {
            kept.extend_from_slice(&bytes);
        }
    }
    let output = String::from_utf8_lossy(&output);
    let (head, body) =
        output.split_once("\r\n\r\n").ok_or(Failure::Failed("php-fpm gave no response".into()))?;
    let status = head.lines().find_map(|line| line.strip_prefix("Status: ")?.get(..3)?.parse().ok());
    judge_status(status.unwrap_or(200), if errors.is_empty() { body.as_bytes() } else { &errors })
}
