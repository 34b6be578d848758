//! A session cluster that has been started. It has no job of its own to observe or to stop: its jobs
//! keep their state as `session_jobs` describes. Its other states are those of the shared lifecycle.

use drey_api::options;
use drey_api::spec::{DeploymentSpec, DesiredState, Mode};
use drey_api::status::JobManagerState;
use drey_flink::ha::HaMode;
use drey_flink::rest::{Endpoint, read};

use super::config::config_at_launch;
use super::workload::Workload;
use super::{cluster_info, preflight, session_jobs};
use crate::diff::{Class, Comparable};
use crate::ledger::{Ledger, Next, Restore};
use crate::lifecycle::{self, Preflight, Reachability, restart, rollback};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Freshness, Reason};

struct Session<'p, 'a, 's> {
    pass: &'p mut Pass<'a>,
    workload: &'p mut Workload<'s>,
    ledger: &'p mut Ledger<DeploymentSpec>,
    desired: Option<&'a DeploymentSpec>,
}

/// `None` if the shared lifecycle goes on from here.
pub(super) fn reconcile<'a>(
    pass: &mut Pass<'a>,
    workload: &mut Workload<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    desired: Option<&'a DeploymentSpec>,
) -> Flow<Option<Progress>> {
    let Some(spec) = ledger.deployed() else { return Ok(None) };
    let (is_deleting, is_running) = (pass.metadata.is_deleting(), ledger.lifecycle().has_run());
    let mut session = Session { pass, workload, ledger, desired };
    if is_deleting && let Some(why) = session.deletion_blocker(&spec)? {
        session.workload.unpause(session.pass);
        session.pass.poll_soon();
        return Ok(Some(Progress::Stalled(Trouble::other(Reason::ClusterInUse, why).of(Component::Operator))));
    }
    Ok(match (is_running, is_deleting) {
        (false, _) => None,
        (true, true) => Some(session.replace(Next::Spec(spec))),
        (true, false) => Some(session.running(spec)?),
    })
}

