//! Looks for a job's newest state in its storage, when neither Flink nor the HA metadata names it.
//!
//! A search begins only once no JobManager can run the job, so its result stays true. Flink deletes the
//! checkpoints of a job that finishes, so a search that finds nothing does not show that there was no state.

use std::time::Duration;

use drey_api::config::Config;
use drey_api::options::{self, Propagation};
use drey_api::record::Stop;
use drey_api::{Digest, FlinkVersion, OwnerReference, Time};
use drey_flink::cluster::{Blueprint, FoundSnapshot, Search, SearchReport};
use drey_flink::{Object, ObjectKind, Role, keys};

use super::placement::{HaFate, waiting_for_pods};
use super::reconciler::Reconciler;
use crate::diff::Comparable;
use crate::facts::{PodProblem, SearchOutcome};
use crate::ledger::SavedState;
use crate::pass::{Flow, Receipt};
use crate::progress::{Activity, Pace, Progress, Trouble};
use crate::{ActionError, Component, Effect, Event, Freshness, Reason, Target};

const SEARCHING: Reason = Reason::SearchingStorage;
/// No watch covers the pod.
const POLL: Duration = Duration::from_secs(1);
/// About what a cluster takes to start and to complete its first checkpoint.
const BRIEF_RUN: Duration = Duration::from_mins(1);

pub(super) enum Finding {
    Pending(Progress),
    Found(SavedState),
    /// With a sentence for the user, unless no search was possible.
    Nothing(Option<String>),
}

