//! `drey migrate check`, with only the rights that the manual lists. None of them lets it write.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::accounts::account;
use crate::harness::Cluster;
use crate::shell;

/// Fails unless each job and cluster gets `verdict`, and the exit code matches. Gives the reason.
pub(super) fn expect(cluster: &Cluster, options: &[(&str, &str)], verdict: &str) -> Result<String> {
    let lines: Vec<_> = options.iter().map(|(key, value)| format!("{key}: {value}")).collect();
    cluster.apply(&json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "flink-operator-config"},
        "data": {"flink-conf.yaml": lines.join("\n")},
    }))?;
    let read =
        |group, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["get", "list"]});
    let rules = json!([
        read("flink.apache.org", &["*"]),
        read("apps", &["deployments"]),
        read("", &["configmaps", "events", "pods", "pods/log", "services/proxy"]),
    ]);
    let output = Command::new(shell::drey()?)
        .args(["migrate", "check", "--output=json", "--request-timeout=1m", "--namespace", &cluster.namespace])
        .arg("--kubeconfig")
        .arg(account(cluster, "reader", &rules)?.path())
        .output()?;
    let report: Value = serde_json::from_slice(&output.stdout)
        .with_context(|| format!("`migrate check` failed: {}", String::from_utf8_lossy(&output.stderr)))?;
    ensure!(!report["findings"].to_string().contains("age is unknown"), "the CRDs' schemas were not read: {report}");
    let rows = report["resources"].as_array().into_iter().flatten();
    let of_jobs: Vec<_> = rows.filter(|row| !row["resource"].to_string().contains("snapshot/")).collect();
    let is_right = !of_jobs.is_empty() && of_jobs.iter().all(|row| row["verdict"] == verdict);
    ensure!(
        is_right && output.status.code() == Some((verdict == "restart").into()),
        "`migrate check` should say {verdict}, and ended with {}: {report}",
        output.status
    );
    Ok(of_jobs[0]["reason"].as_str().unwrap_or_default().into())
}
