//! How a pod gets the values of `${secret:NAME/KEY}`. The kubelet mounts them, and the helper fills them in, so
//! the operator never reads one.
//!
//! | In | Filled in by `helper/src/drey/` |
//! | --- | --- |
//! | An option | `ConfigFiller.java`, an init container that copies the configuration to a volume in memory |
//! | A job's argument | `Launcher.java`, which then calls the job's `main` |
//! | A script | `SqlSession.java` |

use std::collections::{BTreeMap, BTreeSet};

use drey_api::config::{Config, FileFormat, is_operator_key};
use drey_api::spec::JobSpec;
use drey_api::{FlinkVersion, Problem, Problems};
use serde_json::{Value, json};

use super::mounts::Mount;
use super::sql::SqlJob;
use super::{Blueprint, helper, template};
use crate::object::{append, items, object};
use crate::secrets::{SecretKey, has_malformed_reference, is_shown, needs_filling, references};
use crate::{Language, Program, Role, keys};

/// The init container.
pub const SECRETS_CONTAINER: &str = "drey-secrets";
const FILLED_CONF_DIR: &str = "/opt/drey/conf";
const MAX_KEYS: usize = 100;

/// What a cluster's spec refers to.
#[derive(Clone, Debug, Default)]
pub(super) struct Secrets {
    pub(super) needed: BTreeSet<SecretKey>,
    /// Those that are mounted if they exist.
    pub(super) wanted: BTreeSet<SecretKey>,
    in_options: bool,
    pub(super) in_arguments: bool,
}

impl Secrets {
    pub(super) fn of(config: &Config, job: Option<&JobSpec>, sql: Option<&SqlJob>, problems: &mut Problems) -> Self {
        let options: Vec<_> = config.iter().filter(|(_, value)| needs_filling(value)).collect();
        problems.extend(options.iter().filter_map(|(key, _)| refusal_of_option(key, config)));
        let program = job.map(Program::of).filter(|_| sql.is_none());
        let arguments: Vec<_> = program.iter().flat_map(|it| it.args).filter(|it| needs_filling(it)).collect();
        problems.extend(program.filter(|_| !arguments.is_empty()).and_then(refusal_of_arguments));

        let texts = (options.iter().map(|(_, value)| *value))
            .chain(arguments.iter().map(|it| it.as_str()))
            .chain(sql.into_iter().flat_map(SqlJob::texts));
        let needed: BTreeSet<_> = texts.flat_map(references).take(MAX_KEYS * MAX_KEYS).collect();
        if needed.len() > MAX_KEYS {
            problems.add(
                "spec",
                format!("it refers to more than {MAX_KEYS} keys of Secrets"),
                "mount the rest as files",
            );
        }
        Self { needed, wanted: BTreeSet::new(), in_options: !options.is_empty(), in_arguments: !arguments.is_empty() }
    }

    /// `flink-conf.yaml` cannot hold every value. Flink reads `config.yaml` too from 1.19 on.
    pub(super) fn file_format(&self, version: FlinkVersion) -> FileFormat {
        if self.in_options && version >= FlinkVersion::V1_19 { FileFormat::Yaml } else { FileFormat::of(version) }
    }

    pub(super) fn is_used(&self) -> bool {
        self.in_options || self.in_arguments || !self.needed.is_empty()
    }

    /// The job as Flink gets it, if its arguments have secrets.
    pub(super) fn launcher_of(job: &JobSpec) -> JobSpec {
        let args = job.entry_class.iter().chain(&job.args).cloned().collect();
        JobSpec { entry_class: Some("drey.Launcher".into()), args, ..job.clone() }
    }

    pub(super) fn are_needed_by(&self, role: Role) -> bool {
        self.in_options || role == Role::JobManager && !self.needed.is_empty()
    }

    /// A missing key is no fault here, so that the init container can name it.
    fn mount(&self) -> Mount {
        let mut by_secret = BTreeMap::<_, Vec<_>>::new();
        for it in self.needed.union(&self.wanted) {
            by_secret.entry(&it.secret).or_default().push(json!({"key": it.key, "path": it.to_string()}));
        }
        let source = |(name, items)| json!({"secret": {"name": name, "items": items, "optional": true}});
        let sources: Vec<_> = by_secret.into_iter().map(source).collect();
        Mount::new("drey-secrets-volume", "/opt/drey/secrets", json!({"projected": {"sources": sources}}))
    }
}

fn refusal_of_option(key: &str, config: &Config) -> Option<Problem> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| key.starts_with(prefix));
    let is_of_rest_tls =
        starts(&["security.ssl."]) && !starts(&["security.ssl.internal."]) && config.get(&keys::REST_TLS);
    let (cause, fix) = if starts(&["containerized.", "env."]) {
        (
            "its secret would be in a pod's definition or on a command line",
            "give the pods a variable with `kubernetes.env.secretKeyRef`",
        )
    } else if is_of_rest_tls
        || is_operator_key(key)
        || starts(&["kubernetes.", "high-availability.", "recovery.", "$internal."])
        || keys::FLINK_OPTIONS.iter().any(|option| option.keys.contains(&key))
    {
        (
            "Drey reads this option itself, and secrets are filled in only inside the pods",
            "write the value, or have the administrator set it in the operator's options",
        )
    } else {
        return None;
    };
    Some(Problem::in_config(key, cause, fix))
}

