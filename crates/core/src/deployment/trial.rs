//! Tries an edit out in a pod of its own, if the new spec has secrets or a SQL script.
//!
//! Nothing is stored. The pod has the verdict for as long as the edit is pending, and goes afterwards.

use std::time::Duration;

use drey_api::options::{self, Propagation};
use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, OwnerReference, Time};
use drey_flink::cluster::{Blueprint, StateSource, TrialReport};
use drey_flink::{Object, ObjectKind, Program, keys};
use serde_json::json;

use crate::facts::{Trial, TrialOutcome};
use crate::ledger::Ledger;
use crate::lifecycle::{Inheritance, Stake};
use crate::memory::TrialPod;
use crate::observation::Memo;
use crate::pass::{Flow, Interruption, LATE_REQUEST_WINDOW, Pass, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Effect, Event, Reason, Target};

const TRYING: Reason = Reason::TryingEdit;
const OTHER_WAYS: &str = "To start empty, run the job with `job.upgradeMode: stateless`. Or undo the edit.";
/// No watch covers the pod.
const POLL: Duration = Duration::from_millis(500);

/// What an edit may do to the plan of the script that would get the job's own state.
#[derive(Clone, Copy, PartialEq, Eq)]
enum PlanChange {
    None,
    /// The pod can compile the old script too.
    Comparable,
    /// A jar or another version of Flink has made the state.
    Incomparable,
}

impl PlanChange {
    fn of(next: &DeploymentSpec, inheritance: &Inheritance<DeploymentSpec>) -> Self {
        let (Some(script), Inheritance::Own(previous, _)) = (script_of(next), inheritance) else { return Self::None };
        let planner_options = |spec: &DeploymentSpec| {
            let mut options = spec.flink_configuration.flatten();
            options.retain(|key| key.starts_with("table."));
            options
        };
        match script_of(previous).filter(|_| previous.flink_version == next.flink_version) {
            None => Self::Incomparable,
            Some(old) if old != script || planner_options(previous) != planner_options(next) => Self::Comparable,
            Some(_) => Self::None,
        }
    }
}

struct Edit<'a> {
    id: Digest,
    /// When this process began to wait for the pod.
    since: Time,
    pod: String,
    next: &'a DeploymentSpec,
    inheritance: &'a Inheritance<DeploymentSpec>,
}

/// Why the job should not get `next`, or not yet.
pub(crate) fn objection(
    pass: &mut Pass<'_>,
    next: &DeploymentSpec,
    inheritance: &Inheritance<DeploymentSpec>,
    stake: Stake,
) -> Flow<Option<Progress>> {
    let previous = if let Inheritance::Own(spec, _) = inheritance { Some(&**spec) } else { None };
    let change = PlanChange::of(next, inheritance);
    let needs_helper = || Blueprint::new(pass.metadata, next, pass.defaults).needs_helper();
    let is_needed =
        change != PlanChange::None || stake == Stake::Job && *pass.observation.once(Memo::NeedsHelper, needs_helper);
    if !is_needed || pass.options.get(&options::TRIAL_TIMEOUT).is_zero() {
        return Ok(None);
    }
    // The job's stop moves its state, and must not start the trial anew.
    let id = Digest::derive(&[&pass.metadata.uid, &pass.metadata.generation, &json!(previous.map(script_of))]);
    let since = match &pass.memory.spec.trial_pod {
        TrialPod::Passed(passed) if **passed == id => return Ok(None),
        TrialPod::Trying(trying) if trying.0 == id => trying.1,
        _ => pass.now,
    };
    let edit = Edit { id, since, pod: pod_name(pass), next, inheritance };
    Ok(match edit.follow(pass)? {
        TrialOutcome::Pending(wait) => {
            pass.poll_at_first(TRYING, POLL);
            let wait = wait.map(|it| format!(" It has no node yet: {}", it.message)).unwrap_or_default();
            Some(Activity::new(Pace::Watch, TRYING, format!("The pod {} tries the edit out.{wait}", edit.pod)).into())
        }
        TrialOutcome::Refused(cause) => Some(held(&format!(
            "the new spec would fail. Fix the cause, or undo the edit. To try again at once, delete the pod {}. {cause}",
            edit.pod
        ))),
        TrialOutcome::Reported(report) => edit.judge(pass, &report, change),
    })
}

