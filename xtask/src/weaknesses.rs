//! Shows that the simulator can fail. Each known fault, of the Java operator or of an earlier Drey, is put back into a copy of
//! the source, so the released binary has no switch for any of them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::shell;

struct Weakness {
    name: &'static str,
    /// The scenario that catches it, as it is or with a mishap.
    scenario: &'static str,
    /// A file under `crates/core/src`, a text that it holds once, and what replaces that.
    edits: &'static [[&'static str; 3]],
}

const WEAKNESSES: &[Weakness] = &[
    Weakness {
        name: "W1 A reset leaves the old restore path, and a later failure uses it",
        scenario: "reset_then_early_failure",
        edits: &[
            ["ledger/java_status.rs", "= path_of(state);", "= path_of(state).or(job.upgrade_savepoint_path.take());"],
            [
                "lifecycle/observe/end.rs",
                "complete(run, job)? => self.ledger.initial_state(),",
                "complete(run, job)? => self.ledger.stored_state(),",
            ],
        ],
    },
    Weakness {
        name: "W2 A job that is cancelled on its first run resumes empty",
        scenario: "cancelled_from_outside",
        edits: &[[
            "lifecycle/states/ended.rs",
            "self.rerun(run.spec.clone(), Cause::Resume)",
            "Goal { cause: Cause::Resume, spec: run.spec.clone(), keep: crate::lifecycle::goal::Keep::of(run.spec.job()?.upgrade_mode) }",
        ]],
    },
    Weakness {
        name: "W3 While the spec is invalid, the recorded mode stands in for the user's",
        scenario: "failed_job_under_an_invalid_spec",
        edits: &[[
            "lifecycle/reconciler.rs",
            "self.desired_job().is_some_and(",
            "self.desired_job().or(self.ledger.recorded().and_then(FlinkSpec::job)).is_some_and(",
        ]],
    },
    Weakness {
        name: "W4 A job that fails while it is being cancelled restores from the old path",
        scenario: "job_fails_while_it_is_cancelled",
        edits: &[[
            "lifecycle/observe/end.rs",
            "Ok(match newest {",
            "Ok(match newest { _ if job.state() == JobState::Failed && self.ledger.stop_request().is_some() => self.ledger.origin(),",
        ]],
    },
    Weakness {
        name: "W6 An upgrade drains the job",
        scenario: "savepoint_upgrade",
        edits: &[["lifecycle/stop/requests.rs", "drain: *cause == Cause::Deletion &&", "drain:"]],
    },
    Weakness {
        name: "W7 A session job is submitted while the old one is still cancelling",
        scenario: "session_redeploy",
        edits: &[
            ["lifecycle/stop/mod.rs", "Observed::Active(_) => return StopStep::Cancel,", ""],
            ["session_job/host.rs", "!job.state().is_terminal() && (", "job.state() == JobState::Running && ("],
        ],
    },
    Weakness {
        name: "W8 A finished session job that Flink forgets is run again",
        scenario: "session_cluster_forgets_a_finished_job",
        edits: &[[
            "lifecycle/observe/mod.rs",
            "if self.ledger.job().has_ended() {",
            "if self.ledger.job().has_ended() && (self.placement.is_own() || self.ledger.stop_request().is_some()) {",
        ]],
    },
    Weakness {
        name: "W10 The savepoint that the job would be restored from is erased",
        scenario: "restore_path_is_deleted_by_hand",
        edits: &[["snapshot/disposal.rs", "Some(target) => self.safety(target, &path)?,", "Some(_) => Safety::Safe,"]],
    },
    Weakness {
        name: "W11 The deletion savepoint's path vanishes with the status",
        scenario: "deletion_with_a_savepoint",
        edits: &[["lifecycle/deletion.rs", r#"self.pass.emit_once(&"state kept", event);"#, ""]],
    },
    Weakness {
        name: "W12 A deletion that cannot get its savepoint waits in silence",
        scenario: "deletion_with_no_job_manager",
        edits: &[[
            "lifecycle/deletion.rs",
            "Ok(Progress::Stalled(blocked(&why)))",
            r#"Ok(Progress::Idle("Deleting."))"#,
        ]],
    },
    Weakness {
        name: "W13 A snapshot whose job is gone can never be deleted",
        scenario: "last_state_upgrade_with_no_checkpoints",
        edits: &[[
            "snapshot/disposal.rs",
            r#"None => Safety::Never("no job is left that could erase them"),"#,
            r#"None => return Ok(Progress::Idle("Deleting.")),"#,
        ]],
    },
    Weakness {
        name: "W16 A suspension by cancel stays UPGRADING for good",
        scenario: "suspend_by_cancel",
        edits: &[[
            "lifecycle/states/suspending.rs",
            "} else {\n            self.ledger.mark_suspended(",
            "} else if self.ledger.job().state != Some(drey_api::status::JobState::Canceled) { self.ledger.mark_suspended(",
        ]],
    },
    Weakness {
        name: "W17 An upgrade that waits has no deadline, error or Event",
        scenario: "edit_waits_for_a_job_that_stays_unlisted",
        edits: &[["lifecycle/stop/messages.rs", "message).overdue_at(deadline, advice)", "message)"]],
    },
    Weakness {
        name: "W18 A last checkpoint with no path makes every look fail",
        scenario: "finished_job_with_no_checkpoint_directory",
        edits: &[[
            "lifecycle/observe/end.rs",
            "Some(Completed { path: None, .. }) => self.ledger.origin(),",
            "Some(Completed { path: None, .. }) => Err(crate::pass::Interruption::Unknown(String::new()))?,",
        ]],
    },
    Weakness {
        name: "W20 A snapshot's name is not chosen in advance, so a crash repeats it",
        scenario: "savepoint_nonce",
        edits: &[["lifecycle/chores/triggers.rs", "owed.time.millis());", "pass.now.whole_seconds().millis());"]],
    },
    Weakness {
        name: "B1 The restore path is kept only in a field that older CRDs drop",
        scenario: "oldest_crds",
        edits: &[
            ["ledger/restore_path.rs", "let copy = unconfirmed.map(", "let copy = unconfirmed.filter(|_| false).map("],
            ["driver.rs", "schema::lost_field(status, stored.as_ref())", "None::<&str>"],
        ],
    },
    Weakness {
        name: "B2 A deletion waits for a status that older CRDs refuse",
        scenario: "oldest_crds_and_a_failure",
        edits: &[
            ["summary.rs", " && !pass.memory.writes.schema.refuses_deleting", ""],
            ["refusal.rs", "if !situation.resource.metadata().is_deleting() {", "if true {"],
        ],
    },
    Weakness {
        name: "B3 A blue/green side is ready only by a condition that older CRDs drop",
        scenario: "blue_green_on_old_crds",
        edits: &[[
            "blue_green/side.rs",
            "&& self.job_manager() == Some(JobManagerState::Ready)\n            && !self.has_error_of(",
            r#"&& self.resource.stored_status().is_some_and(|it| it.condition("Ready").is_some()) && !self.has_error_of("#,
        ]],
    },
    Weakness {
        name: "B10 A transition repeats the advice about an edit that it replaces",
        scenario: "script_of_a_first_side_is_refused_and_then_allowed",
        edits: &[[
            "blue_green/transition.rs",
            "!(old.runs() && old.stays_on_an_earlier_spec())",
            "old.error().is_some()",
        ]],
    },
    Weakness {
        name: "B4 A session cluster restarts under its jobs",
        scenario: "session_cluster_restarts_without_ha",
        edits: &[["deployment/session_jobs.rs", "!pass.options.get(&options::STOP_SESSION_JOBS)", "true"]],
    },
    Weakness {
        name: "B5 The verdict on a spec is kept although the lifecycle has moved on",
        scenario: "version_is_edited_between_two_runs",
        edits: &[[
            "summary.rs",
            "(pass.metadata.generation, transition, pass.defaults.revision);",
            "(pass.metadata.generation, Time::default(), pass.defaults.revision);",
        ]],
    },
    Weakness {
        name: "B6 A session job is submitted again while a terminating JobManager runs it",
        scenario: "session_job_runs_on_a_lost_node",
        edits: &[[
            "lifecycle/observe/mod.rs",
            "if let Some(waiting) = self.wait_for_former_job_manager()?",
            "if false && let Some(waiting) = self.wait_for_former_job_manager()?",
        ]],
    },
    Weakness {
        name: "B9 Today's defaults are taken for those of a running cluster",
        scenario: "finished_job_outlives_new_defaults",
        edits: &[["deployment/config.rs", "ledger.launched() {", "ledger.launched().filter(|_| false) {"]],
    },
    Weakness {
        name: "D1 The replacement of a JobManager that was never seen is taken for the first",
        scenario: "job_from_a_savepoint_fails_under_a_job_manager_that_was_never_seen",
        edits: &[["lifecycle/observe/failed_start.rs", "gap >= SHORTEST_BOOT", "false && gap >= SHORTEST_BOOT"]],
    },
    Weakness {
        name: "D2 A Deployment whose creation arrived late is given its files",
        scenario: "unpaused_creation_arrives_after_a_deletion",
        edits: &[["deployment/repair.rs", "&& !is_a_late_creation", "&& (true || !is_a_late_creation)"]],
    },
    Weakness {
        name: "D3 A finished job runs again after its record was lost",
        scenario: "record_of_a_finished_job_is_lost",
        edits: &[["lifecycle/states/running.rs", " || was_rebuilt", " || was_rebuilt && false"]],
    },
    Weakness {
        name: "D4 A trigger's id changes with each read, so one step reads for ever",
        scenario: "session_cluster_restarts_during_a_rescale",
        edits: &[["lifecycle/stop/last_checkpoint.rs", "&[&job.jid, ", "&[&job.jid, &self.ledger.changed_at(), "]],
    },
    Weakness {
        name: "D5 The storage is searched while a JobManager still runs",
        scenario: "search_waits_for_a_job_manager_on_a_lost_node",
        edits: &[[
            "lifecycle/search/mod.rs",
            "if let Some(progress) = self.remove_job_managers()?",
            "if false && let Some(progress) = self.remove_job_managers()?",
        ]],
    },
    Weakness {
        name: "D6 An empty checkpoint directory is taken to show that the job had no state",
        scenario: "search_finds_nothing_of_a_job_that_finished_unseen",
        edits: &[["lifecycle/search/verdict.rs", "!report.has_directory", "true"]],
    },
    Weakness {
        name: "D7 A hand-over's savepoint is erased while the old side has no other state",
        scenario: "snapshot_of_a_hand_over_is_deleted_beside_a_finished_side",
        edits: &[["snapshot/disposal.rs", "filter(|_| is_origin)", "filter(|_| false)"]],
    },
    Weakness {
        name: "D8 A stored halt is seen through although only Flink knows the job's state",
        scenario: "job_status_is_lost_during_a_halt",
        edits: &[[
            "lifecycle/stop/requests.rs",
            "self.leads_to_the_state(self.ha_state(&run.config)?)",
            "(self.ha_state(&run.config)? > crate::lifecycle::HaState::Absent)",
        ]],
    },
    Weakness {
        name: "D9 A standby that has taken over counts as the run's first JobManager",
        scenario: "standby_lists_a_job_that_failed_unseen",
        edits: &[["deployment/host.rs", "deployment.replicas <= pods.max(1)", "deployment.replicas <= pods.max(9)"]],
    },
    Weakness {
        name: "D10 The history erases the savepoint that HA metadata points to",
        scenario: "history_spares_the_savepoint_in_the_ha_metadata",
        edits: &[[
            "lifecycle/chores/history.rs",
            "self.ledger.restored_path().into_iter()",
            "self.ledger.job().restore_path().into_iter()",
        ]],
    },
    Weakness {
        name: "D11 The autoscaler runs a finished job again",
        scenario: "autoscaler_leaves_a_finished_job_alone",
        edits: &[["autoscaling.rs", "if may_have_finished(pass, ledger)", "if false"]],
    },
    Weakness {
        name: "D12 A new leader that has yet to recover the job is taken to have lost it",
        scenario: "standby_has_yet_to_recover_a_stopping_job",
        edits: &[["lifecycle/stop/facts.rs", " || cluster.has_plan_in_ha(", " || false && cluster.has_plan_in_ha("]],
    },
    Weakness {
        name: "D13 A job that has ended unseen, and has left only its result, is taken for one that never ran",
        scenario: "job_with_no_checkpoints_finishes_unseen",
        edits: &[["lifecycle/search/verdict.rs", "report.lacks_result && ", ""]],
    },
    Weakness {
        name: "D14 A savepoint is erased while a job whose origin is not known has no checkpoint",
        scenario: "deleted_snapshot_may_be_what_a_rebuilt_status_rests_on",
        edits: &[["snapshot/disposal.rs", " && !target.has_unnamed_origin", ""]],
    },
    Weakness {
        name: "D15 An old status of a release that never ran is trusted beside the HA metadata of a later job",
        scenario: "old_status_of_a_release_that_never_ran",
        edits: &[["lifecycle/search/verdict.rs", "!self.has_any_job_in_ha(config)?", "true"]],
    },
    Weakness {
        name: "D16 After one failed read of a log, a search removes the pod whose log shows that the job never ran",
        scenario: "unmapped_state_shows_only_in_a_log_that_comes_late",
        edits: &[["lifecycle/observe/failed_start.rs", "if log.is_some() {", "if true {"]],
    },
    Weakness {
        name: "G1 A gate opens while a JobManager without HA could run the old job again",
        scenario: "warm_upgrade_without_ha",
        edits: &[["lifecycle/warm.rs", "(&run.config)? => OldPods::JobManagers,", "(&run.config)? => OldPods::None,"]],
    },
    Weakness {
        name: "G2 A Deployment is unpaused before it has taken up the ReplicaSet of its held pods",
        scenario: "warm_upgrade_without_ha",
        edits: &[[
            "deployment/warm/adoption.rs",
            "!adopt(pass, cluster, warm.launch) || !has_no_held_job_manager {",
            "adopt(pass, cluster, warm.launch) && !has_no_held_job_manager {",
        ]],
    },
    Weakness {
        name: "G3 A Deployment is created beside held pods, whatever its dry run shows",
        scenario: "warm_adoption_waits_for_a_policy_to_go",
        edits: &[["deployment/staging.rs", "if !cluster.held.is_empty()", "if false"]],
    },
    Weakness {
        name: "G4 After the loss of the status and of the new pods, the old cluster's job is taken for the last",
        scenario: "warm_pod_and_status_are_lost_beside_the_old_cluster",
        edits: &[["deployment/workload/mod.rs", " && !is_superseded", ""]],
    },
    Weakness {
        name: "G5 The old cluster stays superseded although the gate has not opened",
        scenario: "warm_status_is_lost_before_its_gate_opens",
        edits: &[["deployment/superseded.rs", "it.phase == Phase::Ready", "it.phase == Phase::Ready && false"]],
    },
    Weakness {
        name: "Q1 A script is first compiled after the old job has stopped",
        scenario: "script_has_a_typo",
        edits: &[["lifecycle/edit.rs", "run, edit, Stake::Job)", "run, edit, Stake::State)"]],
    },
    Weakness {
        name: "Q2 A script that has no place for some state stops the old job",
        scenario: "script_would_lose_state",
        edits: &[["deployment/trial.rs", "if !lost.is_empty() && !may_drop()", "if lost.is_empty() && may_drop()"]],
    },
    Weakness {
        name: "N1 A job moves again, for pods that only the cache still has",
        scenario: "drain_while_the_cache_lags",
        edits: &[[
            "lifecycle/moving.rs",
            "self.leaving(Freshness::Fresh)?;\n        let Some(node)",
            "self.leaving(Freshness::Cached)?;\n        let Some(node)",
        ]],
    },
    Weakness {
        name: "N2 An eviction is held anew after its deadline",
        scenario: "drain_outlasts_the_operator",
        edits: &[[
            "drain.rs",
            "is_some_and(has_been_let_go) => Eviction::Allow",
            "is_some_and(has_been_let_go) => Eviction::Hold",
        ]],
    },
    Weakness {
        name: "P1 A pod is deleted by force while it may still run",
        scenario: "old_pods_hang",
        edits: &[[
            "deployment/workload/retire.rs",
            "!cluster.pods.is_empty() || cluster.ended.len() > MOST_PURGED_PODS {\n        return;\n    }\n    for pod in &cluster.ended {",
            "cluster.ended.len() > MOST_PURGED_PODS {\n        return;\n    }\n    for pod in &cluster.pods {",
        ]],
    },
];

/// Each file that the weakness changes, with its new text.
fn weakened(weakness: &Weakness) -> Result<Vec<(&'static str, String)>> {
    let edit = |[file, old, new]: &[&'static str; 3]| {
        let text = fs::read_to_string(shell::root().join("crates/core/src").join(file))?;
        ensure!(text.matches(old).count() == 1, "{}: {file} must hold `{old}` once", weakness.name);
        Ok((*file, text.replace(old, new)))
    };
    weakness.edits.iter().map(edit).collect()
}

pub(crate) fn run(names: &[String]) -> Result<()> {
    let copy = shell::build_dir()?.with_file_name("weaknesses");
    fs::create_dir_all(&copy)?;
    let is_called = |weakness: &Weakness, name: &str| weakness.name.split(' ').next() == Some(name);
    for name in names {
        ensure!(WEAKNESSES.iter().any(|weakness| is_called(weakness, name)), "there is no weakness {name}");
    }
    let is_chosen = |weakness: &&Weakness| names.is_empty() || names.iter().any(|name| is_called(weakness, name));
    let mut missed = Vec::new();
    for weakness in WEAKNESSES.iter().filter(is_chosen) {
        let sources = ["Cargo.toml", "Cargo.lock", "crates", "helper", "testing", "xtask"];
        shell::run(Command::new("cp").arg("-rp").args(sources).arg(&copy).current_dir(shell::root()))?;
        for (file, text) in weakened(weakness)? {
            fs::write(copy.join("crates/core/src").join(file), text)?;
        }
        if let Some(violation) = first_violation(&copy, weakness.scenario).context(weakness.name)? {
            println!("caught  {}\n        {violation}", weakness.name);
        } else {
            println!("MISSED  {}", weakness.name);
            missed.push(weakness.name);
        }
    }
    ensure!(missed.is_empty(), "the simulator missed {missed:?}");
    Ok(())
}

fn first_violation(copy: &Path, scenario: &str) -> Result<Option<String>> {
    let mut build = shell::cargo();
    build.args(["build", "--quiet", "--profile", "sim", "--package", "drey-sim", "--target-dir", "target"]);
    build.envs([
        ("CARGO_PROFILE_SIM_OPT_LEVEL", "1"),
        ("CARGO_PROFILE_SIM_INCREMENTAL", "true"),
        ("CARGO_PROFILE_SIM_LTO", "off"),
    ]);
    shell::output(build.current_dir(copy), "")?;
    let mut simulator = Command::new(copy.join("target/sim/drey-sim"));
    let output = simulator.args(["--scenario", scenario, "--schedules", "0"]).stderr(Stdio::inherit()).output()?;
    let report = String::from_utf8_lossy(&output.stdout);
    let mut from_the_end = report.lines().rev();
    let violation = from_the_end.next().and_then(|line| line.split_once("--replay ")).zip(from_the_end.next());
    Ok(violation.map(|((_, run), rule)| format!("{rule:.160} (in {run})")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_edit_and_scenario_still_fits_the_source() {
        for weakness in WEAKNESSES {
            weakened(weakness).unwrap();
            assert!(drey_sim::SCENARIOS.iter().any(|it| it.name == weakness.scenario), "{}", weakness.name);
        }
    }
}
