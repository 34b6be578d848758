//! `spec.flinkVersion`.

use std::fmt;
use std::str::FromStr;

/// A Flink minor release, written `v1_20`. A release that is newer than this build still parses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlinkVersion {
    major: u8,
    minor: u8,
}

impl FlinkVersion {
    pub const V1_15: Self = Self::new(1, 15);
    pub const V1_17: Self = Self::new(1, 17);
    pub const V1_18: Self = Self::new(1, 18);
    pub const V1_19: Self = Self::new(1, 19);
    pub const V1_20: Self = Self::new(1, 20);
    pub const V2_0: Self = Self::new(2, 0);
    pub const V2_3: Self = Self::new(2, 3);

    /// The oldest release that Drey runs.
    pub const OLDEST: Self = Self::V1_15;

    pub const fn new(major: u8, minor: u8) -> Self {
        Self { major, minor }
    }

    /// As in an image tag: `1.20`.
    pub fn dotted(self) -> String {
        format!("{}.{}", self.major, self.minor)
    }
}

impl fmt::Display for FlinkVersion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "v{}_{}", self.major, self.minor)
    }
}

impl FromStr for FlinkVersion {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse = || {
            let (major, minor) = text.strip_prefix('v')?.split_once('_')?;
            Some(Self::new(major.parse().ok()?, minor.parse().ok()?))
        };
        parse().ok_or_else(|| format!("`{text}` is not a Flink version such as `v1_20`"))
    }
}

crate::wire::serde_as_text!(FlinkVersion);

impl schemars::JsonSchema for FlinkVersion {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "FlinkVersion".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let known = (13..=20).map(|n| Self::new(1, n)).chain((0..=4).map(|n| Self::new(2, n)));
        schemars::json_schema!({ "type": "string", "enum": known.collect::<Vec<_>>() })
    }
}
