//! What a job runs, whether on a cluster of its own or on a session cluster.

use drey_api::spec::{JobSpec, non_blank};

/// The code that `spec.job` names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Program<'a> {
    pub language: Language,
    /// `None` for code that is on the cluster's class path.
    pub jar: Option<&'a str>,
    /// `None` if the jar's manifest names it.
    pub entry_class: Option<&'a str>,
    pub args: &'a [String],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A `main` of the user's, in any language of the JVM.
    Java,
    /// Flink's own driver runs a script or a module, so the job needs no jar.
    Python,
    /// The entry class is Flink's `SqlDriver`, and the arguments have or name a script.
    Sql,
}

impl<'a> Program<'a> {
    pub const SQL_DRIVER: &'static str = "org.apache.flink.table.runtime.application.SqlDriver";

    pub fn of(job: &'a JobSpec) -> Self {
        let entry_class = non_blank(job.entry_class.as_ref());
        let is_python = entry_class.is_some_and(|class| class.starts_with("org.apache.flink.client.python."))
            || job.args.iter().any(|arg| ["-py", "-pym", "--python", "--pyModule"].contains(&arg.as_str()));
        let language = match entry_class {
            Some(Self::SQL_DRIVER) => Language::Sql,
            _ if is_python => Language::Python,
            _ => Language::Java,
        };
        Self { language, jar: non_blank(job.jar_uri.as_ref()), entry_class, args: &job.args }
    }

    /// The text of a SQL job, if that is in the spec.
    pub fn script(&self) -> Option<&'a str> {
        match self.args {
            _ if self.language != Language::Sql => None,
            [flag, script] if flag == "--script" => Some(script),
            [both] => both.strip_prefix("--script="),
            _ => None,
        }
    }
}
