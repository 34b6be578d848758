//! Serves a page once, or again and again as it changes.
//!
//! The commands' futures cannot move between threads, so each request does its work in a local task.

use std::time::Duration;

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use tokio::sync::mpsc;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use crate::failure::Failure;
use crate::view::Page;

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

pub(crate) async fn respond(mut live: impl Live, wants_updates: bool) -> Response {
    if !wants_updates {
        return Page { is_live: true, ..live.page().await }.into_response();
    }
    let (sender, receiver) = mpsc::channel(1);
    let task = AbortOnDropHandle::new(spawn_local(send_updates(live, sender)));
    let events = stream::unfold((receiver, task), |(mut receiver, task)| async {
        Some((Event::default().json_data(receiver.recv().await?), (receiver, task)))
    });
    // nginx would otherwise hold the events back.
    ([("x-accel-buffering", "no")], Sse::new(events).keep_alive(KeepAlive::default())).into_response()
}

async fn send_updates(mut live: impl Live, browser: mpsc::Sender<String>) {
    let mut sent = String::new();
    loop {
        let body = live.page().await.body.into_string();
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
