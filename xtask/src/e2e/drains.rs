//! `kubectl drain` of a node that has a job's JobManager and two TaskManagers, with the drain guard on.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, Nothing};
use super::terminal::Terminal;
use super::warm::warm;
use crate::harness::workers::{DrainGuard, FIRST, SECOND, Workers};
use crate::harness::{DEPLOYMENT, Stage, Trace, condition, eventually, merge, without_ha};

pub(crate) const WATCHES_NODES: [(&str, &str); 1] = [("drey.drain.watch-nodes", "true")];
const DEADLINE: Duration = Duration::from_secs(90);
/// The counter takes 100 records a second.
const RECORD_TIME: Duration = Duration::from_millis(10);
const TASKS: usize = 2;

/// What a drain has cost a job, by its trace.
#[derive(Debug)]
pub(crate) struct Cost {
    pub(crate) restarts: usize,
    pub(crate) downtime: Duration,
    /// How long the job had taken for the records that it processes again.
    pub(crate) replay: Duration,
}

pub(crate) fn guarded(mut spec: Value) -> Value {
    merge(&mut spec, json!({"flinkConfiguration": {"drey.drain.guard": true}}));
    spec
}

impl Stage {
    /// Starts a job with two counting tasks on the first worker. Without the guard, a drain replays up to 10 s.
    pub(crate) async fn deploy_on_workers(&self, workers: &Workers, name: &str, mut spec: Value) -> Result<()> {
        merge(&mut spec, Workers::placement());
        merge(
            &mut spec,
            json!({"job": {"parallelism": TASKS}, "flinkConfiguration": {"execution.checkpointing.interval": "10s"}}),
        );
        self.cluster.apply(&self.manifest(name, "savepoint", spec)?)?;
        self.await_checkpoint(name, TASKS).await?;
        self.until(DEPLOYMENT, name, "runs", |job| job["status"]["jobStatus"]["state"] == "RUNNING").await?;
        ensure!(self.nodes_of(name).await? == [FIRST; 3], "the job does not have three pods on {FIRST}");
        workers.open_second()
    }

    /// Waits until at least that many tasks have started, and the last has counted on past a checkpoint.
    async fn await_checkpoint(&self, name: &str, starts: usize) -> Result<Trace> {
        eventually("the job has completed a checkpoint", self.patience, async || {
            let trace = Trace::parse_overlapping(&self.trace_text(name))?;
            let has_progressed = trace.runs.last().is_some_and(|run| {
                run.snapshots.iter().any(|count| *count > run.restored && run.last_count > count + 50)
            });
            Ok((trace.runs.len() >= starts && has_progressed).then_some(trace))
        })
        .await
    }

    async fn nodes_of(&self, name: &str) -> Result<Vec<Value>> {
        let pods = self.cluster.list(ObjectKind::Pod, &format!("app={name}")).await?;
        Ok(pods.into_iter().map(|mut pod| pod["spec"]["nodeName"].take()).collect())
    }

    /// Of a job from [`Self::deploy_on_workers`], once it runs again.
    pub(crate) async fn cost_of_drain(&self, name: &str) -> Result<Cost> {
        let runs = self.await_checkpoint(name, 2 * TASKS).await?.runs;
        let (old, new) = (&runs[..TASKS], &runs[runs.len() - TASKS..]);
        let stopped = old.iter().map(|run| run.last_millis).max().unwrap_or_default();
        let started = new.iter().map(|run| run.first_millis).min().unwrap_or_default();
        let counted: u64 = old.iter().map(|run| run.last_count).sum();
        let replayed = counted.saturating_sub(new.iter().map(|run| run.restored).sum());
        Ok(Cost {
            restarts: runs.len().div_ceil(TASKS) - 1,
            downtime: Duration::from_millis(started.checked_sub(stopped).context("the job ran twice")?),
            replay: RECORD_TIME * u32::try_from(replayed)?,
        })
    }

