//! The volumes of Flink's container, and the ConfigMaps and Secrets behind them.

use base64::prelude::{BASE64_STANDARD, Engine};
use drey_api::config::{Config, OperatorFiles, Opt, StringMap};
use drey_api::spec::{DeploymentSpec, Mode};
use drey_api::{Problem, Problems, options, yaml};
use serde_json::{Value, json};

use super::{Blueprint, config_file};
use crate::names::LOG_FILES;
use crate::{Object, ObjectKind, Role, keys};

/// Options whose value is a path on the operator's side.
pub const FILE_OPTIONS: [Opt<Option<String>>; 4] =
    [keys::KEYTAB, keys::KRB5_CONF, keys::JM_TEMPLATE_FILE, keys::TM_TEMPLATE_FILE];

pub(super) const HADOOP_DIR: &str = "/opt/hadoop/conf";
const KEYTAB_DIR: &str = "/opt/kerberos/kerberos-keytab";
const TEMPLATE_STEM: &str = "pod-template";
const TEMPLATE_FILE: &str = "taskmanager-pod-template.yaml";
const DEFAULT_LOG_FILE: (&str, &str) = ("log4j-console.properties", include_str!("log4j-console.properties"));

pub(super) struct Mount {
    pub(super) volume: Value,
    pub(super) in_container: Value,
    /// What Drey creates for the volume.
    pub(super) source: Option<Object>,
    /// `None` for a mount of both roles.
    pub(super) only_for: Option<Role>,
}

impl Mount {
    pub(super) fn new(name: &str, path: &str, mut volume: Value) -> Self {
        volume["name"] = name.into();
        Self { volume, in_container: json!({"name": name, "mountPath": path}), source: None, only_for: None }
    }

    pub(super) fn is_for(&self, role: Role) -> bool {
        self.only_for.is_none_or(|only| only == role)
    }

    pub(super) fn for_job_manager(self) -> Self {
        Self { only_for: Some(Role::JobManager), ..self }
    }
}

impl Blueprint<'_> {
    /// In the order of Flink's own client. `config` becomes the cluster's file.
    pub(super) fn mounts(&self, config: &Config) -> Vec<Mount> {
        let mut config = config.clone();
        let artifacts = Mount::new("user-artifacts-volume", &config.get(&keys::ARTIFACTS_DIR), json!({"emptyDir": {}}));
        let mut mounts = vec![artifacts.for_job_manager()];
        mounts.extend(config.get(&keys::SECRET_MOUNTS).iter().map(|(secret, path)| {
            Mount::new(&format!("{secret}-volume"), path, json!({"secret": {"secretName": secret}}))
        }));
        if self.mode() == Mode::Standalone || config.get(&keys::HADOOP_MOUNT) {
            mounts.extend(self.hadoop_mount(&config));
        }
        if wants_kerberos(&config, self.mode()) {
            mounts.extend(self.keytab_mount(&mut config));
            mounts.extend(self.krb5_mount(&config));
        }
        mounts.push(self.config_mount(&config));
        if self.mode() == Mode::Native {
            mounts.push(self.template_mount());
        }
        mounts.extend(self.own_mounts(self.name).into_iter().chain(self.script_mount()));
        mounts
    }

    /// The template from which Flink makes its TaskManagers' pods.
    fn template_mount(&self) -> Mount {
        let mut pod = self.full_template(Role::TaskManager);
        // Those pods may outlive the files of a warm launch, so they mount the cluster's.
        let cluster = self.config.get(&keys::CLUSTER_ID).unwrap_or_default();
        for mount in self.own_mounts(&cluster).iter().filter(|mount| mount.is_for(Role::TaskManager)) {
            mount.attach(&mut pod);
        }
        self.fill_in_secrets(&mut pod, Role::TaskManager);
        let files = [(TEMPLATE_FILE.into(), yaml::to_string(&pod))];
        let mut mount = self.files_mount(TEMPLATE_STEM, "/opt/flink/pod-template", files.into()).for_job_manager();
        if self.can_do_without_template() {
            mount.volume["configMap"]["optional"] = true.into();
        }
        mount
    }

    /// Whether the cluster works without this one of its objects.
    pub fn can_do_without(&self, object: &Object) -> bool {
        let is_template = object.kind == ObjectKind::ConfigMap && object.name().starts_with(TEMPLATE_STEM);
        is_template && self.can_do_without_template()
    }

    fn can_do_without_template(&self) -> bool {
        self.template(Role::TaskManager).is_none() && !self.secrets.are_needed_by(Role::TaskManager)
    }

    /// The ConfigMap `<stem>-<cluster>` as the volume `<stem>-volume`. Flink relies on both names.
    pub(super) fn files_mount(&self, stem: &str, path: &str, files: Vec<(String, String)>) -> Mount {
        let name = format!("{stem}-{}", self.name);
        let items: Vec<_> = files.iter().map(|(file, _)| json!({"key": file, "path": file})).collect();
        let body = json!({"metadata": {"labels": self.labels()}, "data": StringMap::from_iter(files)});
        Mount {
            source: Some(Object::new(ObjectKind::ConfigMap, &name, body)),
            ..Mount::new(&format!("{stem}-volume"), path, json!({"configMap": {"name": name, "items": items}}))
        }
    }

    fn config_mount(&self, config: &Config) -> Mount {
        let built_in = StringMap::from([(DEFAULT_LOG_FILE.0.into(), DEFAULT_LOG_FILE.1.into())]);
        let operators = if self.files.log.is_empty() { &built_in } else { &self.files.log };
        let logs = self.spec.log_configuration.as_ref().unwrap_or(operators);
        let logs = LOG_FILES.iter().filter_map(|file| Some(((*file).into(), logs.get(*file)?.clone())));
        let files = logs.chain([(self.format.file_name().into(), config_file::write(config, self.format))]);
        self.files_mount("flink-config", &config.get(&keys::CONF_DIR), files.collect())
    }

    fn hadoop_mount(&self, config: &Config) -> Option<Mount> {
        if let Some(name) = config.get(&keys::HADOOP_CONFIG_MAP) {
            return Some(Mount::new("hadoop-config-volume", HADOOP_DIR, json!({"configMap": {"name": name}})));
        }
        let files: Vec<_> = self.files.hadoop.clone().into_iter().collect();
        (!files.is_empty()).then(|| self.files_mount("hadoop-config", HADOOP_DIR, files))
    }

    fn keytab_mount(&self, config: &mut Config) -> Option<Mount> {
        let (file, bytes) = allowed_file(&keys::KEYTAB, config, &self.files).ok()??;
        config.put(&keys::KEYTAB, format!("{KEYTAB_DIR}/{file}"));
        let name = format!("kerberos-keytab-{}", self.name);
        let body = json!({"metadata": {"labels": self.labels()}, "data": {file: BASE64_STANDARD.encode(bytes)}});
        Some(Mount {
            source: Some(Object::new(ObjectKind::Secret, &name, body)),
            ..Mount::new("kerberos-keytab-volume", KEYTAB_DIR, json!({"secret": {"secretName": name}}))
        })
    }

    fn krb5_mount(&self, config: &Config) -> Option<Mount> {
        let (file, bytes) = allowed_file(&keys::KRB5_CONF, config, &self.files).ok()??;
        let files = vec![(file.into(), String::from_utf8_lossy(bytes).into())];
        let mut mount = self.files_mount("kerberos-krb5conf", "/etc/krb5.conf", files);
        mount.volume["configMap"]["items"][0]["path"] = "krb5.conf".into();
        mount.in_container["subPath"] = "krb5.conf".into();
        Some(mount)
    }
}

