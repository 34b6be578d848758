//! Once faults stop, a resource reaches what its spec says or says what the user must do. The user
//! then does it, and finally deletes the resource.

use std::time::Duration;

use drey_api::Kind;
use drey_api::record::{Intents, Record};
use drey_api::spec::{DeploymentSpec, DesiredState, UpgradeMode};
use drey_api::status::{JobState, LifecycleState, StatusError};
use drey_core::facts::Cluster;
use drey_core::{AnyResource, Reason, Remedy};

use crate::faults::Incident;
use crate::flink::MISSING_STATE;
use crate::kube::{Crds, Weather};
use crate::oracle::{Rule, record};
use crate::simulation::Simulation;
use crate::user::{Edit, Flaw, Host, IN_STATUS, JOB, PERIODIC, RESTART_FAILED, RESUME_FORGOTTEN, SIDES};

const LIMIT: Duration = Duration::from_mins(20);
const STRIDE: Duration = Duration::from_secs(4);

/// How a run's story ended, before the user stepped in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Running,
    Suspended,
    Finished,
    Gone,
    /// The spec is invalid, or its job cannot start.
    BadSpec,
    /// The spec's image cannot be pulled, and the last job runs on.
    KeptRunning,
    RolledBack,
    Failed,
    /// The state cannot be reached, and the status says so.
    ManualRestore,
    /// The edit cannot be applied to a job in this state, and the status says so.
    MustUndo,
    DeletionBlocked,
    /// The job runs on, and only the user can say under which spec.
    MustRebuild,
}

impl Simulation {
    /// Plays the script, and then all that follows. `None` if a rule is broken.
    pub(crate) fn run_to_the_end(&mut self) -> Option<Ending> {
        while let Some((last, _)) = self.script.back().filter(|_| self.oracle.violation().is_none()) {
            self.run_until(*last + Duration::from_millis(1));
        }
        (self.luck.odds, self.weather, self.ambush) = (None, Weather::default(), None);
        self.stir();
        self.note(format_args!("faults stop"));
        let ending = self.settle(|_| true)?;
        self.luck.chosen = None;
        self.changes_in_story = self.luck.changes;
        if ending == Ending::Running && self.traits.host != Host::Pair {
            self.check_quiet();
        }
        self.follow_advice(ending)?;
        self.clear_up()?;
        self.oracle.violation().is_none().then_some(ending)
    }

    fn settle(&mut self, is_wanted: impl Fn(Ending) -> bool) -> Option<Ending> {
        let deadline = self.now + LIMIT;
        let mut stride = STRIDE;
        while self.now < deadline && self.oracle.violation().is_none() {
            self.run_until(self.now + stride);
            self.waive_savepoints_of_orphans();
            stride += stride / 4;
            if let Some(ending) = self.ending().filter(|ending| self.in_flight.is_empty() && is_wanted(*ending)) {
                // A job that is only starting can look like one that is stuck.
                if ending >= Ending::ManualRestore {
                    self.run_until(self.now + Duration::from_secs(90));
                    if self.ending() != Some(ending) {
                        continue;
                    }
                }
                self.note(format_args!("it has settled as {ending:?}"));
                return self.oracle.violation().is_none().then_some(ending);
            }
        }
        let (ending, error) = (self.ending(), self.error());
        self.oracle.require(false, Rule::Progress, || format!("it stays at {ending:?}, with the error {error:?}"));
        None
    }

    fn error(&self) -> Option<String> {
        if let Some(AnyResource::BlueGreen(pair)) = self.job_resource() {
            return pair.stored_status()?.error.clone();
        }
        self.job_status()?.error.as_deref().map(|error| StatusError::parse(error).message)
    }

    fn reason(&self) -> Option<Reason> {
        Reason::of_error(self.job_status()?.error.as_deref()?)
    }

    /// The words are Flink's.
    fn misses_its_restore_path(&self) -> bool {
        self.error().is_some_and(|error| error.contains(MISSING_STATE))
    }

