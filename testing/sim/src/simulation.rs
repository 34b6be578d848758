//! The passage of time: controllers, Flink, the script, and the operator's looks in between.

use std::collections::{BTreeMap, VecDeque};
use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use drey_api::config::{Config, Defaults};
use drey_api::status::JobState;
use drey_api::{JobId, Kind, Time, options};
use drey_core::driver::{Outcome, reconcile};
use drey_core::facts::{Cluster, Deployment, Owner, SubmissionState};
use drey_core::history::History;
use drey_core::{AnyResource, Memory, Wake};
use drey_flink::cluster::warm::gate::Phase;
use fastrand::Rng;

use crate::autoscaler::Autoscaler;
use crate::calls::{InFlight, Luck};
use crate::drain::Drains;
use crate::faults::{Incident, Moment};
use crate::flink::{Happening, JobManager, Storage};
use crate::kube::{FOREGROUND, Ingress, Key, Resources, Searchers, Site, Sites, Trials, Weather};
use crate::oracle::Oracle;
use crate::user::{self, Traits, Wish};

const START: Time = Time::from_millis(1_800_000_000_000);
/// How often controllers act while they have work.
const TICK: Duration = Duration::from_millis(200);
/// The least time between two timed looks. A busy operator is this late too.
const LOOK_GAP: Duration = Duration::from_millis(700);

pub(crate) struct Simulation {
    pub(crate) now: Time,
    pub(crate) rng: Rng,
    pub(crate) traits: Traits,
    pub(crate) wish: Wish,
    pub(crate) earlier_wish: Wish,
    pub(crate) status_backup: Option<drey_api::status::CommonStatus>,
    pub(crate) script: VecDeque<(Time, Incident)>,
    /// Incidents that wait for their moment.
    pub(crate) ambushes: Vec<(Moment, Incident)>,
    pub(crate) luck: Luck,
    pub(crate) weather: Weather,
    pub(crate) results_return_at: Time,
    pub(crate) statistics_return_at: Time,
    pub(crate) logs_return_at: Time,
    pub(crate) cluster_watch_resumes_at: Time,
    pub(crate) parent_resumes_at: Time,

    pub(crate) resources: Resources,
    pub(crate) sites: Sites,
    pub(crate) ingress: Ingress,
    pub(crate) searchers: Searchers,
    pub(crate) trials: Trials,
    pub(crate) drains: Drains,
    pub(crate) storage: Storage,
    pub(crate) in_flight: Vec<(Time, InFlight)>,
    pub(crate) operator: Operator,
    pub(crate) autoscaler: Autoscaler,
    pub(crate) oracle: Oracle,
    /// The job's history, which only a trial keeps.
    pub(crate) history: Option<History>,
    /// The writes and effects until the story first settled.
    pub(crate) changes_in_story: usize,
    /// `None` unless the run is being explained.
    pub(crate) trace: Option<Vec<String>>,

    pub(crate) defaults: Arc<Defaults>,
    next_tick: Time,
    counter: u32,
}

/// All that is lost when the operator's process dies.
#[derive(Default)]
pub(crate) struct Operator {
    down_until: Time,
    /// Counts its starts.
    pub(crate) life: u32,
    pub(crate) reconcile_began: Time,
    /// Since the reconcile began, or since its last write or effect.
    pub(crate) reads_in_a_row: u32,
    pub(crate) entries: BTreeMap<Key, Entry>,
    pub(crate) clusters: Vec<Cluster>,
    pub(crate) submission: Option<(JobId, SubmissionState)>,
    pub(crate) overrides: Option<drey_autoscaler::Overrides>,
    /// The version of the resources in its cache.
    version: Option<u64>,
    catches_up_at: Option<Time>,
}

pub(crate) struct Entry {
    pub(crate) resource: AnyResource,
    memory: Memory,
    due: Option<Time>,
}

impl Operator {
    pub(crate) fn crash(&mut self, until: Time) {
        *self = Self { down_until: until.max(self.down_until), life: self.life + 1, ..Self::default() };
    }

