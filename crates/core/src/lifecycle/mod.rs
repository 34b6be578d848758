//! The lifecycle of an application, a session job and a session cluster.
//!
//! ```text
//!                          ┌──────────────────────┐
//!                          │                      ▼
//!  New ──▶ Starting ──▶ Running ──▶ Stopping ──▶ Ended
//!           ▲  ▲           │           │           │
//!           │  └───────────┴─────┬─────┴───────────┘  the write-ahead
//!           │                    ▼
//!       Suspended ◀──────── Suspending
//! ```
//!
//! [`crate::ledger::Lifecycle`] is the enum, and each state has a file in [`states`]. `Lost`, which only
//! damage from outside leads to, has [`crate::lost_status`].
//!
//! | From | To | When | Decided in |
//! | --- | --- | --- | --- |
//! | `New` | `Starting` | The spec is valid, and not suspended | `states/new.rs` |
//! | `Starting` | `Running` | The new cluster is provisioned | `deployment/workload/launch.rs`, called from `states/starting.rs`, or from `deletion.rs` for its savepoint |
//! | `Starting` | `Running` | Held pods are ready, and no old pod can run the old job | `deployment/warm/start.rs` |
//! | `Starting`, `Suspending` | `Running` | Flink lists the submitted job or may have run it, or a cluster exists already | `states/starting.rs` |
//! | `Starting`, `Suspending` | Either | An edit comes before the next run has started, or nothing names the state any more | `states/starting.rs` |
//! | `Running` | `Stopping` | A goal needs a savepoint, a cancel or a halt | `stop/requests.rs` |
//! | `Running` | `Stopping` | An earlier operator process may have sent a deletion's stop, and could not store that | `deletion.rs` |
//! | `Stopping` | `Running` | The stop's savepoint has failed, and the Java operator had not begun that stop | `states/stopping.rs` |
//! | `Stopping` | The same | Drey adds its request to a stop that the Java operator began, or changes its request | `stop/requests.rs` |
//! | `Stopping` | `Ended` | The stop's savepoint has completed | `states/stopping.rs` |
//! | `Running`, `Stopping` | `Ended` | Flink reports that the job is over | `observe/end.rs` |
//! | `Running`, `Stopping` | `Ended` | A JobManager's log shows that the job failed to start | `observe/mod.rs` |
//! | `Ended` | `Running`, `Stopping` | Flink contradicts an end that Drey found in the status | `observe/stored_end.rs` |
//! | `Ended` | `Running` | Somebody else has written an end during a warm start | `deployment/warm/adoption.rs` |
//! | `Running`, `Stopping`, `Ended` | `Starting`, `Suspending` | There is a goal, and nothing can change the job's state any more | `stop/mod.rs`, `deletion.rs` |
//! | `Running`, `Stopping`, `Ended` | The same | An edit needs no restart. If only the Java operator had begun a stop, `Stopping` becomes `Running` | `edit.rs` |
//! | `Suspending` | `Suspended` | The cluster is gone | `states/suspending.rs` |
//! | `Suspending` | `New` | The same, if the job never ran | `states/suspending.rs` |
//! | `Suspended` | The same | An edit leaves the job suspended | `states/suspended.rs` |
//! | `Suspended` | `Starting` | The user resumes the job | `states/suspended.rs` |
//! | Any | `Lost` | Somebody else removes the record, or a FlinkDeployment's status is older than its cluster. With no sign of an earlier run, the state is `New` | `ledger/java_status.rs`, `deployment/survivor.rs` |
//! | `New` | `Lost` | The status is blank after an edit or a deletion, or a run is found whose spec is not known | `ledger/transitions.rs`, `lost_status.rs` |
//! | `Lost`, `New`, `Starting`, `Suspending` | `Running` | A run is found that the status does not record, or a `Lost` resource is deleted | `lost_status.rs` |
//! | Any | The state before | The status has been emptied, and this process remembers it | `recall.rs` |
//! | `Lost` | `Starting` | Nothing runs, and the resource has no job or the user has said what to start from | `lost_status.rs`, `states/new.rs` |
//! | `Ended` | `Running`, `Stopping` | A session job's id is lost, and its job is found | `session_job/survivor.rs` |
//! | `Starting`, `Suspending` | `Running` | A session job's id is lost, and the user says to go on | `session_job/survivor.rs` |
//!
//! A *goal* is a reason to replace the current run. A deletion, an edit and the rollback of a cluster are
//! goals in every state that has a run, in that order (`states/mod.rs`), and each state adds its own.
//! `stop/table.rs` says how the run is stopped for a goal. If nothing names the job's state, a stop and a start
//! first [`search`] its storage. A deletion is not a state: it takes a run to `Starting`, and [`deletion`] removes
//! the finalizer in any state that has no run.
//!
//! A status that the Java operator left in the middle of a stop reads as `Stopping`. A session cluster has
//! no job to stop, so it goes from `Running` straight to `Starting`. For an edit, `edit.rs` first has
//! its jobs stop.
//!
//! Drey starts every run from `Starting`, so a first deployment, an upgrade, a rollback and a recovery differ
//! only in how they get there. Nothing that holds state is removed before the write-ahead is stored,
//! and no cluster starts before `Running` is. [`warm`] has what a warm upgrade adds to these states: while
//! its pods are being adopted, the state is `Running`, and the adoption comes before any observation or goal.
//! [`moving`] takes a job off a drained node, by an ordinary stop or within `Running`.

mod chores;
mod deletion;
mod edit;
mod goal;
mod moving;
mod observe;
mod observed;
mod placement;
mod reconciler;
mod rescale;
mod restart;
mod rollback;
mod search;
mod states;
mod stop;
mod trial;
mod warm;

pub(crate) use chores::history::claims_savepoints;
pub(crate) use chores::triggers::{LABEL_TRIGGER, snapshot_object, snapshot_resources_enabled};
pub(crate) use moving::{place_in_queue, warm_move};
pub(crate) use observe::end::{keep_failure, stored_failure};
pub(crate) use observe::known_checkpoint::{locate_checkpoint, named_checkpoint};
pub(crate) use observe::{knows_job, waiting_for_former_job_manager};
pub(crate) use observed::Observed;
pub(crate) use placement::{
    HaFate, HaState, Host, Inheritance, LastLaunch, OwnCluster, Patience, Placement, Preflight, Reachability,
    RestartNotice, Run, Scaling, SharedCluster, Stake, waiting_for_pods,
};
pub(crate) use reconciler::Reconciler;
pub(crate) use rollback::{deadline as rollback_deadline, notice as rollback_notice, trouble_of_the_stable_spec};
pub(crate) use trial::checkpoint_directory;
