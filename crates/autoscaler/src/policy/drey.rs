//! Drey's policy. It differs from the Java operator's in four ways:
//!
//! - It watches the newest part of the window, and scales up just before the job would fall behind. A
//!   burst that the backlog can absorb costs no restart.
//! - It remembers capacities across restarts, so it need not wait for a full window to see an overload.
//! - It sizes for where a steady rise is heading.
//! - It sizes by the busiest subtask's partitions or key groups, and expects less than linear gains.
//!
//! The constants were chosen on the tuning loads of `examples/policies`.

use drey_api::options;

use super::align::{Accept, mode};
use super::need::{Bounds, Need, catch_up_rate};
use crate::context::{Context, Plan};
use crate::measure::{self, Measure};
use crate::notes::Notes;
use crate::number::at_least;
use crate::window::Fill;
use crate::{Settings, State, Vertex, slots};

/// The share of the window that counts as the present.
const RECENT: f64 = 0.2;
/// Capacity is taken to grow with this power of the parallelism.
const SCALABILITY: f64 = 0.9;
/// The share of the allowed lag that a backlog may fill before it is a reason to scale up.
const PATIENCE: f64 = 0.8;
/// A job with this much more capacity than demand is catching up, however large its backlog.
const CATCHING_UP: f64 = 1.05;
/// A rise must last for so many windows to count as a trend, and is then taken to last as long again.
const TREND_WINDOWS: u8 = 4;
/// A scale-down must get by with this share of the slots to be worth its restart.
const WORTHWHILE: f64 = 0.8;

impl Notes {
    fn take(&mut self, context: &Context) {
        let measured = || context.job.vertices.iter().zip(&context.measures.vertices);
        let known = measured().filter(|(_, measure)| measure.capacity.is_finite());
        self.capacities = known.map(|(vertex, measure)| (vertex.id, vertex.parallelism, measure.capacity)).collect();

        let demand: f64 = measured().filter(|(vertex, _)| vertex.is_source()).map(|(_, source)| source.demand).sum();
        if !(demand > 0.0 && demand.is_finite()) {
            self.demands.clear();
        } else if self.demands.last().is_none_or(|(at, _)| context.now.since(*at) >= context.settings.window) {
            self.demands.push((context.now, demand));
            self.demands.drain(..self.demands.len().saturating_sub(TREND_WINDOWS.into()));
        }
    }

    /// The share by which the demand rises each second. It is the slowest of the last rises, so that a
    /// single step is no trend.
    fn growth(&self) -> f64 {
        let rises = self.demands.array_windows().map(|[(then, before), (at, after)]| {
            Some((after / before - 1.0) / at.since(*then).as_secs_f64()).filter(|rise| rise.is_finite()).unwrap_or(0.0)
        });
        if self.demands.len() < TREND_WINDOWS.into() { 0.0 } else { rises.fold(f64::INFINITY, f64::min).max(0.0) }
    }

    fn capacity(&self, vertex: &Vertex) -> Option<f64> {
        let (_, parallelism, capacity) = self.capacities.iter().find(|(id, then, _)| *id == vertex.id && *then > 0)?;
        Some(capacity * gain(vertex, *parallelism, vertex.parallelism))
    }
}

pub(super) fn needs(context: &Context, state: &mut State) -> Vec<Need> {
    let (settings, is_full) = (context.settings, context.fill == Fill::Full);
    if is_full {
        state.notes.take(context);
    }
    let span = settings.window.mul_f64(RECENT);
    let series = |index: usize| state.window.series(context.job.vertices[index].id);
    let present = context.measures.spread(|source| series(source).end(span).arrivals());
    let outlook = Outlook {
        settings,
        is_full,
        growth: state.notes.growth(),
        restart: state.history.restart_seconds(settings),
        allowed_lag: settings.seconds(&options::BACKLOG_LAG),
        seconds_behind: context.measures.seconds_behind(),
    };

    let need = |(index, (vertex, measure)): (usize, (&Vertex, &Measure))| {
        let capacity = match context.fill {
            Fill::Full => measure.capacity,
            _ if series(index).span() < span => f64::NAN,
            Fill::Filling { .. } => measure::capacity(settings, vertex, series(index).end(span)).1,
            // A cold job is slower than it will be.
            Fill::Stabilizing { .. } => state.notes.capacity(vertex).map_or(f64::NAN, |c| c.max(measure.capacity)),
        };
        outlook.need(measure, capacity, present[index])
    };
    context.job.vertices.iter().zip(&context.measures.vertices).enumerate().map(need).collect()
}

/// What all vertices have in common. Times are in seconds.
struct Outlook<'a> {
    settings: &'a Settings,
    is_full: bool,
    growth: f64,
    restart: f64,
    allowed_lag: f64,
    seconds_behind: f64,
}

impl Outlook<'_> {
    /// `present` is the demand in the newest part of the window.
    fn need(&self, measure: &Measure, capacity: f64, present: f64) -> Need {
        let (utilization, backlog) = (self.settings.utilization, measure.backlog);
        let catch_up = |records| catch_up_rate(self.settings, records);
        let ahead = |seconds: f64| present * (1.0 + self.growth * seconds);
        let horizon = self.settings.window.as_secs_f64() * f64::from(TREND_WINDOWS);

        // Below this capacity, the backlog would outgrow what is allowed.
        let soon = ahead(self.restart);
        let excess = backlog - present * self.allowed_lag * PATIENCE;
        let to_keep_up = (soon + excess / self.allowed_lag.max(1.0)).min(soon * CATCHING_UP);
        let lasting = if self.is_full { measure.demand.min(present) / utilization.max } else { 0.0 };
        let up_below = at_least(to_keep_up, lasting);

        let (demand, wanted) = if capacity < up_below {
            let recovery = present + catch_up(backlog + present * self.restart);
            (present, (present / utilization.target).max(ahead(horizon) / utilization.max).max(recovery))
        } else {
            let least = ahead(horizon) / utilization.max;
            (measure.demand, at_least(measure.demand / utilization.target, least) + catch_up(backlog))
        };
        let is_behind = self.seconds_behind > self.allowed_lag;
        let down_above =
            if is_behind { f64::INFINITY } else { demand / utilization.min + catch_up(demand * self.restart) };
        Need { capacity, demand, wanted, up_below, down_above }
    }
}

/// By what factor the capacity changes with the parallelism.
pub(super) fn gain(vertex: &Vertex, from: u32, to: u32) -> f64 {
    (vertex.effective(to) / vertex.effective(from)).powf(SCALABILITY)
}

/// The fewest subtasks that multiply the capacity by `factor`, or come as close as `bounds` allow.
pub(super) fn fewest(settings: &Settings, vertex: &Vertex, factor: f64, bounds: Bounds) -> u32 {
    let current = vertex.parallelism;
    let divided = vertex.pieces().filter(|_| mode(settings).0 == Accept::Divisors);
    let is_allowed = |p: &u32| *p == current || divided.is_none_or(|pieces| pieces.is_multiple_of(*p));
    let mut allowed = (if factor > 1.0 { current } else { bounds.least }..=bounds.most).filter(is_allowed);
    let best = allowed.clone().next_back().map_or(1.0, |most| gain(vertex, current, most));
    allowed.find(|p| gain(vertex, current, *p) >= factor.min(best)).unwrap_or(current)
}

pub(super) fn is_worth_a_restart(context: &Context, plan: &Plan) -> bool {
    let current = context.current();
    plan.iter().zip(&current).any(|(new, now)| new > now)
        || f64::from(slots::slots(context, plan)) <= f64::from(slots::slots(context, &current)) * WORTHWHILE
}
