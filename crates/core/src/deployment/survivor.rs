//! Finds the cluster of a FlinkDeployment whose status has lost its record.

use drey_api::options;
use drey_api::spec::{DeploymentSpec, DesiredState, Mode};

use crate::Freshness;
use crate::facts::{Activity, Owner};
use crate::ledger::{Ledger, Phase};
use crate::lost_status::Survivor;
use crate::pass::{Flow, Pass};

pub(super) fn find(
    pass: &Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    desired: Option<&DeploymentSpec>,
) -> Flow<Option<Survivor>> {
    let (is_new, is_told_to_rebuild) = (ledger.phase() == Phase::New, pass.options.get(&options::REBUILD_STATUS));
    if !is_new && !is_told_to_rebuild {
        return Ok(None);
    }
    let would_start =
        desired.is_some_and(|spec| spec.job.as_ref().is_none_or(|job| job.state == DesiredState::Running));
    let freshness = if would_start || pass.metadata.is_deleting() { Freshness::Fresh } else { Freshness::Cached };
    let cluster = pass.cluster(&pass.metadata.name, desired.map_or(Mode::Native, DeploymentSpec::mode), freshness)?;
    // A Deployment that is still paused has run nothing.
    let Some(deployment) = cluster.job_manager.as_ref().filter(|it| it.activity != Activity::Staged) else {
        return Ok(None);
    };
    let is_ours = match &deployment.owner {
        Owner::Resource(uid) => is_new && *uid == pass.metadata.uid,
        // A restore from a backup removes owner references, and so does `job.savepoint-on-deletion`.
        Owner::Nobody => is_told_to_rebuild,
        Owner::Stranger => false,
    };
    // After a rollback, a cluster that was made from this generation runs an older spec.
    let runs_the_current_spec = deployment.activity == Activity::Active
        && deployment.made_from == Some(pass.metadata.generation)
        && !pass.options.get(&options::ROLLBACK);
    Ok(is_ours.then_some(Survivor { job: ledger.job().job_id, runs_the_current_spec }))
}
