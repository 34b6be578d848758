//! The webhook as its callers see it, over a loopback connection and with no cluster behind it.

use std::path::Path;
use std::time::Duration;

use base64::Engine;
use drey_process::logging::LevelSwitch;
use drey_process::{Environment, Settings};
use drey_webhook::{Fatal, WebhookEnvironment};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

struct Webhook {
    port: u16,
    directory: TempDir,
    shutdown: CancellationToken,
    task: JoinHandle<Result<(), Fatal>>,
}

impl Webhook {
    async fn start(variables: &[(&str, &str)]) -> Self {
        let port = std::net::TcpListener::bind("127.0.0.1:0").and_then(|it| it.local_addr()).expect("a port").port();
        let directory = tempfile::tempdir().expect("a directory");
        write_options(directory.path(), "");
        let environment = Environment {
            conf_dir: Some(directory.path().into()),
            kubeconfig: Some(directory.path().join("absent")),
            ..Environment::default()
        };
        let variable = |name: &str| match name {
            "WEBHOOK_SERVER_PORT" => Some(port.to_string()),
            _ => variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).into()),
        };
        let webhook = WebhookEnvironment::read(variable).expect("good variables");
        let settings = Settings::load(&environment).expect("good options");
        let (level, shutdown) = (LevelSwitch::default(), CancellationToken::new());
        let task = tokio::spawn(drey_webhook::run(webhook, environment, settings, level, shutdown.clone()));
        while !task.is_finished() && TcpStream::connect(("127.0.0.1", port)).await.is_err() {
            tokio::task::yield_now().await;
        }
        Self { port, directory, shutdown, task }
    }

    async fn open(&self, head: &str) -> TcpStream {
        let mut stream = TcpStream::connect(("127.0.0.1", self.port)).await.expect("it listens");
        stream.write_all(format!("{head}\r\nconnection: close\r\n\r\n").as_bytes()).await.expect("it reads");
        stream
    }

    async fn post(&self, path: &str, body: &str) -> (u16, String) {
        finish(self.open(&format!("POST {path} HTTP/1.1\r\ncontent-length: {}", body.len())).await, body).await
    }

    async fn review(&self, path: &str, old: &Value, new: &Value) -> Value {
        let request = json!({"uid": "7", "kind": {"kind": new["kind"]}, "object": new, "oldObject": old});
        let (code, reply) = self.post(path, &json!({"request": request}).to_string()).await;
        assert_eq!(code, 200, "{reply}");
        let response = serde_json::from_str::<Value>(&reply).expect("JSON")["response"].take();
        assert_eq!(response["uid"], "7");
        response
    }

    /// The warnings, or the refusal.
    async fn verdict(&self, old: &Value, new: &Value) -> Result<String, String> {
        let response = self.review("/validate", old, new).await;
        if response["allowed"] == true {
            Ok(response["warnings"].to_string())
        } else {
            Err(response["status"].to_string())
        }
    }
}

async fn finish(mut stream: TcpStream, body: &str) -> (u16, String) {
    let mut reply = String::new();
    stream.write_all(body.as_bytes()).await.expect("it reads");
    stream.read_to_string(&mut reply).await.expect("it answers");
    (reply[9..12].parse().expect("a status"), reply.split_once("\r\n\r\n").expect("a body").1.into())
}

fn write_options(directory: &Path, more: &str) {
    let options = format!("kubernetes.operator.dynamic.config.check.interval: 20 ms\n{more}");
    std::fs::write(directory.join("flink-conf.yaml"), options).expect("a file");
}

fn with(object: &Value, changes: Value) -> Value {
    let mut object = object.clone();
    drey_api::json::merge(&mut object, changes);
    object
}

fn deployment(changes: Value) -> Value {
    let size = json!({"resource": {"cpu": 1, "memory": "2g"}});
    let spec = json!({
        "image": "flink:1.20", "flinkVersion": "v1_20", "serviceAccount": "flink", "jobManager": size, "taskManager": size,
        "flinkConfiguration": {
            "state.checkpoints.dir": "s3://a/c", "high-availability.type": "kubernetes", "high-availability.storageDir": "s3://a/h",
        },
        "job": {"jarURI": "local:///job.jar", "parallelism": 1, "upgradeMode": "last-state"},
    });
    json!({"kind": "FlinkDeployment", "metadata": {"name": "orders", "namespace": "team"}, "spec": with(&spec, changes)})
}

