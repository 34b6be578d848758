//! The line of each field in a YAML document.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// A mapping's keys, or a sequence's indexes.
#[derive(Clone, Debug, Default)]
pub struct Outline(BTreeMap<String, Entry>);

#[derive(Clone, Debug)]
struct Entry {
    line: u64,
    inner: Outline,
}

impl Outline {
    pub(super) fn child(&self, key: &str) -> Option<&Self> {
        self.0.get(key).map(|entry| &entry.inner)
    }

    /// The line of `field`, or of as much of it as is written. Brackets count as dots, and a key may
    /// hold dots, since an option can be written nested, flat, or both.
    pub fn line_of(&self, field: &str) -> Option<u64> {
        self.closest(&field.replace('[', ".").replace(']', "")).map(|(_, line)| line)
    }

    /// With the length of what is left of the path.
    fn closest(&self, path: &str) -> Option<(usize, u64)> {
        let below = |(key, rest): (&str, &str)| {
            let entry = self.0.get(key)?;
            rest.strip_prefix('.').and_then(|rest| entry.inner.closest(rest)).or(Some((rest.len(), entry.line)))
        };
        let ends = path.match_indices('.').map(|(index, _)| index).chain([path.len()]);
        ends.map(|end| path.split_at(end)).filter_map(below).min()
    }
}

impl<'de> Deserialize<'de> for Outline {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(Self::default())
    }
}

macro_rules! leaves {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> Result<Self, E> {
            Ok(self)
        }
    )+};
}

impl<'de> Visitor<'de> for Outline {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("YAML")
    }

    leaves!(
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str),
        visit_unit(),
        visit_none()
    );

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        while let Some(item) = items.next_element::<Spanned<Self>>()? {
            self.0.insert(self.0.len().to_string(), Entry { line: item.referenced.line(), inner: item.value });
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = fields.next_entry::<Spanned<String>, Self>()? {
            self.0.insert(key.value, Entry { line: key.defined.line(), inner });
        }
        Ok(self)
    }
}
