//! Boots the held pods, and judges from them whether the old job may be stopped.

use std::time::Duration;

use drey_api::spec::DeploymentSpec;
use drey_api::{Digest, OwnerReference, Time, options};
use drey_flink::cluster::Blueprint;
use drey_flink::cluster::warm::gate::{Phase, StateToFit};
use drey_flink::cluster::warm::{HELPER_FAILED, HeldObjects, replica_set};
use drey_flink::ha::HaMode;
use drey_flink::{Object, Role};

use super::{announce_cold, is_given_up, launch_id, launch_of};
use crate::deployment::config::config_of;
use crate::deployment::{sample, staging};
use crate::facts::{Activity as DeploymentState, Alteration, Cluster, Deployment, Gate, HeldPod, PodProblem};
use crate::ledger::Ledger;
use crate::lifecycle::Preflight;
use crate::observation::Memo;
use crate::pass::{Flow, Interruption, Pass};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Effect, Event, Freshness, Reason};

/// No watch covers the gate.
const POLL: Duration = Duration::from_millis(500);

enum Verdict {
    /// With the scheduler's words, if a pod has no node.
    Booting(Option<String>),
    Ready,
    /// The release would fail, for this cause.
    Refused(String),
    /// The pods say nothing of the release, and cannot be used, for this cause.
    Cold(String),
}

struct Hold<'a> {
    launch: Digest,
    next: &'a DeploymentSpec,
    state: &'a StateToFit,
    cluster: &'a Cluster,
}

/// Why the old job should not be stopped for `next`, or not yet. A job that is down waits for no pod.
pub(crate) fn objection(
    pass: &mut Pass<'_>,
    ledger: &Ledger<DeploymentSpec>,
    (next, state): (&DeploymentSpec, &StateToFit),
    scope: Preflight,
) -> Flow<Option<Progress>> {
    let launch = launch_id(pass, ledger, next);
    if is_given_up(pass, launch) {
        return Ok(None);
    }
    let cluster = pass.cluster(&pass.metadata.name, next.mode(), Freshness::Cached)?;
    let hold = Hold { launch, next, state, cluster };
    let job_manager = cluster.held_of(launch, Role::JobManager).next();
    let verdict = match job_manager {
        Some(job_manager) => hold.follow(pass, job_manager)?,
        None if scope == Preflight::Full => hold.begin(pass)?,
        None => Verdict::Booting(None),
    };
    // The pods that refused a release go with the old cluster.
    let was_refused = pass.memory.spec.refused == Some(pass.metadata.generation);
    if !matches!(verdict, Verdict::Booting(_)) {
        pass.memory.spec.refused = matches!(verdict, Verdict::Refused(_)).then_some(pass.metadata.generation);
    }
    Ok(match verdict {
        Verdict::Ready => None,
        Verdict::Booting(_) if scope == Preflight::FaultsOnly => was_refused.then(|| {
            let message = format!(
                "The new release was refused, so the job first recovers with its old spec. To upgrade all the same, set `{}` to false.",
                options::WARM.key()
            );
            Progress::Troubled(Trouble::upgrade(Reason::ReleaseRefused, message))
        }),
        Verdict::Booting(problem) => {
            pass.poll_at_first(Reason::WarmingUp, POLL);
            let problem = problem.map(|words| format!(" A pod has no node yet: {words}")).unwrap_or_default();
            let message = format!("The new pods boot while the old job runs.{problem}");
            Some(Activity::new(Pace::Watch, Reason::WarmingUp, message).into())
        }
        Verdict::Refused(cause) => Some(refusal(job_manager.map_or("", |it| &it.pod.name), &cause)),
        Verdict::Cold(why) => {
            announce_cold(pass, launch, &why);
            pass.memory.run.goes_cold = Some(Box::new(launch));
            None
        }
    })
}

/// The cause comes last, since a long error is cut short.
fn refusal(pod: &str, cause: &str) -> Progress {
    let message = format!(
        "The running job is left as it is, because the new release would fail. Fix the cause, or undo the edit. To \
         try again, delete the pod {pod}. To upgrade all the same, set `{}` to false. {cause}",
        options::WARM.key()
    );
    Progress::Stalled(Trouble::upgrade(Reason::ReleaseRefused, message))
}

