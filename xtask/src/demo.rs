//! `cargo xtask demo`. It runs the same way on the local cluster and on a given one.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::harness::{Cluster, Operator, Trace, counter_job, merge};
use crate::{lab, shell};

pub(crate) const FLINK: &str = "1.20.3";
const NAMESPACE: &str = "drey-demo";

fn jar() -> Result<PathBuf> {
    Ok(shell::build_dir()?.join("counter.jar"))
}

pub(crate) fn prepare() -> Result<()> {
    lab::require_job_tools()?;
    shell::build_drey()
}

pub(crate) async fn run(kubeconfig: Option<PathBuf>) -> Result<()> {
    shell::require("kubectl", "it to talk to the cluster")?;
    shell::run(lab::script().args(["job", FLINK]).arg(jar()?))?;
    let is_given = kubeconfig.is_some();
    let cluster = Cluster::connect(kubeconfig, NAMESPACE).await?;

    shell::stage(&format!("Starting Drey, for the namespace {NAMESPACE}"));
    if cluster.kubectl(&["get", "crd", "flinkdeployments.flink.apache.org"]).is_err() {
        cluster.install_crds(None)?;
    }
    cluster.create_namespace().await.with_context(|| {
        format!("cannot create the namespace {NAMESPACE}; delete it if it is left from an earlier demo")
    })?;
    // This machine is not on the network of a cluster that was given.
    let route = if is_given { "api-server" } else { "service" };
    let operator = Operator::start(cluster.kubeconfig(), NAMESPACE, &[("drey.flink.route", route)]).await;

    let outcome = match &operator {
        Ok(_) => tokio::select! {
            outcome = show_upgrades(&cluster) => outcome,
            _ = tokio::signal::ctrl_c() => Err(anyhow::anyhow!("interrupted")),
        },
        Err(error) => Err(anyhow::anyhow!("{error:#}")),
    };
    shell::stage("Cleaning up");
    let removed = cluster.kubectl(&["delete", "flinkdeployments", "--all", "--timeout=2m"]);
    cluster.kubectl(&["delete", "namespace", NAMESPACE, "--timeout=2m"])?;
    outcome.and(removed.map(drop))
}

async fn show_upgrades(cluster: &Cluster) -> Result<()> {
    shell::stage("Deploying a job that counts records in its state");
    cluster.kubectl(&["create", "configmap", "counter-jar", &format!("--from-file={}", jar()?.display())])?;
    let node =
        cluster.kubectl(&["get", "nodes", "-o", r"jsonpath={.items[-1:].metadata.labels.kubernetes\.io/hostname}"])?;
    cluster.apply(&manifest(&node))?;
    wait_until_ready(cluster)?;
    tokio::time::sleep(Duration::from_secs(5)).await;

    shell::stage("Upgrading it cold, with a savepoint");
    let cold = upgrade(cluster, &json!({"taskManager": {"resource": {"memory": "1100m"}}})).await?;
    shell::stage("Upgrading it warm: the new pods boot while the old job runs");
    let warm =
        json!({"taskManager": {"resource": {"memory": "1200m"}}, "flinkConfiguration": {"drey.upgrade.warm": "true"}});
    let warm = upgrade(cluster, &warm).await?;

    shell::stage("How long the job processed no record");
    println!("    Cold: {:.1} s", cold.as_secs_f64());
    println!("    Warm: {:.1} s", warm.as_secs_f64());
    Ok(())
}

/// Gives the downtime, as the job itself has recorded it.
async fn upgrade(cluster: &Cluster, spec: &Value) -> Result<Duration> {
    let patch = json!({ "spec": spec }).to_string();
    say_and_run(cluster, &["patch", "flinkdeployment/counter", "--type=merge", "-p", &patch])?;
    wait_until_ready(cluster)?;
    tokio::time::sleep(Duration::from_secs(1)).await;

    let trace = Trace::parse(&cluster.kubectl(&["exec", "deployment/counter", "--", "cat", "/data/counter.trace"])?)?;
    let [.., old, new] = &trace.runs[..] else { bail!("the job ran only once") };
    println!("    The old run stopped at count {}.", old.last_count);
    println!("    The new run started at count {}.", new.restored);
    ensure!(new.restored > 0 && new.restored == old.last_count, "the count did not carry over");
    trace.downtime().context("the job ran only once")
}

/// Checkpoints go to a directory of one node, which any cluster has.
fn manifest(node: &str) -> Value {
    let mut job = counter_job("counter", FLINK, "savepoint");
    let data = json!({"name": "data", "mountPath": "/data"});
    let pod = json!({
        "nodeSelector": {"kubernetes.io/hostname": node},
        "initContainers": [{
            "name": "open-storage",
            "image": job["spec"]["image"],
            "command": ["chmod", "777", "/data"],
            "securityContext": {"runAsUser": 0},
            "volumeMounts": [data],
        }],
        "containers": [{"name": "flink-main-container", "volumeMounts": [data, {"name": "jar", "mountPath": "/job"}]}],
        "volumes": [
            {"name": "data", "hostPath": {"path": format!("/var/lib/drey-demo/{}", fastrand::u32(..)), "type": "DirectoryOrCreate"}},
            {"name": "jar", "configMap": {"name": "counter-jar"}},
        ],
    });
    let spec = json!({
        "job": {"jarURI": "local:///job/counter.jar"},

        "podTemplate": {"spec": pod},
    });
    merge(&mut job["spec"], spec);
    job
}

fn wait_until_ready(cluster: &Cluster) -> Result<()> {
    say_and_run(cluster, &["wait", "flinkdeployment/counter", "--for=condition=Ready", "--timeout=5m"])?;
    say_and_run(cluster, &["get", "flinkdeployments"])
}

fn say_and_run(cluster: &Cluster, args: &[&str]) -> Result<()> {
    println!("    $ kubectl {}", args.join(" "));
    cluster.kubectl(args)?.lines().for_each(|line| println!("    {line}"));
    Ok(())
}