fn session_job(cluster: &str) -> Value {
    let spec = json!({"deploymentName": cluster, "job": {"jarURI": "https://jars.example/job.jar"}});
    json!({"kind": "FlinkSessionJob", "metadata": {"name": "orders", "namespace": "team"}, "spec": spec})
}

#[tokio::test]
async fn each_kind_is_refused_with_the_field_at_fault() {
    let webhook = Webhook::start(&[]).await;
    let bad = deployment(json!({"serviceAccount": null, "job": {"parallelism": 0}}));
    let named = |kind, spec| json!({"kind": kind, "metadata": {"name": "a"}, "spec": spec});
    for (object, expected) in [
        (bad.clone(), "spec.serviceAccount"),
        (bad.clone(), "spec.job.parallelism"),
        (deployment(json!({"job": {"args": "text"}})), "spec.job.args"),
        (session_job("No Name"), "spec.deploymentName"),
        (named("FlinkStateSnapshot", json!({"checkpoint": {}})), "spec.jobReference"),
        (
            named("FlinkBlueGreenDeployment", json!({"template": {"spec": bad["spec"]}})),
            "spec.template.spec.serviceAccount",
        ),
        (named("Pod", json!({})), "Unexpected resource: Pod"),
    ] {
        let refusal = webhook.verdict(&Value::Null, &object).await.unwrap_err();
        assert!(refusal.contains(expected) && refusal.contains("403"), "{refusal}");
    }
}

#[tokio::test]
async fn a_stored_bad_spec_blocks_neither_its_metadata_nor_its_deletion() {
    let webhook = Webhook::start(&[]).await;
    let bad = with(&deployment(json!({"serviceAccount": null})), json!({"metadata": {"finalizers": ["a"]}}));
    assert_eq!(webhook.verdict(&bad, &with(&bad, json!({"metadata": {"finalizers": null}}))).await.unwrap(), "[]");

    let edited = with(&bad, json!({"spec": {"restartNonce": 1}}));
    assert!(webhook.verdict(&bad, &edited).await.is_err());
    let deleting = with(&edited, json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}));
    assert!(webhook.verdict(&bad, &deleting).await.unwrap().contains("spec.serviceAccount"));
    let canary = with(&bad, json!({"metadata": {"labels": {"flink.apache.org/canary": "true"}}}));
    assert!(webhook.verdict(&Value::Null, &canary).await.is_ok());
}

#[tokio::test]
async fn a_risky_spec_is_admitted_with_a_warning() {
    let webhook = Webhook::start(&[]).await;
    let sound = deployment(json!({}));
    assert_eq!(webhook.verdict(&Value::Null, &sound).await.unwrap(), "[]");
    let option = |key: &str, value: Value| json!({"flinkConfiguration": {key: value}});
    let local = option("state.checkpoints.dir", "file:///data".into());
    for (changes, expected) in [
        (json!({"job": {"upgradeMode": "stateless"}}), "it was `last-state`"),
        (
            with(
                &option("execution.checkpointing.interval", "1s".into()),
                json!({"job": {"upgradeMode": "stateless"}}),
            ),
            "takes checkpoints",
        ),
        (json!({"job": {"initialSavepointPath": "s3://a/s"}}), "does not read it"),
        (json!({"job": {"initialSavepointPath": "s3://a/s", "savepointRedeployNonce": 1}}), "current state is dropped"),
        (json!({"job": {"allowNonRestoredState": true}}), "allowNonRestoredState"),
        (json!({"image": "registry.example:5000/flink:1.19.1-java17"}), "tag says 1.19"),
        (option("high-availability.type", Value::Null), "without high availability"),
        (option("drey.upgrade.preflight.enabld", "false".into()), "nearest is `drey.upgrade.preflight.enabled`"),
        (option("drey.log.level", "DEBUG".into()), "no effect"),
        (json!({"taskManager": {"replicas": 3}}), "`spec.taskManager.replicas` overrides it"),
        (local.clone(), "pod's own disk"),
    ] {
        let warnings = webhook.verdict(&sound, &deployment(changes)).await.unwrap();
        assert!(warnings.contains(expected), "{expected}: {warnings}");
    }
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    let mounted = deployment(with(&local, json!({"podTemplate": {"spec": {"volumes": volumes}}})));
    assert_eq!(webhook.verdict(&sound, &mounted).await.unwrap(), "[]");
    assert!(webhook.verdict(&Value::Null, &session_job("shared")).await.unwrap().contains("cannot be read now"));
}

