//! The cache of every watch. The cache does no I/O: each update returns the resources to wake.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use drey_api::Time;
use drey_api::{Kind, ResourceRef};
use drey_client::decode::Member;
use drey_core::facts::{Cluster, Loss, SessionJobSummary, SnapshotSummary};
use drey_core::{AnyResource, Memory};
use drey_flink::{ObjectKind, Role};
use drey_metrics::{NamespaceMetrics, Outcome, Reading, SystemMetrics, WatchEvent};

use super::id::WatchId;
use super::item::{Cached, Content, Item, Summary};
use super::packed::Footprint;
use crate::lock;
use crate::queue::Cause;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Change {
    Wake(ResourceRef, Cause),
    Gone(ResourceRef),
}

/// The uid and version of each object of one watch, by namespace and name.
pub(super) type Listing = BTreeMap<(String, String), (String, u64)>;

/// The cached objects, by namespace. Only a list can replace an object with an older version, and the
/// reply to the operator's own request never restores an object that a watch has removed.
pub(crate) struct Store {
    namespaces: BTreeMap<Box<str>, Namespace>,
    system: Arc<Mutex<SystemMetrics>>,
}

#[derive(Default)]
struct Namespace {
    items: BTreeMap<ObjectKind, BTreeMap<Box<str>, Item>>,
    /// `(parent's name, parent's kind, child's kind, child's name)`.
    children: BTreeSet<(Box<str>, Kind, ObjectKind, Box<str>)>,
    metrics: NamespaceMetrics,
}

impl Namespace {
    fn get(&self, kind: ObjectKind, name: &str) -> Option<&Item> {
        self.items.get(&kind)?.get(name)
    }

    fn children_of(&self, kind: Kind, name: &str) -> impl Iterator<Item = (ObjectKind, &Item)> {
        let first = (name.into(), kind, ObjectKind::ConfigMap, Box::default());
        let links = self.children.range(first..).take_while(move |link| &*link.0 == name && link.1 == kind);
        links.filter_map(|(_, _, kind, name)| Some((*kind, self.get(*kind, name)?)))
    }

    /// The resources to wake when `item` changes.
    fn neighbours(&self, kind: ObjectKind, item: &Item) -> Vec<Change> {
        let wake = |kind, name: &str| Change::Wake(ResourceRef::new(kind, &item.namespace, name), Cause::Neighbour);
        let mut changes: Vec<_> = item.parent.iter().map(|(kind, name)| wake(*kind, name)).collect();
        if let ObjectKind::Flink(kind) = kind {
            changes.extend(self.children_of(kind, &item.name).filter_map(|(kind, child)| {
                match (kind, &child.resource()?.summary) {
                    (_, Summary::Snapshot(Some(snapshot))) if snapshot.state.is_final() && !snapshot.terminating => {
                        None
                    }
                    (ObjectKind::Flink(kind), _) => Some(wake(kind, &child.name)),
                    _ => None,
                }
            }));
        }
        changes
    }

    /// Returns whether the pod's resource did not know of this yet.
    fn note_loss(&mut self, pod: &Item, loss: Loss) -> bool {
        let parent =
            pod.parent.as_ref().and_then(|(kind, name)| self.items.get_mut(&ObjectKind::Flink(*kind))?.get_mut(name));
        let Some(cached) = parent.and_then(Item::resource_mut) else { return false };
        let is_news = !cached.losses.contains(&loss);
        loss.join(&mut cached.losses);
        is_news
    }

    fn take(&mut self, kind: ObjectKind, name: &str) -> Option<Item> {
        let item = self.items.get_mut(&kind)?.remove(name)?;
        if let Some((parent_kind, parent)) = item.parent.clone() {
            self.children.remove(&(parent, parent_kind, kind, name.into()));
        }
        Some(item)
    }
}

impl Store {
    pub(crate) fn new(system: Arc<Mutex<SystemMetrics>>) -> Self {
        Self { namespaces: BTreeMap::new(), system }
    }

