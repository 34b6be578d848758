//! What has been asked of one job's resource, and what has truly become of the job.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::spec::{DesiredState, UpgradeMode};
use drey_api::status::{CommonStatus, JobState};
use drey_api::{JobId, Time};
use drey_core::{AnyResource, Event};

use super::lineage::Lineage;
use super::request::Request;
use crate::user::{Essence, Flaw};

/// The run that the operator started last.
#[derive(Clone, Debug)]
pub(super) struct Launch {
    pub(super) job: JobId,
    pub(super) at: Time,
    /// The resource's generation when the operator last read the spec for it.
    pub(super) generation: i64,
    pub(super) essence: Essence,
    pub(super) has_started: bool,
}

/// It begins anew with each resource of the name.
#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a history")]
pub(crate) struct History {
    uid: String,
    pub(super) lineage: Lineage,
    /// The valid specs, by generation.
    pub(super) requests: BTreeMap<i64, Request>,
    /// The resets that specs before this generation allowed have been used.
    pub(super) resets_used_before: i64,
    /// An older state that an option of the user's allows the next run to restore.
    pub(super) resumption: Option<String>,
    pub(super) used_redeploy: Option<i64>,
    /// The generation and the spec of the launch that the status recorded last.
    pub(super) next_launch: (i64, Essence),
    pub(super) launch: Option<Launch>,
    /// The generation at which the operator recorded that the job finished by itself.
    pub(super) finished_at: Option<i64>,
    pub(crate) has_finished_by_itself: bool,
    /// How the job ended last. Without HA, Flink may run a finished job again, and that run may fail.
    pub(super) last_end: Option<JobState>,
    pub(crate) manual_triggers: BTreeSet<String>,
    /// Every job id that the operator has written into the status.
    pub(super) stored_ids: BTreeSet<JobId>,
    /// The jobs that Flink has run again by itself, from an older state.
    pub(crate) rewound_jobs: BTreeSet<JobId>,
    pub(super) nonces: usize,
    pub(super) last_periodic: Option<Time>,
    pub(super) status_lost_at: Option<Time>,
    /// As of just before the last loss of a status.
    pub(crate) had_lost_its_last_launch: bool,
    /// When a fault last destroyed a part of the current run's cluster.
    pub(super) damaged_at: Option<Time>,
    /// When a session cluster with HA last had a terminating JobManager.
    pub(super) had_old_leader_at: Option<Time>,
    /// When the job last ended without the operator's asking.
    pub(super) ended_at: Option<Time>,
    /// When Flink last deleted the HA metadata after such an end.
    pub(super) cleaned_up_at: Option<Time>,
    /// Somebody else has deleted the current run's HA metadata.
    pub(crate) has_lost_its_ha_metadata: bool,
    /// Since the launch, something has happened that only a restart repairs.
    pub(crate) needs_restart: bool,
    /// Since the launch, the job has had a pod on a node that is drained.
    pub(crate) is_drained: bool,
    pub(crate) was_cancelled_from_outside: bool,
    pub(super) reported_kept_state: Option<String>,
    pub(super) reported_skip: bool,
    pub(super) reported_refusal: bool,
}

impl History {
    /// After every change of a spec.
    pub(super) fn follow(&mut self, resource: &AnyResource) {
        let metadata = resource.metadata();
        if self.uid != metadata.uid {
            *self = Self { uid: metadata.uid.clone(), ..Self::default() };
        }
        if !self.requests.contains_key(&metadata.generation)
            && let Some(request) = Request::of(resource)
        {
            let earlier = self.last_request().map(|earlier| earlier.savepoint_nonce);
            self.nonces += usize::from(earlier.is_some_and(|earlier| earlier != request.savepoint_nonce));
            self.requests.insert(metadata.generation, request);
        }
    }

    pub(super) fn note_event(&mut self, event: &Event) {
        self.reported_skip |= event.reason == "SavepointSkipped";
        self.reported_refusal |= event.reason == "StatusRefused";
        if event.reason == "StateKept" {
            self.reported_kept_state = event.message.rsplit(' ').next().map(str::to_owned);
        }
    }

    pub(crate) fn note_damage(&mut self, now: Time) {
        self.damaged_at = Some(now);
    }

