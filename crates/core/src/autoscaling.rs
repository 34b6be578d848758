//! The autoscaler's part in the reconcile of a job. The autoscaler runs in the background, and gives only
//! overrides. Those are laid over the spec, and the job lifecycle takes them like any other edit.

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, FlinkSpec, SessionJobSpec};
use drey_api::status::JobState;
use drey_api::{Digest, options};
use drey_autoscaler::{Changes, MemoryOverrides, Overrides};
use drey_flink::keys;
use drey_flink::rest::Endpoint;

use crate::ledger::{Ending, Ledger, Lifecycle};
use crate::observation::Memo;
use crate::pass::{Need, Pass, Receipt};
use crate::{Assignment, Effect};

pub(crate) trait Scalable: FlinkSpec {
    fn take_memory(&mut self, memory: &MemoryOverrides, config: &mut Config);
}

impl Scalable for DeploymentSpec {
    fn take_memory(&mut self, memory: &MemoryOverrides, config: &mut Config) {
        memory.apply(config);
        if let Some(task_manager) = &mut self.task_manager {
            memory.resize(task_manager);
        }
    }
}

/// A session job does not own its TaskManagers, so their memory is not tuned.
impl Scalable for SessionJobSpec {
    fn take_memory(&mut self, _: &MemoryOverrides, _: &mut Config) {}
}

