//! A session cluster, as the host of a job that does not own it.
//!
//! A submission cannot be taken back, and its `main` may hand the job to Flink at any later time.
//! So the job id stays the same until Flink has listed it, and Flink accepts each id once.

use std::time::Duration;

use drey_api::config::{Config, FileFormat};
use drey_api::spec::{DeploymentSpec, SessionJobSpec};
use drey_api::status::{ErrorType, JobManagerState, JobState};
use drey_api::{FlinkVersion, JobId, Metadata, Time, options};
use drey_flink::ha::HaMode;
use drey_flink::rest::{Endpoint, JobOverview, RestError, Submission, read};
use drey_flink::{Role, Scheduler, apply_job, keys, layered};

use super::SessionCluster;
use crate::facts::SubmissionState;
use crate::ledger::{Ledger, Restore, SavedState};
use crate::lifecycle::{Host, LastLaunch, Reachability, RestartNotice, Run, Scaling, SharedCluster, knows_job};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Effect, Event, Freshness, Reason};

const CLUSTER_PATIENCE: Duration = Duration::from_mins(1);
/// Kubernetes cuts a container's start time down to whole seconds.
const START_TIME_PRECISION: Duration = Duration::from_secs(1);
/// An evicted JobManager usually ends within this time. The pod of a lost node may stay for hours.
const OLD_LEADER_PATIENCE: Duration = Duration::from_secs(10);

pub(super) struct SessionHost<'a> {
    pub(super) cluster: SessionCluster<'a>,
}

/// The bits of a job id that come from the resource's name, by which a job that outlived its resource is recognised.
const NAME_BITS: u32 = 64;
/// The bits that come from the resource's name and uid, by which a job that outlived its status is recognised.
const RESOURCE_BITS: u32 = 96;

fn tag(pass: &Pass<'_>) -> JobId {
    JobId::derive(&[&pass.metadata.uid])
        .with_tag(JobId::derive(&[&pass.metadata.namespace, &pass.metadata.name]), NAME_BITS)
}

pub(super) fn is_of_this_resource(pass: &Pass<'_>, job: &JobOverview) -> bool {
    job.jid.has_tag(tag(pass), RESOURCE_BITS)
}

/// Whether the job runs, and is of this resource or of an earlier one of its name.
pub(super) fn runs_under_this_name(pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>, job: &JobOverview) -> bool {
    // The Java operator's ids have no tag, and it names a job after its resource.
    let is_namesake = ledger.is_first_deployment() && job.name == pass.metadata.name;
    !job.state().is_terminal() && (job.jid.has_tag(tag(pass), NAME_BITS) || is_namesake)
}

/// The id under which a submission may have reached Flink.
pub(super) fn submitted_id(ledger: &Ledger<SessionJobSpec>) -> Option<JobId> {
    let job = ledger.job();
    job.job_id.filter(|_| ledger.lifecycle().is_between_runs() && job.state == Some(JobState::Reconciling))
}

/// The latest time at which the submission that began at `submitted` can have been sent.
fn sent_by(pass: &Pass<'_>, submitted: Time) -> Time {
    pass.memory.job.submission_sent_by.filter(|it| *it > submitted).unwrap_or(pass.now)
}

