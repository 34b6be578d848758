//! What the operator would do about an edit. The operator's own reconcile loop runs as a dry run, in a
//! `Rehearsal`, and the forecast reports what the loop did there.

mod held;
mod outcome;
mod rehearsal;
mod stake;

use std::time::Duration;

use drey_api::Kind;
use drey_api::config::Defaults;
use drey_api::spec::{DeploymentSpec, UpgradeMode};
use drey_api::status::{ErrorType, JobStatus, LifecycleState, SnapshotState, StatusError};
use drey_core::driver::{self, Outcome, World};
use drey_core::{AnyResource, Memory, Standing};
use drey_flink::keys;
pub use outcome::{Action, Forecast, Restore, Start, Stop};
use rehearsal::{Climax, NEW_SAVEPOINT, Rehearsal};
use serde::Deserialize;
use stake::Stake;

use crate::gap::{Gap, ReportsGaps};
use crate::resource::ResourceExt;

const STRIDE: Duration = Duration::from_secs(5);
/// Longer than the planners wait for a JobManager or a blue/green side that does not answer.
const PATIENCE: Duration = Duration::from_secs(70);

/// A resource before and after an edit.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    pub old: Option<&'a AnyResource>,
    pub new: &'a AnyResource,
    /// Resources of its namespace that are created together with it.
    pub companions: &'a [AnyResource],
}

impl Forecast {
    /// Only reads from `world`: it writes no status, performs no effect and publishes no Event.
    pub async fn of(world: &mut (impl World + ReportsGaps + Send), edit: Edit<'_>, defaults: &Defaults) -> Self {
        let (mut forecast, has_presumed) = rehearse(world, edit, defaults).await;
        let is_held_up = matches!(forecast.action, Action::Wait | Action::Refuse);
        for gap in world.gaps().iter().cloned() {
            match gap {
                Gap::Check(what) => forecast.notes.push(format!("It could not be checked from here {what}.")),
                // The operator gets no answer either.
                Gap::Flink(_) if !has_presumed => {}
                Gap::Read(why) | Gap::Flink(why) if is_held_up => {
                    (forecast.action, forecast.reason) = (Action::Unknown, Some(why));
                }
                Gap::Read(why) | Gap::Flink(why) => {
                    forecast.notes.push(format!("This goes by the stored status, since a read failed: {why}"));
                }
            }
        }
        forecast.notes.dedup_by(|next, first| next.split(':').next() == first.split(':').next());
        forecast
    }
}

/// Also says whether the status had to stand in for Flink.
async fn rehearse(world: &mut (impl World + Send), edit: Edit<'_>, defaults: &Defaults) -> (Forecast, bool) {
    let mut rehearsal = Rehearsal::new(world, edit.companions);
    let mut resource = edit.new.clone();
    let hold_up = run(&mut rehearsal, edit, &mut resource, defaults).await;

    if let Some(Climax::SideEdit { name, patch }) = rehearsal.climax.clone() {
        let side = rehearsal.deployment(&resource, name).await;
        if let Some((old, new)) = side.and_then(|side| patched(&side, patch).map(|new| (side, new))) {
            return Box::pin(rehearse(world, Edit { old: Some(&old), new: &new, companions: &[] }, defaults)).await;
        }
    }
    let forecast = match hold_up {
        Some((action, reason)) => {
            // The user is not asked again when the wait is over, so the warning has to come now.
            let drops_state = match edit.old.filter(|_| action == Action::Wait && is_reset(edit)) {
                Some(old) => rehearsal.stake(old, defaults).await != Stake::Nothing,
                None => false,
            };
            Forecast { action, drops_state, reason: Some(reason), ..Forecast::default() }
        }
        None => account(&mut rehearsal, edit, &resource, defaults).await,
    };
    (forecast, rehearsal.has_presumed)
}

