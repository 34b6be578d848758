//! Take-over from the Java operator, and hand-back.

use std::io::Read;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use drey_api::config::StringMap;
use drey_api::{Kind, Metadata, Time, yaml};
use drey_autoscaler::{ConfigMap, Encoding, NOTES_KEY, State, Verdict};
use serde_json::{Value, from_value, json};

use crate::examples::shrinking;
use crate::job::{DREY, Job, Said};

const SOURCE: &str = "e5a72f353fc1e6bbf3bd96a41384998c";
const SINK: &str = "b71731f1c0df9c3076c4a455334d0ad6";

fn recorded() -> ConfigMap {
    from_value(yaml::documents(include_str!("../data/java-1.15.0.yaml")).unwrap().remove(0)).unwrap()
}

fn document(data: &StringMap, key: &str) -> Value {
    let mut text = String::new();
    flate2::read::GzDecoder::new(&STANDARD.decode(&data[key]).unwrap()[..]).read_to_string(&mut text).unwrap();
    yaml::documents(&text).unwrap().remove(0)
}

/// Asserts that Java wrote all that is in `ours`, up to rounding. Java drops what has any other field.
fn assert_within(ours: &Value, javas: &Value, at: &str) {
    let number = |value: &Value| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    if let Some(fields) = ours.as_object() {
        for (key, value) in fields {
            let is_same =
                |other: &String| other == key || key.parse::<Time>().is_ok_and(|t| other.parse().ok() == Some(t));
            let found = javas.as_object().unwrap().iter().find(|(other, _)| is_same(other));
            assert_within(value, found.unwrap_or_else(|| panic!("{at}.{key} is not Java's")).1, &format!("{at}.{key}"));
        }
    } else {
        let (ours, javas) = (number(ours).unwrap(), number(javas).unwrap());
        assert!(ours.total_cmp(&javas).is_eq() || (ours - javas).abs() < 0.001, "{at}: {ours} is not {javas}");
    }
}

#[test]
fn javas_state_comes_back_as_java_wrote_it() {
    let javas = recorded().data;
    let (state, damaged) = State::decode(&javas);
    assert_eq!(damaged, [""; 0]);
    let ours = state.encode(Encoding::ConfigMap);
    assert_eq!(ours["parallelismOverrides"], format!("{SINK}:1,{SOURCE}:2"));
    let [samples, history, tracking] = ["collectedMetrics", "scalingHistory", "scalingTracking"].map(|key| {
        assert_within(&document(&ours, key), &document(&javas, key), key);
        document(&ours, key)
    });

    let decided = "2026-12-25T08:44:54.29Z";
    assert_eq!(samples.as_object().unwrap().len(), 2);
    assert_eq!(samples["2026-12-25T08:45:24.898Z"]["vertexMetrics"][SOURCE]["OBSERVED_TPR"], "Infinity");
    assert_eq!(history[SOURCE][decided]["metrics"]["TRUE_PROCESSING_RATE"]["average"], 63.906);
    assert_eq!(tracking["scalingRecords"][decided]["restartDuration"], 0.259);
}

#[test]
fn a_take_over_leaves_the_deployed_overrides_as_they_are_spelled() {
    let (javas, wants) = (recorded().data, crate::job::config(&[]));
    let mut deployed = wants.clone();
    deployed.set("pipeline.jobvertex-parallelism-overrides", &javas["parallelismOverrides"]);
    let changes = State::decode(&javas).0.overrides().unwrap().changes(&wants, &deployed);
    assert_eq!((changes.parallelism.as_ref(), changes.memory.is_empty()), (Some(&javas["parallelismOverrides"]), true));
}

#[test]
fn a_restart_of_the_autoscaler_changes_no_decision() {
    for encoding in [Encoding::ConfigMap, Encoding::Sql] {
        let (delay, tuning) = ("job.autoscaler.scale-down.interval", "job.autoscaler.memory.tuning.enabled");
        let mut jobs = [0, 1].map(|_| shrinking(&[DREY, (delay, "10 min"), (tuning, "false")]));
        let last = (0..30).map(|_| {
            jobs[1].state = State::decode(&jobs[1].state.encode(encoding)).0;
            let [kept, reloaded] = jobs.each_mut().map(Job::minute);
            assert_eq!((kept.verdict, &kept.overrides), (reloaded.verdict, &reloaded.overrides));
            kept.verdict
        });
        assert_eq!(last.collect::<Vec<_>>().pop(), Some(Verdict::Scaled));
        assert!(jobs[1].state.encode(encoding).contains_key(NOTES_KEY));
    }
}

#[test]
fn a_delay_that_java_began_is_honoured() {
    let mut job = Job::new(&[]).vertex(20, 1000.0, 0.1);
    // It began 30 minutes before the job's start.
    let delay = "---\ndelayedVertices:\n  \"00000000000000000000000000000000\":\n    firstTriggerTime: 1798191000.123456000\n    \
                 recommendedParallelisms:\n    - triggerTime: 1798192000.000000000\n      parallelism: 12\n      \
                 outsideUtilizationBound: true\n";
    job.state = State::decode(&[("delayedScaleDown".into(), delay.into())].into()).0;
    let (minute, outcome) = job.until_scaled(60).unwrap();
    assert_eq!((minute, outcome.plan()), (31, vec![12]));
}

#[test]
fn a_damaged_value_is_named_and_spoils_no_other() {
    for key in ["collectedMetrics", "scalingHistory", "delayedScaleDown", "parallelismOverrides", "configOverrides"] {
        let mut data = recorded().data;
        data.insert(key.into(), "[:".into());
        let (state, damaged) = State::decode(&data);
        assert_eq!((damaged, state.overrides().is_none()), (vec![key], key.ends_with("Overrides")));
        assert!(state.encode(Encoding::ConfigMap).contains_key("scalingTracking"));
    }
}

#[test]
fn stored_overrides_set_nothing_but_memory() {
    let text = "overrides: {env.java.opts.all: -x, taskmanager.memory.process.size: 1g}\nremovals: [high-availability]";
    let (state, _) = State::decode(&[("configOverrides".into(), text.into())].into());
    let memory = &state.overrides().unwrap().memory;
    assert_eq!((memory.overrides.len(), memory.removals.len()), (1, 0));
}

#[test]
fn a_config_map_of_another_owner_is_not_used() {
    let owner = |uid: &str| from_value::<Metadata>(json!({"name": "job", "namespace": "default", "uid": uid})).unwrap();
    let (javas, deployment, session_job) = (recorded(), owner("49c483a4-0182-4d34-b15d-5662659f2cc4"), owner("other"));
    assert!(!ConfigMap::default().belongs_to(&deployment), "a user's own ConfigMap has no owner either");
    assert!(javas.belongs_to(&deployment) && !javas.belongs_to(&session_job));

    let [shared, own] = ConfigMap::names(Kind::SessionJob, "job");
    assert_eq!(shared, javas.metadata.name);
    let ours: ConfigMap =
        from_value(ConfigMap::object(&own, Kind::SessionJob, &session_job, &State::reset(), Some("1"))).unwrap();
    assert!(ours.belongs_to(&session_job) && ours.metadata.labels == javas.metadata.labels);
}
