//! How long a fleet's creation takes with no operator: only the writes that any operator must make, and no read.

use std::time::Duration;

use anyhow::Result;
use drey_flink::ObjectKind;
use futures_util::{StreamExt, TryStreamExt, stream};
use kube::api::WatchParams;
use serde_json::{Value, json};

use super::contender::Entrant;
use super::jobs::{self, REQUESTS_AT_ONCE, name};
use super::table::Readings;
use crate::harness::{DEPLOYMENT, Stage};
use crate::stand_in::StandIn;

/// Only so that the API server is as busy as with Drey. It need not be exact.
const DREYS_REQUESTS_AT_ONCE: usize = 32;

/// What Drey has made of one job.
struct Model {
    resource: Value,
    deployment: Value,
    dependents: Vec<(ObjectKind, Value)>,
}

pub(super) async fn measure(stage: &Stage, count: usize, readings: &mut Readings) -> Result<()> {
    let _flink = StandIn::start(stage.cluster.client.clone()).await?;
    let operator = Entrant::Drey.start(stage).await?;
    jobs::create(stage, 1).await?;
    drop(operator);
    let model = Model::read(stage).await?;

    let copies = stream::iter(1..=count).map(|index| model.copy(stage, name(index)));
    let creation = copies.buffer_unordered(REQUESTS_AT_ONCE + DREYS_REQUESTS_AT_ONCE).try_collect();
    let is_running = |pod: &Value| pod["status"]["phase"] == "Running";
    let all_run = jobs::until_enough(stage, ObjectKind::Pod, WatchParams::default(), count + 1, is_running);
    let seconds = jobs::time(stage.patience + Duration::from_secs(count.try_into()?), creation, all_run).await?;
    readings.add(&format!("{count} jobs' objects created with no operator, until all pods run, s"), seconds);
    Ok(())
}

impl Model {
    async fn read(stage: &Stage) -> Result<Self> {
        let (cluster, job) = (&stage.cluster, name(0));
        let mut dependents = Vec::new();
        for kind in [ObjectKind::Service, ObjectKind::ConfigMap] {
            dependents.extend(cluster.list(kind, &format!("app={job}")).await?.into_iter().map(|it| (kind, it)));
        }
        let (resource, deployment) =
            (cluster.get(DEPLOYMENT, &job).await?, cluster.get(ObjectKind::Deployment, &job).await?);
        Ok(Self { resource, deployment, dependents })
    }

    /// The finalizer, a status before the cluster's objects, and a status after them.
    async fn copy(&self, stage: &Stage, job: String) -> Result<()> {
        let (cluster, status) = (&stage.cluster, format!("{job}/status"));
        let resource = cluster.create(DEPLOYMENT, &renamed(&self.resource, &job, None)?).await?;
        let finalizers = json!({"metadata": {"finalizers": self.resource["metadata"]["finalizers"]}});
        cluster.patch(DEPLOYMENT, &job, &finalizers).await?;
        let record = &self.resource["status"]["reconciliationStatus"];
        cluster.patch(DEPLOYMENT, &status, &json!({"status": {"reconciliationStatus": record}})).await?;
        let deployment = renamed(&self.deployment, &job, Some(&resource))?;
        let deployment = cluster.create(ObjectKind::Deployment, &deployment).await?;
        for (kind, object) in &self.dependents {
            cluster.create(*kind, &renamed(object, &job, Some(&deployment))?).await?;
        }
        cluster.patch(DEPLOYMENT, &status, &json!({"status": self.resource["status"]})).await.map(drop)
    }
}

/// A stored object as a request for another job, without what the API server has filled in.
fn renamed(stored: &Value, job: &str, owner: Option<&Value>) -> Result<Value> {
    let mut object: Value = serde_json::from_str(&stored.to_string().replace(&name(0), job))?;
    let metadata = object["metadata"].take();
    object["metadata"] =
        json!({"name": metadata["name"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
    if let Some(owner) = owner {
        object["metadata"]["ownerReferences"] = metadata["ownerReferences"].clone();
        object["metadata"]["ownerReferences"][0]["uid"] = owner["metadata"]["uid"].clone();
    }
    if let Some(spec) = object.get_mut("spec").and_then(Value::as_object_mut) {
        spec.retain(|field, value| !field.starts_with("clusterIP") || *value == "None");
    }
    Ok(object)
}
