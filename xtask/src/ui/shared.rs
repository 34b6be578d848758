//! Shared mode, with the browser in the place of the proxy that signs people in.

use std::time::Duration;

use anyhow::{Result, ensure};
use http::{Request, header};
use serde_json::json;

use super::fixtures::{JOB, send};
use super::pages::{CONFIRM, ROWS};
use crate::harness::{Browser, Stage, Ui, eventually, free_port, http_get};

/// It gets the administrator's kubeconfig, so that any use of its own rights shows.
async fn start_shared(stage: &Stage, more: &[&str]) -> Result<Ui> {
    let port = free_port()?;
    let (listen, address) = (format!("127.0.0.1:{port}"), format!("http://127.0.0.1:{port}/"));
    let arguments = [&["--shared", "--public-url", &address, "--listen", &listen], more].concat();
    let mut ui = Ui::spawn(stage.cluster.kubeconfig(), &arguments)?;
    eventually("`drey ui` is healthy", Duration::from_secs(30), async || {
        ui.check_it_runs()?;
        Ok(http_get(port, "/healthz").await.ok().filter(|(code, _)| *code == 200))
    })
    .await?;
    ui.address = address;
    Ok(ui)
}

fn bearer(stage: &Stage, account: &str) -> Result<String> {
    stage.cluster.kubectl(&["create", "serviceaccount", account])?;
    Ok(format!("Bearer {}", stage.cluster.kubectl(&["create", "token", account])?.trim()))
}

pub(super) async fn rights_are_each_visitors_own(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let (editor, reader, outsider) = (bearer(stage, "editor")?, bearer(stage, "reader")?, bearer(stage, "outsider")?);
    stage.grant("editor", &["*"])?;
    stage.grant("reader", &["get", "list", "watch"])?;
    let (_, ui, browser) =
        tokio::try_join!(stage.start_job(JOB, json!({})), start_shared(stage, &[]), Browser::start())?;
    let (job, query) = (stage.job_path(JOB), format!("?namespace={}", stage.cluster.namespace));

    browser.send_header("Authorization", &editor).await?;
    browser.open(&ui.url(&query)).await?;
    browser.lists(&[JOB]).await?;
    browser.open(&ui.act(&job, "suspend")).await?;
    let (action, form) = browser.confirmation().await?;

    // What was read for the editor is not for others.
    let reply = send(Request::get(ui.url(&query)), "").await?;
    ensure!(reply.status() == 401, "a request without a token got {reply:?}");
    let reply = send(Request::get(ui.url(&query)).header(header::AUTHORIZATION, "Bearer made-up"), "").await?;
    ensure!(!reply.body().contains(JOB), "a token that the cluster refuses got {reply:?}");
    browser.send_header("Authorization", &outsider).await?;
    browser.open(&ui.url(&query)).await?;
    browser.shows("#notices .notice", "outsider").await?;
    browser.lacks(ROWS).await?;
    browser.open(&ui.job(&job, "configuration")).await?;
    browser.shows("main", "outsider").await?;
    ensure!(!browser.source().await?.contains("/data/savepoints"), "the outsider sees the job's options");

    browser.send_header("Authorization", &reader).await?;
    browser.open(&ui.url(&query)).await?;
    browser.lists(&[JOB]).await?;
    browser.open(&ui.act(&job, "suspend")).await?;
    browser.click(CONFIRM).await?;
    browser.shows("main", "cannot patch").await?;

    let read_only = start_shared(stage, &["--read-only"]).await?;
    browser.send_header("Authorization", &editor).await?;
    browser.open(&read_only.job(&job, "overview")).await?;
    browser.has("#why").await?;
    browser.lacks("a[href*='act?']").await?;
    let request = Request::post(action.replace(&ui.address, &read_only.address));
    let reply =
        send(request.header(header::ORIGIN, read_only.origin()?).header(header::AUTHORIZATION, &editor), &form).await?;
    ensure!(reply.status() == 403, "an action on a read-only page got {reply:?}");
    ensure!(stage.generation(JOB).await? == 1, "the job was edited without the right");

    browser.open(&ui.job(&job, "overview")).await?;
    browser.click("#do-suspend").await?;
    browser.confirm().await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    let operation = Request::get(browser.url().await?.as_str()).header(header::AUTHORIZATION, &outsider);
    let reply = send(operation, "").await?;
    ensure!(
        reply.status() == 403 && !reply.body().contains("/data/savepoints"),
        "the outsider sees the editor's action: {reply:?}"
    );
    browser.check_console().await
}
