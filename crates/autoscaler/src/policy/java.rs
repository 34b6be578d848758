//! The Java operator's policy: size for the window's mean, and assume that capacity is linear.

use drey_api::options;

use super::need::{Need, catch_up_rate};
use crate::context::Context;
use crate::history::History;
use crate::measure::Measure;

pub(super) fn needs(context: &Context, history: &History) -> Vec<Need> {
    let settings = context.settings;
    let restart = history.restart_seconds(settings);
    // A job that is behind is busy on purpose, and must not be scaled down.
    let is_behind = context.measures.seconds_behind() > settings.seconds(&options::BACKLOG_LAG);
    let (min, max) = if is_behind { (0.0, 1.0) } else { (settings.utilization.min, settings.utilization.max) };

    let need = |&Measure { capacity, demand, backlog, .. }: &Measure| {
        let at = |utilization: f64, downtime: f64| {
            if utilization == 0.0 && !demand.is_nan() {
                return f64::INFINITY;
            }
            (demand / utilization + catch_up_rate(settings, backlog + demand * downtime)).round()
        };
        let wanted = at(settings.utilization.target, restart);
        Need { capacity, demand, wanted, up_below: at(max, 0.0), down_above: at(min, restart) }
    };
    context.measures.vertices.iter().map(need).collect()
}
