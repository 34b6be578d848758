//! What the commands that need no cluster print, in the order in which a terminal shows it.
#![cfg(test)]

use std::fs::{self, File};
use std::process::Command;

const JOB: &str = "\
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: orders}
spec:
  image: flink:1.20
  flinkVersion: v1_20
  serviceAccount: flink
  jobManager: {resource: {memory: 1g, cpu: 1}}
  taskManager: {resource: {memory: 2g, cpu: 1}}
  job: {jarURI: 'local:///job.jar', parallelism: 1}
";

/// Both streams of `drey COMMAND -f job.yaml`. `options` is the operator's `flink-conf.yaml`.
fn run(command: &str, manifest: &str, options: Option<&str>) -> String {
    let directory = tempfile::tempdir().unwrap();
    let path = |name: &str| directory.path().join(name);
    fs::write(path("job.yaml"), manifest).unwrap();
    let screen = File::create(path("screen")).unwrap();
    let mut drey = Command::new(env!("CARGO_BIN_EXE_drey"));
    drey.args([command, "-f", "job.yaml"]).current_dir(directory.path()).env_remove("DREY_OPERATOR_CONFIG");
    if let Some(options) = options {
        fs::write(path("flink-conf.yaml"), options).unwrap();
        drey.args(["--operator-config", "."]);
    }
    drey.stdout(screen.try_clone().unwrap()).stderr(screen).status().unwrap();
    fs::read_to_string(path("screen")).unwrap()
}

#[test]
fn a_bad_option_of_the_operator_is_named_once() {
    let key = "kubernetes.operator.job.upgrade.ignore-pending-savepoint";
    let screen = run("check", JOB, Some(&format!("{key}: \"true\"\n")));
    assert_eq!(screen.matches(key).count(), 1, "{screen}");
}

#[test]
fn the_note_on_built_in_defaults_comes_last() {
    for (manifest, expected) in [(JOB.to_owned(), "Deployment"), (JOB.replace("1g", "much"), "error:")] {
        let screen = run("render", &manifest, None);
        let (before, note) = screen.trim_end().rsplit_once('\n').expect(&screen);
        assert!(before.contains(expected) && note.contains("built-in defaults"), "{screen}");
    }
}

#[test]
fn check_names_what_is_overridden_and_what_differs_from_the_java_operator() {
    let manifest = JOB.replace("taskManager: {", "taskManager: {replicas: 3, ")
        + "  flinkConfiguration: {execution.state-recovery.path: /a}\n";
    let screen = run("check", &manifest, None);
    for part in ["`spec.taskManager.replicas` overrides it", "under the Java operator"] {
        assert!(screen.contains(part), "{part}: {screen}");
    }
}
