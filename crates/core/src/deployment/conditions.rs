//! Conditions: the Java operator's `Running`, and `Ready`, `Reconciling` and `Stalled` as kstatus
//! reads them. They are derived in the step that they describe, and so change in the same write.

use drey_api::Time;
use drey_api::spec::DeploymentSpec;
use drey_api::status::{Condition, DeploymentStatus, JobManagerState, JobState};

use super::lost_task_managers;
use crate::ledger::Ledger;
use crate::pass::Pass;
use crate::progress::Progress;
use crate::{Reason, rewind};

const READY: &str = "Ready";

/// An operator that has just started reads from `Ready` how long the resource has been unsettled.
pub(super) fn recall(pass: &mut Pass<'_>, status: &DeploymentStatus, ledger: &Ledger<DeploymentSpec>) {
    let is_current = |ready: &&Condition| !ready.holds() && ready.observed_generation == Some(pass.metadata.generation);
    if pass.memory.pacing.unsettled.is_none()
        && let Some(since) = status.condition(READY).filter(is_current).and_then(|ready| ready.last_transition_time)
    {
        pass.set_unsettled_since(since.max(ledger.changed_at()));
    }
}

/// A condition beside `Ready`, about a job that may run all the same.
pub(super) struct Concern {
    name: &'static str,
    reason: Reason,
    message: String,
    /// `None` for the time at which the condition first appeared.
    since: Option<Time>,
}

/// An operator that has just started keeps what the last one has found in this run, until it knows better.
pub(super) fn concerns(
    pass: &Pass<'_>,
    status: &DeploymentStatus,
    ledger: &Ledger<DeploymentSpec>,
    losses: Option<lost_task_managers::Report>,
) -> Vec<Concern> {
    let figures = &pass.memory.figures;
    let failing =
        figures.checkpoints.as_ref().and_then(|watch| watch.cause.as_deref()).map(str::to_owned).or_else(|| {
            let stored = status.condition(Condition::CHECKPOINTS_FAILING)?;
            let has_recovered = figures.last_checkpoint >= stored.last_transition_time;
            (ledger.lifecycle().has_run() && !ledger.job_has_ended() && !has_recovered).then(|| stored.message.clone())
        });
    let rewound = figures.is_rewound.then(|| pass.mask(&rewind::in_words(&pass.options, ledger)));
    let lost = losses.map(|report| (report.message, report.time)).or_else(|| {
        let stored = status.condition(Condition::TASK_MANAGER_LOST)?;
        let time = stored.last_transition_time.filter(|time| lost_task_managers::is_recent(pass, ledger, *time))?;
        Some((stored.message.clone(), time))
    });
    let concern = |name, reason, message| Concern { name, reason, message, since: None };
    let all = [
        failing.map(|message| concern(Condition::CHECKPOINTS_FAILING, Reason::CheckpointsFailing, message)),
        rewound.map(|message| concern(Condition::STATE_REWOUND, Reason::JobRerun, message)),
        lost.map(|(message, time)| Concern {
            since: Some(time.whole_seconds()),
            ..concern(Condition::TASK_MANAGER_LOST, Reason::TaskManagerLost, message)
        }),
    ];
    all.into_iter().flatten().collect()
}

/// `is_application` is `None` until a spec is recorded.
pub(super) fn set(
    status: &mut DeploymentStatus,
    pass: &Pass<'_>,
    (progress, concerns): (&Progress, &[Concern]),
    is_application: Option<bool>,
) {
    let condition = |name: &str, holds: bool, reason: &str, message: &str| {
        let word = if holds { "True" } else { "False" };
        let unchanged = status.condition(name).filter(|old| old.status == word);
        Condition {
            name: name.into(),
            status: word.into(),
            reason: reason.into(),
            message: message.into(),
            last_transition_time: unchanged.and_then(|old| old.last_transition_time).or(Some(pass.now.whole_seconds())),
            observed_generation: Some(pass.metadata.generation),
        }
    };
    let running = is_application.and_then(|is_application| running(status, is_application));
    let mut conditions =
        Vec::from_iter(running.map(|(holds, reason, message)| condition("Running", holds, &reason, &message)));

    let (reason, message) = (progress.code(), progress.message());
    let abnormal: &[&str] = match progress {
        Progress::Ready | Progress::Idle(_) => &[],
        Progress::Working(_) | Progress::Troubled(_) => &["Reconciling"],
        Progress::Stalled(_) if matches!(progress.reason(), Reason::DeletionBlocked | Reason::ClusterInUse) => {
            &["Stalled", "DeletionBlocked"]
        }
        Progress::Stalled(_) => &["Stalled"],
    };
    // `Ready: False` would make a suspended or finished job look unfinished for ever.
    if !matches!(progress, Progress::Idle(_)) {
        conditions.push(condition(READY, *progress == Progress::Ready, reason, &message));
    }
    conditions.extend(abnormal.iter().map(|name| condition(name, true, reason, &message)));
    for Concern { name, reason, message, since } in concerns {
        let condition = condition(name, true, reason.code(), message);
        conditions.push(Condition { last_transition_time: since.or(condition.last_transition_time), ..condition });
    }
    status.conditions = conditions;
}

fn running(status: &DeploymentStatus, is_application: bool) -> Option<(bool, String, String)> {
    if is_application {
        let state = status.common.job_status.state?;
        let (first, rest) = state.as_str().split_at(1);
        return Some((
            state == JobState::Running,
            format!("{first}{}", rest.to_lowercase()),
            format!("Job status {state}"),
        ));
    }
    let state = status.job_manager_deployment_status?;
    let (reason, message) = match state {
        JobManagerState::Ready => ("JobManagerReady", "The JobManager answers."),
        JobManagerState::DeployedNotReady => ("DeployedNotReady", "The JobManager is up, and does not answer yet."),
        JobManagerState::Deploying => ("JobManagerIsDeploying", "The JobManager is starting."),
        JobManagerState::Missing => ("JobManagerDeploymentMissing", "There is no JobManager Deployment."),
        JobManagerState::Error => ("Error", "The JobManager cannot start."),
    };
    Some((state == JobManagerState::Ready, reason.into(), message.into()))
}
