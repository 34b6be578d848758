//! Replies of real Flink must parse, and mean what was done to the job when they were recorded.

use anyhow::{Context, Result, bail};
use drey_flink::Failure;
use drey_flink::rest::{
    CheckpointDetails, CheckpointOutcome, CheckpointSettings, CheckpointStatistics, ClusterOverview, Exceptions,
    JobMetrics, JobResult, Jobs, Operation, Reply, RestError, SavepointOutcome, ServerInfo,
};
use serde_json::Value;

use crate::data::{File, text};
use crate::report::Report;

/// A reply that only has to be a success, since no decision rests on its body.
const SUCCESS: &str = "success";

/// By file name. `{/a/b}` stands for that field of the reply, and `*` for any text.
const MEANINGS: &[(&[&str], &str)] = &[
    (&["config"], "Flink {/flink-version}"),
    (&["overview"], "1 TaskManagers"),
    (&["jobs-overview"], "{/jobs/0/jid} RUNNING"),
    (&["jobs-overview-failed"], "{/jobs/0/jid} FAILED"),
    (&["jobs-overview-restarting"], "{/jobs/0/jid} RESTARTING"),
    (&["jobs-overview-stopped"], "{/jobs/0/jid} FINISHED"),
    (&["execution-result", "execution-result-restarting", "execution-result-stopped"], "no failure"),
    (&["execution-result-failed"], "failed: Recovery is suppressed by NoRestartBackoffTimeStrategy -> asked to fail"),
    (&["exceptions"], "no exception"),
    (&["exceptions-failed"], "failed: Recovery is suppressed by NoRestartBackoffTimeStrategy -> asked to fail"),
    (&["exceptions-restarting"], "failed: asked to fail"),
    (&["job-metrics"], "Some(0) restarts, Some(*) checkpoints"),
    (&["checkpoints", "checkpoints-restored", "checkpoints-stopped"], "state at {/latest/completed/external_path}"),
    (&["checkpoints-failed", "checkpoints-restarting"], "no state"),
    (&["checkpoints-config"], "periodic: true, retained: true"),
    (&["checkpoint-details"], "state at {/external_path}"),
    (&["checkpoint-done"], "checkpoint {/operation/checkpointId}"),
    (&["savepoint-done"], "state at {/operation/location}"),
    (&["savepoint-failed"], "failed: An Exception occurred while triggering the checkpoint*/proc/none*"),
    (&["stop-failed-result"], "failed: Could not find Flink job*"),
    (&["stop-restarting-result"], "failed: Checkpoint triggering task*Not all required tasks are currently running."),
    (&["savepoint-unknown"], "unknown trigger"),
    (&["cancel-stopped"], "the job is over"),
    (&["job-unknown"], "Flink answered 404: Job 00000000000000000000000000000000 not found*"),
    (&["checkpoint-trigger", "dispose", "dispose-done", "stop-failed", "stop-restarting"], SUCCESS),
    (&["savepoint-trigger", "savepoint-trigger-bad", "savepoint-trigger-repeated"], SUCCESS),
    (&["savepoint-trigger-repeated-after-failure"], SUCCESS),
    (&["job", "job-config", "job-status", "jobs", "taskmanagers"], SUCCESS),
];

pub(crate) fn check(files: &[File]) -> Result<Report> {
    let mut report = Report::new("REST replies", &[]);
    for file in files {
        let recorded: Value = serde_json::from_str(&file.text).with_context(|| file.name.clone())?;
        let reply =
            Reply { status: serde_json::from_value(recorded["status"].clone())?, body: recorded["reply"].to_string() };
        let meaning = meaning(text(&recorded["request"]["path"]), &reply).unwrap_or_else(|error| refusal(&error));
        let expected = expectation(&file.name, &recorded["reply"])?;
        report.count();
        if !matches(&expected, &meaning) {
            report.fail(&file.name, format!("it means `{expected}`, and Drey read `{meaning}`"));
        }
    }
    Ok(report)
}

