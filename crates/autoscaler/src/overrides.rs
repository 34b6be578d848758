//! What the autoscaler lays over a spec.

use std::collections::{BTreeMap, BTreeSet};

use drey_api::config::{Config, ConfigValue, MemorySize, StringMap, join_map};
use drey_api::spec::{QuantityText, TaskManagerSpec};
use drey_api::{Quantity, options};
use drey_flink::keys::{self, PARALLELISM_OVERRIDES, TM_PROCESS_MEMORY};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::VertexId;
use crate::number::{bytes, real};
use crate::settings::excluded_vertices;

pub(crate) const TUNED_KEYS: [&str; 7] = [
    keys::TM_PROCESS_MEMORY.key(),
    keys::TM_FRAMEWORK_HEAP.key(),
    keys::TM_NETWORK_MIN.key(),
    keys::TM_NETWORK_MAX.key(),
    keys::TM_METASPACE.key(),
    keys::TM_MANAGED_FRACTION.key(),
    keys::TM_OVERHEAD_FRACTION.key(),
];

/// Fixed sizes, which would contradict the tuned ones.
pub(crate) const REMOVED_KEYS: [&str; 4] =
    [keys::TM_FLINK_MEMORY.key(), keys::TM_TASK_HEAP.key(), keys::TM_MANAGED.key(), "taskmanager.memory.size"];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Overrides {
    pub parallelism: BTreeMap<VertexId, u32>,
    pub memory: MemoryOverrides,
}

/// Flink's settings for tuned TaskManagers.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct MemoryOverrides {
    pub overrides: StringMap,
    pub removals: BTreeSet<String>,
}

/// Edits to a spec.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The new value of `pipeline.jobvertex-parallelism-overrides`.
    pub parallelism: Option<String>,
    /// For a FlinkDeployment only, along with [`MemoryOverrides::resize`].
    pub memory: MemoryOverrides,
}

impl Overrides {
    /// The overrides in a `deployed` configuration: whatever differs from what the user `wants`.
    pub fn deployed(deployed: &Config, wants: &Config) -> Self {
        if !deployed.get(&options::AUTOSCALER) {
            return Self::default();
        }
        let own = wants.get(&PARALLELISM_OVERRIDES);
        let mut entries = deployed.get(&PARALLELISM_OVERRIDES);
        entries.retain(|vertex, parallelism| own.get(vertex) != Some(parallelism));

        let tuned = TUNED_KEYS.iter().map(|key| Some(((*key).into(), deployed.raw(key)?.into())));
        let is_tuned =
            deployed.get(&options::MEMORY_TUNING) && TUNED_KEYS.iter().any(|key| deployed.raw(key) != wants.raw(key));
        let tuned = tuned.collect::<Option<_>>().filter(|_| is_tuned);
        Self {
            parallelism: entries.iter().filter_map(entry).collect(),
            memory: tuned.map(MemoryOverrides::new).unwrap_or_default(),
        }
    }

    /// The edits to the configuration that the user `wants`. They keep the `deployed` spelling of an
    /// equal map, since another would count as a change of the spec.
    pub fn changes(&self, wants: &Config, deployed: &Config) -> Changes {
        if !wants.get(&options::AUTOSCALER) {
            return Changes::default();
        }
        let excluded = excluded_vertices(wants);
        let mut merged = wants.get(&PARALLELISM_OVERRIDES);
        for (vertex, parallelism) in &self.parallelism {
            if !(excluded.contains(vertex) && merged.contains_key(&vertex.to_string())) {
                merged.insert(vertex.to_string(), parallelism.to_string());
            }
        }
        let same = deployed.raw(PARALLELISM_OVERRIDES.key()).filter(|_| deployed.get(&PARALLELISM_OVERRIDES) == merged);
        Changes {
            parallelism: (!self.parallelism.is_empty()).then(|| same.map_or_else(|| join_map(&merged), Into::into)),
            memory: if wants.get(&options::MEMORY_TUNING) { self.memory.clone() } else { MemoryOverrides::default() },
        }
    }
}

pub(crate) fn entry((vertex, parallelism): (&String, &String)) -> Option<(VertexId, u32)> {
    Some((vertex.parse().ok()?, parallelism.parse().ok().filter(|parallelism| *parallelism > 0)?))
}

impl MemoryOverrides {
    pub(crate) fn new(overrides: StringMap) -> Self {
        Self { overrides, removals: REMOVED_KEYS.map(Into::into).into() }
    }

    pub fn is_empty(&self) -> bool {
        self.overrides.is_empty() && self.removals.is_empty()
    }

    pub fn apply(&self, config: &mut Config) {
        config.retain(|key| !self.removals.contains(key));
        self.overrides.iter().for_each(|(key, value)| config.set(key, value));
    }

    /// Gives the container the tuned size, and keeps the ratio of its limit to its request.
    pub fn resize(&self, spec: &mut TaskManagerSpec) {
        let size = self.overrides.get(TM_PROCESS_MEMORY.key()).and_then(|size| MemorySize::parse(size).ok());
        let Some(MemorySize(size)) = size else { return };
        let amount = |text: &QuantityText| text.as_str().parse::<Quantity>().ok()?.whole();
        let text = |amount: u64| QuantityText::from(&Value::from(amount));

        if let Some(resources) = spec.resources.as_mut().filter(|r| !r.requests.is_empty() || !r.limits.is_empty()) {
            let (request, limit) = (resources.requests.get_mut("memory"), resources.limits.get_mut("memory"));
            let Some(before) = request.as_deref().or(limit.as_deref()).and_then(amount) else { return };
            for quantity in [request, limit].into_iter().flatten().filter(|_| before != size) {
                let factor = amount(quantity).map_or(1.0, |amount| real(amount) / real(before));
                *quantity = text(bytes((real(size) * factor).round()));
            }
        } else if let Some(memory) = spec.resource.as_mut().and_then(|resource| resource.memory.as_mut()) {
            let before = MemorySize::parse(memory).map(|size| size.0).ok();
            if before.or_else(|| memory.parse::<Quantity>().ok()?.whole()) != Some(size) {
                *memory = size.to_string();
            }
        }
    }
}