    /// Takes an object from a list, whatever version is cached.
    pub(super) fn put(&mut self, kind: ObjectKind, mut item: Item) -> Vec<Change> {
        let namespace = self.namespaces.entry(item.namespace.clone()).or_default();
        let mut old = namespace.take(kind, &item.name).filter(|old| old.uid == item.uid);
        let has_news = item.loss.take().is_some_and(|loss| namespace.note_loss(&item, *loss));
        let mut changes = if !has_news && old.as_ref().is_some_and(|old| old.is_same_to_neighbours(&item)) {
            Vec::new()
        } else {
            namespace.neighbours(kind, &item)
        };

        let reference = |kind| ResourceRef::new(kind, &item.namespace, &item.name);
        if let (ObjectKind::Flink(kind), Content::Resource(new)) = (kind, &mut item.content) {
            let old = old.as_mut().and_then(Item::resource_mut);
            if old.as_ref().is_none_or(|old| old.demand != new.demand) {
                changes.push(Change::Wake(reference(kind), Cause::Edit));
            }
            let event = if old.is_some() { WatchEvent::Updated } else { WatchEvent::Added };
            if let Some(old) = old {
                std::mem::swap(&mut new.metrics, &mut old.metrics);
                new.scaling = old.scaling.take();
                new.losses = std::mem::take(&mut old.losses);
                new.memory = std::mem::take(&mut old.memory);
                new.submission = old.submission.take();
                new.canary = old.canary.filter(|_| new.demand.is_canary);
            }
            new.metrics.event_arrived(event);
            if let Some((observed, at)) = new.unreported.take().map(|unreported| *unreported) {
                new.metrics.status_seen(observed, at, &mut namespace.metrics, &mut lock(&self.system));
            }
        }
        if let Some((parent_kind, parent)) = item.parent.clone() {
            namespace.children.insert((parent, parent_kind, kind, item.name.clone()));
        }
        namespace.items.entry(kind).or_default().insert(item.name.clone(), item);
        changes
    }

    /// Takes an object from a watch, which may be behind the reply to one of the operator's writes.
    pub(super) fn apply(&mut self, kind: ObjectKind, item: Item) -> Vec<Change> {
        let is_known = self.knows(kind, (&item.namespace, &item.name, &item.uid), item.version);
        if is_known { Vec::new() } else { self.put(kind, item) }
    }

    /// Whether the cache has this version of the object, or a later one.
    pub(super) fn knows(&self, kind: ObjectKind, (namespace, name, uid): (&str, &str, &str), version: u64) -> bool {
        self.item(kind, namespace, name).is_some_and(|known| &*known.uid == uid && known.version >= version)
    }

    /// Takes the reply to one of the operator's requests. An object that a watch has removed stays removed.
    pub(crate) fn advance(&mut self, kind: ObjectKind, item: Item) -> Vec<Change> {
        if self.item(kind, &item.namespace, &item.name).is_none_or(|known| known.uid != item.uid) {
            return Vec::new();
        }
        let own = (item.namespace.clone(), item.name.clone());
        let is_own = |resource: &ResourceRef| {
            ObjectKind::Flink(resource.kind) == kind && (&*resource.namespace, &*resource.name) == (&own.0, &own.1)
        };
        let mut changes = self.apply(kind, item);
        changes.retain(|change| !matches!(change, Change::Wake(resource, _) if is_own(resource)));
        changes
    }

    pub(crate) fn remove(&mut self, kind: ObjectKind, namespace: &str, name: &str, uid: &str) -> Vec<Change> {
        let Some(objects) = self
            .namespaces
            .get_mut(namespace)
            .filter(|all| all.get(kind, name).is_some_and(|known| &*known.uid == uid))
        else {
            return Vec::new();
        };
        let mut changes = objects.take(kind, name).map(|item| objects.neighbours(kind, &item)).unwrap_or_default();
        if let ObjectKind::Flink(kind) = kind {
            changes.push(Change::Gone(ResourceRef::new(kind, namespace, name)));
        }
        if objects.items.values().all(BTreeMap::is_empty) {
            self.namespaces.remove(namespace);
        }
        changes
    }

