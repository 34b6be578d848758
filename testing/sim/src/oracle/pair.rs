//! The rules of a blue/green deployment. Each side also meets every rule of a job.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::spec::{DeploymentSpec, DesiredState, JobSpec, UpgradeMode};
use drey_api::status::{BlueGreenState, BlueGreenStatus, JobState};
use drey_api::{FlinkBlueGreenDeployment, FlinkDeployment, Kind};
use drey_core::{AnyResource, Effect, Target};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::request::essence_of;
use super::{History, Rule};
use crate::faults::Incident;
use crate::flink::{Happening, SavepointLuck};
use crate::kube::Weather;
use crate::settle::Ending;
use crate::simulation::Simulation;
use crate::user::{Edit, SAVEPOINT_ON_DELETION, SIDES};

#[derive(Default)]
pub(crate) struct Pair {
    /// Only its specs are followed.
    pub(super) parent: History,
    /// Something other than Drey may have stopped a job, or the user has asked for that.
    is_disturbed: bool,
    /// A side has been seen to run its current spec, so from then on one has to.
    is_serving: bool,
    /// By the side's uid: the code of its runs that have completed a checkpoint.
    checkpointed: BTreeSet<(String, String)>,
    /// By the uid of a side that has not run yet: what it was told to start from.
    told: BTreeMap<String, Option<String>>,
    /// The savepoints since the last hand-over began, and the side that took each.
    fresh: BTreeMap<String, String>,
}

impl Pair {
    pub(crate) fn undergo(&mut self, incident: Incident) {
        let savepoints_fail = Weather { savepoints: SavepointLuck::Fail, ..Weather::default() };
        self.is_disturbed |= match incident {
            Incident::Edit(edit) => edit == Edit::Suspend,
            Incident::Weather(weather) => ![Weather::default(), savepoints_fail].contains(&weather),
            Incident::Create | Incident::OperatorIsDown(_) | Incident::RequestSavepoint => false,
            _ => true,
        };
    }
}

/// The side that serves in `state`, or that did when it began.
fn serving(state: Option<BlueGreenState>) -> Option<&'static str> {
    use BlueGreenState as State;
    match state? {
        State::InitializingBlue => None,
        State::ActiveBlue | State::SavepointingBlue | State::TransitioningToGreen => Some(SIDES[0]),
        State::ActiveGreen | State::SavepointingGreen | State::TransitioningToBlue => Some(SIDES[1]),
    }
}

fn other(side: &str) -> &'static str {
    SIDES[usize::from(side == SIDES[0])]
}

fn status_of(resource: &AnyResource) -> Option<&BlueGreenStatus> {
    if let AnyResource::BlueGreen(pair) = resource { pair.stored_status() } else { None }
}

fn is_ready(side: &FlinkDeployment) -> bool {
    let ready = side.stored_status().and_then(|status| status.condition("Ready"));
    ready.is_some_and(|ready| ready.holds() && ready.observed_generation == Some(side.metadata.generation))
}

fn has_run(side: &FlinkDeployment) -> bool {
    side.stored_status().is_some_and(|status| status.common.reconciliation_status.last_stable_spec.is_some())
}

impl Simulation {
    fn side(&self, name: &str) -> Option<&FlinkDeployment> {
        if let AnyResource::Deployment(side) = self.resources.get(Kind::Deployment, name)? { Some(side) } else { None }
    }

    /// The code of the job that truly runs on a side.
    fn running_code(&self, side: &str) -> Option<&str> {
        Some(&self.sites.get(side).live_jobs().find(|job| job.state == JobState::Running)?.program.code)
    }

    pub(super) fn check_one_side_runs(&mut self) {
        let is_served = |name: &str| self.side(name).is_some_and(is_ready) && self.running_code(name).is_some();
        let (is_served, runs) =
            (SIDES.into_iter().any(is_served), SIDES.iter().any(|name| self.running_code(name).is_some()));
        let pair = &mut self.oracle.pair;
        pair.is_serving |= is_served;
        let may_be_down = !pair.is_serving || pair.is_disturbed;
        self.oracle.require(runs || may_be_down, Rule::OneSideRuns, || "both sides are down".into());
    }

