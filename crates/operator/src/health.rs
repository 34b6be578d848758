//! The probes. `GET /` is strict: it fails when the operator may not be seeing the cluster.
//! `GET /livez` fails only when a restart could help.

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::routing::any;
use drey_api::options;

use crate::lock;
use crate::shared::Shared;

pub(crate) fn router(shared: Arc<Shared>) -> Router {
    Router::new().route("/livez", any(liveness)).fallback(health).with_state(shared)
}

fn limit(shared: &Shared) -> Duration {
    shared.defaults().base().get(&options::WATCH_UNHEALTHY_AFTER).0
}

async fn health(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let mut faults: Vec<_> = lock(&shared.store)
        .failing_canaries()
        .map(|canary| format!("the watch has not delivered the edit of the canary {canary}"))
        .collect();
    let (now, limit, health) = (Instant::now(), limit(&shared), lock(&shared.health));
    faults.extend((!health.has_started).then(|| "the operator is starting".into()));
    faults.extend(health.dead_watches(now, limit).chain(health.stuck(now)));
    answer(&faults)
}

async fn liveness(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let (now, limit, health) = (Instant::now(), limit(&shared), lock(&shared.health));
    let mut faults: Vec<_> = health.dead_watches(now, limit).collect();
    if faults.len() < health.watches.len() {
        faults.clear();
    }
    faults.extend(health.stuck(now));
    answer(&faults)
}

fn answer(faults: &[String]) -> (StatusCode, String) {
    match faults {
        [] => (StatusCode::OK, "OK".into()),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, format!("ERROR\n{}\n", faults.join("\n"))),
    }
}
