//! Moves an application off the nodes that are being drained, in one restart. [`crate::drain`] holds the evictions meanwhile.
//!
//! ```text
//!  Queued ──▶ WarmingUp ──▶ Stopping ─────────────────▶ Restarting
//!     │           │            ▲ │ the savepoint fails      ▲
//!     └───────────┴────────────┘ ▼                          │
//!     └───────────────────▶ Checkpointing ──▶ Evicting ─────┘
//! ```
//!
//! The stored [`Move`] only sets the pace, and no safety rule rests on it. `Stopping` is an ordinary stop of the
//! lifecycle, and `Evicting` does what the drain would have done.

use std::time::Duration;

use drey_api::options::{self, Propagation};
use drey_api::record::{Move, MoveStep, Stop};
use drey_api::{Digest, FlinkVersion, Time, TriggerId};
use drey_flink::ha::HaMode;
use drey_flink::rest::{JobOverview, read};
use drey_flink::{ObjectKind, Role};

use super::goal::{Cause, Goal, Keep};
use super::observed::{JobEnd, Observed};
use super::placement::{HaState, Preflight, Run};
use super::reconciler::Reconciler;
use crate::diff::Comparable;
use crate::facts::Pod;
use crate::ledger::{Ending, Ledger, Lifecycle};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress};
use crate::{Component, Effect, Event, Freshness, Reason, Target, drain};

/// A drain evicts a node's pods at about the same time. Within this pause, the jobs on it all join the queue.
const GATHERING: Duration = Duration::from_secs(1);
/// A move that is stuck in one step for so long lets the next job have its turn.
const LONGEST_TURN: Duration = Duration::from_mins(2);
/// A job that waits for anything but its turn loses its place after this.
const PLACE_IS_KEPT: Duration = Duration::from_secs(5);
const ABOUT_TO_MOVE: &str = "The job is about to move.";

pub(super) enum Moving {
    No,
    /// The job runs on, and is looked after as usual.
    Waits(Progress),
    Acts(Progress),
}

/// Whether an edit is on its way to restart the job, which would move it too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Upgrade {
    Coming,
    NotInSight,
}

/// The pods of a job that have to go.
struct Leaving<'a> {
    pods: Vec<&'a Pod>,
    /// When the first of their evictions was held. `None` if their nodes are only cordoned.
    held_since: Option<Time>,
}

/// The spec for which held pods are wanted because of a move.
pub(crate) fn warm_move<'s, Spec: Comparable>(ledger: &Ledger<Spec>, desired: Option<&'s Spec>) -> Option<&'s Spec> {
    let is_wanted = ledger.moving().is_some_and(|it| matches!(it.step, MoveStep::WarmingUp | MoveStep::Stopping));
    desired.filter(|desired| is_wanted && runs(ledger, desired))
}

/// Held pods are made from the resource's own spec, so a job that runs another one moves cold.
fn runs<Spec: Comparable>(ledger: &Ledger<Spec>, desired: &Spec) -> bool {
    !ledger.uses_stable_spec() && ledger.edit_to(desired).is_none()
}

/// The job's place in the queue of moves, while it has one.
pub(crate) fn place_in_queue(pass: &Pass<'_>, intent: Option<&Move>) -> Option<Time> {
    let until = |it: &Move| match it.step {
        MoveStep::Queued => pass.memory.run.in_line_until,
        _ => Some(it.step_since + LONGEST_TURN),
    };
    intent.filter(|it| until(it) > Some(pass.now)).map(|it| it.since)
}

