//! Keeps a spec's secrets out of errors, Events and logs. Flink and the API server both echo the
//! text that they were given.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Bound;

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, FlinkSpec, JobSpec};
use drey_flink::sql::Script;
use drey_flink::{Program, secrets};

use crate::AnyResource;

/// What stands in place of a secret.
pub const MASK: &str = "******";
/// A longer secret is looked for in pieces, which bounds the work at each place in a text.
const PIECE_BYTES: usize = 128;
/// The rest of a longer text is left out. No message shows this much.
const MAX_TEXT_BYTES: usize = 256 << 10;
const SENSITIVE_WORDS: [&str; 14] = [
    "password",
    "passwd",
    "secret",
    "token",
    "credential",
    "apikey",
    "accesskey",
    "accountkey",
    "privatekey",
    "servicekey",
    "authparams",
    "authorization",
    "jaasconfig",
    "httpheader",
];
/// Keys whose values only name a secret, and have to show in errors about it.
const NAMES_ONLY: [&str; 3] =
    ["kubernetes.secrets", "kubernetes.env.secretKeyRef", "kubernetes.container.image.pull-secrets"];

const SHORTEST_SECRET: usize = 4;
const CONTAINER_LISTS: [&str; 2] = ["initContainers", "containers"];

#[derive(Debug, Default)]
pub struct Redactor {
    secrets: BTreeSet<String>,
    /// A spec, its record and its options mostly repeat each other.
    learnt: Vec<Config>,
}

impl Redactor {
    /// Knows the secrets of a run's `spec`, and of the `config` that it was launched with.
    pub(crate) fn of_run(config: &Config, spec: &impl FlinkSpec) -> Self {
        let mut redactor = Self::default();
        redactor.learn(config, &[]);
        redactor.learn_spec(spec);
        redactor
    }

    pub fn learn_resource(&mut self, resource: &AnyResource) {
        self.learn_parts(&resource.own_config(), resource.job_spec(), resource.cluster_spec());
    }

    pub fn learn_spec(&mut self, spec: &impl FlinkSpec) {
        self.learn_parts(&spec.flink_configuration().flatten(), spec.job(), spec.cluster());
    }

    fn learn_parts(&mut self, config: &Config, job: Option<&JobSpec>, cluster: Option<&DeploymentSpec>) {
        for variable in cluster.into_iter().flat_map(variables) {
            self.learn_setting(variable.name, variable.value);
        }
        let pods =
            cluster.into_iter().flat_map(DeploymentSpec::pod_templates).filter_map(|(_, it)| it.fields().get("spec"));
        let containers = pods.flat_map(|pod| CONTAINER_LISTS.map(|list| pod[list].as_array())).flatten().flatten();
        for container in containers {
            let words = ["command", "args"].map(|list| container[list].as_array()).into_iter().flatten().flatten();
            self.learn_arguments(&words.filter_map(|word| word.as_str()).collect::<Vec<_>>());
        }
        if let Some(uri) = job.and_then(|job| job.jar_uri.as_deref()) {
            self.learn_setting("", uri);
            // A query may be a signature, whatever its parts are called.
            self.add("token", uri.split_once('?').map_or("", |(_, query)| query));
        }
        let script = job.and_then(|job| Program::of(job).script()).map(Script::parse).unwrap_or_default();
        for (key, value) in script.statements.iter().flat_map(|statement| &statement.options) {
            self.learn_setting(key, value);
            self.learn_setting(key, &value.replace('\'', "''"));
        }
        self.learn(config, job.map_or(&[], |job| &job.args));
    }

    pub fn learn(&mut self, config: &Config, args: &[String]) {
        let is_known = |key, value| self.learnt.iter().any(|earlier| earlier.raw(key) == Some(value));
        let is_name = |key: &str| NAMES_ONLY.iter().any(|name| key.starts_with(name));
        let new: Vec<_> = config.iter().filter(|(key, value)| !is_known(key, value) && !is_name(key)).collect();
        for (key, value) in new {
            self.learn_setting(key, value);
        }
        self.learnt.push(config.clone());
        self.learn_arguments(args);
    }

    fn learn_arguments(&mut self, args: &[impl AsRef<str>]) {
        for (index, arg) in args.iter().enumerate() {
            let flag = index.checked_sub(1).map(|before| args[before].as_ref()).filter(|flag| flag.starts_with('-'));
            self.learn_setting(flag.filter(|flag| !flag.contains('=')).unwrap_or_default(), arg.as_ref());
        }
    }

    fn learn_setting(&mut self, name: &str, value: &str) {
        self.add(name, value);
        // Secrets inside a value: `a?password=x&b`, `-Dtoken=x`, and `//user:x@host`.
        for (name, value) in value.split(['&', ';', ' ', '?']).filter_map(|part| part.split_once('=')) {
            self.add(name, value.trim_matches(['"', '\'']));
        }
        let authority = value.split_once("://").and_then(|(_, rest)| rest.split('/').next());
        if let Some((_, password)) = authority.and_then(|text| text.rsplit_once('@')?.0.split_once(':')) {
            self.add("password", password);
        }
    }

    /// Masking a very short or common value would garble every message and hide nothing.
    fn add(&mut self, name: &str, value: &str) {
        if value.len() < SHORTEST_SECRET
            || ["true", "false"].contains(&value)
            || !is_sensitive(name)
            || secrets::is_reference(value)
        {
            return;
        }
        let mut rest = value;
        while rest.len() > PIECE_BYTES {
            let (piece, after) = rest.split_at(rest.floor_char_boundary(PIECE_BYTES));
            self.secrets.insert(piece.into());
            rest = after;
        }
        // The last piece overlaps the one before it, since a short one would match harmless text.
        self.secrets.insert(value[value.floor_char_boundary(value.len().saturating_sub(PIECE_BYTES))..].into());
    }

