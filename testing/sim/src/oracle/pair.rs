//! The rules of a blue/green deployment. Each side also meets every rule of a job.
//!
//! Faults may stop both sides. The operator never may: each of its writes and effects is checked
//! against what truly runs before and after it.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::spec::{DeploymentSpec, DesiredState, JobSpec, UpgradeMode};
use drey_api::status::{BlueGreenState, BlueGreenStatus, JobState, ReconciliationState, StatusError};
use drey_api::{FlinkBlueGreenDeployment, FlinkDeployment, Kind, Time};
use drey_core::facts::Activity;
use drey_core::{AnyResource, Effect, Reason, Target};
use drey_flink::ObjectKind;
use drey_flink::rest::Command;
use serde_json::{Value, json};

use super::request::essence_of;
use super::{History, Rule, record};
use crate::ending::Ending;
use crate::flink::{Happening, JobManager, SavepointLuck};
use crate::kube::Weather;
use crate::simulation::Simulation;
use crate::user::{Essence, SAVEPOINT_ON_DELETION, SIDES, SQL};

#[derive(Default)]
pub(crate) struct Pair {
    /// Only its specs are followed.
    pub(crate) parent: History,
    /// The reasons of the operator's last step for the parent.
    pub(crate) causes: Vec<Reason>,
    /// By the index of the side.
    sides: [SideHistory; 2],
    /// By the side's uid: the code of its runs that have completed a checkpoint.
    checkpointed: BTreeSet<(String, String)>,
    /// By the uid of a side that has not run yet: what it was told to start from.
    told: BTreeMap<String, Option<String>>,
    /// The savepoints since the last hand-over began, and the side that took each.
    fresh: BTreeMap<String, String>,
    /// The last state of a side that did not run, if the current transition starts from it.
    fallback: Option<String>,
}

#[derive(Default)]
struct SideHistory {
    /// As of the last check.
    runs: bool,
    /// When `runs` last changed, other than by a request of the operator's.
    changed_at: Option<Time>,
    /// When the operator last gave the side a spec to start.
    ordered_at: Time,
    /// When a fault last kept the side from running, or from being seen to run.
    hindered_at: Option<Time>,
}

impl SideHistory {
    fn has_changed_since(&self, time: Time) -> bool {
        self.changed_at.is_some_and(|at| at >= time)
    }

    /// Whether a fault explains why the side's last spec did not come up.
    fn was_hindered(&self) -> bool {
        self.hindered_at.is_some_and(|at| at >= self.ordered_at)
    }
}

/// What is true of a side just before a write or an effect.
pub(crate) struct SideBefore {
    runs: bool,
    has_run: bool,
    spec: Option<Essence>,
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

fn has_run(side: &FlinkDeployment) -> bool {
    side.stored_status().is_some_and(|status| status.common.reconciliation_status.last_stable_spec.is_some())
}

fn error_of(side: &FlinkDeployment) -> Option<&str> {
    side.stored_status()?.common.error.as_deref()
}

impl Simulation {
    fn side(&self, name: &str) -> Option<&FlinkDeployment> {
        if let AnyResource::Deployment(side) = self.resources.get(Kind::Deployment, name)? { Some(side) } else { None }
    }

    fn side_history(&self, name: &str) -> &SideHistory {
        &self.oracle.pair.sides[self.sites.index(name)]
    }

    fn job_history(&self, name: &str) -> &History {
        &self.oracle.jobs[self.sites.index(name)]
    }

    /// The code of the job that truly runs on a side.
    fn running_code(&self, side: &str) -> Option<&str> {
        Some(&self.sites.get(side).live_jobs().find(|job| job.state == JobState::Running)?.program.code)
    }

    /// What the side's spec asks for.
    fn essence_of_side(&self, name: &str) -> Option<Essence> {
        let spec = self.side(name)?.spec.as_ref().ok()?;
        Some(Essence { state: spec.job.as_ref()?.state, ..essence_of(spec)? })
    }

