//! Identifies a watch, and a position in its stream.

use std::fmt;

use drey_flink::ObjectKind;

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
pub(super) fn version(text: &str) -> u64 {
    text.parse().unwrap_or_default()
}
