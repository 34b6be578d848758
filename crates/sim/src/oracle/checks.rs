//! The safety rules, each checked at the moment at which it could be broken.

use drey_api::record::Record;
use drey_api::spec::{DeploymentSpec, DesiredState, FlinkSpec};
use drey_api::status::{CommonStatus, JobState, JobStatus, ReconciliationState, ReconciliationStatus, TriggerType};
use drey_api::{FlinkVersion, Kind};
use drey_core::facts::{Activity, HALT_ANNOTATION, STARTED_ANNOTATION, SnapshotSummary};
use drey_core::{AnyResource, AnyStatus, Effect, Target};
use drey_flink::ObjectKind;
use drey_flink::rest::Command;
use serde_json::Value;

use super::lineage::Lineage;
use super::{Launch, Rule};
use crate::flink::{BROKEN_CLASS, CODE_KEY, Happening, LACKS_OPERATOR_KEY, Program, Snapshot};
use crate::kube::{BAD_IMAGE, Site, UNREADY_IMAGE, key_of};
use crate::simulation::Simulation;
use crate::user::{
    DELETION_TIMEOUT, DRAIN, Essence, Flaw, HEALTH_CHECK, Host, IGNORE_UNKNOWN, JOB, SAVEPOINT_ON_DELETION,
};

/// A session job's spec has a subset of these fields, so one type reads both records.
pub(crate) fn record(json: Option<&String>) -> Option<Record<DeploymentSpec>> {
    Some(Record::parse("record", json?).expect("the operator writes records that it can read"))
}

pub(super) fn essence_of(spec: &DeploymentSpec) -> Option<Essence> {
    let job = spec.job()?;
    let config = spec.flink_configuration.flatten();
    Some(Essence {
        code: config.raw(CODE_KEY)?.parse().ok()?,
        flaw: match (spec.image.as_deref(), job.entry_class.as_deref()) {
            (Some(BAD_IMAGE), _) => Some(Flaw::BadImage),
            (Some(UNREADY_IMAGE), _) => Some(Flaw::UnreadySidecar),
            (_, Some(BROKEN_CLASS)) => Some(Flaw::BrokenMain),
            _ => config.raw(LACKS_OPERATOR_KEY).map(|_| Flaw::LacksOperator),
        },
        state: DesiredState::Running,
        is_on_flink_1_20: spec.flink_version == Some(FlinkVersion::V1_20),
        restart_nonce: spec.restart_nonce,
        redeploy_nonce: job.savepoint_redeploy_nonce,
    })
}

/// The generation and the spec that a write-ahead announces.
fn next_launch(status: &CommonStatus) -> Option<(i64, Essence)> {
    let stored = &status.reconciliation_status;
    let spec = match stored.state {
        ReconciliationState::Upgrading => &stored.last_reconciled_spec,
        ReconciliationState::RollingBack => &stored.last_stable_spec,
        ReconciliationState::Deployed | ReconciliationState::RolledBack => return None,
    };
    let restart = record(stored.last_reconciled_spec.as_ref())?.intents.restart?;
    Some((restart.generation, record(spec.as_ref()).and_then(|record| essence_of(&record.spec)).unwrap_or_default()))
}

impl Simulation {
    pub(crate) fn job_resource(&self) -> Option<&AnyResource> {
        self.resources.get(self.traits.job_key().0, JOB)
    }

    pub(crate) fn job_status(&self) -> Option<&CommonStatus> {
        match self.job_resource()? {
            AnyResource::Deployment(resource) => Some(&resource.stored_status()?.common),
            AnyResource::SessionJob(resource) => resource.stored_status(),
            AnyResource::Snapshot(_) | AnyResource::BlueGreen(_) => None,
        }
    }

    pub(crate) fn live_jobs(&self) -> impl Iterator<Item = &crate::flink::Job> {
        self.sites.iter().flat_map(Site::live_jobs)
    }

    fn is_being_deleted(&self) -> bool {
        self.job_resource().is_none_or(|resource| resource.metadata().is_deleting())
    }

