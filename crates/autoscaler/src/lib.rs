//! Autoscaling and memory tuning as arithmetic. Nothing here does I/O or reads a clock.
//!
//! ```text
//! Flink's replies ─▶ Collected ─▶ window ─▶ measures ─▶ policy ─▶ wishes ─▶ plan ─▶ Outcome
//! ```
//!
//! [`cycle`] is the one entry point. A figure that is not known is NaN from end to end, as in the
//! stored state, so that it spoils whatever is computed from it and never passes for zero.

mod collected;
mod context;
mod cycle;
mod delay;
mod history;
mod job;
mod limits;
mod measure;
mod memory;
mod notes;
mod number;
mod outcome;
mod overrides;
mod periods;
mod policy;
pub mod rest;
pub mod room;
mod settings;
mod slots;
mod state;
mod stored;
mod vertex;
mod window;

pub use collected::{Cluster, Collected, Edge, Readings, Shipping, Vertex, VertexId};
pub use cycle::{Input, Seen, cycle};
pub use history::Scaling;
pub use outcome::{Counter, Event, Gauges, Outcome, Severity, Verdict};
pub use overrides::{Changes, MemoryOverrides, Overrides};
pub use settings::Settings;
pub use state::State;
pub use stored::{ConfigMap, Encoding, NOTES_KEY};
