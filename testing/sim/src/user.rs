//! The user's specs, and the edits that a user makes to them.

use drey_api::spec::{
    BlueGreenSpec, DeploymentSpec, DeploymentTemplate, DesiredState, FlinkConfiguration, IngressSpec, JobKind,
    JobManagerSpec, JobReference, JobSpec, Mode, ProcessResource, SavepointSpec, SessionJobSpec, SnapshotSpec,
    TaskManagerSpec, UpgradeMode,
};
use drey_api::{FlinkVersion, Kind, Metadata, Resource, options};
use drey_core::AnyResource;
use drey_flink::{Program, keys};
use fastrand::Rng;

use crate::flink::{
    BROKEN_CLASS, BROKEN_SCRIPT_KEY, CODE_KEY, EXITING_CLASS, LACKS_OPERATOR_KEY, NO_CHECKPOINTS_KEY, VERTEX,
};
use crate::kube::{BAD_IMAGE, Crds, Key, UNREADY_IMAGE};

pub(crate) const JOB: &str = "job";
pub(crate) const SESSION: &str = "session";

pub(crate) const SIDES: [&str; 2] = ["job-blue", "job-green"];

/// Where the job runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Host {
    #[default]
    Application,
    Session,
    /// A blue/green deployment.
    Pair,
}

/// What stays the same through a run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Traits {
    pub(crate) host: Host,
    pub(crate) has_ha: bool,
    pub(crate) mode: UpgradeMode,
    pub(crate) options: Vec<(&'static str, &'static str)>,
}

pub(crate) const ROLLBACK: (&str, &str) = (options::ROLLBACK.key(), "true");
pub(crate) const RESTART_FAILED: (&str, &str) = (options::RESTART_FAILED.key(), "true");
pub(crate) const SAVEPOINT_ON_DELETION: (&str, &str) = (options::SAVEPOINT_ON_DELETION.key(), "true");
pub(crate) const DELETION_TIMEOUT: (&str, &str) = (options::DELETION_SAVEPOINT_TIMEOUT.key(), "1 min");
pub(crate) const DRAIN: (&str, &str) = (options::DRAIN_ON_DELETION.key(), "true");
pub(crate) const BY_CANCEL: (&str, &str) = (options::LAST_STATE_BY_CANCEL.key(), "true");
pub(crate) const NO_FALLBACK: (&str, &str) = (options::LAST_STATE_FALLBACK.key(), "false");
pub(crate) const IN_STATUS: (&str, &str) = (options::SNAPSHOT_RESOURCES.key(), "false");
pub(crate) const PERIODIC: (&str, &str) = (options::PERIODIC_SAVEPOINTS.key(), "50 s");
pub(crate) const SHORT_HISTORY: (&str, &str) = (options::HISTORY_MAX_COUNT.key(), "1");
pub(crate) const DISPOSE: (&str, &str) = (options::DISPOSE_ON_DELETE.key(), "true");
pub(crate) const SHORT_TTL: (&str, &str) = (options::ENDED_JOB_MANAGER_TTL.key(), "10 s");
pub(crate) const HEALTH_CHECK: (&str, &str) = (options::HEALTH_CHECK.key(), "true");
pub(crate) const EARLY: (&str, &str) = (options::EARLY_TASK_MANAGERS.key(), "true");
/// Drey leaves it to Flink to start the TaskManagers.
pub(crate) const ON_DEMAND: (&str, &str) = (options::EARLY_TASK_MANAGERS.key(), "false");
pub(crate) const WARM: (&str, &str) = (options::WARM.key(), "true");
/// The job is a SQL script, so each edit has a trial.
pub(crate) const SQL: (&str, &str) = ("sql", "");
pub(crate) const GUARD: (&str, &str) = (options::DRAIN_GUARD.key(), "true");
/// Many other jobs are always waiting to move.
pub(crate) const LONG_QUEUE: (&str, &str) = ("long-queue", "");
/// A quota has no room for held TaskManagers.
pub(crate) const NO_ROOM: (&str, &str) = ("no-room", "");
pub(crate) const NO_PULL: (&str, &str) = (options::IMAGE_PULL_TIMEOUT.key(), "0 s");
pub(crate) const IGNORE_UNKNOWN: (&str, &str) = (options::IGNORE_UNKNOWN_SAVEPOINT.key(), "true");
pub(crate) const RESUME_FORGOTTEN: (&str, &str) = (options::RESUME_FORGOTTEN.key(), "true");
pub(crate) const NO_SEARCH: (&str, &str) = (options::STATE_SEARCH.key(), "false");
pub(crate) const OLD_CRDS: (&str, &str) = ("crds", "1.14");
pub(crate) const OLDEST_CRDS: (&str, &str) = ("crds", "1.6");
/// The operator's role has no right to read logs.
pub(crate) const NO_LOGS: (&str, &str) = ("no-logs", "");
pub(crate) const FLINK_2_3: (&str, &str) = ("flink", "2.3");
/// An admission policy unpauses each new Deployment.
pub(crate) const UNPAUSED: (&str, &str) = ("policy-unpauses", "");
/// An admission policy adds a Flink option to each blue/green side.
pub(crate) const ALTERED_SIDES: (&str, &str) = ("policy-alters-sides", "");
pub(crate) const NO_PREFLIGHT: (&str, &str) = (options::PREFLIGHT.key(), "false");
pub(crate) const FRAGILE: (&str, &str) = ("restart-strategy.type", "none");
pub(crate) const ADAPTIVE: (&str, &str) = (keys::SCHEDULER.key(), "adaptive");
pub(crate) const AUTOSCALER: (&str, &str) = (options::AUTOSCALER.key(), "true");
pub(crate) const ZOOKEEPER: (&str, &str) = (keys::ZOOKEEPER_QUORUM.key(), "zookeeper:2181");
pub(crate) const STANDALONE: (&str, &str) = ("standalone", "");
/// The cluster has a second JobManager.
pub(crate) const STANDBY: (&str, &str) = ("standby", "");
pub(crate) const REACTIVE: (&str, &str) = ("scheduler-mode", "reactive");
pub(crate) const NO_CHECKPOINTS: (&str, &str) = (NO_CHECKPOINTS_KEY, "true");
pub(crate) const NO_CHECKPOINT_DIRECTORY: (&str, &str) = ("no-checkpoint-directory", "");

