//! The `TRANSITIONING` states. The old side serves until the new side is proved: it runs, has completed a
//! checkpoint, and has the Ingress.

use std::time::Duration;

use drey_api::spec::{DeploymentSpec, DesiredState};
use drey_api::status::JobState;
use drey_api::{Time, options};

use super::Pair;
use super::colour::Colour;
use super::record::{self, Note, Origin, Record};
use super::side::{Side, SpecUpdate, keep_scaling};
use super::template::{child_spec, class_of_edit, is_suspended, with_state};
use crate::diff::Class;
use crate::pass::{Flow, Pass, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Reason};

/// How long past the deletion delay, or past the abort deadline, Drey waits for a new side that may yet be proved.
const PROOF_GRACE: Duration = Duration::from_secs(30);

/// How much of its proof the new side has, the Ingress aside.
#[derive(PartialEq, Eq)]
enum Proof {
    /// The side's status does not say that its current spec runs.
    NotReady,
    /// The status says so, and Flink does not answer.
    Unanswered,
    NotRunning(JobState),
    NoCheckpoint,
    Complete,
}

impl Proof {
    fn of(new: &Side<'_>, pass: &mut Pass<'_>) -> Flow<Self> {
        let Some(job) = new.job.job_id.filter(|_| new.is_ready()) else { return Ok(Self::NotReady) };
        Ok(match new.state_in_flink(pass)? {
            Some(JobState::Running) => match new.has_checkpointed(pass, job)? {
                Some(true) => Self::Complete,
                Some(false) => Self::NoCheckpoint,
                None => Self::Unanswered,
            },
            Some(state) => Self::NotRunning(state),
            None => Self::Unanswered,
        })
    }

    fn what_is_missing(&self, new: &Side<'_>) -> String {
        let name = new.name();
        match self {
            Self::NotReady => new.describe(),
            Self::Unanswered => format!("Flink gives no answer about the job of {name}."),
            Self::NotRunning(state) => format!("The job of {name} is {state}."),
            Self::NoCheckpoint => format!("{name} has completed no checkpoint."),
            Self::Complete => "The Ingress has not moved.".into(),
        }
    }
}

impl Pair<'_, '_> {
    /// Records the transition before any of its effects. The caller has made sure that no started side
    /// has the incoming colour.
    pub(super) fn begin(&mut self, incoming: Colour, from: Origin) -> Progress {
        self.enter(incoming.incoming());
        self.set_deadline();
        self.set_job_state(JobState::Reconciling);
        let state = match &from {
            Origin::Template => String::new(),
            Origin::Savepoint(path) | Origin::Fallback(path) => format!(" from {path}"),
        };
        self.emit(Reason::TransitionStarted, format!("Starting {}{state}", incoming.name(self.pass)));
        *self.record = Some(Record::new(self.spec, Some(Note::Starting { from })));
        self.pass.memory.retries.attempts = None;
        Activity::new(Pace::GoOn, Reason::Transitioning, "The transition is recorded.").into()
    }

    fn emit(&mut self, reason: Reason, message: String) {
        self.pass.emit(Event::normal(Component::Operator, reason, message));
    }

