//! The web pages of the chart. Service accounts' tokens stand in for those of an OIDC proxy.

use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::jobs::{JOB, start_job};
use super::release::{PATIENCE, Release, UI};
use crate::harness::{Cluster, DEPLOYMENT, Stage, eventually};
use crate::shell;

#[derive(Debug)]
struct Reply {
    status: u16,
    /// Where it redirects to.
    location: String,
    body: String,
}

fn curl(url: &str, flags: &[&str]) -> Result<Reply> {
    let mut curl = Command::new("curl");
    curl.args(["-sS", "--noproxy", "*", "--max-time", "30", "-w", "\n%{http_code} %{redirect_url}"]);
    let output = shell::output(curl.args(flags).arg(url), "")?;
    let (body, last) = output.rsplit_once('\n').context("curl printed no status")?;
    let (status, location) = last.split_once(' ').context("curl printed no status")?;
    Ok(Reply { status: status.parse()?, location: location.into(), body: body.into() })
}

struct Visitor {
    origin: String,
    authorization: String,
}

impl Visitor {
    /// It has one of Kubernetes' own roles, in the namespace of `cluster` alone.
    fn new(origin: &str, cluster: &Cluster, role: &str) -> Result<Self> {
        let subject = format!("--serviceaccount={}:{role}", cluster.namespace);
        cluster.kubectl(&["create", "serviceaccount", role])?;
        cluster.kubectl(&["create", "rolebinding", role, "--clusterrole", role, &subject])?;
        let token = cluster.kubectl(&["create", "token", role])?;
        Ok(Self { origin: origin.into(), authorization: format!("Authorization: Bearer {}", token.trim()) })
    }

    fn ask(&self, path: &str, flags: &[&str]) -> Result<Reply> {
        curl(&format!("{}/drey/{path}", self.origin), &[&["-H", &self.authorization], flags].concat())
    }

    fn get(&self, path: &str) -> Result<Reply> {
        self.ask(path, &[])
    }

    fn act(&self, form: &str) -> Result<Reply> {
        self.ask("act", &["-H", &format!("Origin: {}", self.origin), "--data", form])
    }
}

/// Returns once the Service leads to the pod.
async fn pages_are_served(release: &Release, origin: &str) -> Result<()> {
    release.cluster.kubectl(&["rollout", "status", "deployment", UI, "--timeout=2m"])?;
    let is_healthy = async || Ok(curl(&format!("{origin}/healthz"), &["--fail", "--connect-timeout", "1"]).ok());
    eventually("the pages are served", PATIENCE, is_healthy).await.map(drop)
}

pub(super) async fn shared_ui_has_only_its_visitors_rights(stage: &mut Stage) -> Result<()> {
    let release = Release::new(stage)?;
    let origin = format!("http://{UI}.{}.svc", release.cluster.namespace);
    let ui = json!({
        "enabled": true, "publicUrl": format!("{origin}/drey"), "flinkUrl": format!("{origin}:8081"),
        "links": {"Job logs": "https://logs.invalid/$$/{namespace}/{name}"},
    });
    let mut values = release.namespaced(json!({"ui": ui, "rbac": {"userRoles": {"create": true}}}))?;
    release.install(&values).await?;
    pages_are_served(&release, &origin).await?;
    start_job(stage).await?;
    release.cluster.apply(&crate::api::job("other", json!({})))?;
    let editor = Visitor::new(&origin, &stage.cluster, "edit")?;
    let neighbour = Visitor::new(&origin, &release.cluster, "view")?;

    for (owner, stranger, namespace, name) in [
        (&editor, &neighbour, &stage.cluster.namespace, JOB),
        (&neighbour, &editor, &release.cluster.namespace, "other"),
    ] {
        let (fleet, job) = (format!("?namespace={namespace}"), format!("{namespace}/FlinkDeployment/{name}"));
        let link = format!("https://logs.invalid/$$/{namespace}/{name}");
        for (path, sign) in [(fleet, format!("data-job=\"{job}\"")), (format!("job/{job}"), link)] {
            let reply = owner.get(&path)?;
            ensure!(reply.body.contains(&sign) && !reply.body.contains("forbidden"), "at {path}: {reply:?}");
            let reply = stranger.get(&path)?;
            ensure!(!reply.body.contains(&sign) && reply.body.contains("forbidden"), "a stranger at {path}: {reply:?}");
            let reply = curl(&format!("{origin}/drey/{path}"), &[])?;
            ensure!(reply.status == 401, "without a token at {path}: {reply:?}");
        }
    }

    let job = format!("{}/FlinkDeployment/{JOB}", stage.cluster.namespace);
    let flink = editor.get(&format!("flink/{job}"))?;
    ensure!(flink.location.starts_with(&format!("{origin}:8081/")), "the link to Flink gave {flink:?}");
    let overview = curl(&format!("{}jobs/overview", flink.location), &[])?;
    ensure!(overview.body.contains("RUNNING"), "Flink's origin gave {overview:?}");

    // Flink's own button cancels a job with a GET.
    let (suspend, before) = (format!("do=suspend&job={job}"), stage.cluster.get(DEPLOYMENT, JOB).await?);
    let id = before["status"]["jobStatus"]["jobId"].as_str().context("the job has no id")?;
    let reply = curl(&format!("{}jobs/{id}/yarn-cancel", flink.location), &[])?;
    ensure!(reply.status == 403, "a cancel at Flink's origin got {reply:?}");
    let reply = editor.act(&suspend)?;
    ensure!(reply.status == 403 && reply.body.contains("page is read-only"), "an action got {reply:?}");
    ensure!(stage.cluster.get(DEPLOYMENT, JOB).await?["spec"] == before["spec"], "a read-only page edited the job");

    values["ui"]["readOnly"] = false.into();
    release.install(&values).await?;
    pages_are_served(&release, &origin).await?;
    let plan = editor.get(&format!("act?{suspend}"))?;
    let seen = plan.body.split_once("name=\"seen\" value=\"").and_then(|(_, rest)| rest.split_once('"'));
    let reply = editor.act(&format!("{suspend}&seen={}", seen.with_context(|| format!("no plan: {plan:?}"))?.0))?;
    ensure!(reply.status == 303, "an action got {reply:?}");
    stage.in_state(JOB, "SUSPENDED").await?;
    release.end();
    Ok(())
}