impl Traits {
    /// With `has_many_options`, most options are as likely on as off.
    pub(crate) fn random(rng: &mut Rng, has_many_options: bool) -> Self {
        let one_in = |rng: &mut Rng, odds: u8| rng.u8(..if has_many_options { 2 } else { odds }) == 0;
        let host = match rng.u8(..10) {
            0 | 1 => Host::Session,
            2 => Host::Pair,
            _ => Host::Application,
        };
        let has_ha = rng.u8(..3) > 0;
        let common = [
            RESTART_FAILED,
            SAVEPOINT_ON_DELETION,
            DELETION_TIMEOUT,
            DRAIN,
            SHORT_HISTORY,
            DISPOSE,
            SHORT_TTL,
            NO_PULL,
        ];
        let rare = [
            BY_CANCEL,
            NO_FALLBACK,
            IN_STATUS,
            PERIODIC,
            HEALTH_CHECK,
            FRAGILE,
            ADAPTIVE,
            AUTOSCALER,
            IGNORE_UNKNOWN,
            ON_DEMAND,
        ];
        let mut options: Vec<_> = common.into_iter().filter(|_| one_in(rng, 3)).collect();
        options.extend(rare.into_iter().filter(|_| one_in(rng, 7)));
        options.extend((has_ha && host != Host::Session && one_in(rng, 3)).then_some(ROLLBACK));
        // Blue/green came long after the oldest CRDs.
        options.extend([OLD_CRDS, if host == Host::Pair { OLD_CRDS } else { OLDEST_CRDS }].get(rng.usize(..10)));
        options.extend(one_in(rng, 5).then_some(FLINK_2_3));
        options.extend((has_ha && rng.u8(..5) == 0).then_some(ZOOKEEPER));
        options.extend((has_ha && one_in(rng, 5)).then_some(STANDBY));
        if host == Host::Application && rng.u8(..5) == 0 {
            options.retain(|option| ![ADAPTIVE, AUTOSCALER].contains(option));
            options.extend([STANDALONE].into_iter().chain(rng.bool().then_some(REACTIVE)));
        }
        options.extend((host == Host::Pair && rng.u8(..5) == 0).then_some(ALTERED_SIDES));
        if host == Host::Application && !options.contains(&STANDALONE) && rng.u8(..12) == 0 {
            options.extend([UNPAUSED, NO_PREFLIGHT]);
        }
        options.extend((host == Host::Session && rng.u8(..3) == 0).then_some(RESUME_FORGOTTEN));
        // Their models know of one job only.
        options.retain(|option| host != Host::Pair || ![PERIODIC, AUTOSCALER].contains(option));
        Self { host, has_ha, mode: UpgradeMode::ALL[rng.usize(..3)], options }
    }

