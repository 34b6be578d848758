//! Pauses between attempts. They are capped, and the attempts never end.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::options::{RETRY_INITIAL, RETRY_MAX, RETRY_MULTIPLIER};

/// `first`, multiplied `steps` times by `factor`, and at most `cap`.
pub fn exponential(first: Duration, factor: f64, steps: u32, cap: Duration) -> Duration {
    Duration::try_from_secs_f64(first.as_secs_f64() * factor.powf(steps.into())).unwrap_or(Duration::MAX).min(cap)
}

/// The pause after `failures` failures in a row.
pub(crate) fn pause(options: &Config, failures: u32) -> Duration {
    let Some(earlier) = failures.checked_sub(1) else { return Duration::ZERO };
    let factor = options.get(&RETRY_MULTIPLIER).max(1.0);
    exponential(options.get(&RETRY_INITIAL).0, factor, earlier, options.get(&RETRY_MAX).0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pauses_grow_up_to_a_cap() {
        let pauses = [0, 1, 2, 3, 100, u32::MAX].map(|n| pause(&Config::default(), n).as_millis());
        assert_eq!(pauses, [0, 5000, 7500, 11250, 300_000, 300_000]);
    }
}
