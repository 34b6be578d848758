//! Drey's decisions. [`decide`] is a pure function of a resource, the options, what was observed
//! and the time, and [`driver::reconcile`] is the one loop that carries its steps out.
//!
//! Every planner relies on the same three things:
//!
//! - A step's status is written before its effects start, and only over the version that it was
//!   decided from.
//! - An effect may be repeated, lost, or arrive after later ones. Each has an id or a precondition
//!   that makes this harmless.
//! - [`Memory`] may be lost at any moment. No safety rule rests on it; `docs/guarantees.md` says what its loss costs.
//!
//! Start with `lifecycle/mod.rs`, which lists the states of a job and every transition between them.

mod autoscaling;
pub mod backoff;
mod blue_green;
mod companion;
mod deployment;
pub mod diff;
pub mod drain;
pub mod driver;
mod effect;
mod event;
pub mod facts;
mod hand_back;
pub mod history;
pub mod java_differences;
mod ledger;
mod lifecycle;
mod lost_status;
mod memory;
mod observation;
mod overrides;
mod pass;
mod progress;
mod reason;
mod recall;
pub mod redact;
mod refusal;
mod resource;
mod rewind;
pub mod risks;
mod schema;
mod session_job;
mod situation;
mod size;
mod snapshot;
mod step;
mod summary;
pub mod validate;

pub use blue_green::{Colour, hand_over_path};
pub use effect::{Action, ActionError, Assignment, Change, Effect, NodeEdit, Target};
pub use event::{Component, Event, Severity};
pub use memory::{Figures, Memory};
pub use observation::{Fact, Freshness, Observation, Process, Query, Unknown};
pub use reason::{Reason, Remedy};
pub use resource::{AnyResource, AnyStatus, cluster_of};
pub use session_job::is_being_submitted;
pub use situation::Situation;
pub use step::{Decision, Standing, Step, Wake};

pub fn decide(situation: Situation<'_>) -> Decision {
    let decided = recall::put_back(situation).unwrap_or_else(|| match situation.resource {
        AnyResource::Deployment(resource) => deployment::decide(situation, resource),
        AnyResource::SessionJob(resource) => session_job::decide(situation, resource),
        AnyResource::BlueGreen(resource) => blue_green::decide(situation, resource),
        AnyResource::Snapshot(resource) => snapshot::decide(situation, resource),
    });
    match decided {
        Ok(mut step) => {
            recall::remember(situation.resource, &mut step);
            Decision::Act(Box::new(step))
        }
        Err(query) => Decision::Read(*query),
    }
}
