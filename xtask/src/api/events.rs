//! One path for Events, and no secret on it.

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB, settings};
use super::proxy::{Fault, Proxy};
use crate::harness::{Inbox, Operator, Stage, error_of};

pub(super) async fn sink_log_and_events_hold_no_secret(stage: &mut Stage) -> Result<()> {
    let sink = Inbox::start().await?;
    let options =
        [("drey.events.sink.url", &*sink.server.url), ("drey.log.format", "json"), ("drey.log.level", "TRACE")];
    let _flink = stage.begin(&options).await?;
    let with = |secret: &str| json!({"flinkConfiguration": {"s3.secret-key": secret}, "job": {"args": ["--password", secret]}});
    stage.run_job(JOB, with("s3cr3t-one")).await?;
    stage.edit(JOB, with("s3cr3t-two")).await?;
    stage.ready(JOB).await?;
    stage.edit(JOB, settings(json!({"s3.secret-key": "s3cr3t-three # 3\n4"}))).await?;
    let error = error_of(&stage.with_error(JOB, "s3.secret-key").await?);
    stage.event(JOB, "ValidationError").await?;

    let events = json!(stage.cluster.list(ObjectKind::Event, "").await?).to_string();
    for (place, text) in [("error", error), ("Events", events), ("log", stage.log()), ("sink", sink.bodies().concat())]
    {
        ensure!(text.contains("s3.secret-key") && !text.contains("s3cr3t"), "the {place}: {text}");
    }
    let lines = stage.log().lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
    let mut audit = lines.iter().filter(|line| line["message"].to_string().contains(">>> ")).peekable();
    ensure!(
        audit.peek().is_some()
            && audit.all(|line| line["namespace"] == *stage.cluster.namespace && line["name"].is_string())
    );
    let types = sink
        .bodies()
        .iter()
        .map(|body| Ok(serde_json::from_str::<Value>(body)?["type"].take()))
        .collect::<Result<Vec<_>>>()?;
    ensure!(["event", "status"].iter().all(|what| types.contains(&json!(format!("org.apache.flink.drey.{what}")))));
    Ok(())
}

pub(super) async fn failing_events_fail_no_step(stage: &mut Stage) -> Result<()> {
    let (_flink, proxy) = (Flink::start(stage).await?, Proxy::start(stage.kubeconfig.path()).await?);
    proxy.spoil(Fault::Unreachable, "/events");
    let dead_sink = format!("http://127.0.0.1:{}", crate::harness::free_port()?);
    let options = [("drey.events.sink.url", &*dead_sink)];
    let _operator = Operator::start(proxy.kubeconfig.path(), &stage.cluster.namespace, &options).await?;
    stage.run_job(JOB, json!({})).await?;
    ensure!(error_of(&stage.restart(JOB).await?).is_empty());
    Ok(())
}
