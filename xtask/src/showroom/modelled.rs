//! The fleet on the stand-in for Flink, with every kind of resource.

use anyhow::Result;
use axum::Router;
use drey_api::Time;
use drey_flink::ObjectKind;
use drey_sim::flink::Job;
use serde_json::{Value, json};

use super::teams::{Teams, drey, edit, sql, too_little_memory};
use crate::harness::{BLUE_GREEN, Server, Stage, counter_job, merge, session_job};
use crate::stand_in::{MISSING_IMAGE, StandIn};

/// The value of an option of the job `ledger`, which no page may show.
pub(crate) const PASSWORD: &str = "hunter2";
/// The one vertex of the stand-in's jobs.
const VERTEX: &str = "cbc357ccb763df2852fee8c4fc7d55f2";

/// The server has the session jobs' jar.
pub(crate) async fn deploy(teams: &Teams) -> Result<(StandIn, Server)> {
    let flink = StandIn::start_behind_proxy(teams.payments.cluster.client.clone()).await?;
    let jars = Server::start(Router::new().fallback(async || "a jar")).await?;
    tokio::try_join!(
        payments(&teams.payments),
        analytics(&teams.analytics, &jars),
        logistics(&teams.logistics, &flink)
    )?;
    Ok((flink, jars))
}

fn job(stage: &Stage, name: &str, release: &str, parallelism: u32, changes: Value) -> Value {
    let (mut job, team) = (counter_job(name, release, "savepoint"), &stage.cluster.namespace);
    let spec = json!({
        "image": format!("registry.example.com/{team}/{name}:1.8.0"),
        "flinkConfiguration": {
            "state.checkpoints.dir": format!("s3://{team}-state/{name}/checkpoints"),
            "state.savepoints.dir": format!("s3://{team}-state/{name}/savepoints"),
            "high-availability.storageDir": format!("s3://{team}-state/{name}/ha"),
            "taskmanager.numberOfTaskSlots": "2",
        },
        "taskManager": {"resource": {"cpu": 2, "memory": "4096m"}},
        "job": {"jarURI": format!("local:///opt/flink/usrlib/{name}.jar"), "args": ["--topic", name], "parallelism": parallelism},
    });
    merge(&mut job["spec"], spec);
    merge(&mut job["spec"], changes);
    job
}

fn start(stage: &Stage, name: &str, release: &str, parallelism: u32, changes: Value) -> Result<()> {
    stage.cluster.apply(&job(stage, name, release, parallelism, changes))
}

async fn payments(stage: &Stage) -> Result<()> {
    start(stage, "ledger", "1.20.3", 4, json!({"flinkConfiguration": {"db.password": PASSWORD}}))?;
    start(stage, "fraud-scoring", "2.2.0", 12, json!({"job": {"upgradeMode": "last-state"}}))?;
    start(stage, "refunds", "1.19.3", 2, json!({}))?;
    let mut pair = job(stage, "card-authorisations", "1.20.3", 8, json!({}));
    pair["kind"] = BLUE_GREEN.as_str().into();
    pair["spec"] = json!({"template": {"spec": pair["spec"]}});
    stage.cluster.apply(&pair)?;

    stage.ready("ledger").await?;
    drey(stage, "savepoint ledger").await?;
    for spec in [json!({"job": {"parallelism": 6}}), json!({"taskManager": {"resource": {"memory": "6144m"}}})] {
        edit(stage, "ledger", &spec)?;
        stage.ready("ledger").await?;
    }
    stage.ready("refunds").await?;
    drey(stage, "suspend refunds").await?;
    stage.ready("fraud-scoring").await?;
    stage.cluster.create(ObjectKind::ConfigMap, &past_scalings("fraud-scoring")).await?;
    let serves = |pair: &Value| pair["status"]["blueGreenState"] == "ACTIVE_BLUE";
    stage.until(BLUE_GREEN, "card-authorisations", "serves", serves).await.map(drop)
}

/// What an autoscaler would have stored. The stand-in has no load for one to follow.
fn past_scalings(job: &str) -> Value {
    let decision = |(hours_ago, from, to): (i64, u32, u32)| {
        let time = json!(Time::from_millis(drey_process::now().millis() - hours_ago * 3_600_000));
        let summary = json!({"currentParallelism": from, "newParallelism": to, "metrics": {}});
        (time.as_str().unwrap_or_default().to_owned(), summary)
    };
    let decisions = Value::from_iter([(20, 4, 8), (16, 8, 16), (9, 16, 6), (3, 6, 12)].map(decision));
    json!({
        "metadata": {"name": format!("autoscaler-{job}"), "labels": {"component": "autoscaler"}},
        "data": {"scalingHistory": json!({VERTEX: decisions}).to_string()},
    })
}

async fn analytics(stage: &Stage, jars: &Server) -> Result<()> {
    start(stage, "revenue-by-region", "2.2.0", 2, sql())?;
    start(stage, "shared", "1.20.3", 1, json!({"job": null}))?;
    stage.ready("shared").await?;
    for name in ["page-views", "search-terms"] {
        stage.cluster.apply(&session_job(name, "shared", &format!("{}/{name}.jar", jars.url)))?;
        stage.job_runs(name).await?;
    }
    stage.ready("revenue-by-region").await.map(drop)
}

async fn logistics(stage: &Stage, flink: &StandIn) -> Result<()> {
    start(stage, "route-planner", "1.20.3", 4, json!({"image": MISSING_IMAGE}))?;
    start(stage, "stock-levels", "1.20.3", 2, too_little_memory())?;
    start(stage, "parcel-tracking", "2.2.0", 6, json!({}))?;
    start(stage, "delivery-estimates", "1.20.3", 2, json!({}))?;
    stage.ready("parcel-tracking").await?;
    drey(stage, "restart parcel-tracking").await?;
    stage.ready("delivery-estimates").await?;
    flink.befall(&stage.cluster.namespace, "delivery-estimates", Job::fail);
    stage.in_state("delivery-estimates", "FAILED").await?;
    stage.with_error("stock-levels", "memory").await?;
    stage.with_error("route-planner", "pull").await.map(drop)
}
