//! The administrator's options, and the layers in which they reach a resource.

use std::borrow::Cow;
use std::collections::BTreeMap;

use super::{Config, StringMap};
use crate::FlinkVersion;
use crate::options::ALLOWED_FILES;

const BY_NAMESPACE: &str = "kubernetes.operator.default-configuration.namespace.";
const BY_VERSION: &str = "kubernetes.operator.default-configuration.flink-version.";

/// What the operator's files say. From lowest to highest, the layers are: every cluster, one
/// namespace, a Flink version and later ones (oldest first), and one exact version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Defaults {
    base: Config,
    by_namespace: BTreeMap<String, Config>,
    since_version: BTreeMap<FlinkVersion, Config>,
    by_version: BTreeMap<FlinkVersion, Config>,
    pub files: OperatorFiles,
    /// The zone of cron schedules. `None` means UTC.
    pub time_zone: Option<jiff::tz::TimeZone>,
    /// Grows with each reload, so that a result computed from older defaults is known to be stale.
    pub revision: u64,
}

/// Files on the operator's side that may reach a cluster. They are read ahead of time, so that no
/// spec can make the operator open a file.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OperatorFiles {
    /// Log settings by file name, for clusters whose spec has none.
    pub log: StringMap,
    /// `core-site.xml` and `hdfs-site.xml`.
    pub hadoop: StringMap,
    /// Files that the administrator lets specs name, by path.
    pub allowed: BTreeMap<String, Vec<u8>>,
}

impl Defaults {
    pub fn new(mut files: Config) -> Self {
        let mut defaults = Self::default();
        let scoped = |prefix| files.under(prefix).filter_map(|(k, v)| Some((k.split_once('.')?, v)));
        for ((namespace, key), value) in scoped(BY_NAMESPACE) {
            defaults.by_namespace.entry(namespace.into()).or_default().set(key, value);
        }
        for ((version, key), value) in scoped(BY_VERSION) {
            let (layers, version) = match version.strip_suffix('+') {
                Some(version) => (&mut defaults.since_version, version),
                None => (&mut defaults.by_version, version),
            };
            if let Ok(version) = version.parse() {
                layers.entry(version).or_default().set(key, value);
            }
        }
        files.retain(|key| !key.starts_with(BY_NAMESPACE) && !key.starts_with(BY_VERSION));
        Self { base: files, ..defaults }
    }

    /// The layer that holds for every resource, and for the operator itself.
    pub fn base(&self) -> &Config {
        &self.base
    }

    pub fn base_mut(&mut self) -> &mut Config {
        &mut self.base
    }

    /// Whether only other namespaces' layers name the file, which then is theirs alone.
    pub fn is_anothers_file(&self, namespace: &str, path: &str) -> bool {
        let names = |layer: &Config| layer.iter().any(|(_, value)| value == path);
        let by_version = self.since_version.values().chain(self.by_version.values());
        let mut own = by_version.chain([&self.base]).chain(self.by_namespace.get(namespace));
        self.by_namespace.values().any(names)
            && !own.any(names)
            && !self.base.get(&ALLOWED_FILES).iter().any(|it| it == path)
    }

    /// The files that may reach a cluster in `namespace`.
    pub fn files_for(&self, namespace: &str) -> Cow<'_, OperatorFiles> {
        let mut files = Cow::Borrowed(&self.files);
        for path in self.files.allowed.keys().filter(|path| self.is_anothers_file(namespace, path)) {
            files.to_mut().allowed.remove(path);
        }
        files
    }

    pub fn layers(&self) -> impl Iterator<Item = &Config> {
        let by_version = self.since_version.values().chain(self.by_version.values());
        [&self.base].into_iter().chain(self.by_namespace.values()).chain(by_version)
    }

    pub fn resolve(&self, namespace: &str, version: Option<FlinkVersion>) -> Config {
        let mut config = self.base.clone();
        let by_version = version.into_iter().flat_map(|version| {
            let since = self.since_version.range(..=version).map(|(_, layer)| layer);
            since.chain(self.by_version.get(&version))
        });
        for layer in self.by_namespace.get(namespace).into_iter().chain(by_version) {
            config.overlay(layer);
        }
        config
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_that_one_namespace_is_given_is_not_anothers() {
        let layer = format!("{BY_NAMESPACE}a.security.kerberos.login.keytab");
        let mut defaults = Defaults::new(Config::from_iter([(&*layer, "/a.keytab")]));
        defaults.files.allowed.insert("/a.keytab".into(), Vec::new());
        assert_eq!(["a", "b"].map(|namespace| defaults.files_for(namespace).allowed.len()), [1, 0]);
        defaults.base_mut().put(&ALLOWED_FILES, "/other;/a.keytab");
        assert_eq!(defaults.files_for("b").allowed.len(), 1);
    }

    #[test]
    fn narrower_layers_win() {
        let defaults = Defaults::new(Config::from_iter([
            ("k".to_owned(), "base"),
            (format!("{BY_NAMESPACE}team.k"), "namespace"),
            (format!("{BY_VERSION}v1_18+.k"), "since 1.18"),
            (format!("{BY_VERSION}v1_20+.k"), "since 1.20"),
            (format!("{BY_VERSION}v2_0.k"), "exactly 2.0"),
            (format!("{BY_VERSION}latest.k"), "unknown version"),
        ]));
        for (namespace, version, expected) in [
            ("other", "v1_17", "base"),
            ("team", "v1_17", "namespace"),
            ("team", "v1_19", "since 1.18"),
            ("team", "v2_0", "exactly 2.0"),
            ("team", "v2_1", "since 1.20"),
        ] {
            let config = defaults.resolve(namespace, version.parse().ok());
            assert_eq!(config.iter().collect::<Vec<_>>(), [("k", expected)]);
        }
    }
}