/// Reconciles the resource until nothing is left to do, or returns what blocks the edit.
async fn run(
    rehearsal: &mut Rehearsal<'_, impl World + Send>,
    edit: Edit<'_>,
    resource: &mut AnyResource,
    defaults: &Defaults,
) -> Option<(Action, String)> {
    let mut memory = Memory::for_forecast();
    loop {
        let outcome = driver::reconcile(rehearsal, resource, defaults, &mut memory).await;
        if let Some(problem) = refusal(edit, resource) {
            return Some((Action::Refuse, problem));
        }
        let (standing, reason) = match outcome {
            _ if rehearsal.climax.is_some() => return None,
            Outcome::Reconciled { standing, reason, .. } => (standing, reason),
            Outcome::Failed(why) => return Some((Action::Unknown, why)),
            Outcome::Gone => return None,
        };
        let is_pending = match resource.common_status() {
            Some(status) => {
                use LifecycleState::{Deleting, RollingBack, Upgrading};
                matches!(status.lifecycle_state, Upgrading | RollingBack | Deleting)
                    || rehearsal.has_seen_edit && !is_recorded(edit.new, resource)
            }
            None => edit.old.is_none_or(|old| old.metadata().generation != resource.metadata().generation),
        };
        match standing {
            _ if !is_pending => return None,
            Standing::Settled => return None,
            // Any wait counts as stalled in the end, and can still pass by itself.
            Standing::Stalled if rehearsal.stop.is_none() && !rehearsal.lead.is_zero() => {
                return Some((Action::Wait, reason));
            }
            Standing::Stalled => return Some((Action::Refuse, reason)),
            _ if rehearsal.lead >= PATIENCE => return Some((Action::Wait, reason)),
            _ => rehearsal.lead += STRIDE,
        }
    }
}

/// The planner goes on with the old spec when the new one is invalid, and gives a snapshot up.
fn refusal(edit: Edit<'_>, resource: &AnyResource) -> Option<String> {
    if let AnyResource::Snapshot(snapshot) = resource {
        let has_failed =
            |state| edit.old.is_none() && matches!(state, SnapshotState::Abandoned | SnapshotState::Failed);
        let status = snapshot.stored_status().filter(|status| has_failed(status.state))?;
        return Some(StatusError::parse(status.error.as_deref()?).message);
    }
    let error = StatusError::parse(resource.common_status()?.error.as_deref()?);
    (error.error_type == ErrorType::Validation.as_str()).then_some(error.message)
}

fn is_recorded(before: &AnyResource, after: &AnyResource) -> bool {
    let time = |it: &AnyResource| it.common_status().map_or(0, |it| it.reconciliation_status.reconciliation_timestamp);
    time(before) != time(after)
}

fn patched(side: &AnyResource, patch: serde_json::Value) -> Option<AnyResource> {
    let AnyResource::Deployment(mut side) = side.clone() else { return None };
    let mut spec = serde_json::json!(side.spec.as_ref().ok()?);
    drey_api::json::merge(&mut spec, patch);
    side.spec = Ok(DeploymentSpec::deserialize(spec).ok()?);
    side.metadata.generation += 1;
    Some(AnyResource::Deployment(side))
}

