//! The list of commands.

use std::process::ExitCode;

use anyhow::Result;

use crate::exit::{Exit, exit_code};
use crate::{check, edit, history, logs, new, plan, render, snapshots, status, why};

#[derive(Debug, clap::Subcommand)]
pub enum Command {
    /// List jobs and clusters, with their state, uptime, restarts, last checkpoint and what is wrong
    Status(status::Status),
    /// Say what the operator is doing about a resource, the root cause of any trouble, and what to try
    ///
    /// The exit code is 0 if the resource is as its spec says, and 1 if it is not.
    Why(why::Why),
    /// Print the logs of a job's JobManager or TaskManagers
    Logs(logs::Logs),
    /// List a job's runs: when and why each began, what had changed, and how it ended
    History(history::History),
    /// Say what applying files would do: what changes, whether a job restarts, and from which state
    ///
    /// It changes nothing. The exit code is 1 if an edit is invalid or would not be carried out now, 2 if
    /// that cannot be told, and 3 if a job's state would be dropped.
    Plan(plan::Plan),
    /// Print a manifest to start from, for a jar or a SQL script
    New(new::New),
    /// Validate and lint files, with no cluster
    ///
    /// The exit code is 1 if there is an error, and 2 if a file cannot be read.
    Check(check::Check),
    /// Print the objects and the Flink configuration that files lead to, with no cluster
    Render(render::Render),
    /// Stop jobs, and keep the state of each as its upgrade mode says
    Suspend(edit::Suspend),
    /// Start suspended jobs
    Resume(edit::Resume),
    /// Restart jobs or a session cluster, and keep the state as the upgrade mode says
    Restart(edit::Restart),
    /// Take a savepoint of running jobs, and print the path of each
    Savepoint(edit::Savepoint),
    /// Drop a job's present state, and start it from a savepoint or checkpoint
    Restore(edit::Restore),
    /// Return a job to the spec of an earlier run, with today's state or with that run's
    Rollback(edit::Rollback),
    /// Print the manifest that copies, renames or moves a job, from a savepoint of it
    Clone(edit::CloneJob),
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
            Self::New(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Render(command) => command.run(),
            Self::Logs(command) => command.run().await,
            Self::History(command) => command.run().await,
            Self::Suspend(command) => command.run().await,
            Self::Resume(command) => command.run().await,
            Self::Restart(command) => command.run().await,
            Self::Rollback(command) => command.run().await,
            Self::Clone(command) => command.run().await,
            Self::Savepoint(command) => command.run().await,
            Self::Restore(command) => command.run().await,
            Self::Snapshots(command) => command.run().await,
        }
    }
}
