//! Why an effect or a write of the status failed.

use drey_flink::rest::{Command, RestError};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ActionError {
    /// The object has changed since it was seen.
    #[error("it was changed meanwhile")]
    Conflict,
    /// It was not done, and asking again will not help.
    #[error("{0}")]
    Refused(String),
    /// It may or may not have been done.
    #[error("{0}")]
    Unknown(String),
}

impl ActionError {
    /// What Flink's refusal of `command` means. `None` if there is nothing left to do.
    pub fn of_flink(command: &Command, error: &RestError) -> Option<Self> {
        match error {
            _ if matches!(command, Command::Cancel { .. }) && error.is_job_over() => None,
            RestError::Refused { status: 400 | 404 | 405, .. } => Some(Self::Refused(error.to_string())),
            _ => Some(Self::Unknown(error.to_string())),
        }
    }
}
