//! Holds the model's replies against those that real Flink gave.

use std::path::Path;
use std::time::Duration;

use drey_api::{JobId, Time, TriggerId};
use drey_sim::flink::{HaStore, Job, JobManager, Program, SavepointLuck, Setup, Storage, Surroundings, Timing};
use serde_json::{Value, json};

/// The first place where `model` has a field that `real` lacks, or one of another type.
fn unlike(model: &Value, real: &Value, path: &str) -> Option<String> {
    match (model, real) {
        (Value::Object(fields), Value::Object(others)) => fields.iter().find_map(|(key, value)| {
            let path = format!("{path}/{key}");
            others.get(key).map_or(Some(path.clone()), |other| unlike(value, other, &path))
        }),
        (Value::Array(items), Value::Array(others)) => unlike(items.first()?, others.first()?, path),
        (Value::Null, _) | (_, Value::Null) => None,
        _ => (std::mem::discriminant(model) != std::mem::discriminant(real)).then(|| path.into()),
    }
}

fn is_like(model: &str, recording: &str) {
    let file =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../crates/flink/tests/data/rest/{recording}.json"));
    let real: Value = serde_json::from_str(&std::fs::read_to_string(file).expect("it is there")).expect("it is JSON");
    assert_eq!(
        unlike(&serde_json::from_str(model).expect("it is JSON"), &real["reply"], ""),
        None,
        "{recording}: {model}"
    );
}

#[test]
fn every_field_of_the_model_is_in_flinks_own_reply() {
    let (id, trigger) = (JobId::derive(&[]), TriggerId::derive(&[]));
    let request = json!({"jobId": id, "flinkConfiguration": {"state.checkpoints.dir": "/checkpoints"}});
    let setup = Setup {
        caches_statistics: true,
        version: "v1_20".into(),
        has_ha: false,
        is_adaptive: false,
        result_store: String::new(),
        application: Program::of_run_request(&request),
    };
    let second = Duration::from_secs(1);
    let timing = Timing { stage: second, checkpoint_interval: second, statistics_cache: Duration::ZERO };
    let mut flink = JobManager::new(setup, timing, Time::default());
    let (mut storage, mut ha, mut happenings) = (Storage::default(), HaStore::default(), Vec::new());
    let mut around = Surroundings {
        has_outage: false,
        now: Time::default(),
        storage: &mut storage,
        ha: &mut ha,
        has_slots: true,
        savepoints: SavepointLuck::Good,
        happenings: &mut happenings,
    };
    let ask = |flink: &mut JobManager, around: &mut Surroundings<'_>, method: &str, path: &str| {
        for _ in 0..5 {
            around.now = around.now + second;
            flink.advance(around);
        }
        let path = path.replace("JOB", &id.to_string()).replace("TRIGGER", &trigger.to_string());
        flink.handle(method, &path, &json!({"triggerId": trigger, "target-directory": "/savepoints"}), around).body
    };

    for (path, recording) in [
        ("/config", "1.20/config"),
        ("/overview", "1.20/overview"),
        ("/jobs/overview", "1.20/jobs-overview"),
        ("/jobs/overview", "2.2/jobs-overview-restarting"),
        ("/jobs/JOB/checkpoints/config", "1.20/checkpoints-config"),
        ("/jobs/JOB/checkpoints/details/1", "1.20/checkpoint-details"),
        ("/jobs/JOB/metrics", "1.20/job-metrics"),
        ("/jobs/JOB/savepoints/TRIGGER", "1.20/savepoint-unknown"),
    ] {
        is_like(&ask(&mut flink, &mut around, "GET", path), recording);
    }
    ask(&mut flink, &mut around, "POST", "/jobs/JOB/savepoints");
    is_like(&ask(&mut flink, &mut around, "GET", "/jobs/JOB/savepoints/TRIGGER"), "1.20/savepoint-done");
    Job::fail(&mut flink.jobs[0], &mut around);
    for (path, recording) in [
        ("/jobs/JOB/checkpoints", "1.20/checkpoints-stopped"),
        ("/jobs/JOB/checkpoints", "2.2/checkpoints-restored"),
        ("/jobs/JOB/exceptions", "1.20/exceptions-failed"),
        ("/jobs/JOB/execution-result", "1.20/execution-result-failed"),
    ] {
        is_like(&ask(&mut flink, &mut around, "GET", path), recording);
    }
}
