//! What one reconcile has found out about a run that was started.

use drey_api::status::JobState;
use drey_flink::rest::JobOverview;

use crate::facts::Halt;
use crate::progress::{Progress, Trouble};

#[derive(Debug)]
pub(crate) enum Observed {
    /// Flink lists the job, and it has not ended.
    Active(JobOverview),
    /// The JobManager of a session cluster answers.
    Serving,
    /// The job has ended, and its final state is recorded.
    Ended(JobEnd),
    /// The job has ended, and what Flink says of its state cannot be trusted yet.
    Ending(Progress),
    /// The JobManager answers, and does not know the job.
    Unlisted(Progress),
    /// The JobManager is starting, or does not answer.
    Silent(Progress),
    /// The JobManager's pod cannot start, or keeps dying.
    Broken(Trouble),
    /// Drey has scaled the JobManager to zero. `is_down` once none of its pods is left.
    Halted { reason: Halt, is_down: bool },
    /// There is no JobManager Deployment.
    Gone,
}

#[derive(Debug)]
pub(crate) enum JobEnd {
    /// The job was cancelled, or stopped by Drey. It is still meant to run.
    Interrupted,
    Finished,
    Failed(Trouble),
}

impl Observed {
    pub(super) fn running(&self) -> Option<&JobOverview> {
        match self {
            Self::Active(job) if job.state() == JobState::Running => Some(job),
            _ => None,
        }
    }
}
