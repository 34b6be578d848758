//! Real clients of the resources, against the real binary and real Flink.

mod airflow;
mod fixtures;
mod gitops;

use std::process::Command;

use anyhow::Result;

use crate::harness::{self, SuiteOptions, scenarios};
use crate::lab::{Lab, Shape};
use crate::{demo, shell};

pub(crate) fn run(options: &SuiteOptions) -> Result<()> {
    let prepare = || {
        shell::require("lua5.1", "Lua 5.1, the language of Argo CD's health checks")?;
        shell::run(Command::new("lua5.1").arg("xtask/src/clients/argocd_test.lua").current_dir(shell::root()))?;
        airflow::install()?;
        shell::build_drey()
    };
    let scenarios = scenarios![demo::FLINK; gitops::kubectl_wait_and_argo_cd, airflow::airflow_submits_and_senses];
    Lab::enter(Shape::Node(&[demo::FLINK.into()]), prepare, || harness::run_suite(&scenarios, options))
}
