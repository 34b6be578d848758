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
        .map(|canary| format!("the canary {canary} was not seen to change"))
        .collect();
    let (now, limit, vitals) = (Instant::now(), limit(&shared), lock(&shared.vitals));
    faults.extend((!vitals.has_started).then(|| "the operator is starting".into()));
    faults.extend(vitals.dead_watches(now, limit).chain(vitals.stuck(now)));
    answer(&faults)
}

async fn liveness(State(shared): State<Arc<Shared>>) -> (StatusCode, String) {
    let (now, limit, vitals) = (Instant::now(), limit(&shared), lock(&shared.vitals));
    let mut faults: Vec<_> = vitals.dead_watches(now, limit).collect();
    if faults.len() < vitals.watches.len() {
        faults.clear();
    }
    faults.extend(vitals.stuck(now));
    answer(&faults)
}

fn answer(faults: &[String]) -> (StatusCode, String) {
    match faults {
        [] => (StatusCode::OK, "OK".into()),
        _ => (StatusCode::INTERNAL_SERVER_ERROR, format!("ERROR\n{}\n", faults.join("\n"))),
    }
}
