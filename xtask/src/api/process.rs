//! It starts or it exits, and it stops cleanly.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use drey_process::logging::LevelSwitch;
use drey_process::{Environment, Settings};
use rustix::process::Signal;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::fixtures::{Flink, JOB};
use super::leadership::election;
use super::proxy::{Fault, Proxy};
use crate::harness::{Inbox, Operator, Stage, eventually, free_port, http_get, write_options};

const START_LIMIT: Duration = Duration::from_secs(10);

async fn refuses(kubeconfig: &Path, namespace: &str, options: &[(&str, &str)], words: [&str; 2]) -> Result<()> {
    let mut operator = Operator::spawn(kubeconfig, namespace, options)?;
    ensure!(!operator.exit(START_LIMIT).await?.success(), "it exited with 0");
    let log = operator.log();
    let last = log.lines().last().unwrap_or_default();
    ensure!(last.starts_with("drey: ") && words.iter().all(|word| last.contains(word)), "{words:?} is not in: {log}");
    Ok(())
}

pub(super) async fn failed_start_names_the_cause(stage: &mut Stage) -> Result<()> {
    let (account, namespace) = (stage.kubeconfig.path(), &*stage.cluster.namespace);
    let key = "kubernetes.operator.reconcile.interval";
    refuses(account, namespace, &[(key, "soon")], [key, "duration"]).await?;
    let taken = TcpListener::bind("127.0.0.1:0")?;
    let (key, port) = ("kubernetes.operator.health.probe.port", taken.local_addr()?.port().to_string());
    refuses(account, namespace, &[(key, &port)], [&port, key]).await?;
    let reporter = super::metrics::prometheus(&port);
    refuses(account, namespace, &reporter, [&port, reporter[1].0]).await?;
    let not_a_store = account.to_string_lossy();
    refuses(
        account,
        namespace,
        &[("OPERATOR_KEYSTORE_PATH", &not_a_store)],
        [&not_a_store, "OPERATOR_KEYSTORE_PASSWORD"],
    )
    .await?;
    refuses(Path::new("/nonexistent"), namespace, &[], ["credentials", "KUBECONFIG"]).await?;

    let proxy = Proxy::start(account).await?;
    proxy.spoil(Fault::Forbidden, namespace);
    refuses(proxy.kubeconfig.path(), namespace, &[], [namespace, "grant"]).await?;
    proxy.spoil(Fault::Unreachable, "");
    refuses(proxy.kubeconfig.path(), namespace, &[], ["API server", "network"]).await?;

    stage
        .cluster
        .without_crd("flinksessionjobs", refuses(account, namespace, &[], ["FlinkSessionJob", "drey crds"]))
        .await?;
    let _flink = Flink::start(stage).await?;
    let works = async {
        let _operator = Operator::start(account, namespace, &[]).await?;
        stage.run_job(JOB, json!({})).await?;
        stage.restart(JOB).await.map(drop)
    };
    stage.cluster.without_crd("flinkstatesnapshots", works).await
}

pub(super) async fn failed_watch_may_be_tolerated(stage: &mut Stage) -> Result<()> {
    let (_flink, proxy) = (Flink::start(stage).await?, Proxy::start(stage.kubeconfig.path()).await?);
    proxy.spoil(Fault::Forbidden, "/namespaces/closed/");
    let options = [("kubernetes.operator.startup.stop-on-informer-error", "false")];
    let namespaces = format!("closed,{}", stage.cluster.namespace);
    let operator = Operator::start(proxy.kubeconfig.path(), &namespaces, &options).await?;
    stage.run_job(JOB, json!({})).await?;
    ensure!(operator.log().contains("in namespace closed"), "the failed watch is not logged");
    Ok(())
}

