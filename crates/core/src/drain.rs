//! The drain guard's rules for one eviction, which the webhook applies. `lifecycle/moving.rs` moves the job.
//!
//! The webhook notes on the pod when it first held the eviction. That wakes the operator, and starts the deadline.

use std::time::Duration;

use drey_api::config::Defaults;
use drey_api::spec::DeploymentSpec;
use drey_api::status::JobState;
use drey_api::{Digest, FlinkDeployment, Time, options};

use crate::facts::Pod;
use crate::ledger::{Ledger, Lifecycle};

/// An operator that has not taken a move up by then is down.
const OPERATOR_PATIENCE: Duration = Duration::from_secs(10);
/// For so long after the deadline, an eviction is one more try of the same drain.
const SAME_DRAIN: Duration = Duration::from_mins(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Eviction {
    Allow,
    /// Note the time on the pod, and hold the eviction.
    BeginHold,
    Hold,
}

/// A node that is cordoned, or tainted for removal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DrainingNode {
    pub name: String,
    /// A pod that is younger tolerates it, and so would its replacement.
    pub since: Time,
}

/// Only the administrator sets the deadline, since it holds up the cluster's maintenance.
pub fn deadline(defaults: &Defaults) -> Duration {
    defaults.base().get(&options::DRAIN_DEADLINE)
}

/// Since when the pod's eviction has been held, unless the deadline has passed.
pub(crate) fn held_since(pod: &Pod, defaults: &Defaults, now: Time) -> Option<Time> {
    pod.eviction_held_since.filter(|since| now < *since + deadline(defaults) && *since < now + OPERATOR_PATIENCE)
}

/// `resource` is the pod's own. `held_for` is the launch for which the pod was booted ahead, until it is adopted.
pub fn judge_eviction(
    (pod, held_for): (&Pod, Option<Digest>),
    resource: &FlinkDeployment,
    defaults: &Defaults,
    now: Time,
) -> Eviction {
    let version = resource.spec.as_ref().ok().and_then(|spec| spec.flink_version);
    let options = drey_flink::layered(defaults.resolve(&resource.metadata.namespace, version), resource.own_options());
    let status = resource.stored_status().filter(|_| options.get(&options::DRAIN_GUARD) && !pod.terminating);
    let ledger = status.and_then(|status| Ledger::<DeploymentSpec>::open(status.common.clone()).ok());
    let Some(ledger) = ledger.filter(Ledger::has_job) else { return Eviction::Allow };
    let is_in_hand = match ledger.lifecycle() {
        _ if held_for.is_some() && held_for != ledger.warm_start().map(|it| it.launch) => return Eviction::Allow,
        Lifecycle::Stopping { .. } => true,
        // Drey is about to delete the old pods.
        Lifecycle::Ended { .. } if ledger.moving().is_some() => true,
        _ if ledger.warm_start().is_some() => true,
        Lifecycle::Running { .. } if ledger.job().state == Some(JobState::Running) => ledger.moving().is_some(),
        _ => return Eviction::Allow,
    };
    let has_been_let_go = |since: Time| since <= now && now < since + deadline(defaults) + SAME_DRAIN;
    match held_since(pod, defaults, now) {
        Some(since) if is_in_hand || now < since + OPERATOR_PATIENCE => Eviction::Hold,
        Some(_) => Eviction::Allow,
        None if pod.eviction_held_since.is_some_and(has_been_let_go) => Eviction::Allow,
        None => Eviction::BeginHold,
    }
}

#[cfg(test)]
mod tests {
    use drey_api::record::{Move, MoveStep, Stop};
    use drey_api::spec::DesiredState;
    use drey_flink::Role;
    use serde_json::json;

    use super::Eviction::{Allow, BeginHold, Hold};
    use super::*;
    use crate::AnyResource;
    use crate::ledger::{Next, Restore};

    const NOW: Time = Time::from_millis(10_000_000);

    /// The verdict on a pod whose eviction was first held that many seconds ago.
    fn verdict(guard: &str, seconds_ago: Option<i64>, change: fn(&mut Ledger<DeploymentSpec>)) -> Eviction {
        let options = json!({"drey.drain.guard": guard, "drey.drain.deadline": "1 d"});
        let spec = json!({"flinkConfiguration": options, "job": {}});
        let mut ledger = Ledger::open(<_>::default()).unwrap();
        let next = Next::Spec(serde_json::from_value(spec.clone()).unwrap());
        ledger.write_ahead(next, Restore::EMPTY, (1, DesiredState::Running), Time::default());
        ledger.mark_started(Time::default());
        ledger.set_job_state(JobState::Running);
        change(&mut ledger);
        let json = json!({"metadata": {"name": "a"}, "spec": spec, "status": ledger.into_status()}).to_string();
        let Ok(AnyResource::Deployment(resource)) = AnyResource::from_json(drey_api::Kind::Deployment, &json) else {
            panic!("{json} is a FlinkDeployment");
        };
        let eviction_held_since = seconds_ago.map(|seconds| Time::from_millis(NOW.millis() - seconds * 1000));
        let pod = Pod { eviction_held_since, ..Pod::running("a-1", Role::JobManager) };
        judge_eviction((&pod, None), &resource, &Defaults::default(), NOW)
    }

    fn moves(ledger: &mut Ledger<DeploymentSpec>) {
        ledger.set_moving(Some(Move { node: "n".into(), since: NOW, step: MoveStep::Queued, step_since: NOW }));
    }

    #[test]
    fn an_eviction_is_held_until_the_administrators_deadline_and_anew_for_a_later_drain() {
        let verdicts = [None, Some(0), Some(89), Some(90), Some(689), Some(690)].map(|ago| verdict("true", ago, moves));
        assert_eq!(verdicts, [BeginHold, Hold, Hold, Allow, Allow, BeginHold]);
    }

    #[test]
    fn a_time_in_the_future_does_not_lengthen_the_hold() {
        assert_eq!(verdict("true", Some(-3600), moves), BeginHold);
    }

    #[test]
    fn an_eviction_passes_if_the_operator_does_not_take_it_up() {
        assert_eq!([9, 10].map(|ago| verdict("true", Some(ago), |_| {})), [Hold, Allow]);
    }

    #[test]
    fn a_stop_is_not_cut_short() {
        let stops = |ledger: &mut Ledger<_>| ledger.set_stop_request(Some(Stop::Cancel { since: NOW }));
        assert_eq!(verdict("true", Some(60), stops), Hold);
    }

    #[test]
    fn a_job_that_is_down_or_has_no_guard_holds_nothing() {
        assert_eq!(verdict("false", None, moves), Allow);
        assert_eq!(verdict("true", None, |ledger| _ = ledger.set_job_state(JobState::Restarting)), Allow);
    }
}
