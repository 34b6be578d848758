//! The ConfigMap in which the operator keeps a job's history.

use anyhow::{Result, ensure};
use drey_core::history::{Cause, History};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{JOB, settings};
use crate::harness::{DEPLOYMENT, Stage};

const MAP: &str = "drey-history-flinkdep-job";

impl Stage {
    pub(super) async fn history_has(&self, causes: &[Cause]) -> Result<Value> {
        let has_them = |map: &Value| {
            let runs = History::from_config_map(map.to_string().as_bytes()).map(|(it, _)| it.runs).unwrap_or_default();
            runs.iter().filter(|run| run.running_since.is_some()).map(|run| &run.cause).eq(causes)
        };
        self.until(ObjectKind::ConfigMap, MAP, &format!("has the runs {causes:?}"), has_them).await
    }
}

pub(super) async fn history_outlives_the_operator_and_goes_with_its_resource(stage: &mut Stage) -> Result<()> {
    let options = [("drey.history.max-runs", "2")];
    let _flink = stage.begin(&options).await?;
    stage.run_job(JOB, settings(json!({"db.password": "hunter2"}))).await?;
    stage.history_has(&[Cause::Creation]).await?;
    stage.start_operator(&options).await?;
    stage.restart(JOB).await?;
    stage.history_has(&[Cause::Creation, Cause::Restart]).await?;
    stage.edit(JOB, settings(json!({"db.password": "hunter3"}))).await?;
    let map = stage.history_has(&[Cause::Restart, Cause::Edit]).await?;
    ensure!(!map.to_string().contains("hunter"), "the history has a secret: {map}");
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    stage.gone(ObjectKind::ConfigMap, MAP).await
}

pub(super) async fn history_spares_a_config_map_of_the_users(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    let own = stage.cluster.create(ObjectKind::ConfigMap, &json!({"metadata": {"name": MAP}})).await?;
    stage.run_job(JOB, json!({})).await?;
    stage.operator()?.logs("No history is kept").await?;
    ensure!(stage.cluster.get(ObjectKind::ConfigMap, MAP).await? == own, "the user's ConfigMap was changed");
    Ok(())
}
