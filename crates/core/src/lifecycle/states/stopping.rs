//! `Stopping`: a request to stop the run may have been sent. The request cannot be taken back, so Drey
//! sees it through even if the edit that caused it is undone, and then starts the same spec again.
//!
//! It leads to `Ended`, to the write-ahead after a halt, or back to `Running` if the savepoint fails.

use drey_api::record::Stop;
use drey_flink::rest::read;

use crate::ActionError;
use crate::diff::Comparable;
use crate::ledger::{Ending, Lifecycle, SavedState};
use crate::lifecycle::goal::Cause;
use crate::lifecycle::observed::Observed;
use crate::lifecycle::placement::{Reachability, Run};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;
use crate::progress::Progress;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// For a stop that no edit, deletion or rollback asks for.
    pub(super) fn reconcile_stopping(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<Progress> {
        let goal = match (observed, self.placement.restart_notice()) {
            (Observed::Active(_), Some(notice)) => self.cluster_edit_goal(run, notice),
            _ => self.restart(run, Cause::Resume),
        };
        self.stop(run, observed, goal)
    }

    /// Asks for the outcome of the stop's savepoint. That reply is the one source of a path that does not lag.
    pub(super) fn collect_savepoint(&mut self, run: &Run<Spec>, reachability: &Reachability) -> Flow<()> {
        let Lifecycle::Stopping { request: Some(request @ Stop::Savepoint { trigger, format, .. }), .. } =
            self.ledger.lifecycle()
        else {
            return Ok(());
        };
        let (Some(job), Reachability::Up) = (self.job_id(), reachability) else { return Ok(()) };
        let reply = self.pass.flink(&run.endpoint, read::savepoint_outcome(job, trigger))?;
        let Ok(Some(outcome)) = reply.map(|reply| reply.outcome) else { return Ok(()) };
        match outcome.location() {
            Ok(path) => {
                let state = SavedState::At(path);
                self.owe_upgrade_snapshot(&state, format);
                self.ledger.mark_ended(Ending::Stopped(request), state);
            }
            Err(failure) => {
                self.pass.note_failed_attempt(ActionError::Refused(failure.summary()));
                self.ledger.set_stop_request(None);
            }
        }
        Ok(())
    }
}
