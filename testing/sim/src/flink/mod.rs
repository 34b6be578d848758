//! A model of a JobManager. It answers in the JSON of Flink's REST API, so the simulator and the
//! stand-in of the API tests share it.

mod job;
mod rest;
mod storage;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use drey_api::config::{Config, FileFormat};
use drey_api::status::JobState;
use drey_api::{JobId, Time, TriggerId};
use drey_flink::ha::HaMode;
use drey_flink::{Scheduler, keys};
pub use job::Job;
pub(crate) use job::MISSING_STATE;
use job::{Operation, Outcome};
pub(crate) use rest::VERTEX;
pub use storage::{HaJob, HaStore, Snapshot, Storage};

/// An entry class whose `main` throws.
pub const BROKEN_CLASS: &str = "Broken";
/// An entry class whose `main` calls `System.exit`.
pub(crate) const EXITING_CLASS: &str = "Exiting";
/// The key whose value stands for a job's code.
pub const CODE_KEY: &str = "code";
pub(crate) const NO_CHECKPOINTS_KEY: &str = "no-checkpoints";
pub(crate) const LACKS_OPERATOR_KEY: &str = "lacks-an-operator";
/// With this option, the script of a SQL job does not compile.
pub(crate) const BROKEN_SCRIPT_KEY: &str = "sim.broken-script";
const RESULT_LIFETIME: Duration = Duration::from_mins(5);
const ENDED_JOB_LIFETIME: Duration = Duration::from_hours(1);
const MAIN_FAILED: &str = "org.apache.flink.client.program.ProgramInvocationException: The main method caused an error";

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// Each stage of a start, a cancel, a savepoint and a clean-up.
    pub stage: Duration,
    pub checkpoint_interval: Duration,
    pub statistics_cache: Duration,
}

/// What a job is submitted with.
#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "independent traits of a job")]
pub struct Program {
    pub id: JobId,
    pub code: String,
    pub restore: Option<String>,
    pub main_fails: bool,
    pub main_exits: bool,
    pub takes_checkpoints: bool,
    pub checkpoint_directory: Option<String>,
    /// It has no restart strategy, so any failure ends it.
    pub is_fragile: bool,
    pub lacks_an_operator: bool,
    pub may_drop_unclaimed_state: bool,
}

impl Program {
    fn of(id: JobId, config: &Config, restore: Option<String>) -> Self {
        Self {
            id,
            code: config.raw(CODE_KEY).unwrap_or_default().into(),
            restore,
            main_fails: config.raw("$internal.application.main") == Some(BROKEN_CLASS)
                || config.raw(BROKEN_SCRIPT_KEY).is_some(),
            main_exits: config.raw("$internal.application.main") == Some(EXITING_CLASS),
            takes_checkpoints: config.raw(NO_CHECKPOINTS_KEY).is_none(),
            checkpoint_directory: config.get(&keys::CHECKPOINT_DIR),
            is_fragile: config.raw("restart-strategy.type") == Some("none"),
            lacks_an_operator: config.raw(LACKS_OPERATOR_KEY).is_some(),
            may_drop_unclaimed_state: config.get(&keys::IGNORE_UNCLAIMED_STATE),
        }
    }

    /// From the body of a request to run a jar.
    pub fn of_run_request(body: &serde_json::Value) -> Option<Self> {
        let settings = body["flinkConfiguration"].as_object()?.iter();
        let config = settings.filter_map(|(key, value)| Some((key, value.as_str()?))).collect();
        let program =
            Self::of(body["jobId"].as_str()?.parse().ok()?, &config, body["savepointPath"].as_str().map(str::to_owned));
        Some(Self {
            main_fails: body["entryClass"] == BROKEN_CLASS,
            may_drop_unclaimed_state: body["allowNonRestoredState"] == true,
            ..program
        })
    }
}

/// What a JobManager reads from its configuration file.
#[derive(Clone, Debug)]
pub struct Setup {
    pub version: String,
    pub has_ha: bool,
    pub is_adaptive: bool,
    pub result_store: String,
    pub caches_statistics: bool,
    /// `None` for a session cluster.
    pub application: Option<Program>,
}

impl Setup {
    /// From 2.3 on, Flink wraps each job in an application.
    fn has_applications(&self) -> bool {
        self.version.as_str() >= "v2_3"
    }

