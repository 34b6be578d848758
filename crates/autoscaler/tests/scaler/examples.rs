//! Worked examples of the Java operator's arithmetic, which the default policy must reproduce.

use drey_autoscaler::{Cluster, Outcome, Verdict};

use crate::job::{EXACT, Job, MIB, NO_DELAY, Said};

/// Over the window, the lag grows from 90,000 to 180,000.
fn lagging(observed_capacity: f64) -> Outcome {
    let mut job = Job::new(&[]).vertex(4, 1000.0, 0.8).partitions(12).vertex(2, 500.0, 0.5).falling_behind(100.0);
    job.readings(0).lag = 60_000.0;
    job.readings(0).back_pressure = 1.0 - 1000.0 / observed_capacity;
    job.decision()
}

#[test]
fn a_job_inside_its_band_is_left_alone() {
    let outcome = lagging(1200.0);
    let names = ["TARGET_DATA", "CATCH_UP", "TRUE_PROCESSING", "SCALE_UP", "SCALE_DOWN"];
    assert_eq!(names.map(|name| outcome.gauge(0, name).round()), [1100.0, 100.0, 1250.0, 1200.0, 3033.0]);
    assert_eq!(names.map(|name| outcome.gauge(1, name).round()), [550.0, 50.0, 1000.0, 600.0, 1517.0]);
    assert_eq!((outcome.verdict, outcome.plan()), (Verdict::Balanced, vec![]));
}

#[test]
fn an_observed_capacity_overrules_busy_time_and_the_source_goes_to_its_partitions() {
    let outcome = lagging(1000.0);
    assert_eq!(outcome.plan(), [12, 2]);
    assert_eq!(
        outcome.event("ScalingReport").unwrap(),
        "Scaling execution enabled, begin scaling vertices:{ Vertex ID 00000000000000000000000000000000 | Parallelism \
         4 -> 12 | Processing capacity 1000.00 -> 3000.00 | Target data rate 1100.00}"
    );
}

#[test]
fn each_alignment_fits_a_target_in_its_own_way() {
    const NEW: &str = "job.autoscaler.scaling.parallelism-alignment.mode";
    const OLD: &str = "job.autoscaler.scaling.key-group.partitions.adjust.mode";
    let modes = [(NEW, "BALANCED"), (NEW, "EVENLY_SPREAD"), (OLD, "EVENLY_SPREAD"), (OLD, "MAXIMIZE_UTILISATION")];
    // 128 is a number of key groups, and 12 one of partitions.
    for (pieces, current, target, most, expected) in [
        (128, 10, 17, "200", [19, 32, 32, 19]),
        (128, 10, 70, "200", [128; 4]),
        (128, 10, 70, "100", [70, 70, 64, 64]),
        // The Java operator's first two modes give this source 20 subtasks.
        (12, 4, 20, "200", [12; 4]),
        (12, 6, 5, "200", [6; 4]),
    ] {
        for (mode, expected) in modes.into_iter().zip(expected) {
            let job = Job::new(&[&EXACT[..], &[mode, ("job.autoscaler.vertex.max-parallelism", most)]].concat());
            // It reads 1,000 records a second, and could read 1,000 with each subtask.
            let (load, more) = (1.0 / f64::from(current), f64::from(target) * 1000.0 - 1500.0);
            let mut job = match pieces {
                12 => job.vertex(current, 1000.0, load).partitions(12),
                _ => job.vertex(1, 1000.0, 0.001).vertex(current, 1000.0, load).keyed(pieces),
            };
            job.lag_growth = more;
            if target < current {
                job.lag_growth = 0.0;
                job.set(0, 1000.0 + more, (1000.0 + more) / 1000.0 * load);
            }
            let outcome = job.decision();
            let case = format!("{mode:?}, {current} to {target}: {}", outcome.reason);
            assert_eq!(outcome.plan().pop().unwrap_or(current), expected, "{case}");
            assert_eq!(outcome.event("ScalingLimited").is_some(), expected < target, "{case}");
            assert_eq!(outcome.reason.contains(&format!("and not {target}")), expected != target, "{case}");
        }
    }
}

