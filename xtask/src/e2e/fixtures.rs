//! The counting job that the scenarios share, and the checks on what it restores.

use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use crate::harness::{DEPLOYMENT, Stage, Trace, counter_job, eventually, merge};

pub(super) const JOB: &str = "counter";

/// What a new run has to start from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Restored {
    Nothing,
    /// Exactly where the run before it stopped.
    Everything,
    /// The last checkpoint that the run before it began, or the one before if that was cut short.
    LastCheckpoint,
    Count(u64),
}

impl Stage {
    pub(crate) fn manifest(&self, name: &str, mode: &str, changes: Value) -> Result<Value> {
        std::fs::create_dir_all(self.volume())?;
        std::fs::set_permissions(self.volume(), std::fs::Permissions::from_mode(0o777))?;
        let mut job = counter_job(name, &self.flink, mode);
        job["spec"]["podTemplate"] = json!({"spec": {
            "containers": [{"name": "flink-main-container", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
            "volumes": [{"name": "data", "hostPath": {"path": self.volume()}}],
        }});
        merge(&mut job["spec"], changes);
        Ok(job)
    }

    /// Starts an operator, and a job that has completed a checkpoint.
    pub(super) async fn deploy(&mut self, mode: &str, changes: Value) -> Result<()> {
        self.start_operator(&[]).await?;
        self.cluster.apply(&self.manifest(JOB, mode, changes)?)?;
        self.next_run(0, Restored::Nothing).await.map(drop)
    }

    pub(crate) fn trace(&self, name: &str) -> Result<Trace> {
        Trace::parse(&self.trace_text(name))
    }

    pub(crate) fn trace_text(&self, name: &str) -> String {
        std::fs::read_to_string(self.volume().join(format!("{name}.trace"))).unwrap_or_default()
    }

    /// Edits the spec, and checks what the next run restores.
    pub(super) async fn upgrade(&self, spec: Value, expected: Restored) -> Result<Trace> {
        let runs = self.trace(JOB)?.runs.len();
        self.edit(JOB, spec).await?;
        self.next_run(runs, expected).await
    }

    pub(super) async fn next_run(&self, earlier_runs: usize, expected: Restored) -> Result<Trace> {
        let trace = self.next_run_of(JOB, earlier_runs, expected).await?;
        self.ready(JOB).await?;
        Ok(trace)
    }

    /// Waits until a run after the first `earlier_runs` has completed a checkpoint.
    pub(crate) async fn next_run_of(&self, name: &str, earlier_runs: usize, expected: Restored) -> Result<Trace> {
        let trace = eventually("a new run has completed a checkpoint", self.patience, async || {
            let trace = self.trace(name)?;
            let has_progressed = trace
                .runs
                .last()
                .is_some_and(|run| run.snapshots.iter().filter(|count| **count > run.restored).count() >= 2);
            Ok((trace.runs.len() > earlier_runs && has_progressed).then_some(trace))
        })
        .await?;
        ensure!(
            trace.runs.len() == earlier_runs + 1,
            "the job was started more than once: {:?}",
            &trace.runs[earlier_runs..]
        );
        let restored = trace.runs[earlier_runs].restored;
        let old = earlier_runs.checked_sub(1).map(|index| &trace.runs[index]);
        let is_right = match (expected, old) {
            (Restored::Nothing, _) => restored == 0,
            (Restored::Count(count), _) => restored == count,
            (Restored::Everything, Some(old)) => restored > 0 && restored == old.last_count,
            (Restored::LastCheckpoint, Some(old)) => {
                restored > 0 && old.snapshots.iter().rev().take(2).any(|count| *count == restored)
            }
            (_, None) => false,
        };
        ensure!(is_right, "expected {expected:?}, but the count {restored} was restored after {old:?}");
        Ok(trace)
    }

    pub(crate) async fn delete_pods(&self, component: &str) -> Result<()> {
        for pod in self.cluster.list(ObjectKind::Pod, &format!("component={component}")).await? {
            self.cluster.delete(ObjectKind::Pod, pod["metadata"]["name"].as_str().unwrap_or_default()).await?;
        }
        Ok(())
    }

    /// Flink's own word, through the API server.
    pub(super) async fn ask_flink(&self, cluster: &str, path: &str) -> Result<Value> {
        let services = self.cluster.path(ObjectKind::Service);
        self.cluster
            .request(http::Method::GET, &format!("{services}/{cluster}-rest:8081/proxy{path}"), &Value::Null)
            .await
    }

    pub(super) async fn restore_path(&self) -> Result<String> {
        let resource = self.cluster.get(DEPLOYMENT, JOB).await?;
        Ok(serde_json::from_value(resource["status"]["jobStatus"]["upgradeSavepointPath"].clone())?)
    }
}
