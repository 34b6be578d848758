//! Where a cluster's pods run. The JobManagers share one node, and the TaskManagers, which count as one pod, have another.

use drey_api::Time;
use drey_core::facts;
use drey_flink::Role;

use super::Site;

#[derive(Clone, Debug, Default)]
pub(crate) struct Placement {
    node: Option<Box<str>>,
    eviction_held_since: Option<Time>,
}

#[derive(Debug, Default)]
pub(crate) struct Nodes {
    /// For each role, the number of the node that takes new pods.
    open: [u32; 2],
    task_manager: TaskManager,
}

#[derive(Debug, Default)]
struct TaskManager {
    number: u32,
    /// It is another pod once `Site::task_managers` differs from this.
    owner: Option<String>,
    created: Time,
    placement: Placement,
}

impl Placement {
    pub(super) fn describe(&self, pod: facts::Pod) -> facts::Pod {
        let (uid, node) = (format!("pod-{}", pod.name).into(), self.node.clone());
        facts::Pod { uid, node, eviction_held_since: self.eviction_held_since, ..pod }
    }
}

impl Site {
    fn open_node(&self, role: Role) -> Box<str> {
        format!("{}-{}-node-{}", self.name, role.component(), self.nodes.open[role as usize]).into()
    }

    /// Returns the node, which takes no more pods.
    pub(crate) fn cordon(&mut self, role: Role) -> Box<str> {
        let node = self.open_node(role);
        self.nodes.open[role as usize] += 1;
        node
    }

    pub(super) fn schedule(&mut self, now: Time) {
        for index in 0..self.pods.len() {
            if self.pods[index].placement.node.is_none() {
                self.pods[index].placement.node = Some(self.open_node(Role::JobManager));
            }
        }
        if self.nodes.task_manager.owner != self.task_managers {
            self.replace_task_manager(now);
        }
    }

    pub(crate) fn replace_task_manager(&mut self, now: Time) {
        self.nodes.task_manager = TaskManager {
            number: self.nodes.task_manager.number + 1,
            owner: self.task_managers.clone(),
            created: now.whole_seconds(),
            placement: Placement { node: Some(self.open_node(Role::TaskManager)), eviction_held_since: None },
        };
    }

    pub(super) fn task_manager_facts(&self) -> Option<facts::Pod> {
        let TaskManager { number, owner, created, placement } = &self.nodes.task_manager;
        let pod = facts::Pod::running(&format!("{}-taskmanager-{number}", self.name), Role::TaskManager);
        let is_scheduled = *owner == self.task_managers;
        self.task_managers.as_ref()?;
        Some(if is_scheduled { placement.describe(facts::Pod { created: *created, ..pod }) } else { pod })
    }

    pub(crate) fn hold_eviction(&mut self, name: &str, now: Time) {
        let job_manager = self.pods.iter_mut().find(|pod| pod.name == name).map(|pod| &mut pod.placement);
        job_manager.unwrap_or(&mut self.nodes.task_manager.placement).eviction_held_since = Some(now);
    }
}
