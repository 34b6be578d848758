//! How the operator and the commands reach Kubernetes and Flink.
//!
//! [`Api`] is the Kubernetes API client, and each program gives it a [`Policy`] with its own limits.
//! [`facts`] answers a planner's queries with fresh reads, and [`collector`] reads a job's metrics
//! for the autoscaler.

mod api;
pub mod collector;
pub mod decode;
mod error;
pub mod facts;
pub mod flink;
mod list;
mod location;
mod policy;
mod transport;

pub use api::{Api, Detail};
pub use error::{ApiError, Refusal};
pub use list::{MAX_OBJECT_BYTES, Splitter};
pub use location::Location;
pub use policy::{Failure, Limits, Policy};
