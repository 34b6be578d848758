//! A model of the autoscaler's turns. What they decide is scripted, and where that is kept is real.

use drey_autoscaler::Overrides;
use drey_core::Assignment;

use crate::flink::VERTEX;
use crate::simulation::Simulation;
use crate::user::ADAPTIVE;

#[derive(Default)]
pub(crate) struct Autoscaler {
    /// The parallelism that the next turn on a running job decides on.
    pub(crate) need: Option<u32>,
    /// In the ConfigMap.
    pub(crate) stored: Option<Overrides>,
    /// The last decision, unless it was lost before the job had it.
    pub(crate) decided: Option<u32>,
}

impl Simulation {
    pub(crate) fn autoscale(&mut self, assignment: &Assignment) {
        let Autoscaler { need, stored, decided } = &mut self.autoscaler;
        let stored = stored.get_or_insert_with(|| assignment.deployed.clone());
        if let Some(parallelism) = need.take_if(|_| assignment.job.is_some()) {
            stored.parallelism.insert(VERTEX.parse().expect("it is an id"), parallelism);
            *decided = Some(parallelism);
            // The adaptive scheduler takes it in place.
            self.oracle.jobs[0].needs_restart |= !self.traits.has(ADAPTIVE);
        }
        if self.operator.overrides.replace(stored.clone()).as_ref() != Some(stored) {
            self.operator.wake_all(self.now);
        }
    }

    pub(crate) fn reset_autoscaler(&mut self) {
        self.autoscaler = Autoscaler { stored: Some(Overrides::default()), ..Autoscaler::default() };
        self.operator.overrides = Some(Overrides::default());
        self.oracle.jobs[0].needs_restart = true;
    }

    /// An operator that runs on writes it again, so this matters only to one that has died.
    pub(crate) fn lose_autoscaler_state(&mut self) {
        let is_recorded = self.recorded_parallelism() == self.autoscaler.decided;
        self.autoscaler.decided.take_if(|_| !is_recorded);
        self.autoscaler.stored = None;
        self.operator.crash(self.now);
    }

    /// Whether the record has what the autoscaler decided.
    pub(crate) fn has_decided_parallelism(&self) -> bool {
        self.autoscaler.decided.is_none_or(|decided| self.recorded_parallelism() == Some(decided))
    }

    fn recorded_parallelism(&self) -> Option<u32> {
        let record = self.job_status()?.reconciliation_status.last_reconciled_spec.as_ref()?;
        record.split_once(&format!("{VERTEX}:"))?.1.split('"').next()?.parse().ok()
    }
}
