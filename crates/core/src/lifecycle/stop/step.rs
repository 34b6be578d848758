//! What one reconcile does toward a stop.

use crate::facts::Halt;
use crate::ledger::Restore;
use crate::progress::Progress;

pub(crate) enum StopStep {
    /// Nothing runs that could still change the state, so the write-ahead follows.
    Record(Restore),
    Savepoint,
    Cancel,
    /// Stop the JobManager and keep the HA metadata.
    Halt(Halt),
    Wait(Progress),
}
