//! All that can happen to a job besides what the operator does.

use std::time::Duration;

use drey_api::Kind;
use drey_api::status::{CommonStatus, JobState, JobStatus, ReconciliationState};
use drey_core::AnyResource;
use drey_core::facts::Activity;
use drey_flink::cluster::warm::gate::Lead;
use drey_flink::{Role, keys};
use fastrand::Rng;

use crate::flink::{Job, SavepointLuck, Surroundings};
use crate::kube::{Site, Weather};
use crate::oracle::{History, Seen, record};
use crate::simulation::Simulation;
use crate::user::{self, Edit, JOB, SESSION};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Incident {
    Edit(Edit),
    Create,
    Delete,
    /// The garbage collector takes the cluster at once.
    DeleteInForeground,
    /// A session cluster and its job together.
    DeleteAllInForeground,
    RequestSavepoint,
    DeleteSnapshots,
    RestartSessionCluster,
    /// The administrator turns HA on for every cluster that is launched from now on.
    DefaultsTurnHaOn,

    JobManagerPodDies,
    JobManagerRestarts,
    /// The pod terminates beside its replacement.
    JobManagerIsEvicted,
    /// The kubelet stops answering. The pod is replaced, and runs on until the weather changes.
    NodeIsLost,
    /// The nodes of those roles take no more pods, and the operator watches nodes.
    Cordon(&'static [Role]),
    Uncordon,
    /// Those nodes take no more pods, and the pods are evicted from every node that takes none.
    Drain(&'static [Role]),
    HeldJobManagerPodDies,
    HeldJobManagerRestarts,
    /// Its pod terminates, and runs on until the weather changes.
    HeldJobManagersNodeIsLost,
    HeldTaskManagerDies,
    GateIsDeleted,
    DeploymentIsDeleted,
    /// The operator's cache of Deployments and pods stands still for this long.
    ClusterWatchLags(Duration),
    /// The operator gets to a blue/green deployment's sides, and for this long not to their parent.
    ParentWaits(Duration),
    /// From now on, a session job's jar takes this long to download, and its `main` takes as long again.
    SubmissionsAreSlow(Duration),
    /// Until faults stop, each request takes this long to arrive, and so does each reply to a read.
    RequestsAreSlow(Duration),
    /// `kubectl replace --force`: the Deployment is deleted and created again, and its ConfigMaps go.
    DeploymentIsReplaced,
    /// The Deployment is deleted, and its pod is killed at once.
    ClusterIsDestroyed,
    HaMetadataIsDeleted,
    /// The one with Flink's configuration, without which no JobManager starts.
    ConfigMapIsDeleted,
    TaskFails,
    JobFails,
    /// A job that is being cancelled fails instead.
    CancelFails,
    /// The job fails under the Java operator, which stores the checkpoint before the last and is replaced.
    JavaLeavesAStalePath,
    /// For that long, and the job runs on.
    CheckpointsFail(Duration),
    /// Flink replaces its pod at once, and the job restarts.
    TaskManagerCrashes,
    TrialIsEvicted,
    JobFinishes,
    JobIsCancelled,
    StatusIsLost,
    /// A blank status at the first generation, with no cluster, cannot be told from that of a new resource.
    EditedStatusIsLost,
    /// Only `lastReconciledSpec`.
    RecordIsLost,
    /// Only `jobStatus`.
    JobStatusIsLost,
    StatusIsBackedUp,
    StatusIsRestored,
    /// Somebody writes into a running job's status that it has ended.
    EndIsForged(JobState),
    /// The autoscaler finds that the job needs another parallelism.
    LoadChanges,
    AutoscalerStateIsLost,
    Weather(Weather),
    OperatorIsDown(Duration),
    /// Flink lists a job and no longer knows its result, as it does while it shuts down.
    ResultsAreLost(Duration),
    /// Flink fails to give a job's checkpoint statistics.
    StatisticsAreLost(Duration),
    /// The kubelet does not answer a request for a log.
    LogsAreLost(Duration),
    /// In the moment between a stop's savepoint and Flink's clean-up.
    AfterTheNextStop(&'static Self),
    /// While the job's tasks are being cancelled.
    DuringTheNextCancel(&'static Self),
    /// In the moment between a JobManager's start and its Deployment's showing that.
    AtTheNextBoot(&'static Self),
    /// Between the mark on the old Deployment of a warm upgrade and the opening of the gate.
    BeforeTheNextGate(&'static Self),
    /// When an open gate comes to that point, and its pods are not adopted yet.
    AtTheNextGate(Lead, &'static Self),
}

/// A moment that is too short for a script to hit by the clock.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Moment {
    Stop,
    Cancel,
    Boot,
    ClosedGate,
    Gate(Lead),
}

/// What goes wrong with one of the operator's requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mishap {
    CrashBefore {
        downtime: Duration,
    },
    CrashAfter {
        downtime: Duration,
    },
    RequestLost,
    ReplyLost,
    /// The caller gives up, and the request arrives all the same. So does one from a leader that
    /// was paused, after its successor has gone on.
    Late(Duration),
}

const BRIEF: Duration = Duration::from_secs(1);
/// Long enough for Flink to forget the result of a trigger.
const LONG: Duration = Duration::from_mins(6);

impl Mishap {
    pub(crate) const ALL: [Self; 8] = [
        Self::CrashBefore { downtime: BRIEF },
        Self::CrashAfter { downtime: BRIEF },
        Self::CrashBefore { downtime: LONG },
        Self::CrashAfter { downtime: LONG },
        Self::RequestLost,
        Self::ReplyLost,
        Self::Late(Duration::from_secs(2)),
        Self::Late(Duration::from_secs(20)),
    ];

    /// It delays the operator too little to change how a story ends.
    pub(crate) fn is_slight(self) -> bool {
        matches!(
            self,
            Self::CrashBefore { downtime: BRIEF }
                | Self::CrashAfter { downtime: BRIEF }
                | Self::RequestLost
                | Self::ReplyLost
        )
    }

    pub(crate) fn is_crash(self) -> bool {
        matches!(self, Self::CrashBefore { .. } | Self::CrashAfter { .. })
    }

    pub(crate) fn random(rng: &mut Rng) -> Self {
        let downtime = if rng.u8(..12) == 0 { LONG } else { Duration::from_millis(rng.u64(..8000)) };
        match rng.u8(..5) {
            0 => Self::CrashBefore { downtime },
            1 => Self::CrashAfter { downtime },
            2 => Self::RequestLost,
            3 => Self::ReplyLost,
            _ => Self::Late(Duration::from_millis(rng.u64(..20_000))),
        }
    }
}

impl Incident {
    /// For a job with warm upgrades.
    pub(crate) fn of_held_pods(rng: &mut Rng) -> Self {
        static ALL: [Incident; 10] = [
            Incident::HeldJobManagerPodDies,
            Incident::HeldJobManagerRestarts,
            Incident::HeldJobManagersNodeIsLost,
            Incident::HeldTaskManagerDies,
            Incident::GateIsDeleted,
            Incident::DeploymentIsDeleted,
            Incident::Delete,
            Incident::Edit(Edit::Code),
            Incident::Edit(Edit::Suspend),
            Incident::OperatorIsDown(Duration::from_secs(8)),
        ];
        let incident = &ALL[rng.usize(..ALL.len())];
        let moment = [Lead::Withheld, Lead::Offered, Lead::Taken].get(rng.usize(..5));
        moment.map_or(*incident, |lead| Self::AtTheNextGate(*lead, incident))
    }

    /// Without `is_harsh`, nothing happens that could destroy state.
    pub(crate) fn random(rng: &mut Rng, is_harsh: bool) -> Self {
        let weather = |weather| Self::Weather(weather);
        let calm = Weather::default();
        match rng.u8(..if is_harsh { 54 } else { 38 }) {
            0..=16 => Self::Edit(Edit::random(rng)),
            17 => Self::LoadChanges,
            18 => Self::AutoscalerStateIsLost,
            19 => Self::Delete,
            20 | 21 => Self::Create,
            22 => Self::RequestSavepoint,
            23 => Self::DeleteSnapshots,
            24 => Self::TaskFails,
            25 => weather(Weather { savepoints: SavepointLuck::Fail, ..calm }),
            26 => weather(Weather { savepoints: SavepointLuck::FailWhileStopping, ..calm }),
            27 => weather(Weather { deletion_hangs: true, ..calm }),
            28 => weather(Weather { no_slots: true, ..calm }),
            29 => weather(Weather { flink_is_silent: true, ..calm }),
            30..=33 => weather(calm),
            34 | 35 => Self::OperatorIsDown(Duration::from_millis(rng.u64(..20_000))),
            36 => weather(Weather { list_is_short: true, ..calm }),
            37 => weather(Weather { status_is_refused: true, ..calm }),
            46 => Self::JobManagerPodDies,
            47 => Self::JobManagerRestarts,
            48 => Self::JobManagerIsEvicted,
            49 | 50 => Self::NodeIsLost,
            38 => Self::DeploymentIsDeleted,
            39 => Self::HaMetadataIsDeleted,
            40 | 41 => Self::JobFails,
            42 => Self::JobFinishes,
            43 => Self::JobIsCancelled,
            44 => Self::RestartSessionCluster,
            51 => Self::DefaultsTurnHaOn,
            52 => [Self::EditedStatusIsLost, Self::RecordIsLost, Self::JobStatusIsLost][rng.usize(..3)],
            45 => Self::DeleteInForeground,
            _ => [
                Self::AfterTheNextStop(&Self::JobManagerRestarts),
                Self::AfterTheNextStop(&Self::DeploymentIsDeleted),
                Self::AtTheNextBoot(&Self::NodeIsLost),
                Self::AtTheNextBoot(&Self::DeploymentIsDeleted),
            ][rng.usize(..4)],
        }
    }
}

impl Simulation {
    pub(crate) fn undergo(&mut self, incident: Incident) {
        self.note(format_args!("{incident:?}"));
        let (key, now) = (self.traits.job_key(), self.now);

        self.stir();
        match incident {
            Incident::Edit(edit) => self.edit(edit),
            Incident::Create => self.create_job(),
            Incident::Delete => self.resources.delete(&key, now),
            Incident::DeleteInForeground => {
                self.resources.delete_in_foreground(&key, now);
                self.oracle.jobs.iter_mut().for_each(|history| history.note_damage(now));
            }
            Incident::DeleteAllInForeground => {
                self.resources.delete_in_foreground(&(Kind::Deployment, SESSION.into()), now);
                self.resources.delete_in_foreground(&key, now);
            }
            Incident::RequestSavepoint => {
                let name = format!("by-hand-{}", self.fresh_number());
                self.resources.create(user::savepoint_request(&self.traits, &name), now);
            }
            Incident::DeleteSnapshots => self.delete_snapshots(),
            Incident::RestartSessionCluster => {
                let nonce = self.fresh_number().into();
                let cluster = user::session_cluster(&self.traits, Some(nonce));
                self.resources
                    .update(&(Kind::Deployment, SESSION.into()), |stored| user::replace_spec(stored, cluster));
            }
            Incident::DefaultsTurnHaOn => {
                self.add_defaults(&[(keys::HA_TYPE.key(), "kubernetes"), (keys::HA_STORAGE_DIR.key(), "/ha")])
            }
            Incident::LoadChanges => self.autoscaler.need = Some(self.fresh_number() + 1),
            Incident::AutoscalerStateIsLost => self.lose_autoscaler_state(),
            Incident::Weather(weather) => self.weather = weather,
            Incident::AfterTheNextStop(incident) => self.ambushes.push((Moment::Stop, *incident)),
            Incident::DuringTheNextCancel(incident) => self.ambushes.push((Moment::Cancel, *incident)),
            Incident::AtTheNextBoot(incident) => self.ambushes.push((Moment::Boot, *incident)),
            Incident::BeforeTheNextGate(incident) => self.ambushes.push((Moment::ClosedGate, *incident)),
            Incident::AtTheNextGate(lead, incident) => self.ambushes.push((Moment::Gate(lead), *incident)),
            Incident::HeldJobManagerPodDies
            | Incident::HeldJobManagerRestarts
            | Incident::HeldJobManagersNodeIsLost
            | Incident::HeldTaskManagerDies
            | Incident::GateIsDeleted => self.strike_held_pods(incident),
            Incident::OperatorIsDown(downtime) => self.operator.crash(now + downtime),
            Incident::ResultsAreLost(span) => self.results_return_at = now + span,
            Incident::StatisticsAreLost(span) => self.statistics_return_at = now + span,
            Incident::LogsAreLost(span) => self.logs_return_at = now + span,
            Incident::ClusterWatchLags(span) => self.cluster_watch_resumes_at = now + span,
            Incident::ParentWaits(span) => self.parent_resumes_at = now + span,
            Incident::SubmissionsAreSlow(span) => self.luck.submission_stage = Some(span),
            Incident::RequestsAreSlow(span) => self.luck.slow_latency = Some(span),
            Incident::ConfigMapIsDeleted => self.sites.victim(&mut self.rng).config = None,
            Incident::TaskFails => _ = self.with_running_job(Job::stumble),
            Incident::JobFails => _ = self.with_running_job(Job::fail),
            Incident::CancelFails => _ = self.with_job_in(JobState::Cancelling, Job::fail),
            Incident::JavaLeavesAStalePath => self.inherit_a_stale_path(),
            Incident::CheckpointsFail(span) => self.fill_storage(span),
            Incident::Cordon(_) | Incident::Uncordon | Incident::Drain(_) => self.drain(incident),
            Incident::TrialIsEvicted => self.trials.evict(),
            Incident::TaskManagerCrashes => self.crash_task_manager(),
            Incident::JobFinishes => _ = self.with_running_job(Job::finish),
            Incident::StatusIsLost => self.lose_status(|status| *status = CommonStatus::default()),
            Incident::EditedStatusIsLost => {
                self.edit(Edit::Ignorable);
                self.lose_status(|status| *status = CommonStatus::default());
            }
            Incident::RecordIsLost => {
                self.lose_status(|status| status.reconciliation_status.last_reconciled_spec = None)
            }
            Incident::JobStatusIsLost => self.lose_status(|status| status.job_status = JobStatus::default()),
            Incident::StatusIsBackedUp => self.status_backup = self.job_status().cloned(),
            Incident::StatusIsRestored => {
                let backup = self.status_backup.take().unwrap_or_default();
                self.lose_status(|status| *status = backup);
            }
            Incident::EndIsForged(state) => self.change_status(|status| {
                if status.job_status.state == Some(JobState::Running) {
                    status.job_status.state = Some(state);
                }
            }),
            Incident::JobIsCancelled => {
                let history = self.with_running_job(|job, around| job.cancel(around.now));
                (history.needs_restart, history.was_cancelled_from_outside) = (true, true);
            }
            Incident::ClusterIsDestroyed => {
                self.destroy(Incident::DeploymentIsDeleted);
                self.destroy(Incident::JobManagerPodDies);
            }
            Incident::JobManagerPodDies
            | Incident::JobManagerRestarts
            | Incident::JobManagerIsEvicted
            | Incident::NodeIsLost
            | Incident::DeploymentIsDeleted
            | Incident::DeploymentIsReplaced
            | Incident::HaMetadataIsDeleted => self.destroy(incident),
        }
        self.follow_specs();
    }

    fn delete_snapshots(&mut self) {
        let snapshots: Vec<_> =
            self.resources.stored.keys().filter(|(kind, _)| *kind == Kind::Snapshot).cloned().collect();
        for key in &snapshots {
            self.resources.delete(key, self.now);
        }
    }

    fn destroy(&mut self, incident: Incident) {
        let name = self.sites.victim(&mut self.rng).name.clone();
        let (history, site) = (&mut self.oracle.jobs[self.sites.index(&name)], self.sites.get_mut(&name));
        history.note_damage(self.now);
        match (incident, site.victim()) {
            (Incident::DeploymentIsDeleted, _) => {
                site.delete_deployment();
                history.needs_restart = true;
            }
            (Incident::DeploymentIsReplaced, _) => {
                site.replace_deployment();
                history.needs_restart = true;
            }
            (Incident::HaMetadataIsDeleted, _) => {
                site.ha.jobs.clear();
                site.ha.delete_cluster_map();
                history.has_lost_its_ha_metadata = true;
            }
            (_, None) => {}
            (Incident::JobManagerRestarts, Some(pod)) => site.pods[pod].restart(),
            (Incident::JobManagerPodDies, Some(pod)) => drop(site.pods.remove(pod)),
            (_, Some(pod)) => {
                site.pods[pod].terminating = true;
                self.weather.deletion_hangs |= incident == Incident::NodeIsLost;
            }
        }
    }

    /// Pods hold no state until Drey has recorded their start.
    fn strike_held_pods(&mut self, incident: Incident) {
        let record = self.job_status().and_then(|it| record(it.reconciliation_status.last_reconciled_spec.as_ref()));
        let site = self.sites.get_mut(JOB);
        let Some(pod) = site.pods.iter().rposition(|pod| pod.hold.is_some()) else { return };
        if record.is_none_or(|it| it.intents.warm.is_some()) {
            self.oracle.jobs[0].note_damage(self.now);
        }
        match incident {
            Incident::HeldJobManagerPodDies => drop(site.pods.remove(pod)),
            Incident::HeldJobManagerRestarts => site.pods[pod].restart(),
            Incident::HeldJobManagersNodeIsLost => {
                (site.pods[pod].terminating, self.weather.deletion_hangs) = (true, true)
            }
            Incident::HeldTaskManagerDies => site.held_task_managers.clear(),
            _ => site.gates.clear(),
        }
    }

    /// Gives the history of the job that was struck.
    fn crash_task_manager(&mut self) {
        self.sites.victim(&mut self.rng).lose_task_manager(self.now);
        self.with_running_job(Job::stumble);
    }

    fn fill_storage(&mut self, span: Duration) {
        self.with_running_job(|job, around| job.storage_is_full_until = around.now + span);
    }

    fn with_running_job(&mut self, act: impl FnOnce(&mut Job, &mut Surroundings<'_>)) -> &mut History {
        self.with_job_in(JobState::Running, act)
    }

    fn with_job_in(&mut self, state: JobState, act: impl FnOnce(&mut Job, &mut Surroundings<'_>)) -> &mut History {
        let site = self.sites.victim(&mut self.rng);
        site.with_process(self.now, &mut self.storage, self.weather, |process, around| {
            if let Some(job) = process.jobs.iter_mut().find(|job| job.state == state) {
                act(job, around);
            }
        });
        let name = site.name.clone();
        self.job(&name).history
    }

    fn inherit_a_stale_path(&mut self) {
        let mut stale = None;
        self.with_running_job(|job, around| {
            job.fail(around);
            stale = job.subsumed.as_ref().and_then(|checkpoint| checkpoint.path.clone());
        });
        let (Some(stale), now) = (stale, self.now) else { return };
        self.operator.crash(now);
        self.change_status(|status| {
            // The Java operator records a start before it looks at the job.
            if status.reconciliation_status.state != ReconciliationState::Deployed {
                return;
            }
            let job = &mut status.job_status;
            job.state = Some(JobState::Failed);
            job.update_time = Some(now.millis().to_string());
            job.upgrade_savepoint_path = Some(stale);
        });
    }

    fn change_status(&mut self, change: impl FnOnce(&mut CommonStatus)) {
        self.resources.update(&self.traits.job_key(), |resource| {
            let status = match resource {
                AnyResource::Deployment(it) => it.status.iter_mut().flatten().next().map(|it| &mut it.common),
                AnyResource::SessionJob(it) => it.status.iter_mut().flatten().next(),
                AnyResource::Snapshot(_) | AnyResource::BlueGreen(_) => None,
            };
            status.map(change);
        });
    }

    fn lose_status(&mut self, damage: impl FnOnce(&mut CommonStatus)) {
        if self.job_status().is_some() {
            let name = self.traits.job_names()[0];
            self.oracle.jobs[0].had_lost_its_last_launch = self.job(name).has_lost_its_last_launch();
            self.oracle.jobs[0].note_lost_status(self.now);
            self.autoscaler.decided.take_if(|_| self.autoscaler.stored.is_none());
        }
        self.change_status(damage);
    }

    fn create_job(&mut self) {
        self.wish.drops_state_on_deletion = false;
        if self.resources.create(self.wish.resource(&self.traits), self.now) {
            self.oracle.seen = Seen::default();
            (self.autoscaler, self.operator.overrides) = Default::default();
            // A JobManager that an earlier fault has evicted may yet take the new job with it.
            let is_evicted =
                |site: &Site| site.activity() == Some(Activity::Active) && site.pods.iter().any(|pod| pod.terminating);
            if self.traits.is_session_job() && is_evicted(self.sites.only()) {
                self.follow_specs();
                self.oracle.jobs[0].note_damage(self.now);
            }
        }
    }

    fn edit(&mut self, edit: Edit) {
        let savepoints = self.storage.files.iter().filter(|(_, snapshot)| snapshot.kind != "CHECKPOINT");
        let oldest = savepoints.min_by_key(|(_, snapshot)| snapshot.id).map(|(path, _)| path.clone());
        let fresh = self.fresh_number();
        let wish = self.wish.after(edit, &self.earlier_wish, oldest, fresh).fitted_to(&self.traits);
        self.earlier_wish = std::mem::replace(&mut self.wish, wish);
        let resource = self.wish.resource(&self.traits);
        self.resources.update(&self.traits.job_key(), |stored| user::replace_spec(stored, resource));
    }
}
