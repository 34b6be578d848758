//! A job's end that is in the status, and that this process did not record. Drey asks Flink before
//! it acts on one, for two reasons:
//!
//! - Somebody may have written it by hand, or restored an old status, while the job runs.
//! - The Java operator stores a job's last checkpoint as soon as it sees the end, when Flink may
//!   still serve statistics from before it, and corrects the path later. If Drey replaces it in
//!   between, the path may name a checkpoint that Flink has deleted.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::spec::{FlinkSpec, JobSpec};
use drey_api::status::JobState;
use drey_flink::rest::{Endpoint, JobOverview, RestError, read};
use drey_flink::{Role, ha};

use super::end::{keep_failure, statistics_are_final_at, waiting_for_statistics};
use crate::diff::Comparable;
use crate::ledger::SavedState;
use crate::lifecycle::placement::{HaState, Reachability};
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Event, Freshness, Reason};

const PATIENCE: Duration = Duration::from_mins(1);
/// Less than a JobManager needs to start. Without HA, one that starts runs an ended job again.
const PATIENCE_AT_A_RESTART: Duration = Duration::from_secs(5);

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// `None` once the stored end is right, or Flink cannot say.
    pub(crate) fn check_stored_end(&mut self, spec: &Spec) -> Flow<Option<Progress>> {
        if self.pass.memory.job.trusts_stored_end || !self.ledger.job_has_ended() {
            return Ok(None);
        }
        let progress = self.compare_with_flink(spec)?;
        // Only a later step can tell that a correction was stored.
        self.pass.memory.job.trusts_stored_end = progress.is_none();
        if progress.is_some() {
            keep_failure(self.pass, self.ledger);
        }
        Ok(progress)
    }

    fn compare_with_flink(&mut self, spec: &Spec) -> Flow<Option<Progress>> {
        let is_live = self.ledger.lifecycle().has_run();
        if self.ledger.lifecycle().stopped_for().is_some() || (!is_live && self.path_to_check().is_none()) {
            return Ok(None);
        }
        let config = self.placement.config_at_launch(self.pass, self.ledger, spec);
        let Some(patience) = self.patience(&config)? else { return self.compare_with_ha(&config) };
        let endpoint = self.placement.endpoint(self.pass, &config);
        let job = match self.find_job(&endpoint, true)? {
            Ok(Some(job)) => job,
            Ok(None) => return self.compare_with_ha(&config),
            Err(error) => {
                return self
                    .ask_again(&error, patience)
                    .map_or_else(|| self.compare_with_ha(&config), |it| Ok(Some(it)));
            }
        };
        if job.state().is_terminal() {
            return self.correct_stored_path(&endpoint, &config, &job, patience);
        }
        let is_wrong = is_live && !self.is_a_rerun(&config, &job);
        Ok(is_wrong.then(|| self.take_back_end(&format!("Flink says that it is {}", job.state()))))
    }

    /// For a Flink that cannot be asked. A real end has a stored stop request, or a path with the job's id.
    fn compare_with_ha(&mut self, config: &Config) -> Flow<Option<Progress>> {
        let has_run = self.ledger.lifecycle().has_run() && self.ledger.job().start_time.is_some();
        let Some(job) = self.job_id().filter(|_| has_run && self.ledger.stop_request().is_none()) else {
            return Ok(None);
        };
        let (id, short) = (job.to_string(), format!("savepoint-{:.6}-", job.to_string()));
        let is_unfounded = match self.ledger.stored_state() {
            SavedState::Empty => true,
            SavedState::At(path) => !path.contains(&id) && !path.contains(&short),
            SavedState::Unlocated => false,
        };
        let is_wrong = is_unfounded && self.ha_state(config)? == HaState::Checkpointed;
        Ok(is_wrong.then(|| self.take_back_end("its HA metadata holds a checkpoint")))
    }

    /// How long to wait for an answer. `None` if there is no JobManager to ask.
    fn patience(&mut self, config: &Config) -> Flow<Option<Duration>> {
        let Some(cluster) = self.own_cluster(Freshness::Cached)? else {
            let is_gone = !self.placement.may_exist()
                || matches!(self.placement.reachability(self.pass, self.ledger)?, Reachability::Gone);
            return Ok((!is_gone).then_some(PATIENCE));
        };
        let is_ready = cluster.pods_of(Role::JobManager).map(|pod| pod.ready).max();
        let is_remembered = ha::remembers_ended_jobs(config) && self.ledger.job().start_time.is_some();
        Ok(is_ready.map(|is_ready| if is_ready || is_remembered { PATIENCE } else { PATIENCE_AT_A_RESTART }))
    }

    /// A JobManager without HA has started the job again, from an older state than the stored one.
    fn is_a_rerun(&self, config: &Config, job: &JobOverview) -> bool {
        let is_another_start = self.ledger.job().started().is_some_and(|start| start.millis() != job.start_time);
        self.placement.is_own() && is_another_start && !ha::remembers_ended_jobs(config)
    }

    fn take_back_end(&mut self, evidence: &str) -> Progress {
        let stored = self.ledger.take_back_end();
        let message = format!(
            "The status said that the job is {}, but {evidence}. Drey goes by Flink.",
            stored.map_or("over", JobState::as_str),
        );
        self.pass.emit(Event::warning(Component::Job, Reason::StatusCorrected, &message));
        Activity::new(Pace::GoOn, Reason::StatusCorrected, message).into()
    }

    /// The stored path, unless it is the one that the user gave.
    fn path_to_check(&self) -> Option<String> {
        let SavedState::At(stored) = self.ledger.stored_state() else { return None };
        let given = self.ledger.recorded().and_then(FlinkSpec::job).and_then(JobSpec::initial_savepoint);
        (given != Some(stored.as_str())).then_some(stored)
    }

    fn correct_stored_path(
        &mut self,
        endpoint: &Endpoint,
        config: &Config,
        job: &JobOverview,
        patience: Duration,
    ) -> Flow<Option<Progress>> {
        let Some(stored) = self.path_to_check().filter(|_| !job.is_stub()) else { return Ok(None) };
        if !self.pass.timer_expired(statistics_are_final_at(self.ledger.job().updated().unwrap_or_default(), config)) {
            return Ok(Some(waiting_for_statistics(Pace::Watch)));
        }
        let successor = match self.pass.flink(endpoint, read::checkpoints(job.jid))? {
            Ok(statistics) => statistics.successor_of(&stored),
            Err(error) if error.is_checkpointing_off() => None,
            Err(error) => return Ok(self.ask_again(&error, patience)),
        };
        let Some(newest) = successor else { return Ok(None) };
        let message = format!("The job's last checkpoint is {newest}, and not {stored}.");
        self.ledger.store_state(&SavedState::At(newest));
        Ok(Some(Activity::new(Pace::GoOn, Reason::JobEnding, message).into()))
    }

    fn ask_again(&self, error: &RestError, patience: Duration) -> Option<Progress> {
        const REASON: Reason = Reason::CheckingLastCheckpoint;
        let message = format!("Asking the JobManager how the job ended, but {error}.");
        let has_time = self.pass.now < self.pass.waiting_since(REASON) + patience;
        has_time.then(|| Activity::new(Pace::Poll, REASON, message).into())
    }
}
