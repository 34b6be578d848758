//! The two policies. Each says how much capacity a vertex needs, and how many subtasks give that.
//! Limits and safeguards are the same for both.

mod align;
mod drey;
mod java;
mod need;

use drey_api::config::{Opt, Positive};
use drey_api::options::{self, ScalingPolicy};
use need::Bounds;
pub(crate) use need::{Need, catch_up_rate};

use crate::context::{Context, Plan};
use crate::history::History;
use crate::notes::Notes;
use crate::number::{count, rounded};
use crate::{Settings, State, Vertex};

pub(crate) fn needs(context: &Context, state: &mut State) -> Vec<Need> {
    match context.settings.policy {
        ScalingPolicy::Java => {
            state.notes = Notes::default();
            java::needs(context, &state.history)
        }
        ScalingPolicy::Drey => drey::needs(context, state),
    }
}

/// Whether to decide although the window is not full.
pub(crate) fn is_pressing(context: &Context, needs: &[Need]) -> bool {
    context.settings.policy == ScalingPolicy::Drey && needs.iter().any(|need| need.capacity < need.up_below)
}

pub(crate) fn is_worth_a_restart(context: &Context, plan: &Plan) -> bool {
    context.settings.policy == ScalingPolicy::Java || drey::is_worth_a_restart(context, plan)
}

/// The vertex's capacity at `parallelism`.
pub(crate) fn expected(settings: &Settings, vertex: &Vertex, need: &Need, parallelism: u32) -> f64 {
    let gain = match settings.policy {
        ScalingPolicy::Java => f64::from(parallelism) / f64::from(vertex.parallelism),
        ScalingPolicy::Drey => drey::gain(vertex, vertex.parallelism, parallelism),
    };
    rounded(need.capacity * gain)
}

pub(crate) struct Sized {
    pub(crate) parallelism: u32,
    /// Why that is not the plain answer.
    pub(crate) adjustment: Option<String>,
    /// Whether the adjustment leaves the vertex with less than it needs.
    pub(crate) is_limited: bool,
}

pub(crate) fn size(settings: &Settings, history: &History, vertex: &Vertex, need: &Need) -> Sized {
    let (id, current) = (vertex.id, vertex.parallelism);
    let limit = |option: &Opt<Positive>| settings.get(option).0.try_into().unwrap_or(u32::MAX);
    let allowed = limit(&options::VERTEX_MAX_PARALLELISM).max(current);
    let bounds = Bounds {
        least: limit(&options::VERTEX_MIN_PARALLELISM).min(current),
        most: allowed.min(vertex.max_parallelism),
    };

    let factor = need.wanted / need.capacity / history.efficiency(settings, id);
    // Infinity over infinity: an idle vertex that is to have all the capacity there is.
    let factor = if factor.is_nan() { 1.0 } else { factor };
    let step = |factor: f64| {
        let factor = factor.max(1.0 - settings.get(&options::SCALE_DOWN_FACTOR));
        count((factor.min(1.0 + settings.get(&options::SCALE_UP_FACTOR)) * f64::from(current)).ceil())
    };
    let (plain, aligned) = match settings.policy {
        ScalingPolicy::Java => {
            let plain = step(factor).max(bounds.least);
            (plain, align::align(settings, vertex, plain.min(bounds.most), bounds))
        }
        ScalingPolicy::Drey => {
            let reach = Bounds { least: step(0.0).max(bounds.least), most: step(f64::INFINITY).min(bounds.most) };
            let fewest = drey::fewest(settings, vertex, factor, reach);
            let is_cut = fewest >= current && drey::gain(vertex, current, fewest) < factor && reach.most == bounds.most;
            (if is_cut { count((factor * f64::from(current)).ceil()).max(fewest + 1) } else { fewest }, fewest)
        }
    };
    // Subtasks without a partition only idle, but they are no reason for a restart.
    let partitions = vertex.readings.partitions.unwrap_or(u32::MAX);
    let parallelism = aligned.min(if aligned < current { partitions } else { partitions.max(current) });

    let is_limited = parallelism < plain && (plain > current || parallelism == aligned);
    let cause = || match vertex.pieces() {
        _ if plain > partitions && parallelism >= partitions => format!("it has {partitions} partitions"),
        _ if plain > bounds.most && parallelism == allowed => format!("of {}", options::VERTEX_MAX_PARALLELISM.key()),
        _ if plain > bounds.most && parallelism == bounds.most => "that is its maximum parallelism".into(),
        pieces => format!("that fits its {} partitions or key groups", pieces.unwrap_or(vertex.max_parallelism)),
    };
    let words = || format!("Vertex {id} gets {parallelism} subtasks and not {plain}, because {}.", cause());
    Sized { parallelism, adjustment: (parallelism != plain).then(words), is_limited }
}
