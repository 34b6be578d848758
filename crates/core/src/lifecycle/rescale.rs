//! Changes of parallelism that a running job or a session cluster takes without a redeployment.
//!
//! The new spec is recorded first, with an intent that stays until the cluster is seen to match.

use std::time::Duration;

use drey_api::config::StringMap;
use drey_api::record::Stop;
use drey_api::status::JobState;
use drey_api::{FlinkVersion, JobId, options};
use drey_flink::keys;
use drey_flink::rest::{Command, Requirements, RestError, read};

use super::goal::{Cause, Goal, Keep};
use super::observed::Observed;
use super::placement::{Run, Scaling};
use super::reconciler::Reconciler;
use crate::diff::Comparable;
use crate::pass::{Flow, LATE_REQUEST_WINDOW};
use crate::progress::{Activity, Pace, Progress};
use crate::{ActionError, Component, Event, Reason};

/// A proxy, or a JobManager in a failover, refuses for a moment in the same way.
const REFUSAL_PATIENCE: Duration = Duration::from_secs(30);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn can_rescale(&self, run: &Run<Spec>, observed: &Observed, desired: &Spec) -> bool {
        let is_alive = match observed {
            Observed::Active(job) => job.state() != JobState::Cancelling,
            // A passing failure to answer is no reason to redeploy.
            Observed::Silent(_) | Observed::Serving => true,
            Observed::Broken(_) => !self.ledger.has_job(),
            _ => false,
        };
        let is_undisturbed = self.ledger.stop_request().is_none() && !self.ledger.uses_stable_spec();
        is_alive
            && is_undisturbed
            && match self.placement.scaling(run) {
                Scaling::TaskManagers => true,
                Scaling::RedeployOnly => false,
                Scaling::AdaptiveScheduler => {
                    // Only a new job graph knows the parallelism of a vertex with no override.
                    let new = self.placement.config(self.pass, desired).get(&keys::PARALLELISM_OVERRIDES);
                    run.version >= FlinkVersion::V1_18
                        && self.pass.options.get(&options::IN_PLACE_SCALING)
                        && run.config.get(&keys::PARALLELISM_OVERRIDES).keys().all(|vertex| new.contains_key(vertex))
                }
            }
    }

    pub(super) fn rescale(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<Option<Progress>> {
        if self.pass.memory.run.recheck_scale_at.is_some_and(|at| self.pass.timer_expired(at)) {
            self.pass.memory.run.recheck_scale_at = None;
            if self.placement.scaling(run) == Scaling::AdaptiveScheduler {
                self.ledger.set_rescaling(true);
            }
        }
        if !self.ledger.is_rescaling() {
            return Ok(None);
        }
        let message = if self.ledger.has_job() {
            "Changing the job's parallelism in place."
        } else {
            "Changing the number of TaskManagers."
        };
        let rescaling = |pace| Some(Activity::new(pace, Reason::Rescaling, message).into());
        // The run was worked out before this step recorded its new spec.
        if self.ledger.recorded() != Some(&run.spec) {
            return Ok(rescaling(Pace::GoOn));
        }
        let is_done = match (self.placement.scaling(run), observed) {
            (
                Scaling::TaskManagers,
                Observed::Active(_) | Observed::Serving | Observed::Silent(_) | Observed::Broken(_),
            ) => self.placement.own_mut().map_or(Ok(true), |cluster| cluster.scale_task_managers(self.pass, run))?,
            (_, Observed::Active(job)) => match self.set_bounds(run, job.jid)? {
                Some(is_done) => is_done,
                None if !self.pass.timer_expired(self.ledger.changed_at() + REFUSAL_PATIENCE) => false,
                None => return self.redeploy_to_rescale(run, observed).map(Some),
            },
            _ => return Ok(None),
        };
        if !is_done {
            return Ok(rescaling(Pace::Poll));
        }
        self.ledger.set_rescaling(false);
        self.pass.emit(Event::normal(Component::Job, Reason::Scaling, "In-place scaling triggered"));
        Ok(None)
    }

    /// Whether Flink has the wanted bounds. `None` if it turns them down.
    fn set_bounds(&mut self, run: &Run<Spec>, job: JobId) -> Flow<Option<bool>> {
        let current = match self.pass.flink(&run.endpoint, read::requirements(job))? {
            Err(RestError::Refused { status: 400 | 404, .. }) => return Ok(None),
            answer => answer?,
        };
        let requirements = with_overrides(current.clone(), &run.config.get(&keys::PARALLELISM_OVERRIDES));
        if requirements == current {
            return Ok(Some(true));
        }
        let effect = run.send(Command::Rescale { job, requirements });
        if matches!(self.pass.last_error(&effect), Some(ActionError::Unknown(_))) {
            // Flink offers no precondition.
            self.pass.memory.run.recheck_scale_at = Some(self.pass.now + LATE_REQUEST_WINDOW);
        }
        let is_refused = matches!(self.pass.last_error(&effect), Some(ActionError::Refused(_)));
        if is_refused && self.pass.keeps_failing(&effect) {
            return Ok(None);
        }
        self.pass.perform(effect);
        Ok(Some(false))
    }

    fn redeploy_to_rescale(&mut self, run: &Run<Spec>, observed: &Observed) -> Flow<Progress> {
        let is_saving = matches!(self.ledger.stop_request(), Some(Stop::Savepoint { .. }));
        let keep = self.desired_job().filter(|_| !is_saving).map_or(Keep::LastState, |job| Keep::of(job.upgrade_mode));
        self.stop(run, observed, Goal { cause: Cause::Resume, spec: run.spec.clone(), keep })
    }
}

fn with_overrides(mut requirements: Requirements, overrides: &StringMap) -> Requirements {
    for (vertex, required) in &mut requirements.0 {
        if let Some(parallelism) = overrides.get(vertex).and_then(|text| text.parse().ok()) {
            required.parallelism.upper_bound = parallelism;
            required.parallelism.lower_bound = required.parallelism.lower_bound.min(parallelism);
        }
    }
    requirements
}
