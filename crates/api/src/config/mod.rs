//! Configuration as Flink and the Java operator see it: a flat map of strings, read through typed
//! options.

mod defaults;
mod file;
mod lists;
mod option;
mod value;

use std::collections::BTreeMap;
use std::ops::Bound;
use std::sync::Arc;

pub use defaults::{Defaults, OperatorFiles};
pub use file::{FileFormat, ParsedFile};
pub use lists::{StringMap, join_list, join_map};
pub use option::{BadValue, Declaration, Opt, Scope};
use serde_json::{Map, Value};
pub use value::{ConfigValue, MemorySize, Pause, Port, Positive, format_duration};

/// Copies share their entries, because every reconcile of a resource lays its options over the defaults.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Config(Arc<BTreeMap<Arc<str>, Arc<str>>>);

impl Config {
    pub fn raw(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(AsRef::as_ref)
    }

    pub fn set(&mut self, key: &str, value: impl AsRef<str>) {
        Arc::make_mut(&mut self.0).insert(key.into(), value.as_ref().into());
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&str) -> bool) {
        if !self.0.keys().all(|key| keep(key)) {
            Arc::make_mut(&mut self.0).retain(|key, _| keep(key));
        }
    }

    /// Lays `layer` on top, key by key.
    pub fn overlay(&mut self, layer: &Self) {
        Arc::make_mut(&mut self.0).extend(layer.0.iter().map(|(key, value)| (key.clone(), value.clone())));
    }

    /// The settings whose keys start with `prefix`.
    pub fn section(&self, prefix: &str) -> Self {
        self.iter().filter(|(key, _)| key.starts_with(prefix)).collect()
    }

    /// Entries in the order of their keys.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }

    /// The entries whose keys start with `prefix`, without it.
    pub fn under<'a>(&'a self, prefix: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        let from = self.0.range::<str, _>((Bound::Included(prefix), Bound::Unbounded));
        from.map_while(move |(key, value)| Some((key.strip_prefix(prefix)?, &**value)))
    }

    /// Each nested key repeats its parents, so a small document could flatten to gigabytes. No more
    /// than the limit would fit into a ConfigMap.
    pub(crate) fn check_nested(fields: &Map<String, Value>) -> Result<(), &'static str> {
        if key_bytes(fields, 0) > 1 << 20 { Err("its keys come to more than 1 MiB") } else { Ok(()) }
    }

    /// Joins nested keys with `.`. `leaf` gives the text of any other value, or drops it.
    pub(crate) fn from_nested(fields: &Map<String, Value>, leaf: &dyn Fn(&Value) -> Option<String>) -> Self {
        let mut config = Self::default();
        config.add_nested("", fields, leaf);
        config
    }

    fn add_nested(&mut self, prefix: &str, fields: &Map<String, Value>, leaf: &dyn Fn(&Value) -> Option<String>) {
        for (key, value) in fields {
            if let Value::Object(inner) = value {
                self.add_nested(&format!("{prefix}{key}."), inner, leaf);
            } else if let Some(text) = leaf(value) {
                self.set(&[prefix, key].concat(), text);
            }
        }
    }
}

fn key_bytes(fields: &Map<String, Value>, prefix: usize) -> usize {
    let length = |(key, value): (&String, &Value)| {
        let own = prefix + key.len() + 1;
        own + value.as_object().map_or(0, |inner| key_bytes(inner, own))
    };
    fields.iter().map(length).sum()
}

impl<K: AsRef<str>, V: AsRef<str>> FromIterator<(K, V)> for Config {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        Self(Arc::new(entries.into_iter().map(|(k, v)| (k.as_ref().into(), v.as_ref().into())).collect()))
    }
}

/// Whether the key is for the operator alone. Such keys never reach Flink.
pub fn is_operator_key(key: &str) -> bool {
    ["kubernetes.operator.", "job.autoscaler.", "drey."].iter().any(|start| key.starts_with(start))
}

pub(crate) fn scalar_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(_) | Value::Object(_) => String::new(),
        other => other.to_string(),
    }
}
