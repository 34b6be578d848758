//! What `drey.autoscaler.policy: drey` changes. Each test also shows what the default policy does.

use drey_autoscaler::{Encoding, State, Verdict};

use crate::examples::shrinking;
use crate::job::{DREY, EXACT, Job, Said};

/// Under the Java operator's policy, and under Drey's.
fn under_both<T>(run: impl Fn(&[(&str, &str)]) -> T) -> [T; 2] {
    [run(&[]), run(&[DREY])]
}

fn steady(options: &[(&str, &str)]) -> Job {
    let mut job = Job::new(options).vertex(4, 700.0, 0.7);
    job.minutes(30);
    job
}

#[test]
fn a_clear_overload_does_not_wait_for_a_full_window() {
    let minutes = under_both(|options| {
        Job::new(options).vertex(2, 1000.0, 1.0).falling_behind(2000.0).until_scaled(30).unwrap().0
    });
    assert_eq!(minutes, [20, 5]);
}

#[test]
fn a_job_that_keeps_restarting_is_scaled_by_its_remembered_capacity() {
    let is_scaled = under_both(|options| {
        let mut job = steady(options);
        job.state = State::decode(&job.state.encode(Encoding::ConfigMap)).0;
        job.set(0, 1000.0, 1.0);
        job.lag_growth = 2000.0;
        (0..10).any(|_| {
            job.restart();
            job.until_scaled(4).is_some()
        })
    });
    assert_eq!(is_scaled, [false, true]);
}

#[test]
fn a_burst_that_the_backlog_absorbs_costs_no_restart() {
    let is_scaled = under_both(|options| {
        let mut job = Job::new(options).vertex(4, 900.0, 0.9);
        job.minutes(30);
        job.set(0, 1000.0, 1.0);
        [(250.0, 4), (-200.0, 5)].into_iter().any(|(growth, minutes)| {
            job.lag_growth = growth;
            job.until_scaled(minutes).is_some()
        })
    });
    assert_eq!(is_scaled, [true, false]);
}

#[test]
fn a_steady_rise_is_sized_for_where_it_is_heading() {
    let [java, drey] = under_both(|options| {
        let (mut job, mut demand): (_, f64) = (Job::new(options).vertex(10, 200.0, 0.2), 200.0);
        job.config.set("job.autoscaler.scale-down.interval", "1 d");
        loop {
            demand *= 1.015;
            job.set(0, demand.min(1000.0), demand.min(1000.0) / 1000.0);
            job.lag_growth = (demand - 1000.0).max(0.0);
            if let Some((_, outcome)) = job.until_scaled(1) {
                return outcome.gauge(0, "EXPECTED") / demand;
            }
        }
    });
    assert!(java < 1.6 && drey > 1.9, "{java} {drey}");
}

#[test]
fn the_end_of_an_idle_spell_is_no_trend() {
    let mut job = Job::new(&[DREY]).vertex(1, 0.0, 0.0);
    job.minutes(120);
    job.set(0, 500.0, 0.5);
    assert!(job.until_scaled(120).is_none());
}

#[test]
fn a_request_is_not_doubled_for_the_sake_of_even_shares() {
    let plans = under_both(|options| {
        // At 40, the busiest subtask has 4 of 128 key groups. At 43 it has 3, which is enough.
        let job = Job::new(&[&EXACT, options].concat()).vertex(1, 1000.0, 0.001).vertex(40, 1000.0, 1.0).keyed(128);
        job.falling_behind(250.0).until_scaled(20).unwrap().1.plan()[1]
    });
    assert_eq!(plans, [64, 43]);
}

#[test]
fn an_observed_capacity_expires() {
    let capacities = under_both(|options| {
        let mut job = Job::new(options).vertex(4, 500.0, 0.5);
        (job.readings(0).lag, job.readings(0).back_pressure) = (20_000.0, 0.2);
        job.minutes(3);
        job.readings(0).lag = 0.0;
        job.minutes(60).gauge(0, "TRUE_PROCESSING")
    });
    assert_eq!(capacities, [625.0, 1000.0]);
}

#[test]
fn memory_is_tuned_without_a_rescale_and_only_once() {
    let tunings = under_both(|options| {
        let mut job = shrinking(options);
        job.set(0, 1000.0, 0.7);
        job.set(1, 1000.0, 0.7);
        let first = job.decision().verdict;
        job.restart();
        [first, job.minutes(40).verdict]
    });
    assert_eq!(tunings, [[Verdict::Balanced; 2], [Verdict::Tuned, Verdict::Balanced]]);
}
