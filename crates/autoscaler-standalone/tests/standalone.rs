//! `drey autoscaler` against a stand-in for Flink.
#![cfg(test)]

mod stand_in;

use drey_autoscaler_standalone::Standalone;
use stand_in::{Cluster, Running};

async fn start(cluster: &Cluster, options: &[(&str, &str)]) -> Running {
    Running::start(Standalone::new(cluster.config(options), None, None).await.unwrap())
}

#[tokio::test]
async fn a_source_that_is_behind_is_scaled_to_its_partitions_once_despite_passing_errors() {
    let cluster = Cluster::start().await;
    cluster.job().refusals = 2;
    let autoscaler = start(&cluster, &[]).await;
    cluster.until("a rescale", |job| job.rescales > 0).await;
    cluster.idle().await;
    autoscaler.stop().await;
    let job = cluster.job();
    assert_eq!((job.parallelism, job.rescales, job.refusals), (4, 1, 0));
}

#[tokio::test]
async fn a_jobs_own_options_beat_the_processs_and_can_keep_it_from_being_scaled() {
    for (key, value) in [
        ("job.autoscaler.scaling.enabled", "false"),
        ("job.autoscaler.utilization.target", "7"),
        ("jobmanager.scheduler", "default"),
    ] {
        let cluster = Cluster::start().await;
        let before = cluster.job().options.clone();
        cluster.job().options.insert(key, value);
        let autoscaler = start(&cluster, &[("job.autoscaler.scaling.enabled", "true")]).await;
        cluster.idle().await;
        assert_eq!(cluster.job().rescales, 0, "{key}");

        cluster.job().options = before;
        cluster.until("a rescale", |job| job.rescales > 0).await;
        autoscaler.stop().await;
    }
}

#[tokio::test]
async fn a_bad_option_stops_the_start_and_is_named() {
    let cluster = Cluster::start().await;
    for (options, named) in [
        (&[("flinkClusterHost", "http://flink/")][..], "flink-cluster.host"),
        (&[("scalingInterval", "soon")], "scalingInterval"),
        (&[("autoscaler.standalone.state-store.type", "jdbc")], "jdbc.url"),
        (
            &[("job.autoscaler.enabled", "true"), ("job.autoscaler.utilization.max", "0.1")],
            ": job.autoscaler.utilization.max: ",
        ),
    ] {
        let error = Standalone::new(cluster.config(options), None, None).await.err().unwrap().to_string();
        assert!(error.contains(named), "{error}");
    }
}
