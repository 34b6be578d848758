//! The samples since the job's last start.
//!
//! A window holds a bounded number of samples however often it is fed, since thousands of windows
//! live in one process.

use std::collections::VecDeque;
use std::time::Duration;

use drey_api::Time;
use drey_api::options::{self, Aggregator, ScalingPolicy};

use crate::number::{mean, narrow};
use crate::{Cluster, Collected, Settings, Vertex, VertexId};

/// Flink averages its own rates over a minute, so closer samples add little.
const SAMPLES_PER_WINDOW: u32 = 30;

#[derive(Clone, Debug, Default)]
pub(crate) struct Window {
    /// Sorted. Each sample has its vertices in this order.
    pub(crate) vertices: Box<[VertexId]>,
    pub(crate) samples: VecDeque<Sample>,
}

#[derive(Clone, Debug)]
pub(crate) struct Sample {
    pub(crate) at: Time,
    pub(crate) cluster: Cluster,
    pub(crate) vertices: Box<[VertexSample]>,
}

/// Totals need all their digits; the rest do not.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VertexSample {
    pub(crate) records_in: f64,
    pub(crate) records_out: f64,
    pub(crate) busy_millis: f64,
    pub(crate) lag: f64,
    pub(crate) load: f32,
    /// The busiest subtask's load over the average one's.
    pub(crate) spread: f32,
    /// Unknown for a source.
    pub(crate) rate_in: f32,
    /// What a source could read if nothing held it back.
    pub(crate) observed: f32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Fill {
    Stabilizing { full_at: Time },
    Filling { full_at: Time },
    Full,
}

impl Window {
    pub(crate) fn add(&mut self, settings: &Settings, job: &Collected, now: Time) -> Fill {
        let mut sorted: Vec<_> = job.vertices.iter().collect();
        sorted.sort_by_key(|vertex| vertex.id);
        let ids = || sorted.iter().map(|vertex| vertex.id);
        let has_restarted = self.samples.front().is_some_and(|oldest| oldest.at < job.running_since);
        if has_restarted || !ids().eq(self.vertices.iter().copied()) {
            *self = Self { vertices: ids().collect(), samples: VecDeque::new() };
        }
        // The clock may have been set back, or be another operator's.
        self.samples.retain(|sample| sample.at < now);

        let vertices = sorted.iter().map(|vertex| self.sample(settings, vertex)).collect();
        let stable_at = job.running_since + settings.get(&options::STABILIZATION);
        if let Some([before, last]) = self.samples.make_contiguous().last_chunk()
            && last.at.since(before.at) < settings.window / SAMPLES_PER_WINDOW
            && (before.at < stable_at) == (last.at < stable_at)
        {
            self.samples.pop_back();
        }
        self.samples.reserve_exact(1);
        self.samples.push_back(Sample { at: now, cluster: job.cluster, vertices });
        self.trim(settings.window, stable_at, now)
    }

    /// Keeps one sample from before the window's start, so that a full window stays full.
    fn trim(&mut self, span: Duration, stable_at: Time, now: Time) -> Fill {
        self.samples.retain(|sample| now.since(sample.at) <= span.saturating_mul(2));
        while self.samples.get(1).is_some_and(|second| now.since(second.at) >= span) {
            self.samples.pop_front();
        }
        match self.samples.iter().find(|sample| sample.at >= stable_at) {
            None => Fill::Stabilizing { full_at: stable_at + span },
            Some(first) if now < first.at + span => Fill::Filling { full_at: first.at + span },
            Some(_) => {
                self.samples.retain(|sample| sample.at >= stable_at);
                Fill::Full
            }
        }
    }

    fn sample(&self, settings: &Settings, vertex: &Vertex) -> VertexSample {
        let readings = &vertex.readings;
        let load = match settings.get(&options::BUSY_AGGREGATOR) {
            Aggregator::Avg => readings.busy_avg,
            Aggregator::Max => readings.busy_max,
            Aggregator::Min => readings.busy_min,
        };
        let (rate_in, observed) =
            if vertex.is_source() { (f64::NAN, self.observe(settings, vertex)) } else { (readings.rate_in, f64::NAN) };
        VertexSample {
            records_in: readings.records_in,
            records_out: readings.records_out,
            busy_millis: readings.busy_millis,
            lag: readings.lag,
            load: narrow(load),
            spread: narrow(readings.busy_max / readings.busy_avg),
            rate_in: narrow(rate_in),
            observed: narrow(observed),
        }
    }

