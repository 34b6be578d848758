//! A namespace's gauges, counted afresh from its resources of one kind at every reading.

use std::collections::BTreeMap;

use drey_api::Kind;
use drey_api::spec::SnapshotType;
use drey_api::status::{BlueGreenState, JobManagerState, JobState, LifecycleState, SnapshotState};

use super::observed::{Cluster, Standing};
use crate::collection::Collection;
use crate::series::{Families, Group, Value};

#[derive(Default)]
pub(crate) struct Census<'a> {
    total: usize,
    lifecycle: Tally<LifecycleState>,
    job_managers: Tally<JobManagerState>,
    versions: Tally<&'a str>,
    minor_versions: Tally<&'a str>,
    cpu: f64,
    memory: u64,
    state_size: u64,
    snapshot_types: Tally<SnapshotType>,
    snapshots: Tally<(SnapshotType, SnapshotState)>,
    blue_green: Tally<BlueGreenState>,
    jobs: Tally<Option<JobState>>,
}

impl<'a> Census<'a> {
    pub(crate) fn count(&mut self, standing: &'a Standing) {
        self.total += 1;
        match *standing {
            Standing::Deployment(state, ref cluster) => {
                self.lifecycle.count(state);
                self.count_cluster(cluster);
            }
            Standing::SessionJob(state) => self.lifecycle.count(state),
            Standing::Snapshot(snapshot_type, state) => {
                self.snapshot_types.count(snapshot_type);
                self.snapshots.count((snapshot_type, state));
            }
            Standing::BlueGreen(state, job) => {
                self.blue_green.count(state);
                self.jobs.count(job);
            }
        }
    }

    fn count_cluster(&mut self, cluster: &'a Cluster) {
        let version = cluster.version.as_deref().unwrap_or("UNKNOWN");
        self.job_managers.count(cluster.job_manager.unwrap_or(JobManagerState::Missing));
        self.versions.count(version);
        self.minor_versions.count(minor(version).unwrap_or("MALFORMED"));
        self.cpu += cluster.cpu;
        self.memory = self.memory.saturating_add(cluster.memory);
        self.state_size = self.state_size.saturating_add(cluster.state_size);
    }

    pub(crate) fn read(&self, kind: Kind, group: &Group, collection: &mut Collection) {
        let Collection { shown, series, .. } = collection;
        if !shown.resources {
            return;
        }
        match kind {
            Kind::Deployment => self.read_clusters(group, series),
            Kind::SessionJob => {}
            Kind::Snapshot => return self.read_snapshots(group, series),
            Kind::BlueGreen => self.read_blue_green(group, series),
        }
        series.add(group, "Count", Value::size(self.total));
        if shown.lifecycle && kind != Kind::BlueGreen {
            for state in LifecycleState::ALL {
                series.add(group, format_args!("Lifecycle.State.{state}.Count"), self.lifecycle.of(state));
            }
        }
    }

    fn read_clusters(&self, group: &Group, series: &mut Families) {
        for state in JobManagerState::ALL {
            series.add(group, format_args!("JmDeploymentStatus.{state}.Count"), self.job_managers.of(state));
        }
        for (key, versions) in [("FlinkVersion", &self.versions), ("FlinkMinorVersion", &self.minor_versions)] {
            for (version, count) in &versions.0 {
                series.add(&group.with(key, version), format_args!("{key}.<{key}>.Count"), Value::size(*count));
            }
        }
        series.add(group, "ResourceUsage.Cpu", Value::Real(self.cpu));
        series.add(group, "ResourceUsage.Memory", Value::Whole(self.memory));
        series.add(group, "ResourceUsage.StateSize", Value::Whole(self.state_size));
    }

    fn read_snapshots(&self, group: &Group, series: &mut Families) {
        for (word, of_type) in [("Checkpoint", SnapshotType::Checkpoint), ("Savepoint", SnapshotType::Savepoint)] {
            series.add(group, format_args!("{word}.Count"), self.snapshot_types.of(&of_type));
            for &state in SnapshotState::ALL {
                series.add(group, format_args!("{word}.State.{state}.Count"), self.snapshots.of(&(of_type, state)));
            }
        }
    }

    fn read_blue_green(&self, group: &Group, series: &mut Families) {
        for state in BlueGreenState::ALL {
            series.add(group, format_args!("BlueGreenState.{state}.Count"), self.blue_green.of(state));
        }
        for &state in JobState::ALL {
            series.add(group, format_args!("JobStatus.{state}.Count"), self.jobs.of(&Some(state)));
        }
    }
}

/// The first two parts of a version.
fn minor(version: &str) -> Option<&str> {
    let (major, rest) = version.split_once('.')?;
    let minor = rest.split('.').next().filter(|minor| !minor.is_empty())?;
    version.get(..=major.len() + minor.len())
}

struct Tally<Key>(BTreeMap<Key, usize>);

impl<Key> Default for Tally<Key> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<Key: Ord> Tally<Key> {
    fn count(&mut self, key: Key) {
        *self.0.entry(key).or_default() += 1;
    }

    fn of(&self, key: &Key) -> Value {
        Value::size(self.0.get(key).copied().unwrap_or(0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_minor_version_has_two_parts() {
        let minors = ["1.20.3", "2.3-SNAPSHOT", "é.é.é", "2.", "UNKNOWN"].map(minor);
        assert_eq!(minors, [Some("1.20"), Some("2.3-SNAPSHOT"), Some("é.é"), None, None]);
    }
}
