//! One namespace that the two operators take turns at.

use std::fs;
use std::ops::Deref;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use drey_flink::ObjectKind;
use rustix::process::Signal;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::accounts::{account, set_namespace};
use super::check;
use super::fixtures::{JOB, checkout};
use crate::e2e::Restored;
use crate::harness::{BLUE_GREEN, DEPLOYMENT, JavaOperator, SESSION_JOB, SNAPSHOT, Stage, eventually};
use crate::shell;

pub(super) const JAVA_ACCOUNT: &str = "java-operator";
/// A take-over, and then a hand-back.
pub(super) const BOTH_WAYS: [Who; 2] = [Who::Drey, Who::Java];
/// Several of the intervals below, for an operator to do whatever harm it would.
pub(super) const TIME_TO_DO_HARM: Duration = Duration::from_secs(7);
/// These JVMs live for seconds, so an optimising compiler and a verifier only cost time.
const QUICK_START: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Xverify:none";
/// Both operators get the same options, as they do from one chart.
const OPTIONS: [(&str, &str); 9] = [
    ("kubernetes.operator.reconcile.interval", "2 s"),
    ("kubernetes.operator.observer.progress-check.interval", "1 s"),
    ("kubernetes.operator.observer.rest-ready.delay", "1 s"),
    ("kubernetes.operator.rate-limiter.limit", "50"),
    ("kubernetes.operator.flink.client.timeout", "15 s"),
    ("kubernetes.operator.user.artifacts.allowed-schemes", "http"),
    ("kubernetes.operator.user.artifacts.disallow-restricted-hosts", "false"),
    ("restart-strategy.type", "none"),
    ("env.java.opts.all", QUICK_START),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Who {
    Java,
    Drey,
}

pub(super) struct Relay<'s> {
    stage: &'s mut Stage,
    java: Option<JavaOperator>,
    java_kubeconfig: NamedTempFile,
    options: Vec<(&'static str, &'static str)>,
    /// Gets the resources as they were at each change of hands, and the logs.
    evidence: PathBuf,
    turns: usize,
    began: Instant,
}

/// What a change of hands must leave as it is.
#[derive(Debug, PartialEq)]
struct Standing {
    /// The uid and the restart counts of each.
    pods: Vec<Value>,
    resources: Vec<Value>,
    runs: usize,
}

impl Deref for Relay<'_> {
    type Target = Stage;

    fn deref(&self) -> &Stage {
        self.stage
    }
}

