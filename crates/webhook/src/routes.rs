//! The webhook's paths. A body's size, the time that it takes, and all bodies together have bounds.

use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Json, Router};
use drey_api::size::rename_reserved_keys;
use http_body_util::BodyExt;
use serde_json::Value;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio_util::sync::CancellationToken;

use crate::admission::{self, Judge};
use crate::review::Review;
use crate::room::Room;

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BODY_BYTES: usize = 7 << 20;
/// Decoded resources take far more memory than their text. A review takes one turn and one more for each
/// [`BYTES_PER_TURN`], up to half of the turns.
const TURNS: u32 = 32;
const BYTES_PER_TURN: usize = 8 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(10);

type Failure = (StatusCode, String);

struct Shared {
    judge: Judge,
    room: Room,
    turns: Semaphore,
}

pub(crate) fn router(judge: Judge, shutdown: CancellationToken) -> Router {
    let readiness = async move || {
        if shutdown.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "STOPPING") } else { (StatusCode::OK, "OK") }
    };
    Router::new()
        .route("/validate", post(validate))
        .route("/mutate", post(mutate))
        .route("/livez", get(async || "OK"))
        .route("/readyz", get(readiness))
        .with_state(Arc::new(Shared { judge, room: Room::new(), turns: Semaphore::new(TURNS as usize) }))
}

async fn validate(State(shared): State<Arc<Shared>>, body: Body) -> Result<Json<Value>, Failure> {
    let (body, _room) = receive(body, &shared.room).await?;
    let turns = u32::try_from(1 + body.len() / BYTES_PER_TURN).unwrap_or(TURNS).min(TURNS / 2);
    let _turns = shared.turns.acquire_many(turns).await;
    let body = rename_reserved_keys(&body);
    let Review { request } = serde_json::from_str(&body).map_err(|error| malformed(&error))?;
    let verdict = shared.judge.validate(&request).await.map_err(|error| malformed(&error))?;
    Ok(Json(request.reply(verdict)))
}

async fn mutate(State(shared): State<Arc<Shared>>, body: Body) -> Result<Json<Value>, Failure> {
    let (body, _room) = receive(body, &shared.room).await?;
    let body = rename_reserved_keys(&body);
    let Review { request } = serde_json::from_str(&body).map_err(|error| malformed(&error))?;
    let verdict = admission::mutate(&request).map_err(|error| malformed(&error))?;
    Ok(Json(request.reply(verdict)))
}

async fn receive(mut body: Body, room: &Room) -> Result<(String, SemaphorePermit<'_>), Failure> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {} MiB", MAX_BODY_BYTES >> 20));
    let unreadable =
        |cause: &dyn std::error::Error| (StatusCode::BAD_REQUEST, format!("the body cannot be read: {cause}"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let arrival = room.begin();
    let read = async {
        let (mut bytes, mut held) = (Vec::new(), room.take(&arrival, 0).await);
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|error| unreadable(&error))?.into_data().unwrap_or_default();
            let size = u32::try_from(chunk.len()).ok().filter(|_| bytes.len() + chunk.len() <= MAX_BODY_BYTES);
            held.merge(room.take(&arrival, size.ok_or_else(too_large)?).await);
            bytes.extend_from_slice(&chunk);
        }
        Ok((String::from_utf8(bytes).map_err(|error| unreadable(&error))?, held))
    };
    let late = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took more than {} s", BODY_DEADLINE.as_secs()));
    let dropped = || (StatusCode::SERVICE_UNAVAILABLE, "the body is slow to arrive, and others need its room".into());
    let outcome = arrival.dropped.run_until_cancelled(tokio::time::timeout(BODY_DEADLINE, read)).await;
    outcome.ok_or_else(dropped)?.map_err(late)?
}

fn malformed(error: &serde_json::Error) -> Failure {
    (StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {error}"))
}
