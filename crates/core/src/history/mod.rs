//! The history of a job's runs, for `drey history` and `drey rollback`.
//!
//! No planner reads it, so no safety rule rests on it. The operator turns each status that it has stored into an
//! [`Update`], and applies that to the [`History`] a moment later. An update describes all that the status says of
//! the run, so it can be repeated, and the next one makes up for most of one that was lost.

mod apply;
mod run;
mod spec;
mod stored;
mod update;

pub use run::{Cause, Drain, End, Run, State, Warning};
pub use spec::{WrittenSpec, release_of};
pub use stored::{History, config_map_name, starts_empty};
pub use update::Update;

#[cfg(test)]
mod tests;