impl SessionHost<'_> {
    fn cluster_state(&self, pass: &Pass<'_>) -> Reachability {
        let (name, state) = (&self.cluster.name, self.cluster.job_manager());
        let has_lost_its_jobs = match state {
            Some(JobManagerState::Ready | JobManagerState::DeployedNotReady) => false,
            // The JobManager's pod may only have failed a probe.
            Some(JobManagerState::Deploying) => self.cluster.is_deleting(),
            // Without HA, a cluster that starts again has no jobs.
            _ => self.cluster.is_deleting() || !HaMode::of(&self.cluster.config).is_on(),
        };
        match state {
            _ if pass.metadata.is_deleting() && (self.cluster.resource.is_none() || has_lost_its_jobs) => {
                Reachability::Gone
            }
            _ if self.cluster.resource.is_none() => {
                let message = format!(
                    "The session cluster {name} does not exist. Create that FlinkDeployment in this namespace."
                );
                Reachability::Broken(
                    Trouble::new(ErrorType::MissingJobManager, Reason::Missing, message).of(Component::Job),
                )
            }
            Some(JobManagerState::Ready) if !self.cluster.is_restarting() => Reachability::Up,
            _ => {
                let waiting = Activity::new(
                    Pace::Watch,
                    Reason::ClusterNotReady,
                    format!("The session cluster {name} is not ready."),
                );
                Reachability::Starting(waiting.overdue_at(
                    pass.waiting_since(Reason::ClusterNotReady) + CLUSTER_PATIENCE,
                    "Its own status says why.",
                ))
            }
        }
    }

    /// For a deletion: whether the cluster has gone, and its jobs with it.
    pub(super) fn is_gone(&self, pass: &Pass<'_>) -> bool {
        matches!(self.cluster_state(pass), Reachability::Gone)
    }

    /// The cluster's jobs, or why they cannot be had.
    pub(super) fn jobs(&self, pass: &Pass<'_>) -> Flow<Result<Vec<JobOverview>, Progress>> {
        Ok(match self.cluster_state(pass) {
            Reachability::Up => Ok(pass.flink(&self.cluster.endpoint(pass), read::jobs())??.jobs),
            Reachability::Gone | Reachability::Halted { .. } => Ok(Vec::new()),
            Reachability::Starting(activity) => Err(activity.into()),
            Reachability::Broken(trouble) => Err(Progress::Troubled(trouble)),
        })
    }

    /// From Flink 2.3 on, a submission that fails inside Flink leaves an application with no job, and
    /// Flink refuses that id for an hour.
    fn is_used_up(&self, pass: &Pass<'_>, id: JobId) -> Flow<bool> {
        if self.cluster.version() < FlinkVersion::V2_3 || !matches!(self.cluster_state(pass), Reachability::Up) {
            return Ok(false);
        }
        match pass.flink(&self.cluster.endpoint(pass), read::application(id))? {
            Err(RestError::Refused { status: 404, .. }) => Ok(false),
            application => Ok(application?.failed_with_no_job()),
        }
    }

    /// Whether the JobManager that answers now is the one that has had the job, or its submission, since `time`.
    fn has_been_up_since(&self, pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>, time: Time) -> Flow<bool> {
        // A new leader lists its predecessor's jobs with a later start time, or with no tasks.
        let shows_its_lead = |job: &JobOverview| !job.is_stub() && job.start_time < time.millis();
        if ledger.was_submitted_beside_old_leader() && !self.jobs(pass)?.unwrap_or_default().iter().any(shows_its_lead)
        {
            return Ok(false);
        }
        let cluster = pass.cluster(&self.cluster.name, self.cluster.spec.mode(), Freshness::Fresh)?;
        let mut starts = cluster.pods_of(Role::JobManager).map(|pod| pod.started_at).peekable();
        Ok(starts.peek().is_some()
            && starts.all(|start| start.is_some_and(|start| start + START_TIME_PRECISION <= time)))
    }

    /// Whether the JobManager may have restarted since the first submission, and have forgotten it. HA
    /// rules that out only within one launch of the cluster.
    fn may_have_restarted(&self, pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>) -> Flow<bool> {
        let has_ha = HaMode::of(&self.cluster.config).is_on();
        let first = ledger.first_submission().filter(|first| !has_ha || self.cluster.changed_at > *first);
        first.map_or(Ok(false), |first| Ok(!self.has_been_up_since(pass, ledger, first)?))
    }

    /// Whether every submission is over, and the JobManager that took the first would still list its job.
    pub(super) fn would_list_submission(&self, pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>) -> Flow<bool> {
        let Some((first, last)) = ledger.first_submission().zip(ledger.last_submission()) else { return Ok(false) };
        let config = &self.cluster.config;
        let expiry = if self.cluster.version() >= FlinkVersion::V2_3 {
            config.get(&keys::ENDED_APPLICATION_EXPIRY)
        } else {
            Duration::from_secs(config.get(&keys::ENDED_JOB_EXPIRY_SECONDS).try_into().unwrap_or_default())
        };
        Ok(pass.now.since(first) < expiry
            && !self.may_still_submit(pass, last)?
            && self.has_been_up_since(pass, ledger, first)?)
    }

    /// Whether Drey could not tell afterwards if a JobManager was up before a submission made now.
    fn has_only_just_started(&self, pass: &Pass<'_>) -> Flow<bool> {
        let cluster = pass.cluster(&self.cluster.name, self.cluster.spec.mode(), Freshness::Cached)?;
        let mut starts = cluster.pods_of(Role::JobManager).filter_map(|pod| pod.started_at);
        Ok(starts.any(|start| (start..start + START_TIME_PRECISION).contains(&pass.now)))
    }

    /// Whether a JobManager exists that may have taken the submission, and may still run its `main`. The jar's
    /// download comes first, so that JobManager may have started after the submission began.
    fn may_still_submit(&self, pass: &Pass<'_>, submitted: Time) -> Flow<bool> {
        let cluster = pass.cluster(&self.cluster.name, self.cluster.spec.mode(), Freshness::Fresh)?;
        let sent_by = sent_by(pass, submitted);
        let is_old_enough = cluster.pods_of(Role::JobManager).any(|pod| pod.started_at.is_some_and(|it| it <= sent_by));
        Ok(is_old_enough && pass.now < submitted + options::submission_timeout(&pass.options))
    }

    /// Whether the job that was submitted may have run, on a cluster that could no longer say so.
    fn may_have_forgotten(
        &self,
        pass: &Pass<'_>,
        ledger: &Ledger<SessionJobSpec>,
        submitted: Option<Time>,
    ) -> Flow<bool> {
        Ok(match (submitted, self.cluster_state(pass)) {
            (Some(_), Reachability::Gone) => true,
            (Some(submitted), Reachability::Up) => {
                self.may_have_restarted(pass, ledger)? && !self.may_still_submit(pass, submitted)?
            }
            _ => false,
        })
    }

    fn submitting(pass: &Pass<'_>) -> Progress {
        if let Some(failures) = &pass.memory.retries.attempts {
            return Progress::Troubled(submission_failed(&failures.error));
        }
        Activity::new(Pace::Poll, Reason::Submitting, "Submitting the job.")
            .overdue_at(
                pass.readiness_deadline(),
                "Its `main` has not handed a job to Flink yet; see the JobManager's log.",
            )
            .into()
    }

    /// Notes how the last attempt went. `Some` while it is under way, or while a pause lasts.
    fn follow(pass: &mut Pass<'_>, ledger: &mut Ledger<SessionJobSpec>) -> Flow<Option<Progress>> {
        if let Some(id) = submitted_id(ledger) {
            match pass.submission(id)? {
                SubmissionState::UnderWay => return Ok(Some(Self::submitting(pass))),
                SubmissionState::Ended { result, began, earlier }
                    if pass.is_first_time(&format_args!("attempt {began}")) =>
                {
                    let error = result
                        .clone()
                        .err()
                        .unwrap_or_else(|| ActionError::Refused("its `main` submitted no job".into()));
                    if matches!(result, Err(ActionError::Refused(_))) && ledger.last_submission() == Some(*began) {
                        ledger.set_last_submission(*earlier);
                    }
                    pass.note_failed_attempt(error);
                }
                SubmissionState::Ended { .. } | SubmissionState::NoRecord => {}
            }
        }
        Ok((!pass.next_attempt_is_due()).then(|| Self::submitting(pass)))
    }
}

