//! A cluster as its administrator sees it, from one namespace.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use drey_flink::ObjectKind;
use http::{Method, Request, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};

use crate::shell;

#[derive(Clone)]
pub(crate) struct Cluster {
    pub(crate) client: kube::Client,
    kubeconfig: PathBuf,
    pub(crate) namespace: String,
}

impl Cluster {
    /// Without a `kubeconfig` this is the lab, and never whatever `KUBECONFIG` points to.
    pub(crate) async fn connect(kubeconfig: Option<PathBuf>, namespace: &str) -> Result<Self> {
        let kubeconfig = kubeconfig.unwrap_or_else(|| crate::lab::state_dir().join("admin.conf"));
        let file =
            Kubeconfig::read_from(&kubeconfig).with_context(|| format!("cannot read {}", kubeconfig.display()))?;
        let config = kube::Config::from_custom_kubeconfig(file, &KubeConfigOptions::default()).await?;
        Ok(Self { client: config.try_into()?, kubeconfig, namespace: namespace.into() })
    }

    pub(crate) fn within(&self, namespace: &str) -> Self {
        Self { namespace: namespace.into(), ..self.clone() }
    }

    pub(crate) fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    pub(crate) fn kubectl_with(&self, args: &[&str], input: &str) -> Result<String> {
        shell::output(
            Command::new("kubectl").env("KUBECONFIG", &self.kubeconfig).args(["-n", &self.namespace]).args(args),
            input,
        )
    }

    pub(crate) fn kubectl(&self, args: &[&str]) -> Result<String> {
        self.kubectl_with(args, "")
    }

    pub(crate) fn apply(&self, manifest: &Value) -> Result<()> {
        self.kubectl_with(&["apply", "-f", "-"], &manifest.to_string()).map(drop)
    }

    pub(crate) fn install_crds(&self, directory: Option<&Path>) -> Result<()> {
        let (source, input) = match directory {
            Some(directory) => (directory.to_string_lossy().into_owned(), String::new()),
            None => ("-".into(), shell::output(Command::new(shell::drey()?).arg("crds"), "")?),
        };
        self.kubectl_with(&["apply", "--server-side", "--force-conflicts", "-f", &source], &input)?;
        self.await_crds(&source, &input)
    }

    /// `kubectl wait` fails at once on a CRD that has no conditions yet.
    fn await_crds(&self, source: &str, input: &str) -> Result<()> {
        let wait = || self.kubectl_with(&["wait", "--for=condition=Established", "-f", source], input).map(drop);
        if (0..10).any(|_| wait().is_ok()) { Ok(()) } else { wait() }
    }

    pub(crate) async fn without_crd(&self, plural: &str, work: impl Future<Output = Result<()>>) -> Result<()> {
        let name = format!("{plural}.flink.apache.org");
        let installed = self.kubectl(&["get", "crd", &name, "-o", "json", "--ignore-not-found"])?;
        if installed.trim().is_empty() {
            return work.await;
        }
        let mut crd: Value = serde_json::from_str(&installed)?;
        crd["metadata"] = json!({"name": name});
        self.kubectl(&["delete", "crd", &name])?;
        let outcome = work.await;
        self.kubectl_with(&["apply", "--server-side", "-f", "-"], &crd.to_string())?;
        self.await_crds("-", &crd.to_string())?;
        outcome
    }

    /// With the service account that Flink needs.
    pub(crate) async fn create_namespace(&self) -> Result<()> {
        self.request(Method::POST, "/api/v1/namespaces", &json!({"metadata": {"name": self.namespace}})).await?;
        self.kubectl(&["apply", "-f", &shell::root().join("deploy/job-rbac.yaml").to_string_lossy()]).map(drop)
    }

    pub(crate) fn path(&self, kind: ObjectKind) -> String {
        let root = if kind.api_version() == "v1" { "api" } else { "apis" };
        format!("/{root}/{}/namespaces/{}/{}", kind.api_version(), self.namespace, kind.plural())
    }

    /// `Null` if there is no such object.
    pub(crate) async fn request(&self, method: Method, path: &str, body: &Value) -> Result<Value> {
        let content_type = if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let may_be_absent = method != Method::POST;
        let request =
            Request::builder().method(method).uri(path).header(header::CONTENT_TYPE, content_type).body(body)?;
        match self.client.request(request).await {
            Err(kube::Error::Api(status)) if status.code == 404 && may_be_absent => Ok(Value::Null),
            reply => reply.with_context(|| format!("request to {path}")),
        }
    }

    pub(crate) async fn get(&self, kind: ObjectKind, name: &str) -> Result<Value> {
        self.request(Method::GET, &format!("{}/{name}", self.path(kind)), &Value::Null).await
    }

    pub(crate) async fn list(&self, kind: ObjectKind, selector: &str) -> Result<Vec<Value>> {
        let mut list =
            self.request(Method::GET, &format!("{}?labelSelector={selector}", self.path(kind)), &Value::Null).await?;
        Ok(serde_json::from_value(list["items"].take())?)
    }

    pub(crate) async fn create(&self, kind: ObjectKind, object: &Value) -> Result<Value> {
        self.request(Method::POST, &self.path(kind), object).await
    }

    /// `name` may end in a subresource.
    pub(crate) async fn patch(&self, kind: ObjectKind, name: &str, patch: &Value) -> Result<Value> {
        self.request(Method::PATCH, &format!("{}/{name}", self.path(kind)), patch).await
    }

    pub(crate) async fn delete(&self, kind: ObjectKind, name: &str) -> Result<()> {
        self.request(Method::DELETE, &format!("{}/{name}", self.path(kind)), &Value::Null).await.map(drop)
    }
}
