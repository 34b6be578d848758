//! The real binary, a real kubelet and real Flink. State is judged by the count that the job itself
//! restores, and never by Drey's status.

pub(crate) mod autoscaler;
mod bad_releases;
mod blue_green;
mod cli;
mod endings;
mod modes;
mod sessions;
mod snapshots;
mod surroundings;
mod upgrades;
pub(crate) mod versions;

use std::os::unix::fs::PermissionsExt;

use anyhow::{Result, ensure};
use drey_flink::ObjectKind;
use serde_json::{Value, json};

use crate::harness::{DEPLOYMENT, Scenario, Stage, Trace, counter_job, eventually, merge, scenarios, without_ha};

pub(crate) const IN_CI: [&str; 2] = ["each_upgrade_mode", "deletion_leaves_nothing"];
const JOB: &str = "counter";

pub(crate) fn scenarios(releases: &[String]) -> Vec<Scenario> {
    let for_release = |release: &String| {
        let mut all = scenarios![
            release;
            upgrades::each_upgrade_mode,
            upgrades::suspend_and_resume_in_each_mode,
            upgrades::last_state_without_ha,
            upgrades::killed_and_deleted_job_manager,
            upgrades::operator_killed_in_mid_upgrade,
            upgrades::initial_savepoint_and_redeploy,
            upgrades::bad_image_keeps_the_state,
            upgrades::new_image_is_pulled_first,
            upgrades::task_managers_start_early,
            upgrades::rollback_keeps_the_state,
            upgrades::failing_savepoint_leaves_the_job_running,
            upgrades::arguments_arrive_unchanged,
            bad_releases::unmapped_state_is_undone_or_dropped,
            bad_releases::unmapped_state_in_a_last_state_upgrade,
            bad_releases::unmapped_state_fails_unseen_and_is_rolled_back,
            bad_releases::unmapped_state_fails_unseen_without_ha,
            bad_releases::unmapped_state_of_a_session_job,
            bad_releases::job_behind_an_unready_sidecar_is_not_started_empty,
            endings::deletion_leaves_nothing_behind,
            endings::deletion_with_a_savepoint,
            endings::suspension_without_ha_leaves_nothing_that_could_rerun,
            endings::stateless_job_survives_the_loss_of_its_ha_metadata,
            endings::finished_job_stays_finished_and_takes_edits,
            endings::failed_restore_names_its_cause,
            endings::failed_job_is_restored_from_its_last_checkpoint,
            snapshots::savepoints_checkpoints_and_disposal,
            sessions::session_job_in_each_mode,
            sessions::session_cluster_edits_keep_the_state,
            sessions::session_cluster_forgets_its_job,
            modes::standalone_application,
            modes::reactive_scaling,
            modes::rescaling_in_place,
            autoscaler::autoscaler_follows_the_load,
            autoscaler::session_job_under_either_autoscaler,
            autoscaler::autoscaler_tunes_memory,
            surroundings::ingress_and_mounts,
            surroundings::mutual_tls,
            surroundings::zookeeper,
            blue_green::blue_to_green_to_blue,
            blue_green::blue_green_abort,
            cli::commands_on_a_healthy_job,
            cli::commands_on_broken_jobs,
            cli::commands_on_a_session_job,
            cli::commands_on_a_blue_green_deployment,
        ];
        if release.as_str() >= "2.3" {
            all.extend(scenarios![
                release;
                bad_releases::result_of_an_earlier_application_is_not_read,
                bad_releases::main_fails_at_a_failover,
                bad_releases::submission_fails_inside_flink,
            ]);
        }
        all
    };
    releases.iter().flat_map(for_release).collect()
}

/// What a new run has to start from.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Restored {
    Nothing,
    /// Exactly where the run before it stopped.
    Everything,
    /// The last checkpoint that the run before it began, or the one before if that was cut short.
    LastCheckpoint,
    Count(u64),
}

