//! `savepoint`: takes one of each running job, and prints its path.

use anyhow::{Context, Result, ensure};
use drey_api::config::{Config, StringMap};
use drey_api::spec::{JobKind, JobReference, SavepointSpec, SnapshotSpec};
use drey_api::status::{JobState, TriggerType};
use drey_api::{API_VERSION, Kind, options};
use drey_core::Standing;
use drey_explain::account::Account;
use drey_explain::resource::ResourceExt;
use drey_flink::{ObjectKind, keys};
use http::Method;
use serde_json::json;

use super::audience::{Audience, Terminal};
use super::follow::WaitArgs;
use super::planned::{confirm, send_patch};
use super::selection::{Selection, jobs, say_skipped};
use super::single::EditArgs;
use crate::cluster::{Cluster, FIELD_MANAGER, Location, Stored};
use crate::exit::Exit;
use crate::output::{self, PLAIN, paint};
use crate::program::program;
use crate::request::next_nonce;
use crate::session::Session;

#[derive(Debug, clap::Args)]
pub struct Savepoint {
    /// Where to write it [default: the job's savepoint directory]
    #[arg(long, value_name = "URI")]
    directory: Option<String>,
    #[command(flatten)]
    edit: EditArgs,
    #[command(flatten)]
    selection: Selection,
}

impl Savepoint {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = &Session::open(&self.edit.session).await?;
        if let Some(name) = self.selection.single() {
            let stored = session.cluster.find(name).await?;
            let order = Order::new(session, &stored, self.directory.clone()).await?;
            if self.edit.dry_run {
                return output::print(&order.text(&stored)).map(|()| Exit::Success);
            }
            return Ok(if self.take(&session.cluster, &order, "").await? { Exit::Success } else { Exit::Negative });
        }
        let (all, mut orders) = (self.selection.resources(&session.cluster).await?, Vec::new());
        for stored in &all {
            match Order::new(session, stored, self.directory.clone()).await {
                Ok(order) => orders.push((stored, order)),
                Err(why) if why.is::<NotRunning>() => say_skipped(&why),
                Err(error) => return Err(error),
            }
        }
        if orders.is_empty() {
            output::say(&format!("Nothing is to be done: {} matched, and none runs.\n", jobs(all.len())));
            return Ok(Exit::Success);
        }
        // Standard output has only the paths.
        output::say(&orders.iter().map(|(stored, order)| order.text(stored)).collect::<String>());
        if self.edit.dry_run {
            return Ok(Exit::Success);
        }
        if !self.edit.yes && !confirm(&format!("Take a savepoint of {}?", jobs(orders.len())))? {
            return Ok(Exit::Negative);
        }
        let work = async |_: &Stored, order: &Order, label: &str| self.take(&session.cluster, order, label).await;
        self.selection.work_through(&orders, "If you run the command again, every job takes a new one.", work).await
    }

    async fn take(&self, cluster: &Cluster, order: &Order, label: &str) -> Result<bool> {
        let pending = order.place(cluster, &Terminal(label)).await?;
        if self.edit.wait.no_wait {
            return Ok(true);
        }
        let Some(taken) = pending.outcome(cluster, self.edit.wait, &Terminal(label)).await? else { return Ok(false) };
        output::print(&(paint(PLAIN, format!("{label}{}", taken.path)) + "\n"))?;
        Ok(true)
    }
}

/// The job cannot take a savepoint, because it does not run.
#[derive(Debug)]
pub(super) struct NotRunning(String);

impl std::fmt::Display for NotRunning {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the job of {} is not running; `{} why` says why", self.0, program())
    }
}

/// A savepoint that a job can take.
pub(super) struct Order {
    /// For a blue/green deployment, the side that serves.
    pub(super) job: Stored,
    config: Config,
    directory: Option<String>,
    pub(super) way: Way,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// A FlinkStateSnapshot. That leaves the job's spec alone, so Flux or Argo CD has nothing to undo.
    Resource,
    /// `savepointTriggerNonce`, where snapshot resources are off.
    Nonce,
}

/// A savepoint that has been asked for.
pub(super) enum Pending {
    Resource(Stored),
    Nonce(Stored, i64),
}

pub(super) struct Taken {
    pub(super) path: String,
    /// The job's resource, if the request has changed its spec.
    pub(super) edited: Option<Stored>,
}

impl Order {
    pub(super) async fn new(session: &Session, named: &Stored, directory: Option<String>) -> Result<Self> {
        let reference = named.resource.reference();
        ensure!(named.resource.job_spec().is_some(), "{reference} has no job of its own");
        let not_running = || anyhow::Error::msg(NotRunning(reference.to_string()));
        let host = session.cluster.host_of(named).await?.ok_or_else(not_running)?;
        let job = if reference.kind == Kind::BlueGreen { &host } else { named };
        if job.resource.common_status().and_then(|status| status.job_status.state) != Some(JobState::Running) {
            return Err(not_running());
        }

        let defaults = session.defaults(&reference.namespace);
        let mut config = host.resource.config_for(&host.resource.cluster_spec().cloned().unwrap_or_default(), defaults);
        config.overlay(&job.resource.own_config());
        let has_directory = directory.is_some() || config.has(&keys::SAVEPOINT_DIR);
        ensure!(has_directory, "{reference} has no `{}`; set it, or give --directory", keys::SAVEPOINT_DIR.key());
        let has_resources =
            defaults.base().get(&options::SNAPSHOT_RESOURCES) && config.get(&options::SNAPSHOT_RESOURCES);
        if !has_resources {
            let off = options::SNAPSHOT_RESOURCES.key();
            ensure!(directory.is_none(), "--directory needs FlinkStateSnapshots, and `{off}` is false");
            ensure!(reference.kind != Kind::BlueGreen, "a blue/green deployment's savepoint needs `{off}`");
        }
        let way = if has_resources { Way::Resource } else { Way::Nonce };
        Ok(Self { job: job.clone(), config, directory, way })
    }

