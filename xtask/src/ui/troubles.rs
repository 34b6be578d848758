//! What the page says when it has nothing, or cannot know.

use anyhow::{Result, ensure};
use serde_json::json;

use super::fixtures::JOB;
use super::pages::{ROWS, state_of};
use crate::api::proxy::Proxy;
use crate::harness::{Stage, Ui};
use crate::stand_in::Manner;

const NOTICE: &str = "#notices .notice";

pub(super) async fn nothing_unknown_shows_as_healthy(stage: &mut Stage) -> Result<()> {
    let flink = stage.start_flink().await?;
    let (ui, browser) = stage.visit().await?;
    browser.shows("main", "has no Flink job").await?;
    browser.photograph("empty").await?;
    stage.start_job(JOB, json!({})).await?;
    let cell = state_of(&stage.job_path(JOB));
    browser.shows(&cell, "Running").await?;
    browser.lacks("#connection").await?;

    drop(ui);
    browser.has("#connection").await?;
    browser.photograph("server-lost").await?;

    let without_rights = Ui::start(stage.account("nobody")?.path(), &["-n", &stage.cluster.namespace]).await?;
    browser.open(&without_rights.address).await?;
    browser.shows(NOTICE, "cannot list").await?;
    browser.lacks(ROWS).await?;
    ensure!(!browser.source().await?.contains("has no Flink job"), "a missing right shows as an empty cluster");
    browser.photograph("no-right").await?;

    let proxy = Proxy::start(stage.cluster.kubeconfig()).await?;
    let cut_off = Ui::start(proxy.kubeconfig.path(), &[]).await?;
    browser.open(&cut_off.address).await?;
    browser.shows(&cell, "Running").await?;
    drop(proxy);
    browser.shows(NOTICE, "API server").await?;
    browser.shows(&cell, "Unknown").await?;
    browser.photograph("cluster-lost").await?;

    // Without an operator, the status goes on saying that the job runs.
    stage.kill_operator();
    flink.site(&stage.cluster.namespace, JOB, |site| site.manner = Manner::Never);
    let ui = Ui::start(stage.cluster.kubeconfig(), &[]).await?;
    browser.open(&ui.address).await?;
    browser.shows(&cell, "Silent").await?;
    browser.photograph("silent").await?;
    browser.check_console().await
}