    /// Removes what `watch` has cached and `keep` does not list.
    pub(super) fn retain(&mut self, watch: &WatchId, keep: &BTreeSet<Box<str>>) -> Vec<Change> {
        let doomed = self.items_of(watch).filter(|item| !keep.contains(&item.uid));
        let doomed: Vec<_> = doomed.map(|item| (item.namespace.clone(), item.name.clone(), item.uid.clone())).collect();
        doomed.iter().flat_map(|(namespace, name, uid)| self.remove(watch.kind, namespace, name, uid)).collect()
    }

    /// Whether the cache lacks something that a consistent read at `listed_at` showed. The watch
    /// has delivered everything up to `position`, unless it has dropped some.
    pub(super) fn lags(&self, watch: &WatchId, listing: &Listing, listed_at: u64, position: u64) -> bool {
        let is_missed = |((namespace, name), (_, version)): (&(String, String), &(String, u64))| {
            // An object that is not cached may have been deleted since, if the watch has gone past the list.
            *version > position
                || self
                    .item(watch.kind, namespace, name)
                    .map_or(position <= listed_at, |known| known.version < *version)
        };
        let is_left_over = |item: &Item| {
            let listed = listing.get(&(item.namespace.to_string(), item.name.to_string()));
            item.version <= listed_at && listed.is_none_or(|(uid, _)| **uid != *item.uid)
        };
        listing.iter().any(is_missed) || self.items_of(watch).any(is_left_over)
    }

    fn items_of(&self, watch: &WatchId) -> impl Iterator<Item = &Item> {
        let all = self.namespaces.values().filter(|_| watch.namespace.is_none());
        let one = watch.namespace.as_deref().and_then(|name| self.namespaces.get(name));
        all.chain(one).filter_map(|namespace| namespace.items.get(&watch.kind)).flat_map(BTreeMap::values)
    }

    fn item(&self, kind: ObjectKind, namespace: &str, name: &str) -> Option<&Item> {
        self.namespaces.get(namespace)?.get(kind, name)
    }

    pub(crate) fn get(&self, resource: &ResourceRef) -> Option<&Item> {
        self.item(ObjectKind::Flink(resource.kind), &resource.namespace, &resource.name)
    }

    /// A reconcile may also read the job and the cluster that the resource names.
    pub(crate) fn footprint(&self, resource: &ResourceRef) -> Footprint {
        let parent = |item: &&Item| {
            let (kind, name) = item.parent.as_ref()?;
            self.item(ObjectKind::Flink(*kind), &item.namespace, name)
        };
        let chain = std::iter::successors(self.get(resource), parent).take(3);
        chain.filter_map(|item| Some(item.resource()?.footprint)).reduce(Footprint::with_neighbour).unwrap_or_default()
    }

    pub(crate) fn get_mut(&mut self, resource: &ResourceRef) -> Option<&mut Item> {
        self.namespaces
            .get_mut(&*resource.namespace)?
            .items
            .get_mut(&ObjectKind::Flink(resource.kind))?
            .get_mut(&*resource.name)
    }

    /// `None` if the resource is gone, also when a new resource has its name.
    pub(crate) fn entry_of(&mut self, resource: &AnyResource) -> Option<&mut Cached> {
        self.get_mut(&resource.reference()).filter(|item| *item.uid == resource.metadata().uid)?.resource_mut()
    }

    /// Stores a reconcile's memory and metrics, unless the resource has been deleted meanwhile.
    pub(crate) fn reconcile_ended(&mut self, resource: &AnyResource, memory: Memory, outcome: Outcome, took: Duration) {
        let metadata = resource.metadata();
        let Some(Namespace { items, metrics, .. }) = self.namespaces.get_mut(&*metadata.namespace) else { return };
        let item = items.get_mut(&ObjectKind::Flink(resource.kind())).and_then(|all| all.get_mut(&*metadata.name));
        if let Some(cached) = item.filter(|item| *item.uid == metadata.uid).and_then(Item::resource_mut) {
            cached.metrics.reconcile_ended(outcome, took, metrics, &lock(&self.system));
            cached.metrics.set_job(crate::figures::job_figures(resource, &memory.figures));
            cached.memory = memory;
            cached.losses.retain(|loss| crate::now() < loss.time + Loss::LIFETIME);
            cached.losses.shrink_to_fit();
        }
    }

