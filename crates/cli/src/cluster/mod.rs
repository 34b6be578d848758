//! A Kubernetes cluster as the commands reach it: with the user's kubeconfig and the user's rights.

mod connection;
mod history;
mod installation;
mod outdated;
mod pods;
mod resources;
mod vitals;
mod watch;
mod world;

pub(crate) use connection::{BULK_FIELD_MANAGER, parse_duration};
pub use connection::{Cluster, ClusterArgs, FIELD_MANAGER};
pub use drey_client::{ApiError, Location};
pub use drey_explain::gap::Gap;
pub(crate) use history::Named;
pub use installation::{Installation, Installations, OperatorArgs};
pub use resources::Stored;
pub use watch::News;
