//! A session cluster. It has no state of its own. Its jobs keep theirs, as `session_jobs` describes.

use drey_api::options;
use drey_api::record::Restart;
use drey_api::spec::{DeploymentSpec, DesiredState, Mode};
use drey_api::status::JobManagerState;
use drey_flink::ha::HaMode;
use drey_flink::rest::{Endpoint, read};

use super::application::{config_of, scale_task_managers};
use super::ha::{HaStore, JobGraphs};
use super::workload::{self, Order, Workload};
use super::{cluster_info, preflight, session_jobs};
use crate::diff::{Class, Comparable};
use crate::job::{self, DELETION_BLOCKED, Preflight, Reach};
use crate::ledger::{Carry, Ledger, Next, Phase};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Freshness};

struct Session<'p, 'a, 's> {
    pass: &'p mut Pass<'a>,
    workload: &'p mut Workload<'s>,
    ledger: &'p mut Ledger<DeploymentSpec>,
    desired: Option<&'a DeploymentSpec>,
}

pub(super) fn decide<'a>(
    pass: &mut Pass<'a>,
    workload: &mut Workload<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    desired: Option<&'a DeploymentSpec>,
) -> Flow<Progress> {
    let mut session = Session { pass, workload, ledger, desired };
    match (session.ledger.deployed(), desired) {
        (spec, _) if session.pass.metadata.is_deleting() => session.delete(spec.as_ref()),
        (Some(spec), _) if session.ledger.phase() == Phase::Live => session.live(spec),
        (Some(spec), _) => session.stopped(&spec),
        (None, Some(spec)) => Ok(session.write_ahead(Next::Spec(spec.clone()))),
        (None, None) => Ok(Progress::Idle("Nothing is deployed.")),
    }
}

