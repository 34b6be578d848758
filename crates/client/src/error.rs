//! Why a request to the API server failed.

use drey_core::{ActionError, Unknown};
use serde::Deserialize;

/// A failed request. Only `Status` is an answer from the API server, and `NotLeader` was never sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, reason: String, message: String },
    /// The request may or may not have been carried out.
    #[error("no answer from the API server: {0}")]
    Unanswered(String),
    #[error("this operator does not hold the Lease")]
    NotLeader,
    #[error(
        "what Drey reads of the objects with the cluster's labels comes to more than the limit of {limit_mib} MiB; remove those that are not Flink's"
    )]
    TooMuch { limit_mib: usize },
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is_already_exists(&self) -> bool {
        matches!(self, Self::Status { reason, .. } if reason == "AlreadyExists")
    }

    /// Whether a patch named the uid of an object that has been replaced. Only the message shows that.
    pub fn is_uid_mismatch(&self) -> bool {
        self.to_string().contains("metadata.uid")
    }

    /// Whether an update changed a field that can be set only at creation.
    pub fn is_immutable_field(&self) -> bool {
        let message = self.to_string();
        self.code() == Some(422) && ["is immutable", "may not change once set"].iter().any(|it| message.contains(it))
    }

    /// Whether an update set an owner reference, which needs the right to delete the object.
    pub fn is_owner_reference_forbidden(&self) -> bool {
        self.to_string().contains("cannot set an ownerRef")
    }

    /// Reads a `Status` object.
    pub fn from_reply(code: u16, body: &[u8]) -> Self {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            code: Option<u16>,
            reason: String,
            message: Option<String>,
        }

        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let message = status.message.unwrap_or_else(|| format!("the API server answered {code}"));
        Self::Status { code: status.code.unwrap_or(code), reason: status.reason, message }
    }
}

impl From<serde_json::Error> for ApiError {
    fn from(error: serde_json::Error) -> Self {
        Self::Unanswered(format!("its reply could not be read ({:?})", error.classify()))
    }
}

impl From<ApiError> for Unknown {
    fn from(error: ApiError) -> Self {
        Self(error.to_string())
    }
}

impl From<ApiError> for ActionError {
    fn from(error: ApiError) -> Self {
        match error.code() {
            Some(409) => Self::Conflict,
            Some(400..=407 | 410..=428) => Self::Refused(error.to_string()),
            _ => Self::Unknown(error.to_string()),
        }
    }
}