    /// Whether the side's job truly runs, and neither the side nor its cluster is being removed or suspended.
    /// Without HA, a terminating pod may run a copy of the job, which its replacement has superseded.
    fn side_runs(&self, name: &str) -> bool {
        let site = self.sites.get(name);
        let is_wanted = |side: &FlinkDeployment| {
            let job = side.spec.as_ref().ok().and_then(|spec| spec.job.as_ref());
            // Without HA, Flink runs a job that has ended again, from an older state, if its JobManager restarts.
            let has_ended = side.stored_status().is_some_and(|status| status.common.job_status.has_ended());
            !side.metadata.is_deleting() && !has_ended && job.is_some_and(|job| job.state == DesiredState::Running)
        };
        let mut jobs = site.process().into_iter().flat_map(JobManager::live_jobs);
        jobs.any(|job| job.state == JobState::Running)
            && site.activity() == Some(Activity::Active)
            && self.side(name).is_some_and(is_wanted)
    }

    /// Whether the side runs, and has no edit that it is about to restart for.
    fn side_keeps_running(&self, name: &str) -> bool {
        let reason = self.side(name).and_then(error_of).and_then(Reason::of_error);
        let holds_its_edit = matches!(reason, Some(Reason::RolledBack | Reason::ImagePullFailed));
        self.side_runs(name) && (holds_its_edit || self.has_rolled_its_spec_back(name) || !self.asks_for_restart(name))
    }

    /// The side's error says so only while its JobManager answers.
    fn has_rolled_its_spec_back(&self, name: &str) -> bool {
        let Some(status) = self.side(name).and_then(FlinkDeployment::stored_status) else { return false };
        let stored = &status.common.reconciliation_status;
        let failed = record(stored.last_reconciled_spec.as_ref()).and_then(|record| essence_of(&record.spec));
        stored.state == ReconciliationState::RolledBack && failed == self.essence_of_side(name)
    }

    /// A nonce that is removed restarts nothing.
    fn asks_for_restart(&self, name: &str) -> bool {
        self.essence_of_side(name).zip(self.job_history(name).last_launched()).is_none_or(|(spec, run)| {
            let restart_nonce = spec.restart_nonce.or(run.restart_nonce);
            Essence { restart_nonce, redeploy_nonce: spec.redeploy_nonce.or(run.redeploy_nonce), ..spec } != run
        })
    }

    /// Whether a side has never run, while the other runs on and so has the newest state.
    pub(crate) fn holds_only_a_copy(&self, name: &str) -> bool {
        SIDES.contains(&name) && !self.job_history(name).has_ever_started() && self.running_code(other(name)).is_some()
    }

    /// After every step of the world.
    pub(super) fn follow_sides(&mut self) {
        let is_calm = Weather { savepoints: SavepointLuck::Good, ..self.weather } == Weather::default();
        for (index, name) in SIDES.into_iter().enumerate() {
            let (runs, job) = (self.side_runs(name), self.job_history(name));
            // A job that ends before it has started was given a bad spec or a bad path, and met no fault.
            let has_started = job.launch.as_ref().is_some_and(|launch| launch.has_started);
            let struck_at = job.damaged_at.max(job.ended_at.filter(|_| has_started));
            let is_hindered = !is_calm || self.has_lost_its_origin(name) || job.has_finished_by_itself;
            let side = &mut self.oracle.pair.sides[index];
            side.hindered_at = side.hindered_at.max(struck_at).max(is_hindered.then_some(self.now));
            if std::mem::replace(&mut side.runs, runs) != runs {
                side.changed_at = Some(self.now);
            }
        }
    }

    /// Whether a side that has yet to start was given a path that somebody else has erased: the user their
    /// own savepoint, or Flink the last checkpoint of a side that has recovered.
    fn has_lost_its_origin(&self, name: &str) -> bool {
        let pair = &self.oracle.pair;
        let path = self.side(name).and_then(|side| pair.told.get(&side.metadata.uid)?.as_ref());
        path.is_some_and(|path| {
            !self.storage.files.contains_key(path)
                && (pair.parent.user_named(path) || pair.fallback.as_ref() == Some(path))
        })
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
            Happening::Ended { .. } | Happening::CleanedUp => {}
        }
    }

    /// `None` unless the run is that of a blue/green deployment.
    pub(crate) fn sides_before(&self) -> Option<[SideBefore; 2]> {
        let before = |name| SideBefore {
            runs: self.side_runs(name),
            has_run: self.side(name).is_some_and(has_run),
            spec: self.essence_of_side(name),
        };
        (self.traits.job_names() == SIDES).then(|| SIDES.map(before))
    }

