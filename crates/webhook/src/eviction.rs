//! The drain guard's hook. It holds an eviction only if it has read all that it needs, so any failure lets the pod go.

use drey_api::config::Defaults;
use drey_api::{Kind, Time};
use drey_client::decode::Member;
use drey_core::AnyResource;
use drey_core::drain::{Eviction, deadline, judge_eviction};
use drey_core::facts::EVICTION_ANNOTATION;
use serde::Deserialize;

use crate::cluster::Cluster;
use crate::review::{Request, Verdict};

pub(crate) async fn judge(request: &Request<'_>, cluster: Option<&Cluster>, defaults: &Defaults) -> Verdict {
    let Some(cluster) = cluster.filter(|_| !is_dry_run(request)) else { return Verdict::ADMIT };
    let (namespace, pod) = (&*request.namespace, &*request.name);
    match held_job(cluster, (namespace, pod), defaults, drey_process::now()).await {
        Ok(None) => Verdict::ADMIT,
        Ok(Some(job)) => Verdict::TryLater(format!(
            "Drey is moving the Flink job {job} off the node, and holds this pod for at most {} s",
            deadline(defaults).as_secs()
        )),
        Err(cause) => {
            tracing::warn!("The eviction of the pod {namespace}/{pod} is not held: {cause}");
            Verdict::ADMIT
        }
    }
}

/// `kubectl drain --dry-run=server` says so only in the Eviction.
fn is_dry_run(request: &Request<'_>) -> bool {
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct Body {
        delete_options: Option<DeleteOptions>,
    }
    #[derive(Default, Deserialize)]
    #[serde(default, rename_all = "camelCase")]
    struct DeleteOptions {
        dry_run: Vec<String>,
    }

    let options = request.object.and_then(|body| serde_json::from_str::<Body>(body.get()).ok()?.delete_options);
    request.dry_run || options.is_some_and(|options| !options.dry_run.is_empty())
}

/// The name of the job for which the pod has to stay.
async fn held_job(
    cluster: &Cluster,
    (namespace, name): (&str, &str),
    defaults: &Defaults,
    now: Time,
) -> Result<Option<String>, String> {
    let Some(object) = cluster.flink_pod(namespace, name).await? else { return Ok(None) };
    let (Some((job, _)), Some(member)) = (object.metadata.membership(), object.member()) else { return Ok(None) };
    let pod = match &member {
        Member::Ordinary(pod) => (pod, None),
        Member::Held(held) => (&held.pod, Some(held.launch)),
    };
    let Some(AnyResource::Deployment(resource)) = cluster.find(Kind::Deployment, namespace, job).await? else {
        return Ok(None);
    };
    match judge_eviction(pod, &resource, defaults, now) {
        Eviction::Allow => return Ok(None),
        Eviction::BeginHold => cluster.annotate(&object.metadata, EVICTION_ANNOTATION, &now.to_string()).await?,
        Eviction::Hold => {}
    }
    Ok(Some(job.to_owned()))
}
