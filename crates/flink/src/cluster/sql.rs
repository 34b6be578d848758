//! A SQL job. Its spec names Flink's `SqlDriver`, and its pods run `helper/src/drey/SqlJob.java` in place of that.

use drey_api::config::{Config, Opt};
use drey_api::spec::{JobSpec, Mode};
use drey_api::{FlinkVersion, Problem, Problems};
use serde::Serialize;

use super::mounts::Mount;
use super::{Blueprint, helper};
use crate::sql::{Purpose, Script, Statement};
use crate::{Language, Program, keys, secrets};

const FIELD: &str = "spec.job.args";
const ARTIFACTS: Opt<Vec<String>> = Opt::new(&["user.artifacts.artifact-list"], "");

/// What the helper reads.
#[derive(Clone, Debug, Serialize)]
pub(super) struct SqlJob {
    pub(super) statements: Vec<Statement>,
    pub(super) jars: Vec<String>,
}

impl SqlJob {
    /// Takes the job's jars out of `config`. The helper fetches them, since Flink does that only in native mode,
    /// and then does not pass them on to the TaskManagers.
    pub(super) fn of(
        job: &JobSpec,
        config: &mut Config,
        version: FlinkVersion,
        problems: &mut Problems,
    ) -> Option<Self> {
        let program = Program::of(job);
        let Some(text) = program.script() else {
            if program.language == Language::Sql && version < FlinkVersion::V2_0 {
                problems.add(
                    FIELD,
                    "on Flink 1, the script has to be in the spec",
                    "give `--script`, and then its text",
                );
            }
            return None;
        };
        if version < FlinkVersion::V1_19 {
            problems.add("spec.flinkVersion", "a SQL script needs Flink 1.19 or later", "use a newer image");
        }
        let Script { statements, faults } = Script::parse(text);
        problems.extend(faults.into_iter().map(|fault| Problem::new(FIELD, fault.cause, fault.fix)));
        problems.extend(statements.iter().filter_map(setting_of_the_spec));

        let jars =
            program.jar.map(str::to_owned).into_iter().chain(config.get(&keys::JARS)).chain(config.get(&ARTIFACTS));
        config.unset(&keys::JARS);
        config.unset(&ARTIFACTS);
        Some(Self { statements, jars: jars.filter(|jar| !jar.is_empty()).collect() })
    }

    /// Whether [`Self::of`] takes that option out of the configuration, to heed it by itself.
    pub(super) fn takes_over(job: &JobSpec, key: &str) -> bool {
        let program = Program::of(job);
        program.script().is_some() && (key == ARTIFACTS.key() || key == keys::JARS.key() && program.jar.is_none())
    }

    /// The job as Flink gets it. A native application needs a jar, and any will do.
    pub(super) fn for_flink(job: &JobSpec, config: &Config, mode: Mode) -> JobSpec {
        JobSpec {
            entry_class: Some("drey.SqlJob".into()),
            args: Vec::new(),
            jar_uri: (mode == Mode::Native).then(|| format!("local://{}", helper::path(config))),
            ..job.clone()
        }
    }

    pub(super) fn texts(&self) -> impl Iterator<Item = &str> {
        self.statements.iter().map(|it| &*it.sql).chain(self.jars.iter().map(String::as_str))
    }
}

/// Drey would not know of it, and would look for the job's state in the wrong place.
fn setting_of_the_spec(statement: &Statement) -> Option<Problem> {
    let (key, _) = statement.set.as_ref()?;
    let mut about_state = (keys::CHECKPOINT_DIR.keys())
        .chain(keys::SAVEPOINT_DIR.keys())
        .chain(keys::CHECKPOINT_RETENTION.keys())
        .chain(keys::RESTORE_PATH.keys())
        .chain(keys::IGNORE_UNCLAIMED_STATE.keys())
        .chain(keys::CLAIM_MODE.keys())
        .chain(keys::JOB_ID.keys());
    about_state.any(|name| name == key).then(|| {
        let cause = format!("line {} sets `{key}`, which Drey has to know of to keep the job's state", statement.line);
        Problem::new(FIELD, cause, "set it in `flinkConfiguration`, or in its field of `job`")
    })
}

impl Blueprint<'_> {
    pub(super) fn script_mount(&self) -> Option<Mount> {
        let file = ("script.json".into(), serde_json::json!(self.sql.as_ref()?).to_string());
        Some(self.files_mount("drey-sql", "/opt/drey/sql", vec![file]).for_job_manager())
    }

    pub(super) fn sql_warnings(&self) -> Vec<Problem> {
        let is_sql = self.spec.job.as_ref().is_some_and(|job| Program::of(job).language == Language::Sql);
        let Some(sql) = &self.sql else {
            let cause = "Drey cannot see this script, so it checks no edit of it, and Flink prints each statement";
            let warning = || Problem::new(FIELD, cause, "give `--script`, and then its text");
            return (is_sql && self.version >= FlinkVersion::V2_0).then(warning).into_iter().collect();
        };
        let shows_a_secret = |it: &&Statement| match &it.set {
            Some((key, value)) => secrets::is_shown(key, value),
            None if matches!(it.purpose, Purpose::Job | Purpose::View) => secrets::references(&it.sql).next().is_some(),
            // Such as one in a computed column.
            None => {
                let in_options = it.options.iter().flat_map(|(_, value)| secrets::references(value));
                secrets::references(&it.sql).count() > in_options.count()
            }
        };
        let warning = |it: &Statement| {
            let cause = format!("Flink shows the secret in the statement at line {} in its web UI or its log", it.line);
            Problem::new(FIELD, cause, "use it only in the options of a table or a catalog")
        };
        sql.statements.iter().filter(shows_a_secret).map(warning).collect()
    }
}
