//! Fresh reads of the facts that planners ask for. The operator and the commands share them.

use std::fmt::Debug;

use drey_api::spec::Mode;
use drey_core::facts::{Admission, Cluster, HaMetadata, PodProblem, Puller};
use drey_flink::{Object, ObjectKind, Role, ha, names};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::decode::{ConfigMap, DeploymentObject, PodObject};
use super::{Api, ApiError, Detail, Location};

/// Enough for more than 10,000 pods, or jobs with HA metadata, in one cluster.
const MAX_FACT_BYTES: usize = 4 << 20;

pub trait Reader: Sync {
    fn one<T: DeserializeOwned>(&self, location: &Location)
    -> impl Future<Output = Result<Option<T>, ApiError>> + Send;
    /// Gives `take` each object of a list, until it fails.
    fn each<T: DeserializeOwned + Send>(
        &self,
        location: &Location,
        take: impl FnMut(T) -> Result<(), ApiError> + Send,
    ) -> impl Future<Output = Result<(), ApiError>> + Send;
}

impl Reader for Api {
    async fn one<T: DeserializeOwned>(&self, location: &Location) -> Result<Option<T>, ApiError> {
        Ok(self.get_if_present(location).await?.map(|reply| serde_json::from_slice(&reply)).transpose()?)
    }

    async fn each<T: DeserializeOwned + Send>(
        &self,
        location: &Location,
        mut take: impl FnMut(T) -> Result<(), ApiError> + Send,
    ) -> Result<(), ApiError> {
        self.list(location, Detail::Whole, |json| take(serde_json::from_str(json)?)).await.map(drop)
    }
}

/// What `keep` makes of each object of a list. Anyone in the namespace can add objects to it, so the whole has a limit.
async fn facts_of<T: DeserializeOwned + Send, F: Debug + Send>(
    api: &impl Reader,
    location: &Location,
    keep: impl Fn(T) -> Option<F> + Sync,
) -> Result<Vec<F>, ApiError> {
    let (mut facts, mut bytes) = (Vec::new(), 0);
    let take = |object| {
        let Some(fact) = keep(object) else { return Ok(()) };
        // The printed form has every text in the fact, and so stands in for its size.
        bytes += format!("{fact:?}").len();
        facts.push(fact);
        if bytes > MAX_FACT_BYTES { Err(ApiError::TooMuch { limit_mib: MAX_FACT_BYTES >> 20 }) } else { Ok(()) }
    };
    api.each(location, take).await?;
    Ok(facts)
}

/// Deployments come first: once they are seen gone, no pod can appear after the list.
pub async fn cluster(api: &impl Reader, namespace: &str, name: &str, mode: Mode) -> Result<Cluster, ApiError> {
    let location = |role| Location::object(ObjectKind::Deployment, namespace, &names::deployment(name, role));
    let job_manager = api.one(&location(Role::JobManager)).await?.as_ref().map(DeploymentObject::facts);
    let task_managers = match mode {
        Mode::Native => None,
        Mode::Standalone => api.one(&location(Role::TaskManager)).await?.as_ref().map(DeploymentObject::facts),
    };
    let selector = format!("{},app={name}", names::ANY_CLUSTER);
    let pods = Location::collection(ObjectKind::Pod, Some(namespace)).with("labelSelector", &selector);
    let pods = facts_of(api, &pods, |pod: PodObject| pod.facts()).await?;
    Ok(Cluster { job_manager, task_managers, pods })
}

pub async fn ha_metadata(api: &impl Reader, namespace: &str, cluster: &str) -> Result<HaMetadata, ApiError> {
    let maps = Location::collection(ObjectKind::ConfigMap, Some(namespace));
    let maps = maps.with("labelSelector", &ha::selector(cluster));
    Ok(HaMetadata { entries: facts_of(api, &maps, |map: ConfigMap| map.ha_entry(cluster)).await? })
}

/// By a list, since the role need not allow a `get` of pods.
pub async fn puller(api: &impl Reader, namespace: &str, pod: &str) -> Result<Option<Puller>, ApiError> {
    let pods = Location::collection(ObjectKind::Pod, Some(namespace));
    let pods = pods.with("fieldSelector", &format!("metadata.name={pod}"));
    Ok(facts_of(api, &pods, |pod: PodObject| Some(pod.as_puller())).await?.pop())
}

pub async fn mount_failure(api: &impl Reader, namespace: &str, pod: &str) -> Result<Option<PodProblem>, ApiError> {
    #[derive(Deserialize)]
    struct Event {
        #[serde(default)]
        message: String,
    }

    let selector = format!("involvedObject.name={pod},reason=FailedMount");
    let events = Location::collection(ObjectKind::Event, Some(namespace)).with("fieldSelector", &selector);
    let problem = |event: Event| Some(PodProblem { reason: "FailedMount".into(), message: event.message });
    Ok(facts_of(api, &events, problem).await?.into_iter().next())
}

/// What the reply to a dry run means. The server checks the name last, so "already exists" means that all else passed.
pub fn admission<T>(reply: Result<T, ApiError>, object: &Object) -> Result<Admission, ApiError> {
    match reply {
        Err(error) if !error.is_already_exists() => {
            error.code().and_then(|code| Admission::of_refusal(code, &error.to_string(), object)).ok_or(error)
        }
        _ => Ok(Admission::Accepted),
    }
}
