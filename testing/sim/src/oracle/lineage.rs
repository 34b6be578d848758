//! A job's chain of states since the user last asked for a reset.

use crate::flink::Snapshot;

/// What a next run may restore from one run of the job.
#[derive(Clone, Debug, Default)]
struct Branch {
    run: u64,
    /// The newest state that was committed, or else the one that the run began with.
    floor: Option<u64>,
    /// Savepoints that were taken since, beside the running job.
    later: Vec<u64>,
}

/// There is one branch, unless Flink has run the job again from its start. That is beyond the
/// operator, which may then go on from either.
#[derive(Debug, Default)]
pub(super) struct Lineage {
    current: Branch,
    abandoned: Vec<Branch>,
}

impl Lineage {
    pub(super) fn starting_from(run: u64, origin: Option<&Snapshot>) -> Self {
        let current = Branch { run, floor: origin.map(|snapshot| snapshot.id), later: Vec::new() };
        Self { current, abandoned: Vec::new() }
    }

    pub(super) fn fork(&mut self, run: u64, origin: Option<&Snapshot>) {
        self.abandoned.push(std::mem::replace(&mut self.current, Self::starting_from(run, origin).current));
    }

    /// A new JobManager has taken the current run over, with its newest state.
    pub(super) fn fail_over(&mut self, run: u64) {
        self.current.run = run;
    }

    /// An abandoned run goes on for as long as its terminating pod does.
    fn branch_of(&mut self, snapshot: &Snapshot) -> &mut Branch {
        self.abandoned.iter_mut().find(|branch| branch.run == snapshot.run).unwrap_or(&mut self.current)
    }

    /// A checkpoint with no directory was never meant to outlive its JobManager.
    pub(super) fn commit(&mut self, snapshot: &Snapshot) {
        if snapshot.path.is_some() {
            let branch = self.branch_of(snapshot);
            (branch.floor, branch.later) = (Some(snapshot.id), Vec::new());
        }
    }

    pub(super) fn save(&mut self, snapshot: &Snapshot) {
        self.branch_of(snapshot).later.push(snapshot.id);
    }

    /// Whether a run that starts from `restored` loses nothing.
    pub(super) fn is_continued_by(&self, restored: Option<&Snapshot>) -> bool {
        let id = restored.map(|snapshot| snapshot.id);
        let continues = |branch: &Branch| branch.floor == id || id.is_some_and(|id| branch.later.contains(&id));
        continues(&self.current) || self.abandoned.iter().any(continues)
    }

    pub(super) fn is_current_run(&self, run: u64) -> bool {
        self.current.run == run
    }

    pub(super) fn newest(&self) -> Option<u64> {
        self.current.floor
    }
}
