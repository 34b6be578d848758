//! One watch: list, follow, audit, and start again.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use drey_api::options;
use drey_client::{ApiError, Detail, Location, decode};
use drey_core::backoff;
use drey_flink::{ObjectKind, names};
use futures_util::FutureExt;
use futures_util::future::Fuse;
use tokio::sync::{Notify, mpsc};
use tokio::time::{sleep, sleep_until};

use super::frames::{Frame, FrameType, Frames};
use super::id::{WatchId, version};
use super::item::Item;
use super::store::Listing;
use super::trust::{Signal, Trust};
use crate::lock;
use crate::shared::Shared;

/// How long a watch gets to catch up with an audit's list, and to end past its timeout.
const GRACE: Duration = Duration::from_secs(2);
const RARE_AUDIT_FACTOR: u32 = 10;
/// The pauses between these retries add up to about 6 s at most.
const BUSY_RETRIES: u32 = 5;
const MAX_PAUSE: Duration = Duration::from_secs(15);
/// The API server sends a bookmark as a stream ends, and a stream that was opened during a fault may stay
/// silent after it. With a short timeout, an unhealthy watch soon shows that it works again.
const STREAM_TIMEOUT_WHILE_UNHEALTHY: Duration = Duration::from_secs(20);

#[derive(Debug)]
pub(crate) struct WatchFailure {
    pub(crate) watch: WatchId,
    pub(crate) error: ApiError,
}

/// Keeps the cache of one kind and namespace current, and records its [`Trust`]. It retries for ever.
pub(super) struct Watcher {
    shared: Arc<Shared>,
    id: WatchId,
    location: Location,
    audit_interval: Duration,
    longest_stream: Duration,
    /// The timeout of the open stream.
    stream_timeout: Duration,
    /// Watches often fail together, so a gap in one watch starts an audit of the others.
    gap_found: Arc<Notify>,
    /// The newest version that a list or the stream has delivered. `None` until the next list.
    position: Option<u64>,
    /// Where the stream was when an audit found a gap. The next streams start there, so a working stream
    /// has events to deliver. The API server sends no bookmark for a kind that has no changes.
    gap_began: Option<u64>,
    /// The open stream repeats the changes up to this version, which a list has brought already.
    repeats_until: Option<u64>,
    last_sign_of_life: Instant,
    last_event: Option<Instant>,
    last_audit: Instant,
    next_audit: Instant,
}

impl Watcher {
    pub(super) fn new(shared: Arc<Shared>, id: WatchId, gap_found: Arc<Notify>) -> Self {
        let defaults = shared.defaults();
        let options = defaults.base();
        let (selector, factor) = match id.kind {
            ObjectKind::Flink(drey_api::Kind::Snapshot) => (options.get(&options::LABEL_SELECTOR), RARE_AUDIT_FACTOR),
            ObjectKind::Flink(_) => (options.get(&options::LABEL_SELECTOR), 1),
            _ => (Some(names::ANY_CLUSTER.into()), RARE_AUDIT_FACTOR),
        };
        let all = Location::collection(id.kind, id.namespace.as_deref());
        let now = Instant::now();
        lock(&shared.health).watches.insert(id.clone(), Trust::Unsynced { since: now, why: "it is starting".into() });
        Self {
            location: selector.iter().fold(all, |location, selector| location.with("labelSelector", selector)),
            audit_interval: options.get(&options::AUDIT_INTERVAL).0.min(Duration::from_hours(24)) * factor,
            // A stream that ends on time is a sign of life even where no bookmarks are sent.
            longest_stream: (options.get(&options::WATCH_UNHEALTHY_AFTER).0 / 2)
                .clamp(Duration::from_secs(1), Duration::from_mins(5)),
            stream_timeout: Duration::ZERO,
            shared,
            id,
            gap_found,
            position: None,
            gap_began: None,
            repeats_until: None,
            last_sign_of_life: now,
            last_event: None,
            last_audit: now,
            next_audit: now,
        }
    }

