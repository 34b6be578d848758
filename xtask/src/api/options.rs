//! Namespaces, selectors and reloads.

use anyhow::{Result, ensure};
use serde_json::json;

use super::fixtures::{Flink, JOB, job};
use crate::harness::{DEPLOYMENT, Operator, Stage};

pub(super) async fn namespaces_follow_a_reload(stage: &mut Stage) -> Result<()> {
    let (_flink, namespace) = (Flink::start(stage).await?, &*stage.cluster.namespace);
    let options = [
        ("kubernetes.operator.dynamic.namespaces.enabled", "true"),
        ("kubernetes.operator.dynamic.config.check.interval", "200 ms"),
        ("kubernetes.operator.reconcile.intervall", "1 s"),
    ];
    let operator = Operator::start(stage.kubeconfig.path(), "elsewhere", &options).await?;
    operator.logs("the nearest is `kubernetes.operator.reconcile.interval`").await?;
    stage.cluster.create(DEPLOYMENT, &job(JOB, json!({}))).await?;

    operator
        .rewrite_options(namespace, &[&options[..], &[("kubernetes.operator.reconcile.interval", "soon")]].concat())?;
    operator.logs("Keeping the old options").await?;
    ensure!(stage.cluster.get(DEPLOYMENT, JOB).await?["status"].is_null(), "a bad file took effect");
    operator.rewrite_options(namespace, &options)?;
    stage.ready(JOB).await.map(drop)
}

/// Two installations share a cluster, each with its own Lease, and a resource moves from one to the other.
pub(super) async fn label_selector_hands_over_without_a_restart(stage: &mut Stage) -> Result<()> {
    let flink = Flink::start(stage).await?;
    let namespace = &stage.cluster.namespace;
    let installation = async |shard, selector| {
        let lease = format!("{namespace}-{shard}");
        let options =
            [&super::leadership::election(&lease)[..], &[("kubernetes.operator.label.selector", selector)]].concat();
        Operator::start(stage.kubeconfig.path(), namespace, &options).await
    };
    let (first, second) = (installation("a", "shard!=b").await?, installation("b", "shard=b").await?);
    stage.run_job(JOB, json!({})).await?;
    let (pods, submits) = (stage.pods(JOB).await?, |operator: &Operator| operator.log().matches("| SUBMIT ").count());

    stage.cluster.patch(DEPLOYMENT, JOB, &json!({"metadata": {"labels": {"shard": "b"}}})).await?;
    stage.edit(JOB, json!({"flinkConfiguration": {"drey.upgrade.preflight.enabled": "false"}})).await?;
    ensure!(stage.ready(JOB).await.is_ok() && stage.pods(JOB).await? == pods, "the move restarted the job");
    stage.restart(JOB).await?;
    ensure!((submits(&first), submits(&second)) == (1, 1) && matches!(flink.starts(JOB)[..], [None, Some(_)]));
    Ok(())
}
