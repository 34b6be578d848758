//! An edit that may replace a job's state. A healthy job takes a savepoint first, as a way back.

use anyhow::Result;
use drey_process::now;

use super::audience::Terminal;
use super::planned::{Planned, confirm};
use super::savepoint::{NotRunning, Order, Way};
use super::single::EditArgs;
use crate::cluster::{ApiError, Stored};
use crate::exit::Exit;
use crate::output::{self, PLAIN, paint};
use crate::request::Request;
use crate::session::Session;
use crate::sheet::{Sheet, Tone};
use crate::snapshots;

#[derive(Debug, clap::Args)]
pub(super) struct GuardedArgs {
    /// Take no savepoint of the running job before its state is replaced. Even --no-wait waits for that savepoint
    #[arg(long)]
    no_savepoint: bool,
    #[command(flatten)]
    pub(super) edit: EditArgs,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Precaution {
    Savepoint,
    Waived,
}

enum WayBack {
    Savepoint(Box<Order>),
    /// No savepoint is taken, for this reason.
    None(String),
}

impl GuardedArgs {
    /// `question` is asked unless the plan raises a more pressing one.
    pub(super) async fn carry_out(
        &self,
        session: &Session,
        stored: &Stored,
        request: &Request,
        question: Option<&str>,
    ) -> Result<Exit> {
        request.is_met_by(&stored.resource)?;
        let planned = Planned::new(session, stored, request).await?;
        let mut outlook = planned.outlook(Some(stored));
        let precaution = if self.no_savepoint { Precaution::Waived } else { Precaution::Savepoint };
        let order = way_back(session, stored, request, precaution, &mut outlook.sheet).await?;
        output::print(&outlook.text())?;
        if let Some(exit) = self.edit.reason_to_stop(planned.verdict)? {
            return Ok(exit);
        }
        if let Some(question) = question.filter(|_| !self.edit.yes && planned.verdict.question().is_none())
            && !confirm(question)?
        {
            return Ok(Exit::Negative);
        }
        let Some(order) = order else { return self.edit.send(&session.cluster, stored, &planned).await };
        let pending = order.place(&session.cluster, &Terminal("")).await?;
        let Some(taken) = pending.outcome(&session.cluster, self.edit.wait, &Terminal("")).await? else {
            output::say("The job was left as it is. To go on with no way back, give --no-savepoint.\n");
            return Ok(Exit::Negative);
        };
        output::print(&format!("The state that is left behind is at {}\n", paint(PLAIN, &taken.path)))?;
        self.edit.send(&session.cluster, taken.edited.as_ref().unwrap_or(stored), &planned).await
    }
}

/// The savepoint to take before `request` replaces the job's state. `sheet` says which it is, or why there is none.
pub(super) async fn way_back(
    session: &Session,
    stored: &Stored,
    request: &Request,
    precaution: Precaution,
    sheet: &mut Sheet,
) -> Result<Option<Box<Order>>> {
    let Some(path) = request.restore_path() else { return Ok(None) };
    describe_source(session, stored, path, sheet).await;
    Ok(match WayBack::find(session, stored, path, precaution).await? {
        WayBack::Savepoint(order) => {
            sheet.add("First", Tone::Plain, &format!("takes a savepoint in {}, as a way back", order.directory()));
            Some(order)
        }
        WayBack::None(why) => {
            sheet.add("Note", Tone::Warning, &format!("No savepoint is taken first: {why}."));
            None
        }
    })
}

impl WayBack {
    async fn find(session: &Session, stored: &Stored, path: &str, precaution: Precaution) -> Result<Self> {
        let none = |why: &str| Ok(WayBack::None(why.into()));
        if precaution == Precaution::Waived {
            return none("--no-savepoint is given");
        }
        let order = match Order::new(session, stored, None).await {
            Err(why) if why.is::<NotRunning>() => return none("the job does not run"),
            Err(error) if error.is::<ApiError>() => return Err(error),
            Err(why) => return none(&why.to_string()),
            Ok(order) => order,
        };
        if snapshots::is_transient(&order.job.resource, path) {
            return none("Flink would delete that checkpoint meanwhile");
        }
        let history = stored.resource.common_status().map(|it| &it.job_status.savepoint_info.savepoint_history);
        if order.way == Way::Nonce && history.into_iter().flatten().any(|it| it.location.as_deref() == Some(path)) {
            return none("it could push the one to restore out of the job's savepoint history");
        }
        match session.vitals(stored).await.and_then(|vitals| vitals.concern(now())) {
            Some(concern) => none(&format!("the job is unhealthy. {}", concern.trim_end_matches('.'))),
            None => Ok(WayBack::Savepoint(Box::new(order))),
        }
    }
}

async fn describe_source(session: &Session, stored: &Stored, path: &str, sheet: &mut Sheet) {
    let warning = match snapshots::known(session, stored).await {
        _ if snapshots::is_transient(&stored.resource, path) => {
            "That is a checkpoint of the running job, which Flink deletes once it has newer ones.".into()
        }
        Ok(known) if known.iter().any(|known| known.is_at(path)) => return,
        Ok(_) => format!("Drey knows of no snapshot at {path}. If there is none, the job stays down."),
        Err(error) => format!("The job's snapshots cannot be listed, so that path is not checked: {error:#}"),
    };
    sheet.add("WARNING", Tone::Warning, &warning);
}