    /// A source that is catching up shows its true capacity, which its busy time can overstate.
    fn observe(&self, settings: &Settings, source: &Vertex) -> f64 {
        let readings = &source.readings;
        let is_catching_up = readings.lag >= readings.rate_in * settings.seconds(&options::OBSERVATION_LAG);
        if readings.rate_in == 0.0 {
            f64::INFINITY
        } else if is_catching_up && readings.back_pressure < 1.0 {
            readings.rate_in / (1.0 - readings.back_pressure)
        } else if settings.policy == ScalingPolicy::Java {
            self.series(source.id).observed(settings)
        } else {
            f64::NAN
        }
    }

    /// `vertex` must be one of the job that was added last.
    pub(crate) fn series(&self, vertex: VertexId) -> Series<'_> {
        let column = self.vertices.binary_search(&vertex).expect("the window follows the job's vertices");
        Series { samples: &self.samples, column, from: 0, to: self.samples.len() }
    }

    pub(crate) fn cluster(&self, field: fn(&Cluster) -> f64) -> impl Iterator<Item = f64> {
        self.samples.iter().map(move |sample| field(&sample.cluster))
    }
}

/// A run of one vertex's samples.
#[derive(Clone, Copy)]
pub(crate) struct Series<'a> {
    samples: &'a VecDeque<Sample>,
    column: usize,
    from: usize,
    to: usize,
}

impl Series<'_> {
    pub(crate) fn len(self) -> usize {
        self.to - self.from
    }

    pub(crate) fn span(self) -> Duration {
        let mut times = self.samples.range(self.from..self.to).map(|sample| sample.at);
        times.next().zip(times.next_back()).map_or(Duration::ZERO, |(first, last)| last.since(first))
    }

    /// The shortest end that covers `span`.
    pub(crate) fn end(self, span: Duration) -> Self {
        (self.from..self.to).map(|from| Self { from, ..self }).rfind(|end| end.span() >= span).unwrap_or(self)
    }

    pub(crate) fn known(self, field: impl Fn(&VertexSample) -> f64) -> impl Iterator<Item = (Time, f64)> {
        let samples = self.samples.range(self.from..self.to);
        samples.map(move |sample| (sample.at, field(&sample.vertices[self.column]))).filter(|(_, x)| !x.is_nan())
    }

    pub(crate) fn mean(self, field: impl Fn(&VertexSample) -> f32) -> f64 {
        mean(self.known(|sample| field(sample).into()).map(|(_, value)| value), 1)
    }

    pub(crate) fn observed(self, settings: &Settings) -> f64 {
        let values = self.known(|sample| sample.observed.into()).map(|(_, value)| value);
        mean(values, settings.get(&options::MIN_OBSERVATIONS))
    }

    /// How fast a total grows, per second. A task that restarts alone starts its totals again, and
    /// that step says nothing.
    pub(crate) fn rate(self, total: impl Fn(&VertexSample) -> f64) -> f64 {
        let (mut growth, mut seconds, mut previous) = (0.0, 0.0, None);
        for (at, value) in self.known(total) {
            if let Some((then, before)) = previous.replace((at, value)).filter(|(_, before)| *before <= value) {
                growth += value - before;
                seconds += at.since(then).as_secs_f64();
            }
        }
        growth / seconds
    }

    pub(crate) fn lag(self) -> f64 {
        self.known(|sample| sample.lag).last().map_or(f64::NAN, |(_, lag)| lag)
    }

    /// Records a second that arrive for a source. One that reports no lag is taken to read them all.
    pub(crate) fn arrivals(self) -> f64 {
        let mut lags = self.known(|sample| sample.lag);
        let ends = lags.next().zip(lags.last());
        let growth = ends.map_or(0.0, |((then, first), (at, last))| (last - first) / at.since(then).as_secs_f64());
        crate::number::at_least(self.rate(|sample| sample.records_in) + growth, 0.0)
    }
}
