//! A job whose figures a test sets by hand. It never obeys the autoscaler unless it is told to.

use std::time::Duration;

use drey_api::Time;
use drey_api::config::Config;
use drey_autoscaler::{
    Cluster, Collected, Edge, Input, Outcome, Overrides, Readings, Seen, Settings, Shipping, State, Verdict, Vertex,
    VertexId,
};

pub(crate) const MIB: f64 = 1_048_576.0;
pub(crate) const DREY: (&str, &str) = ("drey.autoscaler.policy", "drey");
pub(crate) const NO_DELAY: (&str, &str) = ("job.autoscaler.scale-down.interval", "0 s");
/// A vertex is then sized for exactly its demand, and any difference is outside its band.
pub(crate) const EXACT: [(&str, &str); 4] = [
    ("job.autoscaler.utilization.target", "1"),
    ("job.autoscaler.target.utilization.boundary", "0"),
    ("job.autoscaler.catch-up.duration", "0 s"),
    NO_DELAY,
];

pub(crate) fn id(index: usize) -> VertexId {
    format!("{index:032x}").parse().unwrap()
}

pub(crate) fn config(options: &[(&str, &str)]) -> Config {
    [("job.autoscaler.enabled", "true")].iter().chain(options).copied().collect()
}

/// A chain of vertices, from its source on.
pub(crate) struct Job {
    pub(crate) config: Config,
    pub(crate) collected: Collected,
    /// Records a second by which the source's lag grows.
    pub(crate) lag_growth: f64,
    pub(crate) state: State,
    pub(crate) deployed: Overrides,
    pub(crate) room: Option<u32>,
    pub(crate) now: Time,
}

impl Job {
    pub(crate) fn new(options: &[(&str, &str)]) -> Self {
        let now = "2026-12-25T10:00:00Z".parse().unwrap();
        Self {
            config: config(options),
            collected: Collected { running_since: now, vertices: Vec::new(), cluster: Cluster::UNKNOWN },
            lag_growth: 0.0,
            state: State::default(),
            deployed: Overrides::default(),
            room: None,
            now,
        }
    }

    /// Adds a vertex that reads `rate` records a second, and is busy for the share `load` of its time.
    pub(crate) fn vertex(mut self, parallelism: u32, rate: f64, load: f64) -> Self {
        let index = self.collected.vertices.len();
        let input = index.checked_sub(1).map(|from| Edge { from, shipping: Shipping::AllToAll });
        self.collected.vertices.push(Vertex {
            id: id(index),
            parallelism,
            max_parallelism: 120,
            slot_sharing_group: Some("default".into()),
            is_finished: false,
            inputs: input.into_iter().collect(),
            readings: Readings { records_in: 0.0, lag: if index == 0 { 0.0 } else { f64::NAN }, ..Readings::UNKNOWN },
        });
        self.set(index, rate, load);
        self
    }

    pub(crate) fn keyed(mut self, key_groups: u32) -> Self {
        let last = self.collected.vertices.last_mut().unwrap();
        (last.inputs[0].shipping, last.max_parallelism) = (Shipping::Hash, key_groups);
        self
    }

    pub(crate) fn partitions(mut self, count: u32) -> Self {
        self.readings(0).partitions = Some(count);
        self
    }

    pub(crate) fn falling_behind(self, lag_growth: f64) -> Self {
        Self { lag_growth, ..self }
    }

    pub(crate) fn readings(&mut self, index: usize) -> &mut Readings {
        &mut self.collected.vertices[index].readings
    }

    pub(crate) fn set(&mut self, index: usize, rate: f64, load: f64) {
        let readings = self.readings(index);
        (readings.rate_in, readings.busy_avg, readings.busy_max) = (rate, load, load);
    }

    pub(crate) fn cycle(&mut self, seen: &Seen) -> Outcome {
        let settings = Settings::read(&self.config, Duration::from_mins(1), None).unwrap().unwrap();
        let input = Input { seen, deployed: &self.deployed, room: self.room };
        let outcome = drey_autoscaler::cycle(&settings, std::mem::take(&mut self.state), &input, self.now);
        self.state = outcome.state.clone();
        outcome
    }

    pub(crate) fn minute(&mut self) -> Outcome {
        self.now = self.now + Duration::from_mins(1);
        self.readings(0).lag += self.lag_growth * 60.0;
        for Vertex { readings, .. } in &mut self.collected.vertices {
            readings.records_in += readings.rate_in * 60.0;
        }
        self.cycle(&Seen::Running(self.collected.clone()))
    }

    /// The last outcome. Nothing may be scaled before it.
    pub(crate) fn minutes(&mut self, count: u32) -> Outcome {
        for minute in 1..count {
            let outcome = self.minute();
            assert_ne!(outcome.verdict, Verdict::Scaled, "in minute {minute}: {}", outcome.reason);
        }
        self.minute()
    }

    /// By default, a job stabilizes for 5 minutes and its window takes 15.
    pub(crate) fn decision(&mut self) -> Outcome {
        self.minutes(20)
    }

    /// The minutes until it is scaled, if it is within `most`.
    pub(crate) fn until_scaled(&mut self, most: u32) -> Option<(u32, Outcome)> {
        (1..=most).map(|minute| (minute, self.minute())).find(|(_, outcome)| outcome.verdict == Verdict::Scaled)
    }

    pub(crate) fn restart(&mut self) {
        self.collected.running_since = self.now + Duration::from_millis(1);
        self.now = self.collected.running_since;
        self.collected.vertices.iter_mut().for_each(|vertex| vertex.readings.records_in = 0.0);
    }

    pub(crate) fn obey(&mut self, outcome: &Outcome) {
        for vertex in &mut self.collected.vertices {
            vertex.parallelism = outcome.overrides.parallelism[&vertex.id];
        }
        self.restart();
    }
}

pub(crate) trait Said {
    /// Empty if nothing was ever decided.
    fn plan(&self) -> Vec<u32>;
    fn gauge(&self, vertex: usize, name: &str) -> f64;
    fn event(&self, reason: &str) -> Option<&str>;
    /// Asserts the verdict, and that both the reason and an Event hold `words`.
    fn refused(&self, verdict: Verdict, event: &str, words: &str);
}

impl Said for Outcome {
    fn plan(&self) -> Vec<u32> {
        self.overrides.parallelism.values().copied().collect()
    }

    fn gauge(&self, vertex: usize, name: &str) -> f64 {
        self.gauges[vertex].iter().find(|(full, _)| full.starts_with(name)).unwrap().1
    }

    fn event(&self, reason: &str) -> Option<&str> {
        self.events.iter().chain(&self.repeats).find(|event| event.reason == reason).map(|event| event.message.as_str())
    }

    #[track_caller]
    fn refused(&self, verdict: Verdict, event: &str, words: &str) {
        assert_eq!(self.verdict, verdict, "{}", self.reason);
        assert!(self.reason.contains(words), "{}", self.reason);
        assert!(self.event(event).is_some_and(|message| message.contains(words)), "{:?}", self.events);
    }
}
