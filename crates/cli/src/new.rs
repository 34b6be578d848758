//! `new`: a manifest to start from.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use drey_api::{FlinkVersion, yaml};
use drey_flink::sql::Script;
use drey_flink::{Program, names};

use crate::exit::Exit;
use crate::output;

/// The schemes of each store, and the plugin that the stock image has for it.
const PLUGINS: [(&[&str], &str); 3] = [
    (&["s3", "s3p"], "flink-s3-fs-presto"),
    (&["gs"], "flink-gs-fs-hadoop"),
    (&["abfs", "abfss", "wasb", "wasbs"], "flink-azure-fs-hadoop"),
];

#[derive(Debug, clap::Args)]
pub struct New {
    /// The name of the FlinkDeployment
    name: String,
    /// Run the SQL script in this file
    #[arg(long, value_name = "FILE", conflicts_with = "jar")]
    sql: Option<PathBuf>,
    /// Run this jar
    #[arg(long, value_name = "URI", default_value = "local:///opt/flink/usrlib/job.jar")]
    jar: String,
    /// The release of Flink
    #[arg(long, value_name = "RELEASE", default_value = "2.2.0")]
    flink: String,
    /// Where checkpoints, savepoints and HA metadata go. It has to outlive the pods.
    #[arg(long, value_name = "URI", default_value = "s3://my-bucket/flink")]
    storage: String,
}

impl New {
    pub(crate) fn run(&self) -> Result<Exit> {
        let read =
            |path: &PathBuf| std::fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()));
        output::print(&self.manifest(self.sql.as_ref().map(read).transpose()?.as_deref())?)?;
        Ok(Exit::Success)
    }

    fn manifest(&self, script: Option<&str>) -> Result<String> {
        ensure!(
            names::is_valid_cluster_id(&self.name),
            "Flink cannot name a cluster so; use at most 45 lower-case letters, digits and `-`, starting with a letter"
        );
        let (name, release, version) = (scalar(&self.name), &self.flink, self.version()?);
        let directory = |kind: &str| scalar(&format!("{}/{}/{kind}", self.storage.trim_end_matches('/'), self.name));
        let [checkpoints, savepoints, ha] = ["checkpoints", "savepoints", "ha"].map(directory);
        let (plugin, program) = (self.plugin(), self.program(script, version)?);
        let connectors =
            script.map_or("", |_| "    # user.artifacts.artifact-list: https://example.com/connector.jar\n");
        Ok(format!(
            "apiVersion: {}
kind: FlinkDeployment
metadata:
  name: {name}
spec:
  image: flink:{release}
  flinkVersion: {version}
  serviceAccount: flink
  flinkConfiguration:
    execution.checkpointing.interval: 1 min
    execution.checkpointing.dir: {checkpoints}
    execution.checkpointing.savepoint-dir: {savepoints}
    high-availability.type: kubernetes
    high-availability.storageDir: {ha}
    taskmanager.numberOfTaskSlots: \"2\"
    # s3.secret-key: ${{secret:NAME/KEY}}
{connectors}{plugin}  jobManager:
    resource: {{cpu: 1, memory: 2048m}}
  taskManager:
    resource: {{cpu: 1, memory: 2048m}}
  job:
    parallelism: 2
    upgradeMode: savepoint
{program}",
            drey_api::API_VERSION
        ))
    }

    fn version(&self) -> Result<FlinkVersion> {
        let numbers: Option<Vec<u8>> = self.flink.split('.').map(|number| number.parse().ok()).collect();
        match numbers.as_deref() {
            Some(&[major, minor, _]) => Ok(FlinkVersion::new(major, minor)),
            _ => bail!("--flink is not a release; write it as in `1.20.3`"),
        }
    }

    fn plugin(&self) -> String {
        let scheme = self.storage.split(':').next().unwrap_or_default();
        let Some((_, plugin)) = PLUGINS.iter().find(|(schemes, _)| schemes.contains(&scheme)) else {
            return String::new();
        };
        format!(
            "  podTemplate:
    spec:
      containers:
        - name: flink-main-container
          env:
            - name: ENABLE_BUILT_IN_PLUGINS
              value: {plugin}-{}.jar\n",
            self.flink
        )
    }

    fn program(&self, script: Option<&str>, version: FlinkVersion) -> Result<String> {
        let Some(script) = script else { return Ok(format!("    jarURI: {}\n", scalar(&self.jar))) };
        ensure!(version >= FlinkVersion::V1_19, "a SQL script needs Flink 1.19 or later");
        if let Some(fault) = Script::parse(script).faults.first() {
            bail!("--sql: {}; {}", fault.cause, fault.fix);
        }
        let script = script.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        let fits_a_block =
            !script.contains(|c: char| c.is_control() && !"\n\t".contains(c) || "\u{2028}\u{2029}".contains(c));
        let text = if fits_a_block {
            let indented = |line: &str| if line.is_empty() { "\n".into() } else { format!("\n        {line}") };
            // The number says how far the lines are indented, so the first may begin with a space.
            "|2".to_owned() + &script.trim_end().lines().map(indented).collect::<String>()
        } else {
            scalar(&script)
        };
        Ok(format!("    entryClass: {}\n    args:\n      - --script\n      - {text}\n", Program::SQL_DRIVER))
    }
}

fn scalar(text: &str) -> String {
    yaml::to_string(&text).trim_end().into()
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use drey_api::FlinkDeployment;
    use drey_api::config::Defaults;
    use drey_core::{AnyResource, risks, validate};

    use super::*;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        new: New,
    }

    fn made(flags: &[&str], script: Option<&str>) -> Result<AnyResource> {
        let text = Line::parse_from(["new"].iter().chain(flags)).new.manifest(script)?;
        let json = yaml::documents(&text).unwrap().remove(0).to_string();
        Ok(AnyResource::Deployment(Box::new(FlinkDeployment::from_json(&json).unwrap())))
    }

    #[test]
    fn the_manifest_has_no_error_and_no_warning() {
        let sql = Some("INSERT INTO t SELECT 1");
        for (flags, script) in [(&["no"][..], None), (&["a", "--flink", "1.19.3", "--storage", "gs://b: c/"], sql)] {
            let (resource, defaults) = (made(flags, script).unwrap(), Defaults::default());
            assert_eq!(validate::resource(&resource, None, &defaults).as_slice(), []);
            assert_eq!(risks::of(&resource, None, None, &defaults), []);
        }
    }

    #[test]
    fn a_script_keeps_its_text() {
        for script in ["\n  -- a: #b\n\n\tINSERT INTO t SELECT 'é  \n---\n'\n", "INSERT INTO t SELECT '\u{1b}\u{85}'\n"]
        {
            let resource = made(&["a"], Some(script)).unwrap();
            assert_eq!(Program::of(resource.job_spec().unwrap()).script(), Some(script));
        }
    }

    #[test]
    fn bad_input_is_named() {
        let error = |flags: &[&str], script| made(flags, script).unwrap_err().to_string();
        assert!(error(&["Orders"], None).contains("lower-case"));
        assert!(error(&["a", "--flink", "2.2"], None).contains("--flink"));
        assert!(error(&["a"], Some("SELECT 1")).contains("line 1"));
    }
}
