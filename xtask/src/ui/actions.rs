//! The pages that change a job, judged by what the stand-in's jobs restore.

use anyhow::{Context, Result, ensure};
use http::{Request, header};
use serde_json::json;

use super::fixtures::{JOB, send};
use super::pages::{CONFIRM, TYPED, row_of};
use crate::api::job;
use crate::harness::{DEPLOYMENT, SNAPSHOT, Stage};

const DROPS_STATE: &str = "state is dropped";

pub(super) async fn each_action_shows_its_plan_first(stage: &mut Stage) -> Result<()> {
    let flink = stage.start_flink().await?;
    let (_, (ui, browser)) = tokio::try_join!(stage.start_job(JOB, json!({})), stage.visit())?;
    let starts = || flink.site(&stage.cluster.namespace, JOB, |site| site.starts());
    let plan = async |action: &str, text: &str| {
        let generation = stage.generation(JOB).await?;
        browser.open(&ui.act(&stage.job_path(JOB), action)).await?;
        browser.shows("main", text).await?;
        ensure!(stage.generation(JOB).await? == generation, "the plan for `{action}` has edited the job");
        Ok(())
    };

    plan("savepoint", "a savepoint is taken").await?;
    browser.confirm().await?;
    let snapshots = stage.cluster.list(SNAPSHOT, "").await?;
    ensure!(snapshots.len() == 1, "there are {} snapshots", snapshots.len());
    let savepoint = snapshots[0]["status"]["path"].as_str().context("the savepoint has no path")?;
    browser.shows("main", savepoint).await?;

    plan("suspend", "Keeps that savepoint").await?;
    ensure!(!browser.source().await?.contains("GitOps"), "a job that no tool owns has a warning");
    browser.lacks(TYPED).await?;
    browser.confirm().await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    plan("resume", "the job resumes").await?;
    browser.confirm().await?;
    plan("restart", "Restores that savepoint").await?;
    browser.confirm().await?;
    browser.photograph("operation").await?;
    ensure!(matches!(starts()[..], [None, Some(_), Some(_)]), "the runs: {:?}", starts());

    stage.edit(JOB, json!({"job": {"parallelism": 3}})).await?;
    stage.ready(JOB).await?;
    browser.open(&ui.job(&stage.job_path(JOB), "overview")).await?;
    browser.shows("#runs", "job.parallelism").await?;
    plan("rollback", "job.parallelism").await?;
    browser.confirm().await?;
    ensure!(stage.ready(JOB).await?["spec"]["job"]["parallelism"] == 1, "the old spec is not back");

    plan(&format!("restore&from={savepoint}"), DROPS_STATE).await?;
    browser.photograph("action").await?;
    let generation = stage.generation(JOB).await?;
    for typed in ["", "another-job"] {
        browser.fill(TYPED, typed).await?;
        let (address, form) = browser.confirmation().await?;
        let reply = send(Request::post(address).header(header::ORIGIN, ui.origin()?), &form).await?;
        ensure!(reply.status() == 422, "a restore with the name `{typed}` got {reply:?}");
    }
    ensure!(stage.generation(JOB).await? == generation, "the job was edited without its name");
    browser.fill(TYPED, JOB).await?;
    browser.confirm().await?;
    ensure!(starts().last() == Some(&Some(savepoint.into())), "the runs: {:?}", starts());

    // An action that fails says so.
    flink.site(&stage.cluster.namespace, JOB, |site| site.savepoints = drey_sim::flink::SavepointLuck::Fail);
    plan("savepoint", "a savepoint is taken").await?;
    browser.click(CONFIRM).await?;
    browser.has("#outcome[data-outcome=failed]").await?;
    browser.shows("main", "IO-problem").await?;
    browser.check_console().await
}

pub(super) async fn several_jobs_at_once(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let from_git = job("from-git", json!({"job": {"state": "running"}})).to_string();
    stage
        .cluster
        .kubectl_with(&["apply", "--server-side", "--field-manager=argocd-controller", "-f", "-"], &from_git)?;
    let (_, _, _, (_ui, browser)) = tokio::try_join!(
        stage.ready("from-git"),
        stage.start_job(JOB, json!({})),
        stage.start_job("bystander", json!({})),
        stage.visit()
    )?;
    for name in [JOB, "from-git"] {
        browser.click(&format!("{} input[name=job]", row_of(&stage.job_path(name)))).await?;
    }
    browser.click("button[name=do][value=suspend]").await?;
    browser.shows("main", "Argo CD owns").await?;
    browser.shows("main", JOB).await?;
    browser.photograph("several-jobs").await?;
    browser.confirm().await?;
    for name in [JOB, "from-git"] {
        stage.in_state(name, "SUSPENDED").await?;
    }
    ensure!(stage.generation("bystander").await? == 1, "a job that was not selected was edited");
    browser.check_console().await
}

pub(super) async fn pasted_manifest_is_only_planned(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let (_, (ui, browser)) = tokio::try_join!(stage.start_job(JOB, json!({})), stage.visit())?;
    let manifest = |name: &str, changes| {
        let mut job = job(name, changes);
        job["metadata"]["namespace"] = stage.cluster.namespace.as_str().into();
        format!("{job:#}")
    };
    for (pasted, text) in [
        ("kind: [".to_owned(), "line 1"),
        (manifest("new", json!({})), "it is created"),
        (manifest(JOB, json!({"job": {"parallelism": 2, "upgradeMode": "stateless"}})), DROPS_STATE),
        (manifest(JOB, json!({"job": {"parallelism": 2}})), "Restores that savepoint"),
    ] {
        browser.open(&ui.url("plan")).await?;
        browser
            .evaluate(&format!("document.querySelector('textarea[name=manifest]').value = {}", json!(pasted)))
            .await?;
        browser.click("form:has(textarea) button").await?;
        browser.shows("#outcome", text).await?;
    }
    browser.photograph("plan").await?;
    ensure!(
        stage.generation(JOB).await? == 1 && stage.cluster.get(DEPLOYMENT, "new").await?.is_null(),
        "it was applied"
    );
    browser.check_console().await
}
