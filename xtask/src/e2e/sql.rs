//! SQL jobs on the stock image. The script numbers its rows and counts them, so the two differ if state is lost.

use anyhow::{Result, ensure};
use drey_flink::{ObjectKind, Program};
use serde_json::{Value, json};

use super::fixtures::JOB;
use super::secrets::HOSTILE;
use super::terminal::Terminal;
use super::warm::warm;
use crate::harness::{BLUE_GREEN, DEPLOYMENT, Stage, condition, error_of, eventually, merge};

const SCRIPT: &str = "\
-- It's a count; nothing more.\r
SET 'execution.runtime-mode' = 'streaming';\r
SET table.exec.state.ttl=1 d;
CREATE CATALOG scratch WITH ('type' = 'generic_in_memory', 'default-database' = 'main');
USE CATALOG scratch;
CREATE TABLE numbers (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '5',
  'fields.n.kind' = 'sequence', 'fields.n.start' = '1', 'fields.n.end' = '10000');
CREATE TEMPORARY TABLE totals (seen BIGINT, highest INT) WITH ('connector' = 'print', 'print-identifier' = 'a;b');
CREATE TABLE witness (n INT) WITH ('csv.null-literal' = '${secret:db/word}',
  'connector' = 'filesystem', 'path' = '/data/witness', 'format' = 'csv');
CREATE TEMPORARY VIEW wanted AS SELECT n FROM numbers /* all; for now */ WHERE n < 20000;
BEGIN STATEMENT SET;
INSERT INTO totals SELECT COUNT(*), MAX(n) FROM wanted;
INSERT INTO witness SELECT NULLIF(n, 1) FROM numbers WHERE n < 3;
END;
";

pub(super) fn running(script: &str) -> Value {
    json!({"job": {"jarURI": null, "entryClass": Program::SQL_DRIVER, "args": ["--script", script]}})
}

fn edited(old: &str, new: &str) -> Value {
    assert!(SCRIPT.contains(old), "the script has no {old}");
    running(&SCRIPT.replace(old, new))
}

impl Stage {
    async fn deploy_script(&mut self, mode: &str, changes: Value) -> Result<()> {
        self.set_secret(&json!({"word": HOSTILE}))?;
        self.start_operator(&[]).await?;
        let mut job = self.manifest(JOB, mode, changes)?;
        merge(&mut job["spec"], running(SCRIPT));
        self.cluster.apply(&job)?;
        ensure!(self.first_total(JOB).await? == 1, "the count does not start at 1");
        self.check_no_secret_shows(&format!("app={JOB}"))
    }

    fn printed(&self) -> Result<String> {
        self.cluster.kubectl(&["logs", "--tail=-1", "--selector", "component=taskmanager"])
    }

    /// The first count of the current run, once that has run for a few checkpoints.
    async fn first_total(&self, name: &str) -> Result<u64> {
        self.ready(name).await?;
        let totals = eventually("the job has printed 30 totals", self.patience, async || {
            let total = |line: &str| {
                let row = line.strip_prefix("a;b> +")?.split_once('[')?.1.strip_suffix(']')?;
                let (seen, highest) = row.split_once(", ")?;
                seen.parse::<u64>().ok().zip(highest.parse::<u64>().ok())
            };
            Ok(Some(self.printed()?.lines().filter_map(total).collect::<Vec<_>>()).filter(|all| all.len() >= 30))
        })
        .await?;
        ensure!(totals.iter().all(|(seen, highest)| seen == highest), "rows are lost or counted twice: {totals:?}");
        Ok(totals[0].0)
    }

    /// Returns the first count of the next run.
    async fn upgrade_script(&self, spec: Value, earlier: u64) -> Result<u64> {
        self.edit(JOB, spec).await?;
        let first = self.first_total(JOB).await?;
        ensure!(first > earlier, "the count has gone back to {first}");
        self.gone(ObjectKind::Pod, &format!("{JOB}-trial")).await?;
        Ok(first)
    }

    /// Checks that the edit is held, and that the pods stay.
    async fn holds(&self, spec: Value, words: &[&str]) -> Result<()> {
        let pods = async || self.cluster.list(ObjectKind::Pod, "component=jobmanager").await;
        let before: Vec<_> = pods().await?.iter().map(|pod| pod["metadata"]["uid"].clone()).collect();
        self.edit(JOB, spec).await?;
        let is_refused = |it: &Value| condition(it, "Stalled")["reason"] == "ReleaseRefused";
        let error = error_of(&self.until(DEPLOYMENT, JOB, "holds its edit", is_refused).await?);
        println!("       {error}");
        ensure!(words.iter().all(|word| error.contains(word)), "the error lacks one of {words:?}");
        ensure!(pods().await?.iter().map(|pod| &pod["metadata"]["uid"]).eq(&before), "the job has been restarted");
        Ok(())
    }
}

