//! Reads and edits the HA metadata that Flink 1.15 and later keep in ZooKeeper.
//!
//! Each call has a session of its own, and leaves no task or socket behind, even if it is dropped.
//! Only an answer from ZooKeeper shows that something is absent. Every edit can be repeated.

mod error;
mod keys;
mod layout;
mod relay;
mod session;
mod tree;

use std::time::Duration;

use drey_api::config::Config;
use drey_api::{JobId, Problem, Time};
pub use error::Error;
use futures_util::future::try_join_all;
pub use keys::ZOOKEEPER_OPTIONS;
use layout::Layout;
use session::Quorum;
use tree::{CALLS_AT_ONCE, MAX_NODES, children};
use zookeeper_client::{Client, Stat};

/// The data of a job's node. Flink reads only the nodes below it.
const RETAINED_MARK: &str = "drey.retained=";

/// A node, with all that is below it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    /// The path.
    pub name: String,
    /// The czxid.
    pub uid: String,
    /// The version.
    pub resource_version: String,
    /// The job whose checkpoints it points to.
    pub job: Option<JobId>,
    pub has_checkpoint: bool,
    /// The id of the newest of those checkpoints.
    pub newest_checkpoint: Option<u64>,
    /// The ids of the jobs whose graphs it holds.
    pub job_graph_keys: Vec<String>,
    pub is_retained: bool,
}

impl Entry {
    fn new(path: &str, stat: &Stat) -> Self {
        Self { name: path.into(), uid: tree::uid(stat), resource_version: stat.version.to_string(), ..Self::default() }
    }
}

/// One cluster's part of ZooKeeper.
pub struct HaStore {
    quorum: Quorum,
    layout: Layout,
}

impl HaStore {
    /// Connects to nothing yet. `deadline` bounds each call.
    pub fn new(config: &Config, cluster_id: &str, deadline: Duration) -> Result<Self, Problem> {
        Ok(Self { quorum: Quorum::new(config, deadline)?, layout: Layout::new(config, cluster_id)? })
    }

    /// One entry for each job, one for the job graphs, and one for the leader's latch and addresses.
    pub async fn read(&self) -> Result<Vec<Entry>, Error> {
        self.quorum.run(|client| async move { read(&client, &self.layout).await }).await
    }

    /// Deletes the entry with this name and uid. One that is gone already counts as deleted.
    pub async fn delete(&self, name: &str, uid: &str) -> Result<(), Error> {
        if !self.layout.is_entry(name) {
            return Err(Error::NoSuchEntry);
        }
        let delete = |client: Client| async move {
            tree::delete(&client, name, uid).await?;
            tree::delete_if_empty(&client, self.layout.parents()).await
        };
        self.quorum.run(delete).await
    }

    /// Marks a job's entry as kept on purpose.
    pub async fn retain(&self, name: &str, uid: &str, now: Time) -> Result<(), Error> {
        self.layout.job_at(name).ok_or(Error::NoSuchEntry)?;
        let mark = |client: Client| async move {
            let stat = tree::confirm(&client, name, uid).await?.ok_or(Error::Changed)?;
            client.set_data(name, format!("{RETAINED_MARK}{now}").as_bytes(), Some(stat.version)).await?;
            Ok(())
        };
        self.quorum.run(mark).await
    }
}

async fn read(client: &Client, layout: &Layout) -> Result<Vec<Entry>, Error> {
    let mut entries = Vec::new();
    for path in &layout.job_graphs {
        if let Some((mut job_graph_keys, stat)) = children(client, path).await? {
            job_graph_keys.sort();
            entries.push(Entry { job_graph_keys, ..Entry::new(path, &stat) });
        }
    }
    entries.extend(client.check_stat(&layout.leader).await?.map(|stat| Entry::new(&layout.leader, &stat)));

    let mut jobs = children(client, &layout.jobs).await?.map(|(names, _)| names).unwrap_or_default();
    if jobs.len() > MAX_NODES {
        return Err(Error::TooLarge);
    }
    jobs.sort();
    for names in jobs.chunks(CALLS_AT_ONCE) {
        let entry = |name: &String| Some(job_entry(client, format!("{}/{name}", layout.jobs), name.parse().ok()?));
        entries.extend(try_join_all(names.iter().filter_map(entry)).await?.into_iter().flatten());
    }
    Ok(entries)
}

async fn job_entry(client: &Client, path: String, job: JobId) -> Result<Option<Entry>, Error> {
    let Some((data, stat)) = tree::if_present(client.get_data(&path).await)? else { return Ok(None) };
    let (checkpoints, _) = children(client, &format!("{path}/checkpoints")).await?.unzip();
    let checkpoints = checkpoints.unwrap_or_default();
    Ok(Some(Entry {
        job: Some(job),
        has_checkpoint: !checkpoints.is_empty(),
        newest_checkpoint: checkpoints.iter().filter_map(|name| name.parse().ok()).max(),
        is_retained: data.starts_with(RETAINED_MARK.as_bytes()),
        ..Entry::new(&path, &stat)
    }))
}