    /// Whether it has looked at everything as of that version.
    pub(crate) fn has_seen(&self, version: u64, now: Time) -> bool {
        self.version == Some(version) && self.entries.values().all(|entry| entry.due.is_none_or(|due| due > now))
    }

    pub(crate) fn wake_all(&mut self, now: Time) {
        for entry in self.entries.values_mut().filter(|entry| entry.due.is_some()) {
            entry.due = Some(now);
        }
    }
}

impl Simulation {
    /// Each incident comes that long after the one before it.
    pub(crate) fn new(traits: Traits, script: &[(Duration, Incident)], luck: Luck, rng: Rng) -> Self {
        let timed = script.iter().scan(START, |time, (pause, incident)| {
            *time = *time + *pause;
            Some((*time, *incident))
        });
        let settings = [
            (options::READINESS_TIMEOUT.key(), "40 s"),
            (options::SUBMISSION_TIMEOUT.key(), "1 min"),
            (options::RETRY_MAX.key(), "1 min"),
        ];
        let wish = Wish { mode: traits.mode, ..Wish::default() };
        let mut resources = Resources::default();
        resources.crds = traits.crds();
        if traits.is_session_job() {
            resources.create(user::session_cluster(&traits, None), START);
        }
        Self {
            now: START,
            rng,
            earlier_wish: wish.clone(),
            status_backup: None,
            history: None,
            wish,
            script: timed.collect(),
            ambushes: Vec::new(),
            luck,
            weather: Weather::default(),
            results_return_at: START,
            statistics_return_at: START,
            logs_return_at: START,
            cluster_watch_resumes_at: START,
            parent_resumes_at: START,
            resources,
            sites: Sites::new(traits.cluster_names()),
            ingress: Ingress::default(),
            searchers: Searchers::default(),
            trials: Trials::default(),
            drains: Drains::default(),
            storage: Storage::default(),
            in_flight: Vec::new(),
            operator: Operator::default(),
            autoscaler: Autoscaler::default(),
            oracle: Oracle::default(),
            changes_in_story: 0,
            trace: None,
            traits,
            defaults: Arc::new(Defaults::new(Config::from_iter(settings))),
            next_tick: START,
            counter: 0,
        }
    }

    /// As the operator does when it reloads its options.
    pub(crate) fn add_defaults(&mut self, settings: &[(&str, &str)]) {
        let mut config = self.defaults.base().clone();
        for (key, value) in settings {
            config.set(key, value);
        }
        let mut defaults = Defaults::new(config);
        defaults.revision = self.defaults.revision + 1;
        self.defaults = Arc::new(defaults);
        self.operator.wake_all(self.now);
    }

    pub(crate) fn fresh_number(&mut self) -> u32 {
        self.counter += 1;
        self.counter
    }

    pub(crate) fn note(&mut self, what: fmt::Arguments<'_>) {
        if let Some(trace) = &mut self.trace {
            trace.push(format!("{:8.2}  {what}", self.now.since(START).as_secs_f64()));
        }
    }

    /// Runs everything until `end`, or until a rule is broken.
    pub(crate) fn run_until(&mut self, end: Time) {
        while self.now < end && self.oracle.violation().is_none() {
            let next_look = self.operator.entries.iter().filter_map(|(key, entry)| Some((entry.due?, key))).min();
            match next_look {
                Some((due, key)) if due <= self.now => self.look(&key.clone()),
                _ => self.step(next_look.map_or(end, |(due, _)| due.min(end))),
            }
        }
    }

    /// Lets the world go on while the operator waits for a reply.
    pub(crate) fn pass_time(&mut self, span: Duration) {
        let end = self.now + span;
        while self.now < end {
            self.step(end);
        }
    }

