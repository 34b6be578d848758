//! `suspend`, `resume` and `restart`, of one job or of many.

use anyhow::Result;
use drey_api::Time;
use drey_api::spec::DesiredState;
use drey_explain::account::Account;
use drey_explain::resource::ResourceExt;
use drey_explain::vitals::holder;
use drey_process::now;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::audience::Terminal;
use super::planned::{Planned, Verdict, check_editable, confirm, send_patch};
use super::selection::{Selection, jobs, say_skipped};
use super::single::EditArgs;
use crate::cluster::{BULK_FIELD_MANAGER, Stored};
use crate::exit::Exit;
use crate::output;
use crate::request::Request;
use crate::session::{CONCURRENCY, Session};

#[derive(Debug, clap::Args)]
pub struct Suspend {
    #[command(flatten)]
    edit: EditArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, clap::Args)]
pub struct Resume {
    /// Only the jobs that a `suspend` of several has stopped, and not those that were suspended before it
    #[arg(long)]
    bulk_suspended: bool,
    #[command(flatten)]
    edit: EditArgs,
    #[command(flatten)]
    selection: Selection,
}

#[derive(Debug, clap::Args)]
pub struct Restart {
    /// Only the jobs that run with older defaults of the operator
    #[arg(long)]
    outdated: bool,
    /// Only the jobs that were started before this time, such as 2030-01-31T12:00:00Z
    #[arg(long, value_name = "TIME")]
    started_before: Option<Time>,
    #[command(flatten)]
    edit: EditArgs,
    #[command(flatten)]
    selection: Selection,
}

const AGAIN: &str = "To go on, run the command again.";

impl Suspend {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let command = Change { request: Request::State(DesiredState::Suspended), verb: "Suspend", again: AGAIN.into() };
        command.run(&self.edit, &self.selection, &[]).await
    }
}

impl Resume {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let command = Change { request: Request::State(DesiredState::Running), verb: "Resume", again: AGAIN.into() };
        command.run(&self.edit, &self.selection, self.bulk_suspended.then_some(Filter::BulkSuspended).as_slice()).await
    }
}

impl Restart {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let began = self.started_before.unwrap_or(now().whole_seconds());
        let again = format!("To go on with the others, run the command again with --started-before {began}");
        let filters = [self.outdated.then_some(Filter::Outdated), self.started_before.map(Filter::StartedBefore)];
        let filters: Vec<_> = filters.into_iter().flatten().collect();
        Change { request: Request::Restart, verb: "Restart", again }.run(&self.edit, &self.selection, &filters).await
    }
}

#[derive(Clone, Copy)]
enum Filter {
    BulkSuspended,
    Outdated,
    StartedBefore(Time),
}

impl Filter {
    async fn passes(self, session: &Session, stored: &Stored) -> Result<bool> {
        let (cluster, resource) = (&session.cluster, &stored.resource);
        let host = async || anyhow::Ok(cluster.host_of(stored).await?.map(|host| host.resource));
        Ok(match self {
            Self::BulkSuspended => {
                let field: Vec<_> = resource.job_prefix().iter().copied().chain(["job", "state"]).collect();
                resource.job_spec().is_some_and(|job| job.state == DesiredState::Suspended)
                    && stored.is_managed_by(BULK_FIELD_MANAGER, &field)
            }
            Self::Outdated => {
                let (Some(host), defaults) = (host().await?, session.defaults(&stored.metadata().namespace)) else {
                    return Ok(false);
                };
                !cluster.outdated_defaults(resource, &host, defaults).await?.is_empty()
            }
            // A job whose restart is under way has no start time, and a newer transition.
            Self::StartedBefore(time) => {
                holder(resource, host().await?.as_ref()).common_status().is_none_or(|status| {
                    let changed = Time::from_millis(status.reconciliation_status.reconciliation_timestamp);
                    status.job_status.started().unwrap_or(changed) < time
                })
            }
        })
    }
}

