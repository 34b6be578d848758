//! How far a resource has come. Waiting is an outcome with a reason, not an error.

use std::borrow::Cow;

use drey_api::Time;
use drey_api::config::Config;
use drey_api::options::{
    ERROR_CAUSE_COUNT, ERROR_FIELD_LENGTH, ERROR_LABELS, ERROR_STACK_TRACE, ERROR_STACK_TRACE_LENGTH,
};
use drey_api::status::{ErrorType, StatusError};
use drey_flink::Failure;
use serde_json::json;

use crate::redact::Redactor;
use crate::{Component, Event, Reason, Standing};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Progress {
    /// The current generation runs.
    Ready,
    /// Nothing runs, and nothing should.
    Idle(&'static str),
    Working(Activity),
    /// Drey keeps trying.
    Troubled(Trouble),
    /// Only the user can go on.
    Stalled(Trouble),
}

impl Progress {
    pub(crate) fn standing(&self) -> Standing {
        match self {
            Self::Ready | Self::Idle(_) => Standing::Settled,
            Self::Working(_) => Standing::Moving,
            Self::Troubled(_) => Standing::Troubled,
            Self::Stalled(_) => Standing::Stalled,
        }
    }

    pub(crate) fn trouble(&self) -> Option<&Trouble> {
        match self {
            Self::Troubled(trouble) | Self::Stalled(trouble) => Some(trouble),
            _ => None,
        }
    }

    pub(crate) fn reason(&self) -> Reason {
        match self {
            Self::Ready => Reason::Running,
            Self::Idle(_) => Reason::Idle,
            Self::Working(activity) => activity.reason,
            Self::Troubled(trouble) | Self::Stalled(trouble) if trouble.failure.is_some() => Reason::JobFailed,
            Self::Troubled(trouble) | Self::Stalled(trouble) => trouble.reason,
        }
    }

    /// The reason in one word, for a condition or a metric.
    pub(crate) fn code(&self) -> &str {
        self.trouble().and_then(|trouble| trouble.pod_reason.as_deref()).unwrap_or(self.reason().code())
    }

    pub(crate) fn message(&self) -> String {
        match self {
            Self::Ready => "It runs as its spec says.".into(),
            Self::Idle(message) => (*message).into(),
            Self::Working(activity) => activity.message.to_string(),
            Self::Troubled(Trouble { failure: Some(_), message, .. }) => {
                format!("The job failed, and will be restarted: {message}")
            }
            Self::Stalled(Trouble { failure: Some(failure), message, .. }) if failure.is_unclaimed_state() => format!(
                "The job failed: {message} Its state is kept. Undo the edit, or set \
                 `job.allowNonRestoredState: true` to drop only the state that no operator claims."
            ),
            Self::Stalled(Trouble { failure: Some(_), message, .. }) => {
                let message = message.trim_end_matches('.');
                format!("The job failed: {message}. To run it again, edit the spec or change `restartNonce`.")
            }
            Self::Troubled(trouble) | Self::Stalled(trouble) => trouble.message.clone(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Activity {
    pub(crate) reason: Reason,
    pub(crate) message: Cow<'static, str>,
    pub(crate) pace: Pace,
    /// When the wait becomes a trouble, and what the user can then do.
    pub(crate) overdue: Option<(Time, &'static str)>,
}

/// How the end of an activity comes to be known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Pace {
    /// The next step can follow at once.
    GoOn,
    /// Only asking Flink tells.
    Poll,
    /// A watch tells.
    Watch,
}

impl Activity {
    pub(crate) fn new(pace: Pace, reason: Reason, message: impl Into<Cow<'static, str>>) -> Self {
        Self { reason, message: message.into(), pace, overdue: None }
    }

    pub(crate) fn overdue_at(self, deadline: Time, advice: &'static str) -> Self {
        Self { overdue: Some((deadline, advice)), ..self }
    }
}

impl From<Activity> for Progress {
    fn from(activity: Activity) -> Self {
        Self::Working(activity)
    }
}

/// Something to show in `status.error` and as a Warning Event.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Trouble {
    pub(crate) error_type: ErrorType,
    pub(crate) component: Component,
    pub(crate) reason: Reason,
    /// Kubernetes' word for why a pod does not start. It stands in for the reason's code.
    pub(crate) pod_reason: Option<String>,
    /// The cause, and what the user can do.
    pub(crate) message: String,
    /// The job's own failure, if that is the trouble.
    pub(crate) failure: Option<Failure>,
}

impl Trouble {
    pub(crate) fn new(error_type: ErrorType, reason: Reason, message: impl Into<String>) -> Self {
        let component = match error_type {
            ErrorType::Validation => Component::Operator,
            ErrorType::JobFailure => Component::Job,
            _ => Component::JobManager,
        };
        Self { error_type, component, reason, pod_reason: None, message: message.into(), failure: None }
    }

    pub(crate) fn other(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ErrorType::Reconciliation, reason, message)
    }

    pub(crate) fn upgrade(reason: Reason, message: impl Into<String>) -> Self {
        Self::new(ErrorType::UpgradeFailure, reason, message)
    }

    pub(crate) fn of(self, component: Component) -> Self {
        Self { component, ..self }
    }

    pub(crate) fn event(&self) -> Event {
        Event { reason: self.code().into(), ..Event::warning(self.component, self.reason, &self.message) }
    }

    pub(crate) fn code(&self) -> &str {
        self.pod_reason.as_deref().unwrap_or(self.reason.code())
    }

    /// The text of `status.error`. `others` are further troubles, which are listed as causes.
    pub(crate) fn to_error(&self, others: &[Self], options: &Config, redactor: &Redactor) -> String {
        let clean = |text: &str, limit| redactor.clean(text).chars().take(limit).collect::<String>();
        let entry = |error_type: ErrorType, message: &str| StatusError {
            error_type: error_type.to_string(),
            message: clean(message, options.get(&ERROR_FIELD_LENGTH)),
            ..StatusError::default()
        };
        let chain = self.failure.as_ref().map(Failure::causes).unwrap_or_default();
        let (message, causes) = chain.split_first().map_or((&*self.message, &[][..]), |(first, rest)| (first, rest));
        // Where not all causes fit, the root cause and the other troubles take the last places.
        let limit = options.get(&ERROR_CAUSE_COUNT);
        let (root, outer) = causes.split_last().map_or((None, causes), |(root, outer)| (Some(root), outer));
        let causes = outer
            .iter()
            .take(limit.saturating_sub(1 + others.len()))
            .chain(root)
            .map(|cause| entry(ErrorType::JobFailure, cause));
        let causes = causes.chain(others.iter().map(|other| entry(other.error_type, &other.message)));

        let mut error = entry(self.error_type, message);
        error.throwable_list = Some(causes.take(limit).collect());
        if let Some(failure) = self.failure.as_ref().filter(|_| options.get(&ERROR_STACK_TRACE)) {
            error.stack_trace = Some(clean(&failure.stack_trace, options.get(&ERROR_STACK_TRACE_LENGTH)));
        }
        if self.error_type == ErrorType::DeploymentFailed {
            error.additional_metadata.insert("reason".into(), json!(self.code()));
        }
        error.additional_metadata.insert(Reason::ERROR_KEY.into(), json!(self.reason.name()));
        let rules = options.get(&ERROR_LABELS);
        let labels = rules.labels_of(&[&chain[..], &[&self.message]].concat());
        if !labels.is_empty() {
            error.additional_metadata.insert("labels".into(), json!(labels));
        }
        error.to_json()
    }

    /// A job's failure, read back from `status.error`. Its JobManager may be long gone.
    pub(crate) fn stored_job_failure(stored: &str) -> Option<Failure> {
        let error = StatusError::parse(stored);
        let is_failure = |entry: &&StatusError| entry.error_type == ErrorType::JobFailure.as_str();
        let entries = [&error].into_iter().chain(error.throwable_list.iter().flatten()).filter(is_failure);
        let chain: Vec<_> = entries.map(|entry| entry.message.as_str()).collect();
        (!chain.is_empty()).then(|| Failure::new(&chain.join("\nCaused by: ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_chain_of_causes_leaves_room_for_another_trouble() {
        let failure = Failure::new("outer\nCaused by: middle\nCaused by: inner\nCaused by: root");
        let trouble = Trouble { failure: Some(failure), ..Trouble::new(ErrorType::JobFailure, Reason::JobFailure, "") };
        let messages = |others: &[Trouble]| {
            StatusError::parse(&trouble.to_error(others, &Config::default(), &Redactor::default())).messages()
        };
        assert_eq!(messages(&[]), ["outer", "middle", "root"]);
        assert_eq!(messages(&[Trouble::upgrade(Reason::RolledBack, "other")]), ["outer", "root", "other"]);
    }
}
