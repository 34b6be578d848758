//! The way to a new run: from nothing, from a stop, or from a suspension.

use drey_api::FlinkVersion;
use drey_api::spec::{DesiredState, FlinkSpec};
use drey_flink::{ha, keys};

use super::goal::announce_change;
use super::{HaFate, Host, Job, LastLaunch, wanted_state};
use crate::diff::{Class, Comparable, Diff};
use crate::ledger::{Carry, Next, State};
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress};

const SUSPENDED: Progress = Progress::Idle("The job is suspended.");

impl<'a, H: Host> Job<'_, 'a, H> {
    pub(super) fn first_deployment(&mut self) -> Progress {
        match self.desired {
            Some(spec) if wanted_state(spec) == DesiredState::Running => {
                self.write_ahead(Next::Spec(spec.clone()), &self.initial_state(spec), DesiredState::Running)
            }
            // Nothing is recorded, so that a resume is still a first deployment.
            _ => SUSPENDED,
        }
    }

    /// Flink's own key counts as well, from the version on that reads it under that name.
    pub(super) fn initial_state(&self, spec: &H::Spec) -> Carry {
        let in_config =
            self.pass.options.raw(keys::RESTORE_PATH.key()).filter(|_| self.host.version(spec) >= FlinkVersion::V1_20);
        Carry::from_path(spec.job().and_then(|job| job.initial_savepoint()).or(in_config))
    }

    pub(super) fn stopped(&mut self, next: H::Spec) -> Flow<Progress> {
        if self.host.finds_unrecorded_run(self.pass, self.ledger)? {
            return Ok(self.adopt());
        }
        let edit = self.pending_edit();
        let is_headed_elsewhere = self.is_deleting()
            || self.host.restart_notice().is_some()
            || edit.as_ref().is_some_and(|(_, diff)| !diff.is_empty());
        if is_headed_elsewhere {
            match self.host.last_launch(self.pass, self.ledger)? {
                LastLaunch::InDoubt(progress) => return Ok(progress),
                LastLaunch::MayHaveRun => return Ok(self.adopt()),
                LastLaunch::CameToNothing => {}
            }
        }
        if self.is_deleting() {
            return self.finish_deletion(next);
        }
        if let Some((desired, diff)) = edit {
            return Ok(self.take_up_edit(desired, &diff));
        }
        let carry = self.ledger.carry();
        if self.next_state() == DesiredState::Suspended {
            return self.suspend(next, &carry);
        }
        if self.allow_cluster_restart() {
            let message = "The job is stopped, and starts again when its session cluster has restarted.";
            let waiting = Activity::new(Pace::Watch, "ClusterRestarting", message);
            return Ok(waiting
                .overdue_at(self.pass.readiness_deadline(), "The cluster's status says why that takes so long.")
                .into());
        }
        self.launch(next, &carry)
    }

    fn adopt(&mut self) -> Progress {
        // A JobManager that started after the submission is not the one that took it.
        self.ledger.mark_deployed(self.ledger.last_submission().unwrap_or(self.pass.now));
        Activity::new(Pace::GoOn, "Adopted", "The job was submitted already.").into()
    }

    pub(super) fn launch(&mut self, next: H::Spec, carry: &Carry) -> Flow<Progress> {
        let spec = self.with_users_mode(next);
        if let Some(progress) = self.host.launch(self.pass, self.ledger, &spec, carry)? {
            return Ok(progress);
        }
        if self.may_drop_state() {
            let next = if self.ledger.uses_stable_spec() { Next::Stable } else { Next::Spec(spec) };
            return Ok(self.write_ahead(next, &Carry::EMPTY, DesiredState::Running));
        }
        let why = match carry {
            Carry::HaMetadata { .. } => "HA metadata is not available to restore from last state.",
            Carry::Direct(_) => "The status has no path to the job's state.",
        };
        Ok(Progress::Stalled(self.manual_restore("RestoreFailed", why)))
    }

    /// The spec of a generation that came after the write-ahead, and how it differs.
    fn pending_edit(&self) -> Option<(&'a H::Spec, Diff)> {
        let is_taken_up =
            self.ledger.restart_intent().is_some_and(|restart| restart.generation == self.pass.metadata.generation);
        let desired = self.desired.filter(|_| !is_taken_up)?;
        // The record says `suspended` for every stopped job, whatever it is headed for.
        let mut recorded = self.ledger.recorded()?.clone();
        recorded.job_mut()?.state = self.next_state();
        Some((desired, recorded.diff(desired)))
    }

    /// No run of the older spec has been let loose.
    fn take_up_edit(&mut self, desired: &H::Spec, diff: &Diff) -> Progress {
        if self.ledger.is_first_deployment() {
            return self.write_ahead(Next::Spec(desired.clone()), &self.initial_state(desired), wanted_state(desired));
        }
        if diff.is_empty() {
            let next = if self.ledger.uses_stable_spec() { Next::Stable } else { Next::Spec(desired.clone()) };
            return self.write_ahead(next, &self.ledger.carry(), self.next_state());
        }
        announce_change::<H::Spec>(self.pass, diff);
        self.restart_for_edit(desired, diff)
    }

    fn restart_for_edit(&mut self, desired: &H::Spec, diff: &Diff) -> Progress {
        self.pass.memory.first_tried = None;
        let carry = match redeploy_path(desired, diff) {
            Some(path) => Carry::from_path(Some(path)),
            None if self.may_drop_state() => Carry::EMPTY,
            None => self.ledger.carry(),
        };
        let progress = self.write_ahead(Next::Spec(desired.clone()), &carry, wanted_state(desired));
        if diff.class() == Class::SavepointRedeploy {
            self.ledger.status.reconciliation_status.mark_stable();
        }
        progress
    }

    fn suspend(&mut self, spec: H::Spec, carry: &Carry) -> Flow<Progress> {
        self.pass.memory.figures.stopped_at = None;
        let fate = if matches!(carry, Carry::Direct(_)) { HaFate::Drop } else { HaFate::Keep };
        if let Some(progress) = self.host.vacate(self.pass, self.ledger, fate)? {
            return Ok(progress);
        }
        if self.ledger.is_first_deployment() {
            self.ledger.erase();
        } else {
            self.ledger.mark_suspended(spec, carry, self.pass.now);
        }
        Ok(SUSPENDED)
    }

    pub(super) fn suspended(&mut self, recorded: &H::Spec) -> Flow<Progress> {
        let edit = self.desired.map(|desired| (desired, recorded.diff(desired)));
        let Some((desired, diff)) = edit.filter(|(_, diff)| !diff.is_empty()) else {
            // The Java operator leaves the JobManager of a suspended job standing.
            self.host.reach(self.pass, self.ledger)?;
            self.retire_job_manager(&self.host.config(self.pass, recorded))?;
            return Ok(SUSPENDED);
        };
        announce_change::<H::Spec>(self.pass, &diff);
        if wanted_state(desired) == DesiredState::Running {
            return Ok(self.restart_for_edit(desired, &diff));
        }
        let view = |spec| (self.host.config(self.pass, spec), self.host.version(spec));
        let (old, new) = (view(recorded), view(desired));
        let carry = match (redeploy_path(desired, &diff), self.ledger.carry()) {
            (Some(path), _) => Carry::from_path(Some(path)),
            // Validation lets this through only for a stateless job.
            (None, Carry::HaMetadata { .. }) if !ha::carries_over((&old.0, old.1), (&new.0, new.1)) => {
                Carry::Direct(State::Empty)
            }
            (None, carry) => carry,
        };
        self.ledger.mark_suspended(desired.clone(), &carry, self.pass.now);
        Ok(SUSPENDED)
    }
}

fn redeploy_path<'s>(desired: &'s impl FlinkSpec, diff: &Diff) -> Option<&'s str> {
    desired.job()?.initial_savepoint().filter(|_| diff.class() == Class::SavepointRedeploy)
}
