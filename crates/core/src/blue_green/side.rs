//! One of the two FlinkDeployments.

use super::colour::Colour;
use drey_api::config::{Config, StringMap};
use drey_api::options::{self, Propagation};
use drey_api::spec::{BlueGreenSpec, DeploymentSpec, DesiredState, JobKind};
use drey_api::status::{ErrorType, JobManagerState, JobState, JobStatus, LifecycleState, StatusError};
use drey_api::{Digest, FlinkDeployment, FlinkVersion, JobId, Kind, Time, TriggerId, json};
use drey_flink::cluster::StateSource;
use drey_flink::rest::{Command, Endpoint, read};
use drey_flink::{Object, ObjectKind, Role, keys};
use serde_json::json;

use super::template::{child_spec, class_of_edit, is_suspended, with_state};
use crate::Change;
use crate::autoscaling::as_deployed;
use crate::deployment::{config_at_launch, config_of};
use crate::diff::{Class, Comparable};
use crate::ledger::{Ledger, path_of};
use crate::lifecycle::{Inheritance, checkpoint_directory};
use crate::pass::{Flow, Interruption, Pass, Receipt};
use crate::{AnyResource, Component, Effect, Event, Freshness, Reason, Target};

const KIND: ObjectKind = ObjectKind::Flink(Kind::Deployment);
/// How often Drey triggers a checkpoint of a side that has completed none.
const CHECKPOINT_PAUSE_MILLIS: i64 = 10_000;

impl Colour {
    pub(super) fn name(self, pass: &Pass<'_>) -> String {
        self.side_of(&pass.metadata.name)
    }

    fn labels(self, pass: &Pass<'_>, parent: &BlueGreenSpec) -> StringMap {
        let own = ("flink/blue-green-deployment-type".into(), self.as_str().to_uppercase());
        parent.template_metadata("labels").into_iter().chain(pass.selected_labels()).chain([own]).collect()
    }

    /// A side is created suspended, so a creation that is repeated or arrives late starts nothing.
    pub(super) fn create(self, pass: &mut Pass<'_>, parent: &BlueGreenSpec, template: &DeploymentSpec) {
        let body = json!({
            "metadata": {"labels": self.labels(pass, parent), "annotations": parent.template_metadata("annotations")},
            "spec": with_state(child_spec(template, self.as_str()), DesiredState::Suspended),
        });
        pass.perform(Effect::Create(
            Object::new(KIND, &self.name(pass), body).owned_by(&pass.metadata.as_owner(pass.kind)),
        ));
    }
}

/// Whether a side has the spec that Drey has sent it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SpecUpdate {
    Pending,
    Exact,
    /// The API server accepted the spec and stored a different one, so sending it again would not help.
    Altered,
}

/// A FlinkDeployment that the parent owns, from a fresh read.
///
/// Methods that take no [`Pass`] go by the side's status, which can lag behind its job. A decision that
/// could stop a job also asks Flink, through [`Side::running_job`] or [`Side::may_run`]. No method reads
/// the side's conditions, since the CRDs of the Java operator 1.14 do not store them.
pub(super) struct Side<'a> {
    pub(super) colour: Colour,
    pub(super) resource: &'a FlinkDeployment,
    pub(super) spec: &'a DeploymentSpec,
    /// The spec of the side's current run.
    pub(super) deployed: Option<DeploymentSpec>,
    pub(super) config: Config,
    pub(super) job: JobStatus,
    /// When the side was last launched, stopped or edited.
    pub(super) changed_at: Time,
    /// Whether the readiness timeout has passed since the side or its parent last changed.
    is_overdue: bool,
    ledger: Ledger<DeploymentSpec>,
}

impl<'a> Side<'a> {
    /// Bypasses the cache, since nearly every decision about a side starts or stops a job.
    pub(super) fn find(pass: &Pass<'a>, colour: Colour) -> Flow<Option<Self>> {
        let name = colour.name(pass);
        let Some(AnyResource::Deployment(resource)) = pass.resource(JobKind::Deployment, &name, Freshness::Fresh)?
        else {
            return Ok(None);
        };
        let unusable = |why: &str| Interruption::Unknown(format!("FlinkDeployment {name} {why}"));
        if !resource.metadata.owner_references.iter().any(|owner| owner.uid == pass.metadata.uid) {
            return Err(unusable("belongs to another resource. Wait until it is gone, or delete it"));
        }
        let spec = resource.spec.as_ref().map_err(|_| unusable("has a spec that cannot be read"))?;
        let status = resource.stored_status().map(|status| status.common.clone()).unwrap_or_default();
        let ledger = Ledger::open(status).map_err(|_| unusable("has a status that cannot be read"))?;
        let (job, deployed) = (ledger.job().clone(), ledger.deployed());
        let config = config_at_launch(pass, &ledger, deployed.as_ref().unwrap_or(spec));
        let changed_at = ledger.changed_at();
        let since = changed_at.max(pass.unsettled_since());
        let is_overdue = pass.now >= since + pass.options.get(&options::READINESS_TIMEOUT);
        Ok(Some(Self { colour, resource, spec, deployed, config, job, changed_at, is_overdue, ledger }))
    }

