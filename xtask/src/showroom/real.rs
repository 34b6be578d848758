//! The fleet on real Flink. Three of its clusters run, which is what two cores can take.

use anyhow::Result;
use serde_json::json;

use super::teams::{Teams, drey, edit, sql, too_little_memory};
use crate::e2e::Restored::{Everything, Nothing};
use crate::harness::{Server, session_job};
use crate::shell;

/// The server has the session job's jar.
pub(super) async fn deploy(teams: &Teams) -> Result<Server> {
    let Teams { payments, analytics, logistics, .. } = teams;
    for (name, changes) in [
        ("route-planner", json!({"image": "localhost/route-planner:2.4.1"})),
        ("stock-levels", too_little_memory()),
        ("returns-backfill", json!({"job": {"state": "suspended"}})),
    ] {
        logistics.cluster.apply(&logistics.manifest(name, "savepoint", changes)?)?;
    }
    payments.cluster.apply(&payments.manifest("ledger", "savepoint", json!({}))?)?;
    let jars = analytics.serve_jar().await?;
    payments.next_run_of("ledger", 0, Nothing).await?;
    payments.ready("ledger").await?;

    shell::stage("Taking a savepoint of one job, and upgrading it");
    drey(payments, "savepoint ledger").await?;
    edit(payments, "ledger", &json!({"taskManager": {"resource": {"memory": "1200m"}}}))?;
    payments.next_run_of("ledger", 1, Everything).await?;

    shell::stage("Adding a session cluster with a job, and a SQL job");
    analytics.cluster.apply(&analytics.manifest("shared", "stateless", json!({"job": null}))?)?;
    analytics.cluster.apply(&session_job("page-views", "shared", &format!("{}/page-views.jar", jars.url)))?;
    analytics.job_runs("page-views").await?;
    analytics.cluster.apply(&analytics.manifest("revenue-by-region", "savepoint", sql())?)?;
    analytics.ready("revenue-by-region").await?;
    Ok(jars)
}
