//! A job as an HTTP POST.

use std::time::SystemTime;

use bytes::Bytes;
use delayer::{Job, time};
use hyper::header::{HeaderName, HeaderValue};

use super::{Details, Failure, judge_status};
use crate::http::{Destination, hmac_sha256};

const ID: HeaderName = HeaderName::from_static("x-delayer-id");
const QUEUE: HeaderName = HeaderName::from_static("x-delayer-queue");
const ATTEMPT: HeaderName = HeaderName::from_static("x-delayer-attempt");
const TIMESTAMP: HeaderName = HeaderName::from_static("x-delayer-timestamp");
const SIGNATURE: HeaderName = HeaderName::from_static("x-delayer-signature");

pub async fn post(destination: &Destination, secret: Option<&str>, job: &Job) -> Result<(), Failure> {
    let Details { id, queue, attempt } = Details::of(job);
    let text = |text: String| HeaderValue::try_from(text).map_err(Failure::broken);
    let mut request = destination.request(Bytes::copy_from_slice(&job.body));
    let headers = request.headers_mut();
    if let Some(secret) = secret {
        let now = time::unix_seconds(SystemTime::now()) as u64;
        let signature = hmac_sha256(secret.as_bytes(), &[format!("{now}\n{id}\n").as_bytes(), &job.body]);
        headers.insert(TIMESTAMP, now.into());
        headers.insert(SIGNATURE, text(format!("sha256={}", hex::encode(signature)))?);
    }
    headers.insert(ID, text(id)?);
    headers.insert(QUEUE, text(queue)?);
    headers.insert(ATTEMPT, attempt.into());
    match destination.send(request).await {
        Ok((status, reply)) => judge_status(status.as_u16(), &reply),
        Err(error) if error.is_connect() => Err(Failure::unreachable(error)),
        Err(error) => Err(Failure::broken(error)),
    }
}
