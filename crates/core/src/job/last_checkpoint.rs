//! A checkpoint just before a stop that takes no savepoint, so that the next run replays less.
//! Nothing rests on it: if it fails or takes too long, the stop goes ahead.

use drey_api::status::CheckpointType;
use drey_api::{Digest, FlinkVersion, TriggerId, options};
use drey_flink::rest::{CheckpointSettings, Command, JobOverview, read};

use super::goal::{Cause, Goal, Keep};
use super::stop::Way;
use super::{Host, Job, Run};
use crate::pass::Flow;
use crate::progress::{Activity, Pace};

const REASON: &str = "Checkpointing";

impl<H: Host> Job<'_, '_, H> {
    /// `way`, once the checkpoint has an outcome.
    pub(super) fn after_a_checkpoint(
        &mut self,
        run: &Run<H::Spec>,
        goal: &Goal<H::Spec>,
        job: &JobOverview,
        way: Way,
    ) -> Flow<Way> {
        let deadline = self.pass.waiting_since(REASON) + self.pass.options.get(&options::LAST_CHECKPOINT_TIMEOUT);
        let is_wanted = matches!(way, Way::Halt(_) | Way::Cancel(_))
            && (&goal.cause, &goal.keep) == (&Cause::Edit, &Keep::LastState)
            && run.version >= FlinkVersion::V1_17;
        let takes_checkpoints = |settings: CheckpointSettings| settings.are_periodic();
        if !is_wanted
            || self.pass.has_come(deadline)
            || !self.pass.flink(&run.endpoint, read::checkpoint_settings(job.jid))?.is_ok_and(takes_checkpoints)
        {
            return Ok(way);
        }
        let (job, trigger) =
            (job.jid, TriggerId::derive(&[&job.jid, &self.ledger.changed_at(), &self.pass.metadata.generation]));
        match self.pass.flink(&run.endpoint, read::checkpoint_outcome(job, trigger))? {
            Err(error) if error.is_unknown_trigger() => {
                let effect =
                    run.send(Command::Checkpoint { job, trigger, checkpoint_type: CheckpointType::Incremental });
                let receipt = Digest::derive(&[&trigger]);
                if self.pass.has_receipt(receipt) || self.pass.last_error(&effect).is_some() {
                    return Ok(way);
                }
                self.pass.attempt(receipt, || effect);
            }
            Ok(operation) if operation.outcome.is_none() => {}
            _ => return Ok(way),
        }
        Ok(Way::Wait(Activity::new(Pace::Poll, REASON, "Taking a checkpoint, so that less is replayed.").into()))
    }
}
