//! The list of commands.

use std::process::ExitCode;

use anyhow::Result;
use drey_api::spec::DesiredState;

use crate::edit::Request;
use crate::exit::{Exit, exit_code};
use crate::{check, edit, plan, render, snapshots, status, why};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List jobs and clusters, with their state, uptime, restarts, last checkpoint and what is wrong
    Status(status::Status),
    /// Say what the operator is doing about a resource, the root cause of any trouble, and what to try
    ///
    /// The exit code is 0 if the resource is as its spec says, and 1 if it is not.
    Why(why::Why),
    /// Say what applying files would do: what changes, whether a job restarts, and from which state
    ///
    /// It changes nothing. The exit code is 1 if an edit is invalid or would not be carried out now, 2 if
    /// that cannot be told, and 3 if a job's state would be dropped.
    Plan(plan::Plan),
    /// Validate and lint files, with no cluster
    ///
    /// The exit code is 1 if there is an error, and 2 if a file cannot be read.
    Check(check::Check),
    /// Print the objects and the Flink configuration that files lead to, with no cluster
    Render(render::Render),
    /// Stop a job, and keep its state as its upgrade mode says
    Suspend(edit::Edit),
    /// Start a suspended job
    Resume(edit::Edit),
    /// Restart a job or a session cluster, and keep the state as the upgrade mode says
    Restart(edit::Edit),
    /// Take a savepoint of a running job, and print its path
    Savepoint(edit::Savepoint),
    /// Drop a job's present state, and start it from a savepoint or checkpoint
    Restore(edit::Restore),
    /// List a job's savepoints and checkpoints, and say which an upgrade would use
    Snapshots(snapshots::Snapshots),
}

impl Command {
    pub fn main(self) -> ExitCode {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let outcome = runtime.map_err(Into::into).and_then(|runtime| runtime.block_on(self.run()));
        exit_code(outcome)
    }

    async fn run(&self) -> Result<Exit> {
        match self {
            Self::Status(command) => command.run().await,
            Self::Why(command) => command.run().await,
            Self::Plan(command) => command.run().await,
            Self::Check(command) => command.run(),
            Self::Render(command) => command.run(),
            Self::Suspend(edit) => edit.run(Request::State(DesiredState::Suspended)).await,
            Self::Resume(edit) => edit.run(Request::State(DesiredState::Running)).await,
            Self::Restart(edit) => edit.run(Request::Restart).await,
            Self::Savepoint(command) => command.run().await,
            Self::Restore(command) => command.run().await,
            Self::Snapshots(command) => command.run().await,
        }
    }
}
