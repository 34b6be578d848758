//! Flink as data: its configuration, memory model, REST messages, and the Kubernetes objects of a
//! cluster. Nothing here does I/O.

pub mod artifact;
pub mod cluster;
mod failure;
pub mod ha;
mod job_config;
pub mod keys;
mod log;
mod memory;
pub mod names;
mod object;
mod program;
pub mod rest;
mod role;
mod scheduler;
pub mod secrets;
pub mod sql;
mod syntax;

pub use failure::Failure;
pub use job_config::{apply_job, arguments, is_streaming, layered, never_restarts, parallelism};
pub use log::telling_lines;
pub use object::{Object, ObjectKind};
pub use program::{Language, Program};
pub use role::Role;
pub use scheduler::Scheduler;
