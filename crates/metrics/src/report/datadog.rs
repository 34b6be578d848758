//! Datadog's series API, version 1.

use drey_api::config::{ConfigValue, Positive};
use drey_api::{Problem, options, wire_enum};
use http::{HeaderName, Method};
use serde::Serialize;

use super::deltas::Deltas;
use super::failure::Failure;
use super::http::{Connections, Endpoint, Version, WebUrl, whole};
use super::number::{Number, dot, finite};
use super::section::{self, Address, RemotePort, Section};
use super::view::{Report, Series};
use crate::series::Value;

pub(super) struct Datadog {
    endpoint: Endpoint,
    tags: Vec<String>,
    batch_size: usize,
    has_logical_names: bool,
    deltas: Deltas,
}

wire_enum! {
    enum DataCenter {
        Us = "US",
        Eu = "EU",
    }
}

#[derive(Serialize)]
struct Payload<'a> {
    series: Vec<Entry<'a>>,
}

#[derive(Serialize)]
struct Entry<'a> {
    metric: String,
    r#type: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a str>,
    tags: Vec<String>,
    points: [(i64, Number); 1],
}

impl Datadog {
    pub(super) fn new(section: &Section<'_>) -> Result<Self, Problem> {
        let site = match section.or("dataCenter", DataCenter::Us)? {
            DataCenter::Us => "https://app.datadoghq.com",
            DataCenter::Eu => "https://app.datadoghq.eu",
        };
        let url = WebUrl::parse(section.options.get(&options::DATADOG_URL).as_deref().unwrap_or(site));
        let WebUrl(mut url) = url.map_err(|expected| section::invalid(options::DATADOG_URL.key(), expected))?;
        url.set_path(&format!("{}/api/v1/series", url.path().trim_end_matches('/')));

        let mut endpoint = Endpoint::new(section, url, Version::Http1, "application/json; charset=utf-8")?;
        // Flink puts the key into the URL, where proxies log it.
        let key: String = section.required("apikey", "a Datadog API key")?;
        let accepted = endpoint.set_secret(HeaderName::from_static("dd-api-key"), &key);
        accepted.ok_or_else(|| section.invalid("apikey", "a Datadog API key, on one line"))?;
        if let Some(host) = section.optional("proxyHost")? {
            let proxy = Address { host, port: section.or("proxyPort", RemotePort(8080))? }.url("http");
            endpoint.proxy = Some(proxy.as_str().parse().map_err(|_| section.invalid("proxyHost", "a host name"))?);
        }
        let tags = section.or("tags", String::new())?;
        Ok(Self {
            endpoint,
            tags: tags.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(Into::into).collect(),
            batch_size: section.or("maxMetricsPerRequest", Positive(2000))?.0.try_into().unwrap_or(usize::MAX),
            has_logical_names: section.or("useLogicalIdentifier", false)?,
            deltas: Deltas::default(),
        })
    }

    pub(super) async fn send(&mut self, mut report: Report, connections: &Connections) -> Result<(), Failure> {
        self.deltas.apply(&mut report);
        let session = self.endpoint.session(connections);
        for body in self.bodies(&report) {
            session.send(Method::POST, whole(body)).await?;
        }
        Ok(())
    }

    fn bodies(&self, report: &Report) -> impl Iterator<Item = Vec<u8>> + Send {
        let mut entries = report.series().flat_map(|series| self.entries(series, report.now.millis() / 1000));
        std::iter::from_fn(move || {
            let series: Vec<_> = entries.by_ref().take(self.batch_size).collect();
            (!series.is_empty()).then(|| serde_json::to_vec(&Payload { series }).expect("it has no map"))
        })
    }

    fn entries<'a>(&self, series: Series<'a>, second: i64) -> Vec<Entry<'a>> {
        let name = if self.has_logical_names { series.logical_identifier() } else { series.identifier(Some) };
        let fields = match &series.point.value {
            Value::Histogram(statistics) => {
                let [median, _, p95, ..] = statistics.quantiles;
                vec![
                    ("avg", Number::Real(statistics.mean)),
                    ("count", Number::Whole(statistics.count)),
                    ("median", Number::Real(median)),
                    ("95percentile", Number::Real(p95)),
                    ("min", Number::Whole(statistics.min)),
                    ("max", Number::Whole(statistics.max)),
                ]
            }
            single => vec![("", single.number())],
        };
        let tags = || series.variables().filter(|(key, _)| *key != "host").map(|(key, value)| [key, value].join(":"));
        let entry = |(field, number)| Entry {
            metric: [&name, dot(field), field].concat(),
            r#type: if matches!(series.point.value, Value::Counter(_)) { "count" } else { "gauge" },
            host: series.variables().find(|(key, _)| *key == "host").map(|(_, host)| host),
            tags: self.tags.iter().cloned().chain(tags()).collect(),
            points: [(second, number)],
        };
        finite(fields).map(entry).collect()
    }
}
