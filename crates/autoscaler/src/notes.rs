//! What Drey's policy remembers of a job beyond the window.

use drey_api::Time;
use serde::{Deserialize, Serialize};

use crate::VertexId;

/// What outlives the window. All its figures are finite.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Notes {
    /// Each vertex's parallelism and capacity in the last full window.
    pub(crate) capacities: Vec<(VertexId, u32, f64)>,
    /// The demand on all sources, a window apart.
    pub(crate) demands: Vec<(Time, f64)>,
}

impl Notes {
    pub(crate) fn is_empty(&self) -> bool {
        self.capacities.is_empty() && self.demands.is_empty()
    }
}
