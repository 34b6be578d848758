//! Each case starts from a recording of the Java operator's running job, and runs the real planner.

use drey_api::json::merge;
use drey_api::{Kind, Time, yaml};
use drey_core::facts::{self, Activity, Admission, HaMetadata, History, Owner};
use drey_core::{Decision, Fact, Memory, Observation, Query, Situation, Unknown, decide};
use drey_flink::Role;
use drey_flink::rest::Reply;
use serde_json::json;

use super::*;

const RECORDING: &str = include_str!("../../../flink/tests/data/clusters/1.20-running.yaml");
const JOBS: &str = include_str!("../../../flink/tests/data/rest/1.20/jobs-overview.json");
const NOW: Time = Time::from_millis(1_798_175_200_000);

struct Case {
    json: Value,
    has_cluster: bool,
    gaps: Vec<Gap>,
}

fn running() -> Case {
    Case { json: yaml::documents(RECORDING).unwrap().remove(0), has_cluster: true, gaps: Vec::new() }
}

impl Case {
    fn with(mut self, patch: Value) -> Self {
        merge(&mut self.json, patch);
        self
    }

    /// An edit that no operator has seen.
    fn edited(self, spec: Value) -> Self {
        let mut patch = json!({"metadata": {"generation": 2}});
        patch["spec"] = spec;
        self.with(patch)
    }

    /// An edit that the Java operator has carried out.
    fn deployed_with(mut self, spec: &Value) -> Self {
        for field in ["lastReconciledSpec", "lastStableSpec"] {
            let stored = &mut self.json["status"]["reconciliationStatus"][field];
            let mut record: Value = serde_json::from_str(stored.as_str().unwrap()).unwrap();
            merge(&mut record["spec"], spec.clone());
            *stored = record.to_string().into();
        }
        self.with(json!({"spec": spec}))
    }

    fn ended(self, state: &str) -> Self {
        self.with(json!({"status": {"jobStatus": {"state": state, "upgradeSavepointPath": "file:/data/chk-7"}}}))
    }

    fn suspended(self) -> Self {
        self.deployed_with(&json!({"job": {"state": "suspended", "upgradeMode": "savepoint"}})).ended("FINISHED")
    }

    fn cluster(&self) -> facts::Cluster {
        let job_manager = facts::Deployment {
            name: "job".into(),
            uid: "deployment".into(),
            resource_version: "1".into(),
            owner: Owner::Resource(self.json["metadata"]["uid"].as_str().unwrap().into()),
            activity: Activity::Active,
            replicas: 1,
            made_from: Some(1),
            launch: None,
            history: History::Unknown,
            rollout_began: None,
            superseded_by: None,
            problem: None,
        };
        let pod = facts::Pod::running("job-0", Role::JobManager);
        facts::Cluster { job_manager: Some(job_manager), pods: vec![pod], ..<_>::default() }
    }

    fn answer(&self, query: &Query) -> Result<Fact, Unknown> {
        Ok(match query {
            Query::Cluster { .. } if self.has_cluster => Fact::Cluster(self.cluster().into()),
            Query::Cluster { .. } => Fact::Cluster(Box::default()),
            Query::Flink { path, .. } if path == "/jobs/overview" => {
                let recorded: Value = serde_json::from_str(JOBS).unwrap();
                Fact::Flink(Reply { status: 200, body: recorded["reply"].to_string() })
            }
            Query::Flink { .. } => Fact::Flink(Reply { status: 200, body: "{}".into() }),
            Query::Searcher { .. } => Fact::Searcher(None),
            Query::HaMetadata { .. } => Fact::HaMetadata(HaMetadata::default()),
            Query::Snapshots => Fact::Snapshots(Vec::new()),
            Query::DryRun(_) => Fact::DryRun(Admission::Accepted),
            Query::Exists(_) => Fact::Exists(facts::Presence::Present),
            Query::Overrides => Fact::Overrides(None),
            other => return Err(Unknown(format!("the test has no answer to {other:?}"))),
        })
    }

