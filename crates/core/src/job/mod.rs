//! The lifecycle of a job, wherever it runs.
//!
//! ```text
//!            write-ahead            launch
//!    New ───────────────▶ Stopped ─────────▶ Live
//!                          ▲   │ ◀───────────
//!                   resume │   ▼    stop, and record where the state is
//!                        Suspended
//! ```
//!
//! Every run begins in `Stopped`: a first deployment, an upgrade, a rollback and a recovery differ
//! only in how they get there. Nothing that holds state is removed before that state is recorded,
//! and no run is let loose before `Live` is.

mod deletion;
mod ending;
mod exceptions;
mod failed_start;
mod figures;
mod forgotten;
mod goal;
mod history;
mod hold;
mod host;
mod in_status;
mod inherited;
mod known_checkpoint;
mod last_checkpoint;
mod observe;
mod rescale;
mod routine;
mod start;
mod stop;
mod stopping;
mod triggers;

pub(crate) use deletion::{DELETION_BLOCKED, wants_deletion_savepoint};
use drey_api::config::Config;
use drey_api::record::Restart;
use drey_api::spec::{DesiredState, FlinkSpec, JobSpec, UpgradeMode};
use drey_api::{FlinkVersion, JobId};
use drey_flink::rest::{Command, Endpoint};
pub(crate) use ending::{keep_failure, stored_failure};
pub(crate) use goal::{announce_change, rollback_event, rollback_target, rolled_back};
pub(crate) use history::claims_savepoints;
pub(crate) use host::{HaFate, HaState, Host, LastLaunch, Preflight, Reach, RestartNotice, Scaling};
pub(crate) use known_checkpoint::{locate_checkpoint, named_checkpoint};
pub(crate) use observe::{confirm_absence, unreachable};
pub(crate) use routine::job_manager_missing;
pub(crate) use triggers::{LABEL_TRIGGER, snapshot_object, snapshot_resources_enabled};

use self::observe::Sight;
use crate::Effect;
use crate::ledger::{Carry, Ledger, Next, Phase};
use crate::pass::{Flow, Pass};
use crate::progress::{Activity, Pace, Progress};

pub(crate) struct Job<'p, 'a, H: Host> {
    pub(crate) pass: &'p mut Pass<'a>,
    pub(crate) host: &'p mut H,
    pub(crate) ledger: &'p mut Ledger<H::Spec>,
    /// `None` while the spec is invalid. The recorded one then stays in force.
    pub(crate) desired: Option<&'a H::Spec>,
}

/// The run of a job that is `Live`.
pub(crate) struct Run<Spec> {
    pub(crate) spec: Spec,
    pub(crate) config: Config,
    pub(crate) version: FlinkVersion,
    pub(crate) endpoint: Endpoint,
}

impl<Spec> Run<Spec> {
    fn send(&self, command: Command) -> Effect {
        Effect::Flink { endpoint: self.endpoint.clone(), command }
    }
}

impl<'a, H: Host> Job<'_, 'a, H> {
    pub(crate) fn decide(&mut self) -> Flow<Progress> {
        let was_over = self.ledger.job().has_ended();
        let progress = self.next_step();
        let has_ended = self.ledger.job().has_ended();
        let memory = &mut self.pass.memory;
        memory.trusts_stored_end = has_ended && (memory.trusts_stored_end || !was_over);
        progress
    }

    fn next_step(&mut self) -> Flow<Progress> {
        self.create_owed_snapshots();
        let Some(spec) = self.ledger.deployed() else {
            return Ok(if self.is_deleting() { self.pass.release() } else { self.first_deployment() });
        };
        if let Some(progress) = self.check_stored_end(&spec)? {
            return Ok(progress);
        }
        match self.ledger.phase() {
            Phase::Live => self.live(spec),
            Phase::Suspended if self.is_deleting() => self.finish_deletion(spec),
            Phase::Suspended => self.suspended(&spec),
            Phase::New | Phase::Stopped => self.stopped(spec),
        }
    }

    fn live(&mut self, spec: H::Spec) -> Flow<Progress> {
        let config = (*self.pass.observation.once("run", || self.host.config(self.pass, &spec))).clone();
        let endpoint = self.host.endpoint(self.pass, &config);
        let run = Run { version: self.host.version(&spec), spec, config, endpoint };

        keep_failure(self.pass, self.ledger);
        let reach = self.host.reach(self.pass, self.ledger)?;
        self.collect_savepoint(&run, &reach)?;
        let sight = self.observe(&run, reach)?;

        self.follow_pending_snapshots(&run, &sight)?;
        if matches!(sight, Sight::Unlisted(_)) {
            self.allow_cluster_restart();
        }
        if self.is_deleting() {
            return self.stop(&run, &sight, self.deletion_goal(&run));
        }
        match self.edit_goal(&run, &sight) {
            Some(edit) => self.apply_edit(&run, sight, edit),
            None => self.run_without_edit(&run, sight),
        }
    }

    fn run_without_edit(&mut self, run: &Run<H::Spec>, sight: Sight) -> Flow<Progress> {
        match self.restart_goal(run, &sight)? {
            Some(goal) => self.stop(run, &sight, goal),
            None => self.routine(run, sight),
        }
    }

    /// Tells a session cluster that its restart would not harm this job. Whether the cluster asks.
    fn allow_cluster_restart(&mut self) -> bool {
        let token = self.host.restart_notice().map(|notice| notice.token);
        if self.ledger.intents().is_some_and(|intents| intents.awaits_cluster != token) {
            self.ledger.amend(|record| record.intents.awaits_cluster = token);
        }
        token.is_some()
    }

    fn is_deleting(&self) -> bool {
        self.pass.metadata.is_deleting()
    }

    fn job_id(&self) -> Option<JobId> {
        self.ledger.job().job_id
    }

    fn desired_job(&self) -> Option<&'a JobSpec> {
        self.desired?.job()
    }

    /// An invalid spec never counts as leave to drop state.
    fn may_drop_state(&self) -> bool {
        self.desired_job().is_some_and(|job| job.upgrade_mode == UpgradeMode::Stateless)
    }

    /// `spec` with the user's upgrade mode, on which a default of its configuration depends.
    fn with_users_mode(&self, mut spec: H::Spec) -> H::Spec {
        if let (Some(job), Some(desired)) = (spec.job_mut(), self.desired_job()) {
            job.upgrade_mode = desired.upgrade_mode;
        }
        spec
    }

    fn write_ahead(&mut self, next: Next<H::Spec>, carry: &Carry, then: DesiredState) -> Progress {
        let restart = Restart { generation: self.pass.metadata.generation, then };
        self.ledger.write_ahead(next, carry, restart, self.pass.now);
        self.forget_snapshots_in_flight();
        self.pass.set_unsettled_since(self.pass.now);
        self.pass.memory.failed_attempts = None;
        Activity::new(Pace::GoOn, "Deploying", "The job's state is recorded.").into()
    }
}

fn wanted_state(spec: &impl FlinkSpec) -> DesiredState {
    spec.job().map(|job| job.state).unwrap_or_default()
}
