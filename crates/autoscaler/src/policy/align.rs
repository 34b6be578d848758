//! Fits a parallelism to a vertex's key groups or partitions, by the Java operator's rules.

use drey_api::options::{self, OlderAlignment};

use super::need::Bounds;
use crate::{Settings, Vertex};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Accept {
    Anything,
    Divisors,
    /// Also a parallelism at which a subtask has fewer pieces than at the target.
    Lighter,
}

/// What is accepted, and whether to look below the target if nothing above it is.
pub(super) fn mode(settings: &Settings) -> (Accept, bool) {
    match (settings.get(&options::ALIGNMENT).as_deref(), settings.get(&options::OLDER_ALIGNMENT)) {
        (Some("OFF"), _) => (Accept::Anything, false),
        (Some("EVENLY_SPREAD"), _) => (Accept::Divisors, false),
        (None, Some(OlderAlignment::EvenlySpread)) => (Accept::Divisors, true),
        (None, Some(OlderAlignment::MaximizeUtilisation)) => (Accept::Lighter, true),
        _ => (Accept::Lighter, false),
    }
}

pub(super) fn align(settings: &Settings, vertex: &Vertex, target: u32, bounds: Bounds) -> u32 {
    let (current, (accept, looks_below)) = (vertex.parallelism, mode(settings));
    let Some(pieces) = vertex.pieces().filter(|_| target != current && accept != Accept::Anything) else {
        return target;
    };
    let last = pieces.min(if target < current { current } else { bounds.most });
    let fits = |p: &u32| pieces.is_multiple_of(*p) || accept == Accept::Lighter && pieces / p < pieces / target;
    if let Some(found) = (target..=last).find(fits) {
        return found;
    }
    if !looks_below {
        return target;
    }
    let heavier = (1..target).rfind(|p| pieces / p > pieces / target).unwrap_or(0);
    let below = if pieces.is_multiple_of(heavier) { heavier } else { heavier + 1 }.max(bounds.least);
    if below.cmp(&current) == target.cmp(&current) { below } else { current }
}
