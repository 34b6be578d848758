//! The commands for people: status, why, plan and the rest.
//!
//! `plan`, `why` and the edits run the operator's own planners, in a world that only reads.

mod check;
pub mod cluster;
mod command;
mod diff;
mod edit;
mod exit;
mod forecast;
mod history;
mod invocation;
mod logs;
mod manifest;
mod new;
mod output;
mod plan;
mod program;
mod render;
mod request;
mod session;
mod snapshots;
mod status;
mod why;

pub use command::Command;
pub use invocation::{Completion, arguments, plugin_main};
#[doc(hidden)]
pub use manifest::Outline;
pub use program::is_plugin;
