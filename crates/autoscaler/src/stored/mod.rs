//! The state as text, under the keys and in the shapes that the Java autoscaler reads and writes.
//!
//! Drey reads YAML and JSON, and writes JSON, which Java's YAML reader takes too. Java drops a whole
//! value if it holds a field or a metric that it does not know, so Drey's own notes have their own key.

mod config_map;
mod encoding;
mod shapes;

use std::io::{Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use config_map::ConfigMap;
use drey_api::config::{ConfigValue, StringMap, join_map};
use drey_api::size::Size;
use drey_api::yaml;
pub use encoding::Encoding;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::overrides::entry;
use crate::{MemoryOverrides, Overrides, State};

const PARALLELISM: &str = "parallelismOverrides";
const MEMORY: &str = "configOverrides";
const DELAYS: &str = "delayedScaleDown";
const SAMPLES: &str = "collectedMetrics";
const SCALINGS: &str = "scalingHistory";
const RESTARTS: &str = "scalingTracking";
/// The one key that is Drey's own.
pub const NOTES_KEY: &str = "dreyNotes";

/// A ConfigMap holds 1 MiB.
const MAX_CONFIG_MAP_BYTES: usize = 1_000_000;
/// For one part of the state, which a tenant can write. A full ConfigMap of real samples has less.
const MAX_PART: Size = Size { values: 400_000, ..Size::MAX_STORED };

impl Overrides {
    /// Reads only the overrides, which is cheap. `None` if they are damaged.
    pub fn decode(data: &StringMap) -> Option<Self> {
        let entries = data.get(PARALLELISM).map_or(Some(StringMap::new()), |text| StringMap::parse(text).ok())?;
        let mut memory: MemoryOverrides = read(data, MEMORY)?;
        // Whoever can write the state must not be able to set any other option with it.
        let is_memory = |key: &str| key.starts_with("taskmanager.memory.");
        memory.overrides.retain(|key, _| is_memory(key));
        memory.removals.retain(|key| is_memory(key));
        Some(Self { parallelism: entries.iter().map(entry).collect::<Option<_>>()?, memory })
    }
}

impl State {
    /// Reads either encoding. Also gives the keys whose values were damaged and are left out.
    pub fn decode(data: &StringMap) -> (Self, Vec<&'static str>) {
        fn part<T: DeserializeOwned + Default>(data: &StringMap, key: &'static str, bad: &mut Vec<&'static str>) -> T {
            read(data, key).unwrap_or_else(|| {
                bad.push(key);
                T::default()
            })
        }

        let mut damaged = Vec::new();
        let mut state = Self::default();
        state.overrides = Overrides::decode(data);
        if state.overrides.is_none() {
            damaged.push(if read::<MemoryOverrides>(data, MEMORY).is_none() { MEMORY } else { PARALLELISM });
        }
        state.window = shapes::window(part(data, SAMPLES, &mut damaged));
        state.history = shapes::history(part(data, SCALINGS, &mut damaged), part(data, RESTARTS, &mut damaged));
        state.delays = shapes::delays(part(data, DELAYS, &mut damaged));
        state.notes = part(data, NOTES_KEY, &mut damaged);
        (state, damaged)
    }

    /// All of the stored data. What is empty has no key.
    pub fn encode(&self, encoding: Encoding) -> StringMap {
        let large = |text: String| if encoding == Encoding::ConfigMap { compress(&text) } else { text };
        let Overrides { parallelism, memory } = self.overrides.clone().unwrap_or_default();
        let entries = parallelism.iter().map(|(vertex, parallelism)| (vertex.to_string(), parallelism.to_string()));
        let history = &self.history;
        let parts = [
            (PARALLELISM, (!parallelism.is_empty()).then(|| join_map(entries))),
            (MEMORY, (!memory.is_empty()).then(|| json(&memory))),
            (DELAYS, (!self.delays.is_empty()).then(|| json(&shapes::of_delays(&self.delays)))),
            (SCALINGS, (!history.scalings.is_empty()).then(|| large(json(&shapes::of_scalings(history))))),
            (RESTARTS, (!history.restarts.is_empty()).then(|| large(json(&shapes::of_restarts(history))))),
            (NOTES_KEY, (!self.notes.is_empty()).then(|| json(&self.notes))),
        ];
        let mut data: StringMap = parts.into_iter().filter_map(|(key, text)| Some((key.into(), text?))).collect();

        let room = MAX_CONFIG_MAP_BYTES.saturating_sub(data.values().map(String::len).sum());
        let mut samples = shapes::of_window(&self.window);
        while !samples.is_empty() {
            let text = large(json(&samples));
            if encoding == Encoding::Sql || text.len() <= room {
                data.insert(SAMPLES.into(), text);
                break;
            }
            // Every other sample still spans the window.
            let mut is_kept = true;
            samples.retain(|_, _| {
                is_kept = !is_kept;
                is_kept
            });
        }
        data
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("all keys are text")
}

/// The default if the key is absent, and `None` if its value is damaged.
fn read<T: DeserializeOwned + Default>(data: &StringMap, key: &str) -> Option<T> {
    let Some(stored) = data.get(key) else { return Some(T::default()) };
    let inflated = decompress(stored);
    let text = inflated.as_ref().unwrap_or(stored);
    MAX_PART.check(key, text).ok()?;
    serde_json::from_str(text).ok().or_else(|| serde_json::from_value(yaml::documents(text).ok()?.pop()?).ok())
}

fn compress(text: &str) -> String {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
    STANDARD.encode(encoder.write_all(text.as_bytes()).and_then(|()| encoder.finish()).expect("a Vec takes any write"))
}

/// A megabyte of gzip can hold a gigabyte, so the text is bounded.
fn decompress(stored: &str) -> Option<String> {
    let mut text = String::new();
    let bytes = STANDARD.decode(stored.trim()).ok()?;
    let length = GzDecoder::new(bytes.as_slice()).take(yaml::MAX_BYTES as u64).read_to_string(&mut text).ok()?;
    (length < yaml::MAX_BYTES).then_some(text)
}