    /// An ending that the status shows and that is true.
    fn ending(&mut self) -> Option<Ending> {
        let is_lost = self.job(JOB).has_lost_its_state();
        let lost_sides = SIDES.map(|side| self.job(side).has_lost_its_state());
        let Some(resource) = self.job_resource() else { return Some(Ending::Gone) };
        if let AnyResource::BlueGreen(pair) = resource {
            return self.ending_of_pair(pair, lost_sides);
        }
        let (status, essence, error) = (self.job_status()?, &self.wish.essence, self.error());
        // A reason counts only if the user has had a Warning too.
        let reason = self.reason().filter(|_| self.oracle.seen.has_warning);
        let says = |wanted: Reason| reason == Some(wanted);
        let asks_for_restore = reason.is_some_and(|reason| reason.remedies().contains(&Remedy::Restore));
        let record = record(status.reconciliation_status.last_reconciled_spec.as_ref());
        let observed = status.observed_generation.or(self
            .oracle
            .seen
            .observed_generation
            .filter(|_| self.traits.crds() == Crds::Java1_6));
        let is_current = observed == Some(resource.metadata().generation);
        let live = self.live_jobs().next();
        let is_stalled = match resource {
            AnyResource::Deployment(resource) => {
                is_current
                    && (self.traits.crds() != Crds::Current || resource.stored_status()?.condition("Stalled").is_some())
            }
            _ => true,
        };
        let is_at_rest = |record: &Record<DeploymentSpec>| {
            record.spec.job.as_ref().is_some_and(|job| job.state == DesiredState::Suspended)
                && record.intents.restart.is_none_or(|restart| restart.then == DesiredState::Suspended)
        };
        let is_suspended =
            record.as_ref().is_some_and(is_at_rest) && live.is_none() && !self.sites.only().ha.jobs.is_empty();
        let runs_in_spite_of_its_flaw = essence.flaw == Some(Flaw::LacksOperator)
            && (live.is_some() || status.job_status.state == Some(JobState::Finished));
        match status.job_status.state {
            _ if resource.metadata().is_deleting() => (says(Reason::DeletionBlocked)
                && (is_lost || is_suspended || essence.flaw.is_some() || self.history().last_launch_is_flawed()))
            .then_some(Ending::DeletionBlocked),
            _ if self.wish.is_invalid => {
                (says(Reason::ValidationError) && error?.contains("spec.job.parallelism")).then_some(Ending::BadSpec)
            }
            _ if says(Reason::StatusLost) && is_stalled => record.is_none().then_some(Ending::MustRebuild),
            _ if says(Reason::JobIdLost) => status.job_status.job_id.is_none().then_some(Ending::MustRebuild),
            _ if asks_for_restore && is_stalled => is_lost.then_some(Ending::ManualRestore),
            _ if (says(Reason::UpgradeFailed) || says(Reason::ValidationError)) && is_stalled => {
                live.is_none().then_some(Ending::MustUndo)
            }
            _ if (says(Reason::UpgradeWaiting) || says(Reason::Missing)) && is_stalled && is_lost => {
                Some(Ending::ManualRestore)
            }
            _ if says(Reason::UpgradeWaiting) && is_stalled && self.history().last_launch_cannot_start() => {
                Some(Ending::MustUndo)
            }
            _ if !is_current => None,
            _ if essence.state == DesiredState::Suspended => {
                (status.lifecycle_state == LifecycleState::Suspended && live.is_none() && error.is_none())
                    .then_some(Ending::Suspended)
            }
            Some(JobState::Running) if says(Reason::ImagePullFailed) => {
                (essence.flaw == Some(Flaw::BadImage) && live.is_some()).then_some(Ending::KeptRunning)
            }
            Some(JobState::Running | JobState::Finished) if status.lifecycle_state == LifecycleState::RolledBack => {
                says(Reason::RolledBack).then_some(Ending::RolledBack)
            }
            _ if essence.flaw.is_some() && !runs_in_spite_of_its_flaw => {
                (reason.is_some() && (is_stalled || self.traits.has(RESTART_FAILED)) && live.is_none())
                    .then_some(Ending::BadSpec)
            }
            Some(JobState::Running) if error.is_none() && status.lifecycle_state == LifecycleState::Stable => {
                let job =
                    live.filter(|job| job.state == JobState::Running && job.program.code == essence.code.to_string())?;
                let is_scaled = self.wish.parallelism_override.is_none_or(|wanted| match &self.sites.only().workers {
                    Some(workers) => workers.replicas == wanted,
                    None => job.parallelism == wanted || job.parallelism == 1,
                });
                (is_scaled && self.has_decided_parallelism() && !self.has_pending_intent() && self.is_ready())
                    .then_some(Ending::Running)
            }
            Some(JobState::Finished)
                if error.is_none() && live.is_none() && status.lifecycle_state != LifecycleState::Upgrading =>
            {
                self.history().has_finished_by_itself.then_some(Ending::Finished)
            }
            Some(JobState::Failed)
                if reason.is_some()
                    && live.is_none()
                    && (!self.traits.has(RESTART_FAILED) || self.misses_its_restore_path()) =>
            {
                Some(Ending::Failed)
            }
            _ => None,
        }
    }

    fn has_pending_intent(&self) -> bool {
        self.job_status()
            .and_then(|status| record(status.reconciliation_status.last_reconciled_spec.as_ref()))
            .is_some_and(|mut record| {
                record.intents.restore_path.take_if(|_| self.traits.crds() == Crds::Java1_6);
                Intents { launch: None, started_from: None, ..record.intents } != Intents::default()
            })
    }

    fn is_ready(&self) -> bool {
        let Some(AnyResource::Deployment(resource)) =
            self.job_resource().filter(|_| self.traits.crds() == Crds::Current)
        else {
            return true;
        };
        resource
            .stored_status()
            .and_then(|status| status.condition("Ready"))
            .is_some_and(drey_api::status::Condition::holds)
    }