    pub(super) fn name(&self) -> &str {
        &self.resource.metadata.name
    }

    pub(super) fn is_deleting(&self) -> bool {
        self.resource.metadata.is_deleting()
    }

    /// The state that the other side would get from this one.
    pub(super) fn inheritance(&self) -> Inheritance<DeploymentSpec> {
        let checkpoints = self.job.job_id.and_then(|job| checkpoint_directory(&self.config, job));
        let source = StateSource { checkpoints, snapshot: path_of(&self.ledger.initial_state()) };
        self.ledger.stable_spec().map_or(Inheritance::Nothing, |spec| Inheritance::Own(Box::new(spec), source))
    }

    /// Whether the side was created, and never started.
    pub(super) fn is_staged(&self) -> bool {
        is_suspended(self.spec) && self.deployed.is_none()
    }

    /// A side is created at generation 1, and started at generation 2.
    pub(super) fn was_edited_since_its_start(&self) -> bool {
        self.resource.metadata.generation > 2
    }

    /// `None` until the side's status describes its current generation.
    fn lifecycle(&self) -> Option<LifecycleState> {
        let status = &self.resource.stored_status()?.common;
        (status.observed_generation == Some(self.resource.metadata.generation)).then_some(status.lifecycle_state)
    }

    fn stored_error(&self) -> Option<StatusError> {
        self.resource.stored_status()?.common.error.as_deref().map(StatusError::parse)
    }

    fn has_error_of(&self, types: &[ErrorType]) -> bool {
        self.stored_error().is_some_and(|error| types.iter().any(|it| it.as_str() == error.error_type))
    }

    /// Whether the side's current generation runs. While the side refuses an edit, its status describes
    /// the run before that edit.
    pub(super) fn is_ready(&self) -> bool {
        self.lifecycle() == Some(LifecycleState::Stable)
            && self.runs()
            && self.job_manager() == Some(JobManagerState::Ready)
            && !self.has_error_of(&[ErrorType::Validation, ErrorType::UpgradeFailure])
    }

    /// Whether the side has an error that will not go away until somebody acts.
    pub(super) fn is_stalled(&self) -> bool {
        let (Some(lifecycle), Some(_)) = (self.lifecycle(), self.stored_error()) else { return false };
        let stays_failed = self.job.state == Some(JobState::Failed) && !self.config.get(&options::RESTART_FAILED);
        self.has_rolled_back()
            || (lifecycle == LifecycleState::Failed && stays_failed)
            || self.error_reason().is_some_and(Reason::needs_restore)
            || self.has_error_of(&[ErrorType::Validation, ErrorType::MissingJobManager])
            || (self.is_overdue && !self.is_ready() && !self.is_suspended_or_ended())
    }

    fn has_rolled_back(&self) -> bool {
        self.lifecycle() == Some(LifecycleState::RolledBack)
    }

    /// Whether the side has rolled its spec back, or holds it up for a certain fault.
    pub(super) fn stays_on_an_earlier_spec(&self) -> bool {
        let holds_its_edit = matches!(
            self.error_reason(),
            Some(Reason::ImagePullFailed | Reason::PreflightFailed | Reason::ReleaseRefused)
        );
        self.has_rolled_back() || self.lifecycle().is_some() && holds_its_edit
    }

    /// Whether the side has an edit that it may apply by itself at any moment.
    pub(super) fn is_about_to_restart(&self, pass: &Pass<'_>) -> bool {
        match (self.lifecycle(), self.error_reason()) {
            (Some(LifecycleState::Upgrading), _) => true,
            // The Secret or the quota that it lacks is often there soon.
            (Some(_), Some(Reason::PreflightFailed)) => !self.is_overdue,
            (Some(_), None | Some(Reason::ImagePullFailed | Reason::ReleaseRefused | Reason::ValidationError)) => false,
            // A status that is out of date or stalled does not show a pending edit, so only the specs can tell.
            _ => self.ledger.recorded().is_some_and(|recorded| {
                let wanted = as_deployed(self.spec, &config_of(pass, self.spec), &config_of(pass, recorded));
                class_of_edit(recorded, &wanted, &pass.options) > Class::Ignore
            }),
        }
    }

    pub(super) fn error_reason(&self) -> Option<Reason> {
        Reason::of_error(self.resource.stored_status()?.common.error.as_deref()?)
    }

