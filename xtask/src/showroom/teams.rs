//! The fleet's namespaces, their operator, and what people do in them.

use std::process::Command;

use anyhow::Result;
use drey_flink::Program;
use futures_util::future::try_join_all;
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
    /// It has what the page finds the operator by.
    pub(crate) platform: Stage,
    operator: Operator,
}

impl Teams {
    pub(crate) async fn start(flink: &str) -> Result<Self> {
        let payments = Stage::in_namespace(flink, "payments").await?;
        let analytics = Stage::in_namespace(flink, "analytics").await?;
        let logistics = Stage::in_namespace(flink, "logistics").await?;
        let options = [&JAR_OPTIONS[..], &[("kubernetes.operator.reconcile.interval", "5 s")]].concat();
        let operator = Operator::start(payments.kubeconfig.path(), "payments,analytics,logistics", &options).await?;
        let platform = Stage::in_namespace(flink, "platform").await?;
        platform.cluster.apply(&nameplate())?;
        Ok(Self { payments, analytics, logistics, platform, operator })
    }

    pub(crate) async fn clear(self) -> Result<()> {
        drop(self.operator);
        self.platform.cluster.kubectl_with(&["delete", "-f", "-"], &nameplate().to_string())?;
        try_join_all([self.payments, self.analytics, self.logistics, self.platform].map(Stage::clear)).await.map(drop)
    }
}

/// The chart's ConfigMap, and a Deployment that mounts it and only sleeps. The operator itself runs outside the cluster.
fn nameplate() -> Value {
    let (options, labels) = (json!({"name": "flink-operator-config"}), json!({"app": "drey"}));
    let file = JAR_OPTIONS.map(|(key, value)| format!("{key}: {value}\n")).concat();
    let pod = json!({
        "containers": [{"name": "drey", "image": "busybox:1.35.0", "command": ["sleep", "2147483647"]}],
        "volumes": [{"name": "options", "configMap": options}],
        "terminationGracePeriodSeconds": 0,
    });
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": options, "data": {"flink-conf.yaml": file}},
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "drey"}, "spec": spec},
    ]})
}

pub(super) fn sql() -> Value {
    json!({"job": {"jarURI": null, "entryClass": Program::SQL_DRIVER, "args": ["--script", SCRIPT]}})
}

/// Flink cannot divide this up.
pub(super) fn too_little_memory() -> Value {
    json!({"taskManager": {"resource": {"memory": "100m"}}})
}

/// By `kubectl`, which the history then names as the editor.
pub(super) fn edit(stage: &Stage, name: &str, spec: &Value) -> Result<()> {
    let patch = json!({ "spec": spec }).to_string();
    stage.cluster.kubectl(&["patch", "flinkdeployment", name, "--type=merge", "-p", &patch]).map(drop)
}

/// Runs a command of Drey's to its end.
pub(super) async fn drey(stage: &Stage, line: &str) -> Result<()> {
    let mut command = Command::new(shell::drey()?);
    command.args(line.split(' ')).args(["-n", &stage.cluster.namespace]).env("KUBECONFIG", stage.cluster.kubeconfig());
    tokio::task::spawn_blocking(move || shell::output(&mut command, "").map(drop)).await?
}
