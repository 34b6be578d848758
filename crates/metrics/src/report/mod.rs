//! The reporters, chosen and set up by the keys of Flink's own.

mod datadog;
mod deltas;
mod failure;
mod filter;
mod graphite;
mod http;
mod influxdb;
mod log;
mod number;
mod otlp;
mod prometheus;
mod push;
mod pushgateway;
mod section;
mod socket;
mod statsd;
mod tls;
mod view;

use std::collections::BTreeSet;

use drey_api::config::Config;
use drey_api::{Problem, options};
pub use prometheus::{Page, Prometheus};
pub use push::PushReporter;
use push::Target;
use rustls::pki_types::CertificateDer;
use section::Section;
pub use view::Identity;
use view::View;

/// The reporters that the options ask for. Nothing is opened or contacted yet.
#[derive(Default)]
pub struct Reporters {
    /// Serve each one's page.
    pub scraped: Vec<Prometheus>,
    /// Run each one as a task.
    pub pushing: Vec<PushReporter>,
    /// Things to tell the administrator that do not stop the operator.
    pub warnings: Vec<String>,
}

impl Reporters {
    /// A problem's field is the key of the bad option. It never holds a value, which may be a secret.
    pub fn configure(options: &Config, identity: &Identity) -> Result<Self, Problem> {
        Self::trusting(&[], options, identity)
    }

    /// Reporters with no roots of their own trust `extra_roots` as well as the system's.
    pub fn trusting(
        extra_roots: &[CertificateDer<'static>],
        options: &Config,
        identity: &Identity,
    ) -> Result<Self, Problem> {
        let mut reporters = Self::default();
        for name in active_names(options, &mut reporters.warnings) {
            reporters.add(&Section { options, name, extra_roots }, identity)?;
        }
        Ok(reporters)
    }

    fn add(&mut self, section: &Section<'_>, identity: &Identity) -> Result<(), Problem> {
        let class: Option<String> = section.optional("factory.class")?.or(section.optional("class")?);
        // An empty class is how a Helm value switches off the chart's own reporter.
        let Some(class) = class else { return Ok(()) };
        let short = class.strip_prefix("org.apache.flink.metrics.").unwrap_or_default();
        let target = match short.strip_suffix("Factory").unwrap_or(short) {
            "prometheus.PrometheusReporter" => {
                self.scraped.push(Prometheus::new(section, View::new(section, identity)?)?);
                return Ok(());
            }
            "prometheus.PrometheusPushGatewayReporter" => Target::Pushgateway(pushgateway::Pushgateway::new(section)?),
            "slf4j.Slf4jReporter" => Target::Log,
            "statsd.StatsDReporter" => Target::StatsD(statsd::StatsD::new(section)?),
            "graphite.GraphiteReporter" => Target::Graphite(graphite::Graphite::new(section)?),
            "influxdb.InfluxdbReporter" => Target::InfluxDb(influxdb::InfluxDb::new(section)?),
            "datadog.DatadogHttpReporter" => Target::Datadog(datadog::Datadog::new(section)?),
            "otel.OpenTelemetryMetricReporter" => Target::Otlp(otlp::Otlp::new(section, identity, &mut self.warnings)?),
            _ => {
                self.warnings.push(format!(
                    "the metrics reporter `{}` does not run: Drey has no `{class}`; use Prometheus, its Pushgateway, \
                     the log, StatsD, Graphite, InfluxDB, Datadog or OpenTelemetry",
                    section.name
                ));
                return Ok(());
            }
        };
        self.pushing.push(PushReporter::new(section, View::new(section, identity)?, target)?);
        Ok(())
    }
}

fn active_names<'a>(options: &'a Config, warnings: &mut Vec<String>) -> BTreeSet<&'a str> {
    let keys = || options.under(options::REPORTER_PREFIX).filter_map(|(key, _)| key.split_once('.'));
    let with_class: BTreeSet<_> =
        keys().filter(|(_, key)| ["factory.class", "class"].contains(key)).map(|(name, _)| name).collect();
    let listed = options.raw(options::ACTIVE_REPORTERS.key()).unwrap_or_default();
    let mut wanted: BTreeSet<_> = listed.split([',', ';']).map(str::trim).filter(|name| !name.is_empty()).collect();
    if wanted.is_empty() {
        wanted = keys().map(|(name, _)| name).collect();
    }
    warnings.extend(wanted.difference(&with_class).map(|name| {
        format!("the metrics reporter `{name}` does not run: set `{}{name}.factory.class`", options::REPORTER_PREFIX)
    }));
    &wanted & &with_class
}
