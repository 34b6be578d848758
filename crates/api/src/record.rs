//! The JSON inside `lastReconciledSpec` and `lastStableSpec`.
//!
//! Beside the spec Drey keeps its own intents under the key `drey`, with what it knows of the current run.
//! That place is written atomically with the rest of the status and survives the Java operator's
//! CRDs. The Java operator ignores the key and drops it on its first write, so no intent outlives
//! a hand-back.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::StringMap;
use crate::resource::decode;
use crate::size::Size;
use crate::spec::{DesiredState, SavepointFormat, SnapshotType};
use crate::status::TriggerType;
use crate::{API_VERSION, Digest, Problem, Time, TriggerId};

/// A spec that was acted on. Its `job.state` is what has been done and not what the user wants,
/// and its `job.upgradeMode` is how state reaches the current or next run.
#[derive(Clone, Debug, PartialEq)]
pub struct Record<Spec> {
    pub spec: Spec,
    /// No earlier spec was ever deployed.
    pub first_deployment: bool,
    pub intents: Intents,
}

/// What a restarted operator has to go on with.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(clippy::struct_excessive_bools, reason = "independent intents, in their stored form")]
pub struct Intents {
    /// A request to stop the job may have been sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop: Option<Stop>,
    /// The job is stopped and its state is recorded.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart: Option<Restart>,
    /// When a session job's last submission began, unless all of them are known to have failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub submitted: Option<Time>,
    /// When the first of those submissions began, if there have been several.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub first_submitted: Option<Time>,
    /// A session job was submitted while an old JobManager with HA was terminating, and may still have been the leader.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub submitted_beside_old_leader: bool,
    /// The recorded parallelism is yet to be seen in the running cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rescale: bool,
    /// FlinkStateSnapshots that are yet to be seen created.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub snapshots: Vec<OwedSnapshot>,
    /// A copy of `jobStatus.upgradeSavepointPath`, until the API server is seen to store that field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restore_path: Option<RestorePath>,
    /// The way to the job's state if Flink deletes the HA metadata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub checkpoint: Option<KnownCheckpoint>,
    /// A session cluster has told its jobs, at this time, to stop for its restart.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stop_jobs: Option<Time>,
    /// A session job does not run, and will not start while its cluster's `stop_jobs` has this value.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub awaits_cluster: Option<Time>,
    /// Set while the cluster runs that Drey has started.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub launch: Option<Launched>,
    /// When the run was started, once an edit in place has moved `reconciliationTimestamp` past that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// The path that the run started from, where the status has no other place for it. It is a hint for the
    /// user, and lets a search pass over older checkpoints. No run starts from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_from: Option<String>,
    /// The record was lost, and rebuilt for a deletion from a spec that may not be the one that ran.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub spec_is_unconfirmed: bool,
    /// Flink has run the job again from an older state, while the resource had this generation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rewound_in: Option<i64>,
    /// What was wrong with the recorded spec, while the last stable one runs in its place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rolled_back_for: Option<String>,
    /// The next run has pods already. Once the record says that the run has started, their gate may be open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub warm: Option<Box<WarmStart>>,
    #[serde(rename = "move", skip_serializing_if = "Option::is_none")]
    pub moving: Option<Box<Move>>,
    /// The resource may have a PodDisruptionBudget.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub has_budget: bool,
}

/// A job's move off the nodes that are being drained. It is stored until the job runs again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Move {
    /// The first of those nodes.
    pub node: String,
    pub since: Time,
    pub step: MoveStep,
    pub step_since: Time,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum MoveStep {
    Queued,
    WarmingUp,
    /// The run is stopped, and another follows.
    Stopping,
    Checkpointing,
    /// Drey deletes the pods on those nodes, and Flink restarts the job.
    Evicting,
    Restarting,
}

/// A launch whose pods were booted beside the last run. It is stored until they are an ordinary cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WarmStart {
    pub launch: Digest,
    /// The generation of the resource that the pods were made from.
    pub generation: i64,
    /// As in [`Launched`].
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub defaults: StringMap,
    /// The path that the gate opens with. `None` for a start with no state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub restore: Option<String>,
    pub awaits: OldPods,
}

