//! Flink's resources, as the API server stores them.

use anyhow::{Context, Result, anyhow, bail, ensure};
use drey_api::{API_VERSION, Kind, Metadata, OwnerReference, ResourceRef, Time, crd};
use drey_client::{ApiError, Location, Refusal};
use drey_core::{AnyResource, Colour};
use drey_explain::changes::{self, Change};
use drey_flink::{ObjectKind, names};
use serde_json::{Value, json};

use super::connection::Cluster;

#[derive(Clone, Debug)]
pub struct Stored {
    /// With the fields that `resource` leaves out, such as annotations.
    pub json: Value,
    pub resource: AnyResource,
}

impl Stored {
    pub fn new(kind: Kind, json: Value) -> Result<Self, serde_json::Error> {
        Ok(Self { resource: AnyResource::from_json(kind, &json.to_string())?, json })
    }

    pub fn metadata(&self) -> &Metadata {
        self.resource.metadata()
    }

    pub fn location(&self) -> Location {
        Location::object(ObjectKind::Flink(self.resource.kind()), &self.metadata().namespace, &self.metadata().name)
    }

    /// The blue/green deployment that it is a side of.
    pub fn parent(&self) -> Option<&OwnerReference> {
        self.metadata().owner_references.iter().find(|owner| owner.kind == Kind::BlueGreen.as_str())
    }

    /// The FlinkDeployments of a blue/green deployment.
    pub(crate) fn side_names(&self) -> [String; 2] {
        [Colour::Blue, Colour::Green].map(|colour| colour.side_of(&self.metadata().name))
    }

    /// The pods that run its job. A blue/green deployment has those of both sides, and a warm upgrade's pods count.
    pub fn pods(&self) -> Result<Location> {
        let hosts = match self.resource.kind() {
            Kind::BlueGreen => self.side_names().to_vec(),
            _ => vec![self.resource.host_name().context("the resource names no cluster")?],
        };
        ensure!(hosts.iter().all(|name| names::is_valid_cluster_id(name)), "the resource names no valid cluster");
        let selector = format!("{},app in ({})", names::ANY_CLUSTER, hosts.join(","));
        Ok(Location::collection(ObjectKind::Pod, Some(&self.metadata().namespace)).with("labelSelector", &selector))
    }

    /// Whether that field manager has set the field of the spec at `path`, and nobody has changed it since.
    pub(crate) fn is_managed_by(&self, manager: &str, path: &[&str]) -> bool {
        let owns = |fields: &Value| path.iter().try_fold(fields, |inner, key| inner.get(format!("f:{key}"))).is_some();
        let mut entries = self.json["metadata"]["managedFields"].as_array().into_iter().flatten();
        entries.any(|it| it["manager"] == manager && owns(&it["fieldsV1"]["f:spec"]))
    }

    pub(crate) fn changes_to(&self, new: &Self) -> Vec<Change> {
        changes::between(&self.resource, &new.resource, [&self.json["spec"], &new.json["spec"]])
    }

    /// As a user would write it. Annotations are left out, since they are mostly those of the tool that applied it.
    pub(crate) fn manifest(&self) -> Value {
        let Metadata { name, namespace, labels, .. } = self.metadata();
        let mut metadata = json!({"name": name, "namespace": namespace});
        if !labels.is_empty() {
            metadata["labels"] = json!(labels);
        }
        json!({"apiVersion": API_VERSION, "kind": self.resource.kind(), "metadata": metadata, "spec": self.json["spec"]})
    }

    /// As the API server would store it after a request to delete it.
    pub(crate) fn deleted(&self, now: Time) -> Result<Self, serde_json::Error> {
        let mut json = self.json.clone();
        json["metadata"]["deletionTimestamp"] = json!(self.metadata().deletion_timestamp.unwrap_or(now));
        Self::new(self.resource.kind(), json)
    }

    /// As the API server would store it after an edit.
    pub(crate) fn with_spec(&self, spec: Value) -> Result<Self, serde_json::Error> {
        let mut json = self.json.clone();
        json["metadata"]["generation"] = (self.metadata().generation + i64::from(json["spec"] != spec)).into();
        json["spec"] = spec;
        Self::new(self.resource.kind(), json)
    }

    /// After a merge patch of its spec.
    pub(crate) fn patched(&self, patch: &Value) -> Result<Self, serde_json::Error> {
        let mut spec = self.json["spec"].clone();
        drey_api::json::merge(&mut spec, patch.clone());
        self.with_spec(spec)
    }
}

