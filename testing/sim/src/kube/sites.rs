//! The clusters of a run: one, or the two sides of a blue/green deployment.

use drey_core::facts::Cluster;

use super::Site;

pub(crate) struct Sites(Vec<Site>);

impl Sites {
    pub(crate) fn new(names: &[&str]) -> Self {
        Self(names.iter().map(|name| Site::new(name)).collect())
    }

    /// The one site of a job that has no other.
    pub(crate) fn only(&self) -> &Site {
        &self.0[0]
    }

    /// A name that is no cluster's is that of a job or a snapshot on the only site.
    pub(crate) fn index(&self, name: &str) -> usize {
        self.0.iter().position(|site| site.name == name).unwrap_or(0)
    }

    pub(crate) fn get(&self, name: &str) -> &Site {
        &self.0[self.index(name)]
    }

    pub(crate) fn get_mut(&mut self, name: &str) -> &mut Site {
        let index = self.index(name);
        &mut self.0[index]
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Site> {
        self.0.iter()
    }

    pub(crate) fn iter_mut(&mut self) -> impl Iterator<Item = &mut Site> {
        self.0.iter_mut()
    }

    /// One that has a pod, if any has.
    pub(crate) fn victim(&mut self, rng: &mut fastrand::Rng) -> &mut Site {
        let has_pod: Vec<_> = (0..self.0.len()).filter(|index| !self.0[*index].pods.is_empty()).collect();
        &mut self.0[rng.choice(has_pod).unwrap_or(0)]
    }

    pub(crate) fn clusters(&self) -> Vec<Cluster> {
        self.iter().map(Site::cluster).collect()
    }

    /// From a list that `clusters` gave.
    pub(crate) fn pick(&self, clusters: &[Cluster], name: &str) -> Cluster {
        clusters.get(self.index(name)).cloned().unwrap_or_default()
    }
}
