//! Stories with a known ending. Each is also run with every mishap at every write and effect.

#![allow(clippy::enum_glob_use, clippy::wildcard_imports, reason = "the stories use nearly every incident and option")]

use std::time::Duration;

use drey_api::spec::UpgradeMode::{self, LastState, Savepoint, Stateless};
use drey_api::status::JobState;
use drey_flink::Role::TaskManager;
use drey_flink::cluster::warm::gate::Lead::{Offered, Taken, Withheld};

use crate::drain::BOTH;
use crate::ending::Ending::{
    self, BadSpec, DeletionBlocked, Failed, Finished, Gone, KeptRunning, ManualRestore, MustRebuild, RolledBack,
    Running, Suspended,
};
use crate::faults::Incident::{self, *};
use crate::flink::SavepointLuck;
use crate::kube;
use crate::user::Edit::{
    AllowNonRestoredState, Break, Code, FlinkVersion, Ignorable, Invalidate, Mend, Mode, RebuildStatus, Redeploy,
    Rescale, Restart, RestoreUnprovedState, Resume, SavepointNonce, Suspend, Undo,
};
use crate::user::Flaw::{BadImage, BrokenMain, LacksOperator, MainExits, UnreadySidecar};
use crate::user::*;

#[derive(Debug)]
pub struct Scenario {
    pub name: &'static str,
    setting: Setting,
    mode: UpgradeMode,
    options: &'static [(&'static str, &'static str)],
    /// After the job's creation, each incident comes that many seconds after the one before.
    story: &'static [(u64, Incident)],
    pub(crate) ending: Ending,
    /// Another ending that is right if a mishap costs the operator its memory.
    pub(crate) after_a_crash: Ending,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Setting {
    Ha,
    NoHa,
    Session,
    SessionWithHa,
    Pair,
    PairWithHa,
}

impl Scenario {
    pub(crate) fn traits(&self) -> Traits {
        Traits {
            host: match self.setting {
                Setting::Ha | Setting::NoHa => Host::Application,
                Setting::Session | Setting::SessionWithHa => Host::Session,
                Setting::Pair | Setting::PairWithHa => Host::Pair,
            },
            has_ha: matches!(self.setting, Setting::Ha | Setting::SessionWithHa | Setting::PairWithHa),
            mode: self.mode,
            options: self.options.to_vec(),
        }
    }

