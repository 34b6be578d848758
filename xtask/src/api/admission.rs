//! Admission policies, webhooks and controllers that act on Drey's objects.

use std::net::Ipv4Addr;
use std::time::Duration;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use http::Method;
use serde_json::{Value, json};

use super::fixtures::{Flink, JOB, job, settings};
use super::proxy::Proxy;
use crate::harness::{BLUE_GREEN, DEPLOYMENT, Operator, Stage, error_of, eventually};
use crate::stand_in::{MISSING_IMAGE, Manner};

const PREFLIGHT: &str = "drey.upgrade.preflight.enabled";
const REST: &str = "job-rest";
/// The start of each policy's name.
const MARK: &str = "test";

/// Objects outside the scenario's namespace. They go when this is dropped.
pub(super) struct Installed<'s> {
    stage: &'s Stage,
    manifest: Value,
}

impl Drop for Installed<'_> {
    fn drop(&mut self) {
        let _ = self.stage.cluster.kubectl_with(&["delete", "-f", "-"], &self.manifest.to_string());
    }
}

impl Stage {
    fn install(&self, items: &[Value]) -> Result<Installed<'_>> {
        let installed =
            Installed { stage: self, manifest: json!({"apiVersion": "v1", "kind": "List", "items": items}) };
        self.cluster.apply(&installed.manifest)?;
        Ok(installed)
    }

    fn own_namespace(&self) -> Value {
        json!({"matchLabels": {"kubernetes.io/metadata.name": self.cluster.namespace}})
    }

    /// Returns once the policy is in force. For that, it also refuses a ConfigMap of a name of its own.
    async fn policy(
        &self,
        kind: &str,
        (resource, operations): (&str, &[&str]),
        body: impl Fn(&str) -> Value,
    ) -> Result<Installed<'_>> {
        let name = format!("{MARK}-{:08x}", fastrand::u32(..));
        let mut spec = body(&format!("has(request.name) && request.name == '{name}'"));
        let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": operations, "resources": [resource]});
        let mark = json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["configmaps"], "resourceNames": [name]});
        spec["matchConstraints"] = json!({"namespaceSelector": self.own_namespace(), "resourceRules": [rule, mark]});
        let mut binding = json!({"policyName": name});
        let version = if kind == "Validating" {
            binding["validationActions"] = json!(["Deny"]);
            "v1"
        } else {
            "v1beta1"
        };
        let object = |suffix: &str, spec| {
            let version = format!("admissionregistration.k8s.io/{version}");
            json!({"apiVersion": version, "kind": format!("{kind}AdmissionPolicy{suffix}"), "metadata": {"name": name}, "spec": spec})
        };
        let installed = self.install(&[object("", spec), object("Binding", binding)])?;
        let (path, map) =
            (self.cluster.path(ObjectKind::ConfigMap) + "?dryRun=All", json!({"metadata": {"name": name}}));
        let is_refused = async || Ok(self.cluster.request(Method::POST, &path, &map).await.err());
        eventually("the policy is in force", self.patience, is_refused).await?;
        Ok(installed)
    }

    async fn require(&self, resource: &str, expression: &str, message: &str) -> Result<Installed<'_>> {
        self.require_of((resource, &["CREATE"]), expression, message).await
    }

    pub(super) async fn require_of(
        &self,
        target: (&str, &[&str]),
        expression: &str,
        message: &str,
    ) -> Result<Installed<'_>> {
        let body = |is_mark: &str| json!({"validations": [{"expression": format!("!({is_mark}) && ({expression})"), "message": message}]});
        self.policy("Validating", target, body).await
    }

    /// `patches` is a list of `JSONPatch` values, in CEL.
    async fn mutate(&self, target: (&str, &[&str]), patches: &str) -> Result<Installed<'_>> {
        let body = |is_mark: &str| {
            let expression = format!("{is_mark} ? [JSONPatch{{op: 'remove', path: '/absent'}}] : ({patches})");
            json!({"reinvocationPolicy": "Never", "mutations": [{"patchType": "JSONPatch", "jsonPatch": {"expression": expression}}]})
        };
        self.policy("Mutating", target, body).await
    }

    pub(super) async fn begin_counting(&self, options: &[(&str, &str)]) -> Result<(Flink, Proxy, Operator)> {
        let (flink, proxy) = (Flink::start(self).await?, Proxy::start(self.kubeconfig.path()).await?);
        let operator = Operator::start(proxy.kubeconfig.path(), &self.cluster.namespace, options).await?;
        Ok((flink, proxy, operator))
    }

    async fn pair_serves(&self, state: &str) -> Result<Value> {
        let serves = |pair: &Value| {
            pair["status"]["blueGreenState"] == state && pair["status"]["jobStatus"]["state"] == "RUNNING"
        };
        self.until(BLUE_GREEN, JOB, &format!("is {state} and runs"), serves).await
    }

    async fn start_pair(&self) -> Result<Value> {
        let spec = json!({"template": {"spec": job(JOB, json!({}))["spec"]}});
        let kind = "FlinkBlueGreenDeployment";
        let pair = json!({"apiVersion": drey_api::API_VERSION, "kind": kind, "metadata": {"name": JOB}, "spec": spec});
        self.cluster.create(BLUE_GREEN, &pair).await?;
        self.pair_serves("ACTIVE_BLUE").await
    }

    async fn edit_pair_template(&self, spec: Value) -> Result<Value> {
        self.cluster.patch(BLUE_GREEN, JOB, &json!({"spec": {"template": {"spec": spec}}})).await
    }
}