    /// A steady job costs no write, and a nonce has had its snapshot.
    fn check_quiet(&mut self) {
        // Both of these options cost a write for each snapshot.
        if self.traits.has(PERIODIC)
            || self.traits.has(RESUME_FORGOTTEN)
            || self.autoscaler.need.is_some()
            || self.rng.u8(..4) > 0 && self.traits.crds() == Crds::Current
        {
            return;
        }
        self.run_until(self.now + Duration::from_secs(70));
        let (writes, triggers) = (self.oracle.seen.status_writes, self.history().manual_triggers.len());
        self.run_until(self.now + Duration::from_mins(2));
        // The figures that always drift may have been refreshed once.
        let extra = self.oracle.seen.status_writes - writes;
        self.oracle.require(extra <= 1, Rule::Progress, || format!("a steady job cost {extra} status writes"));

        self.undergo(Incident::Edit(Edit::SavepointNonce));
        self.run_until(self.now + Duration::from_secs(10));
        let is_taken = self.history().manual_triggers.len() > triggers
            || self.traits.has(IN_STATUS)
            || self.ending() != Some(Ending::Running);
        self.oracle
            .require(is_taken, Rule::OneSnapshotPerTrigger, || "a nonce on a running job gave no snapshot".into());
    }

    /// Whatever state the job is in, the user can get it running, and has to drop its state only if
    /// something beyond the operator has destroyed the way to it.
    fn follow_advice(&mut self, mut ending: Ending) -> Option<()> {
        for _ in 0..6 {
            let edits: &[Edit] = match ending {
                Ending::Running | Ending::Gone => return Some(()),
                Ending::DeletionBlocked => &[Edit::GiveUpDeletionSavepoint],
                Ending::MustRebuild => {
                    if let Some(essence) = self.history().last_launched() {
                        self.wish.essence = essence;
                    }
                    self.wish.parallelism_override = None;
                    &[Edit::RebuildStatus]
                }
                Ending::MustUndo => &[Edit::Mend, Edit::Mode(UpgradeMode::LastState), Edit::FlinkVersion],
                Ending::ManualRestore if self.reason() == Some(Reason::StateLost) => {
                    &[Edit::Mend, Edit::Resume, Edit::Mode(UpgradeMode::Stateless), Edit::RebuildStatus]
                }
                Ending::ManualRestore => &[Edit::Mend, Edit::Resume, Edit::Mode(UpgradeMode::Stateless), Edit::Restart],
                // The user has deleted the savepoint that they asked to start from.
                Ending::Failed | Ending::BadSpec
                    if self.misses_its_restore_path() && !self.job(JOB).has_its_stored_path() =>
                {
                    self.check_missing_restore_path();
                    &[
                        Edit::Mend,
                        Edit::Resume,
                        Edit::Mode(UpgradeMode::Stateless),
                        Edit::ForgetSavepoint,
                        Edit::Restart,
                    ]
                }
                _ => &[Edit::Mend, Edit::Resume, Edit::Restart],
            };
            for edit in edits {
                self.undergo(Incident::Edit(*edit));
            }
            let was_blocked = ending == Ending::DeletionBlocked;
            ending = self.settle(|ending| !was_blocked || ending == Ending::Gone)?;
        }
        self.oracle.require(false, Rule::Progress, || format!("following the status's advice leaves it at {ending:?}"));
        None
    }

    fn check_missing_restore_path(&mut self) {
        let is_users = self.history().user_named_a_savepoint() || self.job(JOB).has_lost_its_state();
        self.oracle
            .require(is_users, Rule::RestorePathIsKept, || "the job was restored from a path that is gone".into());
    }

    fn clear_up(&mut self) -> Option<()> {
        self.undergo(Incident::Delete);
        self.settle(|ending| ending == Ending::Gone)?;
        self.resources.delete(&(Kind::Deployment, crate::user::SESSION.into()), self.now);
        self.undergo(Incident::DeleteSnapshots);

        let deadline = self.now + LIMIT;
        let is_clear =
            |sim: &Self| sim.resources.stored.is_empty() && sim.sites.clusters().iter().all(Cluster::is_gone);
        while !is_clear(self) && self.now < deadline && self.oracle.violation().is_none() {
            self.run_until(self.now + STRIDE);
            self.waive_savepoints_of_orphans();
            self.undergo(Incident::DeleteSnapshots);
        }
        let left: Vec<_> = self.resources.stored.keys().cloned().collect();
        self.oracle.require(left.is_empty(), Rule::Progress, || format!("the deletion of {left:?} never ends"));
        let is_tidy =
            is_clear(self) && self.sites.iter().flat_map(|site| site.ha.jobs.values()).all(|job| job.is_retained);
        self.oracle.require(is_tidy, Rule::NothingLeft, || "objects are left of a deleted resource".into());
        Some(())
    }
}