    /// What the chart adds to the operator's role, if its values ask for that.
    pub(crate) fn grant_rights_for_drains(&self) -> Result<()> {
        let (name, group) = ("drains", "rbac.authorization.k8s.io");
        let object = |kind| json!({"apiVersion": format!("{group}/v1"), "kind": kind, "metadata": {"name": name}});
        let (mut role, mut binding) = (object("ClusterRole"), object("ClusterRoleBinding"));
        role["rules"] = json!([
            {"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]},
            {"apiGroups": ["policy"], "resources": ["poddisruptionbudgets"], "verbs": ["get", "create", "update", "delete"]},
        ]);
        binding["roleRef"] = json!({"apiGroup": group, "kind": "ClusterRole", "name": name});
        binding["subjects"] = json!([{"kind": "ServiceAccount", "name": "flink-operator", "namespace": "default"}]);
        self.cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": [role, binding]}))
    }

    async fn start_guard(&mut self, options: &[(&str, &str)]) -> Result<(Workers, DrainGuard)> {
        self.grant_rights_for_drains()?;
        self.start_operator(options).await?;
        Ok((Workers::start(self)?, DrainGuard::start(self, options).await?))
    }

    /// Fails unless the job has moved in one restart, and has replayed no more than that.
    async fn check_move(&self, most_replay: Duration) -> Result<()> {
        let cost = self.cost_of_drain(JOB).await?;
        println!("       {cost:?}");
        ensure!(cost.restarts == 1 && cost.replay <= most_replay, "the move has cost {cost:?}");
        self.event(JOB, "Moved").await?;
        self.ready(JOB).await?;
        let lost = self.events().await?.into_iter().find(|event| event["reason"] == "TaskManagerLost");
        ensure!(lost.is_none(), "the move is reported as a loss: {lost:?}");
        let nodes = self.nodes_of(JOB).await?;
        ensure!(nodes.iter().all(|node| node == SECOND), "the pods are on {nodes:?}");
        Ok(())
    }

    async fn drain_and_check(&self, workers: &Workers, most_replay: Duration) -> Result<()> {
        let took = workers.drain(&[]).await?;
        ensure!(took < DEADLINE, "the drain took {took:?}");
        self.check_move(most_replay).await
    }

    async fn evict(&self, selector: &str) -> Result<String> {
        let pods = self.cluster.list(ObjectKind::Pod, selector).await?;
        let name = pods.first().and_then(|pod| pod["metadata"]["name"].as_str()).context("there is no such pod")?;
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        // The test's own client would repeat a request that gets a 429.
        let path = format!("{}/{name}/eviction", self.cluster.path(ObjectKind::Pod));
        self.cluster.kubectl_with(&["create", "--raw", &path, "-f", "-"], &eviction.to_string())
    }

    pub(crate) async fn is_held(&self, selector: &str) -> Result<bool> {
        match self.evict(selector).await {
            Err(error) if format!("{error:#}").contains("Drey is moving") => Ok(true),
            outcome => outcome.map(|_| false),
        }
    }

    fn signal_task_manager(&self, signal: &str) -> Result<()> {
        let pod = self.cluster.kubectl(&["get", "pods", "-l", "component=taskmanager", "-o", "name"])?;
        let script = format!("kill -{signal} $(grep -l ^java /proc/[0-9]*/comm | cut -d/ -f3)");
        self.cluster.kubectl(&["exec", pod.trim(), "--", "bash", "-c", &script]).map(drop)
    }

    /// A job with one task, on the first node.
    async fn deploy_guarded(&self, name: &str, spec: Value) -> Result<()> {
        self.cluster.apply(&self.manifest(name, "savepoint", guarded(spec))?)?;
        self.next_run_of(name, 0, Nothing).await?;
        self.ready(name).await.map(drop)
    }
}

pub(super) async fn drain_moves_a_warm_job(stage: &mut Stage) -> Result<()> {
    let (workers, _guard) = stage.start_guard(&[]).await?;
    stage.deploy_on_workers(&workers, JOB, warm(guarded(json!({})))).await?;
    let mut terminal = Terminal::new(stage)?;
    let why = terminal.await_answer(stage, "drey why counter", 1, &["The node lab-2 is being drained"]);
    tokio::try_join!(stage.drain_and_check(&workers, Duration::ZERO), why)?;
    stage.check_it_started_warm(JOB).await?;
    terminal.await_answer(stage, "drey history counter 2", 0, &["A node of the job was drained", "lab-2"]).await?;
    terminal.finish()
}

pub(super) async fn drain_lets_the_pods_go_after_a_checkpoint(stage: &mut Stage) -> Result<()> {
    let (workers, _guard) = stage.start_guard(&[]).await?;
    stage.deploy_on_workers(&workers, JOB, guarded(json!({}))).await?;
    workers.drain(&["--dry-run=server"]).await?;
    let pods = stage.cluster.list(ObjectKind::Pod, "").await?;
    ensure!(!json!(pods).to_string().contains("eviction-held-since"), "a dry run has marked a pod");
    stage.drain_and_check(&workers, Duration::from_secs(2)).await?;
    let mut terminal = Terminal::new(stage)?;
    terminal.await_answer(stage, "drey history counter 1", 0, &["The node lab-2 was drained"]).await?;
    terminal.finish()
}

pub(super) async fn drain_does_not_rewind_a_job_without_ha(stage: &mut Stage) -> Result<()> {
    let (workers, _guard) = stage.start_guard(&WATCHES_NODES).await?;
    stage.deploy_on_workers(&workers, JOB, guarded(without_ha())).await?;
    stage.drain_and_check(&workers, Duration::ZERO).await
}

pub(super) async fn drain_begins_at_a_taint(stage: &mut Stage) -> Result<()> {
    let (workers, _guard) = stage.start_guard(&WATCHES_NODES).await?;
    stage.deploy_on_workers(&workers, JOB, guarded(json!({"mode": "standalone"}))).await?;
    stage.cluster.kubectl(&["taint", "node", FIRST, "karpenter.sh/disrupted:NoSchedule"])?;
    stage.check_move(Duration::from_secs(2)).await
}

pub(super) async fn drain_moves_a_few_jobs_at_a_time(stage: &mut Stage) -> Result<()> {
    let (workers, _guard) = stage.start_guard(&[("drey.drain.parallel-moves", "1")]).await?;
    let names = ["one", "two"];
    for name in names {
        stage.cluster.apply(&stage.manifest(name, "savepoint", guarded(Workers::placement()))?)?;
    }
    for name in names {
        stage.next_run_of(name, 0, Nothing).await?;
        stage.ready(name).await?;
    }
    workers.open_second()?;
    let took = workers.drain(&[]).await?;
    ensure!(took < DEADLINE, "the drain took {took:?}");
    let mut gaps = Vec::new();
    for name in names {
        stage.event(name, "Moved").await?;
        let trace = stage.trace(name)?;
        let [old, new] = &trace.runs[..] else { anyhow::bail!("{name} has not run twice: {trace:?}") };
        gaps.push((old.last_millis, new.first_millis));
    }
    gaps.sort_unstable();
    ensure!(gaps[0].1 <= gaps[1].0, "both jobs were down at once: {gaps:?}");
    Ok(())
}

/// The job is on the first node, so this needs no workers.
pub(super) async fn drain_is_never_held_for_long(stage: &mut Stage) -> Result<()> {
    let options = [("drey.drain.deadline", "20 s")];
    stage.start_operator(&options).await?;
    let mut guard = DrainGuard::start(stage, &options).await?;
    stage.deploy_guarded(JOB, json!({})).await?;
    let task_manager = "component=taskmanager";
    stage.cluster.kubectl(&["run", "other", "--image=busybox:1.35.0", "--", "true"])?;
    ensure!(!stage.is_held("run=other").await?, "a pod that is not Flink's is held");

    stage.kill_operator();
    let began = Instant::now();
    ensure!(stage.is_held(task_manager).await?, "the first eviction passes");
    let passes = async || Ok((!stage.is_held(task_manager).await?).then_some(()));
    eventually("the eviction passes with no operator", Duration::from_secs(15), passes).await?;
    println!("       with no operator, held for {:.1?}", began.elapsed());
    guard.kill();
    ensure!(!stage.is_held("component=jobmanager").await?, "an eviction is held with no webhook");
    Ok(())
}

/// The savepoint cannot complete while the TaskManager is frozen.
pub(super) async fn drain_waits_for_a_stop_until_the_deadline(stage: &mut Stage) -> Result<()> {
    let options = [("drey.drain.deadline", "25 s")];
    stage.start_operator(&options).await?;
    let _guard = DrainGuard::start(stage, &options).await?;
    // A container's first process takes no SIGSTOP from within.
    let mut spec = without_ha();
    spec["flinkConfiguration"]["pekko.ask.timeout"] = "2 min".into();
    spec["podTemplate"] = json!({"spec": {"shareProcessNamespace": true}});
    stage.deploy_guarded(JOB, spec).await?;
    let job_manager = "component=jobmanager";
    let freeze_in_a_stop = async |nonce: u32| {
        stage.signal_task_manager("STOP")?;
        stage.edit(JOB, json!({"restartNonce": nonce})).await?;
        stage.until(DEPLOYMENT, JOB, "stops", |job| condition(job, "Ready")["reason"] == "Savepointing").await
    };

    freeze_in_a_stop(1).await?;
    for _ in 0..4 {
        ensure!(stage.is_held(job_manager).await?, "the eviction has cut the stop short");
        tokio::time::sleep(Duration::from_secs(4)).await;
    }
    stage.signal_task_manager("CONT")?;
    stage.next_run(1, Everything).await?;

    freeze_in_a_stop(2).await?;
    let began = Instant::now();
    let passes = async || Ok((!stage.is_held(job_manager).await?).then_some(()));
    eventually("the eviction passes at the deadline", Duration::from_secs(28), passes).await?;
    ensure!(began.elapsed() >= Duration::from_secs(25), "the eviction has passed after {:?}", began.elapsed());
    stage.signal_task_manager("CONT")
}

pub(super) async fn drain_meets_a_disruption_budget(stage: &mut Stage) -> Result<()> {
    let budget = |value: Value| json!({"flinkConfiguration": {"drey.disruption-budget.max-unavailable": value}});
    stage.grant_rights_for_drains()?;
    stage.deploy("savepoint", budget(0.into())).await?;
    let allows =
        |count: u32| move |it: &Value| it["status"]["expectedPods"] == 2 && it["status"]["disruptionsAllowed"] == count;
    stage.until(ObjectKind::PodDisruptionBudget, JOB, "allows no eviction", allows(0)).await?;
    let refusal = stage.evict("component=taskmanager").await.err().context("the eviction has passed")?;
    ensure!(format!("{refusal:#}").contains("disruption budget"), "{refusal:#}");
    stage.edit(JOB, budget(1.into())).await?;
    stage.until(ObjectKind::PodDisruptionBudget, JOB, "allows one eviction", allows(1)).await?;
    stage.edit(JOB, budget(Value::Null)).await?;
    stage.gone(ObjectKind::PodDisruptionBudget, JOB).await?;
    ensure!(stage.trace(JOB)?.runs.len() == 1, "an edit of the budget has restarted the job");
    Ok(())
}