impl<'s> Relay<'s> {
    /// No operator runs yet.
    pub(super) fn new(stage: &'s mut Stage, options: &[(&'static str, &'static str)]) -> Result<Self> {
        stage.patience = Duration::from_mins(3);
        let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]);
        let java_kubeconfig = account(&stage.cluster, JAVA_ACCOUNT, &everything)?;
        set_namespace(stage.kubeconfig.path(), &stage.cluster.namespace)?;
        let evidence = shell::root().join("target/takeover").join(&stage.cluster.namespace);
        fs::create_dir_all(&evidence)?;
        let defaults = checkout()?.defaults();
        let options = defaults.chain(OPTIONS).chain(options.iter().copied()).collect();
        Ok(Self { stage, java: None, java_kubeconfig, options, evidence, turns: 0, began: Instant::now() })
    }

    /// The Java operator has deployed the job, and has seen it run.
    pub(super) async fn with_javas_job(stage: &'s mut Stage, mode: &str, changes: Value) -> Result<Self> {
        let mut relay = Self::new(stage, &[])?;
        relay.start(Who::Java).await?;
        relay.cluster.apply(&relay.manifest(JOB, mode, changes)?)?;
        relay.runs_on(0, Restored::Nothing).await?;
        Ok(relay)
    }

    pub(super) async fn start(&mut self, who: Who) -> Result<()> {
        if who == Who::Drey {
            return self.stage.start_operator(&self.options).await;
        }
        let frugal: Vec<_> = QUICK_START.split(' ').chain(["-Xmx512m"]).collect();
        let (kubeconfig, namespace) = (self.java_kubeconfig.path(), &self.stage.cluster.namespace);
        self.java = Some(JavaOperator::start(checkout()?, kubeconfig, namespace, &self.options, &frugal).await?);
        Ok(())
    }

    pub(super) async fn stop(&mut self, who: Who, signal: Signal) -> Result<()> {
        match who {
            Who::Java => self.java.take().context("the Java operator does not run")?.stop(signal).await?,
            Who::Drey => {
                self.stage.operator()?.signal(signal)?;
                self.stage.operator()?.exit(Duration::from_mins(1)).await?;
                self.stage.kill_operator();
            }
        }
        self.turns += 1;
        let kinds = "flinkbluegreendeployments,flinkdeployments,flinksessionjobs,flinkstatesnapshots,deployments,pods";
        let file = self.evidence.join(format!("{}-left-by-{who:?}.json", self.turns));
        Ok(fs::write(file, self.cluster.kubectl(&["get", kinds, "-o", "json"])?)?)
    }

    /// Changes hands at rest, and checks that `next` leaves everything as it is.
    pub(super) async fn hand_to(&mut self, next: Who, cluster: &str) -> Result<()> {
        self.stop(next.other(), Signal::TERM).await?;
        let before = self.standing(next).await?;
        if next == Who::Drey {
            let is_troubled = ["FAILED", "ROLLED_BACK"].iter().any(|state| before.resources[0]["state"] == *state);
            self.check_says(if is_troubled { "report" } else { "nothing" })?;
        }
        self.start(next).await?;
        self.looked_at_by(next, cluster).await?;
        tokio::time::sleep(TIME_TO_DO_HARM).await;
        let after = self.standing(next).await?;
        ensure!(before == after, "{next:?} disturbed what it was handed.\nbefore: {before:?}\nafter: {after:?}");
        self.tell(&format!("{next:?} took {} as it was", after.resources[0]["state"]));
        Ok(())
    }

    /// `drey migrate check` gives each job and cluster this verdict.
    pub(super) fn check_says(&self, verdict: &str) -> Result<()> {
        let reason = check::expect(&self.cluster, &self.options, verdict)?;
        self.tell(&format!("`migrate check` says {verdict}: {reason:.120}"));
        Ok(())
    }

    pub(super) fn tell(&self, news: &str) {
        println!("{:4} s {news}", self.began.elapsed().as_secs());
    }

    /// Each operator replaces the conditions, and only Drey's name a generation.
    pub(super) async fn looked_at_by(&self, who: Who, cluster: &str) -> Result<Value> {
        self.until(DEPLOYMENT, cluster, &format!("has conditions by {who:?}"), |resource| {
            let first = &resource["status"]["conditions"][0];
            !first.is_null() && first["observedGeneration"].is_null() == (who == Who::Java)
        })
        .await
    }

    /// All that `next` must leave as it is.
    async fn standing(&self, next: Who) -> Result<Standing> {
        let of_pod = |pod: &Value| {
            let containers = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
            let restarts: Vec<_> = containers.map(|container| &container["restartCount"]).collect();
            json!([pod["metadata"]["uid"], restarts])
        };
        // Flink lets the TaskManagers of an ended job go when it pleases.
        let has_ended = |resource: &Value| {
            ["FINISHED", "FAILED", "CANCELED"].iter().any(|state| resource["status"]["jobStatus"]["state"] == *state)
        };
        let mut resources = self.cluster.list(SESSION_JOB, "").await?;
        resources.extend(self.cluster.list(DEPLOYMENT, "").await?);
        resources.extend(self.cluster.list(BLUE_GREEN, "").await?);
        let selector = if resources.first().is_some_and(has_ended) { "component=jobmanager" } else { "" };
        let of_resource = |resource: &Value| {
            let (status, job) = (&resource["status"], &resource["status"]["jobStatus"]);
            let mut record = status["reconciliationStatus"].clone();
            if next == Who::Java {
                drop_launch(&mut record);
            }
            json!({
                "state": status["lifecycleState"],
                "job": [job["jobId"], job["state"], job["upgradeSavepointPath"]],
                "record": record,
                "pair": [status["blueGreenState"], status["lastReconciledSpec"]],
                "finalizers": resource["metadata"]["finalizers"],
            })
        };
        let is_pair = |resource: &Value| resource["status"]["blueGreenState"].is_string();
        Ok(Standing {
            pods: self.cluster.list(ObjectKind::Pod, selector).await?.iter().map(of_pod).collect(),
            resources: resources.iter().map(of_resource).collect(),
            runs: if resources.iter().any(is_pair) { self.trace_of_both()?.runs.len() } else { self.runs()? },
        })
    }

    /// Kills `who` at the first sight of an object in some state, and gives the object as it was left.
    pub(super) async fn kill_when(
        &mut self,
        who: Who,
        (kind, name): (ObjectKind, &str),
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        let deadline = Instant::now() + self.patience;
        while !holds(&self.cluster.get(kind, name).await?) {
            ensure!(Instant::now() < deadline, "the moment at which to kill {who:?} did not come");
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        self.stop(who, Signal::KILL).await?;
        self.cluster.get(kind, name).await
    }

    pub(super) fn runs(&self) -> Result<usize> {
        Ok(self.trace(JOB)?.runs.len())
    }

    /// Waits for exactly one run after `earlier_runs`, and for the operator to see it.
    pub(super) async fn runs_on(&self, earlier_runs: usize, expected: Restored) -> Result<()> {
        self.next_run_of(JOB, earlier_runs, expected).await?;
        self.in_state(JOB, "STABLE").await?;
        self.tell(&format!("run {} restored {expected:?}", earlier_runs + 1));
        Ok(())
    }

    /// Whichever operator is in charge carries an edit out.
    pub(super) async fn apply(&self, spec: Value, expected: Restored) -> Result<()> {
        let runs = self.runs()?;
        self.edit(JOB, spec).await?;
        self.runs_on(runs, expected).await
    }

    /// The path of a FlinkStateSnapshot, once it is completed.
    pub(super) async fn savepoint_of(&self, name: &str) -> Result<Value> {
        eventually(&format!("{name} is completed"), self.patience, async || {
            let mut status = self.cluster.get(SNAPSHOT, name).await?["status"].take();
            ensure!(status["state"] != "FAILED" && status["state"] != "ABANDONED", "{name} was given up: {status}");
            Ok((status["state"] == "COMPLETED").then(|| status["path"].take()))
        })
        .await
    }
}

impl Who {
    pub(super) fn other(self) -> Self {
        match self {
            Self::Java => Self::Drey,
            Self::Drey => Self::Java,
        }
    }
}

impl Drop for Relay<'_> {
    fn drop(&mut self) {
        self.java = None;
        let _ = fs::write(self.evidence.join("operators.log"), self.stage.log());
    }
}

pub(super) fn restart(mode: &str) -> Value {
    json!({"job": {"upgradeMode": mode}, "restartNonce": fastrand::u32(..)})
}

/// The Java operator drops what Drey has recorded of a launch, and keeps every other byte.
fn drop_launch(reconciliation_status: &mut Value) {
    for record in reconciliation_status.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
        if let Some((rest, _)) = record.as_str().and_then(|text| text.rsplit_once(r#","drey":{"#)) {
            *record = format!("{rest}}}").into();
        }
    }
}
