//! Where Drey does better than the Java operator, under either policy.

use drey_api::config::ConfigValue;
use drey_api::config::MemorySize;
use drey_autoscaler::{Counter, Overrides, Seen, Settings, State, Verdict};
use proptest::prelude::*;

use crate::examples::shrinking;
use crate::job::{DREY, Job, MIB, NO_DELAY, Said, config, id};

/// Its one vertex needs six subtasks and has two.
fn overloaded(options: &[(&str, &str)]) -> Job {
    Job::new(options).vertex(2, 1000.0, 1.0).falling_behind(500.0)
}

#[test]
fn missing_metrics_are_not_read_as_idleness() {
    let mut job = Job::new(&[NO_DELAY]).vertex(4, 1000.0, 0.7).vertex(4, 1000.0, f64::NAN);
    job.decision().refused(Verdict::MetricsMissing, "MetricsMissing", "its busy time");

    let mut job = Job::new(&[NO_DELAY]).vertex(4, f64::NAN, 0.7).vertex(4, 1000.0, 0.1);
    job.decision().refused(Verdict::MetricsMissing, "MetricsMissing", "Flink does not report");
    assert_eq!(job.until_scaled(60).map(|(minute, _)| minute), None);
}

#[test]
fn time_without_metrics_does_not_count_towards_a_scale_down() {
    let mut job = Job::new(&[]).vertex(10, 1000.0, 0.1);
    job.minutes(30);
    job.set(0, 1000.0, f64::NAN);
    job.minutes(60);
    job.set(0, 1000.0, 0.1);
    assert!(job.until_scaled(90).unwrap().0 >= 60);
}

#[test]
fn lost_state_does_not_undo_the_scaling() {
    let wants = config(&[]);
    let mut deployed = wants.clone();
    deployed.set("pipeline.jobvertex-parallelism-overrides", format!("{{{}: '6'}}", id(0)));
    let mut job = Job::new(&[]).vertex(6, 1000.0, 0.7);
    job.deployed = Overrides::deployed(&deployed, &wants);
    for seen in [Seen::NotRunning, Seen::Failed("timed out".into()), Seen::Running(job.collected.clone())] {
        job.state = State::default();
        let outcome = job.cycle(&seen);
        let kept = outcome.overrides.changes(&wants, &deployed).parallelism;
        assert_eq!(kept.as_deref(), deployed.raw("pipeline.jobvertex-parallelism-overrides"));
        assert!(outcome.state.is_save_due(job.now));
    }
    job.state = State::reset();
    assert_eq!(job.minute().overrides, Overrides::default());
}

#[test]
fn a_rescale_that_does_not_happen_is_reported_and_not_decided_again() {
    let mut job = Job::new(&[NO_DELAY]).vertex(10, 1000.0, 0.1);
    assert_eq!(job.decision().plan(), [4]);
    assert_eq!(job.minute().verdict, Verdict::Rescaling);
    job.minutes(15).refused(Verdict::NotApplied, "ScalingNotApplied", "lacks slots");
}

#[test]
fn a_source_at_its_partitions_says_so() {
    overloaded(&[]).partitions(2).decision().refused(Verdict::Limit, "ScalingLimited", "it has 2 partitions");
}

#[test]
fn skew_is_reported_and_not_scaled_into() {
    let skewed = |options: &[(&str, &str)]| {
        let mut job = Job::new(options).vertex(8, 1000.0, 1.0).falling_behind(500.0);
        job.readings(0).busy_avg = 0.2;
        job
    };
    for options in [&[][..], &[DREY]] {
        skewed(options).decision().refused(Verdict::Skew, "DataSkew", "5.0 times its due load");
    }
    assert_eq!(skewed(&[("drey.autoscaler.skew.threshold", "0")]).decision().verdict, Verdict::Scaled);
}

#[test]
fn an_outside_bottleneck_is_reported_and_not_scaled_into() {
    let mut job = overloaded(&[]);
    let first = job.decision();
    job.obey(&first);
    job.decision().refused(Verdict::Bottleneck, "IneffectiveScaling", "outside the job");
    assert_eq!(job.until_scaled(180).unwrap().0, 100, "the hold ends two hours after the scale-up");
}

#[test]
fn a_quota_counts_the_whole_job_and_the_largest_step_that_fits_is_taken() {
    for quota in [("job.autoscaler.quota.cpu", "4.5"), ("job.autoscaler.quota.memory", "9g")] {
        let size = [("taskmanager.numberOfTaskSlots", "2"), ("taskmanager.memory.process.size", "2g")];
        let options = [&size[..], &[quota, ("kubernetes.taskmanager.cpu.amount", "1")]].concat();
        // The second vertex does not change, and has three slots to itself.
        let mut job = overloaded(&options).vertex(3, 1000.0, 0.35);
        job.collected.vertices[1].slot_sharing_group = Some("own".into());
        let outcome = job.decision();
        assert_eq!(outcome.plan(), [5, 3]);
        outcome.refused(Verdict::Scaled, "ResourceQuotaReached", "needs 5 TaskManagers and gets 4");

        job.obey(&outcome);
        job.set(0, 2500.0, 1.0);
        job.set(1, 2500.0, 0.35);
        let outcome = job.decision();
        outcome.refused(Verdict::Quota, "ResourceQuotaReached", quota.0);
        assert_eq!(outcome.verdict.counter(), Some(Counter::Refusals));
    }
}

