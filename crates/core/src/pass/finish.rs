//! From a planner's outcome to its error and its Events.

use std::borrow::Cow;
use std::time::Duration;

use drey_api::status::StatusError;

use super::{Flow, Interruption, Need, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::redact::Redactor;
use crate::{AnyStatus, Reason, Step};

/// How long reads may fail before that is an error.
const READ_PATIENCE: Duration = Duration::from_secs(5);

/// What a status shows.
pub(crate) struct Report {
    /// With every secret masked.
    pub(crate) progress: Progress,
    pub(crate) error: Option<String>,
}

impl Pass<'_> {
    /// How far the planner came, given the actions that were held back and the time that has passed.
    pub(crate) fn settle(&mut self, outcome: Flow<Progress>) -> Result<Progress, Need> {
        let progress = match outcome {
            Ok(progress) => progress,
            Err(Interruption::Need(query)) => return Err(query),
            Err(Interruption::Unknown(why)) => {
                let deadline = self.waiting_since(Reason::Unobserved) + READ_PATIENCE;
                Activity::new(Pace::Poll, Reason::Unobserved, format!("{why}."))
                    .overdue_at(deadline, "Drey keeps asking.")
                    .into()
            }
        };
        let progress = self.held_back.take().unwrap_or(progress);
        self.plan_next_reconcile(&progress);
        let progress = match progress {
            Progress::Working(Activity { reason, message, overdue: Some((deadline, advice)), .. })
                if self.timer_expired(deadline) =>
            {
                Progress::Troubled(Trouble::other(reason, format!("{message} {advice}")))
            }
            other => other,
        };
        Ok(match progress {
            Progress::Troubled(trouble) if self.timer_expired(self.readiness_deadline()) => Progress::Stalled(trouble),
            other => other,
        })
    }

    pub(crate) fn waiting_since(&self, reason: Reason) -> drey_api::Time {
        self.memory.pacing.waiting.filter(|(earlier, _)| *earlier == reason).map_or(self.now, |(_, since)| since)
    }

    /// The reasons that [`Self::report`] has put beside the step's own.
    pub(crate) fn side_reasons(&self) -> impl Iterator<Item = Reason> {
        self.reported.iter().copied()
    }

    /// Builds `status.error`, and emits a Warning for each trouble that `stored_error` does not show yet.
    pub(crate) fn report(&mut self, mut progress: Progress, stored_error: Option<&str>) -> Report {
        let mut events = std::mem::take(&mut self.events);
        self.side_troubles.retain(|other| Some(other) != progress.trouble());
        self.reported = self.side_troubles.iter().map(|trouble| trouble.reason).collect();
        let troubles: Vec<_> = progress.trouble().cloned().into_iter().chain(self.side_troubles.drain(..)).collect();
        let error = troubles.split_first().map(|(first, others)| first.to_error(others, &self.options, &self.redactor));
        // A job's failure that was read back from the status has lost its trace, so the stored text stays.
        let error =
            error.map(|new| stored_error.filter(|old| messages(old) == messages(&new)).map_or(new, str::to_owned));

        // An earlier process may have died between storing the error and warning of it.
        let warned_of = stored_error.filter(|_| self.memory.writes.has_warned);
        self.memory.writes.has_warned = error.is_some();
        let [shown, known] = [error.as_deref(), warned_of].map(|error| error.map(messages).unwrap_or_default());
        // A blue/green deployment stores its messages as one text.
        if shown.join(" ") != known.join(" ") {
            let is_new =
                |index: usize| shown.get(index).is_none_or(|message| !known.iter().any(|old| old.contains(message)));
            events.extend(troubles.iter().enumerate().filter(|(index, _)| is_new(*index)).map(|(_, t)| t.event()));
        }
        let own_message = match &mut progress {
            Progress::Working(Activity { message: Cow::Owned(message), .. })
            | Progress::Troubled(Trouble { message, .. })
            | Progress::Stalled(Trouble { message, .. }) => Some(message),
            _ => None,
        };
        for message in events.iter_mut().map(|event| &mut event.message).chain(own_message) {
            *message = shorten(&self.redactor.clean(message));
        }
        self.events = events;
        Report { progress, error }
    }

    /// For a text that reaches the status by another way than [`Self::report`]. Masks the secrets in the options.
    pub(crate) fn mask(&self, text: &str) -> String {
        let mut redactor = Redactor::default();
        redactor.learn(&self.options, &[]);
        shorten(&redactor.clean(text))
    }

    /// A step that leaves the status alone.
    pub(crate) fn into_bare_step(self, progress: Progress) -> Result<Step, Need> {
        self.into_first_step(None, progress)
    }

    /// A step whose status does not tell of its progress.
    pub(crate) fn into_first_step(mut self, status: Option<AnyStatus>, progress: Progress) -> Result<Step, Need> {
        let progress = self.settle(Ok(progress))?;
        let report = self.report(progress, None);
        Ok(self.into_step(status, &report.progress))
    }

    pub(crate) fn into_step(mut self, status: Option<AnyStatus>, progress: &Progress) -> Step {
        // A failure that outlives the longest pause belongs to an action that is no longer wanted.
        let forget_after = self.options.get(&drey_api::options::RETRY_MAX).0.saturating_mul(2);
        self.memory.retries.actions.retain(|(_, failures)| self.now.since(failures.at) < forget_after);
        let blocked = &mut self.memory.figures.blocked;
        let since = blocked.as_ref().map_or(self.now, |(_, since)| *since);
        *blocked = progress.trouble().map(|_| (progress.code().into(), since));
        Step {
            wake: self.next_reconcile(progress),
            status,
            actions: self.actions,
            events: self.events,
            memory: self.memory,
            standing: progress.standing(),
            causes: [progress.reason()].into_iter().chain(self.reported).collect(),
            reason: progress.message(),
        }
    }
}

fn messages(error: &str) -> Vec<String> {
    StatusError::parse(error).messages()
}

/// A reply of any size must not make a status or an Event too large to store.
fn shorten(message: &str) -> String {
    message.chars().take(4096).collect()
}