impl<'a, Spec: Comparable> Reconciler<'_, 'a, Spec> {
    pub(super) fn move_job(&mut self, run: &Run<Spec>, observed: &Observed, upgrade: Upgrade) -> Flow<Moving> {
        let is_guarded =
            self.pass.options.get(&options::DRAIN_GUARD) && self.placement.is_own() && self.ledger.has_job();
        let step = self.ledger.moving().map(|it| it.step);
        match (self.ledger.lifecycle(), step, observed.running()) {
            (Lifecycle::Running { .. }, ..) if !is_guarded => {}
            (Lifecycle::Running { .. }, Some(MoveStep::Restarting), job) => return self.arrive(job),
            (Lifecycle::Running { .. }, Some(MoveStep::Evicting), _) => return self.evict(run),
            (Lifecycle::Running { .. }, _, Some(job)) => return self.leave(run, (observed, job), upgrade),
            // The JobManager may be silent only for a moment.
            (Lifecycle::Running { .. }, Some(_), None) if !self.leaving(Freshness::Cached)?.pods.is_empty() => {
                return Ok(Moving::No);
            }
            (Lifecycle::Running { .. }, ..) => {}
            (lifecycle, Some(MoveStep::Stopping), _) => return self.finish_stop(run, observed, &lifecycle),
            _ => {}
        }
        Ok(self.end_move())
    }

    pub(super) fn is_stopping_to_move(&self) -> bool {
        let has_begun = !matches!(self.ledger.lifecycle(), Lifecycle::Running { .. });
        has_begun && self.ledger.moving().is_some_and(|it| it.step == MoveStep::Stopping)
    }

    /// An edit must not take over a move's stop, since it would miss the checks that need the old job running.
    pub(super) fn move_comes_before_an_edit(&self, observed: &Observed) -> bool {
        let is_on_course =
            matches!(observed, Observed::Active(_) | Observed::Ending(_) | Observed::Ended(JobEnd::Interrupted));
        is_on_course && self.is_stopping_to_move()
    }

    /// All of the job's pods on a node go together, although the drain may not have come to each of them yet.
    fn leaving(&self, freshness: Freshness) -> Flow<Leaving<'a>> {
        let live: Vec<_> =
            self.own_cluster(freshness)?.iter().flat_map(|it| &it.pods).filter(|it| !it.terminating).collect();
        let held_since = |pod: &Pod| drain::held_since(pod, self.pass.defaults, self.pass.now);
        let awaits_eviction = self.pass.memory.run.awaits_eviction && live.iter().all(|pod| held_since(pod).is_none());
        let draining = if awaits_eviction { &[] } else { self.pass.draining_nodes()? };
        let has_to_go = |pod: &&Pod| {
            pod.node.as_deref().is_some_and(|node| {
                draining.iter().any(|it| it.name == node && pod.created < it.since)
                    || live.iter().any(|other| other.node == pod.node && held_since(other).is_some())
            })
        };
        let pods = live.iter().copied().filter(has_to_go).collect();
        Ok(Leaving { pods, held_since: live.iter().filter_map(|pod| held_since(pod)).min() })
    }

    fn leave(&mut self, run: &Run<Spec>, (observed, job): (&Observed, &JobOverview), upgrade: Upgrade) -> Flow<Moving> {
        if self.ledger.moving().is_none() && self.leaving(Freshness::Cached)?.pods.is_empty() {
            return Ok(Moving::No);
        }
        let leaving = self.leaving(Freshness::Fresh)?;
        let Some(node) = leaving.pods.first().and_then(|pod| pod.node.as_deref()) else { return Ok(self.end_move()) };
        let Some(intent) = self.ledger.moving().cloned() else { return Ok(self.begin_move(node)) };
        // The last third of the time is kept for the savepoint or the checkpoint.
        let time_to_wait = drain::deadline(self.pass.defaults) * 2 / 3;
        let has_time = leaving.held_since.is_none_or(|since| !self.pass.timer_expired(since + time_to_wait));
        let yields_to_edit = intent.step == MoveStep::WarmingUp && upgrade == Upgrade::Coming;
        if (intent.step == MoveStep::Queued || yields_to_edit)
            && has_time
            && let Some(wait) = self.reason_to_queue(&intent, upgrade)?
        {
            self.enter(MoveStep::Queued);
            self.pass.poll_soon();
            return Ok(Moving::Waits(self.activity(Pace::Watch, Reason::Moving, wait)));
        }

        let is_warm = self.pass.options.get(&options::WARM);
        let may_save = self.savepoint_directory(&run.config).is_some() && self.pass.memory.retries.attempts.is_none();
        let warm_spec = self.desired.filter(|desired| is_warm && may_save && runs(self.ledger, desired));
        if let Some(spec) = warm_spec.filter(|_| matches!(intent.step, MoveStep::Queued | MoveStep::WarmingUp)) {
            self.enter(MoveStep::WarmingUp);
            let goal = Goal { cause: Cause::Move, spec: spec.clone(), keep: Keep::Savepoint };
            match self.warm_up(run, &goal, Preflight::Full)? {
                None if self.held_launch(&goal)?.is_some() => return self.stop_to_move(run, observed, goal),
                Some(Progress::Working(booting)) if has_time => {
                    return Ok(Moving::Waits(self.activity(booting.pace, booting.reason, &booting.message)));
                }
                None => {}
                Some(objection) => self.warn_of_cold_move(&objection),
            }
        }
        if is_warm && leaving.held_since.is_none() {
            return Ok(self.await_eviction());
        }
        self.leave_cold(run, (observed, job), (&intent, &leaving), may_save)
    }

    fn leave_cold(
        &mut self,
        run: &Run<Spec>,
        (observed, job): (&Observed, &JobOverview),
        (intent, leaving): (&Move, &Leaving<'_>),
        may_save: bool,
    ) -> Flow<Moving> {
        let may_evict = self.takes_checkpoints(run, job)? && self.recovers_from_eviction(run, leaving)?;
        let can_checkpoint = run.version >= FlinkVersion::V1_17;
        // A savepoint that has failed is not tried again, whether or not this process remembers the failure.
        let is_past_savepoint = matches!(intent.step, MoveStep::Stopping | MoveStep::Checkpointing);
        let prefers_eviction = is_past_savepoint || can_checkpoint && HaMode::of(&run.config).is_on();
        if may_save && !(may_evict && prefers_eviction) {
            let goal = Goal { cause: Cause::Move, spec: run.spec.clone(), keep: Keep::Savepoint };
            return self.stop_to_move(run, observed, goal);
        }
        if !may_evict {
            return match leaving.held_since {
                Some(_) => self.stop_to_move(run, observed, self.restart(run, Cause::Move)),
                None => Ok(self.await_eviction()),
            };
        }
        let deadline = self.enter(MoveStep::Checkpointing) + drain::deadline(self.pass.defaults) / 3;
        let trigger = TriggerId::derive(&[&job.jid, &intent.since]);
        if can_checkpoint && !self.pass.timer_expired(deadline) && self.checkpoint(run, job.jid, trigger)? {
            let message = "Taking a checkpoint, so that less is replayed.";
            return Ok(Moving::Acts(self.activity(Pace::Poll, Reason::Moving, message)));
        }
        self.enter(MoveStep::Evicting);
        self.evict(run)
    }

    fn reason_to_queue(&mut self, intent: &Move, upgrade: Upgrade) -> Flow<Option<&'static str>> {
        if upgrade == Upgrade::Coming {
            return Ok(Some("The pending edit may move the job."));
        }
        if self.has_pending_savepoint() {
            return Ok(Some("The move waits for the savepoint that is under way."));
        }
        self.pass.memory.run.in_line_until = Some(self.pass.now + PLACE_IS_KEPT);
        if !self.pass.timer_expired(intent.since + GATHERING) {
            return Ok(Some(ABOUT_TO_MOVE));
        }
        let parallel_moves = self.pass.defaults.base().get(&options::PARALLEL_MOVES).0;
        let is_behind = i64::try_from(self.pass.moves_before(intent.since)?).is_ok_and(|it| it >= parallel_moves);
        Ok(is_behind.then_some("Other jobs move first."))
    }

    fn takes_checkpoints(&self, run: &Run<Spec>, job: &JobOverview) -> Flow<bool> {
        match self.pass.flink(&run.endpoint, read::checkpoint_settings(job.jid))? {
            Err(error) if error.is_checkpointing_off() => Ok(false),
            settings => Ok(settings?.are_periodic()),
        }
    }

    /// Whether Flink would go on from the job's last checkpoint if those pods were deleted.
    fn recovers_from_eviction(&self, run: &Run<Spec>, leaving: &Leaving<'_>) -> Flow<bool> {
        let loses_job_manager = leaving.pods.iter().any(|pod| pod.role == Role::JobManager);
        Ok(!drey_flink::never_restarts(&run.config)
            && (!loses_job_manager || HaMode::of(&run.config).is_on() && self.ha_state(&run.config)? > HaState::Absent))
    }

    fn stop_to_move(&mut self, run: &Run<Spec>, observed: &Observed, goal: Goal<Spec>) -> Flow<Moving> {
        self.enter(MoveStep::Stopping);
        self.stop(run, observed, goal).map(Moving::Acts)
    }

    /// If the JobManager is lost meanwhile, the stop goes on as one whose cause has been taken back.
    fn finish_stop(&mut self, run: &Run<Spec>, observed: &Observed, lifecycle: &Lifecycle) -> Flow<Moving> {
        let request = match (lifecycle, observed) {
            (Lifecycle::Stopping { request, .. }, Observed::Active(_)) => *request,
            (Lifecycle::Ended { ending: Ending::Stopped(request), .. }, Observed::Ended(JobEnd::Interrupted)) => {
                Some(*request)
            }
            (_, Observed::Ended(JobEnd::Finished | JobEnd::Failed(_))) => return Ok(self.end_move()),
            _ => None,
        };
        let Some(Stop::Savepoint { .. }) = request else { return Ok(Moving::No) };
        let spec = warm_move(self.ledger, self.desired).unwrap_or(&run.spec).clone();
        self.stop(run, observed, Goal { cause: Cause::Move, spec, keep: Keep::Savepoint }).map(Moving::Acts)
    }

    fn evict(&mut self, run: &Run<Spec>) -> Flow<Moving> {
        let leaving = self.leaving(Freshness::Fresh)?;
        if leaving.pods.is_empty() {
            self.enter(MoveStep::Restarting);
        } else if self.recovers_from_eviction(run, &leaving)? {
            for pod in leaving.pods {
                let target = Target::new(ObjectKind::Pod, &pod.name, &pod.uid);
                self.pass.perform(Effect::Delete { target, propagation: Propagation::Background });
            }
        } else {
            self.enter(MoveStep::Queued);
        }
        Ok(Moving::Acts(self.activity(Pace::GoOn, Reason::Moving, "Its pods there go together.")))
    }

    /// Flink shows the job as running until it has missed the pods.
    fn arrive(&mut self, job: Option<&JobOverview>) -> Flow<Moving> {
        let Some(intent) = self.ledger.moving().filter(|_| job.is_some()).cloned() else { return Ok(Moving::No) };
        let has_old_pods =
            self.own_cluster(Freshness::Fresh)?.is_some_and(|it| it.pods.iter().any(|it| it.terminating));
        let meets_another_drain = self.leaving(Freshness::Fresh)?.held_since.is_some();
        if has_old_pods && !meets_another_drain && !self.pass.timer_expired(intent.step_since + LONGEST_TURN) {
            return Ok(Moving::Waits(self.activity(Pace::Watch, Reason::Moving, "Waiting for its pods there to end.")));
        }
        let message = format!("The job has moved off the node {}.", intent.node);
        self.pass.emit(Event::normal(Component::Job, Reason::Moved, message));
        self.pass.memory.figures.moves += 1;
        self.pass.memory.run.moved_at = Some(self.pass.now);
        // Another node may be waiting.
        self.pass.go_on();
        Ok(self.end_move())
    }

    /// A cordon alone is no reason to move a job in a worse way than it is set up for.
    fn await_eviction(&mut self) -> Moving {
        let message = "The job cannot move in the usual way, so it stays until one of its pods is evicted.";
        self.pass.emit(Event::warning(Component::Job, Reason::MovePostponed, message));
        self.pass.memory.run.awaits_eviction = true;
        self.end_move()
    }

    fn warn_of_cold_move(&mut self, objection: &Progress) {
        let why = if objection.trouble().is_some() { "they have failed" } else { "they are not ready in time" };
        let receipt = Digest::derive(&[&"cold move", &self.ledger.moving().map(|it| it.since).unwrap_or_default()]);
        let message = format!("The job cannot move to the pods that were booted ahead, because {why}.");
        self.pass.emit_once(&receipt, || Event::warning(Component::Operator, Reason::ColdUpgrade, message));
    }

    fn begin_move(&mut self, node: &str) -> Moving {
        let now = self.pass.now;
        self.ledger.set_moving(Some(Move { node: node.into(), since: now, step: MoveStep::Queued, step_since: now }));
        self.pass.memory.retries.attempts = None;
        let message = format!("The node {node} is being drained, so the job moves off it.");
        self.pass.emit(Event::normal(Component::Job, Reason::Moving, message));
        self.pass.memory.run.in_line_until = Some(now + PLACE_IS_KEPT);
        self.pass.wake_at(now + GATHERING);
        Moving::Waits(self.activity(Pace::Watch, Reason::Moving, ABOUT_TO_MOVE))
    }

    /// Returns since when the move has been in that step.
    fn enter(&mut self, step: MoveStep) -> Time {
        if let Some(intent) = self.ledger.moving().filter(|it| it.step != step).cloned() {
            self.ledger.set_moving(Some(Move { step, step_since: self.pass.now, ..intent }));
        }
        self.ledger.moving().map_or(self.pass.now, |it| it.step_since)
    }

    fn end_move(&mut self) -> Moving {
        if self.ledger.moving().is_some() {
            self.ledger.set_moving(None);
        }
        Moving::No
    }

    fn activity(&self, pace: Pace, reason: Reason, detail: &str) -> Progress {
        let node = self.ledger.moving().map_or("", |it| &it.node);
        Activity::new(pace, reason, format!("The node {node} is being drained. {detail}")).into()
    }
}