impl Stage {
    pub(crate) fn manifest(&self, name: &str, mode: &str, changes: Value) -> Result<Value> {
        std::fs::create_dir_all(self.volume())?;
        std::fs::set_permissions(self.volume(), std::fs::Permissions::from_mode(0o777))?;
        let mut job = counter_job(name, &self.flink, mode);
        job["spec"]["podTemplate"] = json!({"spec": {
            "containers": [{"name": "flink-main-container", "volumeMounts": [{"name": "data", "mountPath": "/data"}]}],
            "volumes": [{"name": "data", "hostPath": {"path": self.volume()}}],
        }});
        merge(&mut job["spec"], changes);
        Ok(job)
    }

    /// Starts an operator, and a job that has completed a checkpoint.
    async fn deploy(&mut self, mode: &str, changes: Value) -> Result<()> {
        self.start_operator(&[]).await?;
        self.cluster.apply(&self.manifest(JOB, mode, changes)?)?;
        self.next_run(0, Restored::Nothing).await.map(drop)
    }

    pub(crate) fn trace(&self, name: &str) -> Result<Trace> {
        Trace::parse(&std::fs::read_to_string(self.volume().join(format!("{name}.trace"))).unwrap_or_default())
    }

    /// Edits the spec, and checks what the next run restores.
    async fn upgrade(&self, spec: Value, expected: Restored) -> Result<Trace> {
        let runs = self.trace(JOB)?.runs.len();
        self.edit(JOB, spec).await?;
        self.next_run(runs, expected).await
    }

    async fn next_run(&self, earlier_runs: usize, expected: Restored) -> Result<Trace> {
        let trace = self.next_run_of(JOB, earlier_runs, expected).await?;
        self.ready(JOB).await?;
        Ok(trace)
    }

    /// Waits until a run after the first `earlier_runs` has completed a checkpoint.
    pub(crate) async fn next_run_of(&self, name: &str, earlier_runs: usize, expected: Restored) -> Result<Trace> {
        let trace = eventually("a new run has completed a checkpoint", self.patience, async || {
            let trace = self.trace(name)?;
            let has_progressed = trace
                .runs
                .last()
                .is_some_and(|run| run.snapshots.iter().filter(|count| **count > run.restored).count() >= 2);
            Ok((trace.runs.len() > earlier_runs && has_progressed).then_some(trace))
        })
        .await?;
        ensure!(
            trace.runs.len() == earlier_runs + 1,
            "the job was started more than once: {:?}",
            &trace.runs[earlier_runs..]
        );
        let restored = trace.runs[earlier_runs].restored;
        let old = earlier_runs.checked_sub(1).map(|index| &trace.runs[index]);
        let is_right = match (expected, old) {
            (Restored::Nothing, _) => restored == 0,
            (Restored::Count(count), _) => restored == count,
            (Restored::Everything, Some(old)) => restored > 0 && restored == old.last_count,
            (Restored::LastCheckpoint, Some(old)) => {
                restored > 0 && old.snapshots.iter().rev().take(2).any(|count| *count == restored)
            }
            (_, None) => false,
        };
        ensure!(is_right, "expected {expected:?}, but the count {restored} was restored after {old:?}");
        Ok(trace)
    }

    pub(crate) async fn delete_pods(&self, component: &str) -> Result<()> {
        for pod in self.cluster.list(ObjectKind::Pod, &format!("component={component}")).await? {
            self.cluster.delete(ObjectKind::Pod, pod["metadata"]["name"].as_str().unwrap_or_default()).await?;
        }
        Ok(())
    }

    /// Flink's own word, through the API server.
    async fn ask_flink(&self, cluster: &str, path: &str) -> Result<Value> {
        let services = self.cluster.path(ObjectKind::Service);
        self.cluster
            .request(http::Method::GET, &format!("{services}/{cluster}-rest:8081/proxy{path}"), &Value::Null)
            .await
    }

    async fn restore_path(&self) -> Result<String> {
        let resource = self.cluster.get(DEPLOYMENT, JOB).await?;
        Ok(serde_json::from_value(resource["status"]["jobStatus"]["upgradeSavepointPath"].clone())?)
    }
}
