//! The return to the last stable spec, when a new one does not come up.

use drey_api::spec::DesiredState;
use drey_api::status::JobState;
use drey_api::{Kind, options};

use super::observe::knows_job;
use super::observed::Observed;
use super::placement::Run;
use super::reconciler::{Reconciler, wanted_state};
use crate::diff::Comparable;
use crate::ledger::{Ending, Ledger, Lifecycle, Release, Rollout};
use crate::pass::{Flow, Pass};
use crate::progress::Trouble;
use crate::{Component, Event, Reason};

/// The stable spec, if it is time to return to it.
pub(super) fn target<Spec: Comparable>(pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> Option<Spec> {
    if !is_due(pass, ledger) {
        return None;
    }
    let stable = ledger.stable_spec()?;
    let is_another = !stable.diff(ledger.recorded()?).is_empty();
    (is_another && wanted_state(&stable) == DesiredState::Running).then_some(stable)
}

fn is_due<Spec: Comparable>(pass: &mut Pass<'_>, ledger: &Ledger<Spec>) -> bool {
    const NEW_SPEC: Rollout = Rollout::Settled(Release::Recorded);
    let has_failed_for_good = match ledger.lifecycle() {
        // The Java operator has begun the rollback.
        Lifecycle::Stopping { rollout: Rollout::JavaRollback, .. }
        | Lifecycle::Starting { release: Release::Stable, .. } => return true,
        Lifecycle::Ended { rollout: NEW_SPEC, ending, .. } => {
            ending == Ending::Failed && !pass.options.get(&options::RESTART_FAILED)
        }
        Lifecycle::Running { release: Release::Recorded, .. } | Lifecycle::Stopping { rollout: NEW_SPEC, .. } => false,
        _ => return false,
    };
    let first_tried = pass.memory.retries.first_tried.unwrap_or(ledger.changed_at());
    pass.options.get(&options::ROLLBACK)
        && !ledger.is_stable()
        && ledger.job().state != Some(JobState::Running)
        && (has_failed_for_good || pass.timer_expired(first_tried + pass.options.get(&options::READINESS_TIMEOUT)))
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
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

pub(super) fn event() -> Event {
    Event::normal(Component::JobManager, Reason::Rollback, "The upgrade did not become stable, so it is rolled back.")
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
pub(super) fn trouble() -> Trouble {
    Trouble::upgrade(
        Reason::RolledBack,
        "This spec did not become stable, so the last stable one runs. Fix the spec, or undo the edit.",
    )
}