fn script_of(spec: &DeploymentSpec) -> Option<&str> {
    Program::of(spec.job.as_ref()?).script()
}

fn pod_name(pass: &Pass<'_>) -> String {
    format!("{}-trial", pass.metadata.name)
}

/// The particulars come last, since a long error is cut short.
fn held(why: &str) -> Progress {
    Progress::Stalled(Trouble::upgrade(Reason::ReleaseRefused, format!("The job is left as it is, because {why}")))
}

fn inconclusive(why: String) -> TrialOutcome {
    TrialOutcome::Reported(TrialReport { doubt: Some(why), ..TrialReport::default() })
}

impl Edit<'_> {
    fn objects(&self, pass: &Pass<'_>) -> std::sync::Arc<(Object, Vec<Object>)> {
        pass.observation.once(Memo::TrialObjects, || {
            let blueprint = |spec| Blueprint::new(pass.metadata, spec, pass.defaults);
            let (state, previous) = match self.inheritance {
                Inheritance::Nothing => (None, None),
                Inheritance::Chosen(path) => {
                    (Some(StateSource { checkpoints: None, snapshot: Some(path.clone()) }), None)
                }
                Inheritance::Own(spec, source) => (Some(source.clone()), Some(blueprint(spec))),
            };
            blueprint(self.next).trial((&self.pod, self.id), state.as_ref(), previous.as_ref())
        })
    }

    /// Takes the pod's next step.
    fn follow(&self, pass: &mut Pass<'_>) -> Flow<TrialOutcome> {
        let found = pass.trial(&self.pod)?;
        pass.memory.spec.trial_pod = TrialPod::Trying(Box::new((self.id, self.since)));
        let (outcome, since) = match found {
            None => (self.create(pass), self.since),
            Some(Trial { id: None, .. }) => return Ok(inconclusive(format!("The pod {} is not Drey's.", self.pod))),
            Some(trial) if trial.is_terminating || trial.id != Some(self.id) => {
                let target = Target::new(ObjectKind::Pod, &self.pod, &trial.uid);
                let deletion = Effect::Delete { target, propagation: Propagation::Background };
                pass.attempt(Digest::derive(&[&trial.uid]), || deletion);
                (TrialOutcome::Pending(None), self.since)
            }
            Some(trial) => {
                if matches!(trial.outcome, TrialOutcome::Pending(_)) {
                    self.create_files(pass, trial);
                }
                (trial.outcome.clone(), trial.created.max(self.since))
            }
        };
        let timeout = &options::TRIAL_TIMEOUT;
        Ok(match outcome {
            TrialOutcome::Pending(wait) if pass.timer_expired(since + pass.options.get(timeout)) => {
                let wait = wait.map(|it| format!(" {}", it.message)).unwrap_or_default();
                inconclusive(format!("The pod {} has not reported within `{}`.{wait}", self.pod, timeout.key()))
            }
            outcome => outcome,
        })
    }

    fn create(&self, pass: &mut Pass<'_>) -> TrialOutcome {
        let owner = OwnerReference { block_owner_deletion: false, ..pass.metadata.as_owner(pass.kind) };
        let creation = Effect::Create(self.objects(pass).0.clone().owned_by(&owner));
        let outcome = match pass.last_error(&creation) {
            Some(ActionError::Refused(why)) => inconclusive(format!("The pod {} is refused: {why}", self.pod)),
            _ => TrialOutcome::Pending(None),
        };
        pass.perform_aside(creation);
        outcome
    }

    /// They replace those that an earlier pod of this trial has owned.
    fn create_files(&self, pass: &mut Pass<'_>, trial: &Trial) {
        let (objects, owner) = (self.objects(pass), Target::new(ObjectKind::Pod, &self.pod, &trial.uid).as_owner());
        let files = || objects.1.iter().map(|file| Effect::Apply(file.clone().owned_by(&owner))).collect();
        pass.perform_once(Digest::derive(&[&"files", &trial.uid]), files);
    }

    /// What is not known to be harmless holds the edit until the user allows it, and then gets a Warning.
    fn judge(&self, pass: &mut Pass<'_>, report: &TrialReport, change: PlanChange) -> Option<Progress> {
        let (lost, changed) = (report.lost.join("; "), report.changed.join("; "));
        let may_drop =
            || Blueprint::new(pass.metadata, self.next, pass.defaults).config().get(&keys::IGNORE_UNCLAIMED_STATE);
        if !lost.is_empty() && !may_drop() {
            return Some(held(&format!(
                "the new script has no place for some of its state. To drop that state, set `job.allowNonRestoredState: \
                 true`. {OTHER_WAYS} The state is that of: {lost}."
            )));
        }
        let sentence = |start: &str, names: &str| (!names.is_empty()).then(|| format!("{start} {names}."));
        let (is_unknown, misfit) = match (self.inheritance, change) {
            (Inheritance::Chosen(_), _) => {
                (false, sentence("Drey does not know which script has made the snapshot's state for:", &changed))
            }
            (_, PlanChange::Incomparable) => {
                (true, Some("A jar or another version of Flink has made the state.".into()))
            }
            _ => (
                !changed.is_empty() || change == PlanChange::Comparable && report.doubt.is_some(),
                sentence("The state may not fit:", &changed),
            ),
        };
        let unsure = misfit.into_iter().chain(report.doubt.clone()).collect::<Vec<_>>().join(" ");
        if is_unknown && !pass.options.get(&options::RESTORE_UNPROVED_STATE) {
            return Some(held(&format!(
                "Drey cannot tell whether its state means the same to the new script. To restore it all the same, set \
                 `{}` to true. {OTHER_WAYS} {unsure}",
                options::RESTORE_UNPROVED_STATE.key()
            )));
        }
        let reason = if is_unknown || !lost.is_empty() { Reason::StateChanged } else { Reason::PreflightInconclusive };
        let findings = sentence("This state is dropped:", &lost).map(|it| it + " ").unwrap_or_default() + &unsure;
        if !findings.is_empty() {
            let message = format!("The edit goes on. {}", findings.trim_end());
            pass.emit_once(&self.id, || Event::warning(Component::Operator, reason, message));
        }
        pass.memory.spec.trial_pod = TrialPod::Passed(Box::new(self.id));
        None
    }
}

