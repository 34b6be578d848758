//! Writes each job's history to its ConfigMap, beside the reconciles and never in their way.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use drey_api::{ResourceRef, Time};
use drey_client::{Api, ApiError, Location};
use drey_core::AnyResource;
use drey_core::history::{History, Update, config_map_name};
use drey_flink::ObjectKind;
use futures_util::future::join_all;
use http::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use crate::events::Recorder;
use crate::lock;

/// The steps of an upgrade come close together, and share one write.
const DELAY: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_secs(5);
const ATTEMPTS: u32 = 6;
/// With fewer, the queue grows for as long as many jobs start at once.
const BATCH: usize = 16;
const MAX_WAITING_BYTES: usize = 16 << 20;

/// Queues updates for [`Self::write`]. An update is dropped if the queue is full, or its write keeps failing.
#[derive(Default)]
pub(crate) struct HistoryWriter {
    queue: Mutex<Queue>,
    has_updates: Notify,
}

#[derive(Default)]
struct Queue {
    waiting: BTreeMap<ResourceRef, Pending>,
    bytes: usize,
}

/// The updates of one job, oldest first.
struct Pending {
    updates: Vec<Update>,
    due: Instant,
    failures: u32,
}

impl Pending {
    fn bytes(&self) -> usize {
        self.updates.iter().map(Update::bytes).sum()
    }
}

impl Queue {
    fn add(&mut self, update: Update, now: Instant) {
        if self.bytes + update.bytes() > MAX_WAITING_BYTES {
            return tracing::warn!("Too many updates of histories are waiting, so this one is dropped");
        }
        self.bytes += update.bytes();
        let new = || Pending { updates: Vec::new(), due: now + DELAY, failures: 0 };
        self.waiting.entry(update.job.clone()).or_insert_with(new).updates.push(update);
    }

    fn take(&mut self, until: Instant) -> Vec<(ResourceRef, Pending)> {
        let batch: Vec<_> = self.waiting.extract_if(.., |_, pending| pending.due <= until).take(BATCH).collect();
        self.bytes -= batch.iter().map(|(_, pending)| pending.bytes()).sum::<usize>();
        batch
    }

    /// The updates go before any that have come meanwhile.
    fn put_back(&mut self, job: ResourceRef, mut pending: Pending) {
        self.bytes += pending.bytes();
        pending.updates.extend(self.waiting.remove(&job).into_iter().flat_map(|newer| newer.updates));
        self.waiting.insert(job, pending);
    }
}

impl HistoryWriter {
    pub(crate) fn add(&self, update: Update) {
        lock(&self.queue).add(update, Instant::now());
        self.has_updates.notify_one();
    }

    /// Writes updates until `stop`, and then tries those that are left once.
    pub(crate) async fn write(&self, api: &Api, recorder: &Recorder, stop: CancellationToken) {
        loop {
            let (is_flushing, now) = (stop.is_cancelled(), Instant::now());
            let batch = lock(&self.queue).take(if is_flushing { now + RETRY_PAUSE } else { now });
            if batch.is_empty() && is_flushing {
                return;
            }
            if batch.is_empty() {
                let due = lock(&self.queue).waiting.values().map(|pending| pending.due).min();
                tokio::select! {
                    () = self.has_updates.notified() => {}
                    () = tokio::time::sleep_until(due.unwrap_or(now).into()), if due.is_some() => {}
                    () = stop.cancelled() => {}
                }
            }
            let results = join_all(batch.iter().map(|(job, it)| store(api, recorder, job, &it.updates))).await;
            for ((job, pending), result) in batch.into_iter().zip(results) {
                let Err(error) = result else { continue };
                let may_pass = !matches!(error.code(), Some(400..=403 | 413 | 422));
                if may_pass && !is_flushing && pending.failures + 1 < ATTEMPTS {
                    let again =
                        Pending { due: Instant::now() + RETRY_PAUSE, failures: pending.failures + 1, ..pending };
                    lock(&self.queue).put_back(job, again);
                } else {
                    tracing::warn!("Could not write the history of {job}: {error}");
                }
            }
        }
    }
}

async fn store(api: &Api, recorder: &Recorder, job: &ResourceRef, updates: &[Update]) -> Result<(), ApiError> {
    let all = Location::collection(ObjectKind::ConfigMap, Some(&job.namespace));
    let location = all.clone().join(&config_map_name(job));
    let (stored, version) = match api.get_if_present(&location).await?.map(|json| History::from_config_map(&json)) {
        Some(Ok((history, version))) => (history, Some(version)),
        Some(Err(why)) => {
            tracing::warn!("No history is kept of {job}, because {why}");
            return Ok(());
        }
        None => (History::default(), None),
    };
    let mut history = stored.clone();
    let events: Vec<_> = updates.iter().filter_map(|update| Some((update.uid(), history.apply(update)?))).collect();
    if history == stored || history.runs.is_empty() {
        return Ok(());
    }
    let body = history.to_config_map(job, version.as_deref());
    match version {
        Some(_) => api.send(Method::PUT, &location, &body).await?,
        None => api.send(Method::POST, &all, &body).await?,
    };
    for (uid, event) in events {
        let identity = json!({"metadata": {"namespace": job.namespace, "name": job.name, "uid": uid}});
        recorder.record(&AnyResource::from_json(job.kind, &identity.to_string())?, event);
    }
    Ok(())
}

/// The field manager that has last set a field of the spec, in a resource's JSON.
pub(crate) fn last_editor(resource: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Object {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        managed_fields: Vec<Entry>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Entry {
        manager: Option<String>,
        time: Option<Time>,
        fields_v1: Option<Fields>,
    }
    #[derive(Deserialize)]
    struct Fields {
        #[serde(rename = "f:spec")]
        spec: Option<IgnoredAny>,
    }

    let entries = serde_json::from_slice::<Object>(resource).ok()?.metadata.managed_fields.into_iter();
    let editors = entries.filter(|entry| entry.fields_v1.as_ref().is_some_and(|fields| fields.spec.is_some()));
    editors.max_by_key(|entry| entry.time)?.manager
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_last_editor_is_not_the_one_who_writes_the_status() {
        let entry = |manager, second, field: &str| json!({"manager": manager, "time": format!("2026-01-01T00:00:0{second}Z"), "fieldsV1": {field: {}}});
        let entries = [entry("flux", 2, "f:spec"), entry("helm", 1, "f:spec"), entry("drey", 3, "f:status")];
        let resource = json!({"metadata": {"managedFields": entries}}).to_string();
        assert_eq!(last_editor(resource.as_bytes()).as_deref(), Some("flux"));
    }
}
