//! The planner of a FlinkBlueGreenDeployment. It writes only the two sides and the Ingress. Each side
//! is a FlinkDeployment, whose own planner runs its job.
//!
//! ```text
//!             edit                    savepoint                     the new side is proved
//! ACTIVE_X ─────────▶ SAVEPOINTING_X ───────────▶ TRANSITIONING_TO_Y ─────────────────────▶ ACTIVE_Y
//!     ▲                                                   │ abort, or another edit
//!     └───────────────────────────────────────────────────┘
//! ```
//!
//! A side is deleted only in the other's `ACTIVE` state. So the write of that state is the point of
//! no return, and no deletion of the old side can be in flight while the transition can still be aborted.

mod active;
mod colour;
mod handover;
mod record;
mod side;
mod template;
mod transition;
mod validate;

use crate::Reason;
pub use colour::Colour;
use drey_api::config::Config;
use drey_api::spec::{BlueGreenSpec, DeploymentSpec};
use drey_api::status::{BlueGreenState, BlueGreenStatus, ErrorType, JobState, StatusError};
use drey_api::{Digest, FlinkBlueGreenDeployment, Problems, Time, options};
use drey_flink::{ObjectKind, keys};
pub use record::hand_over_path;
use record::{Note, Record};
use side::{Side, SpecUpdate};
use template::class_of_edit;
pub use validate::problems;

use crate::diff::Class;
use crate::pass::{Flow, Need, Pass, Receipt};
use crate::progress::{Progress, Trouble};
use crate::{AnyStatus, Situation, Step, companion, summary};

/// Each reconcile reads both sides from the API server, and a tenant sets this interval.
const MIN_POLL_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
const ROUTED_ANNOTATION: &str = "drey.flink.apache.org/routed-at";

/// One reconcile of a FlinkBlueGreenDeployment. It changes `status` and `record`, and queues effects in `pass`.
///
/// # Guarantees
///
/// - The record has the new side's spec and starting state before that side is created.
/// - A new side replaces a running one only once it runs, has completed a checkpoint, and has the Ingress.
/// - A side is neither deleted nor upgraded in place while it is the only one that runs, unless the user
///   suspends the job.
struct Pair<'p, 'a> {
    pass: &'p mut Pass<'a>,
    status: &'p mut BlueGreenStatus,
    record: &'p mut Option<Record>,
    /// The current spec, or the recorded one while that is invalid.
    spec: &'p BlueGreenSpec,
    template: &'p DeploymentSpec,
    is_valid: bool,
}

pub(crate) fn decide<'a>(situation: Situation<'a>, resource: &'a FlinkBlueGreenDeployment) -> Result<Step, Need> {
    let mut pass = Pass::new(situation, options_of(situation, resource));
    if pass.metadata.is_deleting() {
        return pass.into_bare_step(Progress::Idle("The garbage collector removes both sides."));
    }
    let mut status = match &resource.status {
        Ok(status) => status.clone().unwrap_or_default(),
        Err(problem) => return summary::unreadable_status(pass, problem),
    };
    let problems = summary::verdict(&mut pass, Time::default(), |pass| match &resource.spec {
        Ok(spec) => problems(pass.metadata, spec, pass.defaults),
        Err(undecodable) => undecodable.problem.clone().into(),
    });
    let stored_record = Record::of(&status);
    let mut record = stored_record.clone();
    let valid = resource.spec.as_ref().ok().filter(|_| problems.is_empty());
    let spec = valid.or(stored_record.as_ref().map(|record| &record.spec));
    let outcome = match spec.zip(spec.and_then(BlueGreenSpec::deployment)) {
        Some((spec, template)) => Pair {
            pass: &mut pass,
            status: &mut status,
            record: &mut record,
            spec,
            template,
            is_valid: valid.is_some(),
        }
        .plan(),
        None => Ok(Progress::Idle("Nothing is deployed.")),
    };
    let progress = pass.settle(outcome)?;
    if record != stored_record {
        status.last_reconciled_spec = record.as_ref().map(Record::to_json);
    }
    Ok(conclude(pass, resource, status, progress, &problems))
}

