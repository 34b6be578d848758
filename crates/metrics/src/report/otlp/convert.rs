//! Series as OTLP metrics, of the types that Flink gives them.

use drey_api::Time;
use opentelemetry_proto::tonic::common::v1::{AnyValue, KeyValue, any_value};
use opentelemetry_proto::tonic::metrics::v1::metric::Data;
use opentelemetry_proto::tonic::metrics::v1::number_data_point::Value::{AsDouble, AsInt};
use opentelemetry_proto::tonic::metrics::v1::summary_data_point::ValueAtQuantile;
use opentelemetry_proto::tonic::metrics::v1::{
    AggregationTemporality, Gauge, Metric, NumberDataPoint, Sum, Summary, SummaryDataPoint,
};

use crate::report::number::Number;
use crate::report::view::Series;
use crate::series::Value;
use crate::statistics::Statistics;

/// The time that a report covers.
#[derive(Clone, Copy)]
pub(super) struct Period {
    pub(super) start: Time,
    pub(super) end: Time,
}

/// The counts in `series` are their growth during `period`.
pub(super) fn metrics(series: Series<'_>, period: Period) -> Vec<Metric> {
    let name = series.logical_identifier();
    let (start_time_unix_nano, time_unix_nano) = (nanos(period.start), nanos(period.end));
    let attributes = || series.variables().map(attribute).collect();
    let point = |number| NumberDataPoint {
        start_time_unix_nano,
        time_unix_nano,
        attributes: attributes(),
        value: Some(match number {
            Number::Whole(whole) => AsInt(whole.try_into().unwrap_or(i64::MAX)),
            Number::Real(real) => AsDouble(real),
        }),
        ..NumberDataPoint::default()
    };
    let metric = |name, data| Metric { name, data: Some(data), ..Metric::default() };
    let gauge = |name, number| metric(name, Data::Gauge(Gauge { data_points: vec![point(number)] }));
    let sum = |name, growth| {
        let sum = Sum {
            data_points: vec![point(Number::Whole(growth))],
            aggregation_temporality: AggregationTemporality::Delta.into(),
            is_monotonic: true,
        };
        metric(name, Data::Sum(sum))
    };
    match &series.point.value {
        Value::Counter(growth) => vec![sum(name, *growth)],
        Value::Meter(rate) => {
            vec![sum(format!("{name}.count"), rate.count), gauge(format!("{name}.rate"), Number::Real(rate.per_second))]
        }
        Value::Histogram(statistics) => {
            let point = SummaryDataPoint {
                start_time_unix_nano,
                time_unix_nano,
                attributes: attributes(),
                ..summary(statistics)
            };
            vec![metric(name, Data::Summary(Summary { data_points: vec![point] }))]
        }
        value if value.number().is_finite() => vec![gauge(name, value.number())],
        _ => Vec::new(),
    }
}

pub(super) fn attribute((key, value): (&str, &str)) -> KeyValue {
    let value = AnyValue { value: Some(any_value::Value::StringValue(value.into())) };
    KeyValue { key: key.into(), value: Some(value), ..KeyValue::default() }
}

#[expect(clippy::cast_precision_loss, reason = "statistics need no more than 15 digits")]
fn summary(statistics: &Statistics) -> SummaryDataPoint {
    let &Statistics { count, min, max, mean, quantiles: [p50, p75, p95, _, p99, _], .. } = statistics;
    if count == 0 {
        return SummaryDataPoint::default();
    }
    let quantiles = [(0.0, min as f64), (0.5, p50), (0.75, p75), (0.95, p95), (0.99, p99), (1.0, max as f64)];
    let quantile_values = quantiles.map(|(quantile, value)| ValueAtQuantile { quantile, value }).into();
    SummaryDataPoint { count, sum: mean * count as f64, quantile_values, ..SummaryDataPoint::default() }
}

fn nanos(time: Time) -> u64 {
    u64::try_from(time.millis()).unwrap_or(0).saturating_mul(1_000_000)
}
