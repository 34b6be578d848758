//! Drains of nodes: a tool that keeps evicting their pods, and Drey's webhook, which may hold it up.

use std::time::Duration;

use drey_api::status::JobState;
use drey_api::{Digest, Kind, Time};
use drey_core::AnyResource;
use drey_core::drain::{DrainingNode, Eviction, deadline, judge_eviction};
use drey_core::facts::Pod;
use drey_flink::Role;
use fastrand::Rng;

use crate::faults::Incident;
use crate::flink::Job;
use crate::kube::Site;
use crate::oracle::{Rule, record};
use crate::simulation::Simulation;

/// As `kubectl drain` has it.
const RETRY: Duration = Duration::from_secs(5);
pub(crate) const BOTH: &[Role] = &[Role::JobManager, Role::TaskManager];

#[derive(Default)]
pub(crate) struct Drains {
    nodes: Vec<DrainedNode>,
    pub(crate) next_try: Option<Time>,
}

struct DrainedNode {
    site: String,
    name: Box<str>,
    /// `None` unless the operator can see the cordon.
    cordoned_at: Option<Time>,
    is_evicted: bool,
    /// The first eviction that the webhook has held.
    held_since: Option<Time>,
}

impl Drains {
    pub(crate) fn has(&self, pod: &Pod) -> bool {
        self.nodes.iter().any(|node| pod.node.as_ref() == Some(&node.name))
    }

    pub(crate) fn have_a_pod_of(&self, site: &Site) -> bool {
        !self.nodes.is_empty() && site.cluster().pods.iter().any(|pod| !pod.terminating && self.has(pod))
    }

    pub(crate) fn cordoned(&self) -> Vec<DrainingNode> {
        let seen = |node: &DrainedNode| Some(DrainingNode { name: node.name.to_string(), since: node.cordoned_at? });
        self.nodes.iter().filter_map(seen).collect()
    }
}

pub(crate) fn random_incident(rng: &mut Rng) -> Incident {
    let roles = [BOTH, &BOTH[..1], &BOTH[1..]][rng.usize(..3)];
    [Incident::Cordon(roles), Incident::Drain(roles), Incident::Drain(roles), Incident::Uncordon][rng.usize(..4)]
}

impl Simulation {
    pub(crate) fn drain(&mut self, incident: Incident) {
        let (now, site) = (self.now, self.sites.victim(&mut self.rng));
        match incident {
            Incident::Cordon(roles) | Incident::Drain(roles) => {
                let evicts = matches!(incident, Incident::Drain(_));
                self.drains.nodes.extend(roles.iter().map(|role| DrainedNode {
                    site: site.name.clone(),
                    name: site.cordon(*role),
                    cordoned_at: (!evicts).then_some(now),
                    is_evicted: false,
                    held_since: None,
                }));
                if evicts {
                    self.drains.nodes.iter_mut().for_each(|node| node.is_evicted = true);
                    self.drains.next_try = Some(now);
                }
            }
            _ => self.drains.nodes.iter_mut().for_each(|node| node.cordoned_at = None),
        }
        self.operator.wake_all(now);
        self.check_world();
    }

    pub(crate) fn try_evictions(&mut self) {
        if self.drains.next_try.take_if(|time| *time <= self.now).is_none() {
            return;
        }
        for index in 0..self.drains.nodes.len() {
            let DrainedNode { site, name, is_evicted: true, .. } = &self.drains.nodes[index] else { continue };
            let (site, cluster) = (site.clone(), self.sites.get(site).cluster());
            let held = cluster.held.iter().map(|it| (&it.pod, Some(it.launch)));
            let pods = cluster.pods.iter().map(|pod| (pod, None)).chain(held);
            for (pod, held_for) in
                pods.filter(|(pod, _)| pod.node.as_ref() == Some(name) && !pod.terminating).collect::<Vec<_>>()
            {
                if self.is_held(&site, (pod, held_for), index) {
                    self.drains.next_try = Some(self.now + RETRY);
                } else {
                    self.evict(&site, pod);
                }
            }
        }
        self.stir();
    }

    fn is_held(&mut self, site: &str, (pod, held_for): (&Pod, Option<Digest>), node: usize) -> bool {
        let Some(AnyResource::Deployment(resource)) = self.resources.get(Kind::Deployment, site) else { return false };
        let verdict = judge_eviction((pod, held_for), resource, &self.defaults, self.now);
        if verdict == Eviction::BeginHold {
            self.sites.get_mut(site).hold_eviction(&pod.name, self.now);
        }
        let since = *self.drains.nodes[node].held_since.get_or_insert(self.now);
        let is_brief = verdict == Eviction::Allow || self.now < since + deadline(&self.defaults);
        self.oracle.require(is_brief, Rule::DrainIsNotBlocked, || format!("{} is held past the deadline", pod.name));
        verdict != Eviction::Allow
    }

    fn evict(&mut self, site: &str, pod: &Pod) {
        self.note(format_args!("the drain evicts {}", pod.name));
        if pod.role == Role::JobManager {
            self.oracle.jobs[self.sites.index(site)].note_damage(self.now);
        }
        self.end_pod(site, &pod.uid);
    }

    pub(crate) fn end_pod(&mut self, site: &str, uid: &str) {
        let site = self.sites.get_mut(site);
        if let Some(pod) = site.pods.iter_mut().find(|pod| *pod.facts().uid == *uid) {
            pod.terminating = true;
        } else if site.cluster().pods.iter().any(|pod| *pod.uid == *uid) {
            site.replace_task_manager(self.now);
            site.with_process(self.now, &mut self.storage, self.weather, |process, around| {
                let running = process.jobs.iter_mut().filter(|job| job.state == JobState::Running);
                running.for_each(|job| Job::stumble(job, around));
            });
        }
    }

    /// Whether a drain, or a move of a job that runs, has yet to end.
    pub(crate) fn is_draining(&self) -> bool {
        let is_moving = |resource: &AnyResource| {
            let status = resource.common_status().filter(|it| it.job_status.state == Some(JobState::Running));
            let record = status.and_then(|it| record(it.reconciliation_status.last_reconciled_spec.as_ref()));
            record.is_some_and(|it| it.intents.moving.is_some())
        };
        self.drains.next_try.is_some() || !self.drains.nodes.is_empty() && self.resources.stored.values().any(is_moving)
    }
}
