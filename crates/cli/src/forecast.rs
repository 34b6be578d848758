//! Puts a forecast into words.

use drey_api::Kind;
use drey_api::spec::{DesiredState, UpgradeMode};
use drey_core::AnyResource;
use drey_explain::forecast::{Action, Forecast, Restore, Start, Stop};

use crate::sheet::{Headline, Sheet, Tone};

pub(crate) trait ForecastText {
    fn headline(&self, resource: &AnyResource) -> Headline;

    /// Adds how the job stops, what it restores and what is lost.
    fn explain(&self, resource: &AnyResource, sheet: &mut Sheet);

    fn restore_in_words(&self) -> Option<String>;
}

impl ForecastText for Forecast {
    fn headline(&self, resource: &AnyResource) -> Headline {
        let is_cluster = resource.kind() == Kind::Deployment && resource.job_spec().is_none();
        let is_suspended = resource.job_spec().is_some_and(|job| job.state == DesiredState::Suspended);
        let (tone, outcome) = match self.action {
            Action::StaySuspended if resource.metadata().uid.is_empty() => {
                (Tone::Good, "it is created, and stays suspended")
            }
            Action::None if is_suspended => (Tone::Good, "the job stays suspended"),
            Action::None => (Tone::Good, "nothing restarts"),
            Action::Create => (Tone::Good, "it is created"),
            Action::Restart if is_cluster => (Tone::Warning, "the cluster restarts, with every job on it"),
            Action::Restart => (Tone::Warning, "the job restarts"),
            Action::Suspend => (Tone::Warning, "the job is suspended"),
            Action::StaySuspended => (Tone::Good, "the job stays suspended"),
            Action::Resume => (Tone::Good, "the job resumes"),
            Action::Rescale => (Tone::Warning, "it is rescaled in place"),
            Action::Transition => (Tone::Warning, "the other side starts, and takes over once it works"),
            Action::Snapshot => (Tone::Good, "the snapshot is taken"),
            Action::Delete => (Tone::Warning, "it is deleted"),
            Action::Wait => (Tone::Bad, "the edit has to wait"),
            Action::Refuse => (Tone::Bad, "the edit is not carried out"),
            Action::Unknown => (Tone::Bad, "what would happen cannot be told from here"),
        };
        Headline { resource: resource.reference().to_string(), outcome, tone, drops_state: self.drops_state }
    }

    fn explain(&self, resource: &AnyResource, sheet: &mut Sheet) {
        if let Some(reason) = &self.reason {
            sheet.add("Because", Tone::Plain, reason);
        }
        match &self.start {
            Some(Start::Warm) => {
                sheet.add("Warm", Tone::Plain, "the new pods boot and check the release before the job stops")
            }
            Some(Start::Cold { reason }) => sheet.add("Cold", Tone::Warning, reason),
            None => {}
        }
        match &self.stop {
            Some(Stop::Savepoint { directory }) => {
                sheet.add("Stops", Tone::Plain, &format!("with a savepoint in {directory}"))
            }
            Some(Stop::Cancel) => sheet.add("Stops", Tone::Plain, "by a cancel, with no savepoint"),
            Some(Stop::Halt) => sheet.add("Stops", Tone::Plain, "by stopping the JobManager, with no savepoint"),
            Some(Stop::Remove) => sheet.add("Stops", Tone::Plain, "by removing its cluster"),
            None => {}
        }
        if let Some(restore) = self.restore_in_words() {
            let is_later = matches!(self.action, Action::Suspend | Action::StaySuspended | Action::Delete);
            match self.restore {
                _ if is_later => sheet.add("Keeps", Tone::Plain, &restore),
                Some(Restore::Nothing) => sheet.add("Starts", Tone::Plain, &format!("with {restore}")),
                _ => sheet.add("Restores", Tone::Plain, &restore),
            }
        }
        if self.drops_state {
            sheet.add("WARNING", Tone::Bad, loss(self, resource));
        }
        for note in &self.notes {
            sheet.add("Note", Tone::Faint, note);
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
