//! Airflow's Flink provider, from PyPI.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fixtures::JOB;
use crate::e2e::Restored;
use crate::harness::{DEPLOYMENT, Stage};
use crate::shell;

const PACKAGES: [&str; 2] = ["apache-airflow==3.3.2", "apache-airflow-providers-apache-flink==1.9.1"];

fn environment() -> PathBuf {
    shell::root().join("target/airflow")
}

pub(super) fn install() -> Result<()> {
    shell::stage("Installing Airflow");
    shell::run(Command::new("python3").args(["-m", "venv"]).arg(environment()))?;
    shell::run(Command::new(environment().join("bin/pip")).args(["install", "--quiet", "--no-compile"]).args(PACKAGES))
}

fn submit_and_wait(stage: &Stage, name: &str, manifest: &Value) -> Result<String> {
    let home = tempfile::tempdir()?;
    let connection = json!({"conn_type": "kubernetes", "extra": {"kube_config_path": stage.cluster.kubeconfig()}});
    let mut python = Command::new(environment().join("bin/python"));
    python
        .arg(shell::root().join("xtask/src/clients/airflow_tasks.py"))
        .args([&stage.cluster.namespace, name])
        .env("AIRFLOW_HOME", home.path())
        .env("AIRFLOW_CONN_KUBERNETES_DEFAULT", connection.to_string());
    shell::output(&mut python, &manifest.to_string())
}

pub(super) async fn airflow_submits_and_senses(stage: &mut Stage) -> Result<()> {
    stage.start_operator(&[]).await?;
    let broken = stage.manifest("broken", "stateless", json!({"image": "localhost/absent:1"}))?;
    let failure =
        submit_and_wait(stage, "broken", &broken).map_or_else(|error| error.to_string(), |_| "success".into());
    ensure!(failure.contains("Flink application failed with state: ERROR"), "the sensor of a bad image gave {failure}");
    stage.cluster.delete(DEPLOYMENT, "broken").await?;

    submit_and_wait(stage, JOB, &stage.manifest(JOB, "stateless", json!({}))?)?;
    let status = stage.cluster.get(DEPLOYMENT, JOB).await?["status"].take();
    ensure!(status["jobManagerDeploymentStatus"] == "READY", "the sensor ended early: {status}");
    stage.next_run_of(JOB, 0, Restored::Nothing).await.map(drop)
}
