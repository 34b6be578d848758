//! From `Starting` to `Running` with pods that are held. This is where Drey decides that the gate may open.

use drey_api::record::{Launched, OldPods, Start, WarmStart};
use drey_api::spec::DeploymentSpec;
use drey_flink::Role;
use drey_flink::cluster::warm::gate::Phase;

use super::{adopting, announce_cold, job_id, live_job_manager, open_gate, restate};
use crate::deployment::workload::{Order, Workload};
use crate::facts::{Activity as DeploymentState, Cluster, Halt, HeldPod};
use crate::ledger::{Ledger, Restore, path_of};
use crate::pass::{Flow, Pass};
use crate::progress::{Pace, Progress};
use crate::{Change, Component, Effect, Event, Freshness, Reason};

/// `None` if the held pods cannot be used after all, and the launch goes on cold.
pub(crate) fn start(
    workload: &mut Workload<'_>,
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<DeploymentSpec>,
    (warm, restore): (&WarmStart, &Restore),
) -> Flow<Option<Progress>> {
    let cluster = workload.read(pass, Freshness::Fresh)?;
    let gate = pass.gate(warm.launch)?.filter(|gate| gate.phase == Phase::Ready);
    let job_manager = live_job_manager(cluster, warm.launch).filter(|it| it.pod.started_at.is_some());
    let has_same_state = matches!(restore, Restore::Direct(state) if path_of(state) == warm.restore);
    let Some((gate, job_manager)) = gate.zip(job_manager).filter(|_| has_same_state) else {
        announce_cold(pass, warm.launch, "the new pods are no longer ready");
        ledger.set_warm_start(None);
        return Ok(None);
    };
    let waiting = match warm.awaits {
        OldPods::None => None,
        OldPods::JobManagers if is_halted_and_down(cluster) => None,
        OldPods::JobManagers if cluster.job_manager.is_some() => Some(workload.halt(pass, Halt::MayHaveRun)?),
        OldPods::JobManagers | OldPods::All => {
            detach(pass, job_manager);
            workload.retire(pass, ledger, Order::Together, Some(warm.launch))?
        }
    };
    if waiting.is_some() {
        return Ok(waiting);
    }

    ledger.set_known_checkpoint(None);
    ledger.mark_started(pass.now);
    record(ledger, warm.clone());
    restate(ledger, warm);
    workload.begin_run(pass);
    pass.memory.job.no_task_managers_until = None;
    pass.emit(Event::normal(Component::JobManager, Reason::Submit, "Starting deployment"));
    open_gate(pass, cluster, gate, warm);
    detach(pass, job_manager);
    Ok(Some(adopting(Pace::GoOn).into()))
}

/// Notes that the current run is that of the held pods.
pub(crate) fn record(ledger: &mut Ledger<DeploymentSpec>, warm: WarmStart) {
    ledger.set_job_id(Some(job_id(warm.launch)));
    ledger.set_launched(Launched { deployment: String::new(), defaults: warm.defaults.clone(), start: Start::Warm });
    ledger.set_warm_start(Some(warm));
}

fn is_halted_and_down(cluster: &Cluster) -> bool {
    let activity = cluster.job_manager.as_ref().map(|deployment| deployment.activity);
    matches!(activity, Some(DeploymentState::Halted { settled: true, .. })) && !cluster.has_pod_of(Role::JobManager)
}

/// The held JobManager would otherwise go with the old Deployment. An effect that fails holds back those after it.
pub(super) fn detach(pass: &mut Pass<'_>, job_manager: &HeldPod) {
    if job_manager.has_owner {
        pass.perform(Effect::Patch { target: job_manager.target(), change: Change::Detach(pass.metadata.uid.clone()) });
    }
}
