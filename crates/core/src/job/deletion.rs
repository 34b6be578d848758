//! The end of a job's resource. It either comes to an end, or says why it waits.

use drey_api::config::Config;
use drey_api::options::{DELETION_SAVEPOINT_TIMEOUT, SAVEPOINT_ON_DELETION};
use drey_api::record::Stop;
use drey_api::spec::DesiredState;
use drey_api::status::JobState;
use drey_flink::ha::HaMode;
use drey_flink::{Object, ObjectKind};
use serde_json::json;

use super::goal::{Goal, Keep};
use super::observe::{Ending, Sight};
use super::stop::Way;
use super::{HaFate, HaState, Host, Job, Run};
use crate::facts::Admission;
use crate::ledger::{Carry, Phase, State};
use crate::pass::{Flow, Interruption};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event};

pub(crate) const DELETION_BLOCKED: &str = "DeletionBlocked";

/// A spec is not validated for deletion, and a mistyped value must not cost the state.
pub(crate) fn wants_deletion_savepoint(options: &Config) -> bool {
    options.try_get(&SAVEPOINT_ON_DELETION).unwrap_or(true)
}

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn stop_for_deletion(
        &mut self,
        run: &Run<H::Spec>,
        sight: &Sight,
        goal: Goal<H::Spec>,
        way: Flow<Way>,
    ) -> Flow<Progress> {
        if matches!(sight, Sight::Gone)
            && let Some(state) = self.unrecorded_savepoint()?
        {
            return Ok(self.record_stop(goal, &Carry::Direct(state)));
        }
        // A store that never answers again must not keep the timeout from ending the deletion.
        let way = match way {
            Err(Interruption::Unknown(why)) if !self.gives_up_savepoint()? => return Err(Interruption::Unknown(why)),
            Err(Interruption::Unknown(_)) => return self.abandon_savepoint(run, sight, goal),
            way => way?,
        };
        // To recover it again would be a loop.
        if matches!((&way, sight), (Way::Record(Carry::HaMetadata { .. }), Sight::Ended(Ending::Failed(_))))
            && !self.gives_up_savepoint()?
        {
            return Ok(Progress::Stalled(blocked("the job fails as it starts")));
        }
        let is_on_course = match (&way, sight) {
            // The job has ended, never ran, or can be recovered from its HA metadata.
            (Way::Record(_) | Way::Halt(_), _) | (_, Sight::Ending(_)) => true,
            _ => {
                sight.running().is_some()
                    && self.pass.memory.failed_attempts.is_none()
                    && self.savepoint_directory(run).is_some()
            }
        };
        let gives_up = if is_on_course { self.deletion_timed_out() } else { self.gives_up_savepoint()? };
        if gives_up && !matches!(way, Way::Record(_)) {
            return self.abandon_savepoint(run, sight, goal);
        }
        let progress = self.go(run, sight, goal, way)?;
        if is_on_course {
            return Ok(progress);
        }
        let why = match (sight, &self.pass.memory.failed_attempts) {
            (Sight::Active(job), _) if job.state() != JobState::Running => {
                format!("the job is {}", job.state())
            }
            (Sight::Active(_), Some(setback)) => format!("the savepoint failed: {}", setback.error),
            (Sight::Active(_), None) => "no savepoint directory is set".into(),
            (Sight::Gone | Sight::Halted { .. }, _)
                if matches!(self.ledger.stop_intent(), Some(Stop::Savepoint { .. })) =>
            {
                "the JobManager went while it took one".into()
            }
            (Sight::Gone | Sight::Halted { .. }, _) => "the JobManager is gone and left no HA metadata".into(),
            (Sight::Broken(trouble), _) => {
                format!("the JobManager does not start ({})", trouble.reason)
            }
            (Sight::Unlisted(_), _) => "the JobManager does not list the job".into(),
            _ => "the JobManager is starting, or does not answer".into(),
        };
        // A restarting job may run for only a moment at a time.
        self.pass.look_again_soon();
        Ok(Progress::Stalled(blocked(&why)))
    }

    /// A session job that its cluster has lost can take no savepoint, unless HA brings it back.
    pub(super) fn delete_lost_guest(
        &mut self,
        run: &Run<H::Spec>,
        sight: &Sight,
        goal: Goal<H::Spec>,
    ) -> Flow<Progress> {
        let may_return = matches!(sight, Sight::Gone) && self.host.has_remains() && HaMode::of(&run.config).is_on();
        if may_return && goal.keep == Keep::Savepoint && !self.gives_up_savepoint()? {
            return Ok(Progress::Stalled(blocked("its session cluster is down")));
        }
        Ok(self.record_stop(goal, &Carry::Direct(State::Unlocated)))
    }

    fn deletion_timed_out(&mut self) -> bool {
        let timeout = self.pass.options.get(&DELETION_SAVEPOINT_TIMEOUT);
        self.pass
            .metadata
            .deletion_timestamp
            .zip(timeout)
            .is_some_and(|(since, timeout)| self.pass.has_come(since + timeout))
    }

    /// In a terminating namespace the pods are going anyway, and nothing new can be created.
    fn gives_up_savepoint(&mut self) -> Flow<bool> {
        // An earlier process has given up, and could not store that.
        if let Some(job) = self.job_id().filter(|_| !self.host.has_remains())
            && self.host.has_retained(self.pass, job)?
        {
            return Ok(true);
        }
        let probe = Object::new(ObjectKind::ConfigMap, &format!("{}-probe", self.pass.metadata.name), json!({}));
        Ok(self.deletion_timed_out() || *self.pass.dry_run(probe.into())? == Admission::NamespaceTerminating)
    }

    fn abandon_savepoint(&mut self, run: &Run<H::Spec>, sight: &Sight, goal: Goal<H::Spec>) -> Flow<Progress> {
        if H::OWNS_CLUSTER {
            return Ok(self.record_stop(goal, &Carry::HaMetadata { otherwise: State::Unlocated }));
        }
        // A session job has to be cancelled, which retains its last checkpoint.
        self.report_skipped_savepoint();
        let way = self.way_to_reset(sight, &goal, None);
        self.go(run, sight, Goal { keep: Keep::Reset(None), ..goal }, way)
    }

    fn report_skipped_savepoint(&mut self) {
        let hint = self.state_hint().unwrap_or_else(|| "No checkpoint directory is set.".into());
        let message = format!("The resource is deleted without its savepoint. {hint}");
        self.pass.emit_once(&"savepoint skipped", || Event::warning(Component::Operator, "SavepointSkipped", message));
    }

    /// HA metadata that cannot be read may hold one.
    fn has_checkpoint_in_ha(&self, spec: &H::Spec) -> Flow<bool> {
        match self.host.ha_state(self.pass, &self.host.config(self.pass, spec), self.job_id()) {
            Err(Interruption::Unknown(_)) => Ok(true),
            state => Ok(state? == HaState::Checkpointed
                || self.job_id().map_or(Ok(false), |job| self.host.has_retained(self.pass, job))?),
        }
    }

    /// The job is stopped or suspended.
    pub(super) fn finish_deletion(&mut self, spec: H::Spec) -> Flow<Progress> {
        let carry = self.ledger.carry();
        let wants_savepoint = wants_deletion_savepoint(&self.pass.options);
        let is_suspended = self.ledger.phase() == Phase::Suspended || self.next_state() == DesiredState::Suspended;
        let owes_savepoint = wants_savepoint
            && matches!(carry, Carry::HaMetadata { .. })
            && (!is_suspended || self.has_checkpoint_in_ha(&spec)?);
        if owes_savepoint && is_suspended && !self.gives_up_savepoint()? {
            return Ok(Progress::Stalled(blocked("the job is suspended, and its state is only in its HA metadata")));
        }
        // No cluster is started unless its launch can be stored.
        let can_launch = self.pass.memory.unstored_status.is_none();
        if owes_savepoint && !is_suspended && can_launch && !self.gives_up_savepoint()? {
            let spec = self.with_users_mode(spec);
            let launched = self.host.launch(self.pass, self.ledger, &spec, &carry)?;
            return Ok(launched
                .unwrap_or_else(|| Progress::Stalled(blocked("the JobManager is gone and left no HA metadata"))));
        }

        // If the status cannot be stored, only the snapshot and the Event know the path once the cluster has gone.
        if self.awaits_owed_snapshot() {
            return Ok(Activity::new(Pace::Watch, "Deleting", "Recording the job's last savepoint.").into());
        }
        let owes_report = wants_savepoint && !self.ledger.is_first_deployment();
        let path = if let Carry::Direct(State::At(path)) = &carry { Some(path) } else { None };
        if let Some(path) = path.filter(|_| owes_report) {
            let event =
                || Event::normal(Component::Operator, "StateKept", format!("The job's last state is at {path}"));
            self.pass.emit_once(&"state kept", event);
        }
        let fate = if owes_savepoint { HaFate::Retain } else { HaFate::Drop };
        if let Some(progress) = self.host.vacate(self.pass, self.ledger, fate)? {
            return Ok(progress);
        }
        if owes_report && path.is_none() {
            self.report_skipped_savepoint();
        }
        Ok(self.pass.release())
    }
}

fn blocked(why: &str) -> Trouble {
    let message = format!(
        "The deletion waits for a savepoint, but {why}. To go on without one and keep the HA metadata, set `{}`. \
         To drop the state, set `{}` to false.",
        DELETION_SAVEPOINT_TIMEOUT.key(),
        SAVEPOINT_ON_DELETION.key()
    );
    Trouble::upgrade(DELETION_BLOCKED, message).of(Component::Operator)
}
