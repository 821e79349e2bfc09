//! A job as `php index.php ROUTE QUERY`: a new process each time.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use delayer::Job;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::unix::pipe;

use super::{Details, Failure, query, with_excerpt};
use crate::child::{self, Child};
use crate::http::MAX_REPLY_BYTES;

pub async fn run(php: &[String], index: &Path, route: &str, job: &Job) -> Result<(), Failure> {
    let query = query::from_body(&job.body).ok_or_else(|| {
        Failure::Impossible(
            "the body is too large for a command line (128 KiB); use a pool or FastCGI".into(),
        )
    })?;
    let (mut child, mut pipe) = start(php, index, route, &query, job).map_err(Failure::unreachable)?;
    let (input, mut output) = (child.process.stdin.take(), Vec::new());
    let status = {
        let feed = async {
            // A route need not read its input.
            if let Some(mut input) = input {
                let _ = input.write_all(&job.body).await;
            }
        };
        let collect = async {
            let _ = (&mut pipe).take(MAX_REPLY_BYTES as u64).read_to_end(&mut output).await;
            let _ = tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await;
        };
        let mut talk = std::pin::pin!(async { tokio::join!(feed, collect) });
        tokio::select! {
            _ = &mut talk => child.process.wait().await,
            status = child.process.wait() => {
                // Something that it started in the background may keep the pipe open.
                let _ = tokio::time::timeout(Duration::from_millis(100), talk).await;
                status
            }
        }
    };
    match status {
        Ok(status) if status.success() => Ok(()),
        status => Err(Failure::Failed(with_excerpt(child::describe(status), &output))),
    }
}

fn start(
    php: &[String],
    index: &Path,
    route: &str,
    query: &str,
    job: &Job,
) -> anyhow::Result<(Child, pipe::Receiver)> {
    anyhow::ensure!(index.is_file(), "there is no {}", index.display());
    let Details { id, queue, attempt } = Details::of(job);
    let (reader, writer) = std::io::pipe()?;
    let mut command = child::command(php);
    command.arg(index).args([route, query]).current_dir(index.parent().unwrap_or(index));
    command.envs([
        ("DELAYER_JOB_ID", id),
        ("DELAYER_JOB_QUEUE", queue),
        ("DELAYER_JOB_ATTEMPT", attempt.to_string()),
    ]);
    command.stdin(Stdio::piped()).stdout(writer.try_clone()?).stderr(writer);
    Ok((Child::start(command)?, pipe::Receiver::from_owned_fd(reader.into())?))
}
