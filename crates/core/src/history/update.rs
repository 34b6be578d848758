//! What a status or a Warning adds to a history.

use drey_api::config::{Config, Defaults};
use drey_api::record::{KnownCheckpoint, MoveStep, Recency, Stop};
use drey_api::spec::FlinkSpec;
use drey_api::status::{CommonStatus, JobState};
use drey_api::{API_VERSION, JobId, Kind, OwnerReference, Resource, ResourceRef, Time, options};
use drey_flink::{Failure, keys, layered};

use super::run::{Drain, End, State, Warning};
use super::spec::WrittenSpec;
use crate::autoscaling::{Scalable, as_deployed};
use crate::diff::Comparable;
use crate::facts::wants_deletion_savepoint;
use crate::ledger::{Ending, Ledger, Lifecycle, Restore, SavedState};
use crate::redact::Redactor;
use crate::{AnyResource, Event, Severity};

const MAX_SPEC_BYTES: usize = 64 << 10;
const MAX_TEXT_CHARS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Update {
    /// The resource whose history it is. For a blue/green side, that is its parent.
    pub job: ResourceRef,
    /// The field manager that has last set a field of the spec.
    pub changed_by: Option<String>,
    pub(super) owner: OwnerReference,
    pub(super) side: Option<String>,
    pub(super) time: Time,
    pub(super) max_runs: usize,
    pub(super) news: News,
}

