//! A job in a closed loop with the autoscaler: a partitioned source, a keyed operator and a sink in one
//! slot sharing group. The autoscaler sees only what Flink would report.

use std::collections::VecDeque;
use std::time::Duration;

use drey_api::Time;
use drey_autoscaler::{
    Cluster, Collected, Edge, Input, Outcome, Overrides, Readings, Seen, Settings, Shipping, State, Vertex,
};
use fastrand::Rng;

use crate::load::between;

const TICK: f64 = 15.0;
/// The operator's default.
pub(crate) const SAMPLE_EVERY: Duration = Duration::from_mins(1);
/// The job is behind while its oldest unread record is older than this many seconds.
const LAG_TARGET: f64 = 300.0;
/// Records a second at a load of 1.
const USUAL_RATE: f64 = 10_000.0;
/// Caches are cold after a restart: capacity starts at 70% and recovers over this many seconds.
const WARM_UP: f64 = 180.0;

pub(crate) struct Stage {
    pub(crate) parallelism: u32,
    /// Partitions or key groups.
    pieces: Option<u32>,
    /// The records that it gets for each one that the source reads.
    fan_in: f64,
    /// What one subtask alone could process.
    speed: f64,
    /// Capacity grows with this power of the parallelism.
    exponent: f64,
    /// The share of the records that have one hot key.
    pub(crate) hot: f64,
    /// The most that a system outside the job lets it process, in the source's records.
    pub(crate) ceiling: f64,
    /// The cost of a record wanders around 1.
    cost: f64,
    records: f64,
}

impl Stage {
    /// The busiest subtask's share of the records.
    fn share(&self) -> f64 {
        let pieces = self.pieces.unwrap_or(self.parallelism);
        self.hot + (1.0 - self.hot) * f64::from(pieces.div_ceil(self.parallelism)) / f64::from(pieces)
    }

