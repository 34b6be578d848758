//! Once faults stop, a resource reaches what its spec says or says what the user must do. The user
//! then does it, and finally deletes the resource.

use std::time::Duration;

use drey_api::Kind;
use drey_api::spec::UpgradeMode;
use drey_core::Reason;
use drey_core::facts::Cluster;

use crate::ending::Ending;
use crate::faults::Incident;
use crate::kube::{Crds, Weather};
use crate::oracle::Rule;
use crate::simulation::Simulation;
use crate::user::{Edit, Host, IN_STATUS, PERIODIC, RESUME_FORGOTTEN, SIDES, SQL};

const LIMIT: Duration = Duration::from_mins(20);
const STRIDE: Duration = Duration::from_secs(4);

impl Simulation {
    /// Plays the script, and then all that follows. `None` if a rule is broken.
    pub(crate) fn run_to_the_end(&mut self) -> Option<Ending> {
        while let Some((last, _)) = self.script.back().filter(|_| self.oracle.violation().is_none()) {
            self.run_until(*last + Duration::from_millis(1));
        }
        (self.luck.odds, self.weather, self.ambushes) = (None, Weather::default(), Vec::new());
        self.luck.slow_latency = None;
        self.stir();
        self.note(format_args!("faults stop"));
        let ending = self.settle(|_| true)?;
        self.luck.chosen = None;
        self.changes_in_story = self.luck.changes;
        if ending == Ending::Running && self.traits.host != Host::Pair {
            self.check_quiet();
        }
        self.follow_advice(ending)?;
        self.clear_up()?;
        self.oracle.violation().is_none().then_some(ending)
    }

    fn settle(&mut self, is_wanted: impl Fn(Ending) -> bool) -> Option<Ending> {
        let deadline = self.now + LIMIT;
        let mut stride = STRIDE;
        while self.now < deadline && self.oracle.violation().is_none() {
            self.run_until(self.now + stride);
            self.waive_savepoints_of_orphans();
            stride += stride / 4;
            // A status says nothing of the present while the operator is down.
            let is_still = self.in_flight.is_empty()
                && !self.is_draining()
                && !self.searchers.is_under_way(self.now)
                && self.operator.has_seen(self.resources.version(), self.now);
            if let Some(ending) = self.ending().filter(|ending| is_still && is_wanted(*ending)) {
                // A job that is only starting can look like one that is stuck.
                if ending >= Ending::ManualRestore {
                    self.run_until(self.now + Duration::from_secs(90));
                    if self.ending() != Some(ending) {
                        continue;
                    }
                }
                self.note(format_args!("it has settled as {ending:?}"));
                return self.oracle.violation().is_none().then_some(ending);
            }
        }
        let (ending, error) = (self.ending(), self.error());
        self.oracle.require(false, Rule::Progress, || format!("it stays at {ending:?}, with the error {error:?}"));
        None
    }

    /// A steady job costs no write, and a nonce has had its snapshot.
    fn check_quiet(&mut self) {
        // Both of these options cost a write for each snapshot.
        if self.traits.has(PERIODIC)
            || self.traits.has(RESUME_FORGOTTEN)
            || self.autoscaler.need.is_some()
            || self.rng.u8(..4) > 0 && self.traits.crds() == Crds::Current
        {
            return;
        }
        self.run_until(self.now + Duration::from_secs(70));
        let (writes, triggers) = (self.oracle.seen.status_writes, self.history().manual_triggers.len());
        self.run_until(self.now + Duration::from_mins(2));
        // The figures that always drift may have been refreshed once.
        let extra = self.oracle.seen.status_writes - writes;
        self.oracle.require(extra <= 1, Rule::Progress, || format!("a steady job cost {extra} status writes"));

        self.undergo(Incident::Edit(Edit::SavepointNonce));
        self.run_until(self.now + Duration::from_secs(10));
        let is_taken = self.history().manual_triggers.len() > triggers
            || self.traits.has(IN_STATUS)
            || self.ending() != Some(Ending::Running);
        self.oracle
            .require(is_taken, Rule::OneSnapshotPerTrigger, || "a nonce on a running job gave no snapshot".into());
    }

