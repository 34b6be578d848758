//! Standalone mode, and changes of parallelism that restart no JobManager.

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint};
use crate::harness::{Stage, eventually};

pub(super) async fn standalone_application(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({"mode": "standalone"})).await?;
    stage.upgrade(json!({"restartNonce": 1}), Everything).await?;
    stage.upgrade(json!({"restartNonce": 2, "job": {"upgradeMode": "last-state"}}), LastCheckpoint).await?;
    stage.cluster.kubectl(&["delete", "flinkdeployment", JOB, "--timeout=2m"])?;
    let left = stage.cluster.kubectl(&["get", "deployments,pods,services,configmaps", "-o", "name"])?;
    ensure!(left.trim() == "configmap/kube-root-ca.crt", "left behind: {left}");
    Ok(())
}

impl Stage {
    /// Starts a job with no trace, which parallel tasks would garble. Gives its path in Flink's API.
    async fn deploy_untraced(&mut self, mut spec: Value) -> Result<String> {
        spec["job"]["args"] = json!([]);
        self.start_operator(&[]).await?;
        self.cluster.apply(&self.manifest(JOB, "savepoint", spec)?)?;
        let job = self.ready(JOB).await?["status"]["jobStatus"]["jobId"].take();
        let path = format!("/jobs/{}", job.as_str().context("no job id")?);
        eventually("a checkpoint is complete", self.patience, async || {
            Ok(self.ask_flink(JOB, &format!("{path}/checkpoints")).await?["latest"]["completed"].as_object().map(drop))
        })
        .await?;
        Ok(path)
    }

    async fn job_manager_pod(&self) -> Result<Value> {
        let mut pods = self.cluster.list(ObjectKind::Pod, "component=jobmanager").await?;
        Ok(pods.pop().context("no JobManager")?["metadata"]["uid"].take())
    }

    /// Waits until the counting vertex has two tasks, and checks that they restored the count.
    /// `running` of them run, and the rest have finished.
    async fn doubles(&self, job: &str, job_manager: &Value, running: u64) -> Result<()> {
        eventually("two tasks have started", self.patience, async || {
            let tasks = self.ask_flink(JOB, job).await?["vertices"][1]["tasks"].take();
            Ok((tasks["RUNNING"] == running && tasks["FINISHED"] == 2 - running).then_some(()))
        })
        .await?;
        let log = self.cluster.kubectl(&["logs", "-l", "component=taskmanager", "--tail=-1"])?;
        let is_restored = |line: &str| line.contains("counter start restored=true") && !line.ends_with("count=0");
        ensure!(log.lines().any(is_restored), "no task restored the count");
        ensure!(self.job_manager_pod().await? == *job_manager, "the cluster was replaced");
        self.ready(JOB).await.map(drop)
    }
}

pub(super) async fn reactive_scaling(stage: &mut Stage) -> Result<()> {
    let settings = json!({"scheduler-mode": "reactive", "jobmanager.adaptive-scheduler.scaling-interval.min": "1 s"});
    let spec = json!({"mode": "standalone", "taskManager": {"replicas": 1}, "flinkConfiguration": settings});
    let job = stage.deploy_untraced(spec).await?;
    let job_manager = stage.job_manager_pod().await?;
    stage.cluster.kubectl(&["scale", "flinkdeployment", JOB, "--replicas=2"])?;
    // Reactive mode doubles the source too. It has one split, so the second pipeline ends at once.
    stage.doubles(&job, &job_manager, 1).await?;
    let scale = stage.cluster.get(crate::harness::DEPLOYMENT, &format!("{JOB}/scale")).await?;
    ensure!(scale["status"]["replicas"] == 2 && scale["status"]["selector"].is_string(), "an HPA would read {scale}");
    Ok(())
}

pub(super) async fn rescaling_in_place(stage: &mut Stage) -> Result<()> {
    let settings = json!({
        "jobmanager.scheduler": "adaptive",
        "jobmanager.adaptive-scheduler.scaling-interval.min": "1 s",
        "taskmanager.numberOfTaskSlots": 2,
    });
    let job = stage.deploy_untraced(json!({ "flinkConfiguration": settings })).await?;
    let job_manager = stage.job_manager_pod().await?;
    let vertex = stage.ask_flink(JOB, &job).await?["vertices"][1]["id"].take();
    let overrides = format!("{}:2", vertex.as_str().context("no vertex")?);
    stage.edit(JOB, json!({"flinkConfiguration": {"pipeline.jobvertex-parallelism-overrides": overrides}})).await?;
    stage.doubles(&job, &job_manager, 2).await
}