/// The template's options, except the blue/green options, which only `spec.configuration` sets.
fn options_of(situation: Situation<'_>, resource: &FlinkBlueGreenDeployment) -> Config {
    let spec = resource.spec.as_ref().ok();
    let template = spec.and_then(BlueGreenSpec::deployment).cloned().unwrap_or_default();
    let defaults = situation.defaults.resolve(&resource.metadata.namespace, template.flink_version);
    let mut config = drey_flink::layered(defaults, &template.flink_configuration);
    config.retain(|key| !key.starts_with(options::BLUE_GREEN_PREFIX));
    let own = spec.map(BlueGreenSpec::options).unwrap_or_default();
    config.overlay(&own);
    config.put(
        &options::PROGRESS_INTERVAL,
        format!("{} ms", own.get(&options::BLUE_GREEN_POLL).0.max(MIN_POLL_INTERVAL).as_millis()),
    );
    config
}

fn conclude(
    mut pass: Pass<'_>,
    resource: &FlinkBlueGreenDeployment,
    mut status: BlueGreenStatus,
    mut progress: Progress,
    problems: &Problems,
) -> Step {
    status.blue_green_state.get_or_insert(BlueGreenState::InitializingBlue);
    if !problems.is_empty() {
        status.job_status.state = Some(JobState::Failing);
        let invalid =
            Progress::Stalled(Trouble::new(ErrorType::Validation, Reason::ValidationError, problems.to_string()));
        if let Some(trouble) = std::mem::replace(&mut progress, invalid).trouble() {
            pass.report_also(trouble.clone());
        }
    }
    if let Some(template) = resource.spec.as_ref().ok().and_then(BlueGreenSpec::deployment) {
        pass.keep_secrets_of(template);
    }
    let report = pass.report(progress, status.error.as_deref());
    // This kind's error is plain text.
    status.error = report.error.map(|error| StatusError::parse(&error).messages().join(" "));
    let changed = (Some(&status) != resource.stored_status()).then(|| {
        status.last_reconciled_timestamp = Some(pass.now.to_string());
        AnyStatus::BlueGreen(Box::new(status))
    });
    pass.into_step(changed, &report.progress)
}

impl Pair<'_, '_> {
    fn plan(&mut self) -> Flow<Progress> {
        self.pass.memory.first_reconciled.get_or_insert(self.pass.now);
        match self.status.blue_green_state {
            None | Some(BlueGreenState::InitializingBlue) => self.initialize(),
            Some(state) => match Colour::arriving(state) {
                Some(incoming) => self.transition(incoming),
                None => self.serve(Colour::serving(state)),
            },
        }
    }

    /// Sets the state, and clears the deadline, the ready time and the trigger id of the previous state.
    fn enter(&mut self, state: BlueGreenState) {
        self.status.blue_green_state = Some(state);
        self.status.abort_timestamp = None;
        self.status.deployment_ready_timestamp = None;
        self.status.savepoint_trigger_id = None;
    }

    fn set_deadline(&mut self) {
        self.status.abort_timestamp = Some((self.pass.now + self.pass.options.get(&options::ABORT_GRACE)).to_string());
    }

    /// Sets the deadline first, if the status has none.
    fn is_past_deadline(&mut self) -> bool {
        if record::time(self.status.abort_timestamp.as_deref()).is_none() {
            self.set_deadline();
        }
        record::time(self.status.abort_timestamp.as_deref()).is_some_and(|deadline| self.pass.timer_expired(deadline))
    }

    /// The whole template, as an in-place update of `side`. The side keeps its `initialSavepointPath`,
    /// unless the user has named another path.
    fn spec_in_place(&self, side: &Side<'_>) -> DeploymentSpec {
        let source = |spec: &DeploymentSpec| {
            spec.job.as_ref().map(|job| (job.initial_savepoint_path.clone(), job.savepoint_redeploy_nonce))
        };
        let recorded = self.record.as_ref().and_then(|record| source(record.spec.deployment()?));
        let mut spec = template::child_spec(self.template, side.colour.as_str());
        if let (Some(new), Some(old)) = (&mut spec.job, &side.spec.job) {
            let is_redeploy =
                new.savepoint_redeploy_nonce.is_some_and(|nonce| Some(nonce) != old.savepoint_redeploy_nonce);
            let names_another_path =
                new.initial_savepoint().is_some() && recorded.is_some() && recorded != source(self.template);
            if !is_redeploy && !names_another_path {
                new.initial_savepoint_path.clone_from(&old.initial_savepoint_path);
            }
        }
        side::keep_scaling(self.pass, side.spec, &mut spec);
        spec
    }

