//! Prints a forecast.

use anstyle::Style;
use drey_api::Kind;
use drey_api::spec::{DesiredState, UpgradeMode};
use drey_core::AnyResource;
use drey_explain::forecast::{Action, Forecast, Restore, Start, Stop};

use crate::output::{BAD, FAINT, GOOD, PLAIN, STRONG, Sheet, WARNING, paint};

pub(crate) trait ForecastText {
    /// One line that names the resource and what happens to it.
    fn headline(&self, resource: &AnyResource) -> String;

    /// Adds how the job stops, what it restores and what is lost.
    fn explain(&self, resource: &AnyResource, sheet: &mut Sheet);

    fn restore_in_words(&self) -> Option<String>;
}

impl ForecastText for Forecast {
    fn headline(&self, resource: &AnyResource) -> String {
        let is_cluster = resource.kind() == Kind::Deployment && resource.job_spec().is_none();
        let is_suspended = resource.job_spec().is_some_and(|job| job.state == DesiredState::Suspended);
        let (style, words): (Style, _) = match self.action {
            Action::StaySuspended if resource.metadata().uid.is_empty() => (GOOD, "it is created, and stays suspended"),
            Action::None if is_suspended => (GOOD, "the job stays suspended"),
            Action::None => (GOOD, "nothing restarts"),
            Action::Create => (GOOD, "it is created"),
            Action::Restart if is_cluster => (WARNING, "the cluster restarts, with every job on it"),
            Action::Restart => (WARNING, "the job restarts"),
            Action::Suspend => (WARNING, "the job is suspended"),
            Action::StaySuspended => (GOOD, "the job stays suspended"),
            Action::Resume => (GOOD, "the job resumes"),
            Action::Rescale => (WARNING, "it is rescaled in place"),
            Action::Transition => (WARNING, "the other side starts, and takes over once it works"),
            Action::Snapshot => (GOOD, "the snapshot is taken"),
            Action::Delete => (WARNING, "it is deleted"),
            Action::Wait => (BAD, "the edit has to wait"),
            Action::Refuse => (BAD, "the edit is not carried out"),
            Action::Unknown => (BAD, "what would happen cannot be told from here"),
        };
        let loss = if self.drops_state { paint(BAD, ", and STATE IS DROPPED") } else { String::new() };
        format!("{}: {}{loss}\n", paint(STRONG, resource.reference()), paint(style, words))
    }

    fn explain(&self, resource: &AnyResource, sheet: &mut Sheet) {
        if let Some(reason) = &self.reason {
            sheet.add("Because", PLAIN, reason);
        }
        match &self.start {
            Some(Start::Warm) => {
                sheet.add("Warm", PLAIN, "the new pods boot and check the release before the job stops")
            }
            Some(Start::Cold { reason }) => sheet.add("Cold", WARNING, reason),
            None => {}
        }
        match &self.stop {
            Some(Stop::Savepoint { directory }) => {
                sheet.add("Stops", PLAIN, &format!("with a savepoint in {directory}"))
            }
            Some(Stop::Cancel) => sheet.add("Stops", PLAIN, "by a cancel, with no savepoint"),
            Some(Stop::Halt) => sheet.add("Stops", PLAIN, "by stopping the JobManager, with no savepoint"),
            Some(Stop::Remove) => sheet.add("Stops", PLAIN, "by removing its cluster"),
            None => {}
        }
        if let Some(restore) = self.restore_in_words() {
            let is_later = matches!(self.action, Action::Suspend | Action::StaySuspended | Action::Delete);
            match self.restore {
                _ if is_later => sheet.add("Keeps", PLAIN, &restore),
                Some(Restore::Nothing) => sheet.add("Starts", PLAIN, &format!("with {restore}")),
                _ => sheet.add("Restores", PLAIN, &restore),
            }
        }
        if self.drops_state {
            sheet.add("WARNING", BAD, loss(self, resource));
        }
        for note in &self.notes {
            sheet.add("Note", FAINT, note);
        }
    }

    fn restore_in_words(&self) -> Option<String> {
        Some(match self.restore.as_ref()? {
            Restore::Nothing if self.drops_state || self.action == Action::Create => "no state".into(),
            Restore::Nothing => "no state, as the job has no checkpoint or savepoint".into(),
            Restore::NewSavepoint if self.stop.is_some() => "that savepoint".into(),
            Restore::NewSavepoint => "a new savepoint, taken while the serving side runs on".into(),
            Restore::LastCheckpoint { newest: Some(path) } => format!("the newest snapshot, at this moment {path}"),
            Restore::LastCheckpoint { newest: None } => "the last checkpoint, which the HA metadata points to".into(),
            Restore::Path { path } => path.clone(),
        })
    }
}

fn loss(forecast: &Forecast, resource: &AnyResource) -> &'static str {
    match (resource.job_spec(), &forecast.restore) {
        _ if forecast.action == Action::Delete => "The job is removed with no savepoint.",
        (None, _) => {
            "A job on the cluster loses its state: it is `stateless`, or Drey does not stop it and the new cluster \
                 has no HA metadata that it can read. Take a savepoint of that job first."
        }
        (Some(job), None | Some(Restore::Nothing)) if job.upgrade_mode == UpgradeMode::Stateless => {
            "The job has state, and `upgradeMode: stateless` discards it. To keep it, use `savepoint` or `last-state`."
        }
        _ => "The job's present state is discarded in favour of `initialSavepointPath`.",
    }
}