fn set(path: &str, value: &str) -> String {
    format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]")
}

fn main_container(mut container: Value, volumes: &Value) -> Value {
    container["name"] = "flink-main-container".into();
    json!({"jobManager": {"podTemplate": {"spec": {"containers": [container], "volumes": volumes}}}})
}

/// The writes, dry runs included, of the next seconds.
async fn writes_within(proxy: &Proxy, seconds: u64) -> Vec<(Method, String)> {
    proxy.log().requests.clear();
    tokio::time::sleep(Duration::from_secs(seconds)).await;
    proxy.log().requests.drain(..).filter(|(method, _)| method != Method::GET).collect()
}

pub(super) fn runs_untouched(flink: &Flink, starts: usize) -> Result<()> {
    let seen = flink.site(JOB, |site| (site.starts().len(), site.live_jobs()));
    ensure!(seen == (starts, 1), "the job's starts and live runs are {seen:?}");
    Ok(())
}

pub(super) async fn admission_guesses_hold_no_upgrade(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[("drey.upgrade.preflight.timeout", "2 s")]).await?;
    stage.run_job(JOB, json!({})).await?;
    let _owned = stage.require("pods", "has(object.metadata.ownerReferences)", "no bare pods").await?;
    stage.restart(JOB).await?;
    let events = stage.events().await?;
    ensure!(events.iter().all(|event| event["type"] == "Normal"), "a policy against bare pods gave a Warning");

    let only_controllers = "!request.userInfo.username.endsWith(':flink-operator')";
    let _by_user = stage.require("pods", only_controllers, "only controllers make pods").await?;
    stage.restart(JOB).await?;
    let warning = stage.event(JOB, "PreflightInconclusive").await?;
    ensure!(warning["message"].to_string().contains("only controllers make pods"), "{warning}");

    let volumes = json!([{"name": "vault", "csi": {"driver": "secrets-store.csi.k8s.io"}}]);
    let reads =
        json!({"envFrom": [{"secretRef": {"name": "synced"}}], "volumeMounts": [{"name": "vault", "mountPath": "/v"}]});
    stage.edit(JOB, main_container(reads, &volumes)).await?;
    stage.ready(JOB).await?;
    runs_untouched(&flink, 4)
}

