//! What the API server's admission does to an object that Drey sends.

use std::fmt;

use drey_flink::{Object, ObjectKind};
use serde_json::Value;

use super::LAUNCH_ANNOTATION;

/// The API server's answer to a dry run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Admission {
    Accepted,
    /// Accepted, with changes that matter to Drey.
    Altered(Vec<Alteration>),
    /// By one of Kubernetes' own rules, which hold whoever asks.
    Rejected(String),
    /// By a policy, which may go by anything, such as who asks.
    Denied(String),
    OverQuota(String),
    NamespaceTerminating,
    /// Drey's own account may not ask.
    NotAllowed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Alteration {
    Unpaused,
    Replicas(i64),
    LostLaunchAnnotation,
    /// One of those by which Drey and Flink find the object.
    LostLabel(&'static str),
    Image {
        container: String,
        image: String,
    },
    AddedPullSecret(String),
}

impl fmt::Display for Alteration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unpaused => f.write_str("removes `spec.paused`"),
            Self::Replicas(count) => write!(f, "sets `spec.replicas` to {count}"),
            Self::LostLaunchAnnotation => write!(f, "removes the annotation `{LAUNCH_ANNOTATION}`"),
            Self::LostLabel(key) => write!(f, "changes or removes the label `{key}`"),
            Self::Image { container, image } => write!(f, "gives the container {container} the image {image}"),
            Self::AddedPullSecret(name) => write!(f, "adds the pull secret {name}"),
        }
    }
}

impl Admission {
    /// `stored` is what the API server made of `object`.
    pub fn of_reply(object: &Object, stored: &Value) -> Self {
        let sent = &object.body;
        let differs = |pointer: &str| sent.pointer(pointer).is_some_and(|it| Some(it) != stored.pointer(pointer));
        let mut found = Vec::new();
        if matches!(object.kind, ObjectKind::Deployment | ObjectKind::Pod) {
            let lost =
                ["type", "app", "component"].into_iter().filter(|key| differs(&format!("/metadata/labels/{key}")));
            found.extend(lost.map(Alteration::LostLabel));
        }
        if object.kind == ObjectKind::Deployment {
            let launch = |object: &Value| object["metadata"]["annotations"][LAUNCH_ANNOTATION].clone();
            found.extend((launch(sent) != launch(stored)).then_some(Alteration::LostLaunchAnnotation));
            found.extend(differs("/spec/paused").then_some(Alteration::Unpaused));
            let replicas = stored["spec"]["replicas"].as_i64().filter(|_| differs("/spec/replicas"));
            found.extend(replicas.map(Alteration::Replicas));
        }
        if object.kind == ObjectKind::Pod {
            found.extend(changed_pulls(&sent["spec"], &stored["spec"]));
        }
        if found.is_empty() { Self::Accepted } else { Self::Altered(found) }
    }

    /// `None` if the error says nothing about `object`.
    pub fn of_refusal(code: u16, message: &str, object: &Object) -> Option<Self> {
        const POLICIES: [&str; 3] = ["denied the request", "denied request", "security context constraint"];
        let message = without_generated_name(message, object);
        Some(match code {
            403 if message.contains("because it is being terminated") => Self::NamespaceTerminating,
            403 if message.contains("cannot create resource") => Self::NotAllowed,
            403 if message.contains("exceeded quota") => Self::OverQuota(message),
            400 if message.contains("does not support dry run") => Self::NotAllowed,
            // A webhook chooses its own code.
            _ if POLICIES.iter().any(|words| message.contains(words)) => Self::Denied(message),
            400 | 403 | 413 | 422 => Self::Rejected(message),
            // A webhook that is down and fails closed.
            500 if message.contains("failed calling webhook") => Self::Rejected(message),
            _ => return None,
        })
    }

    /// What admission would alter in the object, or why that is not known.
    pub fn outcome(&self) -> Result<&[Alteration], &str> {
        match self {
            Self::Accepted | Self::Altered(_) => Ok(self.alterations()),
            Self::Rejected(why) | Self::Denied(why) | Self::OverQuota(why) => Err(why),
            Self::NotAllowed => Err("the operator may not create it"),
            Self::NamespaceTerminating => Err("the namespace is being deleted"),
        }
    }

    pub fn alterations(&self) -> &[Alteration] {
        if let Self::Altered(alterations) = self { alterations } else { &[] }
    }
}