/// Deletes the pod once no edit is pending.
pub(super) fn drop_outdated(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    desired: Option<&DeploymentSpec>,
) -> Flow<()> {
    let is_settled =
        (ledger.lifecycle().has_run() || ledger.lifecycle().is_suspended()) && ledger.warm_start().is_none();
    let Some(spec) = ledger.recorded().filter(|_| is_settled && pass.memory.spec.trial_pod != TrialPod::Gone) else {
        return Ok(());
    };
    if desired.is_some_and(|desired| ledger.edit_to(desired).is_some()) {
        return Ok(());
    }
    drop_pod(pass, spec)
}

/// A new process looks for the pod too, if `spec` is one that has trials.
pub(crate) fn drop_pod(pass: &mut Pass<'_>, spec: &DeploymentSpec) -> Flow<()> {
    let may_exist = match pass.memory.spec.trial_pod {
        TrialPod::Unknown => Blueprint::new(pass.metadata, spec, pass.defaults).needs_helper(),
        TrialPod::Deleted(recheck_at) if pass.now < recheck_at => {
            pass.wake_at(recheck_at);
            return Ok(());
        }
        TrialPod::Trying(_) | TrialPod::Passed(_) | TrialPod::Deleted(_) => true,
        TrialPod::Gone => false,
    };
    if may_exist {
        let name = pod_name(pass);
        let pod = match pass.trial(&name) {
            Err(Interruption::Unknown(_)) => return Ok(()),
            pod => pod?.filter(|it| it.id.is_some() && !it.is_terminating),
        };
        if pod.is_some_and(|it| pass.discard_pod(Target::new(ObjectKind::Pod, &name, &it.uid)) == Receipt::Pending) {
            return Ok(());
        }
        if !matches!(pass.memory.spec.trial_pod, TrialPod::Deleted(_)) {
            let recheck_at = pass.now + LATE_REQUEST_WINDOW;
            pass.wake_at(recheck_at);
            pass.memory.spec.trial_pod = TrialPod::Deleted(recheck_at);
            return Ok(());
        }
    }
    pass.memory.spec.trial_pod = TrialPod::Gone;
    Ok(())
}
