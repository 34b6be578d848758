//! What the controller keeps in a resource's cache entry between reconciles. No safety rule depends on it.

use std::time::Instant;

use drey_api::{JobId, Time};
use drey_autoscaler::Overrides;
use drey_core::ActionError;
use drey_core::facts::SubmissionState;

use crate::autoscaling::Stored;
use crate::background::BackgroundTask;

/// The latest attempt to submit a session job.
pub(crate) struct Attempt {
    pub(crate) job: JobId,
    pub(crate) began: Time,
    pub(crate) earlier: Option<Time>,
    pub(crate) task: BackgroundTask<Result<(), ActionError>>,
}

impl Attempt {
    pub(crate) fn state(&mut self) -> SubmissionState {
        let result = match self.task.latest() {
            BackgroundTask::UnderWay(_) => return SubmissionState::UnderWay,
            BackgroundTask::Done(result) => result.clone(),
            BackgroundTask::Panicked => Err(ActionError::Unknown("the submission ended unexpectedly".into())),
        };
        SubmissionState::Ended { result, began: self.began, earlier: self.earlier }
    }
}

/// The state of the check on a canary resource.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Canary {
    /// The generation that the last edit made. `None` if the edit failed, which is not the watch's fault.
    pub(crate) expected: Option<i64>,
    pub(crate) check_at: Instant,
    pub(crate) is_healthy: bool,
}

/// The autoscaler's part of a resource's entry.
pub(crate) struct Scaling {
    /// The overrides in the autoscaler's ConfigMap. `None` until the ConfigMap has been read.
    pub(crate) overrides: Option<Overrides>,
    /// The running cycle, or the state that the last cycle left. With `None`, the next cycle reads the ConfigMap.
    pub(crate) cycle: BackgroundTask<Option<Stored>>,
}