    pub(crate) fn is_session_job(&self) -> bool {
        self.host == Host::Session
    }

    pub(crate) fn has(&self, option: (&str, &str)) -> bool {
        self.options.contains(&option)
    }

    pub(crate) fn crds(&self) -> Crds {
        match (self.has(OLDEST_CRDS), self.has(OLD_CRDS)) {
            (true, _) => Crds::Java1_6,
            (_, true) => Crds::Java1_14,
            _ => Crds::Current,
        }
    }

    fn flink_version(&self, usual: FlinkVersion) -> FlinkVersion {
        if self.has(FLINK_2_3) { FlinkVersion::V2_3 } else { usual }
    }

    pub(crate) fn job_key(&self) -> Key {
        let kind = match self.host {
            Host::Application => Kind::Deployment,
            Host::Session => Kind::SessionJob,
            Host::Pair => Kind::BlueGreen,
        };
        (kind, JOB.into())
    }

    /// The kind of the resources that have a job of their own.
    pub(crate) fn job_kind(&self) -> Kind {
        if self.is_session_job() { Kind::SessionJob } else { Kind::Deployment }
    }

    /// Their names, in the order of their clusters.
    pub(crate) fn job_names(&self) -> &'static [&'static str] {
        if self.host == Host::Pair { &SIDES } else { &[JOB] }
    }

    pub(crate) fn cluster_names(&self) -> &'static [&'static str] {
        match self.host {
            Host::Application => &[JOB],
            Host::Session => &[SESSION],
            Host::Pair => &SIDES,
        }
    }
}

/// The job as the user wants it. Its resource's spec is made from this.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent fields of a spec")]
pub(crate) struct Wish {
    pub(crate) essence: Essence,
    pub(crate) mode: UpgradeMode,
    pub(crate) is_invalid: bool,
    pub(crate) initial_savepoint: Option<String>,
    pub(crate) savepoint_nonce: Option<i64>,
    pub(crate) parallelism_override: Option<i64>,
    pub(crate) drops_state_on_deletion: bool,
    pub(crate) drops_unclaimed_state: bool,
    pub(crate) restores_unproved_state: bool,
    pub(crate) rebuilds_status: bool,
    /// An option that the operator alone reads.
    pub(crate) note: u32,
}

