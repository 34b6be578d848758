//! OTLP, decoded with OpenTelemetry's own schema and served by tonic.

use std::sync::{Arc, Mutex};

use flate2::read::GzDecoder;
use hyper_util::rt::{TokioExecutor, TokioIo};
use hyper_util::service::TowerToHyperService;
use opentelemetry_proto::tonic::collector::metrics::v1::metrics_service_server::{
    MetricsService, MetricsServiceServer,
};
use opentelemetry_proto::tonic::collector::metrics::v1::{
    ExportMetricsPartialSuccess, ExportMetricsServiceRequest as Export, ExportMetricsServiceResponse as Exported,
};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::{AsDouble, AsInt};
use opentelemetry_proto::tonic::metrics::v1::{AggregationTemporality, Metric};
use prost::Message;
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncRead, AsyncWrite};
use tonic::codec::CompressionEncoding;
use tonic::{Request, Response, Status};

use crate::OTLP;
use crate::receiver::{Http, Log, listen};
use crate::world::{World, flush, report_twice};

const GIGA: u64 = 1_000_000_000;

#[derive(Clone, Default)]
struct Collector {
    requests: Arc<Mutex<Vec<Request<Export>>>>,
    answer: Option<Result<Exported, Status>>,
}

#[tonic::async_trait]
impl MetricsService for Collector {
    async fn export(&self, request: Request<Export>) -> Result<Response<Exported>, Status> {
        self.requests.lock().unwrap().push(request);
        self.answer.clone().unwrap_or(Ok(Exported::default())).map(Response::new)
    }
}

impl Collector {
    async fn url(&self) -> String {
        let this = self.clone();
        format!("http://127.0.0.1:{}", listen(move |stream| this.clone().serve(stream)).await)
    }

    async fn serve(self, stream: impl AsyncRead + AsyncWrite + Unpin) {
        let service = MetricsServiceServer::new(self).accept_compressed(CompressionEncoding::Gzip);
        let server = hyper::server::conn::http2::Builder::new(TokioExecutor::new());
        let _ = server.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)).await;
    }

    fn exports(&self) -> Vec<Export> {
        self.requests.lock().unwrap().iter().map(|request| request.get_ref().clone()).collect()
    }
}

fn metrics(export: &Export) -> &[Metric] {
    &export.resource_metrics[0].scope_metrics[0].metrics
}

fn data(export: &Export, name: &str) -> Data {
    let name = format!("flink.k8soperator.{name}");
    metrics(export).iter().find(|metric| metric.name == name).unwrap().data.clone().unwrap()
}

fn attribute<'a>(attributes: &'a [KeyValue], key: &str) -> &'a str {
    let value = attributes.iter().find(|attribute| attribute.key == key).unwrap().value.as_ref().unwrap();
    let Some(any_value::Value::StringValue(text)) = &value.value else { panic!("{value:?}") };
    text
}

#[tokio::test]
async fn grpc_carries_flinks_names_and_types() {
    let collector = Collector::default();
    report_twice(OTLP, &[("exporter.endpoint", &collector.url().await), ("service.name", "mine")]).await;
    let [first, last] = &collector.exports()[..] else { panic!("two reports") };
    assert_eq!(attribute(&first.resource_metrics[0].resource.as_ref().unwrap().attributes, "service.name"), "mine");

    let Data::Sum(reconciles) = data(last, "namespace.resource.JOSDK.Reconciliation.Count") else { panic!("a sum") };
    assert!(reconciles.is_monotonic && reconciles.aggregation_temporality() == AggregationTemporality::Delta);
    let point = &reconciles.data_points[0];
    assert_eq!((point.value, attribute(&point.attributes, "resourcename")), (Some(AsInt(2)), "job.a"));
    assert_eq!((point.start_time_unix_nano, point.time_unix_nano), (1_800_000_000 * GIGA, 1_800_000_010 * GIGA));

    let gauge = |name| if let Data::Gauge(gauge) = data(first, name) { gauge.data_points[0].value } else { None };
    assert_eq!(gauge("namespace.ResourceUsage.Cpu"), Some(AsDouble(2.5)));
    assert_eq!(gauge("namespace.ResourceUsage.StateSize"), Some(AsInt(0)));
    assert_eq!(gauge("KubeClient.HttpRequest.NumPerSecond.rate"), Some(AsDouble(0.0)));
    assert!(matches!(data(first, "KubeClient.HttpRequest.NumPerSecond.count"), Data::Sum(_)));

    let Data::Summary(nanos) = data(first, "KubeClient.HttpResponse.TimeNanos") else { panic!("a summary") };
    let point = &nanos.data_points[0];
    let quantiles: Vec<_> = point.quantile_values.iter().map(|at| (at.quantile, at.value)).collect();
    assert_eq!(quantiles, [(0.0, 1.0), (0.5, 3.0), (0.75, 7.0), (0.95, 8.0), (0.99, 8.0), (1.0, 8.0)]);
    assert_eq!((point.count, point.sum, attribute(&point.attributes, "host")), (5, 18.75, "localhost"));

    assert!(format!("{first:?}").contains("short-lived") && !format!("{last:?}").contains("short-lived"));
}

