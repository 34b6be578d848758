//! The watches of a set of namespaces that may change.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use drey_flink::ObjectKind;
use drey_process::Namespaces;
use tokio::sync::{Notify, mpsc};
use tokio::task::{AbortHandle, JoinSet};

use super::id::WatchId;
use super::watcher::{WatchFailure, Watcher};
use crate::shared::Shared;

/// Owns one task for each watched kind and namespace.
pub(crate) struct WatchSet {
    shared: Arc<Shared>,
    kinds: Vec<ObjectKind>,
    tasks: JoinSet<()>,
    running: BTreeMap<WatchId, AbortHandle>,
    gap_found: Arc<Notify>,
}

impl WatchSet {
    pub(crate) fn new(shared: Arc<Shared>, kinds: Vec<ObjectKind>) -> Self {
        Self { shared, kinds, tasks: JoinSet::new(), running: BTreeMap::new(), gap_found: Arc::default() }
    }

    /// Opens and closes watches to match `namespaces`. The resources of a removed namespace are dropped from
    /// the cache, and their clusters keep running. The receiver gets each new watch's first outcome.
    pub(crate) async fn cover(&mut self, namespaces: &Namespaces) -> mpsc::Receiver<Result<(), WatchFailure>> {
        let scopes: Vec<Option<String>> = match namespaces {
            Namespaces::All => vec![None],
            Namespaces::Own => vec![Some(self.shared.api.own_namespace().into())],
            Namespaces::Named(names) => names.iter().cloned().map(Some).collect(),
        };
        let of_scope = |namespace: &Option<String>| {
            self.kinds.iter().map(|kind| WatchId { kind: *kind, namespace: namespace.clone() }).collect::<Vec<_>>()
        };
        let wanted: BTreeSet<_> = scopes.iter().flat_map(of_scope).collect();
        crate::open_files::raise_limit_for(wanted.len());

        // An old watch empties its part of the cache when it ends, so it must end before a new watch starts.
        for (_, task) in self.running.extract_if(.., |id, _| !wanted.contains(id)) {
            task.abort();
        }
        while self.tasks.len() > self.running.len() {
            self.tasks.join_next().await;
        }
        let (sender, receiver) = mpsc::channel(wanted.len().max(1));
        for id in wanted {
            self.running.entry(id.clone()).or_insert_with(|| {
                self.tasks.spawn(Watcher::new(self.shared.clone(), id, self.gap_found.clone()).run(sender.clone()))
            });
        }
        receiver
    }

    /// Returns only if a watch has panicked.
    pub(crate) async fn failure(&mut self) {
        if self.tasks.join_next().await.is_none() {
            std::future::pending::<()>().await;
        }
    }

    pub(crate) async fn close(mut self) {
        self.tasks.shutdown().await;
    }
}