    /// Masks in one pass over `text`. Secrets that touch or overlap get one mask.
    pub fn clean<'a>(&self, text: &'a str) -> Cow<'a, str> {
        if self.secrets.is_empty() {
            return text.into();
        }
        let end = text.floor_char_boundary(MAX_TEXT_BYTES);
        // All of `text` before `done` has been copied or masked.
        let (mut cleaned, mut done) = (String::new(), 0);
        for (start, _) in text[..end].char_indices() {
            let Some(length) = self.longest_secret_at(&text[start..]) else { continue };
            if start > done || cleaned.is_empty() {
                cleaned.extend([&text[done..start], MASK]);
            }
            done = done.max(start + length);
        }
        if cleaned.is_empty() { text[..end].into() } else { (cleaned + &text[done.min(end)..end]).into() }
    }

    /// An option's value. Under a sensitive key, a value that is too short to mask in a text is masked too.
    pub fn clean_setting<'a>(&self, key: &str, value: &'a str) -> Cow<'a, str> {
        if value.len() < SHORTEST_SECRET && is_sensitive(key) { MASK.into() } else { self.clean(value) }
    }

    /// The length of the longest secret that `text` starts with.
    fn longest_secret_at(&self, mut text: &str) -> Option<usize> {
        loop {
            let nearest = self.secrets.range::<str, _>((Bound::Unbounded, Bound::Included(text))).next_back()?;
            if text.starts_with(nearest) {
                return Some(nearest.len());
            }
            // Any secret that `text` starts with sorts before `nearest`, and so is a prefix of both.
            let shared = nearest.bytes().zip(text.bytes()).take_while(|(a, b)| a == b).count();
            text = &text[..text.floor_char_boundary(shared)];
        }
    }
}

/// An environment variable whose value is written in a pod template.
pub struct Variable<'a> {
    /// Its path, from `spec` on.
    pub field: String,
    pub name: &'a str,
    pub value: &'a str,
}

pub fn variables(spec: &DeploymentSpec) -> Vec<Variable<'_>> {
    let mut found = Vec::new();
    for (owner, template) in spec.pod_templates() {
        let Some(pod) = template.fields().get("spec") else { continue };
        for list in CONTAINER_LISTS {
            for (container, fields) in pod[list].as_array().into_iter().flatten().enumerate() {
                for (index, variable) in fields["env"].as_array().into_iter().flatten().enumerate() {
                    let field = format!("{owner}.podTemplate.spec.{list}[{container}].env[{index}]");
                    let written = variable["name"].as_str().zip(variable["value"].as_str());
                    found.extend(written.map(|(name, value)| Variable { field, name, value }));
                }
            }
        }
    }
    found
}

fn is_sensitive(name: &str) -> bool {
    let letters: String = name.chars().filter(char::is_ascii_alphabetic).map(|c| c.to_ascii_lowercase()).collect();
    SENSITIVE_WORDS.iter().any(|word| letters.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_in_options_and_arguments_are_masked() {
        let config = Config::from_iter([
            ("s3.access.key", "AKIA1"),
            ("db.url", "postgres://app:hunter1@db/x?password=hunter2&ssl=true"),
            ("kubernetes.secrets", "mine:/mnt"),
        ]);
        let args = ["--db-password", "hunter3", "--token=hunter4", "orders"].map(String::from);
        let mut redactor = Redactor::default();
        redactor.learn(&config, &args);
        assert_eq!(
            redactor.clean("AKIA1 hunter1 hunter2 hunter3 hunter4 orders mine:/mnt"),
            "****** ****** ****** ****** ****** orders mine:/mnt"
        );
    }

    fn knowing(secrets: &[&str]) -> Redactor {
        let options = secrets.iter().enumerate().map(|(index, secret)| (format!("db{index}.password"), secret));
        let mut redactor = Redactor::default();
        redactor.learn(&options.collect(), &[]);
        redactor
    }

    #[test]
    fn a_mask_is_not_masked_again() {
        assert_eq!(knowing(&["****"; 60]).clean("`drey.****` is not an option"), "`drey.******` is not an option");
    }

    #[test]
    fn no_part_of_overlapping_or_long_secrets_shows() {
        assert_eq!(knowing(&["abcd", "cdef", "abcdx", "abcdeg"]).clean("abcdef abcdx abc"), "****** ****** abc");
        let long = format!("{}end", "sécret".repeat(100));
        assert_eq!(knowing(&[&long]).clean(&format!("<{long}> end")), "<******> end");
    }

    #[test]
    fn a_secret_at_the_cut_of_a_long_text_is_masked() {
        let start = "x".repeat(MAX_TEXT_BYTES - 3);
        assert!(knowing(&["hunter2"]).clean(&format!("{start}hunter2 hunter2")) == start + MASK);
    }

    #[test]
    fn secrets_in_pod_templates_and_the_jars_address_are_masked() {
        let env =
            serde_json::json!([{"name": "DB_PASSWORD", "value": "hunter1"}, {"name": "TOPIC", "value": "orders"}]);
        let spec = serde_json::json!({
            "job": {"jarURI": "https://app:hunter2@host/a.jar?sig=hunter3"},
            "taskManager": {"podTemplate": {"spec": {"containers": [{"env": env}]}}},
        });
        let mut redactor = Redactor::default();
        redactor.learn_spec(&serde_json::from_value::<DeploymentSpec>(spec).unwrap());
        assert_eq!(redactor.clean("hunter1 hunter2 ?sig=hunter3 orders"), "****** ****** ?****** orders");
    }
}