    /// Whether some generation of the side runs, according to its status.
    pub(super) fn runs(&self) -> bool {
        self.job.state == Some(JobState::Running) && !self.is_deleting()
    }

    /// Whether the side's JobManager is up and does not answer. The job may still be running.
    pub(super) fn is_unreachable(&self) -> bool {
        self.job_manager() == Some(JobManagerState::DeployedNotReady)
    }

    /// Whether the side runs, or did when its JobManager last answered.
    pub(super) fn may_serve(&self) -> bool {
        (!self.is_down() && self.runs()) || (self.is_alive() && self.is_unreachable())
    }

    /// Whether the side's job has begun, and is at worst restarting.
    pub(super) fn is_alive(&self) -> bool {
        self.job.start_time.is_some() && !self.is_down() && !self.is_deleting()
    }

    /// Whether the side's job is down, and is not merely restarting.
    pub(super) fn is_down(&self) -> bool {
        let has_no_job_manager = matches!(self.job_manager(), Some(JobManagerState::Missing | JobManagerState::Error));
        self.job.has_ended() || has_no_job_manager || (self.is_stalled() && !self.runs() && !self.is_unreachable())
    }

    fn job_manager(&self) -> Option<JobManagerState> {
        self.resource.stored_status()?.job_manager_deployment_status
    }

    pub(super) fn has_ever_run(&self) -> bool {
        self.resource
            .stored_status()
            .is_some_and(|status| status.common.reconciliation_status.last_stable_spec.is_some())
    }

    /// Whether the side is suspended or finished, at its current generation.
    pub(super) fn is_idle(&self) -> bool {
        self.is_suspended_or_ended() && !self.is_stalled()
    }

    fn is_suspended_or_ended(&self) -> bool {
        match self.lifecycle() {
            Some(LifecycleState::Suspended) => true,
            Some(LifecycleState::Stable | LifecycleState::Deployed) => self.job.has_ended(),
            _ => false,
        }
    }

    pub(super) fn error(&self) -> Option<String> {
        self.stored_error().map(|error| error.message)
    }

    /// A sentence for the parent's status: the side's error, or else its state.
    pub(super) fn describe(&self) -> String {
        let name = self.name();
        if let Some(error) = self.error() {
            return format!("{name}: {}.", error.trim_end_matches('.'));
        }
        match (self.lifecycle(), self.job_manager(), self.job.state) {
            (None, ..) => format!("{name} has not been reconciled yet."),
            (_, Some(JobManagerState::Ready), Some(job)) => format!("The job of {name} is {job}."),
            (_, Some(job_manager), _) => format!("The JobManager of {name} is {job_manager}."),
            (Some(lifecycle), None, _) => format!("{name} is {lifecycle}."),
        }
    }

    pub(super) fn endpoint(&self) -> Endpoint {
        Endpoint::new(&self.resource.metadata.namespace, self.name(), &self.config)
    }

    /// The side's job, if Flink itself says that it runs now.
    pub(super) fn running_job(&self, pass: &Pass<'_>) -> Flow<Option<JobId>> {
        let is_running = self.state_in_flink(pass)? == Some(JobState::Running);
        Ok(self.job.job_id.filter(|_| is_running))
    }

    /// Whether the side's job may run now. The status can lag by a reconcile interval or more, so a job
    /// counts as not running only if Flink says so, or if no JobManager is up.
    pub(super) fn may_run(&self, pass: &Pass<'_>) -> Flow<bool> {
        if self.is_deleting() || is_suspended(self.spec) || self.job.has_ended() {
            return Ok(false);
        }
        if let Some(state) = self.state_in_flink(pass)? {
            return Ok(state == JobState::Running);
        }
        // The side's own planner has found that the JobManager answers and does not have the job.
        if self.error_reason() == Some(Reason::Missing) {
            return Ok(false);
        }
        let cluster = pass.cluster(self.name(), self.spec.mode(), Freshness::Fresh)?;
        Ok(cluster
            .pods
            .iter()
            .any(|pod| pod.role == Role::JobManager && pod.started_at.is_some() && pod.may_have_served))
    }

    /// `None` if the side has no job, or if Flink does not answer or does not list the job.
    pub(super) fn state_in_flink(&self, pass: &Pass<'_>) -> Flow<Option<JobState>> {
        let Some(id) = self.job.job_id.filter(|_| !self.is_deleting() && !self.job.has_ended()) else {
            return Ok(None);
        };
        let jobs = pass.flink(&self.endpoint(), read::jobs())?.map(|listed| listed.jobs).unwrap_or_default();
        Ok(jobs.into_iter().find(|job| job.jid == id).map(|job| job.state()))
    }