/// Which pods of the last run must be gone before a gate opens, because they could still run the old job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum OldPods {
    /// The job has ended, and Flink has stored that where every JobManager looks.
    None,
    /// The job has ended, and a JobManager that restarts would run it again.
    JobManagers,
    /// The job may still run.
    All,
}

/// How a cluster's first pods came about.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Start {
    /// Its Deployments made them.
    #[default]
    Cold,
    /// Drey made them while the last run went on, and the Deployments adopted them.
    Warm,
}

impl Start {
    #[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
    fn is_cold(&self) -> bool {
        *self == Self::Cold
    }
}

/// What safety needs to know of a cluster, and could not work out later.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Launched {
    /// The uid of the JobManager Deployment. It is empty while a warm start has yet to get one.
    pub deployment: String,
    /// Those of the operator's defaults that say where the cluster's API and state are.
    #[serde(default, skip_serializing_if = "StringMap::is_empty")]
    pub defaults: StringMap,
    #[serde(default, skip_serializing_if = "Start::is_cold")]
    pub start: Start,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RestorePath {
    pub path: String,
    /// The path is where a stopped job's state is, and not what a running job started from.
    pub is_final: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct KnownCheckpoint {
    pub id: u64,
    pub path: String,
    pub recency: Recency,
}

/// When a checkpoint is known to have been the job's newest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Recency {
    /// The job ran on after Flink named the checkpoint, and may have completed others.
    Unknown,
    /// The current run restores it from the HA metadata.
    AtLaunch,
    /// The only JobManager had restarted at this time, and had not recovered the job yet.
    AtRestart(Time),
}

impl Intents {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "method", rename_all = "camelCase")]
pub enum Stop {
    Savepoint {
        trigger: TriggerId,
        format: SavepointFormat,
        drain: bool,
        since: Time,
        /// A digest of the directory. `None` if that is not known, or the request was sent with more than one.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        directory: Option<Digest>,
    },
    Cancel {
        since: Time,
    },
    /// The JobManager is scaled to zero, and the HA metadata stays.
    Halt,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Restart {
    /// The generation of the resource when the state was recorded.
    pub generation: i64,
    /// Whether a new run follows.
    pub then: DesiredState,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OwedSnapshot {
    #[serde(rename = "type")]
    pub snapshot_type: SnapshotType,
    pub trigger: TriggerType,
    /// Part of the resource's name, which makes its creation safe to repeat.
    pub time: Time,
    pub format: SavepointFormat,
    /// Set for a savepoint that exists already.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Envelope<Spec> {
    spec: Spec,
    resource_metadata: ResourceMetadata,
    #[serde(default, skip_serializing_if = "Intents::is_empty")]
    drey: Intents,
}

/// The Java operator fails on any key here that it does not know.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ResourceMetadata {
    api_version: String,
    first_deployment: bool,
}

impl<Spec: Serialize + DeserializeOwned> Record<Spec> {
    /// Reads every form that a release of either operator has written. `field` names the place.
    pub fn parse(field: &str, json: &str) -> Result<Self, Problem> {
        #[derive(Deserialize)]
        struct Form {
            resource_metadata: Option<serde::de::IgnoredAny>,
        }

        Size::MAX_STORED.check(field, json)?;
        match decode::<Envelope<Spec>>(field, json) {
            Ok(Envelope { spec, resource_metadata, drey }) => {
                Ok(Self { spec, first_deployment: resource_metadata.first_deployment, intents: drey })
            }
            Err(problem) if decode::<Form>(field, json)?.resource_metadata.is_some() => Err(problem),
            // The oldest form is the bare spec.
            Err(_) => Ok(Self { spec: decode(field, json)?, first_deployment: false, intents: Intents::default() }),
        }
    }

