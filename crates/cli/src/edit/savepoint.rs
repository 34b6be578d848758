//! `savepoint`: takes one of a running job, and prints its path.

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

use super::follow::WaitArgs;
use super::spec::{next_nonce, send_patch};
use crate::cluster::{Cluster, Location, Stored};
use crate::exit::Exit;
use crate::output::{self, PLAIN, paint};
use crate::program::program;
use crate::session::{NameArg, Session, SessionArgs};

#[derive(Debug, clap::Args)]
pub struct Savepoint {
    #[command(flatten)]
    name: NameArg,
    /// Where to write it [default: the job's savepoint directory]
    #[arg(long, value_name = "URI")]
    directory: Option<String>,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    session: SessionArgs,
}

impl Savepoint {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.session).await?;
        let cluster = &session.cluster;
        let named = cluster.find(&self.name.text).await?;
        let reference = named.resource.reference();
        ensure!(named.resource.job_spec().is_some(), "{reference} has no job of its own");
        let not_running = || format!("the job of {reference} is not running; `{} why` says why", program());
        let host = cluster.host_of(&named).await?.with_context(not_running)?;
        let job = if reference.kind == Kind::BlueGreen { &host } else { &named };
        let state = job.resource.common_status().and_then(|status| status.job_status.state);
        ensure!(state == Some(JobState::Running), not_running());

        let defaults = session.defaults(&reference.namespace);
        let mut config = host.resource.config_for(&host.resource.cluster_spec().cloned().unwrap_or_default(), defaults);
        config.overlay(&job.resource.own_config());
        ensure!(
            self.directory.is_some() || config.has(&keys::SAVEPOINT_DIR),
            "{reference} has no `{}`; give --directory",
            keys::SAVEPOINT_DIR.key()
        );
        let has_resources =
            defaults.base().get(&options::SNAPSHOT_RESOURCES) && config.get(&options::SNAPSHOT_RESOURCES);
        if has_resources { self.by_resource(cluster, job, &config).await } else { self.by_nonce(cluster, &named).await }
    }

    /// This leaves the job's spec alone, so Flux or Argo CD has nothing to undo.
    async fn by_resource(&self, cluster: &Cluster, job: &Stored, config: &Config) -> Result<Exit> {
        let metadata = job.metadata();
        let kind = if job.resource.kind() == Kind::SessionJob { JobKind::SessionJob } else { JobKind::Deployment };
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
        let created =
            cluster.send(Method::POST, collection, &body).await.context("cannot create the FlinkStateSnapshot")?;
        let created = Stored::new(Kind::Snapshot, created)?;
        output::say(&format!("Created {}.\n", created.resource.reference()));
        self.report(cluster, &created, |stored| Account::of(&stored.resource), "/status/path").await
    }

    async fn by_nonce(&self, cluster: &Cluster, job: &Stored) -> Result<Exit> {
        let off = options::SNAPSHOT_RESOURCES.key();
        ensure!(self.directory.is_none(), "--directory needs FlinkStateSnapshots, and `{off}` is false");
        ensure!(job.resource.kind() != Kind::BlueGreen, "a blue/green deployment's savepoint needs `{off}`");
        let consumed = |stored: &Stored| stored.resource.record()?.spec.job?.savepoint_trigger_nonce;
        let nonce = next_nonce(job.resource.job_spec().and_then(|job| job.savepoint_trigger_nonce), consumed(job));
        let edited = send_patch(cluster, job, &json!({"job": {"savepointTriggerNonce": nonce}})).await?;
        let account_of = |stored: &Stored| {
            let info = stored
                .resource
                .common_status()
                .map(|status| status.job_status.savepoint_info.clone())
                .unwrap_or_default();
            let has_arrived = info.last_savepoint.is_some_and(|last| last.trigger_nonce == Some(nonce));
            let is_given_up = consumed(stored) == Some(nonce) && info.pending.trigger_id.is_none_or(|id| id.is_empty());
            let (state, standing) = match (has_arrived, is_given_up) {
                (true, _) => ("Completed", Standing::Settled),
                (false, true) => {
                    ("The savepoint was given up; the SavepointError Events have the cause", Standing::Stalled)
                }
                (false, false) => ("InProgress", Standing::Moving),
            };
            Account {
                state: state.into(),
                standing,
                message: None,
                reason: None,
                since: None,
                is_current: true,
                has_arrived,
            }
        };
        self.report(cluster, &edited, account_of, "/status/jobStatus/savepointInfo/lastSavepoint/location").await
    }

    async fn report(
        &self,
        cluster: &Cluster,
        subject: &Stored,
        account_of: impl Fn(&Stored) -> Account,
        path: &str,
    ) -> Result<Exit> {
        if self.wait.no_wait {
            return Ok(Exit::Success);
        }
        let Some(done) = self.wait.follow(cluster, subject, account_of).await? else { return Ok(Exit::Negative) };
        let path = done.json.pointer(path).and_then(|path| path.as_str()).context("the status has no path")?;
        output::print(&(paint(PLAIN, path) + "\n"))?;
        Ok(Exit::Success)
    }
}
