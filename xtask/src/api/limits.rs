//! One tenant cannot exhaust the operator or the webhook.
//!
//! Memory here is the peak of resident memory without the program's own file, which is far larger in a
//! debug build than in a release.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use futures_util::future::{join_all, try_join_all};
use rustix::process::{Pid, Resource, Rlimit, getrlimit, prlimit, setrlimit};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::fixtures::{JOB, job, settings};
use crate::harness::{DEPLOYMENT, Operator, SNAPSHOT, Stage, condition, eventually, free_port, http_get};
use crate::shell;
use crate::stand_in::Manner;

/// Leaves 16 of the promised 128 MiB for a release's file.
const MAX_PEAK_KIB: u64 = 112 << 10;
/// The chart's probes wait this long.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

fn peak_kib(pid: Pid) -> Result<u64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", pid.as_raw_nonzero()))?;
    let field = |name| {
        let size = status.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next()?.parse().ok());
        size.with_context(|| format!("the process has no {name} it may have ended"))
    };
    Ok(u64::saturating_sub(field("VmHWM:")?, field("RssFile:")?))
}

fn stayed_small(pid: Pid) -> Result<()> {
    let peak = peak_kib(pid)?;
    println!("Peak memory: {} MiB.", peak >> 10);
    ensure!(peak < MAX_PEAK_KIB, "the peak was {peak} KiB");
    Ok(())
}

fn with_variables(count: usize) -> Value {
    let container = json!({"name": "flink-main-container", "env": vec![json!({"name": "a"}); count]});
    json!({"podTemplate": {"spec": {"containers": [container]}}})
}

pub(super) async fn limit_on_specs_spares_the_running_job(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    stage.edit(JOB, settings(json!({"large": "x".repeat(800 << 10)}))).await?;
    stage.with_error(JOB, "spec.flinkConfiguration[large]: it brings the spec to 802 KiB").await?;
    stage.edit(JOB, settings(json!({"large": {"$serde_json::private::RawValue": "1"}}))).await?;
    stage.with_error(JOB, "which Drey's JSON parser reserves").await?;
    stage.start_operator(&[]).await?;
    ensure!(flink.site(JOB, |site| (site.starts().len(), site.live_jobs())) == (1, 1), "the job was disturbed");

    // Nearly the largest spec, with kubectl's annotation, is recorded twice.
    stage.edit(JOB, settings(json!({"large": null}))).await?;
    stage.cluster.apply(&job(JOB, settings(json!({"large": "x".repeat(254 << 10)}))))?;
    stage.in_state(JOB, "STABLE").await?;
    ensure!(flink.starts(JOB).len() == 2, "the job was not upgraded");

    let masks = (0..60).map(|index| (format!("db{index}.password"), "****")).chain([("drey.****".into(), "x")]);
    stage.run_job("masks", settings(masks.collect())).await?;
    stage.event("masks", "UnknownOption").await?;

    stage.cluster.create(DEPLOYMENT, &job("large", settings(json!({"a": "x".repeat(800 << 10)})))).await?;
    stage.with_error("large", "the limit is 256 KiB").await?;
    stage.edit(JOB, with_variables(25_000)).await?;
    stage.with_error(JOB, "the limit is 10000").await?;
    for name in ["large", JOB] {
        stage.cluster.delete(DEPLOYMENT, name).await?;
        stage.gone(DEPLOYMENT, name).await?;
    }
    stayed_small(stage.operator()?.pid())
}

pub(super) async fn limit_on_pod_templates_holds_for_many_at_once(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[(drey_api::options::EARLY_TASK_MANAGERS.key(), "true")]).await?;
    let mut large = with_variables(3_900);
    large["job"] = json!({"parallelism": 32});
    large["flinkConfiguration"] = json!({"high-availability": "kubernetes", "high-availability.storageDir": "/ha"});
    let names = ["a", "b", "c", "d", "e", "f"];
    try_join_all(names.map(async |name| stage.cluster.create(DEPLOYMENT, &job(name, large.clone())).await)).await?;
    stage.run_job(JOB, json!({})).await?;
    stage.patience *= 3;
    for name in names {
        stage.ready(name).await?;
    }
    stayed_small(stage.operator()?.pid())
}

