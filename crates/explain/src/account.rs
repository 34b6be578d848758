//! How a resource stands by its stored status alone, in the same terms for every kind.

use drey_api::spec::BlueGreenSpec;
use drey_api::status::{
    BlueGreenState, CommonStatus, Condition, DeploymentStatus, ErrorType, JobManagerState, JobState, LifecycleState,
    SnapshotState, StatusError,
};
use drey_api::{FlinkBlueGreenDeployment, FlinkStateSnapshot, Time};
use drey_core::{AnyResource, Reason, Standing};
use serde::{Deserialize, Serializer};

use crate::resource::ResourceExt;

/// The state of a job that Flink calls running, and that restarts or completes no checkpoints.
pub const UNHEALTHY: &str = "Unhealthy";

/// A summary of a stored status. It needs no other read, and exists also for a status that cannot be decoded.
#[derive(Clone, Debug)]
pub struct Account {
    /// In one word.
    pub state: String,
    pub standing: Standing,
    /// What it waits for, or what is wrong.
    pub message: Option<String>,
    /// The reason of the stored error or, with none, what the resource waits for.
    pub reason: Option<Reason>,
    pub since: Option<Time>,
    /// The status is about the present spec.
    pub is_current: bool,
    /// It is as that spec says, even if something on the side is wrong.
    pub has_arrived: bool,
}

fn why_there_is_no_status(resource: &AnyResource) -> &'static str {
    let is_readable = match resource {
        AnyResource::Deployment(it) => it.status.is_ok(),
        AnyResource::SessionJob(it) => it.status.is_ok(),
        AnyResource::BlueGreen(it) => it.status.is_ok(),
        AnyResource::Snapshot(it) => it.status.is_ok(),
    };
    if is_readable { "The operator has not taken it up yet." } else { "Its status cannot be read." }
}

impl Account {
    pub fn of(resource: &AnyResource) -> Self {
        let account = match resource {
            AnyResource::Deployment(it) => it.stored_status().map(|all| Self::of_job(resource, &all.common, Some(all))),
            AnyResource::SessionJob(it) => it.stored_status().map(|status| Self::of_job(resource, status, None)),
            AnyResource::BlueGreen(it) => Self::of_pair(it),
            AnyResource::Snapshot(it) => Self::of_snapshot(it),
        };
        let metadata = resource.metadata();
        let account = account.unwrap_or_else(|| Self {
            state: if resource.is_canary() { "Canary" } else { "New" }.into(),
            standing: if resource.is_canary() { Standing::Settled } else { Standing::Moving },
            message: (!resource.is_canary()).then(|| why_there_is_no_status(resource).into()),
            reason: None,
            since: metadata.creation_timestamp,
            is_current: false,
            has_arrived: false,
        });
        Self { since: metadata.deletion_timestamp.or(account.since), ..account }
    }

    fn of_job(resource: &AnyResource, status: &CommonStatus, own_cluster: Option<&DeploymentStatus>) -> Self {
        use LifecycleState as Life;
        let condition = |name| own_cluster.and_then(|all| all.condition(name));
        let (job, life) = (&status.job_status, status.lifecycle_state);
        let is_session_cluster = own_cluster.is_some() && resource.job_spec().is_none() && job.job_id.is_none();
        let works = if is_session_cluster {
            own_cluster.and_then(|all| all.job_manager_deployment_status) == Some(JobManagerState::Ready)
        } else {
            matches!(job.state, Some(JobState::Running | JobState::Finished))
        };
        // The CRDs of the Java operator 1.7 and older have no `observedGeneration`.
        let is_current = match status.observed_generation {
            Some(observed) => observed == resource.metadata().generation,
            None => resource.is_acted_on(),
        };
        let has_arrived = is_current
            && (life == Life::Suspended || life == Life::Stable && works)
            && condition("Ready").is_none_or(Condition::holds);

        let error = status.error.as_deref().map(StatusError::parse);
        let is_invalid = error.as_ref().is_some_and(|error| error.error_type == ErrorType::Validation.as_str());
        let is_stalled = match condition("Ready") {
            Some(_) => condition("Stalled").is_some(),
            None => is_invalid || matches!(life, Life::Failed | Life::RolledBack),
        };
        let concern = condition(Condition::CHECKPOINTS_FAILING).or(condition(Condition::STATE_REWOUND));
        let concern = concern.filter(|_| has_arrived && error.is_none());
        let standing = match &error {
            _ if is_stalled => Standing::Stalled,
            _ if concern.is_some() => Standing::Troubled,
            Some(_) => Standing::Troubled,
            None if has_arrived => Standing::Settled,
            None => Standing::Moving,
        };
        let is_first_deployment =
            || job.start_time.is_none() && resource.record().is_some_and(|it| it.first_deployment);
        let state = match (life, job.state) {
            (Life::Stable | Life::Deployed, _) if is_session_cluster && works => "Ready".into(),
            _ if concern.is_some_and(|it| it.name == Condition::CHECKPOINTS_FAILING) => UNHEALTHY.into(),
            (Life::Upgrading, _) if is_first_deployment() => "Starting".into(),
            (Life::Deployed, None | Some(JobState::Reconciling)) => "Starting".into(),
            (Life::Stable, None | Some(JobState::Reconciling)) => "Down".into(),
            (Life::Stable | Life::Deployed, _) if is_session_cluster => "Starting".into(),
            (Life::Stable | Life::Deployed, Some(JobState::Created)) => "Scheduling".into(),
            (Life::Stable | Life::Deployed, Some(state)) => as_word(state.as_str()),
            (life, _) => as_word(life.as_str()),
        };
        let waiting = condition("Ready").filter(|ready| !ready.holds());
        let changed = Time::from_millis(status.reconciliation_status.reconciliation_timestamp);
        let since = match waiting.and_then(|ready| ready.last_transition_time) {
            Some(since) if job.state == Some(JobState::Failed) => since.max(job.updated().unwrap_or_default()),
            Some(since) => since.max(changed),
            None => job.updated().unwrap_or_default().max(changed),
        };
        let reason = match &status.error {
            Some(error) => Reason::of_error(error),
            None => waiting.or(concern).and_then(|condition| Reason::of_code(&condition.reason)),
        };
        let message = match (waiting, error.map(error_text)) {
            (Some(ready), Some(aside)) if !is_stalled && !ready.message.contains(&aside) => Some(aside),
            (Some(ready), _) => Some(ready.message.clone()),
            (None, error) => error.or(concern.map(|concern| concern.message.clone())),
        };
        Self {
            state,
            standing,
            message,
            reason,
            since: Some(since).filter(|time| time.millis() > 0),
            is_current,
            has_arrived,
        }
    }

