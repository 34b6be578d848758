//! A jar's way through the operator.

use std::convert::Infallible;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::routing::get;
use futures_util::{Stream, StreamExt, stream};
use serde_json::json;

use super::fixtures::{Flink, JOB};
use crate::harness::{SESSION_JOB, Server, Stage, error_of, session_job};

const CLUSTER: &str = "session";
const MEGABYTE: usize = 1_000_000;

/// It does not announce its size.
fn zeros(megabytes: usize) -> impl Stream<Item = Result<Bytes, Infallible>> {
    stream::repeat(Ok(Bytes::from(vec![0; MEGABYTE]))).take(megabytes)
}

async fn session(stage: &mut Stage, options: &[(&str, &str)]) -> Result<Flink> {
    let schemes = ("kubernetes.operator.user.artifacts.allowed-schemes", "http");
    let hosts = ("kubernetes.operator.user.artifacts.disallow-restricted-hosts", "false");
    let flink = stage.begin(&[&[schemes, hosts], options].concat()).await?;
    stage.run_job(CLUSTER, json!({"job": null})).await?;
    Ok(flink)
}

async fn submit(stage: &Stage, jar: fn() -> Body) -> Result<Server> {
    let server = Server::start(Router::new().route("/job.jar", get(async move || jar()))).await?;
    stage.cluster.create(SESSION_JOB, &session_job(JOB, CLUSTER, &format!("{}/job.jar", server.url))).await?;
    Ok(server)
}

fn peak_kibibytes(stage: &mut Stage) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", stage.operator()?.pid().as_raw_nonzero()))?;
    let size = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    Ok(size.context("the kernel reports no peak size")?.parse()?)
}

pub(super) async fn large_jar_streams_with_flat_memory(stage: &mut Stage) -> Result<()> {
    let flink = session(stage, &[]).await?;
    let before = peak_kibibytes(stage)?;
    let _server = submit(stage, || Body::from_stream(zeros(500))).await?;
    stage.job_runs(JOB).await?;
    let growth = peak_kibibytes(stage)? - before;
    println!("The operator's peak of resident memory grew by {growth} KiB.");
    ensure!(flink.site(CLUSTER, |site| site.uploaded_bytes) > 500 * MEGABYTE, "the jar did not arrive");
    ensure!(growth < 16 << 10, "the jar was buffered");
    Ok(())
}

pub(super) async fn too_large_jar_names_the_limit(stage: &mut Stage) -> Result<()> {
    is_given_up(stage, || Body::from_stream(zeros(3)), ("drey.artifacts.max-size", "2m")).await
}

pub(super) async fn stalled_jar_names_the_limit(stage: &mut Stage) -> Result<()> {
    is_given_up(
        stage,
        || Body::from_stream(zeros(1).chain(stream::pending())),
        ("kubernetes.operator.job.submission.timeout", "2 s"),
    )
    .await
}

pub(super) async fn slow_jar_names_the_total_timeout(stage: &mut Stage) -> Result<()> {
    let limit = ("kubernetes.operator.user.artifacts.http.total-timeout", "1 s");
    is_given_up(stage, || Body::from_stream(zeros(1).chain(stream::pending())), limit).await
}

async fn is_given_up(stage: &mut Stage, jar: fn() -> Body, limit: (&str, &str)) -> Result<()> {
    let flink = session(stage, &[limit]).await?;
    let _server = submit(stage, jar).await?;
    stage.until(SESSION_JOB, JOB, "names the limit", |job| error_of(job).contains(limit.0)).await?;
    ensure!(flink.starts(CLUSTER).is_empty(), "part of a jar was run");
    Ok(())
}
