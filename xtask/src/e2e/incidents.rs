//! Incidents whose cause is hard to find without Drey.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Count, Everything, Nothing};
use super::terminal::Terminal;
use crate::harness::{DEPLOYMENT, Stage, condition, counter_job, eventually, free_port, http_get, merge, without_ha};

pub(super) async fn failing_checkpoints_and_rewound_state_stay_visible(stage: &mut Stage) -> Result<()> {
    let (mut terminal, port) = (Terminal::new(stage)?, free_port()?);
    let reporter = "org.apache.flink.metrics.prometheus.PrometheusReporterFactory";
    let options = [
        ("drey.metrics.job.interval", "2 s"),
        ("kubernetes.operator.reconcile.interval", "2 s"),
        ("kubernetes.operator.metrics.reporter.prom.factory.class", reporter),
        ("kubernetes.operator.metrics.reporter.prom.port", &port.to_string()),
    ];
    let gauge = async |name: &str| {
        let (_, page) = http_get(port, "/metrics").await?;
        let line = page.lines().find(|line| line.contains(&format!("_Job_{name}{{")));
        anyhow::Ok(line.and_then(|line| line.rsplit(' ').next()?.parse::<f64>().ok()))
    };
    let mut spec = without_ha();
    merge(&mut spec, json!({"flinkConfiguration": {"execution.checkpointing.tolerable-failed-checkpoints": 1000}}));
    stage.start_operator(&options).await?;
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", spec)?)?;
    stage.next_run(0, Nothing).await?;
    let shows = async |stage: &Stage, name: &str, is_there: bool| {
        stage
            .until(DEPLOYMENT, JOB, &format!("has {name}: {is_there}"), |it| {
                condition(it, name).is_object() == is_there
            })
            .await
    };

    let id = stage.cluster.get(DEPLOYMENT, JOB).await?["status"]["jobStatus"]["jobId"].take();
    let directory = stage.volume().join("checkpoints").join(id.as_str().unwrap_or_default());
    fs::set_permissions(&directory, Permissions::from_mode(0o555))?;
    shows(stage, "CheckpointsFailing", true).await?;
    stage.event(JOB, "CheckpointsFailing").await?;
    terminal.run("drey why counter", 1, &["is in trouble", "Mkdirs failed to create file:/data/checkpoints/"])?;
    terminal.run("drey status", 0, &["Unhealthy", "Mkdirs failed"])?;
    ensure!(gauge("Checkpoints_FailedInARow").await? >= Some(3.0) && gauge("ShouldRun").await? == Some(1.0));
    fs::set_permissions(&directory, Permissions::from_mode(0o777))?;
    shows(stage, "CheckpointsFailing", false).await?;

    stage.upgrade(json!({"restartNonce": 1}), Everything).await?;
    let (path, count) = (stage.restore_path().await?, stage.trace(JOB)?.runs[1].restored);
    stage.delete_pods("jobmanager").await?;
    stage.next_run(2, Count(count)).await?;
    shows(stage, "StateRewound", true).await?;
    stage.start_operator(&options).await?;
    terminal.await_answer(stage, "drey why counter", 1, &["is in trouble", &path, "chk-*"]).await?;
    let is_shown = async || Ok((gauge("Rewound").await? == Some(1.0)).then_some(()));
    eventually("the metric shows the rewind", stage.patience, is_shown).await?;
    stage.edit(JOB, json!({"flinkConfiguration": {"drey.history.max-runs": 20}})).await?;
    stage.ready(JOB).await?;
    terminal.await_answer(stage, "drey why counter", 0, &["is fine"]).await?;
    terminal.finish()
}

