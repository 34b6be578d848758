//! What a cycle gives back.

use std::time::Duration;

use drey_api::{Digest, Time, wire_enum};

use crate::{Overrides, State, VertexId};

#[derive(Clone, Debug)]
pub struct Outcome {
    pub state: State,
    /// What the job should run with, whether or not this cycle changed it.
    pub overrides: Overrides,
    pub verdict: Verdict,
    /// The verdict in words.
    pub reason: String,
    pub events: Vec<Event>,
    /// Events that were already given within `job.autoscaler.scaling.event.interval`.
    pub repeats: Vec<Event>,
    /// One for each vertex that the job has now. Empty while nothing can be measured.
    pub gauges: Vec<Gauges>,
}

wire_enum! {
    /// How a cycle ended. The words are fit for a metric's label.
    pub enum Verdict {
        NotRunning = "not_running",
        Failed = "failed",
        Collecting = "collecting",
        Rescaling = "rescaling",
        Balanced = "balanced",
        Delayed = "delayed",
        Scaled = "scaled",
        Tuned = "tuned",
        MetricsMissing = "metrics_missing",
        Limit = "limit",
        Skew = "skew",
        Bottleneck = "bottleneck",
        MemoryPressure = "memory_pressure",
        AdviceOnly = "advice_only",
        ExcludedPeriod = "excluded_period",
        Quota = "quota",
        NoRoom = "no_room",
        NotApplied = "not_applied",
    }
}

wire_enum! {
    pub enum Counter {
        Scalings = "scalings",
        Errors = "errors",
        Balanced = "balanced",
        Refusals = "refusals",
    }
}

impl Verdict {
    /// The counter that this verdict raises.
    pub fn counter(self) -> Option<Counter> {
        match self {
            Self::NotRunning | Self::Collecting | Self::Rescaling => None,
            Self::Failed => Some(Counter::Errors),
            Self::Balanced | Self::Delayed => Some(Counter::Balanced),
            Self::Scaled | Self::Tuned => Some(Counter::Scalings),
            _ => Some(Counter::Refusals),
        }
    }
}

wire_enum! {
    pub enum Severity {
        Normal = "Normal",
        Warning = "Warning",
    }
}

/// Reasons and keys are the Java operator's, where it has such an Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub reason: &'static str,
    pub message: String,
    /// What names the Kubernetes Event. `None` means the message.
    pub key: Option<String>,
    /// Equal for two that say the same, though their figures differ.
    pub identity: Digest,
}

impl Event {
    pub fn normal(reason: &'static str, message: impl Into<String>) -> Self {
        let message = message.into();
        Self { severity: Severity::Normal, reason, identity: Digest::derive(&[&reason, &message]), message, key: None }
    }

    pub fn warning(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::normal(reason, message) }
    }

    pub(crate) fn keyed(self, key: impl Into<String>) -> Self {
        let key = key.into();
        Self { identity: Digest::derive(&[&self.reason, &key]), key: Some(key), ..self }
    }
}

impl State {
    /// Whether `event` is worth telling, in which case it is not again for `interval`.
    pub fn is_news(&mut self, event: &Event, interval: Duration, now: Time) -> bool {
        /// Errors can differ without end.
        const MOST_REMEMBERED: usize = 64;
        self.said.retain(|(_, at)| now.since(*at) < interval);
        let is_news = self.said.iter().all(|(identity, _)| *identity != event.identity);
        if is_news {
            self.said.drain(..self.said.len().saturating_sub(MOST_REMEMBERED - 1));
            self.said.push((event.identity, now));
        }
        is_news
    }
}

/// One vertex's metrics. An unknown one is NaN.
#[derive(Clone, Debug)]
pub struct Gauges {
    pub vertex: VertexId,
    /// In the order of [`Self::NAMES`].
    pub values: [f64; 12],
}

impl Gauges {
    /// What follows `AutoScaler_jobVertexID_` in the Java operator's names.
    pub const NAMES: [&str; 12] = [
        "LOAD_Average",
        "TRUE_PROCESSING_RATE_Average",
        "TARGET_DATA_RATE_Average",
        "CATCH_UP_DATA_RATE_Current",
        "LAG_Current",
        "PARALLELISM_Current",
        "RECOMMENDED_PARALLELISM_Current",
        "MAX_PARALLELISM_Current",
        "NUM_SOURCE_PARTITIONS_Current",
        "SCALE_UP_RATE_THRESHOLD_Current",
        "SCALE_DOWN_RATE_THRESHOLD_Current",
        "EXPECTED_PROCESSING_RATE_Current",
    ];

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, f64)> {
        Self::NAMES.into_iter().zip(self.values)
    }
}

/// What a cycle has to say, gathered as it goes.
#[derive(Default)]
pub(crate) struct Report {
    pub(crate) events: Vec<Event>,
    /// Why a vertex or the job did not get what it needs.
    pub(crate) remarks: Vec<(Verdict, String)>,
    pub(crate) gauges: Vec<Gauges>,
}

impl Report {
    pub(crate) fn remark(&mut self, verdict: Verdict, words: String) {
        self.remarks.push((verdict, words));
    }

    pub(crate) fn refuse(&mut self, verdict: Verdict, event: Event) {
        self.remark(verdict, event.message.clone());
        self.events.push(event);
    }
}
