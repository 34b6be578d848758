//! The chart and the OLM bundle, and `cargo xtask install`, which tests them with the image on a
//! real node.

pub(crate) mod bundle;
mod certificates;
pub(crate) mod chart;
mod getting_started;
mod helm;
mod issuer;
mod jobs;
mod pages;
mod release;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use release::prepared;
use serde_json::json;

use crate::harness::{self, SuiteOptions, scenarios};
use crate::lab::{self, Lab, Shape};
use crate::{demo, image, shell};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// An archive of `cargo xtask image` to test, in place of one made from the debug build
    #[arg(long)]
    image: Option<PathBuf>,
    /// A packaged chart to test, in place of the checkout's. Its image is the one of `--image`
    #[arg(long, requires = "image")]
    chart: Option<PathBuf>,
    /// The Java operator's chart. With it, a release is also moved from that chart and back
    #[arg(long)]
    java_chart: Option<PathBuf>,
    /// The image for that chart, as NAME:TAG, loaded with `lab/lab load`; Drey's by default
    #[arg(long, requires = "java_chart")]
    java_image: Option<String>,
    #[command(flatten)]
    suite: SuiteOptions,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let mut all = scenarios![
        demo::FLINK;
        jobs::cluster_wide_install,
        getting_started::getting_started_keeps_the_count,
        jobs::namespaced_leader_killed_in_mid_upgrade,
        certificates::own_certificate_rotates_with_no_failed_review,
        certificates::pem_files_are_reloaded,
        certificates::olm_bundle_runs,
        pages::shared_ui_has_only_its_visitors_rights,
    ];
    if options.java_chart.is_some() {
        all.extend(scenarios![demo::FLINK; jobs::from_the_java_chart_and_back]);
    }
    for tool in ["curl", "openssl", "strip"] {
        shell::require(tool, "it for these tests")?;
    }
    Lab::enter(Shape::Node(&[demo::FLINK.into()]), shell::build_drey, || {
        prepare(options)?;
        harness::run_suite(&all, &options.suite)
    })
}

fn prepare(options: &Options) -> Result<()> {
    shell::stage("Packaging the image and the chart");
    let archive = options.image.clone().unwrap_or_else(|| prepared("drey.tar"));
    if options.image.is_none() {
        shell::run(Command::new("strip").arg("-o").arg(prepared("drey")).arg(shell::drey()?))?;
        image::pack(prepared("drey"), &archive)?;
    }
    // A release's image has another name, and some scenarios ask for this one.
    let usual_name = format!("{}:{}", image::UNPUBLISHED, image::VERSION);
    shell::output(lab::script().arg("load").arg(archive).arg(usual_name), "")?;
    match &options.chart {
        Some(chart) => fs::copy(chart, prepared("drey.tgz")).map(drop).context("cannot read --chart")?,
        None => fs::rename(helm::package(&helm::chart(), &lab::state_dir())?, prepared("drey.tgz"))?,
    }
    if let Some(chart) = &options.java_chart {
        fs::rename(helm::package(chart, &lab::state_dir())?, prepared("java.tgz"))?;
        let name = options.java_image.clone().unwrap_or_else(|| format!("drey:{}", image::VERSION));
        let (repository, tag) = name.rsplit_once(':').context("--java-image has no tag")?;
        fs::write(prepared("java-values.json"), json!({"image": {"repository": repository, "tag": tag}}).to_string())?;
    }
    Ok(())
}
