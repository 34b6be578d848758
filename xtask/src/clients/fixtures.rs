//! What the scenarios share.

pub(super) const JOB: &str = "counter";
