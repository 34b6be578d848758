//! The configuration file that a cluster's pods mount.

use std::fmt::Write;

use drey_api::config::{Config, FileFormat, is_operator_key};
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::{Problem, Problems};

use crate::Program;
use crate::syntax::quoted;

/// They describe the machine that deploys, and would be wrong in a pod.
pub(super) const CLIENT_ONLY: [&str; 6] = [
    "kubernetes.config.file",
    "$internal.deployment.config-dir",
    "rest.bind-address",
    "jobmanager.bind-host",
    "taskmanager.bind-host",
    "taskmanager.host",
];

/// `flink-conf.yaml` has no way to escape these.
const ENDS_A_LINE: [char; 3] = ['#', '\n', '\r'];

fn entries(config: &Config) -> impl Iterator<Item = (&str, &str)> {
    config.iter().filter(|(key, _)| !is_operator_key(key) && !CLIENT_ONLY.contains(key))
}

pub(super) fn write(config: &Config, format: FileFormat) -> String {
    let mut file = String::new();
    for (key, value) in entries(config) {
        let written = match format {
            // Flat keys, unlike nested ones, may be prefixes of each other.
            FileFormat::Yaml => writeln!(file, "{}: {}", quoted(key), quoted(value)),
            FileFormat::Lines => match trim(value).split(ENDS_A_LINE).next() {
                Some(value) if !value.is_empty() && is_line_key(key) => {
                    writeln!(file, "{key}: {value}")
                }
                _ => Ok(()),
            },
        };
        written.expect("a String takes any write");
    }
    file
}

/// Java's idea of white space, which Flink drops from both ends of a key and of a value.
fn trim(text: &str) -> &str {
    text.trim_matches(|c| c <= ' ')
}

fn is_line_key(key: &str) -> bool {
    !key.is_empty() && trim(key) == key && !key.contains(ENDS_A_LINE) && !key.contains(": ")
}

fn is_cut_off(value: &str) -> bool {
    trim(value).contains(ENDS_A_LINE)
}

/// Whether the value reaches its pod through an object that Drey makes, so that nothing reads it
/// from the file.
fn bypasses_the_file(key: &str, mode: Mode) -> bool {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    starts(&["kubernetes.jobmanager.", "containerized.master.env."])
        || starts(&["kubernetes.rest-service.annotations", "kubernetes.internal-service.annotations"])
        || mode == Mode::Standalone
            && starts(&["kubernetes.taskmanager.", "containerized.taskmanager.env.", "$internal.application."])
}

pub(super) fn check(config: &Config, spec: &DeploymentSpec, format: FileFormat, problems: &mut Problems) {
    const CAUSE: &str = "it has a `#` or a line break, at which Flink 1.x would cut it off";
    const FIX: &str = "pass that text in a file or an environment variable";
    if format == FileFormat::Yaml {
        return;
    }
    let job = spec.job.as_ref();
    for (key, value) in entries(config).filter(|(key, _)| !bypasses_the_file(key, spec.mode())) {
        if !is_line_key(key) {
            let fix = "remove any `#`, `: `, line break and outer white space from it";
            problems.push(Problem::in_config(&key.escape_debug().to_string(), "Flink 1.x would misread the key", fix));
        } else if is_cut_off(value) {
            let has_jar = job.is_some_and(|job| Program::of(job).jar.is_some());
            problems.push(match key {
                "$internal.application.program-args" if !value.contains('#') => {
                    Problem::new("spec.job.args", CAUSE, format!("fold it with `>-` in place of `>` or `|`, or {FIX}"))
                }
                "$internal.application.program-args" => Problem::new("spec.job.args", CAUSE, FIX),
                "$internal.application.main" => Problem::new("spec.job.entryClass", CAUSE, "name only the class"),
                "pipeline.jars" if has_jar => Problem::new("spec.job.jarURI", CAUSE, "percent-encode it"),
                _ if spec.image.as_deref() == Some(value) => Problem::new("spec.image", CAUSE, "name only the image"),
                _ => Problem::in_config(key, CAUSE, FIX),
            });
        }
    }
    // It goes into the file at a launch.
    if spec.mode() == Mode::Native && job.and_then(|job| job.initial_savepoint()).is_some_and(is_cut_off) {
        problems.add("spec.job.initialSavepointPath", CAUSE, "move the savepoint to a path without one");
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_value_can_add_a_key_to_the_line_format() {
        let config = Config::from_iter([("a", "1\nb: 2"), ("c\nd", "3"), ("e", "4\n"), ("e ", "5"), ("drey.x", "5")]);
        assert_eq!(write(&config, FileFormat::Lines), "a: 1\ne: 4\n");
        let mut problems = Problems::default();
        check(&config, &DeploymentSpec::default(), FileFormat::Lines, &mut problems);
        let fields: Vec<_> = problems.into_iter().map(|problem| problem.field).collect();
        assert_eq!(
            fields,
            ["spec.flinkConfiguration[a]", "spec.flinkConfiguration[c\\nd]", "spec.flinkConfiguration[e ]"]
        );
    }

    #[test]
    fn any_text_survives_the_yaml_format() {
        let config = Config::from_iter([("a", "no"), ("a.b", "x: \"y\" #\n\\ é 🐿"), ("c", "007")]);
        let file = write(&config, FileFormat::Yaml);
        assert_eq!(FileFormat::Yaml.parse(&file).unwrap().config, config);
    }
}