    /// The path of the job's newest state: from the status if the job has ended, and else from Flink.
    pub(super) fn last_state(&self, pass: &Pass<'_>) -> Flow<Option<String>> {
        if self.job.has_ended() {
            return Ok(self.job.restore_path().filter(|path| *path != JobStatus::LAST_STATE_MARKER).map(str::to_owned));
        }
        let Some(job) = self.job.job_id else { return Ok(None) };
        Ok(pass.flink(&self.endpoint(), read::checkpoints(job))?.ok().and_then(|statistics| statistics.newest()?.path))
    }

    /// Whether the side's job has completed a checkpoint, or takes none. Triggers a checkpoint if there
    /// is none yet, to shorten the time in which both sides run. `None` if Flink does not answer.
    pub(super) fn has_checkpointed(&self, pass: &mut Pass<'_>, job: JobId) -> Flow<Option<bool>> {
        match pass.flink(&self.endpoint(), read::checkpoint_settings(job))? {
            Err(error) if error.is_checkpointing_off() => return Ok(Some(true)),
            Ok(settings) if !settings.are_periodic() => return Ok(Some(true)),
            Ok(_) => {}
            Err(_) => return Ok(None),
        }
        let Ok(statistics) = pass.flink(&self.endpoint(), read::checkpoints(job))? else { return Ok(None) };
        let has_one = statistics.newest_checkpoint().is_some();
        if !has_one && statistics.in_progress_since().is_none() && self.spec.flink_version >= Some(FlinkVersion::V1_17)
        {
            let slot = pass.now.millis() / CHECKPOINT_PAUSE_MILLIS;
            let (trigger, checkpoint_type) =
                (TriggerId::derive(&[&job, &slot]), drey_api::status::CheckpointType::Incremental);
            let command = Command::Checkpoint { job, trigger, checkpoint_type };
            pass.attempt(Digest::derive(&[&trigger]), || Effect::Flink { endpoint: self.endpoint(), command });
        }
        Ok(Some(has_one))
    }

    /// Gives the side this spec, and the parent's labels.
    pub(super) fn converge(&self, pass: &mut Pass<'_>, parent: &BlueGreenSpec, spec: &DeploymentSpec) -> SpecUpdate {
        let labels = self.colour.labels(pass, parent);
        let has_labels = labels.iter().all(|(key, value)| self.resource.metadata.label(key) == Some(value));
        let sent = Digest::derive(&[&self.resource.metadata.uid, &pass.metadata.generation, &json!(spec)]);
        if self.spec == spec && has_labels {
            // A later difference is a manual edit of the side. Without the receipt, Drey undoes that edit.
            pass.memory.receipts.retain(|receipt| *receipt != sent);
            return SpecUpdate::Exact;
        }
        let update = || {
            let change = Change::UpdateSide {
                metadata: json!({"labels": labels, "annotations": parent.template_metadata("annotations")}),
                spec: json::merge_patch(&json!(self.spec), json!(spec)),
            };
            let target = self.target().at(&self.resource.metadata.resource_version);
            vec![Effect::Patch { target, change }]
        };
        if pass.perform_once(sent, update) == Receipt::Pending {
            return SpecUpdate::Pending;
        }
        pass.emit_once(&format_args!("altered {sent}"), || {
            let fields: Vec<_> = spec.diff(self.spec).changes().iter().map(|it| format!("`{}`", it.path)).collect();
            let what = if fields.is_empty() { "labels or operator options".into() } else { fields.join(", ") };
            let message = format!(
                "{} differs from the template in {what}, probably because of an admission policy. Drey accepts the difference.",
                self.name()
            );
            Event::warning(Component::Operator, Reason::SideAltered, message)
        });
        SpecUpdate::Altered
    }

    /// Deletes the side with no savepoint and no drain, since the job continues on the other side.
    pub(super) fn delete(&self, pass: &mut Pass<'_>) {
        if config_of(pass, self.spec).get(&options::SAVEPOINT_ON_DELETION) {
            pass.perform(Effect::Patch { target: self.target(), change: Change::WaiveSavepoint });
        }
        if !self.is_deleting() {
            pass.perform(Effect::Delete { target: self.target(), propagation: Propagation::Background });
        }
    }

    fn target(&self) -> Target {
        Target::new(KIND, self.name(), &self.resource.metadata.uid)
    }
}

/// Gives `spec` the parallelism that the autoscaler found for `source`.
pub(super) fn keep_scaling(pass: &Pass<'_>, source: &DeploymentSpec, spec: &mut DeploymentSpec) {
    let key = keys::PARALLELISM_OVERRIDES.key();
    if let Some(overrides) =
        source.flink_configuration.flatten().raw(key).filter(|_| pass.options.get(&options::AUTOSCALER))
    {
        spec.flink_configuration.set(key, overrides);
    }
}