#[derive(Clone, Debug)]
pub(super) enum News {
    /// The status before a write, and after it.
    Statuses(Vec<Sighting>),
    Warning(Warning),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Sighting {
    pub(super) stage: Stage,
    /// The job's state outlives the resource, and so does its history.
    pub(super) keeps_state: bool,
    pub(super) is_deleting: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    Run(Box<SeenRun>),
    /// No job runs. `state` is where the last run has left its own.
    BetweenRuns {
        since: Time,
        state: State,
        has_failed: bool,
        is_suspended: bool,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct SeenRun {
    pub(super) started: Time,
    pub(super) is_first: bool,
    pub(super) is_rolled_back: bool,
    /// Set if the run has the resource's present spec. `spec` is then without the autoscaler's changes.
    pub(super) generation: Option<i64>,
    pub(super) spec: Option<String>,
    pub(super) image: Option<String>,
    pub(super) overrides: Option<String>,
    pub(super) job_id: Option<JobId>,
    pub(super) restored: State,
    pub(super) running_since: Option<Time>,
    /// With the time at which the stop began, if the status has that.
    pub(super) end: Option<(End, Option<Time>)>,
    pub(super) state: State,
    /// The drain for which the job is stopped or restarted.
    pub(super) drain: Option<Drain>,
}

impl Update {
    /// `None` if the write that led from `old` to `new` changes nothing that a history has.
    pub fn of_status(old: &AnyResource, new: &AnyResource, defaults: &Defaults, now: Time) -> Option<Self> {
        let essentials = |resource: &AnyResource| {
            let status = resource.common_status()?;
            let (job, generation) = (&status.job_status, status.observed_generation);
            Some((status.reconciliation_status.clone(), status.lifecycle_state, job.state, generation))
        };
        if essentials(old) == essentials(new) {
            return None;
        }
        let (before, after) = (Sighting::of(old, defaults), Sighting::of(new, defaults)?);
        let is_same = before.clone().map(Sighting::without_request) == Some(after.clone().without_request());
        if is_same && !after.has_new_generation(old) {
            return None;
        }
        Self::new(new, defaults, now, News::Statuses(before.into_iter().chain([after]).collect()))
    }

    /// `None` unless it is a Warning about a job. Of a trace, only the root cause is kept. The planner has masked
    /// the secrets in it.
    pub fn of_event(resource: &AnyResource, event: &Event, defaults: &Defaults, now: Time) -> Option<Self> {
        if event.severity != Severity::Warning || resource.common_status().is_none() {
            return None;
        }
        let failure = Failure::new(&event.message);
        let message = shorten(failure.causes().last()?);
        Self::new(resource, defaults, now, News::Warning(Warning { time: now, reason: event.reason.clone(), message }))
    }

    fn new(resource: &AnyResource, defaults: &Defaults, time: Time, news: News) -> Option<Self> {
        let mut options = defaults.resolve(&resource.metadata().namespace, resource.flink_version());
        options.overlay(&resource.own_config());
        let max_runs = Some(options.get(&options::RUNS_IN_HISTORY)).filter(|count| *count > 0)?;
        let metadata = resource.metadata();
        let parent = metadata.owner_references.iter().find(|it| it.kind == Kind::BlueGreen.as_str());
        let (kind, name, uid) =
            parent.map_or((resource.kind(), &metadata.name, &metadata.uid), |it| (Kind::BlueGreen, &it.name, &it.uid));
        let owner = OwnerReference {
            api_version: API_VERSION.into(),
            kind: kind.to_string(),
            name: name.clone(),
            uid: uid.clone(),
            ..OwnerReference::default()
        };
        let (job, side) = (ResourceRef::new(kind, &metadata.namespace, name), parent.map(|_| metadata.name.clone()));
        Some(Self { job, changed_by: None, owner, side, time, max_runs, news })
    }

    /// The uid of [`Self::job`].
    pub fn uid(&self) -> &str {
        &self.owner.uid
    }

    /// About how much memory it takes.
    pub fn bytes(&self) -> usize {
        let spec_bytes = |sighting: &Sighting| match &sighting.stage {
            Stage::Run(run) => run.spec.as_ref().map_or(0, String::len),
            Stage::BetweenRuns { .. } => 0,
        };
        2048 + if let News::Statuses(all) = &self.news { all.iter().map(spec_bytes).sum() } else { 0 }
    }
}

impl Sighting {
    fn of(resource: &AnyResource, defaults: &Defaults) -> Option<Self> {
        let below = defaults.resolve(&resource.metadata().namespace, resource.flink_version());
        match resource {
            AnyResource::Deployment(it) => Self::of_job(it, resource.common_status()?, &below),
            AnyResource::SessionJob(it) => Self::of_job(it, resource.common_status()?, &below),
            AnyResource::Snapshot(_) | AnyResource::BlueGreen(_) => None,
        }
    }

    /// A savepoint for a stop may fail again and again, so its request is no news until the job has ended.
    fn without_request(mut self) -> Self {
        if let Stage::Run(run) = &mut self.stage {
            run.end.take_if(|(end, _)| *end == End::Savepoint);
        }
        self
    }

    /// An edit that needs no restart shows in both sightings, since each has the resource's present spec.
    fn has_new_generation(&self, old: &AnyResource) -> bool {
        let observed = old.common_status().and_then(|status| status.observed_generation);
        observed != Some(old.metadata().generation)
            && !matches!(&self.stage, Stage::Run(run) if run.generation.is_none())
    }

    fn of_job<Spec: Comparable + Scalable, Status>(
        resource: &Resource<Spec, Status>,
        status: &CommonStatus,
        below: &Config,
    ) -> Option<Self> {
        let ledger = Ledger::<Spec>::open(status.clone()).ok()?;
        let (mut deployed, lifecycle) = (ledger.deployed()?, ledger.lifecycle());
        // In the record, that field says how the run was started, and not what its author wrote.
        if let (Some(job), Some(written)) = (deployed.job_mut(), resource.spec.as_ref().ok().and_then(Spec::job)) {
            job.upgrade_mode = written.upgrade_mode;
        }
        let wants = layered(below.clone(), resource.own_options());
        let redactor = Redactor::of_run(&wants, &deployed);
        let stage = match lifecycle.restore() {
            Some(_) if ledger.is_first_deployment() => return None,
            Some(restore) => between_runs(&ledger, &deployed, restore, &redactor),
            None => {
                let config = layered(below.clone(), deployed.flink_configuration());
                let is_present = |spec: &&Spec| deployed.diff(&as_deployed(*spec, &wants, &config)).is_empty();
                let present = resource.spec.as_ref().ok().filter(is_present);
                let mut run = seen_run(&ledger, present.unwrap_or(&deployed), &redactor);
                run.generation = present.map(|_| resource.metadata.generation);
                run.overrides = config.raw(keys::PARALLELISM_OVERRIDES.key()).map(shorten);
                Stage::Run(Box::new(run))
            }
        };
        let is_deleting = resource.metadata.is_deleting();
        // A session job may have the option from its cluster, so only its stop shows that it has.
        let was_stopped_with_state = is_deleting
            && deployed.cluster().is_none()
            && matches!(&stage, Stage::BetweenRuns { state: State::Path(_), is_suspended: false, .. });
        let keeps_state = ledger.has_job() && wants_deletion_savepoint(&wants) || was_stopped_with_state;
        Some(Self { stage, keeps_state, is_deleting })
    }
}

fn seen_run<Spec: FlinkSpec>(ledger: &Ledger<Spec>, spec: &Spec, redactor: &Redactor) -> SeenRun {
    let (job, masked) = (ledger.job(), WrittenSpec::new(spec).masked);
    let (end, state) = match ledger.lifecycle() {
        Lifecycle::Stopping { request, .. } => (request.map(end_by), State::Unknown),
        Lifecycle::Ended { ending, state, .. } => {
            let end = match ending {
                Ending::Finished => (End::Finished, job.updated()),
                Ending::Failed => (End::Failed, job.updated()),
                Ending::Cancelled(None) => (End::Cancelled, job.updated()),
                Ending::Cancelled(Some(request)) | Ending::Stopped(request) => end_by(request),
            };
            (Some(end), state_of(&state, redactor))
        }
        _ => (None, State::Unknown),
    };
    let restored = match ledger.known_checkpoint() {
        // The status of a job that has ended has its final state in that place.
        _ if ledger.job_has_ended() => State::Unknown,
        Some(KnownCheckpoint { path, recency: Recency::AtLaunch, .. }) => path_of(path, redactor),
        _ => state_of(&ledger.origin(), redactor),
    };
    let runs = if ledger.has_job() { job.state == Some(JobState::Running) } else { ledger.is_stable() };
    SeenRun {
        started: ledger.started_at(),
        is_first: ledger.is_first_deployment(),
        is_rolled_back: ledger.uses_stable_spec(),
        generation: None,
        image: masked["image"].as_str().map(shorten),
        spec: Some(masked.to_string()).filter(|json| json.len() <= MAX_SPEC_BYTES),
        overrides: None,
        job_id: job.job_id,
        restored,
        running_since: runs.then(|| job.updated().unwrap_or_default().max(ledger.started_at())),
        end,
        state,
        drain: ledger
            .moving()
            .filter(|it| matches!(it.step, MoveStep::Evicting | MoveStep::Restarting))
            .map(|it| Drain { time: it.since, node: shorten(&it.node) }),
    }
}

fn between_runs<Spec: FlinkSpec>(ledger: &Ledger<Spec>, next: &Spec, restore: &Restore, redactor: &Redactor) -> Stage {
    let named_by_the_user = next.job().and_then(|job| job.initial_savepoint());
    let state = match (restore, ledger.known_checkpoint()) {
        (Restore::Direct(SavedState::At(path)), _) if Some(&**path) != named_by_the_user => path_of(path, redactor),
        (Restore::HaMetadata { .. }, Some(KnownCheckpoint { path, recency: Recency::AtLaunch, .. })) => {
            path_of(path, redactor)
        }
        _ => State::Unknown,
    };
    Stage::BetweenRuns {
        since: ledger.changed_at(),
        state,
        has_failed: ledger.job().state == Some(JobState::Failed),
        is_suspended: !matches!(ledger.lifecycle(), Lifecycle::Starting { .. }),
    }
}

fn end_by(request: Stop) -> (End, Option<Time>) {
    match request {
        Stop::Savepoint { since, .. } => (End::Savepoint, Some(since)),
        Stop::Cancel { since } => (End::Cancelled, Some(since)),
        Stop::Halt => (End::Halted, None),
    }
}

fn state_of(state: &SavedState, redactor: &Redactor) -> State {
    match state {
        SavedState::Empty => State::Empty,
        SavedState::At(path) => path_of(path, redactor),
        SavedState::Unlocated => State::Unknown,
    }
}

/// A path that is cut short would be another path.
fn path_of(path: &str, redactor: &Redactor) -> State {
    if path.len() > MAX_TEXT_CHARS { State::Unknown } else { State::Path(redactor.clean(path).into_owned()) }
}

fn shorten(text: &str) -> String {
    text.chars().take(MAX_TEXT_CHARS).collect()
}
