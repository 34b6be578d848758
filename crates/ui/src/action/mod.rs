//! Actions: the plan, the consent, and the work.

mod consent;
mod form;
mod operation;

pub(crate) use consent::{confirm, propose};
pub(crate) use operation::Operations;
