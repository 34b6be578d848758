//! Holds Drey against the Java operator: its CRDs, the objects and statuses that it wrote, public
//! manifests, and replies of real Flink. Every difference must be one that a rule explains.

mod crds;
mod data;
mod difference;
mod manifests;
mod objects;
mod replies;
mod report;
mod statuses;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;

/// Compare Drey with the Java operator, and fail on any unexplained difference.
#[derive(Parser)]
struct Arguments {
    /// The directory that holds crds/, chart-defaults/, examples/, wild/ and recorded/
    data_dir: PathBuf,
}

fn main() -> anyhow::Result<ExitCode> {
    let dir = Arguments::parse().data_dir;
    let defaults = data::chart_defaults(&dir.join("chart-defaults"))?;
    let lifecycle = dir.join("recorded/lifecycle");
    let clusters = [data::files(&dir.join("recorded/objects"), ".yaml")?, data::files(&lifecycle, "-running.yaml")?];
    let manifests = [data::files(&dir.join("examples"), ".yaml")?, data::files(&dir.join("wild"), ".yaml")?];
    let reports = [
        crds::check(&data::files(&dir.join("crds"), ".yml")?)?,
        objects::check(&clusters.concat(), &defaults)?,
        manifests::check(&manifests.concat(), &defaults)?,
        statuses::check(&data::files(&dir.join("recorded"), ".yaml")?, &data::files(&lifecycle, ".jsonl")?)?,
        replies::check(&data::files(&dir.join("recorded/rest"), ".json")?)?,
    ];
    for report in &reports {
        println!("{report}");
    }
    Ok(if reports.iter().all(|report| report.failures().is_empty()) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
