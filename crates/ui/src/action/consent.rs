//! Shows an action's plan, and starts the action only if that plan still holds and the user has agreed to it.

use axum::response::{IntoResponse, Redirect, Response};
use drey_api::{Digest, ResourceRef};
use drey_cli::{Intent, Outlook, Proposal, Verdict, known_snapshots};
use futures_util::{StreamExt, stream};
use http::StatusCode;
use maud::{Markup, html};

use super::form::Form;
use super::operation::{self, Operations};
use crate::address::JobName;
use crate::failure::Failure;
use crate::view::{self, Level, Page, notice};
use crate::visit::{Visit, parse_form};

const PLANS_AT_ONCE: usize = 16;

struct Plan {
    proposals: Vec<Proposal>,
    /// The jobs that are left out, each with the reason.
    skipped: Vec<(ResourceRef, Failure)>,
    caveat: Markup,
}

impl Plan {
    async fn make(visit: &Visit, form: &Form, intent: &Intent) -> Result<Self, Failure> {
        let session = visit.session().await?;
        let propose = async |job| Ok(Proposal::new(&session, visit.job(job).await?, intent).await?);
        let jobs = || form.jobs.iter().map(|JobName(job)| job);
        let outcomes: Vec<_> = stream::iter(jobs()).map(propose).buffered(PLANS_AT_ONCE).collect().await;
        let caveat = jobs().next().map(|job| view::caveat(&session.operators, &job.namespace)).unwrap_or_default();
        let mut plan = Self { proposals: Vec::new(), skipped: Vec::new(), caveat };
        for (job, outcome) in jobs().zip(outcomes) {
            match outcome {
                Ok(proposal) => plan.proposals.push(proposal),
                Err(failure) => plan.skipped.push((job.clone(), failure)),
            }
        }
        Ok(plan)
    }

    /// It differs if a spec, an edit, an outcome or the kinds of remark do. The remarks' texts have ages in them.
    fn fingerprint(&self) -> String {
        let of_one = |proposal: &Proposal| {
            let (metadata, Outlook { headline, changes, sheet }) = (proposal.stored().metadata(), &proposal.outlook);
            let remarks: Vec<_> = sheet.paragraphs.iter().map(|it| (it.label, it.tone)).collect();
            format!("{:?}", (&metadata.uid, metadata.generation, proposal.verdict, headline, changes, remarks))
        };
        Digest::derive(&[&self.proposals.iter().map(of_one).collect::<String>()]).to_string()
    }

    fn is_refused(&self) -> bool {
        self.proposals.iter().any(|it| it.verdict == Verdict::Refused)
    }

    /// The jobs whose state is dropped, or of which that cannot be told.
    fn at_stake(&self) -> impl Iterator<Item = &Proposal> {
        self.proposals.iter().filter(|it| it.verdict >= Verdict::DropsState)
    }

    fn is_agreed_to(&self, typed: &[String]) -> bool {
        self.at_stake().map(|it| &*it.stored().metadata().name).eq(typed.iter().map(|name| name.trim()))
    }

    fn page(&self, form: &Form, objection: Option<Markup>) -> Page {
        let body = html! {
            h1 { (form.title()) }
            p.faint { "This is the plan. Nothing has been changed yet." }
            div #notices {
                @if let Some(objection) = objection { (objection) }
                @for (job, failure) in &self.skipped { (failure.notice_as(&format!("{job} is left out"))) }
                (self.caveat)
            }
            @for proposal in &self.proposals { (view::outlook(&proposal.outlook)) }
            @if self.is_refused() { (notice(Level::Error, "An edit would be refused", "Fix that job, or leave it out.")) }
            @if self.is_refused() || self.proposals.is_empty() { a.button href=(form.way_back()) { "Back" } }
            @else { (self.question(form)) }
        };
        Page::new(&form.title(), body)
    }

    fn question(&self, form: &Form) -> Markup {
        let is_risky = self.at_stake().next().is_some();
        html! {
            form #confirm .stack method="post" action="act" {
                (form.hidden_fields())
                input type="hidden" name="seen" value=(self.fingerprint());
                @for proposal in self.at_stake() {
                    label.stack {
                        span {
                            @if proposal.outlook.headline.drops_state { "To drop its state" } @else { "To go on although the plan is in doubt" }
                            ", type " strong { (proposal.stored().metadata().name) }
                        }
                        input name="typed" required autocomplete="off" autocapitalize="off" spellcheck="false";
                    }
                }
                div.toolbar {
                    button.primary.danger[is_risky] type="submit" { (form.title()) }
                    a.button href=(form.way_back()) { "Cancel" }
                }
            }
        }
    }
}

fn check_writable(visit: &Visit) -> Result<(), Failure> {
    if visit.site.is_read_only { Err(Failure::new(StatusCode::FORBIDDEN, "This page is read-only.")) } else { Ok(()) }
}

pub(crate) async fn propose(visit: &Visit) -> Result<Page, Failure> {
    check_writable(visit)?;
    let form = visit.query::<Form>()?.checked()?;
    match form.intent() {
        Some(intent) => Ok(Plan::make(visit, &form, &intent).await?.page(&form, None)),
        None => choose_snapshot(visit, &form).await,
    }
}

async fn choose_snapshot(visit: &Visit, form: &Form) -> Result<Page, Failure> {
    let JobName(job) = &form.jobs[0];
    let mut known = known_snapshots(&visit.session().await?, &visit.job(job).await?).await?;
    known.retain(|it| !it.is_transient);
    let body = html! {
        h1 { (form.title()) }
        p.faint { "Choose the state to start from. The plan comes next." }
        (view::snapshots(&known, Some(job)))
        form #choose .toolbar action="act" {
            (form.hidden_fields())
            input.wide name="from" required aria-label="Path" placeholder="Or another path, such as s3://bucket/savepoint-1";
            button { "Show the plan" }
        }
    };
    Ok(Page::new(&form.title(), body))
}

pub(crate) async fn confirm(operations: &Operations, visit: &Visit, form: &str) -> Result<Response, Failure> {
    check_writable(visit)?;
    let form = parse_form::<Form>(form)?.checked()?;
    let intent = form.intent().ok_or_else(|| Failure::bad_request("from: no snapshot is chosen."))?;
    let plan = Plan::make(visit, &form, &intent).await?;
    let (status, why) = if plan.fingerprint() != form.seen || plan.is_refused() || plan.proposals.is_empty() {
        (StatusCode::CONFLICT, "The plan is no longer the one that you saw. This is the new one.")
    } else if !plan.is_agreed_to(&form.typed) {
        (StatusCode::UNPROCESSABLE_ENTITY, "The name that you typed is not the job's.")
    } else {
        let ticket = operations.issue(operation::start(visit.cluster.clone(), form.title(), plan.proposals));
        return Ok(Redirect::to(&format!("{}operation/{ticket}", visit.site.root.path())).into_response());
    };
    Ok(Page { status, ..plan.page(&form, Some(notice(Level::Error, "Nothing was changed", why))) }.into_response())
}
