//! One scenario's namespace and operator.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_api::Kind;
use drey_api::status::StatusError;
use drey_flink::ObjectKind;
use http::Method;
use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::operator::LAST_LOGS;
use super::{Cluster, Operator, eventually};
use crate::{lab, shell};

pub(crate) const DEPLOYMENT: ObjectKind = ObjectKind::Flink(Kind::Deployment);
pub(crate) const SESSION_JOB: ObjectKind = ObjectKind::Flink(Kind::SessionJob);
pub(crate) const BLUE_GREEN: ObjectKind = ObjectKind::Flink(Kind::BlueGreen);
pub(crate) const SNAPSHOT: ObjectKind = ObjectKind::Flink(Kind::Snapshot);

pub(crate) struct Stage {
    pub(crate) cluster: Cluster,
    pub(crate) flink: String,
    /// How long anything may take.
    pub(crate) patience: Duration,
    /// The operator's own account.
    pub(crate) kubeconfig: NamedTempFile,
    operator: Option<Operator>,
}

/// The condition of that type, if it describes the resource's current generation. Else `Null`.
pub(crate) fn condition<'a>(resource: &'a Value, name: &str) -> &'a Value {
    let mut conditions = resource["status"]["conditions"].as_array().into_iter().flatten();
    conditions
        .find(|c| c["type"] == name && c["observedGeneration"] == resource["metadata"]["generation"])
        .unwrap_or(&Value::Null)
}

/// The message in `status.error`, or nothing.
pub(crate) fn error_of(resource: &Value) -> String {
    resource["status"]["error"].as_str().map(|error| StatusError::parse(error).message).unwrap_or_default()
}

fn kubeconfig_of(namespace: &str, account: &str) -> Result<NamedTempFile> {
    let kubeconfig = NamedTempFile::new()?;
    std::fs::write(&kubeconfig, shell::output(lab::script().args(["kubeconfig", namespace, account]), "")?)?;
    Ok(kubeconfig)
}

impl Stage {
    pub(crate) async fn new(flink: &str) -> Result<Self> {
        Self::in_namespace(flink, &format!("test-{:06x}", fastrand::u32(..1 << 24))).await
    }

    pub(crate) async fn in_namespace(flink: &str, namespace: &str) -> Result<Self> {
        let cluster = Cluster::connect(None, namespace).await?;
        cluster.create_namespace().await?;
        LAST_LOGS.take();
        let kubeconfig = kubeconfig_of("default", "flink-operator")?;
        let patience = Duration::from_secs(if flink.is_empty() { 40 } else { 180 });
        Ok(Self { cluster, flink: flink.into(), patience, kubeconfig, operator: None })
    }

    /// Creates a service account without rights, and gives its kubeconfig.
    pub(crate) fn account(&self, name: &str) -> Result<NamedTempFile> {
        self.cluster.kubectl(&["create", "serviceaccount", name])?;
        kubeconfig_of(&self.cluster.namespace, name)
    }

    /// Any operator that still runs is killed first.
    pub(crate) async fn start_operator(&mut self, options: &[(&str, &str)]) -> Result<()> {
        self.kill_operator();
        self.operator = Some(Operator::start(self.kubeconfig.path(), &self.cluster.namespace, options).await?);
        Ok(())
    }

    pub(crate) fn operator(&mut self) -> Result<&mut Operator> {
        self.operator.as_mut().context("no operator runs")
    }

    /// With SIGKILL.
    pub(crate) fn kill_operator(&mut self) {
        self.operator = None;
    }

    pub(crate) fn log(&self) -> String {
        LAST_LOGS.with_borrow(String::clone) + &self.operator.as_ref().map(Operator::log).unwrap_or_default()
    }

    pub(super) fn check_log(&self) -> Result<()> {
        ensure!(!self.log().contains("A fault in Drey"), "the operator panicked");
        Ok(())
    }

    /// What pods see at `/data`.
    pub(crate) fn volume(&self) -> PathBuf {
        lab::state_dir().join("volume").join(&self.cluster.namespace)
    }

    pub(crate) async fn edit(&self, name: &str, spec: Value) -> Result<()> {
        self.cluster.patch(DEPLOYMENT, name, &json!({ "spec": spec })).await.map(drop)
    }

    /// Waits for an object, which is `Null` while it does not exist.
    pub(crate) async fn until(
        &self,
        kind: ObjectKind,
        name: &str,
        what: &str,
        holds: impl Fn(&Value) -> bool,
    ) -> Result<Value> {
        eventually(&format!("{name} {what}"), self.patience, async || {
            Ok(Some(self.cluster.get(kind, name).await?).filter(&holds))
        })
        .await
    }