    fn stored_snapshot(&self) -> Option<&Snapshot> {
        self.storage.files.get(&self.stored_path()?)
    }

    fn stored_path(&self) -> Option<String> {
        let status = self.job_status()?;
        let copy =
            || Some(record(status.reconciliation_status.last_reconciled_spec.as_ref())?.intents.restore_path?.path);
        status.job_status.upgrade_savepoint_path.clone().or_else(copy)
    }

    pub(crate) fn check_world(&mut self) {
        if self.traits.host == Host::Pair {
            return self.check_sides();
        }
        for happening in std::mem::take(&mut self.sites.get_mut(JOB).happenings) {
            match happening {
                Happening::Started { program, restored, from_ha } => {
                    self.check_start(&program, restored.as_ref(), from_ha.as_deref())
                }
                Happening::Committed(snapshot) => self.oracle.lineage.commit(&snapshot),
                Happening::Saved(snapshot) => self.oracle.lineage.save(&snapshot),
                Happening::Ended { job, state, by_request } => {
                    self.note(format_args!("job {job} is {state}, at state {:?}", self.oracle.lineage.newest()));
                    self.oracle.has_finished_by_itself |= state == JobState::Finished && !by_request;
                    self.oracle.restart_is_excused |= !by_request;
                    self.oracle.has_ended_unseen = !by_request || self.oracle.was_cancelled_from_outside;
                    // Flink deletes the HA metadata of a job that ends just as its JobManager is stopped.
                    let is_going = self
                        .sites
                        .only()
                        .deployment
                        .as_ref()
                        .is_none_or(|d| matches!(d.facts.activity, Activity::Halted { .. }));
                    self.oracle.loss_is_excused |= self.oracle.has_finished_by_itself || is_going;
                }
            }
        }
        let count = self.live_jobs().count();
        self.oracle.require(count <= 1, Rule::OneRun, || format!("{count} jobs run at once"));
    }

    fn check_start(&mut self, program: &Program, restored: Option<&Snapshot>, from_ha: Option<&str>) {
        let path = restored.and_then(|snapshot| snapshot.path.as_deref());
        self.note(format_args!("job {} starts with code {} from {path:?}", program.id, program.code));
        let version = self.sites.only().process().map(|process| process.setup.version.clone());
        let (oracle, is_by_ha) = (&mut self.oracle, from_ha.is_some());
        oracle.has_run.insert(program.code.clone());
        oracle.require(!is_by_ha || from_ha == version.as_deref(), Rule::HaKeepsItsVersion, || {
            format!("{version:?} read the metadata of {from_ha:?}")
        });
        let Some(launch) = oracle.launch.as_mut().filter(|launch| launch.job == program.id) else {
            return oracle.require(false, Rule::OneRun, || {
                format!("job {} started although it is not the last launch", program.id)
            });
        };
        if std::mem::replace(&mut launch.has_started, true) {
            // Flink's own doing. Unless HA metadata led the way, it has gone back to the start.
            if !self.traits.has_ha || !oracle.lineage.is_continued_by(restored) {
                oracle.lineage.fork(restored);
            }
            return;
        }

        let Launch { generation, essence, .. } = launch.clone();
        // The user has given leave to pass over a stop's savepoint that only its JobManager knew of.
        let passes_over_a_savepoint = is_by_ha
            && self.traits.has(IGNORE_UNKNOWN)
            && self
                .storage
                .files
                .values()
                .any(|it| it.kind == "SYNC_SAVEPOINT" && Some(it.id) == oracle.lineage.newest());
        let is_new_code = program.code == essence.code.to_string();
        oracle.require(is_new_code, Rule::HaRestore, || {
            format!("a stored job graph ran code {}, not {}", program.code, essence.code)
        });

        let is_asked_for = if restored.is_none() { oracle.may_start_empty() } else { oracle.may_restore(path) };
        let (rule, newest) =
            (if restored.is_none() { Rule::NoSilentReset } else { Rule::NoGoingBack }, oracle.lineage.newest());
        oracle.require(
            is_asked_for || passes_over_a_savepoint || oracle.lineage.is_continued_by(restored),
            rule,
            || format!("the job started from {path:?}, and its newest state is {newest:?}"),
        );
        oracle.lineage = Lineage::starting_from(restored);
        oracle.leave_used_before = generation;
        oracle.used_redeploy = oracle.used_redeploy.max(essence.redeploy_nonce);
    }

