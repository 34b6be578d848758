//! The commands for people, against real jobs.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::fixtures::JOB;
use super::fixtures::Restored::{Count, Everything, LastCheckpoint, Nothing};
use super::terminal::Terminal;
use super::warm::warm;
use crate::harness::{BLUE_GREEN, DEPLOYMENT, SESSION_JOB, Stage, merge, without_ha};
use crate::{lab, shell};

/// An account that may read what `plan` needs, and may neither write nor reach Flink.
fn reader(stage: &Stage) -> Result<String> {
    let resources = "--resource=flinkdeployments,deployments,pods,configmaps";
    let account = format!("--serviceaccount={}:reader", stage.cluster.namespace);
    stage.cluster.kubectl(&["create", "serviceaccount", "reader"])?;
    stage.cluster.kubectl(&["create", "role", "reader", "--verb=get,list", resources])?;
    stage.cluster.kubectl(&["create", "rolebinding", "reader", "--role=reader", &account])?;
    shell::output(lab::script().args(["kubeconfig", &stage.cluster.namespace, "reader"]), "")
}

pub(super) async fn commands_on_a_healthy_job(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let job = stage.manifest(JOB, "savepoint", json!({}))?;
    stage.start_operator(&[]).await?;
    terminal.save(&job, json!({}))?;
    terminal.run("drey status", 0, &["No Flink resource"])?;
    terminal.run("drey check --strict -f job.yaml", 0, &["0 errors"])?;
    terminal.run("drey render -f job.yaml | kubectl create --dry-run=server -f -", 0, &["service/counter-rest"])?;
    terminal.run("drey plan -f job.yaml", 0, &["it is created"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    terminal.run("drey why counter", 1, &["is on its way"])?;
    stage.next_run(0, Nothing).await?;
    terminal.await_answer(stage, "drey why counter", 0, &["is fine", "The last checkpoint is"]).await?;
    terminal.run("kubectl flink status", 0, &["counter application Running"])?;
    terminal.run("drey status -A -o json", 0, &[r#""restarts": 0"#, r#""lastCheckpoint": "2"#])?;
    terminal.run("drey status -l team=none", 0, &["No Flink resource"])?;
    terminal.run("drey why nobody", 2, &["has no Flink resource nobody"])?;
    terminal.run("drey plan -f - < job.yaml", 0, &["nothing restarts"])?;

    let edit = json!({"job": {"allowNonRestoredState": false}, "taskManager": {"resource": {"memory": "1200m"}}});
    terminal.save(&job, json!({"job": {"parallelism": 2, "upgradeMode": "stateless"}}))?;
    terminal.run("drey plan -f job.yaml", 3, &["STATE IS DROPPED", "job.parallelism: 1 -> 2"])?;
    terminal.save(&job, json!({"flinkConfiguration": {"kubernetes.secrets": "absent:/tls"}}))?;
    terminal.run("drey plan -f job.yaml", 1, &["Secret absent does not exist"])?;
    terminal.save(&job, json!({"mode": "standalone"}))?;
    terminal.run("drey plan -f job.yaml", 1, &["error: spec.mode: a cluster cannot switch"])?;
    terminal.save(&job, edit)?;
    terminal.run(
        "drey plan -f job.yaml",
        0,
        &["the job restarts", "with a savepoint in", "Restores that savepoint"],
    )?;
    terminal.log_in(&reader(stage)?)?;
    terminal.run("drey plan -f job.yaml", 0, &["Restores that savepoint", "stored status"])?;
    terminal.run("drey status", 0, &["Running", "Some figures are missing"])?;
    terminal.run("drey why counter", 0, &["is fine", "stored status"])?;
    terminal.run("drey suspend counter", 2, &["cannot patch"])?;
    terminal.log_in(&std::fs::read_to_string(stage.cluster.kubeconfig())?)?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    terminal.run("timeout 20 drey status -w", 124, &["Starting"])?;
    stage.next_run(1, Everything).await?;

    terminal.run("drey suspend counter", 0, &["Keeps that savepoint", "The job's state is at"])?;
    let suspended_at = stage.trace(JOB)?.runs[1].last_count;
    terminal.run("drey plan -f job.yaml", 0, &["the job stays suspended"])?;
    terminal.run("drey savepoint counter", 2, &["is not running"])?;
    terminal.run("drey snapshots counter", 0, &["An upgrade would restore file:/data/savepoints/"])?;
    terminal.run("drey resume counter", 0, &["the job resumes", "Running."])?;
    stage.next_run(2, Everything).await?;

    let path = terminal.run("drey savepoint counter 2>/dev/null", 0, &["file:/data/savepoints/"])?;
    let files = stage.volume().join(path.trim().trim_start_matches("file:/data/"));
    ensure!(files.join("_metadata").exists(), "no savepoint is at {path}");
    // Flink caches its history of checkpoints for a few seconds.
    let listed = ["checkpoint", path.trim(), "would take a new savepoint"];
    terminal.await_answer(stage, "drey snapshots counter", 0, &listed).await?;
    terminal.run("drey restore counter", 2, &[path.trim(), "--from"])?;
    terminal.run(&format!("drey restore counter --from {}", path.trim()), 3, &["Nothing was changed"])?;
    terminal.converse("drey restore counter", "2\nyes\n", 0, &["STATE IS DROPPED", "Running."])?;
    stage.next_run(3, Count(suspended_at)).await?;

    let in_status = json!({"kubernetes.operator.snapshot.resource.enabled": false});
    stage.edit(JOB, json!({"job": {"upgradeMode": "last-state"}, "flinkConfiguration": in_status})).await?;
    terminal.run("drey savepoint counter", 0, &["file:/data/savepoints/"])?;
    terminal.run("drey restart counter", 0, &["Restores the newest snapshot", "Running."])?;
    stage.next_run(4, LastCheckpoint).await?;
    terminal.finish()
}

pub(super) async fn commands_on_a_warm_upgrade(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let job = stage.manifest(JOB, "savepoint", warm(json!({})))?;
    stage.start_operator(&[]).await?;
    terminal.save(&job, json!({}))?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run(0, Nothing).await?;

    terminal.save(&job, json!({"flinkConfiguration": {"kubernetes.hostnetwork.enabled": "true"}}))?;
    terminal.run("drey plan -f job.yaml", 0, &["goes on cold, because the pods use ports of their node"])?;
    terminal.save(&job, json!({"job": {"args": [format!("/data/{JOB}.trace"), "renamed"]}}))?;
    terminal.run("drey plan -f job.yaml", 0, &["Warm the new pods boot", "Restores that savepoint"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    terminal.await_answer(stage, "drey why counter", 1, &["No operator of the new job takes the state"]).await?;

    terminal.save(&job, json!({"restartNonce": 1}))?;
    terminal.run("drey plan -f job.yaml", 0, &["Warm the new pods boot", "Restores that savepoint"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run(1, Everything).await?;
    stage.check_it_started_warm(JOB).await?;
    terminal.finish()
}

pub(super) async fn commands_on_broken_jobs(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let missing_jar = json!({"job": {"jarURI": "local:///opt/flink/usrlib/absent.jar"}});
    for (name, changes) in [
        ("bad-image", json!({"image": "localhost/absent:1"})),
        ("too-big", json!({"jobManager": {"resource": {"memory": "900g"}}})),
        ("no-secret", json!({"flinkConfiguration": {"kubernetes.secrets": "absent:/tls"}})),
        ("invalid", json!({"taskManager": {"resource": {"memory": "100m"}}})),
        ("no-jar", missing_jar),
    ] {
        stage.cluster.apply(&stage.manifest(name, "savepoint", changes)?)?;
    }
    terminal.run("drey why bad-image", 1, &["No operator has taken up"])?;
    stage.start_operator(&[]).await?;
    terminal.await_answer(stage, "drey why invalid", 1, &["is stuck", "spec.taskManager.resource.memory"]).await?;
    terminal.await_answer(stage, "drey why bad-image", 1, &["localhost/absent:1", "Correct the image"]).await?;
    terminal.await_answer(stage, "drey why too-big", 1, &["Insufficient memory", "add a node"]).await?;
    terminal.await_answer(stage, "drey why no-secret", 1, &["FailedMount", "Create what is missing"]).await?;
    terminal
        .await_answer(
            stage,
            "drey why no-jar",
            1,
            &["is in trouble", "Crash: flink-main-container exited", "JAR file does not exist"],
        )
        .await?;
    terminal.run("drey status", 0, &["The JobManager cannot start", "drey why"])?;
    terminal.run("drey restart bad-image --timeout 5s", 1, &["It is not done after 5s"])?;
    terminal.run("drey restart invalid", 1, &["the edit is not carried out"])?;
    stage.cluster.kubectl(&["delete", "flinkdeployments", "--all", "--timeout=2m"])?;

    let mut failing = without_ha();
    merge(&mut failing, json!({"job": {"args": ["fail"]}}));
    stage.cluster.apply(&stage.manifest("throws", "stateless", failing)?)?;
    let options =
        json!({"state.savepoints.dir": "file:///proc/none", "kubernetes.operator.job.savepoint-on-deletion": true});
    stage.cluster.apply(&stage.manifest(JOB, "savepoint", json!({ "flinkConfiguration": options }))?)?;
    stage.next_run(0, Nothing).await?;
    terminal.await_answer(stage, "drey why throws", 1, &["IllegalStateException: asked to fail", "restarts:"]).await?;
    terminal.run("drey status", 0, &["asked to fail", "drey why throws"])?;
    stage.cluster.delete(DEPLOYMENT, "throws").await?;

    terminal.run("drey savepoint counter", 1, &["The savepoint failed"])?;
    terminal.run("drey restart counter --timeout 8s", 1, &["The savepoint failed"])?;
    terminal.run("drey why counter", 1, &["The savepoint failed", "can write to the savepoint directory"])?;
    stage.cluster.delete(DEPLOYMENT, JOB).await?;
    stage.with_error(JOB, "The deletion waits").await?;
    let answer = terminal.run("drey why counter", 1, &["The deletion waits for a savepoint", "kubectl"])?;
    let advice = answer.lines().find(|line| line.contains(" patch ")).context("`why` gave no command")?;
    terminal.run(advice.trim(), 0, &["patched"])?;
    stage.gone(DEPLOYMENT, JOB).await?;
    terminal.finish()
}

pub(super) async fn commands_on_a_session_job(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let _jars = stage.deploy_session(without_ha()).await?;
    terminal.run("drey status", 0, &["counter session job Running", "session session Ready"])?;
    terminal.run("drey restart session --dry-run", 0, &["with every job on it"])?;
    let under_its_jobs = json!({"restartNonce": 1, "flinkConfiguration": {"drey.session.stop-jobs": false}});
    terminal.save(&stage.cluster.get(DEPLOYMENT, "session").await?, under_its_jobs)?;
    terminal.run("drey plan -f job.yaml", 3, &["with every job on it", "STATE IS DROPPED"])?;
    terminal.run("drey suspend session", 2, &["has no job of its own"])?;
    terminal.run("drey suspend counter", 0, &["Keeps that savepoint", "Suspended."])?;
    terminal.run("drey resume sessionjob/counter", 0, &["Running."])?;
    stage.next_run_of(JOB, 1, Everything).await?;

    terminal.save(
        &stage.cluster.get(SESSION_JOB, JOB).await?,
        json!({"job": {"upgradeMode": "last-state", "parallelism": 2}}),
    )?;
    terminal.run("drey plan -f job.yaml", 0, &["by a cancel", "Restores the newest snapshot"])?;
    terminal.run("drey savepoint counter", 0, &["file:/data/savepoints/"])?;
    terminal.run("drey history counter", 0, &["1 ", "Creation", "Resume drey-cli"])?;
    terminal.run("drey suspend --on-session session --dry-run", 0, &["counter: the job is suspended"])?;
    terminal.run("drey clone counter moved --to-session other", 0, &["deploymentName: other", "savepoint-"])?;
    stage.cluster.delete(DEPLOYMENT, "session").await?;
    terminal.await_answer(stage, "drey why session", 1, &["waits for the FlinkSessionJobs counter"]).await?;
    terminal.finish()
}

pub(super) async fn commands_on_a_blue_green_deployment(stage: &mut Stage) -> Result<()> {
    let mut terminal = Terminal::new(stage)?;
    let mut pair = stage.manifest(JOB, "savepoint", json!({}))?;
    pair["kind"] = BLUE_GREEN.as_str().into();
    pair["spec"] = json!({"template": {"spec": pair["spec"]}});
    stage.start_operator(&[]).await?;
    terminal.save(&pair, json!({}))?;
    terminal.run("drey plan -f job.yaml", 0, &["it is created"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    stage.next_run_of(JOB, 0, Nothing).await?;
    terminal.await_answer(stage, "drey why counter", 0, &["is fine"]).await?;
    terminal.run("drey savepoint counter", 0, &["file:/data/savepoints/"])?;
    terminal.run("drey restart counter-blue", 2, &["is a side of"])?;

    terminal.save(&pair, json!({"template": {"spec": {"image": "localhost/absent:1"}}}))?;
    terminal.run("drey plan -f job.yaml", 0, &["the other side starts", "a new savepoint"])?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    terminal.await_answer(stage, "drey why counter", 1, &["counter-green", "Correct the image"]).await?;
    terminal.run("drey status", 0, &["counter blue/green TransitioningToGreen"])?;
    terminal.save(&pair, json!({}))?;
    terminal.run("kubectl apply -f job.yaml", 0, &[])?;
    terminal.await_answer(stage, "drey why counter", 0, &["is fine"]).await?;
    terminal.run("drey history counter 1", 0, &["Side counter-blue"])?;
    terminal.run("drey rollback counter --to 1", 0, &["has the spec of run 1 already"])?;
    terminal.run("drey suspend counter", 0, &["Keeps that savepoint", "Suspended."])?;
    terminal.finish()
}