/// A window of one minute makes each cycle see one rate. The vertex could read 10,000 records a second.
fn an_hour_of_less(peak: f64) -> Outcome {
    let mut job = Job::new(&[("job.autoscaler.metrics.window", "1 min")]).vertex(20, 1000.0, 0.1);
    assert_eq!(job.minutes(6).verdict, Verdict::Delayed);
    for (rate, minutes) in [(1000.0, 19), (peak, 20), (3000.0, 20)] {
        // The load is a mean of two samples, so half a step is left to each.
        job.set(0, rate, rate / 10_000.0);
        job.readings(0).busy_max = f64::NAN;
        job.minute();
        job.set(0, rate, rate / 10_000.0);
        assert_ne!(job.minutes(minutes - 1).verdict, Verdict::Scaled);
    }
    job.minute()
}

#[test]
fn a_scale_down_waits_an_hour_and_takes_its_highest_recommendation() {
    assert_eq!(an_hour_of_less(3600.0).plan(), [12]);
    assert_eq!(an_hour_of_less(3900.0).plan(), [0; 0]);
}

pub(crate) fn shrinking(more: &[(&str, &str)]) -> Job {
    let options = [
        ("taskmanager.memory.process.size", "4096m"),
        ("taskmanager.numberOfTaskSlots", "2"),
        ("job.autoscaler.memory.tuning.enabled", "true"),
        ("job.autoscaler.scale-down.max-factor", "1"),
        NO_DELAY,
    ];
    let mut job = Job::new(&[&options, more].concat()).vertex(8, 1000.0, 0.3).vertex(8, 1000.0, 0.15).keyed(120);
    job.collected.cluster =
        Cluster { heap: 500.0 * MIB, metaspace: 100.0 * MIB, managed: 0.0, slots_used: 8.0, ..Cluster::UNKNOWN };
    job
}

#[test]
fn memory_is_fitted_to_its_use() {
    let outcome = shrinking(&[]).decision();
    assert_eq!(outcome.plan(), [4, 2]);
    let tuned = outcome.overrides.memory.overrides.iter();
    let tuned: Vec<_> = tuned.map(|(key, value)| format!("{}: {value}", &key["taskmanager.memory.".len()..])).collect();
    let expected = [
        "framework.heap.size: 0 bytes",
        "jvm-metaspace.size: 120 mb",
        "jvm-overhead.fraction: 0.221",
        "managed.fraction: 0.0",
        "network.max: 1792 kb",
        "network.min: 1792 kb",
        "process.size: 1949669792 bytes",
    ];
    assert_eq!(tuned, expected);
}

#[test]
fn advice_is_given_and_not_acted_on() {
    for (option, verdict) in [
        (("job.autoscaler.scaling.enabled", "false"), Verdict::AdviceOnly),
        (("job.autoscaler.scaling.custom-executors", "veto"), Verdict::AdviceOnly),
        (("job.autoscaler.excluded.periods", "10:00:00-10:30:00"), Verdict::ExcludedPeriod),
    ] {
        let mut job = Job::new(&[option]).vertex(2, 1000.0, 1.0).falling_behind(500.0);
        let outcome = job.decision();
        outcome.refused(verdict, "ScalingReport", option.0);
        assert_eq!((outcome.plan(), outcome.gauge(0, "RECOMMENDED")), (vec![], 6.0));
        assert!(job.minute().events.is_empty(), "the same advice is given once");
        assert_eq!(job.until_scaled(20).is_some(), verdict == Verdict::ExcludedPeriod);
    }
}

#[test]
fn limits_on_a_vertex_and_on_a_step_hold() {
    for (option, expected) in [
        (("job.autoscaler.scale-up.max-factor", "1"), [4, 4]),
        (("job.autoscaler.scale-down.max-factor", "0.2"), [6, 8]),
        (("job.autoscaler.vertex.min-parallelism", "7"), [6, 7]),
        (("job.autoscaler.vertex.max-parallelism", "3"), [3, 4]),
        (("job.autoscaler.vertex.exclude.ids", "00000000000000000000000000000001"), [6, 10]),
    ] {
        let job = Job::new(&[option, NO_DELAY]).vertex(2, 1000.0, 1.0).vertex(10, 1000.0, 0.01);
        assert_eq!(job.falling_behind(500.0).decision().plan(), expected, "{option:?}");
    }
}