    /// Runs until it is dropped. `first_contact` gets the outcome of the first list and watch.
    pub(super) async fn run(mut self, first_contact: mpsc::Sender<Result<(), WatchFailure>>) {
        let mut first_contact = Some(first_contact);
        let mut failures = 0;
        loop {
            let opened = self.open().await;
            // The API server says 429 while it fills its cache, as it does for a CRD that is new or changed.
            let is_busy = failures < BUSY_RETRIES && opened.as_ref().is_err_and(|error| error.code() == Some(429));
            if let Some(sender) = first_contact.take_if(|_| !is_busy) {
                let outcome = opened
                    .as_ref()
                    .map(drop)
                    .map_err(|error| WatchFailure { watch: self.id.clone(), error: error.clone() });
                let _ = sender.send(outcome).await;
            }
            let outcome = match opened {
                Ok(frames) => self.follow(frames).await,
                Err(error) => Err(error),
            };
            let Err(error) = outcome else {
                failures = 0;
                continue;
            };
            if error.code() == Some(410) {
                (self.position, self.gap_began) = (None, None);
            } else {
                self.note(Signal::Failure { since: self.last_sign_of_life, why: error.to_string() });
            }
            // Lists keep the cache usable while no stream can be opened.
            if Instant::now() >= self.next_audit {
                self.position = None;
            }
            failures += 1;
            let pause =
                backoff::exponential(Duration::from_millis(100), 2.0, failures, MAX_PAUSE.min(self.longest_stream));
            sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
        }
    }

    async fn open(&mut self) -> Result<Frames, ApiError> {
        let position = match self.position {
            Some(position) => position,
            None => self.list().await?,
        };
        let is_healthy = lock(&self.shared.health).watches.get(&self.id) == Some(&Trust::Healthy);
        self.stream_timeout =
            if is_healthy { self.longest_stream } else { self.longest_stream.min(STREAM_TIMEOUT_WHILE_UNHEALTHY) };
        self.gap_began.take_if(|_| is_healthy);
        self.repeats_until = self.gap_began.map(|_| position);
        let location = (self.location.clone().with("watch", "true").with("allowWatchBookmarks", "true"))
            .with("resourceVersion", &self.gap_began.unwrap_or(position).to_string())
            .with("timeoutSeconds", &self.stream_timeout.as_secs().to_string());
        Ok(Frames::new(self.shared.api.open_stream(&location).await?))
    }

    async fn list(&mut self) -> Result<u64, ApiError> {
        let mut seen = BTreeSet::new();
        let take = |json: &str| {
            if let Some(item) = self.parse(json) {
                seen.insert(item.uid.clone());
                self.shared.update_store(|store| store.put(self.id.kind, item));
            }
            Ok(())
        };
        let listed_at = self.shared.api.list(&self.location, Detail::Whole, take).await?;
        self.shared.update_store(|store| store.retain(&self.id, &seen));
        self.note(Signal::Listed);
        self.audited();
        Ok(*self.position.insert(version(&listed_at)))
    }

    /// Skips an object that cannot be decoded, so that the others are still cached.
    fn parse(&self, json: &str) -> Option<Item> {
        let skip = |error: &serde_json::Error| {
            tracing::warn!("Skipping one of the {} that cannot be read: {:?}", self.id, error.classify())
        };
        Item::parse(self.id.kind, json).inspect_err(skip).ok()
    }

    /// Returns when the stream has to be opened again.
    async fn follow(&mut self, mut frames: Frames) -> Result<(), ApiError> {
        let opened = Instant::now();
        let mut deadline = opened + self.stream_timeout + GRACE;
        let mut audit = std::pin::pin!(Fuse::terminated());
        let mut is_auditing = false;
        let gap_found = self.gap_found.clone();
        loop {
            tokio::select! {
                frame = frames.next() => {
                    let Some(frame) = frame? else { return self.ended(opened) };
                    deadline = deadline.max(Instant::now() + GRACE);
                    self.take(&frame)?;
                }
                () = sleep_until(deadline.into()) => return Err(ApiError::Unanswered("the watch has gone silent".into())),
                () = gap_found.notified(), if !is_auditing => self.next_audit = Instant::now(),
                () = sleep_until(self.next_audit.into()), if !is_auditing => {
                    is_auditing = self.needs_audit();
                    if is_auditing {
                        audit.set(consistent_listing(self.shared.clone(), self.location.clone()).fuse());
                    }
                }
                listed = &mut audit => {
                    is_auditing = false;
                    if self.finds_gap(listed) {
                        return Ok(());
                    }
                }
            }
        }
    }

    fn ended(&mut self, opened: Instant) -> Result<(), ApiError> {
        if opened.elapsed() < self.stream_timeout / 2 && self.last_sign_of_life < opened {
            return Err(ApiError::Unanswered("the watch was closed early".into()));
        }
        self.note(Signal::EndedOnTime);
        Ok(())
    }

