//! What the operator has asked of the API server, by the server's own log.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::time::Duration;

use anyhow::Result;
use drey_api::Time;
use serde_json::Value;

use crate::lab;

pub(super) struct Audit(File);

impl Audit {
    pub(super) fn from_now() -> Result<Self> {
        let mut file = File::open(lab::state_dir().join("log/audit.jsonl"))?;
        file.seek(SeekFrom::End(0))?;
        Ok(Self(file))
    }

    fn requests(self) -> impl Iterator<Item = Value> {
        self.requests_of("system:serviceaccount:default:flink-operator")
    }

    pub(super) fn requests_of(self, user: &str) -> impl Iterator<Item = Value> {
        let all =
            BufReader::new(self.0).lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        all.filter(move |request: &Value| request["user"]["username"] == user)
    }

    pub(super) fn writes(self) -> impl Iterator<Item = Value> {
        self.requests()
            .filter(|request| ["create", "update", "patch", "delete"].iter().any(|verb| request["verb"] == *verb))
    }

    /// From each request's arrival to its answer. Watches are left out, since they stay open.
    pub(super) fn spans(self) -> Vec<Range<Time>> {
        let span =
            |request: Value| Some(time(&request["requestReceivedTimestamp"])?..time(&request["stageTimestamp"])?);
        self.requests().filter(|request| request["verb"] != "watch").filter_map(span).collect()
    }

    /// When the new JobManager's Deployment could first start a pod, since the epoch.
    pub(super) fn start_of_deployment(self) -> Option<Duration> {
        let start = starting_write(self.writes().filter(|write| write["objectRef"]["resource"] == "deployments"))?;
        Some(time(&start["stageTimestamp"])?.since(Time::default()))
    }

    /// When the gate of a warm upgrade was opened, since the epoch. That is the operator's first patch of it.
    pub(super) fn opening_of_gate(self) -> Option<Duration> {
        let is_gate = |name: &Value| name.as_str().is_some_and(|name| name.ends_with("-gate"));
        let first = self.writes().find(|write| write["verb"] == "patch" && is_gate(&write["objectRef"]["name"]))?;
        Some(time(&first["stageTimestamp"])?.since(Time::default()))
    }
}

/// The Java operator only creates a Deployment. Drey creates it paused, unpauses it, and may annotate it later.
fn starting_write(writes: impl Iterator<Item = Value>) -> Option<Value> {
    let is_dry_run = |write: &Value| write["requestURI"].as_str().is_some_and(|uri| uri.contains("dryRun="));
    writes.filter(|write| !is_dry_run(write)).skip_while(|write| write["verb"] != "create").take(2).last()
}

fn time(stamp: &Value) -> Option<Time> {
    serde_json::from_value(stamp.clone()).ok()
}

/// For how long at least one of the spans was open.
pub(super) fn covered(mut spans: Vec<Range<Time>>) -> Duration {
    spans.sort_by_key(|span| span.start);
    let (mut total, mut counted_until) = (Duration::ZERO, Time::default());
    for span in spans {
        total += span.end.since(span.start.max(counted_until));
        counted_until = counted_until.max(span.end);
    }
    total
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_deployment_starts_when_it_is_unpaused_or_else_when_it_is_created() {
        let start = |writes: &[(&str, &str)]| {
            let writes = writes.iter().map(|(verb, uri)| json!({"verb": verb, "requestURI": uri}));
            starting_write(writes).unwrap()["requestURI"].take()
        };
        assert_eq!(start(&[("delete", "old"), ("create", "new")]), "new");
        let before = [("create", "new?dryRun=All"), ("patch", "halt"), ("delete", "old")];
        let after = [("create", "new"), ("patch", "unpause"), ("patch", "annotate")];
        assert_eq!(start(&[before, after].concat()), "unpause");
    }

    #[test]
    fn requests_that_overlap_count_once() {
        let spans = [50..60, 10..30, 12..15, 20..35].map(|ms| Time::from_millis(ms.start)..Time::from_millis(ms.end));
        assert_eq!(covered(spans.into()), Duration::from_millis(35));
    }
}
