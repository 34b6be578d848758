//! The objects of a cluster with secrets or a SQL script.

mod support;

use drey_api::FlinkDeployment;
use drey_api::config::Defaults;
use drey_api::json::merge;
use drey_flink::Program;
use drey_flink::cluster::Blueprint;
use serde_json::{Value, json};
use support::{APPLICATION, Rendered, manifest, render};

const REFERENCE: &str = "${secret:db/password}";

fn rendered(mode: &str, version: &str, spec: Value) -> Rendered {
    let mut manifest = manifest(APPLICATION, mode, version);
    merge(&mut manifest["spec"], spec);
    render(&manifest)
}

fn option(key: &str) -> Value {
    json!({"flinkConfiguration": {key: REFERENCE}})
}

fn script(text: &str) -> Value {
    json!({"job": {"jarURI": null, "entryClass": Program::SQL_DRIVER, "args": ["--script", text]}})
}

fn faults(version: &str, spec: Value) -> String {
    rendered("native", version, spec).problems.as_slice().iter().map(ToString::to_string).collect()
}

#[test]
fn an_option_gets_the_format_that_holds_any_value_where_flink_reads_that() {
    for (version, file) in [("v1_18", "flink-conf.yaml"), ("v1_19", "config.yaml"), ("v2_2", "config.yaml")] {
        let cluster = rendered("native", version, option("db.password"));
        assert_eq!(cluster.problems.as_slice(), []);
        assert!(cluster.file(file).unwrap().contains(REFERENCE), "{version}");
        assert!(cluster.file("taskmanager-pod-template.yaml").unwrap().contains("drey.ConfigFiller"));
    }
}

#[test]
fn only_the_job_manager_gets_the_secrets_of_arguments() {
    let cluster = rendered("standalone", "v1_20", json!({"job": {"entryClass": "Main", "args": [REFERENCE]}}));
    let arguments = cluster.job_manager()["args"].as_array().unwrap();
    assert_eq!(arguments[2], "drey.Launcher");
    assert_eq!(arguments[arguments.len() - 2..], ["Main", "$${secret:db/password}"]);
    assert!(!cluster.objects.deployments[1].1.body.to_string().contains("drey-"));
}

#[test]
fn a_place_that_cannot_keep_a_secret_is_refused() {
    for key in ["env.java.opts.all", "containerized.master.env.A", "state.checkpoints.dir", "kubernetes.a", "drey.a"] {
        assert!(faults("v2_2", option(key)).contains(&format!("[{key}]")), "{key}");
    }
    assert!(faults("v2_2", json!({"job": {"entryClass": null, "args": [REFERENCE]}})).contains("job.entryClass"));
    assert!(faults("v2_2", json!({"job": {"args": ["-py", REFERENCE]}})).contains("Python"));
    let mut tls = option("security.ssl.keystore-password");
    tls["flinkConfiguration"]["security.ssl.rest.enabled"] = "false".into();
    assert_eq!(faults("v2_2", tls.clone()), "");
    tls["flinkConfiguration"]["security.ssl.rest.enabled"] = "true".into();
    assert!(faults("v2_2", tls).contains("Drey reads this option"));
    let many: String = (0..=100).map(|key| format!("${{secret:a/{key}}}")).collect::<Vec<_>>().concat();
    assert!(faults("v2_2", json!({"flinkConfiguration": {"a": many}})).contains("more than 100"));
}

#[test]
fn a_script_and_its_jars_are_in_a_file_and_not_in_the_options() {
    let mut spec = script("-- #1\nINSERT INTO t SELECT 1");
    spec["flinkConfiguration"] = json!({"user.artifacts.artifact-list": "s3://a.jar;s3://b.jar"});
    let cluster = rendered("native", "v1_20", spec);
    assert_eq!(cluster.problems.as_slice(), []);
    assert_eq!(
        serde_json::from_str::<Value>(cluster.file("script.json").unwrap()).unwrap(),
        json!({
            "statements": [{"line": 2, "column": 1, "sql": "INSERT INTO t SELECT 1"}],
            "jars": ["s3://a.jar", "s3://b.jar"],
        })
    );
    assert!(!cluster.config().iter().any(|(_, value)| value.contains("INSERT") || value.contains("a.jar")));
}

#[test]
fn a_script_that_drey_could_not_look_after_is_refused() {
    let moves_state = script("SET 'state.checkpoints.dir' = 's3://a';\nINSERT INTO t SELECT 1");
    assert!(faults("v2_2", moves_state).contains("line 1 sets `state.checkpoints.dir`"));
    assert!(faults("v1_18", script("INSERT INTO t SELECT 1")).contains("1.19 or later"));
    let by_uri = json!({"job": {"entryClass": Program::SQL_DRIVER, "args": ["--scriptUri", "/a.sql"]}});
    assert!(faults("v1_20", by_uri.clone()).contains("--script"));
    assert_eq!(faults("v2_2", by_uri), "");
}

#[test]
fn a_secret_that_becomes_a_part_of_the_plan_gets_a_warning() {
    let warnings = |table: &str| {
        let mut manifest = manifest(APPLICATION, "native", "v2_2");
        merge(&mut manifest["spec"], script(&format!("CREATE TABLE t {table};\nINSERT INTO t SELECT 1")));
        let resource = FlinkDeployment::from_json(&manifest.to_string()).unwrap();
        Blueprint::new(&resource.metadata, resource.spec.as_ref().unwrap(), &Defaults::default()).warnings().len()
    };
    assert_eq!(warnings("(a INT) WITH ('password' = '${secret:a/b}')"), 0);
    assert_eq!(warnings("(a AS MD5('${secret:a/b}')) WITH ('password' = '${secret:a/b}')"), 1);
}