/// All that a job has to be restarted for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Essence {
    pub(crate) code: u32,
    pub(crate) flaw: Option<Flaw>,
    pub(crate) state: DesiredState,
    pub(crate) is_on_flink_1_20: bool,
    pub(crate) restart_nonce: Option<i64>,
    pub(crate) redeploy_nonce: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    BadImage,
    BrokenMain,
    /// `main` ends the JobManager's process before it gets to the job.
    MainExits,
    /// The job cannot restore what a sound release has stored, unless it may drop a part of it.
    LacksOperator,
    /// The JobManager's pod never gets ready.
    UnreadySidecar,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edit {
    Code,
    /// Back to the spec before the last edit.
    Undo,
    Break(Flaw),
    Mend,
    Suspend,
    Resume,
    Mode(UpgradeMode),
    Restart,
    /// From the oldest savepoint that there is.
    Redeploy,
    FlinkVersion,
    Invalidate,
    Ignorable,
    SavepointNonce,
    Rescale,
    GiveUpDeletionSavepoint,
    ForgetSavepoint,
    AllowNonRestoredState,
    RestoreUnprovedState,
    RebuildStatus,
}

impl Edit {
    pub(crate) fn random(rng: &mut Rng) -> Self {
        match rng.u8(..25) {
            0..=4 => Self::Code,
            5 | 6 => Self::Undo,
            7 => Self::Break(Flaw::BadImage),
            8 => Self::Break(Flaw::BrokenMain),
            9 | 10 => Self::Mend,
            11 => Self::Suspend,
            12 => Self::Resume,
            13 | 14 => Self::Mode(UpgradeMode::ALL[rng.usize(..3)]),
            15 => Self::Restart,
            16 => Self::Redeploy,
            17 => Self::FlinkVersion,
            18 => Self::Invalidate,
            19 => Self::Ignorable,
            20 => Self::Rescale,
            21 | 22 => Self::Break(Flaw::LacksOperator),
            23 => Self::AllowNonRestoredState,
            _ => Self::SavepointNonce,
        }
    }
}

impl Wish {
    /// Every edit but `Invalidate` makes the spec valid again. `fresh` is a number never used before.
    pub(crate) fn after(&self, edit: Edit, before: &Self, savepoint: Option<String>, fresh: u32) -> Self {
        let mut wish = Self { is_invalid: false, ..self.clone() };
        let (essence, nonce) = (&mut wish.essence, Some(fresh.into()));
        match edit {
            Edit::Code => essence.code = fresh,
            // Putting an old nonce back would ask for a restart of its own.
            Edit::Undo => {
                *essence = Essence {
                    restart_nonce: essence.restart_nonce,
                    redeploy_nonce: essence.redeploy_nonce,
                    ..before.essence.clone()
                }
            }
            Edit::Break(flaw) => essence.flaw = Some(flaw),
            Edit::Mend => essence.flaw = None,
            Edit::Suspend => essence.state = DesiredState::Suspended,
            Edit::Resume => essence.state = DesiredState::Running,
            Edit::Mode(mode) => wish.mode = mode,
            Edit::Restart => essence.restart_nonce = nonce,
            Edit::Redeploy if savepoint.is_some() => {
                (essence.redeploy_nonce, wish.initial_savepoint) = (nonce, savepoint)
            }
            Edit::FlinkVersion => essence.is_on_flink_1_20 ^= true,
            Edit::Invalidate => wish.is_invalid = true,
            Edit::Redeploy | Edit::Ignorable => wish.note = fresh,
            Edit::SavepointNonce => wish.savepoint_nonce = nonce,
            Edit::Rescale => wish.parallelism_override = nonce,
            Edit::ForgetSavepoint => (essence.redeploy_nonce, wish.initial_savepoint) = (None, None),
            Edit::GiveUpDeletionSavepoint => wish.drops_state_on_deletion = true,
            Edit::AllowNonRestoredState => wish.drops_unclaimed_state = true,
            Edit::RestoreUnprovedState => wish.restores_unproved_state = true,
            Edit::RebuildStatus => wish.rebuilds_status = true,
        }
        wish
    }