pub(super) async fn sigterm_flushes_and_releases(stage: &mut Stage) -> Result<()> {
    let (sink, lease) = (Inbox::start().await?, stage.cluster.namespace.clone());
    let options = [&election(&lease)[..], &[("drey.events.sink.url", &*sink.server.url)]].concat();
    let _flink = stage.begin(&options).await?;
    stage.run_job(JOB, json!({})).await?;
    // Quick repeats of an Event wait in the outbox.
    stage.restart(JOB).await?;
    let asked = Instant::now();
    stage.operator()?.signal(Signal::TERM)?;
    ensure!(stage.operator()?.exit(START_LIMIT).await?.success());
    println!("       it ended {} ms after SIGTERM", asked.elapsed().as_millis());

    let logged = stage.log().matches(">>> Event[").count() as u64;
    let written: u64 = stage.events().await?.iter().filter_map(|event| event["count"].as_u64()).sum();
    ensure!(written == logged, "not all Events were written");
    ensure!(sink.bodies().iter().filter(|body| body.contains("drey.event")).count() as u64 == logged);
    let holder = &stage.cluster.within("default").get(ObjectKind::Lease, &lease).await?["spec"]["holderIdentity"];
    ensure!(holder.as_str().unwrap_or_default().is_empty(), "the Lease is still held by {holder}");
    Ok(())
}

/// The sockets of this process, and the tasks of the runtime that the operator runs on.
fn in_use(runtime: &tokio::runtime::Handle) -> Result<[usize; 2]> {
    Ok([fs::read_dir("/proc/self/fd")?.count(), runtime.metrics().num_alive_tasks()])
}

pub(super) async fn hundred_starts_leave_nothing(stage: &mut Stage) -> Result<()> {
    let (directory, namespace) = (tempfile::tempdir()?, &*stage.cluster.namespace);
    let (health_port, taken) = (free_port()?, TcpListener::bind("127.0.0.1:0")?);
    let metrics_port = free_port()?.to_string();
    let environment = Environment {
        conf_dir: Some(directory.path().into()),
        kubeconfig: Some(stage.kubeconfig.path().into()),
        ..Environment::default()
    };
    let threads = || Ok::<_, anyhow::Error>(fs::read_dir("/proc/self/task")?.count());
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .worker_threads(2)
        .thread_keep_alive(Duration::from_millis(10))
        .enable_all()
        .build()?;
    let (before, threads_before) = (in_use(runtime.handle())?, threads()?);

    let outcome = async {
        for round in 0..100 {
            let (port, selector) = match round % 4 {
                1 => (taken.local_addr()?.port(), ""),
                3 => (health_port, "not a selector"),
                _ => (health_port, ""),
            };
            let selection = [("kubernetes.operator.label.selector", selector)];
            let options = [&election(namespace)[..], &selection, &super::metrics::prometheus(&metrics_port)].concat();
            write_options(directory.path(), port, namespace, &options)?;
            let (stop, level) = (CancellationToken::new(), LevelSwitch::default());
            let run = drey_operator::run(environment.clone(), Settings::load(&environment)?, level, stop.clone());
            let operator = runtime.spawn(run);
            let is_healthy = async || Ok(http_get(health_port, "/").await.ok().filter(|(code, _)| *code == 200));
            match round % 4 {
                0 => drop(eventually("it is healthy", START_LIMIT, is_healthy).await?),
                // In the middle of its start.
                2 => tokio::time::sleep(Duration::from_millis(round)).await,
                _ => {}
            }
            if round % 2 == 0 {
                stop.cancel();
            }
            ensure!(operator.await?.is_ok() == (round % 2 == 0), "start {round} ended the wrong way");
            TcpListener::bind(("0.0.0.0", health_port))?;
        }
        let is_clean = async || {
            let is_no_more = in_use(runtime.handle())?.into_iter().zip(before).all(|(now, before)| now <= before);
            Ok((is_no_more && threads()? <= threads_before).then_some(()))
        };
        eventually("no task, thread or socket is left", Duration::from_secs(2), is_clean).await
    };
    let outcome = outcome.await;
    runtime.shutdown_background();
    outcome
}