    pub(crate) fn note_lost_status(&mut self, now: Time) {
        self.note_damage(now);
        self.status_lost_at = Some(now);
    }

    pub(crate) fn has_lost_its_status(&self) -> bool {
        self.status_lost_at.is_some()
    }

    /// Whether the world has changed under a decision that rests on reads from that time on.
    pub(super) fn has_changed_since(&self, time: Time) -> bool {
        self.damaged_at.max(self.ended_at).max(self.cleaned_up_at).is_some_and(|at| at >= time)
    }

    /// Whether the last launch's job has ended without the operator's asking.
    pub(crate) fn has_ended_by_itself(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.has_started && self.ended_at >= Some(launch.at))
    }

    pub(super) fn has_ever_started(&self) -> bool {
        self.resets_used_before > 0
    }

    pub(crate) fn last_launched(&self) -> Option<Essence> {
        self.launch.as_ref().map(|launch| launch.essence.clone())
    }

    pub(crate) fn last_launch_is_flawed(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.essence.flaw.is_some())
    }

    /// A release that only lacks an operator can always be undone.
    pub(crate) fn last_launch_cannot_start(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.essence.flaw.is_some_and(|flaw| flaw != Flaw::LacksOperator))
    }

    pub(crate) fn user_named_a_savepoint(&self) -> bool {
        self.requests.values().any(|request| request.initial_savepoint.is_some())
    }

    pub(super) fn user_named(&self, path: &str) -> bool {
        self.requests.values().any(|request| request.initial_savepoint.as_deref() == Some(path))
    }

    pub(super) fn last_request(&self) -> Option<&Request> {
        self.requests.values().next_back()
    }

    /// The valid specs from the one in force at `generation` on.
    fn requests_since(&self, generation: i64) -> impl Iterator<Item = &Request> {
        let in_force = self.requests.range(..=generation).next_back().map_or(0, |(generation, _)| *generation);
        self.requests.range(in_force..).map(|(_, request)| request)
    }

    /// Whether the user has asked for anything else than the last launch runs.
    pub(super) fn is_edited(&self) -> bool {
        let differs = |launch: &Launch| self.requests_since(launch.generation).any(|it| it.essence != launch.essence);
        self.launch.as_ref().is_some_and(differs)
    }

    /// Whether each of those edits is a script that does not compile, or that would lose state without leave.
    pub(super) fn has_only_harmful_edits(&self) -> bool {
        let Some(launch) = &self.launch else { return false };
        let loses_state = |it: &Request| {
            it.mode != UpgradeMode::Stateless && !it.drops_unclaimed_state && launch.essence.flaw != it.essence.flaw
        };
        self.requests_since(launch.generation).filter(|it| it.essence != launch.essence).all(|it| {
            match it.essence.flaw {
                Some(Flaw::BrokenMain) => it.essence.state == DesiredState::Running,
                Some(Flaw::LacksOperator) => loses_state(it),
                _ => false,
            }
        })
    }

    /// `allowNonRestoredState` asks for another try of a job that was not seen to run.
    pub(super) fn asks_for_retry(&self, status: &CommonStatus) -> bool {
        let record = status.reconciliation_status.last_reconciled_spec.as_ref();
        self.last_request().is_some_and(|request| request.drops_unclaimed_state)
            && record.is_some_and(|record| !record.contains(r#""allowNonRestoredState":true"#))
    }

    pub(super) fn may_start_empty(&self) -> bool {
        self.requests_since(self.resets_used_before).any(|request| request.mode == UpgradeMode::Stateless)
    }

    /// Whether the user has asked for `path`, and has not had it yet.
    pub(super) fn may_restore(&self, path: Option<&str>) -> bool {
        let is_first = self.resets_used_before == 0;
        let asks = |request: &Request| {
            path.is_some()
                && request.initial_savepoint.as_deref() == path
                && (is_first || request.essence.redeploy_nonce > self.used_redeploy)
        };
        self.requests.values().any(asks) || path.is_some() && path == self.resumption.as_deref()
    }

    pub(super) fn may_drop_state(&self) -> bool {
        self.may_start_empty() || self.requests.values().any(|it| it.essence.redeploy_nonce > self.used_redeploy)
    }
}
