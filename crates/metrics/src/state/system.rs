//! What the operator remembers across namespaces. Its size has a bound.

use std::collections::BTreeSet;
use std::time::Duration;

use drey_api::config::Config;
use drey_api::{Kind, Time, options};

use super::histogram::Histograms;
use super::lifecycle::Span;
use super::requests::{Reply, Requests};
use crate::collection::Collection;
use crate::series::Group;

#[derive(Debug)]
pub struct SystemMetrics {
    /// How many values each histogram keeps.
    pub(super) window: u64,
    /// A kind's histograms appear with its first resource.
    pub(super) kinds: BTreeSet<Kind>,
    pub(super) lifecycle: Histograms<(Kind, Span)>,
    requests: Requests,
}

impl SystemMetrics {
    pub fn new(options: &Config) -> Self {
        Self {
            window: options.get(&options::HISTOGRAM_WINDOW).0.unsigned_abs(),
            kinds: BTreeSet::new(),
            lifecycle: Histograms::default(),
            requests: Requests::new(options.get(&options::SLOW_REQUEST)),
        }
    }

    /// A request to the API server. For a watch, `took` ends with the reply's headers.
    pub fn request_ended(&mut self, method: &http::Method, reply: Reply, took: Duration, now: Time) {
        self.requests.record(method, reply, took, now, self.window);
    }

    pub(crate) fn read(&self, collection: &mut Collection) {
        if collection.shown.requests {
            self.requests.read(collection);
        }
        if collection.shown.lifecycle {
            for &kind in &self.kinds {
                self.lifecycle.read(kind, &Group::SYSTEM, format_args!("{kind}."), &mut collection.series);
            }
        }
    }
}
