//! The parallelism that one vertex should get, or why it does not.

use drey_api::options;

use crate::context::Context;
use crate::delay::{Delay, LowerWish};
use crate::history::History;
use crate::measure::Measure;
use crate::outcome::Report;
use crate::policy::{self, Need};
use crate::window::Fill;
use crate::{Event, State, Verdict, Vertex};

/// The gain of a smaller scale-up drowns in the noise of the measurements.
const TELLING_GAIN: f64 = 0.25;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Wish {
    pub(crate) parallelism: u32,
    /// Whether this vertex alone is worth a rescale.
    pub(crate) is_outside_band: bool,
}

pub(crate) fn wish(context: &Context, index: usize, need: &Need, state: &mut State, report: &mut Report) -> Wish {
    let (settings, vertex, measure) =
        (context.settings, &context.job.vertices[index], &context.measures.vertices[index]);
    let (id, current) = (vertex.id, vertex.parallelism);
    let stay = Wish { parallelism: current, is_outside_band: false };
    let is_outside_band = need.capacity < need.up_below || need.capacity > need.down_above;
    if vertex.is_finished || settings.excludes(id) {
        return stay;
    }
    if need.capacity.is_nan() || need.wanted.is_nan() {
        if context.fill == Fill::Full {
            // Time without metrics does not show that the vertex needs less.
            forget_delay(state, vertex);
            report.refuse(Verdict::MetricsMissing, metrics_missing(vertex, need));
        }
        return stay;
    }

    let sized = policy::size(settings, &state.history, vertex, need);
    if sized.parallelism < current && context.fill != Fill::Full {
        return stay;
    }
    match sized.adjustment {
        Some(words) if is_outside_band && sized.is_limited => {
            report.refuse(Verdict::Limit, Event::warning("ScalingLimited", words).keyed(format!("ScalingLimited{id}")));
        }
        Some(words) if is_outside_band => report.remark(Verdict::Balanced, words),
        _ => {}
    }
    if sized.parallelism >= current {
        forget_delay(state, vertex);
        let is_blocked = sized.parallelism > current
            && (is_skewed(context, vertex, measure, is_outside_band, report)
                || is_held_back(context, &state.history, vertex, need, report));
        return if is_blocked { stay } else { Wish { parallelism: sized.parallelism, is_outside_band } };
    }

    let interval = settings.get(&options::SCALE_DOWN_INTERVAL);
    let delay = state.delays.entry(id).or_insert_with(|| Delay::new(context.now));
    let lower = LowerWish { at: context.now, parallelism: sized.parallelism, is_outside_band };
    if let Some(highest) = delay.add(lower, interval) {
        // The user may have lowered the parallelism meanwhile.
        return Wish { parallelism: highest.parallelism.min(current), is_outside_band: highest.is_outside_band };
    }
    if is_outside_band {
        let due = (delay.since + interval).whole_seconds();
        let words = format!("Vertex {id} could go from {current} to {}, but not before {due}.", sized.parallelism);
        report.remark(Verdict::Delayed, words);
    }
    stay
}

/// A stored delay that outlived a crash would let the vertex be scaled down too early.
fn forget_delay(state: &mut State, vertex: &Vertex) {
    if state.delays.remove(&vertex.id).is_some() {
        state.save_now();
    }
}

fn metrics_missing(vertex: &Vertex, need: &Need) -> Event {
    let missing =
        if need.capacity.is_nan() { "its busy time or its records" } else { "the records of a vertex before it" };
    let words = format!(
        "Vertex {} is left as it is, because Flink does not report {missing}. If it never will, as with a legacy \
         source, list the vertex in {}.",
        vertex.id,
        options::EXCLUDED_VERTICES.key()
    );
    Event::warning("MetricsMissing", words).keyed(format!("MetricsMissing{}", vertex.id))
}

fn is_skewed(context: &Context, vertex: &Vertex, measure: &Measure, matters: bool, report: &mut Report) -> bool {
    let threshold = context.settings.get(&options::SKEW_THRESHOLD);
    let is_skewed = threshold > 0.0 && measure.skew >= threshold;
    if is_skewed && matters {
        let words = format!(
            "Vertex {} is not scaled up, because its busiest subtask has {:.1} times its due load, and more subtasks \
             would not relieve it. Spread the hot keys or partitions, or raise {}.",
            vertex.id,
            measure.skew,
            options::SKEW_THRESHOLD.key()
        );
        report.refuse(Verdict::Skew, Event::warning("DataSkew", words).keyed(format!("DataSkew{}", vertex.id)));
    }
    is_skewed
}

/// Whether the last scale-up showed that something other than subtasks limits the vertex.
fn is_held_back(context: &Context, history: &History, vertex: &Vertex, need: &Need, report: &mut Report) -> bool {
    let settings = context.settings;
    let last = history.of(vertex.id).next_back();
    let Some(last) = last.filter(|last| last.to == vertex.parallelism && last.to > last.from) else { return false };
    let (expected, gained) = (last.expected - last.capacity, need.capacity - last.capacity);
    let was_in_vain = gained / expected < settings.get(&options::EFFECTIVENESS_THRESHOLD);
    if !was_in_vain {
        return false;
    }

    let hold = if settings.get(&options::EFFECTIVENESS_DETECTION) {
        settings.get(&options::SCALING_HISTORY_AGE)
    } else if expected >= last.capacity * TELLING_GAIN {
        settings.get(&options::BOTTLENECK_HOLD)
    } else {
        std::time::Duration::ZERO
    };
    let is_held = context.now < last.at + hold;
    let consequence = if is_held {
        format!("It is not scaled up again before {}", (last.at + hold).whole_seconds())
    } else {
        "It may still be scaled up".into()
    };
    let words = format!(
        "Scaling vertex {} from {} to {} should have added {expected:.0} records a second, but added {gained:.0}. \
         {consequence}. Context for a limit outside the job, such as a slow sink or service.",
        vertex.id, last.from, last.to
    );
    let event = Event::normal("IneffectiveScaling", words).keyed(format!("ineffective{}{expected:?}", vertex.id));
    if is_held {
        report.refuse(Verdict::Bottleneck, event);
    } else {
        report.events.push(event);
    }
    is_held
}
