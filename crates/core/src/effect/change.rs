//! The changes that Drey makes to objects that exist.

use drey_api::{Digest, OwnerReference, Time, options};
use drey_flink::Role;
use drey_flink::cluster::warm::gate;
use drey_flink::ha::LEADER_ANNOTATION;
use serde_json::{Map, Value, json};

use crate::facts::{
    DETACHED_ANNOTATION, HALT_ANNOTATION, Halt, RETAINED_ANNOTATION, STARTED_ANNOTATION, SUPERSEDED_ANNOTATION,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// Unpauses a Deployment, which then gets its first pods.
    Start,
    /// Scales a JobManager Deployment to zero, and notes why in the same update.
    Halt(Halt),
    ScaleTaskManagers(i64),
    /// Notes on a Deployment since when Flink has been up in a pod that was not ready.
    MarkStarted(Time),
    /// Notes on the old Deployment of a warm upgrade the launch whose gate is about to open, or takes that back.
    SetSupersededBy(Option<Digest>),
    SetOwner(OwnerReference),
    /// Removes the owner reference of a Deployment or a held pod, and notes the uid of its resource in the same update.
    Detach(String),
    /// Marks an HA ConfigMap as kept on purpose.
    RetainHa(Time),
    /// Prepares an HA ConfigMap for the next JobManager.
    HandOverHa {
        removed_keys: Vec<String>,
        expired_lock: Option<String>,
    },
    /// Lets held pods run their job, from that path.
    OpenGate(Option<String>),
    /// Gives a held pod the label of its role, and that owner or none.
    Reveal(Role, Option<OwnerReference>),
    /// Lets a held JobManager take the real lease, and gives the gate to the new Deployment in the same update.
    OfferLead(OwnerReference),
    /// Edits a blue/green side. Each part is a JSON merge patch.
    UpdateSide {
        metadata: Value,
        spec: Value,
    },
    /// Lets a blue/green side be deleted with no savepoint.
    WaiveSavepoint,
}

impl Change {
    pub fn merge_patch(&self) -> Value {
        match self {
            Self::Start => json!({"spec": {"paused": null}}),
            Self::Halt(reason) => {
                json!({"metadata": {"annotations": {HALT_ANNOTATION: reason}}, "spec": {"replicas": 0}})
            }
            Self::ScaleTaskManagers(replicas) => json!({"spec": {"replicas": replicas}}),
            Self::MarkStarted(since) => json!({"metadata": {"annotations": {STARTED_ANNOTATION: since}}}),
            Self::SetSupersededBy(launch) => {
                json!({"metadata": {"annotations": {SUPERSEDED_ANNOTATION: launch}}})
            }
            Self::SetOwner(owner) => json!({"metadata": {"ownerReferences": [owner]}}),
            Self::Detach(uid) => {
                json!({"metadata": {"ownerReferences": null, "annotations": {DETACHED_ANNOTATION: uid}}})
            }
            Self::RetainHa(since) => json!({"metadata": {"annotations": {RETAINED_ANNOTATION: since}}}),
            Self::HandOverHa { removed_keys, expired_lock } => {
                let data: Map<_, _> = removed_keys.iter().map(|key| (key.clone(), Value::Null)).collect();
                let annotations: Value = expired_lock.iter().map(|lock| (LEADER_ANNOTATION, lock.as_str())).collect();
                json!({"metadata": {"annotations": annotations}, "data": data})
            }
            Self::OpenGate(path) => json!({"data": {gate::OPEN: path.as_deref().unwrap_or_default()}}),
            Self::Reveal(role, owner) => {
                let owners = owner.as_ref().map(|owner| [owner]);
                json!({"metadata": {"labels": {"component": role.component()}, "ownerReferences": owners}})
            }
            Self::OfferLead(owner) => json!({"metadata": {"ownerReferences": [owner]}, "data": {gate::LEAD: ""}}),
            Self::UpdateSide { metadata, spec } => json!({"metadata": metadata, "spec": spec}),
            Self::WaiveSavepoint => {
                json!({"spec": {"flinkConfiguration": {options::SAVEPOINT_ON_DELETION.key(): "false"}}})
            }
        }
    }

    pub(super) const fn verb(&self) -> &'static str {
        match self {
            Self::Start => "start",
            Self::Halt(_) => "halt",
            Self::ScaleTaskManagers(_) => "scale",
            Self::MarkStarted(_) | Self::SetSupersededBy(_) => "annotate",
            Self::SetOwner(_) | Self::Detach(_) => "set the owner of",
            Self::RetainHa(_) => "retain",
            Self::HandOverHa { .. } => "hand over",
            Self::OpenGate(_) => "open",
            Self::Reveal(..) => "relabel",
            Self::OfferLead(_) => "offer the lead in",
            Self::UpdateSide { .. } => "update",
            Self::WaiveSavepoint => "waive the savepoint of",
        }
    }
}
