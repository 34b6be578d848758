//! The id and the state of an application's next run, and the HA metadata that goes with them.

use drey_api::record::Recency;
use drey_api::spec::DeploymentSpec;
use drey_api::status::ErrorType;
use drey_api::{Digest, JobId};
use drey_flink::cluster::JobLaunch;
use drey_flink::keys;

use super::config::config_of;
use super::ha::{self, HaStore, JobGraphs};
use crate::Reason;
use crate::ledger::{Ledger, Restore, SavedState, path_of};
use crate::lifecycle::{HaState, locate_checkpoint};
use crate::pass::{Flow, Pass};
use crate::progress::Trouble;

pub(super) enum Prepared {
    Job(JobLaunch),
    Blocked(Trouble),
    /// The HA metadata that the run should restore is gone.
    NoState,
}

/// Call this only once no JobManager is left, since it edits the HA metadata.
pub(super) fn prepare(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    spec: &DeploymentSpec,
    restore: &Restore,
    launch: Digest,
) -> Flow<Prepared> {
    let config = config_of(pass, spec);
    let store = HaStore::read(pass, &config)?;
    let (id, state) = match (restore, ledger.job().job_id) {
        (Restore::Direct(state), _) => {
            (config.get(&keys::JOB_ID).unwrap_or_else(|| JobId::derive(&[&launch])), state.clone())
        }
        (Restore::HaMetadata { otherwise }, Some(id)) => match ha::state_of(pass, &config, Some(id))? {
            HaState::Checkpointed => (id, SavedState::Unlocated),
            HaState::NoCheckpoint if *otherwise != SavedState::Unlocated => (id, otherwise.clone()),
            _ => return Ok(Prepared::NoState),
        },
        (Restore::HaMetadata { .. }, None) => return Ok(Prepared::NoState),
    };
    if let Some(message) = store.retained_for(id) {
        return Ok(Prepared::Blocked(Trouble::new(ErrorType::DeploymentFailed, Reason::RetainedState, message)));
    }

    let restored = if state == SavedState::Unlocated { ha::newest_checkpoint(pass, &config, id)? } else { None };
    // One of the job's own checkpoints shows where the later ones are, and a restored snapshot does not.
    let seen = pass.memory.run.seen_checkpoint.as_deref();
    let own = ledger.known_checkpoint().into_iter().chain(seen).find(|it| ledger.is_own_checkpoint(&it.path));
    let earlier = own.or(ledger.known_checkpoint()).or(seen);
    let located = restored.and_then(|newest| locate_checkpoint(earlier, (id, newest), &config, Recency::AtLaunch));
    ledger.set_known_checkpoint(located);
    pass.memory.job.no_task_managers_until = Some(pass.now);
    if matches!(restore, Restore::Direct(_)) && !ledger.is_first_deployment() {
        store.delete(pass);
    } else {
        store.hand_over(pass, JobGraphs::Drop);
    }
    ledger.set_job_id(Some(id));
    ledger.store_state(&state);
    Ok(Prepared::Job(JobLaunch { id, restore: path_of(&state) }))
}
