//! The web page in a real browser, judged by the count that the job restores.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::fixtures::JOB;
use super::fixtures::Restored::{Count, Everything};
use crate::harness::{SNAPSHOT, Stage};
use crate::ui::pages::{TYPED, state_of};

pub(super) async fn actions_from_the_browser(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", json!({})).await?;
    let (ui, mut browser) = stage.visit().await?;
    browser.patience = stage.patience;
    let job = stage.job_path(JOB);
    browser.shows(&state_of(&job), "Running").await?;
    let act = async |action: &str| {
        browser.open(&ui.act(&job, action)).await?;
        browser.confirm().await
    };

    act("savepoint").await?;
    let snapshots = stage.cluster.list(SNAPSHOT, "").await?;
    let path = snapshots.first().and_then(|it| it["status"]["path"].as_str()).context("there is no savepoint")?;
    let files = stage.volume().join(path.trim_start_matches("file:/data/"));
    ensure!(files.join("_metadata").exists(), "no savepoint is at {path}");

    act("suspend").await?;
    let suspended = stage.in_state(JOB, "SUSPENDED").await?;
    let kept = suspended["status"]["jobStatus"]["upgradeSavepointPath"].as_str().context("no state is kept")?;
    let suspended_at = stage.trace(JOB)?.runs[0].last_count;
    act("resume").await?;
    stage.next_run(1, Everything).await?;
    act("restart").await?;
    stage.next_run(2, Everything).await?;

    browser.open(&ui.job(&job, "overview")).await?;
    let upgrade = stage.upgrade(json!({"taskManager": {"resource": {"memory": "1100m"}}}), Everything);
    tokio::try_join!(upgrade, browser.shows("#phases [aria-current]", "Start the job"))?;
    browser.lacks("#phases").await?;
    act("rollback").await?;
    stage.next_run(4, Everything).await?;
    ensure!(
        stage.ready(JOB).await?["spec"]["taskManager"]["resource"]["memory"] == "1024m",
        "the old spec is not back"
    );

    browser.open(&ui.act(&job, &format!("restore&from={kept}"))).await?;
    browser.fill(TYPED, JOB).await?;
    browser.confirm().await?;
    stage.next_run(5, Count(suspended_at)).await?;

    browser.open(&ui.job(&job, "overview")).await?;
    browser.shows("#why", "is fine").await?;
    browser.has("figure.chart svg").await?;
    browser.photograph("real-job").await?;
    browser.open(&ui.job(&job, "logs")).await?;
    browser.shows("main", "Completed checkpoint").await?;
    browser.photograph("real-logs").await?;
    browser.check_console().await?;

    let overview = stage.ask_flink(JOB, "/jobs/overview").await?;
    let name = overview["jobs"][0]["name"].as_str().context("Flink has no job")?;
    browser.open(&ui.url(&format!("flink/{job}"))).await?;
    browser.shows("flink-job-list", name).await?;
    let flinks = browser.url().await?;
    ensure!(flinks.origin().ascii_serialization() != ui.origin()?, "Flink's UI has the page's origin: {flinks}");
    Ok(())
}