    pub(crate) async fn ready(&self, name: &str) -> Result<Value> {
        self.until(DEPLOYMENT, name, "is Ready", |resource| condition(resource, "Ready")["status"] == "True").await
    }

    /// Of a session job, which has no conditions.
    pub(crate) async fn job_runs(&self, name: &str) -> Result<Value> {
        let runs = |job: &Value| {
            let status = &job["status"];
            status["lifecycleState"] == "STABLE"
                && status["jobStatus"]["state"] == "RUNNING"
                && status["observedGeneration"] == job["metadata"]["generation"]
        };
        self.until(SESSION_JOB, name, "runs", runs).await
    }

    pub(crate) async fn in_state(&self, name: &str, state: &str) -> Result<Value> {
        let holds = |r: &Value| {
            r["status"]["lifecycleState"] == state && r["status"]["observedGeneration"] == r["metadata"]["generation"]
        };
        self.until(DEPLOYMENT, name, &format!("is {state}"), holds).await
    }

    pub(crate) async fn with_error(&self, name: &str, text: &str) -> Result<Value> {
        self.until(DEPLOYMENT, name, &format!("shows an error with `{text}`"), |resource| {
            error_of(resource).contains(text)
        })
        .await
    }

    pub(crate) async fn gone(&self, kind: ObjectKind, name: &str) -> Result<()> {
        self.until(kind, name, "is gone", Value::is_null).await.map(drop)
    }

    /// The Events about Flink's resources. Kubernetes writes others, with Warnings among them, at any time.
    pub(crate) async fn events(&self) -> Result<Vec<Value>> {
        let mut events = self.cluster.list(ObjectKind::Event, "").await?;
        events.retain(|event| event["involvedObject"]["apiVersion"] == drey_api::API_VERSION);
        Ok(events)
    }

    pub(crate) async fn event(&self, name: &str, reason: &str) -> Result<Value> {
        eventually(&format!("{name} has an Event {reason}"), self.patience, async || {
            let events = self.events().await?;
            Ok(events.into_iter().find(|event| event["involvedObject"]["name"] == name && event["reason"] == reason))
        })
        .await
    }

    /// The uids of a cluster's pods.
    pub(crate) async fn pods(&self, name: &str) -> Result<Vec<Value>> {
        let pods = self.cluster.list(ObjectKind::Pod, &format!("app={name}")).await?;
        Ok(pods.into_iter().map(|mut pod| pod["metadata"]["uid"].take()).collect())
    }

    pub(crate) async fn no_pods(&self, name: &str) -> Result<()> {
        eventually(&format!("{name} has no pods"), self.patience, async || {
            Ok(self.pods(name).await?.is_empty().then_some(()))
        })
        .await
    }

    pub(crate) fn diagnosis(&self) -> String {
        let last = |text: String, count: usize| {
            let lines: Vec<_> = text.lines().map(|line| line.chars().take(400).collect::<String>()).collect();
            lines[lines.len().saturating_sub(count)..].join("\n")
        };
        let ask = |args: &[&str]| self.cluster.kubectl(args).unwrap_or_else(|error| error.to_string());
        let conditions = r#"jsonpath={range .items[*]}{.metadata.name}: {.status.conditions[-1:].message} {.status.error}{"\n"}{end}"#;
        format!(
            "--- resources\n{}\n{}\n--- JobManagers\n{}\n--- operator\n{}",
            last(
                ask(&["get", "flinkbluegreendeployments,flinkdeployments,flinksessionjobs,flinkstatesnapshots,pods"]),
                30
            ),
            last(ask(&["get", "flinkbluegreendeployments,flinkdeployments,flinksessionjobs", "-o", conditions]), 10),
            last(ask(&["logs", "-l", "component in (jobmanager,held-jobmanager)", "--tail=12"]), 24),
            last(self.log(), 40)
        )
    }

    /// Leaves the cores free for the next scenario, whatever state this one ended in.
    pub(crate) async fn clear(mut self) -> Result<()> {
        self.kill_operator();
        for kind in Kind::ALL.iter().map(|kind| ObjectKind::Flink(*kind)) {
            for resource in self.cluster.list(kind, "").await.unwrap_or_default() {
                let name = resource["metadata"]["name"].as_str().unwrap_or_default();
                self.cluster.patch(kind, name, &json!({"metadata": {"finalizers": null}})).await?;
                self.cluster.delete(kind, name).await?;
            }
        }
        self.cluster
            .request(Method::DELETE, &format!("/api/v1/namespaces/{}", self.cluster.namespace), &Value::Null)
            .await?;
        let is_empty = async || Ok(self.cluster.list(ObjectKind::Pod, "").await?.is_empty().then_some(()));
        eventually("the scenario's pods are gone", self.patience, is_empty).await
    }
}
