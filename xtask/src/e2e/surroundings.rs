//! What a cluster needs around it: an Ingress, files, certificates, ZooKeeper.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use drey_api::config::Config;
use drey_flink::ObjectKind;
use drey_zookeeper::HaStore;
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint, Nothing};
use crate::harness::{Stage, eventually};
use crate::shell;

pub(super) const PASSWORD: &str = "hunter2-store";

pub(super) async fn ingress_and_mounts(stage: &mut Stage) -> Result<()> {
    let files = tempfile::tempdir()?;
    let path = |name: &str| files.path().join(name).to_string_lossy().into_owned();
    for name in ["core-site.xml", "krb5.conf", "job.keytab"] {
        fs::write(path(name), format!("# {name}\n"))?;
    }
    let settings = json!({
        "security.kerberos.login.keytab": path("job.keytab"),
        "security.kerberos.login.principal": "job",
        "security.kerberos.krb5-conf.path": path("krb5.conf"),
        "security.delegation.tokens.enabled": false,
    });
    let spec = json!({"flinkConfiguration": settings, "ingress": {"template": "{{name}}.example.com"}});
    stage.start_operator(&[]).await?;
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", spec)?)?;
    stage.with_error(JOB, "drey.files.allowed").await?;

    let allowed = [path("job.keytab"), path("krb5.conf")].join(";");
    stage.start_operator(&[("drey.files.allowed", &allowed), ("HADOOP_CONF_DIR", &path(""))]).await?;
    stage.next_run(0, Nothing).await?;
    let mounted = ["/opt/hadoop/conf/core-site.xml", "/etc/krb5.conf", "/opt/kerberos/kerberos-keytab/job.keytab"];
    for pod in stage.cluster.kubectl(&["get", "pods", "-o", "name"])?.lines() {
        let seen = stage.cluster.kubectl(&[&["exec", pod, "--", "cat"], &mounted[..]].concat())?;
        ensure!(seen == "# core-site.xml\n# krb5.conf\n# job.keytab\n", "{pod} has {seen}");
    }

    let pods = stage.pods(JOB).await?;
    let leads_from = |host: &'static str| {
        move |ingress: &Value| {
            let rule = &ingress["spec"]["rules"][0];
            rule["host"] == host && rule["http"]["paths"][0]["backend"]["service"]["name"] == "counter-rest"
        }
    };
    stage.until(ObjectKind::Ingress, JOB, "has an Ingress", leads_from("counter.example.com")).await?;
    stage.edit(JOB, json!({"ingress": {"template": "other.example.com"}})).await?;
    stage.until(ObjectKind::Ingress, JOB, "has the new host", leads_from("other.example.com")).await?;
    stage.edit(JOB, json!({"ingress": null})).await?;
    stage.gone(ObjectKind::Ingress, JOB).await?;
    stage.ready(JOB).await?;
    ensure!(stage.pods(JOB).await? == pods, "an edit of the Ingress restarted the job");
    Ok(())
}

/// Has Java's keytool make a key in `key.p12`, and add its certificate to `trust.jks`.
pub(super) fn new_key(directory: &Path, alias: &str) -> Result<()> {
    let keytool = |words: &str| {
        let mut command = Command::new("keytool");
        command.current_dir(directory).args(words.split(' ')).args(["-alias", alias, "-storepass", PASSWORD]);
        shell::output(&mut command, "")
    };
    keytool("-genkeypair -keyalg RSA -dname CN=flink -storetype PKCS12 -keystore next.p12")?;
    keytool("-exportcert -keystore next.p12 -file next.der")?;
    keytool("-importcert -noprompt -file next.der -storetype JKS -keystore trust.jks")?;
    Ok(fs::rename(directory.join("next.p12"), directory.join("key.p12"))?)
}

