//! The series of one reading, in a form that costs 24 bytes each and holds no names of its own.

use std::collections::BTreeMap;
use std::fmt::{Display, Write};
use std::sync::Arc;

use crate::statistics::Statistics;

/// Flink's scopes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    System,
    Namespace,
    Resource,
}

impl Level {
    const ALL: [Self; 3] = [Self::System, Self::Namespace, Self::Resource];

    /// How Flink's logical names start. No option changes it.
    pub(crate) const fn logical_scope(self) -> &'static str {
        match self {
            Self::System => "k8soperator",
            Self::Namespace => "k8soperator.namespace",
            Self::Resource => "k8soperator.namespace.resource",
        }
    }
}

/// Whole and real numbers stay apart because InfluxDB fixes a field's type with its first value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Value {
    Whole(u64),
    Real(f64),
    Counter(u64),
    Meter(Box<Rate>),
    Histogram(Box<Statistics>),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rate {
    pub(crate) count: u64,
    pub(crate) per_second: f64,
}

impl Value {
    pub(crate) const fn size(size: usize) -> Self {
        Self::Whole(size as u64)
    }
}

/// Variables, which most reporters call labels or tags. Copies and extensions share their text.
#[derive(Clone, Default, Hash)]
pub(crate) struct Variables(Option<Arc<Variable>>);

#[derive(Hash)]
struct Variable {
    key: &'static str,
    value: Box<str>,
    rest: Variables,
}

impl Variables {
    /// The last added comes first.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let chain = std::iter::successors(self.0.as_deref(), |variable| variable.rest.0.as_deref());
        chain.map(|variable| (variable.key, &*variable.value))
    }
}

/// What a series is about.
#[derive(Clone)]
pub(crate) struct Group {
    level: Level,
    variables: Variables,
}

impl Group {
    pub(crate) const SYSTEM: Self = Self { level: Level::System, variables: Variables(None) };

    pub(crate) fn with(&self, key: &'static str, value: &str) -> Self {
        let variable = Variable { key, value: value.into(), rest: self.variables.clone() };
        Self { level: self.level, variables: Variables(Some(Arc::new(variable))) }
    }

    pub(crate) fn at(self, level: Level) -> Self {
        Self { level, ..self }
    }
}

pub(crate) struct Point {
    pub(crate) variables: Variables,
    pub(crate) value: Value,
}

/// The series that share a name. There is at least one, and all have the same type.
pub(crate) struct Family {
    pub(crate) level: Level,
    /// Such as `FlinkVersion.<FlinkVersion>.Count`. A part in angle brackets stands for a
    /// variable's value: identifiers hold it, and logical names do not.
    pub(crate) path: Box<str>,
    pub(crate) points: Vec<Point>,
}

impl Family {
    /// The parts of Flink's logical scope, and the metric's own name.
    pub(crate) fn logical_name(&self) -> (impl Iterator<Item = &str>, &str) {
        let (groups, name) = self.path.rsplit_once('.').unwrap_or(("", &self.path));
        let groups = groups.split_terminator('.').filter(|part| !part.starts_with('<'));
        (self.level.logical_scope().split('.').chain(groups), name)
    }

    pub(crate) fn logical_scope(&self, delimiter: char) -> String {
        self.logical_name().0.collect::<Vec<_>>().join(delimiter.encode_utf8(&mut [0; 4]))
    }
}

/// Sorts series into families as they are added.
#[derive(Default)]
pub(crate) struct Families {
    by_level: [BTreeMap<Box<str>, Vec<Point>>; Level::ALL.len()],
    path: String,
}

impl Families {
    pub(crate) fn add(&mut self, group: &Group, path: impl Display, value: Value) {
        self.path.clear();
        let _ = write!(self.path, "{path}");
        let point = Point { variables: group.variables.clone(), value };
        let families = &mut self.by_level[group.level as usize];
        match families.get_mut(self.path.as_str()) {
            Some(points) => points.push(point),
            None => drop(families.insert(self.path.as_str().into(), vec![point])),
        }
    }

    /// The operator's own first, and the resources' last.
    pub(crate) fn into_sorted(self) -> impl Iterator<Item = Family> {
        let levels = Level::ALL.into_iter().zip(self.by_level);
        levels.flat_map(|(level, all)| all.into_iter().map(move |(path, points)| Family { level, path, points }))
    }
}
