//! Why a request to the API server failed.

use drey_core::{ActionError, Unknown};
use serde::Deserialize;

/// A failed request. Only `Status` is an answer from the API server, and `NotLeader` was never sent.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ApiError {
    #[error("{message}")]
    Status { code: u16, refusal: Refusal, message: String },
    /// The request may or may not have been carried out.
    #[error("no answer from the API server: {0}")]
    Unanswered(String),
    #[error("this operator does not hold the Lease")]
    NotLeader,
    #[error(
        "the objects with the cluster's labels take more than the limit of {limit_mib} MiB; remove the objects that are not Flink's"
    )]
    TooMuch { limit_mib: usize },
}

/// The refusals that Drey acts on. For most of them the API server gives no code, only a message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    AlreadyExists,
    /// A patch named the uid of an object that has been replaced.
    UidMismatch,
    /// An update changed a field that can be set only at creation.
    ImmutableField,
    /// An update set an owner reference, which needs the right to delete the object.
    OwnerReferenceForbidden,
    /// The request set `blockOwnerDeletion`, which needs the right to update the owner's finalizers.
    BlockOwnerDeletionForbidden,
    Other,
}

impl Refusal {
    fn classify(code: u16, reason: &str, message: &str) -> Self {
        let says = |words| message.contains(words);
        match code {
            _ if reason == "AlreadyExists" => Self::AlreadyExists,
            // The uid is an immutable field too, so this comes first.
            _ if says("metadata.uid") => Self::UidMismatch,
            422 if says("is immutable") || says("may not change once set") => Self::ImmutableField,
            _ if says("cannot set an ownerRef") => Self::OwnerReferenceForbidden,
            _ if says("cannot set blockOwnerDeletion") => Self::BlockOwnerDeletionForbidden,
            _ => Self::Other,
        }
    }
}

impl ApiError {
    pub fn code(&self) -> Option<u16> {
        if let Self::Status { code, .. } = self { Some(*code) } else { None }
    }

    pub fn is_not_found(&self) -> bool {
        self.code() == Some(404)
    }

    pub fn is(&self, expected: Refusal) -> bool {
        matches!(self, Self::Status { refusal, .. } if *refusal == expected)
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
        let code = status.code.unwrap_or(code);
        Self::Status { code, refusal: Refusal::classify(code, &status.reason, &message), message }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_classified_when_the_reply_is_read() {
        for (code, reason, message, refusal) in [
            (409, "AlreadyExists", "services \"a\" already exists", Refusal::AlreadyExists),
            (422, "Invalid", "metadata.uid: Invalid value: \"1\": field is immutable", Refusal::UidMismatch),
            (422, "Invalid", "spec.clusterIPs[0]: may not change once set", Refusal::ImmutableField),
            (403, "Forbidden", "a policy says that the label is immutable", Refusal::Other),
            (403, "Forbidden", "cannot set an ownerRef on a resource", Refusal::OwnerReferenceForbidden),
            (403, "Forbidden", "cannot set blockOwnerDeletion if", Refusal::BlockOwnerDeletionForbidden),
        ] {
            let body = serde_json::json!({"reason": reason, "message": message}).to_string();
            assert!(ApiError::from_reply(code, body.as_bytes()).is(refusal), "{message}");
        }
    }
}
