//! An object without what the API server adds or rewrites, and with its embedded files parsed.

use anyhow::{Error, Result};
use drey_api::config::{ConfigValue, FileFormat, MemorySize, StringMap};
use drey_api::{Quantity, yaml};
use serde_json::{Map, Value, json};

/// Fields that the API server or a controller assigns, as `parent.field`.
const ASSIGNED: &[&str] = &[
    ".apiVersion",
    ".status",
    "annotations.deployment.kubernetes.io/revision",
    "metadata.generation",
    "metadata.namespace",
    "metadata.uid",
    "ports.nodePort",
    "spec.clusterIPs",
    "spec.ipFamilies",
];

fn server_default(parent: &str, field: &str) -> Option<Value> {
    Some(match (parent, field) {
        ("spec", "dnsPolicy") => json!("ClusterFirst"),
        ("spec", "externalTrafficPolicy" | "internalTrafficPolicy") => json!("Cluster"),
        ("spec", "allocateLoadBalancerNodePorts") => json!(true),
        ("spec", "hostNetwork") => json!(false),
        ("spec", "ipFamilyPolicy") => json!("SingleStack"),
        ("spec", "progressDeadlineSeconds") => json!(600),
        ("spec", "restartPolicy") => json!("Always"),
        ("spec", "revisionHistoryLimit") => json!(10),
        ("spec", "schedulerName") => json!("default-scheduler"),
        ("spec", "sessionAffinity") => json!("None"),
        ("spec", "strategy") => {
            json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}})
        }
        ("spec", "terminationGracePeriodSeconds") => json!(30),
        ("spec", "type") => json!("ClusterIP"),
        ("spec", "securityContext") | (_, "resources" | "annotations") => json!({}),
        ("configMap" | "secret", "defaultMode") => json!(420),
        ("fieldRef", "apiVersion") => json!("v1"),
        ("hostPath", "type") => json!(""),
        ("httpGet", "scheme") => json!("HTTP"),
        ("ports", "protocol") => json!("TCP"),
        (_, "successThreshold" | "timeoutSeconds") => json!(1),
        (_, "terminationMessagePath") => json!("/dev/termination-log"),
        (_, "terminationMessagePolicy") => json!("File"),
        _ => return None,
    })
}

/// Each operator chooses its own `job_id`, which only has to agree with its status.
pub(super) fn of(object: &Value, job_id: Option<&str>) -> Result<Value> {
    let text = object.to_string();
    let mut object: Value = serde_json::from_str(&job_id.map_or_else(|| text.clone(), |id| text.replace(id, "JOB")))?;
    let data = object.as_object_mut().and_then(|fields| fields.remove("data"));
    normalize(&mut object, "");
    for (name, content) in data.iter().filter_map(Value::as_object).flatten() {
        object["data"][name] = file(name, content.as_str().unwrap_or_default())?;
    }
    Ok(object)
}

fn normalize(value: &mut Value, parent: &str) {
    value.as_array_mut().into_iter().flatten().for_each(|item| normalize(item, parent));
    let Value::Object(fields) = value else { return };
    let implied = implied(fields, parent);
    fields.retain(|field, value| {
        normalize(value, field);
        if matches!(parent, "limits" | "requests") {
            let quantity = value.to_string().trim_matches('"').parse::<Quantity>();
            *value = quantity.map_or_else(|_| value.clone(), |amount| amount.as_f64().into());
        }
        let is_default = server_default(parent, field).as_ref() == Some(value);
        !is_default && Some(field.as_str()) != implied && !ASSIGNED.contains(&format!("{parent}.{field}").as_str())
    });
}

/// The field whose value the API server would derive from its neighbours.
fn implied(fields: &Map<String, Value>, parent: &str) -> Option<&'static str> {
    let text = |field| fields.get(field).and_then(Value::as_str);
    match parent {
        "ports" => (fields.get("targetPort") == fields.get("port")).then_some("targetPort"),
        "spec" => (text("clusterIP") != Some("None")).then_some("clusterIP"),
        "containers" | "initContainers" => {
            let is_pinned = text("image")?.rsplit_once(':').is_some_and(|(_, tag)| tag != "latest");
            (text("imagePullPolicy")? == if is_pinned { "IfNotPresent" } else { "Always" }).then_some("imagePullPolicy")
        }
        _ => None,
    }
}

fn file(name: &str, content: &str) -> Result<Value> {
    if name == "taskmanager-pod-template.yaml" {
        let mut template = yaml::documents(content).map_err(Error::msg)?.pop().unwrap_or_default();
        normalize(&mut template, "");
        return Ok(template);
    }
    let Some(format) = FileFormat::BY_PRECEDENCE.into_iter().find(|format| format.file_name() == name) else {
        return Ok(content.into());
    };
    let config = format.parse(content).map_err(Error::msg)?.config;
    let options: Map<_, _> = config.iter().map(|(key, value)| (key.into(), option(key, value, format))).collect();
    Ok(json!({"options": options, "nested": content.lines().any(|line| line.starts_with(' '))}))
}

/// Options that either operator writes in a syntax of its own, as Flink would read them.
fn option(key: &str, value: &str, format: FileFormat) -> Value {
    // Flink 1.x does not read YAML's lists and maps.
    let is_readable = format == FileFormat::Yaml || !value.starts_with(['[', '{']);
    let parsed = match key {
        "$internal.application.program-args" | "pipeline.jars" | "pipeline.classpaths" => {
            Vec::<String>::parse(value).map(|list| json!(list))
        }
        "kubernetes.jobmanager.annotations" => StringMap::parse(value).map(|map| json!(map)),
        "kubernetes.jobmanager.owner.reference" => Vec::<StringMap>::parse(value).map(|maps| json!(maps)),
        _ if key.ends_with(".memory.process.size") => MemorySize::parse(value).map(|size| json!(size.0)),
        _ => return value.into(),
    };
    parsed.ok().filter(|_| is_readable).unwrap_or_else(|| value.into())
}
