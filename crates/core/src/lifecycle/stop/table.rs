//! How to stop a run so that its state reaches the next run.
//!
//! The first row of [`TABLE`] counts whose conditions include the job's, and whose facts all hold. A
//! fact may cost a read, so facts are asked from left to right, and only as far as needed.

use Condition::{Broken, Cancelling, Down, Ended, Ending, Failing, Halting, NotRunning, Running, Silent, Unlisted};
#[allow(clippy::enum_glob_use, reason = "the table uses every fact")]
use Fact::*;
use Test::{Is, Not};

/// What Drey has observed of the job and its JobManager.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Condition {
    /// The job runs, or a session cluster answers.
    Running,
    /// Flink lists the job as starting or restarting.
    NotRunning,
    Failing,
    Cancelling,
    /// The job has ended, and its final state is not known yet.
    Ending,
    Ended,
    /// The JobManager is starting, or does not answer.
    Silent,
    /// The JobManager cannot start.
    Broken,
    /// The JobManager answers, and does not know the job.
    Unlisted,
    /// The JobManager is scaled to zero, and still has a pod.
    Halting,
    /// No JobManager is left.
    Down,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fact {
    /// The user asks to drop the state, or to replace it with a savepoint.
    WantsReset,
    WantsSavepoint,
    /// The job is stateless, and Drey restarts it by itself.
    StateIsOptional,
    IsEdit,
    IsDeletion,
    ChangesVersion,
    /// The options ask for a cancel where a halt would do, or held pods wait for a path.
    PrefersCancel,
    /// The goal allows a checkpoint in place of a savepoint.
    CheckpointWillDo,

    /// A session cluster has none, and its jobs have stopped by the time that it is asked to.
    HasJob,
    HasOwnCluster,
    /// In a foreground deletion, the garbage collector is taking a cluster that HA can bring back.
    ClusterIsCollected,
    HasSavepointDirectory,
    /// The run started in held pods, and Drey has not seen its job since. Its plan may not be in the HA metadata.
    StartedWarmUnseen,
    /// No JobManager of this run has had the job's tasks.
    NeverRan,
    /// Drey has never seen the job with tasks, and the HA metadata does not have it. So it has either never run,
    /// or has ended and left a result in the storage.
    IsUnseenAndNotInHa,
    /// A JobManager runs, and a sidecar keeps its pod from getting ready.
    PodIsUnready,
    /// The Deployment is deleted, and a pod of it has yet to end. That pod may still complete a checkpoint, or end the job.
    JobManagerLingers,
    /// The job's own cluster has no JobManager and will get none, so nothing changes its HA metadata any more.
    ClusterIsGone,
    /// The JobManager stopped answering only a moment ago. If the job has just ended, only this
    /// JobManager knows where its state is.
    SilenceIsBrief,

    /// The last checkpoint is older than the options allow for a last-state upgrade.
    CheckpointIsTooOld,
    CheckpointIsUnderWay,
    RetainsCheckpoints,
    /// A cancel deletes the HA metadata, so Flink has to be able to name the last checkpoint.
    CancelWouldNameCheckpoint,

    HaHoldsJob,
    HaHoldsCheckpoint,
    /// The next run has the same Flink version, HA type and job id.
    HaCarriesOver,
    /// The HA metadata leads to the job's state, and the next run can read it.
    HaIsUsable,
    /// The HA metadata of a job that takes no checkpoints holds only what the job began with. A job
    /// that has yet to complete its first checkpoint is given one try at a savepoint.
    HaFollowsTheJob,
    /// The job ended before it had tasks. A `main` that fails leaves the HA metadata as it was.
    EndedBeforeItsTasks,
    /// A stop's savepoint may have completed, and then the HA metadata points to an older state.
    SavepointOutcomeIsUnknown,

    /// The job has processed all of its input, so Flink deletes its checkpoints.
    HasFinished,
    FinalStateIsKnown,
    /// The run started empty, or from a path.
    OriginIsPath,
    /// The same, or Drey has recorded which checkpoint the run restored from the HA metadata.
    OriginIsKnown,
    /// The record was rebuilt, so the run's origin is not known, and the job has no checkpoint yet.
    NothingNamesTheState,
    /// A search of the storage would be made, and its result could be trusted.
    CanSearch,
    /// The job was in the HA metadata, and is no longer. So no JobManager will recover its state.
    HasLeftHa,
    /// Flink does not know the job, has no plan to recover it from, and has had the time to run `main`.
    WillStayUnlisted,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    /// Stop the job with a savepoint.
    Savepoint,
    /// Cancel the job, and go on from its retained checkpoint.
    Cancel,
    /// Scale the JobManager to zero, and go on from the HA metadata.
    Halt,
    /// The same, and note on the Deployment that the job never ran.
    HaltUnstarted,
    /// Give the state up. A job on a session cluster is cancelled first.
    Discard,
    /// Nothing runs any more, so the next run's state can be recorded.
    Record(Source),
    /// Remove what is left of the cluster, and look for the state in the storage. Refuse if it is not found.
    Search(Obstacle),
    Wait(Awaited),
    /// Only the user can go on.
    Refuse(Obstacle),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Source {
    /// The job's final state, or the last one that Drey saw.
    StoredState,
    /// What the run itself started from.
    Origin,
    HaMetadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Awaited {
    GarbageCollector,
    Cancellation,
    Checkpoint,
    RunningJob,
    SavepointOutcome,
    JobManager,
    LastPod,
    /// The job has to run with its old spec first, since the new one cannot read its HA metadata.
    OldSpec,
    /// Whatever the observation itself waits for.
    Observation,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Obstacle {
    NoRetainedCheckpoints,
    UnreadableHaMetadata,
    NoFinalState,
    UnknownSavepoint,
    GoneWithoutHa,
    BrokenWithoutHa,
    Forgotten,
}

#[derive(Clone, Copy)]
enum Test {
    Is(Fact),
    Not(Fact),
}

const ANY: &[Condition] =
    &[Running, NotRunning, Failing, Cancelling, Ending, Ended, Silent, Broken, Unlisted, Halting, Down];
/// A JobManager may exist, and Flink does not tell about the job.
const UNSEEN: &[Condition] = &[Silent, Broken, Unlisted];

#[rustfmt::skip]
const TABLE: &[(&[Condition], &[Test], Method)] = {
    use Method::{Cancel, Discard, Halt, HaltUnstarted, Record, Refuse, Savepoint, Search, Wait};
    &[
    (ANY,           &[Not(HasJob)],                                                      Discard),
    (&[Running],    &[Is(WantsSavepoint), Is(ClusterIsCollected)],                       Wait(Awaited::GarbageCollector)),
    (ANY,           &[Is(WantsReset)],                                                   Discard),

    (&[Running],    &[Is(WantsSavepoint)],                                               Savepoint),
    (&[Running],    &[Is(ChangesVersion), Is(HasSavepointDirectory)],                    Savepoint),
    (&[Running],    &[Not(StateIsOptional), Is(NothingNamesTheState)],                   Savepoint),
    (&[Running],    &[Is(CheckpointIsTooOld), Is(CheckpointIsUnderWay)],                 Wait(Awaited::Checkpoint)),
    (&[Running],    &[Is(CheckpointIsTooOld)],                                           Savepoint),
    (&[Running],    &[Is(HaIsUsable), Not(PrefersCancel), Is(HasSavepointDirectory),
                      Is(IsEdit), Not(HaFollowsTheJob)],                                 Savepoint),
    (&[Running],    &[Is(HaIsUsable), Not(PrefersCancel)],                               Halt),
    (&[Running],    &[Is(StateIsOptional)],                                              Discard),
    (&[Running],    &[Is(RetainsCheckpoints)],                                           Cancel),
    (&[Running],    &[Is(HasSavepointDirectory)],                                        Savepoint),
    (&[Running],    &[Is(HaIsUsable)],                                                   Halt),
    (&[Running],    &[],                                                                 Refuse(Obstacle::NoRetainedCheckpoints)),

    (&[NotRunning], &[Not(CheckpointWillDo)],                                            Wait(Awaited::RunningJob)),
    (&[NotRunning], &[Not(StateIsOptional), Is(NothingNamesTheState)],                   Wait(Awaited::RunningJob)),
    (&[NotRunning], &[Is(HaIsUsable), Not(PrefersCancel)],                               Halt),
    (&[NotRunning], &[Is(StateIsOptional)],                                              Discard),
    (&[NotRunning], &[Is(CancelWouldNameCheckpoint)],                                    Cancel),
    (&[NotRunning], &[Is(HaIsUsable)],                                                   Halt),
    (&[NotRunning], &[],                                                                 Wait(Awaited::RunningJob)),

    // A failing job is about to delete its HA metadata.
    (&[Failing],    &[],                                                                 Wait(Awaited::RunningJob)),
    (&[Cancelling], &[],                                                                 Wait(Awaited::Cancellation)),
    (&[Ending],     &[],                                                                 Wait(Awaited::Observation)),
    (&[Halting],    &[],                                                                 Halt),

    (&[Ended],      &[Is(EndedBeforeItsTasks), Is(HaHoldsCheckpoint), Is(HaCarriesOver)], Record(Source::HaMetadata)),
    (&[Ended],      &[Is(EndedBeforeItsTasks), Is(HaHoldsCheckpoint),
                      Not(StateIsOptional)],                                             Refuse(Obstacle::UnreadableHaMetadata)),
    (&[Ended],      &[Is(FinalStateIsKnown)],                                            Record(Source::StoredState)),
    (&[Ended],      &[Is(StateIsOptional)],                                              Discard),
    (&[Ended],      &[Is(IsDeletion)],                                                   Record(Source::StoredState)),
    // The cluster went before Flink could delete the finished job's checkpoints.
    (&[Ended],      &[Is(HasFinished), Is(ClusterIsGone), Is(HaHoldsCheckpoint),
                      Is(HaCarriesOver)],                                                Record(Source::HaMetadata)),
    (&[Ended],      &[Is(HasFinished), Is(ClusterIsGone), Is(HaHoldsCheckpoint)],        Refuse(Obstacle::UnreadableHaMetadata)),
    (&[Ended],      &[Not(HasFinished), Is(CanSearch)],                                  Search(Obstacle::NoFinalState)),
    (&[Ended],      &[],                                                                 Refuse(Obstacle::NoFinalState)),

    (&[Unlisted],   &[Not(HasOwnCluster), Not(StateIsOptional)],                         Search(Obstacle::Forgotten)),
    (UNSEEN,        &[Is(NeverRan)],                                                     HaltUnstarted),
    (UNSEEN,        &[Is(SavepointOutcomeIsUnknown), Is(StateIsOptional)],               Discard),
    (&[Unlisted],   &[Is(SavepointOutcomeIsUnknown), Is(CanSearch), Is(WillStayUnlisted)], Search(Obstacle::UnknownSavepoint)),
    // A JobManager that starts again knows from its result store whether the job has ended.
    (UNSEEN,        &[Is(SavepointOutcomeIsUnknown)],                                    Wait(Awaited::SavepointOutcome)),
    (UNSEEN,        &[Not(SilenceIsBrief), Is(CheckpointWillDo), Is(HaIsUsable)],        Halt),
    // The job has ended under the held JobManager, so this cluster will never take its savepoint.
    (&[Unlisted],   &[Is(StartedWarmUnseen), Is(HaIsUsable), Is(WillStayUnlisted)],      Halt),
    (UNSEEN,        &[Is(StateIsOptional)],                                              Discard),
    (&[Broken],     &[Not(HasOwnCluster)],                                               Wait(Awaited::Observation)),
    // The release dies before its job, as when `main` exits.
    (&[Broken],     &[Is(IsUnseenAndNotInHa), Is(CanSearch), Not(PodIsUnready)],         Search(Obstacle::BrokenWithoutHa)),
    (&[Unlisted],   &[Is(IsUnseenAndNotInHa), Is(CanSearch), Is(WillStayUnlisted)],      Search(Obstacle::GoneWithoutHa)),
    (&[Broken],     &[Not(HaHoldsJob)],                                                  Refuse(Obstacle::BrokenWithoutHa)),
    (&[Unlisted],   &[Is(HaHoldsCheckpoint), Not(HaCarriesOver)],                        Wait(Awaited::OldSpec)),
    (&[Unlisted],   &[Is(HasLeftHa), Is(CanSearch), Is(WillStayUnlisted)],               Search(Obstacle::GoneWithoutHa)),
    (UNSEEN,        &[],                                                                 Wait(Awaited::JobManager)),

    (&[Down],       &[Is(SavepointOutcomeIsUnknown), Is(StateIsOptional)],               Discard),
    (&[Down],       &[Is(SavepointOutcomeIsUnknown)],                                    Search(Obstacle::UnknownSavepoint)),
    (&[Down],       &[Is(NeverRan), Is(OriginIsKnown)],                                  Record(Source::Origin)),
    (&[Down],       &[Is(HaHoldsJob), Is(JobManagerLingers)],                            Wait(Awaited::LastPod)),
    // A job with no checkpoint gets a new id. The old id's directory may hold a checkpoint of an abandoned run.
    (&[Down],       &[Is(HaHoldsJob), Not(HaHoldsCheckpoint), Is(OriginIsPath)],         Record(Source::Origin)),
    (&[Down],       &[Is(HaHoldsJob), Is(HaCarriesOver)],                                Record(Source::HaMetadata)),
    (&[Down],       &[Is(StateIsOptional)],                                              Discard),
    (&[Down],       &[Is(HaHoldsJob)],                                                   Refuse(Obstacle::UnreadableHaMetadata)),
    (&[Down],       &[],                                                                 Search(Obstacle::GoneWithoutHa)),
    ]
};

pub(super) fn choose<E>(condition: Condition, holds: impl FnMut(Fact) -> Result<bool, E>) -> Result<Method, E> {
    Ok(TABLE[matching_row(condition, holds)?].2)
}

fn matching_row<E>(condition: Condition, mut holds: impl FnMut(Fact) -> Result<bool, E>) -> Result<usize, E> {
    'rows: for (index, (_, tests, _)) in TABLE.iter().enumerate().filter(|(_, row)| row.0.contains(&condition)) {
        for test in *tests {
            let passes = match *test {
                Is(fact) => holds(fact)?,
                Not(fact) => !holds(fact)?,
            };
            if !passes {
                continue 'rows;
            }
        }
        return Ok(index);
    }
    unreachable!("each condition has a row with no test, as the tests show")
}

#[cfg(test)]
mod tests;
