//! Real jobs under an installed operator.

use std::collections::BTreeSet;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::issuer::{self, Issued};
use super::release::{OPERATOR, Release, prepared};
use crate::e2e::Restored;
use crate::harness::{DEPLOYMENT, SESSION_JOB, Stage, condition, eventually, session_job};
use crate::shell;

pub(super) const JOB: &str = "counter";

pub(super) async fn start_job(stage: &Stage) -> Result<()> {
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", json!({}))?)?;
    stage.next_run_of(JOB, 0, Restored::Nothing).await?;
    stage.in_state(JOB, "STABLE").await.map(drop)
}

/// `earlier_runs` also shows that nothing else has restarted the job.
async fn upgrade_job(stage: &Stage, earlier_runs: usize) -> Result<()> {
    stage.edit(JOB, json!({"restartNonce": earlier_runs})).await?;
    stage.next_run_of(JOB, earlier_runs, Restored::Everything).await?;
    stage.in_state(JOB, "STABLE").await.map(drop)
}

pub(super) async fn cluster_wide_install(stage: &mut Stage) -> Result<()> {
    let release = Release::new(stage)?;
    // The harness has made these, and here they are the chart's to make.
    stage.cluster.kubectl(&[
        "delete",
        "clusterrole/flink-operator",
        "clusterrolebinding/flink-operator-role-binding",
    ])?;
    stage.cluster.kubectl(&["delete", "-f", &super::helm::chart().join("crds").to_string_lossy()])?;
    // Flink has no figures for the first request, so some series take two intervals to appear.
    let options = json!({"flink-conf.yaml": "drey.metrics.job.interval: 2 s"});
    let (metrics, guard) = (json!({"dashboard": {"create": true}}), json!({"enabled": true}));
    release.install(&json!({"metrics": metrics, "drainGuard": guard, "defaultConfiguration": options})).await?;
    let exec = |command: &[&str]| release.cluster.kubectl(&[&["exec", OPERATOR, "--"], command].concat());
    ensure!(exec(&["drey", "--version"])?.starts_with("drey ") && exec(&["/bin/sh", "-c", ":"]).is_err());

    // It waits for a cluster that never comes, and so is blocked.
    let guest =
        stage.cluster.create(SESSION_JOB, &session_job("guest", "absent", "https://jars.invalid/a.jar")).await?;
    ensure!(guest["metadata"]["labels"]["target.session"] == "absent", "it has no label: {guest}");
    let risky = crate::api::job("risky", json!({})).to_string();
    let strictly = ["create", "--dry-run=server", "--warnings-as-errors", "-f", "-"];
    let warned = stage.cluster.kubectl_with(&strictly, &risky).err().context("there was no warning")?;
    ensure!(warned.to_string().contains("without high availability"), "{warned}");

    start_job(stage).await?;
    upgrade_job(stage, 1).await?;
    stage.edit(JOB, crate::e2e::drains::guarded(json!({}))).await?;
    stage.in_state(JOB, "STABLE").await?;
    ensure!(stage.is_held("component=taskmanager").await?, "the drain guard has let an eviction pass");
    stage.next_run_of(JOB, 2, Restored::LastCheckpoint).await?;
    stage.event(JOB, "Moved").await?;
    monitoring_names_real_series(&release, &["flink_k8soperator_namespace_resource_Job_Moves"]).await?;

    let pods = stage.pods(JOB).await?;
    release.cluster.kubectl(&["scale", OPERATOR, "--replicas=0"])?;
    eventually("the operator is gone", stage.patience, async || Ok(release.pods().await?.is_empty().then_some(())))
        .await?;
    ensure!(stage.edit(JOB, json!({"restartNonce": 9})).await.is_err(), "an edit passed without the webhook");
    stage.cluster.patch(SESSION_JOB, "guest", &json!({"metadata": {"finalizers": null}})).await?;
    release.helm(&["uninstall", "flink", "--wait"], "")?;
    ensure!(stage.pods(JOB).await? == pods, "the job did not outlive the release");
    release.end();
    Ok(())
}

async fn monitoring_names_real_series(release: &Release, more: &[&str]) -> Result<()> {
    let queries = [
        include_str!("../../../charts/drey/files/alerts.yaml"),
        include_str!("../../../charts/drey/files/dashboard.json"),
    ]
    .concat();
    let words = queries.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
    let mut missing: BTreeSet<_> = words.filter(|word| word.starts_with("flink_k8soperator_")).collect();
    missing.extend(more);
    let url =
        format!("http://{}:9249/metrics", release.pods().await?[0]["status"]["podIP"].as_str().unwrap_or_default());
    let outcome = eventually("each series is there", super::release::PATIENCE / 2, async || {
        let page = shell::output(Command::new("curl").args(["-sSf", "--noproxy", "*", &url]), "")?;
        missing.retain(|name| !page.contains(&format!("\n{name}{{")));
        tokio::time::sleep(Duration::from_secs(1)).await;
        Ok(missing.is_empty().then_some(()))
    });
    outcome.await.with_context(|| format!("missing: {missing:?}"))
}

