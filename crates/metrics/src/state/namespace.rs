//! What a namespace remembers beyond the state of its resources.

use drey_api::Kind;

use super::histogram::Histograms;
use super::lifecycle::Span;
use crate::collection::Collection;
use crate::series::{Group, Value};

/// Drop it with the namespace's last resource. It allocates nothing until something is measured.
#[derive(Debug, Default)]
pub struct NamespaceMetrics {
    pub(super) lifecycle: Histograms<(Kind, Span)>,
    /// By the label of the reconcile's outcome.
    pub(super) reconciles: Histograms<(Kind, &'static str)>,
    pub(super) blue_green_failures: u64,
}

/// How a reconcile of a resource ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It left the status as it was.
    Unchanged,
    StatusWritten,
    Failed,
    /// The resource is being deleted, and keeps its finalizer for now.
    CleanupWaiting,
    /// The finalizer is removed.
    CleanedUp,
    CleanupFailed,
}

impl Outcome {
    /// Java's labels say what its framework wrote for the controller, which differs by kind.
    pub(super) const fn label(self, kind: Kind) -> &'static str {
        match (self, kind) {
            (Self::StatusWritten, Kind::Snapshot) => "reconcile.both",
            (Self::StatusWritten, Kind::BlueGreen) => "reconcile.status",
            (Self::StatusWritten | Self::Unchanged, _) => "reconcile.resource",
            (Self::Failed, _) => "reconcile.failed",
            (Self::CleanupWaiting, _) => "cleanup.finalizerNotRemoved",
            (Self::CleanedUp, _) => "cleanup.delete",
            (Self::CleanupFailed, _) => "cleanup.failed",
        }
    }
}

impl NamespaceMetrics {
    pub(crate) fn read(&self, kind: Kind, group: &Group, collection: &mut Collection) {
        let Collection { shown, series, .. } = collection;
        if shown.namespace_histograms {
            self.lifecycle.read(kind, group, "", series);
        }
        if shown.resources && kind == Kind::BlueGreen {
            series.add(group, "Failures", Value::Counter(self.blue_green_failures));
        }
        for ((_, label), histogram) in self.reconciles.iter().filter(|((of, _), _)| shown.reconciles && *of == kind) {
            series.add(group, format_args!("JOSDK.{label}.TimeSeconds"), histogram.value());
        }
    }
}
