//! Canaries: resources that the operator edits, to see that the edit comes back through its watch.

use std::time::Instant;

use drey_api::options;
use drey_core::AnyResource;
use http::Method;
use serde_json::{Value, json};

use super::world::location_of;
use crate::entry_state::Canary;
use crate::lock;
use crate::queue::{LONGEST_SLEEP, Next};
use crate::shared::Shared;

pub(super) async fn check(shared: &Shared, resource: &AnyResource) -> Next {
    let (reference, generation, now) = (resource.reference(), resource.metadata().generation, Instant::now());
    let earlier = lock(&shared.store).get(&reference).and_then(|item| item.resource()?.canary);
    if let Some(waiting) = earlier.filter(|canary| now < canary.check_at) {
        return Next::At { time: waiting.check_at, is_moving: false };
    }
    let timeout = shared.defaults().base().get(&options::CANARY_TIMEOUT).0.min(LONGEST_SLEEP);
    let is_healthy = earlier.and_then(|canary| canary.expected).is_none_or(|expected| generation >= expected);
    let canary = Canary { expected: edit(shared, resource).await, check_at: now + timeout, is_healthy };
    if let Some(cached) = lock(&shared.store).get_mut(&reference).and_then(|item| item.resource_mut()) {
        cached.canary = Some(canary);
    }
    Next::At { time: canary.check_at, is_moving: false }
}

/// The reply is not taken into the cache: only the watch may bring the new generation.
async fn edit(shared: &Shared, resource: &AnyResource) -> Option<i64> {
    let patch = json!({"spec": {"restartNonce": resource.restart_nonce().unwrap_or_default().wrapping_add(1)}});
    let reply = shared.api.send(Method::PATCH, &location_of(resource), &patch).await;
    let reply = reply.inspect_err(|error| tracing::warn!("Could not edit the canary: {error}")).ok()?;
    serde_json::from_slice::<Value>(&reply).ok()?["metadata"]["generation"].as_i64()
}