    /// The operator lets `program` loose.
    fn check_launch(&mut self, program: &Program) {
        let Some(status) = self.job_status() else { return };
        let (stored_id, (generation, essence)) = (status.job_status.job_id, self.oracle.next_launch.clone());
        let in_ha = self.sites.only().ha.jobs.get(&program.id).map(|job| job.checkpoint.is_some());
        let is_deleting = self.is_being_deleted();

        let oracle = &mut self.oracle;
        oracle.require(stored_id == Some(program.id), Rule::IdStoredFirst, || {
            format!("job {} is let loose under {stored_id:?}", program.id)
        });
        let has_marker = program.restore.as_deref() == Some(JobStatus::LAST_STATE_MARKER);
        oracle.require(in_ha != Some(true) || has_marker, Rule::HaRestore, || {
            "a restore from HA metadata has no marker".into()
        });
        let is_new = oracle.job_ids.insert(program.id);
        oracle.require(is_new || in_ha.is_some() || oracle.loss_is_excused, Rule::NewJobId, || {
            format!("job id {} is used again", program.id)
        });
        let is_rerun =
            oracle.finished_at.take().is_some_and(|at| !is_deleting && oracle.wishes.range(at + 1..).next().is_none());
        oracle
            .require(!is_rerun, Rule::FinishedStaysFinished, || "a job that finished is run again with no edit".into());
        oracle.launch = Some(Launch { job: program.id, generation, essence, has_started: false });
        (oracle.has_finished_by_itself, oracle.restart_is_excused, oracle.was_asked_to_retry) = (false, false, false);
    }

    /// A Deployment that was never paused is let loose by its ConfigMap.
    pub(crate) fn check_unpaused_launch(&mut self) {
        let site = self.sites.only();
        let owner = site.deployment.as_ref().filter(|it| it.facts.activity == Activity::Active);
        let config = site.config.as_ref().filter(|(uid, _)| owner.is_some_and(|it| it.facts.uid == *uid));
        if let Some(program) = config.and_then(|(_, setup)| setup.application.clone()) {
            if let Some(next) = self.job_status().and_then(next_launch) {
                self.oracle.next_launch = next;
            }
            self.check_launch(&program);
        }
    }

    pub(crate) fn check_submission(&mut self, program: &Program) {
        let is_known = self
            .sites
            .only()
            .process()
            .is_some_and(|process| process.jobs.iter().any(|job| job.program.id == program.id));
        if self.job_resource().is_none() {
            self.oracle
                .require(is_known, Rule::ReleaseLast, || "a job is submitted after its resource has gone".into());
        } else if !is_known && self.oracle.job_ids.contains(&program.id) {
            // Only the destruction of its HA metadata excuses a second run of a job that was never seen.
            let has_run = self.oracle.launch.as_ref().is_some_and(|launch| launch.has_started);
            self.oracle.require(self.traits.has_ha || !has_run, Rule::UnknownState, || {
                format!("job {} is submitted again, and has run", program.id)
            });
            self.oracle.launch.iter_mut().for_each(|launch| launch.has_started = true);
        } else if !is_known {
            self.check_launch(program);
        }
    }