pub(super) async fn admission_faults_spare_the_job(stage: &mut Stage) -> Result<()> {
    let (flink, proxy, _operator) = stage.begin_counting(&[("drey.upgrade.preflight.timeout", "0 s")]).await?;
    let ha = json!({"high-availability.type": "kubernetes", "high-availability.storageDir": "file:///data/ha"});
    stage.run_job(JOB, settings(ha)).await?;

    let _policy = stage.require("pods", "!has(object.spec.hostname)", "no host names").await?;
    stage.edit(JOB, json!({"jobManager": {"podTemplate": {"spec": {"hostname": "a"}}}})).await?;
    ensure!(error_of(&stage.with_error(JOB, "no host names").await?).contains(PREFLIGHT), "no way past is named");

    let service = json!({"metadata": {"name": JOB}, "spec": {"ports": [{"port": 80}]}});
    stage.cluster.create(ObjectKind::Service, &service).await?;
    let no_ha = json!({"high-availability.type": null, "high-availability.storageDir": null});
    stage.edit(JOB, json!({"jobManager": {"podTemplate": null}, "flinkConfiguration": no_ha})).await?;
    stage.with_error(JOB, "Service job exists and belongs to another application").await?;
    stage.cluster.delete(ObjectKind::Service, JOB).await?;
    stage.ready(JOB).await?;

    proxy.log().requests.clear();
    let secrets: Vec<_> = (0..1500).map(|n| json!({"secretRef": {"name": format!("s{n}")}})).collect();
    stage.edit(JOB, main_container(json!({"envFrom": secrets}), &Value::Null)).await?;
    stage.with_error(JOB, "Secret s0 does not exist").await?;
    tokio::time::sleep(Duration::from_secs(5)).await;
    // Checks after 0, 2 and 4 s, and on a slow machine one more.
    let reads = proxy.log().requests.iter().filter(|(_, path)| path.contains("/secrets/")).count();
    ensure!(reads <= 20, "{reads} requests for Secrets");
    runs_untouched(&flink, 2)
}

pub(super) async fn admission_changes_the_image_of_real_pods_only(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    let mirror = format!("has(object.metadata.labels) ? {} : []", set("/spec/containers/0/image", "'mirror/flink'"));
    let _policy = stage.mutate(("pods", &["CREATE"]), &mirror).await?;
    stage.edit(JOB, json!({"image": MISSING_IMAGE})).await?;
    stage.ready(JOB).await?;
    stage.event(JOB, "PreflightInconclusive").await?;
    runs_untouched(&flink, 2)
}

/// The webhook accepts connections and never answers. It selects one object, so that the test stays short.
pub(super) async fn admission_webhook_times_out_and_fails_open(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[("drey.upgrade.preflight.timeout", "1 h")]).await?;
    stage.run_job(JOB, json!({})).await?;
    let silent = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let _webhook = stage.install(&[json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": stage.cluster.namespace},
        "webhooks": [{
            "name": "silent.example.com",
            "clientConfig": {"url": format!("https://{}", silent.local_addr()?)},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["services"]}],
            "matchConditions": [{"name": "rest", "expression": format!("has(request.name) && request.name == '{REST}'")}],
            "namespaceSelector": stage.own_namespace(),
            "failurePolicy": "Ignore",
            "timeoutSeconds": 11,
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }],
    })])?;
    // A policy that is created later comes into force no sooner.
    let _later = stage.require("secrets", "true", "never").await?;
    stage.restart(JOB).await?;
    tokio::time::timeout(Duration::from_secs(1), silent.accept()).await??;
    runs_untouched(&flink, 2)
}

