//! Compares the two scaling policies on a model of a job. `docs/autoscaler.md` has the method.
//!
//! `cargo run --profile sim -p drey-autoscaler --example policies [tuning] [KEY=VALUE]...`

mod load;
mod model;

use std::ops::Range;

use drey_api::config::Config;
use drey_api::options::{self, ScalingPolicy};
use drey_autoscaler::Settings;
use fastrand::Rng;
use load::Shape;
use model::{Job, SAMPLE_EVERY, Score};

const TUNING_SEEDS: Range<u64> = 0..24;
const HELD_OUT_SEEDS: Range<u64> = 2000..2024;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let mut config: Config = arguments.iter().filter_map(|argument| argument.split_once('=')).collect();
    config.put(&options::AUTOSCALER, "true");
    let mut policies = Vec::new();
    for policy in [ScalingPolicy::Java, ScalingPolicy::Drey] {
        config.put(&options::SCALING_POLICY, policy.as_str());
        policies.extend(Settings::read(&config, SAMPLE_EVERY, None)?);
    }

    println!("| Load | Hours behind | Slot-hours | Rescales |\n| --- | --- | --- | --- |");
    if arguments.iter().any(|argument| argument == "tuning") {
        compare(&policies, "tuning shapes, tuning seeds", &load::TUNING, &TUNING_SEEDS);
    } else {
        compare(&policies, "held-out shapes", &load::HELD_OUT, &HELD_OUT_SEEDS);
        compare(&policies, "tuning shapes, new seeds", &load::TUNING, &HELD_OUT_SEEDS);
    }
    Ok(())
}

fn compare(policies: &[Settings], title: &str, shapes: &[Shape], seeds: &Range<u64>) {
    let mut all = [Score::default(); 2];
    for shape in shapes {
        let scores = [0, 1].map(|policy| total(&policies[policy], *shape, seeds.clone()));
        all = [0, 1].map(|policy| add(all[policy], scores[policy]));
        print_row(shape.0, scores);
    }
    print_row(&format!("**All {title}**"), all);
}

fn total(settings: &Settings, (name, shape): Shape, seeds: Range<u64>) -> Score {
    let run = |seed| {
        // Each shape meets other jobs.
        let mut rng = Rng::with_seed(name.bytes().fold(seed, |seed, byte| seed * 31 + u64::from(byte)));
        let load = shape(&mut rng);
        let mut job = Job::new(&mut rng, load(0.0));
        while job.seconds() < load::DURATION {
            job.advance(settings, &load);
        }
        job.score
    };
    seeds.map(run).fold(Score::default(), add)
}

fn add(a: Score, b: Score) -> Score {
    Score {
        slot_hours: a.slot_hours + b.slot_hours,
        hours_behind: a.hours_behind + b.hours_behind,
        rescales: a.rescales + b.rescales,
    }
}

fn print_row(name: &str, [java, drey]: [Score; 2]) {
    let cell = |decimals: usize, figure: fn(Score) -> f64| {
        let (java, drey) = (figure(java), figure(drey));
        let ratio = if java > 0.0 { format!(" ({:.2})", drey / java) } else { String::new() };
        format!("{java:.decimals$} → {drey:.decimals$}{ratio}")
    };
    let cells = [cell(1, |s| s.hours_behind), cell(0, |s| s.slot_hours), cell(0, |s| s.rescales.into())];
    println!("| {name} | {} |", cells.join(" | "));
}