fn refusal_of_arguments(program: Program<'_>) -> Option<Problem> {
    Some(match (program.language, program.entry_class) {
        (Language::Java, Some(_)) => return None,
        (Language::Java, None) => Problem::new(
            "spec.job.entryClass",
            "a job with a secret in its arguments needs it",
            "set it to the `Main-Class` of the jar",
        ),
        (Language::Python, _) => Problem::new(
            "spec.job.args",
            "Flink would put their secret on Python's command line",
            "give the pods a variable with `kubernetes.env.secretKeyRef`",
        ),
        (Language::Sql, _) => Problem::new("spec.job.args", "a secret works only in the script", "use `--script`"),
    })
}

impl Blueprint<'_> {
    /// What the pods mount for secrets and for a script. The ConfigMap with the helper is named after `stem`.
    pub(super) fn own_mounts(&self, stem: &str) -> Vec<Mount> {
        if !self.needs_helper() {
            return Vec::new();
        }
        let mut mounts = vec![self.helper_mount(stem), self.secrets.mount()];
        if self.secrets.are_needed_by(Role::JobManager) {
            mounts.push(Mount::new("drey-conf-volume", FILLED_CONF_DIR, json!({"emptyDir": {"medium": "Memory"}})));
        }
        let for_role = |mount: Mount| if self.secrets.in_options { mount } else { mount.for_job_manager() };
        mounts.into_iter().map(for_role).collect()
    }

    /// Adds the init container to a pod whose Flink container has [`Self::own_mounts`].
    pub(super) fn fill_in_secrets(&self, pod: &mut Value, role: Role) {
        const SHARED: [&str; 4] = ["env", "envFrom", "securityContext", "volumeMounts"];
        if !self.secrets.are_needed_by(role) {
            return;
        }
        let (main, conf_dir) = (template::main_container(pod), self.config.get(&keys::CONF_DIR));
        let shared = SHARED.iter().filter_map(|field| Some((*field, main.get(field)?.clone())));
        let mut filler: Value = shared.chain([("name", SECRETS_CONTAINER.into())]).collect();
        // Flink adds this volume to the TaskManagers that it makes.
        if !items(&mut filler, "volumeMounts").iter().any(|mount| mount["mountPath"] == conf_dir) {
            append(&mut filler, "volumeMounts", [json!({"name": "flink-config-volume", "mountPath": conf_dir})]);
        }
        for field in ["image", "imagePullPolicy"] {
            filler[field] = main[field].clone();
        }
        self.set_image(&mut filler, role);
        self.set_resources(&mut filler, role, &self.config);
        let java = r#"exec "${JAVA_HOME:+$JAVA_HOME/bin/}java" -Xmx64m -XX:TieredStopAtLevel=1 -cp "$0" "$@""#;
        let command =
            ["bash", "-c", java, &helper::path(&self.config), "drey.ConfigFiller", &conf_dir, FILLED_CONF_DIR];
        filler["command"] = json!(command);
        filler["args"] = self.secrets.needed.iter().map(ToString::to_string).collect();
        if self.secrets.in_options {
            append(main, "env", [json!({"name": "FLINK_CONF_DIR", "value": FILLED_CONF_DIR})]);
        }
        append(object(pod, "spec"), "initContainers", [filler]);
    }

    pub(super) fn secret_warnings(&self) -> Vec<Problem> {
        const MALFORMED: (&str, &str) =
            ("it has `${secret:` and no reference, so the job gets this very text", "write `${secret:NAME/KEY}`");
        let own = self.spec.flink_configuration.flatten();
        let shown = own.iter().filter(|(key, value)| is_shown(key, value) && self.config.raw(key).is_some());
        let shown = shown.map(|(key, _)| {
            let cause = "Flink hides options only by their names, so it logs this secret and shows it in its web UI";
            Problem::in_config(key, cause, "use a variable from `kubernetes.env.secretKeyRef`, if its reader takes one")
        });
        let in_options = own.iter().filter(|(_, value)| has_malformed_reference(value));
        let arguments = self.spec.job.iter().flat_map(|job| job.args.iter().enumerate());
        let in_arguments = arguments.filter(|(_, argument)| has_malformed_reference(argument));
        shown
            .chain(in_options.map(|(key, _)| Problem::in_config(key, MALFORMED.0, MALFORMED.1)))
            .chain(
                in_arguments
                    .map(|(index, _)| Problem::new(format!("spec.job.args[{index}]"), MALFORMED.0, MALFORMED.1)),
            )
            .collect()
    }
}
