//! What the controller keeps in a resource's cache entry between reconciles. No safety rule depends on it.

use std::time::Instant;

use drey_api::{JobId, Time};
use drey_core::ActionError;
use drey_core::facts::SubmissionState;
use drey_scaler::Overrides;

use crate::autoscaling::Stored;
use crate::background::Errand;

/// The latest attempt to submit a session job.
pub(crate) struct Attempt {
    pub(crate) job: JobId,
    pub(crate) began: Time,
    pub(crate) earlier: Option<Time>,
    pub(crate) errand: Errand<Result<(), ActionError>>,
}

impl Attempt {
    pub(crate) fn state(&mut self) -> SubmissionState {
        let result = match self.errand.latest() {
            Errand::UnderWay(_) => return SubmissionState::UnderWay,
            Errand::Done(result) => result.clone(),
            Errand::Panicked => Err(ActionError::Unknown("the attempt ended unexpectedly".into())),
        };
        SubmissionState::Ended { result, began: self.began, earlier: self.earlier }
    }
}

/// The state of the check on a canary resource.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Canary {
    /// The generation that the last edit made. A canary that cannot be edited says nothing of the watch.
    pub(crate) expected: Option<i64>,
    pub(crate) check_at: Instant,
    pub(crate) is_healthy: bool,
}

/// The autoscaler's part of a resource's entry.
pub(crate) struct Scaling {
    /// As they are stored. `None` until that is known.
    pub(crate) overrides: Option<Overrides>,
    /// The turn under way, or what the last one left. With `None`, the next reads the ConfigMap.
    pub(crate) turn: Errand<Option<Stored>>,
}
