//! Where two JSON values differ, and the rules that explain it.

use std::collections::BTreeSet;
use std::fmt;

use serde_json::Value;

#[derive(PartialEq)]
pub(crate) struct Difference {
    /// Keys and indexes, each after a `/`.
    pub(crate) path: String,
    /// Null where that side has nothing.
    pub(crate) java: Value,
    pub(crate) drey: Value,
}

/// A deliberate difference.
pub(crate) struct Rule {
    pub(crate) name: &'static str,
    pub(crate) reason: &'static str,
    pub(crate) covers: fn(&Difference) -> bool,
}

impl Difference {
    pub(crate) fn between(java: &Value, drey: &Value) -> Vec<Self> {
        Self::under("", java, drey)
    }

    pub(crate) fn under(path: &str, java: &Value, drey: &Value) -> Vec<Self> {
        match (java, drey) {
            (Value::Object(a), Value::Object(b)) => {
                let keys: BTreeSet<_> = a.keys().chain(b.keys()).collect();
                keys.into_iter().flat_map(|key| Self::under(&format!("{path}/{key}"), &java[key], &drey[key])).collect()
            }
            (Value::Array(a), Value::Array(b)) => (0..a.len().max(b.len()))
                .flat_map(|index| Self::under(&format!("{path}/{index}"), &java[index], &drey[index]))
                .collect(),
            _ if java == drey => Vec::new(),
            _ => vec![Self { path: path.into(), java: java.clone(), drey: drey.clone() }],
        }
    }

    pub(crate) fn is_at(&self, end: &str) -> bool {
        self.path.ends_with(end)
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: Java has {:.300}, Drey has {:.300}", self.path, self.java.to_string(), self.drey.to_string())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_only_one_side_has_is_a_difference() {
        let (java, drey) = (json!({"a": [1, 2], "b": {}, "c": "1"}), json!({"a": [1], "c": 1, "d": false}));
        let paths: Vec<_> = Difference::between(&java, &drey).into_iter().map(|found| found.path).collect();
        assert_eq!(paths, ["/a/1", "/b", "/c", "/d"]);
    }
}
