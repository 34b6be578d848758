//! What the metrics remember, as plain values. Nothing here reads a clock or does I/O.

mod autoscaler;
mod census;
mod histogram;
mod job;
mod lifecycle;
mod meter;
mod namespace;
mod observed;
mod requests;
mod resource;
mod system;

pub use autoscaler::{AutoscalerFigures, VertexFigures};
pub(crate) use census::Census;
pub use job::{Blocked, JobFigures};
pub use namespace::{NamespaceMetrics, Outcome};
pub use observed::ObservedStatus;
pub use requests::Reply;
pub use resource::{ResourceMetrics, WatchEvent};
pub use system::SystemMetrics;
