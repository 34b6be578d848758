//! Pages of a long fleet, the keyboard, the mouse, and the administrator's links.

use std::time::Duration;

use anyhow::{Result, ensure};
use serde_json::json;

use super::fixtures::JOB;
use super::pages::{ROWS, state_of};
use crate::api::job;
use crate::harness::{Browser, DEPLOYMENT, Stage, Ui};

const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';

pub(super) async fn long_fleet_by_keyboard_and_mouse(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let (namespace, path) = (stage.cluster.namespace.clone(), stage.job_path(JOB));
    let flags = ["-n", &namespace, "--link", "Logs=https://logs.example/?app={cluster}&in={namespace}"];
    let (ui, browser) = tokio::try_join!(Ui::start(stage.cluster.kubeconfig(), &flags), Browser::start())?;
    stage.start_job(JOB, json!({})).await?;
    for number in 0..50 {
        let spare = job(&format!("spare-{number:02}"), json!({"job": {"state": "suspended"}}));
        stage.cluster.create(DEPLOYMENT, &spare).await?;
    }

    browser.open(&ui.url("?sort=name")).await?;
    browser.until(ROWS, "tagName", "has 50 lines", |all| all.len() == 50).await?;
    browser.click("#next").await?;
    browser.lists(&["spare-49"]).await?;

    browser.press(&format!("/{JOB}{ENTER}")).await?;
    browser.lists(&[JOB]).await?;
    press_outlasts_an_update(stage, &browser).await?;
    for _ in 0..40 {
        if browser.evaluate("document.activeElement.id").await? != format!("open-{path}") {
            browser.press(&TAB.to_string()).await?;
        }
    }
    browser.press(&ENTER.to_string()).await?;
    browser.has("#why").await?;

    let links = browser.each("a.outward", "href").await?;
    ensure!(links.contains(&format!("https://logs.example/?app={JOB}&in={namespace}")), "the links are {links:?}");
    browser.check_console().await
}

/// A browser sends no click to an element that was replaced while the button was down.
async fn press_outlasts_an_update(stage: &Stage, browser: &Browser) -> Result<()> {
    let (cell, pointer) =
        (state_of(&stage.job_path(JOB)), |name| format!("document.dispatchEvent(new Event('{name}'))"));
    browser.evaluate(&pointer("pointerdown")).await?;
    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    tokio::time::sleep(Duration::from_secs(2)).await;
    let states = browser.each(&cell, "textContent").await?;
    ensure!(states == ["Running"], "during the press, the line became {states:?}");
    browser.evaluate(&pointer("pointerup")).await?;
    browser.shows(&cell, "Suspended").await
}
