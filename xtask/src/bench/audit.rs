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
        let all =
            BufReader::new(self.0).lines().map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok());
        all.filter(|request: &Value| request["user"]["username"] == "system:serviceaccount:default:flink-operator")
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

    /// When the new JobManager's Deployment was let loose, since the epoch. The Java operator's last write of it
    /// creates it, and Drey's unpauses it.
    pub(super) fn start_of_deployment(self) -> Option<Duration> {
        let last = self.writes().filter(|write| write["objectRef"]["resource"] == "deployments").last()?;
        Some(time(&last["stageTimestamp"])?.since(Time::default()))
    }

    /// When the gate of a warm upgrade was opened, since the epoch. That is the operator's first patch of it.
    pub(super) fn opening_of_gate(self) -> Option<Duration> {
        let is_gate = |name: &Value| name.as_str().is_some_and(|name| name.ends_with("-gate"));
        let first = self.writes().find(|write| write["verb"] == "patch" && is_gate(&write["objectRef"]["name"]))?;
        Some(time(&first["stageTimestamp"])?.since(Time::default()))
    }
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
    use super::*;

    #[test]
    fn requests_that_overlap_count_once() {
        let spans = [50..60, 10..30, 12..15, 20..35].map(|ms| Time::from_millis(ms.start)..Time::from_millis(ms.end));
        assert_eq!(covered(spans.into()), Duration::from_millis(35));
    }
}
