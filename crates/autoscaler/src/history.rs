//! Past decisions, and what they teach.

use std::time::Duration;

use drey_api::{Time, options};

use crate::{Collected, Settings, VertexId};

/// Both lists are oldest first.
#[derive(Clone, Debug, Default)]
pub(crate) struct History {
    pub(crate) scalings: Vec<Scaling>,
    pub(crate) restarts: Vec<Restart>,
}

/// A decision to change a vertex's parallelism.
#[derive(Clone, Copy, Debug)]
pub struct Scaling {
    pub vertex: VertexId,
    pub at: Time,
    pub from: u32,
    pub to: u32,
    pub(crate) capacity: f64,
    pub(crate) expected: f64,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Restart {
    pub(crate) decided: Time,
    /// Unknown until the job runs as decided.
    pub(crate) took: Option<Duration>,
}

impl History {
    pub(crate) fn of(&self, vertex: VertexId) -> impl DoubleEndedIterator<Item = &Scaling> + Clone {
        self.scalings.iter().filter(move |scaling| scaling.vertex == vertex)
    }

    /// Measures the last rescale once it is over, and forgets what is too old.
    pub(crate) fn follow(&mut self, settings: &Settings, job: &Collected, now: Time) {
        let (age, count) = (settings.get(&options::SCALING_HISTORY_AGE), settings.get(&options::SCALING_HISTORY_COUNT));
        let parallelism = |id| job.vertices.iter().find(|vertex| vertex.id == id).map(|vertex| vertex.parallelism);
        self.scalings.retain(|scaling| parallelism(scaling.vertex).is_some());
        if let Some(restart @ Restart { took: None, .. }) = self.restarts.last_mut() {
            let mut decided = self.scalings.iter().filter(|scaling| scaling.at == restart.decided);
            if job.running_since >= restart.decided && decided.all(|s| parallelism(s.vertex) == Some(s.to)) {
                restart.took = Some(job.running_since.since(restart.decided));
            }
        }

        let is_kept = |scaling: &&Scaling| {
            now.since(scaling.at) <= age
                && self.of(scaling.vertex).filter(|later| later.at > scaling.at).count() < count
        };
        self.scalings = self.scalings.iter().filter(is_kept).copied().collect();
        let newest = self.restarts.last().map(|restart| restart.decided);
        self.restarts.drain(..self.restarts.len().saturating_sub(count.max(1)));
        self.restarts.retain(|restart| now.since(restart.decided) <= age || Some(restart.decided) == newest);
    }

    /// When the rescale that the job has yet to begin was decided.
    pub(crate) fn awaited(&self, job: &Collected) -> Option<Time> {
        self.restarts.last().map(|restart| restart.decided).filter(|decided| job.running_since < *decided)
    }

    /// The downtime that the next rescale is taken to cost, in whole seconds.
    pub(crate) fn restart_seconds(&self, settings: &Settings) -> f64 {
        let longest = self.restarts.iter().filter_map(|restart| restart.took).max();
        match longest.filter(|_| settings.get(&options::RESTART_TRACKING)) {
            Some(took) => took.as_secs_f64().floor().min(settings.seconds(&options::RESTART_TIME_LIMIT)),
            None => settings.seconds(&options::RESTART_TIME),
        }
    }

    /// The share of linear growth that fits the vertex's past capacities best, by least squares.
    pub(crate) fn efficiency(&self, settings: &Settings, vertex: VertexId) -> f64 {
        let past = self.of(vertex);
        let is_wanted = settings.get(&options::OBSERVED_SCALABILITY)
            && past.clone().count() >= settings.get(&options::SCALABILITY_OBSERVATIONS);
        let Some(smallest) = past.clone().rev().min_by_key(|scaling| scaling.from).filter(|_| is_wanted) else {
            return 1.0;
        };
        let per_subtask = smallest.capacity / f64::from(smallest.from);
        let seen: f64 = past.clone().map(|scaling| f64::from(scaling.from) * scaling.capacity).sum();
        let linear: f64 = past.map(|scaling| f64::from(scaling.from).powi(2) * per_subtask).sum();
        // `min` turns an unknown share into 1.
        let share = (seen / linear).min(1.0).max(settings.get(&options::SCALABILITY_FLOOR));
        (share * 100.0 - 1e-9).ceil() / 100.0
    }
}
