//! Whatever the Java operator stored must decode, and be written back with nothing lost.

use anyhow::{Context, Result};
use drey_api::record::Record;
use drey_api::spec::{DeploymentSpec, FlinkSpec, SessionJobSpec};
use drey_api::status::{BlueGreenStatus, CommonStatus, DeploymentStatus, SnapshotStatus, StatusError};
use drey_api::{Kind, Time};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::data::{File, kind_of, text};
use crate::difference::{Difference, Rule};
use crate::report::Report;

const RULES: &[Rule] = &[
    Rule {
        name: "times in milliseconds",
        reason: "Drey's clock is no finer, and Kubernetes' own times have no fraction at all",
        covers: |found| text(&found.java).parse::<Time>().is_ok_and(|time| found.drey == time.to_string()),
    },
    Rule {
        name: "no type in a stored pod template",
        reason: "a template's `apiVersion` and `kind` mean nothing, and the Java operator's diff ignores them",
        covers: |found| {
            (found.is_at("/podTemplate/apiVersion") || found.is_at("/podTemplate/kind")) && found.drey.is_null()
        },
    },
];

/// `stories` have one change of a resource on each line.
pub(crate) fn check(recordings: &[File], stories: &[File]) -> Result<Report> {
    let mut report = Report::new("Statuses", RULES);
    let mut judge = |place: &str, document: &Value| {
        let Some(kind) = kind_of(document).filter(|_| !document["status"].is_null()) else { return };
        match losses(kind, &document["status"]) {
            Ok(differences) => report.judge(place, differences),
            Err(error) => report.fail(place, error),
        }
    };
    for file in recordings {
        file.documents()?.iter().for_each(|document| judge(&file.name, document));
    }
    for file in stories {
        for (number, line) in (1..).zip(file.text.lines()) {
            let place = format!("{}:{number}", file.name);
            judge(&place, &serde_json::from_str(line).with_context(|| place.clone())?);
        }
    }
    Ok(report)
}

fn losses(kind: Kind, status: &Value) -> Result<Vec<Difference>> {
    let (written, mut found) = match kind {
        Kind::Deployment => (rewritten::<DeploymentStatus>(status)?, in_records::<DeploymentSpec>(status)?),
        Kind::SessionJob => (rewritten::<CommonStatus>(status)?, in_records::<SessionJobSpec>(status)?),
        Kind::Snapshot => (rewritten::<SnapshotStatus>(status)?, Vec::new()),
        Kind::BlueGreen => (rewritten::<BlueGreenStatus>(status)?, Vec::new()),
    };
    found.extend(Difference::between(status, &written));
    let error = text(&status["error"]);
    if let Ok(stored) = serde_json::from_str(error) {
        found.extend(Difference::under("/error", &stored, &json!(StatusError::parse(error))));
    }
    Ok(found)
}

fn rewritten<Status: Serialize + DeserializeOwned>(status: &Value) -> Result<Value> {
    Ok(json!(Status::deserialize(status)?))
}

fn in_records<Spec: FlinkSpec>(status: &Value) -> Result<Vec<Difference>> {
    let mut found = Vec::new();
    for field in ["lastReconciledSpec", "lastStableSpec"] {
        if let Some(stored) = status["reconciliationStatus"][field].as_str() {
            let written = Record::<Spec>::parse(field, stored)?.to_json();
            found.extend(Difference::under(field, &serde_json::from_str(stored)?, &serde_json::from_str(&written)?));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data;

    #[test]
    fn the_counter_jobs_statuses_survive() {
        assert_eq!(check(&data::committed("clusters", ".yaml"), &[]).unwrap().unexplained, [""; 0]);
    }

    #[test]
    fn a_field_that_drey_would_drop_is_found() {
        let status = json!({"state": "COMPLETED", "failures": 0, "novelty": 1});
        let paths: Vec<_> = losses(Kind::Snapshot, &status).unwrap().into_iter().map(|lost| lost.path).collect();
        assert_eq!(paths, ["/novelty"]);
    }
}
