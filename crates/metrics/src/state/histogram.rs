//! Flink's histogram: a lifetime count, and statistics of the newest values.

use std::collections::{BTreeMap, VecDeque};

use crate::series::Value;
use crate::statistics::Statistics;

#[derive(Debug, Default)]
pub(super) struct Histogram {
    count: u64,
    /// Each value and how often it came in a row, oldest first. Nearly every reconcile takes 0 whole
    /// seconds, so the histogram that each namespace fills takes next to no memory.
    runs: VecDeque<(u64, usize)>,
}

impl Histogram {
    /// `window` is the same in every call.
    pub(super) fn record(&mut self, value: u64, window: u64) {
        match self.runs.back_mut() {
            Some((newest, length)) if *newest == value => *length += 1,
            _ => self.runs.push_back((value, 1)),
        }
        self.count += 1;
        if self.count > window
            && let Some((_, length)) = self.runs.front_mut()
        {
            *length -= 1;
            if *length == 0 {
                self.runs.pop_front();
            }
        }
    }

    pub(super) fn value(&self) -> Value {
        let mut values = Vec::new();
        for &(value, length) in &self.runs {
            values.resize(values.len() + length, value);
        }
        values.sort_unstable();
        Value::Histogram(Box::new(Statistics::of(self.count, &values)))
    }
}

/// Histograms that exist from their first value.
#[derive(Debug)]
pub(super) struct Histograms<Key>(BTreeMap<Key, Histogram>);

impl<Key> Default for Histograms<Key> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Key: Copy + Ord> Histograms<Key> {
    pub(super) fn record(&mut self, key: Key, value: u64, window: u64) {
        self.0.entry(key).or_default().record(value, window);
    }

    pub(super) fn value(&self, key: Key) -> Value {
        self.0.get(&key).map_or_else(|| Histogram::default().value(), Histogram::value)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (Key, &Histogram)> {
        self.0.iter().map(|(key, histogram)| (*key, histogram))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: impl IntoIterator<Item = u64>, window: u64) -> Histogram {
        let mut histogram = Histogram::default();
        values.into_iter().for_each(|value| histogram.record(value, window));
        histogram
    }

    /// The expected figures are what Flink 1.20's histogram gave for the same values.
    #[test]
    fn statistics_cover_the_newest_values_as_in_flink() {
        let expected = Statistics {
            count: 5,
            size: 4,
            min: 1,
            max: 8,
            mean: 3.75,
            deviation: 3.095_695_936_834_452,
            quantiles: [3.0, 7.0, 8.0, 8.0, 8.0, 8.0],
        };
        assert_eq!(of([9, 1, 2, 4, 8], 4).value(), Value::Histogram(Box::new(expected)));
    }

    #[test]
    fn memory_follows_the_changes_within_the_window() {
        assert_eq!(Histogram::default().runs.capacity(), 0);
        assert_eq!(of([7].into_iter().chain(std::iter::repeat_n(0, 5000)), 1000).runs, [(0, 1000)]);
        assert_eq!(of(0..5000, 1000).runs.len(), 1000);
    }
}
