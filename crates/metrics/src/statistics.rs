//! The figures that sum up a histogram, computed as in Flink.

/// Each quantile, with the name that most of Flink's reporters give it.
pub(crate) const QUANTILES: [(f64, &str); 6] =
    [(0.5, "p50"), (0.75, "p75"), (0.95, "p95"), (0.98, "p98"), (0.99, "p99"), (0.999, "p999")];

/// Without values, the whole numbers are 0 and the others NaN.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statistics {
    /// The values ever recorded.
    pub(crate) count: u64,
    /// The values that the other figures cover.
    pub(crate) size: u64,
    pub(crate) min: u64,
    pub(crate) max: u64,
    pub(crate) mean: f64,
    pub(crate) deviation: f64,
    /// In the order of [`QUANTILES`].
    pub(crate) quantiles: [f64; QUANTILES.len()],
}

#[expect(clippy::cast_precision_loss, reason = "statistics need no more than 15 digits")]
impl Statistics {
    pub(crate) fn of(count: u64, sorted: &[u64]) -> Self {
        let size = sorted.len() as f64;
        let values = || sorted.iter().map(|&value| value as f64);
        let mean = values().sum::<f64>() / size;
        let squares: f64 = values().map(|value| (value - mean).powi(2)).sum();
        Self {
            count,
            size: sorted.len() as u64,
            min: sorted.first().copied().unwrap_or(0),
            max: sorted.last().copied().unwrap_or(0),
            mean,
            deviation: if sorted.is_empty() { f64::NAN } else { (squares / (size - 1.0).max(1.0)).sqrt() },
            quantiles: QUANTILES.map(|(quantile, _)| Self::quantile(sorted, quantile)),
        }
    }

    /// Interpolates at the rank `quantile × (n + 1)`, as Flink does.
    #[expect(clippy::cast_possible_truncation, clippy::cast_sign_loss, reason = "the rank is from 1 to the size")]
    fn quantile(sorted: &[u64], quantile: f64) -> f64 {
        if sorted.is_empty() {
            return f64::NAN;
        }
        let size = sorted.len() as f64;
        let rank = (quantile * (size + 1.0)).clamp(1.0, size);
        let (below, above) = (sorted[rank as usize - 1] as f64, sorted[rank.ceil() as usize - 1] as f64);
        below + rank.fract() * (above - below)
    }
}
