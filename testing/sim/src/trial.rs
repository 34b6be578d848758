//! Edits to a job, one at a time and with no faults, for testing a prediction of each.

use std::sync::Arc;
use std::time::Duration;

use drey_api::Time;
use drey_api::config::Defaults;
use drey_api::spec::{DesiredState, UpgradeMode};
use drey_api::status::JobState;
use drey_core::AnyResource;
use drey_core::driver::World;
use drey_core::history::History;
use fastrand::Rng;

use crate::calls::Luck;
use crate::faults::Incident;
use crate::flink::Snapshot;
use crate::simulation::Simulation;
use crate::user::{ADAPTIVE, AUTOSCALER, Edit, NO_PULL, REACTIVE, RESTART_FAILED, Traits, WARM};

/// Long enough for a rollback, or for a transition to be given up.
const SETTLING_TIME: Duration = Duration::from_secs(100);

pub struct Trial {
    simulation: Simulation,
    last_run: Option<Run>,
    state_before: Option<u64>,
}

#[derive(Clone, Debug)]
pub struct Run {
    number: u64,
    /// Its input has ended, and Flink has deleted its checkpoints.
    has_finished: bool,
    pub restored: Option<Snapshot>,
}

/// What followed an edit.
#[derive(Debug)]
pub struct Aftermath {
    pub edited_at: Time,
    /// The id of the newest state that the last run before the edit committed or began with. A run that
    /// has finished has none.
    pub state_before: Option<u64>,
    /// The operator's effects, in their own words, among the other lines of the trace.
    pub deeds: Vec<String>,
    pub new_run: Option<Run>,
}

impl Trial {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let mut traits = Traits::random(&mut rng, false);
        // Automatic restarts would look like an edit's doing.
        traits.options.retain(|option| ![RESTART_FAILED, NO_PULL].contains(option));
        // Nobody can foresee whether a pull will fail.
        traits.options.push(NO_PULL);
        let simulation = Simulation::new(traits, &[], Luck::default(), rng);
        let mut trial = Self::of(simulation);
        trial.simulation.undergo(Incident::Create);
        trial.play_out();
        trial
    }

    /// The job's resource before and after a random edit, which the operator has not seen yet.
    pub fn edit(&mut self) -> (AnyResource, AnyResource) {
        let preludes = [Incident::RequestSavepoint, Incident::JobFails, Incident::JobFinishes];
        if let Some(prelude) = preludes.get(self.simulation.rng.usize(..12)) {
            let is_running = self.simulation.live_jobs().any(|job| job.state == JobState::Running);
            self.simulation.undergo(*prelude);
            if let Some(run) = &mut self.last_run {
                run.has_finished |= is_running && *prelude == Incident::JobFinishes;
            }
            self.play_out();
        }
        let simulation = &mut self.simulation;
        self.state_before = self.last_run.as_ref().filter(|run| !run.has_finished).and_then(|run| {
            let committed =
                simulation.storage.files.values().filter(|it| it.run == run.number && it.kind != "SAVEPOINT");
            committed.chain(&run.restored).map(|snapshot| snapshot.id).max()
        });
        let stored = |simulation: &Simulation| simulation.job_resource().cloned().expect("a trial deletes nothing");
        let old = stored(simulation);
        let is_suspended = simulation.wish.essence.state == DesiredState::Suspended;
        // These are too rare among random edits for a short test.
        let edit = match simulation.rng.u8(..10) {
            ..5 if is_suspended => Edit::Resume,
            0 => Edit::Suspend,
            1 => Edit::Redeploy,
            2..5 if simulation.traits.has(ADAPTIVE) || simulation.traits.has(REACTIVE) => Edit::Rescale,
            _ => Edit::random(&mut simulation.rng),
        };
        simulation.undergo(Incident::Edit(edit));
        (old, stored(simulation))
    }

    /// An application that runs with the parallelism that the autoscaler has found, and its resource.
    pub fn autoscaled() -> (Self, AnyResource) {
        Self::after(
            Traits { options: vec![AUTOSCALER], ..Traits::default() },
            &[Incident::Create, Incident::LoadChanges],
        )
    }

    /// An application with HA and warm `last-state` upgrades, and its resource.
    pub fn warm() -> (Self, AnyResource) {
        let traits = Traits { options: vec![WARM], has_ha: true, mode: UpgradeMode::LastState, ..Traits::default() };
        Self::after(traits, &[Incident::Create])
    }

    fn after(traits: Traits, incidents: &[Incident]) -> (Self, AnyResource) {
        let simulation = Simulation::new(traits, &[], Luck::default(), Rng::with_seed(0));
        let mut trial = Self::of(simulation);
        for incident in incidents {
            trial.simulation.undergo(*incident);
            trial.play_out();
        }
        let resource = trial.simulation.job_resource().cloned().expect("a trial deletes nothing");
        (trial, resource)
    }

    fn of(mut simulation: Simulation) -> Self {
        simulation.history = Some(History::default());
        Self { simulation, last_run: None, state_before: None }
    }

    /// What the operator would have recorded of the job's runs.
    pub fn history(&self) -> History {
        self.simulation.history.clone().unwrap_or_default()
    }

    /// For long enough that the operator notices.
    pub fn silence_flink(&mut self) {
        self.simulation.weather.flink_is_silent = true;
        self.play_out();
    }

    pub fn defaults(&self) -> Arc<Defaults> {
        self.simulation.defaults.clone()
    }

    /// The operator takes no step while this is read.
    pub fn world(&mut self) -> &mut (impl World + Send + use<>) {
        &mut self.simulation
    }

    pub fn play_out(&mut self) -> Aftermath {
        let simulation = &mut self.simulation;
        let edited_at = simulation.now;
        simulation.trace = Some(Vec::new());
        simulation.stir();
        simulation.run_until(edited_at + SETTLING_TIME);
        let without_time = |line: String| Some(line.trim_start().split_once(' ')?.1.trim_start().to_owned());
        let deeds: Vec<_> = simulation.trace.take().into_iter().flatten().filter_map(without_time).collect();
        assert_eq!(simulation.oracle.violation(), None, "{deeds:#?}");

        let jobs = simulation.sites.iter().filter_map(|site| site.process()).flat_map(|process| &process.jobs);
        let newer = jobs.filter(|job| job.run > self.last_run.as_ref().map_or(0, |run| run.number));
        let new_run = newer.max_by_key(|job| job.run).map(|job| Run {
            number: job.run,
            has_finished: false,
            restored: job.restored.clone(),
        });
        self.last_run = new_run.clone().or(self.last_run.take());
        Aftermath { edited_at, state_before: self.state_before, deeds, new_run }
    }
}