    /// From the data of the ConfigMap `flink-config-<name>`.
    pub fn from_files(files: &serde_json::Value) -> Option<Self> {
        let parse = |format: FileFormat| Some(format.parse(files[format.file_name()].as_str()?).ok()?.config);
        let config = FileFormat::BY_PRECEDENCE.into_iter().find_map(parse)?;
        Some(Self {
            version: config.raw("$internal.flink.version")?.into(),
            has_ha: HaMode::of(&config).is_on(),
            is_adaptive: Scheduler::of(&config) == Scheduler::Adaptive,
            caches_statistics: !config.get(&keys::STATISTICS_CACHE_TIME).is_zero(),
            result_store: config.raw("job-result-store.storage-path").unwrap_or_default().into(),
            application: config.get(&keys::JOB_ID).map(|id| Program::of(id, &config, config.get(&keys::RESTORE_PATH))),
        })
    }
}

/// What the oracle needs to know of Flink's doings.
#[derive(Clone, Debug)]
pub enum Happening {
    /// A job has restored its state, or begun with none.
    Started {
        program: Program,
        run: u64,
        restored: Option<Snapshot>,
        from_ha: Option<String>,
    },
    /// It has completed a checkpoint, or the savepoint that stops it.
    Committed(Snapshot),
    Saved(Snapshot),
    Ended {
        job: JobId,
        state: JobState,
        by_request: bool,
    },
    /// Flink has deleted the HA metadata of a job that has ended.
    CleanedUp,
}

/// What is around a JobManager, and outlives it.
pub struct Surroundings<'a> {
    pub now: Time,
    pub storage: &'a mut Storage,
    pub ha: &'a mut HaStore,
    pub has_slots: bool,
    pub savepoints: SavepointLuck,
    /// A service is down that an application's `main` needs, and in which Flink stores and deletes a job's plan.
    pub has_outage: bool,
    pub happenings: &'a mut Vec<Happening>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SavepointLuck {
    #[default]
    Good,
    Fail,
    /// The savepoint completes, and the job fails while it stops.
    FailWhileStopping,
}

/// One process. All that it holds is lost when it dies.
#[derive(Debug)]
pub struct JobManager {
    pub setup: Setup,
    pub jobs: Vec<Job>,
    timing: Timing,
    /// When it recovers its jobs and runs `main`.
    boots_at: Option<Time>,
    operations: BTreeMap<TriggerId, Operation>,
    statistics: BTreeMap<JobId, (Time, String)>,
    /// The ids of applications that failed before they had a job.
    pub(crate) spoilt: BTreeSet<JobId>,
}

impl JobManager {
    pub fn new(setup: Setup, timing: Timing, now: Time) -> Self {
        let (jobs, operations, statistics, spoilt) = Default::default();
        let timing =
            if setup.caches_statistics { timing } else { Timing { statistics_cache: Duration::ZERO, ..timing } };
        // Such a JobManager recovers an application's job only once `main` gets to it.
        let stages = if setup.has_applications() && setup.application.is_some() { 8 } else { 1 };
        Self { setup, timing, boots_at: Some(now + timing.stage * stages), jobs, operations, statistics, spoilt }
    }

    /// One whose gate has just opened. It has run `main` already, and does not look at the HA store's plans.
    pub(crate) fn with_held_job(setup: Setup, timing: Timing, now: Time) -> Self {
        let jobs = setup.application.iter().map(|program| Job::new(program.clone(), &setup, timing, now)).collect();
        Self { jobs, boots_at: None, ..Self::new(setup, timing, now) }
    }

    /// Such a JobManager does this when it gets the lease.
    pub(crate) fn store_plans(&self, ha: &mut HaStore) {
        if self.setup.has_ha {
            let unfinished = self.jobs.iter().filter(|job| !job.state.is_terminal() || job.is_cleaning_up());
            ha.change().graphs.extend(unfinished.map(|job| job.program.clone()));
        }
    }

    /// An application's JobManager exits once it has cleaned up after a job that could not initialise.
    pub(crate) fn has_exited(&self) -> bool {
        let has_cleaned_up = self.jobs.iter().any(|job| job.failed_to_initialise() && job.due.is_none());
        self.setup.application.is_some() && has_cleaned_up || self.was_ended_by_main()
    }