    /// Gives the reason.
    #[track_caller]
    fn is(self, expected: Verdict) -> String {
        let resource = &with_finalizer(&Stored::new(Kind::Deployment, self.json.clone()).unwrap());
        let (defaults, memory, mut observation) =
            (&Defaults::default(), &Memory::for_forecast(), Observation::default());
        let step = loop {
            match decide(Situation { resource, defaults, observation: &observation, memory, now: NOW }) {
                Decision::Act(step) => break step,
                Decision::Read(query) => observation.insert(query.clone(), self.answer(&query)),
            }
        };
        let (verdict, reason) = judge(resource, &step, &self.gaps);
        assert_eq!(verdict, expected, "{reason}");
        reason
    }
}

#[test]
fn a_job_at_rest_needs_nothing() {
    running().is(Verdict::Nothing);
    running().suspended().is(Verdict::Nothing);
    running().deployed_with(&json!({"ingress": {"template": "a.example.com"}})).is(Verdict::Nothing);
    running().deployed_with(&json!({"flinkConfiguration": {"job.autoscaler.enabled": "true"}})).is(Verdict::Nothing);
}

#[test]
fn a_pending_edit_is_a_restart_and_is_named() {
    let reason = running().edited(json!({"image": "flink:1.20.3"})).is(Verdict::Restart);
    assert!(reason.contains("image"), "{reason}");
    running().edited(json!({"job": {"state": "suspended"}})).is(Verdict::Restart);
    running().suspended().edited(json!({"job": {"state": "running"}})).is(Verdict::Restart);
}

#[test]
fn a_missing_finalizer_hides_no_restart() {
    running().with(json!({"metadata": {"finalizers": null}})).edited(json!({"restartNonce": 1})).is(Verdict::Restart);
}

#[test]
fn rescaling_in_place_is_a_restart() {
    let overrides = |to| json!({"flinkConfiguration": {"pipeline.jobvertex-parallelism-overrides": to}});
    let adaptive = running().deployed_with(&json!({"flinkConfiguration": {"jobmanager.scheduler": "adaptive"}}));
    let reason = adaptive.deployed_with(&overrides("a:1")).edited(overrides("a:2")).is(Verdict::Restart);
    assert!(reason.contains("in place"), "{reason}");
}

#[test]
fn a_deletion_is_a_restart_only_while_the_job_runs() {
    let deleted = json!({"metadata": {"deletionTimestamp": "2026-12-25T05:06:30Z"}});
    running().with(deleted.clone()).is(Verdict::Restart);
    running().suspended().with(deleted).is(Verdict::Continue);
}

#[test]
fn a_failed_job_is_reported_unless_it_is_due_for_a_restart() {
    running().ended("FAILED").is(Verdict::Report);
    let restarts = json!({"flinkConfiguration": {"kubernetes.operator.job.restart.failed": "true"}});
    running().ended("FAILED").deployed_with(&restarts).is(Verdict::Restart);
}

#[test]
fn a_spec_that_drey_refuses_is_reported() {
    let reason = running().edited(json!({"job": {"parallelism": 0}})).is(Verdict::Report);
    assert!(reason.contains("parallelism"), "{reason}");
}

#[test]
fn a_lost_cluster_is_restarted_unless_its_state_cannot_be_searched_for() {
    let lost = || Case { has_cluster: false, ..running() };
    assert!(lost().is(Verdict::Restart).contains("Searching the job's storage"));
    lost().deployed_with(&json!({"flinkConfiguration": {"drey.state-search.enabled": "false"}})).is(Verdict::Report);
    lost().with(json!({"spec": {"job": {"upgradeMode": "stateless"}}})).is(Verdict::Restart);
}

#[test]
fn removing_an_ended_jobs_job_manager_is_no_restart() {
    let without_ha = json!({"flinkConfiguration": {"high-availability.type": null}});
    let reason = running().suspended().deployed_with(&without_ha).is(Verdict::Continue);
    assert!(reason.contains("Deployment job"), "{reason}");
}

#[test]
fn a_failed_read_leaves_the_verdict_open_and_a_skipped_check_does_not() {
    Case { gaps: vec![Gap::Flink("timed out".into())], ..running() }.is(Verdict::Unknown);
    Case { gaps: vec![Gap::Check("that Secrets exist")], ..running() }.is(Verdict::Nothing);
}
