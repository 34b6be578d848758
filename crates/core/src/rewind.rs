//! The report on a job that Flink has run again from an older state.

use drey_api::config::Config;
use drey_api::spec::FlinkSpec;
use drey_flink::keys;

use crate::ledger::Ledger;

/// What has happened to a job whose JobManager has restarted without HA, and where the state is that it passed over.
pub(crate) fn in_words(config: &Config, ledger: &Ledger<impl FlinkSpec>) -> String {
    let origin = ledger.starting_path().unwrap_or("the state that it was deployed with".into());
    let passed_over = config.get(&keys::CHECKPOINT_DIR).zip(ledger.job().job_id).map(|(directory, job)| {
        let directory = directory.trim_end_matches('/');
        format!(" Any checkpoint that it has passed over is among {directory}/{job}/chk-*, until Flink overwrites it.")
    });
    format!(
        "The JobManager restarted without high availability, so Flink ran the job again from {origin}, and repeats its \
         output.{} Set `high-availability.type` to prevent this. The next edit of the spec clears this report.",
        passed_over.unwrap_or_default()
    )
}
