//! What the metrics remember of one resource.

use std::time::Duration;

use drey_api::{Kind, Time};

use super::lifecycle::Tracker;
use super::observed::Standing;
use super::{AutoscalerFigures, JobFigures, NamespaceMetrics, ObservedStatus, Outcome, SystemMetrics};
use crate::collection::Collection;
use crate::series::{Group, Value};

/// Keep it on the resource's entry, for as long as the uid stays the same.
#[derive(Debug)]
pub struct ResourceMetrics {
    standing: Standing,
    lifecycle: Tracker,
    /// In the order of [`WatchEvent`].
    events: [u32; 3],
    reconciles: Reconciles,
    job: Option<Box<JobFigures>>,
    autoscaler: Option<Box<AutoscalerFigures>>,
}

/// A change of the resource, or of an object that belongs to it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WatchEvent {
    Added,
    Updated,
    Deleted,
}

#[derive(Debug, Default)]
struct Reconciles {
    begun: u32,
    retries: u32,
    finished: u32,
    failed: u32,
    cleaned_up: u32,
    last_failed: bool,
}

impl ResourceMetrics {
    pub fn new(kind: Kind) -> Self {
        Self {
            standing: Standing::new(kind),
            lifecycle: Tracker::default(),
            events: [0; 3],
            reconciles: Reconciles::default(),
            job: None,
            autoscaler: None,
        }
    }

    pub fn event_arrived(&mut self, event: WatchEvent) {
        count_if(true, &mut self.events[event as usize]);
    }

    /// Call it for each version of the resource that enters the cache.
    pub fn status_seen(
        &mut self,
        observed: ObservedStatus,
        now: Time,
        namespace: &mut NamespaceMetrics,
        system: &mut SystemMetrics,
    ) {
        let Some(standing) = observed.standing else { return };
        let kind = standing.kind();
        if standing.is_failing_blue_green() && !self.standing.is_failing_blue_green() {
            namespace.blue_green_failures += 1;
        }
        if let Some(state) = standing.state() {
            system.kinds.insert(kind);
            self.lifecycle.see(state, observed.created, now, |span, seconds| {
                namespace.lifecycle.record((kind, span), seconds, system.window);
                system.lifecycle.record((kind, span), seconds, system.window);
            });
        }
        self.standing = standing;
    }

    /// A steady resource gets no new version, so this also counts as a observed of its state.
    /// Without that, an upgrade would seem to start at the previous write of the status.
    pub fn reconcile_began(&mut self, now: Time) {
        self.lifecycle.touch(now);
        count_if(true, &mut self.reconciles.begun);
        count_if(self.reconciles.last_failed, &mut self.reconciles.retries);
    }

    pub fn reconcile_ended(
        &mut self,
        outcome: Outcome,
        took: Duration,
        namespace: &mut NamespaceMetrics,
        system: &SystemMetrics,
    ) {
        let (kind, reconciles) = (self.standing.kind(), &mut self.reconciles);
        reconciles.last_failed = matches!(outcome, Outcome::Failed | Outcome::CleanupFailed);
        count_if(true, &mut reconciles.finished);
        count_if(reconciles.last_failed, &mut reconciles.failed);
        count_if(outcome == Outcome::CleanedUp, &mut reconciles.cleaned_up);
        namespace.reconciles.record((kind, outcome.label(kind)), took.as_secs(), system.window);
    }

    /// Replaces all of the figures.
    pub fn set_job(&mut self, figures: JobFigures) {
        self.job = (figures != JobFigures::default()).then(|| Box::new(figures));
    }

    /// The figures to update. They take memory from the first call on.
    pub fn autoscaler(&mut self) -> &mut AutoscalerFigures {
        self.autoscaler.get_or_insert_default()
    }

    pub(crate) const fn kind(&self) -> Kind {
        self.standing.kind()
    }

    pub(crate) const fn standing(&self) -> &Standing {
        &self.standing
    }

    pub(crate) fn read(&self, group: &Group, collection: &mut Collection) {
        let Collection { now, shown, series } = collection;
        // As in Java, each of these appears when it first counts.
        for (path, count) in self.counters().into_iter().filter(|&(_, count)| shown.reconciles && count > 0) {
            series.add(group, path, Value::Counter(count.into()));
        }
        if let Some(job) = self.job.as_ref().filter(|_| shown.resources) {
            job.read(group, *now, series);
        }
        if matches!(self.kind(), Kind::Deployment | Kind::SessionJob) {
            self.autoscaler.as_deref().unwrap_or(&AutoscalerFigures::default()).read(group, series);
        }
    }

    const fn counters(&self) -> [(&'static str, u32); 9] {
        let [added, updated, deleted] = self.events;
        [
            ("JOSDK.Resource.Event.Count", added.saturating_add(updated).saturating_add(deleted)),
            ("JOSDK.Resource.Event.ADDED.Count", added),
            ("JOSDK.Resource.Event.UPDATED.Count", updated),
            ("JOSDK.Resource.Event.DELETED.Count", deleted),
            ("JOSDK.Reconciliation.Count", self.reconciles.begun),
            ("JOSDK.Reconciliation.retries.Count", self.reconciles.retries),
            ("JOSDK.Reconciliation.finished.Count", self.reconciles.finished),
            ("JOSDK.Reconciliation.failed.Count", self.reconciles.failed),
            ("JOSDK.Reconciliation.cleanup.Count", self.reconciles.cleaned_up),
        ]
    }
}

fn count_if(condition: bool, counter: &mut u32) {
    *counter = counter.saturating_add(condition.into());
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::series::Point;

    /// There are tens of thousands of the first and hundreds of thousands of the second.
    #[test]
    fn entries_and_series_stay_small() {
        assert!(size_of::<ResourceMetrics>() <= 144, "{}", size_of::<ResourceMetrics>());
        assert!(size_of::<Point>() <= 24, "{}", size_of::<Point>());
    }
}
