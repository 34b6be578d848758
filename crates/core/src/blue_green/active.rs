//! The states in which one side serves. An edit is compared with that side's spec, and never with the
//! spec of an aborted transition.

use drey_api::spec::{BlueGreenSpec, UpgradeMode};
use drey_api::status::JobState;

use super::Pair;
use super::colour::Colour;
use super::record::{Note, Origin, Record};
use super::side::{Side, SpecUpdate};
use super::template::{class_of_edit, is_suspended};
use crate::Reason;
use crate::deployment::trial;
use crate::diff::Class;
use crate::ledger::MANUAL_RESTORE;
use crate::lifecycle::Stake;
use crate::pass::Flow;
use crate::progress::{Activity, Pace, Progress, Trouble};

const WHY_A_DELETION_WAITS: &str = "The status of that side says why its deletion waits.";

impl Pair<'_, '_> {
    pub(super) fn initialize(&mut self) -> Flow<Progress> {
        // The Java operator returns to `INITIALIZING_BLUE` after an abort, and leaves its only side suspended.
        for &colour in Colour::ALL {
            // An edited side with no status may have run and then lost its status.
            let may_have_run = |side: &Side<'_>| !side.is_staged() || side.resource.metadata.generation > 1;
            if Side::find(self.pass, colour)?.is_some_and(|side| !side.is_deleting() && may_have_run(&side)) {
                self.enter(colour.active());
                return Ok(Activity::new(Pace::GoOn, Reason::Adopted, "A side exists already.").into());
            }
        }
        if is_suspended(self.template) {
            self.set_job_state(JobState::Suspended);
            return Ok(Progress::Idle("The job is suspended."));
        }
        Ok(self.begin(Colour::Blue, Origin::Template))
    }

    pub(super) fn serve(&mut self, colour: Colour) -> Flow<Progress> {
        let (side, other) = (Side::find(self.pass, colour)?, Side::find(self.pass, colour.other())?);
        let Some(side) = side.filter(|side| !side.is_deleting()) else {
            return self.side_is_gone(colour, other.as_ref());
        };
        let is_routed = self.route_to(&side)?;
        if let Some(other) = &other {
            // The other side stays for as long as it may be the only one that runs.
            let is_wanted = !is_suspended(self.template) && !is_suspended(side.spec);
            let is_needed = is_wanted && (other.may_serve() || other.may_run(self.pass)?);
            let is_running = is_needed && side.running_job(self.pass)?.is_some();
            if is_needed && !is_running && side.is_down() && other.may_serve() && !side.may_run(self.pass)? {
                return Ok(self.adopt(other));
            }
            if is_needed && !(is_running && is_routed && !side.is_about_to_restart(self.pass)) {
                self.pass.poll_soon();
            } else {
                other.delete(self.pass);
            }
            if other.is_deleting() && other.error().is_some() {
                self.pass.report_also(Trouble::other(Reason::SideLingers, other.describe()));
            }
        }

        // A change that admission has made to the side does not count as an edit.
        let class_from = |old| class_of_edit(old, self.template, &self.pass.options);
        let given = self.given_to(&side).and_then(BlueGreenSpec::deployment);
        let class = class_from(side.spec).min(given.map_or(Class::SavepointRedeploy, class_from));
        if class == Class::Ignore {
            trial::drop_pod(self.pass, self.template)?;
        }
        if let Some(why) = self.failed_edit().filter(|_| class > Class::Ignore) {
            self.enter(colour.active());
            return Ok(self.hold_failed_edit(&side, &why));
        }
        let is_about_a_suspension = is_suspended(side.spec) || is_suspended(self.template);
        if class == Class::Ignore || is_about_a_suspension || self.may_be_ahead_of_the_record(&side) {
            return Ok(self.edit_in_place(&side));
        }
        let has_never_run = !side.has_ever_run() && !side.runs() && !side.may_run(self.pass)?;
        if has_never_run {
            return Ok(self.edit_in_place(&side));
        }
        self.set_job_state(JobState::Reconciling);
        if let Some(other) = other {
            self.enter(colour.active());
            let message = format!("The edit waits until {} is deleted.", other.name());
            let advice = if other.is_deleting() {
                WHY_A_DELETION_WAITS
            } else {
                "Drey keeps that side while it may be the only one that runs. To go on without it, delete it."
            };
            let waiting = Activity::new(Pace::Watch, Reason::Terminating, message);
            return Ok(waiting.overdue_at(self.pass.readiness_deadline(), advice).into());
        }
        let is_stateless = self.template.job.as_ref().is_some_and(|job| job.upgrade_mode == UpgradeMode::Stateless);
        if is_stateless || class == Class::SavepointRedeploy {
            return Ok(self.begin(colour.other(), Origin::Template));
        }
        // A typo would only abort the transition, but state that has changed its meaning would go unnoticed.
        if let Some(objection) = trial::objection(self.pass, self.template, &side.inheritance(), Stake::State)? {
            self.enter(colour.active());
            if objection.trouble().is_some() {
                self.set_job_state(JobState::Failing);
            }
            return Ok(objection);
        }
        self.hand_over(&side)
    }

