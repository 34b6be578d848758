//! Metrics under the Java operator's names, and the reporters that publish them.
//!
//! There is no registry. The operator keeps a [`ResourceMetrics`] on each resource's entry, a
//! [`NamespaceMetrics`] on each namespace's, and one [`SystemMetrics`]. Every scrape or report asks
//! a [`Source`] to walk those entries, so what has gone from the cache has gone from the metrics.
//!
//! ```text
//! live entries ─ Source::walk ─▶ Reading ─ a reporter's View ─▶ Series ─▶ its wire format
//! ```

mod collection;
mod process;
mod reading;
mod report;
mod series;
mod state;
mod statistics;

pub use reading::{OperatorFigures, Reading, Source};
pub use report::{Identity, Page, Prometheus, PushReporter, Reporters};
pub use state::{
    AutoscalerFigures, Blocked, JobFigures, NamespaceMetrics, ObservedStatus, Outcome, Reply, ResourceMetrics,
    SystemMetrics, VertexFigures, WatchEvent,
};
