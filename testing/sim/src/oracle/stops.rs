//! The rules for stopping a job, and for letting its resource go.

use drey_api::Kind;
use drey_api::status::JobState;
use drey_core::facts::{Activity, SnapshotSummary};
use drey_core::{AnyResource, Change, Effect};
use drey_flink::ObjectKind;
use drey_flink::rest::Command;

use super::access::Access;
use super::{Job, Rule};
use crate::user::{DRAIN, SQL};

impl Job<'_> {
    /// Judged when the operator sends it, since a late arrival is not its choice.
    pub(crate) fn check_intent(&mut self, effect: &Effect, needs_rescale: bool) {
        let stops = match effect {
            Effect::Flink { command: Command::Stop { drain, .. }, .. } => {
                let may_drain = self.traits.has(DRAIN) && self.is_being_deleted();
                self.require(!drain || may_drain, Rule::DrainOnlyOnDeletion, || {
                    "a job that goes on was drained".into()
                });
                true
            }
            Effect::Flink { command, .. } => matches!(command, Command::Cancel { .. }),
            Effect::Patch { change, .. } => matches!(change, Change::Halt(_) | Change::ScaleTaskManagers(0)),
            Effect::Delete { target, .. } => target.kind == ObjectKind::Deployment,
            _ => false,
        };
        if !stops || self.history.launch.is_none() || self.site.live_jobs().all(|job| job.state != JobState::Running) {
            return;
        }
        let was_seen_running = self.status().is_some_and(|status| {
            status.reconciliation_status.is_stable() && status.job_status.state == Some(JobState::Running)
        });
        let has_other_cause = self.is_being_deleted()
            || self.history.needs_restart
            || self.history.is_drained
            || needs_rescale
            || self.has_edited_cluster()
            || !was_seen_running;
        let is_needed = has_other_cause || self.history.is_edited();
        self.require(is_needed, Rule::NoNeedlessStop, || format!("nothing asked the operator to {effect}"));
        let is_untried = self.traits.has(SQL) && !has_other_cause && self.history.has_only_harmful_edits();
        self.require(!is_untried, Rule::ScriptIsTried, || format!("for a bad script, the operator tries to {effect}"));
    }

    /// The operator removes its finalizer.
    pub(crate) fn check_release(&mut self) {
        let is_going = self.site.activity() != Some(Activity::Active);
        let is_over = self.site.live_jobs().next().is_none() || self.traits.is_session_job() && is_going;
        self.require(is_over, Rule::ReleaseLast, || "the resource is released while its job runs".into());
        let is_accounted_for = !self.owes_savepoint() || self.has_kept_its_state() || self.has_skipped_for_a_reason();
        self.require(is_accounted_for, Rule::ReleaseLast, || "the last state is neither stored nor reported".into());
    }

    fn has_kept_its_state(&self) -> bool {
        self.history.lineage.is_continued_by(None)
            || self.history.reported_kept_state.as_ref().is_some_and(|path| {
                // The user may have asked for a reset, or have erased the savepoint.
                self.history.may_drop_state()
                    || self.history.may_restore(Some(path))
                    || !self.storage.files.contains_key(path)
            })
            || self.has_named_its_last_state()
    }

    /// Whether a FlinkStateSnapshot or an Event names the newest state. Both outlive the resource.
    pub(super) fn has_named_its_last_state(&self) -> bool {
        let snapshots = self.resources.stored.iter().filter(|((kind, _), _)| *kind == Kind::Snapshot);
        let in_snapshots = snapshots.filter_map(|(_, resource)| match resource {
            AnyResource::Snapshot(snapshot) if !snapshot.metadata.is_deleting() => SnapshotSummary::of(snapshot)?.path,
            _ => None,
        });
        let history = &*self.history;
        let is_newest =
            |path| self.storage.files.get(&path).is_some_and(|it| history.lineage.is_continued_by(Some(it)));
        in_snapshots.chain(history.reported_kept_state.clone()).any(is_newest)
    }

    fn has_skipped_for_a_reason(&self) -> bool {
        let keeps_ha_metadata = self.site.ha.jobs.values().any(|job| job.is_retained);
        self.history.reported_skip
            && (self.deletion_has_timed_out()
                || self.history.may_drop_state()
                || keeps_ha_metadata
                || self.access() < Access::Proved)
    }
}
