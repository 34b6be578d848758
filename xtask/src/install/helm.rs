//! Helm, and what it renders.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use drey_api::yaml;
use drey_process::{Environment, Settings};
use serde_json::Value;

use crate::{shell, tools};

pub(super) fn chart() -> PathBuf {
    shell::root().join("charts/drey")
}

/// `HELM` names the program. Otherwise it is the lab's, or else the one on the PATH.
pub(super) fn command() -> Command {
    let cache = tools::cache_dir();
    let usual = || Some(cache.join("tools/bin/helm")).filter(|helm| helm.exists()).unwrap_or_else(|| "helm".into());
    Command::new(std::env::var_os("HELM").map_or_else(usual, PathBuf::from))
}

/// The chart works with Helm 3, but that renders a release's notes only after it has reached a cluster.
pub(super) fn require_offline_rendering() -> Result<()> {
    let version = shell::output(command().args(["version", "--short"]), "").context("install Helm 4")?;
    ensure!(!version.starts_with("v3."), "these checks need Helm 4, not {}; name it in `HELM`", version.trim());
    Ok(())
}

pub(super) fn package(chart: &Path, directory: &Path) -> Result<PathBuf> {
    let said = shell::output(command().arg("package").arg(chart).arg("--destination").arg(directory), "")?;
    Ok(said.trim().split_once("saved it to: ").context("Helm did not say where the package is")?.1.into())
}

/// A release in the namespace `ops`, which no cluster has seen.
pub(super) struct Rendering {
    pub(super) objects: Vec<Value>,
    pub(super) notes: String,
}

impl Rendering {
    pub(super) fn new(chart: &Path, values: &str) -> Result<Self> {
        let mut helm = command();
        helm.env("KUBECONFIG", "/dev/null").args(["install", "flink"]).arg(chart);
        let release = shell::output(helm.args(["-n", "ops", "--dry-run=client", "-o", "json", "-f", "-"]), values)?;
        let release: Value = serde_json::from_str(&release)?;
        Ok(Self {
            objects: yaml::documents(release["manifest"].as_str().unwrap_or_default()).map_err(anyhow::Error::msg)?,
            notes: release["info"]["notes"].as_str().unwrap_or_default().into(),
        })
    }

    /// As in `Role ops/flink`.
    pub(super) fn id(object: &Value) -> String {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let (kind, metadata) = (text(&object["kind"]), &object["metadata"]);
        let namespace = if kind.starts_with("Cluster") { String::new() } else { text(&metadata["namespace"]) };
        format!("{kind} {namespace}/{}", text(&metadata["name"]))
    }

    /// `Null` if there is none.
    pub(super) fn get(&self, id: &str) -> &Value {
        self.objects.iter().find(|object| Self::id(object) == id).unwrap_or(&Value::Null)
    }

    pub(super) fn deployment(&self) -> &Value {
        self.objects.iter().find(|object| object["kind"] == "Deployment").unwrap_or(&Value::Null)
    }

    pub(super) fn pod(&self) -> &Value {
        &self.deployment()["spec"]["template"]["spec"]
    }

    /// What the operator would make of the files that are mounted for it.
    pub(super) fn settings(&self) -> Result<Settings> {
        let (directory, files) = (tempfile::tempdir()?, &self.get("ConfigMap ops/flink-operator-config")["data"]);
        for item in self.pod()["volumes"][0]["configMap"]["items"].as_array().into_iter().flatten() {
            let name = item["key"].as_str().unwrap_or_default();
            let text = files[name].as_str().with_context(|| format!("{name} is mounted, and not in the ConfigMap"))?;
            std::fs::write(directory.path().join(name), text)?;
        }
        Ok(Settings::load(&Environment { conf_dir: Some(directory.path().into()), ..Environment::default() })?)
    }
}
