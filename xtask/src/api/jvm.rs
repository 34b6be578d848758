//! What an administrator had set up for the Java operator's JVM: a trust store, a proxy and plugins.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::routing::get;
use drey_tls::FileKey;
use serde_json::json;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use super::fixtures::{Flink, JOB};
use crate::harness::{Inbox, Operator, SESSION_JOB, Server, Stage, error_of, eventually, session_job};
use crate::shell;

const CLUSTER: &str = "session";
const LOCAL_JARS: [(&str, &str); 2] = [
    ("kubernetes.operator.user.artifacts.allowed-schemes", "http;https"),
    ("kubernetes.operator.user.artifacts.disallow-restricted-hosts", "false"),
];

fn store(name: &str) -> PathBuf {
    shell::root().join("crates/tls/tests/stores").join(name)
}

/// Ends TLS in front of a server, with a certificate from the root in `trust.p12`.
struct Front {
    url: String,
    _task: JoinSet<()>,
}

impl Front {
    async fn of(server: &Server) -> Result<Self> {
        let key = FileKey::from_pem(&store("server.pem"), &store("server.key"))?;
        let tls = TlsAcceptor::from(Arc::new(drey_tls::server_config(Arc::new(key))));
        let behind = server.url.trim_start_matches("http://").to_owned();
        let (listener, mut task) = (TcpListener::bind("127.0.0.1:0").await?, JoinSet::new());
        let url = format!("https://localhost:{}", listener.local_addr()?.port());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((stream, _)) = listener.accept().await {
                let (handshake, behind) = (tls.accept(stream), TcpStream::connect(behind.clone()));
                connections
                    .spawn(async { tokio::io::copy_bidirectional(&mut handshake.await?, &mut behind.await?).await });
            }
        });
        Ok(Self { url, _task: task })
    }
}

async fn jar_server() -> Result<Server> {
    Server::start(Router::new().route("/job.jar", get("PK"))).await
}

async fn submit(stage: &Stage, origin: &str) -> Result<()> {
    stage.run_job(CLUSTER, json!({"job": null})).await?;
    stage.cluster.create(SESSION_JOB, &session_job(JOB, CLUSTER, &format!("{origin}/job.jar"))).await.map(drop)
}

pub(super) async fn trust_store_serves_jars_events_and_metrics(stage: &mut Stage) -> Result<()> {
    let (jars, inbox) = (jar_server().await?, Inbox::start().await?);
    let (jar_front, inbox_front) = (Front::of(&jars).await?, Front::of(&inbox.server).await?);
    let class = "org.apache.flink.metrics.prometheus.PrometheusPushGatewayReporterFactory";
    let mut options = LOCAL_JARS.to_vec();
    options.extend([
        ("drey.events.sink.url", &*inbox_front.url),
        ("kubernetes.operator.metrics.reporter.push.factory.class", class),
        ("kubernetes.operator.metrics.reporter.push.hostUrl", &inbox_front.url),
        ("kubernetes.operator.metrics.reporter.push.interval", "1 s"),
    ]);
    let _flink = stage.begin(&options).await?;
    submit(stage, &jar_front.url).await?;
    stage.until(SESSION_JOB, JOB, "distrusts the server", |job| error_of(job).contains("UnknownIssuer")).await?;
    ensure!(inbox.bodies().is_empty(), "a server that is not trusted got {:?}", inbox.bodies());

    let path = store("trust.p12");
    let arguments = format!("-Djavax.net.ssl.trustStore={} -Djavax.net.ssl.trustStorePassword=secret", path.display());
    options.push(("JVM_ARGS", &arguments));
    stage.start_operator(&options).await?;
    stage.job_runs(JOB).await?;
    for expected in ["org.apache.flink.drey.status", "flink_k8soperator_"] {
        let has_come = async || Ok(inbox.bodies().concat().contains(expected).then_some(()));
        eventually(&format!("`{expected}` arrives"), stage.patience, has_come).await?;
    }
    Ok(())
}

/// The jar's host has no address, so only the proxy can have served it.
pub(super) async fn proxy_carries_jars_and_no_call_to_flink(stage: &mut Stage) -> Result<()> {
    let (_flink, proxy) = (Flink::start(stage).await?, jar_server().await?);
    let (_, port) = proxy.url.rsplit_once(':').context("the proxy has no port")?;
    let arguments = format!("-Xmx1g -Dhttp.proxyHost=127.0.0.1 -Dhttp.proxyPort={port}");
    stage.start_operator(&[&LOCAL_JARS[..], &[("JVM_ARGS", &arguments)]].concat()).await?;
    submit(stage, "http://jars.invalid").await?;
    stage.job_runs(JOB).await.map(drop)
}

pub(super) async fn policy_plugin_stops_the_start_until_waived(stage: &mut Stage) -> Result<()> {
    let plugins = tempfile::tempdir()?;
    std::fs::create_dir(plugins.path().join("quota"))?;
    let service = "META-INF/services/org.apache.flink.kubernetes.operator.validation.FlinkResourceValidator";
    let mut jar = rawzip::ZipArchiveWriter::new(std::fs::File::create(plugins.path().join("quota/quota.jar"))?);
    let (mut entry, config) = jar.new_file(service).start()?;
    let (_, descriptor) = config.wrap(&mut entry).finish()?;
    entry.finish(descriptor)?;
    jar.finish()?;
    let mounted = ("FLINK_PLUGINS_DIR", &*plugins.path().to_string_lossy());

    let mut refusing = Operator::spawn(stage.kubeconfig.path(), &stage.cluster.namespace, &[mounted])?;
    ensure!(!refusing.exit(Duration::from_secs(10)).await?.success());
    ensure!(refusing.log().contains("`drey.plugins.ignored: quota`"), "{}", refusing.log());

    stage.start_operator(&[mounted, ("drey.plugins.ignored", "quota")]).await?;
    stage.operator()?.logs("The plugin `quota` needs a JVM").await
}
