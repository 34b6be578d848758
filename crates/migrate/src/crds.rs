//! What the installed CRDs cannot hold. Drey is safe on those of the Java operator 1.6 and later, so these are notes.

use drey_api::{API_VERSION, Kind, crd};
use drey_cli::cluster::{Cluster, Location};
use serde_json::Value;

use crate::report::{Finding, Weight};

const UPDATE: &str = "to update the CRDs, run `drey crds | kubectl apply --server-side --force-conflicts -f -`";

/// Where a status field or value is missing, and what a user then goes without.
const STATUS_PARTS: [(&str, Option<&str>, &str); 5] = [
    ("conditions", None, "no conditions, so `kubectl wait --for=condition=Ready` never ends"),
    ("observedGeneration", None, "no `observedGeneration`, so tools cannot tell that an edit was seen"),
    (
        "jobStatus.upgradeSavepointPath",
        None,
        "no `upgradeSavepointPath`, so the restore path is only in `lastReconciledSpec`",
    ),
    ("jobStatus.checkpointInfo", None, "no `checkpointInfo`"),
    ("lifecycleState", Some("DELETING"), "no `lifecycleState: DELETING`"),
];

/// Every account may read the OpenAPI document, and few may read a CRD.
pub(crate) async fn of_cluster(cluster: &Cluster) -> Vec<Finding> {
    let cause = match cluster.get::<Value>(&Location::open_api(API_VERSION)).await {
        Ok(Some(document)) => return of_document(&document),
        Ok(None) => "the API server has no OpenAPI document for them".into(),
        Err(error) => error.to_string(),
    };
    vec![Finding::new(Weight::Note, format!("their age is unknown, because {cause}; {UPDATE}")).at("CRDs")]
}

fn of_document(document: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    for kind in Kind::ALL {
        let mut schemas = document["components"]["schemas"].as_object().into_iter().flatten().map(|(_, schema)| schema);
        let installed = schemas.find(|schema| schema["x-kubernetes-group-version-kind"][0]["kind"] == kind.as_str());
        let losses = installed.map_or_else(|| vec![without(*kind)], |installed| losses(*kind, installed));
        findings.extend(
            losses.into_iter().map(|loss| Finding::new(Weight::Note, loss).at(&format!("CRD {}", kind.plural()))),
        );
    }
    if !findings.is_empty() {
        let advice = format!("Drey keeps jobs and their state on these CRDs; {UPDATE}, which restarts no job");
        findings.push(Finding::new(Weight::Note, advice).at("CRD"));
    }
    findings
}

fn without(kind: Kind) -> String {
    let effect = if kind == Kind::Snapshot { ", and savepoints are listed only in each job's status" } else { "" };
    format!("it is not installed, so no {kind} can be created{effect}")
}

fn losses(kind: Kind, installed: &Value) -> Vec<String> {
    let own = crd::definition(kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let (mut dropped, mut refused) = (Vec::new(), Vec::new());
    compare(&own["properties"]["spec"], &installed["properties"]["spec"], "spec", (&mut dropped, &mut refused));
    let has = |root: &Value, path: &str, word: Option<&str>| {
        let field = path.split('.').fold(&root["properties"]["status"], |schema, name| &schema["properties"][name]);
        !field.is_null() && word.is_none_or(|word| allows(field, &word.into()))
    };
    let unshown = STATUS_PARTS.iter().filter(|(path, word, _)| has(&own, path, *word) && !has(installed, path, *word));
    let unshown = unshown.map(|(.., loss)| (*loss).to_owned()).collect();
    [
        ("the API server drops ", dropped, ", "),
        ("the API server refuses ", refused, "; "),
        ("the status has ", unshown, "; "),
    ]
    .into_iter()
    .filter(|(_, parts, _)| !parts.is_empty())
    .map(|(start, parts, separator)| format!("{start}{}", parts.join(separator)))
    .collect()
}

fn allows(schema: &Value, word: &Value) -> bool {
    schema["enum"].as_array().is_none_or(|words| words.contains(word))
}

fn compare(own: &Value, installed: &Value, path: &str, (dropped, refused): (&mut Vec<String>, &mut Vec<String>)) {
    let is_open = |schema: &Value| schema["x-kubernetes-preserve-unknown-fields"] == true;
    if is_open(installed) {
        return;
    }
    if is_open(own) && installed["additionalProperties"]["type"] == "string" {
        refused.push(format!("nested keys, numbers and booleans in `{path}`"));
    }
    let words = own["enum"].as_array().into_iter().flatten();
    let words: Vec<_> = words.filter(|word| !allows(installed, word)).filter_map(Value::as_str).collect();
    if !words.is_empty() {
        refused.push(format!("{} in `{path}`", words.join(", ")));
    }
    for (name, own) in own["properties"].as_object().into_iter().flatten() {
        let path = format!("{path}.{name}");
        match installed["properties"].get(name) {
            Some(installed) => compare(own, installed, &path, (dropped, refused)),
            None => dropped.push(format!("`{path}`")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn messages(kinds: &[Kind], change: &Value) -> Vec<String> {
        let schema = |kind: &Kind| {
            let mut schema = crd::definition(*kind)["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
            schema["x-kubernetes-group-version-kind"] = json!([{"kind": kind.as_str()}]);
            if *kind == Kind::Deployment {
                drey_api::json::merge(&mut schema["properties"], change.clone());
            }
            (kind.as_str(), schema)
        };
        let schemas: Value = kinds.iter().map(schema).collect();
        of_document(&json!({"components": {"schemas": schemas}})).into_iter().map(|found| found.message).collect()
    }

    #[test]
    fn dreys_own_crds_lack_nothing() {
        assert_eq!(messages(Kind::ALL, &json!({})), [""; 0]);
    }

    #[test]
    fn each_lack_of_an_older_crd_is_named_with_the_way_to_update() {
        let older = json!({
            "spec": {"properties": {
                "job": {"properties": {"savepointRedeployNonce": null}},
                "flinkVersion": {"enum": ["v1_15"]},
                "flinkConfiguration": {"x-kubernetes-preserve-unknown-fields": null, "additionalProperties": {"type": "string"}},
            }},
            "status": {"properties": {"conditions": null, "lifecycleState": {"enum": ["STABLE"]}}},
        });
        let text = messages(&[Kind::Deployment, Kind::SessionJob], &older).join("\n");
        for part in [
            "drops `spec.job.savepointRedeployNonce`\n",
            "v1_20",
            "nested keys",
            "no conditions",
            "DELETING",
            "no FlinkStateSnapshot",
            "drey crds |",
        ] {
            assert!(text.contains(part), "{part}: {text}");
        }
        assert!(!text.contains("v1_15") && !text.contains("upgradeSavepointPath"), "{text}");
    }
}