pub(super) async fn script_keeps_its_state(stage: &mut Stage) -> Result<()> {
    stage.deploy_script("savepoint", json!({})).await?;
    let files = std::fs::read_dir(stage.volume().join("witness"))?.map(|file| std::fs::read_to_string(file?.path()));
    let written = files.collect::<Result<String, _>>()?;
    ensure!(written.contains(HOSTILE), "the secret has become {written:?}");
    let count = stage.upgrade_script(edited("n < 20000", "n < 30000"), 1).await?;
    let count = stage.upgrade_script(warm(edited("n < 20000", "n < 40000")), count).await?;
    stage.check_it_started_warm(JOB).await?;

    stage.edit(JOB, json!({"job": {"state": "suspended"}})).await?;
    stage.in_state(JOB, "SUSPENDED").await?;
    let mut resumed = edited("MAX(n)", "MIN(n)");
    merge(&mut resumed, json!({"job": {"state": "running"}}));
    stage.holds(resumed, &["cannot tell", "MAX(n)", "MIN(n)"]).await?;
    stage.upgrade_script(running(SCRIPT), count).await.map(drop)
}

pub(super) async fn bad_edits_of_a_script_are_held(stage: &mut Stage) -> Result<()> {
    stage.deploy_script("savepoint", json!({})).await?;
    stage.holds(edited("MAX(n) FROM", "MAX(n) FORM"), &["line 13", "SQL parse failed"]).await?;
    stage.holds(edited("MAX(n)", "MAX(m)"), &["line 13", "Column 'm' not found"]).await?;
    stage.holds(edited("'datagen'", "'kafka'"), &["'kafka'", "user.artifacts.artifact-list"]).await?;
    stage.holds(edited("= '${secret:db/word}'", "'${secret:db/word}'"), &["line 9", "SQL parse failed"]).await?;
    stage.holds(edited("= '5'", "= '${secret:db/word}'"), &["rows-per-second", "******"]).await?;
    stage.check_no_secret_shows(&format!("app={JOB}"))?;
    stage.holds(edited("COUNT(*)", "COUNT(DISTINCT n)"), &["cannot tell", "GroupAggregate"]).await?;

    let without_total = edited("COUNT(*), MAX(n)", "n, n");
    let mut terminal = Terminal::new(stage)?;
    let mut job = stage.manifest(JOB, "savepoint", json!({}))?;
    merge(&mut job["spec"], without_total.clone());
    terminal.save(&job, json!({}))?;
    terminal.run("drey plan -f job.yaml", 0, &["+ 13 INSERT INTO totals SELECT n, n", "the job restarts"])?;
    stage.holds(without_total, &["no place", "GroupAggregate", "allowNonRestoredState"]).await?;
    terminal.run("drey why counter", 1, &["no place"])?;
    let leave = json!({"job": {"allowNonRestoredState": true}, "flinkConfiguration": {"drey.sql.restore-unproved-state": true}});
    stage.edit(JOB, leave).await?;
    let warning = stage.event(JOB, "StateChanged").await?;
    ensure!(warning["message"].as_str().is_some_and(|it| it.contains("GroupAggregate")), "{warning}");
    stage.ready(JOB).await?;
    terminal.finish()
}

pub(super) async fn script_in_standalone_mode(stage: &mut Stage) -> Result<()> {
    stage.deploy_script("last-state", json!({"mode": "standalone"})).await?;
    let missing = json!({"flinkConfiguration": {"user.artifacts.artifact-list": "local:///data/udf.jar"}});
    stage.holds(missing, &["local:///data/udf.jar cannot be fetched"]).await?;
    let mut with_function = edited("CREATE TEMPORARY VIEW wanted AS SELECT n FROM numbers", WITH_FUNCTION);
    let jar = json!({"user.artifacts.artifact-list": "file:///data/udf.jar"});
    merge(&mut with_function, json!({ "flinkConfiguration": jar }));
    std::fs::write(stage.volume().join("udf.jar"), stage.example_jar()?)?;
    stage.upgrade_script(with_function, 1).await.map(drop)
}

pub(super) async fn script_in_blue_green(stage: &mut Stage) -> Result<()> {
    stage.set_secret(&json!({"word": HOSTILE}))?;
    stage.start_operator(&[]).await?;
    stage.create_pair_with(json!({}), running(SCRIPT)).await?;
    stage.edit_pair(edited("MAX(n)", "MIN(n)")).await?;
    let is_held = |pair: &Value| pair["status"]["error"].as_str().is_some_and(|it| it.contains("MIN(n)"));
    stage.until(BLUE_GREEN, JOB, "holds its edit", is_held).await?;
    stage.serves("blue", "green").await?;
    stage.edit_pair(edited("n < 20000", "n < 30000")).await?;
    stage.serves("green", "blue").await?;
    ensure!(stage.first_total(&format!("{JOB}-green")).await? > 1, "the count has started anew");
    stage.gone(ObjectKind::Pod, &format!("{JOB}-trial")).await
}

const WITH_FUNCTION: &str = "CREATE TEMPORARY FUNCTION is_wanted AS 'IsPositive';
CREATE TEMPORARY VIEW wanted AS SELECT n FROM (SELECT n FROM numbers WHERE is_wanted(n))";
