//! Knows where the job's state truly is, and what the user has allowed. It reads the operator's
//! record only to judge it.

mod checks;
mod lineage;
mod pair;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

pub(crate) use checks::record;
use drey_api::JobId;
use drey_api::spec::UpgradeMode;
use drey_core::{Event, Severity};
use lineage::Lineage;

use crate::user::{Essence, Flaw, Wish};

/// The rules of `docs/guarantees.md`, by their numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    OneRun = 1,
    NoSilentReset,
    NoGoingBack,
    TrustedPath,
    UnknownState,
    StateStaysReachable,
    HaRestore,
    NewJobId,
    IdStoredFirst,
    HaKeepsItsVersion,
    FinishedStaysFinished,
    NoNeedlessStop,
    RestorePathIsKept,
    DrainOnlyOnDeletion,
    ReleaseLast,
    OneSnapshotPerTrigger,
    StableMeansSeen,
    StatusOnlyAdvances,
    Progress,
    NothingLeft,
    NewSideIsProved,
    OneSideRuns,
    FreshHandOver,
    ServingSideIsUntouched,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub what: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "S{} ({:?}): {}", self.rule as u8, self.rule, self.what)
    }
}

/// What the operator let loose last.
#[derive(Clone, Debug)]
struct Launch {
    job: JobId,
    /// The resource's generation when the operator last read the spec for it.
    generation: i64,
    essence: Essence,
    has_started: bool,
}

#[derive(Default)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts about a history")]
pub(crate) struct Oracle {
    pub(crate) violation: Option<Violation>,
    lineage: Lineage,
    pub(crate) pair: pair::Pair,
    /// The valid specs of the present resource, by generation.
    wishes: BTreeMap<i64, Wish>,
    /// The leave that specs before this generation gave has been used.
    leave_used_before: i64,
    used_redeploy: Option<i64>,
    /// The generation and the spec of the launch that the status recorded last.
    next_launch: (i64, Essence),
    launch: Option<Launch>,
    job_ids: BTreeSet<JobId>,
    /// The code of every job that has run.
    has_run: BTreeSet<String>,
    /// The generation at which the operator recorded that the job finished by itself.
    finished_at: Option<i64>,
    pub(crate) has_finished_by_itself: bool,
    pub(crate) manual_triggers: BTreeSet<String>,
    pub(crate) nonces: usize,
    last_periodic: Option<drey_api::Time>,
    /// Something beyond the operator's reach may have destroyed state or the way to it.
    pub(crate) loss_is_excused: bool,
    restart_is_excused: bool,
    /// `allowNonRestoredState` was set while the job did not run, which asks for another try.
    was_asked_to_retry: bool,

    /// It excuses no broken rule. The operator may then wait for the user's word.
    pub(crate) status_was_lost: bool,
    /// As the operator wrote it last, since the oldest CRDs do not store it.
    pub(crate) observed_generation: Option<i64>,
    pub(crate) was_cancelled_from_outside: bool,
    /// The job has ended by itself since the operator last asked for it.
    pub(crate) has_ended_unseen: bool,
    pub(crate) has_warned: bool,
    reported_kept_state: Option<String>,
    reported_skip: bool,
    pub(crate) status_writes: usize,
}

impl Oracle {
    pub(crate) fn require(&mut self, holds: bool, rule: Rule, what: impl FnOnce() -> String) {
        if !holds && self.violation.is_none() {
            self.violation = Some(Violation { rule, what: what() });
        }
    }

    pub(crate) fn excuse_loss(&mut self) {
        self.loss_is_excused = true;
        self.restart_is_excused = true;
    }

    pub(crate) fn excuse_restart(&mut self) {
        self.restart_is_excused = true;
    }

    pub(crate) fn resource_created(&mut self, wish: &Wish) {
        let Self { violation, job_ids, has_run, status_writes, pair, .. } = std::mem::take(self);
        *self = Self { violation, pair, job_ids, has_run, status_writes, ..Self::default() };
        self.resource_edited(1, wish);
    }

    pub(crate) fn resource_edited(&mut self, generation: i64, wish: &Wish) {
        if !wish.is_invalid {
            let earlier = self.wishes.last_key_value().map(|(_, earlier)| earlier.savepoint_nonce);
            self.nonces += usize::from(earlier.is_some_and(|earlier| earlier != wish.savepoint_nonce));
            self.wishes.insert(generation, wish.clone());
        }
    }

    pub(crate) fn event_published(&mut self, event: &Event) {
        self.has_warned |= event.severity == Severity::Warning;
        self.reported_skip |= event.reason == "SavepointSkipped";
        if event.reason == "StateKept" {
            self.reported_kept_state = event.message.rsplit(' ').next().map(str::to_owned);
        }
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
        self.wishes.values().any(|wish| wish.initial_savepoint.is_some())
    }

    /// The valid specs from the one in force at `generation` on.
    fn wishes_since(&self, generation: i64) -> impl Iterator<Item = &Wish> {
        let in_force = self.wishes.range(..=generation).next_back().map_or(0, |(generation, _)| *generation);
        self.wishes.range(in_force..).map(|(_, wish)| wish)
    }

    fn may_start_empty(&self) -> bool {
        self.wishes_since(self.leave_used_before).any(|wish| wish.mode == UpgradeMode::Stateless)
    }

    /// Whether the user has asked for `path`, and has not had it yet.
    fn may_restore(&self, path: Option<&str>) -> bool {
        let is_first = self.leave_used_before == 0;
        let asks = |wish: &Wish| {
            path.is_some()
                && wish.initial_savepoint.as_deref() == path
                && (is_first || wish.essence.redeploy_nonce > self.used_redeploy)
        };
        self.wishes.values().any(asks)
    }

    fn may_drop_state(&self) -> bool {
        self.may_start_empty() || self.wishes.values().any(|wish| wish.essence.redeploy_nonce > self.used_redeploy)
    }
}
