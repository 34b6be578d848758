//! InfluxDB 1's line protocol. Measurements, fields and their types are Flink's.

use std::fmt::Write;
use std::time::Duration;

use drey_api::config::Pause;
use drey_api::{Problem, wire_enum};
use http::Method;

use super::failure::Failure;
use super::http::{Connections, Endpoint, Version, whole};
use super::number::{Number, finite};
use super::section::Section;
use super::view::{Report, Series};
use crate::series::Value;

/// A few thousand points, and far below InfluxDB's limit of 25 MB.
const BATCH_BYTES: usize = 1 << 20;

pub(super) struct InfluxDb(Endpoint);

wire_enum! {
    enum Scheme {
        Http = "http",
        Https = "https",
    }
}

wire_enum! {
    enum Consistency {
        All = "all",
        Any = "any",
        One = "one",
        Quorum = "quorum",
    }
}

impl InfluxDb {
    pub(super) fn new(section: &Section<'_>) -> Result<Self, Problem> {
        let mut url = section.address(Some(8086))?.url(section.or("scheme", Scheme::Http)?.as_str());
        url.set_path("write");
        url.query_pairs_mut()
            .append_pair("db", &section.required::<String>("db", "the database's name")?)
            .append_pair("rp", &section.or("retentionPolicy", String::new())?)
            .append_pair("precision", "n")
            .append_pair("consistency", section.or("consistency", Consistency::One)?.as_str());
        let mut endpoint = Endpoint::new(section, url, Version::Http1, "text/plain; charset=utf-8")?;
        let timeout = |key| section.or(key, Pause(Duration::from_secs(10))).map(|pause| pause.0);
        endpoint.timeout = timeout("connectTimeout")?.saturating_add(timeout("writeTimeout")?);
        if let Some(user) = section.optional::<String>("username")? {
            endpoint.log_in(&user, &section.or("password", String::new())?);
        }
        Ok(Self(endpoint))
    }

    pub(super) async fn send(&self, report: &Report, connections: &Connections) -> Result<(), Failure> {
        let (session, nanos) = (self.0.session(connections), i128::from(report.now.millis()) * 1_000_000);
        for batch in report.batches(BATCH_BYTES, |series, out| write(series, nanos, out)) {
            session.send(Method::POST, whole(batch)).await?;
        }
        Ok(())
    }
}

fn write(series: Series<'_>, nanos: i128, out: &mut String) {
    let fields = match &series.point.value {
        Value::Counter(count) => vec![("count", Number::Whole(*count))],
        Value::Meter(rate) => vec![("count", Number::Whole(rate.count)), ("rate", Number::Real(rate.per_second))],
        Value::Histogram(statistics) => statistics.fields(statistics.size),
        gauge if gauge.number().is_finite() => vec![("value", gauge.number())],
        _ => return,
    };
    let (scope, name) = series.family.logical_name();
    out.extend(scope.flat_map(|part| [part, "_"]).chain([name]));
    let mut tags: Vec<_> = series.variables().filter(|(key, value)| !key.is_empty() && !value.is_empty()).collect();
    tags.sort_unstable();
    for (key, value) in tags {
        write_escaped(',', key, out);
        write_escaped('=', value, out);
    }
    let mut separator = ' ';
    for (field, number) in finite(fields) {
        let _ = match number {
            // Its integers have a sign.
            Number::Whole(whole) => write!(out, "{separator}{field}={}i", whole.min(i64::MAX.unsigned_abs())),
            Number::Real(_) => write!(out, "{separator}{field}={number}"),
        };
        separator = ',';
    }
    let _ = writeln!(out, " {nanos}");
}

fn write_escaped(separator: char, text: &str, out: &mut String) {
    out.push(separator);
    for c in text.chars() {
        match c {
            ' ' | ',' | '=' => out.extend(['\\', c]),
            // The protocol has no escape for these.
            _ if c == '\\' || c.is_control() => out.push('_'),
            _ => out.push(c),
        }
    }
}