pub(super) async fn admission_alters_deployments(stage: &mut Stage) -> Result<()> {
    let (flink, proxy, _operator) = stage.begin_counting(&[]).await?;
    stage.run_job(JOB, json!({})).await?;
    let created = ("deployments", &["CREATE"][..]);
    for (nonce, (path, value, words)) in [
        ("/metadata/labels", "{'a': 'b'}", "removes the label"),
        ("/spec/replicas", "2", "sets `spec.replicas` to 2"),
        ("/metadata/annotations", "{'a': 'b'}", "removes the annotation"),
    ]
    .into_iter()
    .enumerate()
    {
        let _policy = stage.mutate(created, &set(path, value)).await?;
        stage.edit(JOB, json!({"restartNonce": nonce})).await?;
        stage.with_error(JOB, words).await?;
        runs_untouched(&flink, 1)?;
        if path.ends_with("annotations") {
            stage.cluster.create(DEPLOYMENT, &job("new", json!({}))).await?;
            stage.with_error("new", words).await?;
            let writes = writes_within(&proxy, 3).await;
            ensure!(writes.len() < 10, "a loop: {writes:?}");
            ensure!(stage.cluster.get(ObjectKind::Deployment, "new").await?.is_null(), "the Deployment was created");
        }
    }
    stage.ready("new").await?;
    stage.ready(JOB).await?;

    let unpauses = stage.mutate(created, &set("/spec/paused", "false")).await?;
    stage.edit(JOB, json!({"restartNonce": 9})).await?;
    stage.with_error(JOB, "removes `spec.paused`").await?;
    stage.edit(JOB, settings(json!({PREFLIGHT: "false"}))).await?;
    stage.ready(JOB).await?;
    ensure!(matches!(flink.starts(JOB)[..], [None, Some(_), Some(_)]), "the runs: {:?}", flink.starts(JOB));

    let _stays_paused = stage.mutate(("deployments", &["UPDATE"]), &set("/spec/paused", "true")).await?;
    drop(unpauses);
    tokio::time::sleep(Duration::from_secs(2)).await;
    stage.cluster.create(DEPLOYMENT, &job("paused", json!({}))).await?;
    stage.with_error("paused", "undoes the change of `spec.paused`").await.map(drop)
}

pub(super) async fn admission_and_controllers_keep_their_ingress_fields(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    let class = stage.cluster.namespace.clone();
    let _class = stage.install(&[json!({
        "apiVersion": "networking.k8s.io/v1",
        "kind": "IngressClass",
        "metadata": {"name": class, "annotations": {"ingressclass.kubernetes.io/is-default-class": "true"}},
        "spec": {"controller": "example.com/none"},
    })])?;
    let ingress = json!({"template": "a.example.com", "annotations": {"own": "1"}, "tls": [{"secretName": "a"}]});
    stage.run_job(JOB, json!({ "ingress": ingress })).await?;
    let added = json!({"metadata": {"annotations": {"cloud": "1"}, "labels": {"cost": "1"}}});
    stage.cluster.patch(ObjectKind::Ingress, JOB, &added).await?;
    let edit = async |host: &str, class: Value| {
        stage
            .edit(JOB, json!({"ingress": {"template": host, "annotations": null, "tls": null, "className": class}}))
            .await?;
        stage.until(ObjectKind::Ingress, JOB, "has the new host", |it| it["spec"]["rules"][0]["host"] == host).await
    };
    let edited = edit("b.example.com", Value::Null).await?;
    ensure!(edited["spec"]["ingressClassName"] == class && edited["spec"]["tls"].is_null(), "{}", edited["spec"]);
    ensure!(edited["metadata"]["annotations"] == json!({"cloud": "1"}), "{}", edited["metadata"]["annotations"]);
    ensure!(edited["metadata"]["labels"]["cost"] == "1", "a label of another's is gone");
    ensure!(edit("c.example.com", "named".into()).await?["spec"]["ingressClassName"] == "named");
    ensure!(edit("d.example.com", Value::Null).await?["spec"]["ingressClassName"] == class, "no default class");
    Ok(())
}

