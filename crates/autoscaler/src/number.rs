//! Conversions and summaries of figures that may be unknown.

#![expect(clippy::cast_possible_truncation, clippy::cast_precision_loss, clippy::cast_sign_loss)]

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Rounds towards zero, and saturates.
pub(crate) fn count(value: f64) -> u32 {
    value as u32
}

/// Rounds towards zero, and saturates.
pub(crate) fn bytes(value: f64) -> u64 {
    value as u64
}

pub(crate) fn real(amount: u64) -> f64 {
    amount as f64
}

pub(crate) fn narrow(value: f64) -> f32 {
    value as f32
}

/// Three decimals, unless that would turn a small figure into zero.
pub(crate) fn rounded(value: f64) -> f64 {
    let rounded = (value * 1000.0).round() / 1000.0;
    if rounded == 0.0 { value } else { rounded }
}

/// Unlike `f64::max`, this keeps an unknown figure unknown.
pub(crate) fn at_least(value: f64, floor: f64) -> f64 {
    if value < floor { floor } else { value }
}

/// The mean of the finite values, if there are `least` of them. Infinity if there is nothing else.
pub(crate) fn mean(values: impl Iterator<Item = f64>, least: usize) -> f64 {
    let (mut sum, mut finite, mut otherwise) = (0.0, 0, f64::NAN);
    for value in values {
        if value.is_finite() {
            (sum, finite) = (sum + value, finite + 1);
        } else if value.is_infinite() {
            otherwise = f64::INFINITY;
        }
    }
    match finite {
        0 => otherwise,
        few if few < least => f64::NAN,
        _ => sum / finite as f64,
    }
}

/// A double as Java writes it in JSON, where `NaN` and `Infinity` are words.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Double(pub(crate) f64);

impl Default for Double {
    fn default() -> Self {
        Self(f64::NAN)
    }
}

impl Double {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    pub(crate) fn is_unknown(&self) -> bool {
        self.0.is_nan()
    }
}

impl Serialize for Double {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            finite if finite.is_finite() => to.serialize_f64(finite),
            f64::INFINITY => to.serialize_str("Infinity"),
            _ => to.serialize_str("NaN"),
        }
    }
}

impl<'de> Deserialize<'de> for Double {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let value = serde_json::Value::deserialize(from)?;
        Ok(value.as_f64().or_else(|| value.as_str()?.parse().ok()).map(Self).unwrap_or_default())
    }
}
