//! Warm upgrades of `lab/Ballast.java`, with 1 GiB in RocksDB and four TaskManagers, by phase.

use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::audit::Audit;
use super::contender::{Entrant, runs};
use super::downtime::MODES;
use super::table::Readings;
use crate::e2e::Restored::Nothing;
use crate::e2e::warm::warm;
use crate::harness::{DEPLOYMENT, Stage, eventually};
use crate::{lab, shell};

const JOB: &str = "ballast";
const TASK_MANAGERS: usize = 4;
/// The records that fill the state, and a few checkpoints more.
const FULL: u64 = 4096 + 600;

pub(super) async fn measure(stage: &Stage, rounds: usize, readings: &mut Readings) -> Result<()> {
    let _drey = Entrant::Drey.start(stage).await?;
    let options = json!({
        "state.backend.type": "rocksdb",
        "state.backend.incremental": true,
        "kubernetes.operator.savepoint.format.type": "NATIVE",
    });
    let job = json!({"jarURI": "local:///data/counter.jar", "entryClass": "Ballast", "parallelism": TASK_MANAGERS});
    let spec = warm(json!({"restartNonce": 0, "job": job, "flinkConfiguration": options}));
    let manifest = stage.manifest(JOB, "savepoint", spec)?;
    shell::output(lab::script().args(["job", &stage.flink]).arg(stage.volume().join("counter.jar")), "")?;
    stage.cluster.apply(&manifest)?;
    stage.next_run_of(JOB, 0, Nothing).await?;
    let is_full = async || Ok(stage.trace(JOB)?.runs.pop().filter(|run| run.last_count > FULL));
    eventually("the state is full", stage.patience, is_full).await?;

    for (nonce, (mode, expected)) in (1..).zip(MODES.into_iter().cycle().take(MODES.len() * rounds)) {
        let (audit, edited_at) = (Audit::from_now()?, SystemTime::UNIX_EPOCH.elapsed()?);
        stage.edit(JOB, json!({"restartNonce": nonce, "job": {"upgradeMode": mode}})).await?;
        let earlier_runs = usize::try_from(nonce)?;
        let trace = stage.next_run_of(JOB, earlier_runs, expected).await?;
        stage.until(DEPLOYMENT, JOB, "runs", |job| runs(job, nonce)).await?;
        stage.check_it_started_warm(JOB).await?;

        let [.., old, new] = &trace.runs[..] else { bail!("there is no second run") };
        let restores = std::fs::read_to_string(stage.volume().join(format!("{JOB}.trace.restored")))?;
        let restores = restores.lines().map(str::parse).collect::<Result<Vec<u64>, _>>()?;
        ensure!(restores.len() == TASK_MANAGERS * earlier_runs, "a subtask has not restored its state once");
        let [stopped_at, deployed_at, restored_at] =
            [old.last_millis, new.first_millis, restores.into_iter().fold(new.first_millis, u64::max)]
                .map(Duration::from_millis);
        let opened_at = audit.opening_of_gate().context("no gate was opened")?;
        for (phase, from, to) in [
            ("from the edit until the old job stops", edited_at, stopped_at),
            ("downtime", stopped_at, restored_at),
            ("of that, until the gate opens", stopped_at, opened_at),
            ("of that, until the first task runs", opened_at, deployed_at),
            ("of that, until RocksDB is restored", deployed_at, restored_at),
        ] {
            readings.add(&format!("1 GiB, {mode}: {phase}, s"), to.saturating_sub(from).as_secs_f64());
        }
    }
    Ok(())
}
