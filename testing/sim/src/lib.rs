//! Runs the real `drey-core`, with its real driver, against a model of Kubernetes and Flink.
//!
//! The model knows where the job's state truly is, and checks the safety rules after every step.
//! A run is a function of its [`Plan`], so each failure can be replayed.

mod autoscaler;
mod calls;
mod drain;
mod ending;
mod faults;
pub mod flink;
mod kube;
mod oracle;
mod plan;
mod scenarios;
mod schedule;
mod settle;
mod simulation;
mod trial;
mod user;

pub use ending::Ending;
pub use oracle::{Rule, Violation};
pub use plan::{Failure, Plan, Report};
pub use scenarios::{SCENARIOS, Scenario};
pub use trial::{Aftermath, Run, Trial};