    pub(super) fn transition(&mut self, colour: Colour) -> Flow<Progress> {
        let new = Side::find(self.pass, colour)?;
        // The Java operator also uses these states to edit one side in place, beside a side that it has aborted.
        let old = Side::find(self.pass, colour.other())?.filter(|old| !old.is_deleting() && !is_suspended(old.spec));
        let record = self.record.get_or_insert_with(|| Record::new(self.spec, None)).clone();
        let template = record.spec.deployment().unwrap_or(self.template);
        self.set_job_state(JobState::Reconciling);
        if let Some(Note::Starting { from: Origin::Fallback(path) } | Note::Started { from: Origin::Fallback(path) }) =
            &record.note
        {
            let message = format!(
                "The serving side could take no savepoint, so the new side starts from its last state, {path}."
            );
            self.pass.report_also(Trouble::upgrade(Reason::SavepointSkipped, message));
        }

        let is_outlived =
            |old: &Side<'_>| new.as_ref().is_some_and(|new| new.may_serve() || (old.is_down() && new.is_alive()));
        // The old side, unless only the new side is alive.
        let abort_to = match &old {
            Some(old) if old.may_serve() || !is_outlived(old) || old.running_job(self.pass)?.is_some() => Some(old),
            _ => None,
        };
        let is_edited = class_of_edit(template, self.template, &self.pass.options) > Class::Ignore;
        if let Some(old) = abort_to.filter(|_| is_edited) {
            return Ok(self.abandon(old, "the spec has changed again"));
        }
        let new = match (new.filter(|new| !new.is_deleting()), &record.note, abort_to) {
            (new, Some(Note::Starting { from }), _) if new.as_ref().is_none_or(Side::is_staged) => {
                // The savepoint has grown old while the operator was down.
                if let Some(old) = abort_to
                    && self.is_past_deadline()
                {
                    return Ok(self.abandon(old, "it was not started in time"));
                }
                let template = if old.is_some() { template } else { self.template };
                // The record is in force while the spec is invalid, so it must say what the side is given.
                if let (None, Some(record)) = (&old, &mut *self.record) {
                    record.spec = self.spec.clone();
                }
                return Ok(self.start(colour, new.as_ref(), old.as_ref(), template, from));
            }
            (Some(new), ..) => new,
            (None, _, Some(old)) => return Ok(self.abort(colour, old, "The new side was deleted.")),
            (None, _, None) => return Ok(self.finish(colour)),
        };
        if let Some(Note::Starting { from: Origin::Savepoint(path) | Origin::Fallback(path) }) = &record.note
            && new.spec.job.as_ref().and_then(|job| job.initial_savepoint()) != Some(path)
            && let Some(old) = &old
        {
            let why = "The new side started without the old side's state. Check that no admission policy changes \
                       its `job.state` or `job.initialSavepointPath`.";
            return Ok(self.abort(colour, old, why));
        }
        if let Some(Note::Starting { from }) = &record.note {
            self.note_start(&new, from);
        }
        // The template is sent once more to learn whether a difference comes from admission. Any other
        // difference would start the next transition. A side that has had an edit since its start may have
        // a spec that the record lacks, so the template must not replace that spec once it has run.
        let differs_from_template = matches!(record.note, Some(Note::Starting { .. } | Note::Started { .. }))
            && record.spec == *self.spec
            && !is_suspended(self.template)
            && !(new.has_ever_run() && new.was_edited_since_its_start())
            && class_of_edit(new.spec, template, &self.pass.options) > Class::Ignore;
        if differs_from_template {
            let is_applied = self.apply_in_place(&new);
            if !is_applied {
                let message = format!("Passing the spec on to {}.", new.name());
                return Ok(Activity::new(Pace::GoOn, Reason::Updating, message).into());
            }
        }
        let is_unproved = self.is_past_deadline() && self.status.deployment_ready_timestamp.is_none();
        let Some(old) = &old else { return self.start_without_old_side(&new) };
        // With an edit pending, only the new side is alive here. The edit normally waits for its take-over.
        if is_edited && (is_unproved || !new.may_serve()) {
            if !new.may_run(self.pass)? {
                return Ok(self.upgrade_new_side(&new));
            }
            if new.runs() && new.running_job(self.pass)?.is_some() && self.has_had_grace_period(&new) {
                return Ok(self.finish(colour));
            }
        }
        // A side that stays on an earlier spec cannot be proved. It serves only if the other is down, and its error says why.
        if abort_to.is_none() && is_unproved && new.stays_on_an_earlier_spec() && new.running_job(self.pass)?.is_some()
        {
            return Ok(self.finish(colour));
        }
        self.prove(&new, old, abort_to.is_some())
    }

    /// Records that the new side has started, once the hand-over's savepoint has its FlinkStateSnapshot.
    fn note_start(&mut self, new: &Side<'_>, from: &Origin) {
        if let Origin::Savepoint(path) = from {
            let created = new.resource.metadata.creation_timestamp.unwrap_or_default();
            if self.track_savepoint(new.colour, path, created) == Receipt::Pending {
                return;
            }
        }
        self.set_note(Some(Note::Started { from: from.clone() }));
    }

    /// Neither side runs, so the new side takes the pending edit in place.
    fn upgrade_new_side(&mut self, new: &Side<'_>) -> Progress {
        let spec = with_state(self.spec_in_place(new), DesiredState::Running);
        self.forget_alteration();
        if new.converge(self.pass, self.spec, &spec) != SpecUpdate::Pending {
            *self.record = Some(Record::new(self.spec, self.record.take().and_then(|record| record.note)));
            self.set_deadline();
        }
        Activity::new(Pace::GoOn, Reason::Updating, format!("Passing the edit on to {}.", new.name())).into()
    }

