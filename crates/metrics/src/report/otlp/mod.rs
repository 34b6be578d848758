//! OpenTelemetry's protocol, over gRPC or HTTP. Drey uses only the generated messages, because the
//! SDK keeps every series that it has seen.

mod convert;

use std::io::Write;

use convert::Period;
use drey_api::config::Pause;
use drey_api::{Problem, Time, wire_enum};
use flate2::write::GzEncoder;
use http::{HeaderValue, Method};
use opentelemetry_proto::tonic::collector::metrics::v1::{ExportMetricsServiceRequest, ExportMetricsServiceResponse};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::metrics::v1::{ResourceMetrics, ScopeMetrics};
use opentelemetry_proto::tonic::resource::v1::Resource;
use percent_encoding::percent_decode_str;
use prost::Message;

use super::Identity;
use super::deltas::Deltas;
use super::failure::Failure;
use super::http::{Connections, Endpoint, Reply, Version, WebUrl, whole};
use super::section::Section;
use super::view::Report;

const GRPC_METHOD: &str = "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export";
/// A flag for compression, and the message's length.
const GRPC_PREFIX_BYTES: usize = 5;
/// Well within the 4 MiB that gRPC servers take by default.
const DEFAULT_BATCH_SIZE: usize = 2000;

pub(super) struct Otlp {
    endpoint: Endpoint,
    protocol: Protocol,
    compression: Compression,
    batch_size: usize,
    resource: Resource,
    deltas: Deltas,
    last_report: Option<Time>,
}

wire_enum! {
    enum Protocol {
        Grpc = "gRPC",
        Http = "HTTP",
    }
}

wire_enum! {
    enum Compression {
        Plain = "none",
        Gzip = "gzip",
    }
}

impl Otlp {
    pub(super) fn new(section: &Section<'_>, identity: &Identity, warnings: &mut Vec<String>) -> Result<Self, Problem> {
        let transform = section.key("transform.");
        let ignored = section.options.under(&transform);
        warnings.extend(ignored.map(|(key, _)| format!("`{transform}{key}` has no effect: attributes are sent whole")));

        let protocol = section.or("exporter.protocol", Protocol::Grpc)?;
        let compression = section.or("exporter.compression", Compression::Plain)?;
        let name = section.or("service.name", identity.name().to_owned())?;
        let version = section.or("service.version", env!("CARGO_PKG_VERSION").to_owned())?;
        let attributes = [("service.name", &*name), ("service.version", &*version)].map(convert::attribute).into();
        let batch_size = usize::try_from(section.or("batch.size", 0_i64)?).ok().filter(|size| *size > 0);
        Ok(Self {
            endpoint: endpoint(section, protocol, compression)?,
            protocol,
            compression,
            batch_size: batch_size.unwrap_or(DEFAULT_BATCH_SIZE),
            resource: Resource { attributes, ..Resource::default() },
            deltas: Deltas::default(),
            last_report: None,
        })
    }

    pub(super) async fn send(&mut self, mut report: Report, connections: &Connections) -> Result<(), Failure> {
        self.deltas.apply(&mut report);
        // As in Flink, the first report starts at 0, which receivers read as "unknown".
        let period = Period { start: self.last_report.replace(report.now).unwrap_or_default(), end: report.now };
        let session = self.endpoint.session(connections);
        let mut rejected = 0_i64;
        for request in self.requests(&report, period) {
            let reply = session.send(Method::POST, whole(self.encode(request)?)).await?;
            rejected = rejected.saturating_add(self.rejected_by(&reply)?);
        }
        if rejected > 0 {
            Err(Failure::Refused(format!("the receiver rejected {rejected} data points")))
        } else {
            Ok(())
        }
    }

    fn requests(&self, report: &Report, period: Period) -> impl Iterator<Item = Vec<u8>> + Send {
        let mut remaining = report.series().flat_map(move |series| convert::metrics(series, period));
        std::iter::from_fn(move || {
            let metrics: Vec<_> = remaining.by_ref().take(self.batch_size).collect();
            (!metrics.is_empty()).then(|| {
                let scope = Some(InstrumentationScope { name: "drey".into(), ..InstrumentationScope::default() });
                let resource_metrics = vec![ResourceMetrics {
                    resource: Some(self.resource.clone()),
                    scope_metrics: vec![ScopeMetrics { scope, metrics, ..ScopeMetrics::default() }],
                    ..ResourceMetrics::default()
                }];
                ExportMetricsServiceRequest { resource_metrics }.encode_to_vec()
            })
        })
    }

    fn encode(&self, mut message: Vec<u8>) -> std::io::Result<Vec<u8>> {
        if self.compression == Compression::Gzip {
            let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
            encoder.write_all(&message)?;
            message = encoder.finish()?;
        }
        if self.protocol == Protocol::Http {
            return Ok(message);
        }
        let length = u32::try_from(message.len()).map_err(std::io::Error::other)?.to_be_bytes();
        Ok([&[u8::from(self.compression == Compression::Gzip)], &length[..], &message].concat())
    }

    /// How many data points the receiver did not take.
    fn rejected_by(&self, reply: &Reply) -> Result<i64, Failure> {
        let status = || reply.headers.get("grpc-status")?.to_str().ok()?.parse::<u8>().ok();
        let message = match (self.protocol, status()) {
            (Protocol::Http, _) => &reply.body[..],
            (Protocol::Grpc, Some(0)) => reply.body.get(GRPC_PREFIX_BYTES..).unwrap_or_default(),
            (Protocol::Grpc, Some(code)) => {
                return Err(Failure::Refused(format!("the receiver answered with gRPC status {code}")));
            }
            (Protocol::Grpc, None) => return Err(Failure::Refused("the receiver's answer is not gRPC".into())),
        };
        let response = ExportMetricsServiceResponse::decode(message).unwrap_or_default();
        Ok(response.partial_success.map_or(0, |partial| partial.rejected_data_points))
    }
}

fn endpoint(section: &Section<'_>, protocol: Protocol, compression: Compression) -> Result<Endpoint, Problem> {
    let WebUrl(mut url) = section.required("exporter.endpoint", "the receiver's URL")?;
    let (version, content_type, encoding) = match protocol {
        Protocol::Grpc => (Version::Http2, "application/grpc", "grpc-encoding"),
        Protocol::Http => (Version::Http1, "application/x-protobuf", "content-encoding"),
    };
    match protocol {
        Protocol::Grpc => url.set_path(GRPC_METHOD),
        Protocol::Http if url.path() == "/" => url.set_path("/v1/metrics"),
        Protocol::Http => {}
    }
    let mut endpoint = Endpoint::new(section, url, version, content_type)?;
    endpoint.timeout = section.or("exporter.timeout", Pause(endpoint.timeout))?.0;
    if protocol == Protocol::Grpc {
        endpoint.headers.insert("te", HeaderValue::from_static("trailers"));
    }
    if compression == Compression::Gzip {
        endpoint.headers.insert(encoding, HeaderValue::from_static("gzip"));
    }
    let headers = section.or("exporter.http-headers", String::new())?;
    for entry in headers.split(',').filter(|entry| !entry.trim().is_empty()) {
        let added = entry.split_once('=').and_then(|(name, value)| {
            let value = percent_decode_str(value.trim()).decode_utf8().ok()?;
            endpoint.set_secret(name.trim().parse().ok()?, &value)
        });
        let expected = "`name=value` pairs separated by commas, with percent-encoded values";
        added.ok_or_else(|| section.invalid("exporter.http-headers", expected))?;
    }
    Ok(endpoint)
}