    pub(crate) fn script(&self) -> Vec<(Duration, Incident)> {
        let creation = (!self.story.iter().take(2).any(|(_, incident)| *incident == Create)).then_some(&(0, Create));
        creation
            .into_iter()
            .chain(self.story)
            .map(|(seconds, incident)| (Duration::from_secs(*seconds), *incident))
            .collect()
    }
}

const CALM: kube::Weather = kube::Weather {
    savepoints: SavepointLuck::Good,
    deletion_hangs: false,
    ended_pods_stay: false,
    no_slots: false,
    flink_is_silent: false,
    list_is_short: false,
    status_is_refused: false,
    has_outage: false,
    pods_are_refused: false,
    policy_unpauses: false,
    dry_runs_fail: false,
};
const NO_SAVEPOINTS: Incident = Weather(kube::Weather { savepoints: SavepointLuck::Fail, ..CALM });
const STOP_FAILS: Incident = Weather(kube::Weather { savepoints: SavepointLuck::FailWhileStopping, ..CALM });
const NO_SLOTS: Incident = Weather(kube::Weather { no_slots: true, ..CALM });
const NODE_LOST: Incident = Weather(kube::Weather { deletion_hangs: true, ..CALM });
const SILENCE: Incident = Weather(kube::Weather { flink_is_silent: true, ..CALM });
const SHORT_LIST: Incident = Weather(kube::Weather { list_is_short: true, ..CALM });
const REFUSALS: Incident = Weather(kube::Weather { status_is_refused: true, ..CALM });
const OUTAGE: Incident = Weather(kube::Weather { has_outage: true, ..CALM });
const ENDED_PODS_STAY: Incident = Weather(kube::Weather { ended_pods_stay: true, ..CALM });
const NO_NEW_PODS: Incident = Weather(kube::Weather { pods_are_refused: true, ..CALM });
const NO_DRY_RUNS: Incident = Weather(kube::Weather { dry_runs_fail: true, ..CALM });
const NEW_POLICY: Incident = Weather(kube::Weather { policy_unpauses: true, ..CALM });
const UNSEEN_POLICY: Incident = Weather(kube::Weather { policy_unpauses: true, dry_runs_fail: true, ..CALM });
/// The operator forgets all that it knew, such as the status that it would put back.
const RESTART: Incident = OperatorIsDown(Duration::ZERO);
const AWAY: Incident = OperatorIsDown(Duration::from_secs(8));
const AWAY_FOR_A_START: Incident = OperatorIsDown(Duration::from_secs(20));
const LONG_AWAY: Incident = OperatorIsDown(Duration::from_mins(6));

macro_rules! scenarios {
    ($($name:ident: $setting:ident, $mode:ident, $options:expr, $story:expr => $ending:ident $(or $other:ident)?;)+) => {
        pub const SCENARIOS: &[Scenario] = &[$(
            Scenario { name: stringify!($name), setting: Setting::$setting, mode: $mode, options: &$options, story: &$story, ending: $ending, after_a_crash: [$($other,)? $ending][0] },
        )+];
    };
}

scenarios! {
    savepoint_upgrade: Ha, Savepoint, [DRAIN], [(20, Edit(Code))] => Running;
    savepoint_upgrade_without_ha: NoHa, Savepoint, [], [(20, Edit(Code))] => Running;
    last_state_upgrade: Ha, LastState, [FRAGILE], [(20, Edit(Code)), (20, Edit(Restart))] => Running;
    last_state_upgrade_by_cancel: NoHa, LastState, [], [(20, Edit(Code))] => Running;
    last_state_upgrade_with_no_checkpoints: Ha, Savepoint, [NO_CHECKPOINTS], [(20, RequestSavepoint), (10, Edit(Mode(LastState))), (0, Edit(Code))] => Running;
    stateless_upgrade: Ha, Stateless, [], [(20, Edit(Code))] => Running;
    version_upgrade: Ha, LastState, [], [(20, Edit(FlinkVersion))] => Running;
    edits_in_quick_succession: Ha, Savepoint, [], [(20, Edit(Code)), (1, Edit(Undo)), (1, Edit(Code)), (2, Edit(Code))] => Running;
    harmless_edits: Ha, Savepoint, [], [(20, Edit(Ignorable)), (5, Edit(Invalidate)), (5, Edit(Mode(LastState)))] => Running;
    suspend_and_resume: Ha, LastState, [], [(20, Edit(Suspend)), (15, Edit(Code)), (5, Edit(Resume))] => Running;
    suspend_by_cancel: Ha, LastState, [BY_CANCEL], [(20, Edit(Suspend)), (15, Edit(Code))] => Suspended;
    suspend_then_job_manager_restarts: NoHa, Savepoint, [], [(20, Edit(Suspend)), (6, JobManagerRestarts), (20, Edit(Resume))] => Running;
    created_suspended: Ha, Savepoint, [], [(0, Edit(Suspend)), (0, Create)] => Suspended;
    savepoint_redeploy: Ha, LastState, [], [(20, RequestSavepoint), (10, Edit(Redeploy))] => Running;
    rescale_in_place: Ha, Savepoint, [ADAPTIVE], [(20, Edit(Rescale)), (5, Edit(Rescale)), (20, Weather(CALM))] => Running;

    checkpoints_fail_for_a_while: Ha, LastState, [], [(20, CheckpointsFail(Duration::from_mins(3))), (270, Edit(Code))] => Running;
    upgrade_while_checkpoints_fail: Ha, Savepoint, [], [(20, CheckpointsFail(Duration::from_mins(9))), (160, Edit(Code))] => Running;
    task_managers_crash: Ha, Savepoint, [], [(20, TaskManagerCrashes), (30, TaskManagerCrashes), (30, Edit(Code))] => Running;
    rewound_job_is_upgraded: NoHa, Savepoint, [], [(20, JobManagerRestarts), (40, RESTART), (20, Edit(Code))] => Running;
    rewound_job_runs_on: NoHa, Savepoint, [], [(20, JobManagerRestarts)] => Running;

    drain_with_ha: Ha, Savepoint, [GUARD], [(20, Drain(BOTH))] => Running;
    drain_of_a_task_manager: Ha, LastState, [GUARD], [(20, Drain(&[TaskManager]))] => Running;
    drain_without_ha: NoHa, LastState, [GUARD], [(20, Drain(BOTH))] => Running;
    drain_of_a_stateless_job: NoHa, Stateless, [GUARD], [(20, Drain(BOTH))] => Running;
    drain_with_warm_upgrades: Ha, LastState, [GUARD, WARM], [(20, Drain(BOTH))] => Running;
    drain_with_no_room_to_warm_up: Ha, Savepoint, [GUARD, WARM, NO_ROOM], [(20, Cordon(BOTH)), (30, Drain(&[]))] => Running;
    drain_begins_at_the_cordon: NoHa, Savepoint, [GUARD, WARM], [(20, Cordon(BOTH)), (60, Drain(&[]))] => Running;
    drain_is_called_off: Ha, Savepoint, [GUARD, WARM], [(20, Cordon(BOTH)), (2, Uncordon)] => Running;
    drain_behind_many_jobs: NoHa, Savepoint, [GUARD, LONG_QUEUE], [(20, Drain(BOTH))] => Running;
    drain_when_savepoints_fail: NoHa, Savepoint, [GUARD], [(20, NO_SAVEPOINTS), (0, Drain(BOTH)), (40, Weather(CALM))] => Running;
    drain_during_a_stop: NoHa, Savepoint, [GUARD, NO_PREFLIGHT], [(20, Edit(Code)), (0, Drain(BOTH))] => Running;
    drain_while_an_edit_is_held: NoHa, Savepoint, [GUARD, SQL], [(20, Edit(Break(BrokenMain))), (20, Drain(BOTH))] => KeptRunning;
    drain_begins_at_the_cordon_while_an_edit_is_held: Ha, Savepoint, [GUARD, SQL], [(20, Edit(Break(BrokenMain))), (20, Cordon(BOTH))] => KeptRunning;
    drain_while_the_cache_lags: NoHa, Savepoint, [GUARD], [(20, Cordon(BOTH)), (0, ClusterWatchLags(Duration::from_secs(40))), (60, Weather(CALM))] => Running;
    drain_outlasts_the_operator: Ha, Savepoint, [GUARD], [(20, Drain(BOTH)), (1, OperatorIsDown(Duration::from_mins(2))), (130, Weather(CALM))] => Running;
    drain_of_a_job_that_flink_would_not_restart: Ha, Savepoint, [GUARD, FRAGILE], [(20, Drain(&[TaskManager]))] => Running;
    drain_meets_an_edit_while_it_warms_up: Ha, Savepoint, [GUARD, WARM], [(20, Cordon(BOTH)), (2, Edit(Code))] => Running;
    drain_meets_a_bad_edit_while_it_stops: NoHa, Savepoint, [GUARD, SQL], [(20, Drain(BOTH)), (0, AfterTheNextStop(&Edit(Break(BrokenMain)))), (30, Weather(CALM))] => KeptRunning;
    drain_of_a_pair: PairWithHa, Savepoint, [GUARD], [(20, Drain(BOTH))] => Running;

    script_is_edited: Ha, Savepoint, [SQL], [(20, Edit(Code))] => Running;
    script_is_edited_warm: Ha, LastState, [SQL, WARM], [(20, Edit(Code))] => Running;
    script_is_edited_after_a_rollback: Ha, Savepoint, [SQL, ROLLBACK], [(20, Edit(Code)), (7, NO_SLOTS), (70, Weather(CALM)), (30, Edit(Code))] => Running;
    script_has_a_typo: NoHa, Stateless, [SQL], [(20, Edit(Break(BrokenMain)))] => KeptRunning;
    script_with_a_typo_is_undone: Ha, Savepoint, [SQL], [(20, Edit(Break(BrokenMain))), (20, Edit(Undo))] => Running;
    script_would_lose_state: Ha, Savepoint, [SQL], [(20, Edit(Break(LacksOperator))), (20, TrialIsEvicted)] => KeptRunning;
    script_may_drop_state: Ha, Savepoint, [SQL], [(20, Edit(Break(LacksOperator))), (20, Edit(AllowNonRestoredState))] => Running;
    script_is_edited_while_suspended: Ha, Savepoint, [SQL], [(20, Edit(Suspend)), (20, Edit(Break(LacksOperator))), (20, Edit(Resume))] => BadSpec;
    script_is_edited_as_stateless_while_suspended: Ha, Savepoint, [SQL], [(20, Edit(Suspend)), (20, Edit(Mode(Stateless))), (5, Edit(Break(LacksOperator))), (20, Edit(Mode(Savepoint))), (5, Edit(Resume))] => BadSpec;
    script_gets_another_flink: Ha, Savepoint, [SQL], [(20, Edit(Suspend)), (20, Edit(FlinkVersion)), (5, Edit(Resume))] => BadSpec;
    script_of_a_pair_is_edited: PairWithHa, Savepoint, [SQL], [(20, Edit(Code))] => Running;
    script_of_a_pair_has_a_typo: Pair, Savepoint, [SQL], [(20, Edit(Break(BrokenMain)))] => KeptRunning;
    script_of_a_first_side_is_refused_and_then_allowed: PairWithHa, Savepoint, [SQL], [(4, Edit(FlinkVersion)), (40, Edit(RestoreUnprovedState)), (0, Edit(Restart))] => Running;
    script_is_refused_and_the_cluster_is_lost: Ha, LastState, [SQL], [(20, Edit(Break(BrokenMain))), (20, DeploymentIsDeleted)] => KeptRunning;

    warm_upgrade: Ha, Savepoint, [WARM], [(20, Edit(Code)), (30, Edit(Restart))] => Running;
    warm_upgrade_without_ha: NoHa, Savepoint, [WARM], [(20, Edit(Code))] => Running;
    warm_last_state_upgrade: Ha, LastState, [WARM, FRAGILE, STANDBY], [(20, Edit(Code)), (30, JobManagerPodDies)] => Running;
    warm_stateless_upgrade: Ha, Stateless, [WARM], [(20, Edit(Code))] => Running;
    warm_standalone_upgrade: Ha, Savepoint, [WARM, STANDALONE, ZOOKEEPER], [(20, Edit(FlinkVersion))] => Running;
    warm_redeploy: Ha, Savepoint, [WARM], [(20, RequestSavepoint), (10, Edit(Redeploy))] => Running;
    warm_autoscaling: Ha, LastState, [WARM, AUTOSCALER], [(20, LoadChanges), (70, Weather(CALM))] => Running;
    warm_upgrade_finds_no_room: Ha, LastState, [WARM, NO_ROOM], [(20, Edit(Code))] => Running;
    warm_upgrade_goes_cold_without_a_dry_run: NoHa, Savepoint, [WARM, UNPAUSED, NO_PREFLIGHT], [(20, NO_DRY_RUNS), (0, Edit(Code)), (2, Weather(CALM))] => Running;
    warm_adoption_waits_for_a_policy_to_go: NoHa, Savepoint, [WARM, NO_PREFLIGHT], [(20, AtTheNextGate(Withheld, &NEW_POLICY)), (0, Edit(Code)), (40, Weather(CALM))] => Running;
    warm_adoption_waits_for_its_dry_run: NoHa, Savepoint, [WARM], [(20, AtTheNextGate(Withheld, &UNSEEN_POLICY)), (0, Edit(Code)), (40, Weather(CALM))] => Running;
    warm_upgrade_refuses_a_broken_main: Ha, Savepoint, [WARM], [(20, Edit(Break(BrokenMain)))] => KeptRunning;
    warm_upgrade_refuses_unmapped_state: NoHa, LastState, [WARM], [(20, Edit(Break(LacksOperator)))] => KeptRunning;
    warm_refusal_outlasts_a_recovery: Ha, Savepoint, [WARM], [(20, Edit(Break(BrokenMain))), (15, DeploymentIsDeleted), (30, Weather(CALM))] => KeptRunning or BadSpec;
    warm_upgrade_may_drop_unmapped_state: Ha, Savepoint, [WARM], [(20, Edit(Break(LacksOperator))), (20, Edit(AllowNonRestoredState))] => Running;
    warm_upgrade_is_replaced_and_undone: Ha, Savepoint, [WARM], [(20, Edit(Code)), (1, Edit(Code)), (1, Edit(Undo))] => Running;
    warm_upgrade_gives_way_to_a_suspension: Ha, Savepoint, [WARM], [(20, Edit(Code)), (2, Edit(Suspend))] => Suspended;
    warm_upgrade_gives_way_to_a_deletion: Ha, Savepoint, [WARM], [(20, Edit(Code)), (2, Delete)] => Gone;
    warm_pods_die_while_held: Ha, Savepoint, [WARM], [(20, Edit(Code)), (2, HeldJobManagerPodDies), (2, HeldJobManagerRestarts), (1, HeldTaskManagerDies)] => Running;
    warm_pods_die_after_the_stop: Ha, Savepoint, [WARM], [(20, AfterTheNextStop(&HeldJobManagerPodDies)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    warm_pods_outlive_the_old_job_manager: Ha, LastState, [WARM], [(20, Edit(Code)), (1, JobManagerPodDies)] => Running;
    warm_pod_dies_before_its_gate_opens: Ha, LastState, [WARM], [(20, BeforeTheNextGate(&HeldJobManagerPodDies)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    warm_pod_dies_at_the_open_gate: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Withheld, &HeldJobManagerPodDies)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    warm_pod_restarts_before_it_leads: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Offered, &HeldJobManagerRestarts)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    warm_pod_loses_its_node: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Offered, &HeldJobManagersNodeIsLost)), (0, Edit(Code)), (60, Weather(CALM))] => Running;
    warm_deployment_is_deleted_before_the_adoption: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Taken, &DeploymentIsDeleted)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    warm_job_fails_unseen_and_loses_its_plan: Ha, Savepoint, [WARM, NO_FALLBACK], [(20, AtTheNextGate(Taken, &AWAY_FOR_A_START)), (0, Edit(Code)), (16, JobFails), (0, ClusterIsDestroyed), (0, Edit(Restart)), (90, Weather(CALM))] => Running;
    warm_gate_is_deleted_while_the_operator_is_away: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Taken, &GateIsDeleted)), (0, AtTheNextGate(Taken, &AWAY_FOR_A_START)), (0, Edit(Code)), (40, Weather(CALM))] => Running;
    warm_job_fails_unseen_and_is_deleted: Ha, Savepoint, [WARM, SAVEPOINT_ON_DELETION], [(20, AtTheNextGate(Withheld, &AWAY_FOR_A_START)), (0, Edit(Code)), (16, JobFails), (0, HeldJobManagerPodDies), (20, Delete), (90, Weather(CALM))] => Gone;
    warm_job_is_deleted_with_a_savepoint: NoHa, Savepoint, [WARM, SAVEPOINT_ON_DELETION], [(20, AtTheNextGate(Withheld, &Delete)), (0, Edit(Code)), (30, Weather(CALM))] => Gone;
    warm_pod_and_status_are_lost_beside_the_old_cluster: Ha, LastState, [WARM], [(20, AtTheNextGate(Withheld, &HeldJobManagersNodeIsLost)), (0, Edit(Code)), (25, RESTART), (0, EditedStatusIsLost), (5, Weather(CALM))] => MustRebuild;
    warm_status_is_lost_before_its_gate_opens: Ha, Savepoint, [WARM], [(20, BeforeTheNextGate(&AWAY)), (0, BeforeTheNextGate(&StatusIsLost)), (0, Edit(Code)), (40, Edit(RebuildStatus)), (30, Weather(CALM))] => Running;
    warm_status_is_lost_around_the_switch: Ha, Savepoint, [WARM], [(20, Edit(Code)), (12, RESTART), (0, StatusIsLost), (20, Weather(CALM))] => Running or MustRebuild;
    warm_status_is_lost_at_the_open_gate: Ha, Savepoint, [WARM], [(20, AtTheNextGate(Withheld, &StatusIsLost)), (0, AtTheNextGate(Withheld, &RESTART)), (0, Edit(Code)), (30, Weather(CALM))] => Running;

    standalone_upgrade: Ha, LastState, [STANDALONE, REACTIVE], [(20, Edit(Rescale)), (10, Edit(Code))] => Running;
    standalone_start_is_cut_short: Ha, Savepoint, [STANDALONE, NO_FALLBACK], [(1, Edit(Code))] => Running;
    zookeeper_upgrade: Ha, LastState, [ZOOKEEPER], [(20, Edit(Code)), (20, DeploymentIsDeleted), (20, Edit(Suspend))] => Suspended;
    autoscaler_leaves_a_finished_job_alone: Ha, Stateless, [AUTOSCALER], [(20, NO_DRY_RUNS), (0, LoadChanges), (25, JobFinishes), (20, Weather(CALM))] => Finished;
    autoscaling_in_place: Ha, Savepoint, [ADAPTIVE, AUTOSCALER], [(20, LoadChanges), (70, AutoscalerStateIsLost), (10, Edit(Code))] => Running;
    autoscaling_by_redeployment: Session, Savepoint, [AUTOSCALER], [(20, LoadChanges), (70, AutoscalerStateIsLost)] => Running;
    bad_image: NoHa, Savepoint, [NO_PULL], [(20, Edit(Break(BadImage)))] => BadSpec;
    bad_image_is_pulled_first: Ha, LastState, [], [(20, Edit(Break(BadImage))), (10, Edit(Code))] => KeptRunning;
    task_managers_start_early: Ha, LastState, [FRAGILE], [(20, Edit(Code)), (3, Edit(Code))] => Running;
    old_crds: Ha, Savepoint, [OLD_CRDS], [(20, Edit(Code))] => Running;
    halt_gives_way_to_a_savepoint: Ha, LastState, [], [(20, Edit(Code)), (1, Edit(Mode(Savepoint)))] => Running;
    job_manager_restarts_after_the_savepoint: Ha, Savepoint, [NO_SEARCH], [(20, AfterTheNextStop(&JobManagerRestarts)), (0, Edit(Code)), (20, Edit(Undo))] => ManualRestore;
    cluster_is_deleted_after_the_savepoint: Ha, Savepoint, [NO_SEARCH], [(20, AfterTheNextStop(&DeploymentIsDeleted)), (0, Edit(Code)), (20, Weather(CALM))] => ManualRestore;
    unknown_savepoint_is_ignored: Ha, Savepoint, [IGNORE_UNKNOWN], [(20, AfterTheNextStop(&ClusterIsDestroyed)), (0, Edit(Code)), (20, Weather(CALM))] => Running;
    first_cluster_is_deleted_early: Session, Stateless, [], [(2, DeploymentIsDeleted), (20, Weather(CALM))] => Running;
    main_exits: Ha, Savepoint, [], [(20, Edit(Break(MainExits))), (100, Edit(Mend))] => Running;
    main_exits_before_flink_asks_for_task_managers: Ha, Savepoint, [ON_DEMAND], [(20, Edit(Break(MainExits))), (100, Edit(Mend))] => Running;
    main_exits_and_the_operator_restarts: Ha, Savepoint, [ZOOKEEPER], [(20, Edit(Break(MainExits))), (80, RESTART), (20, Edit(Mend))] => Running;
    job_with_no_checkpoints_finishes_unseen: Ha, Savepoint, [NO_CHECKPOINTS], [(20, AtTheNextBoot(&LONG_AWAY)), (0, Edit(Code)), (20, JobFinishes), (10, ClusterIsDestroyed), (400, Weather(CALM))] => ManualRestore;
    old_status_of_a_release_that_never_ran: Ha, Savepoint, [], [(20, Edit(Break(MainExits))), (20, StatusIsBackedUp), (0, Edit(Mend)), (70, AWAY), (0, ClusterIsDestroyed), (1, StatusIsRestored), (30, Weather(CALM))] => ManualRestore;
    main_exits_in_standalone_mode: Ha, Savepoint, [STANDALONE], [(20, Edit(Break(MainExits))), (100, Edit(Mend))] => Running;
    main_exits_and_is_rolled_back: Ha, Savepoint, [ROLLBACK], [(20, Edit(Break(MainExits))), (100, Weather(CALM))] => RolledBack;
    main_exits_in_a_last_state_upgrade: Ha, LastState, [], [(20, Edit(Break(MainExits))), (100, Edit(Mend))] => Running;
    broken_main: Ha, LastState, [], [(20, Edit(Break(BrokenMain))), (20, Edit(Mend))] => Running;
    cause_of_failure_is_lost: NoHa, Savepoint, [NO_LOGS], [(20, ResultsAreLost(Duration::from_secs(30))), (0, Edit(Break(BrokenMain))), (15, JobManagerRestarts), (20, Edit(Mend))] => Running;
    rollback: Ha, Savepoint, [ROLLBACK, NO_PULL], [(20, Edit(Break(BadImage))), (70, Weather(CALM))] => RolledBack;
    failed_release_is_undone_after_its_rollback: Ha, Savepoint, [ROLLBACK], [(20, Edit(Break(BrokenMain))), (30, Edit(Mend))] => Running;
    failed_release_is_rolled_back: Ha, Savepoint, [ROLLBACK], [(20, Edit(Break(BrokenMain))), (30, Weather(CALM))] => RolledBack;
    stable_spec_fails_after_its_rollback: Ha, LastState, [ROLLBACK, RESTART_FAILED], [(0, Edit(Break(LacksOperator))), (0, Create), (20, AtTheNextBoot(&SHORT_LIST)), (0, Edit(Mend)), (90, Weather(CALM))] => RolledBack;
    rollback_by_cancel: Ha, LastState, [ROLLBACK, BY_CANCEL], [(20, Edit(Code)), (6, NO_SLOTS), (60, Weather(CALM))] => RolledBack;
    failing_savepoints: Ha, Savepoint, [], [(20, NO_SAVEPOINTS), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    stop_fails_after_its_savepoint: NoHa, Savepoint, [], [(20, STOP_FAILS), (0, Edit(Code)), (10, Weather(CALM))] => Running;
    upgrade_of_a_restarting_job: Ha, Savepoint, [], [(20, NO_SLOTS), (2, Edit(Code)), (20, Weather(CALM))] => Running;
    ended_pods_stay: Ha, Savepoint, [], [(20, ENDED_PODS_STAY), (0, Edit(Code)), (30, Edit(Suspend)), (30, Edit(Resume))] => Running;
    old_pods_hang: Ha, Stateless, [], [(20, NODE_LOST), (0, Edit(Code)), (400, Weather(CALM))] => Running;
    reset_then_early_failure: Ha, Savepoint, [], [(20, Edit(Code)), (20, NO_SLOTS), (1, Edit(Mode(Stateless))), (0, Edit(Code)), (15, Edit(Mode(LastState))), (1, Edit(FlinkVersion)), (15, Weather(CALM))] => Running;

    policy_unpauses: Ha, Savepoint, [UNPAUSED, NO_PREFLIGHT], [(20, Edit(Code)), (20, Edit(Code))] => Running;
    cache_shows_the_last_deployment: Ha, Savepoint, [UNPAUSED, NO_PREFLIGHT], [(1, Edit(Code)), (0, ClusterWatchLags(Duration::from_secs(40))), (11, ConfigMapIsDeleted), (50, Weather(CALM))] => Running;
    first_deployment_is_taken_back_under_a_policy: Ha, Savepoint, [UNPAUSED, NO_PREFLIGHT], [(1, Edit(Suspend)), (30, Edit(Resume))] => Running;
    unpaused_cluster_is_deleted_early: Ha, Stateless, [UNPAUSED, NO_PREFLIGHT], [(10, DeploymentIsDeleted), (20, Weather(CALM))] => Running;
    unpaused_creation_arrives_after_a_deletion: NoHa, LastState, [NO_SEARCH, UNPAUSED, NO_PREFLIGHT], [(1, Edit(Code)), (20, DeploymentIsDeleted), (20, Weather(CALM))] => ManualRestore;
    unpaused_creation_arrives_after_a_lost_record: NoHa, LastState, [UNPAUSED, NO_PREFLIGHT], [(12, DeploymentIsDeleted), (3, RESTART), (0, RecordIsLost), (20, Weather(CALM))] => ManualRestore;
    config_map_is_deleted: Ha, LastState, [], [(20, Edit(Code)), (20, ConfigMapIsDeleted), (1, JobManagerPodDies), (60, Weather(CALM))] => Running;
    job_manager_is_killed: Ha, Savepoint, [], [(20, JobManagerPodDies), (20, Edit(Code))] => Running;
    standby_lists_a_job_that_failed_unseen: Ha, Savepoint, [STANDBY], [(0, AtTheNextBoot(&AWAY_FOR_A_START)), (14, JobFails), (0, NO_NEW_PODS), (0, JobManagerPodDies), (20, Weather(CALM)), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    standby_hides_a_failed_restore: Ha, Savepoint, [STANDBY], [(20, RequestSavepoint), (10, REFUSALS), (0, Edit(Redeploy)), (1, DeleteSnapshots), (3, AtTheNextBoot(&AWAY)), (0, Weather(CALM)), (30, Weather(CALM))] => Failed;
    standby_has_yet_to_recover_a_stopping_job: Ha, Savepoint, [STANDBY, NO_CHECKPOINTS], [(70, NO_SAVEPOINTS), (0, Edit(Code)), (6, JobManagerIsEvicted), (0, Weather(CALM)), (30, Weather(CALM))] => Running;
    restore_path_is_missing_after_a_restart: Ha, Savepoint, [FLINK_2_3, EARLY], [(20, RequestSavepoint), (10, REFUSALS), (0, Edit(Redeploy)), (1, DeleteSnapshots), (3, Weather(CALM)), (10, JobManagerRestarts), (30, Edit(Code))] => Failed;
    leader_changes_between_the_list_and_the_statistics: Ha, LastState, [STANDBY, WARM], [(20, AWAY), (0, OUTAGE), (0, JobIsCancelled), (0, RequestsAreSlow(Duration::from_secs(1))), (10, JobManagerPodDies), (10, Weather(CALM))] => Running;
    standby_takes_over: Ha, LastState, [STANDBY], [(20, JobManagerPodDies), (20, Edit(Code))] => Running;
    node_is_lost: Ha, Savepoint, [], [(20, NodeIsLost), (10, Edit(Code)), (30, Weather(CALM))] => Running;
    job_fails_under_a_job_manager_that_was_never_seen: Ha, LastState, [], [(20, AtTheNextBoot(&NodeIsLost)), (4, Edit(Code)), (4, AWAY_FOR_A_START), (8, JobFails), (0, Weather(CALM)), (20, Weather(CALM))] => Failed;
    job_from_a_savepoint_fails_under_a_job_manager_that_was_never_seen: Ha, Savepoint, [], [(20, AtTheNextBoot(&NodeIsLost)), (4, Edit(Code)), (4, AWAY_FOR_A_START), (8, JobFails), (0, Weather(CALM)), (20, Weather(CALM))] => Failed;
    job_starts_on_early_task_managers_after_its_halt: Ha, Savepoint, [FLINK_2_3], [(20, Edit(Restart)), (5, JobManagerRestarts), (5, NODE_LOST), (0, Edit(Code)), (3, Edit(Ignorable)), (17, JobFails), (5, Weather(CALM))] => Running;
    job_starts_and_fails_after_its_halt: Ha, LastState, [FLINK_2_3], [(4, JobManagerRestarts), (5, NODE_LOST), (0, Edit(Code)), (3, Edit(Ignorable)), (17, JobFails), (5, Weather(CALM))] => Running;
    unfit_release_follows_a_job_that_never_got_its_slots: Ha, Savepoint, [], [(20, AtTheNextBoot(&NO_SLOTS)), (0, Edit(Code)), (15, AWAY), (0, DeploymentIsDeleted), (0, Edit(Break(LacksOperator))), (5, Weather(CALM)), (30, Edit(Mend))] => Running;
    unfit_release_follows_a_job_that_named_no_checkpoint_as_it_ran: Ha, Savepoint, [], [(20, AtTheNextBoot(&NO_SLOTS)), (0, Edit(Code)), (14, StatisticsAreLost(Duration::from_secs(8))), (0, Weather(CALM)), (6, DeploymentIsDeleted), (0, Edit(Break(LacksOperator))), (30, Edit(Mend))] => Running;
    edit_waits_for_a_job_that_stays_unlisted: Ha, Savepoint, [NO_SEARCH], [(20, AWAY), (0, JobFails), (2, JobManagerRestarts), (10, Edit(Code))] => ManualRestore;
    held_edit_outlasts_its_cluster: Ha, LastState, [], [(20, Edit(Break(BadImage))), (10, DeploymentIsDeleted), (60, Weather(CALM))] => KeptRunning or BadSpec;
    held_redeploy_goes_on_once_the_old_spec_cannot_recover: NoHa, Savepoint, [NO_SEARCH], [(20, RequestSavepoint), (10, Edit(Break(BadImage))), (0, Edit(Redeploy)), (10, DeploymentIsDeleted), (60, Weather(CALM))] => BadSpec;
    deployment_is_replaced_by_force: Ha, LastState, [], [(20, DeploymentIsReplaced), (60, Weather(CALM))] => Running;
    held_edit_outlasts_a_failover: Ha, LastState, [], [(20, Edit(Break(BadImage))), (10, JobManagerPodDies), (60, Weather(CALM))] => KeptRunning;
    version_is_edited_during_a_halt: Ha, LastState, [], [(20, Edit(Code)), (1, NODE_LOST), (0, Edit(FlinkVersion)), (10, Weather(CALM))] => Running;
    job_manager_restarts_during_a_cancel: Ha, Savepoint, [], [(20, AtTheNextBoot(&NO_SLOTS)), (0, Edit(Code)), (10, DuringTheNextCancel(&JobManagerRestarts)), (0, Edit(FlinkVersion)), (20, Weather(CALM))] => Running;
    version_is_edited_between_two_runs: Ha, LastState, [], [(20, Edit(Code)), (2, Edit(FlinkVersion))] => Running;
    cluster_is_deleted_in_a_version_upgrade: Ha, Savepoint, [NO_SEARCH], [(20, AfterTheNextStop(&DeploymentIsDeleted)), (0, Edit(FlinkVersion)), (20, Weather(CALM))] => ManualRestore;
    savepoint_is_required_of_a_lost_cluster: Ha, Savepoint, [NO_FALLBACK], [(20, NO_SLOTS), (2, Edit(Code)), (2, DeploymentIsDeleted), (10, Weather(CALM))] => Running;
    deployment_is_deleted: Ha, LastState, [], [(20, DeploymentIsDeleted), (10, Weather(CALM))] => Running;
    deployment_is_deleted_without_ha: NoHa, Savepoint, [NO_SEARCH], [(20, DeploymentIsDeleted), (10, Weather(CALM))] => ManualRestore;
    stateless_job_loses_everything: Ha, Stateless, [], [(20, AWAY), (0, DeploymentIsDeleted), (4, HaMetadataIsDeleted), (10, Weather(CALM))] => Running;
    cancelled_from_outside: Ha, Savepoint, [], [(20, JobIsCancelled), (70, Weather(CALM))] => Running;
    job_ends_during_the_upgrade: NoHa, LastState, [], [(20, Edit(Code)), (0, JobFails)] => Running;
    job_fails_while_it_is_cancelled: NoHa, LastState, [], [(20, DuringTheNextCancel(&CancelFails)), (0, Edit(Code)), (20, Weather(CALM))] => Running;
    failed_job_is_restarted: Ha, Savepoint, [RESTART_FAILED], [(20, JobFails), (70, Weather(CALM))] => Running;
    failed_job_under_an_invalid_spec: NoHa, Savepoint, [RESTART_FAILED], [(20, Edit(Invalidate)), (2, JobFails), (70, Edit(Ignorable))] => Running;
    failed_job_outlives_its_job_manager: Ha, LastState, [SHORT_TTL], [(20, JobFails), (70, JobManagerPodDies), (60, Weather(CALM))] => Failed;
    stale_path_is_inherited: NoHa, LastState, [], [(20, JavaLeavesAStalePath), (1, Edit(Code))] => Running;
    stale_path_is_inherited_from_a_silent_flink: NoHa, LastState, [], [(20, SILENCE), (0, JavaLeavesAStalePath), (2, Weather(CALM)), (10, Edit(Code))] => Running;
    finished_job_outlives_its_job_manager: Ha, Stateless, [], [(20, JobFinishes), (70, JobManagerRestarts), (70, Weather(CALM))] => Finished;
    cluster_of_a_finished_job_goes_before_its_clean_up: Ha, LastState, [], [(20, OUTAGE), (0, JobFinishes), (0, Edit(Code)), (10, ClusterIsDestroyed), (0, Weather(CALM)), (20, Weather(CALM))] => Running;
    finished_job_is_deleted_before_its_clean_up: Ha, LastState, [SAVEPOINT_ON_DELETION], [(20, OUTAGE), (0, JobFinishes), (1, Delete), (10, Weather(CALM))] => Gone;
    finished_job_outlives_new_defaults: NoHa, Stateless, [], [(20, DefaultsTurnHaOn), (5, JobFinishes), (70, JobManagerRestarts), (70, Weather(CALM))] => Finished;
    upgrade_under_new_defaults: NoHa, LastState, [], [(20, DefaultsTurnHaOn), (5, Edit(Code)), (30, Edit(Code))] => Running;
    finished_job_with_no_checkpoint_directory: NoHa, Stateless, [NO_CHECKPOINT_DIRECTORY], [(20, JobFinishes), (70, Edit(Code))] => Running;

    unmapped_state_is_undone: Ha, Savepoint, [], [(20, Edit(Break(LacksOperator))), (20, Edit(Mend))] => Running;
    unmapped_state_is_undone_without_ha: NoHa, Savepoint, [], [(20, Edit(Break(LacksOperator))), (20, Edit(Mend))] => Running;
    unmapped_state_in_ha_metadata_is_undone: Ha, LastState, [], [(20, Edit(Break(LacksOperator))), (20, Edit(Mend))] => Running;
    unmapped_state_is_dropped: Ha, Savepoint, [], [(20, Edit(Break(LacksOperator))), (20, Edit(AllowNonRestoredState))] => Running;
    unmapped_state_is_rolled_back: Ha, Savepoint, [ROLLBACK], [(20, Edit(Break(LacksOperator))), (70, Weather(CALM))] => RolledBack;
    unmapped_state_shows_only_in_a_log_that_comes_late: Ha, Savepoint, [ROLLBACK], [(20, Edit(Break(LacksOperator))), (2, SILENCE), (0, LogsAreLost(Duration::from_secs(20))), (8, Weather(CALM)), (70, Weather(CALM))] => RolledBack;
    unmapped_state_of_a_session_job: Session, Savepoint, [], [(20, Edit(Break(LacksOperator))), (20, Edit(AllowNonRestoredState))] => Running;
    job_runs_behind_an_unready_sidecar: Ha, Savepoint, [NO_SEARCH], [(20, Edit(Break(UnreadySidecar))), (25, HaMetadataIsDeleted), (1, Edit(Mend))] => ManualRestore;
    main_fails_at_a_failover: Ha, LastState, [FLINK_2_3], [(20, OUTAGE), (0, JobManagerRestarts), (20, Weather(CALM)), (0, Edit(Restart))] => Running;
    session_submission_fails_inside_flink: SessionWithHa, Savepoint, [FLINK_2_3], [(20, OUTAGE), (0, Edit(Code)), (15, Weather(CALM))] => Running;
    session_job_is_left_out_of_the_list: Session, Stateless, [], [(20, SHORT_LIST), (1, Delete), (30, Weather(CALM))] => Gone;

    oldest_crds: NoHa, Savepoint, [OLDEST_CRDS, SAVEPOINT_ON_DELETION], [(20, Edit(Code)), (20, Edit(Suspend)), (15, Edit(Resume)), (20, Delete)] => Gone;
    oldest_crds_and_a_failure: Session, LastState, [OLDEST_CRDS], [(20, Edit(Code)), (20, JobFails), (20, Edit(Code))] => Running;
    status_is_lost: Ha, Savepoint, [], [(20, RESTART), (0, StatusIsLost), (20, RESTART), (0, RecordIsLost), (20, Edit(Code))] => Running;
    status_is_lost_after_an_edit: NoHa, Savepoint, [], [(20, Edit(Ignorable)), (5, RESTART), (0, StatusIsLost), (5, Weather(CALM))] => MustRebuild;
    status_is_lost_while_suspended: NoHa, Savepoint, [], [(20, Edit(Suspend)), (20, RESTART), (0, StatusIsLost), (5, Edit(Resume))] => ManualRestore;
    session_status_is_lost: Session, Savepoint, [], [(20, RESTART), (0, StatusIsLost), (20, Edit(Code))] => Running;
    end_is_forged: Ha, Savepoint, [], [(20, EndIsForged(JobState::Canceled)), (20, EndIsForged(JobState::Finished)), (20, Edit(Code))] => Running;
    end_is_forged_while_flink_is_silent: Ha, Savepoint, [], [(20, SILENCE), (0, EndIsForged(JobState::Canceled)), (100, Weather(CALM))] => Running;
    job_status_is_lost_while_suspended: NoHa, Savepoint, [], [(20, Edit(Suspend)), (20, RESTART), (0, JobStatusIsLost), (5, Edit(Resume))] => ManualRestore;
    session_job_id_is_lost: Session, Savepoint, [], [(20, RESTART), (0, JobStatusIsLost), (20, Edit(Code))] => Running;
    old_status_is_restored: Ha, Savepoint, [], [(20, Edit(Suspend)), (20, StatusIsBackedUp), (0, Edit(Resume)), (20, StatusIsRestored), (20, Edit(Code))] => Running;
    status_is_lost_before_a_deletion: NoHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, RESTART), (0, StatusIsLost), (0, Delete)] => Gone;
    session_status_is_lost_before_a_deletion: Session, Savepoint, [SAVEPOINT_ON_DELETION], [(20, SILENCE), (0, RESTART), (0, StatusIsLost), (0, Delete), (20, Weather(CALM))] => Gone;
    status_of_a_detached_cluster_is_lost: NoHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, RESTART), (0, StatusIsLost), (20, Delete)] => Gone;
    status_and_cluster_are_lost_before_a_deletion: Ha, LastState, [], [(20, Edit(Suspend)), (20, RESTART), (0, StatusIsLost), (5, Delete)] => Gone;
    session_record_is_lost_beside_a_lost_node: Session, Stateless, [], [(20, NodeIsLost), (1, RESTART), (0, RecordIsLost), (30, Weather(CALM))] => ManualRestore;
    cluster_goes_while_the_record_is_lost: NoHa, Savepoint, [], [(20, RESTART), (0, EditedStatusIsLost), (10, DeploymentIsDeleted), (20, Weather(CALM))] => ManualRestore;
    session_job_id_is_lost_behind_a_short_list: SessionWithHa, Stateless, [], [(20, SHORT_LIST), (1, RESTART), (0, JobStatusIsLost), (30, Weather(CALM))] => Running;
    session_cluster_waits_for_a_lost_record: Session, Savepoint, [], [(20, RESTART), (0, EditedStatusIsLost), (5, RestartSessionCluster), (20, Weather(CALM))] => MustRebuild;
    session_cluster_waits_for_a_suspended_job_with_a_lost_record: Session, Savepoint, [], [(20, Edit(Suspend)), (20, SILENCE), (1, RESTART), (0, RecordIsLost), (1, RestartSessionCluster), (20, Weather(CALM))] => MustRebuild;
    record_and_job_status_are_lost_in_a_deletion: NoHa, Savepoint, [SAVEPOINT_ON_DELETION, DELETION_TIMEOUT], [(1, NODE_LOST), (0, Delete), (78, RESTART), (0, JobStatusIsLost), (8, RESTART), (0, RecordIsLost), (20, Weather(CALM))] => Gone;
    record_is_lost_in_a_version_upgrade_and_deletion: Ha, LastState, [SAVEPOINT_ON_DELETION], [(20, AWAY), (0, Edit(FlinkVersion)), (0, RESTART), (0, RecordIsLost), (1, DeleteInForeground)] => Gone;
    record_and_job_status_are_lost: NoHa, Savepoint, [], [(20, AWAY), (0, DeploymentIsDeleted), (1, RESTART), (0, RecordIsLost), (1, RESTART), (0, JobStatusIsLost), (20, Weather(CALM))] => ManualRestore;
    record_is_lost_under_new_defaults: NoHa, Savepoint, [], [(3, DefaultsTurnHaOn), (0, RESTART), (0, RecordIsLost), (3, JobFails), (70, JobManagerRestarts), (20, Weather(CALM))] => Failed;
    stop_is_lost_with_the_status_of_a_stateless_job: SessionWithHa, LastState, [], [(0, AfterTheNextStop(&JobManagerRestarts)), (8, Edit(Mode(Savepoint))), (1, Edit(Code)), (4, RESTART), (0, EditedStatusIsLost), (4, Edit(Mode(Stateless))), (20, Weather(CALM))] => MustRebuild;
    record_of_a_finished_job_is_lost: Ha, Stateless, [], [(20, JobFinishes), (70, JobManagerPodDies), (10, RESTART), (0, RecordIsLost), (10, DeploymentIsDeleted), (20, Weather(CALM))] => MustRebuild;
    job_status_is_lost_before_the_deletion_of_a_suspended_job: Ha, LastState, [SAVEPOINT_ON_DELETION], [(20, Edit(Suspend)), (20, RESTART), (0, JobStatusIsLost), (10, Delete)] => DeletionBlocked;
    job_status_of_a_finished_job_is_lost: NoHa, Stateless, [], [(20, JobFinishes), (90, RESTART), (0, JobStatusIsLost), (20, Weather(CALM))] => MustRebuild;
    record_is_lost_before_the_first_checkpoint: Ha, LastState, [], [(0, NO_SLOTS), (10, RESTART), (0, RecordIsLost), (5, Edit(Code)), (20, Weather(CALM))] => Running;
    record_is_lost_before_the_first_start: Session, Savepoint, [], [(1, AWAY), (0, RecordIsLost), (20, Weather(CALM))] => Running;
    status_of_a_failed_session_job_is_lost_twice_in_its_deletion: SessionWithHa, LastState, [SAVEPOINT_ON_DELETION], [(20, AWAY), (0, JobFails), (1, Delete), (0, RecordIsLost), (8, RESTART), (0, JobStatusIsLost), (20, Weather(CALM))] => MustRebuild or Gone;
    job_status_is_lost_during_a_halt: Ha, LastState, [], [(0, NO_SLOTS), (10, Edit(Code)), (20, JobStatusIsLost), (400, Weather(CALM))] => Running;
    rest_of_a_lost_status_is_lost: Session, Savepoint, [], [(20, Edit(Suspend)), (20, RESTART), (0, JobStatusIsLost), (20, EditedStatusIsLost), (20, Weather(CALM))] => Suspended or MustRebuild;
    job_id_is_lost_behind_a_short_list: Ha, LastState, [], [(20, SHORT_LIST), (1, RESTART), (0, JobStatusIsLost), (1, Edit(Code)), (90, Weather(CALM))] => Running;
    session_job_is_deleted_with_a_lost_status: Session, Stateless, [], [(20, SHORT_LIST), (1, RESTART), (0, EditedStatusIsLost), (1, Delete), (30, Weather(CALM))] => Gone;
    unseen_job_is_left_out_of_the_list: Ha, Savepoint, [], [(1, AWAY), (1, SHORT_LIST), (5, HaMetadataIsDeleted), (1, Edit(Code)), (90, Weather(CALM))] => Running;
    record_is_lost_after_a_recovery_with_the_old_spec: Ha, LastState, [], [(20, SILENCE), (0, AWAY), (0, DeploymentIsDeleted), (0, Edit(FlinkVersion)), (25, RESTART), (0, RecordIsLost), (5, Weather(CALM))] => MustRebuild;
    status_is_refused_in_a_foreground_deletion: Ha, Savepoint, [SAVEPOINT_ON_DELETION], [(20, REFUSALS), (0, DeleteInForeground), (60, Weather(CALM))] => Gone;
    status_is_refused: NoHa, Savepoint, [], [(20, REFUSALS), (0, Edit(Code)), (30, Weather(CALM))] => Running;
    status_is_refused_in_a_blocked_deletion_on_the_oldest_crds: NoHa, Savepoint, [OLDEST_CRDS, SAVEPOINT_ON_DELETION], [(20, Edit(Code)), (20, DeploymentIsDeleted), (1, REFUSALS), (0, Delete), (30, Weather(CALM))] => DeletionBlocked;
    status_is_refused_in_a_deletion: Ha, Savepoint, [SAVEPOINT_ON_DELETION], [(20, REFUSALS), (0, Delete), (60, Weather(CALM))] => Gone;

    deletion: Ha, LastState, [], [(20, Delete)] => Gone;
    deletion_with_a_savepoint: Ha, Stateless, [SAVEPOINT_ON_DELETION, DRAIN, IN_STATUS], [(20, Delete)] => Gone;
    deletion_in_the_foreground: Ha, Savepoint, [SAVEPOINT_ON_DELETION], [(20, DeleteInForeground)] => Gone;
    deletion_in_the_foreground_without_ha: NoHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, DeleteInForeground)] => Gone;
    deletion_in_the_foreground_under_new_defaults: NoHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, DefaultsTurnHaOn), (10, DeleteInForeground)] => Gone;
    deletion_with_no_job_manager: NoHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, DeploymentIsDeleted), (0, Delete)] => DeletionBlocked;
    deletion_of_a_job_that_cannot_start: Ha, LastState, [SAVEPOINT_ON_DELETION], [(20, Edit(Break(BrokenMain))), (20, Edit(Mend)), (0, Delete)] => DeletionBlocked;
    deletion_of_a_suspended_job: Ha, LastState, [SAVEPOINT_ON_DELETION], [(20, Edit(Suspend)), (20, Delete)] => DeletionBlocked;
    deletion_times_out: Ha, Savepoint, [SAVEPOINT_ON_DELETION, DELETION_TIMEOUT], [(20, NO_SLOTS), (2, Delete), (90, Create), (1, Weather(CALM))] => Running;

    savepoint_nonce: Ha, Savepoint, [], [(20, Edit(SavepointNonce)), (10, Edit(SavepointNonce))] => Running;
    savepoint_nonce_in_status: Ha, Savepoint, [IN_STATUS, SHORT_HISTORY], [(20, Edit(SavepointNonce)), (0, Edit(Code)), (20, Edit(SavepointNonce))] => Running;
    history_spares_the_savepoint_in_the_ha_metadata: Ha, Savepoint, [IN_STATUS, SHORT_HISTORY], [(20, Edit(Code)), (5, Edit(SavepointNonce)), (4, DeploymentIsDeleted), (30, Weather(CALM))] => Running;
    history_spares_the_savepoint_of_a_job_with_no_checkpoints: Ha, Savepoint, [IN_STATUS, SHORT_HISTORY, NO_CHECKPOINTS], [(20, Edit(Code)), (20, DeploymentIsDeleted), (20, Edit(SavepointNonce)), (20, Weather(CALM))] => Running;
    deleted_snapshot_may_be_what_a_rebuilt_status_rests_on: Ha, Savepoint, [DISPOSE, NO_CHECKPOINTS], [(20, Edit(Code)), (20, DeploymentIsDeleted), (20, RESTART), (0, StatusIsLost), (20, DeleteSnapshots), (20, Weather(CALM))] => Running;
    history_spares_the_savepoint_of_a_held_redeploy: Ha, LastState, [IN_STATUS, SHORT_HISTORY], [(20, Edit(SavepointNonce)), (10, NO_DRY_RUNS), (0, Edit(Redeploy)), (5, Edit(SavepointNonce)), (20, Weather(CALM))] => Running;
    periodic_savepoints: Ha, Savepoint, [PERIODIC, SHORT_HISTORY, DISPOSE], [(20, Edit(Code)), (100, Weather(CALM))] => Running;
    restore_path_is_deleted_by_hand: Ha, Savepoint, [DISPOSE], [(20, Edit(Code)), (2, NO_SLOTS), (8, DeleteSnapshots), (30, Weather(CALM))] => Running;
    snapshot_is_deleted_in_flight: Ha, Savepoint, [], [(20, NO_SAVEPOINTS), (0, RequestSavepoint), (11, Weather(CALM)), (0, DeleteSnapshots)] => Running;

    blue_to_green_to_blue: PairWithHa, Savepoint, [], [(20, Edit(Code)), (30, Edit(Code))] => Running;
    blue_green_on_old_crds: Pair, Savepoint, [OLD_CRDS], [(20, Edit(Code)), (30, Edit(Suspend)), (20, Edit(Resume))] => Running;
    blue_green_edit_is_undone_under_a_policy: Pair, Savepoint, [ALTERED_SIDES], [(0, Edit(Break(BrokenMain))), (20, Edit(Mend)), (1, Edit(Undo)), (20, Weather(CALM))] => BadSpec;
    blue_green_is_edited_before_its_start_and_then_invalid: Pair, Savepoint, [], [(0, AWAY), (0, REFUSALS), (10, Edit(Code)), (1, Weather(CALM)), (2, Edit(Invalidate)), (20, Weather(CALM))] => BadSpec;
    // The first wait makes the edit arrive between the side's start and the parent's note of it.
    blue_green_first_side_keeps_an_edit_that_was_not_recorded: PairWithHa, Stateless, [], [(0, ParentWaits(Duration::from_millis(900))), (1, Edit(Code)), (1, ParentWaits(Duration::from_secs(20))), (0, Edit(Undo)), (40, Weather(CALM))] => Running;
    blue_green_second_side_loses_its_ha_metadata_as_it_recovers: PairWithHa, LastState, [], [(20, Edit(Code)), (40, AtTheNextBoot(&HaMetadataIsDeleted)), (0, DeploymentIsDeleted), (20, Weather(CALM))] => Failed;
    blue_green_under_a_policy: Pair, Savepoint, [ALTERED_SIDES], [(20, Edit(Code)), (30, Edit(Ignorable))] => Running;
    blue_green_side_is_not_rolled_back_unseen: PairWithHa, Stateless, [ROLLBACK], [(3, Edit(Code)), (4, SILENCE), (90, Weather(CALM))] => Running or BadSpec;
    blue_green_abort: Pair, Savepoint, [SAVEPOINT_ON_DELETION], [(20, Edit(Break(BadImage))), (80, Edit(Ignorable))] => BadSpec;
    blue_green_edits_in_mid_transition: Pair, LastState, [], [(20, Edit(Code)), (3, Edit(Code)), (8, Edit(Suspend)), (20, Edit(Resume))] => Running;
    blue_green_failing_savepoints: Pair, Savepoint, [], [(20, NO_SAVEPOINTS), (0, Edit(Code)), (15, Weather(CALM))] => Running;
    blue_green_fallback_is_abandoned: PairWithHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, JobFails), (70, Edit(Code)), (1, Edit(Code))] => Running;
    blue_green_fallback_is_outrun: Pair, Savepoint, [], [(20, NO_SLOTS), (2, Edit(Code)), (30, Edit(Code)), (31, AWAY), (0, Weather(CALM)), (80, Weather(CALM))] => Running;
    blue_green_side_recovers_after_a_long_wait: PairWithHa, LastState, [], [(20, NODE_LOST), (0, DeploymentIsDeleted), (1, Edit(Code)), (70, Weather(CALM)), (80, Weather(CALM))] => Running;
    blue_green_new_side_is_silent_at_the_deadline: Pair, Stateless, [], [(20, Edit(Code)), (2, ParentWaits(Duration::from_secs(66))), (10, SILENCE), (60, Weather(CALM)), (30, Weather(CALM))] => Running;
    blue_green_only_side_holds_its_edit: Pair, LastState, [], [(20, JobFails), (70, NO_SLOTS), (0, Edit(Code)), (10, JobManagerRestarts), (0, Edit(Break(BadImage))), (1, SILENCE), (10, Weather(CALM)), (70, Weather(CALM))] => KeptRunning or BadSpec;
    blue_green_outlasts_the_operator: Pair, Savepoint, [], [(20, Edit(Code)), (2, LONG_AWAY)] => Running;
    blue_green_serving_side_fails: PairWithHa, Savepoint, [], [(20, JobFails), (70, Edit(Code))] => Running;
    blue_green_only_side_runs_behind_its_status: Pair, Savepoint, [], [(20, JobFails), (70, Edit(Code)), (1, REFUSALS), (8, Edit(Code)), (10, Weather(CALM))] => Running;
    blue_green_side_holds_an_edit_behind_its_status: Pair, Savepoint, [NO_FALLBACK], [(0, NO_DRY_RUNS), (3, Edit(Code)), (3, Edit(Code)), (7, REFUSALS), (0, Edit(Undo)), (0, Edit(Ignorable)), (5, Weather(CALM))] => Running;
    blue_green_side_holds_an_edit_behind_another_error: Pair, Savepoint, [NO_FALLBACK], [(0, NO_DRY_RUNS), (3, Edit(Code)), (3, Edit(Code)), (7, ParentWaits(Duration::from_secs(80))), (0, Edit(Undo)), (0, SILENCE), (80, Weather(CALM))] => Running;
    blue_green_only_side_has_refused_its_edit: Pair, LastState, [WARM], [(20, JobFails), (70, NO_SLOTS), (0, Edit(Code)), (10, JobManagerRestarts), (0, Edit(Break(BrokenMain))), (1, SILENCE), (10, Weather(CALM)), (70, Weather(CALM))] => KeptRunning or BadSpec;
    blue_green_new_side_is_launched_at_the_last_moment: Pair, Stateless, [], [(20, NEW_POLICY), (0, Edit(Code)), (46, Weather(CALM)), (0, DefaultsTurnHaOn), (40, Weather(CALM))] => Running;
    blue_green_first_side_is_rescaled_as_it_starts: PairWithHa, Savepoint, [ADAPTIVE], [(3, REFUSALS), (0, Edit(Rescale)), (1, SHORT_LIST), (10, Weather(CALM))] => Running;
    blue_green_only_side_does_not_answer: Pair, Savepoint, [], [(20, JobFails), (70, Edit(Code)), (1, SILENCE), (8, Edit(Code)), (20, Weather(CALM))] => Running;
    blue_green_only_side_is_edited_past_the_deadline: Pair, Savepoint, [], [(20, JobFails), (70, Edit(Code)), (1, LONG_AWAY), (0, Edit(Code))] => Running;
    blue_green_side_recovers_behind_its_status: Pair, Savepoint, [], [(20, NO_SLOTS), (70, Edit(Code)), (5, REFUSALS), (90, Weather(CALM))] => Running;
    blue_green_silent_side_loses_its_node: PairWithHa, LastState, [], [(20, SILENCE), (70, Edit(Code)), (70, NodeIsLost), (20, Weather(CALM))] => Running;
    blue_green_adopted_side_does_not_answer: Pair, Stateless, [], [(20, NO_SLOTS), (2, Edit(Code)), (8, SILENCE), (9, Edit(Code)), (0, TaskFails), (0, TaskFails), (40, DeploymentIsDeleted), (20, Weather(CALM))] => Running;
    session_savepoint_upgrade: Session, Savepoint, [], [(20, Edit(Code))] => Running;
    session_last_state_upgrade: SessionWithHa, LastState, [], [(20, Edit(Code)), (20, Edit(Suspend)), (15, Edit(Resume))] => Running;
    session_redeploy: Session, Stateless, [], [(20, RequestSavepoint), (10, Edit(Redeploy))] => Running;
    session_broken_main: Session, Savepoint, [], [(20, Edit(Break(BrokenMain))), (20, Edit(Mend))] => Running;
    session_stale_path_is_inherited: Session, Savepoint, [], [(20, JavaLeavesAStalePath), (10, Edit(Code))] => Running;
    session_cluster_restarts: SessionWithHa, Savepoint, [], [(20, RestartSessionCluster), (20, Edit(Code))] => Running;
    session_cluster_restarts_without_ha: Session, Savepoint, [], [(20, RestartSessionCluster), (20, Edit(Code))] => Running;
    session_cluster_restarts_during_a_submission: Session, LastState, [], [(20, Edit(Code)), (4, RestartSessionCluster)] => Running;
    session_cluster_restarts_during_a_rescale: Session, LastState, [ADAPTIVE], [(20, AWAY), (0, RestartSessionCluster), (4, Edit(Rescale)), (20, Weather(CALM))] => Running;
    session_cluster_waits_for_a_savepoint: Session, Savepoint, [], [(20, NO_SAVEPOINTS), (0, RestartSessionCluster), (20, Weather(CALM))] => Running;
    session_job_fails_behind_a_silent_flink: SessionWithHa, LastState, [], [(20, SILENCE), (1, RestartSessionCluster), (20, JobFails), (80, Weather(CALM))] => Failed;
    silent_session_cluster_loses_its_node_and_its_ha_metadata: SessionWithHa, Savepoint, [], [(20, SILENCE), (0, HaMetadataIsDeleted), (1, RestartSessionCluster), (70, NodeIsLost), (1, NODE_LOST), (20, Weather(CALM))] => Running;
    session_job_runs_on_a_lost_node: Session, Stateless, [], [(20, NodeIsLost), (80, Weather(CALM))] => Running;
    session_cluster_is_deleted_again_and_again: SessionWithHa, Savepoint, [], [(20, DeploymentIsDeleted), (3, DeploymentIsDeleted), (20, Weather(CALM))] => Running;
    deleted_cluster_is_searched_for: NoHa, Savepoint, [], [(20, DeploymentIsDeleted), (10, Weather(CALM))] => Running;
    search_waits_for_a_job_manager_on_a_lost_node: NoHa, LastState, [STANDALONE], [(20, NODE_LOST), (0, DeploymentIsDeleted), (30, Weather(CALM))] => Running;
    new_side_cannot_take_a_new_flink_in_place: PairWithHa, LastState, [], [(20, JobFails), (10, NO_SLOTS), (0, Edit(Code)), (10, Edit(Code)), (1, Edit(FlinkVersion)), (5, Weather(CALM)), (90, Weather(CALM))] => Running;
    snapshot_of_a_hand_over_is_deleted_beside_a_finished_side: PairWithHa, Savepoint, [DISPOSE], [(20, Edit(Code)), (2, JobFinishes), (5, AWAY), (7, DeleteSnapshots), (20, Weather(CALM))] => Running;
    search_finds_the_savepoint_of_a_stop: Ha, Savepoint, [], [(20, AfterTheNextStop(&DeploymentIsDeleted)), (0, Edit(Code)), (20, Weather(CALM))] => Running;
    search_follows_an_end_with_no_statistics: SessionWithHa, Savepoint, [], [(20, AfterTheNextStop(&JobManagerRestarts)), (0, Edit(Code)), (20, Weather(CALM))] => Running;
    search_follows_an_end_under_an_earlier_job_manager: Ha, LastState, [], [(20, AWAY), (0, JobFails), (2, JobManagerRestarts), (20, Edit(Restart))] => Running;
    search_passes_over_an_abandoned_run: Ha, LastState, [], [(20, HaMetadataIsDeleted), (0, JobManagerPodDies), (20, Edit(Code)), (30, AWAY), (0, JobFinishes), (2, DeploymentIsDeleted), (20, Weather(CALM))] => ManualRestore;
    search_follows_the_loss_of_ha_metadata: Ha, LastState, [], [(20, Edit(Suspend)), (20, HaMetadataIsDeleted), (1, Edit(Resume))] => Running;
    search_spares_a_job_that_is_left_out_of_the_list: Ha, LastState, [], [(20, AtTheNextBoot(&AWAY)), (0, AtTheNextBoot(&SHORT_LIST)), (0, DeploymentIsDeleted), (80, HaMetadataIsDeleted), (1, Edit(Code)), (90, Weather(CALM))] => Running;
    recovered_job_finishes_before_its_next_checkpoint: Ha, LastState, [], [(20, AtTheNextBoot(&NO_SLOTS)), (0, JobManagerRestarts), (20, Weather(CALM)), (4, JobFinishes), (70, Edit(Code))] => ManualRestore;
    search_finds_the_savepoint_of_a_job_that_stays_unlisted: Ha, Savepoint, [], [(0, AtTheNextBoot(&AWAY)), (3, HaMetadataIsDeleted), (20, AfterTheNextStop(&JobManagerRestarts)), (0, Edit(Code)), (90, Weather(CALM))] => Running;
    search_follows_a_rescale_of_an_unseen_job: Ha, Savepoint, [ADAPTIVE], [(1, SILENCE), (20, JobFails), (2, Edit(Rescale)), (2, DeploymentIsDeleted), (5, Weather(CALM))] => Running;
    search_finds_a_savepoint_that_completes_on_a_lost_node: Ha, Savepoint, [IGNORE_UNKNOWN], [(20, NODE_LOST), (0, AfterTheNextStop(&DeploymentIsDeleted)), (0, Edit(Code)), (20, Weather(CALM))] => Running;
    search_finds_a_savepoint_that_was_passed_over: Ha, Savepoint, [IGNORE_UNKNOWN], [(20, AfterTheNextStop(&ClusterIsDestroyed)), (0, AtTheNextBoot(&NO_SLOTS)), (0, Edit(FlinkVersion)), (0, Edit(Code)), (6, DeploymentIsDeleted), (20, Weather(CALM))] => Running;
    search_fails_for_a_while: Session, Savepoint, [], [(20, NO_SAVEPOINTS), (0, JobManagerRestarts), (70, Weather(CALM))] => Running;
    search_has_a_bad_image: NoHa, Savepoint, [], [(20, AWAY), (0, DeploymentIsDeleted), (0, Edit(Break(BadImage)))] => BadSpec;
    search_finds_nothing_of_a_finished_job: NoHa, Savepoint, [], [(20, AWAY), (0, JobFinishes), (1, DeploymentIsDeleted), (20, Weather(CALM))] => ManualRestore;
    search_finds_nothing_of_a_job_that_finished_unseen: NoHa, Savepoint, [], [(0, AtTheNextBoot(&AWAY_FOR_A_START)), (16, JobFinishes), (1, DeploymentIsDeleted), (20, Weather(CALM))] => ManualRestore;
    search_shows_that_a_job_never_ran: NoHa, Savepoint, [NO_PULL], [(20, Edit(Break(BadImage))), (120, DeploymentIsDeleted), (10, Edit(Mend))] => Running or ManualRestore;
    status_of_a_suspended_job_is_put_back: NoHa, Savepoint, [], [(20, Edit(Suspend)), (20, StatusIsLost), (5, Edit(Resume))] => Running or ManualRestore;
    job_status_of_a_suspended_job_is_put_back: Ha, LastState, [], [(20, Edit(Suspend)), (20, JobStatusIsLost), (5, Edit(Resume))] => Running or ManualRestore;
    session_cluster_starts_on_a_lost_node: Session, Savepoint, [], [(1, NodeIsLost), (5, Weather(CALM)), (10, Delete)] => Gone;
    session_cluster_restarts_during_a_download: Session, Stateless, [], [(20, SubmissionsAreSlow(Duration::from_secs(15))), (0, Edit(Code)), (9, JobManagerRestarts), (14, RESTART), (1, Delete)] => Gone;
    session_job_fails_under_a_leader_on_a_lost_node: SessionWithHa, Savepoint, [], [(20, Edit(Suspend)), (10, NodeIsLost), (10, Edit(Resume)), (12, OperatorIsDown(Duration::from_secs(90))), (20, JobFails), (5, Weather(CALM)), (0, Edit(Suspend)), (90, Edit(Resume))] => Running or ManualRestore;
    session_leader_on_a_lost_node_shows_that_nothing_ran: SessionWithHa, Savepoint, [], [(20, NodeIsLost), (10, SubmissionsAreSlow(Duration::from_secs(5))), (0, Edit(Break(BrokenMain))), (18, RESTART), (1, Edit(Mend)), (100, Weather(CALM))] => Running;
    session_job_waits_for_an_evicted_leader: SessionWithHa, Savepoint, [ADAPTIVE, STANDBY], [(20, Edit(Suspend)), (10, NodeIsLost), (0, Edit(Resume)), (4, Weather(CALM)), (0, NO_SLOTS), (20, JobIsCancelled), (5, Weather(CALM)), (0, Edit(Code))] => Running;
    session_cluster_forgets: Session, Savepoint, [NO_SEARCH], [(20, JobManagerRestarts), (70, Weather(CALM))] => ManualRestore;
    forgotten_job_resumes: Session, Savepoint, [NO_SEARCH, RESUME_FORGOTTEN, NO_CHECKPOINTS], [(20, Edit(Code)), (20, JobManagerRestarts), (70, Weather(CALM))] => Running;
    session_cluster_forgets_an_unseen_job: Session, Savepoint, [NO_SEARCH], [(20, Edit(Code)), (1, AWAY), (6, JobManagerRestarts), (15, JobManagerRestarts), (70, Weather(CALM))] => ManualRestore;
    session_cluster_forgets_a_finished_job: Session, Stateless, [], [(20, JobFinishes), (70, JobManagerRestarts), (70, Weather(CALM))] => Finished;
    session_cluster_and_job_go_together: SessionWithHa, Savepoint, [SAVEPOINT_ON_DELETION], [(20, DeleteAllInForeground)] => Gone;
    session_job_is_recreated: Session, Savepoint, [SAVEPOINT_ON_DELETION], [(20, Delete), (15, Create)] => Running;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;

    #[test]
    fn every_story_has_its_ending() {
        for scenario in SCENARIOS {
            if let Err(failure) = (Plan::Scripted { scenario, mishap: None }).run() {
                panic!("{failure}");
            }
        }
    }

    fn trace_of(scenario: &'static Scenario) -> Vec<String> {
        let trace = Plan::Scripted { scenario, mishap: None }.trace();
        assert_eq!(trace.last().unwrap(), "every rule held", "{trace:#?}");
        trace
    }

    #[test]
    fn trouble_in_a_running_job_is_reported_once_and_only_then() {
        let warnings = |name: &str, reason: &str| {
            let trace = name.parse::<Plan>().unwrap().trace();
            trace.iter().filter(|line| line.contains(&format!("event on job: {reason}"))).count()
        };
        assert_eq!(warnings("checkpoints_fail_for_a_while", "CheckpointsFailing"), 1);
        assert_eq!(warnings("upgrade_while_checkpoints_fail", "CheckpointsFailing"), 1);
        assert_eq!(warnings("rewound_job_is_upgraded", "CheckpointsFailing"), 0);
        assert_eq!(warnings("rewound_job_is_upgraded", "JobRerun"), 1);
        assert_eq!(warnings("rewound_job_is_upgraded", "TaskManagerLost"), 0);
        assert_eq!(warnings("task_managers_crash", "TaskManagerLost"), 2);
    }

    #[test]
    fn with_no_fallback_new_code_starts_only_from_a_savepoint() {
        let trace = "savepoint_is_required_of_a_lost_cluster".parse::<Plan>().unwrap().trace();
        let start = trace.iter().find(|line| line.contains("starts with code 1")).unwrap();
        assert!(start.contains("SYNC_SAVEPOINT"), "{start}");
    }

    #[test]
    fn a_side_that_has_just_been_recovered_hands_over_a_savepoint() {
        let trace = "blue_green_side_recovers_after_a_long_wait".parse::<Plan>().unwrap().trace();
        let start = trace.iter().find(|line| line.contains("starts with code 1")).unwrap();
        assert!(start.contains("SAVEPOINT"), "{start}");
    }

    #[test]
    fn an_invalid_spec_does_not_undo_an_edit_that_a_side_has_got() {
        static SCENARIO: Scenario = Scenario {
            name: "unrecorded",
            setting: Setting::Pair,
            mode: Savepoint,
            options: &[],
            story: &[(20, Edit(Suspend)), (1, Edit(Invalidate)), (30, Weather(CALM))],
            ending: BadSpec,
            after_a_crash: BadSpec,
        };
        let crash_after = |change| Plan::Scripted { scenario: &SCENARIO, mishap: Some((change, 1)) }.trace();
        let is_the_suspension =
            |line: &String| line.trim_start().starts_with("20.") && line.contains("}: update FlinkDeployment");
        let trace = (1..40).map(crash_after).find(|trace| trace.iter().any(is_the_suspension)).unwrap();
        let while_invalid = trace.iter().skip_while(|line| !line.contains("Invalidate"));
        let mut while_invalid = while_invalid.take_while(|line| !line.contains("faults stop"));
        assert!(!while_invalid.any(|line| line.contains("update FlinkDeployment")), "{trace:#?}");
    }

    #[test]
    fn a_release_that_has_failed_for_good_is_rolled_back_at_once() {
        let trace = "failed_release_is_rolled_back".parse::<Plan>().unwrap().trace();
        let time_of = |text| {
            let line = trace.iter().find(|line| line.contains(text)).unwrap();
            line.split_whitespace().next().unwrap().parse::<f64>().unwrap()
        };
        assert!(time_of("event on job: Rollback") - time_of("event on job: Error") < 1.0, "{trace:#?}");
    }

    #[test]
    fn an_edit_after_a_rollback_is_not_reported_as_rolled_back() {
        let trace = "script_is_edited_after_a_rollback".parse::<Plan>().unwrap().trace();
        let (before, after) = trace.split_at(trace.iter().rposition(|line| line.contains("Edit(Code)")).unwrap());
        let says_rolled_back = |line: &String| line.contains("status of job: ROLLED_BACK");
        assert!(before.iter().any(says_rolled_back) && !after.iter().any(says_rolled_back), "{trace:#?}");
    }

    #[test]
    fn a_drained_job_moves_once_and_before_its_pods_are_evicted() {
        let others = ["drain_is_called_off", "drain_outlasts_the_operator"];
        for scenario in SCENARIOS.iter().filter(|it| it.options.contains(&GUARD) && !others.contains(&it.name)) {
            let trace = scenario.name.parse::<Plan>().unwrap().trace();
            let story = || trace.iter().take_while(|line| !line.contains("it has settled"));
            let count = |text| story().filter(|line| line.contains(text)).count();
            let restarts = usize::from(scenario.name != "drain_of_a_task_manager");
            assert_eq!((count("starts with code"), count("StateRewound")), (1 + restarts, 0), "{trace:#?}");
            assert_eq!(count("the drain evicts"), 0, "{trace:#?}");
        }
    }

    #[test]
    fn a_cordon_alone_does_not_stop_a_job_that_cannot_move_warm() {
        for (name, until) in [("drain_with_no_room_to_warm_up", "Drain("), ("drain_is_called_off", "it has settled")] {
            let trace = name.parse::<Plan>().unwrap().trace();
            let story = || trace.iter().take_while(|line| !line.contains(until));
            assert!(story().any(|line| line.contains("event on job: Moving")), "{trace:#?}");
            assert_eq!(story().filter(|line| line.contains("starts with code")).count(), 1, "{trace:#?}");
        }
    }

    #[test]
    fn periodic_savepoints_go_on_while_an_edit_is_held() {
        static SCENARIO: Scenario = Scenario {
            name: "held",
            setting: Setting::Ha,
            mode: Savepoint,
            options: &[PERIODIC],
            story: &[(20, Edit(Break(BadImage))), (200, Weather(CALM))],
            ending: KeptRunning,
            after_a_crash: KeptRunning,
        };
        let trace = trace_of(&SCENARIO);
        let while_held = trace.iter().take_while(|line| !line.contains("faults stop"));
        assert_eq!(while_held.filter(|line| line.contains("take a savepoint")).count(), 4, "{trace:#?}");
    }

    #[test]
    fn an_upgrade_of_a_job_that_is_down_says_why_it_is_cold() {
        static SCENARIO: Scenario = Scenario {
            name: "cold_while_down",
            setting: Setting::Ha,
            mode: Savepoint,
            options: &[WARM],
            story: &[(20, Edit(Code)), (40, JobFails), (20, Edit(Code)), (30, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        let said: Vec<_> = trace.iter().filter(|line| line.contains("event on job: ColdUpgrade")).collect();
        assert!(matches!(said[..], [line] if line.contains("only beside a job that runs")), "{trace:#?}");
    }

    #[test]
    fn exceptions_and_health_are_watched_while_an_edit_is_held() {
        static SCENARIO: Scenario = Scenario {
            name: "held_and_unhealthy",
            setting: Setting::Ha,
            mode: Savepoint,
            options: &[HEALTH_CHECK],
            story: &[(20, Edit(Break(BadImage))), (30, NO_SLOTS), (1400, Weather(CALM))],
            ending: KeptRunning,
            after_a_crash: KeptRunning,
        };
        let trace = trace_of(&SCENARIO);
        let while_held = || trace.iter().take_while(|line| !line.contains("faults stop"));
        for event in ["event on job: JobException", "event on job: RestartUnhealthyJob"] {
            assert!(while_held().any(|line| line.contains(event)), "{event}: {trace:#?}");
        }
    }

    #[test]
    fn a_stateless_job_that_never_ran_keeps_its_initial_savepoint() {
        static SCENARIO: Scenario = Scenario {
            name: "initial_savepoint",
            setting: Setting::NoHa,
            mode: Stateless,
            options: &[],
            story: &[
                (20, RequestSavepoint),
                (10, Delete),
                (20, Edit(Redeploy)),
                (0, Create),
                (1, DeploymentIsDeleted),
                (20, Weather(CALM)),
            ],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        assert!(trace.iter().any(|line| line.contains("RecoverDeployment")), "{trace:#?}");
        let last_start = trace.iter().rfind(|line| line.contains("starts with code")).unwrap();
        assert!(last_start.contains("/savepoints/"), "{trace:#?}");
    }

    /// It is not run with every mishap, since most of them put the submission off until the operator is back.
    #[test]
    fn a_job_that_a_cluster_with_ha_no_longer_lists_is_not_submitted_again() {
        static SCENARIO: Scenario = Scenario {
            name: "unseen",
            setting: Setting::SessionWithHa,
            mode: Savepoint,
            options: &[NO_SEARCH],
            story: &[(20, Edit(Code)), (1, LONG_AWAY), (30, JobFails), (15, JobManagerRestarts), (330, Edit(Code))],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_job_that_flink_leaves_out_of_its_list_is_not_submitted_again() {
        static SCENARIO: Scenario = Scenario {
            name: "left_out",
            setting: Setting::Session,
            mode: Savepoint,
            options: &[],
            story: &[(0, SHORT_LIST), (5, AWAY), (60, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        let story = trace.iter().take_while(|line| !line.contains("it has settled"));
        assert_eq!(story.filter(|line| line.contains("submit job")).count(), 1, "{trace:#?}");
    }

    /// It is not run with every mishap, since some leave the submission in doubt for good.
    #[test]
    fn a_failed_submission_whose_id_is_lost_needs_no_manual_restore() {
        static SCENARIO: Scenario = Scenario {
            name: "failed_submission",
            setting: Setting::Session,
            mode: Savepoint,
            options: &[],
            story: &[(20, Edit(Break(BrokenMain))), (1, RESTART), (0, JobStatusIsLost), (20, Weather(CALM))],
            ending: MustRebuild,
            after_a_crash: MustRebuild,
        };
        trace_of(&SCENARIO);
    }

    /// It is not run with every mishap, since most of them put the submission off until the id is lost.
    #[test]
    fn a_job_that_flink_has_expired_does_not_start_empty() {
        static SCENARIO: Scenario = Scenario {
            name: "expired",
            setting: Setting::SessionWithHa,
            mode: LastState,
            options: &[],
            story: &[(5, AWAY_FOR_A_START), (8, RESTART), (0, JobStatusIsLost), (0, JobFails), (4000, Weather(CALM))],
            ending: MustRebuild,
            after_a_crash: MustRebuild,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_session_job_takes_a_last_checkpoint_for_an_edit_of_its_cluster() {
        static SCENARIO: Scenario = Scenario {
            name: "cluster_edit",
            setting: Setting::Session,
            mode: LastState,
            options: &[],
            story: &[(20, RestartSessionCluster)],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        let before_the_cancel = trace.iter().take_while(|line| !line.contains("cancel job"));
        assert_eq!(before_the_cancel.filter(|line| line.contains("take a checkpoint")).count(), 1, "{trace:#?}");
    }

    /// It is not run with every mishap, since some put the submission off until the operator is back.
    #[test]
    fn a_job_is_not_submitted_again_to_a_cluster_that_has_gained_ha() {
        static SCENARIO: Scenario = Scenario {
            name: "gained_ha",
            setting: Setting::Session,
            mode: Savepoint,
            options: &[NO_SEARCH],
            story: &[(20, Edit(Code)), (1, AWAY), (5, DefaultsTurnHaOn), (1, DeploymentIsDeleted), (90, Weather(CALM))],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_failed_start_whose_cause_is_lost_says_so_and_names_its_path() {
        let trace = "cause_of_failure_is_lost".parse::<Plan>().unwrap().trace();
        let report = trace.iter().find(|line| line.contains("event on job: Error")).unwrap();
        assert!(report.contains("The cause could not be read") && report.contains("restore /savepoints/"), "{report}");
    }

    /// It is not run with every mishap: an operator that is also away needs the user's word.
    #[test]
    fn a_bad_release_is_undone_with_no_right_to_read_logs() {
        static SCENARIO: Scenario = Scenario {
            name: "no_logs",
            setting: Setting::Ha,
            mode: Savepoint,
            options: &[NO_LOGS],
            story: &[(20, Edit(Break(LacksOperator))), (20, Edit(Mend))],
            ending: Running,
            after_a_crash: Running,
        };
        if let Err(failure) = (Plan::Scripted { scenario: &SCENARIO, mishap: None }).run() {
            panic!("{failure}");
        }
    }

    /// It is not run with every mishap, since most of them let the new side take over before it stumbles.
    #[test]
    fn a_new_side_that_has_rolled_back_serves_if_the_old_one_is_down() {
        static SCENARIO: Scenario = Scenario {
            name: "rolled_back_side",
            setting: Setting::PairWithHa,
            mode: Savepoint,
            options: &[ROLLBACK],
            story: &[
                (20, JobFails),
                (70, Edit(Code)),
                (5, NO_SLOTS),
                (70, Edit(Break(BrokenMain))),
                (20, Weather(CALM)),
            ],
            ending: RolledBack,
            after_a_crash: RolledBack,
        };
        trace_of(&SCENARIO);
    }

    /// It is not run with every mishap: after a second crash nothing shows the savepoint, and the deletion waits.
    #[test]
    fn a_deletion_goes_on_from_a_stop_that_an_earlier_process_could_not_store() {
        static SCENARIO: Scenario = Scenario {
            name: "unstored_stop",
            setting: Setting::Ha,
            mode: Savepoint,
            options: &[SAVEPOINT_ON_DELETION],
            story: &[(20, REFUSALS), (0, AfterTheNextStop(&AWAY)), (0, Delete), (60, Weather(CALM))],
            ending: Gone,
            after_a_crash: Gone,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_halt_that_arrives_after_the_job_managers_start_does_not_prove_that_nothing_ran() {
        static SCENARIO: Scenario = Scenario {
            name: "overtaken_halt",
            setting: Setting::NoHa,
            mode: LastState,
            options: &[],
            story: &[(0, AtTheNextBoot(&NodeIsLost)), (0, AtTheNextBoot(&AWAY)), (2, Edit(Code)), (20, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        let has_a_late_halt = |plan: &Plan| plan.trace().iter().any(|line| line.contains("Late(2s): halt"));
        let plan = Plan::every_mishap(&SCENARIO).into_iter().find(has_a_late_halt).unwrap();
        assert_eq!(plan.run().unwrap().ending, ManualRestore);
    }

    #[test]
    fn an_overtaken_halt_is_corrected_although_the_cache_does_not_show_it() {
        static SCENARIO: Scenario = Scenario {
            name: "hidden_halt",
            setting: Setting::NoHa,
            mode: LastState,
            options: &[STANDALONE],
            story: &[
                (0, AtTheNextBoot(&NodeIsLost)),
                (2, OperatorIsDown(Duration::from_millis(640))),
                (0, Edit(Code)),
                (0, ClusterWatchLags(Duration::from_secs(30))),
                (20, Weather(CALM)),
            ],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_job_that_is_not_listed_has_the_cause_from_an_earlier_log() {
        static SCENARIO: Scenario = Scenario {
            name: "logged_cause",
            setting: Setting::Ha,
            mode: LastState,
            options: &[STANDBY, NO_SEARCH],
            story: &[
                (20, AtTheNextBoot(&HaMetadataIsDeleted)),
                (0, AtTheNextBoot(&AWAY)),
                (0, Edit(Code)),
                (90, Weather(CALM)),
            ],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        let trace = trace_of(&SCENARIO);
        assert!(trace.iter().any(|line| line.contains("logged that it failed: Cannot find checkpoint")), "{trace:#?}");
    }

    #[test]
    fn the_storage_is_not_searched_for_an_earlier_run_of_a_session_job() {
        static SCENARIO: Scenario = Scenario {
            name: "outdated_status",
            setting: Setting::Session,
            mode: LastState,
            options: &[],
            story: &[
                (20, StatusIsBackedUp),
                (0, Edit(Code)),
                (30, JobManagerRestarts),
                (30, StatusIsRestored),
                (20, Weather(CALM)),
            ],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        let trace = Plan::Scripted { scenario: &SCENARIO, mishap: None }.trace();
        let restored = trace.iter().skip_while(|line| !line.contains("StatusIsRestored"));
        let lines: Vec<_> = restored.take_while(|line| !line.contains("faults stop")).collect();
        assert!(lines.iter().any(|line| line.contains("lists the later job")), "{trace:#?}");
        assert!(lines.iter().all(|line| !line.contains("create Pod")), "{trace:#?}");
    }

    #[test]
    fn a_session_job_keeps_its_finalizer_while_it_runs_on_a_lost_node() {
        static SCENARIO: Scenario = Scenario {
            name: "lost_node",
            setting: Setting::Session,
            mode: Stateless,
            options: &[],
            story: &[(20, NODE_LOST), (0, DeploymentIsDeleted), (1, Delete), (20, Weather(CALM))],
            ending: Gone,
            after_a_crash: Gone,
        };
        let trace = trace_of(&SCENARIO);
        let in_deletion = trace.iter().skip_while(|line| !line.ends_with("  Delete"));
        let mut on_the_lost_node = in_deletion.take_while(|line| !line.contains("faults stop")).peekable();
        assert!(on_the_lost_node.peek().is_some(), "{trace:#?}");
        assert!(on_the_lost_node.all(|line| !line.contains("update the finalizers")), "{trace:#?}");
    }

    #[test]
    fn each_redeployment_by_the_autoscaler_takes_a_last_checkpoint() {
        static SCENARIO: Scenario = Scenario {
            name: "two_rescales",
            setting: Setting::Ha,
            mode: LastState,
            options: &[AUTOSCALER],
            story: &[(20, LoadChanges), (90, LoadChanges), (90, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        let story = trace.iter().take_while(|line| !line.contains("faults stop"));
        assert_eq!(story.filter(|line| line.contains("take a checkpoint")).count(), 2, "{trace:#?}");
    }

    /// It is not run with every mishap: any delay makes the new side miss its deadline.
    #[test]
    fn a_failed_call_at_the_deadline_aborts_no_transition() {
        static SCENARIO: Scenario = Scenario {
            name: "silence_at_the_deadline",
            setting: Setting::Pair,
            mode: Savepoint,
            options: &[],
            story: &[(20, Edit(Code)), (2, NO_SLOTS), (42, Weather(CALM)), (5, SILENCE), (8, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        trace_of(&SCENARIO);
    }

    #[test]
    fn a_first_deployment_that_is_taken_back_is_not_reported_as_a_lost_status() {
        static SCENARIO: Scenario = Scenario {
            name: "taken_back",
            setting: Setting::Session,
            mode: Savepoint,
            options: &[],
            story: &[(1, Edit(Suspend)), (20, Weather(CALM))],
            ending: Suspended,
            after_a_crash: Suspended,
        };
        for plan in Plan::every_mishap(&SCENARIO) {
            let trace = plan.trace();
            assert!(trace.iter().all(|line| !line.contains("StatusLost")), "{trace:#?}");
        }
    }

    #[test]
    fn a_second_search_is_not_overdue_because_the_first_took_long() {
        static SCENARIO: Scenario = Scenario {
            name: "second_search",
            setting: Setting::NoHa,
            mode: Savepoint,
            options: &[],
            story: &[
                (20, DeploymentIsDeleted),
                (2, REFUSALS),
                (60, Edit(Code)),
                (0, Weather(CALM)),
                (20, Weather(CALM)),
            ],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        assert_eq!(trace.iter().filter(|line| line.contains("create Pod job-search")).count(), 2, "{trace:#?}");
        assert!(trace.iter().all(|line| !line.contains("event on job: SearchingStorage")), "{trace:#?}");
    }

    #[test]
    fn a_manual_restore_names_what_a_recovered_job_started_from() {
        static SCENARIO: Scenario = Scenario {
            name: "recovered_and_lost",
            setting: Setting::Ha,
            mode: LastState,
            options: &[NO_SEARCH],
            story: &[
                (20, DeploymentIsDeleted),
                (20, HaMetadataIsDeleted),
                (0, DeploymentIsDeleted),
                (20, Weather(CALM)),
            ],
            ending: ManualRestore,
            after_a_crash: ManualRestore,
        };
        let trace = trace_of(&SCENARIO);
        assert!(trace.iter().any(|line| line.contains("If there is none, it is /checkpoints/")), "{trace:#?}");
    }

    #[test]
    fn a_job_with_no_checkpoint_gets_a_new_id() {
        static SCENARIO: Scenario = Scenario {
            name: "no_checkpoint",
            setting: Setting::Ha,
            mode: LastState,
            options: &[],
            story: &[(0, NO_SLOTS), (10, Edit(Code)), (20, Weather(CALM))],
            ending: Running,
            after_a_crash: Running,
        };
        let trace = trace_of(&SCENARIO);
        let starts = trace.iter().filter(|line| line.contains("starts with code"));
        let ids: Vec<_> = starts.map(|line| line.split_whitespace().nth(2)).collect();
        assert!(ids.len() == 2 && ids[0] != ids[1], "{trace:#?}");
    }

    #[test]
    fn a_seed_replays_exactly() {
        for seed in 0..10 {
            let trace = Plan::Random { seed }.trace();
            assert_eq!(trace.last().unwrap(), "every rule held", "seed {seed}");
            assert_eq!(trace, Plan::Random { seed }.trace());
        }
    }
}