    pub(super) fn check_happening_on_side(&mut self, name: &str, happening: &Happening) {
        let uid = self.side(name).map(|side| side.metadata.uid.clone()).unwrap_or_default();
        match happening {
            Happening::Started { restored, .. } => {
                let path = restored.as_ref().and_then(|snapshot| snapshot.path.clone());
                let told = self.oracle.pair.told.remove(&uid);
                self.oracle.require(told.as_ref().is_none_or(|told| *told == path), Rule::FreshHandOver, || {
                    format!("{name} started from {path:?}, and not from {told:?}")
                });
            }
            Happening::Committed(_) => {
                let code = self.running_code(name).unwrap_or_default().to_owned();
                self.oracle.pair.checkpointed.insert((uid, code));
            }
            Happening::Saved(savepoint) => {
                self.oracle.pair.fresh.extend(savepoint.path.clone().map(|path| (path, name.into())))
            }
            Happening::Ended { .. } => {}
        }
    }

    pub(super) fn check_pair_status(&mut self, before: &AnyResource, new: &BlueGreenStatus) {
        let old = status_of(before).cloned().unwrap_or_default();
        if new.savepoint_trigger_id.is_some() && new.savepoint_trigger_id != old.savepoint_trigger_id {
            self.oracle.pair.fresh.clear();
        }
        let (Some(from), Some(to)) = (serving(old.blue_green_state), serving(new.blue_green_state)) else { return };
        let is_serving =
            self.running_code(from).is_some() && self.side(from).is_some_and(|side| !side.metadata.is_deleting());
        if from == to || !is_serving || self.oracle.pair.is_disturbed {
            return;
        }
        // This write is the point of no return.
        let wanted = self
            .side(to)
            .and_then(|side| Some((side.metadata.uid.clone(), essence_of(side.spec.as_ref().ok()?)?.code.to_string())));
        let is_proved = wanted
            .is_some_and(|run| self.running_code(to) == Some(&run.1) && self.oracle.pair.checkpointed.contains(&run));
        let has_ingress = self.ingress.side() == Some(to);
        self.oracle.require(is_proved && has_ingress, Rule::NewSideIsProved, || {
            format!("{to} takes over; it has run and checkpointed: {is_proved}; it has the Ingress: {has_ingress}")
        });
    }

    pub(crate) fn check_pair_intent(&mut self, parent: &AnyResource, effect: &Effect) {
        let status = status_of(parent).cloned().unwrap_or_default();
        match effect {
            Effect::Delete { target, .. } if target.kind == ObjectKind::Flink(Kind::Deployment) => {
                let serves = serving(status.blue_green_state) == Some(&target.name);
                self.oracle.require(!serves, Rule::ServingSideIsUntouched, || format!("{} is deleted", target.name));
            }
            Effect::Patch { target, change, .. } => self.check_edit_of_side(&status, target, &change.merge_patch()),
            _ => {}
        }
    }

    fn check_edit_of_side(&mut self, status: &BlueGreenStatus, target: &Target, change: &Value) {
        let Some(side) = self.side(&target.name).filter(|_| self.resources.find(target).is_ok()) else { return };
        let (old, mut new) = (side.spec.clone().unwrap_or_default(), json!(side.spec.as_ref().ok()));
        drey_api::json::merge(&mut new, change["spec"].clone());
        let new: DeploymentSpec = serde_json::from_value(new).expect("the operator writes valid specs");
        let (uid, is_restarted) = (side.metadata.uid.clone(), has_run(side) && essence_of(&old) != essence_of(&new));
        let is_staged =
            side.stored_status().is_none_or(|it| it.common.reconciliation_status.last_reconciled_spec.is_none());
        let (job, source) = (new.job.unwrap_or_default(), other(&target.name));
        let has_predecessor = self.side(source).is_some_and(|side| has_run(side) && !side.metadata.is_deleting());

        let is_calm = !self.oracle.pair.is_disturbed;
        let (runs, source_runs) = (self.running_code(&target.name).is_some(), self.running_code(source).is_some());
        self.oracle.require(!(is_restarted && runs && is_calm), Rule::ServingSideIsUntouched, || {
            format!("{} is upgraded in place", target.name)
        });
        let start_of = |job: &JobSpec| (job.state, job.initial_savepoint_path.clone());
        if is_staged && old.job.as_ref().map(start_of) == Some(start_of(&job)) {
            // The patch that gave this start has been checked, and the side must still follow it.
            return;
        }
        self.oracle.pair.told.remove(&uid);
        if !is_staged || !has_predecessor || job.state == DesiredState::Suspended {
            return;
        }
        let path = job.initial_savepoint_path;
        let is_fresh =
            path.as_ref().is_some_and(|path| self.oracle.pair.fresh.get(path).is_some_and(|by| by == source));
        let is_asked_for = self.oracle.pair.parent.requests.values().any(|request| {
            request.initial_savepoint == path
                && (request.mode == UpgradeMode::Stateless || request.essence.redeploy_nonce.is_some())
        });
        let is_said = !(is_calm && source_runs)
            && status.error.as_ref().is_some_and(|error| error.contains("could take no savepoint"));
        self.oracle.require(is_fresh || is_asked_for || is_said, Rule::FreshHandOver, || {
            format!("{} is started from {path:?}", target.name)
        });
        self.oracle.pair.told.insert(uid, path);
    }

