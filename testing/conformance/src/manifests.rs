//! Every public manifest must be accepted, or refused for reasons that are true of it.

use anyhow::{Error, Result};
use drey_api::config::{Defaults, FileFormat};
use drey_api::{
    FlinkBlueGreenDeployment, FlinkDeployment, FlinkSessionJob, FlinkStateSnapshot, Kind, Problems, Resource, options,
};
use drey_core::{AnyResource, validate};
use serde_json::Value;

use crate::data::{File, kind_of, text};
use crate::report::Report;

/// A part of the file's name, the resource's name, and the start of each problem.
/// The Java operator refuses each of them too.
const REFUSALS: &[(&str, &str, &[&str])] = &[
    // Their tests replace a placeholder before they apply them.
    ("e2e-multi-sessionjob", "flink-example-statemachine", &[NO_URI]),
    ("e2e-multi-sessionjob", "flink-example-statemachine", &[NO_URI]),
    ("e2e-sessionjob-cr", "flink-example-statemachine", &[NO_URI]),
    ("no-version-tls", "application-cluster-prod", &["spec.flinkVersion: it is missing"]),
    ("flink113-savepoint", "kafka-savepoint-example-2", &["spec.flinkVersion: v1_13 is not supported"]),
    ("flink114-ingress", "service", &["spec.flinkVersion: v1_14 is not supported"]),
    ("bad-version", "market-realtime-anomaly-detection", &["spec.flinkVersion: `v1.17` is not a Flink version"]),
    ("emr-autoscaler", "graviton-example-karpenter-flink", &["spec.serviceAccount: it is missing"]),
    ("sessionjob-file-uri", "core-services-job", &["spec.job.jarURI: the scheme `file` is not allowed"]),
    (
        "session-and-job",
        "order-event-job",
        &["spec.job.jarURI: `local:`", "spec.flinkConfiguration[execution.checkpointing.savepoint-dir]"],
    ),
    ("sql-runner-and-nonstring", "ecom-flink", &[NO_JM_MEMORY, NO_TM_MEMORY]),
    (
        "no-resources",
        "fraud-insider-app",
        &["spec.flinkConfiguration[execution.checkpointing.dir]", NO_JM_MEMORY, NO_TM_MEMORY],
    ),
    // These two pass the Java operator's validation, and then fail each of its attempts to deploy.
    ("sql-runner-and-nonstring", "sql-runner", &["spec.podTemplate.spec.containers[0]: the container has no image"]),
    (
        "memory-100m",
        "to-be-defined",
        &["spec.jobManager.resource.memory: Flink needs 448", "spec.taskManager.resource.memory: Flink needs 448"],
    ),
];
const NO_URI: &str = "spec.job.jarURI: it is not a URI with a scheme";
const NO_JM_MEMORY: &str = "spec.jobManager.resource.memory: no memory is set";
const NO_TM_MEMORY: &str = "spec.taskManager.resource.memory: no memory is set";

pub(crate) fn check(files: &[File], defaults: &Defaults) -> Result<Report> {
    let mut report = Report::new("Manifests", &[]);
    let mut unmet = REFUSALS.to_vec();
    for file in files {
        let documents = file.documents()?;
        for document in &documents {
            check_helm_values(&mut report, &file.name, document)?;
            let Some(kind) = kind_of(document) else { continue };
            let name = text(&document["metadata"]["name"]);
            let listed = unmet.iter().position(|(part, resource, _)| file.name.contains(part) && *resource == name);
            let expected = listed.map(|index| unmet.remove(index).2).unwrap_or_default();
            let problems = problems(kind, document, &documents, defaults)?;
            let found: Vec<_> = problems.as_slice().iter().map(ToString::to_string).collect();
            let place = format!("{} ({name})", file.name);
            report.count();
            if found.len() != expected.len() || !found.iter().zip(expected).all(|(a, start)| a.starts_with(start)) {
                report.fail(&place, format!("expected {expected:?}, found {found:?}"));
            } else if !found.is_empty() {
                report.note(&place, format!("refused: {problems}"));
            }
        }
    }
    for (part, name, _) in unmet {
        report.fail(part, format!("no manifest has the expected resource {name}"));
    }
    Ok(report)
}

/// A session job is judged with its cluster, if that is among its `neighbours`.
fn problems(kind: Kind, document: &Value, neighbours: &[Value], defaults: &Defaults) -> Result<Problems> {
    let json = applied(document);
    Ok(match kind {
        Kind::Deployment if AnyResource::from_json(kind, &json)?.is_canary() => Problems::default(),
        Kind::Deployment => {
            let resource = FlinkDeployment::from_json(&json)?;
            judge(&resource, |spec| validate::deployment(&resource.metadata, spec, defaults, None))
        }
        Kind::SessionJob => {
            let resource = FlinkSessionJob::from_json(&json)?;
            let cluster = neighbours.iter().find(|other| {
                kind_of(other) == Some(Kind::Deployment)
                    && other["metadata"]["name"] == document["spec"]["deploymentName"]
            });
            let cluster = cluster.map(|cluster| FlinkDeployment::from_json(&applied(cluster))).transpose()?;
            judge(&resource, |spec| validate::session_job(&resource.metadata, spec, cluster.as_ref(), defaults, None))
        }
        Kind::Snapshot => judge(&FlinkStateSnapshot::from_json(&json)?, validate::snapshot),
        Kind::BlueGreen => {
            let resource = FlinkBlueGreenDeployment::from_json(&json)?;
            judge(&resource, |spec| {
                let side = spec.template.clone().and_then(|template| template.spec).unwrap_or_default();
                validate::deployment(&resource.metadata, &side, defaults, None)
            })
        }
    })
}

fn applied(document: &Value) -> String {
    let mut document = document.clone();
    if document["metadata"]["namespace"].is_null() {
        document["metadata"]["namespace"] = "default".into();
    }
    document.to_string()
}

fn judge<Spec, Status>(resource: &Resource<Spec, Status>, validate: impl FnOnce(&Spec) -> Problems) -> Problems {
    resource.spec.as_ref().map_or_else(|undecodable| undecodable.problem.clone().into(), validate)
}

/// The options in a chart's values must not keep Drey from starting.
fn check_helm_values(report: &mut Report, place: &str, values: &Value) -> Result<()> {
    for format in FileFormat::BY_PRECEDENCE {
        let Some(text) = values["defaultConfiguration"][format.file_name()].as_str() else { continue };
        report.count();
        for layer in Defaults::new(format.parse(text).map_err(Error::msg)?.config).layers() {
            options::bad_values(options::all(), layer).for_each(|bad| report.fail(place, bad));
        }
    }
    Ok(())
}
