//! Graphite's plain text protocol, with the names that Flink gets from Dropwizard.

use std::fmt::Write;

use drey_api::{Problem, wire_enum};

use super::failure::Failure;
use super::number::{Number, dot, finite};
use super::section::{Address, Section, reporter_value};
use super::socket::{BATCH_BYTES, send_over_tcp, send_over_udp};
use super::view::{Report, Series};
use crate::series::Value;

pub(super) struct Graphite {
    address: Address,
    protocol: Protocol,
    /// Empty, or ending in a dot.
    prefix: String,
    rate_unit: Seconds,
}

wire_enum! {
    enum Protocol {
        Tcp = "TCP",
        Udp = "UDP",
    }
}

/// The length of one of Java's time units.
struct Seconds(f64);

reporter_value!(Seconds, "a unit of time such as `SECONDS` or `MINUTES`", |text| {
    let names = ["NANOSECONDS", "MICROSECONDS", "MILLISECONDS", "SECONDS", "MINUTES", "HOURS", "DAYS"];
    let mut units = names.into_iter().zip([1e-9, 1e-6, 1e-3, 1.0, 60.0, 3600.0, 86_400.0]);
    units.find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, seconds)| Seconds(seconds))
});

impl Graphite {
    pub(super) fn new(section: &Section<'_>) -> Result<Self, Problem> {
        let prefix = section.optional::<String>("prefix")?;
        Ok(Self {
            address: section.address(None)?,
            protocol: section.or("protocol", Protocol::Tcp)?,
            prefix: prefix.map(|prefix| prefix.replace(ends_a_name, "-") + ".").unwrap_or_default(),
            rate_unit: section.or("rateConversion", Seconds(1.0))?,
        })
    }

    pub(super) async fn send(&self, report: &Report) -> Result<(), Failure> {
        let second = report.now.millis() / 1000;
        let batches = report.batches(BATCH_BYTES, |series, out| self.write(series, second, out));
        match self.protocol {
            Protocol::Tcp => Ok(send_over_tcp(&self.address, batches).await?),
            Protocol::Udp => Ok(send_over_udp(&self.address, batches).await?),
        }
    }

    fn write(&self, series: Series<'_>, second: i64, out: &mut String) {
        let name = series.identifier(|c| match c {
            '"' => None,
            // A `;` would start a tag, and a `/` a directory.
            _ if matches!(c, '.' | ';' | '/') || ends_a_name(c) => Some('-'),
            _ => Some(c),
        });
        let fields = match &series.point.value {
            Value::Counter(count) => vec![("count", Number::Whole(*count))],
            Value::Histogram(statistics) => statistics.fields(statistics.count),
            Value::Meter(rate) => vec![
                ("count", Number::Whole(rate.count)),
                ("m1_rate", Number::Real(rate.per_second * self.rate_unit.0)),
                // Flink has only the one rate, and sends 0 for these.
                ("m5_rate", Number::Real(0.0)),
                ("m15_rate", Number::Real(0.0)),
                ("mean_rate", Number::Real(0.0)),
            ],
            gauge => vec![("", gauge.number())],
        };
        for (field, number) in finite(fields) {
            let _ = writeln!(out, "{}{name}{}{field} {number} {second}", self.prefix, dot(field));
        }
    }
}

fn ends_a_name(c: char) -> bool {
    c.is_whitespace() || c.is_control()
}
