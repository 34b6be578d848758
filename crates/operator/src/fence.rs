//! Stops the writes of an operator that no longer leads.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use crate::lock;

/// Every write checks the fence first. The fence closes by itself at a deadline on the monotonic clock,
/// so a process that was paused past its Lease cannot write when it resumes.
#[derive(Clone)]
pub(crate) struct Fence(Option<Arc<Mutex<Option<Instant>>>>);

impl Fence {
    /// For an operator with no election.
    pub(crate) fn open() -> Self {
        Self(None)
    }

    pub(crate) fn closed() -> Self {
        Self(Some(Arc::default()))
    }

    pub(crate) fn is_open(&self) -> bool {
        self.0.as_ref().is_none_or(|until| lock(until).is_some_and(|until| Instant::now() < until))
    }

    pub(crate) fn open_until(&self, until: Option<Instant>) {
        if let Some(shared) = &self.0 {
            *lock(shared) = until;
        }
    }
}
