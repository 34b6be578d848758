//! A stand-in for a node and for Flink, around a real API server. Pods are marked as running and
//! never run, and each JobManager is the simulator's model.

mod dns;
mod node;
mod padding;
mod proxied;
mod rest;
mod world;

use anyhow::Result;
use drey_sim::flink::{Job, Surroundings};
use tokio::task::JoinSet;
pub(crate) use world::{MISSING_IMAGE, Manner, Site};
use world::{Shared, host};

pub(crate) struct StandIn {
    world: Shared,
    _tasks: JoinSet<()>,
}

impl StandIn {
    pub(crate) async fn start(client: kube::Client) -> Result<Self> {
        let (world, mut tasks) = (Shared::default(), JoinSet::new());
        tasks.spawn(dns::serve(dns::bind().await?));
        tasks.spawn(rest::serve(rest::bind().await?, world.clone()));
        tasks.spawn(node::run(client, world.clone()));
        Ok(Self { world, _tasks: tasks })
    }

    /// One that the API server's Service proxy reaches too. That costs a write for each JobManager.
    pub(crate) async fn start_behind_proxy(client: kube::Client) -> Result<Self> {
        let stand_in = Self::start(client).await?;
        stand_in.world.lock().is_behind_proxy = true;
        Ok(stand_in)
    }

    pub(crate) fn site<T>(&self, namespace: &str, cluster: &str, act: impl FnOnce(&mut Site) -> T) -> T {
        let (mut world, host) = (self.world.lock(), host(namespace, cluster));
        world.with_job_manager(&host, |_, _| ());
        act(world.sites.entry(host).or_default())
    }

    /// Over all clusters: the looks since the last call.
    pub(crate) fn take_looks(&self) -> usize {
        self.world.lock().sites.values_mut().map(|site| std::mem::take(&mut site.looks)).sum()
    }

    /// How many clusters have had a look since `take_looks`.
    pub(crate) fn looked_at(&self) -> usize {
        self.world.lock().sites.values().filter(|site| site.looks > 0).count()
    }

    /// Has something happen to each job that has not ended.
    pub(crate) fn befall(&self, namespace: &str, cluster: &str, fate: fn(&mut Job, &mut Surroundings<'_>)) {
        self.world.lock().with_job_manager(&host(namespace, cluster), |job_manager, around| {
            job_manager.jobs.iter_mut().filter(|job| !job.state.is_terminal()).for_each(|job| fate(job, around));
        });
    }
}
