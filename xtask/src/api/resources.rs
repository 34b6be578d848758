//! What a user sees on a resource.

use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use futures_util::StreamExt;
use http::Method;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, WatchEvent, WatchParams};
use serde_json::json;

use super::fixtures::{Flink, JOB, job, settings};
use super::proxy::Proxy;
use crate::e2e::warm::warm;
use crate::harness::{DEPLOYMENT, Operator, SNAPSHOT, Stage, condition, error_of, eventually};
use crate::stand_in::{MISSING_IMAGE, Manner};

/// Every version of the status that a tool could have read.
pub(super) async fn upgrade_with_truthful_conditions(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    let kind = ApiResource::from_gvk(&GroupVersionKind::gvk("flink.apache.org", "v1beta1", "FlinkDeployment"));
    let api = Api::<DynamicObject>::namespaced_with(stage.cluster.client.clone(), &stage.cluster.namespace, &kind);
    let mut versions = api.watch(&WatchParams::default(), "0").await?.boxed();

    stage.run_job(JOB, json!({})).await?;
    stage.edit(JOB, json!({"job": {"parallelism": 2}})).await?;
    stage.cluster.kubectl(&["wait", "--for=condition=Ready", "flinkdeployment", JOB])?;
    let starts = flink.starts(JOB);
    ensure!(matches!(&starts[..], [None, Some(path)] if path.contains("SYNC_SAVEPOINT")), "the runs: {starts:?}");
    stage.cluster.delete(DEPLOYMENT, JOB).await?;

    while let Some(WatchEvent::Added(version) | WatchEvent::Modified(version)) = versions.next().await.transpose()? {
        let resource = json!(version);
        let (status, is_ready) = (&resource["status"], condition(&resource, "Ready")["status"] == "True");
        let is_first = resource["metadata"]["generation"] == 1;
        ensure!(!is_ready || status["jobStatus"]["state"] == "RUNNING", "Ready with no running job: {status}");
        ensure!(!is_ready || condition(&resource, "Reconciling").is_null(), "both Ready and Reconciling: {status}");
        ensure!(!is_first || status["jobManagerDeploymentStatus"] != "MISSING", "MISSING before the first deploy");
        ensure!(error_of(&resource).is_empty(), "an error on the way: {}", error_of(&resource));
    }
    Ok(())
}

