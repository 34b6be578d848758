//! The PodDisruptionBudget of an application.

use drey_api::OwnerReference;
use drey_api::spec::Mode;
use serde_json::json;

use super::Blueprint;
use crate::job_config::widest_override;
use crate::{Object, ObjectKind, Role, keys, names};

impl Blueprint<'_> {
    /// It has `minAvailable`. For `maxUnavailable`, Kubernetes counts the replicas of the pods' controller, and a
    /// native cluster's TaskManagers belong to the JobManager's Deployment.
    pub fn disruption_budget(&self, max_unavailable: usize, owner: &OwnerReference) -> Object {
        let slots = self.config.get(&keys::SLOTS).0;
        // A native cluster has the TaskManagers that its job needs, which the autoscaler's overrides decide.
        let widest = widest_override(&self.config).filter(|_| self.spec.mode() == Mode::Native);
        let task_managers = widest.map_or(self.task_manager_count(), |widest| widest.saturating_add(slots - 1) / slots);
        let pods = task_managers.saturating_add(self.config.get(&keys::JM_REPLICAS).0);
        let roles = [Role::JobManager, Role::TaskManager].map(Role::component);
        let spec = json!({
            "minAvailable": usize::try_from(pods).unwrap_or_default().saturating_sub(max_unavailable),
            "unhealthyPodEvictionPolicy": "AlwaysAllow",
            "selector": {
                "matchLabels": names::labels(&owner.name, self.spec.mode()),
                "matchExpressions": [{"key": "component", "operator": "In", "values": roles}],
            },
        });
        Object::new(ObjectKind::PodDisruptionBudget, &owner.name, json!({"metadata": {}, "spec": spec})).owned_by(owner)
    }
}
