//! The webhook's paths. The size of a body, its transfer time and the memory of all bodies are limited.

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

use crate::admission::{self, Validator};
use crate::body_budget::BodyBudget;
use crate::eviction;
use crate::review::Review;

/// The API server takes objects of up to 3 MiB, and a review holds two.
const MAX_BODY_BYTES: usize = 7 << 20;
/// Decoded resources take far more memory than their text. A review takes one permit and one more for each
/// [`BYTES_PER_PERMIT`], up to half of the permits.
const PERMITS: u32 = 32;
const BYTES_PER_PERMIT: usize = 8 << 10;
const BODY_DEADLINE: Duration = Duration::from_secs(10);

type Failure = (StatusCode, String);

struct Shared {
    validator: Validator,
    body_budget: BodyBudget,
    permits: Semaphore,
}

pub(crate) fn router(validator: Validator, shutdown: CancellationToken) -> Router {
    let readiness = async move || {
        if shutdown.is_cancelled() { (StatusCode::SERVICE_UNAVAILABLE, "STOPPING") } else { (StatusCode::OK, "OK") }
    };
    Router::new()
        .route("/validate", post(validate))
        .route("/mutate", post(mutate))
        .route("/evict", post(evict))
        .route("/livez", get(async || "OK"))
        .route("/readyz", get(readiness))
        .with_state(Arc::new(Shared {
            validator,
            body_budget: BodyBudget::new(),
            permits: Semaphore::new(PERMITS as usize),
        }))
}

async fn validate(State(shared): State<Arc<Shared>>, body: Body) -> Result<Json<Value>, Failure> {
    let (body, _reservation) = receive(body, &shared.body_budget).await?;
    let permits = u32::try_from(1 + body.len() / BYTES_PER_PERMIT).unwrap_or(PERMITS).min(PERMITS / 2);
    let _permits = shared.permits.acquire_many(permits).await;
    let body = rename_reserved_keys(&body);
    let Review { request } = serde_json::from_str(&body).map_err(|error| malformed(&error))?;
    let verdict = shared.validator.validate(&request).await.map_err(|error| malformed(&error))?;
    Ok(Json(request.reply(verdict)))
}

async fn mutate(State(shared): State<Arc<Shared>>, body: Body) -> Result<Json<Value>, Failure> {
    let (body, _reservation) = receive(body, &shared.body_budget).await?;
    let body = rename_reserved_keys(&body);
    let Review { request } = serde_json::from_str(&body).map_err(|error| malformed(&error))?;
    let verdict = admission::mutate(&request).map_err(|error| malformed(&error))?;
    Ok(Json(request.reply(verdict)))
}

async fn evict(State(shared): State<Arc<Shared>>, body: Body) -> Result<Json<Value>, Failure> {
    let (body, _reservation) = receive(body, &shared.body_budget).await?;
    let Review { request } = serde_json::from_str(&body).map_err(|error| malformed(&error))?;
    let _permit = shared.permits.acquire().await;
    let Validator { defaults, cluster } = &shared.validator;
    let defaults = defaults.borrow().clone();
    Ok(Json(request.reply(eviction::judge(&request, cluster.as_ref(), &defaults).await)))
}

async fn receive(mut body: Body, body_budget: &BodyBudget) -> Result<(String, SemaphorePermit<'_>), Failure> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, format!("the body is larger than {} MiB", MAX_BODY_BYTES >> 20));
    let unreadable =
        |cause: &dyn std::error::Error| (StatusCode::BAD_REQUEST, format!("the body cannot be read: {cause}"));
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let pending = body_budget.begin();
    let read = async {
        let (mut bytes, mut held) = (Vec::new(), body_budget.take(&pending, 0).await);
        while let Some(frame) = body.frame().await {
            let chunk = frame.map_err(|error| unreadable(&error))?.into_data().unwrap_or_default();
            let size = u32::try_from(chunk.len()).ok().filter(|_| bytes.len() + chunk.len() <= MAX_BODY_BYTES);
            held.merge(body_budget.take(&pending, size.ok_or_else(too_large)?).await);
            bytes.extend_from_slice(&chunk);
        }
        Ok((String::from_utf8(bytes).map_err(|error| unreadable(&error))?, held))
    };
    let late = |_| (StatusCode::REQUEST_TIMEOUT, format!("the body took more than {} s", BODY_DEADLINE.as_secs()));
    let dropped =
        || (StatusCode::SERVICE_UNAVAILABLE, "the body is slow to arrive, and other requests need its memory".into());
    let outcome = pending.dropped.run_until_cancelled(tokio::time::timeout(BODY_DEADLINE, read)).await;
    outcome.ok_or_else(dropped)?.map_err(late)?
}

fn malformed(error: &serde_json::Error) -> Failure {
    (StatusCode::BAD_REQUEST, format!("the body is not an AdmissionReview: {error}"))
}
