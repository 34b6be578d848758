//! The `KubeClient` series.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::time::Duration;

use drey_api::Time;
use http::{Method, StatusCode};

use super::histogram::Histogram;
use super::meter::Meter;
use crate::collection::Collection;
use crate::series::{Group, Value};

/// How a request to the API server ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reply {
    Status(StatusCode),
    /// The connection failed, or the deadline passed.
    Missing,
}

#[derive(Debug, Default)]
pub(super) struct Requests {
    slow_from: Duration,
    sent: Meter,
    failed: Meter,
    answered: Meter,
    slow: u64,
    by_method: HashMap<Method, u64>,
    by_code: BTreeMap<u16, Meter>,
    /// `1xx` to `5xx`.
    by_class: [Meter; 5],
    nanos: Histogram,
}

impl Requests {
    pub(super) fn new(slow_from: Duration) -> Self {
        Self { slow_from, ..Self::default() }
    }

    pub(super) fn record(&mut self, method: &Method, reply: Reply, took: Duration, now: Time, window: u64) {
        self.sent.mark(now);
        *self.by_method.entry(method.clone()).or_default() += 1;
        self.slow += u64::from(took >= self.slow_from);
        self.nanos.record(took.as_nanos().try_into().unwrap_or(u64::MAX), window);
        let Reply::Status(status) = reply else { return self.failed.mark(now) };
        let code = status.as_u16();
        self.answered.mark(now);
        self.by_code.entry(code).or_default().mark(now);
        if let Some(class) = self.by_class.get_mut(usize::from(code / 100 - 1)) {
            class.mark(now);
        }
        if code >= 300 {
            self.failed.mark(now);
        }
    }

    pub(super) fn read(&self, collection: &mut Collection) {
        let Collection { now, shown, series } = collection;
        let mut meter = |path: &dyn fmt::Display, meter: &Meter| {
            series.add(&Group::SYSTEM, format_args!("KubeClient.{path}.Count"), meter.count());
            series.add(&Group::SYSTEM, format_args!("KubeClient.{path}.NumPerSecond"), meter.rate(*now));
        };
        meter(&"HttpRequest", &self.sent);
        meter(&"HttpRequest.Failed", &self.failed);
        meter(&"HttpResponse", &self.answered);
        for (code, replies) in &self.by_code {
            meter(&format_args!("HttpResponse.{code}"), replies);
        }
        for (class, replies) in (1..).zip(&self.by_class).filter(|_| shown.code_classes) {
            meter(&format_args!("HttpResponse.{class}xx"), replies);
        }
        for (method, count) in &self.by_method {
            series.add(&Group::SYSTEM, format_args!("KubeClient.HttpRequest.{method}.Count"), Value::Counter(*count));
        }
        series.add(&Group::SYSTEM, "KubeClient.HttpRequest.Slow.Count", Value::Counter(self.slow));
        series.add(&Group::SYSTEM, "KubeClient.HttpResponse.TimeNanos", self.nanos.value());
    }
}