fn submission_failed(error: &ActionError) -> Trouble {
    Trouble::other(Reason::SubmissionFailed, format!("The job could not be submitted: {error}")).of(Component::Job)
}

impl Host<SessionJobSpec> for SessionHost<'_> {
    fn config(&self, _: &Pass<'_>, spec: &SessionJobSpec) -> Config {
        layered(self.cluster.config.clone(), &spec.flink_configuration)
    }

    fn config_at_launch(&self, pass: &Pass<'_>, _: &Ledger<SessionJobSpec>, spec: &SessionJobSpec) -> Config {
        self.config(pass, spec)
    }

    fn version(&self, _: &SessionJobSpec) -> FlinkVersion {
        self.cluster.version()
    }

    fn endpoint(&self, pass: &Pass<'_>, _: &Config) -> Endpoint {
        self.cluster.endpoint(pass)
    }

    fn deployment<'s>(&'s self, _: &'s Metadata, _: &'s SessionJobSpec) -> Option<(&'s Metadata, &'s DeploymentSpec)> {
        self.cluster.resource.map(|cluster| (&cluster.metadata, &self.cluster.spec))
    }

    fn scaling(&self, run: &Run<SessionJobSpec>) -> Scaling {
        if Scheduler::of(&run.config) == Scheduler::Adaptive {
            Scaling::AdaptiveScheduler
        } else {
            Scaling::RedeployOnly
        }
    }

    fn reachability(&mut self, pass: &mut Pass<'_>, _: &Ledger<SessionJobSpec>) -> Flow<Reachability> {
        Ok(self.cluster_state(pass))
    }

    fn has_first_job_manager(&self, pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>) -> Flow<bool> {
        self.has_been_up_since(pass, ledger, ledger.started_at())
    }

    fn may_exist(&self) -> bool {
        self.cluster.resource.is_some()
    }

    fn finds_unrecorded_run(&mut self, pass: &mut Pass<'_>, ledger: &Ledger<SessionJobSpec>) -> Flow<bool> {
        let Some(id) = submitted_id(ledger) else { return Ok(false) };
        let submission = pass.submission(id)?;
        if *submission != SubmissionState::UnderWay {
            pass.memory.job.submission_sent_by = ledger.last_submission().map(|submitted| sent_by(pass, submitted));
        }
        // A cluster with HA remembers the id of a job that has ended for longer than it lists the job.
        let is_duplicate = match submission {
            SubmissionState::Ended { result: Err(error), .. } => Submission::is_duplicate(&error.to_string()),
            _ => false,
        };
        let is_taken =
            is_duplicate && matches!(self.cluster_state(pass), Reachability::Up) && !self.is_used_up(pass, id)?;
        if is_taken || self.jobs(pass)?.is_ok_and(|jobs| jobs.iter().any(|job| job.jid == id)) {
            return Ok(true);
        }
        let in_doubt = match (submission, ledger.last_submission()) {
            (SubmissionState::UnderWay, _) => return Ok(false),
            (SubmissionState::Ended { result: Err(ActionError::Refused(_)), began, earlier }, Some(last))
                if last == *began =>
            {
                *earlier
            }
            (_, last) => last,
        };
        // Flink may have left the job out of its list, or have got it since. The pods are read after this,
        // so they show whether the JobManager that answered is the one that took the submission.
        let can_ask = in_doubt.is_some() && matches!(self.cluster_state(pass), Reachability::Up);
        if can_ask && knows_job(pass, &self.cluster.endpoint(pass), id)?? {
            return Ok(true);
        }
        self.may_have_forgotten(pass, ledger, in_doubt)
    }

    fn launch(
        &mut self,
        pass: &mut Pass<'_>,
        ledger: &mut Ledger<SessionJobSpec>,
        spec: &SessionJobSpec,
        restore: &Restore,
        _: i64,
    ) -> Flow<Option<Progress>> {
        let (job, path) = match (&spec.job, restore) {
            (Some(job), Restore::Direct(SavedState::Empty)) => (job, None),
            (Some(job), Restore::Direct(SavedState::At(path))) => (job, Some(path.as_str())),
            _ => return Ok(None),
        };
        let jobs = match self.jobs(pass)? {
            Ok(jobs) => jobs,
            Err(progress) => return Ok(Some(progress)),
        };
        if let Some(progress) = Self::follow(pass, ledger)? {
            return Ok(Some(progress));
        }
        // Flink refuses a second submission of one id only if it has not restarted since the first.
        if self.may_have_restarted(pass, ledger)? {
            return Ok(Some(Self::submitting(pass)));
        }
        if self.has_only_just_started(pass)? {
            let message = "The session cluster's JobManager has only just started.";
            return Ok(Some(Activity::new(Pace::Poll, Reason::ClusterNotReady, message).into()));
        }
        if let Some(survivor) = jobs.iter().find(|job| runs_under_this_name(pass, ledger, job)) {
            let message = format!(
                "Job {} of an earlier resource of this name still runs on the cluster. Stop it through Flink, with a \
                 savepoint if its state matters, and this one starts. To make it this resource's job, set `{}` to true.",
                survivor.jid,
                options::REBUILD_STATUS.key()
            );
            return Ok(Some(Progress::Troubled(Trouble::other(Reason::JobSurvives, message).of(Component::Job))));
        }

        // A leader that is about to end would take the submission, and leave no trace of what came of it.
        let may_reach_old_leader = HaMode::of(&self.cluster.config).is_on() && self.has_former_job_manager(pass)?;
        if may_reach_old_leader
            && !ledger.was_submitted_beside_old_leader()
            && !pass.timer_expired(pass.waiting_since(Reason::Terminating) + OLD_LEADER_PATIENCE)
        {
            let message = "Waiting for the session cluster's old JobManager to end.";
            return Ok(Some(Activity::new(Pace::Poll, Reason::Terminating, message).into()));
        }

        let new_id = |seed: &dyn std::fmt::Display| {
            JobId::derive(&[&pass.metadata.uid, seed]).with_tag(tag(pass), RESOURCE_BITS)
        };
        let (id, earlier) = match submitted_id(ledger) {
            Some(id) if self.is_used_up(pass, id)? => (new_id(&id), None),
            Some(id) => (id, ledger.last_submission()),
            None => (new_id(&ledger.changed_at()), ledger.last_submission()),
        };
        ledger.intend_submission(id, pass.now);
        if may_reach_old_leader {
            ledger.mark_submitted_beside_old_leader();
        }
        let mut config = self.config(pass, spec);
        apply_job(&mut config, &pass.metadata.name, job, FileFormat::of(self.cluster.version()));
        if let Some(headers) = pass.options.raw(options::ARTIFACT_HEADERS.key()) {
            config.put(&options::ARTIFACT_HEADERS, headers);
        }
        let submission = Box::new(Submission::new(id, job, &config, self.cluster.version(), path));
        pass.emit(Event::normal(Component::Job, Reason::Submit, "Starting deployment"));
        pass.perform(Effect::Submit { endpoint: self.cluster.endpoint(pass), submission, began: pass.now, earlier });
        Ok(Some(Self::submitting(pass)))
    }
}

