//! `history`: the runs of a job, and what changed between them.

use anyhow::{Context, Result};
use drey_api::{Kind, ResourceRef, Time};
use drey_core::AnyResource;
use drey_core::history::{Cause, End, Run, State};
use drey_explain::changes::{self, Change};
use drey_explain::text::{age, shorten};
use drey_process::now;
use serde::Serialize;
use serde_json::{Value, json};

use crate::cluster::Named;
use crate::diff;
use crate::exit::Exit;
use crate::output::{self, BAD, FAINT, Output, PLAIN, Row, STRONG, Table, WARNING, paint};
use crate::program::program;
use crate::session::{NameArg, Session, SessionArgs};
use crate::sheet::{Sheet, Tone};

const LONGEST_LIST_OF_CHANGES: usize = 60;

#[derive(Debug, clap::Args)]
pub struct History {
    #[command(flatten)]
    name: NameArg,
    /// Show this run in full, with what had changed since the run before it
    #[arg(value_name = "RUN")]
    run: Option<u64>,
    /// Compare its spec with that of this run instead
    #[arg(long, value_name = "RUN", requires = "run")]
    since: Option<u64>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    session: SessionArgs,
}

/// A run, compared with an earlier one.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunEntry<'a> {
    #[serde(flatten)]
    pub run: &'a Run,
    pub downtime_seconds: Option<f64>,
    /// The run that `changes` start from.
    pub compared_with: Option<u64>,
    /// `None` if one of the two specs is not kept.
    pub changes: Option<Vec<Change>>,
    spec: Option<Value>,
}

impl History {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let cluster = Session::open(&self.session).await?.cluster;
        let (job, runs) = match cluster.find_past_or_present(&self.name.text).await? {
            Named::Present(stored) => (stored.resource.reference(), cluster.history_of(&stored).await?.runs),
            Named::Deleted(job, history) => {
                output::warn(format!("{job} has been deleted. This is what it has left."));
                (job, history.runs)
            }
        };
        let entry = |run, earlier| RunEntry::new(job.kind, &runs, run, earlier);
        let Some(number) = self.run else {
            let entries: Vec<_> = runs.iter().map(|run| entry(run, None)).collect();
            self.output.print(&json!({"runs": entries}), || table(&entries))?;
            output::say(&if runs.is_empty() {
                format!("No run of {job} is recorded. The history begins with the next change.\n")
            } else {
                format!("\nFor a run's state, its Warnings and its changes: {} history {} RUN\n", program(), job.name)
            });
            return Ok(Exit::Success);
        };
        let earlier = self.since.map(|number| numbered(&job, &runs, number)).transpose()?;
        let entry = entry(numbered(&job, &runs, number)?, earlier);
        self.output.print(&json!({"runs": [&entry]}), || entry.in_full(&job))?;
        Ok(Exit::Success)
    }
}

pub(crate) fn numbered<'a>(job: &ResourceRef, runs: &'a [Run], number: u64) -> Result<&'a Run> {
    runs.iter().find(|run| run.number == number).with_context(|| match runs.first().zip(runs.last()) {
        Some((first, last)) => format!("the history of {job} has the runs {} to {}", first.number, last.number),
        None => format!("no run of {job} is recorded"),
    })
}

