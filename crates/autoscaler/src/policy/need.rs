//! What a vertex needs, in the terms that both policies use.

use drey_api::options;

use crate::Settings;

/// All in records a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Need {
    pub(crate) capacity: f64,
    pub(crate) demand: f64,
    /// The capacity to size for.
    pub(crate) wanted: f64,
    /// A capacity between these two is no reason to rescale.
    pub(crate) up_below: f64,
    pub(crate) down_above: f64,
}

/// A vertex that is already outside the configured limits is not pulled back by them.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bounds {
    pub(super) least: u32,
    pub(super) most: u32,
}

pub(crate) fn catch_up_rate(settings: &Settings, backlog: f64) -> f64 {
    let seconds = settings.seconds(&options::CATCH_UP);
    if seconds > 0.0 { backlog / seconds } else { 0.0 }
}
