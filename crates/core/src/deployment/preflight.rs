//! Checks, before a healthy cluster is stopped, that its successor could be created.
//!
//! A fault is certain, and holds the upgrade until it is fixed. A doubt holds it only for a while.

use std::time::Duration;

use drey_api::options;
use drey_api::spec::DeploymentSpec;

use super::probe::Probes;
use super::staging::recheck_pause;
use super::{image_pull, sample};
use crate::lifecycle::Preflight;
use crate::memory::{Check, MAX_FINDINGS, has_fault};
use crate::observation::Memo;
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{Component, Event, Reason};

/// How long a check that has passed counts, while the upgrade waits for something else.
const VALIDITY: Duration = Duration::from_mins(10);
/// How long a doubt may last before it is an error.
const QUIET_DOUBT: Duration = Duration::from_secs(5);
pub(super) fn objection(
    pass: &mut Pass<'_>,
    running: &DeploymentSpec,
    next: &DeploymentSpec,
    scope: Preflight,
) -> Flow<Option<Progress>> {
    let objects = pass.observation.once(Memo::NextObjects, || sample::objects(pass, next));
    if pass.options.get(&options::PREFLIGHT) {
        let earlier = pass.memory.run.preflight.clone().filter(|check| check.generation == pass.metadata.generation);
        let check = match earlier {
            Some(check) if pass.now < check.next_at => check,
            earlier => {
                let probes = Probes::new(pass, running, next, &objects)?;
                Box::new(check(pass, &probes, earlier.as_deref())?)
            }
        };
        let progress = verdict(pass, &check).filter(|_| scope == Preflight::Full || check.has_fault());
        pass.memory.run.preflight = Some(check);
        if progress.is_some() {
            return Ok(progress);
        }
    }
    image_pull::objection(pass, running, &objects, scope)
}

/// While what failed last time still fails, nothing else is asked.
fn check(pass: &mut Pass<'_>, probes: &Probes<'_>, earlier: Option<&Check>) -> Flow<Check> {
    let mut run = |indexes: &mut dyn Iterator<Item = usize>| -> Flow<_> {
        let mut findings = Vec::new();
        for index in indexes {
            findings.extend(probes.run(pass, index)?.map(|finding| (index, finding)));
            if findings.len() == MAX_FINDINGS {
                break;
            }
        }
        Ok(findings)
    };
    let earlier = earlier.filter(|earlier| !earlier.findings.is_empty());
    let mut findings = run(&mut earlier.iter().flat_map(|earlier| &earlier.findings).map(|(index, _)| *index))?;
    if findings.is_empty() || earlier.is_some_and(Check::has_fault) && !has_fault(&findings) {
        findings = run(&mut (0..probes.count()))?;
    }

    let since = earlier.filter(|it| it.has_fault() == has_fault(&findings)).map_or(pass.now, |it| it.since);
    let mut check =
        Check { generation: pass.metadata.generation, since, next_at: pass.now + recheck_pause(pass, since), findings };
    if !check.findings.is_empty() && !check.has_fault() {
        let deadline = since + pass.options.get(&options::PREFLIGHT_TIMEOUT);
        check.next_at = check.next_at.min(deadline);
        if pass.now >= deadline {
            let message = format!("The upgrade goes on, although the new cluster may not start: {}.", check.causes());
            pass.emit(Event::warning(Component::Operator, Reason::PreflightInconclusive, message));
            check.findings.clear();
        }
    }
    if check.findings.is_empty() {
        check.next_at = pass.now + VALIDITY;
    }
    Ok(check)
}

/// The causes come last, since a long error is cut short.
fn verdict(pass: &mut Pass<'_>, check: &Check) -> Option<Progress> {
    if check.findings.is_empty() {
        return None;
    }
    pass.wake_at(check.next_at);
    let way_past = format!("To upgrade without this check, set `{}` to false.", options::PREFLIGHT.key());
    if check.has_fault() {
        let message = format!(
            "The running cluster is left as it is, because the new one could not start. Fix the cause, or undo \
             the edit. {way_past} The cause: {}.",
            check.causes()
        );
        return Some(Progress::Stalled(Trouble::upgrade(Reason::PreflightFailed, message)));
    }
    let message = format!(
        "Drey cannot tell whether the new cluster would start, and upgrades after `{}` unless the edit is undone. \
         {way_past} The cause: {}.",
        options::PREFLIGHT_TIMEOUT.key(),
        check.causes()
    );
    Some(if pass.timer_expired(check.since + QUIET_DOUBT) {
        Progress::Troubled(Trouble::upgrade(Reason::PreflightInconclusive, message))
    } else {
        Activity::new(Pace::Watch, Reason::PreflightInconclusive, message).into()
    })
}