    /// The same wish, without what a resource with these traits cannot express.
    pub(crate) fn fitted_to(mut self, traits: &Traits) -> Self {
        self.essence.is_on_flink_1_20 &= !traits.is_session_job();
        self.essence.flaw = self.essence.flaw.map(|flaw| match (traits.host, flaw) {
            (Host::Session, Flaw::BadImage) | (Host::Pair, Flaw::LacksOperator) => Flaw::BrokenMain,
            (_, Flaw::MainExits) if traits.has(SQL) => Flaw::BrokenMain,
            _ => flaw,
        });
        self.parallelism_override
            .take_if(|_| !(traits.has(ADAPTIVE) || traits.has(REACTIVE)) || traits.has(AUTOSCALER));
        self
    }

    pub(crate) fn resource(&self, traits: &Traits) -> AnyResource {
        let essence = &self.essence;
        let script = format!("INSERT INTO t SELECT {}, '{:?}'", essence.code, essence.flaw);
        let job = Some(JobSpec {
            jar_uri: Some("https://example.com/job.jar".into()),
            parallelism: if self.is_invalid {
                -1
            } else {
                self.parallelism_override.filter(|_| traits.has(REACTIVE)).unwrap_or(1)
            },
            args: if traits.has(SQL) { vec!["--script".into(), script] } else { Vec::new() },
            entry_class: match essence.flaw {
                _ if traits.has(SQL) => Some(Program::SQL_DRIVER.into()),
                Some(Flaw::BrokenMain) => Some(BROKEN_CLASS.into()),
                Some(Flaw::MainExits) => Some(EXITING_CLASS.into()),
                _ => None,
            },
            state: essence.state,
            upgrade_mode: self.mode,
            initial_savepoint_path: self.initial_savepoint.clone(),
            savepoint_trigger_nonce: self.savepoint_nonce,
            savepoint_redeploy_nonce: essence.redeploy_nonce,
            allow_non_restored_state: self.drops_unclaimed_state.then_some(true),
            ..JobSpec::default()
        });
        let mut config = if traits.is_session_job() { FlinkConfiguration::default() } else { cluster_config(traits) };
        traits.options.iter().for_each(|(key, value)| config.set(key, value));
        config.set(CODE_KEY, &essence.code.to_string());
        config.set(options::EXCEPTION_EVENT_LINES.key(), &(self.note + 5).to_string());
        if let Some(parallelism) = self.parallelism_override.filter(|_| traits.has(ADAPTIVE)) {
            config.set(keys::PARALLELISM_OVERRIDES.key(), &format!("{VERTEX}:{parallelism}"));
        }
        if self.drops_state_on_deletion {
            config.set(SAVEPOINT_ON_DELETION.0, "false");
        }
        if self.rebuilds_status {
            config.set(options::REBUILD_STATUS.key(), "true");
        }
        if essence.flaw == Some(Flaw::LacksOperator) {
            config.set(LACKS_OPERATOR_KEY, "true");
        }
        if self.restores_unproved_state {
            config.set(options::RESTORE_UNPROVED_STATE.key(), "true");
        }
        if essence.flaw == Some(Flaw::BrokenMain) && traits.has(SQL) {
            config.set(BROKEN_SCRIPT_KEY, "true");
        }
        let restart_nonce = essence.restart_nonce;
        if traits.is_session_job() {
            let spec = SessionJobSpec {
                job,
                restart_nonce,
                flink_configuration: config,
                deployment_name: Some(SESSION.into()),
            };
            return AnyResource::SessionJob(Box::new(Resource::new(named(JOB), spec)));
        }
        let image = match essence.flaw {
            Some(Flaw::BadImage) => BAD_IMAGE,
            Some(Flaw::UnreadySidecar) => UNREADY_IMAGE,
            _ => "flink",
        };
        let version =
            if essence.is_on_flink_1_20 { FlinkVersion::V1_20 } else { traits.flink_version(FlinkVersion::V1_19) };
        let spec = DeploymentSpec {
            job,
            restart_nonce,
            image: Some(image.into()),
            flink_version: Some(version),
            mode: traits.has(STANDALONE).then_some(Mode::Standalone),
            ..cluster_spec(traits, config)
        };
        if traits.host == Host::Application {
            return AnyResource::Deployment(Box::new(Resource::new(named(JOB), spec)));
        }
        let spec = BlueGreenSpec {
            configuration: Some([(options::ABORT_GRACE.key().into(), "50 s".into())].into()),
            ingress: Some(IngressSpec { template: Some("example.com".into()), ..IngressSpec::default() }),
            template: Some(DeploymentTemplate { metadata: None, spec: Some(spec) }),
        };
        AnyResource::BlueGreen(Box::new(Resource::new(named(JOB), spec)))
    }
}