    pub(crate) fn show(&self, reading: &mut Reading) {
        for (name, namespace) in &self.namespaces {
            let items = namespace.items.values().flat_map(BTreeMap::values);
            let resources = items.filter_map(|item| Some((&*item.name, &item.resource()?.metrics)));
            reading.namespace(name, &namespace.metrics, resources);
        }
    }

    pub(crate) fn contains(&self, resource: &ResourceRef) -> bool {
        self.get(resource).is_some()
    }

    pub(crate) fn failing_canaries(&self) -> impl Iterator<Item = String> {
        let items = self.namespaces.values().flat_map(|namespace| namespace.items.values()).flat_map(BTreeMap::values);
        let is_failing =
            |item: &&Item| item.resource().and_then(|cached| cached.canary).is_some_and(|canary| !canary.is_healthy);
        items.filter(is_failing).map(|item| format!("{}/{}", item.namespace, item.name))
    }

    fn children_of(&self, kind: Kind, namespace: &str, name: &str) -> impl Iterator<Item = (ObjectKind, &Item)> {
        self.namespaces.get(namespace).into_iter().flat_map(move |objects| objects.children_of(kind, name))
    }

    pub(crate) fn cluster(&self, namespace: &str, name: &str) -> Cluster {
        let resource = self.item(ObjectKind::Flink(Kind::Deployment), namespace, name).and_then(Item::resource);
        let mut cluster =
            Cluster { losses: resource.map(|it| it.losses.clone()).unwrap_or_default(), ..Cluster::default() };
        for (_, item) in self.children_of(Kind::Deployment, namespace, name) {
            match &item.content {
                Content::Deployment(role, deployment)
                    if deployment.name != drey_flink::names::deployment(name, *role) => {}
                Content::Deployment(Role::JobManager, deployment) => cluster.job_manager = Some((**deployment).clone()),
                Content::Deployment(Role::TaskManager, deployment) => {
                    cluster.task_managers = Some((**deployment).clone())
                }
                Content::Pod(pod) => pod.clone().join(&mut cluster),
                Content::Resource(_) | Content::Other => {}
            }
        }
        cluster
    }

    fn all(&self, kind: ObjectKind) -> impl Iterator<Item = &Item> {
        self.namespaces.values().filter_map(move |namespace| namespace.items.get(&kind)).flat_map(BTreeMap::values)
    }

    pub(super) fn wake_clusters_on(&self, node: &str) -> Vec<Change> {
        let wake = |item: &Item| {
            let (Content::Pod(Member::Ordinary(pod)), Some((kind, name))) = (&item.content, &item.parent) else {
                return None;
            };
            let is_there = pod.node.as_deref() == Some(node);
            is_there.then(|| Change::Wake(ResourceRef::new(*kind, &item.namespace, name), Cause::Neighbour))
        };
        self.all(ObjectKind::Pod).filter_map(wake).collect()
    }

    /// Jobs that have joined the queue in the same millisecond go by their uids.
    pub(crate) fn moves_before(&self, time: Time, asker: &AnyResource) -> usize {
        let is_ahead = |item: &&Item| {
            let since = item.resource().and_then(|cached| cached.memory.figures.moving_since);
            since.is_some_and(|since| (since, &*item.uid) < (time, &*asker.metadata().uid))
        };
        self.all(ObjectKind::Flink(Kind::Deployment)).filter(is_ahead).count()
    }

    pub(crate) fn snapshots_of(&self, job: &ResourceRef) -> Vec<SnapshotSummary> {
        let summary = |(_, item): (_, &Item)| match &item.resource()?.summary {
            Summary::Snapshot(snapshot) => snapshot.clone(),
            _ => None,
        };
        self.children_of(job.kind, &job.namespace, &job.name).filter_map(summary).collect()
    }

