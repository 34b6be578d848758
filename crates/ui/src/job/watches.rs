//! The watches that tell an open job's page to read its job again.

use std::collections::BTreeMap;
use std::sync::Arc;

use drey_api::Kind;
use drey_cli::cluster::{Cluster, Installation, Location, News};
use drey_core::history::config_map_name;
use drey_flink::ObjectKind;
use tokio::sync::Notify;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::subject::Subject;

#[derive(Default)]
pub(super) struct Watches {
    /// By their URIs.
    running: BTreeMap<String, AbortOnDropHandle<()>>,
    pub(super) change: Arc<Notify>,
}

impl Watches {
    /// Starts those of `collections` that do not run yet.
    pub(super) fn add(&mut self, cluster: &Cluster, collections: impl IntoIterator<Item = Location>) {
        for collection in collections {
            self.running.entry(collection.uri()).or_insert_with(|| {
                AbortOnDropHandle::new(spawn_local(watch(cluster.clone(), collection, self.change.clone())))
            });
        }
    }
}

async fn watch(cluster: Cluster, collection: Location, change: Arc<Notify>) {
    // A missing right is refused again and again, and is no news after the first time.
    let mut was_failing = false;
    let take = |news| {
        let is_failing = matches!(news, News::Failed(_));
        if !(std::mem::replace(&mut was_failing, is_failing) && is_failing) {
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
    always.into_iter().chain(host).chain(operator).chain(subject.stored.pods().ok()).collect()
}