/// A stop's savepoint counts only if it is of this run: its name has just six digits of the job's id.
fn newest(report: &SearchReport, stop_requested: Option<Time>) -> Option<&FoundSnapshot> {
    let checkpoint = report.checkpoint.as_ref();
    let earliest = checkpoint.map(FoundSnapshot::written_at).into_iter().chain(stop_requested).min()?;
    let is_newer = |savepoint: &&FoundSnapshot| {
        savepoint.written_at() >= earliest.whole_seconds() && checkpoint.is_none_or(|it| savepoint.id > it.id)
    };
    report.stop_savepoint.as_ref().filter(is_newer).or(checkpoint)
}

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    /// The search for the state of the last run, which had `config` and `version`. `None` if its result
    /// could not be trusted.
    pub(super) fn possible_search(&self, config: &Config, version: FlinkVersion) -> Option<Search> {
        let (metadata, job) = (self.pass.metadata, self.job_id()?);
        let (of_the_run, current) = (config.get(&keys::SAVEPOINT_DIR), self.pass.options.get(&keys::SAVEPOINT_DIR));
        // The request does not record its directory.
        let has_moved_savepoints =
            self.savepoint_requested_at().is_some() && of_the_run.is_some() && of_the_run != current;
        // The job may have run on under other ids since the backup, or may still run where the backup was made.
        let is_from_a_backup = metadata.creation_timestamp.is_some_and(|created| created > self.ledger.changed_at());
        let is_possible = self.pass.options.get(&options::STATE_SEARCH)
            && version >= FlinkVersion::V1_18
            && !self.is_deleting()
            // The runs of a job with a fixed id share one directory.
            && !config.has(&keys::JOB_ID)
            && !has_moved_savepoints
            && !is_from_a_backup;
        let checkpoint_directory = config.get(&keys::CHECKPOINT_DIR).filter(|_| is_possible)?;
        let last_seen = self.ledger.job().updated().unwrap_or_default();
        // An edit searches again, since it may fix the pod.
        let id = Digest::derive(&[&metadata.uid, &metadata.generation, &self.ledger.changed_at(), &last_seen]);
        Some(Search { id, job, checkpoint_directory, savepoint_directory: current.or(of_the_run) })
    }

    /// Takes the next step of a search. The pod is made from `next`, which has to read that storage anyway.
    pub(super) fn search_storage(&mut self, search: Option<Search>, next: &Spec) -> Flow<Finding> {
        let cluster = self.placement.deployment(self.pass.metadata, next).map(|(metadata, _)| metadata.name.clone());
        let Some((search, cluster)) = search.zip(cluster) else { return Ok(Finding::Nothing(None)) };
        if let Some(progress) = self.retire_cluster(HaFate::Keep)? {
            return Ok(Finding::Pending(progress));
        }
        if self.own_cluster(Freshness::Fresh)?.is_some_and(|it| it.pods_of(Role::JobManager).next().is_some()) {
            return Ok(Finding::Pending(waiting_for_pods(self.pass, "Waiting for the old JobManager's pod to go.")));
        }

        let name = format!("{cluster}-search-{:.8}", Digest::derive(&[&self.pass.metadata.uid]).to_string());
        let Some(searcher) = self.pass.searcher(&name)? else { return Ok(self.create_searcher(&name, &search, next)) };
        let pod = Target::new(ObjectKind::Pod, &name, &searcher.uid);
        self.pass.memory.job.searcher = Some(Box::new((self.ledger.changed_at(), pod.clone())));
        if searcher.search != Some(search.id) {
            self.pass.attempt(Digest::derive(&[&pod.uid]), || deletion(pod));
            return Ok(self.searching());
        }
        if let SearchOutcome::Reported(report) = &searcher.outcome {
            return self.judge(report, searcher.created);
        }
        let files = self.search_objects(&name, &search, next).map(|(_, files)| files).unwrap_or_default();
        let owned = |file: Object| Effect::Create(file.owned_by(&pod.as_owner()));
        self.pass.perform_once(Digest::derive(&[&"files", &pod.uid]), || files.into_iter().map(owned).collect());
        Ok(match &searcher.outcome {
            SearchOutcome::Hindered(problem @ PodProblem { reason, message }) if problem.is_about_the_image() => {
                let message = format!(
                    "The pod {name} has to search the job's storage for its state, and cannot start: {reason}: \
                     {message}. Fix the spec, or undo the edit."
                );
                Finding::Pending(Progress::Stalled(Trouble::upgrade(Reason::SearchBlocked, message)))
            }
            SearchOutcome::Hindered(PodProblem { reason, message }) => Finding::Nothing(Some(format!(
                "The pod {name} could not search the storage: {reason}: {message}. To search again, delete that pod."
            ))),
            _ => self.searching(),
        })
    }

    /// Deletes the pod once the run that it searched for has been replaced.
    pub(super) fn drop_outdated_searcher(&mut self) {
        let Some((run, pod)) = self.pass.memory.job.searcher.as_deref().cloned() else { return };
        if run != self.ledger.changed_at()
            && self.pass.attempt(Digest::derive(&[&pod.uid]), || deletion(pod)) == Receipt::Done
        {
            self.pass.memory.job.searcher = None;
        }
    }

    fn search_objects(&self, name: &str, search: &Search, next: &Spec) -> Option<(Object, Vec<Object>)> {
        let (metadata, spec) = self.placement.deployment(self.pass.metadata, next)?;
        Some(Blueprint::new(metadata, spec, self.pass.defaults).search(name, search))
    }

    fn create_searcher(&mut self, name: &str, search: &Search, next: &Spec) -> Finding {
        let Some((pod, _)) = self.search_objects(name, search, next) else { return Finding::Nothing(None) };
        let owner = OwnerReference { block_owner_deletion: false, ..self.pass.metadata.as_owner(self.pass.kind) };
        let creation = Effect::Create(pod.owned_by(&owner));
        let refusal = match self.pass.last_error(&creation) {
            Some(ActionError::Refused(why)) => {
                Some(format!("The pod that would search the storage is refused: {why}."))
            }
            _ => None,
        };
        self.pass.perform_aside(creation);
        refusal.map_or_else(|| self.searching(), |why| Finding::Nothing(Some(why)))
    }

    fn searching(&mut self) -> Finding {
        self.pass.poll_at_first(SEARCHING, POLL);
        let activity = Activity::new(Pace::Watch, SEARCHING, "Searching the job's storage for its newest state.");
        let deadline = self.pass.waiting_since(SEARCHING) + self.pass.options.get(&options::READINESS_TIMEOUT);
        Finding::Pending(activity.overdue_at(deadline, "See the pod with the label `component=state-search`.").into())
    }

    fn judge(&mut self, report: &SearchReport, search_began: Time) -> Flow<Finding> {
        let Some(snapshot) = newest(report, self.savepoint_requested_at()) else {
            let origin = self.ledger.initial_state();
            let never_ran =
                !report.has_directory && origin != SavedState::Unlocated && self.had_no_time_to_run(search_began)?;
            let nothing = || Finding::Nothing(Some("A search of the storage found no checkpoint of the job.".into()));
            return Ok(if never_ran { Finding::Found(origin) } else { nothing() });
        };
        let message = format!(
            "Flink no longer says where the job's state is. The newest in its storage is {}, written at {}.",
            snapshot.path,
            snapshot.written_at()
        );
        self.pass.emit(Event::warning(Component::Job, Reason::StateFound, message));
        Ok(Finding::Found(SavedState::At(snapshot.path.clone())))
    }

    /// A job's code may choose another checkpoint directory, so a missing one does not show alone that the job never ran.
    fn had_no_time_to_run(&self, search_began: Time) -> Flow<bool> {
        let is_unseen =
            self.ledger.lifecycle().has_run() && !self.ledger.job_has_ended() && self.ledger.job().start_time.is_none();
        let was_brief = search_began < self.ledger.changed_at() + BRIEF_RUN;
        Ok(is_unseen && (was_brief || self.has_had_no_task_managers(Freshness::Fresh)?))
    }

    fn savepoint_requested_at(&self) -> Option<Time> {
        if let Some(Stop::Savepoint { since, .. }) = self.ledger.stop_request() { Some(since) } else { None }
    }
}

