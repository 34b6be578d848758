//! The inputs that all steps of one decision share.

use drey_api::Time;

use crate::measure::Measures;
use crate::window::Fill;
use crate::{Collected, Settings};

/// All that one cycle knows of the present.
pub(crate) struct Context<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) job: &'a Collected,
    pub(crate) measures: &'a Measures,
    pub(crate) fill: Fill,
    pub(crate) room: Option<u32>,
    pub(crate) now: Time,
}

/// A parallelism for each vertex, in the job's order.
pub(crate) type Plan = Vec<u32>;

impl Context<'_> {
    pub(crate) fn current(&self) -> Plan {
        self.job.vertices.iter().map(|vertex| vertex.parallelism).collect()
    }
}