pub(super) async fn mutual_tls(stage: &mut Stage) -> Result<()> {
    let settings = json!({
        "security.ssl.rest.enabled": true,
        "security.ssl.rest.authentication-enabled": true,
        "security.ssl.algorithms": "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256",
        "security.ssl.rest.keystore": "/data/key.p12",
        "security.ssl.rest.keystore-password": PASSWORD,
        "security.ssl.rest.key-password": PASSWORD,
        "security.ssl.rest.truststore": "/data/trust.jks",
        "security.ssl.rest.truststore-password": PASSWORD,
    });
    let manifest = stage.manifest(JOB, "savepoint", json!({ "flinkConfiguration": settings }))?;
    let stores = stage.volume();
    let (key, trust) = (stores.join("key.p12"), stores.join("trust.jks"));
    new_key(&stores, "first")?;
    let (key_path, trust_path) = (key.to_string_lossy(), trust.to_string_lossy());
    let own = [("OPERATOR_KEYSTORE_PATH", &*key_path), ("OPERATOR_TRUSTSTORE_PATH", &trust_path)];
    stage.start_operator(&[&own[..], &[("OPERATOR_KEYSTORE_PASSWORD", PASSWORD)]].concat()).await?;
    stage.cluster.apply(&manifest)?;
    stage.next_run(0, Nothing).await?;

    // The next cluster has another key, which the operator learns of without a restart.
    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    fs::remove_file(&trust)?;
    new_key(&stores, "second")?;
    stage.upgrade(json!({"job": {"state": "running"}}), Everything).await?;
    ensure!(!stage.log().contains(PASSWORD), "the log holds the stores' password");
    Ok(())
}

impl Stage {
    /// Gives its address.
    pub(super) async fn start_zookeeper(&self) -> Result<String> {
        // Flink's own jar holds a whole ZooKeeper.
        let main = "org.apache.flink.shaded.zookeeper3.org.apache.zookeeper.server.ZooKeeperServerMain";
        let container = json!({
            "name": "zookeeper",
            "image": self.manifest(JOB, "stateless", json!({}))?["spec"]["image"],
            "command": ["java", "-Dzookeeper.admin.enableServer=false", "-cp", "/opt/flink/lib/*", main, "2181", "/tmp/data"],
            "readinessProbe": {"tcpSocket": {"port": 2181}, "periodSeconds": 1},
        });
        let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 1});
        self.cluster.create(ObjectKind::Pod, &json!({"metadata": {"name": "zookeeper"}, "spec": spec})).await?;
        let is_ready = |pod: &Value| pod["status"]["containerStatuses"][0]["ready"] == true;
        let pod = self.until(ObjectKind::Pod, "zookeeper", "is ready", is_ready).await?;
        Ok(format!("{}:2181", pod["status"]["podIP"].as_str().context("no address")?))
    }
}

pub(super) async fn zookeeper(stage: &mut Stage) -> Result<()> {
    let quorum = stage.start_zookeeper().await?;
    let settings = json!({"high-availability": "zookeeper", "high-availability.zookeeper.quorum": quorum});

    stage.deploy("last-state", json!({ "flinkConfiguration": settings })).await?;
    // A stored job graph would run the old job, which writes to the old trace.
    let count = stage.trace(JOB)?.runs[0].last_count;
    stage.edit(JOB, json!({"job": {"args": ["/data/second.trace"]}})).await?;
    let has_checkpointed = async || Ok(stage.trace("second")?.runs.pop().filter(|run| run.snapshots.len() >= 2));
    let second = eventually("the new job has checkpointed", stage.patience, has_checkpointed);
    let restored = second.await?.restored;
    ensure!(restored > 0 && stage.trace(JOB)?.runs[0].snapshots.contains(&restored), "{restored} after {count}");
    let path = stage.restore_path().await?;
    ensure!(!path.contains("/chk-"), "the upgrade did not go through the HA metadata, but {path}");
    stage.ready(JOB).await?;
    stage.cluster.delete(ObjectKind::Deployment, JOB).await?;
    stage.next_run_of("second", 1, LastCheckpoint).await?;

    let config = Config::from_iter([("high-availability.zookeeper.quorum", quorum)]);
    let store = HaStore::new(&config, JOB, Duration::from_secs(30)).map_err(anyhow::Error::msg)?;
    ensure!(store.read().await?.iter().any(|entry| entry.has_checkpoint), "ZooKeeper holds no checkpoint");
    stage.cluster.kubectl(&["delete", "flinkdeployment", JOB, "--timeout=2m"])?;
    ensure!(store.read().await?.is_empty(), "nodes are left in ZooKeeper");
    Ok(())
}