impl Hold<'_> {
    fn objects(&self, pass: &Pass<'_>) -> std::sync::Arc<HeldObjects> {
        let launch = launch_of(pass, self.launch, pass.metadata.generation, None);
        let objects = || Blueprint::new(pass.metadata, self.next, pass.defaults).held_objects(&launch, self.state);
        pass.observation.once(Memo::HeldObjects, objects)
    }

    /// Creates the JobManager's pod. It belongs to the old Deployment, and so goes with any other upgrade.
    fn begin(&self, pass: &mut Pass<'_>) -> Flow<Verdict> {
        let blueprint = || Blueprint::new(pass.metadata, self.next, pass.defaults).reason_to_start_cold();
        if let Some(why) = &*pass.observation.once(Memo::ReasonToStartCold, blueprint) {
            return Ok(Verdict::Cold(why.clone()));
        }
        let Some(old) = self.cluster.job_manager.as_ref().filter(|it| it.activity == DeploymentState::Active) else {
            return Ok(Verdict::Cold("the old cluster is on its way out".into()));
        };
        if has_timed_out(pass, pass.waiting_since(Reason::WarmingUp)) {
            return Ok(Verdict::Cold("the new JobManager's pod has not appeared".into()));
        }
        if let Some(why) = self.obstacle_to_adoption(pass, old)? {
            return Ok(Verdict::Cold(why));
        }
        let owner = OwnerReference { controller: false, block_owner_deletion: false, ..old.as_owner() };
        let verdict = create(pass, vec![Effect::Create(self.objects(pass).job_manager.clone().owned_by(&owner))]);
        if matches!(verdict, Verdict::Booting(_)) {
            let event =
                || Event::normal(Component::JobManager, Reason::WarmingUp, "Booting the new pods beside the old job.");
            pass.emit_once(&self.launch, event);
        }
        Ok(verdict)
    }

    /// Once the gate is open there is no way back, so what the adoption needs is tried out now.
    fn obstacle_to_adoption(&self, pass: &Pass<'_>, old: &Deployment) -> Flow<Option<String>> {
        let objects = pass.observation.once(Memo::NextObjects, || sample::objects(pass, self.next));
        let has_ha = HaMode::of(&config_of(pass, self.next)).is_on();
        for (role, deployment) in &objects.deployments {
            let staged = staging::staged(deployment.clone(), Digest::derive(&[])).with_free_name();
            let alterations = match dry_run(pass, staged, "Deployment")? {
                Ok(alterations) => alterations,
                Err(obstacle) => return Ok(Some(obstacle)),
            };
            if let Some(harm) = alterations.iter().find(|it| staging::is_harmful(it, *role, has_ha)) {
                return Ok(Some(staging::describe(harm, *role)));
            }
            let replica_set = replica_set(&deployment.body, &old.as_owner(), self.launch, *role);
            if let Err(obstacle) = dry_run(pass, replica_set, "ReplicaSet")? {
                return Ok(Some(obstacle));
            }
        }
        Ok(None)
    }

    fn follow(&self, pass: &mut Pass<'_>, job_manager: &HeldPod) -> Flow<Verdict> {
        let gate = pass.gate(self.launch)?;
        let own_gate = gate.filter(|gate| gate.owner.as_ref() == Some(&job_manager.uid));
        let verdict = match (gate, own_gate) {
            (Some(Gate { phase: Phase::Open(..), .. }), _) => Verdict::Cold("these pods have run a job before".into()),
            // Somebody has deleted the pod, and the garbage collector has yet to take what it owned.
            _ if job_manager.pod.terminating => Verdict::Booting(None),
            (Some(_), None) => Verdict::Booting(None),
            (None, _) => create(
                pass,
                vec![Effect::Create(self.objects(pass).gate.clone().owned_by(&job_manager.target().as_owner()))],
            ),
            (_, Some(gate)) => self.judge(pass, job_manager, gate),
        };
        let Verdict::Booting(problem) = &verdict else { return Ok(verdict) };
        if !has_timed_out(pass, job_manager.pod.created) {
            return Ok(verdict);
        }
        // The pod would be just as unready in a cold upgrade.
        if let Some(problem) = job_manager.pod.problem.as_ref().filter(|it| it.reason == PodProblem::NOT_READY) {
            return Ok(Verdict::Refused(problem.message.clone()));
        }
        let problem = problem.as_ref().map(|words| format!(" ({})", words.trim_end_matches('.'))).unwrap_or_default();
        Ok(Verdict::Cold(format!("the new pods were not ready within `{}`{problem}", options::WARM_TIMEOUT.key())))
    }

    fn judge(&self, pass: &mut Pass<'_>, job_manager: &HeldPod, gate: &Gate) -> Verdict {
        let is_ready = gate.phase == Phase::Ready;
        let task_managers = || self.cluster.held_of(self.launch, Role::TaskManager).filter(|it| !it.pod.terminating);
        let pods = || [job_manager].into_iter().chain(task_managers());
        if let Phase::Refused(cause) = &gate.phase {
            return Verdict::Refused(cause.clone());
        }
        if let Some(verdict) = pods().find_map(|pod| fault_of(pod, is_ready)) {
            return verdict;
        }
        let (objects, owner) = (self.objects(pass), gate.target().as_owner());
        let is_missing = |pod: &&Object| self.cluster.held.iter().all(|it| it.pod.name != pod.name());
        let missing: Vec<_> = objects.task_managers.iter().filter(is_missing).collect();
        if !missing.is_empty() {
            // The files come first, so a TaskManager's pod shows that they were written.
            let files = objects.dependents.iter().map(|it| Effect::Apply(it.clone().owned_by(&owner)));
            return create(
                pass,
                files.chain(missing.into_iter().map(|it| Effect::Create(it.clone().owned_by(&owner)))).collect(),
            );
        }
        if is_ready && job_manager.pod.ready {
            return Verdict::Ready;
        }
        let unscheduled = pods().filter_map(|it| it.pod.problem.as_deref()).find(|it| it.reason == "Unschedulable");
        Verdict::Booting(unscheduled.map(|problem| problem.message.clone()))
    }
}