fn changed_pulls(sent: &Value, stored: &Value) -> Vec<Alteration> {
    fn items<'a>(pod: &'a Value, lists: &'a [&str]) -> impl Iterator<Item = &'a Value> {
        lists.iter().filter_map(|list| pod[list].as_array()).flatten()
    }
    const CONTAINERS: &[&str] = &["initContainers", "containers"];
    const SECRETS: &[&str] = &["imagePullSecrets"];
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let images = items(stored, CONTAINERS)
        .filter(|new| items(sent, CONTAINERS).any(|old| old["name"] == new["name"] && old["image"] != new["image"]))
        .map(|new| Alteration::Image { container: text(&new["name"]), image: text(&new["image"]) });
    let secrets = items(stored, SECRETS).filter(|new| items(sent, SECRETS).all(|old| old != *new));
    images.chain(secrets.map(|new| Alteration::AddedPullSecret(text(&new["name"])))).collect()
}

/// The first field of a merge patch that the patched object does not have as the patch says.
pub fn undone_field(patch: &Value, stored: &Value) -> Option<String> {
    patch.as_object()?.iter().find_map(|(key, wanted)| {
        let is_kept = match (wanted, &stored[key]) {
            (Value::Object(_), inner) => return undone_field(wanted, inner).map(|rest| format!("{key}.{rest}")),
            // The API server fills in a list's items, and others may add theirs.
            (Value::Array(_), list) => list.is_array(),
            (Value::Null, Value::Bool(false) | Value::Array(_)) => true,
            (wanted, stored) => wanted == stored,
        };
        (!is_kept).then(|| key.clone())
    })
}

/// Each dry run gets another random suffix, which would make one refusal look like many.
fn without_generated_name(message: &str, object: &Object) -> String {
    let Some(stem) = object.body["metadata"]["generateName"].as_str() else {
        return message.into();
    };
    let mut parts = message.split(stem);
    let first = parts.next().unwrap_or_default().to_owned();
    parts.fold(first, |text, part| {
        format!("{text}{stem}*{}", part.trim_start_matches(|c: char| c.is_ascii_alphanumeric()))
    })
}

#[cfg(test)]
mod tests {
    use drey_api::json::merge;
    use serde_json::json;

    use super::*;

    fn altered(kind: ObjectKind, body: Value, policy: Value) -> Vec<Alteration> {
        let object = Object::new(kind, "job", body);
        let mut stored = object.body.clone();
        merge(&mut stored, policy);
        Admission::of_reply(&object, &stored).alterations().to_vec()
    }

    #[test]
    fn only_changes_that_matter_are_alterations() {
        let metadata =
            json!({"labels": {"app": "job", "team": "a"}, "annotations": {LAUNCH_ANNOTATION: "1", "a": "b"}});
        let body = json!({"metadata": metadata, "spec": {"paused": true, "replicas": 1}});
        let under = |policy| altered(ObjectKind::Deployment, body.clone(), policy);
        assert_eq!(under(json!({"metadata": {"labels": {"team": null, "x": "y"}, "annotations": {"a": null}}})), []);
        assert_eq!(
            under(json!({"metadata": {"labels": null, "annotations": null}, "spec": {"paused": null, "replicas": 2}})),
            [
                Alteration::LostLabel("app"),
                Alteration::LostLaunchAnnotation,
                Alteration::Unpaused,
                Alteration::Replicas(2)
            ]
        );

        let pod = json!({"spec": {"containers": [{"name": "a", "image": "flink"}]}});
        let containers = json!([{"name": "a", "image": "mirror/flink"}, {"name": "sidecar", "image": "proxy"}]);
        assert_eq!(
            altered(
                ObjectKind::Pod,
                pod,
                json!({"spec": {"containers": containers, "imagePullSecrets": [{"name": "s"}]}})
            ),
            [
                Alteration::Image { container: "a".into(), image: "mirror/flink".into() },
                Alteration::AddedPullSecret("s".into())
            ]
        );
    }

    #[test]
    fn a_policys_refusal_is_told_from_kubernetes_own() {
        let pod = Object::new(ObjectKind::Pod, "a", json!({}));
        let of = |code, message| Admission::of_refusal(code, message, &pod);
        assert!(matches!(of(409, r#"admission webhook "a" denied the request: no"#), Some(Admission::Denied(_))));
        assert!(matches!(of(403, r#"violates PodSecurity "baseline:latest""#), Some(Admission::Rejected(_))));
        assert!(matches!(
            of(500, r#"Internal error occurred: failed calling webhook "a""#),
            Some(Admission::Rejected(_))
        ));
        assert_eq!(of(500, "etcdserver: leader changed"), None);
    }

    #[test]
    fn a_patch_that_was_undone_names_its_field() {
        let patch = json!({"spec": {"paused": null, "replicas": 0}});
        assert_eq!(undone_field(&patch, &json!({"spec": {"replicas": 0, "other": 1}})), None);
        assert_eq!(undone_field(&patch, &json!({"spec": {"replicas": 1}})).unwrap(), "spec.replicas");
        assert_eq!(undone_field(&patch, &json!({"spec": {"replicas": 0, "paused": true}})).unwrap(), "spec.paused");
    }
}