    /// An ending that the parent's status shows and that is true.
    pub(crate) fn ending_of_pair(&self, pair: &FlinkBlueGreenDeployment) -> Option<Ending> {
        // Its status does not say which generation it describes.
        let is_current = self.operator.has_seen(self.resources.version(), self.now);
        let status = pair.stored_status().filter(|_| is_current && !pair.metadata.is_deleting())?;
        let (essence, is_disturbed) = (&self.wish.essence, self.oracle.pair.is_disturbed);
        let says = |text: &str| {
            status.error.as_ref().is_some_and(|error| error.contains(text)) && self.oracle.seen.has_warning
        };
        let active = [BlueGreenState::ActiveBlue, BlueGreenState::ActiveGreen].contains(&status.blue_green_state?);
        let alone = serving(status.blue_green_state).filter(|side| active && self.side(other(side)).is_none());
        let routed = alone.filter(|side| self.ingress.side() == Some(side));
        let is_down = self.live_jobs().next().is_none();
        match status.job_status.state? {
            _ if self.wish.is_invalid => says("job.parallelism").then_some(Ending::BadSpec),
            _ if says("Manual restore required") || says("is not known") || says("Job Not Found") => {
                is_disturbed.then_some(Ending::ManualRestore)
            }
            _ if says("a new Flink version") || says("cannot be stopped") => is_disturbed.then_some(Ending::MustUndo),
            JobState::Suspended => (essence.state == DesiredState::Suspended && is_down).then_some(Ending::Suspended),
            _ if essence.state == DesiredState::Suspended => None,
            JobState::Failing if says("was aborted") => {
                routed.filter(|_| is_disturbed || essence.flaw.is_some()).map(|_| Ending::BadSpec)
            }
            _ if says("could not be pulled") => {
                alone.filter(|_| essence.flaw.is_some() && !is_down).map(|_| Ending::KeptRunning)
            }
            _ if says("last stable") => {
                alone.filter(|_| is_disturbed || essence.flaw.is_some()).map(|_| Ending::RolledBack)
            }
            _ if essence.flaw.is_some() => (says("") && is_down).then_some(Ending::BadSpec),
            JobState::Running if status.error.is_none() => {
                (self.running_code(routed?)? == essence.code.to_string()).then_some(Ending::Running)
            }
            JobState::Finished => (is_disturbed && is_down).then_some(Ending::Finished),
            JobState::Failed | JobState::Failing => (says("") && is_down).then_some(Ending::Failed),
            _ => None,
        }
    }

    /// What a user does with a side whose own deletion is blocked, once its parent is gone.
    pub(crate) fn waive_savepoints_of_orphans(&mut self) {
        let parent = self.job_resource().map(|parent| parent.metadata().uid.clone());
        let is_stuck = |side: &FlinkDeployment| {
            side.metadata.owner_references.iter().all(|owner| Some(&owner.uid) != parent.as_ref())
                && side
                    .stored_status()
                    .and_then(|status| status.common.error.as_ref())
                    .is_some_and(|error| error.contains("The deletion waits"))
        };
        let stuck: Vec<_> = SIDES.into_iter().filter(|name| self.side(name).is_some_and(is_stuck)).collect();
        for name in stuck {
            self.resources.update(&(Kind::Deployment, name.into()), |side| {
                if let AnyResource::Deployment(side) = side {
                    side.spec
                        .iter_mut()
                        .for_each(|spec| spec.flink_configuration.set(SAVEPOINT_ON_DELETION.0, "false"));
                    side.metadata.generation += 1;
                }
            });
            self.follow_specs();
        }
    }
}
