//! The nodes' free capacity, which limits a scale-up.

use std::time::Instant;

use drey_api::config::Config;
use drey_api::{Kind, options};
use drey_autoscaler::ConfigMap;
use drey_autoscaler::room::{PodSpec, Room};
use drey_client::{Api, ApiError, Detail, Location};
use drey_core::AnyResource;
use drey_flink::{ObjectKind, names};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;

/// All jobs share one reading of the nodes until it expires. The reading is `None` if the request failed.
#[derive(Default)]
pub(crate) struct NodeView(Mutex<Option<(Instant, Option<Room>)>>);

#[derive(Deserialize)]
struct Pod {
    spec: PodSpec,
}

impl NodeView {
    /// How many more of the job's TaskManagers fit. `None` if that is not checked, or not known.
    pub(super) async fn room_for(&self, api: &Api, config: &Config, resource: &AnyResource) -> Option<u32> {
        let interval = config.get(&options::NODE_VIEW_INTERVAL);
        let interval = interval.filter(|_| resource.kind() == Kind::Deployment)?;
        let metadata = resource.metadata();
        let selector = format!("{},app={},component=taskmanager", names::ANY_CLUSTER, metadata.name);
        let own = Location::collection(ObjectKind::Pod, Some(&metadata.namespace)).with("labelSelector", &selector);
        let warn = |error: &ApiError| tracing::warn!("Scale-ups are not checked against the nodes: {error}");
        let mut sample = None;
        each(api, &own, |pod: Pod| sample = Some(pod.spec)).await.inspect_err(warn).ok()?;

        let mut view = self.0.lock().await;
        if view.as_ref().is_none_or(|(read_at, _)| read_at.elapsed() >= interval) {
            *view = Some((Instant::now(), read(api).await.inspect_err(warn).ok()));
        }
        view.as_ref()?.1.as_ref()?.spare(&sample?)
    }
}

async fn read(api: &Api) -> Result<Room, ApiError> {
    let mut nodes = Vec::new();
    each(api, &Location::nodes(), |node| nodes.push(node)).await?;
    let status = api.get(&Location::object(ObjectKind::ConfigMap, "kube-system", "cluster-autoscaler-status")).await;
    let status: ConfigMap = status.ok().and_then(|reply| serde_json::from_slice(&reply).ok()).unwrap_or_default();
    let mut room = Room::new(nodes, status.data.get("status").map_or("", String::as_str));
    let alive = "status.phase!=Succeeded,status.phase!=Failed";
    let pods = Location::collection(ObjectKind::Pod, None).with("fieldSelector", alive);
    each(api, &pods, |pod: Pod| room.occupy(&pod.spec)).await?;
    Ok(room)
}

async fn each<T: DeserializeOwned>(api: &Api, location: &Location, mut take: impl FnMut(T)) -> Result<(), ApiError> {
    let decode = |json: &str| {
        take(serde_json::from_str(json)?);
        Ok(())
    };
    api.list(location, Detail::Whole, decode).await.map(drop)
}
