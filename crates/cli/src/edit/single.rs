//! Plans, confirms, makes and follows the edit of one resource.

use anyhow::Result;
use drey_explain::account::Account;
use drey_explain::why::is_only_named;

use super::audience::Terminal;
use super::follow::WaitArgs;
use super::planned::{Planned, Verdict, confirm, send_patch};
use crate::cluster::{Cluster, FIELD_MANAGER, Stored};
use crate::exit::Exit;
use crate::output::{self, PLAIN, paint};
use crate::request::Request;
use crate::session::{Session, SessionArgs};

/// The flags that every command has which changes something.
#[derive(Debug, clap::Args)]
pub(super) struct EditArgs {
    /// Do not ask, even if state is dropped
    #[arg(short, long)]
    pub(super) yes: bool,
    /// Only say what would happen
    #[arg(long)]
    pub(super) dry_run: bool,
    #[command(flatten)]
    pub(super) wait: WaitArgs,
    #[command(flatten)]
    pub(super) session: SessionArgs,
}

impl EditArgs {
    pub(super) async fn carry_out(&self, session: &Session, stored: &Stored, request: &Request) -> Result<Exit> {
        if request.is_met_by(&stored.resource)?
            && let Request::State(state) = request
        {
            output::say(&format!("{} is meant to be {state} already.\n", stored.resource.reference()));
            return if self.dry_run { Ok(Exit::Success) } else { self.see_through(&session.cluster, stored).await };
        }
        let planned = Planned::new(session, stored, request).await?;
        output::print(&planned.outlook(None).text())?;
        match self.reason_to_stop(planned.verdict)? {
            Some(exit) => Ok(exit),
            None => self.send(&session.cluster, stored, &planned).await,
        }
    }

    /// The exit code, if the plan that has been printed is not to be carried out.
    pub(super) fn reason_to_stop(&self, verdict: Verdict) -> Result<Option<Exit>> {
        let goes_on = match verdict.question() {
            _ if self.dry_run || verdict == Verdict::Refused => false,
            Some(question) => self.yes || confirm(question)?,
            None => true,
        };
        Ok((!goes_on).then(|| verdict.exit()))
    }

    pub(super) async fn send(&self, cluster: &Cluster, stored: &Stored, planned: &Planned) -> Result<Exit> {
        self.see_through(cluster, &send_patch(cluster, FIELD_MANAGER, stored, &planned.patch).await?).await
    }

    async fn see_through(&self, cluster: &Cluster, edited: &Stored) -> Result<Exit> {
        if self.wait.no_wait {
            return Ok(Exit::Success);
        }
        let Some(done) =
            self.wait.follow(cluster, edited, &Terminal(""), |stored| Account::of(&stored.resource)).await?
        else {
            return Ok(Exit::Negative);
        };
        if let Some(path) = final_state(&done) {
            output::print(&format!("The job's state is at {}\n", paint(PLAIN, path)))?;
        }
        Ok(Exit::Success)
    }
}

/// Where a job that has stopped has left its state.
pub(super) fn final_state(stored: &Stored) -> Option<&str> {
    let job = stored.resource.common_status().map(|status| &status.job_status).filter(|job| job.has_ended())?;
    job.restore_path().filter(|path| path.contains('/') && !is_only_named(&stored.resource, job, path))
}
