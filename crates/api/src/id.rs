//! Flink's 128-bit identifiers. Drey derives them from stored facts, so that a repeated request
//! carries the same id.

use std::fmt;
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

macro_rules! hex_id {
    ($(#[$meta:meta])* $name:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(u128);

        impl $name {
            /// The same parts always give the same value, and different parts a different one.
            pub fn derive(parts: &[&dyn fmt::Display]) -> Self {
                Self(hash(stringify!($name), parts))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                write!(f, "{:032x}", self.0)
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let is_hex = text.len() == 32 && text.bytes().all(|b| b.is_ascii_hexdigit());
                let value = u128::from_str_radix(text, 16).ok().filter(|_| is_hex);
                value.map(Self).ok_or("32 hexadecimal digits")
            }
        }

        crate::wire::serde_as_text!($name);

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}

hex_id! {
    /// Names one Flink job.
    JobId
}

hex_id! {
    /// Names one attempt at a savepoint, checkpoint or stop. Flink runs each id at most once.
    TriggerId
}

hex_id! {
    /// A fingerprint of some stored facts.
    Digest
}

impl JobId {
    /// This id with its lowest `bits` bits taken from `tag`.
    pub const fn with_tag(self, tag: Self, bits: u32) -> Self {
        let mask = (1 << bits) - 1;
        Self(self.0 & !mask | tag.0 & mask)
    }

    pub const fn has_tag(self, tag: Self, bits: u32) -> bool {
        self.with_tag(tag, bits).0 == self.0
    }
}

fn hash(domain: &str, parts: &[&dyn fmt::Display]) -> u128 {
    let mut hasher = Sha256::new_with_prefix(domain);
    for part in parts {
        let text = part.to_string();
        hasher.update((text.len() as u64).to_be_bytes());
        hasher.update(text);
    }
    hasher.finalize().iter().take(16).fold(0, |value, byte| value << 8 | u128::from(*byte))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_32_hex_digits_are_an_id() {
        let text = "e063df19ef5e6be9344359c86a891626";
        assert_eq!(text.parse::<JobId>().unwrap().to_string(), text);
        for bad in ["", "e063", "+063df19ef5e6be9344359c86a891626", "../../../../../../../../../../.."] {
            assert!(bad.parse::<JobId>().is_err(), "{bad}");
        }
    }

    #[test]
    fn the_boundary_between_parts_counts() {
        assert_ne!(JobId::derive(&[&"ab", &"c"]), JobId::derive(&[&"a", &"bc"]));
    }
}
