use anyhow::{Result, ensure};
use axum::Router;
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{self, Count, Everything, LastCheckpoint, Nothing};
use super::upgrades::MODES;
use crate::harness::{DEPLOYMENT, SESSION_JOB, SNAPSHOT, Server, Stage, error_of, merge, session_job, without_ha};
use crate::{lab, shell};

const CLUSTER: &str = "session";
/// With these, an operator fetches a jar from [`Stage::serve_jar`].
pub(crate) const JAR_OPTIONS: [(&str, &str); 2] = [
    ("kubernetes.operator.user.artifacts.allowed-schemes", "http"),
    ("kubernetes.operator.user.artifacts.disallow-restricted-hosts", "false"),
];

impl Stage {
    /// The server has the counter's jar at every path.
    pub(crate) async fn serve_jar(&self) -> Result<Server> {
        let bytes = self.example_jar()?;
        Server::start(Router::new().fallback(async move || bytes.clone())).await
    }

    pub(super) fn example_jar(&self) -> Result<Vec<u8>> {
        let jar = tempfile::Builder::new().suffix(".jar").tempdir()?;
        let path = jar.path().join("counter.jar");
        shell::output(lab::script().args(["job", &self.flink]).arg(&path), "")?;
        Ok(std::fs::read(path)?)
    }

    /// Starts an operator, a session cluster, and a job whose jar the returned server has.
    pub(super) async fn deploy_session(&mut self, mut cluster: Value) -> Result<Server> {
        let server = self.serve_jar().await?;
        self.start_operator(&[&JAR_OPTIONS[..], &[("kubernetes.operator.reconcile.interval", "1 s")]].concat()).await?;
        cluster["job"] = Value::Null;
        self.cluster.apply(&self.manifest(CLUSTER, "stateless", cluster)?)?;
        self.cluster.apply(&session_job(JOB, CLUSTER, &format!("{}/counter.jar", server.url)))?;
        self.next_run_of(JOB, 0, Nothing).await?;
        self.job_runs(JOB).await?;
        Ok(server)
    }

    pub(super) async fn upgrade_session_job(&self, spec: Value, expected: Restored) -> Result<()> {
        let runs = self.trace(JOB)?.runs.len();
        self.cluster.patch(SESSION_JOB, JOB, &json!({ "spec": spec })).await?;
        self.next_run_of(JOB, runs, expected).await?;
        self.job_runs(JOB).await.map(drop)
    }
}

pub(super) async fn session_job_in_each_mode(stage: &mut Stage) -> Result<()> {
    let _jars = stage.deploy_session(json!({})).await?;
    for (nonce, (mode, expected)) in (1..).zip(MODES) {
        stage.upgrade_session_job(json!({"job": {"upgradeMode": mode}, "restartNonce": nonce}), expected).await?;
    }
    let options = json!({"kubernetes.operator.job.savepoint-on-deletion": true});
    let edit = json!({"spec": {"job": {"savepointTriggerNonce": 1}, "flinkConfiguration": options}});
    stage.cluster.patch(SESSION_JOB, JOB, &edit).await?;
    stage.completed("snapshot.trigger-type=MANUAL", 1).await?;

    // With HA, a job that Drey does not stop comes back when its cluster is upgraded, and is not shown as running meanwhile.
    let runs = stage.trace(JOB)?.runs.len();
    stage.edit(CLUSTER, json!({"restartNonce": 1, "flinkConfiguration": {"drey.session.stop-jobs": false}})).await?;
    stage.until(SESSION_JOB, JOB, "is not RUNNING", |job| job["status"]["jobStatus"]["state"] != "RUNNING").await?;
    stage.next_run_of(JOB, runs, LastCheckpoint).await?;
    stage.job_runs(JOB).await?;

    stage.cluster.kubectl(&["delete", "flinkdeployments,flinksessionjobs", "--all", "--timeout=3m"])?;
    let savepoints = stage.cluster.list(SNAPSHOT, "snapshot.trigger-type=UPGRADE").await?;
    ensure!(savepoints.len() == 2, "the upgrade and the deletion should each leave a savepoint: {savepoints:?}");
    stage.gone(DEPLOYMENT, CLUSTER).await
}

pub(super) async fn session_cluster_edits_keep_the_state(stage: &mut Stage) -> Result<()> {
    let mut cluster = without_ha();
    merge(&mut cluster, json!({"mode": "standalone", "taskManager": {"replicas": 1}}));
    let _jars = stage.deploy_session(cluster).await?;

    let runs = stage.trace(JOB)?.runs.len();
    stage.edit(CLUSTER, json!({"restartNonce": 1})).await?;
    stage.next_run_of(JOB, runs, Everything).await?;
    stage.job_runs(JOB).await?;

    stage.edit(CLUSTER, json!({"taskManager": {"replicas": 2}})).await?;
    let workers = format!("{CLUSTER}-taskmanager");
    stage.until(ObjectKind::Deployment, &workers, "has two pods", |it| it["status"]["readyReplicas"] == 2).await?;
    stage.ready(CLUSTER).await?;
    ensure!(stage.trace(JOB)?.runs.len() == runs + 1, "adding a TaskManager should not restart the job");
    Ok(())
}

pub(super) async fn session_cluster_forgets_its_job(stage: &mut Stage) -> Result<()> {
    let mut cluster = without_ha();
    merge(&mut cluster, json!({"mode": "standalone", "taskManager": {"replicas": 1}}));
    // So that the checkpoint that Drey saw last is still there.
    cluster["flinkConfiguration"]["state.checkpoints.num-retained"] = json!(100);
    let _jars = stage.deploy_session(cluster).await?;
    stage.delete_pods("jobmanager").await?;
    stage.next_run_of(JOB, 1, LastCheckpoint).await?;
    stage.search_has_ended().await?;

    let no_search = json!({"restartNonce": 1, "flinkConfiguration": {"drey.state-search.enabled": false}});
    stage.job_runs(JOB).await?;
    stage.upgrade_session_job(no_search, Everything).await?;
    tokio::time::sleep(std::time::Duration::from_secs(5)).await;

    stage.delete_pods("jobmanager").await?;
    let is_reported = |job: &Value| error_of(job).contains("Its last known state is");
    let forgotten = stage.until(SESSION_JOB, JOB, "is reported as forgotten", is_reported).await?;
    let path = forgotten["status"]["jobStatus"]["upgradeSavepointPath"].as_str().unwrap_or_default();
    let trace = stage.trace(JOB)?;
    // Checkpoints are numbered on from the savepoint that the run began with, and the first run's last may be cut short.
    let number: usize = path.rsplit("chk-").next().unwrap_or_default().parse()?;
    let completed = trace.runs[0].snapshots.iter().filter(|count| **count <= trace.runs[1].restored);
    let mut counts = completed.chain(trace.runs[1..].iter().flat_map(|run| &run.snapshots));
    let count = counts.nth(number - 1).copied().unwrap_or_default();
    stage
        .upgrade_session_job(json!({"flinkConfiguration": {"drey.session-job.resume-forgotten": true}}), Count(count))
        .await
}
