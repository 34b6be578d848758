//! Does a kubelet's paperwork. Pods are never bound to a node, so their deletion needs no help.

use std::time::Duration;

use anyhow::{Context, Result};
use drey_sim::flink::{JobManager, Setup};
use futures_util::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::{ConfigMap, Pod};
use kube::api::{Patch, PatchParams, WatchEvent, WatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use super::proxied;
use super::world::{MISSING_IMAGE, Shared, TIMING, host, now};

const PODS_AT_ONCE: usize = 32;
const PAUSE: Duration = Duration::from_millis(20);

pub(super) async fn run(client: Client, world: Shared) {
    let mut position = "0".to_owned();
    loop {
        if follow(&client, &world, &mut position).await.is_err() {
            position = "0".into();
            tokio::time::sleep(PAUSE).await;
        }
    }
}

async fn follow(client: &Client, world: &Shared, position: &mut String) -> Result<()> {
    let events = Api::<Pod>::all(client.clone()).watch(&WatchParams::default(), &position.clone()).await?;
    let new_pods = events.map(|event| {
        let (pod, is_gone) = match event? {
            WatchEvent::Added(pod) | WatchEvent::Modified(pod) => (pod, false),
            WatchEvent::Deleted(pod) => (pod, true),
            WatchEvent::Bookmark(_) => return Ok(None),
            WatchEvent::Error(status) => anyhow::bail!("{}", status.message),
        };
        *position = pod.resource_version().unwrap_or_default();
        if is_gone && let Some(site) = world.lock().sites.get_mut(&host_of(&pod)) {
            site.job_manager.take_if(|(uid, _)| pod.uid().as_ref() == Some(uid));
        }
        let is_new = !is_gone && pod.status.as_ref().is_none_or(|status| status.container_statuses.is_none());
        Ok(is_new.then_some(pod))
    });
    let start = async |pod: Option<Pod>| {
        // Only a pod that has gone meanwhile fails to start.
        if let Some(pod) = pod {
            let _ = start(client, world, &pod).await;
        }
        Ok(())
    };
    new_pods.try_for_each_concurrent(PODS_AT_ONCE, start).await
}

fn cluster_of(pod: &Pod) -> &str {
    pod.labels().get("app").map_or("", String::as_str)
}

fn host_of(pod: &Pod) -> String {
    host(&pod.namespace().unwrap_or_default(), cluster_of(pod))
}

async fn start(client: &Client, world: &Shared, pod: &Pod) -> Result<()> {
    let namespace = pod.namespace().unwrap_or_default();
    let pods = Api::<Pod>::namespaced(client.clone(), &namespace);
    let container = pod.spec.as_ref().and_then(|spec| spec.containers.last()).context("no container")?;
    let runs = container.image.as_deref() != Some(MISSING_IMAGE);
    let is_job_manager = runs && pod.labels().get("component").is_some_and(|role| role == "jobmanager");
    let is_published = is_job_manager && world.lock().is_behind_proxy;
    if is_published {
        proxied::publish(client, pod, cluster_of(pod)).await?;
    }
    if is_job_manager {
        let maps = Api::<ConfigMap>::namespaced(client.clone(), &namespace);
        let files = loop {
            match maps.get_opt(&format!("flink-config-{}", cluster_of(pod))).await? {
                Some(map) => break map.data,
                None => drop(tokio::try_join!(pods.get(pod.metadata.name.as_deref().unwrap_or_default()), pause())?),
            }
        };
        let job_manager = JobManager::new(Setup::from_files(&json!(files)).context("no setup")?, TIMING, now());
        world.lock().sites.entry(host_of(pod)).or_default().job_manager = pod.uid().zip(Some(job_manager));
    }
    let state = if runs {
        json!({"running": {"startedAt": now().whole_seconds()}})
    } else {
        json!({"waiting": {"reason": "ImagePullBackOff", "message": "Back-off pulling the image"}})
    };
    let status = json!({"status": {
        "phase": if runs { "Running" } else { "Pending" },
        "podIP": is_published.then_some(proxied::ADDRESS),
        "conditions": [{"type": "Ready", "status": if runs { "True" } else { "False" }, "lastTransitionTime": now().whole_seconds()}],
        "containerStatuses": [{
            "name": container.name, "image": container.image, "imageID": "", "restartCount": 0,
            "ready": runs, "started": runs, "state": state,
        }],
    }});
    let patched = pods.patch_status(&pod.name_any(), &PatchParams::default(), &Patch::Merge(status)).await;
    if patched.is_err()
        && let Some(site) = world.lock().sites.get_mut(&host_of(pod))
    {
        site.job_manager.take_if(|(uid, _)| pod.uid().as_ref() == Some(uid));
    }
    Ok(patched.map(drop)?)
}

async fn pause() -> kube::Result<()> {
    tokio::time::sleep(PAUSE).await;
    Ok(())
}
