//! What FlinkDeployment and FlinkSessionJob do alike, before their planner and after it.

use drey_api::spec::{DesiredState, FlinkSpec};
use drey_api::status::{ErrorType, LifecycleState};
use drey_api::{FlinkVersion, Problem, Problems, Time, options};

use crate::diff::Comparable;
use crate::ledger::{Ending, Ledger, Lifecycle, Release, Rollout};
use crate::lifecycle::{place_in_queue, rollback_deadline, rollback_notice, trouble_of_the_stable_spec};
use crate::observation::Memo;
use crate::pass::{Need, Pass};
use crate::progress::{Progress, Trouble};
use crate::{AnyStatus, Component, Event, Reason, Step};

const MAX_MISSPELLINGS: usize = 5;

/// The step for a resource that lacks our finalizer, which has to come before anything else.
pub(crate) fn before_any_work(pass: &mut Pass<'_>) -> Option<Progress> {
    match (pass.has_finalizer(), pass.metadata.is_deleting()) {
        (true, false) => None,
        (true, true) => {
            let message = format!("Cleaning up {}", pass.kind);
            pass.emit_once(&"cleanup", || Event::normal(Component::Operator, Reason::Cleanup, message));
            None
        }
        (false, false) => Some(pass.add_finalizer()),
        (false, true) => Some(Progress::Idle("Drey has removed its finalizer.")),
    }
}

/// Without its record, Drey cannot know what is safe, so it touches nothing.
pub(crate) fn unreadable_status(mut pass: Pass<'_>, problem: &Problem) -> Result<Step, Need> {
    let message = format!(
        "The status cannot be read, so the resource is left as it is. {problem} To delete it all the same, remove its finalizer."
    );
    let progress =
        pass.settle(Ok(Progress::Stalled(Trouble::other(Reason::UnreadableStatus, message).of(Component::Operator))))?;
    // The stored error may be as unreadable as the rest, so memory says whether this is news.
    if !pass.is_first_time(&problem) {
        return Ok(pass.into_step(None, &progress));
    }
    let report = pass.report(progress, None);
    Ok(pass.into_step(report.error.map(|error| AnyStatus::ErrorOnly { error }), &report.progress))
}

/// What is wrong with the current spec. That depends on the lifecycle's state too, so it is worked
/// out again for each generation, each `transition` and each revision of the defaults.
pub(crate) fn verdict(pass: &mut Pass<'_>, transition: Time, validate: impl FnOnce(&Pass<'_>) -> Problems) -> Problems {
    let occasion = (pass.metadata.generation, transition, pass.defaults.revision);
    let known = pass.memory.spec.verdict.take().filter(|(judged, _)| *judged == occasion);
    let problems = known
        .map_or_else(|| (*pass.observation.once(Memo::Verdict, || validate(pass))).clone(), |(_, problems)| problems);
    pass.memory.spec.verdict = Some((occasion, problems.clone()));
    problems
}

/// Sets the error and the lifecycle state. An invalid spec comes before any other trouble.
pub(crate) fn summarize<Spec: Comparable>(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<Spec>,
    spec: Option<&Spec>,
    mut progress: Progress,
    problems: &Problems,
    has_no_job_manager: bool,
) -> Progress {
    if !problems.is_empty() && !pass.metadata.is_deleting() {
        let cluster = spec.and_then(Spec::cluster);
        let is_unsupported = cluster.is_some_and(|spec| spec.flink_version.is_none_or(|it| it < FlinkVersion::OLDEST))
            || (spec.is_none() && problems.as_slice().iter().any(|problem| problem.field == "spec.flinkVersion"));
        let reason = if is_unsupported { Reason::UnsupportedFlinkVersion } else { Reason::ValidationError };
        let invalid = Progress::Stalled(Trouble::new(ErrorType::Validation, reason, problems.to_string()));
        if let Some(trouble) = std::mem::replace(&mut progress, invalid).trouble() {
            pass.report_also(trouble.clone());
        }
    } else if ledger.uses_stable_spec()
        && progress.trouble().is_some_and(|it| it.reason != Reason::RolledBack)
        && !has_pending_edit(ledger, spec)
        && !pass.metadata.is_deleting()
    {
        pass.report_also(trouble_of_the_stable_spec());
    }
    let is_left_alone = || !pass.metadata.is_deleting() && !has_pending_edit(ledger, spec);
    let rollback_at = rollback_deadline(pass, ledger).filter(|_| is_left_alone());
    pass.memory.figures.rollback_at = rollback_at;
    if let Some(time) =
        rollback_at.filter(|_| progress.trouble().is_some() || progress.reason() == Reason::JobRestarting)
    {
        pass.report_also(rollback_notice(time));
    }
    pass.memory.figures.moving_since = place_in_queue(pass, ledger.moving());
    let (figures, is_live) = (&mut pass.memory.figures, ledger.lifecycle().has_run() && !ledger.job_has_ended());
    figures.is_rewound = ledger.is_rewound(pass.metadata.generation);
    figures.checkpoints.take_if(|watch| !is_live || watch.run != ledger.started_at());
    spec.inspect(|spec| warn_once(pass, ledger, *spec));
    if pass.has_words(&progress) {
        let rolled_back_to = ledger.uses_stable_spec().then(|| ledger.stable_spec()).flatten();
        spec.into_iter().chain(ledger.recorded()).chain(&rolled_back_to).for_each(|spec| pass.keep_secrets_of(spec));
    }
    let report = pass.report(progress, ledger.status().error.as_deref());
    ledger.set_error(report.error);
    if ledger.secure_restore_path() {
        pass.go_on();
    }
    let wants_suspension = spec.and_then(Spec::job).is_some_and(|job| job.state == DesiredState::Suspended);
    let summary = match lifecycle_state(pass, ledger, &report.progress, wants_suspension, has_no_job_manager) {
        // These describe the old spec's job, but tools would take them for the new one's.
        LifecycleState::Stable | LifecycleState::Deployed | LifecycleState::RolledBack
            if !is_refused(&report.progress) && has_pending_edit(ledger, spec) =>
        {
            LifecycleState::Upgrading
        }
        state => state,
    };
    ledger.set_summary(summary);
    report.progress
}

