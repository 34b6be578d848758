//! Whether a job's newest state can still be reached from what exists.
//!
//! Faults may take the way to the state. The operator never may: each of its writes and effects is
//! checked by asking this question before and after it.

use drey_api::Time;
use drey_api::record::Stop;
use drey_api::spec::{DesiredState, UpgradeMode};
use drey_api::status::{CommonStatus, JobState, JobStatus, LifecycleState, ReconciliationState};
use drey_core::facts::{Activity, Halt};
use drey_core::{Change, Effect};
use drey_flink::ObjectKind;
use drey_flink::cluster::warm::gate::{self, Phase};

use super::{Job, Rule};
use crate::flink::Snapshot;
use crate::kube::Pod;
use crate::user::{ADAPTIVE, IGNORE_UNKNOWN, NO_SEARCH, REACTIVE};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    /// Only a person who searches the storage could find the state.
    Lost,
    /// Something names the state, and nothing shows that there is no newer one.
    Named,
    /// Something names the state, and shows that it is the newest.
    Proved,
}

impl Job<'_> {
    pub(crate) fn access(&self) -> Access {
        if self.is_being_deleted() && (self.is_newest(None) || self.has_named_its_last_state()) {
            Access::Proved
        } else {
            self.access_for_operator()
        }
    }

    /// A path in an Event or in an earlier snapshot does not tell the operator that it is the newest.
    fn access_for_operator(&self) -> Access {
        if self.is_shown_to_be_new() || self.is_known_to_its_job_manager() {
            return Access::Proved;
        }
        // A job that still runs holds its state, even if its JobManager can no longer be asked.
        let runs = self.site.live_jobs().any(|job| self.is_current_run(job));
        let by_job = if runs && self.traits.has_ha && self.site.activity() == Some(Activity::Active) {
            Access::Named
        } else {
            Access::Lost
        };
        self.access_by_ha().max(self.access_by_status()).max(by_job)
    }

    /// A status that somebody has emptied no longer shows that nothing has run.
    fn is_shown_to_be_new(&self) -> bool {
        // The operator stores a first status before it adds the finalizer.
        let has_finalizer = self.resource.is_some_and(|it| it.metadata().finalizers.contains(&it.kind().finalizer()));
        let is_whole = |status: &CommonStatus| {
            status.reconciliation_status.last_reconciled_spec.is_none()
                && status.reconciliation_status.state == ReconciliationState::Upgrading
                && (status.lifecycle_state != LifecycleState::Upgrading || status.job_status.job_name.is_some())
                && status.job_status.state.is_none()
                && (status.reconciliation_status.reconciliation_timestamp > 0 || !has_finalizer)
        };
        self.history.launch.is_none() && self.status().is_none_or(is_whole)
    }

    /// Whether a stall for lack of the state is true, and is not the doing of the operator or of a bad release.
    pub(crate) fn has_lost_its_state(&self) -> bool {
        let has_lost_its_origin = self.history.has_lost_its_status() && self.lacks_origin();
        let was_given_up = self.history.may_start_empty();
        (self.history.damaged_at.is_some()
            || has_lost_its_origin
            || was_given_up
            || self.history.has_finished_by_itself)
            && self.access_for_operator() < Access::Proved
    }

    /// Whether only a person can find the job's state, so that the operator is right to ask for a restore.
    pub(crate) fn needs_a_person(&self) -> bool {
        self.has_lost_its_state() && !self.can_be_searched_for()
    }

    /// Whether the status has the job's id, and the storage has the newest state under that id.
    fn can_be_searched_for(&self) -> bool {
        let Some(((status, record), launch)) = self.status().zip(self.record()).zip(self.history.launch.as_ref())
        else {
            return false;
        };
        // An application's JobManager that has never listed its job may still be running `main`.
        let is_unseen = status.job_status.start_time.is_none() && record.intents.checkpoint.is_none();
        let may_yet_start = !self.traits.is_session_job() && is_unseen && self.site.process().is_some();
        let is_stopping = matches!(record.intents.stop, Some(Stop::Savepoint { .. }));
        let counts = |it: &&Snapshot| it.kind == "CHECKPOINT" || it.kind == "SYNC_SAVEPOINT" && is_stopping;
        let found = self.storage.files.values().filter(|it| it.job == launch.job).filter(counts).max_by_key(|it| it.id);
        let is_of_the_run = |it: &Snapshot| {
            self.history.lineage.is_current_run(it.run)
                || record.intents.checkpoint.as_ref().is_some_and(|known| known.id == it.id)
        };
        !self.traits.has(NO_SEARCH)
            && self.stored_id() == Some(launch.job)
            && !self.history.has_finished_by_itself
            && !may_yet_start
            && found.is_some_and(|it| self.is_newest(Some(it)) && is_of_the_run(it))
    }

    /// Whether a deletion has reported the job's last state, or has found that the job has none, and a
    /// refused status has kept no trace of that.
    pub(crate) fn has_forgotten_its_savepoint(&self) -> bool {
        let never_ran = self.history.launch.as_ref().is_some_and(|launch| !launch.has_started);
        (self.has_named_its_last_state() || self.history.reported_refusal && (never_ran || self.is_newest(None)))
            && self.access_for_operator() < Access::Proved
    }

    pub(crate) fn has_its_stored_path(&self) -> bool {
        self.stored_path().is_some_and(|path| self.storage.files.contains_key(&path))
    }

    fn is_newest(&self, snapshot: Option<&Snapshot>) -> bool {
        let exists = |snapshot: &Snapshot| snapshot.path.as_ref().is_some_and(|it| self.storage.files.contains_key(it));
        let is_asked_for = snapshot.is_some_and(|it| self.history.may_restore(it.path.as_deref()));
        snapshot.is_none_or(exists) && (self.history.lineage.is_continued_by(snapshot) || is_asked_for)
    }

    /// Without HA, a JobManager that restarts runs an ended job again. That copy holds nothing of value.
    fn is_current_run(&self, job: &crate::flink::Job) -> bool {
        let has_ha = self.site.process().is_some_and(|process| process.setup.has_ha);
        let is_a_copy =
            !has_ha && !job.state.is_terminal() && self.status().is_some_and(|it| it.job_status.has_ended());
        !job.is_stub && !is_a_copy && self.history.lineage.is_current_run(job.run)
    }

    fn is_known_to_its_job_manager(&self) -> bool {
        let stays = self.site.activity() == Some(Activity::Active) && !self.is_being_collected();
        // A held JobManager that has lost its gate can never be told to lead.
        let can_be_asked = |pod: &Pod| match &pod.hold {
            Some(hold) => (stays || hold.owner.is_none()) && self.site.has_gate(pod),
            None => stays && self.site.is_reachable(),
        };
        let leader =
            self.site.leader().filter(|pod| !pod.terminating && can_be_asked(pod)).and_then(|pod| pod.process());
        let mut jobs = leader.into_iter().flat_map(|process| &process.jobs);
        // Once a warm start is recorded, the next job may have run, and the old JobManager would not know.
        let has_moved_on = self.record().is_some_and(|it| it.intents.warm.is_some() && it.intents.restart.is_none())
            || self.is_superseded();
        let last_launch = self.history.launch.as_ref().filter(|_| !self.has_lost_its_last_launch() && !has_moved_on);
        let is_named = |id| last_launch.is_some_and(|it| it.job == id) || self.stored_id() == Some(id);
        let is_current = |job: &&crate::flink::Job| self.is_current_run(job) && is_named(job.program.id);
        jobs.find(|job| is_current(job)).is_some_and(|job| {
            let last = job.snapshots().max_by_key(|snapshot| snapshot.id).filter(|snapshot| snapshot.path.is_some());
            // The adaptive scheduler's statistics are empty while it waits for slots, whatever came before.
            let says_nothing =
                last.is_none() && (self.traits.has(ADAPTIVE) || self.traits.has(REACTIVE) || self.lacks_origin());
            !job.state.is_terminal() || !says_nothing && self.is_newest(last)
        })
    }

    /// Whether the Deployment says that a gate was about to open, and nothing shows that it did not.
    fn is_superseded(&self) -> bool {
        let superseded_by = self.site.deployment.as_ref().and_then(|it| it.facts.superseded_by);
        superseded_by.is_some_and(|launch| {
            self.site.gates.get(&gate::name(&self.site.name, launch)).is_none_or(|gate| gate.phase() != Phase::Ready)
        })
    }

    /// A session cluster also lists the runs before the last launch. Between two runs, only the stored id tells
    /// them from it. Once that id is gone, the loss of the rest of the status does not bring it back.
    pub(crate) fn has_lost_its_last_launch(&self) -> bool {
        let is_between_runs = self.record().map_or(self.history.had_lost_its_last_launch, |it| {
            it.intents.restart.is_some() || it.spec.job.as_ref().is_some_and(|job| job.state == DesiredState::Suspended)
        });
        is_between_runs && self.stored_id().is_none()
    }

    /// A run that has no checkpoint is where it started, and only the status says where that is.
    fn lacks_origin(&self) -> bool {
        self.record().is_none() || self.stored_path().as_deref() == Some(JobStatus::LAST_STATE_MARKER)
    }

    fn access_by_ha(&self) -> Access {
        let job = self.history.launch.as_ref().map(|launch| launch.job);
        let entry = job.and_then(|job| self.site.ha.jobs.get(&job));
        if !entry.is_some_and(|entry| self.is_newest(entry.checkpoint.as_ref())) {
            return Access::Lost;
        }
        // The stop's savepoint may have completed. The user can accept that.
        let is_in_doubt =
            self.record().is_some_and(|record| matches!(record.intents.stop, Some(Stop::Savepoint { .. })));
        let is_doubt_accepted = self.traits.has(IGNORE_UNKNOWN) && entry.is_some_and(|it| it.checkpoint.is_some());
        // A session cluster recovers only a job whose graph it has stored.
        let lacks_graph = self.traits.is_session_job() && self.site.ha.graphs.iter().all(|graph| Some(graph.id) != job);
        // Only the status ties an application's job id to its resource.
        let lacks_id = !self.traits.is_session_job() && (self.stored_id() != job || self.record().is_none());
        let lacks_origin = entry.is_some_and(|entry| entry.checkpoint.is_none()) && self.lacks_origin();
        if lacks_graph || lacks_id || lacks_origin || (is_in_doubt && !is_doubt_accepted) {
            Access::Named
        } else {
            Access::Proved
        }
    }

    fn access_by_status(&self) -> Access {
        let is_newest = |path: &String| self.storage.files.get(path).is_some_and(|it| self.is_newest(Some(it)));
        let path = self.stored_path();
        let Some((status, record)) = self.status().zip(self.record()) else {
            return if path.as_ref().is_some_and(is_newest) { Access::Named } else { Access::Lost };
        };
        if !path.as_ref().map_or_else(|| self.is_newest(None), is_newest) {
            let has_marker = path.as_deref() == Some(JobStatus::LAST_STATE_MARKER);
            let is_named = record.intents.checkpoint.as_ref().is_some_and(|checkpoint| is_newest(&checkpoint.path))
                || record.intents.started_from.as_ref().is_some_and(is_newest)
                || has_marker && self.is_newest(None);
            return if is_named { Access::Named } else { Access::Lost };
        }
        let rests_on_ha = record.spec.job.as_ref().is_some_and(|job| job.upgrade_mode == UpgradeMode::LastState)
            && record.intents.restart.is_some();
        let was_not_submitted = record.intents.restart.is_some() && record.intents.submitted.is_none();
        let is_final = (status.job_status.state.is_none_or(JobState::is_terminal) || was_not_submitted) && !rests_on_ha;
        if is_final || self.has_never_started() { Access::Proved } else { Access::Named }
    }

    /// Whether the job's own Deployment shows that no JobManager has been up, or its only JobManager is still held.
    fn has_never_started(&self) -> bool {
        let is_warm = self.record().is_some_and(|record| record.intents.warm.is_some());
        if is_warm && self.site.pods.iter().any(|pod| pod.is_held_back() && self.site.has_gate(pod)) {
            return true;
        }
        let Some(deployment) = self.site.deployment.as_ref().filter(|_| !self.traits.is_session_job()) else {
            return false;
        };
        // Any other Deployment may be the next launch's, or a creation that arrived late.
        let recorded =
            self.record().and_then(|it| Some(it.intents.launch.as_ref()?.deployment == deployment.facts.uid));
        let is_recorded = recorded == Some(true);
        let is_of_the_run = recorded.unwrap_or_else(|| self.history.launch.as_ref().is_none_or(|it| !it.has_started));
        match deployment.facts.activity {
            Activity::Staged => is_recorded,
            Activity::Halted { reason: Halt::BeforeItsJob, .. } => is_of_the_run,
            // Such a halt may have overtaken a JobManager that was just coming up.
            Activity::Halted { reason: Halt::NeverStarted, .. } | Activity::Active => {
                is_of_the_run && !deployment.has_had_flink
            }
            Activity::Halted { .. } | Activity::Terminating => false,
        }
    }

    /// `None` if the user has allowed the operator to drop the state.
    pub(crate) fn access_to_keep(&self) -> Option<Access> {
        let is_wanted = if self.is_being_deleted() { self.owes_savepoint() } else { !self.history.may_drop_state() };
        is_wanted.then(|| self.access())
    }

    /// After a write of the status, or after `effect`. The operator read the world for it from `decided_at` on.
    pub(crate) fn check_access(&mut self, before: Access, effect: Option<&Effect>, decided_at: Time) {
        let Some(after) = self.access_to_keep() else { return };
        let deletes_ha = match effect {
            Some(Effect::Delete { target, .. }) => target.kind == ObjectKind::ConfigMap,
            effect => matches!(effect, Some(Effect::Node { .. })),
        };
        // A deletion may give up its savepoint, and then keeps only the HA metadata.
        let may_give_up =
            self.is_being_deleted() && (self.deletion_has_timed_out() && !deletes_ha || self.history.may_drop_state());
        // A status that announces a submission cannot also prove that nothing has run.
        let least = if effect.is_some() { before } else { before.min(Access::Named) };
        // A session cluster has decided on its restart at its write-ahead, from the statuses that its jobs had then.
        let removes_cluster = match effect {
            Some(Effect::Delete { target, .. }) => target.kind == ObjectKind::Deployment,
            effect => matches!(effect, Some(Effect::Patch { change: Change::Halt(_), .. })),
        };
        let was_lost_since =
            removes_cluster && self.cluster_restart().is_some_and(|at| self.history.status_lost_at >= Some(at));
        let was_overtaken = after < least && (self.history.has_changed_since(decided_at) || was_lost_since);
        // The job has ended a moment before its JobManager is halted, so Flink deletes its HA metadata.
        let mut jobs = self.site.processes().flat_map(|process| &process.jobs);
        let has_just_ended =
            self.history.ended_at.is_some_and(|at| at >= decided_at || jobs.any(crate::flink::Job::is_cleaning_up));
        if was_overtaken || has_just_ended && matches!(effect, Some(Effect::Patch { change: Change::Halt(_), .. })) {
            self.history.note_damage(self.now);
        }
        let holds = after >= least || may_give_up || was_overtaken;
        self.require(holds, if deletes_ha { Rule::UnknownState } else { Rule::StateStaysReachable }, || {
            let change = effect.map_or_else(|| "write the status".into(), Effect::to_string);
            format!("the newest state was {before:?}, and is {after:?} after the operator chose to {change}")
        });
    }
}