    /// Whatever state the job is in, the user can get it running, and has to drop its state only if
    /// something beyond the operator has destroyed the way to it.
    fn follow_advice(&mut self, mut ending: Ending) -> Option<()> {
        for _ in 0..6 {
            let edits: &[Edit] = match ending {
                Ending::Running | Ending::Gone => return Some(()),
                Ending::DeletionBlocked => &[Edit::GiveUpDeletionSavepoint],
                Ending::MustRebuild => {
                    if let Some(essence) = self.history().last_launched() {
                        self.wish.essence = essence;
                    }
                    self.wish.parallelism_override = None;
                    &[Edit::RebuildStatus]
                }
                Ending::MustUndo => &[Edit::Mend, Edit::Mode(UpgradeMode::LastState), Edit::FlinkVersion],
                Ending::ManualRestore if self.reason() == Some(Reason::StateLost) => &[
                    Edit::Mend,
                    Edit::Resume,
                    Edit::Mode(UpgradeMode::Stateless),
                    Edit::ForgetSavepoint,
                    Edit::RebuildStatus,
                ],
                // The user has deleted the savepoint that they asked to start from.
                Ending::Failed | Ending::BadSpec | Ending::ManualRestore
                    if self.misses_its_restore_path() && self.has_lost_its_restore_path() =>
                {
                    self.check_missing_restore_path();
                    &[
                        Edit::Mend,
                        Edit::Resume,
                        Edit::Mode(UpgradeMode::Stateless),
                        Edit::ForgetSavepoint,
                        Edit::Restart,
                    ]
                }
                Ending::ManualRestore => &[Edit::Mend, Edit::Resume, Edit::Mode(UpgradeMode::Stateless), Edit::Restart],
                Ending::KeptRunning | Ending::BadSpec | Ending::MustRestart
                    if self.traits.has(SQL) && self.wish.essence.flaw.is_none() =>
                {
                    &[Edit::Mend, Edit::Resume, Edit::RestoreUnprovedState, Edit::Restart]
                }
                _ => &[Edit::Mend, Edit::Resume, Edit::Restart],
            };
            for edit in edits {
                self.undergo(Incident::Edit(*edit));
            }
            let was_blocked = ending == Ending::DeletionBlocked;
            ending = self.settle(|ending| !was_blocked || ending != Ending::DeletionBlocked)?;
        }
        let is_over = matches!(ending, Ending::Running | Ending::Gone);
        self.oracle
            .require(is_over, Rule::Progress, || format!("following the status's advice leaves it at {ending:?}"));
        is_over.then_some(())
    }

    fn has_lost_its_restore_path(&mut self) -> bool {
        // A blue/green side that could not restore the user's path has been deleted, and the other has its own.
        let named = self.wish.initial_savepoint.as_ref().filter(|_| self.traits.host == Host::Pair);
        named.is_some_and(|path| !self.storage.files.contains_key(path))
            || !self.traits.job_names().iter().any(|name| self.job(name).has_its_stored_path())
    }

    fn check_missing_restore_path(&mut self) {
        let error = self.error().unwrap_or_default();
        let is_aborted = |side| error.contains(&format!("to {side} was aborted"));
        let is_users = [self.history(), &self.oracle.pair.parent].iter().any(|it| it.user_named_a_savepoint())
            // An aborted side has gone, and the parent still has its error.
            || SIDES.iter().zip(&self.oracle.jobs).any(|(side, history)| history.has_lost_its_ha_metadata && is_aborted(side))
            || self.traits.job_names().iter().any(|name| {
                self.resources.get(self.traits.job_kind(), name).is_some() && self.job(name).has_lost_its_state()
            });
        self.oracle
            .require(is_users, Rule::RestorePathIsKept, || "the job was restored from a path that is gone".into());
    }

    fn clear_up(&mut self) -> Option<()> {
        self.undergo(Incident::Delete);
        self.settle(|ending| ending == Ending::Gone)?;
        self.resources.delete(&(Kind::Deployment, crate::user::SESSION.into()), self.now);
        self.undergo(Incident::DeleteSnapshots);

        let deadline = self.now + LIMIT;
        let is_clear =
            |sim: &Self| sim.resources.stored.is_empty() && sim.sites.clusters().iter().all(Cluster::is_gone);
        while !is_clear(self) && self.now < deadline && self.oracle.violation().is_none() {
            self.run_until(self.now + STRIDE);
            self.waive_savepoints_of_orphans();
            self.undergo(Incident::DeleteSnapshots);
        }
        let left: Vec<_> = self.resources.stored.keys().cloned().collect();
        self.oracle.require(left.is_empty(), Rule::Progress, || format!("the deletion of {left:?} never ends"));
        let is_tidy =
            is_clear(self) && self.sites.iter().flat_map(|site| site.ha.jobs.values()).all(|job| job.is_retained);
        self.oracle.require(is_tidy, Rule::NothingLeft, || "objects are left of a deleted resource".into());
        Some(())
    }
}
