//! Reports the TaskManagers that have crashed, run out of memory or been evicted. No decision rests on that.

use std::time::Duration;

use drey_api::Time;
use drey_api::record::MoveStep;
use drey_api::spec::DeploymentSpec;
use drey_flink::telling_lines;

use super::config::config_at_launch;
use crate::facts::{Cluster, Loss, LossCause};
use crate::ledger::Ledger;
use crate::pass::{Interruption, Need, Pass};
use crate::progress::{Progress, Trouble};
use crate::redact::Redactor;
use crate::{Component, Event, Freshness, Reason};

const MAX_QUOTED_CHARS: usize = 600;
/// How long after a loss Drey may first see that the job is down: Flink's heartbeat, and a routine reconcile.
pub(super) const DETECTION_TIME: Duration = Duration::from_mins(2);

/// The recent losses of the current run.
pub(super) struct Report {
    /// When the last one happened.
    pub(super) time: Time,
    pub(super) message: String,
}

impl Report {
    pub(super) fn of(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, cluster: &Cluster) -> Option<Self> {
        let exceptions = &pass.memory.job.exceptions;
        // The first exception may come from a task elsewhere, whose connection to the pod has closed.
        let is_blamed = |pod: &str| {
            let mut words = exceptions.newest.iter().flat_map(|text| text.split([' ', '\'', '(', '[', ']']));
            exceptions.task_managers.iter().any(|id| **id == *pod) || words.any(|word| word == pod)
        };
        let is_moving = ledger.moving().is_some_and(|it| matches!(it.step, MoveStep::Evicting | MoveStep::Restarting));
        let is_of_a_move = |loss: &Loss| is_moving || pass.memory.run.moved_at >= Some(loss.time);
        let counts = |loss: &&Loss| {
            is_recent(pass, ledger, loss.time)
                && match loss.cause {
                    LossCause::Deleted => !is_of_a_move(loss) && is_blamed(&loss.pod),
                    LossCause::Evicted { .. } => !is_of_a_move(loss),
                    LossCause::Exited { .. } => true,
                }
        };
        let last = cluster.losses.iter().filter(counts).max_by_key(|loss| loss.time)?;
        let count = match cluster.losses.iter().filter(counts).count() {
            1 => String::new(),
            Loss::MOST.. => format!(" At least {} TaskManagers have ended in 10 minutes.", Loss::MOST),
            count => format!(" {count} TaskManagers have ended in 10 minutes."),
        };
        let spec = ledger.deployed()?;
        let redactor = Redactor::of_run(&config_at_launch(pass, ledger, &spec), &spec);
        Some(Self { time: last.time, message: describe(last, &redactor) + &count })
    }

    pub(super) fn trouble(self) -> Trouble {
        Trouble::other(Reason::TaskManagerLost, self.message).of(Component::Job)
    }
}

/// Whether a loss at `time` is of the current run, and is still reported.
pub(super) fn is_recent(pass: &Pass<'_>, ledger: &Ledger<DeploymentSpec>, time: Time) -> bool {
    ledger.lifecycle().has_run() && time >= ledger.started_at().whole_seconds() && pass.now < time + Loss::LIFETIME
}

/// Warns of each new loss, also if the job has recovered already or the cluster is a session cluster.
pub(super) fn report(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    progress: &Progress,
) -> Result<Option<Report>, Need> {
    let Some(spec) = ledger.recorded().filter(|_| ledger.lifecycle().has_run()) else { return Ok(None) };
    let report = match pass.cluster(&pass.metadata.name, spec.mode(), Freshness::Cached) {
        Err(Interruption::Need(need)) => return Err(need),
        cluster => cluster.ok().and_then(|cluster| Report::of(pass, ledger, cluster)),
    };
    if let Some(Report { time, message }) = &report
        && pass.memory.run.loss_warned_of.replace(*time) != Some(*time)
    {
        // A job that is down has the same words as its trouble, which gets a Warning of its own.
        if progress.reason() != Reason::TaskManagerLost {
            pass.emit(Event::warning(Component::Job, Reason::TaskManagerLost, message));
        }
    }
    Ok(report)
}

fn describe(loss: &Loss, redactor: &Redactor) -> String {
    let quote =
        |text: &str| redactor.clean(text).trim_end_matches('.').chars().take(MAX_QUOTED_CHARS).collect::<String>();
    let what = match &loss.cause {
        LossCause::Deleted => "was deleted while the job ran on it.".into(),
        LossCause::Evicted { reason, message } => format!("was evicted ({reason}): {}.", quote(message)),
        LossCause::Exited { container, exit } if exit.reason == "OOMKilled" => format!(
            "was killed at the memory limit of {container} (OOMKilled, exit code {}). Give it more memory, or more of \
             that as `jvm-overhead`.",
            exit.code
        ),
        LossCause::Exited { container, exit } => {
            let lines = telling_lines(&redactor.clean(&exit.message)).join(" | ");
            let log = if lines.is_empty() { lines } else { format!(" Its log says: {}.", quote(&lines)) };
            format!("exited with code {} in {container}.{log}", exit.code)
        }
    };
    format!("The TaskManager {} on the node {} {what}", loss.pod, loss.node)
}
