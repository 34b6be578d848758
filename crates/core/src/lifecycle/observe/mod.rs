//! Observes a job or a session cluster that has been started, and brings its status up to date.

pub(super) mod end;
mod failed_start;
mod forgotten;
pub(super) mod known_checkpoint;
mod stored_end;

use std::borrow::Cow;
use std::time::Duration;

use drey_api::JobId;
use drey_api::status::JobState;
use drey_flink::ha::HaMode;
use drey_flink::rest::{Endpoint, JobOverview, RestError, read};

use super::observed::Observed;
use super::placement::{Placement, Reachability, Run};
use super::reconciler::Reconciler;
use crate::diff::Comparable;
use crate::pass::{Flow, Need, Pass};
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Event, Reason, rewind};

/// How long a JobManager that is up may stay silent, or not list its job, before that is an error.
const PATIENCE: Duration = Duration::from_mins(1);

/// `None` if the JobManager is up, so that only it can tell.
fn without_asking(reachability: Reachability) -> Option<Observed> {
    match reachability {
        Reachability::Up => None,
        Reachability::Starting(activity) => Some(Observed::Silent(activity.into())),
        Reachability::Broken(trouble) => Some(Observed::Broken(trouble)),
        Reachability::Halted { reason, is_down } => Some(Observed::Halted { reason, is_down }),
        Reachability::Gone => Some(Observed::Gone),
    }
}

fn unreachable(pass: &Pass<'_>, error: &RestError) -> Progress {
    let advice = "Check its log, and that the operator can reach its REST Service.";
    wait(pass, Reason::JobManagerUnreachable, format!("The JobManager is up, but {error}.").into(), advice)
}

fn unlisted(pass: &Pass<'_>) -> Progress {
    let Some(failure) = &pass.memory.run.logged_failure else {
        let advice = "Job Not Found: its `main` may hang, or the job ended under an earlier JobManager. See \
                      `kubectl logs`, also with `--previous`. Then edit the spec, or change `restartNonce`.";
        return wait(pass, Reason::Missing, "The JobManager does not list the job.".into(), advice);
    };
    let message = format!(
        "The JobManager does not list the job. An earlier one has logged that it failed: {}.",
        failure.trim_end_matches('.')
    );
    wait(pass, Reason::Missing, message.into(), "Job Not Found: fix that cause, and then change `restartNonce`.")
}

pub(crate) fn waiting_for_former_job_manager(pass: &Pass<'_>) -> Progress {
    let message = "The session cluster's old JobManager has not ended yet, and may still run the job.";
    let advice = "If the old pod's node is lost for good, delete the node, or force-delete the pod.";
    wait(pass, Reason::Terminating, message.into(), advice)
}

fn wait(pass: &Pass<'_>, reason: Reason, message: Cow<'static, str>, advice: &'static str) -> Progress {
    Activity::new(Pace::Poll, reason, message).overdue_at(pass.waiting_since(reason) + PATIENCE, advice).into()
}

