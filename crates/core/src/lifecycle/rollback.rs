//! The return to the last stable spec, when a new one does not come up.

use drey_api::spec::{DesiredState, FlinkSpec};
use drey_api::status::{JobState, StatusError};
use drey_api::{Kind, Time, options};

use super::observe::knows_job;
use super::observed::{JobEnd, Observed};
use super::placement::Run;
use super::reconciler::{Reconciler, wanted_state};
use crate::diff::Comparable;
use crate::ledger::{Ending, Ledger, Lifecycle, Release, Rollout};
use crate::pass::{Flow, Pass};
use crate::progress::Trouble;
use crate::redact::Redactor;
use crate::{Component, Event, Reason};

const MAX_CAUSE_CHARS: usize = 512;

/// The stable spec, if it is time to return to it.
pub(super) fn target<Spec: Comparable>(pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Option<Spec> {
    let time = due_at(pass, ledger)?;
    pass.timer_expired(time).then(|| other_stable_spec(ledger))?
}

fn other_stable_spec<Spec: Comparable>(ledger: &Ledger<Spec>) -> Option<Spec> {
    let stable = ledger.stable_spec()?;
    let is_another = !stable.diff(ledger.recorded()?).is_empty();
    (is_another && wanted_state(&stable) == DesiredState::Running).then_some(stable)
}

/// When the recorded spec is given up, unless it runs by then.
fn due_at<Spec: Comparable>(pass: &Pass<'_>, ledger: &Ledger<Spec>) -> Option<Time> {
    const NEW_SPEC: Rollout = Rollout::Settled(Release::Recorded);
    let has_failed_for_good = match ledger.lifecycle() {
        // The Java operator has begun the rollback.
        Lifecycle::Stopping { rollout: Rollout::JavaRollback, .. }
        | Lifecycle::Starting { release: Release::Stable, .. } => return Some(pass.now),
        Lifecycle::Ended { rollout: NEW_SPEC, ending, .. } => {
            ending == Ending::Failed && !pass.options.get(&options::RESTART_FAILED)
        }
        Lifecycle::Running { release: Release::Recorded, .. } | Lifecycle::Stopping { rollout: NEW_SPEC, .. } => false,
        _ => return None,
    };
    let first_tried = pass.memory.retries.first_tried.unwrap_or(ledger.changed_at());
    let is_at_stake =
        pass.options.get(&options::ROLLBACK) && !ledger.is_stable() && ledger.job().state != Some(JobState::Running);
    is_at_stake.then(|| {
        if has_failed_for_good { pass.now } else { first_tried + pass.options.get(&options::READINESS_TIMEOUT) }
    })
}

/// When a new spec that does not run is going to be rolled back.
pub(crate) fn deadline<Spec: Comparable>(pass: &Pass<'_>, ledger: &Ledger<Spec>) -> Option<Time> {
    let time = due_at(pass, ledger).filter(|time| pass.now < *time)?.whole_seconds();
    let version = |spec: &Spec| spec.cluster().map(|cluster| cluster.flink_version);
    let own = version(ledger.recorded()?)?;
    (version(&other_stable_spec(ledger)?) == Some(own)).then_some(time)
}

/// Goes beside a trouble of the new spec.
pub(crate) fn notice(deadline: Time) -> Trouble {
    let message = format!("Unless this spec runs by {deadline}, Drey rolls back to the last stable one.");
    Trouble::upgrade(Reason::RollbackAhead, message)
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// Remembers what is wrong with the run, before the messages of its stop replace that in the status.
    pub(super) fn note_rollback_cause(&mut self, run: &Run<Spec>, observed: &Observed) {
        if self.pass.memory.run.rollback_cause.is_some() {
            return;
        }
        let cause = match observed {
            Observed::Ended(JobEnd::Failed(trouble)) | Observed::Broken(trouble) => Some(trouble.message.clone()),
            _ => self.ledger.status().error.as_deref().map(|error| StatusError::parse(error).message),
        };
        let Some(cause) = cause.or_else(|| self.pass.memory.job.exceptions.newest.clone()) else { return };
        let redactor = Redactor::of_run(&run.config, &run.spec);
        let cause: String = redactor.clean(&cause).chars().take(MAX_CAUSE_CHARS).collect();
        self.pass.memory.run.rollback_cause = Some(cause.trim_end_matches('.').into());
    }

    /// Whether this is a blue/green side whose job may run although Flink does not say so. A rollback could
    /// stop the only side that runs.
    pub(super) fn may_serve_unseen(&self, run: &Run<Spec>, observed: &Observed) -> Flow<bool> {
        let is_side = self.pass.metadata.owner_references.iter().any(|it| it.kind == Kind::BlueGreen.as_str());
        if !is_side || !matches!(self.ledger.lifecycle(), Lifecycle::Running { .. }) {
            return Ok(false);
        }
        Ok(match (observed, self.job_id()) {
            (Observed::Silent(progress), _) => progress.reason() == Reason::JobManagerUnreachable,
            (Observed::Unlisted(_), Some(job)) => knows_job(self.pass, &run.endpoint, job)?.unwrap_or(true),
            _ => false,
        })
    }
}

/// As a sentence that follows another one.
fn cause_in_words(cause: Option<&str>) -> String {
    cause.map(|cause| format!(" Its error was: {cause}.")).unwrap_or_default()
}

pub(super) fn event(cause: Option<&str>) -> Event {
    let message = format!("The upgrade did not become stable, so it is rolled back.{}", cause_in_words(cause));
    Event::warning(Component::JobManager, Reason::Rollback, message)
}

/// Goes beside a trouble of the last stable spec, which would otherwise read as one of the current spec.
pub(crate) fn trouble_of_the_stable_spec() -> Trouble {
    Trouble::upgrade(
        Reason::RolledBack,
        "This spec did not become stable, so Drey has gone back to the last stable one, and the other error is \
         that spec's. To try this spec again, change `restartNonce`.",
    )
}

/// The last stable spec runs, and so this generation does not.
pub(super) fn trouble(ledger: &Ledger<impl FlinkSpec>) -> Trouble {
    let cause = cause_in_words(ledger.rollback_cause());
    Trouble::upgrade(
        Reason::RolledBack,
        format!("This spec did not become stable, so the last stable one runs.{cause} Fix the spec, or undo the edit."),
    )
}