impl Session<'_, '_, '_> {
    /// From `Running` to `Starting`.
    fn replace(&mut self, next: Next<DeploymentSpec>) -> Progress {
        let then = (self.pass.metadata.generation, DesiredState::Running);
        self.ledger.write_ahead(next, Restore::EMPTY, then, self.pass.now);
        self.pass.set_unsettled_since(self.pass.now);
        Activity::new(Pace::GoOn, Reason::Deploying, "The new spec is recorded.").into()
    }

    fn endpoint(&self, spec: &DeploymentSpec) -> Endpoint {
        let config = config_at_launch(self.pass, self.ledger, spec);
        Endpoint::new(&self.pass.metadata.namespace, &self.pass.metadata.name, &config)
    }

    fn running(&mut self, spec: DeploymentSpec) -> Flow<Progress> {
        let reachability = self.workload.reachability(self.pass, self.ledger)?;
        let progress = self.observe(&spec, &self.endpoint(&spec), &reachability)?;

        let silent_since = &mut self.pass.memory.run.silent_since;
        *silent_since = (progress != Progress::Ready).then_some(silent_since.unwrap_or(self.pass.now));

        if let Some(desired) = self.desired
            && let Some(diff) = self.ledger.edit_to(desired)
        {
            lifecycle::announce_change::<DeploymentSpec>(self.pass, &diff);
            return self.apply_edit(&spec, desired.clone(), diff.class(), &reachability);
        }
        // An edit that was undone lets the jobs start again.
        self.ledger.set_restart_notice(None);
        if rollback::target(self.pass, self.ledger).is_some_and(|stable| stable.flink_version == spec.flink_version) {
            self.pass.emit(rollback::event());
            return Ok(self.replace(Next::Stable));
        }
        let is_gone = matches!(reachability, Reachability::Gone | Reachability::Halted { .. });
        if is_gone && self.pass.options.get(&options::RECOVER_JOB_MANAGER) {
            return Ok(self.recover(spec));
        }
        self.workload.unpause(self.pass);
        if self.ledger.is_rescaling() {
            if !self.workload.scale_task_managers(self.pass, &spec)? {
                return Ok(Activity::new(Pace::Poll, Reason::Rescaling, "Changing the number of TaskManagers.").into());
            }
            self.ledger.set_rescaling(false);
        }
        Ok(match progress {
            Progress::Ready if self.ledger.uses_stable_spec() => Progress::Stalled(rollback::trouble()),
            other => other,
        })
    }

    fn recover(&mut self, spec: DeploymentSpec) -> Progress {
        if let Some(trouble) = restart::paused(self.pass, self.ledger, "The JobManager Deployment was deleted") {
            return Progress::Troubled(trouble);
        }
        restart::count(self.pass);
        if !HaMode::of(&config_at_launch(self.pass, self.ledger, &spec)).is_on() {
            let message = "The cluster is recreated. It had no high availability, so it has forgotten its jobs.";
            self.pass.emit(Event::warning(Component::Job, Reason::RecoverDeployment, message));
        }
        self.replace(self.ledger.same_release(spec))
    }

    fn apply_edit(
        &mut self,
        spec: &DeploymentSpec,
        desired: DeploymentSpec,
        class: Class,
        reachability: &Reachability,
    ) -> Flow<Progress> {
        let is_back_to_stable = self.ledger.uses_stable_spec() && spec.diff(&desired).is_empty();
        let scales = class == Class::Scale && self.workload.mode == Mode::Standalone && !self.ledger.uses_stable_spec();
        if is_back_to_stable || scales {
            self.ledger.record_in_place(desired, self.pass.now);
            self.ledger.set_rescaling(scales);
            return Ok(Activity::new(Pace::GoOn, Reason::Deploying, "The cluster takes the edit as it is.").into());
        }
        let has_answered = self.pass.memory.run.silent_since.is_none();
        if has_answered && let Some(objection) = preflight::objection(self.pass, spec, &desired, Preflight::Full)? {
            self.ledger.set_restart_notice(None);
            return Ok(objection);
        }
        if let Some(waiting) = session_jobs::stop(self.pass, self.ledger, (spec, &desired), reachability)? {
            // The jobs may be waiting for a cluster that is still paused.
            self.workload.unpause(self.pass);
            return Ok(waiting);
        }
        Ok(self.replace(Next::Spec(desired)))
    }

    fn observe(&mut self, spec: &DeploymentSpec, endpoint: &Endpoint, reachability: &Reachability) -> Flow<Progress> {
        Ok(match reachability {
            Reachability::Starting(activity) => activity.clone().into(),
            Reachability::Broken(trouble) => Progress::Troubled(trouble.clone()),
            Reachability::Halted { .. } | Reachability::Gone => Progress::Stalled(lifecycle::job_manager_missing()),
            Reachability::Up => {
                let answer = self.pass.flink(endpoint, read::cluster_overview())?;
                self.workload.note_reply(answer.is_ok());
                if let Err(error) = answer {
                    return Ok(lifecycle::unreachable(self.pass, &error));
                }
                self.ledger.mark_stable();
                cluster_info::refresh(self.pass, &mut self.workload.status.cluster_info, spec, endpoint, None)?;
                Progress::Ready
            }
        })
    }

    fn deletion_blocker(&mut self, spec: &DeploymentSpec) -> Flow<Option<String>> {
        // The cluster's jobs go by the JobManager's state, so it is kept up to date.
        let reachability = if self.ledger.lifecycle().has_run() {
            self.workload.reachability(self.pass, self.ledger)?
        } else {
            self.workload.set_state(JobManagerState::Missing);
            Reachability::Gone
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
        if !self.pass.options.get(&options::BLOCK_ON_UNMANAGED_JOBS) || !matches!(reachability, Reachability::Up) {
            return Ok(None);
        }
        let endpoint = self.endpoint(spec);
        let way_out = format!("or set `{}` to false", options::BLOCK_ON_UNMANAGED_JOBS.key());
        let listed = self.pass.flink(&endpoint, read::jobs())?;
        self.workload.note_reply(listed.is_ok());
        Ok(match listed {
            Err(error) => {
                Some(format!("The deletion waits to learn whether jobs run, but {error}. Fix that, {way_out}."))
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