struct Change {
    request: Request,
    verb: &'static str,
    /// How to go on after a failure.
    again: String,
}

impl Change {
    async fn run(&self, edit: &EditArgs, selection: &Selection, filters: &[Filter]) -> Result<Exit> {
        let session = &Session::open(&edit.session).await?;
        if let Some(name) = selection.single().filter(|_| filters.is_empty()) {
            let stored = session.cluster.find(name).await?;
            check_editable(&stored)?;
            return edit.carry_out(session, &stored, &self.request).await;
        }
        let all = selection.resources(&session.cluster).await?;
        let plans = stream::iter(&all).map(|stored| self.plan(session, stored, filters));
        let plans: Vec<_> = plans.buffered(CONCURRENCY).try_collect().await?;
        let tasks: Vec<_> = all.iter().zip(plans).filter_map(|(stored, task)| Some((stored, task?))).collect();
        if tasks.is_empty() {
            output::say(&format!("Nothing is to be done: {} matched, and none needs it.\n", jobs(all.len())));
            return Ok(Exit::Success);
        }
        if let Some(exit) = self.reason_to_stop(edit, &tasks)? {
            return Ok(exit);
        }
        let work = async |stored: &Stored, task: &Task, label: &str| {
            let edited = match task {
                Task::Edit(planned) => {
                    &send_patch(&session.cluster, BULK_FIELD_MANAGER, stored, &planned.patch).await?
                }
                Task::Follow => stored,
            };
            let account_of = |stored: &Stored| Account::of(&stored.resource);
            Ok(edit.wait.no_wait
                || edit.wait.follow(&session.cluster, edited, &Terminal(label), account_of).await?.is_some())
        };
        selection.work_through(&tasks, &self.again, work).await
    }

    /// `None` for a job that is left out.
    async fn plan(&self, session: &Session, stored: &Stored, filters: &[Filter]) -> Result<Option<Task>> {
        for filter in filters {
            if !filter.passes(session, stored).await? {
                return Ok(None);
            }
        }
        Ok(match check_editable(stored).and_then(|()| self.request.is_met_by(&stored.resource)) {
            Ok(false) => Some(Task::Edit(Box::new(Planned::new(session, stored, &self.request).await?))),
            Ok(true) => (!Account::of(&stored.resource).has_arrived).then_some(Task::Follow),
            Err(why) => {
                say_skipped(&why);
                None
            }
        })
    }

    /// Prints the plan, and asks one question. Returns the exit code if the plan is not to be carried out.
    fn reason_to_stop(&self, edit: &EditArgs, tasks: &[(&Stored, Task)]) -> Result<Option<Exit>> {
        let (mut worst, mut losses) = (Verdict::Clear, 0);
        for (stored, task) in tasks {
            match task {
                Task::Edit(planned) => {
                    (worst, losses) = (worst.max(planned.verdict), losses + usize::from(planned.drops_state()));
                    output::print(&planned.outlook(None).text())?;
                }
                Task::Follow => output::print(&format!("{}: it is on its way already\n", stored.resource.reference()))?,
            }
        }
        if worst == Verdict::Refused {
            output::say("Nothing was changed, since an edit would be refused. Fix that job, or leave it out.\n");
        }
        if worst == Verdict::Refused || edit.dry_run {
            return Ok(Some(worst.exit()));
        }
        let loss = if losses > 0 { format!(", and DROP THE STATE of {losses}") } else { String::new() };
        let doubt = if worst > Verdict::DropsState { ", although the plan is in doubt" } else { "" };
        let is_confirmed = edit.yes || confirm(&format!("{} {}{loss}{doubt}?", self.verb, jobs(tasks.len())))?;
        Ok((!is_confirmed).then(|| worst.max(Verdict::Waits).exit()))
    }
}

enum Task {
    Edit(Box<Planned>),
    /// An earlier edit asks for the same, and has yet to be carried out.
    Follow,
}