    fn of_pair(pair: &FlinkBlueGreenDeployment) -> Option<Self> {
        #[derive(Deserialize)]
        struct Record {
            spec: BlueGreenSpec,
        }

        let status = pair.stored_status()?;
        let record = status.last_reconciled_spec.as_deref().and_then(|json| serde_json::from_str::<Record>(json).ok());
        let is_active = matches!(status.blue_green_state?, BlueGreenState::ActiveBlue | BlueGreenState::ActiveGreen);
        let job = status.job_status.state;
        let is_current =
            record.map_or(job == Some(JobState::Suspended), |record| Ok(&record.spec) == pair.spec.as_ref());
        let has_arrived = is_current
            && (job == Some(JobState::Suspended)
                || is_active && matches!(job, Some(JobState::Running | JobState::Finished)));
        let standing = match &status.error {
            Some(_) if is_active && matches!(job, Some(JobState::Failing | JobState::Failed)) => Standing::Stalled,
            Some(_) => Standing::Troubled,
            None if has_arrived => Standing::Settled,
            None => Standing::Moving,
        };
        let state =
            job.filter(|_| is_active || has_arrived).map_or(status.blue_green_state?.as_str(), JobState::as_str);
        let since = status.last_reconciled_timestamp.as_ref().and_then(|time| time.parse().ok());
        Some(Self {
            state: as_word(state),
            standing,
            message: status.error.clone(),
            reason: status.error.as_deref().and_then(Reason::of_error),
            since,
            is_current,
            has_arrived,
        })
    }

    fn of_snapshot(snapshot: &FlinkStateSnapshot) -> Option<Self> {
        let status = snapshot.stored_status()?;
        let standing = match status.state {
            SnapshotState::Completed => Standing::Settled,
            SnapshotState::Failed | SnapshotState::Abandoned => Standing::Stalled,
            _ if status.error.is_some() => Standing::Troubled,
            _ => Standing::Moving,
        };
        Some(Self {
            state: as_word(status.state.as_str()),
            standing,
            message: status.error.as_deref().map(StatusError::parse).map(error_text),
            reason: status.error.as_deref().and_then(Reason::of_error),
            since: status.result_timestamp.max(status.trigger_timestamp),
            is_current: true,
            has_arrived: standing == Standing::Settled,
        })
    }
}

/// A job's failure is told by its root cause.
fn error_text(mut error: StatusError) -> String {
    let is_failure = error.error_type == ErrorType::JobFailure.as_str();
    // Drey lists its other troubles after the failure's causes.
    let is_another_trouble = |entry: &StatusError| {
        ErrorType::ALL.iter().any(|it| *it != ErrorType::JobFailure && it.as_str() == entry.error_type)
    };
    error.throwable_list.iter_mut().for_each(|entries| entries.retain(|entry| !is_another_trouble(entry)));
    let mut messages = error.messages();
    if is_failure { format!("The job failed: {}", messages.pop().unwrap_or_default()) } else { messages.swap_remove(0) }
}

/// `ROLLED_BACK` as `RolledBack`.
pub fn as_word(constant: &str) -> String {
    constant
        .split('_')
        .filter_map(|part| part.split_at_checked(1))
        .map(|(first, rest)| first.to_owned() + &rest.to_lowercase())
        .collect()
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
pub(crate) fn serialize_standing<S: Serializer>(standing: &Standing, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(match standing {
        Standing::Settled => "settled",
        Standing::Moving => "moving",
        Standing::Troubled => "troubled",
        Standing::Stalled => "stalled",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_is_told_by_its_root_cause_and_not_by_another_trouble() {
        let entry = |error_type: ErrorType, message: &str| StatusError {
            error_type: error_type.to_string(),
            message: message.into(),
            ..StatusError::default()
        };
        let listed = vec![entry(ErrorType::JobFailure, "root"), entry(ErrorType::UpgradeFailure, "rolled back")];
        let error = StatusError { throwable_list: Some(listed), ..entry(ErrorType::JobFailure, "outer") };
        assert_eq!(error_text(error), "The job failed: root");
    }
}
