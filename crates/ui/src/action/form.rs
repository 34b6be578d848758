//! What an action's address or form asks for.

use drey_cli::Intent;
use maud::{Markup, html};
use serde::Deserialize;

use crate::address::{self, JobName};
use crate::failure::Failure;

const MOST_JOBS: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Verb {
    Savepoint,
    Suspend,
    Resume,
    Restart,
    Restore,
    Rollback,
}

#[derive(Debug, Deserialize)]
pub(super) struct Form {
    #[serde(rename = "do")]
    pub(super) verb: Verb,
    #[serde(default, rename = "job")]
    pub(super) jobs: Vec<JobName>,
    from: Option<String>,
    run: Option<u64>,
    #[serde(default)]
    with_state: bool,
    /// What the plan that the user has seen was made from.
    #[serde(default)]
    pub(super) seen: String,
    /// The names that the user has typed.
    #[serde(default)]
    pub(super) typed: Vec<String>,
}

impl Form {
    pub(super) fn checked(mut self) -> Result<Self, Failure> {
        self.jobs.sort();
        self.jobs.dedup();
        let most = if matches!(self.verb, Verb::Restore | Verb::Rollback) { 1 } else { MOST_JOBS };
        match self.jobs.len() {
            0 => Err(Failure::bad_request("job: no job is selected.")),
            count if count > most => {
                Err(Failure::bad_request(format!("job: {count} are selected, and the limit is {most}.")))
            }
            _ => Ok(self),
        }
    }

    /// `None` for a restore whose snapshot has yet to be chosen.
    pub(super) fn intent(&self) -> Option<Intent> {
        Some(match self.verb {
            Verb::Savepoint => Intent::Savepoint,
            Verb::Suspend => Intent::Suspend,
            Verb::Resume => Intent::Resume,
            Verb::Restart => Intent::Restart,
            Verb::Restore => Intent::Restore { path: self.from.as_ref()?.trim().into() },
            Verb::Rollback => Intent::Rollback { run: self.run, with_state: self.with_state },
        })
    }

    /// Such as `Suspend orders`, or `Suspend 3 jobs`.
    pub(super) fn title(&self) -> String {
        let verb = match self.verb {
            Verb::Savepoint => "Take a savepoint of",
            Verb::Suspend => "Suspend",
            Verb::Resume => "Resume",
            Verb::Restart => "Restart",
            Verb::Restore => "Restore",
            Verb::Rollback => "Roll back",
        };
        match &self.jobs[..] {
            [JobName(job)] => format!("{verb} {}", job.name),
            jobs => format!("{verb} {} jobs", jobs.len()),
        }
    }

    pub(super) fn way_back(&self) -> String {
        if let [JobName(job)] = &self.jobs[..] { address::job(job) } else { ".".into() }
    }

    /// The fields that ask for the same again.
    pub(super) fn hidden_fields(&self) -> Markup {
        let field = |name: &str, value: &str| html! { input type="hidden" name=(name) value=(value); };
        html! {
            (field("do", &format!("{:?}", self.verb).to_lowercase()))
            @for JobName(job) in &self.jobs { (field("job", &address::name_of(job))) }
            @if let Some(path) = &self.from { (field("from", path)) }
            @if let Some(run) = self.run { (field("run", &run.to_string())) }
            @if self.with_state { (field("with_state", "true")) }
        }
    }
}
