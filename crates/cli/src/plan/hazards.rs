//! Valid edits that look certain to end in an outage, or in a loss of state. These warnings need the
//! cluster, and each is left out if the account may not read what it rests on.

use drey_api::spec::{DeploymentSpec, Mode, UpgradeMode};
use drey_api::{Problem, Quantity};
use drey_client::Location;
use drey_core::AnyResource;
use drey_core::history::starts_empty;
use drey_flink::cluster::Blueprint;
use drey_flink::{ObjectKind, Role, keys};
use http::Method;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use crate::check::{in_place, shared_ha_storage};
use crate::cluster::Stored;
use crate::session::Session;

pub(super) struct Hazards<'a> {
    session: &'a Session,
    /// The allocatable memory of the largest node, in bytes.
    largest_node: OnceCell<Option<u64>>,
}

impl<'a> Hazards<'a> {
    pub(super) fn new(session: &'a Session) -> Self {
        Self { session, largest_node: OnceCell::new() }
    }

    /// Only what the edit brings about counts. `old` is `None` for a resource that is created.
    pub(super) async fn of(&self, old: Option<&Stored>, new: &AnyResource) -> Vec<Problem> {
        let mut found = Vec::new();
        if let Some(spec) = new.cluster_spec() {
            let before = old.and_then(|old| old.resource.cluster_spec());
            found.extend(self.powerless_account(new, before, spec).await);
            for role in Role::ALL {
                found.extend(self.too_large(new, before, spec, role).await);
            }
        }
        match old {
            Some(old) => found.extend(self.above_max_parallelism(old, new).await),
            None => found.extend(self.claimed_savepoint(new)),
        }
        let mut found: Vec<_> = found.into_iter().map(|problem| in_place(new, problem)).collect();
        if old.is_none() {
            found.extend(self.unused_state(new).await);
            found.extend(self.shared_ha_storage(new).await);
        }
        found
    }

