//! Runs Drey's own planner on a new resource in an empty namespace, and keeps what it creates.

use std::pin::pin;
use std::task::{Context, Waker};

use anyhow::{Result, ensure};
use drey_api::config::Defaults;
use drey_api::{Kind, Time};
use drey_core::driver::{World, reconcile};
use drey_core::facts::{
    Activity, Admission, Cluster, Deployment, HaMetadata, History, LAUNCH_ANNOTATION, Owner, Presence,
};
use drey_core::{ActionError, AnyResource, AnyStatus, Effect, Event, Fact, Memory, Query, Unknown};
use drey_flink::{Role, names};
use serde_json::{Value, json};

use crate::data::text;

#[derive(Default)]
pub(super) struct FirstLaunch {
    pub(super) status: Value,
    /// As they were created.
    pub(super) objects: Vec<Value>,
}

struct Namespace<'a> {
    resource: &'a Value,
    /// Objects get the uids that they have here, so that owner references can be compared.
    recorded: &'a [Value],
    launch: FirstLaunch,
}

impl FirstLaunch {
    pub(super) fn of(resource: &Value, recorded: &[Value], defaults: &Defaults) -> Result<Self> {
        let mut world = Namespace { resource, recorded, launch: Self::default() };
        let (mut resource, mut memory) = (world.resource()?, Memory::default());
        let look = pin!(reconcile(&mut world, &mut resource, defaults, &mut memory))
            .poll(&mut Context::from_waker(Waker::noop()));
        ensure!(look.is_ready(), "the planner waited in a world that never does");
        Ok(world.launch)
    }
}

impl Namespace<'_> {
    fn resource(&self) -> serde_json::Result<AnyResource> {
        let mut resource = self.resource.clone();
        resource["status"] = self.launch.status.clone();
        AnyResource::from_json(Kind::Deployment, &resource.to_string())
    }

    fn deployment(&self, cluster: &str, role: Role) -> Option<Deployment> {
        let name = names::deployment(cluster, role);
        let is_it = |object: &&Value| object["kind"] == "Deployment" && object["metadata"]["name"] == name;
        let metadata = &self.launch.objects.iter().find(is_it)?["metadata"];
        Some(Deployment {
            uid: self.recorded.iter().find(is_it).map_or("", |object| text(&object["metadata"]["uid"])).into(),
            resource_version: String::new(),
            owner: Owner::Resource(text(&metadata["ownerReferences"][0]["uid"]).into()),
            activity: Activity::Staged,
            replicas: 1,
            made_from: None,
            launch: text(&metadata["annotations"][LAUNCH_ANNOTATION]).parse().ok(),
            history: History::NeverAvailable,
            rollout_began: None,
            superseded_by: None,
            problem: None,
            name,
        })
    }
}

impl World for Namespace<'_> {
    fn now(&self) -> Time {
        Time::from_millis(1)
    }

    async fn read(&mut self, _: &AnyResource, query: &Query) -> Result<Fact, Unknown> {
        Ok(match query {
            Query::Cluster { name, .. } => {
                let [job_manager, task_managers] = Role::ALL.map(|role| self.deployment(name, role));
                Fact::Cluster(Box::new(Cluster { job_manager, task_managers, ..Cluster::default() }))
            }
            Query::HaMetadata { .. } => Fact::HaMetadata(HaMetadata::default()),
            Query::Snapshots => Fact::Snapshots(Vec::new()),
            Query::DryRun(_) => Fact::DryRun(Admission::Accepted),
            Query::Exists(_) => Fact::Exists(Presence::Present),
            _ => return Err(Unknown("nothing runs in this namespace".into())),
        })
    }

    async fn refresh(&mut self, resource: &AnyResource) -> Result<Option<AnyResource>, Unknown> {
        Ok(Some(resource.clone()))
    }

    async fn write_status(&mut self, _: &AnyResource, status: &AnyStatus) -> Result<AnyResource, ActionError> {
        self.launch.status = json!(status);
        self.resource().map_err(|error| ActionError::Refused(error.to_string()))
    }

    async fn perform(&mut self, _: &AnyResource, effect: &Effect) -> Result<Option<AnyResource>, ActionError> {
        if let Effect::Create(object) | Effect::Apply(object) = effect {
            self.launch.objects.push(object.body.clone());
        }
        Ok(None)
    }

    fn publish(&mut self, _: &AnyResource, _: Event) {}
}
