//! Decodes only the start of a list, map or text whose length the JobManager chooses.

use std::fmt;
use std::marker::PhantomData;

use drey_api::config::StringMap;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Flink keeps 16 exceptions and 10 checkpoints by default, and lists the newest first.
const MAX_ENTRIES: usize = 1_000;
const MAX_LABELS: usize = 32;
const MAX_NAME_BYTES: usize = 4096;

pub(super) fn history<'de, D: Deserializer<'de>, T: Deserialize<'de>>(from: D) -> Result<Vec<T>, D::Error> {
    struct History<T>(PhantomData<T>);

    impl<'de, T: Deserialize<'de>> Visitor<'de> for History<T> {
        type Value = Vec<T>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a list")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
            let mut kept = Vec::new();
            while kept.len() < MAX_ENTRIES {
                let Some(item) = items.next_element()? else { return Ok(kept) };
                kept.push(item);
            }
            IgnoredAny.visit_seq(items).map(|_| kept)
        }
    }

    from.deserialize_seq(History(PhantomData))
}

pub(super) fn labels<'de, D: Deserializer<'de>>(from: D) -> Result<Option<StringMap>, D::Error> {
    struct Labels;

    impl<'de> Visitor<'de> for Labels {
        type Value = Option<StringMap>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self::Value, A::Error> {
            let mut kept = StringMap::new();
            while let Some((key, value)) = entries.next_entry()? {
                if kept.len() < MAX_LABELS {
                    kept.insert(key, value);
                }
            }
            Ok(Some(kept))
        }
    }

    from.deserialize_any(Labels)
}

/// For a text that goes into a status.
pub(super) fn name<'de, D: Deserializer<'de>>(from: D) -> Result<String, D::Error> {
    let name = String::deserialize(from)?;
    Ok(if name.len() > MAX_NAME_BYTES { name[..name.floor_char_boundary(MAX_NAME_BYTES)].into() } else { name })
}
