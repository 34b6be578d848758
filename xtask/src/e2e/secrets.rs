//! `${secret:NAME/KEY}`: the job gets each value as it is, and nothing else shows one.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint, Nothing};
use super::sessions::JAR_OPTIONS;
use super::warm::warm;
use crate::harness::{Stage, merge, session_job};

/// Each secret has this in it, which no escape would change.
const CANARY: &str = "hunter2";
pub(super) const HOSTILE: &str = " hunter2 'a' \"b\" #c; $d $(e) ${secret:db/x} \\f: [g]\r\n-- é 🐿\n";

impl Stage {
    /// Replaces the Secret `db`.
    pub(super) fn set_secret(&self, data: &Value) -> Result<()> {
        self.cluster
            .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "stringData": data}))
    }

    /// In any object but a Secret, in Drey's log, or in the logs of the pods that `selector` picks.
    pub(super) fn check_no_secret_shows(&self, selector: &str) -> Result<()> {
        let kinds = "flinkdeployments,flinksessionjobs,configmaps,deployments,pods,events";
        let logs = ["logs", "--all-containers", "--tail=-1", "--selector", selector];
        for (place, text) in [
            ("an object", self.cluster.kubectl(&["get", kinds, "-o", "json"])?),
            ("a pod's log", self.cluster.kubectl(&logs)?),
            ("Drey's log", self.log()),
            (
                "a command line",
                self.cluster.kubectl(&[
                    "exec",
                    &format!("deployment/{JOB}"),
                    "--",
                    "sh",
                    "-c",
                    "cat /proc/*/cmdline",
                ])?,
            ),
        ] {
            ensure!(!text.is_empty(), "{place} is empty");
            let shown = text.lines().find(|line| line.contains(CANARY));
            ensure!(shown.is_none(), "{place} has a secret: {shown:?}");
        }
        Ok(())
    }

    fn check_witnesses(&self, readers: &[&str], expected: &str) -> Result<()> {
        for reader in readers {
            let file = self.volume().join(format!("{reader}.witness"));
            let seen = std::fs::read_to_string(&file)?;
            ensure!(seen == expected, "the {reader} has {seen:?}, and not {expected:?}");
            std::fs::remove_file(file)?;
        }
        self.check_no_secret_shows(&format!("app={JOB}"))
    }
}

const READERS: [&str; 3] = ["argument", "main", "task"];

/// The text has a reference, and the escape for one.
fn using(key: &str) -> Value {
    let text = format!("<${{secret:db/{key}}}|$${{secret:db/{key}}}>");
    json!({
        "flinkConfiguration": {"lab.password": text},
        "job": {"entryClass": "Counter", "args": [format!("/data/{JOB}.trace"), "witness", text]},
    })
}

fn filled(key: &str, value: &str) -> String {
    format!("<{value}|${{secret:db/{key}}}>")
}

pub(super) async fn secrets_reach_a_native_job(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[]).await?;
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", warm(using("first")))?)?;
    stage.with_error(JOB, "The Secret db does not exist, or has no key first").await?;
    stage.set_secret(&json!({"first": HOSTILE}))?;
    stage.delete_pods("jobmanager").await?;
    stage.next_run_of(JOB, 0, Nothing).await?;
    stage.check_witnesses(&READERS, &filled("first", HOSTILE))?;

    stage.edit(JOB, using("second")).await?;
    stage.with_error(JOB, "has no key second").await?;
    ensure!(stage.trace(JOB)?.runs.len() == 1, "the job has been restarted");
    stage.set_secret(&json!({"second": "hunter2-b"}))?;
    stage.cluster.kubectl(&["delete", "pod", &format!("{JOB}-trial")])?;
    stage.next_run(1, Everything).await?;
    stage.check_it_started_warm(JOB).await?;
    stage.check_witnesses(&READERS, &filled("second", "hunter2-b"))?;

    // Flink itself makes this TaskManager, which reads the Secret anew.
    stage.set_secret(&json!({"second": HOSTILE}))?;
    stage.delete_pods("taskmanager").await?;
    stage.next_run(2, LastCheckpoint).await?;
    stage.check_witnesses(&["task"], &filled("second", HOSTILE))
}

pub(super) async fn secrets_reach_a_standalone_job(stage: &mut Stage) -> Result<()> {
    stage.set_secret(&json!({"first": HOSTILE}))?;
    let mut spec = using("first");
    merge(&mut spec, json!({"mode": "standalone"}));
    stage.deploy("last-state", spec).await?;
    stage.check_witnesses(&READERS, &filled("first", HOSTILE))?;
    stage.set_secret(&json!({"first": "hunter2-b"}))?;
    stage.upgrade(json!({"restartNonce": 1}), LastCheckpoint).await?;
    stage.check_witnesses(&READERS, &filled("first", "hunter2-b"))
}

pub(super) async fn secrets_reach_a_session_cluster(stage: &mut Stage) -> Result<()> {
    stage.set_secret(&json!({"first": HOSTILE}))?;
    let jars = stage.serve_jar().await?;
    stage.start_operator(&JAR_OPTIONS).await?;
    let mut spec = using("first");
    spec["job"] = Value::Null;
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", spec)?)?;
    let mut job = session_job("job", JOB, &format!("{}/counter.jar", jars.url));
    job["spec"]["job"]["args"] = json!(["/data/job.trace", "witness"]);
    stage.cluster.apply(&job)?;
    stage.next_run_of("job", 0, Nothing).await?;
    stage.check_witnesses(&READERS[1..], &filled("first", HOSTILE))
}
