//! How far an upgrade or a start has come.

use drey_api::spec::DesiredState;
use drey_api::status::{JobState, LifecycleState};
use drey_core::{AnyResource, Reason};
use drey_explain::account::Account;
use maud::{Markup, html};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Prepare,
    Stop,
    Replace,
    Start,
    Run,
}

const PHASES: [(Phase, &str); 5] = [
    (Phase::Prepare, "Check the release"),
    (Phase::Stop, "Stop the old job"),
    (Phase::Replace, "Replace the cluster"),
    (Phase::Start, "Start the job"),
    (Phase::Run, "Run"),
];

impl Phase {
    /// `None` unless the job is on its way to run. A session job's status has no reason, and so fewer phases.
    fn of(reason: Option<Reason>, life: LifecycleState, job: Option<JobState>) -> Option<Self> {
        use {LifecycleState as Life, Reason as Why};
        Some(match (reason, life) {
            (Some(Why::PullingImage | Why::TryingEdit | Why::WarmingUp), _) => Self::Prepare,
            (Some(Why::Savepointing | Why::Cancelling | Why::Checkpointing | Why::StoringResult), _) => Self::Stop,
            (_, Life::Upgrading | Life::RollingBack) if job == Some(JobState::Running) => Self::Stop,
            (_, Life::Upgrading | Life::RollingBack) => Self::Replace,
            (_, Life::Deployed) => Self::Start,
            _ => return None,
        })
    }
}

pub(super) fn phases(holder: &AnyResource) -> Markup {
    let is_meant_to_run = holder.job_spec().is_some_and(|job| job.state == DesiredState::Running);
    let status = holder.common_status().filter(|_| is_meant_to_run && !holder.metadata().is_deleting());
    let current = status.and_then(|it| Phase::of(Account::of(holder).reason, it.lifecycle_state, it.job_status.state));
    html! {
        @if let Some(current) = current {
            ol #phases .phases aria-label="Phases" {
                @for (phase, name) in PHASES {
                    li.done[phase < current] aria-current=[(phase == current).then_some("step")] { (name) }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warm_upgrade_goes_through_the_phases_in_order() {
        let phases = [
            (None, LifecycleState::Stable, JobState::Running),
            (Some(Reason::WarmingUp), LifecycleState::Stable, JobState::Running),
            (Some(Reason::Savepointing), LifecycleState::Stable, JobState::Running),
            (Some(Reason::Terminating), LifecycleState::Upgrading, JobState::Finished),
            (Some(Reason::JobStarting), LifecycleState::Deployed, JobState::Created),
        ];
        assert_eq!(
            phases.map(|(reason, life, job)| Phase::of(reason, life, Some(job))),
            [None, Some(Phase::Prepare), Some(Phase::Stop), Some(Phase::Replace), Some(Phase::Start)]
        );
    }
}