    fn take(&mut self, frame: &Frame) -> Result<(), ApiError> {
        let json = frame.object.get();
        if frame.change == FrameType::Error {
            return Err(ApiError::from_reply(500, json.as_bytes()));
        }
        let metadata = serde_json::from_str::<decode::Object>(json)?.metadata;
        let (kind, version) = (self.id.kind, version(&metadata.resource_version));
        let (delivered, identity) = (Some(version), (&*metadata.namespace, &*metadata.name, &*metadata.uid));
        match frame.change {
            FrameType::Bookmark if delivered < self.position => return Ok(()),
            FrameType::Bookmark => self.note(Signal::Bookmark),
            _ if delivered <= self.repeats_until => {}
            FrameType::Deleted => {
                self.shared.update_store(|store| store.remove(kind, &metadata.namespace, &metadata.name, &metadata.uid))
            }
            // Most events repeat the reply to one of the operator's writes, and need not be decoded again.
            _ if lock(&self.shared.store).knows(kind, identity, version) => {}
            _ => {
                self.parse(json).into_iter().for_each(|item| self.shared.update_store(|store| store.apply(kind, item)))
            }
        }
        if frame.change != FrameType::Bookmark {
            self.last_event = Some(Instant::now());
            self.note(Signal::Event);
        }
        self.position = self.position.max(delivered);
        Ok(())
    }

    /// A stream that is delivering right now needs only a rare audit, which keeps large fleets cheap.
    fn needs_audit(&mut self) -> bool {
        let is_lively = self.last_event.is_some_and(|event| event.elapsed() < GRACE);
        let can_wait = is_lively && self.last_audit.elapsed() < self.audit_interval * RARE_AUDIT_FACTOR;
        if can_wait {
            self.next_audit = Instant::now() + self.audit_interval;
        }
        !can_wait
    }

    fn audited(&mut self) {
        self.last_audit = Instant::now();
        self.next_audit = self.last_audit + self.audit_interval.mul_f64(0.9 + fastrand::f64() / 10.0);
    }

    fn finds_gap(&mut self, listed: Result<(Listing, u64), ApiError>) -> bool {
        self.audited();
        let (listing, listed_at) = match listed {
            Ok(listed) => listed,
            Err(error) => {
                tracing::warn!("Could not audit the watch of {}: {error}", self.id);
                return false;
            }
        };
        let lags = lock(&self.shared.store).lags(&self.id, &listing, listed_at, self.position.unwrap_or_default());
        self.note(if lags { Signal::Gap } else { Signal::CleanAudit });
        if lags {
            self.gap_began = self.position.take();
            self.gap_found.notify_waiters();
        }
        lags
    }

    fn note(&mut self, signal: Signal) {
        let now = Instant::now();
        if matches!(signal, Signal::Event | Signal::Bookmark | Signal::EndedOnTime) {
            self.last_sign_of_life = now;
        }
        let mut health = lock(&self.shared.health);
        let Some(trust) = health.watches.get_mut(&self.id) else { return };
        let is_bookmark = matches!(signal, Signal::Bookmark);
        let before = std::mem::replace(trust, trust.clone().after(signal, now));
        // The watch needs only a clean audit to recover, and the next regular audit may be minutes away.
        if is_bookmark && matches!(trust, Trust::Lagging { .. }) {
            self.next_audit = now;
        }
        match (&before, trust.doubt()) {
            (Trust::Healthy, Some((_, why))) => {
                tracing::warn!("The watch of {} is in doubt: {why}", self.id)
            }
            (Trust::Down { .. } | Trust::Lagging { .. }, None) => {
                tracing::info!("The watch of {} works again", self.id)
            }
            _ => {}
        }
    }
}

/// Removes the watch's health entry and its cached objects, however the watch ends.
impl Drop for Watcher {
    fn drop(&mut self) {
        lock(&self.shared.health).watches.remove(&self.id);
        self.shared.update_store(|store| store.retain(&self.id, &BTreeSet::new()));
    }
}

async fn consistent_listing(shared: Arc<Shared>, location: Location) -> Result<(Listing, u64), ApiError> {
    let mut listing = Listing::new();
    let take = |json: &str| {
        let metadata = serde_json::from_str::<decode::Object>(json)?.metadata;
        listing.insert((metadata.namespace, metadata.name), (metadata.uid, version(&metadata.resource_version)));
        Ok(())
    };
    let listed_at = shared.api.list(&location, Detail::Metadata, take).await?;
    sleep(GRACE).await;
    Ok((listing, version(&listed_at)))
}
