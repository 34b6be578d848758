//! Reads a job's restarts, checkpoints and last exception from Flink.

use std::time::Duration;

use drey_api::config::Defaults;
use drey_api::status::JobState;
use drey_api::{JobId, Time};
use drey_core::AnyResource;
use drey_core::redact::Redactor;
use drey_explain::resource::ResourceExt;
use drey_explain::vitals::{Exception, Statistics, Vitals, holder};
use drey_flink::Failure;
use drey_flink::rest::{Endpoint, RestError, read};

use super::connection::Cluster;

/// One JobManager that hangs must not hold up the whole table.
const DEADLINE: Duration = Duration::from_secs(5);
/// A request for metrics makes Flink fetch them, and gets those from before.
const METRICS_LAG: Duration = Duration::from_millis(400);

impl Cluster {
    /// `None` if the status knows of no job that Flink has and that has not ended.
    pub async fn vitals(
        &self,
        resource: &AnyResource,
        host: Option<&AnyResource>,
        defaults: &Defaults,
    ) -> Option<Result<Vitals, RestError>> {
        let job = &holder(resource, host).common_status()?.job_status;
        let id = job.job_id.filter(|_| job.state.is_some_and(|it| it != JobState::Reconciling && !it.is_terminal()))?;
        let redactor = resource.redactor(host?, defaults);
        let reading = tokio::time::timeout(DEADLINE, self.read_vitals(&host?.endpoint(defaults)?, id, &redactor)).await;
        Some(reading.unwrap_or_else(|_| Err(RestError::Unanswered(format!("timed out after {DEADLINE:?}")))))
    }

    async fn read_vitals(&self, endpoint: &Endpoint, job: JobId, redactor: &Redactor) -> Result<Vitals, RestError> {
        let newest = self.flink(endpoint, read::exceptions(job, 1)).await?.newest_first().into_iter().next();
        let exception = newest.map(|entry| Exception {
            time: Time::from_millis(entry.timestamp),
            task: entry.task_name,
            root_cause: redactor.clean(Failure::new(&entry.stacktrace).causes().pop().unwrap_or_default()).into_owned(),
        });
        let count = async || self.flink(endpoint, read::health_metrics(job)).await.ok()?.restarts();
        let mut restarts = count().await;
        if exception.is_some() {
            tokio::time::sleep(METRICS_LAG).await;
            restarts = count().await;
        } else {
            restarts.get_or_insert(0);
        }

        let reply = self.relay(endpoint, &read::checkpoints(job).path).await;
        let statistics = match reply.map_err(|it| RestError::Unanswered(it.to_string()))?.parse() {
            Err(error) if error.is_checkpointing_off() => Statistics::default(),
            statistics => statistics?,
        };
        let mut vitals = Vitals::new(restarts, exception, statistics, redactor);
        vitals.details = self.relay(endpoint, &read::job(job).path).await.ok().and_then(|reply| reply.parse().ok());
        Ok(vitals)
    }

    /// The release of Java that the JobManager of `host` runs on, such as `17`.
    pub(crate) async fn java_release(&self, host: &AnyResource, defaults: &Defaults) -> Option<String> {
        let endpoint = host.endpoint(defaults)?;
        let reply =
            tokio::time::timeout(DEADLINE, self.relay(&endpoint, "/jobmanager/environment")).await.ok()?.ok()?;
        // Flink writes "<name> - <vendor> - <release>/<build>".
        let environment: serde_json::Value = reply.parse().ok()?;
        Some(environment["jvm"]["version"].as_str()?.rsplit(" - ").next()?.split('/').next()?.to_owned())
    }
}
