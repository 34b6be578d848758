//! The stand-in behind the API server's Service proxy, which is how the commands and the web page reach Flink.

use std::net::Ipv4Addr;

use anyhow::Result;
use http::HeaderMap;
use k8s_openapi::api::core::v1::{Endpoints, Pod};
use kube::api::{Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

/// Of every JobManager's pod.
pub(super) const ADDRESS: Ipv4Addr = Ipv4Addr::new(10, 245, 0, 1);
/// As many as Flink remembers.
const CHECKPOINTS: u64 = 10;
const CHECKPOINT_MILLIS: u64 = 2000;

/// Does the work of the endpoints controller, which a lab without a node does not run.
pub(super) async fn publish(client: &Client, pod: &Pod, cluster: &str) -> Result<()> {
    let (namespace, name) = (pod.namespace().unwrap_or_default(), drey_flink::names::rest_service(cluster));
    let target = json!({"kind": "Pod", "namespace": namespace, "name": pod.name_any()});
    let subset =
        json!({"addresses": [{"ip": ADDRESS, "targetRef": target}], "ports": [{"name": "rest", "port": 8081}]});
    let endpoints = json!({
        "apiVersion": "v1",
        "kind": "Endpoints",
        "metadata": {"name": name, "labels": {"endpointslice.kubernetes.io/skip-mirror": "true"}},
        "subsets": [subset],
    });
    let api = Api::<Endpoints>::namespaced(client.clone(), &namespace);
    Ok(api.patch(&name, &PatchParams::apply("stand-in"), &Patch::Apply(endpoints)).await.map(drop)?)
}

/// The Service that a request through the proxy was meant for.
pub(super) fn host_of(headers: &HeaderMap) -> Option<String> {
    let (_, rest) = headers.get("x-forwarded-uri")?.to_str().ok()?.split_once("/namespaces/")?;
    let (namespace, rest) = rest.split_once("/services/")?;
    let service = rest.split(['/', ':']).find(|part| !["http", "https"].contains(part))?;
    Some(format!("{service}.{namespace}"))
}

/// Adds what people look at and the operator does not read, so the model lacks it.
pub(super) fn lifelike(path: &str, body: String) -> String {
    let Ok(mut reply) = serde_json::from_str::<Value>(&body) else { return body };
    match path.split('/').skip(1).collect::<Vec<_>>()[..] {
        ["jobs", job] if job != "overview" => name_vertices(&mut reply),
        ["jobs", job, "checkpoints"] => lengthen_history(job, &mut reply),
        _ => {}
    }
    reply.to_string()
}

fn name_vertices(job: &mut Value) {
    let status = job["state"].clone();
    let vertex = json!({"name": "Source: events -> Sink", "parallelism": 1, "maxParallelism": 128, "status": status, "start-time": -1});
    for each in job["vertices"].as_array_mut().into_iter().flatten() {
        drey_api::json::merge(each, vertex.clone());
    }
}

/// The model remembers two checkpoints, of one size. The earlier ones are made up, and marked as discarded.
fn lengthen_history(job: &str, statistics: &mut Value) {
    let newest = statistics["history"][0].clone();
    let Some((id, time)) = newest["id"].as_u64().zip(newest["trigger_timestamp"].as_u64()) else { return };
    let seed = job.bytes().map(u64::from).sum::<u64>();
    let usual_size = fastrand::Rng::with_seed(seed).u64(20 << 20..900 << 20);
    let entry = |age: u64| {
        let (mut entry, mut random) = (newest.clone(), fastrand::Rng::with_seed(seed + id - age));
        let size = usual_size + random.u64(..usual_size / 8);
        let figures = json!({
            "id": id - age,
            "trigger_timestamp": time - age * CHECKPOINT_MILLIS,
            "end_to_end_duration": random.u64(180..900),
            "state_size": size,
            "checkpointed_size": size,
            "discarded": age > 0,
        });
        drey_api::json::merge(&mut entry, figures);
        entry
    };
    statistics["history"] = (0..CHECKPOINTS.min(id)).map(entry).collect();
    statistics["latest"]["completed"] = entry(0);
}
