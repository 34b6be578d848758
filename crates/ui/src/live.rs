//! Serves a page once, or again and again as it changes.
//!
//! The commands' futures cannot move between threads, so each request does its work in a local task.

use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use http::StatusCode;
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;
use crate::view::Page;
use crate::visit::Visit;

/// Changes that come within this time are sent together.
const PAUSE: Duration = Duration::from_millis(200);

pub(crate) trait Live: 'static {
    async fn page(&mut self) -> Page;

    /// Completes when the page may have changed.
    async fn changed(&mut self);
}

/// The work ends if the browser leaves.
pub(crate) fn locally<T: Send + 'static>(
    work: impl Future<Output = Result<T, Failure>> + 'static,
) -> impl Future<Output = Result<T, Failure>> + Send {
    let task = AbortOnDropHandle::new(spawn_local(work));
    async { task.await? }
}

pub(crate) async fn respond(mut live: impl Live, visit: &Visit) -> Response {
    if !visit.wants_updates {
        return Page { is_live: true, ..live.page().await }.into_response();
    }
    let (sender, receiver) = mpsc::channel(1);
    let task = AbortOnDropHandle::new(spawn_local(send_updates(live, sender, visit.token.is_some())));
    let events = stream::unfold((receiver, task), |(mut receiver, task)| async {
        Some((Event::default().json_data(receiver.recv().await?), (receiver, task)))
    });
    // A script does not see the usual comments, and so could not tell a quiet stream from a dead one.
    let pings = KeepAlive::new().event(Event::default().event("ping").data("ping"));
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(pings)).into_response()
}

/// Ends once a proxy's token has expired, so that the browser comes back with a new one.
async fn send_updates(mut live: impl Live, browser: mpsc::Sender<String>, has_token: bool) {
    let mut sent = String::new();
    loop {
        let page = live.page().await;
        if has_token && page.status == StatusCode::UNAUTHORIZED {
            return;
        }
        let body = page.body.into_string();
        if body != sent {
            sent.clone_from(&body);
            if browser.send(body).await.is_err() {
                return;
            }
        }
        tokio::time::sleep(PAUSE).await;
        live.changed().await;
    }
}
