//! What the window says about each vertex, before any policy looks at it.

use drey_api::options::{self, Aggregator};

use crate::number::rounded;
use crate::window::{Series, Window};
use crate::{Collected, Settings, Vertex};

/// Rates are records a second.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Measure {
    /// The share of time that it is busy.
    pub(crate) load: f64,
    /// The rate at which it would be busy all the time.
    pub(crate) capacity: f64,
    /// The rate at which it reads.
    pub(crate) rate: f64,
    /// The rate at which it would read if the job kept up.
    pub(crate) demand: f64,
    /// Records that it will get from the sources' backlogs.
    pub(crate) backlog: f64,
    /// A source's own backlog.
    pub(crate) lag: f64,
    /// Its busiest subtask's load over what that subtask's partitions or key groups explain.
    pub(crate) skew: f64,
}

/// The measures of all vertices, in the job's order.
pub(crate) struct Measures {
    pub(crate) vertices: Vec<Measure>,
    flow: Flow,
}

impl Measures {
    pub(crate) fn of(settings: &Settings, job: &Collected, window: &Window) -> Self {
        let series: Vec<_> = job.vertices.iter().map(|vertex| window.series(vertex.id)).collect();
        let rates = |total: fn(&_) -> f64| -> Vec<_> {
            let rate = |(vertex, series): (&Vertex, &Series)| if vertex.is_finished { 0.0 } else { series.rate(total) };
            job.vertices.iter().zip(&series).map(rate).collect()
        };
        let rates_in = rates(|sample| sample.records_in);
        let flow = Flow::of(job, &rates_in, &rates(|sample| sample.records_out));
        let demand = flow.spread(|source| series[source].arrivals());
        // `max` reads a lag that is never reported as no backlog to catch up on.
        let backlog = flow.spread(|source| series[source].lag().max(0.0));

        let measure = |(index, vertex): (usize, &Vertex)| {
            let (load, capacity) = capacity(settings, vertex, series[index]);
            let unevenness = f64::from(vertex.parallelism) / vertex.effective(vertex.parallelism);
            Measure {
                load: rounded(load),
                capacity: rounded(capacity),
                rate: rates_in[index],
                demand: rounded(demand[index]),
                backlog: backlog[index],
                lag: series[index].lag(),
                skew: series[index].mean(|sample| sample.spread) / unevenness,
            }
        };
        Self { vertices: job.vertices.iter().enumerate().map(measure).collect(), flow }
    }

    /// What each vertex gets if each source, named by its place, reads the given amount.
    pub(crate) fn spread(&self, at_source: impl Fn(usize) -> f64) -> Vec<f64> {
        self.flow.spread(at_source)
    }

    /// The longest backlog of any source, in seconds of reading.
    pub(crate) fn seconds_behind(&self) -> f64 {
        self.vertices.iter().map(|measure| measure.lag / measure.rate).fold(0.0, f64::max)
    }
}

/// A vertex's load and capacity. They are unknown unless at least half of the samples show them.
pub(crate) fn capacity(settings: &Settings, vertex: &Vertex, series: Series) -> (f64, f64) {
    let complete = series.known(|sample| sample.records_in + f64::from(sample.load)).count();
    if complete * 2 < series.len() {
        return (f64::NAN, f64::NAN);
    }
    let counted = series.rate(|sample| sample.records_in);
    let (load, rate) = if settings.get(&options::BUSY_AGGREGATOR) == Aggregator::Avg {
        (series.rate(|sample| sample.busy_millis) / f64::from(vertex.parallelism) / 1000.0, counted)
    } else {
        // Stored samples lack Flink's own rate, and a mean of only the newer ones would not match the load.
        let is_metered = series.known(|sample| sample.rate_in.into()).count() >= complete;
        (series.mean(|sample| sample.load), if is_metered { series.mean(|sample| sample.rate_in) } else { counted })
    };
    let by_busy_time = if rate == 0.0 { f64::INFINITY } else { rate / load };
    let observed = series.observed(settings);
    let is_overstated = by_busy_time > observed * (1.0 + settings.get(&options::OBSERVATION_MARGIN));
    (load, if is_overstated { observed } else { by_busy_time })
}

/// How records multiply on their way through the job.
struct Flow(Vec<Feed>);

enum Feed {
    Source,
    Finished,
    /// Each input's place, and the records that arrive for each one that it reads.
    Inputs(Vec<(usize, f64)>),
}

impl Flow {
    fn of(job: &Collected, rates_in: &[f64], rates_out: &[f64]) -> Self {
        let distinct = |vertex: &Vertex| {
            let mut places: Vec<_> = vertex.inputs.iter().map(|edge| edge.from).collect();
            places.sort_unstable();
            places.dedup();
            places
        };
        let inputs: Vec<_> = job.vertices.iter().map(distinct).collect();
        let mut outputs = vec![0; inputs.len()];
        inputs.iter().flatten().for_each(|from| outputs[*from] += 1);

        // Flink counts by vertex and not by edge. An edge is known exactly if all its siblings are.
        let ratio = |from: usize, to: usize| {
            let mut others = inputs[to].iter().filter(|other| **other != from);
            let edge =
                others.try_fold(rates_in[to], |rest, other| (outputs[*other] == 1).then(|| rest - rates_out[*other]));
            let edge = edge.unwrap_or(rates_out[from]);
            if edge <= 0.0 || rates_in[from] == 0.0 { 0.0 } else { edge / rates_in[from] }
        };
        let feed = |(to, vertex): (usize, &Vertex)| match vertex {
            Vertex { is_finished: true, .. } => Feed::Finished,
            source if source.is_source() => Feed::Source,
            _ => Feed::Inputs(inputs[to].iter().map(|from| (*from, ratio(*from, to))).collect()),
        };
        Self(job.vertices.iter().enumerate().map(feed).collect())
    }

    fn spread(&self, at_source: impl Fn(usize) -> f64) -> Vec<f64> {
        let mut amounts: Vec<f64> = Vec::with_capacity(self.0.len());
        for (index, feed) in self.0.iter().enumerate() {
            amounts.push(match feed {
                Feed::Source => at_source(index),
                Feed::Finished => 0.0,
                Feed::Inputs(inputs) => inputs.iter().map(|(from, ratio)| amounts[*from] * ratio).sum(),
            });
        }
        amounts
    }
}
