//! Session clusters and their jobs.

use std::time::Duration;

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB};
use crate::harness::{DEPLOYMENT, SESSION_JOB, Server, Stage, error_of, session_job};

const CLUSTER: &str = "session";
const JAR_BYTES: usize = 300_000;

async fn session(stage: &mut Stage, timeout: &str) -> Result<(Flink, Server)> {
    let jars = Server::start(Router::new().route("/job.jar", get(async || vec![0_u8; JAR_BYTES]))).await?;
    let flink = stage
        .begin(&[
            ("kubernetes.operator.user.artifacts.allowed-schemes", "http"),
            ("kubernetes.operator.user.artifacts.disallow-restricted-hosts", "false"),
            ("kubernetes.operator.job.submission.timeout", timeout),
            ("kubernetes.operator.retry.initial.interval", "200 ms"),
            ("kubernetes.operator.observer.progress-check.interval", "1 s"),
        ])
        .await?;
    stage.run_job(CLUSTER, json!({"job": null})).await?;
    Ok((flink, jars))
}

async fn submit(stage: &Stage, jars: &Server, file: &str) -> Result<Value> {
    stage.cluster.create(SESSION_JOB, &session_job(JOB, CLUSTER, &format!("{}/{file}", jars.url))).await
}

async fn shows(stage: &Stage, text: &str) -> Result<Value> {
    stage.until(SESSION_JOB, JOB, &format!("shows `{text}`"), |job| error_of(job).contains(text)).await
}

pub(super) async fn slow_main_runs_once(stage: &mut Stage) -> Result<()> {
    let (flink, jars) = session(stage, "1 s").await?;
    flink.site(CLUSTER, |site| site.main_takes = Duration::from_secs(4));
    submit(stage, &jars, "job.jar").await?;
    shows(stage, "timed out").await?;
    stage.job_runs(JOB).await?;
    // Every `main` that was started has ended by then.
    tokio::time::sleep(Duration::from_secs(5)).await;
    ensure!(flink.starts(CLUSTER) == [None], "the runs: {:?}", flink.starts(CLUSTER));
    ensure!(flink.site(CLUSTER, |site| site.uploaded_bytes) > JAR_BYTES, "the jar did not arrive");
    ensure!(error_of(&stage.cluster.get(SESSION_JOB, JOB).await?).is_empty());
    Ok(())
}

pub(super) async fn recreated_resource_does_not_run_its_job_twice(stage: &mut Stage) -> Result<()> {
    let (flink, jars) = session(stage, "1 min").await?;
    submit(stage, &jars, "job.jar").await?;
    stage.job_runs(JOB).await?;
    flink.site(CLUSTER, |site| site.manner = crate::stand_in::Manner::Malformed);
    stage.cluster.delete(SESSION_JOB, JOB).await?;
    stage.cluster.patch(SESSION_JOB, JOB, &json!({"metadata": {"finalizers": null}})).await?;
    submit(stage, &jars, "job.jar").await?;
    flink.site(CLUSTER, |site| site.manner = crate::stand_in::Manner::Proper);
    shows(stage, "still runs on the cluster").await?;
    flink.stand_in.befall(&flink.namespace, CLUSTER, |job, around| job.cancel(around.now));
    stage.job_runs(JOB).await?;
    ensure!(flink.site(CLUSTER, |site| (site.starts().len(), site.live_jobs())) == (2, 1));
    Ok(())
}

pub(super) async fn cluster_and_jobs_go_together(stage: &mut Stage) -> Result<()> {
    let (flink, jars) = session(stage, "1 min").await?;
    submit(stage, &jars, "job.jar").await?;
    stage.job_runs(JOB).await?;
    stage.cluster.delete(DEPLOYMENT, CLUSTER).await?;
    stage.with_error(CLUSTER, JOB).await?;
    ensure!(flink.site(CLUSTER, |site| site.live_jobs()) == 1);
    stage.cluster.delete(SESSION_JOB, JOB).await?;
    stage.gone(SESSION_JOB, JOB).await?;
    stage.gone(DEPLOYMENT, CLUSTER).await
}

/// A label selector hides the job from this operator's cache.
pub(super) async fn job_of_another_installation_holds_the_cluster(stage: &mut Stage) -> Result<()> {
    let (flink, jars) = session(stage, "1 min").await?;
    submit(stage, &jars, "job.jar").await?;
    stage.job_runs(JOB).await?;
    stage.kill_operator();
    stage.cluster.patch(SESSION_JOB, JOB, &json!({"metadata": {"labels": {"shard": "b"}}})).await?;
    let only_resources = json!({"kubernetes.operator.session.deletion.block-on-unmanaged-jobs": "false"});
    stage.edit(CLUSTER, json!({"flinkConfiguration": only_resources})).await?;
    stage.start_operator(&[("kubernetes.operator.label.selector", "shard!=b")]).await?;
    stage.cluster.delete(DEPLOYMENT, CLUSTER).await?;
    stage.with_error(CLUSTER, &format!("waits for the FlinkSessionJobs {JOB}")).await?;
    ensure!(flink.site(CLUSTER, |site| site.live_jobs()) == 1);

    stage.cluster.patch(SESSION_JOB, JOB, &json!({"metadata": {"labels": null}})).await?;
    stage.cluster.delete(SESSION_JOB, JOB).await?;
    stage.gone(DEPLOYMENT, CLUSTER).await
}

pub(super) async fn jar_failures_are_reported(stage: &mut Stage) -> Result<()> {
    let (_flink, jars) = session(stage, "1 min").await?;
    submit(stage, &jars, "absent.jar?signature=s3cr3t").await?;
    shows(stage, "404").await?;
    let edit = async |job: Value| stage.cluster.patch(SESSION_JOB, JOB, &json!({"spec": {"job": job}})).await;
    edit(json!({"jarURI": "ftp://host/job.jar"})).await?;
    shows(stage, "`ftp:`").await?;
    edit(json!({"jarURI": format!("{}/job.jar", jars.url), "entryClass": drey_sim::flink::BROKEN_CLASS})).await?;
    shows(stage, "The main method caused an error").await?;
    edit(json!({"entryClass": null})).await?;
    stage.job_runs(JOB).await?;
    ensure!(!stage.log().contains("s3cr3t"), "the log holds the URL's signature");
    Ok(())
}
