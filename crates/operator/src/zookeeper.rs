//! HA metadata in ZooKeeper, in the terms of `drey-core`.

use std::time::Duration;

use drey_core::facts::{HaEntry, HaMetadata};
use drey_core::{ActionError, NodeEdit, Unknown};
use drey_flink::ha::ZooKeeper;
use drey_zookeeper::{Entry, Error, HaStore};

use crate::budget::{Reservation, Shares};
use crate::shared::Shared;
use crate::tls::in_sentence;

const DEADLINE: Duration = Duration::from_secs(10);
/// Each call may receive a few MiB.
pub(crate) const CALLS_AT_ONCE: Shares = Shares { total: 12, namespace: 4, resource: 1 };

async fn permit(shared: &Shared, namespace: &str, zookeeper: &ZooKeeper) -> Result<Reservation, String> {
    let permit = tokio::time::timeout(DEADLINE, shared.zookeeper_calls.reserve(namespace, &zookeeper.cluster, 1));
    permit.await.map_err(|_| "other calls to ZooKeeper are slow, and this call timed out waiting for them".into())
}

fn store(zookeeper: &ZooKeeper) -> Result<HaStore, String> {
    HaStore::new(&zookeeper.settings, &zookeeper.cluster, DEADLINE).map_err(|problem| in_sentence(&problem))
}

pub(crate) async fn read(shared: &Shared, namespace: &str, zookeeper: &ZooKeeper) -> Result<HaMetadata, Unknown> {
    let _permit = permit(shared, namespace, zookeeper).await.map_err(Unknown)?;
    let entries = store(zookeeper).map_err(Unknown)?.read().await.map_err(|error| Unknown(error.to_string()))?;
    let convert =
        |Entry { name, uid, resource_version, job, has_checkpoint, newest_checkpoint, job_graph_keys, is_retained }| {
            HaEntry {
                name,
                uid,
                resource_version,
                job,
                has_checkpoint,
                newest_checkpoint,
                job_graph_keys,
                is_retained,
                ..HaEntry::default()
            }
        };
    Ok(HaMetadata { entries: entries.into_iter().map(convert).collect() })
}

pub(crate) async fn edit(
    shared: &Shared,
    namespace: &str,
    zookeeper: &ZooKeeper,
    path: &str,
    uid: &str,
    edit: NodeEdit,
) -> Result<(), ActionError> {
    let _permit = permit(shared, namespace, zookeeper).await.map_err(ActionError::Unknown)?;
    let store = store(zookeeper).map_err(ActionError::Refused)?;
    let result = match edit {
        NodeEdit::Delete => store.delete(path, uid).await,
        NodeEdit::Retain => store.retain(path, uid, crate::now()).await,
    };
    result.map_err(|error| match error {
        Error::Changed => ActionError::Conflict,
        other => ActionError::Unknown(other.to_string()),
    })
}
