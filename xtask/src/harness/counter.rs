//! The job of `lab/Counter.java`, and the trace in which it records what each run restored.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

/// A FlinkDeployment with Kubernetes HA. It still needs a volume at `/data`.
pub(crate) fn counter_job(name: &str, release: &str, upgrade_mode: &str) -> Value {
    let minor = release.rsplit_once('.').map_or(release, |(minor, _)| minor);
    let size = json!({"resource": {"cpu": 0.5, "memory": "1024m"}});
    json!({
        "apiVersion": drey_api::API_VERSION,
        "kind": "FlinkDeployment",
        "metadata": {"name": name},
        "spec": {
            "image": format!("flink:{minor}"),
            "flinkVersion": format!("v{}", minor.replace('.', "_")),
            "serviceAccount": "flink",
            "flinkConfiguration": {
                "execution.checkpointing.interval": "2s",
                "state.checkpoints.dir": "file:///data/checkpoints",
                "state.savepoints.dir": "file:///data/savepoints",
                "high-availability": "kubernetes",
                "high-availability.storageDir": "file:///data/ha",
            },
            "jobManager": size,
            "taskManager": size,
            "job": {
                "jarURI": "local:///opt/flink/examples/counter.jar",
                "args": [format!("/data/{name}.trace")],
                "parallelism": 1,
                "upgradeMode": upgrade_mode,
            },
        },
    })
}

pub(crate) fn without_ha() -> Value {
    json!({"flinkConfiguration": {"high-availability": null, "high-availability.storageDir": null}})
}

pub(crate) fn session_job(name: &str, cluster: &str, jar: &str) -> Value {
    let job =
        json!({"jarURI": jar, "args": [format!("/data/{name}.trace")], "parallelism": 1, "upgradeMode": "savepoint"});
    json!({
        "apiVersion": drey_api::API_VERSION,
        "kind": "FlinkSessionJob",
        "metadata": {"name": name},
        "spec": {"deploymentName": cluster, "job": job},
    })
}

#[derive(Debug, Default)]
pub(crate) struct Trace {
    /// In the order of their starts.
    pub(crate) runs: Vec<Run>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Run {
    id: String,
    pub(crate) restored: u64,
    pub(crate) last_count: u64,
    /// The count in each checkpoint or savepoint that it began.
    pub(crate) snapshots: Vec<u64>,
    pub(crate) first_millis: u64,
    pub(crate) last_millis: u64,
}

impl Trace {
    /// Fails if two runs overlap, since then the job ran twice.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let trace = Self::parse_overlapping(text)?;
        for (old, new) in trace.runs.iter().zip(trace.runs.iter().skip(1)) {
            ensure!(
                old.last_millis <= new.first_millis,
                "the job ran twice: run {} went on after run {} had started",
                old.id,
                new.id
            );
        }
        Ok(trace)
    }

    /// For the two sides of a blue/green deployment.
    pub(crate) fn parse_overlapping(text: &str) -> Result<Self> {
        let mut trace = Self::default();
        // The last line may be half written.
        for line in text.split_inclusive('\n').filter(|line| line.ends_with('\n')) {
            let words: Vec<_> = line.split_whitespace().collect();
            let [millis, id, what, count] =
                words[..].try_into().with_context(|| format!("a bad line in the trace: {line}"))?;
            let (millis, count) = (millis.parse()?, count.parse()?);
            if what == "start" {
                trace.runs.push(Run { id: id.into(), restored: count, first_millis: millis, ..Run::default() });
            }
            let run = trace.runs.iter_mut().rfind(|run| run.id == id).context("the trace has no start")?;
            (run.last_count, run.last_millis) = (count, millis);
            run.snapshots.extend((what == "snapshot").then_some(count));
        }
        Ok(trace)
    }

    /// How long the last two runs both ran. `None` if there was a gap.
    pub(crate) fn overlap(&self) -> Option<Duration> {
        let [.., old, new] = &self.runs[..] else { return None };
        old.last_millis.checked_sub(new.first_millis).map(Duration::from_millis)
    }

    /// The gap before the last run.
    pub(crate) fn downtime(&self) -> Option<Duration> {
        let [.., old, new] = &self.runs[..] else { return None };
        Some(Duration::from_millis(new.first_millis.saturating_sub(old.last_millis)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_is_downtime_and_an_overlap_is_an_error() {
        let two_runs = "1 a start 0\n2 a snapshot 7\n12 b start 7\n";
        assert_eq!(Trace::parse(two_runs).unwrap().downtime(), Some(Duration::from_millis(10)));
        assert!(Trace::parse(&format!("{two_runs}13 a tick 10\n")).is_err());
    }
}
