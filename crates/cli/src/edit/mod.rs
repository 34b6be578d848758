//! The commands that change a resource, or take a savepoint.

mod clone;
mod follow;
mod guarded;
mod planned;
mod restore;
mod rollback;
mod savepoint;
mod selection;
mod single;
mod state;

pub(crate) use clone::CloneJob;
pub(crate) use restore::Restore;
pub(crate) use rollback::Rollback;
pub(crate) use savepoint::Savepoint;
pub(crate) use state::{Restart, Resume, Suspend};
