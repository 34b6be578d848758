//! What each reporter sends. The names, fields and types that are expected of StatsD, Graphite and
//! InfluxDB are those that Flink 1.20's reporters sent for the same series.

use std::io::Read;
use std::net::{TcpListener, UdpSocket};

use drey_api::Kind;
use drey_metrics::VertexFigures;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use crate::receiver::{Http, Log, listen, text};
use crate::world::{GRAPHITE, INFLUXDB, PUSHGATEWAY, STATSD, World, flush, report_twice};
use crate::{DATADOG, LOG, assert_has_lines};

const OPERATOR: &str = "localhost.k8soperator.default.flink-kubernetes-operator";

/// The datagrams that `send` causes, given the options that point at them.
async fn over_udp(send: impl AsyncFnOnce(&[(&str, &str)])) -> String {
    let socket = UdpSocket::bind("127.0.0.1:0").unwrap();
    let address = socket.local_addr().unwrap();
    send(&[("host", "127.0.0.1"), ("port", &address.port().to_string())]).await;
    socket.send_to(&[], address).unwrap();
    let receive = || {
        let mut buffer = [0; 2000];
        let length = socket.recv(&mut buffer).unwrap();
        (length > 0).then(|| String::from_utf8(buffer[..length].to_vec()).unwrap())
    };
    std::iter::from_fn(receive).collect::<String>().replace(OPERATOR, "~")
}

fn with_version(version: &str) -> World {
    let mut world = World::new();
    world.see(Kind::Deployment, "a/b", &json!({"status": {"clusterInfo": {"flink-version": version}}}));
    world
}

#[tokio::test]
async fn statsd_gets_every_number_as_a_gauge() {
    let mut world = World::small();
    world.see(Kind::Deployment, "a/b", &json!({"status": {"clusterInfo": {"flink-version": "1:2|c\nx"}}}));
    let vertex = VertexFigures { lag: -2.0, ..VertexFigures::unknown("v") };
    world.see(Kind::SessionJob, "a/c", &json!({})).autoscaler().vertices.push(vertex);
    let sent = over_udp(async |to| flush(STATSD, to, world).await).await;
    assert_has_lines(
        &sent,
        &[
            "~.namespace.my-team.FlinkDeployment.FlinkVersion.1_20_3.Count:1|g",
            "~.namespace.my-team.FlinkDeployment.ResourceUsage.Cpu:2.5|g",
            "~.namespace.a.FlinkDeployment.FlinkVersion.1-2-c-x.Count:1|g",
            "~.resource.my-team.job_a.FlinkDeployment.JOSDK.Reconciliation.Count:3|g",
            "~.system.KubeClient.HttpResponse.TimeNanos.count:5|g",
            "~.system.KubeClient.HttpResponse.TimeNanos.max:8|g",
            "~.system.KubeClient.HttpResponse.TimeNanos.stddev:3.095695936834452|g",
            "~.system.KubeClient.HttpResponse.TimeNanos.p999:8.0|g",
            "~.system.KubeClient.HttpRequest.NumPerSecond.rate:0.0|g",
            "~.system.KubeClient.HttpRequest.NumPerSecond.count:5|g",
            "~.system.Watch.Pod.slow.InDoubtSeconds:95|g",
        ],
    );
    let lag = "~.resource.a.c.FlinkSessionJob.AutoScaler.jobVertexID.v.LAG.Current";
    assert!(sent.contains(&format!("{lag}:0|g\n{lag}:-2.0|g\n")) && !sent.contains("NaN"));
}

#[tokio::test]
async fn scope_formats_and_the_delimiter_shape_identifiers() {
    let options = [
        ("kubernetes.operator.metrics.scope.k8soperator", "ops.<name>.<resourcens>"),
        ("kubernetes.operator.metrics.scope.k8soperator.resource", "<resourcename>.of.<resourcens>"),
        ("scope.delimiter", "_"),
        ("scope.variables.excludes", "name"),
    ];
    let sent = over_udp(async |to| flush(STATSD, &[to, &options].concat(), World::small()).await).await;
    assert_has_lines(
        &sent,
        &[
            "ops_flink-kubernetes-operator_<resourcens>_Queue_Depth:7|g",
            "job.a_of_my-team_JOSDK_Reconciliation_Count:3|g",
            "ops_flink-kubernetes-operator_<resourcens>_FlinkDeployment_Lifecycle_State_ROLLED-BACK_TimeSeconds.count:0|g",
        ],
    );
}

