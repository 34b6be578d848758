//! What the operator's first step would mean for one resource. The step is `core`'s own.

use drey_api::config::Defaults;
use drey_api::record::Record;
use drey_api::spec::DesiredState;
use drey_api::status::{BlueGreenState, CommonStatus, LifecycleState};
use drey_cli::cluster::{Cluster, Gap, Stored};
use drey_core::{AnyResource, AnyStatus, Change, Effect, Reason, Standing, Step};
use drey_flink::ObjectKind;
use drey_flink::rest::Command;
use serde::Serialize;
use serde_json::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Verdict {
    Nothing,
    /// It goes on with something that stops no job.
    Continue,
    /// It leaves the job as it is, and shows an error.
    Report,
    /// A read that the decision may rest on has failed.
    Unknown,
    /// It stops, starts or rescales a job or a cluster.
    Restart,
}

impl Verdict {
    pub(crate) fn is_safe(self) -> bool {
        self < Self::Unknown
    }
}

/// With the reason in words.
pub(crate) async fn of(cluster: &Cluster, stored: &Stored, defaults: &Defaults) -> (Verdict, String) {
    if stored.resource.is_canary() {
        return (Verdict::Nothing, "It is a canary.".into());
    }
    let resource = with_finalizer(stored);
    let (step, gaps) = cluster.next_step(&resource, defaults).await;
    judge(&resource, &step, &gaps)
}

/// The step that adds it says nothing of those that follow.
fn with_finalizer(stored: &Stored) -> AnyResource {
    let (kind, mut json) = (stored.resource.kind(), stored.json.clone());
    if stored.metadata().is_deleting() || stored.metadata().finalizers.contains(&kind.finalizer()) {
        return stored.resource.clone();
    }
    json["metadata"]["finalizers"] = [kind.finalizer()].into();
    Stored::new(kind, json).map_or_else(|_| stored.resource.clone(), |stored| stored.resource)
}

fn judge(resource: &AnyResource, step: &Step, gaps: &[Gap]) -> (Verdict, String) {
    if let Some(Gap::Read(why) | Gap::Flink(why)) = gaps.iter().find(|gap| !matches!(gap, Gap::Check(_))) {
        return (Verdict::Unknown, why.clone());
    }
    let effects: Vec<_> = step.actions.iter().map(|action| &action.effect).filter(|it| !is_routine(it)).collect();
    let changes = step
        .events
        .iter()
        .filter(|event| event.reason == Reason::SpecChanged.code())
        .map(|event| event.message.clone());
    let deeds = effects.iter().map(|effect| format!("Drey would {effect}."));
    let words = changes.chain([step.reason.clone()]).chain(deeds).collect::<Vec<_>>().join(" ");
    let verdict = match step.standing {
        _ if restarts(resource, step, &effects) => Verdict::Restart,
        Standing::Troubled | Standing::Stalled => Verdict::Report,
        Standing::Settled if effects.is_empty() => Verdict::Nothing,
        Standing::Settled | Standing::Moving => Verdict::Continue,
    };
    (verdict, words)
}

/// Drey does these for any job that has an autoscaler, an Ingress or a disruption budget, whoever deployed it.
fn is_routine(effect: &Effect) -> bool {
    match effect {
        Effect::Apply(object) => matches!(object.kind, ObjectKind::Ingress | ObjectKind::PodDisruptionBudget),
        other => matches!(other, Effect::Autoscale(_)),
    }
}

fn restarts(resource: &AnyResource, step: &Step, effects: &[&Effect]) -> bool {
    let is_disturbed = effects.iter().copied().any(disturbs);
    let status = match step.status.clone().or_else(|| resource.status()) {
        Some(AnyStatus::BlueGreen(status)) => {
            use BlueGreenState::{ActiveBlue, ActiveGreen, InitializingBlue};
            return is_disturbed
                || !matches!(status.blue_green_state, None | Some(InitializingBlue | ActiveBlue | ActiveGreen));
        }
        status => status,
    };
    let Some(status) = status.as_ref().and_then(AnyStatus::common) else { return false };
    let wanted = resource.job_spec();
    // A session cluster's job state means nothing. Nor does the step's, which may be of the stop that it records.
    let had_ended = wanted.is_some() && resource.common_status().is_some_and(|old| old.job_status.has_ended());
    let stays_down = had_ended && wanted.is_some_and(|job| job.state == DesiredState::Suspended);
    match status.lifecycle_state {
        LifecycleState::Upgrading | LifecycleState::RollingBack => !stays_down,
        // The job starts if the search finds its state.
        _ if step.causes.contains(&Reason::SearchingStorage) => !stays_down,
        LifecycleState::Deleting => !had_ended,
        // Removing the JobManager of a job that has ended stops nothing.
        _ if had_ended || wanted.is_some() && status.job_status.has_ended() => false,
        _ => is_disturbed || intends_rescale(status),
    }
}

/// The first step only records it.
fn intends_rescale(status: &CommonStatus) -> bool {
    let record = status.reconciliation_status.last_reconciled_spec.as_deref();
    record.is_some_and(|json| Record::<Value>::parse("status", json).is_ok_and(|record| record.intents.rescale))
}

fn disturbs(effect: &Effect) -> bool {
    let runs_jobs = |kind| [ObjectKind::Deployment, ObjectKind::Flink(drey_api::Kind::Deployment)].contains(&kind);
    match effect {
        Effect::Create(object) | Effect::Apply(object) => runs_jobs(object.kind),
        Effect::Delete { target, .. } => runs_jobs(target.kind),
        Effect::Patch { change, .. } => !matches!(
            change,
            Change::MarkStarted(_)
                | Change::SetOwner(_)
                | Change::SetSupersededBy(_)
                | Change::Detach(_)
                | Change::RetainHa(_)
                | Change::HandOverHa { .. }
        ),
        Effect::Flink { command, .. } => {
            matches!(command, Command::Cancel { .. } | Command::Stop { .. } | Command::Rescale { .. })
        }
        Effect::Submit { .. } => true,
        _ => false,
    }
}

#[cfg(test)]
mod tests;
