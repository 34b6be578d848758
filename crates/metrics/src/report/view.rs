//! What one reporter sees: the series that pass its filter, under its names and variables.

use std::sync::Arc;

use drey_api::config::{Opt, StringMap};
use drey_api::{Problem, Time, options};

use super::filter::Filter;
use super::section::{self, Section, reporter_value};
use crate::collection::{Collection, Shown};
use crate::process::Process;
use crate::series::{Families, Family, Point};
use crate::{Reading, Source};

pub(super) const ADDITIONAL_VARIABLES: &str = "scope.variables.additional";

/// Who reports. The defaults are the Java operator's.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Identity {
    /// `HOSTNAME`.
    pub host: Option<String>,
    /// `OPERATOR_NAMESPACE`.
    pub namespace: Option<String>,
    /// `OPERATOR_NAME`.
    pub name: Option<String>,
}

impl Identity {
    pub(super) fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("flink-kubernetes-operator")
    }

    fn variables(&self) -> StringMap {
        let host = self.host.as_deref().unwrap_or("localhost");
        let namespace = self.namespace.as_deref().unwrap_or("default");
        [("host", host), ("namespace", namespace), ("name", self.name())].map(|(k, v)| (k.into(), v.into())).into()
    }
}

pub(super) struct View {
    shown: Shown,
    process: Process,
    filter: Filter,
    delimiter: char,
    /// The formats that identifiers start with, by level.
    scopes: [String; 3],
    identity: StringMap,
    /// The variables that every series has.
    pub(super) constants: StringMap,
    /// A series' own variables of these names are left out.
    hidden: Vec<String>,
}

struct Delimiter(char);

reporter_value!(Delimiter, "one character", |text| text.parse().ok().map(Delimiter));

impl View {
    pub(super) fn new(section: &Section<'_>, identity: &Identity) -> Result<Arc<Self>, Problem> {
        let global = section.options.get(&options::SCOPE_DELIMITER).parse();
        let global = global.map_err(|_| section::invalid(options::SCOPE_DELIMITER.key(), "one character"))?;
        let scope = |option: Opt<String>| match section.options.get(&option) {
            format if format.split('.').next() == Some("*") => {
                Err(section::invalid(option.key(), "a format that does not start with `*`, as it has no parent"))
            }
            format => Ok(format),
        };

        let additional = section.or(ADDITIONAL_VARIABLES, StringMap::new())?;
        let mut hidden: Vec<String> = section.or("scope.variables.excludes", Vec::new())?;
        let mut constants = identity.variables();
        constants.retain(|key, _| !hidden.contains(key));
        hidden.extend(additional.keys().cloned());
        constants.extend(additional);
        Ok(Arc::new(Self {
            shown: Shown::of(section.options),
            process: Process::new(),
            filter: Filter::new(section, global)?,
            delimiter: section.or("scope.delimiter", Delimiter(global))?.0,
            scopes: [scope(options::SYSTEM_SCOPE)?, scope(options::NAMESPACE_SCOPE)?, scope(options::RESOURCE_SCOPE)?],
            identity: identity.variables(),
            constants,
            hidden,
        }))
    }

    pub(super) fn read(self: &Arc<Self>, source: &dyn Source) -> Report {
        let mut reading = Reading(Collection { now: source.now(), shown: self.shown, series: Families::default() });
        source.walk(&mut reading);
        if self.shown.process {
            self.process.read(&mut reading.0.series);
        }
        let families = reading.0.series.into_sorted().filter(|family| self.filter.admits(family)).collect();
        Report { view: self.clone(), now: reading.0.now, families }
    }

    /// The variables of `point` that are not [`Self::constants`].
    pub(super) fn own_variables<'a>(&self, point: &'a Point) -> impl Iterator<Item = (&'a str, &'a str)> {
        point.variables.iter().filter(|(key, _)| !self.hidden.iter().any(|hidden| hidden == key))
    }
}

/// One reading, as one reporter sees it.
pub(super) struct Report {
    pub(super) view: Arc<View>,
    pub(super) now: Time,
    pub(super) families: Vec<Family>,
}

impl Report {
    pub(super) fn series(&self) -> impl Iterator<Item = Series<'_>> + Send {
        let view = &*self.view;
        self.families
            .iter()
            .flat_map(move |family| family.points.iter().map(move |point| Series { view, family, point }))
    }

    /// The text of all series, in pieces that end after the series that fills `bytes`.
    pub(super) fn batches(
        &self,
        bytes: usize,
        write: impl Fn(Series<'_>, &mut String) + Send,
    ) -> impl Iterator<Item = String> + Send {
        let mut remaining = self.series();
        std::iter::from_fn(move || {
            let mut batch = String::new();
            while batch.len() < bytes
                && let Some(series) = remaining.next()
            {
                write(series, &mut batch);
            }
            (!batch.is_empty()).then_some(batch)
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Series<'a> {
    view: &'a View,
    pub(super) family: &'a Family,
    pub(super) point: &'a Point,
}

impl<'a> Series<'a> {
    pub(super) fn variables(self) -> impl Iterator<Item = (&'a str, &'a str)> {
        let constants = self.view.constants.iter().map(|(key, value)| (key.as_str(), value.as_str()));
        constants.chain(self.view.own_variables(self.point))
    }

    /// Such as `flink.k8soperator.namespace.Count`.
    pub(super) fn logical_identifier(self) -> String {
        format!("flink.{}.{}", self.family.logical_scope(self.view.delimiter), self.family.logical_name().1)
    }

    /// The scope's format and the path, with the variables filled in. `clean` replaces or drops each
    /// character of a part, after any delimiter within it was replaced.
    pub(super) fn identifier(self, clean: impl Fn(char) -> Option<char>) -> String {
        let delimiter = self.view.delimiter;
        let stand_in = if delimiter == '_' { '-' } else { '_' };
        let scope = &self.view.scopes[self.family.level as usize];
        let mut identifier = String::with_capacity(2 * (scope.len() + self.family.path.len()));
        for part in scope.split_terminator('.').chain(self.family.path.split('.')) {
            let text = self.value_of(part).unwrap_or(part);
            identifier.extend(text.chars().filter_map(|c| clean(if c == delimiter { stand_in } else { c })));
            identifier.push(delimiter);
        }
        identifier.pop();
        identifier
    }

    fn value_of(self, part: &str) -> Option<&'a str> {
        let key = part.strip_prefix('<')?.strip_suffix('>')?;
        let own = self.point.variables.iter().find(|(own, _)| *own == key);
        own.map(|(_, value)| value).or_else(|| self.view.identity.get(key).map(String::as_str))
    }
}