    pub(super) fn directory(&self) -> String {
        self.directory.clone().or_else(|| self.config.get(&keys::SAVEPOINT_DIR)).unwrap_or_default()
    }

    fn text(&self, named: &Stored) -> String {
        paint(PLAIN, format!("{}: a savepoint is taken in {}", named.resource.reference(), self.directory())) + "\n"
    }

    pub(super) async fn place(&self, cluster: &Cluster, audience: &impl Audience) -> Result<Pending> {
        if self.way == Way::Resource {
            let created = self.create_snapshot(cluster).await?;
            audience.remark(&format!("Created {}.", created.resource.reference()));
            return Ok(Pending::Resource(created));
        }
        let written = self.job.resource.job_spec().and_then(|job| job.savepoint_trigger_nonce);
        let nonce = next_nonce(written, consumed_nonce(&self.job));
        let patch = json!({"job": {"savepointTriggerNonce": nonce}});
        Ok(Pending::Nonce(send_patch(cluster, FIELD_MANAGER, &self.job, &patch).await?, nonce))
    }

    async fn create_snapshot(&self, cluster: &Cluster) -> Result<Stored> {
        let (metadata, config) = (self.job.metadata(), &self.config);
        let kind = if self.job.resource.kind() == Kind::SessionJob { JobKind::SessionJob } else { JobKind::Deployment };
        let spec = SnapshotSpec {
            job_reference: Some(JobReference { kind: Some(kind), name: Some(metadata.name.clone()) }),
            savepoint: Some(SavepointSpec {
                path: self.directory.clone(),
                format_type: config.get(&options::SAVEPOINT_FORMAT),
                dispose_on_delete: config.get(&options::DISPOSE_ON_DELETE),
                already_exists: false,
            }),
            checkpoint: None,
            backoff_limit: 0,
        };
        // An operator that selects by labels would not see it without them.
        let selector = config.get(&options::LABEL_SELECTOR).unwrap_or_default();
        let is_selected = |key: &str| selector.split(|c| "=!,() ".contains(c)).any(|word| word == key);
        let mut labels: StringMap = metadata.labels.clone().into_iter().filter(|(key, _)| is_selected(key)).collect();
        labels.insert("snapshot.trigger-type".into(), TriggerType::Manual.to_string());
        let body = json!({
            "apiVersion": API_VERSION,
            "kind": Kind::Snapshot,
            "metadata": {"generateName": format!("{:.200}-savepoint-", metadata.name), "labels": labels},
            "spec": spec,
        });
        let collection = Location::collection(ObjectKind::Flink(Kind::Snapshot), Some(&metadata.namespace));
        let created = cluster.send(Method::POST, collection, &body).await;
        Ok(Stored::new(Kind::Snapshot, created.context("cannot create the FlinkStateSnapshot")?)?)
    }
}

impl Pending {
    /// `None` if the savepoint has failed or takes too long, which has then been said.
    pub(super) async fn outcome(
        self,
        cluster: &Cluster,
        wait: WaitArgs,
        audience: &impl Audience,
    ) -> Result<Option<Taken>> {
        let (done, pointer) = match &self {
            Self::Resource(snapshot) => {
                (wait.follow(cluster, snapshot, audience, |it| Account::of(&it.resource)).await?, "/status/path")
            }
            Self::Nonce(job, nonce) => (
                wait.follow(cluster, job, audience, |it| account_of_nonce(it, *nonce)).await?,
                "/status/jobStatus/savepointInfo/lastSavepoint/location",
            ),
        };
        let Some(done) = done else { return Ok(None) };
        let path = done.json.pointer(pointer).and_then(|path| path.as_str()).context("the status has no path")?.into();
        Ok(Some(Taken { path, edited: matches!(self, Self::Nonce(..)).then_some(done) }))
    }
}

fn consumed_nonce(stored: &Stored) -> Option<i64> {
    stored.resource.record()?.spec.job?.savepoint_trigger_nonce
}

fn account_of_nonce(stored: &Stored, nonce: i64) -> Account {
    let status = stored.resource.common_status();
    let info = status.map(|status| status.job_status.savepoint_info.clone()).unwrap_or_default();
    let has_arrived = info.last_savepoint.is_some_and(|last| last.trigger_nonce == Some(nonce));
    let is_given_up = consumed_nonce(stored) == Some(nonce) && info.pending.trigger_id.is_none_or(|id| id.is_empty());
    let (state, standing) = match (has_arrived, is_given_up) {
        (true, _) => ("Completed", Standing::Settled),
        (false, true) => ("The savepoint was given up; the SavepointError Events have the cause", Standing::Stalled),
        (false, false) => ("InProgress", Standing::Moving),
    };
    Account { state: state.into(), standing, message: None, reason: None, since: None, is_current: true, has_arrived }
}
