//! Restarts that Drey begins by itself. Each comes after a pause that grows while they follow one another.

use std::time::Duration;

use drey_api::Time;
use drey_api::spec::FlinkSpec;

use super::goal::{Cause, Goal, Keep};
use super::placement::Run;
use super::reconciler::Reconciler;
use crate::diff::Comparable;
use crate::ledger::Ledger;
use crate::pass::Pass;
use crate::progress::Trouble;
use crate::{Reason, backoff};

/// A job that ran this long before it failed is not in a loop of failures.
const GOOD_RUN: Duration = Duration::from_mins(10);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// For a job that may still run. A stateless one keeps its state if that costs nothing.
    pub(super) fn restart(&self, run: &Run<Spec>, cause: Cause) -> Goal<Spec> {
        let keep = if self.may_drop_state() { Keep::BestEffort } else { Keep::LastState };
        Goal { cause, spec: run.spec.clone(), keep }
    }

    /// For a job that is over. A stateless one starts empty.
    pub(super) fn rerun(&self, spec: Spec, cause: Cause) -> Goal<Spec> {
        Goal { cause, spec, keep: if self.may_drop_state() { Keep::Reset(None) } else { Keep::LastState } }
    }
}

pub(super) fn count(pass: &mut Pass<'_>) {
    let restarts = &mut pass.memory.retries.restarts_in_a_row;
    *restarts = restarts.saturating_add(1);
}

/// The pause before the restart of a run that lasted until `ran_until`.
pub(super) fn pause(pass: &mut Pass<'_>, ledger: &Ledger<impl FlinkSpec>, ran_until: Time) -> Duration {
    if ran_until.since(ledger.changed_at()) > GOOD_RUN {
        pass.memory.retries.restarts_in_a_row = 0;
    }
    backoff::pause(&pass.options, pass.memory.retries.restarts_in_a_row)
}

/// Why a run that others have ended is not started again yet. `what` says how it ended.
pub(super) fn paused(pass: &mut Pass<'_>, ledger: &Ledger<impl FlinkSpec>, what: &str) -> Option<Trouble> {
    let pause = pause(pass, ledger, pass.now);
    if pause.is_zero() || pass.timer_expired(ledger.changed_at() + pause) {
        return None;
    }
    let to_stop = if ledger.has_job() { " To stop the job, set `job.state: suspended`." } else { "" };
    let message = format!(
        "{what} soon after a restart, so the next restart comes after a pause. To restart now, change \
         `restartNonce`.{to_stop}"
    );
    Some(Trouble::other(Reason::RestartPaused, message))
}