pub(super) async fn task_managers_that_end_are_named(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let options = [("kubernetes.operator.reconcile.interval", "2 s")];
    stage.start_operator(&options).await?;
    // With no pod template, and so with no volume.
    let mut job = counter_job(JOB, &stage.flink, "stateless");
    job["spec"]["flinkConfiguration"] = json!({"env.java.opts.taskmanager": "-javaagent:/opt/agents/none.jar"});
    job["spec"]["job"]["args"] = json!([]);
    stage.cluster.apply(&job)?;
    // Flink makes the later pods, and Drey the first.
    let crash = ["counter-taskmanager-1-", "on the node", "exited with code 1", "none.jar", "TaskManagers have ended"];
    terminal.await_answer(stage, "drey why counter", 1, &crash).await?;
    terminal.run("drey status", 0, &["exited with code 1"])?;
    let warnings = stage.events().await?.into_iter().filter(|event| event["reason"] == "TaskManagerLost").count();
    ensure!(warnings == 1, "a crash loop has made {warnings} Events");

    let restarts = json!({"env.java.opts.taskmanager": null, "restart-strategy.type": "exponential-delay"});
    stage.edit(JOB, json!({ "flinkConfiguration": restarts })).await?;
    let healthy = stage.ready(JOB).await?;
    ensure!(condition(&healthy, "TaskManagerLost").is_null(), "the last run's losses are still reported");

    let says = async |stage: &Stage, words: &str| {
        let has_words =
            |it: &Value| condition(it, "TaskManagerLost")["message"].as_str().is_some_and(|it| it.contains(words));
        stage.until(DEPLOYMENT, JOB, words, has_words).await
    };
    stage.delete_pods("taskmanager").await?;
    says(stage, "was deleted while the job ran on it").await?;
    let replacement = eventually("the job runs again", stage.patience, async || {
        let pods = stage.cluster.list(ObjectKind::Pod, "component=taskmanager").await?;
        let is_new =
            |pod: &Value| pod["metadata"]["deletionTimestamp"].is_null() && pod["status"]["phase"] == "Running";
        Ok(pods.into_iter().find(is_new))
    });
    let name = replacement.await?["metadata"]["name"].take();
    let path = format!("{}/{}/eviction", stage.cluster.path(ObjectKind::Pod), name.as_str().unwrap_or_default());
    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
    stage.cluster.request(http::Method::POST, &path, &eviction).await?;
    says(stage, "was evicted (EvictionByEvictionAPI)").await?;

    stage.start_operator(&options).await?;
    stage.ready(JOB).await?;
    terminal.run("drey why counter || true", 0, &["was evicted"])?;
    terminal.finish()
}

pub(super) async fn rollback_says_that_it_comes_and_why_it_came(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let options = json!({
        "kubernetes.operator.deployment.rollback.enabled": true,
        "kubernetes.operator.deployment.readiness.timeout": "90 s",
    });
    stage.deploy("savepoint", json!({ "flinkConfiguration": options })).await?;
    stage.edit(JOB, json!({"flinkConfiguration": {"env.java.opts.taskmanager": "-javaagent:/none.jar"}})).await?;
    terminal
        .await_answer(stage, "drey why counter", 1, &["exited with code 1", "Drey rolls back to the last stable"])
        .await?;
    stage.event(JOB, "RollbackAhead").await?;
    stage.next_run_of(JOB, 1, Everything).await?;
    stage.with_error(JOB, "the last stable one runs").await?;
    stage.start_operator(&[]).await?;
    terminal.await_answer(stage, "drey why counter", 1, &["Its error was: The TaskManager", "none.jar"]).await?;
    let run = terminal.run("drey history counter 3", 0, &["env.java.opts.taskmanager"])?;
    ensure!(!run.contains("upgradeMode"), "the history has a mode that nobody wrote");
    ensure!(stage.event(JOB, "Rollback").await?["type"] == "Warning");

    // A `main` that throws is rolled back at once. Its own error is the last of a long trace.
    let job = json!({"args": ["/data/counter.trace", "throw"]});
    stage.edit(JOB, json!({"flinkConfiguration": {"env.java.opts.taskmanager": null}, "job": job})).await?;
    stage.next_run_of(JOB, 2, Everything).await?;
    terminal.await_answer(stage, "drey why counter", 1, &["Its error was", "main was asked to throw"]).await?;
    let has_root_cause =
        |event: &Value| event["message"].as_str().is_some_and(|it| it.contains("main was asked to throw"));
    let exceptions = stage.events().await?.into_iter().filter(|event| event["reason"] == "JobException");
    ensure!(exceptions.into_iter().any(|event| has_root_cause(&event)), "no JobException has the root cause");

    let id = stage.cluster.get(DEPLOYMENT, JOB).await?["status"]["jobStatus"]["jobId"].take();
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    let hint = stage.event(JOB, "StateLeftBehind").await?["message"].to_string();
    ensure!(hint.contains(&format!("/data/checkpoints/{}/chk-*", id.as_str().unwrap_or_default())), hint);
    terminal.finish()
}

pub(super) async fn missing_service_account_has_advice(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    stage.start_operator(&[]).await?;
    let job = stage.manifest(JOB, "savepoint", json!({"serviceAccount": "nobody"}))?;
    terminal.save(&job, json!({}))?;
    terminal.run("drey plan -f job.yaml", 0, &["spec.serviceAccount", "job-rbac.yaml"])?;
    stage.cluster.apply(&job)?;
    terminal
        .await_answer(stage, "drey why counter", 1, &["serviceaccount \"nobody\" not found", "job-rbac.yaml"])
        .await?;
    terminal.finish()
}