    /// After a write of `resource`'s status, or after its `effect`. The operator read the world for it from
    /// `decided_at` on.
    pub(crate) fn check_sides(
        &mut self,
        before: &[SideBefore; 2],
        resource: &AnyResource,
        effect: Option<&Effect>,
        decided_at: Time,
    ) {
        let change = || effect.map_or_else(|| "write the status".into(), Effect::to_string);
        let has_served = before.iter().any(|side| side.has_run);
        for (index, name) in SIDES.into_iter().enumerate() {
            let (was, runs, spec) = (&before[index], self.side_runs(name), self.essence_of_side(name));
            let is_given_a_spec = spec.is_some() && spec != was.spec;
            let is_upgraded = runs && is_given_a_spec && self.asks_for_restart(name);
            let is_asked_to_stop = matches!(
                effect,
                Some(Effect::Flink { endpoint, command: Command::Stop { .. } }) if endpoint.cluster == name
            );
            // No spec can come up on a side whose state an earlier fault has taken.
            let is_hindered = is_given_a_spec && self.job(name).needs_a_person();
            let side = &mut self.oracle.pair.sides[index];
            side.runs = runs;
            if is_given_a_spec {
                side.ordered_at = self.now;
                side.hindered_at = side.hindered_at.max(is_hindered.then_some(self.now));
            }
            let was_stopped = was.runs && (!runs || is_upgraded || is_asked_to_stop);
            if !was_stopped || side.has_changed_since(decided_at) || self.is_stop_asked_for(name, resource) {
                continue;
            }
            self.oracle.require(!(is_upgraded && was.has_run), Rule::ServingSideIsUntouched, || {
                format!("{name} runs, and is upgraded in place")
            });
            let is_covered =
                self.side_keeps_running(other(name)) || self.side_history(other(name)).has_changed_since(decided_at);
            self.oracle.require(is_covered || !has_served, Rule::OneSideRuns, || {
                format!("only {name} ran, and the operator chose to {}", change())
            });
        }
    }

    /// Whether the spec of `resource`, which is the parent or the side itself, asks to stop the side's job, or a drain does.
    /// A side gets its spec from the parent, and that change has had a check of its own.
    fn is_stop_asked_for(&self, name: &str, resource: &AnyResource) -> bool {
        let metadata = resource.metadata();
        if metadata.name == name && self.job_history(name).is_drained {
            return true;
        }
        if metadata.name == name {
            let history = self.job_history(name);
            return history.is_edited() || resource.common_status().is_some_and(|it| history.asks_for_retry(it));
        }
        let in_force = self.oracle.pair.parent.requests.range(..=metadata.generation).next_back();
        in_force.is_some_and(|(_, request)| request.essence.state == DesiredState::Suspended)
    }

    pub(crate) fn check_pair_status(&mut self, before: &AnyResource, new: &BlueGreenStatus, decided_at: Time) {
        let old = status_of(before).cloned().unwrap_or_default();
        if new.savepoint_trigger_id.is_some() && new.savepoint_trigger_id != old.savepoint_trigger_id {
            self.oracle.pair.fresh.clear();
        }
        let (Some(from), Some(to)) = (serving(old.blue_green_state), serving(new.blue_green_state)) else { return };
        let was_running = self.side_runs(from) && !self.side_history(from).has_changed_since(decided_at);
        if let Some(path) = drey_core::hand_over_path(new).filter(|_| drey_core::hand_over_path(&old).is_none()) {
            self.check_hand_over(from, path, was_running, decided_at);
        }
        if from != to && was_running && !self.side_history(to).has_changed_since(decided_at) {
            self.check_take_over(to);
        }
    }

    /// A transition begins from `path`. Unless that is a new savepoint, it must be the last state of a
    /// side that does not run.
    fn check_hand_over(&mut self, from: &str, path: String, was_running: bool, decided_at: Time) {
        if self.oracle.pair.fresh.get(&path).is_some_and(|by| by == from) {
            self.oracle.pair.fallback = None;
            return;
        }
        let snapshot = self.storage.files.get(&path);
        let history = self.job_history(from);
        let is_last_state = snapshot.is_some() && history.lineage.is_continued_by(snapshot)
            || history.may_restore(Some(&path))
            || self.side_history(from).has_changed_since(decided_at);
        self.oracle.require(is_last_state && !was_running, Rule::FreshHandOver, || {
            format!("{from} hands over {path}; it runs: {was_running}; that is its last state: {is_last_state}")
        });
        self.oracle.pair.fallback = Some(path);
    }

