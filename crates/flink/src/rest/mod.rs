//! Flink's REST API as data: where it is, what to send, and what its replies mean.
//!
//! Replies are untrusted. Unknown fields are ignored, and a reply that lacks a field which a
//! decision rests on is an error and never an empty answer.

mod bounded;
mod checkpoints;
mod jobs;
mod requests;
mod submission;

pub use checkpoints::{
    CheckpointCounts, CheckpointDetails, CheckpointOutcome, CheckpointSettings, CheckpointStatistics, Completed,
    Operation, SavepointOutcome,
};
use drey_api::config::Config;
use drey_api::size::Size;
pub use jobs::{
    Bounds, ClusterOverview, ExceptionEntry, Exceptions, JobMetrics, JobOverview, JobResult, JobStanding, Jobs,
    Requirements, ServerInfo,
};
pub use requests::{Command, Method, Read, read};
use serde::Deserialize;
use serde::de::DeserializeOwned;
pub use submission::{Application, Submission, UploadedJar};

use crate::{Failure, keys, names};

/// Enough for 15,000 jobs in a session cluster, or 200,000 metric names.
const MAX_REPLY_VALUES: usize = 400_000;

/// A cluster's REST Service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Endpoint {
    pub namespace: String,
    pub cluster: String,
    pub port: u16,
    /// Path segments in front of every path. They are the user's text.
    pub prefix: Vec<String>,
    /// The `security.ssl.` settings, if it speaks TLS.
    pub tls: Option<Config>,
}

impl Endpoint {
    pub fn new(namespace: &str, cluster: &str, config: &Config) -> Self {
        let prefix = [config.get(&keys::REST_PATH), config.get(&keys::REST_URL_PREFIX)];
        let segments = prefix.iter().flat_map(|part| part.split('/')).filter(|segment| !segment.is_empty());
        Self {
            namespace: namespace.into(),
            cluster: cluster.into(),
            port: config.get(&keys::REST_PORT).0,
            prefix: segments.map(str::to_owned).collect(),
            tls: config.get(&keys::REST_TLS).then(|| config.section("security.ssl.")),
        }
    }

    pub fn host(&self) -> String {
        format!("{}.{}", names::rest_service(&self.cluster), self.namespace)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    pub status: u16,
    pub body: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RestError {
    /// The request may or may not have arrived.
    #[error("no answer from Flink: {0}")]
    Unanswered(String),
    #[error("Flink answered {status}: {}", .failure.summary())]
    Refused { status: u16, failure: Failure },
    #[error("Flink's answer could not be read: {0}")]
    Malformed(String),
}

/// What a 404 from Flink says is missing. Flink has no error codes, so only the message tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Missing {
    Trigger,
    Checkpointing,
    JobToCancel,
    Job,
}

impl RestError {
    /// `None` for a proxy's 404, which proves nothing.
    fn missing(&self) -> Option<Missing> {
        const WORDS: [(&str, Missing); 6] = [
            ("operation with triggerId=", Missing::Trigger),
            ("Checkpointing has not been enabled", Missing::Checkpointing),
            ("Checkpointing is not enabled", Missing::Checkpointing),
            ("Job could not be found", Missing::JobToCancel),
            ("NotFoundException", Missing::Job),
            (" not found", Missing::Job),
        ];
        let Self::Refused { status: 404, failure } = self else { return None };
        WORDS.into_iter().find(|(words, _)| failure.stack_trace.contains(words)).map(|(_, missing)| missing)
    }

    /// Flink has no record of the trigger id: it never arrived, expired, or died with a JobManager.
    pub fn is_unknown_trigger(&self) -> bool {
        self.missing() == Some(Missing::Trigger)
    }

    pub fn is_unknown_job(&self) -> bool {
        matches!(self.missing(), Some(Missing::Job | Missing::JobToCancel))
    }

    pub fn is_checkpointing_off(&self) -> bool {
        self.missing() == Some(Missing::Checkpointing)
    }

    /// Whether a refusal of `POST /jars/:id/run` shows that `main` is over or never began.
    pub fn has_ended_main(&self) -> bool {
        match self {
            Self::Refused { status: 400 | 404, .. } => true,
            // The jar has no such entry class.
            Self::Refused { failure, .. } => failure.stack_trace.contains("ProgramInvocationException"),
            Self::Unanswered(_) | Self::Malformed(_) => false,
        }
    }

    /// A cancel came too late.
    pub fn is_job_over(&self) -> bool {
        matches!(self, Self::Refused { status: 409, .. }) || self.missing() == Some(Missing::JobToCancel)
    }
}

impl Reply {
    pub fn success(&self) -> Result<&str, RestError> {
        #[derive(Deserialize)]
        struct Errors {
            errors: Vec<String>,
        }

        // Each value takes at least two bytes.
        if self.body.len() > 2 * MAX_REPLY_VALUES && Size::of(&self.body).values > MAX_REPLY_VALUES {
            return Err(RestError::Malformed(format!("it has more than {MAX_REPLY_VALUES} values")));
        }
        if (200..300).contains(&self.status) {
            return Ok(&self.body);
        }
        // The last entry has the trace; an earlier one only says "Internal server error."
        let trace = serde_json::from_str(&self.body).ok().and_then(|Errors { mut errors }| errors.pop());
        let failure = Failure::new(trace.as_deref().unwrap_or("not an error of Flink's"));
        Err(RestError::Refused { status: self.status, failure })
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, RestError> {
        serde_json::from_str(self.success()?).map_err(|error| RestError::Malformed(error.to_string()))
    }
}
