//! The verdict on one request. The rules are the operator's own, in `drey_core::validate`.

use std::sync::Arc;

use drey_api::config::Defaults;
use drey_api::size::Size;
use drey_api::{Kind, Problem};
use drey_core::history::starts_empty;
use drey_core::{AnyResource, risks, validate};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::sync::watch;

use crate::cluster::Cluster;
use crate::review::{Request, Verdict};

const SESSION_LABEL: &str = "target.session";

pub(crate) struct Validator {
    pub(crate) defaults: watch::Receiver<Arc<Defaults>>,
    pub(crate) cluster: Option<Cluster>,
}

impl Validator {
    pub(crate) async fn validate(&self, request: &Request<'_>) -> Result<Verdict, serde_json::Error> {
        let Some(kind) = Kind::from_word(&request.kind.kind) else {
            return Ok(Verdict::Refuse(format!("Unexpected resource: {}", request.kind.kind)));
        };
        let Some(object) = request.object else { return Ok(Verdict::ADMIT) };
        // A stored spec may have become invalid, and the operator must still be able to remove the finalizer.
        let (parts, old_parts) = (Parts::of(object)?, request.old_object.map(Parts::of).transpose()?);
        if old_parts.as_ref().is_some_and(|old| old.has_spec_of(&parts)) {
            return Ok(Verdict::ADMIT);
        }
        if let Err(problem) = [&parts].into_iter().chain(&old_parts).try_for_each(Parts::check_metadata) {
            return Ok(Verdict::Refuse(problem.to_string()));
        }
        let resource = AnyResource::from_json(kind, object.get())?;
        if resource.is_canary() {
            return Ok(Verdict::ADMIT);
        }
        let old = request.old_object.map(|old| AnyResource::from_json(kind, old.get())).transpose()?;
        let mut warnings = Vec::new();
        let related = self.related(&resource).await.unwrap_or_else(|warning| {
            warnings.push(warning);
            None
        });
        let cluster = if let Some(AnyResource::Deployment(cluster)) = &related { Some(&**cluster) } else { None };
        let defaults = self.defaults.borrow().clone();

        let problems = validate::resource(&resource, cluster, &defaults);
        // An edit may be needed to unblock a deletion, and the operator never deploys a resource that is being deleted.
        if !problems.is_empty() && !resource.metadata().is_deleting() {
            tracing::info!("Refused {}", resource.reference());
            return Ok(Verdict::Refuse(problems.to_string()));
        }
        if old.is_none() && starts_empty(&resource, &defaults) {
            warnings.extend(self.unused_state(&resource).await);
        }
        warnings.extend(problems.into_iter().chain(risks::of(&resource, old.as_ref(), cluster, &defaults)));
        Ok(Verdict::Admit { warnings: warnings.iter().map(Problem::to_string).collect() })
    }

    /// The warning for a new resource, if a deleted one of its name has left its state.
    async fn unused_state(&self, resource: &AnyResource) -> Option<Problem> {
        let history = self.cluster.as_ref()?.history(&resource.reference()).await;
        let history =
            history.inspect_err(|why| tracing::warn!("Cannot read the history of {}: {why}", resource.reference()));
        history.ok()??.warning_for_a_new(resource.kind())
    }

    /// The resource that `resource` refers to. A missing one is only a warning, since tools apply
    /// manifests in any order.
    async fn related(&self, resource: &AnyResource) -> Result<Option<AnyResource>, Problem> {
        let Some((field, kind, name)) = named_by(resource) else { return Ok(None) };
        let found = match &self.cluster {
            Some(cluster) => cluster.find(kind, &resource.metadata().namespace, name).await,
            None => Err("the webhook has no Kubernetes credentials".into()),
        };
        match found {
            Ok(Some(found)) => Ok(Some(found)),
            Ok(None) => {
                Err(Problem::new(field, format!("there is no such {kind} yet"), "create it, or correct the name"))
            }
            Err(cause) => {
                tracing::warn!("Cannot read the {kind} that {} names: {cause}", resource.reference());
                Err(Problem::new(
                    field,
                    format!("the {kind} that it names cannot be read now"),
                    "see `status.error` for the full check",
                ))
            }
        }
    }
}

fn named_by(resource: &AnyResource) -> Option<(&'static str, Kind, &str)> {
    match resource {
        AnyResource::SessionJob(job) => {
            Some(("spec.deploymentName", Kind::Deployment, job.spec.as_ref().ok()?.deployment_name.as_deref()?))
        }
        AnyResource::Snapshot(snapshot) => {
            let spec = snapshot.spec.as_ref().ok()?;
            let needs_job = spec.savepoint.as_ref().is_none_or(|savepoint| !savepoint.already_exists);
            let job = spec.job_reference.as_ref().filter(|_| needs_job)?;
            Some(("spec.jobReference", job.kind?.into(), job.name.as_deref()?))
        }
        AnyResource::Deployment(_) | AnyResource::BlueGreen(_) => None,
    }
}

/// An object's parts as text. Decoded, they could take a hundred times the memory.
#[derive(Deserialize)]
struct Parts<'a> {
    #[serde(borrow)]
    metadata: Option<&'a RawValue>,
    #[serde(borrow)]
    spec: Option<&'a RawValue>,
}

impl<'a> Parts<'a> {
    fn of(object: &'a RawValue) -> Result<Self, serde_json::Error> {
        serde_json::from_str(object.get())
    }

    /// The API server writes equal specs as equal text, so one that is too large to decode compares as text.
    fn has_spec_of(&self, other: &Self) -> bool {
        let [own, other] = [self.spec, other.spec].map(|spec| spec.map_or("null", RawValue::get));
        let decode =
            |json| Size::MAX_SPEC.check("spec", json).ok().and_then(|()| serde_json::from_str::<Value>(json).ok());
        own == other || decode(own).is_some_and(|own| Some(own) == decode(other))
    }

    /// The managed fields have a map for each field of the spec, so maps are not counted here.
    fn check_metadata(&self) -> Result<(), Problem> {
        let limit = Size { maps: usize::MAX, depth: usize::MAX, ..Size::MAX_STORED };
        self.metadata.map_or(Ok(()), |metadata| limit.check("metadata", metadata.get()))
    }
}

/// Labels a session job with its cluster. A bad name is left for validation, which explains it.
pub(crate) fn mutate(request: &Request<'_>) -> Result<Verdict, serde_json::Error> {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Fields {
        labels: Option<Labels>,
        deployment_name: Option<String>,
    }
    #[derive(Deserialize)]
    struct Labels {
        #[serde(rename = "target.session")]
        session: Option<String>,
    }

    let job = request.object.filter(|_| request.kind.kind == Kind::SessionJob.as_str());
    let Some(job) = job.map(Parts::of).transpose()? else { return Ok(Verdict::Patch(Vec::new())) };
    let fields = |part: Option<&RawValue>| part.and_then(|part| serde_json::from_str::<Fields>(part.get()).ok());
    let labels = fields(job.metadata).and_then(|metadata| metadata.labels);
    let cluster = fields(job.spec).and_then(|spec| spec.deployment_name);
    let operation = cluster.filter(|name| drey_flink::names::is_valid_cluster_id(name)).and_then(|name| match labels {
        Some(Labels { session }) if session.as_ref() == Some(&name) => None,
        Some(_) => Some(json!({"op": "add", "path": format!("/metadata/labels/{SESSION_LABEL}"), "value": name})),
        None => Some(json!({"op": "add", "path": "/metadata/labels", "value": {SESSION_LABEL: name}})),
    });
    Ok(Verdict::Patch(operation.into_iter().collect()))
}
