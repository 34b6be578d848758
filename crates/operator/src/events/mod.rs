//! The one path for Events: an audit line, a Kubernetes Event, and optionally a CloudEvent.
//!
//! Recording never waits and never fails. Its queues are bounded, and drop when they are full.

mod audit;
mod outbox;
mod sink;

use std::sync::Mutex;
use std::time::Instant;

use drey_api::{API_VERSION, Time};
use drey_client::{Api, ApiError, Location, Refusal};
use drey_core::{AnyResource, AnyStatus, Event};
use drey_flink::ObjectKind;
use futures_util::future::{OptionFuture, join_all};
use http::Method;
use outbox::{Outbox, Pending};
use serde_json::{Value, json};
pub(crate) use sink::Sink;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::lock;

const BATCH: usize = 4;

/// Queues Events for [`Self::publish`]. Delivery is best effort: a failed write is counted and not retried.
pub(crate) struct Recorder {
    outbox: Mutex<Outbox>,
    has_events: Notify,
    sink: Option<Sink>,
}

impl Recorder {
    pub(crate) fn new(sink: Option<Sink>) -> Self {
        Self { outbox: Mutex::default(), has_events: Notify::new(), sink }
    }

    pub(crate) fn record(&self, resource: &AnyResource, event: Event) {
        audit::event(resource.kind(), &event);
        if let Some(sink) = &self.sink {
            let data = json!({"type": event.severity, "reason": event.reason, "component": event.component, "message": event.message});
            sink.offer("event", resource, &data);
        }
        let metadata = resource.metadata();
        let about = json!({
            "apiVersion": API_VERSION,
            "kind": resource.kind(),
            "namespace": metadata.namespace,
            "name": metadata.name,
            "uid": metadata.uid,
        });
        let key = (metadata.namespace.clone(), event.name(resource.kind(), metadata));
        lock(&self.outbox).add(key, Pending { about, event, count: 1, at: crate::now() });
        self.has_events.notify_one();
    }

    /// How many Events were lost to a full queue or a failed write.
    pub(crate) fn dropped(&self) -> u64 {
        lock(&self.outbox).dropped
    }

    pub(crate) fn status_changed(&self, resource: &AnyResource, old: Option<&AnyStatus>, new: &AnyStatus) {
        let (before, after) = (old.and_then(audit::Outline::of), audit::Outline::of(new));
        if let Some(outline) = after.filter(|after| before.as_ref() != Some(after)) {
            audit::status(&outline, before.as_ref());
            if let Some(sink) = &self.sink {
                sink.offer("status", resource, &json!({"previous": before, "current": outline}));
            }
        }
    }

    /// Sends Events until `stop`, and then those that are left.
    pub(crate) async fn publish(&self, api: &Api, stop: CancellationToken) {
        let to_sink = OptionFuture::from(self.sink.as_ref().map(|sink| sink.deliver(stop.clone())));
        tokio::join!(publish_to_kubernetes(self, api, &stop), to_sink);
    }
}

async fn publish_to_kubernetes(recorder: &Recorder, api: &Api, stop: &CancellationToken) {
    loop {
        let is_flushing = stop.is_cancelled();
        let batch = lock(&recorder.outbox).take(BATCH, Instant::now(), is_flushing);
        if batch.is_empty() {
            if is_flushing {
                return;
            }
            let has_delayed = !lock(&recorder.outbox).is_empty();
            tokio::select! {
                () = recorder.has_events.notified() => {}
                () = tokio::time::sleep(outbox::REPEAT_PAUSE), if has_delayed => {}
                () = stop.cancelled() => {}
            }
        }
        for error in join_all(batch.iter().map(|(key, pending)| write(api, key, pending)))
            .await
            .into_iter()
            .filter_map(Result::err)
        {
            lock(&recorder.outbox).dropped += 1;
            if error.code() == Some(403) {
                tracing::debug!("Could not write an Event: {error}");
            } else {
                tracing::warn!("Could not write an Event: {error}");
            }
        }
    }
}

/// Core `v1` Events, since the Java operator's roles grant no others.
async fn write(api: &Api, (namespace, name): &(String, String), pending: &Pending) -> Result<(), ApiError> {
    let Pending { about, event, count, at } = pending;
    let at: Time = at.whole_seconds();
    // A job's own failure labels may have keys that the API server would refuse.
    let is_key = |key: &str| {
        key.len() <= 63
            && key.ends_with(|c: char| c.is_ascii_alphanumeric())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let annotations: Value =
        event.annotations.iter().filter(|(key, _)| is_key(key)).map(|(key, value)| (key, json!(value))).collect();
    let body = json!({
        "metadata": {"name": name, "annotations": annotations},
        "involvedObject": about,
        "type": event.severity,
        "reason": event.reason,
        "message": event.message,
        "source": {"component": event.component},
        "firstTimestamp": at,
        "lastTimestamp": at,
        "count": count,
    });
    match api.send(Method::POST, &Location::collection(ObjectKind::Event, Some(namespace)), &body).await {
        Err(error) if error.is(Refusal::AlreadyExists) => {}
        reply => return reply.map(drop),
    }
    let location = Location::object(ObjectKind::Event, namespace, name);
    let earlier = serde_json::from_slice::<Value>(&api.get(&location).await?)?["count"].as_u64().unwrap_or(1);
    let repeat = json!({"metadata": {"annotations": annotations}, "message": event.message, "lastTimestamp": at, "count": earlier + count});
    api.send(Method::PATCH, &location, &repeat).await.map(drop)
}
