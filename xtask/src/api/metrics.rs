//! Metrics follow live resources.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::fixtures::{Flink, JOB, job, settings};
use super::proxy::{Fault, Proxy};
use crate::harness::{DEPLOYMENT, Inbox, Operator, Stage, eventually, free_port, http_get};

const PREFIX: &str = "flink_k8soperator_namespace_resource_";

/// The options of a Prometheus reporter on `port`.
pub(crate) fn prometheus(port: &str) -> [(&str, &str); 2] {
    let class = "org.apache.flink.metrics.prometheus.PrometheusReporterFactory";
    [
        ("kubernetes.operator.metrics.reporter.prom.factory.class", class),
        ("kubernetes.operator.metrics.reporter.prom.port", port),
    ]
}

/// The value of the first series whose name and labels hold all of `words`.
async fn series(port: u16, words: &[&str]) -> Result<Option<f64>> {
    let (_, page) = http_get(port, "/metrics").await?;
    let line = page.lines().find(|line| !line.starts_with('#') && words.iter().all(|word| line.contains(word)));
    Ok(line.and_then(|line| line.rsplit(' ').next()?.parse().ok()))
}

async fn shows(port: u16, name: &str, holds: fn(f64) -> bool) -> Result<f64> {
    let name = format!("{PREFIX}{name}");
    let has_it = async || Ok(series(port, &[&name, r#"resourcename="job""#]).await?.filter(|value| holds(*value)));
    eventually(&format!("{name} is right"), Duration::from_secs(30), has_it).await
}

async fn forgets(port: u16, name: &str) -> Result<()> {
    let label = format!(r#"resourcename="{name}""#);
    let is_gone = async || Ok(series(port, &[&label]).await?.is_none().then_some(()));
    eventually(&format!("{name} has no series"), Duration::from_secs(30), is_gone).await
}

pub(super) async fn metrics_tell_of_each_job(stage: &mut Stage) -> Result<()> {
    let (port, gateway) = (free_port()?, Inbox::start().await?);
    let text = port.to_string();
    let class = "org.apache.flink.metrics.prometheus.PrometheusPushGatewayReporterFactory";
    let more = [
        ("kubernetes.operator.reconcile.interval", "1 s"),
        ("drey.metrics.job.interval", "1 s"),
        ("kubernetes.operator.metrics.reporter.push.factory.class", class),
        ("kubernetes.operator.metrics.reporter.push.hostUrl", &gateway.server.url),
        ("kubernetes.operator.metrics.reporter.push.interval", "1 h"),
        ("kubernetes.operator.metrics.reporter.push.deleteOnShutdown", "false"),
    ];
    let flink = stage.begin(&[&prometheus(&text)[..], &more].concat()).await?;
    stage.run_job(JOB, json!({})).await?;
    shows(port, "Job_Running", |running| running > 0.5).await?;
    shows(port, "Job_LastCheckpoint_AgeSeconds", |age| age < 10.0).await?;
    flink.stand_in.befall(&flink.namespace, JOB, drey_sim::flink::Job::stumble);
    shows(port, "Job_Restarts", |restarts| restarts > 0.5).await?;
    stage.restart(JOB).await?;
    shows(port, "Job_LastUpgrade_DowntimeSeconds", |seconds| seconds > 0.0).await?;
    stage.edit(JOB, settings(json!({"state.savepoints.dir": null}))).await?;
    shows(port, "Blocked_TimeSeconds", |seconds| seconds > 0.5).await?;
    ensure!(series(port, &["Watch_Sound", "flinkdeployments"]).await? == Some(1.0), "the watch has no series");
    ensure!(series(port, &["KubeClient_HttpRequest_PATCH_Count"]).await? > Some(0.0), "requests are not counted");

    // The only report within the hour is the flush.
    ensure!(gateway.bodies().is_empty());
    stage.operator()?.signal(rustix::process::Signal::TERM)?;
    ensure!(stage.operator()?.exit(Duration::from_secs(10)).await?.success());
    ensure!(gateway.bodies().concat().contains("Job_Running"), "the reporter was not flushed");
    Ok(())
}

pub(super) async fn deleted_resources_leave_the_metrics(stage: &mut Stage) -> Result<()> {
    let (_flink, proxy) = (Flink::start(stage).await?, Proxy::start(stage.kubeconfig.path()).await?);
    let (port, namespace) = (free_port()?, &*stage.cluster.namespace);
    let text = port.to_string();
    let more = [
        (drey_api::options::AUDIT_INTERVAL.key(), "1 s"),
        (drey_api::options::DYNAMIC_NAMESPACES.key(), "true"),
        (drey_api::options::RELOAD_INTERVAL.key(), "1 s"),
    ];
    let options = [&prometheus(&text)[..], &more].concat();
    let operator = Operator::start(proxy.kubeconfig.path(), namespace, &options).await?;
    for name in ["plain", "stripped", "missed", "unwatched"] {
        stage.cluster.create(DEPLOYMENT, &job(name, json!({}))).await?;
        stage.ready(name).await?;
        ensure!(series(port, &[&format!(r#"resourcename="{name}""#)]).await?.is_some(), "{name} has no series");
    }
    let strip_and_delete = async |name: &str| {
        stage.cluster.delete(DEPLOYMENT, name).await?;
        stage.cluster.patch(DEPLOYMENT, name, &json!({"metadata": {"finalizers": null}})).await
    };
    stage.cluster.delete(DEPLOYMENT, "plain").await?;
    forgets(port, "plain").await?;
    strip_and_delete("stripped").await?;
    forgets(port, "stripped").await?;
    proxy.spoil(Fault::Silence, "flinkdeployments");
    strip_and_delete("missed").await?;
    forgets(port, "missed").await?;
    operator.rewrite_options("default", &options)?;
    forgets(port, "unwatched").await?;
    ensure!(series(port, &[&namespace.replace('-', "_")]).await?.is_none(), "the namespace still has a series");
    Ok(())
}
