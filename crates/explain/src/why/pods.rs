//! What is wrong with a cluster's pods, down to the exception in a crashed container's log.

use drey_api::Time;
use drey_core::facts::Pod;
use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Serialize)]
pub struct PodTrouble {
    pub pod: String,
    /// In Kubernetes' own word, or `Crash` or `Terminating`.
    pub reason: String,
    pub message: String,
    pub crash: Option<Crash>,
    pub log: Vec<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Crash {
    pub container: String,
    /// The container has been replaced since, so its log is the previous one.
    pub is_previous: bool,
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

impl PodTrouble {
    /// `None` if nothing is wrong. `pod` is decoded from `json`. The log is left empty.
    pub fn of(pod: &Pod, json: &Value, now: Time) -> Option<Self> {
        let trouble = |reason: &str, message, crash| {
            Some(Self { pod: pod.name.clone(), reason: reason.into(), message, crash, log: Vec::new() })
        };
        if pod.terminating {
            let deadline = json["metadata"]["deletionTimestamp"].as_str()?.parse::<Time>().ok()?;
            let message =
                format!("it should have gone by {deadline}, from the node {}", text(&json["spec"]["nodeName"]));
            return trouble("Terminating", message, None).filter(|_| deadline < now);
        }
        let containers = ["initContainerStatuses", "containerStatuses"].map(|list| json["status"][list].as_array());
        let crashed =
            containers.into_iter().flatten().flatten().filter(|it| it["ready"] != true).find_map(|container| {
                let end = container["state"].get("terminated").or(container["lastState"].get("terminated"))?;
                (end["exitCode"] != 0).then_some((container, end))
            });
        if let Some((container, end)) = crashed {
            let (name, reason) = (text(&container["name"]), text(&end["reason"]));
            let message =
                format!("{name} exited with code {} (restarts: {})", end["exitCode"], container["restartCount"]);
            let crash = Crash { container: name, is_previous: container["state"].get("terminated").is_none() };
            return trouble(if reason == "OOMKilled" { &reason } else { "Crash" }, message, Some(crash));
        }
        let problem = pod.problem.as_ref()?;
        trouble(&problem.reason, problem.message.clone(), None)
    }
}
