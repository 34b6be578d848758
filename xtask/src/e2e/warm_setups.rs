//! Warm upgrades of jobs that are set up in other ways than the plain counter.

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::autoscaler::{BUSY, OFTEN};
use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint, Nothing};
use super::surroundings::{PASSWORD, new_key};
use super::warm::warm;
use crate::harness::{Stage, eventually};

pub(super) async fn warm_upgrade_with_the_adaptive_scheduler(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", warm(json!({"flinkConfiguration": {"jobmanager.scheduler": "adaptive"}}))).await?;
    stage.upgrade_warm_in_both_modes().await
}

pub(super) async fn warm_upgrade_with_a_standby(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", warm(json!({"jobManager": {"replicas": 2}}))).await?;
    stage.upgrade(json!({"restartNonce": 1}), Everything).await?;
    let job_managers = async || {
        let pods = stage.cluster.list(ObjectKind::Pod, "component=jobmanager").await?;
        let is_ready = |pod: &Value| pod["status"]["containerStatuses"][0]["ready"] == true;
        Ok((pods.len() == 2 && pods.iter().all(is_ready)).then_some(pods))
    };
    let mut booted_ahead = eventually("the new cluster has its standby", stage.patience, job_managers).await?;
    booted_ahead.retain(super::warm::was_booted_ahead);
    ensure!(booted_ahead.len() == 1, "{} JobManagers were booted ahead", booted_ahead.len());

    let leader = booted_ahead[0]["metadata"]["name"].as_str().unwrap_or_default();
    stage.cluster.delete(ObjectKind::Pod, leader).await?;
    stage.next_run(2, LastCheckpoint).await.map(drop)
}

pub(super) async fn warm_upgrade_with_internal_tls(stage: &mut Stage) -> Result<()> {
    let settings = json!({
        "security.ssl.internal.enabled": true,
        "security.ssl.algorithms": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "security.ssl.internal.keystore": "/data/key.p12",
        "security.ssl.internal.keystore-password": PASSWORD,
        "security.ssl.internal.key-password": PASSWORD,
        "security.ssl.internal.truststore": "/data/trust.jks",
        "security.ssl.internal.truststore-password": PASSWORD,
    });
    let manifest = stage.manifest(JOB, "savepoint", warm(json!({ "flinkConfiguration": settings })))?;
    new_key(&stage.volume(), "flink")?;
    stage.start_operator(&[]).await?;
    stage.cluster.apply(&manifest)?;
    stage.next_run(0, Nothing).await?;
    stage.upgrade_warm(json!({"restartNonce": 1}), Everything).await
}

/// Without the adaptive scheduler, the autoscaler has to redeploy the job.
pub(super) async fn warm_redeploy_by_the_autoscaler(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[OFTEN]).await?;
    let mut load = stage.deploy_throttled(warm(json!({"flinkConfiguration": {"jobmanager.scheduler": null}}))).await?;
    stage.set_rate(&mut load, BUSY)?;
    ensure!(stage.rescaled().await? > 1, "the job was not scaled up");
    stage.ready(JOB).await?;
    stage.check_it_started_warm(JOB).await?;
    let lost = stage.lines("lost");
    ensure!(lost.is_empty(), "the workers' state is wrong for {} records: {}", lost.len(), lost[0]);
    Ok(())
}

/// A reporter names its port in the log when it starts. So a rehearsal that had one would show there.
pub(super) async fn warm_rehearsal_starts_no_metric_reporter(stage: &mut Stage) -> Result<()> {
    const REPORTER: &str = "Started PrometheusReporter";
    let reporter = json!({
        "metrics.reporter.prom.factory.class": "org.apache.flink.metrics.prometheus.PrometheusReporterFactory",
        "metrics.reporter.prom.port": "9249-9259",
    });
    stage.deploy("savepoint", warm(json!({ "flinkConfiguration": reporter }))).await?;
    stage.upgrade_warm(json!({"restartNonce": 1}), Everything).await?;
    for pod in stage.cluster.kubectl(&["get", "pods", "-o", "name"])?.lines() {
        let log = stage.cluster.kubectl(&["logs", pod])?;
        let (until_its_end, _) = log.split_once("The rehearsal has ended").unwrap_or_default();
        let (_, rehearsal) = until_its_end.split_once("Rehearsing").unwrap_or_default();
        ensure!(rehearsal.contains("drey-rehearsal") && !rehearsal.contains("has failed, so"), "{pod}: {rehearsal}");
        // Flink lists the whole configuration file whenever any part of it reads that file.
        let mut actions = rehearsal.lines().filter(|line| !line.contains("Loading configuration property"));
        let trespass = actions.find(|line| line.contains(REPORTER) || line.contains("/data/"));
        ensure!(trespass.is_none(), "{pod}: {trespass:?}");
        ensure!(log.matches(REPORTER).count() == 1, "{pod} has not started its own reporter once");
    }
    Ok(())
}