const COMPRESSED_BATCHES: [(&str, &str); 4] = [
    ("exporter.compression", "gzip"),
    ("exporter.http-headers", "Authorization=Bearer%20t0ken"),
    ("batch.size", "2"),
    ("filter.includes", "*.ResourceUsage"),
];

#[tokio::test]
async fn grpc_takes_compressed_batches_with_headers() {
    let collector = Collector::default();
    let url = collector.url().await;
    flush(OTLP, &[&COMPRESSED_BATCHES[..], &[("exporter.endpoint", &url)]].concat(), World::small()).await;
    assert_eq!(collector.exports().iter().map(|export| metrics(export).len()).collect::<Vec<_>>(), [2, 1]);
    let headers = collector.requests.lock().unwrap()[0].metadata().clone().into_headers();
    assert_eq!([&headers["authorization"], &headers["grpc-encoding"]], ["Bearer t0ken", "gzip"]);
}

#[tokio::test]
async fn http_takes_the_same_messages() {
    let server = Http::default();
    let url = server.url().await;
    let http = [("exporter.endpoint", &*url), ("exporter.protocol", "HTTP")];
    flush(OTLP, &[&COMPRESSED_BATCHES[..], &http].concat(), World::small()).await;
    let [first, _] = &server.requests()[..] else { panic!("two batches") };
    assert_eq!(format!("{} {}", first.method(), first.uri()), "POST /v1/metrics");
    let headers = ["content-type", "content-encoding", "authorization"].map(|name| &first.headers()[name]);
    assert_eq!(headers, ["application/x-protobuf", "gzip", "Bearer t0ken"]);
    let mut message = Vec::new();
    std::io::copy(&mut GzDecoder::new(&first.body()[..]), &mut message).unwrap();
    assert!(matches!(data(&Export::decode(&*message).unwrap(), "namespace.ResourceUsage.Cpu"), Data::Gauge(_)));
}

#[tokio::test]
async fn a_refusal_inside_a_200_is_a_failure() {
    let partial = ExportMetricsPartialSuccess { rejected_data_points: 3, error_message: "t0ken".into() };
    for (answer, expected) in [
        (Err(Status::unauthenticated("t0ken")), "gRPC status 16"),
        (Ok(Exported { partial_success: Some(partial) }), "rejected 3 data points"),
    ] {
        let (log, _guard) = Log::capture();
        let url = Collector { answer: Some(answer), ..Collector::default() }.url().await;
        flush(OTLP, &[("exporter.endpoint", &url)], World::small()).await;
        let logged = log.lines().concat();
        assert!(logged.contains(expected) && !logged.contains("t0ken"), "{logged}");
    }
}

#[tokio::test]
async fn tls_needs_a_trusted_server_and_shows_the_clients_certificate() {
    let issue = |name: &str| rcgen::generate_simple_self_signed([name.to_owned()]).unwrap();
    let (server, client, dir) = (issue("127.0.0.1"), issue("drey"), tempfile::tempdir().unwrap());
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let key = PrivateKeyDer::try_from(server.signing_key.serialize_der()).unwrap();
    #[expect(deprecated, reason = "the reporters use ring too")]
    let ring = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(Arc::new(clients), ring.clone()).build().unwrap();
    let config = ServerConfig::builder_with_provider(ring).with_safe_default_protocol_versions().unwrap();
    let config = config.with_client_cert_verifier(verifier);
    let mut config = config.with_single_cert(vec![server.cert.der().clone()], key).unwrap();
    config.alpn_protocols = vec!["h2".into()];

    let (collector, acceptor) = (Collector::default(), tokio_rustls::TlsAcceptor::from(Arc::new(config)));
    let behind = collector.clone();
    let port = listen(move |stream| {
        let (handshake, behind) = (acceptor.accept(stream), behind.clone());
        async {
            if let Ok(stream) = handshake.await {
                behind.serve(stream).await;
            }
        }
    });
    let url = format!("https://127.0.0.1:{}", port.await);
    let file = |name: &str, pem: String| {
        let path = dir.path().join(name);
        std::fs::write(&path, pem).unwrap();
        path.display().to_string()
    };
    let options = [
        ("exporter.endpoint", &*url),
        ("exporter.ssl.client-certificate", &file("client.crt", client.cert.pem())),
        ("exporter.ssl.client-key", &file("client.key", client.signing_key.serialize_pem())),
        ("exporter.ssl.trusted-certificates", &file("server.crt", server.cert.pem())),
    ];
    flush(OTLP, &options[..3], World::small()).await;
    assert_eq!(collector.exports().len(), 0);
    flush(OTLP, &options, World::small()).await;
    assert_eq!(collector.exports().len(), 1);
}