fn table(entries: &[RunEntry<'_>]) -> String {
    if entries.is_empty() {
        return String::new();
    }
    let heading = Table::heading(&["RUN", "AGE", "CAUSE", "BY", "IMAGE", "DOWNTIME", "END", "CHANGES"]);
    Table::default().format(&[heading].into_iter().chain(entries.iter().map(RunEntry::cells)).collect::<Vec<_>>())
}

impl<'a> RunEntry<'a> {
    /// The spec is compared with that of `earlier`, or else with that of the run before.
    pub fn new(kind: Kind, runs: &[Run], run: &'a Run, earlier: Option<&Run>) -> Self {
        let previous = runs.iter().rfind(|other| other.number < run.number);
        let last_working = runs.iter().rfind(|other| other.number < run.number && other.running_since.is_some());
        let earlier = earlier.or(previous);
        let spec = run.spec();
        Self {
            run,
            downtime_seconds: last_working.and_then(|previous| run.downtime_after(previous)).map(|it| it.as_secs_f64()),
            compared_with: earlier.map(|earlier| earlier.number),
            changes: earlier.and_then(|earlier| changes_between(kind, [&earlier.spec()?, spec.as_ref()?])),
            spec,
        }
    }

    fn cells(&self) -> Row {
        let run = self.run;
        let or_dash = |text: Option<String>| (PLAIN, text.unwrap_or("-".into()));
        let paths: Vec<_> = self.changes.iter().flatten().map(|change| &*change.path).collect();
        vec![
            (PLAIN, run.number.to_string()),
            (PLAIN, age(now().since(run.started))),
            (if run.cause.is_an_edit() { PLAIN } else { WARNING }, format!("{:?}", run.cause)),
            or_dash(run.changed_by.clone()),
            or_dash(run.image.clone()),
            or_dash(self.downtime_seconds.map(|seconds| age(std::time::Duration::from_secs_f64(seconds.ceil())))),
            run.end.map_or(or_dash(None), |end| (if end == End::Failed { BAD } else { PLAIN }, format!("{end:?}"))),
            (PLAIN, shorten(&paths.join(", "), LONGEST_LIST_OF_CHANGES)),
        ]
    }

    pub fn sheet(&self) -> Sheet {
        let (run, mut sheet) = (self.run, Sheet::default());
        let at = |time: Time| format!("{} ({} ago)", time.whole_seconds(), age(now().since(time)));
        let by = run.changed_by.as_ref().map(|manager| format!(" The last to edit the spec was {manager}."));
        sheet.add("Started", Tone::Plain, &at(run.started));
        sheet.add("Because", Tone::Plain, &format!("{}{}", cause_in_words(run.cause), by.unwrap_or_default()));
        sheet.add_lines("Side", Tone::Plain, run.side.as_slice());
        sheet.add_lines("Image", Tone::Plain, run.image.as_slice());
        sheet.add_lines("Job id", Tone::Plain, run.job_id.map(|id| id.to_string()).as_slice());
        sheet.add("Restored", Tone::Plain, state_in_words(&run.restored));
        match (run.running_since, self.downtime_seconds) {
            (Some(since), Some(seconds)) => sheet.add(
                "Running",
                Tone::Plain,
                &format!("{}, {seconds:.1} s after the last working run's stop began", at(since)),
            ),
            (Some(since), None) => sheet.add("Running", Tone::Plain, &at(since)),
            (None, _) => sheet.add("Running", Tone::Warning, "It has not been seen to run."),
        }
        for drain in &run.drains {
            sheet.add(
                "Moved",
                Tone::Plain,
                &format!("{} The node {} was drained.", drain.time.whole_seconds(), drain.node),
            );
        }
        for warning in &run.warnings {
            sheet.add(
                "Warning",
                Tone::Warning,
                &format!("{} {}: {}", warning.time.whole_seconds(), warning.reason, warning.message),
            );
        }
        if let Some((end, stopped)) = run.end.zip(run.stopped) {
            sheet.add("Ended", Tone::Plain, &format!("{}. {}", at(stopped), end_in_words(end)));
            match (&run.state, run.job_id) {
                (State::Unknown, Some(id)) => {
                    let hint =
                        format!("No path is recorded. Any checkpoint that is left is in <checkpoint directory>/{id}");
                    sheet.add("State", Tone::Plain, &hint)
                }
                (state, _) => sheet.add("State", Tone::Plain, state_in_words(state)),
            }
        }
        sheet
    }

    fn in_full(&self, job: &ResourceRef) -> String {
        let changes = match (self.compared_with, &self.changes) {
            (None, _) => String::new(),
            (Some(other), None) => {
                paint(FAINT, format!("Its spec or that of run {other} was too large to keep.")) + "\n"
            }
            (Some(other), Some(changes)) if changes.is_empty() => format!("It has the spec of run {other}.\n"),
            (Some(other), Some(changes)) => {
                format!("Since run {other}:\n{}", changes.iter().map(diff::plain_line).collect::<String>())
            }
        };
        format!("{}\n{}{changes}", paint(STRONG, format!("{job}, run {}", self.run.number)), self.sheet().text())
    }
}

/// A blue/green deployment's runs have the specs of its sides.
fn changes_between(kind: Kind, specs: [&Value; 2]) -> Option<Vec<Change>> {
    let kind = if kind == Kind::SessionJob { kind } else { Kind::Deployment };
    let [old, new] = specs.map(|spec| AnyResource::from_json(kind, &json!({"spec": spec}).to_string()).ok());
    Some(changes::between(&old?, &new?, specs))
}

fn state_in_words(state: &State) -> &str {
    match state {
        State::Empty => "No state",
        State::Path(path) => path,
        State::Unknown => "Not recorded",
    }
}

const fn cause_in_words(cause: Cause) -> &'static str {
    match cause {
        Cause::Creation => "The resource was created.",
        Cause::Edit => "The spec was edited.",
        Cause::Restart => "`restartNonce` was changed.",
        Cause::Resume => "The job was resumed.",
        Cause::Restore => "The job was redeployed from `initialSavepointPath`.",
        Cause::Rollback => "The run before it did not become stable, so Drey went back to the last stable spec.",
        Cause::Autoscaler => "The autoscaler changed the parallelism.",
        Cause::Failure => "The run before it had failed.",
        Cause::Drain => "A node of the job was drained.",
        Cause::Recovery => "The job was lost, cancelled or unhealthy, or its session cluster restarted.",
        Cause::Unknown => "The run is older than its history.",
    }
}

const fn end_in_words(end: End) -> &'static str {
    match end {
        End::Savepoint => "The job was stopped with a savepoint.",
        End::Cancelled => "The job was cancelled.",
        End::Halted => "Its JobManager was stopped, and the HA metadata was kept.",
        End::Failed => "The job failed.",
        End::Finished => "The job finished.",
        End::Removed => "Its cluster was removed or lost.",
    }
}
