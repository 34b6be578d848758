//! The error of the reporters that send.

use std::time::Duration;

use drey_api::config::format_duration;
use drey_api::describe;
use http::StatusCode;

/// Why a report did not arrive. It never holds a URL, a header or text from the receiver, since
/// any of them may hold a credential.
#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("{0}; check the receiver's address and that it runs")]
    Transport(String),
    #[error("it got no answer within {}; check the receiver's address and its load", format_duration(*.0))]
    Timeout(Duration),
    #[error("the receiver answered {0}; check the reporter's options and credentials, and the receiver's log")]
    Status(StatusCode),
    #[error("{0}; check the reporter's options and the receiver's log")]
    Refused(String),
}

impl Failure {
    pub(super) fn of(error: &dyn std::error::Error) -> Self {
        Self::Transport(describe(error))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::of(&error)
    }
}