/// `after` is the resource as the rehearsal has left it.
async fn account(
    rehearsal: &mut Rehearsal<'_, impl World + Send>,
    edit: Edit<'_>,
    after: &AnyResource,
    defaults: &Defaults,
) -> Forecast {
    let (action, path) = what_happened(rehearsal.climax.clone(), edit, after);
    let moves_state = !matches!(action, Action::None | Action::Rescale | Action::Snapshot);
    let mut forecast = Forecast { action, ..Forecast::default() };
    if !moves_state {
        return forecast;
    }
    (forecast.stop, forecast.start) = (rehearsal.stop.clone(), rehearsal.start.clone());
    if edit.new.job_spec().is_none() {
        if let Some(old) = edit.old.filter(|_| action == Action::Restart) {
            forecast.drops_state = rehearsal.forgets_jobs(old, edit.new, defaults).await;
        }
        return forecast;
    }

    let stake = match edit.old {
        Some(old) => rehearsal.stake(old, defaults).await,
        None => Stake::Nothing,
    };
    let newest = if let Stake::Held { newest } = &stake { newest.clone() } else { None };
    let is_reset = is_reset(edit) || action == Action::Delete;
    let restore = match path.as_deref() {
        None => Restore::Nothing,
        Some(NEW_SAVEPOINT) => Restore::NewSavepoint,
        Some(JobStatus::LAST_STATE_MARKER) => Restore::LastCheckpoint { newest },
        Some(_) if forecast.stop == Some(Stop::Cancel) && !is_reset => Restore::LastCheckpoint { newest: path },
        Some(path) => Restore::Path { path: path.into() },
    };
    forecast.drops_state = is_reset
        && match (&restore, &stake) {
            (_, Stake::Nothing) | (Restore::NewSavepoint | Restore::LastCheckpoint { .. }, _) => false,
            (Restore::Path { path }, Stake::At(held)) => path != held,
            _ => true,
        };
    forecast.restore = Some(restore);
    forecast
}

/// The action, and the path that the next run gets.
fn what_happened(climax: Option<Climax>, edit: Edit<'_>, after: &AnyResource) -> (Action, Option<String>) {
    let is_suspended =
        |it: &AnyResource| it.common_status().is_some_and(|it| it.lifecycle_state == LifecycleState::Suspended);
    let was_suspended = is_suspended(edit.new);
    let from_template = || {
        let initial = edit.new.job_spec()?.initial_savepoint().map(str::to_owned);
        initial.or_else(|| edit.new.own_config().get(&keys::RESTORE_PATH))
    };
    let kept = || match after.record().and_then(|record| record.spec.job) {
        Some(job) if job.upgrade_mode == UpgradeMode::LastState => Some(JobStatus::LAST_STATE_MARKER.into()),
        Some(_) => after.common_status()?.job_status.restore_path().map(str::to_owned),
        None => from_template(),
    };
    match climax {
        Some(Climax::Launch { restore }) if was_suspended => (Action::Resume, restore),
        Some(Climax::Launch { restore }) if edit.new.record().is_none() => (Action::Create, restore),
        Some(Climax::Launch { restore }) => (Action::Restart, restore),
        Some(Climax::Transition { restore }) => {
            (if edit.old.is_some() { Action::Transition } else { Action::Create }, restore.or_else(from_template))
        }
        Some(Climax::Rescale) => (Action::Rescale, None),
        Some(Climax::Snapshot) => (Action::Snapshot, None),
        Some(Climax::Release) => (Action::Delete, kept()),
        Some(Climax::SideEdit { .. }) => (Action::Unknown, None),
        None if edit.old.is_none() && after.kind() == Kind::Snapshot => (Action::Create, None),
        None if edit.old.is_none() => (Action::StaySuspended, from_template()),
        None if !is_recorded(edit.new, after) => (Action::None, None),
        None if is_suspended(after) => (if was_suspended { Action::StaySuspended } else { Action::Suspend }, kept()),
        None if after.record().is_some_and(|record| record.intents.rescale) => (Action::Rescale, None),
        None => (Action::None, None),
    }
}

/// Whether the spec asks for a start from nothing, or from a path of its own.
fn is_reset(edit: Edit<'_>) -> bool {
    let Some(job) = edit.new.job_spec() else { return false };
    let consumed = match edit.new.record() {
        Some(record) => record.spec.job.and_then(|job| job.savepoint_redeploy_nonce),
        None => edit.old.and_then(|old| old.job_spec()?.savepoint_redeploy_nonce),
    };
    job.upgrade_mode == UpgradeMode::Stateless
        || job.savepoint_redeploy_nonce.is_some_and(|nonce| Some(nonce) != consumed)
}

#[cfg(test)]
mod tests;
