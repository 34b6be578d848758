//! Which lines the fleet shows, and in which order. All of it is in the page's address.

use std::cmp::{Ordering, Reverse};

use drey_core::Standing;
use serde::{Deserialize, Serialize};

use super::line::Line;
use crate::view::word_for;

/// The worst comes first.
pub(super) const STANDINGS: [Standing; 4] =
    [Standing::Stalled, Standing::Troubled, Standing::Moving, Standing::Settled];

/// An empty field lets every line pass.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    /// Each word must occur in the line.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) q: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) namespace: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) kind: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub(super) standing: String,
    pub(super) sort: Sort,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) reverse: bool,
    /// Counts from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) page: Option<usize>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Sort {
    #[default]
    State,
    Name,
    Namespace,
    Uptime,
    Flink,
    Cpu,
    Memory,
}

impl Sort {
    pub(super) const fn as_str(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Name => "name",
            Self::Namespace => "namespace",
            Self::Uptime => "uptime",
            Self::Flink => "flink",
            Self::Cpu => "cpu",
            Self::Memory => "memory",
        }
    }
}

impl Filter {
    pub(super) fn address(&self) -> String {
        format!("./?{}", serde_html_form::to_string(self).unwrap_or_default())
    }

    /// The address of the first page, after `change`.
    pub(super) fn changed(&self, change: impl FnOnce(&mut Self)) -> String {
        let mut filter = Self { page: None, ..self.clone() };
        change(&mut filter);
        filter.address()
    }

    /// By every field but `standing`, since the page counts the lines of each standing.
    pub(super) fn matches(&self, line: &Line) -> bool {
        let row = &line.row;
        let allows = |wanted: &str, value: &str| wanted.is_empty() || wanted == value;
        let has_words = || {
            let optional = [&row.message, &row.platform.image, &row.platform.flink].map(Option::as_deref);
            let texts =
                [&*row.name, &row.namespace, &row.state, row.role].into_iter().chain(optional.into_iter().flatten());
            let text = texts.collect::<Vec<_>>().join(" ").to_lowercase();
            self.q.to_lowercase().split_whitespace().all(|word| text.contains(word))
        };
        allows(&self.namespace, &row.namespace)
            && allows(&self.kind, row.kind.as_str())
            && (self.q.is_empty() || has_words())
    }

    pub(super) fn has_standing(&self, line: &Line) -> bool {
        self.standing.is_empty() || self.standing == word_for(line.row.standing).0
    }

    pub(super) fn compare(&self, a: &Line, b: &Line) -> Ordering {
        fn by<K: Ord>(a: &Line, b: &Line, key: impl Fn(&Line) -> K) -> Ordering {
            key(a).cmp(&key(b))
        }

        let cores = |line: &Line| line.size.unwrap_or_default().cores;
        let order = match self.sort {
            Sort::State => by(a, b, |line| STANDINGS.iter().position(|it| *it == line.row.standing)),
            Sort::Name => a.row.name.cmp(&b.row.name),
            Sort::Namespace => Ordering::Equal,
            Sort::Uptime => by(a, b, |line| line.row.running_since.map(Reverse)),
            Sort::Flink => by(a, b, |line| release(line.row.platform.flink.as_deref().unwrap_or_default())),
            Sort::Cpu => cores(b).total_cmp(&cores(a)),
            Sort::Memory => by(a, b, |line| Reverse(line.size.unwrap_or_default().bytes)),
        };
        let order = order.then_with(|| a.row.key().cmp(&b.row.key()));
        if self.reverse { order.reverse() } else { order }
    }
}

/// So that 1.9 comes before 1.20.
fn release(version: &str) -> Vec<u32> {
    version.split('.').map_while(|part| part.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_filter_comes_back_from_its_address() {
        let filter =
            Filter { q: "a&b c".into(), sort: Sort::Memory, reverse: true, page: Some(2), ..Filter::default() };
        assert_eq!(filter.address(), "./?q=a%26b+c&sort=memory&reverse=true&page=2");
        let read: Filter = serde_html_form::from_str(&filter.address()[3..]).unwrap();
        assert_eq!(read.changed(|it| it.reverse = false), "./?q=a%26b+c&sort=memory");
    }
}
