//! The fleet's namespaces, their operator, and what people do in them.

use std::process::Command;

use anyhow::Result;
use drey_flink::Program;
use serde_json::{Value, json};

use crate::e2e::sessions::JAR_OPTIONS;
use crate::harness::{Operator, Stage};
use crate::shell;

const SCRIPT: &str = "\
CREATE TABLE orders (region INT, amount INT) WITH (
  'connector' = 'datagen', 'rows-per-second' = '5', 'fields.region.min' = '1', 'fields.region.max' = '8');
CREATE TABLE revenue (region INT, total BIGINT) WITH ('connector' = 'blackhole');

INSERT INTO revenue
SELECT region, SUM(CAST(amount AS BIGINT)) FROM orders GROUP BY region;
";

pub(crate) struct Teams {
    pub(crate) payments: Stage,
    pub(crate) analytics: Stage,
    pub(crate) logistics: Stage,
    operator: Operator,
}

impl Teams {
    pub(crate) async fn start(flink: &str) -> Result<Self> {
        let payments = Stage::in_namespace(flink, "payments").await?;
        let analytics = Stage::in_namespace(flink, "analytics").await?;
        let logistics = Stage::in_namespace(flink, "logistics").await?;
        let options = [&JAR_OPTIONS[..], &[("kubernetes.operator.reconcile.interval", "5 s")]].concat();
        let operator = Operator::start(payments.kubeconfig.path(), "payments,analytics,logistics", &options).await?;
        Ok(Self { payments, analytics, logistics, operator })
    }

    pub(crate) async fn clear(self) -> Result<()> {
        drop(self.operator);
        tokio::try_join!(self.payments.clear(), self.analytics.clear(), self.logistics.clear()).map(drop)
    }
}

pub(super) fn sql() -> Value {
    json!({"job": {"jarURI": null, "entryClass": Program::SQL_DRIVER, "args": ["--script", SCRIPT]}})
}

/// Flink cannot divide this up.
pub(super) fn too_little_memory() -> Value {
    json!({"taskManager": {"resource": {"memory": "100m"}}})
}

/// Runs a command of Drey's to its end.
pub(super) async fn drey(stage: &Stage, line: &str) -> Result<()> {
    let mut command = Command::new(shell::drey()?);
    command.args(line.split(' ')).args(["-n", &stage.cluster.namespace]).env("KUBECONFIG", stage.cluster.kubeconfig());
    tokio::task::spawn_blocking(move || shell::output(&mut command, "").map(drop)).await?
}