/// What admission would alter in `object`, or why that is not known.
fn dry_run<'a>(pass: &Pass<'a>, object: Object, kind: &str) -> Flow<Result<&'a [Alteration], String>> {
    let failure = |why: &str| format!("the dry run of a {kind} has failed: {why}");
    match pass.dry_run(object.into()) {
        Err(Interruption::Unknown(why)) => Ok(Err(failure(&why))),
        admission => Ok(admission?.outcome().map_err(failure)),
    }
}

fn has_timed_out(pass: &mut Pass<'_>, since: Time) -> bool {
    pass.timer_expired(since + pass.options.get(&options::WARM_TIMEOUT))
}

/// A quota or a policy that refuses a held object need not refuse the cold launch.
fn create(pass: &mut Pass<'_>, effects: Vec<Effect>) -> Verdict {
    for effect in &effects {
        match pass.last_error(effect) {
            Some(error) if matches!(error, ActionError::Refused(_)) || pass.keeps_failing(effect) => {
                return Verdict::Cold(format!("Drey could not {effect}: {}", error.to_string().trim_end_matches('.')));
            }
            _ => {}
        }
    }
    for effect in effects {
        pass.perform(effect);
    }
    Verdict::Booting(None)
}

/// A container that has exited counts until the JobManager is ready, so that a crash loop reads the same throughout.
fn fault_of(held: &HeldPod, is_ready: bool) -> Option<Verdict> {
    let (role, name) = (held.pod.role.title(), &held.pod.name);
    let problem = held.pod.problem.as_deref().filter(|it| !it.is_ordinary_wait());
    let exit = held.exit.as_deref().filter(|_| !is_ready || held.pod.started_at.is_none());
    Some(match (exit, problem) {
        _ if held.is_evicted => Verdict::Cold(format!("the pod {name} was evicted")),
        (Some(exit), _) if exit.code == HELPER_FAILED => {
            Verdict::Cold(format!("Drey's helper has failed in the pod {name}: {}", exit.message))
        }
        // A liveness probe kills a TaskManager that has waited long for its JobManager.
        (Some(exit), _) if held.pod.role == Role::TaskManager && exit.is_by_signal() => {
            Verdict::Cold(format!("the container of the pod {name} was killed"))
        }
        (Some(exit), _) => Verdict::Refused(format!(
            "Its {role} has exited with code {} ({}); see the log of {name}.",
            exit.code, exit.reason
        )),
        (None, Some(problem)) => {
            Verdict::Refused(format!("Its {role} cannot start: {}: {}", problem.reason, problem.message))
        }
        (None, None) => return None,
    })
}