/// `desired` with the autoscaler's overrides, if it has any. `config_of` gives a spec's settings.
pub(crate) fn scaled<Spec: Scalable>(
    pass: &mut Pass<'_>,
    ledger: &mut Ledger<Spec>,
    desired: Option<&Spec>,
    config_of: impl Fn(&Pass<'_>, &Spec) -> Config,
) -> Result<Option<Spec>, Need> {
    let Some((desired, recorded)) = desired.filter(|spec| spec.job().is_some()).zip(ledger.recorded()) else {
        return Ok(None);
    };
    let deployed = pass.observation.once(Memo::RecordedConfig, || config_of(pass, recorded));
    if !pass.options.get(&options::AUTOSCALER) {
        if pass.memory.autoscaler.deployed_overrides.is_some() || deployed.get(&options::AUTOSCALER) {
            reset(pass, &"off");
        }
        return Ok(None);
    }
    let running_with = Overrides::deployed(&deployed, &pass.options);
    let nonce = |spec: &Spec| spec.job()?.autoscaler_reset_nonce;
    if let Some(new) = nonce(desired).filter(|new| Some(*new) != nonce(recorded))
        && reset(pass, &new) == Receipt::Done
    {
        ledger.amend_spec(|spec| set_reset_nonce(spec, Some(new)));
    }
    // If the autoscaler's state is lost, or not read yet, the overrides stay as they are.
    let changes = match pass.overrides()? {
        Some(decided) if may_have_finished(pass, ledger) => {
            applied_part(decided, &running_with).changes(&pass.options, &deployed)
        }
        decided => decided.unwrap_or(&running_with).changes(&pass.options, &deployed),
    };
    pass.memory.autoscaler.deployed_overrides = Some(Box::new(running_with));

    let mut spec = with_changes(desired, changes);
    // An edit must not record the nonce before the reset is done.
    let consumed = ledger.recorded().and_then(nonce);
    set_reset_nonce(&mut spec, consumed);
    Ok(Some(spec))
}

/// Whether the job has finished, or has ended unasked and Drey has yet to record how. New overrides would run it again.
pub(crate) fn may_have_finished(pass: &Pass<'_>, ledger: &Ledger<impl FlinkSpec>) -> bool {
    match ledger.lifecycle() {
        Lifecycle::Ended { ending, .. } => ending == Ending::Finished,
        Lifecycle::Running { .. } => pass.memory.run.end_seen.is_some(),
        _ => false,
    }
}

/// The autoscaler's overrides as the job has them. Any other parallelism in `running_with` is the user's own, from
/// before an edit.
fn applied_part(decided: &Overrides, running_with: &Overrides) -> Overrides {
    let mut applied = running_with.clone();
    applied.parallelism.retain(|vertex, _| decided.parallelism.contains_key(vertex));
    applied
}

/// `desired` with the overrides that the `deployed` settings have. It differs from the deployed spec only by an edit.
pub(crate) fn as_deployed<Spec: Scalable>(desired: &Spec, wants: &Config, deployed: &Config) -> Spec {
    with_changes(desired, Overrides::deployed(deployed, wants).changes(wants, deployed))
}

fn with_changes<Spec: Scalable>(desired: &Spec, changes: Changes) -> Spec {
    let (mut spec, mut config) = (desired.clone(), desired.flink_configuration().flatten());
    if let Some(overrides) = changes.parallelism {
        config.put(&keys::PARALLELISM_OVERRIDES, overrides);
    }
    spec.take_memory(&changes.memory, &mut config);
    if config != desired.flink_configuration().flatten() {
        *spec.flink_configuration_mut() = (&config).into();
    }
    spec
}

fn set_reset_nonce(spec: &mut impl FlinkSpec, nonce: Option<i64>) {
    if let Some(job) = spec.job_mut() {
        job.autoscaler_reset_nonce = nonce;
    }
}

fn reset(pass: &mut Pass<'_>, occasion: &dyn std::fmt::Display) -> Receipt {
    let receipt =
        pass.attempt(Digest::derive(&[&"reset", occasion, &pass.metadata.generation]), || Effect::ResetAutoscaler);
    if receipt == Receipt::Done {
        pass.memory.autoscaler.deployed_overrides = None;
    }
    receipt
}

/// Starts a turn if one is due. `settings` gives where the job is, and how the user wants it.
pub(crate) fn take_turn<Spec: FlinkSpec>(
    pass: &mut Pass<'_>,
    ledger: &Ledger<Spec>,
    settings: impl FnOnce(&Pass<'_>) -> (Endpoint, Config),
) {
    // After a rollback, a new override would deploy the spec that failed.
    let is_scalable = ledger.lifecycle().has_run() && !ledger.uses_stable_spec() && !pass.metadata.is_deleting();
    let Some(deployed) = pass.memory.autoscaler.deployed_overrides.clone().filter(|_| is_scalable) else { return };
    let pause = pass.options.get(&options::RECONCILE_INTERVAL).0;
    if !pass.options.get(&options::AUTOSCALER)
        || pass.memory.autoscaler.last_turn.is_some_and(|last| !pass.timer_expired(last + pause))
    {
        return;
    }
    pass.memory.autoscaler.last_turn = Some(pass.now);
    pass.wake_at(pass.now + pause);
    let job = ledger.job().job_id.filter(|_| ledger.job().state == Some(JobState::Running));
    let (endpoint, config) = settings(pass);
    pass.perform(Effect::Autoscale(Box::new(Assignment { job, endpoint, config, deployed: *deployed })));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diff::Comparable;

    #[test]
    fn a_finished_job_keeps_the_autoscalers_old_parallelism_and_not_the_users() {
        let overrides = |entries: &[(&str, u32)]| Overrides {
            parallelism: entries.iter().map(|(digit, count)| (digit.repeat(32).parse().unwrap(), *count)).collect(),
            ..Overrides::default()
        };
        let (decided, running_with) = (overrides(&[("a", 8), ("b", 8)]), overrides(&[("a", 4), ("c", 2)]));
        assert_eq!(applied_part(&decided, &running_with), overrides(&[("a", 4)]));
    }

    #[test]
    fn tuned_memory_is_no_edit() {
        let spec = |image: &str, memory: &str, settings: &[(&str, &str)]| -> DeploymentSpec {
            let switches = [(options::AUTOSCALER.key(), "true"), (options::MEMORY_TUNING.key(), "true")];
            let settings: std::collections::BTreeMap<_, _> = switches.iter().chain(settings).copied().collect();
            let spec = json!({"image": image, "flinkConfiguration": settings, "taskManager": {"resource": {"memory": memory}}});
            serde_json::from_value(spec).unwrap()
        };
        let tuned = [
            (keys::TM_PROCESS_MEMORY.key(), "1073741824"),
            (keys::TM_FRAMEWORK_HEAP.key(), "0"),
            (keys::TM_NETWORK_MIN.key(), "64m"),
            (keys::TM_NETWORK_MAX.key(), "64m"),
            (keys::TM_METASPACE.key(), "100m"),
            (keys::TM_MANAGED_FRACTION.key(), "0.1"),
            (keys::TM_OVERHEAD_FRACTION.key(), "0.2"),
        ];
        let deployed = spec("a", "1073741824", &tuned);
        let is_edit = |desired: DeploymentSpec| {
            let (wants, runs) = (desired.flink_configuration.flatten(), deployed.flink_configuration.flatten());
            !deployed.diff(&as_deployed(&desired, &wants, &runs)).is_empty()
        };
        assert!(!is_edit(spec("a", "4g", &[])));
        assert!(is_edit(spec("b", "4g", &[])));
    }
}
