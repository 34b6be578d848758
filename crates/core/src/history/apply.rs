//! Applies an update to a history.

use serde_json::Value;

use super::run::{Cause, End, Run, State, Warning};
use super::spec::release_of;
use super::stored::History;
use super::update::{News, SeenRun, Sighting, Stage, Update};
use crate::{Component, Event, Reason};

const WARNINGS_PER_RUN: usize = 3;
const DRAINS_PER_RUN: usize = 3;

impl History {
    /// Returns a Warning if a new resource has started empty, although an earlier one of its name has left state.
    pub fn apply(&mut self, update: &Update) -> Option<Event> {
        if !self.counts_for(update.uid()) {
            *self = Self::default();
        }
        let mut event = None;
        match &update.news {
            News::Statuses(sightings) => {
                for sighting in sightings {
                    event = self.note_status(update, sighting).or(event);
                }
            }
            News::Warning(warning) => self.note_warning(update, warning),
        }
        self.trim(update.max_runs);
        event
    }

    fn last_run_of(&mut self, update: &Update) -> Option<&mut Run> {
        self.runs.iter_mut().rfind(|run| run.uid == update.uid() && run.side == update.side)
    }

    /// A job that fails in a loop keeps one entry for each reason.
    fn note_warning(&mut self, update: &Update, warning: &Warning) {
        let Some(Run { warnings, .. }) = self.last_run_of(update) else { return };
        if warnings.iter().any(|it| it.reason == warning.reason && it.message == warning.message) {
            return;
        }
        warnings.retain(|it| it.reason != warning.reason);
        warnings.push(warning.clone());
        warnings.drain(..warnings.len().saturating_sub(WARNINGS_PER_RUN));
    }

    fn note_status(&mut self, update: &Update, sighting: &Sighting) -> Option<Event> {
        // The garbage collector has taken the history, or is about to.
        if sighting.is_deleting && !sighting.keeps_state && self.runs.is_empty() {
            return None;
        }
        let event = self.note_stage(update, &sighting.stage);
        // A side that has been replaced gives up its own savepoint, and says nothing of the job's.
        if self.runs.last().is_some_and(|run| run.side == update.side) {
            self.owner = (!sighting.keeps_state).then(|| update.owner.clone());
        }
        event
    }

    fn note_stage(&mut self, update: &Update, stage: &Stage) -> Option<Event> {
        match stage {
            Stage::Run(seen) => {
                let is_known = self.last_run_of(update).is_some_and(|run| run.started == seen.started);
                let event = if is_known { None } else { self.add_run(update, seen) };
                self.last_run_of(update)?.note(update, seen);
                event
            }
            Stage::BetweenRuns { since, state, has_failed, is_suspended } => {
                let run = self.last_run_of(update)?;
                run.stopped.get_or_insert(*since);
                run.end = Some(if *has_failed { End::Failed } else { run.end.unwrap_or(End::Removed) });
                run.was_suspended |= is_suspended;
                run.state.learn(state);
                None
            }
        }
    }

    fn add_run(&mut self, update: &Update, seen: &SeenRun) -> Option<Event> {
        let kept = self.state_of_an_earlier_resource(update.uid()).filter(|_| seen.is_first);
        let event = kept.filter(|_| seen.restored == State::Empty).map(|path| {
            let message = format!(
                "The job has started with no state, although a deleted resource of this name has left its state at \
                 {path}. To go on from there, run `drey restore` with that path."
            );
            Event::warning(Component::Job, Reason::KeptStateUnused, message)
        });
        let number = self.runs.last().map_or(0, |run| run.number).saturating_add(1);
        let previous = self.runs.last_mut().filter(|run| run.uid == update.uid());
        let cause = match previous {
            Some(previous) => {
                let cause = cause_after(previous, seen);
                if cause != Cause::Restore && seen.restored.path().is_some() && update.side.is_none() {
                    previous.state.learn(&seen.restored);
                }
                cause
            }
            None if seen.is_first => Cause::Creation,
            None => Cause::Unknown,
        };
        self.runs.push(Run {
            number,
            uid: update.uid().into(),
            side: update.side.clone(),
            cause,
            // A side is written by the operator, and an edit that waits is not this run's.
            changed_by: update
                .changed_by
                .clone()
                .filter(|_| cause.is_an_edit() && update.side.is_none() && seen.generation.is_some()),
            overrides: seen.overrides.clone(),
            started: seen.started,
            ..Run::default()
        });
        event
    }
}

fn cause_after(previous: &Run, seen: &SeenRun) -> Cause {
    let specs: Option<(Value, Value)> =
        previous.spec().zip(seen.spec.as_ref().and_then(|json| serde_json::from_str(json).ok()));
    let has_new = |nonce: &str| {
        let is_new = |(old, new): &(Value, Value)| new.pointer(nonce).is_some_and(|it| old.pointer(nonce) != Some(it));
        specs.as_ref().is_some_and(is_new)
    };
    let has_new_release = specs.clone().is_some_and(|(old, new)| release_of(old) != release_of(new));
    match seen.generation {
        None if seen.is_rolled_back && has_new_release => Cause::Rollback,
        _ if has_new("/job/savepointRedeployNonce") => Cause::Restore,
        _ if previous.was_suspended => Cause::Resume,
        Some(_) if has_new_release => Cause::Edit,
        _ if has_new("/restartNonce") => Cause::Restart,
        // The edit has changed only a secret, or a spec that is too large to keep.
        Some(generation) if generation > previous.generation => Cause::Edit,
        _ if seen.overrides != previous.overrides => Cause::Autoscaler,
        // The resource has been edited again since the edit that led to this run.
        None if has_new_release && seen.overrides.is_none() => Cause::Edit,
        _ if previous.end == Some(End::Failed) => Cause::Failure,
        _ if seen.drain.is_some() => Cause::Drain,
        _ => Cause::Recovery,
    }
}

impl Run {
    fn note(&mut self, update: &Update, seen: &SeenRun) {
        if seen.generation.is_some() || self.spec.is_none() {
            (self.spec, self.image) = (seen.spec.clone(), seen.image.clone());
        }
        if let Some(generation) = seen.generation {
            (self.generation, self.overrides) = (generation, seen.overrides.clone());
        }
        self.job_id = seen.job_id.or(self.job_id);
        self.restored.learn(&seen.restored);
        self.running_since = self.running_since.or(seen.running_since);
        // A stop whose savepoint fails is taken back.
        self.end = seen.end.map(|(end, _)| end);
        self.stopped = seen.end.map(|(_, since)| since.or(self.stopped).unwrap_or(update.time));
        self.state.learn(&seen.state);
        if let Some(drain) = seen.drain.as_ref().filter(|it| !self.drains.contains(it)) {
            self.drains.push(drain.clone());
            self.drains.drain(..self.drains.len().saturating_sub(DRAINS_PER_RUN));
        }
    }
}

impl State {
    /// What was learnt first stays, since later statuses have newer checkpoints or another run's path in that place.
    fn learn(&mut self, seen: &Self) {
        if *self == Self::Unknown {
            self.clone_from(seen);
        }
    }
}
