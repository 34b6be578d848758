//! Prometheus's text format, with Flink's names. The page is written piece by piece, so it is never
//! in memory as a whole.

use std::collections::{BTreeSet, HashSet};
use std::convert::Infallible;
use std::fmt::Write;
use std::hash::BuildHasher;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::Bytes;
use drey_api::Problem;
use drey_api::config::StringMap;
use futures_util::{Stream, StreamExt, stream};

use super::number::Number;
use super::section::{Section, reporter_value};
use super::view::{ADDITIONAL_VARIABLES, Report, View};
use crate::Source;
use crate::series::{Family, Point, Value};
use crate::statistics::QUANTILES;

const PIECE_BYTES: usize = 64 << 10;

/// A reporter that is scraped.
pub struct Prometheus {
    view: Arc<View>,
    style: LabelStyle,
    ports: Ports,
    port_key: String,
}

impl Prometheus {
    pub(super) fn new(section: &Section<'_>, view: Arc<View>) -> Result<Self, Problem> {
        let ports = section.or("port", Ports(vec![9249..=9249]))?;
        Ok(Self { view, style: LabelStyle::of(section)?, ports, port_key: section.key("port") })
    }

    /// Listen on the first of these that is free. There is at least one.
    pub fn ports(&self) -> impl Iterator<Item = u16> + use<> {
        self.ports.0.clone().into_iter().flatten()
    }

    /// The option to name if none is.
    pub fn port_key(&self) -> &str {
        &self.port_key
    }

    /// Walks `source` now. The page needs nothing more from it.
    pub fn page(&self, source: &dyn Source) -> Page {
        Page::new(self.view.read(source), self.style)
    }
}

struct Ports(Vec<RangeInclusive<u16>>);

reporter_value!(Ports, "a port, a range such as `9250-9260`, or several separated by commas", |text| {
    let range = |text: &str| {
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        Some(first.trim().parse().ok()?..=last.trim().parse().ok()?).filter(|range| !range.is_empty())
    };
    text.split([',', ';']).map(range).collect::<Option<_>>().map(Ports)
});

/// How the values of labels are written.
#[derive(Clone, Copy)]
pub(super) enum LabelStyle {
    /// As names are, so that `my-team` becomes `my_team`.
    Filtered,
    Verbatim,
}

impl LabelStyle {
    /// Also checks the names of added labels, since one bad name would spoil the whole page.
    pub(super) fn of(section: &Section<'_>) -> Result<Self, Problem> {
        let added = section.or(ADDITIONAL_VARIABLES, StringMap::new())?;
        let names: BTreeSet<String> = added.keys().map(|key| key.chars().map(name_char).collect()).collect();
        if names.len() < added.len() || !names.iter().all(|name| is_label_name(name)) {
            let expected = "a map whose keys are distinct Prometheus label names, other than `quantile`";
            return Err(section.invalid(ADDITIONAL_VARIABLES, expected));
        }
        Ok(if section.or("filterLabelValueCharacters", true)? { Self::Filtered } else { Self::Verbatim })
    }

    /// Writes a comma before the label.
    fn write(self, key: &str, value: &str, out: &mut String) {
        out.push(',');
        out.extend(key.chars().map(name_char));
        out.push_str("=\"");
        for c in value.chars() {
            match (self, c) {
                (Self::Filtered, _) => out.push(name_char(c)),
                (Self::Verbatim, '\\' | '"' | '\n') => out.extend(c.escape_default()),
                (Self::Verbatim, _) => out.push(c),
            }
        }
        out.push('"');
    }
}

const fn name_char(c: char) -> char {
    if c.is_ascii_alphanumeric() || c == ':' { c } else { '_' }
}

pub(super) fn is_label_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && !name.starts_with("__")
        && name != "quantile"
}

/// The pieces of one page, in order.
pub struct Page {
    view: Arc<View>,
    style: LabelStyle,
    constant_labels: String,
    families: std::vec::IntoIter<Family>,
    /// The name and the remaining series of the family under way.
    name: String,
    points: std::vec::IntoIter<Point>,
    /// Hashes of that family's labels so far. `a-b` and `a.b` are filtered to the same text, and a
    /// Pushgateway refuses a whole page for one series that comes twice.
    written: HashSet<u64>,
    labels: String,
}

impl Page {
    pub const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

    pub(super) fn new(report: Report, style: LabelStyle) -> Self {
        let mut constant_labels = String::new();
        for (key, value) in &report.view.constants {
            style.write(key, value, &mut constant_labels);
        }
        Self {
            view: report.view,
            style,
            constant_labels,
            families: report.families.into_iter(),
            name: String::new(),
            points: Vec::new().into_iter(),
            written: HashSet::new(),
            labels: String::new(),
        }
    }

    /// The page as an HTTP body. Other tasks get their turn between its pieces.
    pub fn into_stream(self) -> impl Stream<Item = Result<Bytes, Infallible>> + Send + 'static {
        stream::iter(self).then(|piece| async {
            tokio::task::yield_now().await;
            Ok(piece.into())
        })
    }

    fn begin(&mut self, family: Family, out: &mut String) {
        let (scope, own) = (family.logical_scope('_'), family.logical_name().1);
        let type_name = if matches!(family.points[0].value, Value::Histogram(_)) { "summary" } else { "gauge" };
        let name = format!("flink_{scope}_{own}");
        let _ = writeln!(out, "# HELP {name} {own} (scope: {scope})\n# TYPE {name} {type_name}");
        (self.name, self.points) = (name, family.points.into_iter());
        self.written.clear();
    }

    fn write(&mut self, point: &Point, out: &mut String) {
        self.labels.clear();
        for (key, value) in self.view.own_variables(point) {
            self.style.write(key, value, &mut self.labels);
        }
        if !self.written.insert(self.written.hasher().hash_one(&self.labels)) {
            return;
        }
        self.labels.push_str(&self.constant_labels);
        let (name, labels) = (&self.name, self.labels.get(1..).unwrap_or_default());
        let Value::Histogram(statistics) = &point.value else {
            let _ = writeln!(out, "{name}{{{labels}}} {}", point.value.number());
            return;
        };
        let _ = writeln!(out, "{name}_count{{{labels}}} {}", statistics.count);
        let comma = if labels.is_empty() { "" } else { "," };
        for ((quantile, _), value) in QUANTILES.into_iter().zip(statistics.quantiles) {
            let _ = writeln!(out, "{name}{{{labels}{comma}quantile=\"{quantile}\"}} {}", Number::Real(value));
        }
    }
}

impl Iterator for Page {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        // The last series of a piece goes over the mark.
        let mut piece = String::with_capacity(PIECE_BYTES + 4096);
        while piece.len() < PIECE_BYTES {
            if let Some(point) = self.points.next() {
                self.write(&point, &mut piece);
            } else if let Some(family) = self.families.next() {
                self.begin(family, &mut piece);
            } else {
                break;
            }
        }
        (!piece.is_empty()).then_some(piece)
    }
}