#[tokio::test]
async fn graphite_gets_dropwizards_names_over_a_new_connection_each_time() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port().to_string();
    let receiver = std::thread::spawn(move || {
        [(); 2].map(|()| {
            let mut text = String::new();
            listener.accept().unwrap().0.read_to_string(&mut text).unwrap();
            text.replace(OPERATOR, "~")
        })
    });
    let options = [("host", "127.0.0.1"), ("port", &port), ("prefix", "pre.fix"), ("rateConversion", "MINUTES")];
    report_twice(GRAPHITE, &options).await;
    let [first, last] = receiver.join().unwrap();
    assert_has_lines(
        &last,
        &[
            "pre.fix.~.namespace.my-team.FlinkDeployment.FlinkVersion.1_20_3.Count 1 1800000010",
            "pre.fix.~.resource.my-team.job_a.FlinkDeployment.JOSDK.Reconciliation.Count.count 5 1800000010",
            "pre.fix.~.system.KubeClient.HttpResponse.TimeNanos.count 5 1800000010",
            "pre.fix.~.system.KubeClient.HttpResponse.TimeNanos.mean 3.75 1800000010",
            "pre.fix.~.system.KubeClient.HttpRequest.NumPerSecond.m1_rate 5.0 1800000010",
            "pre.fix.~.system.KubeClient.HttpRequest.NumPerSecond.m15_rate 0.0 1800000010",
        ],
    );
    assert!(first.contains("short-lived") && !last.contains("short-lived") && !last.contains("NaN"));
}

#[tokio::test]
async fn graphite_also_takes_udp_and_a_tenants_text_stays_one_part() {
    let world = with_version("\"1\" 2;t=/x\n3");
    let sent = over_udp(async |to| flush(GRAPHITE, &[to, &[("protocol", "UDP")]].concat(), world).await).await;
    assert_has_lines(&sent, &["~.namespace.a.FlinkDeployment.FlinkVersion.1-2-t=-x-3.Count 1 1800000000"]);
}

#[tokio::test]
async fn influxdb_gets_flinks_measurements_and_field_types() {
    let server = Http::default();
    let port = server.start().await.to_string();
    let login = [("username", "u"), ("password", "pw"), ("scope.variables.additional", "team:a b")];
    report_twice(INFLUXDB, &[&login[..], &[("host", "127.0.0.1"), ("port", &port), ("db", "a&b")]].concat()).await;
    let [first, last] = &server.requests()[..] else { panic!("two reports") };
    assert_eq!(format!("{} {}", first.method(), first.uri()), "POST /write?db=a%26b&rp=&precision=n&consistency=one");
    assert_eq!(first.headers()["authorization"], "Basic dTpwdw==");
    let short = text(first).replace("host=localhost,name=flink-kubernetes-operator,namespace=default", "~");
    assert_has_lines(
        &short
            .replace(" 1800000000000000000\n", " T\n")
            .replace("resourcens=my-team,resourcetype=FlinkDeployment", "NS"),
        &[
            r"k8soperator_namespace_FlinkVersion_Count,FlinkVersion=1.20.3,~,NS,team=a\ b value=1i T",
            r"k8soperator_namespace_ResourceUsage_Cpu,~,NS,team=a\ b value=2.5 T",
            r"k8soperator_namespace_resource_JOSDK_Reconciliation_Count,~,resourcename=job.a,NS,team=a\ b count=3i T",
            r"k8soperator_KubeClient_HttpRequest_NumPerSecond,~,team=a\ b count=5i,rate=0.0 T",
            r"k8soperator_namespace_Lifecycle_State_FAILED_TimeSeconds,~,NS,team=a\ b count=0i,min=0i,max=0i T",
            "k8soperator_KubeClient_HttpResponse_TimeNanos,~,team=a\\ b count=4i,min=1i,max=8i,mean=3.75,\
             stddev=3.095695936834452,p50=3.0,p75=7.0,p95=8.0,p98=8.0,p99=8.0,p999=8.0 T",
        ],
    );
    assert!(text(first).contains("short-lived") && !text(last).contains("short-lived"));
}

#[tokio::test]
async fn a_pushgateway_gets_the_page_in_place_of_its_group() {
    let server = Http::default();
    let url = format!("http://u:p%40w@127.0.0.1:{}/base/", server.start().await);
    let group = [("jobName", "drey"), ("randomJobNameSuffix", "false"), ("groupingKey", "a=b/c;d=e;")];
    report_twice(PUSHGATEWAY, &[&group[..], &[("hostUrl", &url), ("deleteOnShutdown", "false")]].concat()).await;
    let [first, last] = &server.requests()[..] else { panic!("two reports") };
    assert_eq!(format!("{} {}", last.method(), last.uri()), "PUT /base/metrics/job/drey/a@base64/Yi9j/d/e");
    assert_eq!(last.headers()["authorization"], "Basic dTpwQHc=");
    assert!(text(first).contains("short_lived") && !text(last).contains("short_lived"));
}