#[tokio::test]
async fn a_session_job_is_labelled_with_its_cluster() {
    let webhook = Webhook::start(&[]).await;
    let labelled = |labels| with(&session_job("shared"), json!({"metadata": {"labels": labels}}));
    for (object, expected) in [
        (
            session_job("shared"),
            json!([{"op": "add", "path": "/metadata/labels", "value": {"target.session": "shared"}}]),
        ),
        (
            labelled(json!({"a": "b"})),
            json!([{"op": "add", "path": "/metadata/labels/target.session", "value": "shared"}]),
        ),
        (labelled(json!({"target.session": "shared"})), json!([])),
        (session_job("not a label"), json!([])),
        (deployment(json!({})), json!([])),
    ] {
        let response = webhook.review("/mutate", &Value::Null, &object).await;
        let patch = base64::engine::general_purpose::STANDARD.decode(response["patch"].as_str().unwrap()).unwrap();
        assert_eq!(serde_json::from_slice::<Value>(&patch).unwrap(), expected);
    }
}

#[tokio::test]
async fn the_operators_defaults_count_and_are_read_again() {
    let webhook = Webhook::start(&[]).await;
    let template = json!({"kubernetes.pod-template-file": "/only/in/the/operator.yaml"});
    let job = deployment(json!({"job": {"upgradeMode": "savepoint"}, "flinkConfiguration": template}));
    assert!(webhook.verdict(&Value::Null, &job).await.unwrap_err().contains("savepoint directory"));
    write_options(
        webhook.directory.path(),
        "state.savepoints.dir: s3://a/s\ndrey.files.allowed: /only/in/the/operator.yaml",
    );
    let admitted = async { while webhook.verdict(&Value::Null, &job).await.is_err() {} };
    tokio::time::timeout(Duration::from_secs(20), admitted).await.unwrap();
}

#[tokio::test]
async fn a_bad_request_gets_its_own_status() {
    let webhook = Webhook::start(&[]).await;
    assert_eq!(webhook.post("/validate", "{}").await.0, 400);
    assert_eq!(webhook.post("/other", "").await.0, 404);
    assert_eq!(finish(webhook.open("POST /validate HTTP/1.1\r\ncontent-length: 104857600").await, "").await.0, 413);
    let chunked = webhook.open("POST /mutate HTTP/1.1\r\ntransfer-encoding: chunked").await;
    let size = (7 << 20) + 1;
    assert_eq!(finish(chunked, &format!("{size:x}\r\n{}", " ".repeat(size))).await.0, 413);
}

#[tokio::test]
async fn a_review_in_flight_is_answered_after_the_port_has_closed() {
    let webhook = Webhook::start(&[]).await;
    let body = json!({"request": {"uid": "7", "kind": {"kind": "FlinkDeployment"}}}).to_string();
    let slow = webhook.open(&format!("POST /validate HTTP/1.1\r\ncontent-length: {}", body.len())).await;
    webhook.shutdown.cancel();
    assert_eq!(finish(webhook.open("GET /readyz HTTP/1.1").await, "").await.0, 503);
    assert_eq!(finish(webhook.open("GET /livez HTTP/1.1").await, "").await.0, 200);
    while TcpStream::connect(("127.0.0.1", webhook.port)).await.is_ok() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    assert_eq!(finish(slow, &body).await.0, 200);
    webhook.task.await.unwrap().unwrap();
}

#[tokio::test]
async fn a_key_that_cannot_be_used_ends_the_start() {
    let store = concat!(env!("CARGO_MANIFEST_DIR"), "/../tls/tests/stores/cert-manager-modern.p12");
    let webhook = Webhook::start(&[("WEBHOOK_KEYSTORE_FILE", store), ("WEBHOOK_KEYSTORE_PASSWORD", "other")]).await;
    let error = webhook.task.await.unwrap().unwrap_err().to_string();
    assert!(error.contains("cert-manager-modern.p12 cannot be used: its password is wrong"), "{error}");
}