    pub(crate) fn check_patch(&mut self, target: &Target, change: &Value, is_late: bool) {
        let is_a_note = change["metadata"]["annotations"].get(STARTED_ANNOTATION).is_some();
        if is_a_note || change["metadata"].get("ownerReferences").is_some() || self.traits.host == Host::Pair {
            return;
        }
        let is_release = target.name == self.sites.only().name
            && change["metadata"]["annotations"][HALT_ANNOTATION].is_null()
            && self
                .sites
                .only()
                .deployment
                .as_ref()
                .is_some_and(|deployment| deployment.facts.activity == Activity::Staged);
        if !is_release {
            let is_recorded = self.job_status().is_some_and(|status| status.job_status.has_ended());
            let has_ended_unseen = self.oracle.has_ended_unseen
                || is_late && !is_recorded && self.live_jobs().next().is_none() && self.oracle.restart_is_excused;
            // The user may have asked for this restart of a session cluster before the job was created.
            let forgets_guests = self.traits.is_session_job() && !self.traits.has_ha;
            self.oracle.loss_is_excused |=
                (has_ended_unseen || forgets_guests) && target.kind == ObjectKind::Deployment;
            return;
        }
        let site = self.sites.only();
        let own_workers = site.workers.as_ref().filter(|it| it.activity == Activity::Active).map(|it| &it.uid);
        let is_alone = site.pod.is_none() && site.task_managers.as_ref().is_none_or(|owner| Some(owner) == own_workers);
        self.oracle.require(is_alone, Rule::OneRun, || "a cluster is started beside pods of the last".into());
        if let Some(program) = self.sites.only().config.as_ref().and_then(|(_, setup)| setup.application.clone()) {
            self.check_launch(&program);
        }
    }

    /// The operator deletes a Deployment or HA metadata.
    pub(crate) fn check_deletion(&mut self, target: &Target) {
        if self.traits.is_session_job() || self.oracle.may_drop_state() || self.oracle.loss_is_excused {
            return;
        }
        let lineage = &self.oracle.lineage;
        let mut other_maps = self.sites.only().ha.jobs.iter().filter(|(id, _)| id.to_string() != target.name);
        let remains = lineage.is_continued_by(None)
            || lineage.is_continued_by(self.stored_snapshot())
            || other_maps.any(|(_, job)| lineage.is_continued_by(job.checkpoint.as_ref()));
        let rule = if target.kind == ObjectKind::Deployment { Rule::StateStaysReachable } else { Rule::UnknownState };
        let is_allowed = remains || self.is_being_deleted();
        self.oracle
            .require(is_allowed, rule, || format!("{} {} was the only way to the state", target.kind, target.name));
    }

    /// Judged when the operator sends it, since a late arrival is not its choice.
    pub(crate) fn check_intent(&mut self, resource: &AnyResource, effect: &Effect) {
        if resource.kind() == Kind::BlueGreen {
            return self.check_pair_intent(resource, effect);
        }
        let stops = match effect {
            Effect::Flink { command: Command::Stop { drain, .. }, .. } => {
                let may_drain = self.traits.has(DRAIN) && resource.metadata().is_deleting();
                self.oracle.require(!drain || may_drain, Rule::DrainOnlyOnDeletion, || {
                    "a job that goes on was drained".into()
                });
                true
            }
            Effect::Flink { command, .. } => matches!(command, Command::Cancel { .. }),
            Effect::Patch { change, .. } => change["spec"]["replicas"] == 0,
            Effect::Delete { target, .. } => target.kind == ObjectKind::Deployment,
            _ => false,
        };
        let is_sound =
            self.live_jobs().any(|job| job.state == JobState::Running) && key_of(resource) == self.traits.job_key();
        let Some(launch) = self.oracle.launch.as_ref().filter(|_| stops && is_sound) else { return };
        let is_edited = self.oracle.wishes_since(launch.generation).any(|wish| wish.essence != launch.essence)
            || self.oracle.was_asked_to_retry;
        let was_seen_running = self.job_status().is_some_and(|status| {
            status.reconciliation_status.is_stable() && status.job_status.state == Some(JobState::Running)
        });
        let is_needed = is_edited
            || self.is_being_deleted()
            || self.oracle.restart_is_excused
            || !self.has_decided_parallelism()
            || self.traits.has(HEALTH_CHECK)
            || !was_seen_running;
        self.oracle.require(is_needed, Rule::NoNeedlessStop, || format!("nothing asked the operator to {effect}"));
    }

