//! A job's options, checked.

use std::ops::RangeInclusive;
use std::time::Duration;

use drey_api::config::{Config, ConfigValue, Opt, format_duration};
use drey_api::options::{self, ScalingPolicy};
use drey_api::{Problem, Problems, Time};
use jiff::tz::TimeZone;

use crate::VertexId;
use crate::periods::Period;

#[derive(Clone, Debug)]
pub struct Settings {
    pub(crate) config: Config,
    pub(crate) policy: ScalingPolicy,
    pub(crate) window: Duration,
    pub(crate) utilization: Utilization,
    pause: Duration,
    excluded_vertices: Vec<VertexId>,
    excluded_periods: Vec<Period>,
    zone: TimeZone,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Utilization {
    pub(crate) min: f64,
    pub(crate) target: f64,
    pub(crate) max: f64,
}

impl Settings {
    /// `None` if the autoscaler is off.
    ///
    /// `config` has the options, and Flink's own settings as the user wants them, without any
    /// override. Quotas and tuning take the TaskManagers' size from those. `pause` is the time
    /// between two cycles.
    pub fn read(config: &Config, pause: Duration, zone: Option<&TimeZone>) -> Result<Option<Self>, Problems> {
        if !config.try_get(&options::AUTOSCALER).map_err(Problem::from)? {
            return Ok(None);
        }
        let mut problems = Problems::default();
        problems.extend(options::bad_values(options::AUTOSCALER_OPTIONS, config).map(Problem::from));
        let (target, boundary) = (config.get(&options::UTILIZATION_TARGET), config.get(&options::UTILIZATION_BOUNDARY));
        check_ranges(config, target, &mut problems);

        let window = config.get(&options::METRICS_WINDOW).0;
        if window < pause {
            let cause = "the window is shorter than the time between two samples";
            let fix = format!("set it to {} or more", format_duration(pause));
            problems.push(Problem::in_config(options::METRICS_WINDOW.key(), cause, fix));
        }
        let period = |(number, text): (u32, String)| {
            let fix = "write a Quartz cron expression such as `* * 9-11 * * ?`, a range within one day such as \
                       `9:30:00-11:00:00`, or one of each joined by `&&`";
            let bad =
                || Problem::in_config(options::EXCLUDED_PERIODS.key(), format!("item {number} is no period"), fix);
            problems.check(Period::parse(&text).ok_or_else(bad))
        };
        let excluded_periods = (1..).zip(config.get(&options::EXCLUDED_PERIODS)).filter_map(period).collect();

        problems.or(Some(Self {
            config: config.clone(),
            policy: config.get(&options::SCALING_POLICY),
            window,
            pause,
            utilization: Utilization {
                min: config.get(&options::UTILIZATION_MIN).unwrap_or(target - boundary).max(0.0),
                target,
                max: config.get(&options::UTILIZATION_MAX).unwrap_or(target + boundary).min(1.0),
            },
            excluded_vertices: excluded_vertices(config),
            excluded_periods,
            zone: zone.cloned().unwrap_or(TimeZone::UTC),
        }))
    }

    /// The time between two cycles.
    pub fn pause(&self) -> Duration {
        self.pause
    }

    /// The deadline of each read from Flink.
    pub fn deadline(&self) -> Duration {
        self.get(&options::AUTOSCALER_CLIENT_TIMEOUT).0.min(Duration::from_hours(1))
    }

    pub(crate) fn get<T: ConfigValue>(&self, option: &Opt<T>) -> T {
        self.config.get(option)
    }

    pub(crate) fn seconds(&self, option: &Opt<Duration>) -> f64 {
        self.get(option).as_secs_f64().floor()
    }

    pub(crate) fn excludes(&self, vertex: VertexId) -> bool {
        self.excluded_vertices.contains(&vertex)
    }

    pub(crate) fn is_excluded_time(&self, now: Time) -> bool {
        self.excluded_periods.iter().any(|period| period.contains(now, &self.zone))
    }
}

pub(crate) fn excluded_vertices(config: &Config) -> Vec<VertexId> {
    config.get(&options::EXCLUDED_VERTICES).iter().filter_map(|id| id.parse().ok()).collect()
}

fn check_ranges(config: &Config, target: f64, problems: &mut Problems) {
    const SHARE: RangeInclusive<f64> = 0.0..=1.0;
    const NOT_NEGATIVE: RangeInclusive<f64> = 0.0..=f64::INFINITY;
    let plain = |option: &Opt<f64>| (option.key(), Some(config.get(option)));
    let optional = |option: &Opt<Option<f64>>| (option.key(), config.get(option));
    let only_with =
        |switch: &Opt<bool>, option: &Opt<f64>| (option.key(), config.get(switch).then(|| config.get(option)));
    for ((key, value), range) in [
        (plain(&options::SCALE_DOWN_FACTOR), NOT_NEGATIVE),
        (plain(&options::SCALE_UP_FACTOR), NOT_NEGATIVE),
        (plain(&options::UTILIZATION_BOUNDARY), NOT_NEGATIVE),
        (plain(&options::UTILIZATION_TARGET), SHARE),
        (optional(&options::UTILIZATION_MAX), target..=1.0),
        (optional(&options::UTILIZATION_MIN), 0.0..=target),
        (plain(&options::GC_PRESSURE_THRESHOLD), SHARE),
        (plain(&options::HEAP_USAGE_THRESHOLD), SHARE),
        (plain(&options::SKEW_THRESHOLD), NOT_NEGATIVE),
        (plain(&options::TUNING_MIN_SAVING), SHARE),
        (only_with(&options::OBSERVED_SCALABILITY, &options::SCALABILITY_FLOOR), 0.01..=1.0),
        (only_with(&options::EFFECTIVENESS_DETECTION, &options::EFFECTIVENESS_THRESHOLD), SHARE),
        (only_with(&options::MEMORY_TUNING, &options::TUNING_OVERHEAD), SHARE),
    ] {
        if value.is_some_and(|value| !range.contains(&value)) {
            let fix = match range.into_inner() {
                (least, f64::INFINITY) => format!("set it to {least} or more"),
                (least, most) => format!("set it between {least} and {most}"),
            };
            problems.push(Problem::in_config(key, "the value is out of range", fix));
        }
    }
}
