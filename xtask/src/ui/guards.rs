//! What a tenant's text and another site's requests cannot do.

use anyhow::{Result, ensure};
use http::{Request, header};
use serde_json::json;

use super::fixtures::{JOB, send};
use super::pages::row_of;
use crate::api::job;
use crate::harness::{DEPLOYMENT, Stage};

const MARKUP: &str = r#""><b id=planted>bold</b><script>document.title='planted'</script>"#;

pub(super) async fn tenants_text_stays_text(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let script = format!("INSERT INTO t SELECT 1; -- {MARKUP}");
    let sql = json!({"jarURI": null, "entryClass": drey_flink::Program::SQL_DRIVER, "args": ["--script", script]});
    stage.cluster.create(DEPLOYMENT, &job("sql", json!({ "job": sql }))).await?;
    // The API server's refusal quotes it.
    let selector = json!({"podTemplate": {"spec": {"nodeSelector": {"pool": MARKUP}}}});
    stage.cluster.create(DEPLOYMENT, &job("invalid", selector)).await?;
    let (_, (ui, browser)) = tokio::try_join!(stage.start_job(JOB, json!({})), stage.visit())?;
    stage.edit(JOB, json!({"job": {"args": [MARKUP]}, "flinkConfiguration": {"pipeline.name": MARKUP}})).await?;
    stage.ready(JOB).await?;

    let search: String = url::form_urlencoded::byte_serialize(MARKUP.as_bytes()).collect();
    for (address, selector) in [
        (ui.address.clone(), row_of(&stage.job_path("invalid"))),
        (ui.job(&stage.job_path("invalid"), "overview"), "#why".into()),
        (ui.job(&stage.job_path("invalid"), "events"), "main".into()),
        (ui.job(&stage.job_path("sql"), "sql"), "main".into()),
        (ui.job(&stage.job_path(JOB), "overview"), "#runs".into()),
        (ui.job(&stage.job_path(JOB), "configuration"), "main".into()),
        (ui.act(&stage.job_path(JOB), "rollback"), "main".into()),
        (ui.act(&stage.job_path(JOB), &format!("restore&from={search}")), "main".into()),
    ] {
        browser.open(&address).await?;
        browser.shows(&selector, "<b id=planted>").await?;
        browser.lacks("#planted").await?;
    }
    browser.open(&ui.url(&format!("?q={search}"))).await?;
    ensure!(browser.each("input[name=q]", "value").await? == [MARKUP], "the search has left its field");
    browser.check_console().await?;

    // If markup ever did get through, the policy would stop its script.
    let plant = "document.body.append(Object.assign(document.createElement('script'), {text: 'window.ran = true'}))";
    browser.evaluate(plant).await?;
    ensure!(browser.evaluate("window.ran").await?.is_null(), "the page runs inline scripts");
    ensure!(browser.check_console().await.is_err(), "the console does not tell of a breach of the policy");
    Ok(())
}

pub(super) async fn strangers_are_refused(stage: &mut Stage) -> Result<()> {
    let _flink = stage.start_flink().await?;
    let (_, (ui, browser)) = tokio::try_join!(stage.start_job(JOB, json!({})), stage.visit())?;
    let (origin, page) = (ui.origin()?, format!("job/{}", stage.job_path(JOB)));
    let reply = send(Request::get(ui.url(&page)), "").await?;
    ensure!(reply.status() == 200 && reply.body().contains(JOB), "{reply:?}");
    let policy = reply.headers().get(header::CONTENT_SECURITY_POLICY).map(|it| it.to_str()).transpose()?;
    ensure!(policy.is_some_and(|it| it.contains("frame-ancestors 'none'") && !it.contains("unsafe")), "{policy:?}");

    browser.open(&ui.act(&stage.job_path(JOB), "suspend")).await?;
    let (action, form) = browser.confirmation().await?;
    let wrong_token = "0".repeat(ui.address.len() - origin.len() - 2);
    for (what, request, form) in [
        ("no token", Request::get(format!("{origin}/{page}")), ""),
        ("a wrong token", Request::get(format!("{origin}/{wrong_token}/{page}")), ""),
        ("another host", Request::get(ui.url(&page)).header(header::HOST, "other.test"), ""),
        ("no origin", Request::post(&action), &form),
        ("a hidden origin", Request::post(&action).header(header::ORIGIN, "null"), &form),
        ("another origin", Request::post(&action).header(header::ORIGIN, "http://other.test"), &form),
        ("another port", Request::post(&action).header(header::ORIGIN, "http://127.0.0.1:1"), &form),
    ] {
        let reply = send(request, form).await?;
        let tells = reply.body().contains(JOB) || reply.body().contains(&ui.address[origin.len()..]);
        ensure!(reply.status().is_client_error() && !tells, "a request with {what} got {reply:?}");
    }
    ensure!(stage.generation(JOB).await? == 1, "a stranger has edited the job");

    let reply = send(Request::post(&action).header(header::ORIGIN, origin), &form).await?;
    ensure!(reply.status().is_redirection(), "the page's own request got {reply:?}");
    stage.in_state(JOB, "SUSPENDED").await.map(drop)
}
