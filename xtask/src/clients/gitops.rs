//! What a pipeline and Argo CD see of one job, from its creation to its deletion.

use std::fmt::Write;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fixtures::JOB;
use crate::e2e::Restored::{Everything, Nothing};
use crate::harness::{DEPLOYMENT, Stage};
use crate::shell;

pub(super) async fn kubectl_wait_and_argo_cd(stage: &mut Stage) -> Result<()> {
    let spec = json!({"flinkConfiguration": {"restart-strategy.type": "none"}});
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", spec)?)?;
    looks(stage, "Progressing").await?;
    stage.start_operator(&[]).await?;
    wait(stage, "condition=Ready", "5m")?;
    looks(stage, "Healthy").await?;
    stage.next_run_of(JOB, 0, Nothing).await?;

    // Until an operator sees the edit, `Ready` is true, but of the generation before.
    let old_job = job_id(stage).await?;
    stage.kill_operator();
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    ensure!(wait(stage, "condition=Ready", "2s").is_err(), "`kubectl wait` took the old job for the new one");
    looks(stage, "Progressing").await?;
    stage.start_operator(&[]).await?;
    wait(stage, "condition=Ready", "5m")?;
    ensure!(job_id(stage).await? != old_job, "`kubectl wait` returned before the upgrade");
    looks(stage, "Healthy").await?;
    stage.next_run_of(JOB, 1, Everything).await?;

    stage.edit(JOB, json!({"job": {"parallelism": 0}})).await?;
    wait(stage, "condition=Stalled", "1m")?;
    looks(stage, "Degraded").await?;
    stage.edit(JOB, json!({"job": {"parallelism": 1}})).await?;
    wait(stage, "condition=Ready", "1m")?;

    stage.delete_pods("taskmanager").await?;
    wait(stage, "jsonpath={.status.jobStatus.state}=FAILED", "5m")?;
    looks(stage, "Degraded").await?;

    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    wait(stage, "jsonpath={.status.lifecycleState}=SUSPENDED", "5m")?;
    looks(stage, "Suspended").await?;
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    wait(stage, "delete", "2m")
}

fn wait(stage: &Stage, what: &str, limit: &str) -> Result<()> {
    stage.cluster.kubectl(&["wait", "flinkdeployment", JOB, "--for", what, "--timeout", limit]).map(drop)
}

async fn job_id(stage: &Stage) -> Result<Value> {
    Ok(stage.cluster.get(DEPLOYMENT, JOB).await?["status"]["jobStatus"]["jobId"].take())
}

/// What Argo CD's health check says of the job now.
async fn looks(stage: &Stage, expected: &str) -> Result<()> {
    let resource = stage.cluster.get(DEPLOYMENT, JOB).await?;
    let program = format!(
        "local health = dofile('xtask/src/clients/argocd.lua')({}) print(health.status, health.message)",
        lua(&resource)
    );
    let verdict = shell::output(Command::new("lua5.1").arg("-").current_dir(shell::root()), &program)?;
    ensure!(verdict.starts_with(expected), "Argo CD would show {verdict}, not {expected}, for {}", resource["status"]);
    Ok(())
}

fn lua(value: &Value) -> String {
    let text = |text: &str| {
        let escaped = text.bytes().fold(String::new(), |mut escaped, byte| {
            let _ = write!(escaped, "\\{byte:03}");
            escaped
        });
        format!("'{escaped}'")
    };
    let table = |fields: Vec<String>| format!("{{{}}}", fields.join(","));
    match value {
        Value::Null => "nil".into(),
        Value::Bool(_) | Value::Number(_) => value.to_string(),
        Value::String(string) => text(string),
        Value::Array(items) => table(items.iter().map(lua).collect()),
        Value::Object(fields) => {
            table(fields.iter().map(|(key, value)| format!("[{}]={}", text(key), lua(value))).collect())
        }
    }
}
