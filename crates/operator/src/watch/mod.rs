//! Watches, and the cache that they fill.
//!
//! An open connection proves nothing: it may be half dead, or fed by a stale cache. So each watch
//! is audited against consistent reads and repaired from them, and is judged by what it delivers.

mod frames;
mod item;
mod packed;
mod set;
mod store;
mod trust;
mod watcher;

use std::fmt;

use drey_flink::ObjectKind;
pub use frames::Frames;
pub(crate) use item::Item;
pub(crate) use packed::Footprint;
pub(crate) use set::{WatchFailure, WatchSet};
pub(crate) use store::{Change, Store};
pub(crate) use trust::Trust;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct WatchId {
    pub(crate) kind: ObjectKind,
    /// `None` means every namespace.
    pub(crate) namespace: Option<String>,
}

impl fmt::Display for WatchId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} in namespace {namespace}", self.kind.plural()),
            None => write!(f, "{} in all namespaces", self.kind.plural()),
        }
    }
}

/// Resource versions of one kind can be compared as numbers.
fn version(text: &str) -> u64 {
    text.parse().unwrap_or_default()
}
