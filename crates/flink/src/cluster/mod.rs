//! From a FlinkDeployment's spec to the Kubernetes objects of its cluster.
//!
//! Building a [`Blueprint`] never fails: it notes each problem and goes on with a default. So one
//! pass finds every problem, and a spec that another operator once accepted can still be recovered.

mod combinations;
mod config_file;
mod dialect;
mod disruption_budget;
mod early;
mod helper;
mod ignored;
mod ingress;
mod mounts;
mod objects;
mod pod;
mod puller;
mod resources;
mod search;
mod secrets;
mod settings;
mod side_pod;
mod sql;
mod template;
mod trial;
pub mod warm;

use std::borrow::Cow;

pub use combinations::check_job;
use drey_api::config::{Config, Defaults, FileFormat, OperatorFiles};
use drey_api::options::bad_values;
use drey_api::record::Start;
use drey_api::spec::{DeploymentSpec, JobSpec, Mode};
use drey_api::{Digest, FlinkVersion, JobId, Metadata, OwnerReference, Problem, Problems};
pub use early::starts_task_managers_early;
pub use helper::REFUSED;
pub use ingress::ingress;
pub use mounts::FILE_OPTIONS;
pub use objects::{ClusterObjects, Reference};
pub use resources::{Size, Totals};
pub use search::{FoundSnapshot, SEARCH_ANNOTATION, Search, SearchReport, can_be_searched};
pub use secrets::SECRETS_CONTAINER;
use secrets::Secrets;
use serde_json::Value;
use sql::SqlJob;
pub use trial::{StateSource, TRIAL_ANNOTATION, TrialReport};

use crate::{Program, Role, keys, layered, names};

/// A cluster's configuration and pod templates, before the choices of one launch.
pub struct Blueprint<'a> {
    name: &'a str,
    spec: &'a DeploymentSpec,
    version: FlinkVersion,
    format: FileFormat,
    /// The spec's job as Flink gets it, which may be a class of the helper.
    job: Option<Cow<'a, JobSpec>>,
    sql: Option<SqlJob>,
    secrets: Secrets,
    files: Cow<'a, OperatorFiles>,
    config: Config,
    /// Under the names that the user gave.
    untranslated: Config,
    job_manager: Size,
    task_manager: Size,
    problems: Problems,
}

/// What differs between two launches of one spec.
#[derive(Clone, Debug)]
pub struct Launch {
    pub generation: i64,
    pub owner: OwnerReference,
    /// Unique to this launch.
    pub id: Digest,
    /// For an application.
    pub job: Option<JobLaunch>,
    pub start: Start,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct JobLaunch {
    pub id: JobId,
    /// A savepoint or checkpoint, or the marker for HA metadata.
    pub restore: Option<String>,
}

impl<'a> Blueprint<'a> {
    pub fn new(metadata: &'a Metadata, spec: &'a DeploymentSpec, defaults: &'a Defaults) -> Self {
        let version = spec.flink_version.unwrap_or(FlinkVersion::V1_20);
        let config = layered(defaults.resolve(&metadata.namespace, Some(version)), &spec.flink_configuration);
        Self::with_config(metadata, spec, defaults, config)
    }

    /// `config` is the spec's configuration over the defaults that count, which need not be today's.
    pub fn with_config(
        metadata: &'a Metadata,
        spec: &'a DeploymentSpec,
        defaults: &'a Defaults,
        mut config: Config,
    ) -> Self {
        let (name, files) = (&*metadata.name, defaults.files_for(&metadata.namespace));
        let version = spec.flink_version.unwrap_or(FlinkVersion::V1_20);
        let mut problems = Problems::default();

        let sql = spec.job.as_ref().and_then(|job| SqlJob::of(job, &mut config, version, &mut problems));
        let secrets = Secrets::of(&config, spec.job.as_ref(), sql.as_ref(), &mut problems);
        let format = secrets.file_format(version);
        let job = spec.job.as_ref().map(|job| match sql {
            Some(_) => Cow::Owned(SqlJob::for_flink(job, &config, spec.mode())),
            None if secrets.in_arguments => Cow::Owned(Secrets::launcher_of(job)),
            None => Cow::Borrowed(job),
        });
        settings::apply(&mut config, metadata, (spec, job.as_deref()), (version, format), &mut problems);
        let [job_manager, task_manager] =
            Role::ALL.map(|role| resources::apply(&mut config, spec, role, version, &mut problems));
        mounts::check(&config, spec, &files, &mut problems);
        let untranslated = config.clone();
        dialect::translate(&mut config, version, format);
        Self {
            name,
            spec,
            version,
            format,
            job,
            sql,
            secrets,
            files,
            config,
            untranslated,
            job_manager,
            task_manager,
            problems,
        }
    }

