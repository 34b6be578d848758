//! Corrects the reason of a halt that its JobManager has overtaken.
//!
//! A halt may say that the job has not run. But its JobManager can get further just then, and runs on if its
//! node is lost. So Drey watches that pod until it has gone.

use std::time::Duration;

use drey_api::Digest;
use drey_api::spec::DeploymentSpec;
use drey_flink::Role;
use drey_flink::ha::HaMode;

use crate::deployment::config::config_at_launch;
use crate::deployment::ha;
use crate::facts::{Cluster, Deployment, Halt};
use crate::ledger::Ledger;
use crate::lifecycle::HaState;
use crate::pass::{Flow, Pass};
use crate::{Change, Effect, Reason, Target};

/// A JobManager that goes sooner after its start has had no time for a checkpoint.
const HARMLESS: Duration = Duration::from_secs(3);

/// The reason that holds now.
pub(super) fn recheck(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    (deployment, cluster): (&Deployment, &Cluster),
    reason: Halt,
) -> Flow<Halt> {
    let mut pods = cluster.pods_of(Role::JobManager);
    let is_overtaken = match reason {
        // The halt makes sidecars unready, and a pod in a crash loop then looks as if it might have served.
        Halt::NeverStarted => {
            pods.any(|pod| pod.may_have_served && pod.restarts == 0)
                && pass.timer_expired(pass.waiting_since(Reason::Terminating) + HARMLESS)
        }
        Halt::BeforeItsJob => pods.next().is_some() && shows_its_job(pass, ledger, cluster)?,
        Halt::MayHaveRun => false,
    };
    if !is_overtaken {
        return Ok(reason);
    }
    pass.attempt(Digest::derive(&[&"served", &deployment.uid]), || Effect::Patch {
        target: Target::deployment(deployment),
        change: Change::Halt(Halt::MayHaveRun),
    });
    Ok(Halt::MayHaveRun)
}

/// Without HA, Drey says that a job has not run only of a cluster that has had no TaskManager.
fn shows_its_job(pass: &mut Pass<'_>, ledger: &Ledger<DeploymentSpec>, cluster: &Cluster) -> Flow<bool> {
    let config = ledger.deployed().map(|spec| config_at_launch(pass, ledger, &spec)).unwrap_or_default();
    if !HaMode::of(&config).is_on() {
        return Ok(cluster.pods_of(Role::TaskManager).next().is_some());
    }
    // No watch covers the HA metadata.
    pass.poll_soon();
    Ok(ha::state_of(pass, &config, ledger.job().job_id)? > HaState::Absent)
}
