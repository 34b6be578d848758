//! Which nodes are about to be drained. No safety rule rests on that, so the watch is a plain one.

use std::collections::BTreeMap;
use std::time::Duration;

use drey_api::Time;
use drey_client::{ApiError, Detail, Location};
use drey_core::drain::DrainingNode;
use serde::Deserialize;
use tokio::time::{sleep, timeout};

use super::frames::{FrameType, Frames};
use crate::lock;
use crate::shared::Shared;

/// Karpenter's, before and since its release 1.0, and the cluster autoscaler's.
const REMOVAL_TAINTS: [&str; 3] =
    ["karpenter.sh/disruption", "karpenter.sh/disrupted", "ToBeDeletedByClusterAutoscaler"];
/// After that the nodes are listed again, which also mends a watch that has gone silent.
const WATCH_TIME: Duration = Duration::from_mins(15);
const PAUSE: Duration = Duration::from_secs(30);

#[derive(Default, Deserialize)]
#[serde(default)]
struct Node {
    metadata: Name,
    spec: NodeSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Name {
    name: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSpec {
    unschedulable: bool,
    taints: Vec<Taint>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Taint {
    key: String,
    time_added: Option<Time>,
}

impl Node {
    fn is_draining(&self) -> bool {
        self.spec.unschedulable || self.spec.taints.iter().any(|taint| REMOVAL_TAINTS.contains(&&*taint.key))
    }

    /// Kubernetes dates the taint of a cordon. The other tools do not date theirs.
    fn cordoned_at(&self) -> Option<Time> {
        self.spec.taints.iter().find(|taint| taint.key == "node.kubernetes.io/unschedulable")?.time_added
    }
}

/// Never returns.
pub(crate) async fn watch_nodes(shared: &Shared) {
    loop {
        if let Ok(outcome) = timeout(WATCH_TIME, list_and_watch(shared)).await {
            if let Err(error) = outcome {
                tracing::warn!("Cannot watch the nodes, so a job moves only once its pods are evicted: {error}");
            }
            sleep(PAUSE).await;
        }
    }
}

async fn list_and_watch(shared: &Shared) -> Result<(), ApiError> {
    let mut draining = BTreeMap::new();
    let take = |json: &str| {
        let node: Node = serde_json::from_str(json)?;
        // With no date, no pod counts as older. Otherwise each start would move a job that tolerates the taint.
        let since = node.cordoned_at().unwrap_or_default();
        draining.extend(node.is_draining().then_some((node.metadata.name, since)));
        Ok(())
    };
    let version = shared.api.list(&Location::nodes(), Detail::Whole, take).await?;
    lock(&shared.draining_nodes).retain(|node| draining.contains_key(&node.name));
    for (name, since) in draining {
        note(shared, &name, Some(since));
    }
    let watch = Location::nodes().with("watch", "true").with("resourceVersion", &version);
    let mut frames = Frames::new(shared.api.open_stream(&watch).await?);
    while let Some(frame) = frames.next().await? {
        if frame.change == FrameType::Error {
            return Err(ApiError::from_reply(500, frame.object.get().as_bytes()));
        }
        let node: Node = serde_json::from_str(frame.object.get())?;
        let is_draining = frame.change != FrameType::Deleted && node.is_draining();
        note(shared, &node.metadata.name, is_draining.then(crate::now));
    }
    Ok(())
}

fn note(shared: &Shared, name: &str, draining_since: Option<Time>) {
    {
        let mut nodes = lock(&shared.draining_nodes);
        if nodes.iter().any(|node| node.name == name) == draining_since.is_some() {
            return;
        }
        nodes.retain(|node| node.name != name);
        nodes.extend(draining_since.map(|since| DrainingNode { name: name.into(), since }));
    }
    shared.update_store(|store| store.wake_clusters_on(name));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cordon_or_a_taint_for_removal_means_a_drain_and_a_mere_candidate_does_not() {
        let is_draining = |spec| serde_json::from_value::<Node>(json!({"spec": spec})).unwrap().is_draining();
        let tainted = |key| is_draining(json!({"taints": [{"key": key, "effect": "NoSchedule"}]}));
        assert!(is_draining(json!({"unschedulable": true})) && !is_draining(json!({})));
        assert!(tainted("karpenter.sh/disrupted") && tainted("ToBeDeletedByClusterAutoscaler"));
        assert!(!tainted("DeletionCandidateOfClusterAutoscaler") && !tainted("node.kubernetes.io/unreachable"));
    }
}
