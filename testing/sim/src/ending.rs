//! Whether a resource has come to rest: its status must show an ending, and that ending must be true.

use drey_api::record::{Intents, Recency};
use drey_api::spec::DesiredState;
use drey_api::status::{CommonStatus, ErrorType, JobState, LifecycleState, ReconciliationState, StatusError};
use drey_core::{AnyResource, Reason, Remedy};

use crate::flink::MISSING_STATE;
use crate::kube::Crds;
use crate::oracle::record;
use crate::simulation::Simulation;
use crate::user::{Essence, Flaw, JOB, RESTART_FAILED, SIDES, SQL, STANDALONE};

/// How a run's story ended, before the user stepped in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Running,
    Suspended,
    Finished,
    Gone,
    /// The spec is invalid, or its job cannot start.
    BadSpec,
    /// The spec's image cannot be pulled, or its held pods have refused it, and the last job runs on.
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
    /// The JobManager does not know the job, and a restart will find its state in the storage.
    MustRestart,
}

impl Ending {
    /// A search that would find nothing only puts the manual restore off.
    pub(crate) fn of_blocked_search(essence: &Essence, is_lost: bool) -> Option<Self> {
        (essence.flaw == Some(Flaw::BadImage)).then_some(if is_lost { Self::ManualRestore } else { Self::BadSpec })
    }
}

/// Whether the error says, beside the job's failure, that the failure is not the current spec's.
fn blames_the_stable_spec(status: &CommonStatus) -> bool {
    let others = status.error.as_deref().and_then(|error| StatusError::parse(error).throwable_list);
    status.reconciliation_status.state == ReconciliationState::RolledBack
        && others.into_iter().flatten().any(|it| it.error_type == ErrorType::UpgradeFailure.as_str())
}

impl Simulation {
    pub(crate) fn error(&self) -> Option<String> {
        if let Some(AnyResource::BlueGreen(pair)) = self.job_resource() {
            return pair.stored_status()?.error.clone();
        }
        self.job_status()?.error.as_deref().map(|error| StatusError::parse(error).message)
    }

    pub(crate) fn reason(&self) -> Option<Reason> {
        Reason::of_error(self.job_status()?.error.as_deref()?)
    }

    /// The words are Flink's.
    pub(crate) fn misses_its_restore_path(&self) -> bool {
        self.error().is_some_and(|error| error.contains(MISSING_STATE))
    }

    /// A trial also holds the edit of a job that is down.
    fn ending_of_a_refused_script(&self, status: &CommonStatus) -> Option<Ending> {
        let is_at_rest = status.job_status.has_ended()
            || status.lifecycle_state == LifecycleState::Suspended
            || self.history().last_launch_cannot_start();
        let is_live = self.live_jobs().next().is_some();
        let ending = if is_live { Some(Ending::KeptRunning) } else { is_at_rest.then_some(Ending::BadSpec) };
        ending.filter(|_| self.has_doubtful_script(self.history().last_launched()))
    }

