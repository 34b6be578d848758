//! A job's exceptions, as Events.

use std::time::Duration;

use drey_api::Time;
use drey_api::config::StringMap;
use drey_api::options::{EXCEPTION_EVENT_LIMIT, EXCEPTION_EVENT_LINES};
use drey_flink::Failure;
use drey_flink::rest::{ExceptionEntry, JobOverview, read};

use crate::diff::Comparable;
use crate::event::java_hash;
use crate::facts::Loss;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::{Need, Pass};
use crate::{Component, Event, Reason};

/// How far back an operator that has just started reports.
const LOOK_BACK: Duration = Duration::from_mins(30);
const MAX_POD_NAME: usize = 253;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// The history is read only when the job has changed, so a steady job costs no call.
    pub(crate) fn report_exceptions(&mut self, run: &Run<Spec>, job: &JobOverview) -> Result<(), Need> {
        let is_recent = |millis| self.pass.now.since(Time::from_millis(millis)) < LOOK_BACK;
        let known = &self.pass.memory.job.exceptions;
        if known.read_at_change == job.last_modification || !is_recent(job.last_modification) {
            return Ok(());
        }
        let limit = self.pass.options.get(&EXCEPTION_EVENT_LIMIT);
        let Ok(history) = self.pass.flink(&run.endpoint, read::exceptions(job.jid, limit.max(1)))? else {
            return Ok(());
        };
        let entries = history.newest_first();
        let is_new = |entry: &&ExceptionEntry| {
            known.reported_until.map_or_else(|| is_recent(entry.timestamp), |until| entry.timestamp > until)
        };
        let events: Vec<_> = entries.iter().filter(is_new).take(limit).map(|entry| event(self.pass, entry)).collect();

        let known = &mut self.pass.memory.job.exceptions;
        known.read_at_change = job.last_modification;
        known.reported_until = known.reported_until.max(entries.first().map(|entry| entry.timestamp));
        known.newest =
            entries.first().map(|entry| Failure::new(&entry.stacktrace).summary().chars().take(1024).collect());
        let task_managers = entries.iter().filter_map(|entry| entry.task_manager_id.as_deref());
        known.task_managers =
            task_managers.filter(|id| id.len() <= MAX_POD_NAME).take(Loss::MOST).map(Box::from).collect();
        for event in events {
            self.pass.emit(event);
        }
        Ok(())
    }
}

fn event(pass: &Pass<'_>, entry: &ExceptionEntry) -> Event {
    let limit = pass.options.get(&EXCEPTION_EVENT_LINES);
    let mut lines: Vec<_> = entry.stacktrace.lines().take(limit).map(str::to_owned).collect();
    let left_out = entry.stacktrace.lines().count().saturating_sub(limit);
    if left_out > 0 {
        lines.push(format!("... ({left_out} more lines)"));
        // The first lines are mostly Flink's own, and the user's error is at the end.
        let root_cause = entry.stacktrace.lines().skip(limit).filter(|line| line.starts_with("Caused by: ")).last();
        lines.extend(root_cause.map(str::to_owned));
    }
    let message = lines.join("\n");

    let details = [("task-name", &entry.task_name), ("endpoint", &entry.endpoint), ("tm-id", &entry.task_manager_id)];
    let details = details.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value.clone()?)));
    let labels =
        entry.failure_labels.iter().flatten().map(|(key, value)| (format!("failure-label-{key}"), value.clone()));
    let mut annotations: StringMap = details.chain(labels).collect();
    annotations.insert("exception-timestamp".into(), Time::from_millis(entry.timestamp).to_string());
    Event {
        key: Some(format!("jobmanager-exception-{:x}", java_hash(&message).wrapping_add(31))),
        annotations,
        ..Event::warning(Component::Job, Reason::JobException, message)
    }
}
