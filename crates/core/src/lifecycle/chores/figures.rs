//! Figures for a job's metrics and warnings. No decision rests on them, and a read that fails changes none.

use drey_api::options;
use drey_api::status::JobState;
use drey_flink::rest::{CheckpointStatistics, JobOverview, read};

use crate::diff::Comparable;
use crate::lifecycle::placement::Run;
use crate::lifecycle::reconciler::Reconciler;
use crate::pass::Need;

impl<Spec: Comparable> Reconciler<'_, '_, Spec> {
    pub(crate) fn note_figures(&mut self, run: &Run<Spec>, job: &JobOverview) -> Result<(), Need> {
        let pass = &mut *self.pass;
        let figures = &mut pass.memory.figures;
        // A stop that failed or was taken back leaves the same run running.
        if let Some(stopped_at) = figures.stopped_at.take_if(|_| job.state() == JobState::Running)
            && self.ledger.changed_at() >= stopped_at
        {
            figures.last_downtime = Some(pass.now.since(stopped_at));
        }
        let interval = pass.options.get(&options::JOB_FIGURES_INTERVAL);
        // The first reconcile of a run only notes the time, so that these reads never delay its status.
        let read_at = *figures.read_at.get_or_insert(pass.now);
        if pass.now < read_at + interval {
            return Ok(());
        }
        let restarts = pass.flink(&run.endpoint, read::health_metrics(job.jid))?.ok().and_then(|all| all.restarts());
        let statistics = pass.flink(&run.endpoint, read::checkpoints(job.jid))?.ok();
        let newest = statistics.as_ref().and_then(CheckpointStatistics::newest_checkpoint);
        let figures = &mut pass.memory.figures;
        figures.read_at = Some(pass.now);
        figures.restarts = restarts.and_then(|count| count.try_into().ok()).or(figures.restarts);
        figures.last_checkpoint = newest.map(|checkpoint| checkpoint.time).or(figures.last_checkpoint);
        statistics.map_or(Ok(()), |statistics| self.watch_checkpoints(run, job, &statistics))
    }
}
