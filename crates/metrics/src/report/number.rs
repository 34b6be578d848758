//! Values as the single numbers that most formats carry.

use std::fmt;

use serde::Serialize;

use crate::series::Value;
use crate::statistics::{QUANTILES, Statistics};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Number {
    Whole(u64),
    Real(f64),
}

impl Number {
    /// Only Prometheus has a way to say anything else.
    pub(super) const fn is_finite(self) -> bool {
        match self {
            Self::Whole(_) => true,
            Self::Real(real) => real.is_finite(),
        }
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(whole) => whole.fmt(f),
            Self::Real(real) if real.is_infinite() => f.write_str(if *real > 0.0 { "+Inf" } else { "-Inf" }),
            // This form always has a point or an exponent.
            Self::Real(real) => write!(f, "{real:?}"),
        }
    }
}

/// Named numbers. An empty name stands for the series itself.
pub(super) type Fields = Vec<(&'static str, Number)>;

impl Statistics {
    /// Flink's reporters differ in which of the two counts they call `count`.
    pub(super) fn fields(&self, count: u64) -> Fields {
        let whole = [("count", count), ("min", self.min), ("max", self.max)];
        let quantiles = QUANTILES.map(|(_, name)| name).into_iter().zip(self.quantiles);
        let real = [("mean", self.mean), ("stddev", self.deviation)].into_iter().chain(quantiles);
        let whole = whole.into_iter().map(|(name, whole)| (name, Number::Whole(whole)));
        whole.chain(real.map(|(name, real)| (name, Number::Real(real)))).collect()
    }
}

impl Value {
    /// The one number of a gauge or counter, a meter's rate, or a histogram's count.
    pub(super) fn number(&self) -> Number {
        match self {
            Self::Whole(whole) | Self::Counter(whole) => Number::Whole(*whole),
            Self::Real(real) => Number::Real(*real),
            Self::Meter(rate) => Number::Real(rate.per_second),
            Self::Histogram(statistics) => Number::Whole(statistics.count),
        }
    }
}

/// The fields that have a value.
pub(super) fn finite(fields: Fields) -> impl Iterator<Item = (&'static str, Number)> {
    fields.into_iter().filter(|(_, number)| number.is_finite())
}

/// What joins an identifier and the name of a field.
pub(super) const fn dot(field: &str) -> &'static str {
    if field.is_empty() { "" } else { "." }
}
