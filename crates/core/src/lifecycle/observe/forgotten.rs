//! A session job that its cluster no longer knows. If a search of its storage fails, only the checkpoints
//! that Drey saw are left to go by, and a later one may have replaced them.

use drey_api::{JobId, options};
use drey_flink::rest::read;

use crate::diff::Comparable;
use crate::ledger::SavedState;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Need;
use crate::progress::Trouble;
use crate::{Component, Reason};

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// The path is stored only for a job that may be resumed from it, since that costs a write for each checkpoint.
    pub(crate) fn note_checkpoint(&mut self, run: &Run<Spec>, job: JobId) -> Result<(), Need> {
        if self.placement.is_own() || self.may_drop_state() {
            return Ok(());
        }
        let statistics = self.pass.flink(&run.endpoint, read::checkpoints(job))?;
        if let Some(path) = statistics.ok().and_then(|statistics| statistics.newest_checkpoint()?.path) {
            self.pass.memory.job.last_checkpoint = Some((job, path));
            if self.pass.options.get(&options::RESUME_FORGOTTEN) {
                self.store_last_checkpoint();
            }
        }
        Ok(())
    }

    fn store_last_checkpoint(&mut self) {
        if let Some((_, path)) =
            self.pass.memory.job.last_checkpoint.clone().filter(|(job, _)| Some(*job) == self.job_id())
        {
            self.ledger.store_state(&SavedState::At(path));
        }
    }

    /// Where the job resumes, if the user has asked for that.
    pub(crate) fn resumption_point(&mut self) -> Option<SavedState> {
        self.store_last_checkpoint();
        let state = self.ledger.stored_state();
        (self.pass.options.get(&options::RESUME_FORGOTTEN) && matches!(state, SavedState::At(_))).then_some(state)
    }

    pub(crate) fn forgotten(&mut self, search: Option<String>) -> Trouble {
        self.store_last_checkpoint();
        let known = match self.ledger.stored_state() {
            SavedState::At(path) => format!(
                " Its last known state is {path}; set `{}` to resume from there.",
                options::RESUME_FORGOTTEN.key()
            ),
            _ => String::new(),
        };
        self.manual_restore(
            Reason::JobForgotten,
            &format!("Job Not Found: the session cluster has forgotten the job.{known}"),
            search,
        )
        .of(Component::Job)
    }
}
