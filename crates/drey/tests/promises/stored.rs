//! What a release stored opens with nothing lost, and means the same.

use std::collections::BTreeSet;

use drey_api::Kind;
use drey_api::config::StringMap;
use drey_api::record::Record;
use drey_api::spec::{DeploymentSpec, SessionJobSpec};
use drey_autoscaler::{Encoding, State};
use drey_core::{AnyResource, hand_over_path};
use serde_json::{Value, from_str, from_value, json};

use crate::{recorded, root};

/// As it was stored, as it is opened today, and what the release took it to mean.
fn resources() -> impl Iterator<Item = (Value, AnyResource, Value)> {
    recorded("resources.jsonl.gz").into_iter().map(|line| {
        let mut entry: Value = from_str(&line).unwrap();
        let stored = entry["resource"].take();
        let kind: Kind = from_value(stored["kind"].clone()).unwrap();
        let opened = AnyResource::from_json(kind, &stored.to_string()).unwrap();
        (stored, opened, entry["meaning"].take())
    })
}

/// Today's form may have more fields.
#[track_caller]
fn assert_keeps(today: &Value, stored: &Value, path: &str) {
    match stored {
        Value::Object(fields) => {
            fields.iter().for_each(|(key, it)| assert_keeps(&today[key], it, &format!("{path}.{key}")))
        }
        _ => assert_eq!(today, stored, "{path} has changed"),
    }
}

#[test]
fn specs_statuses_and_records_lose_nothing() {
    for (stored, opened, _) in resources() {
        let spec = match &opened {
            AnyResource::Deployment(it) => json!(it.spec.as_ref().ok()),
            AnyResource::SessionJob(it) => json!(it.spec.as_ref().ok()),
            AnyResource::Snapshot(it) => json!(it.spec.as_ref().ok()),
            AnyResource::BlueGreen(it) => json!(it.spec.as_ref().ok()),
        };
        assert_keeps(&spec, &stored["spec"], "spec");
        assert_keeps(&json!(opened.status()), &stored["status"], "status");
        for field in ["lastReconciledSpec", "lastStableSpec"] {
            let Some(record) = stored["status"]["reconciliationStatus"][field].as_str() else { continue };
            let written = match opened.kind() {
                Kind::SessionJob => Record::<SessionJobSpec>::parse(field, record).unwrap().to_json(),
                _ => Record::<DeploymentSpec>::parse(field, record).unwrap().to_json(),
            };
            assert_keeps(&from_str(&written).unwrap(), &from_str(record).unwrap(), field);
        }
    }
}

/// A job would restart if its spec now seemed to differ from its record.
#[test]
fn an_edit_is_pending_only_where_the_release_saw_one() {
    for (stored, opened, meaning) in resources().filter(|(_, opened, _)| opened.common_status().is_some()) {
        assert_eq!(opened.is_acted_on(), meaning["isActedOn"], "{stored}");
    }
}

#[test]
fn a_job_keeps_its_cluster_its_spec_and_the_state_of_its_hand_over() {
    for (stored, opened, meaning) in resources() {
        assert_eq!(json!(opened.host_name()), meaning["host"], "{stored}");
        if let AnyResource::BlueGreen(pair) = &opened {
            assert_eq!(json!(hand_over_path(pair.stored_status().unwrap())), meaning["handOver"], "{stored}");
        }
        let field = if meaning["usesStableSpec"] == true { "lastStableSpec" } else { "lastReconciledSpec" };
        let record = stored["status"]["reconciliationStatus"][field].as_str();
        let expected = record.map(|record| Record::<DeploymentSpec>::parse(field, record).unwrap().spec);
        assert_eq!(opened.deployed_spec(), expected, "{stored}");
    }
}

#[test]
fn the_autoscalers_state_loses_nothing() {
    for line in recorded("autoscaler.jsonl") {
        let entry: Value = from_str(&line).unwrap();
        let [config_map, rows] = ["configMap", "sql"].map(|key| from_value::<StringMap>(entry[key].clone()).unwrap());
        for stored in [&config_map, &rows] {
            let (state, damaged) = State::decode(stored);
            assert_eq!(damaged, [""; 0]);
            // Both hold the same state, and the rows are not compressed.
            let written = state.encode(Encoding::Sql);
            let open = |text: &String| from_str(text).unwrap_or_else(|_| json!(text));
            for (key, text) in &rows {
                assert_keeps(&written.get(key).map(open).unwrap_or_default(), &open(text), key);
            }
        }
    }
}

/// The tests against real databases use today's schemas, and so prove a release's tables only while those are the same.
#[test]
fn the_sql_tables_need_no_migration() {
    let statements = |lines: Vec<String>| -> BTreeSet<String> {
        let code: String = lines.into_iter().filter(|line| !line.starts_with("--")).collect();
        code.split(';').map(String::from).collect()
    };
    for file in ["postgres.sql", "mysql.sql"] {
        let today = std::fs::read_to_string(root().join("crates/autoscaler-standalone/schema").join(file)).unwrap();
        assert_eq!(statements(today.lines().map(String::from).collect()), statements(recorded(file)), "{file}");
    }
}