/// Whether Drey has turned the edit down. It keeps trying a stop, however long that has failed.
fn is_refused(progress: &Progress) -> bool {
    matches!(progress, Progress::Stalled(_))
        && !matches!(progress.reason(), Reason::SavepointError | Reason::UpgradeWaiting)
}

/// The warnings that each generation gets once.
fn warn_once<Spec: Comparable>(pass: &mut Pass<'_>, ledger: &Ledger<Spec>, spec: &Spec) {
    let generation = pass.metadata.generation;
    let checked = pass.memory.spec.warned_of.replace(generation);
    if checked != Some(generation) {
        warn_of_misspellings(pass, spec);
        crate::java_differences::announce(pass, ledger, spec, checked.is_none());
    }
}

/// A key that is ignored may be the one that was meant to keep the state.
fn warn_of_misspellings(pass: &mut Pass<'_>, spec: &impl FlinkSpec) {
    let own = spec.flink_configuration().flatten();
    let warning = |(key, _)| {
        let message =
            format!("`{key}` is not an option, and is ignored; the nearest is `{}`.", options::misspelling(key)?);
        Some(Event::warning(Component::Operator, Reason::UnknownOption, message))
    };
    pass.emit_all(own.iter().filter_map(warning).take(MAX_MISSPELLINGS));
}

pub(crate) fn has_pending_edit<Spec: Comparable>(ledger: &Ledger<Spec>, spec: Option<&Spec>) -> bool {
    spec.and_then(|spec| ledger.edit_to(spec)).is_some()
}

fn lifecycle_state<Spec: FlinkSpec>(
    pass: &Pass<'_>,
    ledger: &Ledger<Spec>,
    progress: &Progress,
    wants_suspension: bool,
    has_no_job_manager: bool,
) -> LifecycleState {
    let error = ledger.status().error.as_deref();
    // An invalid spec comes first in the error, and the reasons beside it still count.
    let mut reasons = error.and_then(Reason::of_error).into_iter().chain(pass.side_reasons());
    let needs_restore = reasons.any(Reason::needs_restore);
    let says_deleting = pass.metadata.is_deleting() && !pass.memory.writes.schema.refuses_deleting;
    match ledger.lifecycle() {
        // A resource that has never run goes at once, and with `DELETING` it would read as lost.
        lifecycle if says_deleting && lifecycle != Lifecycle::New => LifecycleState::Deleting,
        Lifecycle::New | Lifecycle::Lost if error.is_some() => LifecycleState::Failed,
        Lifecycle::New if wants_suspension => LifecycleState::Suspended,
        // Until Drey has looked for the job, it may still run.
        Lifecycle::Lost if wants_suspension && matches!(progress, Progress::Idle(_)) => LifecycleState::Suspended,
        Lifecycle::New | Lifecycle::Lost => LifecycleState::Created,
        Lifecycle::Starting { release: Release::Stable, .. }
        | Lifecycle::Suspending { release: Release::Stable, .. }
        | Lifecycle::Stopping { rollout: Rollout::JavaRollback, .. } => LifecycleState::RollingBack,
        Lifecycle::Starting { .. }
        | Lifecycle::Suspending { .. }
        | Lifecycle::Stopping { .. }
        | Lifecycle::Ended { rollout: Rollout::JavaUpgrade, .. }
        | Lifecycle::Ended { ending: Ending::Stopped(_) | Ending::Cancelled(Some(_)), .. } => LifecycleState::Upgrading,
        Lifecycle::Suspended { .. } => LifecycleState::Suspended,
        Lifecycle::Ended { ending: Ending::Failed, .. } => LifecycleState::Failed,
        _ if has_no_job_manager && needs_restore => LifecycleState::Failed,
        lifecycle if lifecycle.release() == Release::Stable => LifecycleState::RolledBack,
        _ if ledger.is_stable() => LifecycleState::Stable,
        _ => LifecycleState::Deployed,
    }
}