#[test]
fn a_scale_up_is_cut_to_the_room_on_the_nodes() {
    assert_eq!(Job { room: Some(1), ..overloaded(&[]) }.decision().plan(), [3]);
    let outcome = Job { room: Some(0), ..overloaded(&[]) }.decision();
    outcome.refused(Verdict::NoRoom, "ClusterCapacityReached", "add nodes");
}

#[test]
fn memory_pressure_blocks_only_a_scale_down() {
    let pressed = |mut job: Job| {
        job.config.set("job.autoscaler.memory.gc-pressure.threshold", "0.3");
        job.collected.cluster.gc_pressure = 0.5;
        job.decision()
    };
    assert_eq!(pressed(overloaded(&[])).plan(), [6]);
    pressed(Job::new(&[NO_DELAY]).vertex(10, 1000.0, 0.1)).refused(Verdict::MemoryPressure, "MemoryPressure", "50%");
}

#[test]
fn the_heap_is_sized_for_its_peak() {
    let mut job = shrinking(&[]);
    job.minutes(10);
    job.collected.cluster.heap = 1000.0 * MIB;
    job.minute();
    job.collected.cluster.heap = 500.0 * MIB;
    let tuned = job.minutes(9).overrides.memory.overrides;
    assert_eq!(
        MemorySize::parse(&tuned["taskmanager.memory.process.size"]),
        Ok(MemorySize(1_949_669_792 + (1200 << 20)))
    );
}

#[test]
fn a_small_saving_of_memory_does_not_cost_a_rescale_in_place() {
    let mut job = shrinking(&[("job.autoscaler.memory.tuning.scale-down-compensation.enabled", "false")]);
    (job.collected.cluster.heap, job.collected.cluster.managed) = (1200.0 * MIB, MIB);
    let outcome = job.decision();
    assert_eq!((outcome.plan(), outcome.overrides.memory.is_empty()), (vec![4, 2], true));
    assert!(outcome.event("Configuration recommendation").is_some());
}

#[test]
fn samples_alone_are_saved_every_five_minutes() {
    let mut job = Job::new(&[]).vertex(2, 1000.0, 0.7);
    let saves = (0..60).filter(|_| {
        job.minute();
        let is_due = job.state.is_save_due(job.now);
        if is_due {
            job.state.mark_saved();
        }
        is_due
    });
    assert_eq!(saves.count(), 10);
}

#[test]
fn gauges_follow_the_jobs_vertices() {
    let mut job = Job::new(&[]).vertex(2, 1000.0, 0.7);
    assert_eq!(job.minutes(2).gauges.len(), 1);
    assert_eq!(job.vertex(1, 1000.0, 0.7).minutes(2).gauges.len(), 2);
}

#[test]
fn a_bad_option_is_named() {
    for (key, value) in [
        ("job.autoscaler.utilization.target", "1.5"),
        ("job.autoscaler.utilization.min", "0.8"),
        ("job.autoscaler.scale-up.max-factor", "NaN"),
        ("job.autoscaler.metrics.window", "10 s"),
        ("job.autoscaler.excluded.periods", "22:00:00-02:00:00"),
        ("drey.autoscaler.policy", "best"),
    ] {
        let problems = Settings::read(&config(&[(key, value)]), std::time::Duration::from_mins(1), None).unwrap_err();
        assert!(problems.to_string().contains(key), "{problems}");
    }
}

fn figure() -> impl Strategy<Value = f64> {
    prop_oneof![8 => 0.0..2.0, 8 => 0.0..1e6, 1 => prop::sample::select(&[0.0, -1.0, 1e300, f64::NAN, f64::INFINITY][..])]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_figures_take_a_vertex_past_its_limits_or_spoil_the_state(
        policy in prop::sample::select(&["java", "drey"][..]),
        partitions in 2..40_u32,
        phases in prop::collection::vec([figure(), figure(), figure(), figure(), figure()], 1..6),
    ) {
        let options = [
            (DREY.0, policy),
            NO_DELAY,
            ("job.autoscaler.metrics.window", "2 min"),
            ("job.autoscaler.stabilization.interval", "1 min"),
            ("job.autoscaler.vertex.max-parallelism", "50"),
        ];
        let mut job = Job::new(&options).vertex(2, 1.0, 1.0).partitions(partitions).vertex(2, 1.0, 1.0).keyed(128);
        for [rate, load, next_rate, next_load, lag_growth] in phases {
            job.set(0, rate, load);
            job.set(1, next_rate, next_load);
            job.lag_growth = lag_growth;
            if let Some((_, outcome)) = job.until_scaled(6) {
                let plan = outcome.plan();
                prop_assert!((1..=partitions).contains(&plan[0]) && (1..=50).contains(&plan[1]), "{plan:?}");
                job.obey(&outcome);
            }
            let (_, damaged) = State::decode(&job.state.encode(drey_autoscaler::Encoding::Sql));
            prop_assert_eq!(damaged, [""; 0]);
        }
    }
}
