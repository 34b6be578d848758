//! Failures that Flink reports. They arrive as Java stack traces.

use drey_api::JobId;
use serde::Deserialize;

/// Only the trace is read; the serialized Java object beside it needs a JVM.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Failure {
    #[serde(default, rename = "stack-trace")]
    pub stack_trace: String,
}

impl Failure {
    pub fn new(stack_trace: &str) -> Self {
        Self { stack_trace: stack_trace.into() }
    }

    /// The trace that a JobManager logs when the job fails for good.
    pub fn in_log(log: &str, job: JobId) -> Option<Self> {
        let (_, rest) = log.rsplit_once(&format!("Job {job} reached terminal state FAILED."))?;
        Self::after_log_line(rest)
    }

    /// The trace that a JobManager has logged for the job's last checkpoint that failed.
    pub fn of_checkpoint_in_log(log: &str, job: JobId) -> Option<Self> {
        let (_, rest) = log.rsplit_once(&format!(" for job {job}. ("))?;
        Self::after_log_line(rest.split_once("consecutive failed attempts so far)")?.1)
    }

    /// `rest` starts at the end of a log entry's own message.
    fn after_log_line(rest: &str) -> Option<Self> {
        // A JSON layout has the whole entry in one line.
        let unescaped = rest
            .strip_prefix("\\n")
            .map(|entry| entry.lines().next().unwrap_or_default().replace("\\n", "\n").replace("\\t", "\t"));
        let mut lines = unescaped.as_deref().unwrap_or(rest).trim_start().lines();
        let first = lines.next()?;
        let is_of_trace = |line: &&str| line.starts_with('\t') || line.starts_with("Caused by: ");
        Some(Self::new(&[first].into_iter().chain(lines.take_while(is_of_trace)).collect::<Vec<_>>().join("\n")))
    }

    /// Flink could not create the job's JobMaster, so no task of it ran.
    pub fn is_of_initialization(&self) -> bool {
        self.stack_trace.contains("org.apache.flink.runtime.client.JobInitializationException")
    }

    /// The application's `main` threw before it got to the job. The second text is what Flink 2.3
    /// then says of a job that it was to recover.
    pub fn is_of_main(&self) -> bool {
        ["ProgramInvocationException", "Job recovery is not needed."].iter().any(|text| self.stack_trace.contains(text))
    }

    /// The job's restore path does not exist. Flink looks at that path only if the HA metadata has no checkpoint.
    pub fn is_of_missing_restore_path(&self) -> bool {
        self.stack_trace.contains("Cannot find checkpoint or savepoint file")
    }

    /// The snapshot has state for an operator that the job no longer has.
    pub fn is_unclaimed_state(&self) -> bool {
        ["Cannot map checkpoint/savepoint state", "There is no operator for the state"]
            .iter()
            .any(|text| self.stack_trace.contains(text))
    }

    /// The snapshot does not fit the job, and so no attempt to restore it can succeed.
    pub fn is_incompatible_state(&self) -> bool {
        const OF_PARALLELISM: [&str; 3] = [
            "Max parallelism mismatch between checkpoint/savepoint state and new program",
            "of the restored state is lower than the configured parallelism",
            "has been taken and the current maximum parallelism",
        ];
        self.is_unclaimed_state() || OF_PARALLELISM.iter().any(|text| self.stack_trace.contains(text))
    }

    /// `<class>: <message>` of the exception and of each cause, outermost first.
    pub fn causes(&self) -> Vec<&str> {
        // Flink's REST handlers wrap the trace of an unexpected error in this line.
        let mut lines = self.stack_trace.lines().filter(|line| *line != "<Exception on server side:");
        let first = lines.next();
        first.into_iter().chain(lines.filter_map(|line| line.strip_prefix("Caused by: "))).collect()
    }

    /// The outermost messages and the root cause, without class names or repeats.
    pub fn summary(&self) -> String {
        let mut messages: Vec<_> = self.causes().into_iter().map(without_classes).collect();
        // A wrapper often quotes its cause.
        messages.dedup_by(|cause, wrapper| wrapper.ends_with(*cause));
        if messages.len() > 3 {
            messages.drain(2..messages.len() - 1);
        }
        messages.join(" -> ")
    }

    /// A stop can fail after its savepoint has completed. That savepoint is good.
    pub fn completed_savepoint(&self) -> Option<&str> {
        let (_, rest) = self.stack_trace.split_once("StopWithSavepointStoppingException: ")?;
        let (_, rest) = rest.split_once("A savepoint has been created at: ")?;
        Some(rest.split_once(", but the corresponding job ")?.0)
    }
}

fn without_classes(mut line: &str) -> &str {
    while let Some((class, message)) = line.split_once(": ")
        && class.contains('.')
        && !class.contains(' ')
    {
        line = message;
    }
    line
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_jobs_failure_is_found_in_a_plain_or_json_log() {
        let (job, other) = (JobId::derive(&[&1]), JobId::derive(&[&2]));
        let trace = "a.Outer: outer\n\tat x\nCaused by: b.Root: Cannot map checkpoint/savepoint state\n\t... 4 more";
        let entry = format!("Job {job} reached terminal state FAILED.\n{trace}");
        let plain = format!("INFO Dispatcher [] - {entry}\nINFO Dispatcher [] - next\n\tat y");
        assert_eq!(Failure::in_log(&plain, job), Some(Failure::new(trace)));
        assert_eq!(Failure::in_log(&plain, other), None);
        let json = format!("{}\n{{}}", serde_json::json!({"message": entry}));
        assert_eq!(Failure::in_log(&json, job).unwrap().summary(), "outer -> Cannot map checkpoint/savepoint state");
    }

    #[test]
    fn the_summary_keeps_the_root_cause() {
        let failure = Failure::new(
            "a.Wrapper: b.Outer: outer\n\tat x\nCaused by: b.Outer: outer\nCaused by: c.C: second\n\
             Caused by: d.D: third\nCaused by: java.lang.NullPointerException\n\t... 3 more",
        );
        assert_eq!(failure.summary(), "outer -> second -> java.lang.NullPointerException");
    }

    #[test]
    fn finds_the_savepoint_of_a_stop_that_failed_late() {
        let failure = Failure::new(
            "java.util.concurrent.CompletionException: org.apache.flink.runtime.scheduler.\
             stopwithsavepoint.StopWithSavepointStoppingException: A savepoint has been created at: \
             s3://b/sp, 1/savepoint-1, but the corresponding job 00 failed during stopping.",
        );
        assert_eq!(failure.completed_savepoint(), Some("s3://b/sp, 1/savepoint-1"));
        assert_eq!(Failure::new("x.Y: A savepoint has been created at: p").completed_savepoint(), None);
    }
}
