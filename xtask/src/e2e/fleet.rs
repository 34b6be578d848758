//! The commands that take many jobs at once.

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::json;

use super::fixtures::JOB;
use super::fixtures::Restored::{Everything, Nothing};
use super::terminal::Terminal;
use crate::harness::{DEPLOYMENT, Stage, merge};

pub(super) async fn fleet_is_suspended_resumed_and_restarted(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    stage.start_operator(&[]).await?;
    for (name, state) in [("a", "running"), ("b", "running"), ("idle", "suspended")] {
        let mut job = stage.manifest(name, "savepoint", json!({"job": {"state": state}}))?;
        job["metadata"]["labels"] = json!({"team": "shop"});
        stage.cluster.apply(&job)?;
    }
    for name in ["a", "b"] {
        stage.next_run_of(name, 0, Nothing).await?;
        stage.ready(name).await?;
    }
    terminal
        .await_answer(stage, "drey status -o wide", 0, &[&format!("{} 17 flink:", stage.flink), "kubernetes"])
        .await?;
    terminal.run("drey suspend", 2, &["required"])?;
    terminal.run("drey suspend -l team=none", 0, &["0 jobs matched"])?;
    terminal.run("drey suspend a nobody --yes", 2, &["has no Flink resource nobody"])?;
    terminal.run("drey suspend --all", 1, &["/a: the job is suspended", "Nothing was changed"])?;
    terminal.run(
        "drey savepoint --all --yes",
        0,
        &["Skipped: the job of", "/b: file:/data/savepoints/", "Done: 2 of 2"],
    )?;
    terminal.converse("drey suspend -l team=shop", "yes\n", 0, &["Suspend 2 jobs?", "Done: 2 of 2"])?;
    terminal.run("drey suspend --all --yes", 0, &["none needs it"])?;
    terminal.run("drey resume --all --bulk-suspended --yes", 0, &["Done: 2 of 2"])?;
    for name in ["a", "b"] {
        stage.next_run_of(name, 1, Everything).await?;
    }
    ensure!(stage.trace("idle")?.runs.is_empty(), "a job that was suspended before was resumed");

    terminal.run("drey restart --all --outdated", 0, &["none needs it"])?;
    let (key, maps) =
        ("pipeline.object-reuse", stage.cluster.get(ObjectKind::ConfigMap, "flink-operator-config").await?);
    let options = format!("{}\n{key}: true", maps["data"]["flink-conf.yaml"].as_str().unwrap_or_default());
    stage
        .cluster
        .patch(ObjectKind::ConfigMap, "flink-operator-config", &json!({"data": {"flink-conf.yaml": options}}))
        .await?;
    stage.start_operator(&[(key, "true")]).await?;
    terminal.run("drey status", 0, &["a application* Running", "older defaults"])?;
    terminal.run("drey why a", 0, &[key])?;
    let stopped =
        terminal.run("drey restart --all --outdated --parallel 1 --timeout 2s --yes", 1, &[key, "not begun: 1"])?;
    stage.next_run_of("a", 2, Everything).await?;
    stage.ready("a").await?;
    ensure!(stage.trace("b")?.runs.len() == 2, "the command went on after a failure");
    let time = stopped.split_whitespace().last().unwrap_or_default();
    terminal.run(
        &format!("drey restart --all --yes --started-before {time}"),
        0,
        &["/b: the job restarts", "Done: 1 of 1"],
    )?;
    stage.next_run_of("b", 2, Everything).await?;
    terminal.run("drey restart --all --outdated", 0, &["none needs it"])?;

    stage.kill_operator();
    let pod = json!({
        "metadata": {"labels": {"app": "operator"}},
        "spec": {"containers": [{"name": "a", "image": "a"}], "volumes": [{"name": "a", "configMap": {"name": "flink-operator-config"}}]},
    });
    let spec = json!({"replicas": 0, "selector": {"matchLabels": {"app": "operator"}}, "template": pod});
    stage.cluster.create(ObjectKind::Deployment, &json!({"metadata": {"name": "operator"}, "spec": spec})).await?;
    stage.cluster.kubectl(&["scale", "deployment/a", "--replicas=0"])?;
    let answer = ["a application Unknown", "b application Running", "The operator has no pod"];
    terminal.await_answer(stage, "drey status", 0, &answer).await?;
    terminal.run("drey why a", 1, &["is stuck: Unknown", "No operator is reconciling"])?;
    terminal.finish()
}

pub(super) async fn fleet_is_planned_for_a_pull_request(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let job = stage.manifest(JOB, "savepoint", json!({}))?;
    stage.start_operator(&[]).await?;
    terminal.save(&job, json!({}))?;
    terminal.run("kubectl apply -f job.yaml && cp job.yaml before.yaml", 0, &[])?;
    stage.next_run(0, Nothing).await?;

    terminal.run("drey plan -f job.yaml --changed | tr '\\n' '|'", 0, &["1 resource: 1 with no restart.|"])?;
    terminal.run("echo 'kind: Secret' | drey plan -f -", 2, &["has one of Flink's kinds"])?;
    terminal.run("echo 'kind: Secret' | drey plan -f - --allow-empty", 0, &["No Flink resource."])?;
    let removal = ["it is deleted, and STATE IS DROPPED", "1 to delete"];
    terminal.run("echo 'kind: Secret' | drey plan -f - --before before.yaml", 3, &removal)?;
    let rename = "printf 'resources: [job.yaml]\\nnamePrefix: new-\\n' > kustomization.yaml";
    let in_markdown =
        ["**2 resources: 1 to create, 1 to delete. STATE IS DROPPED in 1.**", "```diff", "if that is a rename"];
    terminal.run(&format!("{rename}; drey plan -k . --before before.yaml -o markdown"), 3, &in_markdown)?;
    terminal.run("drey plan -k https://localhost/repository", 2, &["no such directory"])?;

    let older = json!({"flinkVersion": "v1_18", "image": "flink:1.18"});
    for (changes, words) in [
        (json!({"job": {"parallelism": 200}}), "allows at most 128"),
        (json!({"serviceAccount": "default"}), "default may not create pods"),
        (json!({"taskManager": {"resource": {"memory": "500g"}}}), "the largest node has"),
        (older, "does not promise that v1_18 restores"),
        (json!({"job": {"upgradeMode": "last-state"}, "restartNonce": 1}), "The last checkpoint is"),
    ] {
        terminal.save(&job, changes)?;
        terminal.run("drey plan -f job.yaml", 0, &[words])?;
    }
    let mut copy = job.clone();
    merge(&mut copy, json!({"metadata": {"namespace": "default"}}));
    let claim = json!({"execution.state-recovery.claim-mode": "CLAIM"});
    terminal.save(&copy, json!({"flinkConfiguration": claim, "job": {"initialSavepointPath": "file:/data/theirs"}}))?;
    terminal.run(
        "drey plan -f job.yaml",
        0,
        &["erases the HA files of the other", "the job deletes file:/data/theirs"],
    )?;
    terminal.run("drey check -f before.yaml -f job.yaml -n shop", 0, &["erases the HA files of the other"])?;
    ensure!(stage.cluster.get(DEPLOYMENT, JOB).await?["metadata"]["generation"] == 1, "a plan has changed the job");
    terminal.finish()
}
