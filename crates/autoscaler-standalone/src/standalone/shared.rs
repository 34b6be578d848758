//! What the cycles of all jobs share.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::{Problems, Time, options};
use jiff::tz::TimeZone;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::client::Client;
use crate::sql::Database;

pub(super) struct Shared {
    pub(super) config: Config,
    pub(super) zone: Option<TimeZone>,
    pub(super) flink: Client,
    pub(super) states: Option<Database>,
    pub(super) events: Option<Database>,
    pub(super) permits: Semaphore,
}

impl Shared {
    pub(super) fn pause(&self) -> Duration {
        self.config.get(&options::SWEEP_INTERVAL).0
    }

    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.config.get(&options::AUTOSCALER_CLIENT_TIMEOUT).0.min(Duration::from_hours(1))
    }
}

/// Here the options are not in a resource's spec.
pub(super) fn without_spec(problems: Problems) -> String {
    let bare = |mut problem: drey_api::Problem| {
        problem.field = problem.field.trim_start_matches("spec.flinkConfiguration[").trim_end_matches(']').into();
        problem.to_string()
    };
    problems.into_iter().map(bare).collect::<Vec<_>>().join(" ")
}

pub(super) fn now() -> Time {
    Time::from_millis(jiff::Timestamp::now().as_millisecond())
}