    /// Creates the new side suspended, and in a later step resumes it from `from`.
    fn start(
        &mut self,
        colour: Colour,
        staged: Option<&Side<'_>>,
        old: Option<&Side<'_>>,
        template: &DeploymentSpec,
        from: &Origin,
    ) -> Progress {
        let starting =
            Activity::new(Pace::GoOn, Reason::Transitioning, format!("Starting {}.", colour.name(self.pass)));
        let mut spec = child_spec(template, colour.as_str());
        if let (Some(job), Origin::Savepoint(path) | Origin::Fallback(path)) = (&mut spec.job, from) {
            job.initial_savepoint_path = Some(path.clone());
        }
        if let Some(scaled) = old.and_then(|old| old.deployed.as_ref()) {
            keep_scaling(self.pass, scaled, &mut spec);
        }
        match staged {
            _ if is_suspended(&spec) && *from == Origin::Template => {
                self.enter(drey_api::status::BlueGreenState::InitializingBlue);
            }
            Some(side) => {
                if side.converge(self.pass, self.spec, &with_state(spec, DesiredState::Running)) == SpecUpdate::Altered
                {
                    let why = format!(
                        "{} stays suspended. Check that no admission policy changes its `job.state`.",
                        side.name()
                    );
                    if let Some(old) = old {
                        return self.abort(colour, old, &why);
                    }
                    // The next reconcile tries again, since the policy may be gone by then.
                    self.pass.memory.receipts.clear();
                    return Progress::Stalled(Trouble::other(Reason::SideAltered, why));
                }
            }
            None => {
                colour.create(self.pass, self.spec, template);
                // The new side's name may still be taken by a side that is being deleted.
                return Activity { pace: Pace::Poll, ..starting }.into();
            }
        }
        starting.into()
    }

    /// No old side exists, so every edit is made in place until the new side has run.
    fn start_without_old_side(&mut self, new: &Side<'_>) -> Flow<Progress> {
        let is_edited = class_of_edit(new.spec, self.template, &self.pass.options) > Class::Ignore;
        let needs_transition = is_edited && new.has_ever_run() && (new.error().is_none() || new.may_run(self.pass)?);
        if new.runs() || needs_transition {
            return Ok(self.finish(new.colour));
        }
        let before = self.status.clone();
        let progress = self.edit_in_place(new);
        if matches!(progress, Progress::Ready | Progress::Idle(_)) {
            return Ok(self.finish(new.colour));
        }
        self.status.blue_green_state = before.blue_green_state;
        self.status.abort_timestamp = before.abort_timestamp;
        if self.is_past_deadline() {
            self.set_job_state(JobState::Failing);
        }
        Ok(progress)
    }

    /// Finishes the transition once the new side is proved, or aborts it at the deadline.
    fn prove(&mut self, new: &Side<'_>, old: &Side<'_>, can_abort: bool) -> Flow<Progress> {
        let proof = Proof::of(new, self.pass)?;
        if self.is_in_doubt(&proof, new) {
            return Ok(Activity::new(Pace::Poll, Reason::Transitioning, proof.what_is_missing(new)).into());
        }
        let is_complete = proof == Proof::Complete;
        let is_routed = self.route_to(if is_complete { new } else { old })?;
        if is_complete && is_routed {
            return Ok(self.take_over(new));
        }
        let why = proof.what_is_missing(new);
        // After a restart, the operator writes the Ingress once more. That does not undo the proof.
        let is_moving_ingress = is_complete && !self.pass.any_action_keeps_failing();
        if !is_moving_ingress {
            self.status.deployment_ready_timestamp = None;
            if self.is_past_deadline() && can_abort && self.has_had_grace_period(new) && !self.may_be_proved_yet(new) {
                if new.job.start_time.is_none() && self.has_outrun_its_fallback(old)? {
                    let why = format!("it has not started, and the serving side has a newer state to hand over. {why}");
                    return Ok(self.abandon(old, &why));
                }
                // A side that starts with the edit has no earlier run whose state it must read.
                if new.was_edited_since_its_start() && new.error_reason() == Some(Reason::UpgradeFailed) {
                    return Ok(self.abandon(old, &format!("it could not take an edit in place. {why}")));
                }
                return Ok(self.abort(new.colour, old, &why));
            }
        }
        // The transition replaces the spec that a running old side has refused, so that side's advice is out of date.
        let old_if_troubled = Some(old).filter(|old| !(old.runs() && old.stays_on_an_earlier_spec()));
        for side in [new].into_iter().chain(old_if_troubled).filter(|side| side.error().is_some()) {
            self.pass.report_also(Trouble::other(Reason::SideFailing, side.describe()));
        }
        let pace = if proof == Proof::NotReady { Pace::Watch } else { Pace::Poll };
        let is_reported = proof == Proof::NotReady && new.error().is_some();
        let why = if is_reported { format!("{} is not ready.", new.name()) } else { why };
        let waiting = Activity::new(pace, Reason::Transitioning, why);
        let deadline = record::time(self.status.abort_timestamp.as_deref()).unwrap_or(self.pass.now);
        Ok(if can_abort {
            waiting
        } else {
            waiting.overdue_at(deadline, "The old side does not run, so Drey keeps the new side.")
        }
        .into())
    }

