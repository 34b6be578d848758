//! The pages that only show, on the demo's fleet.

use anyhow::{Result, ensure};
use serde_json::json;

use super::pages::{ROWS, row_of, state_of};
use crate::harness::{Browser, DEPLOYMENT, Stage, Ui};
use crate::showroom::{Teams, modelled};

const LEDGER: &str = "payments/FlinkDeployment/ledger";
const ENTER: char = '\u{e007}';

pub(super) async fn fleet_and_its_jobs(stage: &mut Stage) -> Result<()> {
    let teams = Teams::start("").await?;
    let outcome = async {
        let (_flink, (ui, browser)) = tokio::try_join!(modelled::deploy(&teams), stage.visit())?;
        troubled_jobs_come_first(&ui, &browser).await?;
        view_is_in_the_address(&ui, &browser).await?;
        job_has_its_tabs(&ui, &browser).await?;
        every_kind_has_a_page(&ui, &browser).await?;
        changes_arrive_by_themselves(&teams.payments, &ui, &browser).await?;
        teams.platform.cluster.kubectl(&["scale", "deployment/drey", "--replicas=0"])?;
        browser.shows("#notices", "The operator is down").await?;
        browser.check_console().await
    };
    outcome.await.and(teams.clear().await)
}

async fn troubled_jobs_come_first(ui: &Ui, browser: &Browser) -> Result<()> {
    browser.open(&ui.address).await?;
    let are_first = |all: &[String]| {
        let is_first = |name: &&str| all.iter().take(3).any(|job| job.ends_with(name));
        all.len() == 13 && ["route-planner", "stock-levels", "delivery-estimates"].iter().all(is_first)
    };
    browser.until(ROWS, "dataset.job", "has 13 lines, and the broken ones first", are_first).await?;
    browser.shows(&state_of(LEDGER), "Running").await?;
    browser.shows(&state_of("payments/FlinkDeployment/refunds"), "Suspended").await?;
    browser.shows(&row_of("logistics/FlinkDeployment/stock-levels"), "memory").await?;
    browser.lacks("#notices .notice").await?;
    browser.photograph("fleet").await
}

async fn view_is_in_the_address(ui: &Ui, browser: &Browser) -> Result<()> {
    browser.fill("input[name=q]", &format!("parcel{ENTER}")).await?;
    browser.lists(&["parcel-tracking"]).await?;
    let address = browser.url().await?;
    ensure!(address.query_pairs().any(|(key, value)| key == "q" && value == "parcel"), "{address} lacks the search");
    browser.open(address.as_str()).await?;
    browser.lists(&["parcel-tracking"]).await?;

    for (query, names) in [
        ("namespace=analytics&sort=name", &["page-views", "revenue-by-region", "search-terms", "shared"][..]),
        ("kind=FlinkSessionJob&sort=name", &["page-views", "search-terms"]),
        ("namespace=logistics&standing=settled", &["parcel-tracking"]),
        ("q=no-such-job", &[]),
    ] {
        browser.open(&ui.url(&format!("?{query}"))).await?;
        browser.lists(names).await?;
    }
    browser.open(&ui.url("?namespace=logistics")).await?;
    browser.click("#sort-name").await?;
    browser.lists(&["delivery-estimates", "parcel-tracking", "route-planner", "stock-levels"]).await?;
    browser.click("#sort-name").await?;
    browser.lists(&["stock-levels", "route-planner", "parcel-tracking", "delivery-estimates"]).await
}

async fn job_has_its_tabs(ui: &Ui, browser: &Browser) -> Result<()> {
    browser.open(&ui.address).await?;
    browser.click(&format!("{} a[href$='/ledger']", row_of(LEDGER))).await?;
    browser.shows("#why", "is fine").await?;
    for text in ["job.parallelism", "taskManager.resource.memory", "s3://payments-state/ledger/savepoints/"] {
        browser.shows("#runs", text).await?;
    }
    browser.has("figure.chart svg").await?;
    browser.photograph("job").await?;
    ensure!(!browser.source().await?.contains(modelled::PASSWORD), "the overview has the password");
    for (tab, text) in [
        ("snapshots", "s3://payments-state/ledger/savepoints/"),
        ("pods", "ledger-"),
        ("events", "SpecChanged"),
        ("configuration", "db.password"),
    ] {
        browser.click(&format!("#tab-{tab}")).await?;
        browser.has(&format!("#tab-{tab}[aria-current]")).await?;
        browser.shows("#tab", text).await?;
        ensure!(!browser.source().await?.contains(modelled::PASSWORD), "the tab `{tab}` has the password");
        browser.photograph(tab).await?;
    }
    Ok(())
}

async fn every_kind_has_a_page(ui: &Ui, browser: &Browser) -> Result<()> {
    for (job, tab, selector, text) in [
        ("analytics/FlinkSessionJob/page-views", "overview", "#why", "is fine"),
        ("analytics/FlinkDeployment/shared", "overview", "#why", "is fine"),
        ("payments/FlinkBlueGreenDeployment/card-authorisations", "overview", "#why", "is fine"),
        ("analytics/FlinkDeployment/revenue-by-region", "sql", "main", "GROUP BY region"),
        ("payments/FlinkDeployment/fraud-scoring", "overview", "#autoscaler figure.chart", "Source: events"),
        ("payments/FlinkDeployment/absent", "overview", "main", "absent"),
        ("logistics/FlinkDeployment/route-planner", "overview", "#why", "Correct the image"),
    ] {
        browser.open(&ui.job(job, tab)).await?;
        browser.shows(selector, text).await?;
    }
    browser.photograph("broken-job").await
}

async fn changes_arrive_by_themselves(payments: &Stage, ui: &Ui, browser: &Browser) -> Result<()> {
    browser.open(&ui.url("?namespace=payments&sort=name")).await?;
    browser.click(&format!("{} input[name=job]", row_of(LEDGER))).await?;
    payments.edit("refunds", json!({"job": {"state": "running"}})).await?;
    browser.shows(&state_of(&payments.job_path("refunds")), "Running").await?;
    payments.cluster.delete(DEPLOYMENT, "fraud-scoring").await?;
    browser.lists(&["card-authorisations", "card-authorisations-blue", "ledger", "refunds"]).await?;
    let selected = browser.each("input[name=job]:checked", "value").await?;
    ensure!(selected == [LEDGER], "after the changes, the selection is {selected:?}");
    Ok(())
}
