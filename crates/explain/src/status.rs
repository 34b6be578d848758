//! One resource's row in `status`.

use drey_api::status::JobState;
use drey_api::{Kind, Time};
use drey_core::{AnyResource, Standing};
use drey_flink::rest::RestError;
use serde::Serialize;

use crate::account::{self, Account};
use crate::vitals::{self, Vitals};

/// A resource's stored status, combined with what Flink reports. It serializes as `status -o json` prints it.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub kind: Kind,
    pub namespace: String,
    pub name: String,
    pub state: String,
    #[serde(serialize_with = "account::serialize_standing")]
    pub standing: Standing,
    pub running_since: Option<Time>,
    pub restarts: Option<i64>,
    pub last_checkpoint: Option<Time>,
    pub message: Option<String>,
    #[serde(skip)]
    pub role: &'static str,
    /// Why Flink could not be asked about a job that runs.
    #[serde(skip)]
    pub silence: Option<String>,
}

impl Row {
    /// `host` is the FlinkDeployment that runs the job. `reading` is `None` if Flink was not asked.
    pub fn new(
        resource: &AnyResource,
        host: Option<&AnyResource>,
        reading: Option<Result<Vitals, RestError>>,
        now: Time,
    ) -> Self {
        let (metadata, Account { mut state, mut standing, mut message, .. }) =
            (resource.metadata(), Account::of(resource));
        let silence = reading.as_ref().and_then(|reading| reading.as_ref().err()).map(ToString::to_string);
        let vitals = reading.and_then(Result::ok).unwrap_or_default();
        if let Some(concern) = vitals.concern(now).filter(|_| matches!(standing, Standing::Settled | Standing::Moving))
        {
            if standing == Standing::Settled {
                state = vitals::UNHEALTHY.into();
            }
            (standing, message) = (Standing::Troubled, Some(concern));
        }
        let job = vitals::holder(resource, host).common_status().map(|status| &status.job_status);
        let running = job.filter(|job| job.state == Some(JobState::Running));
        let last_failure = vitals.exception.as_ref().map(|exception| exception.time);
        Self {
            kind: resource.kind(),
            namespace: metadata.namespace.clone(),
            name: metadata.name.clone(),
            state,
            standing,
            running_since: running.and_then(|job| job.started().max(last_failure)),
            restarts: vitals.restarts,
            last_checkpoint: vitals.last_checkpoint(),
            message,
            role: match resource.kind() {
                Kind::SessionJob => "session job",
                Kind::BlueGreen => "blue/green",
                _ if resource.cluster_spec().is_some_and(|spec| spec.job.is_none()) => "session",
                _ => "application",
            },
            silence: silence.filter(|_| running.is_some()),
        }
    }

    /// The order of rows.
    pub fn key(&self) -> (&str, &str, Kind) {
        (&self.namespace, &self.name, self.kind)
    }
}

/// A new checkpoint is no news. Both lists are sorted.
pub fn news(old: &[Row], new: &[Row]) -> Vec<Row> {
    let find = |rows: &'_ [Row], row: &Row| rows.binary_search_by(|other| other.key().cmp(&row.key())).ok();
    let is_same = |a: &Row, b: &Row| (&a.state, &a.message, a.restarts) == (&b.state, &b.message, b.restarts);
    let changed = new.iter().filter(|row| find(old, row).is_none_or(|index| !is_same(&old[index], row))).cloned();
    let deleted = old.iter().filter(|row| find(new, row).is_none()).map(|row| Row {
        state: "Deleted".into(),
        standing: Standing::Settled,
        running_since: None,
        message: None,
        ..row.clone()
    });
    changed.chain(deleted).collect()
}