    /// Whether Drey should ask again before it moves the Ingress back or aborts. A failed call to Flink
    /// neither undoes a proof nor fails one, for up to [`PROOF_GRACE`].
    fn is_in_doubt(&mut self, proof: &Proof, new: &Side<'_>) -> bool {
        let grace_begins = match record::time(self.status.deployment_ready_timestamp.as_deref()) {
            Some(proved_at) if *proof != Proof::Complete && (new.runs() || new.is_unreachable()) => {
                proved_at + self.pass.options.get(&options::DELETION_DELAY)
            }
            None if *proof == Proof::Unanswered => self.last_deadline(),
            _ => return false,
        };
        !self.pass.timer_expired(grace_begins + PROOF_GRACE)
    }

    /// Whether an abort should wait. The new side's own planner may have met just one failed call to Flink,
    /// or failed requests may have put its launch off until the last moment.
    fn may_be_proved_yet(&mut self, new: &Side<'_>) -> bool {
        let is_late = new.error().is_none() && !self.pass.timer_expired(new.changed_at + PROOF_GRACE);
        (is_late || new.is_alive() && new.is_unreachable())
            && !self.pass.timer_expired(self.last_deadline() + PROOF_GRACE)
    }

    fn last_deadline(&self) -> Time {
        record::time(self.status.abort_timestamp.as_deref()).unwrap_or_default().max(self.end_of_grace_period())
    }

    /// The proof is stored in a step of its own. Drey clears it before it moves the Ingress back, so a
    /// write of the take-over that arrives late meets a conflict.
    fn take_over(&mut self, new: &Side<'_>) -> Progress {
        let Some(proved_at) = record::time(self.status.deployment_ready_timestamp.as_deref()) else {
            self.status.deployment_ready_timestamp = Some(self.pass.now.to_string());
            return Activity::new(Pace::GoOn, Reason::Transitioning, "The new side is proved.").into();
        };
        if self.pass.timer_expired(proved_at + self.pass.options.get(&options::DELETION_DELAY)) {
            return self.finish(new.colour);
        }
        Activity::new(Pace::Watch, Reason::Overlapping, "Both sides run until the deletion delay is over.").into()
    }

    /// A side makes no progress while the operator is down. So after a restart of the operator, a side
    /// that is not stalled gets the whole grace period again.
    fn has_had_grace_period(&mut self, new: &Side<'_>) -> bool {
        new.is_stalled() || self.pass.timer_expired(self.end_of_grace_period())
    }

    /// Counted from this process's first reconcile of the resource.
    fn end_of_grace_period(&self) -> Time {
        self.pass.memory.first_reconciled.unwrap_or(self.pass.now) + self.pass.options.get(&options::ABORT_GRACE)
    }

    fn finish(&mut self, colour: Colour) -> Progress {
        self.enter(colour.active());
        self.set_note(None);
        self.emit(Reason::TransitionFinished, format!("{} serves", colour.name(self.pass)));
        Activity::new(Pace::GoOn, Reason::Transitioning, "The new side serves.").into()
    }

    /// Returns to the old side. Drey does not try the same spec again.
    fn abort(&mut self, colour: Colour, old: &Side<'_>, why: &str) -> Progress {
        self.enter(old.colour.active());
        let why: String = why.chars().take(1024).collect();
        let why = format!("The transition to {} was aborted. {why}", colour.name(self.pass));
        self.set_note(Some(Note::Aborted { why: why.clone() }));
        Activity::new(Pace::GoOn, Reason::Transitioning, why).into()
    }

    /// Drops the new side and starts over. The record gets the old side's spec, since the edit is still pending.
    fn abandon(&mut self, old: &Side<'_>, why: &str) -> Progress {
        self.enter(old.colour.active());
        let mut spec = self.spec.clone();
        spec.template.get_or_insert_default().spec = Some(old.spec.clone());
        *self.record = Some(Record::new(&spec, None));
        self.emit(
            Reason::TransitionAbandoned,
            format!("{} is dropped, because {why}", old.colour.other().name(self.pass)),
        );
        Activity::new(Pace::GoOn, Reason::Transitioning, "The transition starts over.").into()
    }
}
