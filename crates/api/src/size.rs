//! Measures JSON without decoding it. Decoded JSON can take a hundred times the memory of its text,
//! so text from a tenant is measured first.

use std::borrow::Cow;
use std::fmt;

use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use crate::Problem;

/// `serde_json` gives a key with this start a meaning of its own, and fails on a whole document that has one.
const RESERVED_KEY: &str = "\"$serde_json::private::";
const RENAMED_KEY: &str = "\"$serde_json::refused::";
/// How far down an error's field path goes.
const MAX_PATH_STEPS: usize = 6;
const MAX_KEY_CHARS: usize = 100;

/// The size of a JSON text, or a limit on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    /// Every scalar, list and map. Keys do not count.
    pub values: usize,
    /// The smallest decoded map takes about 650 bytes.
    pub maps: usize,
    pub depth: usize,
}

impl Size {
    pub const MAX_SPEC: Self = Self { values: 10_000, maps: 4_000, depth: 32 };
    /// For a status, and for the record in it, which may be older than the limit on specs.
    pub const MAX_STORED: Self = Self { values: 200_000, maps: 50_000, depth: 128 };

    /// Exact for valid JSON.
    pub fn of(json: &str) -> Self {
        let (mut size, mut depth) = (Self { values: 1, ..Self::default() }, 0_usize);
        let (mut strings, mut has_just_opened) = (Strings::default(), false);
        for byte in json.bytes() {
            if strings.covers(byte) || byte.is_ascii_whitespace() {
                continue;
            }
            let closes = matches!(byte, b'}' | b']');
            size.values += usize::from(byte == b',' || (has_just_opened && !closes));
            size.maps += usize::from(byte == b'{');
            has_just_opened = matches!(byte, b'{' | b'[');
            depth = (depth + usize::from(has_just_opened)).saturating_sub(closes.into());
            size.depth = size.depth.max(depth);
        }
        size
    }

    /// Whether `json` is within this limit. The problem names the field under `root` that has most of the excess.
    pub fn check(self, root: &str, json: &str) -> Result<(), Problem> {
        const MOVE: &str = "move the bulk to a ConfigMap or into the image";
        // Each reconcile checks its record, and most records are too short to be past a limit.
        let most_depth = || json.bytes().filter(|byte| matches!(byte, b'{' | b'[')).count();
        let is_short = json.len() < self.values.min(self.maps) && most_depth() <= self.depth;
        let size = if is_short { Self::default() } else { Self::of(json) };
        let refuse = |measure: fn(&str) -> usize, cause: String, fix: &str| {
            Err(Problem::new(largest_field(root, json, measure), cause, fix))
        };
        if size.depth > self.depth {
            let cause = format!("it nests the {root} {} levels deep, and the limit is {}", size.depth, self.depth);
            refuse(|json| Self::of(json).depth, cause, "flatten it")
        } else if size.values > self.values {
            let cause = format!("it brings the {root} to {} values, and the limit is {}", size.values, self.values);
            refuse(|json| Self::of(json).values, cause, MOVE)
        } else if size.maps > self.maps {
            let cause = format!("it brings the {root} to {} maps, and the limit is {}", size.maps, self.maps);
            refuse(|json| Self::of(json).maps, cause, MOVE)
        } else if json.contains(RENAMED_KEY) {
            let cause = "it holds text that starts with `$serde_json::private::`, which Drey's JSON parser reserves";
            refuse(|json| json.contains(RENAMED_KEY).into(), cause.into(), "remove it")
        } else {
            Ok(())
        }
    }
}

/// Makes JSON from a tenant safe to parse. [`Size::check`] then refuses the part that had a reserved key.
pub fn rename_reserved_keys(json: &str) -> Cow<'_, str> {
    if json.contains(RESERVED_KEY) { json.replace(RESERVED_KEY, RENAMED_KEY).into() } else { json.into() }
}

/// Tells the inside of JSON's strings from its structure, one byte at a time.
#[derive(Clone, Copy, Debug, Default)]
pub enum Strings {
    #[default]
    Outside,
    Inside,
    Escaped,
}

impl Strings {
    /// Whether this next byte is in a string. The closing quote is, and the opening quote is not.
    pub fn covers(&mut self, byte: u8) -> bool {
        let was_inside = !matches!(self, Self::Outside);
        *self = match (*self, byte) {
            (Self::Inside, b'\\') => Self::Escaped,
            (Self::Inside, b'"') => Self::Outside,
            (Self::Outside, b'"') | (Self::Inside | Self::Escaped, _) => Self::Inside,
            (Self::Outside, _) => Self::Outside,
        };
        was_inside
    }
}

/// The path of the innermost field that has more than half of what `measure` finds in `json`.
pub fn largest_field(root: &str, mut json: &str, measure: fn(&str) -> usize) -> String {
    let (mut path, whole) = (root.to_owned(), measure(json));
    for _ in 0..MAX_PATH_STEPS {
        let (mut largest, mut most) = (None, whole / 2);
        for_each_field(json, |key, value| {
            let size = measure(value.get());
            if size > most {
                (largest, most) = (Some((key, value)), size);
            }
        });
        let Some((key, value)) = largest else { break };
        if path.ends_with(".flinkConfiguration") {
            return format!("{path}[{key:.MAX_KEY_CHARS$}]");
        }
        (path, json) = (format!("{path}.{key:.MAX_KEY_CHARS$}"), value.get());
    }
    path
}

/// Visits the fields of a map and leaves their values as text. Any other JSON has no fields.
pub(crate) fn for_each_field<'a>(json: &'a str, visit: impl FnMut(String, &'a RawValue)) {
    struct Fields<F>(F);

    impl<'a, F: FnMut(String, &'a RawValue)> Visitor<'a> for Fields<F> {
        type Value = ();

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a map")
        }

        fn visit_map<A: MapAccess<'a>>(mut self, mut fields: A) -> Result<(), A::Error> {
            while let Some((key, value)) = fields.next_entry()? {
                (self.0)(key, value);
            }
            Ok(())
        }
    }

    let _ = serde_json::Deserializer::from_str(json).deserialize_map(Fields(visit));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_in_strings_is_not_structure() {
        let json = r#"{"a": [1, {}, [ ], "{[,\"\\"], "{": {"b": null}}"#;
        assert_eq!(Size::of(json), Size { values: 8, maps: 3, depth: 3 });
    }
}