pub(super) async fn bad_resources_harm_only_themselves(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    // The CRD takes any JSON here, and no parser takes it this deep.
    let deep = (0..200).fold("1".to_owned(), |inner, _| format!(r#"{{"a":{inner}}}"#));
    let manifest = job("undecodable", settings(json!({"a": "DEEP"}))).to_string().replace(r#""DEEP""#, &deep);
    stage.cluster.kubectl_with(&["create", "-f", "-"], &manifest)?;
    let error = ["get", "flinkdeployment", "undecodable", "-o", "jsonpath={.status.error}"];
    let has_error = async || Ok(stage.cluster.kubectl(&error)?.contains("spec.flinkConfiguration").then_some(()));
    eventually("the undecodable resource shows an error", stage.patience, has_error).await?;
    stage.cluster.kubectl(&["delete", "flinkdeployment", "undecodable", "--timeout=30s"])?;

    stage.cluster.create(DEPLOYMENT, &job("garbled", json!({}))).await?;
    stage.ready("garbled").await?;
    let garbled = json!({"status": {"reconciliationStatus": {"lastReconciledSpec": "{"}}});
    stage.cluster.patch(DEPLOYMENT, "garbled/status", &garbled).await?;
    stage.edit("garbled", json!({"restartNonce": 1})).await?;
    stage.with_error("garbled", "lastReconciledSpec").await?;

    stage.run_job(JOB, json!({})).await?;
    stage.edit(JOB, json!({"job": {"parallelism": -1}, "taskManager": {"resource": {"memory": "much"}}})).await?;
    let invalid = stage.with_error(JOB, "spec.job.parallelism").await?;
    ensure!(error_of(&invalid).contains("spec.taskManager.resource.memory"), "only one problem is reported");
    ensure!(condition(&invalid, "Stalled")["status"] == "True", "an invalid spec is not Stalled");
    stage.edit(JOB, json!({"job": {"parallelism": 1}, "taskManager": {"resource": {"memory": "1024m"}}})).await?;
    stage.ready(JOB).await?;
    ensure!([JOB, "garbled"].iter().all(|name| flink.starts(name).len() == 1), "a job was restarted");
    Ok(())
}

pub(super) async fn created_suspended(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.cluster.create(DEPLOYMENT, &job(JOB, json!({"job": {"state": "suspended"}}))).await?;
    let suspended = stage.in_state(JOB, "SUSPENDED").await?;
    ensure!(["Ready", "Reconciling", "Stalled"].iter().all(|name| condition(&suspended, name).is_null()));
    ensure!(flink.starts(JOB).is_empty());
    stage.edit(JOB, json!({"job": {"state": "running"}})).await?;
    stage.ready(JOB).await.map(drop)
}

pub(super) async fn preflight_spares_the_running_job(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[("kubernetes.operator.observer.progress-check.interval", "1 s")]).await?;
    stage.run_job(JOB, json!({})).await?;
    let pod = |spec| json!({"taskManager": {"podTemplate": {"spec": spec}}});

    stage.edit(JOB, json!({"serviceAccount": "nobody"})).await?;
    stage.with_error(JOB, r#"serviceaccount "nobody" not found"#).await?;
    stage.edit(JOB, json!({"serviceAccount": "flink"})).await?;

    stage.cluster.kubectl(&[
        "label",
        "namespace",
        &stage.cluster.namespace,
        "pod-security.kubernetes.io/enforce=baseline",
    ])?;
    stage.edit(JOB, pod(json!({"hostPID": true}))).await?;
    stage.with_error(JOB, "violates PodSecurity").await?;

    let volumes = json!([{"name": "a", "configMap": {"name": "absent"}}]);
    let mount = json!([{"name": "flink-main-container", "volumeMounts": [{"name": "a", "mountPath": "/a"}]}]);
    stage.edit(JOB, pod(json!({"hostPID": null, "volumes": volumes, "containers": mount}))).await?;
    stage.with_error(JOB, "ConfigMap absent does not exist").await?;
    ensure!(flink.site(JOB, |site| (site.starts().len(), site.live_jobs())) == (1, 1), "the job was stopped");

    stage.cluster.kubectl(&["create", "quota", "tight", "--hard=pods=1"])?;
    stage.cluster.kubectl(&["wait", "quota", "tight", "--for=jsonpath={.status.used.pods}=1"])?;
    stage.cluster.create(ObjectKind::ConfigMap, &json!({"metadata": {"name": "absent"}})).await?;
    stage.ready(JOB).await?;
    stage.event(JOB, "QuotaTight").await?;
    ensure!(matches!(flink.starts(JOB)[..], [None, Some(_)]));
    Ok(())
}

pub(super) async fn pod_reason_is_kept(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    stage.cluster.create(DEPLOYMENT, &job(JOB, json!({"image": MISSING_IMAGE}))).await?;
    let has_reason =
        |r: &serde_json::Value| r["status"]["error"].as_str().is_some_and(|e| e.contains("ImagePullBackOff"));
    stage.until(DEPLOYMENT, JOB, "shows the pod's reason", has_reason).await?;
    stage.edit(JOB, json!({"image": "flink:1.20"})).await?;
    ensure!(error_of(&stage.ready(JOB).await?).is_empty());
    Ok(())
}

pub(super) async fn failed_pull_spares_the_running_job(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    let image = stage.run_job(JOB, json!({})).await?["spec"]["image"].take();
    stage.edit(JOB, json!({"image": MISSING_IMAGE})).await?;
    stage.with_error(JOB, "could not be pulled: ImagePullBackOff").await?;
    stage.edit(JOB, json!({ "image": image })).await?;
    stage.ready(JOB).await?;
    ensure!(flink.starts(JOB).len() == 1, "the job was restarted");
    let is_tidy = async || Ok(stage.cluster.list(ObjectKind::Pod, "!app").await?.is_empty().then_some(()));
    eventually("the placeholder is gone", stage.patience, is_tidy).await?;

    // Nor does a placeholder that cannot be created hold an upgrade up.
    stage.cluster.kubectl(&["create", "quota", "tight", "--hard=pods=1"])?;
    stage.cluster.kubectl(&["wait", "quota", "tight", "--for=jsonpath={.status.used.pods}=1"])?;
    stage.edit(JOB, json!({"image": "flink:newer"})).await?;
    stage.ready(JOB).await?;
    ensure!(matches!(flink.starts(JOB)[..], [None, Some(_)]));
    Ok(())
}

pub(super) async fn steady_job_costs_no_write(stage: &mut Stage) -> Result<()> {
    let (flink, proxy) = (Flink::start(stage).await?, Proxy::start(stage.kubeconfig.path()).await?);
    let options = [("kubernetes.operator.reconcile.interval", "200 ms")];
    let _operator = Operator::start(proxy.kubeconfig.path(), &stage.cluster.namespace, &options).await?;
    stage.run_job(JOB, settings(json!({"kubernetes.operator.cluster.health-check.enabled": "true"}))).await?;
    let look = async |times: usize| {
        let target = flink.site(JOB, |site| site.requests) + times;
        let has_looked = async || Ok((flink.site(JOB, |site| site.requests) >= target).then_some(()));
        eventually("Flink is asked again", stage.patience, has_looked).await
    };
    // The first checkpoint is news.
    tokio::time::sleep(Duration::from_secs(3)).await;
    proxy.log().requests.clear();
    look(40).await?;
    let writes: Vec<_> = proxy.log().requests.drain(..).filter(|(method, _)| method != Method::GET).collect();
    ensure!(writes.is_empty(), "a steady job cost {writes:?}");
    Ok(())
}

pub(super) async fn bad_replies_hurt_only_their_resource(stage: &mut Stage) -> Result<()> {
    let flink = stage
        .begin(&[
            ("kubernetes.operator.reconcile.parallelism", "1"),
            ("kubernetes.operator.flink.client.timeout", "2 s"),
            ("kubernetes.operator.reconcile.interval", "1 s"),
        ])
        .await?;
    let cases = [
        ("never", Manner::Never, "timed out"),
        ("trickle", Manner::Trickle, "timed out"),
        ("endless", Manner::Endless, "larger than the limit"),
        ("cut", Manner::CutShort, "no answer"),
        ("malformed", Manner::Malformed, "could not be read"),
    ];
    for (name, manner, _) in cases {
        stage.run_job(name, json!({})).await?;
        flink.site(name, |site| site.manner = manner);
    }
    stage.run_job(JOB, json!({})).await?;
    stage.restart(JOB).await?;
    for (name, _, cause) in cases {
        let says_why =
            |r: &serde_json::Value| condition(r, "Ready")["message"].as_str().is_some_and(|m| m.contains(cause));
        stage.until(DEPLOYMENT, name, &format!("says `{cause}`"), says_why).await?;
        flink.site(name, |site| site.manner = Manner::Proper);
    }
    for (name, ..) in cases {
        stage.ready(name).await?;
        ensure!(flink.starts(name).len() == 1, "{name} was restarted");
    }
    Ok(())
}

pub(super) async fn unhealthy_job_is_restarted_or_reported(stage: &mut Stage) -> Result<()> {
    let flink = stage
        .begin(&[
            ("kubernetes.operator.reconcile.interval", "200 ms"),
            ("kubernetes.operator.cluster.health-check.enabled", "true"),
            ("kubernetes.operator.cluster.health-check.restarts.threshold", "1"),
        ])
        .await?;
    for (name, mode) in [("stateless", "stateless"), ("stateful", "savepoint"), ("warm", "stateless")] {
        let spec = json!({"job": {"upgradeMode": mode}});
        stage.run_job(name, if name == "warm" { warm(spec) } else { spec }).await?;
        for _ in 0..2 {
            flink.stand_in.befall(&flink.namespace, name, drey_sim::flink::Job::stumble);
        }
    }
    stage.event("stateless", "RestartUnhealthyJob").await?;
    let cold = stage.event("warm", "ColdUpgrade").await?;
    ensure!(cold["message"].to_string().contains("unhealthy job"), "{cold}");
    let is_restarted = async || Ok((flink.starts("stateless").len() == 2).then_some(()));
    eventually("the stateless job is restarted", stage.patience, is_restarted).await?;
    stage.with_error("stateful", "Restart count hit threshold").await?;
    ensure!(flink.starts("stateful").len() == 1, "a stateful job without HA was restarted");
    Ok(())
}

pub(super) async fn mistyped_options_do_no_harm(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[("kubernetes.operator.savepoint.history.max.count", "1")]).await?;
    let limit = "kubernetes.operator.savepoint.history.max.count";
    stage.run_job(JOB, settings(json!({limit: 5, "kubernetes.operator.job.savepoint-on-delete": true}))).await?;
    let warning = stage.event(JOB, "UnknownOption").await?;
    ensure!(warning["message"].to_string().contains("job.savepoint-on-deletion"), "{warning}");
    // The default that a bad age falls back to is a day, so the count stands in for it.
    stage.restart(JOB).await?;
    stage.restart(JOB).await?;
    stage
        .edit(JOB, settings(json!({limit: null, "kubernetes.operator.savepoint.history.max.age": "3 months"})))
        .await?;
    stage.with_error(JOB, "savepoint.history.max.age").await?;
    tokio::time::sleep(Duration::from_secs(1)).await;
    let kept = stage.cluster.list(SNAPSHOT, "").await?.len();
    ensure!(kept == 2, "{kept} of 2 savepoints are left under an invalid spec");
    Ok(())
}
