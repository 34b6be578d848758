use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use super::fixtures::JOB;
use crate::harness::{BLUE_GREEN, DEPLOYMENT, Stage, Trace, eventually};

impl Stage {
    async fn deploy_pair(&mut self, options: Value) -> Result<()> {
        self.start_operator(&[]).await?;
        self.create_pair(options).await
    }

    pub(crate) async fn create_pair(&self, options: Value) -> Result<()> {
        self.create_pair_with(options, json!({})).await
    }

    pub(super) async fn create_pair_with(&self, options: Value, changes: Value) -> Result<()> {
        let template = self.manifest(JOB, "savepoint", changes)?["spec"].take();
        self.cluster.apply(&json!({
            "apiVersion": drey_api::API_VERSION,
            "kind": "FlinkBlueGreenDeployment",
            "metadata": {"name": JOB},
            "spec": {"configuration": options, "ingress": {"template": "example.com"}, "template": {"spec": template}},
        }))?;
        self.serves("blue", "green").await
    }

    pub(crate) async fn edit_pair(&self, spec: Value) -> Result<()> {
        self.cluster.patch(BLUE_GREEN, JOB, &json!({"spec": {"template": {"spec": spec}}})).await.map(drop)
    }

    async fn pair_enters(&self, state: &str) -> Result<Value> {
        self.until(BLUE_GREEN, JOB, &format!("is {state}"), |pair| pair["status"]["blueGreenState"] == state).await
    }

    pub(crate) async fn serves(&self, colour: &str, other: &str) -> Result<()> {
        self.pair_enters(&format!("ACTIVE_{}", colour.to_uppercase())).await?;
        self.gone(DEPLOYMENT, &format!("{JOB}-{other}")).await?;
        let leads_there = |ingress: &Value| {
            let backend = &ingress["spec"]["rules"][0]["http"]["paths"][0]["backend"];
            backend["service"]["name"] == format!("{JOB}-{colour}-rest")
        };
        self.until(ObjectKind::Ingress, JOB, &format!("leads to {colour}"), leads_there).await.map(drop)
    }

    pub(crate) fn trace_of_both(&self) -> Result<Trace> {
        Trace::parse_overlapping(&std::fs::read_to_string(self.volume().join(format!("{JOB}.trace")))?)
    }
}

/// The second transition has the operator killed in each state.
pub(super) async fn blue_to_green_to_blue(stage: &mut Stage) -> Result<()> {
    stage.deploy_pair(json!({})).await?;
    let deadly = ["SAVEPOINTING_GREEN", "TRANSITIONING_TO_BLUE", "ACTIVE_BLUE"];
    for (turn, from, to, deadly) in [(1, "blue", "green", &[][..]), (2, "green", "blue", &deadly)] {
        let at_edit = eventually("the job counts", stage.patience, async || {
            Ok(stage.trace_of_both()?.runs.pop().map(|run| run.last_count).filter(|count| *count > 0))
        })
        .await?;
        stage.edit_pair(json!({"restartNonce": turn})).await?;
        for state in deadly {
            stage.pair_enters(state).await?;
            stage.start_operator(&[]).await?;
        }
        stage.serves(to, from).await?;

        let trace = stage.trace_of_both()?;
        ensure!(trace.runs.len() == turn + 1, "a side ran more than once: {trace:?}");
        let (old, new) = (&trace.runs[turn - 1], &trace.runs[turn]);
        ensure!(new.restored >= at_edit && old.snapshots.contains(&new.restored), "{new:?} does not continue {old:?}");
        let overlap = trace.overlap().ok_or_else(|| anyhow::anyhow!("for a moment no side ran"))?;
        println!("       {from} to {to}: both ran for {:.1} s", overlap.as_secs_f64());
    }
    stage.until(BLUE_GREEN, JOB, "runs", |pair| pair["status"]["jobStatus"]["state"] == "RUNNING").await?;
    stage.cluster.delete(BLUE_GREEN, JOB).await?;
    stage.gone(DEPLOYMENT, &format!("{JOB}-blue")).await
}

pub(super) async fn blue_green_abort(stage: &mut Stage) -> Result<()> {
    stage.deploy_pair(json!({"kubernetes.operator.bluegreen.abort.grace-period": "20 s"})).await?;
    let blue = format!("{JOB}-blue");
    let (pods, image) = (stage.pods(&blue).await?, stage.cluster.get(DEPLOYMENT, &blue).await?["spec"]["image"].take());
    stage.edit_pair(json!({"image": "localhost/absent:1"})).await?;
    let says_why = |pair: &Value| {
        pair["status"]["error"].as_str().is_some_and(|error| error.contains("aborted") && error.contains("absent:1"))
    };
    stage.until(BLUE_GREEN, JOB, "has aborted", says_why).await?;
    stage.serves("blue", "green").await?;
    stage.edit_pair(json!({ "image": image })).await?;
    let is_well = |pair: &Value| pair["status"]["jobStatus"]["state"] == "RUNNING" && pair["status"]["error"].is_null();
    stage.until(BLUE_GREEN, JOB, "runs with no error", is_well).await?;
    ensure!(stage.pods(&blue).await? == pods && stage.trace(JOB)?.runs.len() == 1, "the serving side was restarted");
    Ok(())
}
