//! Watches, and the cache that they fill.
//!
//! An open connection proves nothing: it may be half-open, or served from a stale cache. So each watch
//! is audited against consistent reads and repaired from them, and counts as healthy only while it delivers.

mod frames;
mod id;
mod item;
mod nodes;
mod packed;
mod set;
mod store;
mod trust;
mod watcher;

pub use frames::Frames;
pub(crate) use id::WatchId;
pub(crate) use item::Item;
pub(crate) use nodes::watch_nodes;
pub(crate) use packed::Footprint;
pub(crate) use set::WatchSet;
pub(crate) use store::{Change, Store};
pub(crate) use trust::Trust;
pub(crate) use watcher::WatchFailure;
