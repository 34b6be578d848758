//! Why a TaskManager's pod has ended.

use drey_api::Time;
use drey_core::facts::{Loss, LossCause};
use drey_flink::Role;

use super::{Condition, Member, PodObject, PodStatus};

impl PodObject {
    /// `None` unless this is a TaskManager that has failed, or that is being removed. `now` stands in for a
    /// time that Kubernetes does not give.
    pub fn loss(&self, now: Time) -> Option<Loss> {
        let (metadata, status) = (&self.metadata, self.status.as_ref()?);
        if metadata.membership()?.1 != Role::TaskManager || matches!(self.member(), Some(Member::Held(_))) {
            return None;
        }
        // The timestamp is the end of the grace period.
        let grace_millis = metadata.deletion_grace_period_seconds.saturating_mul(1000);
        let deleted_at =
            metadata.deletion_timestamp.map(|end| Time::from_millis(end.millis().saturating_sub(grace_millis)));
        let restarts = status.main_container().map_or(0, |container| container.restart_count);
        let (cause, time, process) = match (self.eviction(status), deleted_at) {
            (Some((cause, time)), _) => (cause, time, restarts),
            (None, _) if let Some(failure) = status.failure(deleted_at.is_some()) => failure,
            (None, deleted_at) => (LossCause::Deleted, Some(deleted_at?), restarts),
        };
        Some(Loss {
            pod: metadata.name.clone(),
            process: (metadata.uid.clone(), process),
            node: self.spec.as_ref().map(|spec| spec.node_name.clone()).filter(|node| !node.is_empty())?,
            time: time.unwrap_or(now),
            cause,
        })
    }

    fn eviction(&self, status: &PodStatus) -> Option<(LossCause, Option<Time>)> {
        let disruption = Condition::find(&status.conditions, "DisruptionTarget", "True");
        // Only the kubelet's own decisions give a pod a reason.
        let (reason, message) = match disruption {
            _ if self.has_ended() && !status.reason.is_empty() => (&status.reason, &status.message),
            disruption => disruption.map(|it| (&it.reason, &it.message))?,
        };
        let cause = LossCause::Evicted { reason: reason.clone(), message: message.clone() };
        // A pod that its node has ended may stay for days. Each of its conditions has changed by then.
        let last_change = status.conditions.iter().filter_map(|it| it.last_transition_time).max();
        let time = disruption.and_then(|it| it.last_transition_time).or(last_change);
        Some((cause, time.or(self.metadata.creation_timestamp)))
    }
}

impl PodStatus {
    /// The newest failure of any container, and how often that container had restarted before it.
    fn failure(&self, is_deleted: bool) -> Option<(LossCause, Option<Time>, u32)> {
        let failures = self.init_container_statuses.iter().chain(&self.container_statuses).filter_map(|container| {
            let end = container.state.terminated.as_ref().or(container.last_state.terminated.as_ref())?;
            // A deletion stops each container with a signal, which some answer with an error.
            let is_failure = end.exit_code != 0 && (!is_deleted || end.reason == "OOMKilled");
            // The count goes up when the next process starts.
            let process = container.restart_count.saturating_sub(container.state.running.is_some().into());
            let cause = LossCause::Exited { container: container.name.clone(), exit: end.exit() };
            is_failure.then_some((cause, end.finished_at, process))
        });
        failures.max_by_key(|(_, time, _)| *time)
    }
}

#[cfg(test)]
mod tests {
    use drey_core::facts::Exit;
    use serde_json::{Value, json};

    use super::*;

    fn loss(is_deleted: bool, status: &Value) -> Option<Loss> {
        let labels = json!({"app": "job", "component": "taskmanager", "type": "flink-native-kubernetes"});
        let mut metadata = json!({"name": "job-taskmanager-1-1", "uid": "u", "labels": labels});
        if is_deleted {
            metadata["deletionTimestamp"] = "2026-01-01T00:00:40Z".into();
            metadata["deletionGracePeriodSeconds"] = 30.into();
        }
        let pod = json!({"metadata": metadata, "spec": {"nodeName": "n"}, "status": status});
        serde_json::from_value::<PodObject>(pod).unwrap().loss(Time::default())
    }

    fn ended(code: i64, reason: &str) -> Value {
        let state = json!({"terminated": {"exitCode": code, "reason": reason, "message": "log"}});
        json!({"phase": "Failed", "containerStatuses": [{"name": "flink-main-container", "state": state}]})
    }

    #[test]
    fn a_crash_an_eviction_and_a_deletion_are_told_apart() {
        let exited = |code, reason: &str| {
            let exit = Exit { code, reason: reason.into(), message: "log".into() };
            Some(LossCause::Exited { container: "flink-main-container".into(), exit })
        };
        let evicted = |reason: &str| Some(LossCause::Evicted { reason: reason.into(), message: "why".into() });
        let drain =
            json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI", "message": "why"});
        for (is_deleted, status, expected) in [
            (false, json!({"phase": "Running"}), None),
            (false, ended(0, "Completed"), None),
            (false, ended(1, "Error"), exited(1, "Error")),
            (true, ended(137, "OOMKilled"), exited(137, "OOMKilled")),
            (true, ended(143, "Error"), Some(LossCause::Deleted)),
            (false, json!({"phase": "Failed", "reason": "Evicted", "message": "why"}), evicted("Evicted")),
            (true, json!({"conditions": [drain]}), evicted("EvictionByEvictionAPI")),
        ] {
            assert_eq!(loss(is_deleted, &status).map(|it| it.cause), expected, "{status}");
        }
        assert_eq!(loss(true, &json!({})).unwrap().time, "2026-01-01T00:00:10Z".parse().unwrap());
    }

    #[test]
    fn a_container_that_restarts_counts_each_exit_once() {
        let process = |restarts: u32, state: Value| {
            let last = json!({"terminated": {"exitCode": 1}});
            let container =
                json!({"name": "flink-main-container", "restartCount": restarts, "state": state, "lastState": last});
            loss(false, &json!({"containerStatuses": [container]})).unwrap().process.1
        };
        assert_eq!(process(2, json!({"waiting": {}})), process(3, json!({"running": {}})));
        assert_eq!(process(3, json!({"terminated": {"exitCode": 1}})), 3);
    }
}
