//! A checkpoint just before a stop that takes no savepoint, so that the next run replays less.
//! Nothing rests on it: if it fails or takes too long, the stop goes ahead.

use drey_api::status::CheckpointType;
use drey_api::{Digest, FlinkVersion, JobId, TriggerId, options};
use drey_flink::rest::{CheckpointSettings, Command, JobOverview, read};

use crate::Reason;
use crate::diff::Comparable;
use crate::lifecycle::goal::{Cause, Goal, Keep};
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Flow, Receipt};
use crate::progress::{Activity, Pace, Progress};

const REASON: Reason = Reason::Checkpointing;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// `None` once the stop may go ahead.
    pub(super) fn take_last_checkpoint(
        &mut self,
        run: &Run<Spec>,
        goal: &Goal<Spec>,
        job: &JobOverview,
    ) -> Flow<Option<Progress>> {
        let deadline = self.pass.waiting_since(REASON) + self.pass.options.get(&options::LAST_CHECKPOINT_TIMEOUT);
        let is_wanted = matches!(goal.cause, Cause::Edit | Cause::ClusterEdit | Cause::Move)
            && goal.keep == Keep::LastState
            && run.version >= FlinkVersion::V1_17;
        let takes_checkpoints = |settings: CheckpointSettings| settings.are_periodic();
        if !is_wanted
            || self.pass.timer_expired(deadline)
            || !self.pass.flink(&run.endpoint, read::checkpoint_settings(job.jid))?.is_ok_and(takes_checkpoints)
        {
            return Ok(None);
        }
        // A restart through HA keeps the job's id, and the autoscaler's keeps the generation too.
        let trigger = TriggerId::derive(&[&job.jid, &job.start_time, &self.pass.metadata.generation]);
        let waiting = || Activity::new(Pace::Poll, REASON, "Taking a checkpoint, so that less is replayed.").into();
        Ok(self.checkpoint(run, job.jid, trigger)?.then(waiting))
    }

    /// Asks for a checkpoint once, and returns whether it is still under way.
    pub(crate) fn checkpoint(&mut self, run: &Run<Spec>, job: JobId, trigger: TriggerId) -> Flow<bool> {
        Ok(match self.pass.flink(&run.endpoint, read::checkpoint_outcome(job, trigger))? {
            Err(error) if error.is_unknown_trigger() => {
                let effect =
                    run.send(Command::Checkpoint { job, trigger, checkpoint_type: CheckpointType::Incremental });
                self.pass.last_error(&effect).is_none()
                    && self.pass.attempt(Digest::derive(&[&trigger]), || effect) == Receipt::Pending
            }
            operation => operation.is_ok_and(|it| it.outcome.is_none()),
        })
    }
}
