//! A session cluster and its job.

use anyhow::{Result, ensure};
use axum::Router;
use axum::routing::get;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::relay::{BOTH_WAYS, Relay, Who, restart};
use crate::e2e::Restored::{self, Everything, LastCheckpoint, Nothing};
use crate::harness::{self, DEPLOYMENT, SESSION_JOB, Server, Stage};
use crate::{lab, shell};

const CLUSTER: &str = "session";

pub(super) async fn session_job(stage: &mut Stage) -> Result<()> {
    let jars = serve_jar(&stage.flink).await?;
    let mut relay = Relay::new(stage, &[])?;
    relay.start(Who::Java).await?;
    // From cached statistics, the Java operator may restore a checkpoint that Flink has deleted.
    let options =
        json!({"resourcemanager.taskmanager-timeout": 3_600_000, "rest.cache.checkpoint-statistics.timeout": "1 ms"});
    let cluster = json!({"job": null, "flinkConfiguration": options});
    relay.cluster.apply(&relay.manifest(CLUSTER, "savepoint", cluster)?)?;
    relay.in_state(CLUSTER, "STABLE").await?;
    relay.cluster.apply(&harness::session_job(JOB, CLUSTER, &format!("{}/counter.jar", jars.url)))?;
    runs_on(&relay, 0, Nothing).await?;
    let pods = relay.pods(CLUSTER).await?;

    for who in BOTH_WAYS {
        relay.hand_to(who, CLUSTER).await?;
        for (mode, expected) in [("savepoint", Everything), ("last-state", LastCheckpoint)] {
            let runs = edit(&relay, restart(mode)).await?;
            runs_on(&relay, runs, expected).await?;
        }
    }
    for who in BOTH_WAYS {
        edit(&relay, json!({"job": {"upgradeMode": "savepoint", "state": "suspended"}})).await?;
        relay.until(SESSION_JOB, JOB, "is suspended", |job| job["status"]["lifecycleState"] == "SUSPENDED").await?;
        relay.hand_to(who, CLUSTER).await?;
        let runs = edit(&relay, json!({"job": {"state": "running"}})).await?;
        runs_on(&relay, runs, Everything).await?;
    }
    // The next job's id is stored, and Flink may or may not have heard of it.
    for who in BOTH_WAYS {
        let old = relay.cluster.get(SESSION_JOB, JOB).await?["status"]["jobStatus"]["jobId"].take();
        let runs = edit(&relay, restart("savepoint")).await?;
        let has_next_id = |job: &Value| job["status"]["jobStatus"].get("jobId").is_some_and(|id| *id != old);
        relay.kill_when(who.other(), (SESSION_JOB, JOB), has_next_id).await?;
        relay.start(who).await?;
        runs_on(&relay, runs, Everything).await?;
        relay.tell(&format!("{who:?} went on from where the job was being submitted"));
    }
    ensure!(relay.pods(CLUSTER).await? == pods, "the session cluster was restarted");

    relay.hand_to(Who::Drey, CLUSTER).await?;
    for (kind, name) in [(SESSION_JOB, JOB), (DEPLOYMENT, CLUSTER)] {
        relay.cluster.delete(kind, name).await?;
        relay.gone(kind, name).await?;
    }
    Ok(())
}

async fn serve_jar(flink: &str) -> Result<Server> {
    let directory = tempfile::tempdir()?;
    let file = directory.path().join("counter.jar");
    shell::output(lab::script().args(["job", flink]).arg(&file), "")?;
    let jar = std::fs::read(file)?;
    Server::start(Router::new().route("/counter.jar", get(async move || jar))).await
}

/// Gives the number of runs before the edit.
async fn edit(relay: &Relay<'_>, spec: Value) -> Result<usize> {
    let runs = relay.runs()?;
    relay.cluster.patch(SESSION_JOB, JOB, &json!({ "spec": spec })).await?;
    Ok(runs)
}

async fn runs_on(relay: &Relay<'_>, earlier_runs: usize, expected: Restored) -> Result<()> {
    relay.next_run_of(JOB, earlier_runs, expected).await?;
    relay.job_runs(JOB).await?;
    relay.tell(&format!("run {} restored {expected:?}", earlier_runs + 1));
    Ok(())
}
