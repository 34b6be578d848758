//! Looks at a live job, and brings its status up to date.

use std::borrow::Cow;
use std::time::Duration;

use drey_api::JobId;
use drey_api::status::JobState;
use drey_flink::ha::HaMode;
use drey_flink::rest::{Endpoint, JobOverview, RestError, read};

use super::{Host, Job, Reach, Run};
use crate::facts::Halt;
use crate::pass::{Flow, Need, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event};

/// How long a JobManager that is up may stay silent, or not list its job, before that is an error.
pub(super) const PATIENCE: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) enum Sight {
    /// Flink lists the job, and it has not ended.
    Active(JobOverview),
    /// It has ended, and where its state is has been recorded.
    Ended(Ending),
    /// It has ended, and Flink's word on its state cannot be trusted yet.
    Ending(Progress),
    /// The JobManager answers, and does not know the job.
    Unlisted(Progress),
    Silent(Progress),
    Broken(Trouble),
    Halted {
        reason: Halt,
        is_down: bool,
    },
    Gone,
}

#[derive(Debug)]
pub(super) enum Ending {
    /// By a cancel, or by a stop that Drey asked for. The job is still meant to run.
    Interrupted,
    Finished,
    Failed(Trouble),
}

pub(crate) fn unreachable(pass: &Pass<'_>, error: &RestError) -> Progress {
    let advice = "Check its log, and that the operator can reach its REST Service.";
    wait(pass, "JobManagerUnreachable", format!("The JobManager is up, but {error}.").into(), advice)
}

fn wait(pass: &Pass<'_>, reason: &'static str, message: Cow<'static, str>, advice: &'static str) -> Progress {
    Activity::new(Pace::Poll, reason, message).overdue_at(pass.waiting_since(reason) + PATIENCE, advice).into()
}

/// The job with this id. Its absence from the list is confirmed if it `may_be_there`.
pub(super) fn find_job<H: Host>(
    pass: &Pass<'_>,
    endpoint: &Endpoint,
    id: Option<JobId>,
    may_be_there: bool,
) -> Result<Result<Option<JobOverview>, RestError>, Need> {
    // Early releases of the Java operator did not choose the id of an application's job.
    let is_ours = |job: &JobOverview| id.map_or(H::OWNS_CLUSTER, |id| id == job.jid);
    let found = pass.flink(endpoint, read::jobs())?.map(|listed| listed.jobs.into_iter().find(is_ours));
    Ok(match (found, id) {
        (Ok(None), Some(id)) if may_be_there => confirm_absence(pass, endpoint, id)?.map(|()| None),
        (found, _) => found,
    })
}

/// Flink leaves a job out of its list if the job's JobMaster fails to answer, so only its reply
/// about that one job shows that there is none.
pub(crate) fn confirm_absence(pass: &Pass<'_>, endpoint: &Endpoint, job: JobId) -> Result<Result<(), RestError>, Need> {
    Ok(match pass.flink(endpoint, read::job(job))? {
        Err(error) if error.is_unknown_job() => Ok(()),
        Err(error) => Err(error),
        Ok(_) => Err(RestError::Malformed("its list of jobs leaves out a job that it has".into())),
    })
}

impl Sight {
    pub(super) fn running(&self) -> Option<&JobOverview> {
        match self {
            Self::Active(job) if job.state() == JobState::Running => Some(job),
            _ => None,
        }
    }
}

impl<H: Host> Job<'_, '_, H> {
    pub(super) fn observe(&mut self, run: &Run<H::Spec>, reach: Reach) -> Flow<Sight> {
        // An end is final. A JobManager that comes later has nothing to add.
        if self.ledger.job().has_ended() {
            return Ok(Sight::Ended(self.recorded_ending()));
        }
        let sight = match reach {
            Reach::Up => self.ask_for_job(run)?,
            Reach::Starting(activity) => Sight::Silent(activity.into()),
            Reach::Broken(trouble) => Sight::Broken(trouble),
            Reach::Halted { reason, is_down } => Sight::Halted { reason, is_down },
            Reach::Gone => Sight::Gone,
        };
        if !matches!(sight, Sight::Active(_) | Sight::Ended(_) | Sight::Ending(_)) {
            self.ledger.status.job_status.state = Some(JobState::Reconciling);
        }
        if matches!(sight, Sight::Silent(_) | Sight::Unlisted(_)) {
            self.record_checkpoint_at_failover(run)?;
        }
        if self.ledger.job().start_time.is_none() {
            self.watch_for_task_managers()?;
            if matches!(sight, Sight::Silent(_) | Sight::Unlisted(_) | Sight::Broken(_))
                && let Some(failure) = self.missed_failure(run, &sight)?
            {
                return Ok(self.record_failed_start(failure));
            }
        }
        Ok(sight)
    }

