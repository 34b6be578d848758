//! Says which state an edit would get, for the trial that `deployment/trial.rs` runs before the edit is taken.

use drey_api::JobId;
use drey_api::config::Config;
use drey_api::spec::DesiredState;
use drey_flink::cluster::StateSource;
use drey_flink::keys;

use super::goal::{Goal, Keep};
use super::placement::{Inheritance, Run, Stake};
use super::reconciler::{Reconciler, wanted_state};
use super::states::redeploy_path;
use crate::diff::{Comparable, Diff};
use crate::ledger::{Restore, SavedState, path_of};
use crate::pass::Flow;
use crate::progress::Progress;

pub(crate) fn checkpoint_directory(config: &Config, job: JobId) -> Option<String> {
    Some(format!("{}/{job}", config.get(&keys::CHECKPOINT_DIR)?.trim_end_matches('/')))
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// Why the edit of a run waits for its trial, or is held by it.
    pub(super) fn try_edit_of_run(
        &mut self,
        run: &Run<Spec>,
        edit: &Goal<Spec>,
        stake: Stake,
    ) -> Flow<Option<Progress>> {
        let origin = self.ledger.initial_state();
        let inheritance = match &edit.keep {
            Keep::Reset(path) => path.clone().map_or(Inheritance::Nothing, Inheritance::Chosen),
            _ if origin == SavedState::Empty && !self.ledger.has_run_its_spec() => Inheritance::Nothing,
            _ => self.own_state(self.checkpoints_of_job(&run.config), &origin),
        };
        self.try_edit(&edit.spec, &inheritance, stake)
    }

    /// The same, while no job runs and the next would get `restore`.
    pub(super) fn try_edit_between_runs(
        &mut self,
        next: &Spec,
        diff: &Diff,
        restore: &Restore,
    ) -> Flow<Option<Progress>> {
        let inheritance = match (redeploy_path(next, diff), restore) {
            (Some(path), _) => Inheritance::Chosen(path.into()),
            // A job that stays suspended keeps its state, and may be resumed in another mode.
            _ if self.may_drop_state() && wanted_state(next) == DesiredState::Running => Inheritance::Nothing,
            (None, Restore::Direct(SavedState::Empty)) => Inheritance::Nothing,
            (None, Restore::Direct(state)) => self.own_state(None, state),
            (None, Restore::HaMetadata { otherwise }) => {
                self.own_state(self.checkpoints_of_job(&self.placement.config(self.pass, next)), otherwise)
            }
        };
        self.try_edit(next, &inheritance, Stake::State)
    }

    /// The directory in which the current or the last job has its checkpoints.
    pub(super) fn checkpoints_of_job(&self, config: &Config) -> Option<String> {
        checkpoint_directory(config, self.job_id()?)
    }

    /// The stable spec has made the state, since no later one was seen to run.
    fn own_state(&self, checkpoints: Option<String>, snapshot: &SavedState) -> Inheritance<Spec> {
        let source = StateSource { checkpoints, snapshot: path_of(snapshot) };
        self.ledger.stable_spec().map_or(Inheritance::Nothing, |spec| Inheritance::Own(Box::new(spec), source))
    }

    fn try_edit(&mut self, next: &Spec, inheritance: &Inheritance<Spec>, stake: Stake) -> Flow<Option<Progress>> {
        self.placement.own().map_or(Ok(None), |cluster| cluster.try_edit(self.pass, next, inheritance, stake))
    }
}
