//! Healthy means that it sees the cluster.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use http::Method;
use serde_json::json;

use super::fixtures::{Flink, JOB};
use super::proxy::{Fault, Proxy};
use crate::harness::{DEPLOYMENT, Operator, Stage, eventually, http_get};

const QUICK: [(&str, &str); 2] = [("drey.watch.audit-interval", "1 s"), ("drey.watch.unhealthy-after", "6 s")];

struct Watched {
    _flink: Flink,
    proxy: Proxy,
    operator: Operator,
}

impl Watched {
    async fn start(stage: &Stage, namespaces: &str, options: &[(&str, &str)]) -> Result<Self> {
        let (flink, proxy) = (Flink::start(stage).await?, Proxy::start(stage.kubeconfig.path()).await?);
        let operator = Operator::start(proxy.kubeconfig.path(), namespaces, options).await?;
        Ok(Self { _flink: flink, proxy, operator })
    }

    async fn probe(&self, path: &str, code: u16, text: &str) -> Result<()> {
        eventually(&format!("GET {path} gives {code} with `{text}`"), Duration::from_secs(40), async || {
            let reply = http_get(self.operator.health_port, path).await?;
            Ok((reply.0 == code && reply.1.contains(text)).then_some(()))
        })
        .await
    }

    async fn is_alive(&self) -> Result<()> {
        ensure!(
            http_get(self.operator.health_port, "/livez").await?.0 == 200,
            "/livez fails, though a restart is no help"
        );
        Ok(())
    }
}

/// With the default options, which promise a deployment within a minute.
pub(super) async fn silent_watch(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &stage.cluster.namespace, &[]).await?;
    watched.proxy.spoil(Fault::Silence, "");
    stage.patience = Duration::from_mins(1);
    stage.run_job(JOB, json!({})).await.map(drop)
}

pub(super) async fn stale_bookmarks(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &stage.cluster.namespace, &QUICK).await?;
    watched.proxy.spoil(Fault::StaleBookmarks, "flinkdeployments");
    stage.run_job(JOB, json!({})).await?;
    watched.probe("/", 500, "flinkdeployments").await?;
    watched.is_alive().await?;
    stage.restart(JOB).await?;
    watched.proxy.mend();
    stage.restart(JOB).await?;
    watched.probe("/", 200, "OK").await
}

/// Pods are audited every 80 s here, and the probe must not wait for that.
pub(super) async fn recovered_watch_is_soon_healthy(stage: &mut Stage) -> Result<()> {
    let options = [("drey.watch.audit-interval", "8 s"), ("drey.watch.unhealthy-after", "8 s")];
    let watched = Watched::start(stage, &stage.cluster.namespace, &options).await?;
    stage.run_job(JOB, json!({})).await?;
    watched.proxy.spoil(Fault::StaleBookmarks, "");
    stage.cluster.kubectl(&["label", "pods", "--all", "missed=yes"])?;
    stage.cluster.kubectl(&["label", "flinkdeployment", JOB, "missed=yes"])?;
    let lag = format!("pods in namespace {} is in doubt: it does not deliver changes", stage.cluster.namespace);
    watched.operator.logs(&lag).await?;
    watched.probe("/", 500, "pods").await?;
    watched.proxy.mend();
    watched.probe("/", 200, "OK").await
}

pub(super) async fn half_open_connection(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &stage.cluster.namespace, &QUICK).await?;
    watched.proxy.spoil(Fault::HalfOpen(Instant::now()), "");
    stage.run_job(JOB, json!({})).await?;
    stage.restart(JOB).await?;
    watched.probe("/", 200, "OK").await
}

pub(super) async fn forbidden_namespace(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &format!("closed,{}", stage.cluster.namespace), &QUICK).await?;
    watched.proxy.spoil(Fault::Forbidden, "/namespaces/closed/");
    watched.probe("/", 500, "in namespace closed").await?;
    watched.is_alive().await?;
    stage.run_job(JOB, json!({})).await?;
    watched.proxy.mend();
    watched.probe("/", 200, "OK").await
}

pub(super) async fn unreachable_api_server(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &stage.cluster.namespace, &QUICK).await?;
    watched.proxy.spoil(Fault::Unreachable, "");
    watched.probe("/livez", 500, "has not worked").await?;
    watched.proxy.mend();
    watched.probe("/", 200, "OK").await?;
    stage.run_job(JOB, json!({})).await.map(drop)
}

pub(super) async fn idle_cluster_stays_healthy(stage: &mut Stage) -> Result<()> {
    let watched = Watched::start(stage, &stage.cluster.namespace, &QUICK).await?;
    stage.run_job(JOB, json!({})).await?;
    watched.proxy.log().requests.clear();
    tokio::time::sleep(Duration::from_secs(14)).await;
    ensure!(!watched.operator.log().contains("in doubt"), "{}", watched.operator.log());
    let audits = |kind: &str| {
        let is_audit = |(method, path): &&(Method, String)| {
            method == Method::GET && path.contains(kind) && path.contains("limit=")
        };
        watched.proxy.log().requests.iter().filter(is_audit).count()
    };
    ensure!(audits("/flinkdeployments?") > audits("/pods?"), "pods are audited as often as jobs");
    watched.probe("/", 200, "OK").await
}

pub(super) async fn canary(stage: &mut Stage) -> Result<()> {
    let options =
        [("kubernetes.operator.health.canary.resource.timeout", "1 s"), ("drey.watch.unhealthy-after", "20 s")];
    let watched = Watched::start(stage, &stage.cluster.namespace, &options).await?;
    let metadata = json!({"name": "canary", "labels": {"flink.apache.org/canary": "True"}});
    stage
        .cluster
        .apply(&json!({"apiVersion": drey_api::API_VERSION, "kind": "FlinkDeployment", "metadata": metadata}))?;
    let canary =
        stage.until(DEPLOYMENT, "canary", "is edited twice", |r| r["spec"]["restartNonce"].as_i64() >= Some(2)).await?;
    ensure!(canary["status"].is_null() && canary["metadata"]["finalizers"].is_null());
    watched.proxy.spoil(Fault::StaleBookmarks, "flinkdeployments");
    watched.probe("/", 500, "canary").await?;
    watched.proxy.mend();
    watched.probe("/", 200, "OK").await
}