fn named(name: &str) -> Metadata {
    Metadata { name: name.into(), ..Metadata::default() }
}

fn cluster_config(traits: &Traits) -> FlinkConfiguration {
    let mut config = FlinkConfiguration::default();
    config.set(keys::SAVEPOINT_DIR.key(), "/savepoints");
    if !traits.has(NO_CHECKPOINT_DIRECTORY) {
        config.set(keys::CHECKPOINT_DIR.key(), "/checkpoints");
    }
    if !traits.has(NO_CHECKPOINTS) {
        config.set(keys::CHECKPOINT_INTERVAL.key(), "4 s");
    }
    if traits.has_ha {
        config.set(keys::HA_TYPE.key(), if traits.has(ZOOKEEPER) { "zookeeper" } else { "kubernetes" });
        config.set(keys::HA_STORAGE_DIR.key(), "/ha");
    }
    for (key, value) in [ADAPTIVE, ZOOKEEPER].into_iter().filter(|option| traits.has(*option)) {
        config.set(key, value);
    }
    config
}

fn cluster_spec(traits: &Traits, flink_configuration: FlinkConfiguration) -> DeploymentSpec {
    let resource = || Some(ProcessResource { memory: Some("1g".into()), ..ProcessResource::default() });
    DeploymentSpec {
        flink_configuration,
        service_account: Some("flink".into()),
        job_manager: Some(JobManagerSpec {
            resource: resource(),
            replicas: if traits.has(STANDBY) { 2 } else { 1 },
            ..JobManagerSpec::default()
        }),
        task_manager: Some(TaskManagerSpec { resource: resource(), ..TaskManagerSpec::default() }),
        ..DeploymentSpec::default()
    }
}

pub(crate) fn session_cluster(traits: &Traits, restart_nonce: Option<i64>) -> AnyResource {
    AnyResource::Deployment(Box::new(Resource::new(
        named(SESSION),
        DeploymentSpec {
            restart_nonce,
            flink_version: Some(traits.flink_version(FlinkVersion::V1_20)),
            ..cluster_spec(traits, cluster_config(traits))
        },
    )))
}

pub(crate) fn savepoint_request(traits: &Traits, name: &str) -> AnyResource {
    let kind = if traits.is_session_job() { JobKind::SessionJob } else { JobKind::Deployment };
    let job_reference = Some(JobReference {
        kind: Some(kind),
        name: Some(if traits.host == Host::Pair { SIDES[0] } else { JOB }.into()),
    });
    let spec = SnapshotSpec { job_reference, savepoint: Some(SavepointSpec::default()), ..SnapshotSpec::default() };
    AnyResource::Snapshot(Box::new(Resource::new(named(name), spec)))
}

/// Replaces the spec, as an edit does.
pub(crate) fn replace_spec(stored: &mut AnyResource, new: AnyResource) {
    fn replace<Spec: PartialEq, Status>(stored: &mut Resource<Spec, Status>, new: Resource<Spec, Status>) {
        stored.metadata.generation += i64::from(stored.spec != new.spec);
        stored.spec = new.spec;
    }
    match (stored, new) {
        (AnyResource::Deployment(stored), AnyResource::Deployment(new)) => replace(stored, *new),
        (AnyResource::SessionJob(stored), AnyResource::SessionJob(new)) => replace(stored, *new),
        (AnyResource::BlueGreen(stored), AnyResource::BlueGreen(new)) => replace(stored, *new),
        _ => unreachable!("an edit keeps the kind"),
    }
}
