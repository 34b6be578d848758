//! `snapshots`: a job's savepoints and checkpoints, from every place that knows of one.

use anyhow::{Result, ensure};
use drey_api::spec::SnapshotType;
use drey_api::status::{JobStatus, SnapshotState};
use drey_api::{Kind, ResourceRef, Time};
use drey_core::{AnyResource, Colour};
use drey_explain::account::as_word;
use drey_explain::forecast::{Edit, Forecast, Restore};
use drey_explain::text::age;
use drey_explain::vitals;
use drey_process::now;
use serde::Serialize;
use serde_json::json;

use crate::cluster::Stored;
use crate::edit::Request;
use crate::exit::Exit;
use crate::forecast::ForecastText;
use crate::output::{self, GOOD, Output, PLAIN, Row, Table, WARNING, paint};
use crate::session::{NameArg, Session, SessionArgs};

#[derive(Debug, clap::Args)]
pub struct Snapshots {
    #[command(flatten)]
    name: NameArg,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Known {
    #[serde(rename = "type")]
    snapshot_type: SnapshotType,
    state: SnapshotState,
    time: Option<Time>,
    pub(crate) path: Option<String>,
    /// The FlinkStateSnapshot that stands for it.
    pub(crate) resource: Option<String>,
    /// A checkpoint of the run that goes on, which Flink deletes once it has newer ones.
    pub(crate) is_transient: bool,
}

impl Known {
    fn completed(path: &str, time: Option<Time>) -> Self {
        let is_checkpoint = path.trim_end_matches('/').rsplit('/').next().is_some_and(|last| last.starts_with("chk-"));
        let snapshot_type = if is_checkpoint { SnapshotType::Checkpoint } else { SnapshotType::Savepoint };
        Self {
            snapshot_type,
            state: SnapshotState::Completed,
            time,
            path: Some(path.into()),
            resource: None,
            is_transient: false,
        }
    }

    pub(crate) const HEADING: [&str; 5] = ["TYPE", "AGE", "STATE", "RESOURCE", "PATH"];

    pub(crate) fn cells(&self) -> Row {
        let or_dash = |text: Option<String>| (PLAIN, text.unwrap_or("-".into()));
        vec![
            (PLAIN, self.snapshot_type.noun().into()),
            or_dash(self.time.map(|time| age(now().since(time)))),
            (if self.state == SnapshotState::Completed { GOOD } else { WARNING }, as_word(self.state.as_str())),
            or_dash(self.resource.clone()),
            or_dash(self.path.clone()),
        ]
    }
}

impl Snapshots {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.session).await?;
        let stored = session.cluster.find(&self.name.text).await?;
        ensure!(stored.resource.job_spec().is_some(), "{} has no job of its own", stored.resource.reference());
        let known = known(&session, &stored).await?;
        let upgrade = upgrade(&session, &stored).await?;
        self.output.print(&json!({"snapshots": known, "upgrade": upgrade}), || {
            let rows: Vec<_> =
                [Table::heading(&Known::HEADING)].into_iter().chain(known.iter().map(Known::cells)).collect();
            let table = if known.is_empty() {
                "No savepoint or checkpoint is known.\n".into()
            } else {
                Table::default().format(&rows)
            };
            let verdict = match (upgrade.restore_in_words(), &upgrade.reason) {
                (Some(_), _) if upgrade.drops_state => "An upgrade would drop the job's state.".into(),
                (Some(_), _) if upgrade.restore == Some(Restore::NewSavepoint) => {
                    "An upgrade would take a new savepoint, and restore that.".into()
                }
                (Some(words), _) if upgrade.restore == Some(Restore::Nothing) => {
                    format!("An upgrade would start with {words}.")
                }
                (Some(words), _) => format!("An upgrade would restore {words}"),
                (None, reason) => {
                    format!("An upgrade would not go through now. {}", reason.as_deref().unwrap_or_default())
                }
            };
            format!("{table}\n{}\n", paint(PLAIN, verdict))
        })?;
        Ok(Exit::Success)
    }
}

async fn upgrade(session: &Session, stored: &Stored) -> Result<Forecast> {
    let edited = stored.patched(&Request::Restart.patch(&stored.resource))?;
    let edit = Edit { old: Some(&stored.resource), new: &edited.resource, companions: &[] };
    Ok(session.cluster.forecast(edit, session.defaults(&stored.metadata().namespace)).await)
}

/// Newest first. Whether their files still exist is not known.
pub(crate) async fn known(session: &Session, stored: &Stored) -> Result<Vec<Known>> {
    let (cluster, resource) = (&session.cluster, &stored.resource);
    let (namespace, name) = (&stored.metadata().namespace, &stored.metadata().name);
    let mut found = Vec::new();
    let owners = match resource.kind() {
        Kind::BlueGreen => [Colour::Blue, Colour::Green]
            .map(|side| ResourceRef::new(Kind::Deployment, namespace, &side.side_of(name)))
            .to_vec(),
        _ => vec![resource.reference()],
    };
    for owner in &owners {
        found.extend(cluster.snapshots_of(owner).await?.into_iter().map(|summary| Known {
            snapshot_type: summary.snapshot_type,
            state: summary.state,
            time: Some(summary.created),
            path: summary.path.filter(|path| !path.is_empty()),
            resource: Some(summary.name),
            is_transient: false,
        }));
    }

    let host = cluster.host_of(stored).await?.map(|host| host.resource);
    let mut others = Vec::new();
    match cluster.vitals(resource, host.as_ref(), session.operators.defaults(namespace)).await {
        Some(Ok(vitals)) => {
            let kept = vitals.completed.iter().filter(|entry| entry.is_savepoint || !entry.discarded);
            others.extend(kept.filter_map(|entry| Some(Known::completed(entry.path()?, Some(entry.time())))));
        }
        Some(Err(error)) => output::warn(format!("The running job's checkpoints are not listed: {error}")),
        None => {}
    }
    let job = vitals::holder(resource, host.as_ref()).common_status().map(|status| &status.job_status);
    others.extend(job.into_iter().flat_map(in_status));
    for other in others {
        if found.iter().all(|known| known.path != other.path) {
            found.push(other);
        }
    }
    for known in &mut found {
        known.is_transient =
            known.path.as_ref().is_some_and(|path| is_transient(vitals::holder(resource, host.as_ref()), path));
    }
    found.sort_by_key(|known| std::cmp::Reverse(known.time));
    Ok(found)
}

pub(crate) fn is_transient(holder: &AnyResource, path: &str) -> bool {
    let job = holder.common_status().map(|status| &status.job_status);
    let running = job.filter(|job| !job.has_ended());
    running.and_then(|job| job.job_id).is_some_and(|id| path.contains(&format!("/{id}/chk-")))
}

fn in_status(job: &JobStatus) -> Vec<Known> {
    let history = job.savepoint_info.savepoint_history.iter().chain(&job.savepoint_info.last_savepoint);
    let history =
        history.filter_map(|entry| Some((entry.location.as_deref()?, Some(Time::from_millis(entry.time_stamp)))));
    let stored = job.restore_path().map(|path| (path, job.updated().filter(|_| job.has_ended())));
    let real = history.chain(stored).filter(|(path, _)| *path != JobStatus::LAST_STATE_MARKER);
    real.map(|(path, time)| Known::completed(path, time)).collect()
}