    /// The spec that `side` was given, if admission has altered that spec.
    fn given_to(&self, side: &Side<'_>) -> Option<&BlueGreenSpec> {
        let record = self.record.as_ref()?;
        (record.altered.as_ref() == Some(&side.resource.metadata.uid)).then_some(&record.spec)
    }

    /// The side's spec with the edit alone, if admission has altered the side and the edit needs no restart.
    /// The whole template would undo the alteration, and so restart the job, unless admission repeats it.
    fn edit_of_altered(&self, side: &Side<'_>) -> Option<DeploymentSpec> {
        let given = self.given_to(side)?.deployment()?;
        if class_of_edit(given, self.template, &self.pass.options) > Class::Ignore {
            return None;
        }
        self.with_edit_since(side, given)
    }

    /// The side's spec with the template's changes since `earlier`, and with the template's `job.state`.
    /// `None` if those changes would restart the job.
    fn with_edit_since(&self, side: &Side<'_>, earlier: &DeploymentSpec) -> Option<DeploymentSpec> {
        let as_child = |spec| template::child_spec(spec, side.colour.as_str());
        let spec = template::with_change(side.spec, &as_child(earlier), &as_child(self.template))?;
        let needs_no_restart = class_of_edit(side.spec, &spec, &self.pass.options) == Class::Ignore;
        needs_no_restart.then(|| self.with_wanted_state(spec))
    }

    fn with_wanted_state(&self, spec: DeploymentSpec) -> DeploymentSpec {
        template::with_state(spec, self.template.job.as_ref().map(|job| job.state).unwrap_or_default())
    }

    /// An edit in place is recorded only once the side has it. So while the spec is invalid, the record may be
    /// older than an edited side's spec, and must not replace that.
    fn may_be_ahead_of_the_record(&self, side: &Side<'_>) -> bool {
        !self.is_valid && side.was_edited_since_its_start()
    }

    /// Applies the current spec to `side` in place, and records that the side has it. Returns whether
    /// that is done.
    fn apply_in_place(&mut self, side: &Side<'_>) -> bool {
        let has_wanted_state = template::is_suspended(side.spec) == template::is_suspended(self.template);
        if self.given_to(side) == Some(self.spec) && has_wanted_state || self.may_be_ahead_of_the_record(side) {
            return true;
        }
        let edit_alone = self.edit_of_altered(side);
        let stays_altered = edit_alone.is_some();
        let spec = edit_alone.unwrap_or_else(|| self.spec_in_place(side));
        let update = side.converge(self.pass, self.spec, &spec);
        if update != SpecUpdate::Pending {
            let note = self.record.take().and_then(|record| record.note);
            let altered = (stays_altered || update == SpecUpdate::Altered).then(|| side.resource.metadata.uid.clone());
            *self.record = Some(Record { altered, ..Record::new(self.spec, note) });
        } else if !stays_altered {
            self.forget_alteration();
        }
        update != SpecUpdate::Pending
    }

    /// Before a side is sent another template. From then on, the record may not say what the side was given.
    fn forget_alteration(&mut self) {
        if let Some(record) = self.record {
            record.altered = None;
        }
    }

    fn set_note(&mut self, note: Option<Note>) {
        if let Some(record) = self.record {
            record.note = note;
        }
    }

    fn set_job_state(&mut self, state: JobState) {
        self.status.job_status.state = Some(state);
    }

    /// Points the Ingress at `side`. Returns whether that is done, or no Ingress is needed.
    fn route_to(&mut self, side: &Side<'_>) -> Result<bool, Need> {
        if !self.pass.options.get(&options::MANAGE_INGRESS) {
            return Ok(true);
        }
        let (owner, port) = ((self.pass.kind, self.pass.metadata), side.config.get(&keys::REST_PORT));
        let wanted =
            self.spec.ingress.as_ref().map(|spec| drey_flink::cluster::ingress(spec, owner, (side.name(), port)));
        let Ok(mut wanted) = wanted.transpose() else { return Ok(false) };
        if let Some(ingress) = &mut wanted {
            // Each write changes the object, so an earlier write that arrives late meets a conflict.
            ingress.annotate(ROUTED_ANNOTATION, &self.pass.now.to_string());
        }
        let version = Digest::derive(&[&self.pass.metadata.generation, &side.name(), &port.0]);
        let receipt = companion::converge(self.pass, ObjectKind::Ingress, version, wanted)?;
        Ok(receipt == Receipt::Done || self.spec.ingress.is_none())
    }
}
