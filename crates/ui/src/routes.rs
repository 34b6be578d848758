//! Which page answers which address.

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRef, Path, Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use drey_explain::resource::ResourceExt;
use futures_util::future::try_join_all;
use http::{StatusCode, header};

use crate::address::JobName;
use crate::failure::Failure;
use crate::fleet::{FleetPage, Mirrors};
use crate::flink_ui::FlinkUi;
use crate::job::JobPage;
use crate::live::{locally, respond};
use crate::site::Site;
use crate::view::Page;
use crate::visit::Visit;
use crate::{action, guard, plan};

const LARGEST_FORM: usize = 2 << 20;
const ASSETS: [(&str, &str, &str); 3] = [
    ("page.css", "text/css", include_str!("../assets/page.css")),
    ("page.js", "text/javascript", include_str!("../assets/page.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

#[derive(Clone)]
struct App {
    site: Arc<Site>,
    mirrors: Arc<Mirrors>,
    operations: Arc<action::Operations>,
    flink_ui: Option<Arc<FlinkUi>>,
}

impl FromRef<App> for Arc<Site> {
    fn from_ref(app: &App) -> Self {
        app.site.clone()
    }
}

type Reply = Result<Response, Failure>;

pub(crate) fn router(site: Site, flink_ui: Option<Arc<FlinkUi>>) -> Router {
    let (root, site) = (site.root.path().to_owned(), Arc::new(site));
    let at = |path: &str| format!("{root}{path}");
    let mut pages = Router::new()
        .route(&root, get(fleet))
        .route(&at("job/{*job}"), get(job))
        .route(&at("flink/{*job}"), get(flink))
        .route(&at("act"), get(propose).post(act))
        .route(&at("operation/{ticket}"), get(operation))
        .route(&at("plan"), get(async |visit: Visit| plan::blank(&visit)).post(preview))
        .layer(from_fn_with_state(site.clone(), frame));
    for (name, media_type, text) in ASSETS {
        pages = pages.route(&at(name), get(async move || ([(header::CONTENT_TYPE, media_type)], text)));
    }
    if let Some(bare) = root.strip_suffix('/').filter(|bare| !bare.is_empty()) {
        pages = pages.route(bare, get(Redirect::temporary(&root)));
    }
    // This reply has no frame, since that would give the token away.
    let unknown = (StatusCode::NOT_FOUND, "There is no such page. Use the whole address that `drey ui` has printed.\n");
    pages
        .fallback(async move || unknown)
        .layer(DefaultBodyLimit::max(LARGEST_FORM))
        .layer(from_fn_with_state(site.clone(), guard::guard))
        .route("/healthz", get(async || "ok\n"))
        .with_state(App { site, mirrors: Arc::default(), operations: Arc::default(), flink_ui })
}

/// Puts a handler's [`Page`] into the document that all pages share.
async fn frame(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    match response.extensions_mut().remove::<Page>() {
        Some(page) => (page.status, page.document(site.root.path(), site.is_read_only)).into_response(),
        None => response,
    }
}

fn job_named(path: String) -> Result<JobName, Failure> {
    path.try_into().map_err(|why| Failure::new(StatusCode::NOT_FOUND, why))
}

async fn fleet(State(app): State<App>, visit: Visit) -> Reply {
    locally(async move { Ok(respond(FleetPage::open(&app.mirrors, &visit).await?, &visit).await) }).await
}

async fn job(State(app): State<App>, Path(path): Path<String>, visit: Visit) -> Reply {
    let (JobName(job), has_flink_ui) = (job_named(path)?, app.flink_ui.is_some());
    locally(async move { Ok(respond(JobPage::open(&visit, job, has_flink_ui)?, &visit).await) }).await
}

async fn flink(State(app): State<App>, Path(path): Path<String>, visit: Visit) -> Reply {
    let JobName(job) = job_named(path)?;
    let flink_ui = app.flink_ui.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, "--flink-url is not set."))?;
    locally(async move {
        let (session, host) = (visit.session().await?, visit.cluster.host_of(&visit.job(&job).await?).await?);
        let endpoint = host.and_then(|host| host.resource.endpoint(session.operators.defaults(&job.namespace)));
        let endpoint = endpoint.ok_or_else(|| Failure::new(StatusCode::NOT_FOUND, format!("{job} has no cluster.")))?;
        Ok(Redirect::to(&flink_ui.admit(visit.cluster, endpoint)).into_response())
    })
    .await
}

async fn propose(visit: Visit) -> Result<Page, Failure> {
    locally(async move { action::propose(&visit).await }).await
}

async fn act(State(app): State<App>, visit: Visit, form: String) -> Reply {
    locally(async move { action::confirm(&app.operations, &visit, &form).await }).await
}

async fn operation(State(app): State<App>, Path(ticket): Path<String>, visit: Visit) -> Reply {
    let gone =
        || Failure::new(StatusCode::NOT_FOUND, "This action is no longer known. The job's page has its outcome.");
    let operation = app.operations.get(&ticket).ok_or_else(gone)?;
    // The address alone must not show a job to somebody who may not read it.
    try_join_all(operation.jobs().iter().map(|job| visit.cluster.resource(job))).await?;
    locally(async move { Ok(respond(operation, &visit).await) }).await
}

async fn preview(visit: Visit, form: String) -> Result<Page, Failure> {
    locally(async move { plan::of_form(&visit, &form).await }).await
}
