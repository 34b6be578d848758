//! `history`, `rollback`, `restore`, `clone` and `logs`, judged by the count that the job restores.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::fixtures::JOB;
use super::fixtures::Restored::{Count, Everything, Nothing};
use super::terminal::Terminal;
use crate::harness::{DEPLOYMENT, Stage};

pub(super) async fn history_and_the_way_back(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let job = stage.manifest(JOB, "savepoint", json!({"flinkConfiguration": {"db.password": "hunter2"}}))?;
    stage.start_operator(&[]).await?;
    terminal.save(&job, json!({}))?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run(0, Nothing).await?;
    terminal.run("kubectl get flinkdeployments", 0, &["READY REASON AGE", "RUNNING STABLE True Running"])?;
    terminal.run("drey rollback counter", 2, &["has worked with another spec"])?;
    terminal.run("drey logs counter | grep -c 'Completed checkpoint'", 0, &[])?;
    terminal.run("drey logs counter --of all --tail 1", 0, &["counter-taskmanager-"])?;
    terminal.run("drey logs counter --previous", 1, &["No such container"])?;
    terminal.run("timeout 200 drey logs counter --follow --tail 1 > followed 2>&1 & echo $! > follower", 0, &[])?;

    // This release has lost the job's state, since it names the operator otherwise.
    terminal.save(&job, json!({"job": {"args": [format!("/data/{JOB}.trace"), "renamed"]}}))?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.in_state(JOB, "FAILED").await?;
    let runs = ["Creation kubectl-client-side-apply", "Savepoint", "Edit", "Failed job.args"];
    terminal.await_answer(stage, "drey history counter", 0, &runs).await?;
    terminal
        .await_answer(stage, "drey history counter 2", 0, &["Cannot map checkpoint/savepoint state", "renamed"])
        .await?;
    terminal.run("drey rollback counter --print | drey plan -f -", 0, &["~ job.args", "the job restarts"])?;
    terminal.run("drey rollback counter", 1, &["Nothing was changed"])?;
    terminal.run("drey rollback counter --yes", 0, &["Going back to run 1", "~ job.args", "Running."])?;
    stage.next_run(1, Everything).await?;
    let options = stage.cluster.get(DEPLOYMENT, JOB).await?["spec"]["flinkConfiguration"].take();
    ensure!(options["db.password"] == "hunter2", "the rollback has changed the password");
    terminal.run("kill $(cat follower); cut -d' ' -f1 followed | grep ^counter- | sort -u | wc -l", 0, &["3"])?;

    terminal.run("drey restore counter --from shop/typo", 2, &["is neither a path"])?;
    terminal.run(
        "drey restore counter --from file:/data/typo --dry-run",
        3,
        &["knows of no snapshot", "First takes"],
    )?;
    terminal.run(
        "drey restore counter --from file:/data/typo --yes",
        1,
        &["left behind is at file:/data/savepoints/"],
    )?;
    stage.in_state(JOB, "FAILED").await?;
    terminal.run("drey snapshots counter | grep Completed | grep -c typo", 1, &[])?;
    terminal.run("drey why counter", 1, &["which no run has been seen to restore", "drey history counter"])?;
    terminal.await_answer(stage, "drey history counter", 0, &["Restore drey-cli"]).await?;
    terminal.run("drey rollback counter --to 3 --with-state --yes", 0, &["Running."])?;
    let abandoned = stage.trace(JOB)?.runs[1].clone();
    let restored = stage.trace(JOB)?.runs.get(2).map(|run| run.restored).unwrap_or_default();
    ensure!(abandoned.snapshots.contains(&restored), "{restored} is no state of the run that was left: {abandoned:?}");
    stage.next_run(2, Count(restored)).await?;

    let first = stage.trace(JOB)?.runs[0].last_count;
    terminal.run("drey rollback counter --to 1 --with-state", 3, &["STATE IS DROPPED", "Nothing was changed"])?;
    terminal.run("drey rollback counter --to 1 --with-state --yes", 0, &["left behind", "Running."])?;
    stage.next_run(3, Count(first)).await?;
    terminal.run("drey history counter", 0, &["6 "])?;
    terminal.run("drey history counter 2 --since 6", 0, &["Since run 6", "job.args"])?;
    terminal.run("drey history counter 9", 2, &["has the runs 1 to 6"])?;
    terminal.run("drey history counter -o json | grep -c hunter2", 1, &[])?;
    terminal.finish()
}

pub(super) async fn job_returns_after_its_deletion(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let options =
        json!({"kubernetes.operator.job.savepoint-on-deletion": true, "execution.savepoint-restore-mode": "CLAIM"});
    let job = stage.manifest(JOB, "savepoint", json!({"flinkConfiguration": options}))?;
    stage.start_operator(&[]).await?;
    terminal.save(&job, json!({}))?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run(0, Nothing).await?;

    terminal.run("drey clone counter counter", 2, &["another name or namespace"])?;
    terminal.run("drey clone counter --to-namespace staging", 0, &["file:///data/ha/staging", "still runs"])?;
    terminal.run("drey clone counter copy > copy.yaml; grep -c ' CLAIM' copy.yaml", 1, &[])?;
    terminal.run("sed s/counter.trace/copy.trace/ copy.yaml | kubectl apply -f -", 0, &[])?;
    stage.ready("copy").await?;
    let has_begun = async || Ok(stage.trace("copy")?.runs.first().map(|run| run.restored));
    let restored = crate::harness::eventually("the copy counts", stage.patience, has_begun).await?;
    ensure!(restored > 0 && stage.trace(JOB)?.runs[0].snapshots.contains(&restored), "the copy restored {restored}");

    terminal.run("kubectl delete flinkdeployments counter copy --timeout=2m", 0, &[])?;
    let last = stage.trace(JOB)?.runs[0].last_count;
    let kept = ["has been deleted, and has left its state at file:/data/savepoints/"];
    terminal.await_answer(stage, "drey snapshots counter", 0, &kept).await?;
    terminal.run("drey history counter 1", 0, &["has been deleted", "State file:/data/savepoints/"])?;
    terminal.run("drey plan -f job.yaml", 0, &["START EMPTY", "file:/data/savepoints/"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run(1, Nothing).await?;
    let event = stage.event(JOB, "KeptStateUnused").await?;
    let mut words = event["message"].as_str().unwrap_or_default().split(' ');
    let path = words.find(|word| word.starts_with("file:")).context("the Event has no path")?.trim_end_matches('.');
    terminal.run(&format!("drey restore counter --from {path} --yes"), 0, &["Running."])?;
    stage.next_run(2, Count(last)).await?;
    terminal.finish()
}