    /// In the source's records a second.
    fn capacity(&self) -> f64 {
        let subtask = self.speed * f64::from(self.parallelism).powf(self.exponent - 1.0) / self.cost;
        (subtask / self.share() / self.fan_in).min(self.ceiling)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Score {
    pub(crate) slot_hours: f64,
    pub(crate) hours_behind: f64,
    pub(crate) rescales: u32,
}

pub(crate) struct Job {
    pub(crate) stages: [Stage; 3],
    pub(crate) score: Score,
    pub(crate) state: State,
    /// Two streams, so that both policies meet the same load and costs whatever they sample.
    world: Rng,
    meter: Rng,
    seconds: f64,
    downtime: f64,
    up_at: f64,
    /// The arrival time and size of each batch that waits.
    queue: VecDeque<(f64, f64)>,
    jitter: f64,
    throughput: f64,
}

/// Roughly normal, with a standard deviation of 1.
fn noise(rng: &mut Rng) -> f64 {
    (rng.f64() + rng.f64() + rng.f64() - 1.5) * 2.0
}

fn time(seconds: f64) -> Time {
    Time::from_millis(1_800_000_000_000) + Duration::from_secs_f64(seconds)
}

impl Job {
    /// A job of random build, which starts at a parallelism that suits `load`.
    pub(crate) fn new(rng: &mut Rng, load: f64) -> Self {
        let subtasks = between(rng, 4.0, 14.0);
        let mut stage = |pieces: &[u32], fan_in: f64, weight: (f64, f64), hot: f64| {
            let exponent = between(rng, 0.8, 1.0);
            let mut stage = Stage {
                parallelism: 1,
                pieces: rng.choice(pieces).copied(),
                fan_in,
                speed: USUAL_RATE * fan_in / (subtasks * between(rng, weight.0, weight.1)).powf(exponent),
                exponent,
                hot: hot * rng.f64(),
                ceiling: f64::INFINITY,
                cost: 1.0,
                records: 0.0,
            };
            while stage.capacity() * 0.7 < USUAL_RATE * load && stage.parallelism < 120 {
                stage.parallelism += 1;
            }
            stage
        };
        let stages = [
            stage(&[60, 96, 120], 1.0, (0.2, 0.6), 0.002),
            stage(&[120, 128, 360, 720], 1.5, (0.8, 1.0), 0.005),
            stage(&[], 0.5, (0.2, 0.8), 0.0),
        ];
        Self {
            stages,
            score: Score::default(),
            state: State::default(),
            world: rng.fork(),
            meter: rng.fork(),
            seconds: 0.0,
            downtime: between(rng, 30.0, 180.0),
            up_at: 0.0,
            queue: VecDeque::new(),
            jitter: 0.0,
            throughput: 0.0,
        }
    }

    pub(crate) fn seconds(&self) -> f64 {
        self.seconds
    }

    /// Runs until the next sample, lets the autoscaler decide, and obeys it.
    pub(crate) fn advance(&mut self, settings: &Settings, load: &dyn Fn(f64) -> f64) -> Outcome {
        let until = self.seconds + SAMPLE_EVERY.as_secs_f64();
        while self.seconds < until {
            self.tick(load(self.seconds));
        }
        let seen = if self.seconds > self.up_at { Seen::Running(self.report()) } else { Seen::NotRunning };
        let input = Input { seen: &seen, deployed: &Overrides::default(), room: None };
        let mut outcome = drey_autoscaler::cycle(settings, std::mem::take(&mut self.state), &input, time(self.seconds));
        self.state = std::mem::take(&mut outcome.state);

        let wanted = outcome.overrides.parallelism.values();
        if self.stages.iter().zip(wanted.clone()).any(|(stage, wanted)| stage.parallelism != *wanted) {
            self.stages.iter_mut().zip(wanted).for_each(|(stage, wanted)| stage.parallelism = *wanted);
            self.score.rescales += 1;
            self.restart();
        }
        outcome
    }

    pub(crate) fn restart(&mut self) {
        self.up_at = self.seconds + self.downtime;
        self.stages.iter_mut().for_each(|stage| stage.records = 0.0);
    }

    fn warmth(&self) -> f64 {
        0.7 + 0.3 * ((self.seconds - self.up_at) / WARM_UP).clamp(0.0, 1.0)
    }

    fn tick(&mut self, load: f64) {
        // The load strays by 5% over minutes, and the costs by 4% over an hour or so.
        self.jitter = self.jitter * 0.9 + 0.022 * noise(&mut self.world);
        for stage in &mut self.stages {
            stage.cost = 1.0 + (stage.cost - 1.0) * 0.995 + 0.004 * noise(&mut self.world);
        }
        self.queue.push_back((self.seconds, USUAL_RATE * load * (1.0 + self.jitter) * TICK));
        self.seconds += TICK;

        // Back pressure makes the slowest stage set the pace.
        let slowest = self.stages.iter().map(Stage::capacity).fold(f64::INFINITY, f64::min);
        let could = slowest * self.warmth() * (self.seconds - self.up_at).clamp(0.0, TICK);
        let mut left = could;
        while let Some((_, waiting)) = self.queue.front_mut().filter(|_| left > 0.0) {
            let read = waiting.min(left);
            (*waiting, left) = (*waiting - read, left - read);
            self.queue.pop_front_if(|(_, waiting)| *waiting <= 0.0);
        }
        self.throughput = (could - left) / TICK;
        self.stages.iter_mut().for_each(|stage| stage.records += (could - left) * stage.fan_in);

        let slots = self.stages.iter().map(|stage| stage.parallelism).max().unwrap_or(0);
        self.score.slot_hours += f64::from(slots) * TICK / 3600.0;
        if self.queue.front().is_some_and(|(arrived, _)| self.seconds - arrived > LAG_TARGET) {
            self.score.hours_behind += TICK / 3600.0;
        }
    }

    fn report(&mut self) -> Collected {
        let (lag, warmth): (f64, _) = (self.queue.iter().map(|(_, waiting)| waiting).sum(), self.warmth());
        let vertex = |(index, stage): (usize, &Stage)| {
            let busy = self.throughput / (stage.capacity() * warmth) * (1.0 + 0.03 * noise(&mut self.meter));
            let busy_max = busy.min(1.0);
            let busy_avg = busy_max / stage.share() / f64::from(stage.parallelism);
            let mut readings = Readings {
                records_in: stage.records,
                records_out: self.stages.get(index + 1).map_or(0.0, |next| next.records),
                busy_max,
                busy_avg,
                rate_in: self.throughput * stage.fan_in,
                ..Readings::UNKNOWN
            };
            if index == 0 {
                let back_pressure = if lag > 0.0 { 1.0 - busy_avg } else { 0.0 };
                readings = Readings { lag, back_pressure, partitions: stage.pieces, ..readings };
            }
            let shipping = if stage.pieces.is_some() { Shipping::Hash } else { Shipping::AllToAll };
            Vertex {
                id: format!("{index:032x}").parse().expect("it has 32 digits"),
                parallelism: stage.parallelism,
                max_parallelism: self.stages[1].pieces.unwrap_or(128),
                slot_sharing_group: Some("default".into()),
                is_finished: false,
                inputs: index.checked_sub(1).map(|from| Edge { from, shipping }).into_iter().collect(),
                readings,
            }
        };
        let vertices = self.stages.iter().enumerate().map(vertex).collect();
        Collected { running_since: time(self.up_at), vertices, cluster: Cluster::UNKNOWN }
    }
}