    /// Goes to the next moment at which something happens, but not past `limit`.
    fn step(&mut self, limit: Time) {
        let moments = [
            Some(self.next_tick),
            self.script.front().map(|(time, _)| *time),
            self.sites.iter().flat_map(Site::processes).filter_map(JobManager::next_due).min(),
            self.in_flight.iter().map(|(time, _)| *time).min(),
            self.operator.catches_up_at,
            self.drains.next_try,
        ];
        self.now = moments.into_iter().flatten().fold(limit, Time::min).max(self.now);
        let now = self.now;

        while let Some((_, incident)) = self.script.pop_front_if(|(time, _)| *time <= now) {
            self.undergo(incident);
        }
        while let Some(index) = self.in_flight.iter().position(|(time, _)| *time <= now) {
            let (_, request) = self.in_flight.remove(index);
            self.arrive(request);
            self.stir();
        }
        self.try_evictions();
        if self.next_tick <= now {
            self.collect_garbage();
            let mut is_busy = self.searchers.run(now, &self.storage, self.weather) | self.trials.run(now, self.weather);
            for site in self.sites.iter_mut() {
                is_busy |= site.run_controllers(now, self.weather, &self.storage, &mut self.rng);
            }
            self.next_tick = now + if is_busy { TICK } else { Duration::MAX };
        }
        for site in self.sites.iter_mut() {
            site.advance(now, &mut self.storage, self.weather);
        }
        if self.sites.iter().any(Site::waits_for_controllers) {
            self.stir();
        }
        let due: Vec<_>;
        (due, self.ambushes) = self.ambushes.iter().partition(|(moment, _)| self.has_come(*moment));
        self.check_world();
        for (_, incident) in due {
            self.undergo(incident);
        }
        self.feed_caches();
    }

    fn has_come(&self, moment: Moment) -> bool {
        let is_stop =
            |it: &Happening| matches!(it, Happening::Ended { state: JobState::Finished, by_request: true, .. });
        self.sites.iter().any(|site| match moment {
            Moment::Stop => site.happenings.iter().any(is_stop),
            Moment::Cancel => site.live_jobs().any(|job| job.state == JobState::Cancelling),
            Moment::ClosedGate => {
                self.job_status().is_some_and(|it| it.job_status.state == Some(JobState::Reconciling))
                    && site.deployment.as_ref().is_some_and(|it| it.facts.superseded_by.is_some())
                    && site.gates.values().any(|gate| gate.phase() == Phase::Ready)
            }
            Moment::Gate(lead) => {
                site.gates.values().any(|gate| gate.phase().lead() == Some(lead))
                    && site.pods.iter().any(|pod| pod.hold.is_some())
            }
            Moment::Boot => site.has_booted_at(self.now),
        })
    }

    /// Something has changed that controllers may have to act on.
    pub(crate) fn stir(&mut self) {
        self.next_tick = self.next_tick.min(self.now + TICK / 4);
    }

    fn collect_garbage(&mut self) {
        let is_clearing = |resource: &AnyResource| resource.metadata().finalizers.iter().any(|name| name == FOREGROUND);
        let mut has_work = false;
        let is_orphan = |deployment: &Deployment| {
            let Owner::Resource(uid) = &deployment.owner else { return false };
            self.resources.stored.values().find(|resource| resource.metadata().uid == *uid).is_none_or(is_clearing)
        };
        for site in self.sites.iter_mut() {
            if site.deployment.as_ref().is_some_and(|deployment| is_orphan(&deployment.facts)) {
                site.delete_deployment();
                has_work = true;
            }
            if site.workers.as_ref().is_some_and(is_orphan) {
                site.delete_workers();
                has_work = true;
            }
        }
        let cleared = self.resources.stored.iter().filter(|(_, resource)| !has_work && is_clearing(resource));
        for key in cleared.map(|(key, _)| key.clone()).collect::<Vec<_>>() {
            self.resources.update_metadata(&key, |metadata| metadata.finalizers.retain(|name| name != FOREGROUND));
        }
        self.resources.collect_garbage(self.now);
        let exists = |uid: &String| self.resources.stored.values().any(|it| it.metadata().uid == *uid);
        self.searchers.collect_garbage(exists);
        self.trials.collect_garbage(exists);
    }