fn deletion(pod: Target) -> Effect {
    Effect::Delete { target: pod, propagation: Propagation::Background }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// Each snapshot is its id, and the second in which it was written.
    fn chosen(checkpoint: Option<(u64, i64)>, savepoint: Option<(u64, i64)>, requested: Option<i64>) -> Option<String> {
        let entry = |path, (id, second): (u64, i64)| json!({"path": path, "id": id, "writtenAt": second * 1000});
        let report = json!({
            "hasDirectory": true,
            "checkpoint": checkpoint.map(|it| entry("checkpoint", it)),
            "stopSavepoint": savepoint.map(|it| entry("savepoint", it)),
        });
        let requested = requested.map(|second| Time::from_millis(second * 1000 + 700));
        newest(&serde_json::from_value(report).unwrap(), requested).map(|snapshot| snapshot.path.clone())
    }

    #[test]
    fn a_savepoint_counts_only_if_it_stopped_this_run() {
        for (case, checkpoint, savepoint, requested, expected) in [
            ("the stop has completed", None, Some((8, 50)), Some(50), Some("savepoint")),
            ("and Flink has not cleaned up", Some((7, 40)), Some((8, 50)), Some(50), Some("savepoint")),
            ("and the request is lost", Some((7, 40)), Some((8, 50)), None, Some("savepoint")),
            ("and the storage's clock is behind", Some((7, 30)), Some((8, 40)), Some(50), Some("savepoint")),
            ("the stop has not completed", Some((7, 40)), None, Some(50), Some("checkpoint")),
            ("the job ran on after a stop", Some((9, 60)), Some((8, 50)), Some(50), Some("checkpoint")),
            ("an older job has a similar id", Some((7, 40)), Some((900, 10)), Some(50), Some("checkpoint")),
            ("and this one has finished", None, Some((900, 10)), Some(50), None),
            ("somebody else has stopped the job", None, Some((8, 50)), None, None),
        ] {
            assert_eq!(chosen(checkpoint, savepoint, requested).as_deref(), expected, "{case}");
        }
    }
}
