//! Notices checkpoints that keep failing. That is reported, and no decision rests on it.

use drey_api::JobId;
use drey_api::status::JobState;
use drey_flink::rest::{CheckpointCounts, CheckpointStatistics, JobOverview};
use drey_flink::{Failure, Role};

use crate::diff::Comparable;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::memory::CheckpointWatch;
use crate::pass::{Interruption, Need};
use crate::redact::Redactor;
use crate::{Component, Event, Freshness, Process, Reason};

const FAILURES_TO_REPORT: u64 = 3;
const MAX_CAUSE_CHARS: usize = 512;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(super) fn watch_checkpoints(
        &mut self,
        run: &Run<Spec>,
        job: &JobOverview,
        statistics: &CheckpointStatistics,
    ) -> Result<(), Need> {
        let (started, CheckpointCounts { completed, failed }) = (self.ledger.started_at(), statistics.counts);
        let earlier = self.pass.memory.figures.checkpoints.as_deref().filter(|it| it.run == started);
        let unchanged = earlier.filter(|it| it.completed == completed && it.failed <= failed);
        let mut cause = unchanged.and_then(|it| it.cause.clone());
        // Flink's count includes savepoints and, while tasks wait for slots, each checkpoint that cannot begin.
        let counts = job.state() == JobState::Running && !statistics.last_failure_is_a_savepoint();
        let counted = match unchanged {
            Some(earlier) if earlier.counts && counts => earlier.in_a_row + (failed - earlier.failed),
            earlier => earlier.map_or(0, |it| it.in_a_row),
        };
        // The history lacks the checkpoints that could not begin, and the count lacks what came before this process.
        let in_a_row = counted.max(statistics.failures_in_a_row());
        if cause.is_none() && in_a_row >= FAILURES_TO_REPORT {
            let found =
                self.logged_checkpoint_failure(job.jid)?.or_else(|| statistics.last_failure().map(str::to_owned));
            let redactor = Redactor::of_run(&run.config, &run.spec);
            let found = redactor.clean(found.as_deref().unwrap_or("Flink gives no cause"));
            let found: String = found.trim_end_matches('.').chars().take(MAX_CAUSE_CHARS).collect();
            let message = format!("The job's checkpoints keep failing, so a failure would set it far back: {found}.");
            self.pass.emit(Event::warning(Component::Job, Reason::CheckpointsFailing, &message));
            cause = Some(message.into());
        }
        let watch = CheckpointWatch { run: started, completed, failed, counts, in_a_row, cause };
        self.pass.memory.figures.checkpoints = Some(Box::new(watch));
        Ok(())
    }

    /// Flink's API has only the outermost message, such as "Failure to finalize checkpoint".
    fn logged_checkpoint_failure(&self, job: JobId) -> Result<Option<String>, Need> {
        let cluster = match self.own_cluster(Freshness::Cached) {
            Err(Interruption::Need(need)) => return Err(need),
            cluster => cluster.ok().flatten(),
        };
        for pod in cluster.into_iter().flat_map(|cluster| cluster.pods_of(Role::JobManager)) {
            let log = self.pass.log(&pod.name, Process::Current)?;
            if let Some(failure) = log.and_then(|log| Failure::of_checkpoint_in_log(log, job)) {
                return Ok(Some(failure.summary()));
            }
        }
        Ok(None)
    }
}