    pub(crate) fn session_jobs_of(&self, cluster: &ResourceRef) -> Vec<SessionJobSummary> {
        let summary = |(_, item): (_, &Item)| match &item.resource()?.summary {
            Summary::SessionJob { to_cluster, .. } => Some(to_cluster.clone()),
            _ => None,
        };
        self.children_of(cluster.kind, &cluster.namespace, &cluster.name).filter_map(summary).collect()
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn empty() -> Store {
        Store::new(Arc::new(Mutex::new(SystemMetrics::new(&drey_api::config::Config::default()))))
    }

    const KIND: ObjectKind = ObjectKind::Flink(Kind::Deployment);

    fn resource(uid: &str, version: u64, generation: i64) -> Item {
        let metadata = json!({"namespace": "n", "name": "a", "uid": uid, "resourceVersion": version.to_string(), "generation": generation});
        Item::parse(KIND, &json!({ "metadata": metadata }).to_string()).unwrap()
    }

    fn reference() -> ResourceRef {
        ResourceRef::new(Kind::Deployment, "n", "a")
    }

    #[test]
    fn only_edits_wake_a_resource() {
        let mut store = empty();
        let woken = || [Change::Wake(reference(), Cause::Edit)];
        assert_eq!(store.apply(KIND, resource("1", 1, 1)), woken());
        assert_eq!(store.apply(KIND, resource("1", 2, 1)), []);
        assert_eq!(store.apply(KIND, resource("1", 3, 2)), woken());
        assert_eq!(store.apply(KIND, resource("2", 4, 2)), woken());
    }

    #[test]
    fn a_damaged_status_wakes_its_resource_and_a_write_of_our_own_does_not() {
        let in_state = |version: &str, state: Option<&str>| {
            let metadata = json!({"namespace": "n", "name": "a", "uid": "1", "resourceVersion": version});
            Item::parse(KIND, &json!({"metadata": metadata, "status": {"jobStatus": {"state": state}}}).to_string())
        };
        let mut store = empty();
        store.apply(KIND, in_state("1", None).unwrap());
        assert_eq!(store.advance(KIND, in_state("2", Some("RUNNING")).unwrap()), []);
        assert_eq!(store.apply(KIND, in_state("3", None).unwrap()), [Change::Wake(reference(), Cause::Edit)]);
    }

    #[test]
    fn a_lagging_watch_does_not_undo_a_write_and_a_late_reply_does_not_undo_a_deletion() {
        let mut store = empty();
        store.apply(KIND, resource("1", 1, 1));
        store.advance(KIND, resource("1", 5, 1));
        store.apply(KIND, resource("1", 3, 1));
        assert_eq!(store.get(&reference()).unwrap().version, 5);
        assert_eq!(store.remove(KIND, "n", "a", "1"), [Change::Gone(reference())]);
        store.advance(KIND, resource("1", 6, 1));
        assert!(store.namespaces.is_empty());
    }

    #[test]
    fn an_audit_finds_each_kind_of_gap() {
        let watch = WatchId { kind: KIND, namespace: None };
        let listing = |version| Listing::from([(("n".into(), "a".into()), ("1".into(), version))]);
        let mut store = empty();
        assert!(store.lags(&watch, &listing(5), 9, 4), "a missed creation");
        assert!(!store.lags(&watch, &listing(5), 9, 10), "deleted after the list");
        store.apply(KIND, resource("1", 5, 1));
        assert!(!store.lags(&watch, &listing(5), 9, 5));
        assert!(store.lags(&watch, &listing(5), 9, 4), "known only from our own write");
        assert!(store.lags(&watch, &listing(7), 9, 8), "a dropped update");
        assert!(store.lags(&watch, &Listing::new(), 9, 5), "a missed deletion");
        assert!(!store.lags(&watch, &Listing::new(), 4, 5), "created after the list");
    }
}