    pub(crate) fn check_command(&mut self, command: &Command) {
        let Command::Dispose { path } = command else { return };
        let is_stored = self.stored_path().as_ref() == Some(path);
        let is_newest =
            self.storage.files.get(path).is_some_and(|snapshot| self.oracle.lineage.newest() == Some(snapshot.id));
        // A user who asks for a redeploy from a savepoint and for its deletion has a race of their own.
        let is_users_race = self.oracle.wishes.values().any(|wish| wish.initial_savepoint.as_ref() == Some(path))
            || self.oracle.loss_is_excused;
        self.oracle.require(!(is_stored && is_newest) || is_users_race, Rule::RestorePathIsKept, || {
            format!("{path} is erased while the job needs it")
        });
    }

    pub(crate) fn check_new_snapshot(&mut self, resource: &AnyResource) {
        let AnyResource::Snapshot(snapshot) = resource else { return };
        let name = &snapshot.metadata.name;
        let (is_its_own, oracle) = (self.job_resource_made(name), &mut self.oracle);
        match SnapshotSummary::of(snapshot).map(|summary| summary.trigger) {
            Some(TriggerType::Manual) if is_its_own => {
                oracle.manual_triggers.insert(name.clone());
                let (taken, asked) = (oracle.manual_triggers.len(), oracle.nonces);
                oracle.require(taken <= asked, Rule::OneSnapshotPerTrigger, || {
                    format!("{asked} nonces gave {taken} snapshots")
                });
            }
            Some(TriggerType::Periodic) if is_its_own => {
                let time = trigger_time(name);
                let is_crowded =
                    oracle.last_periodic.is_some_and(|last| time > last && time.since(last).as_secs() < 50);
                oracle.require(!is_crowded, Rule::OneSnapshotPerTrigger, || {
                    format!("{name} is a second snapshot of one slot")
                });
                oracle.last_periodic = oracle.last_periodic.max(Some(time));
            }
            _ => {}
        }
    }

    /// A late request may come from a resource that has been deleted and made again.
    fn job_resource_made(&self, snapshot: &str) -> bool {
        self.job_resource()
            .and_then(|resource| resource.metadata().creation_timestamp)
            .is_some_and(|created| trigger_time(snapshot) > created)
    }