fn wants_kerberos(config: &Config, mode: Mode) -> bool {
    mode == Mode::Standalone || config.get(&keys::KERBEROS_MOUNT)
}

/// The name and content of the file that `option` names, if the administrator allows it.
pub(super) fn allowed_file<'a>(
    option: &Opt<Option<String>>,
    config: &Config,
    files: &'a OperatorFiles,
) -> Result<Option<(&'a str, &'a [u8])>, Problem> {
    let Some(path) = config.get(option) else { return Ok(None) };
    let (path, bytes) = files.allowed.get_key_value(&path).ok_or_else(|| {
        Problem::in_config(
            option.key(),
            "it names a file on the operator's side that specs may not use",
            format!(
                "have the administrator add it to `{}`, or mount it in the pod template",
                options::ALLOWED_FILES.key()
            ),
        )
    })?;
    Ok(Some((path.rsplit('/').next().unwrap_or(path), bytes)))
}

pub(super) fn check(config: &Config, spec: &DeploymentSpec, files: &OperatorFiles, problems: &mut Problems) {
    for file in spec.log_configuration.iter().flatten().map(|(file, _)| file) {
        if !LOG_FILES.contains(&file.as_str()) {
            let fix = format!("use `{}` or `{}`", LOG_FILES[1], LOG_FILES[0]);
            problems.add(format!("spec.logConfiguration[{}]", file.escape_debug()), "Flink reads no such file", fix);
        }
    }
    let is_complete = |entry: &StringMap| ["env", "secret", "key"].iter().all(|part| entry.contains_key(*part));
    if !config.get(&keys::SECRET_VARIABLES).iter().all(is_complete) {
        let fix = "write each as `env:NAME,secret:name,key:key`";
        problems.push(Problem::in_config(keys::SECRET_VARIABLES.key(), "an entry is incomplete", fix));
    }
    if wants_kerberos(config, spec.mode()) {
        problems.check(allowed_file(&keys::KEYTAB, config, files));
        problems.check(allowed_file(&keys::KRB5_CONF, config, files));
        if config.get(&keys::KEYTAB).is_some() != config.get(&keys::PRINCIPAL).is_some() {
            let fix = format!("set both it and `{}`, or neither", keys::PRINCIPAL.key());
            problems.push(Problem::in_config(keys::KEYTAB.key(), "a keytab and a principal need each other", fix));
        }
    }
}
