//! The submission of a job to a session cluster.

use drey_api::config::{Config, StringMap, is_operator_key};
use drey_api::spec::JobSpec;
use drey_api::{FlinkVersion, JobId, options};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Program;
use crate::{keys, secrets};

/// Fetch the jar, upload it, run it, and delete it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Submission {
    pub job: JobId,
    /// `None` for an entry class that is on the cluster's own class path.
    pub jar: Option<String>,
    pub jar_headers: StringMap,
    /// The body of `POST /jars/:id/run`.
    pub run: Value,
}

/// The reply to `POST /jars/upload`.
#[derive(Debug, Deserialize)]
pub struct UploadedJar {
    filename: String,
}

/// The reply to `GET /applications/:id`.
#[derive(Debug, Deserialize)]
pub struct Application {
    status: String,
    jobs: Vec<serde::de::IgnoredAny>,
}

impl Application {
    pub fn failed_with_no_job(&self) -> bool {
        self.status == "FAILED" && self.jobs.is_empty()
    }
}

impl UploadedJar {
    pub fn path(&self) -> String {
        format!("/jars/{}", self.filename.rsplit(['/', '?']).next().unwrap_or_default())
    }

    pub fn run_path(&self) -> String {
        format!("{}/run", self.path())
    }
}

impl Submission {
    /// Whether this is Flink's refusal of an id that it has seen before. From 2.3 on, Flink wraps
    /// each job in an application with the same id.
    pub fn is_duplicate(error: &str) -> bool {
        ["Job has already been submitted", "Application has already been submitted"].iter().any(|it| error.contains(it))
    }

    /// `config` is the job's view: its cluster's configuration with its own on top.
    pub fn new(job: JobId, spec: &JobSpec, config: &Config, version: FlinkVersion, restore: Option<&str>) -> Self {
        let program = Program::of(spec);
        let mut run = json!({"jobId": job, "programArgsList": program.args});
        let optional = [
            ("entryClass", program.entry_class.map(Value::from)),
            ("parallelism", (spec.parallelism > 0).then(|| spec.parallelism.into())),
            ("allowNonRestoredState", spec.allow_non_restored_state.map(Value::from)),
            ("savepointPath", restore.map(Value::from)),
        ];
        for (field, value) in optional.into_iter().filter_map(|(field, value)| Some((field, value?))) {
            run[field] = value;
        }
        run[if version >= FlinkVersion::V1_20 { "claimMode" } else { "restoreMode" }] = "NO_CLAIM".into();
        if version >= FlinkVersion::V1_17 {
            // The operator's keys include the download's headers, which often hold credentials.
            let mut config = config.clone();
            config.retain(|key| !is_operator_key(key) && !key.starts_with("$internal."));
            config.unset(&keys::RESTORE_PATH);
            // The cluster has filled its secrets in, and a reference would replace the value.
            run["flinkConfiguration"] = config.iter().filter(|(_, value)| !secrets::needs_filling(value)).collect();
        }
        let jar = program.jar.map(str::to_owned);
        Self { job, jar, jar_headers: config.get(&options::ARTIFACT_HEADERS), run }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_body_fits_the_version_and_holds_no_operator_key_and_no_reference() {
        let config = Config::from_iter([
            (options::ARTIFACT_HEADERS.key(), "Authorization:x"),
            ("a", "b"),
            ("c", "${secret:d/e}"),
        ]);
        let body = |version| Submission::new(JobId::derive(&[]), &JobSpec::default(), &config, version, None).run;
        let fields = |body: Value| body.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
        assert_eq!(fields(body(FlinkVersion::V1_15)), ["jobId", "programArgsList", "restoreMode"]);
        assert_eq!(body(FlinkVersion::V2_0)["flinkConfiguration"], json!({"a": "b"}));
    }
}