impl Session<'_, '_, '_> {
    fn write_ahead(&mut self, next: Next<DeploymentSpec>) -> Progress {
        let restart = Restart { generation: self.pass.metadata.generation, then: DesiredState::Running };
        self.ledger.write_ahead(next, &Carry::EMPTY, restart, self.pass.now);
        self.pass.set_unsettled_since(self.pass.now);
        Activity::new(Pace::GoOn, "Deploying", "The new spec is recorded.").into()
    }

    fn edit(&mut self) -> Option<(DeploymentSpec, Class)> {
        let diff = self.ledger.recorded()?.diff(self.desired?);
        if diff.is_empty() {
            return None;
        }
        job::announce_change::<DeploymentSpec>(self.pass, &diff);
        Some((self.desired?.clone(), diff.class()))
    }

    fn stopped(&mut self, spec: &DeploymentSpec) -> Flow<Progress> {
        if self.workload.finds_unrecorded_launch(self.pass, self.ledger)? {
            self.ledger.mark_deployed(self.pass.now);
            return Ok(Activity::new(Pace::GoOn, "Adopted", "The cluster was created already.").into());
        }
        if let Some((desired, _)) = self.edit() {
            return Ok(self.write_ahead(Next::Spec(desired)));
        }
        let launch_id = workload::launch_id(self.pass, self.ledger);
        if let Some(progress) = self.workload.vacate(self.pass, self.ledger, Order::JobManagerFirst, Some(launch_id))? {
            return Ok(progress);
        }
        HaStore::read(self.pass, &config_of(self.pass, spec))?.hand_over(self.pass, JobGraphs::Keep);
        self.workload.launch(self.pass, self.ledger, spec, None)
    }

    fn live(&mut self, spec: DeploymentSpec) -> Flow<Progress> {
        let config = config_of(self.pass, &spec);
        let endpoint = Endpoint::new(&self.pass.metadata.namespace, &self.pass.metadata.name, &config);
        let reach = self.workload.reach(self.pass, self.ledger)?;
        let progress = self.observe(&spec, &endpoint, &reach)?;

        let silent_since = self.pass.memory.silent_since.unwrap_or(self.pass.now);
        self.pass.memory.silent_since = (progress != Progress::Ready).then_some(silent_since);

        if let Some((desired, class)) = self.edit() {
            return self.apply_edit(&spec, desired, class, &reach);
        }
        session_jobs::withdraw_notice(self.ledger);
        if job::rollback_target(self.pass, self.ledger).is_some_and(|stable| stable.flink_version == spec.flink_version)
        {
            self.pass.emit(job::rollback_event());
            return Ok(self.write_ahead(Next::Stable));
        }
        if matches!(reach, Reach::Gone | Reach::Halted { .. }) && self.pass.options.get(&options::RECOVER_JOB_MANAGER) {
            if !HaMode::of(&config).is_on() {
                let message = "The cluster is recreated. It had no high availability, so it has forgotten its jobs.";
                self.pass.emit(Event::warning(Component::Job, "RecoverDeployment", message));
            }
            return Ok(self.write_ahead(if self.ledger.uses_stable_spec() { Next::Stable } else { Next::Spec(spec) }));
        }
        self.workload.release(self.pass);
        if self.ledger.intents().is_some_and(|intents| intents.rescale) {
            if !scale_task_managers(self.pass, self.workload, &spec)? {
                return Ok(Activity::new(Pace::Poll, "Rescaling", "Changing the number of TaskManagers.").into());
            }
            self.ledger.amend(|record| record.intents.rescale = false);
        }
        Ok(match progress {
            Progress::Ready if self.ledger.uses_stable_spec() => Progress::Stalled(job::rolled_back()),
            other => other,
        })
    }

    fn apply_edit(
        &mut self,
        spec: &DeploymentSpec,
        desired: DeploymentSpec,
        class: Class,
        reach: &Reach,
    ) -> Flow<Progress> {
        let is_back_to_stable = self.ledger.uses_stable_spec() && spec.diff(&desired).is_empty();
        let scales = class == Class::Scale && self.workload.mode == Mode::Standalone && !self.ledger.uses_stable_spec();
        if is_back_to_stable || scales {
            self.ledger.record_in_place(desired, self.pass.now);
            self.ledger.amend(|record| record.intents.rescale = scales);
            return Ok(Activity::new(Pace::GoOn, "Deploying", "The cluster takes the edit as it is.").into());
        }
        let has_answered = self.pass.memory.silent_since.is_none();
        if has_answered && let Some(objection) = preflight::objection(self.pass, spec, &desired, Preflight::Full)? {
            session_jobs::withdraw_notice(self.ledger);
            return Ok(objection);
        }
        if let Some(waiting) = session_jobs::stop(self.pass, self.ledger, (spec, &desired), reach)? {
            // The jobs may be waiting for a launch that is recorded and was never started.
            self.workload.release(self.pass);
            return Ok(waiting);
        }
        Ok(self.write_ahead(Next::Spec(desired)))
    }

    fn observe(&mut self, spec: &DeploymentSpec, endpoint: &Endpoint, reach: &Reach) -> Flow<Progress> {
        Ok(match reach {
            Reach::Starting(activity) => activity.clone().into(),
            Reach::Broken(trouble) => Progress::Troubled(trouble.clone()),
            Reach::Halted { .. } | Reach::Gone => Progress::Stalled(job::job_manager_missing()),
            Reach::Up => {
                let answer = self.pass.flink(endpoint, read::cluster_overview())?;
                self.workload.heard(answer.is_ok());
                if let Err(error) = answer {
                    return Ok(job::unreachable(self.pass, &error));
                }
                self.ledger.mark_stable();
                cluster_info::refresh(self.pass, &mut self.workload.status.cluster_info, spec, endpoint, None)?;
                Progress::Ready
            }
        })
    }

    fn delete(&mut self, spec: Option<&DeploymentSpec>) -> Flow<Progress> {
        let Some(spec) = spec else { return Ok(self.pass.release()) };
        if let Some(why) = self.deletion_blocker(spec)? {
            self.workload.release(self.pass);
            self.pass.look_again_soon();
            return Ok(Progress::Stalled(Trouble::other(DELETION_BLOCKED, why).of(Component::Operator)));
        }
        if self.ledger.phase() == Phase::Live {
            return Ok(self.write_ahead(Next::Spec(spec.clone())));
        }
        if let Some(progress) = self.workload.vacate(self.pass, self.ledger, Order::Together, None)? {
            return Ok(progress);
        }
        let config = config_of(self.pass, spec);
        if !self.ledger.is_first_deployment() && HaStore::read_remains(self.pass, &config)?.delete(self.pass) {
            return Ok(Activity::new(Pace::GoOn, "Terminating", "Clearing the HA metadata.").into());
        }
        Ok(self.pass.release())
    }

    fn deletion_blocker(&mut self, spec: &DeploymentSpec) -> Flow<Option<String>> {
        // Its jobs go by the state that this records.
        let reach = if self.ledger.phase() == Phase::Live {
            self.workload.reach(self.pass, self.ledger)?
        } else {
            self.workload.set_state(JobManagerState::Missing);
            Reach::Gone
        };
        if !self.pass.options.get(&options::BLOCK_ON_SESSION_JOBS) {
            return Ok(None);
        }
        // The cache may lag, and a label selector may hide jobs from it.
        for freshness in [Freshness::Cached, Freshness::Fresh] {
            let names: Vec<_> = self.pass.session_jobs(freshness)?.iter().map(|job| &*job.name).collect();
            if !names.is_empty() {
                let names = names.join(", ");
                return Ok(Some(format!("The deletion waits for the FlinkSessionJobs {names}. Delete them first.")));
            }
        }
        if !self.pass.options.get(&options::BLOCK_ON_UNMANAGED_JOBS) || !matches!(reach, Reach::Up) {
            return Ok(None);
        }
        let endpoint =
            Endpoint::new(&self.pass.metadata.namespace, &self.pass.metadata.name, &config_of(self.pass, spec));
        let way_out = format!("or set `{}` to false", options::BLOCK_ON_UNMANAGED_JOBS.key());
        let listed = self.pass.flink(&endpoint, read::jobs())?;
        self.workload.heard(listed.is_ok());
        Ok(match listed {
            Err(error) => {
                Some(format!("The deletion waits to learn whether jobs run, but {error}. Mend that, {way_out}."))
            }
            Ok(listed) => {
                let ids: Vec<_> = listed
                    .jobs
                    .iter()
                    .filter(|job| !job.state().is_terminal())
                    .map(|job| job.jid.to_string())
                    .collect();
                (!ids.is_empty())
                    .then(|| format!("The deletion waits for the jobs {}. Cancel them, {way_out}.", ids.join(", ")))
            }
        })
    }
}
