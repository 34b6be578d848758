//! The series of a resource that the Java operator lacks.

use std::time::Duration;

use drey_api::Time;
use drey_api::status::JobState;

use crate::series::{Families, Group, Value};

/// A figure that is not known has no series.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct JobFigures {
    pub state: Option<JobState>,
    /// The job is neither suspended, nor finished, nor being deleted. `None` for a resource with no job.
    pub should_run: Option<bool>,
    /// Flink has run the job again from an older state, and nobody has acted since.
    pub is_rewound: bool,
    pub failed_checkpoints_in_a_row: Option<u64>,
    /// When the newest checkpoint completed.
    pub last_checkpoint: Option<Time>,
    /// Flink's count for the current job.
    pub restarts: Option<u64>,
    /// The moves off a drained node since the operator started.
    pub moves: u32,
    /// For a resource of any kind.
    pub blocked: Option<Blocked>,
    /// How long no job ran during the last upgrade.
    pub last_downtime: Option<Duration>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    /// One word, as in a condition. It becomes a label, so it is never free text.
    pub reason: Box<str>,
    pub since: Time,
}

impl JobFigures {
    pub(super) fn read(&self, group: &Group, now: Time, series: &mut Families) {
        if let Some(state) = self.state {
            series.add(&group.with("state", state.as_str()), "Job.State.<state>.Count", Value::Whole(1));
        }
        if let Some(Blocked { reason, since }) = &self.blocked {
            let seconds = Value::Whole(now.since(*since).as_secs());
            series.add(&group.with("reason", reason), "Blocked.<reason>.TimeSeconds", seconds);
        }
        let has_job = self.state.is_some() || self.should_run.is_some();
        let gauges = [
            ("Job.Running", has_job.then(|| Value::Whole((self.state == Some(JobState::Running)).into()))),
            ("Job.ShouldRun", self.should_run.map(|should| Value::Whole(should.into()))),
            ("Job.Rewound", self.state.map(|_| Value::Whole(self.is_rewound.into()))),
            ("Job.Checkpoints.FailedInARow", self.failed_checkpoints_in_a_row.map(Value::Whole)),
            ("Job.Restarts", self.restarts.map(Value::Whole)),
            ("Job.Moves", (self.moves > 0).then(|| Value::Whole(self.moves.into()))),
            ("Job.LastCheckpoint.AgeSeconds", self.last_checkpoint.map(|at| Value::Whole(now.since(at).as_secs()))),
            ("Job.LastUpgrade.DowntimeSeconds", self.last_downtime.map(|span| Value::Real(span.as_secs_f64()))),
        ];
        for (path, value) in gauges {
            if let Some(value) = value {
                series.add(group, path, value);
            }
        }
    }
}
