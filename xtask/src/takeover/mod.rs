//! Take-over and hand-back, between Drey and the real Java operator, on real Flink. Each scenario
//! goes both ways on one cluster, and state is judged by the count that the job itself restores.

mod accounts;
mod at_rest;
mod check;
mod fixtures;
mod in_motion;
mod lease;
mod modes;
mod relay;
mod sessions;

use anyhow::Result;
use fixtures::JAVA;

use crate::harness::{self, JavaCheckout, SuiteOptions, scenarios};
use crate::lab::{Lab, Shape};

#[derive(clap::Args)]
pub(crate) struct Takeover {
    /// A checkout of the Java operator, built with `mvn package`
    #[arg(long, value_name = "CHECKOUT", value_parser = JavaCheckout::open)]
    java: JavaCheckout,
    /// The Flink release to run
    #[arg(long, default_value = crate::demo::FLINK)]
    flink: String,
    #[command(flatten)]
    options: SuiteOptions,
}

impl Takeover {
    pub(crate) fn run(self) -> Result<()> {
        let options = self.options.with_crds_of(JAVA.get_or_init(|| self.java));
        let scenarios = scenarios![
            &self.flink;
            at_rest::running_job,
            at_rest::savepoints_silent_edit_and_deletion,
            at_rest::suspended_job_and_failed_job,
            at_rest::suspended_by_cancel,
            at_rest::job_that_started_warm,
            at_rest::rolled_back_job,
            in_motion::mid_savepoint_stop,
            in_motion::mid_last_state_stop,
            in_motion::mid_launch,
            sessions::session_job,
            modes::standalone_job,
            modes::blue_green_deployment,
            modes::autoscaled_job,
            lease::shared_lease,
        ];
        Lab::enter(Shape::Node(&[self.flink]), crate::shell::build_drey, || harness::run_suite(&scenarios, &options))
    }
}
