//! StatsD. As in Flink, every number is a gauge.

use std::fmt::Write;

use drey_api::Problem;

use super::failure::Failure;
use super::number::{Number, dot, finite};
use super::section::{Address, Section};
use super::socket::{BATCH_BYTES, send_over_udp};
use super::view::{Report, Series};
use crate::series::Value;

pub(super) struct StatsD(Address);

impl StatsD {
    pub(super) fn new(section: &Section<'_>) -> Result<Self, Problem> {
        section.address(None).map(Self)
    }

    pub(super) async fn send(&self, report: &Report) -> Result<(), Failure> {
        Ok(send_over_udp(&self.0, report.batches(BATCH_BYTES, write)).await?)
    }
}

fn write(series: Series<'_>, out: &mut String) {
    let is_syntax = |c: char| matches!(c, ':' | '|') || c.is_whitespace() || c.is_control();
    let name = series.identifier(|c| Some(if is_syntax(c) { '-' } else { c }));
    let fields = match &series.point.value {
        Value::Meter(rate) => vec![("rate", Number::Real(rate.per_second)), ("count", Number::Whole(rate.count))],
        Value::Histogram(statistics) => statistics.fields(statistics.count),
        single => vec![("", single.number())],
    };
    for (field, number) in finite(fields) {
        let dot = dot(field);
        // A sign means a change of the gauge, and not its value.
        if matches!(number, Number::Real(real) if real.is_sign_negative()) {
            let _ = writeln!(out, "{name}{dot}{field}:0|g");
        }
        let _ = writeln!(out, "{name}{dot}{field}:{number}|g");
    }
}
