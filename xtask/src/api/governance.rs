//! What an administrator sets up for tenants: policies, locked options and roles.

use std::process::Command;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::{JOB, job, settings};
use crate::harness::{BLUE_GREEN, Stage, eventually, merge, session_job};
use crate::{lab, shell};

/// A job that every example policy admits.
fn lawful(changes: Value) -> Value {
    let mut spec = settings(json!({"high-availability.type": "kubernetes", "high-availability.storageDir": "/ha"}));
    merge(&mut spec, json!({"image": "registry.example.com/flink:1.20"}));
    merge(&mut spec, changes);
    job(JOB, spec)
}

fn as_pair(job: &Value) -> Value {
    let mut pair = job.clone();
    (pair["kind"], pair["spec"]) = (BLUE_GREEN.as_str().into(), json!({"template": {"spec": job["spec"]}}));
    pair
}

pub(super) async fn example_policies_refuse_what_they_say(stage: &mut Stage) -> Result<()> {
    let policies = shell::root().join("deploy/policies").to_string_lossy().into_owned();
    // This job is older than the policies, and breaks them.
    stage.cluster.apply(&job("old", json!({})))?;
    stage.cluster.kubectl(&["label", "namespace", &stage.cluster.namespace, "flink-policies=enforced"])?;
    stage.cluster.kubectl(&["apply", "-f", &policies])?;
    let outcome = check_policies(stage).await;
    stage.cluster.kubectl(&["delete", "-f", &policies])?;
    outcome
}

async fn check_policies(stage: &mut Stage) -> Result<()> {
    let cluster = stage.cluster.clone();
    let refusal = |manifest: &Value| {
        let reply = cluster.kubectl_with(&["create", "--dry-run=server", "-f", "-"], &manifest.to_string());
        reply.err().map(|error| format!("{error:#}")).unwrap_or_default()
    };
    let sidecar = json!({"spec": {"initContainers": [{"name": "a", "image": "elsewhere/a"}]}});
    for (changes, words) in [
        (json!({"image": "flink:1.20"}), "spec.image must start with registry.example.com/"),
        (json!({"taskManager": {"podTemplate": sidecar}}), "each image in a pod template"),
        (settings(json!({"high-availability.type": null})), "a job that keeps state needs"),
        (settings(json!({"high-availability.type": "none"})), "a job that keeps state needs"),
        (json!({"job": {"parallelism": 65}}), "at most 64"),
        (json!({"taskManager": {"replicas": 17}}), "at most 16"),
        (settings(json!({"env.java.opts.all": "-Da"})), "no key in flinkConfiguration may start with"),
        (settings(json!({"env": {"java": {"opts": "-Da"}}})), "must have flat keys"),
    ] {
        let unlawful = lawful(changes);
        for manifest in [as_pair(&unlawful), unlawful] {
            let is_refused = async || Ok(refusal(&manifest).contains(words).then_some(()));
            let outcome = eventually(&format!("a policy says `{words}`"), stage.patience / 4, is_refused).await;
            ensure!(outcome.is_ok(), "no policy says `{words}`: {}", refusal(&manifest));
        }
    }
    let stateless = json!({"job": {"upgradeMode": "stateless"}, "flinkConfiguration": null});
    for manifest in [lawful(json!({})), lawful(stateless), session_job(JOB, "session", "https://example.com/a.jar")] {
        ensure!(refusal(&manifest).is_empty(), "{}", refusal(&manifest));
    }

    let _flink = stage.begin(&[]).await?;
    stage.ready("old").await?;
    stage.cluster.apply(&as_pair(&lawful(json!({}))))?;
    stage.ready("job-blue").await?;
    let edit = stage.edit("job-blue", json!({"restartNonce": 1})).await;
    ensure!(edit.is_err_and(|error| format!("{error:#}").contains("edit that resource instead")), "a side was edited");
    stage
        .cluster
        .patch(BLUE_GREEN, JOB, &json!({"spec": {"template": {"spec": {"job": {"state": "suspended"}}}}}))
        .await?;
    stage.in_state("job-blue", "SUSPENDED").await?;
    stage.cluster.kubectl(&["delete", "flinkdeployment", "old", "--timeout=30s"]).map(drop)
}

pub(super) async fn locked_option_holds_an_edit(stage: &mut Stage) -> Result<()> {
    let options = [
        ("drey.options.locked", "execution.checkpointing.dir"),
        ("drey.options.forbidden", "env.java.opts.all; s3.*"),
        ("execution.checkpointing.dir", "file:///data/checkpoints"),
    ];
    let flink = stage.begin(&options).await?;
    stage.run_job(JOB, json!({})).await?;
    stage.edit(JOB, settings(json!({"state.checkpoints.dir": "file:///mine"}))).await?;
    stage.with_error(JOB, "[state.checkpoints.dir]: the administrator has locked it").await?;
    let nested = json!({"state.checkpoints.dir": null, "env": {"java.opts": "-Da"}, "drey.options.forbidden": "none"});
    stage.edit(JOB, settings(nested)).await?;
    stage.with_error(JOB, "[env.java.opts]: the administrator forbids it").await?;
    ensure!(flink.starts(JOB).len() == 1, "the job was restarted");
    Ok(())
}

pub(super) async fn user_roles_suffice_for_the_commands(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    let manifest = job(JOB, json!({"restartNonce": 7}));
    stage.run_job(JOB, json!({})).await?;
    stage.until(ObjectKind::ConfigMap, "drey-history-flinkdep-job", "exists", Value::is_object).await?;
    let roles = crate::install::chart::user_roles()?;
    stage.cluster.apply(&roles)?;
    let outcome = async {
        for (role, allowed, denied) in [
            ("view", "history job 1", Some("restart job --yes")),
            ("flink-operator-ops-ci", "plan -f -", Some("restart job --yes")),
            ("edit", "restart job --yes", None),
        ] {
            let account = format!("--serviceaccount={}:{role}", stage.cluster.namespace);
            stage.cluster.kubectl(&["create", "serviceaccount", role])?;
            stage.cluster.kubectl(&["create", "rolebinding", role, &format!("--clusterrole={role}"), &account])?;
            let kubeconfig = tempfile::NamedTempFile::new()?;
            std::fs::write(
                &kubeconfig,
                shell::output(lab::script().args(["kubeconfig", &stage.cluster.namespace, role]), "")?,
            )?;
            let run = |line: &str| {
                let mut command = Command::new(shell::drey()?);
                command
                    .args(line.split(' '))
                    .args(["-n", &stage.cluster.namespace])
                    .env("KUBECONFIG", kubeconfig.path());
                shell::output(
                    &mut command,
                    &if line.starts_with("plan") { manifest.to_string() } else { String::new() },
                )
            };
            eventually(&format!("{role} may see the status"), stage.patience, async || Ok(run("status").ok())).await?;
            run(allowed)?;
            let error = denied.map(|line| format!("{:#}", run(line).err().unwrap_or(anyhow::anyhow!("it passed"))));
            ensure!(error.as_ref().is_none_or(|it| it.contains("cannot patch")), "{role}: {error:?}");
        }
        Ok(())
    }
    .await;
    stage.cluster.kubectl_with(&["delete", "-f", "-"], &roles.to_string())?;
    outcome
}
