//! Submits a job to a session cluster: the jar streams from its source into Flink, and is run there.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use drey_api::{JobId, ResourceRef, options};
use drey_client::ApiError;
use drey_core::ActionError;
use drey_flink::rest::{Endpoint, Reply, RestError, Submission, UploadedJar};
use drey_jars::Given;
use futures_util::{StreamExt, TryStreamExt};
use http::Method;
use tokio::time::{Instant, timeout_at};

use crate::lock;
use crate::queue::LONGEST_SLEEP;
use crate::shared::Shared;

const CLEAN_UP_DEADLINE: Duration = Duration::from_secs(10);
/// With three JobManagers, one submission in 400,000 misses the JobManager with the jar this many times.
const MAX_CALLS_FOR_JAR: usize = 32;

/// The error is `Refused` only if `main` is known not to be running.
pub(super) async fn submit(
    shared: Arc<Shared>,
    owner: ResourceRef,
    endpoint: Endpoint,
    submission: Submission,
) -> Result<(), ActionError> {
    let (start, limit) = (Instant::now(), options::submission_timeout(shared.defaults().base()));
    let limit = limit.min(LONGEST_SLEEP);
    let (transfer, source) = drey_jars::time_limit(submission.jar.as_deref(), shared.defaults().base());
    let too_slow = || format!("the jar's transfer took more than {} s, which is {source}", transfer.as_secs());
    let uploaded = timeout_at(start + transfer.min(limit), upload(&shared, &endpoint, &submission)).await;
    let jar = uploaded.unwrap_or_else(|_| Err(too_slow())).map_err(ActionError::Refused)?;

    let run = || async {
        if !shared.fence.is_open() {
            return Err(ActionError::Refused(ApiError::NotLeader.to_string()));
        }
        if !is_still_wanted(&shared, &owner, submission.job) {
            return Err(ActionError::Refused("the status no longer asks for this submission".into()));
        }
        let (path, left) = (jar.run_path(), limit.saturating_sub(start.elapsed()));
        let reply = shared.flink.call(&endpoint, Method::POST, &path, Some(&submission.run), left).await;
        reply.map_err(|why| ActionError::Unknown(RestError::Unanswered(why).to_string()))
    };
    let result = retry_until_jar_is_found(run).await.and_then(|reply| outcome_of_main(&reply));
    // A `main` that may still be running needs its jar.
    let path = jar.path();
    let delete = || shared.flink.call(&endpoint, Method::DELETE, &path, None, CLEAN_UP_DEADLINE);
    if !matches!(result, Err(ActionError::Unknown(_)))
        && let Err(error) = retry_until_jar_is_found(delete).await
    {
        tracing::warn!("Could not delete the uploaded jar: {error}");
    }
    result
}

/// The cache has the status that announced the submission, since each of the operator's writes updates it.
fn is_still_wanted(shared: &Shared, owner: &ResourceRef, job: JobId) -> bool {
    let packed = lock(&shared.store).get(owner).and_then(|item| Some(item.resource()?.packed.clone()));
    packed
        .and_then(|packed| packed.unpack(owner.kind))
        .is_some_and(|resource| drey_core::is_being_submitted(&resource, job))
}

/// An upload is on one JobManager's disk, and the REST Service sends each call to any of the
/// standby JobManagers too. A JobManager that lacks the jar does nothing, so the call can be repeated.
async fn retry_until_jar_is_found<E, F: Future<Output = Result<Reply, E>>>(call: impl Fn() -> F) -> Result<Reply, E> {
    for _ in 1..MAX_CALLS_FOR_JAR {
        let reply = call().await?;
        if !lacks_the_jar(&reply) {
            return Ok(reply);
        }
    }
    call().await
}

/// Whether Flink answered a run or a deletion with "no such jar". A `main` that fails with a similar message does not count.
fn lacks_the_jar(reply: &Reply) -> bool {
    let body: serde_json::Value = serde_json::from_str(&reply.body).unwrap_or_default();
    let first_line = body["errors"][0].as_str().and_then(|error| error.lines().next()).unwrap_or_default();
    let message = first_line.split_once("RestHandlerException: ").map_or(first_line, |(_, message)| message);
    reply.status == 400
        && (message.starts_with("Jar file ") || message.starts_with("File "))
        && message.contains("job.jar does not exist")
}

async fn upload(shared: &Shared, endpoint: &Endpoint, submission: &Submission) -> Result<UploadedJar, String> {
    let jar = match &submission.jar {
        Some(uri) => {
            let (defaults, environment) = (shared.defaults(), drey_jars::environment());
            let given = Given { options: defaults.base(), environment: &environment, network: &shared.network };
            drey_jars::fetch(uri, &submission.jar_headers, given).await
        }
        None => Ok(drey_jars::empty()),
    };
    // A download that breaks off breaks the upload too, and is the cause to report.
    let source_error = Arc::new(OnceLock::new());
    let noted = source_error.clone();
    let jar = jar.map_err(|error| error.to_string())?.inspect_err(move |error| drop(noted.set(error.to_string())));
    let reply = shared.flink.upload(endpoint, jar.boxed()).await.map_err(RestError::Unanswered);
    reply.and_then(|reply| reply.parse()).map_err(|error| {
        source_error.get().cloned().unwrap_or_else(|| format!("the jar could not be uploaded: {error}"))
    })
}

fn outcome_of_main(reply: &Reply) -> Result<(), ActionError> {
    reply.success().map(drop).map_err(|error| {
        if error.has_ended_main() {
            ActionError::Refused(error.to_string())
        } else {
            ActionError::Unknown(error.to_string())
        }
    })
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use futures_util::FutureExt;
    use serde_json::json;

    use super::*;

    /// The calls made, and the last status, if the first `misses` calls get `error`.
    fn calls(misses: usize, error: &str) -> (usize, u16) {
        let count = Cell::new(0);
        let body = json!({"errors": [format!("org.apache.flink.runtime.rest.handler.RestHandlerException: {error}")]});
        let call = || async {
            count.set(count.get() + 1);
            Ok::<_, ()>(Reply { status: if count.get() > misses { 200 } else { 400 }, body: body.to_string() })
        };
        let reply = retry_until_jar_is_found(call).now_or_never().unwrap().unwrap();
        (count.get(), reply.status)
    }

    #[test]
    fn a_call_is_repeated_only_while_it_reaches_a_job_manager_without_the_jar() {
        assert_eq!(calls(3, "Jar file /tmp/flink-web-upload/1_job.jar does not exist\n\tat x"), (4, 200));
        assert_eq!(calls(1, "File 1_job.jar does not exist in /tmp/flink-web-upload."), (2, 200));
        assert_eq!(calls(usize::MAX, "Jar file /tmp/1_job.jar does not exist"), (MAX_CALLS_FOR_JAR, 400));
        assert_eq!(calls(1, "Could not execute application.\nCaused by: File job.jar does not exist"), (1, 400));
    }
}
