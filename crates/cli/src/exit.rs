//! Exit codes.

use std::process::ExitCode;

use anyhow::Result;

use crate::output::{self, BAD, PLAIN, ReaderLeft, paint};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    /// The command worked, and its answer is no.
    Negative = 1,
    /// The command could not do its work. clap gives this code for a wrong argument.
    Failure = 2,
    DropsState = 3,
}

/// A closed standard output prints no error, but still counts as a failure, since the command did not finish.
pub(crate) fn exit_code(outcome: Result<Exit>) -> ExitCode {
    let exit = outcome.unwrap_or_else(|error| {
        if !error.is::<ReaderLeft>() {
            for line in format!("{error:#}").lines() {
                output::say(&format!("{} {}\n", paint(BAD, "error:"), paint(PLAIN, line)));
            }
        }
        Exit::Failure
    });
    ExitCode::from(exit as u8)
}
