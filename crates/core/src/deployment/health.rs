//! The health check of an application: too many restarts, or no checkpoints.
//!
//! Samples stay in memory. They reach the status, in the Java operator's form, when the verdict
//! changes and every few minutes.

use std::time::Duration;

use drey_api::config::{Config, StringMap};
use drey_api::spec::DeploymentSpec;
use drey_api::{JobId, Time, options};
use drey_flink::keys;
use drey_flink::rest::read;

use super::cluster_info::REFRESH_INTERVAL;
use crate::lifecycle::Run;
use crate::memory::{Health, Verdict};
use crate::pass::{Need, Pass};

pub(super) const KEY: &str = "ClusterHealthInfo";

struct Limits {
    restarts: i64,
    restarts_window: Duration,
    checkpoint_gap: Option<Duration>,
}

/// Why the job is unhealthy, if a fresh sample says so. A missing metric is no sample.
pub(super) fn check(
    pass: &mut Pass<'_>,
    info: &mut StringMap,
    run: &Run<DeploymentSpec>,
    job: JobId,
) -> Result<Option<String>, Need> {
    if !pass.options.get(&options::HEALTH_CHECK) {
        return Ok(None);
    }
    let Ok(metrics) = pass.flink(&run.endpoint, read::health_metrics(job))? else {
        return Ok(None);
    };
    let stored: Option<Health> = info.get(KEY).and_then(|json| serde_json::from_str(json).ok());
    let earlier = pass.memory.run.health.as_ref().or(stored.as_ref());
    let limits = Limits::of(&pass.options, &run.config);
    let health = sample(earlier, metrics.restarts(), metrics.completed_checkpoints(), &limits, pass.now);

    let is_current = |stored: Health| {
        stored.result.healthy == health.result.healthy
            && pass.now < Time::from_millis(stored.time_stamp) + REFRESH_INTERVAL
    };
    if !stored.is_some_and(is_current) {
        info.insert(KEY.into(), serde_json::to_string(&health).expect("numbers and text have a JSON form"));
    }
    let verdict = health.result.error.clone().filter(|_| !health.result.healthy);
    pass.memory.run.health = Some(health);
    Ok(verdict)
}

impl Limits {
    fn of(options: &Config, flink: &Config) -> Self {
        let implied = flink.get(&keys::CHECKPOINT_INTERVAL).map(|interval| {
            let attempts = flink.get(&keys::TOLERABLE_FAILED_CHECKPOINTS).saturating_add(2);
            interval.max(flink.get(&keys::CHECKPOINT_TIMEOUT)).saturating_mul(attempts.try_into().unwrap_or(u32::MAX))
        });
        Self {
            restarts: options.get(&options::RESTARTS_THRESHOLD),
            restarts_window: options.get(&options::RESTARTS_WINDOW),
            checkpoint_gap: implied
                .max(options.get(&options::CHECKPOINT_PROGRESS_WINDOW))
                .filter(|_| options.get(&options::CHECKPOINT_PROGRESS)),
        }
    }
}

/// The first sample, and a counter that went down, only set the baseline.
fn sample(
    earlier: Option<&Health>,
    restarts: Option<i64>,
    checkpoints: Option<i64>,
    limits: &Limits,
    now: Time,
) -> Health {
    let mut health = earlier.cloned().unwrap_or_default();
    let mut reasons = Vec::new();
    health.time_stamp = now.millis();

    if let Some(count) = restarts {
        let is_baseline = health.num_restarts_evaluation_time_stamp == 0 || count < health.num_restarts;
        let span = now.since(Time::from_millis(health.num_restarts_evaluation_time_stamp));
        let added = u128::from(count.abs_diff(health.num_restarts));
        let per_window = added.min(added.saturating_mul(limits.restarts_window.as_millis()) / span.as_millis().max(1));
        if !is_baseline && i64::try_from(per_window).map_or(true, |count| count > limits.restarts) {
            reasons.push("Restart count hit threshold");
        }
        if is_baseline || span > limits.restarts_window {
            (health.num_restarts, health.num_restarts_evaluation_time_stamp) = (count, now.millis());
        }
    }
    if let Some(count) = checkpoints {
        let last_rise = health.num_completed_checkpoints_increased_time_stamp;
        if last_rise == 0 || count != health.num_completed_checkpoints {
            (health.num_completed_checkpoints, health.num_completed_checkpoints_increased_time_stamp) =
                (count, now.millis());
        } else if limits.checkpoint_gap.is_some_and(|gap| now.since(Time::from_millis(last_rise)) > gap) {
            reasons.push("Checkpoints failed to complete within the configured window");
        }
    }
    health.result = Verdict { healthy: reasons.is_empty(), error: Some(reasons.join(" | ")) };
    health
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Samples are `(second, restarts, checkpoints)`.
    fn verdicts(samples: &[(i64, Option<i64>, Option<i64>)]) -> Vec<bool> {
        let limits = Limits {
            restarts: 10,
            restarts_window: Duration::from_mins(1),
            checkpoint_gap: Some(Duration::from_secs(100)),
        };
        let mut health = None;
        let judge = |(second, restarts, checkpoints): &(i64, Option<i64>, Option<i64>)| {
            let next = sample(health.as_ref(), *restarts, *checkpoints, &limits, Time::from_millis(second * 1000));
            health.insert(next).result.healthy
        };
        samples.iter().map(judge).collect()
    }

    #[test]
    fn restarts_count_per_window() {
        assert_eq!(verdicts(&[(1, Some(50), None), (30, Some(60), None), (40, Some(61), None)]), [true, true, false]);
        assert_eq!(verdicts(&[(1, Some(0), None), (121, Some(21), None), (130, Some(2), None)]), [true; 3]);
    }

    #[test]
    fn checkpoints_must_keep_completing() {
        let samples = [(1, None, Some(3)), (90, None, Some(4)), (190, None, Some(4)), (191, None, Some(4))];
        assert_eq!(verdicts(&samples), [true, true, true, false]);
    }

    #[test]
    fn a_missing_metric_is_not_a_zero() {
        assert_eq!(verdicts(&[(1, Some(50), Some(3)), (500, None, None), (501, Some(50), Some(4))]), [true; 3]);
    }
}
