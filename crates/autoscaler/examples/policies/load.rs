//! Loads, as multiples of a job's usual rate.

use std::f64::consts::TAU;

use fastrand::Rng;

const MINUTE: f64 = 60.0;
const HOUR: f64 = 3600.0;
pub(crate) const DAY: f64 = 86_400.0;
pub(crate) const DURATION: f64 = 4.0 * DAY;

/// The load at so many seconds from the start.
pub(crate) type Load = Box<dyn Fn(f64) -> f64>;
pub(crate) type Shape = (&'static str, fn(&mut Rng) -> Load);

/// The constants of Drey's policy were chosen on these.
pub(crate) const TUNING: [Shape; 4] = [("step", steps), ("ramp", ramps), ("daily", daily), ("burst", bursts)];
/// These had no part in that choice.
pub(crate) const HELD_OUT: [Shape; 6] = [
    ("staircase", staircase),
    ("sawtooth", sawtooth),
    ("two peaks", two_peaks),
    ("spikes", spikes),
    ("office hours", office_hours),
    ("wander", wander),
];

pub(crate) fn between(rng: &mut Rng, low: f64, high: f64) -> f64 {
    low + rng.f64() * (high - low)
}

/// Evenly spread on a logarithmic scale.
fn level(rng: &mut Rng) -> f64 {
    4_f64.powf(rng.f64())
}

/// Times that are `gap` hours apart, from 0 to past the end, each with something drawn for it.
fn knots<T>(rng: &mut Rng, gap: (f64, f64), mut draw: impl FnMut(&mut Rng) -> T) -> Vec<(f64, T)> {
    let mut knots = vec![(0.0, draw(rng))];
    while let Some(&(last, _)) = knots.last().filter(|(last, _)| *last <= DURATION) {
        knots.push((last + between(rng, gap.0, gap.1) * HOUR, draw(rng)));
    }
    knots
}

/// What was drawn for the knots on either side of `time`, the seconds since the first, and their distance.
fn around<T: Copy>(knots: &[(f64, T)], time: f64) -> (T, T, f64, f64) {
    let next = knots.partition_point(|(at, _)| *at <= time);
    let ((from, before), (to, after)) = (knots[next - 1], knots[next]);
    (before, after, time - from, to - from)
}

fn lines(knots: Vec<(f64, f64)>) -> Load {
    Box::new(move |time| {
        let (from, to, since, length) = around(&knots, time);
        from + (to - from) * since / length
    })
}

/// A new level every 3 to 10 hours.
fn steps(rng: &mut Rng) -> Load {
    let knots = knots(rng, (3.0, 10.0), level);
    Box::new(move |time| around(&knots, time).0)
}

/// Straight lines to a new level every 2 to 8 hours.
fn ramps(rng: &mut Rng) -> Load {
    lines(knots(rng, (2.0, 8.0), level))
}

/// A sine wave whose peak is 2 to 5 times its trough.
fn daily(rng: &mut Rng) -> Load {
    let (peak, phase) = (between(rng, 2.0, 5.0), rng.f64());
    Box::new(move |time| 1.0 + (peak - 1.0) * (1.0 - (TAU * (time / DAY + phase)).cos()) / 2.0)
}

/// 1.5 to 4 times the load for 3 to 45 minutes, every 2 to 8 hours.
fn bursts(rng: &mut Rng) -> Load {
    let knots = knots(rng, (2.0, 8.0), |rng| (between(rng, 1.5, 4.0), between(rng, 3.0, 45.0) * MINUTE));
    Box::new(move |time| {
        let ((height, lasts), _, since, length) = around(&knots, time);
        if length - since < lasts { height } else { 1.0 }
    })
}

/// A random walk in steps of 25 to 90%, every 1 to 5 hours.
fn staircase(rng: &mut Rng) -> Load {
    let mut level: f64 = 1.5;
    let knots = knots(rng, (1.0, 5.0), |rng| {
        let step = between(rng, 1.25, 1.9);
        let rises = level / step < 0.8 || level * step <= 5.0 && rng.bool();
        level *= if rises { step } else { step.recip() };
        level
    });
    Box::new(move |time| around(&knots, time).0)
}

/// Exponential growth to 2 to 5 times the load over 4 to 14 hours, and then a sudden fall.
fn sawtooth(rng: &mut Rng) -> Load {
    let knots = knots(rng, (4.0, 14.0), |rng| between(rng, 2.0, 5.0));
    Box::new(move |time| {
        let (peak, _, since, length) = around(&knots, time);
        peak.powf(since / length)
    })
}

/// A morning and an evening peak, whose height and hour vary from day to day.
fn two_peaks(rng: &mut Rng) -> Load {
    let (morning, evening) = (between(rng, 1.0, 2.5), between(rng, 1.5, 3.5));
    let days = knots(rng, (24.0, 24.0), |rng| (between(rng, 0.7, 1.2), between(rng, -0.75, 0.75)));
    Box::new(move |time| {
        let ((height, shift), _, since, _) = around(&days, time);
        let peak = |at: f64, width: f64| (-((since / HOUR - at - shift) / width).powi(2)).exp();
        1.0 + height * (morning * peak(9.0, 2.0) + evening * peak(18.0, 2.5))
    })
}

/// Jumps to 2 to 5 times the load that fade over 10 to 60 minutes, every 3 to 12 hours.
fn spikes(rng: &mut Rng) -> Load {
    let knots = knots(rng, (3.0, 12.0), |rng| (between(rng, 1.0, 4.0), between(rng, 10.0, 60.0) * MINUTE));
    Box::new(move |time| {
        let ((height, fades), _, since, _) = around(&knots, time);
        if time > since { 1.0 + height * (-since / fades).exp() } else { 1.0 }
    })
}

/// A rise to 2 to 5 times the load within 10 to 90 minutes each morning, and a like fall nine hours later.
fn office_hours(rng: &mut Rng) -> Load {
    let days = knots(rng, (24.0, 24.0), |rng| (between(rng, 1.0, 4.0), between(rng, 10.0, 90.0) * MINUTE));
    Box::new(move |time| {
        let ((height, takes), _, since, _) = around(&days, time);
        let edge = |hour: f64| ((since - hour * HOUR) / takes).clamp(0.0, 1.0);
        1.0 + height * (edge(8.0) - edge(17.0))
    })
}

/// A drift with no pattern: up to a quarter more or a fifth less every 10 to 30 minutes.
fn wander(rng: &mut Rng) -> Load {
    let mut level: f64 = 1.5;
    lines(knots(rng, (1.0 / 6.0, 0.5), |rng| {
        level = (level * 1.25_f64.powf(between(rng, -1.0, 1.0))).clamp(0.8, 5.0);
        level
    }))
}