    /// Everything that would keep this cluster from starting as its spec says.
    pub fn problems(&self) -> Problems {
        let mut problems = self.problems.clone();
        for role in Role::ALL {
            template::of(self.spec, role, &self.untranslated, &self.files, &mut problems);
        }
        // A bad value does no harm where a field of the spec has replaced it.
        problems.extend(bad_values(keys::FLINK_OPTIONS, &self.untranslated).map(Problem::from));
        combinations::check(&self.untranslated, self.spec, self.version, &mut problems);
        config_file::check(&self.untranslated, self.spec, self.format, &mut problems);
        problems
    }

    /// What the author of a valid spec may not expect of its secrets and its script.
    pub fn warnings(&self) -> Vec<Problem> {
        [self.secret_warnings(), self.sql_warnings()].concat()
    }

    /// Whether the pods run Drey's helper in any launch, which they do for secrets and for a script.
    pub fn needs_helper(&self) -> bool {
        self.secrets.is_used() || self.sql.is_some()
    }

    /// Why the Java operator could not start this cluster as its spec says.
    pub fn reason_to_need_drey(&self) -> Option<&'static str> {
        let has_jar = self.spec.job.as_ref().is_some_and(|job| Program::of(job).jar.is_some());
        match (&self.sql, self.mode()) {
            _ if self.secrets.is_used() => Some("the job would get each `${secret:NAME/KEY}` as that very text"),
            (Some(_), _) if self.version < FlinkVersion::V2_0 => Some("Flink 1 has no `SqlDriver`"),
            (Some(_), Mode::Native) if !has_jar => Some("a native application needs a `jarURI` there"),
            (Some(sql), Mode::Standalone) if sql.jars.len() > usize::from(has_jar) => {
                Some("a standalone application does not fetch `user.artifacts.artifact-list` there")
            }
            _ => None,
        }
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The options that Drey renames or respells for this Flink version, under the names that it writes.
    pub fn translated_keys(&self) -> impl Iterator<Item = &str> {
        self.config.iter().filter(|(key, value)| self.untranslated.raw(key) != Some(value)).map(|(key, _)| key)
    }

    /// The TaskManagers that an application needs, or that a standalone session cluster has.
    pub fn task_manager_count(&self) -> i64 {
        let for_job = |job| {
            let slots = self.config.get(&keys::SLOTS).0;
            crate::parallelism(self.spec, job, &self.config).saturating_add(slots - 1) / slots
        };
        let replicas = self.config.get(&keys::TM_REPLICAS).map(|count| count.0);
        replicas.or_else(|| self.spec.job.as_ref().map(for_job)).unwrap_or(1)
    }

    /// The limits of the whole cluster when it has `task_managers` TaskManagers.
    pub fn totals(&self, task_managers: u32) -> Totals {
        let job_managers = self.config.get(&keys::JM_REPLICAS).0.try_into().unwrap_or(1);
        Totals::of([(&self.job_manager, job_managers), (&self.task_manager, task_managers)])
    }

    /// Made anew each time. It can be large, and most users of a blueprint need only its configuration.
    fn template(&self, role: Role) -> Option<Value> {
        template::of(self.spec, role, &self.untranslated, &self.files, &mut Problems::default())
    }

    /// The user's template, if any, with what Drey needs in every pod of the role.
    fn full_template(&self, role: Role) -> Value {
        let mut pod = self.template(role).unwrap_or_default();
        if role == Role::TaskManager {
            template::keep_last_log_lines(template::main_container(&mut pod));
        }
        pod
    }

    fn mode(&self) -> Mode {
        self.spec.mode()
    }

    /// What the container of one such process requests.
    pub fn size(&self, role: Role) -> &Size {
        match role {
            Role::JobManager => &self.job_manager,
            Role::TaskManager => &self.task_manager,
        }
    }

    fn labels(&self) -> drey_api::config::StringMap {
        names::labels(self.name, self.mode())
    }
}
