//! What is wrong with a cluster's pods, down to the exception in a crashed container's log.

use drey_api::Time;
use drey_core::facts::Pod;
use serde::Serialize;
use serde_json::Value;

const LINES_SHOWN: usize = 3;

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

/// The root cause of the last Java exception, or else the end of the log.
pub fn telling_lines(log: &str) -> Vec<String> {
    let is_exception = |line: &&str| {
        let line = line.strip_prefix("Caused by: ").unwrap_or(line);
        let class = line.split(':').next().unwrap_or_default();
        class.contains('.')
            && !class.contains(char::is_whitespace)
            && (class.ends_with("Exception") || class.ends_with("Error"))
    };
    let lines: Vec<_> = log.lines().filter(|line| !line.trim().is_empty()).collect();
    match lines.iter().copied().rfind(is_exception) {
        Some(root) => vec![root.trim_start_matches("Caused by: ").into()],
        None => lines[lines.len().saturating_sub(LINES_SHOWN)..].iter().map(|line| (*line).into()).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_told_by_its_root_cause_or_its_end() {
        let java = "INFO start\norg.x.OuterException: a\n\tat b\nCaused by: java.io.IOException: no jar\n\t... 3 more\nINFO bye";
        assert_eq!(telling_lines(java), ["java.io.IOException: no jar"]);
        assert_eq!(telling_lines("a\nb\n\nc\nd\n"), ["b", "c", "d"]);
    }
}