pub(super) async fn namespaced_leader_killed_in_mid_upgrade(stage: &mut Stage) -> Result<()> {
    let release = Release::new(stage)?;
    release.install(&release.namespaced(json!({"replicas": 2}))?).await?;
    let account = format!("--as=system:serviceaccount:{}:flink-operator", release.cluster.namespace);
    let may_list = |cluster: &crate::harness::Cluster| cluster.kubectl(&["get", "flinkdeployments", &account]).is_ok();
    ensure!(may_list(&stage.cluster) && !may_list(&stage.cluster.within("default")), "its rights are not namespaced");
    start_job(stage).await?;

    let holder = async || {
        let lease = release.cluster.get(ObjectKind::Lease, "flink-operator-lease").await?;
        anyhow::Ok(lease["spec"]["holderIdentity"].as_str().unwrap_or_default().to_owned())
    };
    for (runs, moment) in [(1, "Savepointing"), (2, "Terminating")] {
        let leader = holder().await?;
        let process = operator_process(&release, &leader)?;
        stage.edit(JOB, json!({"restartNonce": runs})).await?;
        stage.until(DEPLOYMENT, JOB, moment, |job| condition(job, "Reconciling")["reason"] == moment).await?;
        kill_process(process, Signal::KILL)?;
        // Or it would come back under the same name, and still hold the Lease.
        release.cluster.kubectl(&["delete", "pod", &leader, "--force", "--grace-period=0"])?;
        stage.next_run_of(JOB, runs, Restored::Everything).await?;
        stage.ready(JOB).await?;
        ensure!(holder().await? != leader, "the Lease did not move");
    }
    release.end();
    Ok(())
}

/// Kubernetes has no way to end a container without SIGTERM, on which the Lease would be released.
fn operator_process(release: &Release, pod: &str) -> Result<Pid> {
    let marks = [format!("HOSTNAME={pod}\0"), format!("OPERATOR_NAMESPACE={}\0", release.cluster.namespace)];
    let is_it = |process: &std::fs::DirEntry| {
        let read = |file| std::fs::read_to_string(process.path().join(file)).unwrap_or_default();
        read("cmdline") == "/docker-entrypoint.sh\0operator\0"
            && marks.iter().all(|mark| read("environ").contains(mark))
    };
    let process = std::fs::read_dir("/proc")?.flatten().find(is_it);
    process.and_then(|it| Pid::from_raw(it.file_name().to_str()?.parse().ok()?)).context("the leader has no process")
}

/// The Java chart runs the image in `java-values.json`, which is Drey's unless another was given.
pub(super) async fn from_the_java_chart_and_back(stage: &mut Stage) -> Result<()> {
    let release = Release::new(stage)?;
    release.cluster.kubectl(&[
        "label",
        "namespace",
        &release.cluster.namespace,
        "pod-security.kubernetes.io/enforce-",
    ])?;
    let issued = Issued::new(&release)?;
    issuer::install_kinds(&release)?;
    issued.store(&release, "webhook-server-cert")?;
    let values: Value = serde_json::from_slice(&std::fs::read(prepared("java-values.json"))?)?;
    release.apply(&prepared("java.tgz"), &release.namespaced(values)?, &["--skip-crds"])?;
    issued.inject(&release)?;
    release.serves().await?;
    start_job(stage).await?;

    let pods = stage.pods(JOB).await?;
    let image = json!({"image": {"repository": "drey", "tag": crate::image::VERSION}});
    release.apply(&prepared("drey.tgz"), &image, &["--reuse-values"])?;
    release.serves().await?;
    ensure!(release.each_pod_is_trusted_by(&issued.certificate()?).await.is_err(), "it has no certificate of its own");
    stage.ready(JOB).await?;
    ensure!(stage.pods(JOB).await? == pods, "the upgrade of the release restarted the job");
    upgrade_job(stage, 1).await?;

    let pods = stage.pods(JOB).await?;
    release.helm(&["rollback", "flink"], "")?;
    issued.inject(&release)?;
    release.serves().await?;
    let renewed = Issued::new(&release)?;
    renewed.store(&release, "webhook-server-cert")?;
    let certificate = renewed.certificate()?;
    let is_reloaded = async || Ok(release.each_pod_is_trusted_by(&certificate).await.ok());
    eventually("the new key store is in use", stage.patience, is_reloaded).await?;
    renewed.inject(&release)?;
    release.serves().await?;
    ensure!(stage.pods(JOB).await? == pods, "the rollback of the release restarted the job");
    upgrade_job(stage, 2).await?;
    release.end();
    Ok(())
}