/// Flink leaves a job out of its list if the job's JobMaster fails to answer, so only its reply
/// about that one job shows that there is none.
pub(crate) fn knows_job(pass: &Pass<'_>, endpoint: &Endpoint, job: JobId) -> Result<Result<bool, RestError>, Need> {
    Ok(match pass.flink(endpoint, read::job(job))? {
        Err(error) if error.is_unknown_job() => Ok(false),
        reply => reply.map(|_| true),
    })
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn observe(&mut self, run: &Run<Spec>, reachability: Reachability) -> Flow<Observed> {
        if !self.ledger.has_job() {
            return self.observe_session_cluster(run, reachability);
        }
        // An end is final. A JobManager that comes later has nothing to add.
        if self.ledger.job().has_ended() {
            return Ok(Observed::Ended(self.recorded_end()));
        }
        let observed = without_asking(reachability).map_or_else(|| self.ask_for_job(run), Ok)?;
        if !matches!(observed, Observed::Active(_) | Observed::Ended(_) | Observed::Ending(_)) {
            self.ledger.set_job_state(JobState::Reconciling);
        }
        if matches!(observed, Observed::Silent(_) | Observed::Unlisted(_)) {
            self.record_checkpoint_at_failover(run)?;
        }
        if self.ledger.job().start_time.is_none() {
            self.watch_for_task_managers()?;
            if matches!(observed, Observed::Silent(_) | Observed::Unlisted(_) | Observed::Broken(_))
                && let Some(failure) = self.missed_failure(run, &observed)?
            {
                return Ok(self.record_failed_start(failure));
            }
        }
        Ok(observed)
    }

    fn observe_session_cluster(&mut self, run: &Run<Spec>, reachability: Reachability) -> Flow<Observed> {
        let observed = without_asking(reachability).map_or_else(|| self.ask_session_cluster(run), Ok)?;
        let silent_since = self.pass.memory.run.silent_since.unwrap_or(self.pass.now);
        self.pass.memory.run.silent_since = (!matches!(observed, Observed::Serving)).then_some(silent_since);
        Ok(observed)
    }

    fn ask_session_cluster(&mut self, run: &Run<Spec>) -> Flow<Observed> {
        let answer = self.pass.flink(&run.endpoint, read::cluster_overview())?;
        let cluster = self.placement.own_mut().expect("only a cluster of its own runs with no job");
        cluster.note_reply(answer.is_ok());
        if let Err(error) = answer {
            return Ok(Observed::Silent(unreachable(self.pass, &error)));
        }
        self.ledger.mark_stable();
        cluster.refresh_cluster_info(self.pass, run, None)?;
        Ok(Observed::Serving)
    }

    /// The job in Flink's list. If the job `may_be_there`, its absence from the list is confirmed.
    fn find_job(
        &self,
        endpoint: &Endpoint,
        may_be_there: bool,
    ) -> Result<Result<Option<JobOverview>, RestError>, Need> {
        // Early releases of the Java operator did not choose the id of an application's job.
        let is_ours = |job: &JobOverview| self.job_id().map_or(self.placement.is_own(), |id| id == job.jid);
        let found = self.pass.flink(endpoint, read::jobs())?.map(|listed| listed.jobs.into_iter().find(is_ours));
        Ok(match (found, self.job_id()) {
            (Ok(None), Some(id)) if may_be_there => match knows_job(self.pass, endpoint, id)? {
                Ok(true) => Err(RestError::Malformed("its list of jobs leaves out a job that it has".into())),
                answer => answer.map(|_| None),
            },
            (found, _) => found,
        })
    }

    /// For a session job that its cluster does not list.
    pub(super) fn wait_for_former_job_manager(&self) -> Flow<Option<Progress>> {
        let Placement::Shared(cluster) = &self.placement else { return Ok(None) };
        Ok(cluster.has_former_job_manager(self.pass)?.then(|| waiting_for_former_job_manager(self.pass)))
    }

    fn ask_for_job(&mut self, run: &Run<Spec>) -> Flow<Observed> {
        // An application's job is absent until `main` gets to it, and Flink logs each question about it as an error.
        let may_be_there = !self.placement.is_own() || self.ledger.job().start_time.is_some();
        let answer = self.find_job(&run.endpoint, may_be_there)?;
        if let Some(cluster) = self.placement.own_mut() {
            cluster.note_reply(answer.is_ok());
        }
        let silent_since = self.pass.memory.run.silent_since.unwrap_or(self.pass.now);
        self.pass.memory.run.silent_since = answer.is_err().then_some(silent_since);
        let found = match answer {
            Ok(found) => found,
            Err(error) => return Ok(Observed::Silent(unreachable(self.pass, &error))),
        };
        let Some(job) = found else {
            if let Some(waiting) = self.wait_for_former_job_manager()? {
                return Ok(Observed::Silent(waiting));
            }
            return Ok(Observed::Unlisted(unlisted(self.pass)));
        };
        if job.state().is_terminal() {
            return self.record_end(run, &job);
        }
        // Flink may have run it again after an end that was seen and never recorded.
        (self.pass.memory.run.end_seen, self.pass.memory.run.logged_failure) = (None, None);
        self.note_job(run, &job);
        // A stop cannot be taken back, so a job that comes up after the request will not serve.
        if job.state() == JobState::Running && self.ledger.stop_request().is_none() {
            self.ledger.demote_known_checkpoint();
            self.ledger.mark_stable();
        }
        Ok(Observed::Active(job))
    }

    /// Copies what Flink says into the status. The start time stays unset until the job is seen
    /// with tasks, since only then can it have had state.
    fn note_job(&mut self, run: &Run<Spec>, job: &JobOverview) {
        self.ledger.set_job_id(Some(job.jid));
        self.ledger.set_job_name(job.name.chars().take(1024).collect());
        if !job.is_stub() {
            let was_rerun = self.ledger.job().started().is_some_and(|earlier| earlier.millis() != job.start_time);
            self.ledger.set_start_time(job.start_time);
            if was_rerun && !HaMode::of(&run.config).is_on() {
                self.ledger.mark_rewound(self.pass.metadata.generation);
                let message = rewind::in_words(&run.config, self.ledger);
                self.pass.emit(Event::warning(Component::Job, Reason::JobRerun, message));
            }
        }
        self.note_job_state(job.state());
    }

    fn note_job_state(&mut self, state: JobState) {
        let earlier = self.ledger.set_job_state(state);
        if earlier == Some(state) {
            return;
        }
        self.ledger.set_update_time(self.pass.now);
        self.pass.memory.run.cluster_info_read = None;
        let message = match earlier {
            Some(earlier) => format!("Job status changed from {earlier} to {state}"),
            None => format!("Job status changed to {state}"),
        };
        self.pass.emit(Event::normal(Component::Job, Reason::JobStatusChanged, message));
    }
}