    /// The write that makes `to` serve in place of a running side is the point of no return.
    fn check_take_over(&mut self, to: &str) {
        let run = self
            .side(to)
            .and_then(|side| Some((side.metadata.uid.clone(), self.essence_of_side(to)?.code.to_string())));
        let is_proved = run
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
            Effect::Patch { target, change, .. } => self.check_start_of_side(&status, target, &change.merge_patch()),
            _ => {}
        }
    }

    fn check_start_of_side(&mut self, status: &BlueGreenStatus, target: &Target, change: &Value) {
        let Some(side) = self.side(&target.name).filter(|_| self.resources.find(target).is_ok()) else { return };
        let (old, mut new) = (side.spec.clone().unwrap_or_default(), json!(side.spec.as_ref().ok()));
        drey_api::json::merge(&mut new, change["spec"].clone());
        let new: DeploymentSpec = serde_json::from_value(new).expect("the operator writes valid specs");
        let uid = side.metadata.uid.clone();
        let is_staged =
            side.stored_status().is_none_or(|it| it.common.reconciliation_status.last_reconciled_spec.is_none());
        let (job, source) = (new.job.unwrap_or_default(), other(&target.name));
        let has_predecessor = self.side(source).is_some_and(|side| has_run(side) && !side.metadata.is_deleting());

        let start_of = |job: &JobSpec| (job.state, job.initial_savepoint_path.clone());
        if is_staged && old.job.as_ref().map(start_of) == Some(start_of(&job)) {
            // The patch that gave this start has been checked, and the side must still follow it.
            return;
        }
        self.oracle.pair.told.remove(&uid);
        if !is_staged || !has_predecessor || job.state == DesiredState::Suspended {
            return;
        }
        let (pair, path) = (&self.oracle.pair, job.initial_savepoint_path);
        let is_fresh = path.as_ref().is_some_and(|path| pair.fresh.get(path).is_some_and(|by| by == source));
        let is_asked_for = pair.parent.requests.values().any(|request| {
            request.initial_savepoint == path
                && (request.mode == UpgradeMode::Stateless || request.essence.redeploy_nonce.is_some())
        });
        let is_reported = |fallback: &String| status.error.as_ref().is_some_and(|error| error.contains(fallback));
        let is_fallback = path == pair.fallback && path.as_ref().is_some_and(is_reported);
        self.oracle.require(is_fresh || is_asked_for || is_fallback, Rule::FreshHandOver, || {
            format!("{} is started from {path:?}", target.name)
        });
        self.oracle.pair.told.insert(uid, path);
    }

    /// The side whose error the parent's status repeats, and the reason of that error.
    fn reported_side(&self, status: &BlueGreenStatus) -> Option<(&'static str, Reason)> {
        let first = serving(status.blue_green_state)?;
        [first, other(first)].into_iter().find_map(|name| {
            let error = self.side(name).and_then(error_of)?;
            let is_repeated = status.error.as_ref()?.contains(StatusError::parse(error).message.trim_end_matches('.'));
            Some((name, Reason::of_error(error).filter(|_| is_repeated)?))
        })
    }

    /// An ending that the parent's status shows and that is true. `is_lost` says of each side whether its
    /// state is truly lost, and `is_unnamed` whether nothing but a search could find it.
    pub(crate) fn ending_of_pair(
        &self,
        pair: &FlinkBlueGreenDeployment,
        is_lost: [bool; 2],
        is_unnamed: [bool; 2],
    ) -> Option<Ending> {
        // Its status does not say which generation it describes.
        let is_current = self.operator.has_seen(self.resources.version(), self.now);
        let status = pair.stored_status().filter(|_| is_current && !pair.metadata.is_deleting())?;
        let essence = &self.wish.essence;
        let has_error = status.error.is_some() && self.oracle.seen.has_warning;
        let says = |reason| has_error && self.oracle.pair.causes.contains(&reason);
        let active = [BlueGreenState::ActiveBlue, BlueGreenState::ActiveGreen].contains(&status.blue_green_state?);
        let alone = serving(status.blue_green_state).filter(|side| active && self.side(other(side)).is_none());
        let routed = alone.filter(|side| self.ingress.side() == Some(side));
        let is_down = self.live_jobs().next().is_none();
        let could_not_come_up = |side| essence.flaw.is_some() || self.side_history(side).was_hindered();
        let is_lost = |side| is_lost[self.sites.index(side)];
        match (status.job_status.state?, self.reported_side(status).filter(|_| has_error)) {
            _ if self.wish.is_invalid => says(Reason::ValidationError).then_some(Ending::BadSpec),
            (_, Some((side, Reason::StateUnreachable | Reason::RestoreFailed))) => {
                is_lost(side).then_some(Ending::ManualRestore)
            }
            (_, Some((side, Reason::UpgradeWaiting | Reason::Missing | Reason::CheckpointNotFound)))
                if is_lost(side) =>
            {
                Some(Ending::ManualRestore)
            }
            (_, Some((side, Reason::Missing))) if is_down && is_unnamed[self.sites.index(side)] => {
                Some(Ending::MustRestart)
            }
            (_, Some((_, Reason::SearchingStorage))) => None,
            // After an abort, the side has an earlier spec than the template.
            (_, Some((side, Reason::SearchBlocked))) if is_down => Ending::of_blocked_search(
                &self.essence_of_side(side).filter(|_| essence.flaw.is_some())?,
                is_lost(side),
            ),
            (_, Some((side, Reason::UpgradeWaiting))) if self.job_history(side).last_launch_cannot_start() => {
                Some(Ending::MustUndo)
            }
            (_, Some((_, Reason::UpgradeFailed | Reason::ValidationError))) => is_down.then_some(Ending::MustUndo),
            (_, side)
                if self.traits.has(SQL)
                    && (says(Reason::ReleaseRefused) || matches!(side, Some((_, Reason::ReleaseRefused)))) =>
            {
                let ending = if is_down { Ending::BadSpec } else { Ending::KeptRunning };
                let side = side.map(|(side, _)| side).or(alone)?;
                self.has_doubtful_script(self.job_history(side).last_launched()).then_some(ending)
            }
            (JobState::Suspended, _) => {
                (essence.state == DesiredState::Suspended && is_down).then_some(Ending::Suspended)
            }
            _ if essence.state == DesiredState::Suspended => None,
            (JobState::Failing, _) if says(Reason::TransitionAborted) => {
                could_not_come_up(other(routed?)).then_some(Ending::BadSpec)
            }
            (_, Some((_, Reason::ImagePullFailed | Reason::ReleaseRefused))) => {
                (alone.is_some() && essence.flaw.is_some() && !is_down).then_some(Ending::KeptRunning)
            }
            (_, Some((_, Reason::RolledBack))) => could_not_come_up(alone?).then_some(Ending::RolledBack),
            _ if essence.flaw.is_some() => (has_error && is_down).then_some(Ending::BadSpec),
            (JobState::Running, _) if status.error.is_none() => {
                (self.running_code(routed?)? == essence.code.to_string()).then_some(Ending::Running)
            }
            (JobState::Finished, _) => {
                (self.job_history(alone?).has_finished_by_itself && is_down).then_some(Ending::Finished)
            }
            (JobState::Failed | JobState::Failing, _) => (has_error && is_down).then_some(Ending::Failed),
            _ => None,
        }
    }

    /// What a user does with a side whose own deletion is blocked, once its parent is gone.
    pub(crate) fn waive_savepoints_of_orphans(&mut self) {
        let parent = self.job_resource().map(|parent| parent.metadata().uid.clone());
        let is_stuck = |side: &FlinkDeployment| {
            side.metadata.owner_references.iter().all(|owner| Some(&owner.uid) != parent.as_ref())
                && error_of(side).and_then(Reason::of_error) == Some(Reason::DeletionBlocked)
        };
        let stuck: Vec<_> = SIDES.into_iter().filter(|name| self.side(name).is_some_and(is_stuck)).collect();
        for name in stuck {
            self.resources.update(&(Kind::Deployment, name.into()), |side| {
                if let AnyResource::Deployment(side) = side
                    && let Ok(spec) = &mut side.spec
                {
                    spec.flink_configuration.set(SAVEPOINT_ON_DELETION.0, "false");
                    side.metadata.generation += 1;
                }
            });
            self.follow_specs();
        }
    }
}
