//! The commands that change a resource.

mod follow;
mod restore;
mod savepoint;
mod spec;

pub(crate) use restore::Restore;
pub(crate) use savepoint::Savepoint;
pub(crate) use spec::{Edit, Request};
