//! `cargo xtask test`: runs suites, goes on after a failure, and says of each what became of it.

mod list;
mod report;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::ValueEnum;
use list::{Depth, Inputs, Plan, Step, Suite};
use report::{Outcome, Row};

use crate::harness::JavaCheckout;
use crate::{shell, tools};

#[derive(clap::Args)]
pub(crate) struct Options {
    /// Run only these suites, each in full
    suites: Vec<Suite>,
    /// Run every suite in full, which takes hours
    #[arg(long, conflicts_with = "suites")]
    all: bool,
    /// A checkout of the Java operator, built with `mvn package`
    #[arg(long, value_name = "CHECKOUT")]
    java: Option<PathBuf>,
    /// A directory of recordings of the Java operator
    #[arg(long, value_name = "DIR")]
    recordings: Option<PathBuf>,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    ensure!(std::env::var_os("DREY_RECORD").is_none(), "unset DREY_RECORD, or the tests would overwrite a recording");
    let inputs = Inputs { java: absolute(options.java.as_ref())?, recordings: absolute(options.recordings.as_ref())? };
    if let Some(checkout) = &inputs.java {
        JavaCheckout::open(checkout).map_err(anyhow::Error::msg)?;
    }
    let (chosen, depth) = match &options.suites[..] {
        [] if options.all => (Suite::value_variants(), Depth::Full),
        [] => (&Suite::IN_CI[..], Depth::Ci),
        some => (some, Depth::Full),
    };
    let rows = run_each(chosen, |suite| suite.plan(depth, &inputs));
    shell::stage("Summary");
    print!("{}", report::render(&rows));
    if let Ok(binary) = std::env::var("DREY_BINARY") {
        println!("DREY_BINARY is set, so the binary under test was {binary}");
    }
    let others: Vec<_> = Suite::value_variants().iter().filter(|it| !chosen.contains(it)).map(|it| it.name()).collect();
    if !others.is_empty() {
        println!("`--all` also runs: {}", others.join(", "));
    }
    ensure!(rows.iter().all(|row| row.outcome == Outcome::Passed), "not every suite has passed");
    Ok(())
}

/// Suites run in other directories.
fn absolute(path: Option<&PathBuf>) -> Result<Option<String>> {
    Ok(path.map(std::path::absolute).transpose()?.map(|path| path.to_string_lossy().into_owned()))
}

fn run_each(suites: &[Suite], plan: impl Fn(Suite) -> Plan + Sync) -> Vec<Row> {
    let run = |suite: Suite| {
        shell::stage(&format!("The suite {}", suite.name()));
        let started = Instant::now();
        let outcome = match plan(suite) {
            Plan::Needs(flag) => Outcome::NotRun(format!("it needs {flag}")),
            Plan::Steps(steps) => match steps.iter().try_for_each(take) {
                Ok(()) => Outcome::Passed,
                Err(error) => Outcome::Failed(format!("{error:#}")),
            },
        };
        Row { name: suite.name(), time: started.elapsed(), outcome }
    };
    let mut rows = Vec::new();
    for together in suites.chunk_by(|first, second| first.shares_the_machine_with(*second)) {
        std::thread::scope(|scope| {
            let threads: Vec<_> = together.iter().map(|suite| scope.spawn(|| run(*suite))).collect();
            rows.extend(threads.into_iter().map(|it| it.join().unwrap_or_else(|it| std::panic::resume_unwind(it))));
        });
    }
    rows
}

fn take(step: &Step) -> Result<()> {
    match step {
        Step::Install(packages) => tools::install(packages),
        Step::Cargo(arguments) => shell::run(shell::cargo().args(arguments)),
        Step::Task(arguments) => shell::run(shell::xtask()?.args(arguments)),
        Step::Script(path, argument) => shell::run(std::process::Command::new(shell::root().join(path)).arg(argument)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_stops_no_later_suite() {
        let program = |path| Plan::Steps(vec![Step::Script(path, "")]);
        let rows = run_each(&[Suite::Unit, Suite::Takeover, Suite::Api, Suite::Sim], |suite| match suite {
            Suite::Unit | Suite::Api => program("/usr/bin/false"),
            Suite::Takeover => Plan::Needs("--java"),
            _ => program("/usr/bin/true"),
        });
        let outcomes: Vec<_> = rows.into_iter().map(|row| row.outcome).collect();
        assert!(
            matches!(outcomes[..], [Outcome::Failed(_), Outcome::NotRun(_), Outcome::Failed(_), Outcome::Passed]),
            "{outcomes:?}"
        );
    }
}
