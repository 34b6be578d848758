//! The resources of `flink.apache.org/v1beta1`, their wire formats, and typed options.
//!
//! Everything here is data. The formats are those of the Apache Flink Kubernetes Operator ("the
//! Java operator"), so that either operator can read what the other stored.

pub mod config;
pub mod crd;
mod id;
pub mod json;
mod meta;
pub mod options;
mod problem;
mod quantity;
pub mod record;
mod resource;
mod schedule;
mod selector;
pub mod size;
pub mod spec;
pub mod status;
mod time;
mod version;
mod wire;
mod wire_enum;
pub mod yaml;

pub use id::{Digest, JobId, TriggerId};
pub use meta::{API_VERSION, GROUP, Kind, Metadata, OwnerReference, ResourceRef};
pub use problem::{Problem, Problems, describe};
pub use quantity::Quantity;
pub use resource::{
    FlinkBlueGreenDeployment, FlinkDeployment, FlinkSessionJob, FlinkStateSnapshot, Resource, Undecodable,
};
pub use schedule::Schedule;
pub use selector::selector_keys;
pub use time::Time;
pub use version::FlinkVersion;

/// What the exported macros expand to.
#[doc(hidden)]
pub mod macro_support {
    pub use {schemars, serde};
}
