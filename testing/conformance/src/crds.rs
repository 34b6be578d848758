//! Drey's CRDs must accept all that the Java operator's accept, and prune nothing that they keep.

use anyhow::Result;
use drey_api::{Kind, crd};
use serde_json::Value;

use crate::data::{File, text};
use crate::difference::{Difference, Rule};
use crate::report::Report;

const SCHEMA: &str = "/spec/versions/0/schema/openAPIV3Schema";
const KEEPS_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";

const RULES: &[Rule] = &[
    Rule {
        name: "column priority",
        reason: "0 is the default",
        covers: |found| found.is_at("/priority") && found.java == 0 && found.drey.is_null(),
    },
    Rule {
        name: "more columns",
        reason: "they come after the Java operator's",
        covers: |found| {
            found.path.contains("/additionalPrinterColumns/") && found.java.is_null() && found.drey.is_object()
        },
    },
];

pub(crate) fn check(files: &[File]) -> Result<Report> {
    let mut report = Report::new("CRDs", RULES);
    let theirs = files.iter().map(File::documents).collect::<Result<Vec<_>>>()?.concat();
    for kind in Kind::ALL {
        let Some(mut java) = theirs.iter().find(|crd| crd["spec"]["names"]["kind"] == kind.as_str()).cloned() else {
            report.fail(kind.as_str(), "the Java operator's CRD is missing");
            continue;
        };
        let mut drey = crd::definition(*kind);
        let schemas = [&mut java, &mut drey].map(|crd| crd.pointer_mut(SCHEMA).map(Value::take).unwrap_or_default());
        report.judge(kind.as_str(), Difference::between(&java, &drey));
        for (path, fault) in faults(kind.as_str(), &schemas[0], &schemas[1]) {
            report.fail(&path, fault);
        }
    }
    Ok(report)
}

fn faults(path: &str, java: &Value, drey: &Value) -> Vec<(String, String)> {
    if drey.is_null() {
        return vec![(path.into(), "Drey's CRD would prune it".into())];
    }
    let keywords = drey.as_object().into_iter().flatten();
    let narrower = keywords.filter(|(keyword, value)| !admits(keyword, value, java));
    let mut found: Vec<_> = narrower.map(|(keyword, _)| (path.into(), format!("`{keyword}` refuses more"))).collect();
    if java[KEEPS_UNKNOWN] == true && drey[KEEPS_UNKNOWN] != true {
        found.push((path.into(), "Drey's CRD would prune its unknown fields".into()));
    }
    if !java["default"].is_null() || java["nullable"] == true {
        found.push((path.into(), "Drey's CRD would not store its default or its null".into()));
    }
    for (name, field) in drey["properties"].as_object().into_iter().flatten() {
        if text(&field["description"]).is_empty() {
            found.push((format!("{path}.{name}"), "it has no description".into()));
        }
    }

    let fields = java["properties"].as_object().into_iter().flatten();
    let fields = fields.map(|(name, field)| (name.as_str(), field, &drey["properties"][name]));
    let others = ["items", "additionalProperties"].map(|keyword| (keyword, &java[keyword], &drey[keyword]));
    for (name, theirs, ours) in fields.chain(others) {
        let is_kept_as_it_is = ours.is_null() && drey[KEEPS_UNKNOWN] == true;
        if !theirs.is_null() && !is_kept_as_it_is {
            found.extend(faults(&format!("{path}.{name}"), theirs, ours));
        }
    }
    found
}

/// Whether one keyword of Drey's schema admits all that `java` does.
fn admits(keyword: &str, value: &Value, java: &Value) -> bool {
    match keyword {
        "description" | "properties" | "items" | "additionalProperties" | KEEPS_UNKNOWN => true,
        "enum" => java["enum"]
            .as_array()
            .zip(value.as_array())
            .is_some_and(|(theirs, ours)| theirs.iter().all(|word| ours.contains(word))),
        INT_OR_STRING => java[INT_OR_STRING] == true || ["integer", "string"].contains(&text(&java["type"])),
        _ => java[keyword] == *value,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_narrower_schema_is_at_fault_and_a_wider_one_is_not() {
        let java = json!({"type": "object", "properties": {"a": {"type": "string", "enum": ["x", "y"]}}});
        let count = |drey: Value| faults("", &java, &drey).len();
        let with = |a: Value| json!({"type": "object", "properties": {"a": a}});
        assert_eq!(count(with(json!({"type": "string", "description": "A"}))), 0);
        assert_eq!(count(json!({"type": "object", KEEPS_UNKNOWN: true})), 0);
        assert_eq!(count(json!({"type": "object"})), 1);
        assert_eq!(count(with(json!({"type": "string", "enum": ["x"], "description": "A"}))), 1);
        assert_eq!(count(with(json!({"type": "integer", "minimum": 1}))), 3);
    }
}
