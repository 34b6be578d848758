//! How the operator shows its live entries.

use std::time::Duration;

use drey_api::{Kind, Time};

use crate::collection::Collection;
use crate::series::{Group, Level, Value};
use crate::state::{Census, NamespaceMetrics, ResourceMetrics, SystemMetrics};

/// The operator, as the reporters see it.
pub trait Source: Send + Sync {
    /// The clock whose times the entries were given.
    fn now(&self) -> Time;

    /// Shows `reading` every live entry. It is called once for each scrape or report, and nothing
    /// is formatted or sent until it has returned, so it may hold a lock throughout.
    fn walk(&self, reading: &mut Reading);
}

/// Figures that the operator keeps anyway.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct OperatorFigures {
    /// Also true without leader election.
    pub is_leader: bool,
    /// The resources that are due for a reconcile and have not got it yet.
    pub queue_depth: usize,
    /// The Events that were given up since the process started.
    pub dropped_events: u64,
}

/// The series of one moment.
pub struct Reading(pub(crate) Collection);

impl Reading {
    pub fn system(&mut self, metrics: &SystemMetrics, figures: OperatorFigures) {
        metrics.read(&mut self.0);
        self.0.series.add(&Group::SYSTEM, "Leader", Value::Whole(figures.is_leader.into()));
        self.0.series.add(&Group::SYSTEM, "Queue.Depth", Value::size(figures.queue_depth));
        self.0.series.add(&Group::SYSTEM, "Events.Dropped.Count", Value::Counter(figures.dropped_events));
    }

    /// A watch without a `namespace` covers all of them. `in_doubt` is how long it has not been sound.
    pub fn watch(&mut self, kind: &str, namespace: Option<&str>, in_doubt: Option<Duration>) {
        let group = Group::SYSTEM.with("kind", kind).with("watchns", namespace.unwrap_or("ALL"));
        let seconds = in_doubt.unwrap_or_default().as_secs();
        self.0.series.add(&group, "Watch.<kind>.<watchns>.Sound", Value::Whole(in_doubt.is_none().into()));
        self.0.series.add(&group, "Watch.<kind>.<watchns>.InDoubtSeconds", Value::Whole(seconds));
    }

    /// One namespace, with its resources by name, in any order. A kind of which it has no resource
    /// gets no series.
    pub fn namespace<'a>(
        &mut self,
        name: &str,
        metrics: &NamespaceMetrics,
        resources: impl IntoIterator<Item = (&'a str, &'a ResourceMetrics)>,
    ) {
        let namespace = Group::SYSTEM.with("resourcens", name).at(Level::Namespace);
        let mut kinds: [Option<(Group, Census<'a>)>; Kind::ALL.len()] = Default::default();
        for (name, resource) in resources {
            let kind = resource.kind();
            let (group, census) = kinds[kind as usize]
                .get_or_insert_with(|| (namespace.with("resourcetype", kind.as_str()), Census::default()));
            census.count(resource.standing());
            resource.read(&group.with("resourcename", name).at(Level::Resource), &mut self.0);
        }
        for (&kind, counted) in Kind::ALL.iter().zip(kinds) {
            if let Some((group, census)) = counted {
                census.read(kind, &group, &mut self.0);
                metrics.read(kind, &group, &mut self.0);
            }
        }
    }
}