    fn ask_for_job(&mut self, run: &Run<H::Spec>) -> Flow<Sight> {
        // An application's job is absent until `main` gets to it, and Flink logs each question about it as an error.
        let may_be_there = !H::OWNS_CLUSTER || self.ledger.job().start_time.is_some();
        let answer = find_job::<H>(self.pass, &run.endpoint, self.job_id(), may_be_there)?;
        self.host.heard(answer.is_ok());
        let silent_since = self.pass.memory.silent_since.unwrap_or(self.pass.now);
        self.pass.memory.silent_since = answer.is_err().then_some(silent_since);
        let found = match answer {
            Ok(found) => found,
            Err(error) => return Ok(Sight::Silent(unreachable(self.pass, &error))),
        };
        if found.is_none() && self.host.has_former_job_manager(self.pass)? {
            let message =
                "The session cluster's new JobManager does not list the job, and the old one may still run it.";
            let advice = "If the old pod's node is lost for good, delete the node, or force-delete the pod.";
            return Ok(Sight::Silent(wait(self.pass, "Terminating", message.into(), advice)));
        }
        let Some(job) = found else {
            let advice = "Job Not Found: its `main` may hang, or the job ended under an earlier JobManager. See \
                          `kubectl logs`, also with `--previous`. Then edit the spec, or change `restartNonce`.";
            return Ok(Sight::Unlisted(wait(
                self.pass,
                "Missing",
                "The JobManager does not list the job.".into(),
                advice,
            )));
        };
        if job.state().is_terminal() {
            return self.record_end(run, &job);
        }
        // Flink may have run it again after an end that was seen and never recorded.
        self.pass.memory.end_seen = None;
        self.note(run, &job);
        if job.state() == JobState::Running {
            if self.ledger.stop_intent().is_none() {
                self.ledger.set_known_checkpoint(None);
            }
            self.ledger.mark_stable();
        }
        Ok(Sight::Active(job))
    }

    /// Copies what Flink says into the status. The start time stays unset until the job is seen
    /// with tasks, since only then can it have had state.
    pub(super) fn note(&mut self, run: &Run<H::Spec>, job: &JobOverview) {
        let status = &mut self.ledger.status.job_status;
        status.job_id = Some(job.jid);
        status.job_name = Some(job.name.chars().take(1024).collect());
        if !job.is_stub() {
            let earlier = status.start_time.replace(job.start_time.to_string());
            let was_rerun = earlier.is_some() && earlier != status.start_time;
            if was_rerun && !HaMode::of(&run.config).is_on() {
                let message = "The JobManager restarted without high availability, so Flink ran the job again from \
                               the state that it was deployed with. Set `high-availability.type` to prevent this.";
                self.pass.emit(Event::warning(Component::Job, "JobRerun", message));
            }
        }
        self.set_job_state(job.state());
    }

    pub(super) fn set_job_state(&mut self, state: JobState) {
        let status = &mut self.ledger.status.job_status;
        let earlier = status.state.replace(state);
        if earlier == Some(state) {
            return;
        }
        status.update_time = Some(self.pass.now.millis().to_string());
        self.pass.memory.cluster_info_read = None;
        let message = match earlier {
            Some(earlier) => format!("Job status changed from {earlier} to {state}"),
            None => format!("Job status changed to {state}"),
        };
        self.pass.emit(Event::normal(Component::Job, "JobStatusChanged", message));
    }
}
