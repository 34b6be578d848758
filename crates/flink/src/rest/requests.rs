//! Requests. Their paths hold only ids and numbers, never a user's text.

use std::marker::PhantomData;

use drey_api::spec::SavepointFormat;
use drey_api::status::CheckpointType;
use drey_api::{JobId, TriggerId};
use serde_json::{Value, json};

use super::Requirements;

/// A GET whose reply is a `T`.
pub struct Read<T> {
    pub path: String,
    reply: PhantomData<fn() -> T>,
}

pub mod read {
    use drey_api::{JobId, TriggerId};

    use super::Read;
    use crate::rest::{
        CheckpointDetails, CheckpointOutcome, CheckpointSettings, CheckpointStatistics, ClusterOverview, Exceptions,
        JobMetrics, JobResult, Jobs, Operation, Requirements, SavepointOutcome, ServerInfo,
    };

    fn get<T>(path: impl Into<String>) -> Read<T> {
        Read { path: path.into(), reply: std::marker::PhantomData }
    }

    pub fn server_info() -> Read<ServerInfo> {
        get("/config")
    }

    pub fn cluster_overview() -> Read<ClusterOverview> {
        get("/overview")
    }

    pub fn jobs() -> Read<Jobs> {
        get("/jobs/overview")
    }

    pub fn job(job: JobId) -> Read<crate::rest::JobStanding> {
        get(format!("/jobs/{job}"))
    }

    /// From Flink 2.3 on: the application around a session job.
    pub fn application(job: JobId) -> Read<crate::rest::Application> {
        get(format!("/applications/{job}"))
    }

    pub fn job_result(job: JobId) -> Read<JobResult> {
        get(format!("/jobs/{job}/execution-result"))
    }

    pub fn exceptions(job: JobId, limit: usize) -> Read<Exceptions> {
        get(format!("/jobs/{job}/exceptions?maxExceptions={limit}"))
    }

    pub fn health_metrics(job: JobId) -> Read<JobMetrics> {
        get(format!("/jobs/{job}/metrics?get=fullRestarts,numRestarts,numberOfCompletedCheckpoints"))
    }

    pub fn checkpoints(job: JobId) -> Read<CheckpointStatistics> {
        get(format!("/jobs/{job}/checkpoints"))
    }

    pub fn checkpoint_settings(job: JobId) -> Read<CheckpointSettings> {
        get(format!("/jobs/{job}/checkpoints/config"))
    }

    pub fn checkpoint_details(job: JobId, checkpoint: u64) -> Read<CheckpointDetails> {
        get(format!("/jobs/{job}/checkpoints/details/{checkpoint}"))
    }

    /// The outcome of a savepoint or of a stop.
    pub fn savepoint_outcome(job: JobId, trigger: TriggerId) -> Read<Operation<SavepointOutcome>> {
        get(format!("/jobs/{job}/savepoints/{trigger}"))
    }

    pub fn checkpoint_outcome(job: JobId, trigger: TriggerId) -> Read<Operation<CheckpointOutcome>> {
        get(format!("/jobs/{job}/checkpoints/{trigger}"))
    }

    pub fn requirements(job: JobId) -> Read<Requirements> {
        get(format!("/jobs/{job}/resource-requirements"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Method {
    Patch,
    Post,
    Put,
}

/// A request that changes something. Each is safe to repeat. A 202 promises nothing: only a later
/// read shows the outcome.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Command {
    Cancel { job: JobId },
    Stop { job: JobId, trigger: TriggerId, directory: String, format: SavepointFormat, drain: bool },
    Savepoint { job: JobId, trigger: TriggerId, directory: String, format: SavepointFormat },
    Checkpoint { job: JobId, trigger: TriggerId, checkpoint_type: CheckpointType },
    Dispose { path: String },
    Rescale { job: JobId, requirements: Requirements },
}

impl Command {
    /// Bodies have only fields that Flink 1.15 knows, since it refuses any other.
    pub fn request(&self) -> (Method, String, Value) {
        let known = |format: &SavepointFormat| match format {
            SavepointFormat::Unknown => SavepointFormat::Canonical,
            known => *known,
        };
        match self {
            Self::Cancel { job } => (Method::Patch, format!("/jobs/{job}?mode=cancel"), json!({})),
            Self::Stop { job, trigger, directory, format, drain } => (
                Method::Post,
                format!("/jobs/{job}/stop"),
                json!({"targetDirectory": directory, "drain": drain, "formatType": known(format), "triggerId": trigger}),
            ),
            Self::Savepoint { job, trigger, directory, format } => (
                Method::Post,
                format!("/jobs/{job}/savepoints"),
                json!({"target-directory": directory, "cancel-job": false, "formatType": known(format), "triggerId": trigger}),
            ),
            Self::Checkpoint { job, trigger, checkpoint_type } => {
                // Flink refuses to be asked for an incremental one; its own setting gives that.
                let name = if *checkpoint_type == CheckpointType::Full { "FULL" } else { "CONFIGURED" };
                (
                    Method::Post,
                    format!("/jobs/{job}/checkpoints"),
                    json!({"checkpointType": name, "triggerId": trigger}),
                )
            }
            Self::Dispose { path } => (Method::Post, "/savepoint-disposal".into(), json!({"savepoint-path": path})),
            Self::Rescale { job, requirements } => {
                (Method::Put, format!("/jobs/{job}/resource-requirements"), json!(requirements))
            }
        }
    }
}

impl std::fmt::Display for Command {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Cancel { job } => write!(f, "cancel job {job}"),
            Self::Stop { job, .. } => write!(f, "stop job {job} with a savepoint"),
            Self::Savepoint { job, .. } => write!(f, "take a savepoint of job {job}"),
            Self::Checkpoint { job, .. } => write!(f, "take a checkpoint of job {job}"),
            Self::Dispose { path } => write!(f, "erase the savepoint {path}"),
            Self::Rescale { job, .. } => write!(f, "rescale job {job}"),
        }
    }
}
