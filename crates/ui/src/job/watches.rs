//! The watches that tell an open job's page to read its job again.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use drey_api::Kind;
use drey_autoscaler::ConfigMap;
use drey_cli::cluster::{ApiError, Cluster, Installation, Location, News};
use drey_core::history::config_map_name;
use drey_flink::ObjectKind;
use drey_process::lock;
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::subject::Subject;

/// By the URI of each collection whose watch has failed.
type Failures = Arc<Mutex<BTreeMap<String, ApiError>>>;

#[derive(Default)]
pub(super) struct Watches {
    /// By their URIs.
    running: BTreeMap<String, AbortOnDropHandle<()>>,
    failures: Failures,
    pub(super) change: Arc<Notify>,
}

impl Watches {
    pub(super) fn failure(&self) -> Option<ApiError> {
        lock(&self.failures).values().next().cloned()
    }

    /// Starts those of `collections` that do not run yet.
    pub(super) fn add(&mut self, cluster: &Cluster, collections: impl IntoIterator<Item = Location>) {
        for collection in collections {
            self.running.entry(collection.uri()).or_insert_with(|| {
                AbortOnDropHandle::new(spawn_local(watch(
                    cluster.clone(),
                    collection,
                    self.change.clone(),
                    self.failures.clone(),
                )))
            });
        }
    }
}

async fn watch(cluster: Cluster, collection: Location, change: Arc<Notify>, failures: Failures) {
    let take = |news| {
        let is_news = match news {
            // A kind whose CRD is not installed never changes.
            News::Failed(error) if error.is_not_found() => false,
            News::Failed(error) => lock(&failures).insert(collection.uri(), error).is_none(),
            // Without the right to watch, each list is followed by the same refusal.
            News::Listed(_) if lock(&failures).get(&collection.uri()).is_some_and(|it| it.code() == Some(403)) => false,
            _ => {
                lock(&failures).remove(&collection.uri());
                true
            }
        };
        if is_news {
            change.notify_one();
        }
    };
    cluster.watch(&collection, |_| Ok(()), take).await
}

pub(super) fn named(kind: ObjectKind, namespace: &str, name: &str) -> Location {
    Location::collection(kind, Some(namespace)).with("fieldSelector", &format!("metadata.name={}", as_value(name)))
}

/// The Events of a resource, and those of a Deployment of the same name.
pub(super) fn events_of(namespace: &str, name: &str) -> Location {
    let selector = format!("involvedObject.name={}", as_value(name));
    Location::collection(ObjectKind::Event, Some(namespace)).with("fieldSelector", &selector)
}

/// Escapes what a field selector would read as syntax.
fn as_value(text: &str) -> String {
    text.replace('\\', "\\\\").replace(',', "\\,").replace('=', "\\=")
}

/// What the page shows besides the resource itself.
pub(super) fn around(subject: &Subject) -> Vec<Location> {
    let (job, namespace) = (&subject.job, &subject.job.namespace);
    let host =
        subject.stored.resource.host_name().map(|name| named(ObjectKind::Flink(Kind::Deployment), namespace, &name));
    let operator = subject.session.operators.serving(namespace).and_then(Installation::deployment_watch);
    let always = [events_of(namespace, &job.name), named(ObjectKind::ConfigMap, namespace, &config_map_name(job))];
    let holder = subject.holder();
    let scaled = ConfigMap::names(holder.kind(), &holder.metadata().name);
    let scaled = scaled.map(|name| named(ObjectKind::ConfigMap, namespace, &name));
    always.into_iter().chain(scaled).chain(host).chain(operator).chain(subject.stored.pods().ok()).collect()
}
