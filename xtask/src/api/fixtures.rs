//! The job and the stand-in that the scenarios share.

use anyhow::Result;
use serde_json::{Value, json};

use crate::harness::{DEPLOYMENT, Stage, counter_job, merge, without_ha};
use crate::stand_in::{Site, StandIn};

pub(super) const JOB: &str = "job";

/// A stateful job without HA.
pub(crate) fn job(name: &str, changes: Value) -> Value {
    let mut job = counter_job(name, "1.20.3", "savepoint");
    merge(&mut job["spec"], without_ha());
    merge(&mut job["spec"], changes);
    job
}

pub(super) fn settings(settings: Value) -> Value {
    Value::Object([("flinkConfiguration".into(), settings)].into_iter().collect())
}

/// The stand-in, as one namespace sees it.
pub(super) struct Flink {
    pub(super) stand_in: StandIn,
    pub(super) namespace: String,
}

impl Flink {
    pub(super) async fn start(stage: &Stage) -> Result<Self> {
        let stand_in = StandIn::start(stage.cluster.client.clone()).await?;
        Ok(Self { stand_in, namespace: stage.cluster.namespace.clone() })
    }

    pub(super) fn site<T>(&self, cluster: &str, act: impl FnOnce(&mut Site) -> T) -> T {
        self.stand_in.site(&self.namespace, cluster, act)
    }

    pub(super) fn starts(&self, cluster: &str) -> Vec<Option<String>> {
        self.site(cluster, |site| site.starts())
    }
}

impl Stage {
    /// Starts the stand-in and an operator.
    pub(super) async fn begin(&mut self, options: &[(&str, &str)]) -> Result<Flink> {
        let flink = Flink::start(self).await?;
        self.start_operator(options).await?;
        Ok(flink)
    }

    pub(super) async fn run_job(&self, name: &str, changes: Value) -> Result<Value> {
        self.cluster.create(DEPLOYMENT, &job(name, changes)).await?;
        self.ready(name).await
    }

    pub(super) async fn restart(&self, name: &str) -> Result<Value> {
        self.edit(name, json!({"restartNonce": fastrand::u32(..)})).await?;
        self.ready(name).await
    }
}
