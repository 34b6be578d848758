//! The lab's two workers, and the drain guard's webhook.

use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::cluster::Cluster;
use super::http::free_port;
use super::stage::Stage;
use super::wait::eventually;
use crate::{lab, shell};

/// Where a scenario's pods start, and where they go.
pub(crate) const FIRST: &str = "lab-2";
pub(crate) const SECOND: &str = "lab-3";

/// The workers are whole again when this is dropped. Only one scenario at a time can use them.
pub(crate) struct Workers(Cluster);

impl Workers {
    /// Only [`FIRST`] takes pods, until [`Self::open_second`].
    pub(crate) fn start(stage: &Stage) -> Result<Self> {
        let workers = Self(stage.cluster.clone());
        workers.mend()?;
        workers.0.kubectl(&["cordon", SECOND])?;
        Ok(workers)
    }

    pub(crate) fn open_second(&self) -> Result<()> {
        self.0.kubectl(&["uncordon", SECOND]).map(drop)
    }

    /// Changes of a spec that put its pods on the workers. Kubernetes evicts them as soon as it misses their node.
    pub(crate) fn placement() -> Value {
        let lost = json!({"key": "node.kubernetes.io/unreachable", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0});
        let tolerations = json!([{"key": "lab/worker", "operator": "Exists"}, lost]);
        json!({"podTemplate": {"spec": {"nodeSelector": {"lab/worker": "true"}, "tolerations": tolerations}}})
    }

    /// `action` is one of `lab/lab worker`.
    pub(crate) fn steer(action: &str, node: &str) -> Result<()> {
        shell::output(lab::script().args(["worker", action, node.trim_start_matches("lab-")]), "").map(drop)
    }

    /// Returns how long `kubectl drain` took. The test's own tasks run meanwhile.
    pub(crate) async fn drain(&self, flags: &[&str]) -> Result<Duration> {
        let (cluster, began) = (self.0.clone(), Instant::now());
        let usual = ["drain", FIRST, "--delete-emptydir-data", "--timeout=3m"];
        let words: Vec<_> = usual.iter().chain(flags).map(|word| (*word).to_owned()).collect();
        tokio::task::spawn_blocking(move || cluster.kubectl(&words.iter().map(String::as_str).collect::<Vec<_>>()))
            .await??;
        Ok(began.elapsed())
    }

    fn mend(&self) -> Result<()> {
        for node in [FIRST, SECOND] {
            Self::steer("start", node)?;
        }
        let taints = json!([{"key": "lab/worker", "value": "true", "effect": "NoSchedule"}]);
        let spec = json!({"spec": {"unschedulable": null, "taints": taints}}).to_string();
        self.0.kubectl(&["patch", "node", FIRST, SECOND, "--type=merge", "-p", &spec]).map(drop)
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        if let Err(error) = self.mend() {
            eprintln!("warning: {error:#}");
        }
    }
}

/// `drey webhook` on loopback, and the chart's hook for evictions in the scenario's namespace.
pub(crate) struct DrainGuard {
    process: Child,
    cluster: Cluster,
    _files: TempDir,
}

impl DrainGuard {
    /// `options` are the operator's.
    pub(crate) async fn start(stage: &Stage, options: &[(&str, &str)]) -> Result<Self> {
        let (files, port, namespace) = (tempfile::tempdir()?, free_port()?, &stage.cluster.namespace);
        super::operator::write_options(files.path(), port, namespace, options)?;
        let request = "req -x509 -newkey rsa:2048 -nodes -keyout tls.key -out tls.crt -subj /CN=guard -addext subjectAltName=IP:127.0.0.1";
        shell::output(Command::new("openssl").current_dir(&files).args(request.split(' ')), "")?;
        let bundle = shell::output(Command::new("base64").arg("-w0").arg(files.path().join("tls.crt")), "")?;
        let process = Command::new(shell::drey()?)
            .arg("webhook")
            .current_dir(&files)
            .env("KUBECONFIG", stage.kubeconfig.path())
            .env("FLINK_CONF_DIR", files.path())
            .env("WEBHOOK_SERVER_PORT", port.to_string())
            .envs([("WEBHOOK_TLS_CERT_FILE", "tls.crt"), ("WEBHOOK_TLS_KEY_FILE", "tls.key")])
            .stdout(Stdio::null())
            .spawn()?;
        let guard = Self { process, cluster: stage.cluster.clone(), _files: files };

        let mut hook = eviction_hook(namespace)?;
        hook["clientConfig"] = json!({"url": format!("https://127.0.0.1:{port}/evict"), "caBundle": bundle});
        guard.cluster.apply(&json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
            "metadata": {"name": namespace}, "webhooks": [hook],
        }))?;
        let listens = async || Ok(tokio::net::TcpStream::connect(("127.0.0.1", port)).await.ok());
        eventually("the webhook listens", stage.patience, listens).await?;
        Ok(guard)
    }

    /// The hook stays.
    pub(crate) fn kill(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Drop for DrainGuard {
    fn drop(&mut self) {
        self.kill();
        let _ = self.cluster.kubectl(&["delete", "validatingwebhookconfiguration", &self.cluster.namespace]);
    }
}

fn eviction_hook(namespace: &str) -> Result<Value> {
    let mut helm = Command::new("helm");
    helm.arg("template").arg(shell::root().join("charts/drey")).args(["--show-only", "templates/webhook.yaml"]);
    helm.args(["--kube-version", "1.34", "--set", &format!("drainGuard.enabled=true,watchNamespaces={{{namespace}}}")]);
    let objects = drey_api::yaml::documents(&shell::output(&mut helm, "")?).map_err(anyhow::Error::msg)?;
    let mut hooks = objects.iter().filter_map(|object| object["webhooks"].as_array()).flatten();
    hooks.find(|hook| hook["clientConfig"]["service"]["path"] == "/evict").cloned().context("the chart has no hook")
}
