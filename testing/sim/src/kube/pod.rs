//! A JobManager's pod, and the Flink process in it.

use std::time::Duration;

use drey_api::{Digest, Time};
use drey_core::Process;
use drey_core::facts::{self, PodProblem};
use drey_flink::Role;

use super::nodes::Placement;
use crate::flink::{JobManager, Setup, Timing};

pub(super) const BOOT_TIME: Duration = Duration::from_secs(2);
const BACK_OFF: Duration = Duration::from_secs(20);
pub(super) const TIMING: Timing = Timing {
    stage: Duration::from_millis(500),
    checkpoint_interval: Duration::from_secs(4),
    statistics_cache: Duration::from_secs(3),
};

/// An image that cannot be pulled.
pub(crate) const BAD_IMAGE: &str = "absent";
/// An image beside which a sidecar never gets ready.
pub(crate) const UNREADY_IMAGE: &str = "unready";

#[derive(Debug)]
pub(super) enum Flink {
    Down,
    /// It has run `main`, and waits at its gate.
    Held,
    /// It passes REST calls on to the leader, and takes over when there is none.
    Standby(Box<Setup>),
    /// Without HA, every JobManager leads.
    Leading {
        process: Box<JobManager>,
        since: Time,
    },
}

/// What tells a pod that Drey has booted ahead, until a controller adopts it.
#[derive(Clone, Debug)]
pub(crate) struct Hold {
    pub(super) uid: String,
    pub(super) launch: Digest,
    pub(super) made_from: Option<i64>,
    pub(crate) owner: Option<String>,
    pub(super) is_hidden: bool,
    /// Its JobManager takes part in the real election, whatever becomes of the gate.
    pub(super) has_lease: bool,
}

#[derive(Debug)]
pub(crate) struct Pod {
    pub(crate) hold: Option<Hold>,
    pub(crate) name: String,
    /// The uid of its Deployment.
    pub(super) owner: String,
    pub(super) image: String,
    pub(super) placement: Placement,
    started_at: Option<Time>,
    pub(crate) terminating: bool,
    pub(super) flink: Flink,
    pub(crate) created: Time,
    restarts: u32,
    /// The kubelet counts a restart only when it starts the next process.
    has_exited: bool,
    /// In a crash loop, the kubelet starts no process before that.
    backs_off_until: Option<Time>,
    previous_log: String,
}

pub(super) fn pull_failure() -> PodProblem {
    PodProblem { reason: "ImagePullBackOff".into(), message: BAD_IMAGE.into() }
}

impl Pod {
    pub(super) fn new(name: String, owner: String, image: String, now: Time) -> Self {
        let (started_at, previous_log) = (None, String::new());
        Self {
            hold: None,
            name,
            owner,
            image,
            placement: Placement::default(),
            started_at,
            terminating: false,
            flink: Flink::Down,
            created: now,
            restarts: 0,
            has_exited: false,
            backs_off_until: None,
            previous_log,
        }
    }

    pub(crate) fn process(&self) -> Option<&JobManager> {
        if let Flink::Leading { process, .. } = &self.flink { Some(process) } else { None }
    }

    /// It tells one process from the next.
    pub(crate) fn leading_since(&self) -> Option<Time> {
        if let Flink::Leading { since, .. } = self.flink { Some(since) } else { None }
    }

    /// Whether its JobManager runs without the lease, and so keeps no other from leading.
    pub(super) fn is_provisional(&self) -> bool {
        self.hold.as_ref().is_some_and(|hold| !hold.has_lease)
    }

    pub(crate) fn is_held_back(&self) -> bool {
        matches!(self.flink, Flink::Held) && !self.terminating
    }

    pub(super) fn is_up(&self) -> bool {
        !matches!(self.flink, Flink::Down)
    }

    pub(super) fn is_ready(&self) -> bool {
        self.is_up() && self.image != UNREADY_IMAGE
    }

    /// The process ends, and the kubelet will start another.
    pub(crate) fn restart(&mut self) {
        if self.is_up() {
            (self.has_exited, self.previous_log) = (true, self.log(Process::Current));
        }
        (self.flink, self.started_at) = (Flink::Down, None);
    }

    /// The process has exited by itself. The kubelet restarts it at once only the first time.
    pub(super) fn exit(&mut self, now: Time) {
        let is_in_a_loop = self.restarts > 0 && self.process().is_some_and(JobManager::was_ended_by_main);
        self.backs_off_until = is_in_a_loop.then(|| now + BACK_OFF);
        self.restart();
    }

    pub(super) fn is_backing_off(&mut self, now: Time) -> bool {
        self.backs_off_until.take_if(|until| *until <= now);
        self.backs_off_until.is_some()
    }

    /// Starts a process unless one runs, and returns its start time.
    pub(super) fn start(&mut self, now: Time) -> Time {
        self.restarts += u32::from(std::mem::take(&mut self.has_exited));
        *self.started_at.get_or_insert(now)
    }

    pub(crate) fn log(&self, process: Process) -> String {
        match process {
            Process::Current => self.process().map(JobManager::log).unwrap_or_default(),
            Process::Previous => self.previous_log.clone(),
        }
    }

    pub(crate) fn facts(&self) -> facts::Pod {
        let not_ready = (self.is_up() && !self.is_ready())
            .then(|| PodProblem { reason: PodProblem::NOT_READY.into(), message: "sidecar".into() });
        let crash_loop =
            self.backs_off_until.map(|_| PodProblem { reason: "CrashLoopBackOff".into(), message: "exit 1".into() });
        self.placement.describe(facts::Pod {
            ready: self.is_ready(),
            terminating: self.terminating,
            started_at: self.started_at.map(Time::whole_seconds),
            created: self.created.whole_seconds(),
            restarts: self.restarts,
            may_have_served: self.is_up() || self.restarts > 0 && self.image == UNREADY_IMAGE,
            problem: (self.image == BAD_IMAGE).then(pull_failure).or(crash_loop).or(not_ready).map(Box::new),
            ..facts::Pod::running(&self.name, Role::JobManager)
        })
    }
}