#[tokio::test]
async fn a_pushgateways_group_has_a_random_name_and_is_deleted_at_the_end() {
    let server = Http::default();
    let port = server.start().await.to_string();
    for _ in 0..2 {
        report_twice(PUSHGATEWAY, &[("host", "127.0.0.1"), ("port", &port), ("jobName", "x")]).await;
    }
    let [push, deletion, other, _] = &server.requests()[..] else { panic!("two requests from each") };
    assert_eq!([push.method(), deletion.method()], ["PUT", "DELETE"]);
    assert!(
        push.uri().path().starts_with("/metrics/job/x") && push.uri() == deletion.uri() && push.uri() != other.uri()
    );
}

fn datadog_entries(request: &http::Request<bytes::Bytes>) -> Vec<Value> {
    let payload: Value = serde_json::from_str(&text(request).replace(OPERATOR, "~")).unwrap();
    payload["series"].as_array().unwrap().clone()
}

#[tokio::test]
async fn datadog_gets_the_growth_of_counters_and_the_key_in_a_header() {
    let server = Http::default();
    let url = server.url().await;
    report_twice(DATADOG, &[("drey.metrics.datadog.url", &url), ("apikey", "k3y"), ("tags", "env:test")]).await;
    let [first, last] = &server.requests()[..] else { panic!("two reports") };
    assert_eq!(format!("{} {}", first.method(), first.uri()), "POST /api/v1/series");
    assert_eq!(first.headers()["dd-api-key"], "k3y");

    let find =
        |request, name: &str| datadog_entries(request).into_iter().find(|entry| entry["metric"] == name).unwrap();
    let reconciles = "~.resource.my-team.job_a.FlinkDeployment.JOSDK.Reconciliation.Count";
    let tags = "env:test name:flink-kubernetes-operator namespace:default \
                resourcename:job.a resourcetype:FlinkDeployment resourcens:my-team";
    let tags: Vec<_> = tags.split(' ').collect();
    assert_eq!(
        find(first, reconciles),
        json!({"metric": reconciles, "type": "count", "host": "localhost", "tags": tags, "points": [[1_800_000_000, 3]]})
    );
    assert_eq!(find(last, reconciles)["points"], json!([[1_800_000_010, 2]]));
    for (field, value) in
        [("avg", json!(3.75)), ("count", json!(5)), ("median", json!(3.0)), ("95percentile", json!(8.0))]
    {
        let entry = find(last, &format!("~.system.KubeClient.HttpResponse.TimeNanos.{field}"));
        assert_eq!((&entry["type"], &entry["points"][0][1]), (&json!("gauge"), &value));
    }
    assert!(text(first).contains("short-lived") && !text(last).contains("short-lived") && !text(last).contains("null"));
}

#[tokio::test]
async fn datadog_is_reached_through_its_proxy_in_batches() {
    let server = Http::default();
    let behind = server.clone();
    let proxy = listen(move |stream| {
        let behind = behind.clone();
        async move {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while !head.ends_with("\r\n\r\n") {
                assert_ne!(stream.read_line(&mut head).await.unwrap(), 0);
            }
            assert!(head.starts_with("CONNECT 127.0.0.1:1 ") && !head.contains("k3y"), "{head}");
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
            behind.serve(stream).await;
        }
    });
    let port = proxy.await.to_string();
    let options = [
        ("drey.metrics.datadog.url", "http://127.0.0.1:1"),
        ("apikey", "k3y"),
        ("proxyHost", "127.0.0.1"),
        ("proxyPort", &port),
        ("maxMetricsPerRequest", "2"),
        ("useLogicalIdentifier", "true"),
        ("filter.includes", "*.ResourceUsage"),
    ];
    flush(DATADOG, &options, World::small()).await;
    let batches: Vec<_> = server.requests().iter().map(datadog_entries).collect();
    assert_eq!(batches.iter().map(Vec::len).collect::<Vec<_>>(), [2, 1]);
    assert_eq!(batches[0][0]["metric"], "flink.k8soperator.namespace.ResourceUsage.Cpu");
}

#[tokio::test]
async fn the_log_gets_the_operators_series_first_and_never_a_flood() {
    let mut world = World::small();
    (0..1000).for_each(|n| _ = world.see(Kind::SessionJob, &format!("a/job-{n}"), &json!({})));
    let (log, _guard) = Log::capture();
    flush(LOG, &[], world).await;
    let lines = log.lines();
    assert_has_lines(
        &lines.join("\n").replace(OPERATOR, "~"),
        &[
            "INFO ~.system.Queue.Depth: 7",
            "INFO ~.namespace.a.FlinkSessionJob.Count: 1000",
            "INFO ~.system.KubeClient.HttpResponse.TimeNanos: count=4, min=1, max=8, mean=3.75, \
             stddev=3.095695936834452, p50=3.0, p75=7.0, p95=8.0, p98=8.0, p99=8.0, p999=8.0",
        ],
    );
    assert!(lines.len() == 301 && lines[300].contains(" more series are not logged"), "{}", lines.len());
}