    pub(crate) fn was_ended_by_main(&self) -> bool {
        self.boots_at.is_none() && self.setup.application.as_ref().is_some_and(|program| program.main_exits)
    }

    pub(crate) fn log(&self) -> String {
        let entry =
            |job: &Job| Some(format!("Job {} reached terminal state FAILED.\n{}\n", job.program.id, job.trace()?));
        self.jobs.iter().filter(|job| job.state == JobState::Failed).filter_map(entry).collect()
    }

    pub fn live_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| !job.state.is_terminal())
    }

    pub(crate) fn wants_slots(&self) -> bool {
        self.setup.application.is_none() || self.jobs.iter().any(|job| !job.is_stub)
    }

    /// When something next happens by itself.
    pub fn next_due(&self) -> Option<Time> {
        let operations =
            self.operations.values().filter(|operation| operation.outcome.is_none()).map(|operation| operation.due);
        self.jobs.iter().filter_map(|job| job.due).chain(operations).chain(self.boots_at).min()
    }

    /// Does all that is due.
    pub fn advance(&mut self, around: &mut Surroundings<'_>) {
        if self.boots_at.take_if(|at| *at <= around.now).is_some() {
            self.boot(around);
        }
        let now = around.now;
        for operation in self.operations.values_mut().filter(|op| op.outcome.is_none() && op.due <= now) {
            let job = self.jobs.iter_mut().find(|job| job.program.id == operation.job);
            operation.outcome = Some(
                job.map_or_else(|| Outcome::failed("Could not find Flink job"), |job| job.carry_out(operation, around)),
            );
        }
        self.operations
            .retain(|_, operation| operation.outcome.is_none() || around.now < operation.due + RESULT_LIFETIME);
        for job in &mut self.jobs {
            job.advance(around);
        }
        if self.setup.application.is_none() {
            self.jobs.retain(|job| !job.state.is_terminal() || now < job.changed + ENDED_JOB_LIFETIME);
        }
    }

    /// Recovers the jobs in the HA store, and then runs an application's `main` again.
    fn boot(&mut self, around: &mut Surroundings<'_>) {
        let recovered = if self.setup.has_ha { around.ha.graphs.clone() } else { Vec::new() };
        for program in recovered {
            let mut job = Job::new(program, &self.setup, self.timing, around.now);
            if let Some(state) = around.storage.result(&self.setup.result_store, job.program.id) {
                job.end_as_stub(state, None, around.now);
                job.due = Some(around.now);
            } else if around.has_outage && self.setup.has_applications() && self.setup.application.is_some() {
                job.fail_for("Job recovery is not needed.", around);
            }
            self.jobs.push(job);
        }
        if let Some(program) = self.setup.application.clone().filter(|program| !program.main_exits)
            && let Err(why) = self.submit(program.clone(), around)
            && program.main_fails
            && self.jobs.is_empty()
        {
            let mut job = Job::new(program, &self.setup, self.timing, around.now);
            job.end_as_stub(JobState::Failed, Some(why), around.now);
            self.jobs.push(job);
        }
    }

    /// The end of a `main`. Flink accepts each job id once, for as long as it remembers it.
    pub fn submit(&mut self, program: Program, around: &mut Surroundings<'_>) -> Result<(), &'static str> {
        // A leader takes no job before it has recovered the others.
        if self.boots_at.take().is_some() {
            self.boot(around);
        }
        let is_remembered = self.setup.has_ha && around.storage.result(&self.setup.result_store, program.id).is_some();
        if program.main_fails {
            return Err(MAIN_FAILED);
        }
        if self.spoilt.contains(&program.id) {
            return Err("Application has already been submitted.");
        }
        if is_remembered || self.jobs.iter().any(|job| job.program.id == program.id) {
            return Err("Job has already been submitted.");
        }
        if around.has_outage && self.setup.application.is_none() {
            self.spoilt.extend(self.setup.has_applications().then_some(program.id));
            return Err("Could not store the job's plan.");
        }
        if self.setup.has_ha {
            around.ha.change().graphs.push(program.clone());
        }
        self.jobs.push(Job::new(program, &self.setup, self.timing, around.now));
        Ok(())
    }
}