    /// An ending that the status shows and that is true.
    pub(crate) fn ending(&mut self) -> Option<Ending> {
        let is_lost = self.job(JOB).needs_a_person();
        let is_unnamed = self.job(JOB).has_lost_its_state();
        let cannot_give_savepoint = is_unnamed || self.cannot_give_savepoint();
        let lost_sides = SIDES.map(|side| self.job(side).needs_a_person());
        let unnamed_sides = SIDES.map(|side| self.job(side).has_lost_its_state());
        let Some(resource) = self.job_resource() else { return Some(Ending::Gone) };
        if let AnyResource::BlueGreen(pair) = resource {
            return self.ending_of_pair(pair, lost_sides, unnamed_sides);
        }
        let (status, essence, error) = (self.job_status()?, &self.wish.essence, self.error());
        // A reason counts only if the user has had a Warning too.
        let reason = self.reason().filter(|_| self.oracle.seen.has_warning);
        let says = |wanted: Reason| reason == Some(wanted);
        let asks_for_restore = reason.is_some_and(|reason| reason.remedies().contains(&Remedy::Restore));
        let record = record(status.reconciliation_status.last_reconciled_spec.as_ref());
        let is_current = self.has_observed(status, resource.metadata().generation);
        let live = self.live_jobs().next();
        let is_stalled = match resource {
            AnyResource::Deployment(resource) => {
                is_current
                    && (self.traits.crds() != Crds::Current || resource.stored_status()?.condition("Stalled").is_some())
            }
            _ => true,
        };
        let runs_in_spite_of_its_flaw = essence.flaw == Some(Flaw::LacksOperator)
            && (live.is_some() || status.job_status.state == Some(JobState::Finished));
        match status.job_status.state {
            _ if says(Reason::JobUntracked) => {
                let was_rebuilt = self.history().has_lost_its_status() && status.job_status.start_time.is_none();
                (record.is_none() || status.job_status.job_id.is_none() || was_rebuilt).then_some(Ending::MustRebuild)
            }
            _ if resource.metadata().is_deleting() => {
                (says(Reason::DeletionBlocked) && cannot_give_savepoint).then_some(Ending::DeletionBlocked)
            }
            _ if self.wish.is_invalid => {
                (says(Reason::ValidationError) && error?.contains("spec.job.parallelism")).then_some(Ending::BadSpec)
            }
            _ if says(Reason::StatusLost) && is_stalled => record.is_none().then_some(Ending::MustRebuild),
            _ if asks_for_restore && is_stalled => is_lost.then_some(Ending::ManualRestore),
            _ if (says(Reason::UpgradeFailed) || says(Reason::ValidationError)) && is_stalled => {
                live.is_none().then_some(Ending::MustUndo)
            }
            _ if (says(Reason::UpgradeWaiting) || says(Reason::Missing)) && is_stalled && is_lost => {
                Some(Ending::ManualRestore)
            }
            _ if says(Reason::Missing) && is_stalled && live.is_none() && is_unnamed => Some(Ending::MustRestart),
            // The job has ended under an earlier JobManager, which left its HA metadata.
            _ if says(Reason::Missing) && is_stalled && live.is_none() && self.history().has_ended_by_itself() => {
                Some(Ending::Failed)
            }
            _ if says(Reason::SearchBlocked) && is_stalled => Ending::of_blocked_search(essence, is_lost),
            _ if says(Reason::UpgradeWaiting)
                && is_stalled
                && (self.history().last_launch_cannot_start() || self.is_edited_beyond_its_ha_metadata()) =>
            {
                Some(Ending::MustUndo)
            }
            _ if !is_current => None,
            _ if says(Reason::ReleaseRefused) && self.traits.has(SQL) => self.ending_of_a_refused_script(status),
            _ if essence.state == DesiredState::Suspended => {
                (status.lifecycle_state == LifecycleState::Suspended && live.is_none() && error.is_none())
                    .then_some(Ending::Suspended)
            }
            Some(JobState::Running) if says(Reason::ImagePullFailed) => {
                (essence.flaw == Some(Flaw::BadImage) && live.is_some()).then_some(Ending::KeptRunning)
            }
            Some(JobState::Running) if says(Reason::ReleaseRefused) => {
                (essence.flaw.is_some() && live.is_some()).then_some(Ending::KeptRunning)
            }
            Some(JobState::Running | JobState::Finished) if status.lifecycle_state == LifecycleState::RolledBack => {
                says(Reason::RolledBack).then_some(Ending::RolledBack)
            }
            // The stable spec cannot take the state of the release that replaced it.
            Some(JobState::Failed) if blames_the_stable_spec(status) && self.history().last_launch_is_flawed() => {
                (reason.is_some() && live.is_none()).then_some(Ending::RolledBack)
            }
            _ if essence.flaw.is_some() && !runs_in_spite_of_its_flaw => {
                (reason.is_some() && (is_stalled || self.traits.has(RESTART_FAILED)) && live.is_none())
                    .then_some(Ending::BadSpec)
            }
            Some(JobState::Running) if error.is_none() && status.lifecycle_state == LifecycleState::Stable => {
                let job =
                    live.filter(|job| job.state == JobState::Running && job.program.code == essence.code.to_string())?;
                (self.is_scaled(job.parallelism)
                    && !self.has_held_objects()
                    && !self.has_pending_intent()
                    && self.is_ready())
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

    /// Whether a trial is right to hold the spec, after a launch of `launched`.
    pub(crate) fn has_doubtful_script(&self, launched: Option<Essence>) -> bool {
        let wished = &self.wish.essence;
        wished.flaw.is_some() || launched.is_some_and(|it| it.is_on_flink_1_20 != wished.is_on_flink_1_20)
    }

    fn is_scaled(&self, parallelism: i64) -> bool {
        let is_as_wished = self.wish.parallelism_override.is_none_or(|wanted| match &self.sites.only().workers {
            Some(workers) => workers.replicas == wanted,
            None => parallelism == wanted || parallelism == 1,
        });
        is_as_wished && self.has_decided_parallelism()
    }

    /// The gate of a job that started warm stays with its cluster.
    fn has_held_objects(&self) -> bool {
        !self.trials.is_empty() || self.sites.iter().any(|site| !site.cluster().held.is_empty() || site.gates.len() > 1)
    }

    /// The oldest CRDs have no `observedGeneration`. There, the operator must have reconciled the resource as it is now.
    fn has_observed(&self, status: &CommonStatus, generation: i64) -> bool {
        if self.traits.crds() != Crds::Java1_6 {
            return status.observed_generation == Some(generation);
        }
        self.operator.has_seen(self.resources.version(), self.now)
    }

    /// Whether the job has ended under an earlier JobManager, and the spec has another Flink version.
    fn is_edited_beyond_its_ha_metadata(&self) -> bool {
        let version = self.history().last_launched().map(|essence| essence.is_on_flink_1_20);
        self.history().has_ended_by_itself() && version != Some(self.wish.essence.is_on_flink_1_20)
    }

    /// Whether a deletion is right to wait, although the job's state is not lost.
    fn cannot_give_savepoint(&mut self) -> bool {
        let runs = self.live_jobs().next().is_some();
        let record = self.job_status().and_then(|it| record(it.reconciliation_status.last_reconciled_spec.as_ref()));
        let is_at_rest = record.is_some_and(|record| {
            record.spec.job.as_ref().is_some_and(|job| job.state == DesiredState::Suspended)
                && record.intents.restart.is_none_or(|restart| restart.then == DesiredState::Suspended)
        });
        let is_suspended_into_ha = is_at_rest && !runs && !self.sites.only().ha.jobs.is_empty();
        // In a foreground deletion, the garbage collector takes a Deployment that Drey had yet to detach.
        let lacks_workers = self.traits.has(STANDALONE) && self.sites.only().workers.is_none() && runs;
        let is_flawed = self.wish.essence.flaw.is_some() || self.history().last_launch_is_flawed();
        is_suspended_into_ha || lacks_workers || is_flawed || self.job(JOB).has_forgotten_its_savepoint()
    }

    fn has_pending_intent(&self) -> bool {
        let job = self.job_status().and_then(|status| status.job_status.job_id);
        let was_rewound = job.is_some_and(|id| self.history().rewound_jobs.contains(&id));
        let job = job.map(|id| id.to_string());
        self.job_status()
            .and_then(|status| record(status.reconciliation_status.last_reconciled_spec.as_ref()))
            .is_some_and(|record| {
                let mut intents = Intents {
                    launch: None,
                    started_at: None,
                    started_from: None,
                    submitted_beside_old_leader: false,
                    ..record.intents.clone()
                };
                intents.checkpoint.take_if(|it| {
                    it.recency == Recency::Unknown && !job.as_ref().is_some_and(|id| it.path.contains(id))
                });
                intents.restore_path.take_if(|_| self.traits.crds() == Crds::Java1_6);
                // This one is a report, which stays in the record if it is true.
                intents.rewound_in.take_if(|_| was_rewound);
                intents != Intents::default()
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
}
