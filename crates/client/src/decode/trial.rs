//! The verdict of a pod that tries an edit out.

use drey_core::facts::{PodProblem, Trial, TrialOutcome};
use drey_flink::cluster::{REFUSED, SECRETS_CONTAINER, TRIAL_ANNOTATION, TrialReport};

use super::{PodObject, PodStatus};

impl PodObject {
    pub fn as_trial(&self) -> Trial {
        Trial {
            uid: self.metadata.uid.clone(),
            id: self.metadata.annotation(TRIAL_ANNOTATION).and_then(|id| id.parse().ok()),
            created: self.metadata.creation_timestamp.unwrap_or_default(),
            is_terminating: self.metadata.deletion_timestamp.is_some(),
            outcome: self.status.as_ref().map_or(TrialOutcome::Pending(None), PodStatus::trial_outcome),
        }
    }
}

impl PodStatus {
    /// The kubelet repeats a container that has failed. Its last exit counts meanwhile.
    fn trial_outcome(&self) -> TrialOutcome {
        let doubt = |why: String| TrialOutcome::Reported(TrialReport { doubt: Some(why), ..TrialReport::default() });
        let filler = self.init_container_statuses.iter().find(|it| it.name == SECRETS_CONTAINER);
        match filler.and_then(|it| it.last_exit()).filter(|it| it.exit_code != 0).or(self.last_exit()) {
            Some(exit) if exit.exit_code == REFUSED => TrialOutcome::Refused(exit.message.clone()),
            Some(exit) if exit.exit_code != 0 => {
                doubt(format!("The check has failed with code {} ({}). {}", exit.exit_code, exit.reason, exit.message))
            }
            Some(exit) if exit.message.is_empty() => TrialOutcome::Reported(TrialReport::default()),
            Some(exit) => serde_json::from_str(&exit.message).map_or_else(
                |error| doubt(format!("The check's report is unreadable: {error}.")),
                TrialOutcome::Reported,
            ),
            None if self.phase == "Failed" => doubt(format!("The check has ended: {}. {}", self.reason, self.message)),
            None => match self.problem() {
                Some(PodProblem { reason, message }) if reason == "Unschedulable" => {
                    TrialOutcome::Pending(Some(PodProblem { reason, message }))
                }
                Some(problem) if !problem.is_ordinary_wait() => {
                    TrialOutcome::Refused(format!("Its pod cannot start: {}: {}", problem.reason, problem.message))
                }
                _ => TrialOutcome::Pending(None),
            },
        }
    }
}