/// The kinds that `NAME` or `KIND/NAME` may be of, and the name.
pub(super) fn kinds_and_name(text: &str) -> Result<(Vec<Kind>, &str)> {
    Ok(match text.split_once('/') {
        Some((kind, name)) => (vec![kind_named(kind)?], name),
        None => (Kind::ALL.to_vec(), text),
    })
}

/// Reads a kind in any way that kubectl does.
fn kind_named(word: &str) -> Result<Kind> {
    let word = word.to_lowercase();
    let word = word.split('.').next().unwrap_or_default();
    let has_name = |kind: &Kind| {
        let names = &crd::definition(*kind)["spec"]["names"];
        [&names["plural"], &names["singular"], &names["shortNames"][0]].iter().any(|name| *name == word)
    };
    Kind::ALL.iter().copied().find(has_name).with_context(|| {
        format!("`{word}` is not one of Flink's kinds; use flinkdep, sessionjob, flinkbgdep or flinksnp")
    })
}

impl Cluster {
    pub async fn resource(&self, wanted: &ResourceRef) -> Result<Option<Stored>, ApiError> {
        let json = self.get(&Location::object(ObjectKind::Flink(wanted.kind), &wanted.namespace, &wanted.name)).await?;
        Ok(json.map(|json| Stored::new(wanted.kind, json)).transpose()?)
    }

    /// No `namespace` means all of them. A kind whose CRD is not installed has no resources.
    pub async fn resources(
        &self,
        kind: Kind,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<Vec<Stored>, ApiError> {
        let location = Location::collection(ObjectKind::Flink(kind), namespace).with("labelSelector", selector);
        match self.list(&location).await {
            Err(error) if error.is_not_found() && kind != Kind::Deployment => Ok(Vec::new()),
            Err(error) if error.is_not_found() => {
                let message = "this cluster has no FlinkDeployment CRD; check the context, or install the operator";
                Err(ApiError::Status { code: 404, refusal: Refusal::Other, message: message.into() })
            }
            items => items?.into_iter().map(|json| Ok(Stored::new(kind, json)?)).collect(),
        }
    }

    /// The resources of every kind but snapshots. Also returns the kinds that the account may not list.
    pub(crate) async fn jobs_and_clusters(
        &self,
        namespace: Option<&str>,
        selector: &str,
    ) -> Result<(Vec<Stored>, Vec<Kind>)> {
        let (mut all, mut unlisted) = (Vec::new(), Vec::new());
        for kind in [Kind::Deployment, Kind::SessionJob, Kind::BlueGreen] {
            match self.resources(kind, namespace, selector).await {
                Err(error) if error.code() == Some(403) && kind != Kind::Deployment => unlisted.push(kind),
                listed => all.extend(listed?),
            }
        }
        Ok((all, unlisted))
    }

    /// `NAME` or `KIND/NAME`, in this namespace.
    pub async fn find(&self, text: &str) -> Result<Stored> {
        self.look_up(text).await?.ok_or_else(|| self.not_found(text))
    }

    pub(super) fn not_found(&self, text: &str) -> anyhow::Error {
        anyhow!("the namespace {} has no Flink resource {text}; `status -A` lists them all", self.namespace())
    }

    pub(super) async fn look_up(&self, text: &str) -> Result<Option<Stored>> {
        let (namespace, (kinds, name)) = (self.namespace(), kinds_and_name(text)?);
        let (mut found, mut refusal) = (Vec::new(), None);
        for kind in kinds {
            match self.resource(&ResourceRef::new(kind, namespace, name)).await {
                // An account may have rights to only some of the kinds.
                Err(error) if error.code() == Some(403) => refusal = refusal.or(Some(error)),
                reply => found.extend(reply?),
            }
        }
        if found.len() > 1 {
            let full = |stored: &Stored| format!("{}/{name}", stored.resource.kind().as_str().to_lowercase());
            bail!(
                "several resources are named {name}; say {}",
                found.iter().map(full).collect::<Vec<_>>().join(" or ")
            );
        }
        match (found.pop(), refusal) {
            (None, Some(refusal)) => Err(refusal.into()),
            (found, _) => Ok(found),
        }
    }

    /// The FlinkDeployment whose JobManager has the job of `stored`.
    pub async fn host_of(&self, stored: &Stored) -> Result<Option<Stored>, ApiError> {
        match stored.resource.host_name() {
            _ if stored.resource.kind() == Kind::Deployment => Ok(Some(stored.clone())),
            Some(name) => self.resource(&ResourceRef::new(Kind::Deployment, &stored.metadata().namespace, &name)).await,
            None => Ok(None),
        }
    }
}