    pub fn to_json(&self) -> String {
        let resource_metadata =
            ResourceMetadata { api_version: API_VERSION.into(), first_deployment: self.first_deployment };
        let envelope = Envelope { spec: &self.spec, resource_metadata, drey: self.intents.clone() };
        serde_json::to_string(&envelope).expect("a spec has a JSON form")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::spec::DeploymentSpec;

    const FROM_JAVA: &str = concat!(
        r#"{"spec":{"job":{"jarURI":"local:///opt/job.jar","parallelism":2,"entryClass":null,"#,
        r#""args":[],"state":"running","savepointTriggerNonce":null,"initialSavepointPath":null,"#,
        r#""checkpointTriggerNonce":null,"upgradeMode":"stateless","allowNonRestoredState":null,"#,
        r#""savepointRedeployNonce":null,"autoscalerResetNonce":null},"restartNonce":null,"#,
        r#""flinkConfiguration":{"taskmanager.numberOfTaskSlots":2},"image":"flink:1.20","#,
        r#""imagePullPolicy":null,"serviceAccount":"flink","flinkVersion":"v1_20","ingress":null,"#,
        r#""podTemplate":null,"jobManager":{"resource":{"cpu":1.0,"memory":"2048m","#,
        r#""ephemeralStorage":null},"replicas":1,"podTemplate":null},"#,
        r#""taskManager":null,"logConfiguration":null,"mode":null},"#,
        r#""resource_metadata":{"apiVersion":"flink.apache.org/v1beta1","firstDeployment":true}}"#,
    );

    fn parse(json: &str) -> Result<Record<DeploymentSpec>, Problem> {
        Record::parse("record", json)
    }

    #[test]
    fn writes_the_java_operators_bytes() {
        assert_eq!(parse(FROM_JAVA).unwrap().to_json(), FROM_JAVA);
    }

    #[test]
    fn reads_the_older_forms() {
        let bare = parse(r#"{"image":"a","apiVersion":"v1beta1"}"#).unwrap();
        let with_generation = parse(r#"{"spec":{"image":"a"},"resource_metadata":{"metadata":{"generation":2}}}"#);
        assert_eq!(bare.spec.image.as_deref(), Some("a"));
        assert_eq!(with_generation.unwrap(), bare);
    }

    #[test]
    fn a_damaged_record_is_not_mistaken_for_a_bare_spec() {
        let problem = parse(&FROM_JAVA.replace("running", "paused")).unwrap_err();
        assert_eq!(problem.field, "record.spec.job.state");
        assert!(parse("not json").is_err());
    }

    /// Stored formats are promises: this text must open in every later release.
    #[test]
    fn intents_keep_their_stored_form() {
        let intents = concat!(
            r#","drey":{"stop":{"method":"savepoint","trigger":"11111111111111111111111111111111","#,
            r#""format":"NATIVE","drain":false,"since":"2026-01-01T00:00:00Z"},"#,
            r#""restart":{"generation":2,"then":"suspended"},"#,
            r#""submitted":"2026-01-01T00:00:02Z","rescale":true,"snapshots":[{"type":"SAVEPOINT","#,
            r#""trigger":"UPGRADE","time":"2026-01-01T00:00:01Z","format":"NATIVE","location":"s3://s"}],"#,
            r#""restorePath":{"path":"s3://s","isFinal":true},"#,
            r#""checkpoint":{"id":4,"path":"s3://c","recency":{"atRestart":"2026-01-01T00:00:03Z"}},"#,
            r#""stopJobs":"2026-01-01T00:00:04Z","awaitsCluster":"2026-01-01T00:00:05Z","#,
            r#""launch":{"deployment":"a-uid","defaults":{"rest.port":"8082"}},"#,
            r#""startedAt":"2026-01-01T00:00:06Z","startedFrom":"s3://o","rewoundIn":3,"rolledBackFor":"x"}}"#,
        );
        let json = format!("{}{intents}", FROM_JAVA.strip_suffix('}').unwrap());
        assert_eq!(parse(&json).unwrap().to_json(), json);
        let warm = concat!(
            r#"{"launch":{"deployment":"","start":"warm"},"warm":{"launch":"11111111111111111111111111111111","#,
            r#""generation":2,"defaults":{"rest.port":"8082"},"restore":"s3://s","awaits":"jobManagers"}}"#,
        );
        assert_eq!(serde_json::to_string(&serde_json::from_str::<Intents>(warm).unwrap()).unwrap(), warm);
        for stop in [r#"{"method":"halt"}"#, r#"{"method":"cancel","since":"2026-01-01T00:00:00Z"}"#] {
            assert_eq!(serde_json::to_string(&serde_json::from_str::<Stop>(stop).unwrap()).unwrap(), stop);
        }
    }
}
