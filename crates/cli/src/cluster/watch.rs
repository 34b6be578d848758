//! Follows a collection: one list, and then watches.

use std::pin::pin;
use std::time::Duration;

use drey_client::{ApiError, Detail, Location};
use futures_util::{AsyncBufReadExt, TryStreamExt};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::connection::Cluster;

/// The API server ends each watch after this time. So a dead connection and a withdrawn right are soon noticed.
const WATCH_TIME: Duration = Duration::from_secs(25);
const MARGIN: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// A refusal seldom ends by itself.
const PAUSE_AFTER_REFUSAL: Duration = Duration::from_secs(30);

pub enum News<T> {
    /// All that the collection has now.
    Listed(Vec<T>),
    Changed(T),
    Deleted(T),
    /// What is known of the collection is stale until it is listed again.
    Failed(ApiError),
}

#[derive(Deserialize)]
struct WatchEvent {
    #[serde(rename = "type")]
    change: String,
    object: Box<RawValue>,
}

impl Cluster {
    /// Runs until it is dropped. `decode` gets each object's JSON.
    pub async fn watch<T>(
        &self,
        collection: &Location,
        decode: impl Fn(&str) -> Result<T, ApiError>,
        mut take: impl FnMut(News<T>),
    ) -> ! {
        let mut pause = PAUSE;
        loop {
            let began = Instant::now();
            let Err(error) = self.list_and_watch(collection, &decode, &mut take).await;
            let code = error.code();
            // The version to watch from is too old, which only calls for a new list.
            if code != Some(410) {
                take(News::Failed(error));
            }
            pause = if began.elapsed() > WATCH_TIME { PAUSE } else { (pause * 2).min(LONGEST_PAUSE) };
            sleep(if matches!(code, Some(401 | 403 | 404)) { PAUSE_AFTER_REFUSAL } else { pause }).await;
        }
    }

    async fn list_and_watch<T>(
        &self,
        collection: &Location,
        decode: &impl Fn(&str) -> Result<T, ApiError>,
        take: &mut impl FnMut(News<T>),
    ) -> Result<std::convert::Infallible, ApiError> {
        let mut items = Vec::new();
        let keep = |json: &str| decode(json).map(|item| items.push(item));
        let mut version = self.api.list(collection, Detail::Whole, keep).await?;
        take(News::Listed(items));
        loop {
            let earliest_next = Instant::now() + PAUSE;
            let watch = timeout(WATCH_TIME + MARGIN, self.watch_once(collection, &mut version, decode, take));
            watch.await.map_err(|_| ApiError::Unanswered("a watch has gone silent".into()))??;
            sleep_until(earliest_next).await;
        }
    }

    async fn watch_once<T>(
        &self,
        collection: &Location,
        version: &mut String,
        decode: &impl Fn(&str) -> Result<T, ApiError>,
        take: &mut impl FnMut(News<T>),
    ) -> Result<(), ApiError> {
        let watch = collection.clone().with("watch", "true").with("allowWatchBookmarks", "true");
        let watch = watch.with("timeoutSeconds", &WATCH_TIME.as_secs().to_string()).with("resourceVersion", version);
        let mut lines = pin!(self.stream(&watch).await?.lines());
        while let Some(line) = lines.try_next().await.map_err(|error| ApiError::Unanswered(error.to_string()))? {
            let WatchEvent { change, object } = serde_json::from_str(&line)?;
            match &*change {
                "ERROR" => return Err(ApiError::from_reply(500, object.get().as_bytes())),
                "BOOKMARK" => {}
                "DELETED" => take(News::Deleted(decode(object.get())?)),
                _ => take(News::Changed(decode(object.get())?)),
            }
            let object: Value = serde_json::from_str(object.get())?;
            object["metadata"]["resourceVersion"].as_str().unwrap_or_default().clone_into(version);
        }
        Ok(())
    }
}