    fn blueprint<'s>(&'s self, resource: &'s AnyResource, spec: &'s DeploymentSpec) -> Blueprint<'s> {
        Blueprint::new(resource.metadata(), spec, self.session.operators.defaults(&resource.metadata().namespace))
    }

    /// A native JobManager creates its TaskManagers' pods.
    async fn powerless_account(
        &self,
        resource: &AnyResource,
        before: Option<&DeploymentSpec>,
        spec: &DeploymentSpec,
    ) -> Option<Problem> {
        let is_new = before.is_none_or(|before| before.service_account != spec.service_account);
        let account = spec.service_account.as_ref().filter(|_| is_new && spec.mode() == Mode::Native)?;
        let namespace = &resource.metadata().namespace;
        let review = json!({
            "metadata": {"namespace": namespace},
            "spec": {
                "user": format!("system:serviceaccount:{namespace}:{account}"),
                "groups": ["system:authenticated", "system:serviceaccounts", format!("system:serviceaccounts:{namespace}")],
                "resourceAttributes": {"namespace": namespace, "verb": "create", "resource": "pods"},
            },
        });
        let reply = self.session.cluster.send(Method::POST, Location::access_reviews(namespace), &review).await.ok()?;
        (reply["status"]["allowed"] == false).then(|| {
            let cause = format!("{account} may not create pods in {namespace}, so the job would get no TaskManager");
            Problem::new("spec.serviceAccount", cause, "apply `deploy/job-rbac.yaml` there, or name another account")
        })
    }

    async fn too_large(
        &self,
        resource: &AnyResource,
        before: Option<&DeploymentSpec>,
        spec: &DeploymentSpec,
        role: Role,
    ) -> Option<Problem> {
        let request = |spec| self.blueprint(resource, spec).size(role).memory.0;
        let bytes = Some(request(spec)).filter(|bytes| before.is_none_or(|before| request(before) < *bytes))?;
        let largest = (*self.largest_node.get_or_init(|| self.read_largest_node()).await)?;
        let field = if role == Role::JobManager { "spec.jobManager" } else { "spec.taskManager" };
        (bytes > largest).then(|| {
            let cause = format!("its pod asks for {} MiB, and the largest node has {} MiB", bytes >> 20, largest >> 20);
            Problem::new(field, cause, "ask for less memory, unless a larger node will be added")
        })
    }

    async fn read_largest_node(&self) -> Option<u64> {
        #[derive(Deserialize)]
        struct Node {
            status: Status,
        }
        #[derive(Deserialize)]
        struct Status {
            #[serde(default)]
            allocatable: Value,
        }

        let nodes: Vec<Node> = self.session.cluster.list(&Location::nodes()).await.ok()?;
        nodes.iter().filter_map(|it| it.status.allocatable["memory"].as_str()?.parse::<Quantity>().ok()?.whole()).max()
    }

    /// The state of a vertex fixes its maximum. A vertex that runs with the job's parallelism is taken to follow it.
    async fn above_max_parallelism(&self, old: &Stored, new: &AnyResource) -> Option<Problem> {
        let parallelism = |resource: &AnyResource| {
            let job = resource.job_spec()?;
            let own = |spec| drey_flink::parallelism(spec, job, self.blueprint(resource, spec).config());
            Some(resource.cluster_spec().map_or(job.parallelism, own))
        };
        let (before, after) = (parallelism(&old.resource)?, parallelism(new)?);
        if after <= before || new.job_spec()?.upgrade_mode == UpgradeMode::Stateless {
            return None;
        }
        let vertices = self.session.vitals(old).await?.details?.vertices;
        let following = vertices.iter().filter(|it| it.parallelism == before && it.max_parallelism > 1);
        let vertex = following.min_by_key(|it| it.max_parallelism).filter(|it| it.max_parallelism < after)?;
        let (name, most) = (drey_explain::text::shorten(&vertex.name, 60), vertex.max_parallelism);
        let cause = format!("the state of `{name}` allows at most {most}, so Flink could not restore it with {after}");
        Some(Problem::new("spec.job.parallelism", cause, format!("use {most} or less")))
    }

    fn claimed_savepoint(&self, new: &AnyResource) -> Option<Problem> {
        let path = new.job_spec()?.initial_savepoint()?;
        let mut config = self
            .session
            .operators
            .defaults(&new.metadata().namespace)
            .resolve(&new.metadata().namespace, new.flink_version());
        config.overlay(&new.own_config());
        config.get(&keys::CLAIM_MODE).eq_ignore_ascii_case("CLAIM").then(|| {
            let cause = format!("with `CLAIM`, the job deletes {path} once it has checkpoints of its own");
            Problem::in_config(keys::CLAIM_MODE.key(), cause, "use `NO_CLAIM` if that is another job's savepoint")
        })
    }

    async fn unused_state(&self, new: &AnyResource) -> Option<Problem> {
        if !starts_empty(new, self.session.operators.defaults(&new.metadata().namespace)) {
            return None;
        }
        self.session.cluster.history(&new.reference()).await.ok()??.warning_for_a_new(new.kind())
    }

    async fn shared_ha_storage(&self, new: &AnyResource) -> Option<Problem> {
        let (kind, metadata) = (new.kind(), new.metadata());
        new.cluster_spec().filter(|_| drey_flink::names::is_valid_cluster_id(&metadata.name))?;
        let by_name = format!("metadata.name={}", metadata.name);
        let location = Location::collection(ObjectKind::Flink(kind), None).with("fieldSelector", &by_name);
        let namesakes: Vec<Value> = self.session.cluster.list(&location).await.ok()?;
        let defaults = self.session.operators.defaults(&metadata.namespace);
        namesakes.into_iter().find_map(|json| shared_ha_storage(new, &Stored::new(kind, json).ok()?.resource, defaults))
    }
}