    pub(crate) fn check_status(&mut self, before: &AnyResource, status: &AnyStatus) {
        if let AnyStatus::BlueGreen(status) = status {
            return self.check_pair_status(before, status);
        }
        let Some(new) = status.common().filter(|_| key_of(before) == self.traits.job_key()) else { return };
        let old = before.status().and_then(|status| status.common().cloned()).unwrap_or_default();
        let (now, was) = (&new.reconciliation_status, &old.reconciliation_status);
        let oracle = &mut self.oracle;
        oracle.status_writes += 1;
        oracle.observed_generation = new.observed_generation.or(oracle.observed_generation);
        // A stored halt is seen through, also if the job has begun to run since.
        oracle.restart_is_excused |= new.job_status.state != Some(JobState::Running)
            && now.last_reconciled_spec.as_ref().is_some_and(|record| record.contains(r#""method":"halt""#));

        let allows_it = |stored: &ReconciliationStatus| {
            record(stored.last_reconciled_spec.as_ref())?.spec.job?.allow_non_restored_state
        };
        oracle.was_asked_to_retry |= self.wish.drops_unclaimed_state
            && new.job_status.state != Some(JobState::Running)
            && allows_it(now).is_none();

        let advances = now.reconciliation_timestamp >= was.reconciliation_timestamp
            && new.observed_generation >= old.observed_generation;
        oracle.require(advances, Rule::StatusOnlyAdvances, || "a status replaced a newer one".into());

        if now.last_stable_spec != was.last_stable_spec
            && let Some(stable) = record(now.last_stable_spec.as_ref())
            && let Some(essence) = essence_of(&stable.spec)
        {
            let is_suspended = stable.spec.job().is_some_and(|job| job.state == DesiredState::Suspended);
            let can_run = essence.flaw.is_none_or(|flaw| flaw == Flaw::LacksOperator);
            let was_seen = can_run && oracle.has_run.contains(&essence.code.to_string());
            oracle.require(is_suspended || was_seen, Rule::StableMeansSeen, || {
                format!("{essence:?} never ran, and is called stable")
            });
        }
        let stays_failed = [&old, new].iter().all(|it| {
            it.job_status.state == Some(JobState::Failed)
                && it.reconciliation_status.state == ReconciliationState::Deployed
        }) && now.reconciliation_timestamp == was.reconciliation_timestamp;
        let loses_error = stays_failed
            && old.error.as_ref().is_some_and(|error| error.contains("JobException"))
            && new.error.is_none();
        oracle.require(!loses_error, Rule::Progress, || "a failed job has lost its error".into());
        let has_ended = new.job_status.has_ended() && !old.job_status.has_ended();
        if has_ended && oracle.has_finished_by_itself && now.state == ReconciliationState::Deployed {
            let has_pending_edit = oracle
                .launch
                .as_ref()
                .is_some_and(|launch| oracle.wishes_since(launch.generation).any(|w| w.essence != launch.essence));
            oracle.finished_at = (!has_pending_edit).then_some(before.metadata().generation);
        }
        if new.job_status.state == Some(JobState::Reconciling)
            && let Some(next) = next_launch(&old)
        {
            oracle.next_launch = next;
        }
        let path =
            new.job_status.upgrade_savepoint_path.as_deref().filter(|path| *path != JobStatus::LAST_STATE_MARKER);
        if let Some(snapshot) = path.filter(|_| has_ended).and_then(|path| self.storage.files.get(path)) {
            let is_sound =
                oracle.lineage.is_continued_by(Some(snapshot)) || oracle.may_restore(path) || oracle.loss_is_excused;
            let is_fallback = now
                .last_reconciled_spec
                .as_ref()
                .is_some_and(|record| record.contains(r#""upgradeMode":"last-state""#));
            let is_given = oracle.wishes.values().any(|wish| wish.initial_savepoint.as_deref() == path);
            oracle.require(is_sound || is_fallback || is_given, Rule::TrustedPath, || {
                format!("{path:?} is recorded as the job's last state, and is not")
            });
        }
    }

    pub(crate) fn check_release(&mut self, resource: &AnyResource, finalizers: &[String]) {
        if finalizers.contains(&resource.kind().finalizer()) || key_of(resource) != self.traits.job_key() {
            return;
        }
        let is_going = self
            .sites
            .only()
            .deployment
            .as_ref()
            .is_none_or(|deployment| deployment.facts.activity != Activity::Active);
        let is_over = self.live_jobs().next().is_none() || self.traits.is_session_job() && is_going;
        self.oracle.require(is_over, Rule::ReleaseLast, || "the resource is released while its job runs".into());

        let owes_savepoint = self.traits.has(SAVEPOINT_ON_DELETION) && !self.wish.drops_state_on_deletion;
        let in_resources = self.resources.stored.iter().filter(|((kind, _), _)| *kind == Kind::Snapshot).filter_map(
            |(_, resource)| match resource {
                AnyResource::Snapshot(snapshot) => SnapshotSummary::of(snapshot)?.path,
                _ => None,
            },
        );
        let oracle = &self.oracle;
        let mut outside = in_resources.chain(oracle.reported_kept_state.clone());
        let was_suspended = oracle.wishes.values().any(|wish| wish.essence.state == DesiredState::Suspended);
        let may_skip =
            self.traits.has(DELETION_TIMEOUT) || was_suspended || oracle.loss_is_excused || oracle.may_drop_state();

        let is_accounted_for = oracle.reported_skip && may_skip
            || oracle.reported_kept_state.is_some() && (oracle.loss_is_excused || oracle.may_drop_state())
            || oracle.lineage.is_continued_by(None)
            || outside.any(|path| {
                self.storage.files.get(&path).is_none_or(|snapshot| oracle.lineage.is_continued_by(Some(snapshot)))
            });
        self.oracle.require(!owes_savepoint || is_accounted_for, Rule::ReleaseLast, || {
            "the last state is neither stored nor reported".into()
        });
    }
}

fn trigger_time(snapshot: &str) -> drey_api::Time {
    drey_api::Time::from_millis(snapshot.rsplit('-').next().and_then(|millis| millis.parse().ok()).unwrap_or_default())
}
