//! Where Drey's objects differ from the Java operator's on purpose. `docs/objects.md` tells users.

use drey_core::facts::LAUNCH_ANNOTATION;

use crate::data::text;
use crate::difference::{Difference, Rule};

pub(super) const RULES: &[Rule] = &[
    Rule {
        name: "created paused",
        reason: "a Deployment gets pods only once its ConfigMaps exist and the status records the launch",
        covers: |found| found.path.starts_with("/Deployment ") && found.is_at("/spec/paused") && found.drey == true,
    },
    Rule {
        name: "launch annotation",
        reason: "it tells a restarted operator which launch a paused Deployment belongs to",
        covers: |found| {
            let is_the_only_one = found.drey.as_object().is_some_and(|all| all.keys().eq([LAUNCH_ANNOTATION]));
            found.java.is_null()
                && !found.path.contains("/template/")
                && (found.is_at(LAUNCH_ANNOTATION) || is_the_only_one)
        },
    },
    Rule {
        name: "flat config.yaml",
        reason: "flat keys may be prefixes of each other, which the Java operator has to refuse",
        covers: |found| found.is_at("/config.yaml/nested") && found.drey == false,
    },
    Rule {
        name: "built-in log file",
        reason: "the mount hides the image's, and the chart's file is not among the recordings",
        covers: |found| {
            found.is_at("/log4j-console.properties")
                && text(&found.java).starts_with("(left out")
                && text(&found.drey).starts_with("# Drey's default")
        },
    },
    Rule {
        name: "no temporary paths",
        reason: "they name files in the Java operator's pod, and nothing in a cluster opens them",
        covers: |found| {
            option(found).starts_with("kubernetes.pod-template-file.")
                && text(&found.java).starts_with("/tmp/flink_op_generated_")
                && found.drey.is_null()
        },
    },
    Rule {
        name: "derived job result store",
        reason: "its last segment is the launch's id and not a random one, so that a launch can be repeated",
        covers: |found| {
            let [java, drey] = [&found.java, &found.drey].map(|path| Some(text(path).rsplit_once('/')?.0));
            option(found) == "job-result-store.storage-path" && java.is_some() && java == drey
        },
    },
    Rule {
        name: "wait for early TaskManagers",
        reason: "Flink would otherwise ask for new pods while those that Drey has made are booting",
        covers: |found| {
            option(found) == "resourcemanager.previous-worker.recovery.timeout"
                && found.java.is_null()
                && text(&found.drey) == "30 s"
        },
    },
    Rule {
        name: "own address by -D",
        reason: "the Java operator's main branch does the same; `--host` is what its release 1.15.0 passed",
        covers: |found| {
            let pair = (text(&found.java), text(&found.drey));
            found.path.contains("/args/")
                && matches!(
                    pair,
                    ("--host", "-D") | ("$(_POD_IP_ADDRESS)", "jobmanager.rpc.address=$(_POD_IP_ADDRESS)")
                )
        },
    },
    Rule {
        name: "no kind in the pod template file",
        reason: "Flink reads the file as a pod without it, as it does for every spec that has none",
        covers: |found| {
            found.is_at("/taskmanager-pod-template.yaml/kind") && found.java == "Pod" && found.drey.is_null()
        },
    },
    Rule {
        name: "last log lines",
        reason: "Flink deletes a TaskManager's pod when it fails, and only its status then has the end of its log",
        covers: |found| {
            let is_of_own_template = |it: &serde_json::Value| text(&it["name"]) == "pod-template-volume";
            found.java.is_null()
                && (found.is_at("/terminationMessagePolicy") && found.drey == "FallbackToLogsOnError"
                    || found.drey["terminationMessagePolicy"] == "FallbackToLogsOnError"
                    || found.path.starts_with("/ConfigMap pod-template-") && found.drey["kind"] == "ConfigMap"
                    || is_of_own_template(&found.drey))
        },
    },
    Rule {
        name: "no empty autoscaler state",
        reason: "the Java operator makes this ConfigMap even for a job whose autoscaler is off",
        covers: |found| {
            let is_whole = found.java["kind"] == "ConfigMap" && found.drey.is_null();
            is_whole && found.path.starts_with("/ConfigMap autoscaler-") && found.java["data"].is_null()
        },
    },
];

/// The key, for a difference in Flink's configuration file.
fn option(found: &Difference) -> &str {
    found.path.split_once(".yaml/options/").map_or("", |(_, key)| key)
}