impl SharedCluster<SessionJobSpec> for SessionHost<'_> {
    fn restart_notice(&self) -> Option<RestartNotice> {
        self.cluster.notice
    }

    fn has_former_job_manager(&self, pass: &Pass<'_>) -> Flow<bool> {
        let cluster = pass.cluster(&self.cluster.name, self.cluster.spec.mode(), Freshness::Fresh)?;
        Ok(cluster.pods_of(Role::JobManager).any(|pod| pod.terminating))
    }

    fn later_job(&self, pass: &Pass<'_>, ledger: &Ledger<SessionJobSpec>) -> Flow<Option<JobId>> {
        let is_later = |job: &JobOverview| {
            is_of_this_resource(pass, job)
                && Some(job.jid) != ledger.job().job_id
                && !job.is_stub()
                && job.start_time > ledger.started_at().millis()
        };
        Ok(self.jobs(pass)?.unwrap_or_default().into_iter().find(is_later).map(|job| job.jid))
    }

    fn last_launch(&mut self, pass: &mut Pass<'_>, ledger: &mut Ledger<SessionJobSpec>) -> Flow<LastLaunch> {
        if ledger.last_submission().is_none() {
            return Ok(LastLaunch::CameToNothing);
        }
        if let Err(progress) = self.jobs(pass)? {
            return Ok(LastLaunch::InDoubt(progress));
        }
        let waiting = Self::follow(pass, ledger)?;
        let timeout = options::submission_timeout(&pass.options);
        Ok(match ledger.first_submission().zip(ledger.last_submission()) {
            Some((_, last)) if !pass.timer_expired(last + timeout) => {
                LastLaunch::InDoubt(waiting.unwrap_or_else(|| Self::submitting(pass)))
            }
            // Drey assumes that the job has run, since only another submission could tell.
            Some((first, _)) if !self.has_been_up_since(pass, ledger, first)? => LastLaunch::MayHaveRun,
            _ => {
                ledger.set_last_submission(None);
                LastLaunch::CameToNothing
            }
        })
    }
}
