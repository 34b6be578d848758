//! Upgrades on real Flink, timed by the job's own trace.
//!
//! Both operators run throughout, each with its own jobs, and the jobs take turns in a random order. So both
//! operators are warmed up, and a machine that drifts slows each job alike.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::audit::Audit;
use super::contender::{Entrant, runs};
use super::table::{Comparison, Readings, real, variant};
use crate::e2e::Restored::{self, Everything, LastCheckpoint, Nothing};
use crate::e2e::sessions::JAR_OPTIONS;
use crate::e2e::warm::warm;
use crate::harness::{DEPLOYMENT, SESSION_JOB, Stage, eventually, merge, session_job};

pub(super) const MODES: [(&str, Restored); 2] = [("savepoint", Everything), ("last-state", LastCheckpoint)];
const SESSION_CLUSTER: &str = "session-cluster";

/// A way to upgrade a job.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Way {
    Cold,
    Warm,
    /// On a session cluster, where no pod boots.
    Session,
}

impl Way {
    /// Also the name of its job.
    fn name(self) -> &'static str {
        match self {
            Self::Cold => "cold",
            Self::Warm => "warm",
            Self::Session => "session",
        }
    }

    /// The Java operator runs no session job here, so those measures stand alone.
    fn label(self, measure: &str) -> String {
        match self {
            Self::Cold => measure.into(),
            Self::Warm => variant(measure, self.name()),
            Self::Session => format!("{measure} (session job)"),
        }
    }

    fn kind(self) -> ObjectKind {
        if self == Self::Session { SESSION_JOB } else { DEPLOYMENT }
    }
}

pub(super) async fn measure(stage: &Stage, java: Option<(&Stage, &Entrant)>, rounds: usize) -> Result<Comparison> {
    let _drey = Entrant::Drey.start_with(stage, &JAR_OPTIONS).await?;
    let jars = stage.serve_jar().await?;
    let first = json!({"restartNonce": 0});
    stage.cluster.apply(&stage.manifest(SESSION_CLUSTER, "stateless", json!({"job": null}))?)?;
    let mut on_session = session_job(Way::Session.name(), SESSION_CLUSTER, &format!("{}/counter.jar", jars.url));
    merge(&mut on_session["spec"], first.clone());
    deploy(stage, Way::Session, &on_session).await?;
    for (way, spec) in [(Way::Cold, first.clone()), (Way::Warm, warm(first.clone()))] {
        deploy(stage, way, &stage.manifest(way.name(), "savepoint", spec)?).await?;
    }
    let mut java_operator = None;
    if let Some((stage, java)) = java {
        java_operator = Some(java.start(stage).await?);
        deploy(stage, Way::Cold, &stage.manifest(Way::Cold.name(), "savepoint", first)?).await?;
    }

    let mut readings = Comparison::default();
    for (nonce, mode) in (1..).zip(MODES.into_iter().cycle().take(MODES.len() * rounds)) {
        let mut turns = [Way::Cold, Way::Warm, Way::Session].map(|way| (way, None)).to_vec();
        turns.extend(java.map(|(stage, _)| (Way::Cold, Some(stage))));
        fastrand::shuffle(&mut turns);
        for (way, of_java) in turns {
            println!("  {}, {}:", if of_java.is_some() { "The Java operator" } else { "Drey" }, way.name());
            let readings = if of_java.is_some() { &mut readings.java } else { &mut readings.drey };
            upgrade(of_java.unwrap_or(stage), way, nonce, mode, readings).await?;
        }
    }
    drop(java_operator);
    Ok(readings)
}

async fn deploy(stage: &Stage, way: Way, manifest: &Value) -> Result<()> {
    stage.cluster.apply(manifest)?;
    stage.next_run_of(way.name(), 0, Nothing).await?;
    stage.until(way.kind(), way.name(), "runs", |job| runs(job, 0)).await.map(drop)
}

async fn upgrade(
    stage: &Stage,
    way: Way,
    nonce: u32,
    (mode, expected): (&str, Restored),
    readings: &mut Readings,
) -> Result<()> {
    let (job, earlier_runs) = (way.name(), usize::try_from(nonce)?);
    // An edit comes at any point between two checkpoints.
    tokio::time::sleep(Duration::from_millis(fastrand::u64(..2000))).await;
    let (audit, before_the_edit) = (Audit::from_now()?, stage.trace_text(job).len());
    let edit = json!({"spec": {"restartNonce": nonce, "job": {"upgradeMode": mode}}});
    stage.cluster.patch(way.kind(), job, &edit).await?;
    // Asking the API server all the while would slow the JVMs down, and so would parsing the whole trace.
    let has_started = async || Ok(stage.trace_text(job)[before_the_edit..].contains(" start ").then_some(()));
    eventually("the job starts", stage.patience, has_started).await?;
    stage.until(way.kind(), job, "runs", |job| runs(job, nonce)).await?;
    let shown_at = SystemTime::UNIX_EPOCH.elapsed()?;

    let trace = stage.next_run_of(job, earlier_runs, expected).await?;
    let (Some(downtime), [.., old, new]) = (trace.downtime(), &trace.runs[..]) else { bail!("there is no second run") };
    let started_at = Duration::from_millis(new.first_millis);
    let mut add = |what: &str, value| readings.add(&way.label(what), value);
    add(&format!("Downtime of a {mode} upgrade, s"), downtime.as_secs_f64());
    let handover = match way {
        Way::Cold => Some(audit.start_of_deployment().context("no Deployment was created")?),
        Way::Warm => {
            stage.check_it_started_warm(job).await?;
            Some(audit.opening_of_gate().context("no gate was opened")?)
        }
        Way::Session => None,
    };
    if let Some(handover) = handover {
        let start = started_at.saturating_sub(handover);
        add(&format!("Of that, until Flink may start ({mode}), s"), downtime.saturating_sub(start).as_secs_f64());
        add(&format!("Of that, Flink's start ({mode}), s"), start.as_secs_f64());
    }
    if mode == "last-state" {
        add("Records that a last-state upgrade replays", real(old.last_count.saturating_sub(new.restored).try_into()?));
    }
    add("From the job's start to RUNNING in the status, s", shown_at.saturating_sub(started_at).as_secs_f64());
    Ok(())
}