    pub(super) fn edit_in_place(&mut self, side: &Side<'_>) -> Progress {
        self.enter(side.colour.active());
        self.pass.memory.retries.attempts = None;
        if !self.apply_in_place(side) {
            self.set_job_state(JobState::Reconciling);
            return Activity::new(Pace::GoOn, Reason::Updating, format!("Passing the edit on to {}.", side.name()))
                .into();
        }
        self.set_note(None);
        self.mirror_status(side)
    }

    /// Why the transition to the current spec was aborted, if it was.
    fn failed_edit(&self) -> Option<String> {
        let Some(Record { spec, note: Some(Note::Aborted { why }), .. }) = &self.record else { return None };
        (class_of_edit(spec.deployment()?, self.template, &self.pass.options) == Class::Ignore).then(|| why.clone())
    }

    /// Reports the aborted transition. The serving side gets only the edits made since, which need no restart.
    fn hold_failed_edit(&mut self, side: &Side<'_>, why: &str) -> Progress {
        let failed = self.record.as_ref().and_then(|record| record.spec.deployment());
        // The state is passed on in any case, since a suspension may have waited for the transition to end.
        let spec = failed
            .and_then(|failed| self.with_edit_since(side, failed))
            .unwrap_or_else(|| self.with_wanted_state(side.spec.clone()));
        if !self.may_be_ahead_of_the_record(side)
            && side.converge(self.pass, self.spec, &spec) != SpecUpdate::Pending
            && let Some(record) = self.record
        {
            record.spec = self.spec.clone();
        }
        let serving = self.mirror_status(side);
        if is_suspended(self.template) {
            return serving;
        }
        if let Some(trouble) = serving.trouble() {
            self.pass.report_also(trouble.clone());
        }
        self.set_job_state(JobState::Failing);
        let message = format!(
            "{why} {} keeps its spec. Fix the edit, undo it, or change `restartNonce` to try it again.",
            side.name()
        );
        Progress::Stalled(Trouble::upgrade(Reason::TransitionAborted, message))
    }

    /// Gives the parent the serving side's job state and error.
    fn mirror_status(&mut self, side: &Side<'_>) -> Progress {
        if side.is_ready() {
            self.set_job_state(JobState::Running);
            return Progress::Ready;
        }
        if side.is_idle() && side.error().is_none() {
            self.set_job_state(if is_suspended(side.spec) { JobState::Suspended } else { JobState::Finished });
            return Progress::Idle("The job is suspended, or has finished.");
        }
        let is_shown_as_is =
            |state: &JobState| ![JobState::Running, JobState::Finished, JobState::Canceled].contains(state);
        self.set_job_state(side.job.state.filter(is_shown_as_is).unwrap_or(JobState::Reconciling));
        match side.error() {
            Some(_) if side.is_stalled() => Progress::Stalled(Trouble::other(Reason::SideFailing, side.describe())),
            Some(_) => Progress::Troubled(Trouble::other(Reason::SideFailing, side.describe())),
            None => Activity::new(Pace::Watch, Reason::SideNotReady, side.describe()).into(),
        }
    }

    /// Makes `other` the serving side, without a transition.
    fn adopt(&mut self, other: &Side<'_>) -> Progress {
        self.enter(other.colour.active());
        Activity::new(Pace::GoOn, Reason::Adopted, "Only the other side runs, so it serves.").into()
    }

    /// Somebody has deleted the serving side, and its state with it.
    fn side_is_gone(&mut self, colour: Colour, other: Option<&Side<'_>>) -> Flow<Progress> {
        self.enter(colour.active());
        if let Some(other) = other.filter(|other| other.runs()) {
            return Ok(self.adopt(other));
        }
        let recorded = self.record.as_ref().and_then(|record| record.spec.deployment());
        let is_redeploy = recorded
            .is_some_and(|old| class_of_edit(old, self.template, &self.pass.options) == Class::SavepointRedeploy);
        let is_stateless = self.template.job.as_ref().is_some_and(|job| job.upgrade_mode == UpgradeMode::Stateless);
        if !is_redeploy && !is_stateless {
            self.set_job_state(JobState::Failing);
            let message = format!(
                "{} was deleted. {MANUAL_RESTORE} Set `job.initialSavepointPath` and change \
                 `job.savepointRedeployNonce`, or set `upgradeMode: stateless` to start empty.",
                colour.name(self.pass)
            );
            return Ok(Progress::Stalled(Trouble::upgrade(Reason::SideDeleted, message)));
        }
        if is_suspended(self.template) {
            self.set_job_state(JobState::Suspended);
            return Ok(Progress::Idle("The job is suspended."));
        }
        if let Some(other) = other {
            other.delete(self.pass);
        }
        if other.is_some() || Side::find(self.pass, colour)?.is_some() {
            self.set_job_state(JobState::Reconciling);
            let waiting = Activity::new(Pace::Watch, Reason::Terminating, "Waiting until the deleted side is gone.");
            return Ok(waiting.overdue_at(self.pass.readiness_deadline(), WHY_A_DELETION_WAITS).into());
        }
        Ok(self.begin(colour, Origin::Template))
    }
}
