//! Edits that are not applied yet. While one is held, Drey looks after the job as if there were no
//! edit: it takes snapshots, checks the job's health, and recovers the job with its old spec.

use drey_api::options;
use drey_api::spec::DesiredState;

use super::goal::{Goal, Keep};
use super::observe::{Ending, Sight};
use super::{HaState, Host, Job, Preflight, Run, wanted_state};
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn apply_edit(&mut self, run: &Run<H::Spec>, sight: Sight, edit: Goal<H::Spec>) -> Flow<Progress> {
        let held = match self.reason_to_hold(run, &sight, &edit)? {
            None => return self.stop(run, &sight, edit),
            // A short wait. A snapshot that began now would be cut short by the stop.
            Some(waiting) if waiting.trouble().is_none() => return Ok(waiting),
            Some(held) => held,
        };
        let own = self.run_without_edit(run, sight)?;
        if let Some(trouble) = own.trouble() {
            self.pass.report_aside(trouble.clone());
        }
        // The steps of a recovery keep their own pace.
        let Progress::Working(_) = own else { return Ok(held) };
        if let Some(trouble) = held.trouble() {
            self.pass.report_aside(trouble.clone());
        }
        Ok(own)
    }

    fn reason_to_hold(&mut self, run: &Run<H::Spec>, sight: &Sight, edit: &Goal<H::Spec>) -> Flow<Option<Progress>> {
        let starts_a_run = wanted_state(&edit.spec) == DesiredState::Running;
        let preflight = if sight.running().is_some() {
            if self.ledger.stop_intent().is_some() {
                return Ok(None);
            }
            if self.has_pending_savepoint() && !self.pass.options.get(&options::IGNORE_PENDING_SAVEPOINT) {
                let message = "Waiting for the savepoint that is under way.";
                return Ok(Some(Activity::new(Pace::Poll, "SavepointPending", message).into()));
            }
            Preflight::Full
        } else if !self.will_run_again(sight) {
            return Ok(None);
        } else if let Some(message) = self.reason_to_run_first(run, sight, edit)? {
            return Ok(Some(Progress::Troubled(Trouble::upgrade("UpgradeWaiting", message))));
        } else {
            Preflight::FaultsOnly
        };
        if starts_a_run { self.host.preflight(self.pass, &run.spec, &edit.spec, preflight) } else { Ok(None) }
    }

    fn has_pending_savepoint(&self) -> bool {
        self.ledger.job().savepoint_info.pending.trigger_id.as_ref().is_some_and(|id| !id.is_empty())
    }

    /// Whether the old spec is known to work, and Flink or Drey would bring its job back. Otherwise the
    /// edit may be the fix.
    fn will_run_again(&self, sight: &Sight) -> bool {
        self.ledger.has_run_its_spec()
            && match sight {
                Sight::Active(_) | Sight::Silent(_) | Sight::Unlisted(_) | Sight::Broken(_) | Sight::Ending(_) => {
                    self.ledger.stop_intent().is_none()
                }
                Sight::Halted { .. } | Sight::Ended(Ending::Interrupted) => true,
                Sight::Gone => self.pass.options.get(&options::RECOVER_JOB_MANAGER),
                Sight::Ended(Ending::Failed(_)) => self.pass.options.get(&options::RESTART_FAILED),
                Sight::Ended(Ending::Finished) => false,
            }
    }

    /// For a job whose state is only in its HA metadata: why the edit cannot go on from there.
    fn reason_to_run_first(&self, run: &Run<H::Spec>, sight: &Sight, edit: &Goal<H::Spec>) -> Flow<Option<String>> {
        let why = if !matches!(sight, Sight::Gone | Sight::Halted { .. }) || matches!(edit.keep, Keep::Reset(_)) {
            return Ok(None);
        } else if !self.ha_reaches(run, &edit.spec) {
            "the new Flink version, HA type or job id cannot read the HA metadata".to_owned()
        } else if !self.may_use_checkpoint(run, edit) {
            format!("`{}` is false", options::LAST_STATE_FALLBACK.key())
        } else {
            return Ok(None);
        };
        let has_checkpoint = self.host.ha_state(self.pass, &run.config, self.job_id())? == HaState::Checkpointed;
        Ok(has_checkpoint.then(|| format!("The job first has to run again with its old spec, because {why}.")))
    }
}
