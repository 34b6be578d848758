//! The rules for starting a job: which id it gets, what it restores, and that it runs once.

use drey_api::status::{JobState, JobStatus};
use drey_api::{JobId, Time};
use drey_core::facts::Activity;
use drey_core::{Change, Target};

use super::history::Launch;
use super::lineage::Lineage;
use super::{Job, Rule};
use crate::flink::{Happening, Program, Snapshot};
use crate::kube::Pod;
use crate::user::IGNORE_UNKNOWN;

impl Job<'_> {
    pub(super) fn follow(&mut self, happening: &Happening) {
        let history = &mut *self.history;
        match happening {
            Happening::Started { program, run, restored, from_ha } => {
                self.check_start(program, *run, restored.as_ref(), from_ha.as_deref());
            }
            Happening::Committed(snapshot) => history.lineage.commit(snapshot),
            Happening::Saved(snapshot) => history.lineage.save(snapshot),
            Happening::CleanedUp if history.has_ended_by_itself() => history.cleaned_up_at = Some(self.now),
            Happening::CleanedUp => {}
            Happening::Ended { state, by_request, .. } => {
                history.has_finished_by_itself |= *state == JobState::Finished && !by_request;
                history.needs_restart |= !by_request;
                history.last_end = Some(*state);
                if !by_request || history.was_cancelled_from_outside {
                    history.ended_at = Some(self.now);
                }
                // Flink deletes the HA metadata of a job that ends just as its JobManager is stopped.
                if self.site.activity().is_none_or(|activity| matches!(activity, Activity::Halted { .. })) {
                    history.note_damage(self.now);
                }
            }
        }
    }

    /// Without HA, Flink runs an application's job in every JobManager pod. So a pod's replacement runs the job
    /// beside it while it terminates. Two pods that are both meant to stay are Drey's fault.
    pub(super) fn check_it_runs_once(&mut self) {
        let mut jobs = self.site.live_jobs().map(|job| job.program.id);
        let staying = self.site.pods.iter().filter(|pod| !pod.terminating && pod.process().is_some());
        let is_rerun = !self.traits.is_session_job()
            && self.site.processes().any(|process| !process.setup.has_ha)
            && staying.count() <= 1;
        let first = jobs.next();
        let second = jobs.find(|id| !(is_rerun && Some(*id) == first));
        self.require(second.is_none(), Rule::OneRun, || format!("{first:?} and {second:?} run at once"));
    }

    fn check_start(&mut self, program: &Program, run: u64, restored: Option<&Snapshot>, from_ha: Option<&str>) {
        let version = self.site.process().map(|process| process.setup.version.as_str());
        self.findings.has_run.insert(program.code.clone());
        self.require(from_ha.is_none() || from_ha == version, Rule::HaKeepsItsVersion, || {
            format!("{version:?} read the metadata of {from_ha:?}")
        });
        let Some(launch) = self.history.launch.as_mut().filter(|launch| launch.job == program.id) else {
            return self.require(false, Rule::OneRun, || {
                format!("job {} started although it is not the last launch", program.id)
            });
        };
        if std::mem::replace(&mut launch.has_started, true) {
            return self.check_failover(program, run, restored);
        }

        let Launch { at, generation, essence, .. } = launch.clone();
        self.require(program.code == essence.code.to_string(), Rule::HaRestore, || {
            format!("a stored job graph ran code {}, not {}", program.code, essence.code)
        });
        let passed_over = self.savepoint_to_pass_over().filter(|_| from_ha.is_some());
        self.check_restore(restored, passed_over.is_some());
        let history = &mut *self.history;
        history.lineage = Lineage::starting_from(run, restored);
        // That savepoint is still the newest state, until this run commits one.
        if let Some(savepoint) = &passed_over {
            history.lineage.save(savepoint);
        }
        history.resets_used_before = generation;
        history.used_redeploy = history.used_redeploy.max(essence.redeploy_nonce);
        (history.has_lost_its_ha_metadata, history.resumption) = (false, None);
        // An evicted pod may take its job with it long after the eviction, or the answer to the job's submission.
        let is_intact = self.site.pods.iter().all(|pod| !pod.terminating);
        let is_of_this_launch = |damaged_at: &Time| *damaged_at >= at || history.had_old_leader_at >= Some(at);
        history.damaged_at =
            if is_intact { history.damaged_at.filter(is_of_this_launch) } else { history.damaged_at.or(Some(at)) };
    }

    /// The user allows the operator to pass over a stop's savepoint that only its JobManager knew of.
    fn savepoint_to_pass_over(&self) -> Option<Snapshot> {
        let newest = self.history.lineage.newest().filter(|_| self.traits.has(IGNORE_UNKNOWN))?;
        self.storage.files.values().find(|it| it.kind == "SYNC_SAVEPOINT" && it.id == newest).cloned()
    }

    fn check_restore(&mut self, restored: Option<&Snapshot>, passes_over_a_savepoint: bool) {
        let (history, path) = (&*self.history, restored.and_then(|snapshot| snapshot.path.as_deref()));
        let newest = history.lineage.newest();
        // A reset may go to the spec's initial savepoint, if the operator never saw the job run.
        let is_reset = history.may_start_empty() && path.is_none_or(|path| history.user_named(path));
        let is_asked_for = is_reset || history.may_restore(path);
        let rule = if restored.is_some() { Rule::NoGoingBack } else { Rule::NoSilentReset };
        let holds = is_asked_for || passes_over_a_savepoint || history.lineage.is_continued_by(restored);
        self.require(holds, rule, || format!("the job started from {path:?}, and its newest state is {newest:?}"));
    }

    /// Flink starts the job again by itself. It goes back in time only if no HA metadata followed the job.
    fn check_failover(&mut self, program: &Program, run: u64, restored: Option<&Snapshot>) {
        let has_ha = self.site.process().is_some_and(|process| process.setup.has_ha);
        if has_ha && self.history.lineage.is_continued_by(restored) {
            return self.history.lineage.fail_over(run);
        }
        let was_followed = has_ha
            && program.takes_checkpoints
            && program.checkpoint_directory.is_some()
            && !self.history.has_lost_its_ha_metadata;
        self.require(!was_followed, Rule::NoGoingBack, || format!("a failover with HA went back to {restored:?}"));
        self.history.rewound_jobs.insert(program.id);
        self.history.lineage.fork(run, restored);
    }

    /// The operator lets `program` start.
    fn check_launch(&mut self, program: &Program) {
        let Some(stored_id) = self.status().map(|status| status.job_status.job_id) else { return };
        // Somebody else may have emptied the status since.
        let was_stored = stored_id.map_or(self.history.stored_ids.contains(&program.id), |id| id == program.id);
        self.require(was_stored, Rule::IdStoredFirst, || format!("job {} is started under {stored_id:?}", program.id));
        let in_ha = self.site.ha.jobs.get(&program.id).map(|job| job.checkpoint.is_some());
        let has_marker = program.restore.as_deref() == Some(JobStatus::LAST_STATE_MARKER);
        self.require(in_ha != Some(true) || has_marker, Rule::HaRestore, || {
            "a restore from HA metadata has no marker".into()
        });
        let is_new = self.findings.job_ids.insert(program.id);
        self.require(is_new || in_ha.is_some() || self.history.has_lost_its_ha_metadata, Rule::NewJobId, || {
            format!("job id {} is used again", program.id)
        });
        let finished_at = self.history.finished_at.take().filter(|_| !self.is_being_deleted());
        let is_rerun = finished_at.is_some_and(|at| self.history.requests.range(at + 1..).next().is_none());
        self.require(!is_rerun, Rule::FinishedStaysFinished, || "a job that finished is run again with no edit".into());

        // A session job's launch begins with its first submission, which Flink may never have got.
        let at = self
            .record()
            .and_then(|record| record.intents.first_submitted.or(record.intents.submitted))
            .unwrap_or(self.now);
        let history = &mut *self.history;
        let (generation, essence) = history.next_launch.clone();
        history.launch = Some(Launch { job: program.id, at, generation, essence, has_started: false });
        (history.has_finished_by_itself, history.needs_restart, history.is_drained) = (false, false, false);
    }

    /// A Deployment that was never paused is started by its first ConfigMap.
    pub(crate) fn check_unpaused_launch(&mut self) {
        let owner = self.site.deployment.as_ref().filter(|it| it.facts.activity == Activity::Active);
        let config = self.site.config.as_ref().filter(|(uid, _)| owner.is_some_and(|it| it.facts.uid == *uid));
        if let Some((uid, setup)) = config
            && let Some(program) = &setup.application
            && self.findings.unpaused_launches.insert(uid.clone())
        {
            self.check_launch(program);
        }
    }

    pub(crate) fn check_submission(&mut self, program: &Program) {
        if self.site.process().is_some_and(|process| process.jobs.iter().any(|job| job.program.id == program.id)) {
            // Flink refuses an id that it knows.
        } else if self.resource.is_none() {
            self.require(false, Rule::ReleaseLast, || "a job is submitted after its resource has gone".into());
        } else if self.findings.job_ids.contains(&program.id) {
            // With HA, Flink refuses it too, unless the HA metadata of a job that was never seen is destroyed.
            let has_run = self.history.launch.as_ref().is_some_and(|launch| launch.has_started);
            let has_ha = self.site.process().map_or(self.traits.has_ha, |process| process.setup.has_ha);
            self.require(has_ha || !has_run, Rule::UnknownState, || {
                format!("job {} is submitted again, and has run", program.id)
            });
        } else {
            self.check_launch(program);
        }
    }

    /// A gate opens only once nothing can run the last job: no task of it, and no JobManager that would start it again.
    pub(crate) fn check_opening(&mut self, program: &Program) {
        let site = self.site;
        let has_job_managers = site.ordinary_pods().next().is_some() || site.activity() == Some(Activity::Active);
        let has_stored_end = site.config.as_ref().is_some_and(|(_, setup)| {
            let has_result = |it: &Program| self.storage.result(&setup.result_store, it.id).is_some();
            setup.has_ha && site.ha.graphs.is_empty() && setup.application.as_ref().is_some_and(has_result)
        });
        // Without its files no JobManager starts, and one that runs knows of the end.
        let is_over =
            site.live_jobs().next().is_none() && (!has_job_managers || has_stored_end || site.config.is_none());
        self.require(is_over, Rule::OneRun, || "a gate opens while the last job can still run".into());
        self.check_launch(program);
    }

    pub(crate) fn check_patch(&mut self, target: &Target, change: &Change, decided_at: Time) {
        let site = self.site;
        let is_start =
            *change == Change::Start && target.name == site.name && site.activity() == Some(Activity::Staged);
        if !is_start {
            return;
        }
        let own_workers = site.workers.as_ref().filter(|it| it.activity == Activity::Active).map(|it| &it.uid);
        let owners = [own_workers, site.deployment.as_ref().map(|it| &it.facts.uid)];
        // The creation of a held pod may arrive after the operator's reads. With no open gate, that pod can run no job.
        let is_stray = |pod: &Pod| pod.created >= decided_at && site.is_shut_out(pod);
        let is_alone =
            site.pods.iter().all(is_stray) && site.task_managers.as_ref().is_none_or(|it| owners.contains(&Some(it)));
        self.require(is_alone, Rule::OneRun, || "a cluster is started beside pods of the last".into());
        // A JobManager that takes the place of a lost held one is no new launch, just as a replaced pod is none.
        // Somebody may have removed the record while the request was on its way. A restore from HA metadata
        // keeps the job's id too, and only in a warm start does that id come from the Deployment's launch.
        let warm_job = site.deployment.as_ref().and_then(|it| it.facts.launch).map(|launch| JobId::derive(&[&launch]));
        let is_warm =
            self.record().map_or(self.history.status_lost_at >= Some(decided_at), |it| it.intents.warm.is_some());
        let replaces_held = |it: &Program| {
            is_warm && Some(it.id) == warm_job && self.history.launch.as_ref().is_some_and(|last| last.job == it.id)
        };
        let program = site.config.as_ref().and_then(|(_, setup)| setup.application.as_ref());
        if let Some(program) = program.filter(|it| !replaces_held(it)) {
            self.check_launch(program);
        }
    }
}
