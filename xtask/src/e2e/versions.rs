//! `cargo xtask versions`: the core of the lifecycle on every line of Flink, on other releases of Java, and with PyFlink.

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, LastCheckpoint};
use super::versions;
use super::warm::warm;
use super::{secrets, sql};
use crate::harness::{self, Scenario, Stage, SuiteOptions, counter_job, eventually, scenarios};
use crate::lab::{self, FLINK_RELEASES, Lab, Shape};
use crate::shell;

const RELEASES: [&str; 7] = ["1.16.3", "1.18.1", "1.19.3", FLINK_RELEASES[0], "2.0.2", "2.1.1", "2.3.0"];
/// The oldest and the newest that the helper is for. The images have Java 17.
const JAVA_RELEASES: [&str; 2] = ["11", "21"];
const PYTHON_JOB: &str = r#"
import pathlib, time
from pyflink.common import WatermarkStrategy
from pyflink.datastream import StreamExecutionEnvironment
from pyflink.datastream.connectors.number_seq import NumberSequenceSource

def mark(number):
    pathlib.Path("/data/python.ran").touch()
    time.sleep(0.01)
    return number

env = StreamExecutionEnvironment.get_execution_environment()
env.from_source(NumberSequenceSource(1, 2**62), WatermarkStrategy.no_watermarks(), "numbers").map(mark)
env.execute("python")
"#;

pub(crate) fn run(options: &SuiteOptions) -> Result<()> {
    let of_release = |release: &str| scenarios![release; versions::savepoint_and_last_state_upgrade];
    let mut all: Vec<Scenario> = RELEASES.into_iter().flat_map(of_release).collect();
    all.extend(RELEASES[1..].iter().flat_map(|&release| scenarios![release; versions::warm_upgrades]));
    all.extend(scenarios![
        FLINK_RELEASES[0];
        versions::upgrade_to_flink_2,
        versions::warm_upgrade_to_flink_2,
        versions::warm_upgrade_to_each_java,
        versions::python_job,
    ]);
    for &release in RELEASES.iter().filter(|release| **release >= "1.19" && !FLINK_RELEASES.contains(release)) {
        all.extend(scenarios![release; sql::script_keeps_its_state, secrets::secrets_reach_a_native_job]);
    }
    let prepare = || {
        JAVA_RELEASES.into_iter().try_for_each(|release| java(release).map(drop))?;
        python().and_then(|_| shell::build_drey())
    };
    Lab::enter(Shape::Node(&RELEASES.map(String::from)), prepare, || harness::run_suite(&all, options))
}

fn python() -> Result<String> {
    Ok(shell::output(lab::script().args(["python", FLINK_RELEASES[0]]), "")?.trim().into())
}

fn java(release: &str) -> Result<String> {
    Ok(shell::output(lab::script().args(["jdk", release]), "")?.trim().into())
}

/// Gives the pods that directory of the node, at the same path.
fn mount(pod: &mut Value, name: &str, path: &str) {
    let add = |list: &mut Value, item: Value| *list = json!([list[0], item]);
    add(&mut pod["volumes"], json!({"name": name, "hostPath": {"path": path}}));
    add(&mut pod["containers"][0]["volumeMounts"], json!({"name": name, "mountPath": path}));
}

fn newest_flink() -> Value {
    let newest = &counter_job(JOB, RELEASES[RELEASES.len() - 1], "last-state")["spec"];
    json!({"image": newest["image"], "flinkVersion": newest["flinkVersion"]})
}

async fn savepoint_and_last_state_upgrade(stage: &mut Stage) -> Result<()> {
    let mut settings = json!({});
    // The lab has only Java 17, for which Flink sets these from 1.18 on.
    if stage.flink.starts_with("1.16") {
        let opens = "java.lang java.lang.reflect java.net java.io java.nio java.text java.time java.util \
                     java.util.concurrent java.util.concurrent.atomic java.util.concurrent.locks sun.net.util sun.nio.ch";
        let flags: Vec<_> =
            opens.split(' ').map(|package| format!("--add-opens=java.base/{package}=ALL-UNNAMED")).collect();
        settings["env.java.opts"] = json!(flags.join(" "));
    }
    stage.deploy("savepoint", json!({ "flinkConfiguration": settings })).await?;
    stage.upgrade(json!({"restartNonce": 1}), Everything).await?;
    stage.upgrade(json!({"restartNonce": 2, "job": {"upgradeMode": "last-state"}}), LastCheckpoint).await.map(drop)
}

/// HA metadata cannot cross versions, so even `last-state` takes a savepoint.
async fn upgrade_to_flink_2(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", json!({})).await?;
    stage.upgrade(newest_flink(), Everything).await.map(drop)
}

async fn warm_upgrades(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", warm(json!({}))).await?;
    stage.upgrade_warm_in_both_modes().await
}

async fn warm_upgrade_to_flink_2(stage: &mut Stage) -> Result<()> {
    stage.deploy("last-state", warm(json!({}))).await?;
    stage.upgrade_warm(newest_flink(), Everything).await
}

async fn warm_upgrade_to_each_java(stage: &mut Stage) -> Result<()> {
    stage.deploy("savepoint", warm(json!({}))).await?;
    for release in JAVA_RELEASES {
        let (home, mut template) = (java(release)?, stage.manifest(JOB, "", json!({}))?["spec"]["podTemplate"].take());
        mount(&mut template["spec"], "java", &home);
        template["spec"]["containers"][0]["env"] = json!([{"name": "JAVA_HOME", "value": format!("{home}/lib/jvm")}]);
        stage.upgrade_warm(json!({ "podTemplate": template }), Everything).await?;
        let settings = stage.ask_flink(JOB, "/jobmanager/environment").await?;
        let jvm = settings["jvm"]["version"].as_str().unwrap_or_default();
        ensure!(jvm.contains(&format!(" {release}/")), "the JobManager runs on {jvm}");
    }
    Ok(())
}

async fn python_job(stage: &mut Stage) -> Result<()> {
    let (python, release) = (python()?, stage.flink.clone());
    let executable = format!("{python}/bin/python");
    let job = json!({
        "jarURI": format!("local:///opt/flink/opt/flink-python-{release}.jar"),
        "entryClass": "org.apache.flink.client.python.PythonDriver",
        "args": ["-pyclientexec", executable, "-py", "/data/job.py"],
    });
    let mut manifest = stage.manifest(
        JOB,
        "stateless",
        json!({"job": job, "flinkConfiguration": {"python.executable": executable}}),
    )?;
    mount(&mut manifest["spec"]["podTemplate"]["spec"], "python", &python);
    std::fs::write(stage.volume().join("job.py"), PYTHON_JOB)?;

    stage.start_operator(&[]).await?;
    stage.cluster.apply(&manifest)?;
    stage.ready(JOB).await?;
    let has_run = async || Ok(stage.volume().join("python.ran").exists().then_some(()));
    eventually("the Python function has had a record", stage.patience, has_run).await
}
