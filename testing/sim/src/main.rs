//! Runs every scenario with every mishap, and then random schedules, on all cores.

use std::collections::BTreeMap;
use std::process::ExitCode;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Instant;

use clap::Parser;
use drey_sim::{Ending, Failure, Plan, SCENARIOS};

/// A quarter of a run is allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Parser)]
#[command(name = "cargo xtask sim")]
struct Arguments {
    /// How many random schedules to run
    #[arg(long, default_value_t = 1_000_000)]
    schedules: usize,
    /// The seed of the first. From 1000000000 on, schedules are longer and harsher. From 2000000000 on, they
    /// have more options on, and repeat a few incidents
    #[arg(long, default_value_t = 0)]
    first_seed: u64,
    /// Leave out the scenarios
    #[arg(long)]
    random_only: bool,
    /// Only the scenarios whose name has this word
    #[arg(long, default_value = "")]
    only: String,
    /// Only the scenario of exactly this name
    #[arg(long, conflicts_with = "only")]
    scenario: Option<String>,
    /// Only the random schedules whose traits or incidents have one of these words, such as `Session,NodeIsLost`
    #[arg(long, value_delimiter = ',')]
    having: Vec<String>,
    /// List every run that fails, and do not stop at the first
    #[arg(long)]
    keep_going: bool,
    /// Print all that happens in one run: a seed, or a name that a failure printed
    #[arg(long)]
    replay: Option<Plan>,
}

#[derive(Default)]
struct Tally {
    endings: BTreeMap<Ending, usize>,
    failures: usize,
    first_failure: Option<Failure>,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    if let Some(plan) = arguments.replay {
        println!("{}", plan.trace().join("\n"));
        return if plan.run().is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    match arguments.run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => {
            println!("{failure}");
            ExitCode::FAILURE
        }
    }
}

impl Arguments {
    fn run(&self) -> Result<(), Failure> {
        if !self.random_only {
            let is_chosen = |name: &str| self.scenario.as_ref().map_or(name.contains(&self.only), |it| it == name);
            let chosen = || SCENARIOS.iter().filter(|scenario| is_chosen(scenario.name));
            let mut plans: Vec<_> = chosen().flat_map(Plan::every_mishap).collect();
            // The simplest failure is the one to show.
            plans.sort_by_key(|plan| !matches!(plan, Plan::Scripted { mishap: None, .. }));
            self.run_all(&format!("runs of {} scenarios", chosen().count()), plans.len(), |index| plans[index])?;
        }
        let schedule = |index| Plan::Random { seed: self.first_seed.wrapping_add(index as u64) };
        if self.having.is_empty() {
            return self.run_all("random schedules", self.schedules, schedule);
        }
        let is_wanted = |outline: String| self.having.iter().any(|word| outline.contains(word));
        let plans: Vec<_> = (0..self.schedules).map(schedule).filter(|plan| is_wanted(plan.outline())).collect();
        self.run_all("random schedules", plans.len(), |index| plans[index])
    }

    fn run_all(&self, what: &str, count: usize, plan: impl Fn(usize) -> Plan + Sync) -> Result<(), Failure> {
        let (started, next, tally) = (Instant::now(), AtomicUsize::new(0), Mutex::new(Tally::default()));
        let work = || {
            while let Some(index) = Some(next.fetch_add(1, Ordering::Relaxed)).filter(|index| *index < count) {
                let outcome = plan(index).run();
                let mut tally = tally.lock().expect("no run panics with the lock");
                match outcome {
                    Ok(report) => *tally.endings.entry(report.ending).or_default() += 1,
                    Err(failure) => {
                        if self.keep_going {
                            println!("{}: {:.200}", failure.plan, failure.violation.to_string());
                        } else {
                            next.store(count, Ordering::Relaxed);
                        }
                        tally.failures += 1;
                        tally.first_failure.get_or_insert(failure);
                    }
                }
                if index > 0 && index.is_multiple_of(50_000) {
                    println!("{index} of {count}");
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
                scope.spawn(work);
            }
        });
        let Tally { endings, failures, first_failure } = tally.into_inner().expect("no run panics with the lock");
        let (done, seconds) = (failures + endings.values().sum::<usize>(), started.elapsed().as_secs());
        println!("{done} {what}: {failures} violations, in {seconds} s. Endings: {endings:?}");
        first_failure.map_or(Ok(()), Err)
    }
}