fn expectation(file: &str, reply: &Value) -> Result<String> {
    let stem = file.rsplit('/').next().unwrap_or(file).trim_end_matches(".json");
    let Some((_, pattern)) = MEANINGS.iter().find(|(stems, _)| stems.contains(&stem)) else {
        bail!("{file} has no expected meaning; add one");
    };
    let [before, pointer, after] = pattern.split(['{', '}']).collect::<Vec<_>>()[..] else {
        return Ok((*pattern).into());
    };
    let field = reply.pointer(pointer).with_context(|| format!("{file} has no {pointer}"))?;
    Ok(format!("{before}{}{after}", field.to_string().trim_matches('"')))
}

fn matches(pattern: &str, text: &str) -> bool {
    let Some((start, more)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(start)
        .is_some_and(|rest| (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|end| matches(more, end))))
}

fn meaning(path: &str, reply: &Reply) -> Result<String, RestError> {
    let failed = |failure: Failure| format!("failed: {}", failure.summary());
    let state = |path: Option<String>| path.map_or_else(|| "no state".into(), |path| format!("state at {path}"));
    let segments: Vec<_> = path.split('?').next().unwrap_or(path).split('/').skip(1).collect();
    Ok(match segments[..] {
        ["config"] => format!("Flink {}", reply.parse::<ServerInfo>()?.flink_version),
        ["overview"] => format!("{} TaskManagers", reply.parse::<ClusterOverview>()?.taskmanagers),
        ["jobs", "overview"] => {
            let jobs = reply.parse::<Jobs>()?.jobs.into_iter().filter(|job| !job.is_stub());
            jobs.map(|job| format!("{} {}", job.jid, job.state())).collect::<Vec<_>>().join(", ")
        }
        ["jobs", _, "execution-result"] => reply.parse::<JobResult>()?.failure().map_or("no failure".into(), failed),
        ["jobs", _, "exceptions"] => {
            let entries = reply.parse::<Exceptions>()?.newest_first();
            entries.first().map_or("no exception".into(), |newest| failed(Failure::new(&newest.stacktrace)))
        }
        ["jobs", _, "metrics"] => {
            let metrics = reply.parse::<JobMetrics>()?;
            format!("{:?} restarts, {:?} checkpoints", metrics.restarts(), metrics.completed_checkpoints())
        }
        ["jobs", _, "checkpoints"] if reply.status == 200 => {
            state(reply.parse::<CheckpointStatistics>()?.newest().and_then(|newest| newest.path))
        }
        ["jobs", _, "checkpoints", "config"] => {
            let settings = reply.parse::<CheckpointSettings>()?;
            format!("periodic: {}, retained: {}", settings.are_periodic(), settings.survive_a_cancel())
        }
        ["jobs", _, "checkpoints", "details", _] => state(reply.parse::<CheckpointDetails>()?.external_path),
        ["jobs", _, "checkpoints", _] => match reply.parse::<Operation<CheckpointOutcome>>()?.outcome {
            Some(outcome) => outcome.id().map_or_else(failed, |id| format!("checkpoint {id}")),
            None => "under way".into(),
        },
        ["jobs", _, "savepoints", _] => match reply.parse::<Operation<SavepointOutcome>>()?.outcome {
            Some(outcome) => outcome.location().map_or_else(failed, |path| state(Some(path))),
            None => "under way".into(),
        },
        _ => reply.success().map(|_| SUCCESS)?.into(),
    })
}

fn refusal(error: &RestError) -> String {
    match error {
        _ if error.is_unknown_trigger() => "unknown trigger".into(),
        _ if error.is_job_over() => "the job is over".into(),
        _ if error.is_checkpointing_off() => "checkpointing is off".into(),
        _ => error.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;

    #[test]
    fn the_counter_jobs_replies_mean_what_happened_to_it() {
        assert_eq!(check(&data::committed("rest", ".json")).unwrap().failures(), [""; 0]);
    }

    #[test]
    fn a_star_matches_any_text_and_nothing_else_is_loose() {
        assert_eq!(["a-é-c", "ac", "a-c!", "c"].map(|text| matches("a*c", text)), [true, true, false, false]);
    }
}
