//! One installation in the lab, with a namespace of its own that admits only restricted pods.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::helm;
use crate::harness::{Cluster, DEPLOYMENT, Stage, eventually, merge};
use crate::{lab, shell};

pub(super) const OPERATOR: &str = "deployment/flink-kubernetes-operator";
/// The name of the web pages' Deployment, Service and `ConfigMap`.
pub(super) const UI: &str = "flink-kubernetes-operator-ui";
pub(super) const PATIENCE: Duration = Duration::from_mins(3);
const SELECTOR: &str = "app.kubernetes.io/name=flink-kubernetes-operator";

/// A file that the suite prepared for its scenarios.
pub(super) fn prepared(name: &str) -> PathBuf {
    lab::state_dir().join(name)
}

pub(super) struct Release {
    /// In the release's namespace.
    pub(super) cluster: Cluster,
    /// In the namespace of the jobs.
    jobs: Cluster,
    has_passed: bool,
}

impl Release {
    pub(super) fn new(stage: &Stage) -> Result<Self> {
        let cluster = stage.cluster.within(&format!("{}-ops", stage.cluster.namespace));
        let labels = json!({"pod-security.kubernetes.io/enforce": "restricted"});
        cluster.apply(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": cluster.namespace, "labels": labels}}))?;
        Ok(Self { cluster, jobs: stage.cluster.clone(), has_passed: false })
    }

    /// Values that watch only the jobs' namespace, whose account for Flink is then the chart's to make.
    pub(super) fn namespaced(&self, mut values: Value) -> Result<Value> {
        self.jobs.kubectl(&["delete", "serviceaccount/flink", "role/flink", "rolebinding/flink-role-binding"])?;
        merge(&mut values, json!({"watchNamespaces": [self.jobs.namespace]}));
        Ok(values)
    }

    pub(super) fn helm(&self, arguments: &[&str], input: &str) -> Result<String> {
        let mut helm = helm::command();
        helm.env("KUBECONFIG", self.cluster.kubeconfig()).args(["-n", &self.cluster.namespace]).args(arguments);
        shell::output(&mut helm, input)
    }

    pub(super) fn apply(&self, chart: &Path, values: &Value, flags: &[&str]) -> Result<()> {
        let arguments = ["upgrade", "--install", "flink", &chart.to_string_lossy(), "-f", "-"].map(String::from);
        let arguments: Vec<_> = arguments.iter().map(String::as_str).chain(flags.iter().copied()).collect();
        self.helm(&arguments, &values.to_string()).map(drop)
    }

    /// Installs the packaged chart.
    pub(super) async fn install(&self, values: &Value) -> Result<()> {
        self.apply(&prepared("drey.tgz"), values, &[])?;
        self.serves().await
    }

    pub(super) async fn serves(&self) -> Result<()> {
        self.cluster.kubectl(&["rollout", "status", OPERATOR, "--timeout=4m"])?;
        eventually("the webhook refuses a bad spec", PATIENCE, async || Ok(self.refuses_a_bad_spec().await.ok())).await
    }

    pub(super) async fn refuses_a_bad_spec(&self) -> Result<()> {
        let bad = crate::api::job("bad", json!({"serviceAccount": null}));
        let path = format!("{}?dryRun=All", self.jobs.path(DEPLOYMENT));
        let error = self.jobs.request(http::Method::POST, &path, &bad).await.err().context("it was admitted")?;
        let text = format!("{error:#}");
        if text.contains("denied the request") && text.contains("spec.serviceAccount") { Ok(()) } else { Err(error) }
    }

    pub(super) async fn pods(&self) -> Result<Vec<Value>> {
        self.cluster.list(ObjectKind::Pod, SELECTOR).await
    }

    pub(super) fn webhook_host(&self) -> String {
        format!("flink-operator-webhook-service.{}.svc", self.cluster.namespace)
    }

    pub(super) fn webhook_configuration(&self) -> String {
        format!("flink-operator-{}-webhook-configuration", self.cluster.namespace)
    }

    /// Makes a new connection to each pod, as a client that trusts only `bundle`.
    pub(super) async fn each_pod_is_trusted_by(&self, bundle: &str) -> Result<()> {
        let (host, roots) = (self.webhook_host(), tempfile::NamedTempFile::new()?);
        std::fs::write(&roots, bundle)?;
        for pod in self.pods().await? {
            let address = pod["status"]["podIP"].as_str().context("a pod has no address")?;
            let mut curl = Command::new("curl");
            curl.args(["-sSf", "--noproxy", "*", "--resolve", &format!("{host}:9443:{address}"), "--cacert"]);
            shell::output(curl.arg(roots.path()).arg(format!("https://{host}:9443/readyz")), "")?;
        }
        Ok(())
    }

    /// Uninstalls it, without the diagnosis that any other end gives.
    pub(super) fn end(mut self) {
        self.has_passed = true;
    }
}

impl Drop for Release {
    fn drop(&mut self) {
        let logs = ["logs", "-l", "app.kubernetes.io/name", "--all-containers", "--prefix", "--tail=25"];
        for query in [&["get", "pods,events"][..], &logs].into_iter().filter(|_| !self.has_passed) {
            println!("{}", self.cluster.kubectl(query).unwrap_or_else(|error| error.to_string()));
        }
        let hooks = "validatingwebhookconfiguration,mutatingwebhookconfiguration";
        let removals = [
            self.helm(&["uninstall", "flink", "--ignore-not-found"], ""),
            self.cluster.kubectl(&["delete", "--ignore-not-found", hooks, &self.webhook_configuration()]),
            self.cluster.kubectl(&["delete", "namespace", &self.cluster.namespace, "--wait=false"]),
            // The next scenario's operator must be the only one.
            self.cluster.kubectl(&["delete", "deployments,pods", "--all"]),
        ];
        for error in removals.into_iter().filter_map(Result::err) {
            eprintln!("warning: {error:#}");
        }
    }
}