    /// The watches deliver the present state after some lag, and wake those whom it concerns.
    fn feed_caches(&mut self) {
        let (operator, now) = (&mut self.operator, self.now);
        if operator.catches_up_at.is_none() {
            if operator.version != Some(self.resources.version()) || operator.clusters != self.sites.clusters() {
                let lag = if operator.version.is_some() { self.luck.cache_lag(&mut self.rng) } else { Duration::ZERO };
                operator.catches_up_at = Some((now + lag).max(operator.down_until));
            }
            return;
        }
        if operator.catches_up_at.take_if(|time| *time <= now).is_none() {
            return;
        }

        let is_watching = operator.version.is_none() || now >= self.cluster_watch_resumes_at;
        let mut wakes_all =
            is_watching && std::mem::replace(&mut operator.clusters, self.sites.clusters()) != operator.clusters;
        let known = operator.entries.len();
        operator.entries.retain(|key, entry| {
            self.resources.stored.get(key).is_some_and(|new| new.metadata().uid == entry.resource.metadata().uid)
        });
        wakes_all |= operator.entries.len() < known;
        for (key, resource) in &self.resources.stored {
            let entry = operator.entries.entry(key.clone()).or_insert_with(|| Entry {
                resource: resource.clone(),
                memory: Memory::default(),
                due: Some(now),
            });
            if entry.resource.metadata().resource_version != resource.metadata().resource_version {
                (entry.resource, entry.due) = (resource.clone(), Some(now));
            }
        }
        operator.version = Some(self.resources.version());
        if wakes_all {
            operator.wake_all(now);
        }
    }

    fn look(&mut self, key: &Key) {
        let Some(entry) = self.operator.entries.get_mut(key) else { return };
        if key.0 == Kind::BlueGreen && self.now < self.parent_resumes_at {
            entry.due = Some(self.parent_resumes_at);
            return;
        }
        entry.due = Some(self.now + Duration::MAX);
        let (mut resource, mut memory) = (entry.resource.clone(), std::mem::take(&mut entry.memory));
        let (life, defaults, version) = (self.operator.life, self.defaults.clone(), self.resources.version());
        (self.luck.life, self.operator.reconcile_began, self.operator.reads_in_a_row) = (life, self.now, 0);
        // The model answers at once, so a call is pending only if the operator has died in it.
        let polled =
            pin!(reconcile(self, &mut resource, &defaults, &mut memory)).poll(&mut Context::from_waker(Waker::noop()));
        let (Poll::Ready(outcome), true) = (polled, life == self.operator.life) else { return };

        if let (Outcome::Reconciled { causes, .. }, AnyResource::BlueGreen(_)) = (&outcome, &resource) {
            self.oracle.pair.causes.clone_from(causes);
        }
        let now = self.now;
        if self.resources.version() != version {
            // Its status may matter to a job, a cluster or a snapshot that it is tied to.
            self.operator.entries.iter_mut().filter(|(other, _)| *other != key).for_each(|(_, entry)| {
                entry.due = entry.due.map(|due| due.min(now + LOOK_GAP));
            });
        }
        let Some(entry) =
            self.operator.entries.get_mut(key).filter(|entry| entry.resource.metadata().uid == resource.metadata().uid)
        else {
            return;
        };
        let next = match outcome {
            Outcome::Reconciled { wake: Wake::At(time), .. } => Some(time.max(now + LOOK_GAP)),
            Outcome::Reconciled { wake: Wake::Never, .. } | Outcome::Gone => None,
            Outcome::Reconciled { wake: Wake::Now, .. } | Outcome::Failed(_) => Some(now + LOOK_GAP),
        };
        entry.due = entry.due.filter(|woken| *woken <= now).or(next);
        entry.memory = memory;
        let version_of = |resource: &AnyResource| resource.metadata().resource_version.parse::<u64>().ok();
        if version_of(&resource) > version_of(&entry.resource) {
            entry.resource = resource;
        }
    }
}