pub(super) async fn admission_of_leftover_and_vanishing_services(stage: &mut Stage) -> Result<()> {
    let flink = stage.begin(&[]).await?;
    stage.run_job(JOB, settings(json!({"kubernetes.rest-service.exposed.type": "NodePort"}))).await?;
    let orphaned = json!({"metadata": {"ownerReferences": null, "annotations": {"cloud": "1"}}});
    let before = stage.cluster.patch(ObjectKind::Service, REST, &orphaned).await?;
    stage.restart(JOB).await?;
    let after = stage.cluster.get(ObjectKind::Service, REST).await?;
    ensure!(after["spec"] == before["spec"] && after["metadata"]["annotations"]["cloud"] == "1", "{after}");

    let held = json!({"metadata": {"ownerReferences": null, "finalizers": ["example.com/load-balancer"]}});
    stage.cluster.patch(ObjectKind::Service, REST, &held).await?;
    stage.cluster.delete(ObjectKind::Service, REST).await?;
    stage.edit(JOB, json!({"restartNonce": 1})).await?;
    stage.with_error(JOB, "example.com/load-balancer").await?;
    stage.cluster.patch(ObjectKind::Service, REST, &json!({"metadata": {"finalizers": null}})).await?;
    stage.ready(JOB).await?;

    // The stand-in needs no Service, so it is told to stop answering.
    let files = stage.cluster.get(ObjectKind::ConfigMap, "flink-config-job").await?["data"].take();
    stage.cluster.kubectl(&["delete", "service/job-rest", "configmap/flink-config-job"])?;
    flink.site(JOB, |site| site.manner = Manner::Malformed);
    stage.edit(JOB, settings(json!({"kubernetes.operator.reconcile.interval": "1 s"}))).await?;
    stage.until(ObjectKind::Service, REST, "is back", Value::is_object).await?;
    let map = stage.until(ObjectKind::ConfigMap, "flink-config-job", "is back", Value::is_object).await?;
    ensure!(map["data"] == files, "the files were {files}, and are {}", map["data"]);
    flink.site(JOB, |site| site.manner = Manner::Proper);
    stage.event(JOB, "Recreated").await?;
    stage.ready(JOB).await?;
    runs_untouched(&flink, 3)
}

pub(super) async fn admission_of_a_name_that_another_cluster_uses(stage: &mut Stage) -> Result<()> {
    let _flink = stage.begin(&[]).await?;
    stage.run_job("a", json!({"mode": "standalone"})).await?;
    stage.cluster.create(DEPLOYMENT, &job("a-taskmanager", json!({}))).await?;
    stage.event("a-taskmanager", "NameTaken").await?;
    stage.cluster.kubectl(&["delete", "flinkdeployment", "a-taskmanager", "--timeout=30s"])?;
    ensure!(stage.cluster.get(ObjectKind::Deployment, "a-taskmanager").await?.is_object(), "a lost its TaskManagers");
    Ok(())
}

/// It reads no condition, so it also runs with `--crds` of the Java operator 1.14.
pub(super) async fn admission_alters_blue_green_sides(stage: &mut Stage) -> Result<()> {
    let (flink, proxy, _operator) = stage.begin_counting(&[]).await?;
    let sides = ("flinkdeployments", &["CREATE", "UPDATE"][..]);
    let option = set("/spec/flinkConfiguration/kubernetes.operator.job.restart.failed", "'true'");
    let _option = stage.mutate(sides, &option).await?;
    stage.start_pair().await?;
    stage.event(JOB, "SideAltered").await?;

    let _image = stage.mutate(sides, &set("/spec/image", "'mirror/flink'")).await?;
    stage.edit_pair_template(json!({"restartNonce": 1})).await?;
    stage.pair_serves("ACTIVE_GREEN").await?;
    stage.gone(DEPLOYMENT, "job-blue").await?;
    let writes = writes_within(&proxy, 3).await;
    ensure!(!writes.iter().any(|(_, path)| path.ends_with("/job-green") || path.contains("bluegreen")), "{writes:?}");
    ensure!(matches!(flink.starts("job-green")[..], [Some(_)]), "green's runs: {:?}", flink.starts("job-green"));

    let _stateless = stage.mutate(sides, &set("/spec/job/initialSavepointPath", "''")).await?;
    stage.edit_pair_template(json!({"restartNonce": 2})).await?;
    let is_aborted = |pair: &Value| pair["status"]["error"].to_string().contains("without the old side's state");
    stage.until(BLUE_GREEN, JOB, "aborts", is_aborted).await?;
    ensure!(flink.site("job-green", |site| site.live_jobs()) == 1, "the side with the state was stopped");
    Ok(())
}