pub(super) async fn limit_on_replies_starves_no_other_cluster(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[("kubernetes.operator.flink.client.timeout", "5 s")]).await?;
    flink.site("exceptions", |site| site.manner = Manner::CountlessExceptions);
    stage.run_job("exceptions", json!({})).await?;
    stage.run_job("stalls", json!({})).await?;
    let before = flink.site("stalls", |site| {
        site.manner = Manner::StallsLate;
        site.requests
    });
    for index in 0..80 {
        let spec = json!({"jobReference": {"kind": "FlinkDeployment", "name": "stalls"}, "savepoint": {}});
        let metadata = json!({"name": format!("snapshot-{index}")});
        let snapshot = json!({"apiVersion": drey_api::API_VERSION, "kind": "FlinkStateSnapshot", "metadata": metadata, "spec": spec});
        stage.cluster.create(SNAPSHOT, &snapshot).await?;
    }
    flink.site(JOB, |site| site.manner = Manner::Padded(1 << 20));
    stage.run_job(JOB, json!({})).await?;
    let is_asked = async || Ok(flink.site("stalls", |site| site.requests > before + 20).then_some(()));
    eventually("the stalled replies time out, and Flink is asked again", stage.patience, is_asked).await?;
    stayed_small(stage.operator()?.pid())
}

pub(super) async fn limit_on_lists_holds_one_object_at_a_time(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    let data = json!({"a": "x".repeat(1_000_000)});
    let labels = json!({"type": "flink-native-kubernetes", "app": JOB});
    for index in 0..40 {
        let metadata = json!({"name": format!("other-{index}"), "labels": labels});
        stage.cluster.create(ObjectKind::ConfigMap, &json!({"metadata": metadata, "data": data})).await?;
    }
    let before = peak_kib(stage.operator()?.pid())?;
    stage
        .run_job(JOB, settings(json!({"high-availability": "kubernetes", "high-availability.storageDir": "/ha"})))
        .await?;
    let growth = peak_kib(stage.operator()?.pid())?.saturating_sub(before);
    println!("Lists of 40 MB raised the peak by {growth} KiB.");
    ensure!(growth < 20 << 10, "the list was in memory as a whole");
    Ok(())
}

/// The cost is what 100 more jobs add to the peak of a restart. The first 50 fill what all jobs share.
pub(super) async fn limit_on_a_jobs_cost_holds_at_a_restart(stage: &mut Stage) -> Result<()> {
    const SPEC_KIB: u64 = 20;
    let flink = stage.begin(&[]).await?;
    // Random text does not compress.
    let mut random = fastrand::Rng::with_seed(0);
    let mut text = || std::iter::repeat_with(|| random.alphanumeric()).take(185).collect::<String>();
    let options = settings((0..100).map(|index| (format!("option.{index}"), text())).collect());
    let mut peaks = Vec::new();
    stage.patience *= 3;
    for jobs in [0..50, 50..150] {
        for index in jobs.clone() {
            stage.cluster.create(DEPLOYMENT, &job(&format!("job-{index}"), options.clone())).await?;
        }
        for index in jobs.clone() {
            stage.in_state(&format!("job-{index}"), "STABLE").await?;
        }
        stage.kill_operator();
        flink.stand_in.take_looks();
        stage.start_operator(&[]).await?;
        let has_seen_all = async || Ok((flink.stand_in.looked_at() == jobs.end).then_some(()));
        eventually("each job has been reconciled", stage.patience, has_seen_all).await?;
        peaks.push(peak_kib(stage.operator()?.pid())?);
    }
    let cost = peaks[1].saturating_sub(peaks[0]) / 100;
    println!("Peaks of {peaks:?} KiB: a job with a spec of {SPEC_KIB} KiB costs {cost} KiB.");
    ensure!(cost <= 15 + 4 * SPEC_KIB, "a job costs too much");
    Ok(())
}

async fn idle_connections(port: u16, count: usize) -> Result<Vec<TcpStream>> {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?;
    let mut streams = Vec::new();
    for _ in 0..count {
        streams.push(TcpStream::connect(("127.0.0.1", port)).await?);
    }
    Ok(streams)
}

pub(super) async fn limit_on_connections_lets_probes_and_scrapes_through(stage: &mut Stage) -> Result<()> {
    let metrics_port = free_port()?;
    stage.start_operator(&super::metrics::prometheus(&metrics_port.to_string())).await?;
    for port in [stage.operator()?.health_port, metrics_port] {
        let _idle = idle_connections(port, 300).await?;
        ensure!(timeout(PROBE_TIMEOUT, http_get(port, "/livez")).await??.0 == 200);
    }
    Ok(())
}

