//! What the simulator's trials do not show. `drey-explain` holds the history against those.

use drey_api::config::Defaults;
use drey_api::{Kind, ResourceRef, Time};
use serde_json::{Value, json};

use super::*;
use crate::{AnyResource, Component, Event, Reason};

/// A resource whose run of `spec` began at `started`.
fn running(uid: &str, started: i64, spec: &Value) -> Value {
    let record = json!({"spec": spec, "resource_metadata": {"firstDeployment": started % 100 == 1}});
    json!({
        "metadata": {"name": "job", "namespace": "shop", "uid": uid, "generation": started},
        "spec": spec,
        "status": {
            "jobStatus": {"state": "RUNNING"},
            "reconciliationStatus":
                {"state": "DEPLOYED", "reconciliationTimestamp": started, "lastReconciledSpec": record.to_string()},
        },
    })
}

fn resource(json: &Value) -> AnyResource {
    AnyResource::from_json(Kind::Deployment, &json.to_string()).unwrap()
}

fn see(history: &mut History, json: &Value) -> Option<Event> {
    let before = resource(&json!({"metadata": json["metadata"], "spec": json["spec"]}));
    history.apply(&Update::of_status(&before, &resource(json), &Defaults::default(), Time::default()).unwrap())
}

fn stored(history: &History) -> Value {
    history.to_config_map(&ResourceRef::new(Kind::Deployment, "shop", "job"), Some("7"))
}

#[test]
fn no_secret_is_stored() {
    let variable = json!({"name": "API_TOKEN", "value": "hunter3"});
    let spec = json!({
        "flinkConfiguration": {"s3": {"secret-key": "hunter1"}, "db.password": 424_242},
        "job": {"args": ["--password", "hunter2", "--topic", "orders"], "jarURI": "https://a:hunter4@host/a.jar"},
        "podTemplate": {"spec": {"containers": [{"env": [variable], "args": ["--password=hunter5"], "command": ["a", "--token", "hunter6"]}]}},
    });
    let mut history = History::default();
    see(&mut history, &running("a", 1, &spec));
    let text = stored(&history).to_string();
    assert!(text.contains("orders") && !text.contains("hunter") && !text.contains("424242"), "{text}");
}

#[test]
fn an_edit_of_only_a_secret_is_an_edit() {
    let mut history = History::default();
    for (started, password) in [(1, "hunter1"), (2, "hunter2")] {
        see(&mut history, &running("a", started, &json!({"job": {"args": ["--password", password]}})));
    }
    assert_eq!(history.runs.iter().map(|run| run.cause).collect::<Vec<_>>(), [Cause::Creation, Cause::Edit]);
}

#[test]
fn the_oldest_runs_and_specs_go_first() {
    let mut history = History::default();
    for started in 1..=30 {
        see(&mut history, &running("a", started, &json!({"job": {"args": ["x".repeat(60_000), started.to_string()]}})));
    }
    let kept: Vec<_> = history.runs.iter().map(|run| (run.number, run.spec().is_some())).collect();
    assert_eq!(kept, (21..=30).map(|number| (number, number > 27)).collect::<Vec<_>>());
}

#[test]
fn a_loop_of_failures_keeps_one_warning_with_its_root_cause() {
    let (mut history, job) = (History::default(), running("a", 1, &json!({"job": {}})));
    see(&mut history, &job);
    for turn in 0..9 {
        let trace = format!("a.Outer: wrapped\n\tat x\nCaused by: a.Root: turn {turn}\n\tat y");
        let event = Event::warning(Component::Job, Reason::JobException, trace);
        history.apply(&Update::of_event(&resource(&job), &event, &Defaults::default(), Time::default()).unwrap());
    }
    assert_eq!(history.runs[0].warnings.iter().map(|it| &it.message).collect::<Vec<_>>(), ["a.Root: turn 8"]);
}

#[test]
fn only_a_history_whose_state_was_kept_warns_the_next_resource_of_its_name() {
    for keeps_state in [true, false] {
        let options = json!({"kubernetes.operator.job.savepoint-on-deletion": keeps_state});
        let spec = json!({"flinkConfiguration": options, "job": {"upgradeMode": "savepoint"}});
        let (mut history, mut old) = (History::default(), running("old", 1, &spec));
        old["status"]["jobStatus"] = json!({"state": "FINISHED", "upgradeSavepointPath": "s3://kept"});
        see(&mut history, &old);
        assert_eq!(stored(&history)["metadata"]["ownerReferences"] == json!([]), keeps_state);
        assert_eq!(history.warning_for_a_new(Kind::Deployment).is_some(), keeps_state);

        let event = see(&mut history, &running("new", 101, &spec));
        assert_eq!(event.is_some_and(|event| event.message.contains("s3://kept")), keeps_state);
        assert_eq!(history.runs.len(), 1 + usize::from(keeps_state));
        assert_eq!(see(&mut history, &running("new", 101, &spec)), None);
    }
}

#[test]
fn a_config_map_of_somebody_else_is_not_a_history() {
    let error = History::from_config_map(br#"{"metadata": {"name": "mine"}, "data": {"runs": "[]"}}"#).unwrap_err();
    assert!(error.contains("lacks the label"), "{error}");
}

/// Stored formats are promises: this text must open in every later release.
#[test]
fn the_stored_form_stays() {
    let runs = json!([{
        "number": 4, "uid": "a-uid", "side": "job-blue", "generation": 3, "cause": "edit", "changedBy": "flux",
        "image": "flink:1.20", "overrides": "ab:2", "jobId": "11111111111111111111111111111111",
        "started": "2026-01-01T00:00:00Z", "restored": "empty", "runningSince": "2026-01-01T00:00:01Z",
        "stopped": "2026-01-01T00:00:02Z", "end": "savepoint", "state": {"path": "s3://s"}, "wasSuspended": true,
        "warnings": [{"time": "2026-01-01T00:00:03Z", "reason": "JobException", "message": "m"}],
    }]);
    let map = json!({
        "metadata": {
            "name": "drey-history-flinkdep-job",
            "resourceVersion": "7",
            "labels": {"drey.flink.apache.org/history": "FlinkDeployment"},
            "ownerReferences": [],
        },
        "data": {"runs": runs.to_string(), "spec-4": r#"{"image":"flink:1.20"}"#},
    });
    let (history, _) = History::from_config_map(map.to_string().as_bytes()).unwrap();
    assert_eq!(stored(&history), map);
}