/// 20 namespaces need more files than this soft limit allows.
pub(super) async fn limit_on_open_files_is_raised(stage: &mut Stage) -> Result<()> {
    let namespace = stage.cluster.namespace.clone();
    let options = [
        ("kubernetes.operator.dynamic.namespaces.enabled", "true"),
        ("kubernetes.operator.dynamic.config.check.interval", "100 ms"),
    ];
    let _flink = super::fixtures::Flink::start(stage).await?;
    let operator = Operator::start(stage.kubeconfig.path(), "other", &options).await?;
    prlimit(Some(operator.pid()), Resource::Nofile, Rlimit { current: Some(64), ..getrlimit(Resource::Nofile) })?;
    let namespaces: Vec<_> = (0..19).map(|index| format!("other-{index}")).chain([namespace]).collect();
    operator.rewrite_options(&namespaces.join(","), &options)?;
    let resource = stage.run_job(JOB, json!({})).await?;
    ensure!(condition(&resource, "Ready")["status"] == "True" && !operator.log().contains("open files"));
    Ok(())
}

/// It speaks plain HTTP, and has no cluster behind it.
struct Webhook {
    child: Child,
    port: u16,
    _directory: tempfile::TempDir,
}

impl Webhook {
    async fn start() -> Result<Self> {
        let (port, directory) = (free_port()?, tempfile::tempdir()?);
        let child = Command::new(shell::drey()?)
            .arg("webhook")
            .env("WEBHOOK_SERVER_PORT", port.to_string())
            .env("FLINK_CONF_DIR", directory.path())
            .env("KUBECONFIG", directory.path().join("absent"))
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let webhook = Self { child, port, _directory: directory };
        eventually("the webhook answers", Duration::from_secs(30), async || Ok(http_get(port, "/livez").await.ok()))
            .await?;
        Ok(webhook)
    }

    async fn begin(&self, announced: usize, body: &str) -> Result<TcpStream> {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await?;
        stream.write_all(format!("POST /validate HTTP/1.0\r\ncontent-length: {announced}\r\n\r\n").as_bytes()).await?;
        stream.write_all(body.as_bytes()).await?;
        Ok(stream)
    }

    async fn answers(&self, review: &str, expected: &str) -> Result<()> {
        let mut reply = String::new();
        self.begin(review.len(), review).await?.read_to_string(&mut reply).await?;
        ensure!(reply.contains(expected), "{reply}");
        Ok(())
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub(super) async fn limit_on_reviews_lets_a_real_one_through(_: &mut Stage) -> Result<()> {
    const ALLOWED: &str = r#""allowed":true"#;
    let webhook = Webhook::start().await?;
    let review = |changes: Value| {
        let (old, new) =
            (job(JOB, changes.clone()), job(JOB, json!({"restartNonce": 1, "podTemplate": changes["podTemplate"]})));
        json!({"request": {"uid": "1", "kind": {"kind": "FlinkDeployment"}, "object": new, "oldObject": old}})
            .to_string()
    };
    webhook.answers(&review(with_variables(230_000)), "the limit is 10000").await?;
    let largest = review(with_variables(3_900));
    try_join_all((0..12).map(|_| webhook.answers(&largest, ALLOWED))).await?;

    let _silent = try_join_all((0..5).map(|_| webhook.begin(7_000_000, ""))).await?;
    timeout(PROBE_TIMEOUT, webhook.answers(&largest, ALLOWED)).await.context("silent bodies keep a review out")??;
    // The webhook drops some of these.
    let nearly_all = " ".repeat(6 << 20);
    let _stalled = join_all((0..20).map(|_| webhook.begin(7_000_000, &nearly_all))).await;
    timeout(PROBE_TIMEOUT, webhook.answers(&largest, ALLOWED)).await.context("stalled bodies keep a review out")??;
    let _idle = idle_connections(webhook.port, 600).await?;
    timeout(PROBE_TIMEOUT, webhook.answers(&largest, ALLOWED))
        .await
        .context("idle connections keep a review out")??;
    stayed_small(Pid::from_child(&webhook.child))
}
