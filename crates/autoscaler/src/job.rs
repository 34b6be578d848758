//! The decision for the job as a whole.

use drey_api::Digest;
use drey_api::config::Opt;
use drey_api::options::{self, ScalingPolicy};

use crate::context::{Context, Plan};
use crate::history::{Restart, Scaling};
use crate::memory::Tuner;
use crate::number::{mean, rounded};
use crate::outcome::Report;
use crate::policy::{self, Need};
use crate::vertex::{self, Wish};
use crate::window::{Fill, Window};
use crate::{Counter, Event, Gauges, Overrides, State, Verdict, Vertex, limits};

/// `None` if it is too early to say anything.
pub(crate) fn decide(
    context: &Context,
    needs: &[Need],
    state: &mut State,
    report: &mut Report,
) -> Option<(Verdict, String)> {
    let is_full = context.fill == Fill::Full;
    let current = context.current();
    let is_ready = is_full || policy::is_pressing(context, needs);
    let awaited = state.history.awaited(context.job);
    let patience = context.settings.get(&options::RESTART_TIME_LIMIT);
    if !is_ready || awaited.is_some_and(|decided| context.now.since(decided) < patience) {
        report.gauges = gauges(context, needs, None);
        return is_ready.then(|| (Verdict::Rescaling, "Waiting for the job to take its new parallelism.".into()));
    }

    let mut wishes: Vec<_> =
        needs.iter().enumerate().map(|(index, need)| vertex::wish(context, index, need, state, report)).collect();
    guard_memory(context, &state.window, &mut wishes, report);
    let is_worth_it = wishes.iter().zip(&current).any(|(wish, now)| wish.is_outside_band && wish.parallelism != *now);
    let plan = wishes.iter().map(|wish| wish.parallelism).collect();
    let plan = if is_worth_it && policy::is_worth_a_restart(context, &plan) { plan } else { current.clone() };
    report.gauges = gauges(context, needs, Some(&plan));

    if plan == current {
        return tune_alone(context, state, report).or_else(|| unchanged(report, is_full));
    }
    if let Some((verdict, cause)) = prohibition(context) {
        let heading = format!("Scaling execution disabled by config {cause}, recommended parallelism change:");
        let advice = Digest::derive(&[&format!("{current:?}{plan:?}")]);
        report.events.push(scaling_report(heading, &changes(context, needs, &plan), advice));
        return Some((
            verdict,
            format!("Only advising, because of {cause}: {}.", summary(&changes(context, needs, &plan))),
        ));
    }

    let before = state.overrides.clone().unwrap_or_default();
    let tuner = Tuner::new(context, &state.window, &before.memory);
    let plan = limits::fit(context, plan, &tuner, report);
    if plan == current {
        return unchanged(report, true);
    }
    let parallelism = context.job.vertices.iter().map(|vertex| vertex.id).zip(plan.iter().copied()).collect();
    if parallelism == before.parallelism {
        let words = "The job does not run at the parallelism that was decided. See whether its upgrade is held up, or \
                     its cluster lacks slots.";
        report.refuse(Verdict::NotApplied, Event::warning("ScalingNotApplied", words));
        return Some((Verdict::NotApplied, "Nothing new is decided.".into()));
    }
    report.events.extend(tuner.recommendation(&plan));
    let overrides = Overrides { parallelism, memory: tuner.overrides(&plan) };
    Some((Verdict::Scaled, commit(context, &changes(context, needs, &plan), overrides, state, report)))
}

fn commit(
    context: &Context,
    changes: &[Change],
    overrides: Overrides,
    state: &mut State,
    report: &mut Report,
) -> String {
    let heading = "Scaling execution enabled, begin scaling vertices:".into();
    report.events.push(scaling_report(heading, changes, Digest::derive(&[&context.now])));
    state.history.scalings.extend(changes.iter().map(|change| change.scaling));
    state.history.restarts.push(Restart { decided: context.now, took: None });
    state.overrides = Some(overrides);
    state.delays.clear();
    state.save_now();
    report.remarks.retain(|(verdict, _)| *verdict != Verdict::Delayed);
    format!("Scaling {}.", summary(changes))
}

/// The first refusal names the verdict, or else a wait.
fn unchanged(report: &mut Report, is_sure: bool) -> Option<(Verdict, String)> {
    let is_refusal = |verdict: Verdict| verdict.counter() == Some(Counter::Refusals);
    report.remarks.sort_by_key(|(verdict, _)| (!is_refusal(*verdict), *verdict != Verdict::Delayed));
    match report.remarks.first().map(|(verdict, _)| *verdict) {
        Some(verdict) if is_refusal(verdict) => Some((verdict, "The job is not rescaled.".into())),
        _ if !is_sure => None,
        Some(Verdict::Delayed) => Some((Verdict::Delayed, "A scale-down is waiting.".into())),
        _ => Some((Verdict::Balanced, "No rescale is needed.".into())),
    }
}

/// Java's policy tunes only along with a rescale.
fn tune_alone(context: &Context, state: &mut State, report: &mut Report) -> Option<(Verdict, String)> {
    let settings = context.settings;
    let is_wanted = settings.policy == ScalingPolicy::Drey && settings.get(&options::MEMORY_TUNING);
    if !is_wanted
        || context.fill != Fill::Full
        || prohibition(context).is_some()
        || state.history.awaited(context.job).is_some()
    {
        return None;
    }
    let memory = &mut state.overrides.as_mut()?.memory;
    let tuner = Tuner::new(context, &state.window, memory);
    let fitted = Some(tuner.overrides(&context.current())).filter(|fitted| fitted != memory)?;
    report.events.extend(tuner.recommendation(&context.current()));
    *memory = fitted;
    state.history.restarts.push(Restart { decided: context.now, took: None });
    state.save_now();
    Some((Verdict::Tuned, "Fitting the TaskManagers' memory to what they use.".into()))
}

/// Fewer TaskManagers would each need more memory. More of them relieve the pressure.
fn guard_memory(context: &Context, window: &Window, wishes: &mut [Wish], report: &mut Report) {
    let gc = context.job.cluster.gc_pressure;
    let heap = mean(window.cluster(|cluster| cluster.heap_usage), 1);
    let (key, option, what, share) = if gc > context.settings.get(&options::GC_PRESSURE_THRESHOLD) {
        ("gcPressure", options::GC_PRESSURE_THRESHOLD, "of its time on garbage collection", gc)
    } else if heap > context.settings.get(&options::HEAP_USAGE_THRESHOLD) {
        ("heapUsage", options::HEAP_USAGE_THRESHOLD, "of its heap", heap)
    } else {
        return;
    };
    let words = format!(
        "A TaskManager uses {:.0}% {what}, which is above {}, so the job is not scaled down. Give it more memory.",
        share * 100.0,
        option.key()
    );
    let mut is_refusal = false;
    for (wish, current) in wishes.iter_mut().zip(context.current()).filter(|(wish, now)| wish.parallelism < *now) {
        is_refusal |= wish.is_outside_band;
        wish.parallelism = current;
    }
    if is_refusal {
        report.remark(Verdict::MemoryPressure, words.clone());
    }
    report.events.push(Event::normal("MemoryPressure", words).keyed(key));
}

/// The option that forbids acting now, as `key:value`.
fn prohibition(context: &Context) -> Option<(Verdict, String)> {
    let settings = context.settings;
    let list = |option: &Opt<Vec<String>>| format!("{}:[{}]", option.key(), settings.get(option).join(", "));
    // A plugin may be there to veto, so the job is not scaled without it.
    let plugins = [&options::EXECUTOR_PLUGINS, &options::EVALUATOR_PLUGINS];
    if !settings.get(&options::SCALING) {
        Some((Verdict::AdviceOnly, format!("{}:false", options::SCALING.key())))
    } else if let Some(plugins) = plugins.into_iter().find(|option| !settings.get(option).is_empty()) {
        Some((Verdict::AdviceOnly, list(plugins)))
    } else {
        settings.is_excluded_time(context.now).then(|| (Verdict::ExcludedPeriod, list(&options::EXCLUDED_PERIODS)))
    }
}

struct Change {
    scaling: Scaling,
    demand: f64,
}

fn changes(context: &Context, needs: &[Need], plan: &Plan) -> Vec<Change> {
    let change = |(index, vertex): (usize, &Vertex)| {
        let (need, from, to) = (&needs[index], vertex.parallelism, plan[index]);
        let expected = policy::expected(context.settings, vertex, need, to);
        let scaling = Scaling { vertex: vertex.id, at: context.now, from, to, capacity: need.capacity, expected };
        (from != to).then_some(Change { scaling, demand: need.demand })
    };
    context.job.vertices.iter().enumerate().filter_map(change).collect()
}

fn summary(changes: &[Change]) -> String {
    const NAMED: usize = 3;
    let words = |Change { scaling, demand }: &Change| {
        let Scaling { vertex, from, to, capacity, .. } = scaling;
        format!("vertex {vertex} from {from} to {to} ({demand:.0} records a second at a capacity of {capacity:.0})")
    };
    let others = (changes.len() > NAMED).then(|| format!("and {} more", changes.len() - NAMED));
    changes.iter().take(NAMED).map(words).chain(others).collect::<Vec<_>>().join(", ")
}

/// Other programs parse this message, so its form is the Java operator's.
fn scaling_report(heading: String, changes: &[Change], identity: Digest) -> Event {
    let rate = |rate: f64| if rate.is_infinite() { "Infinity".into() } else { format!("{rate:.2}") };
    let entry = |Change { scaling, demand }: &Change| {
        let (Scaling { vertex, from, to, .. }, demand) = (scaling, rate(*demand));
        let (capacity, expected) = (rate(scaling.capacity), rate(scaling.expected));
        format!(
            "{{ Vertex ID {vertex} | Parallelism {from} -> {to} | Processing capacity {capacity} -> {expected} | \
             Target data rate {demand}}}"
        )
    };
    let message: String = [heading].into_iter().chain(changes.iter().map(entry)).collect();
    Event { identity, ..Event::normal("ScalingReport", message).keyed("ScalingExecutor") }
}

fn gauges(context: &Context, needs: &[Need], plan: Option<&Plan>) -> Vec<Gauges> {
    let of = |(index, vertex): (usize, &Vertex)| {
        let (measure, need) = (&context.measures.vertices[index], &needs[index]);
        let advised = plan.map(|plan| plan[index]);
        let changed = advised.filter(|advised| *advised != vertex.parallelism);
        let values = [
            measure.load,
            need.capacity,
            need.demand,
            policy::catch_up_rate(context.settings, measure.backlog),
            measure.lag,
            vertex.parallelism.into(),
            advised.map_or(f64::NAN, f64::from),
            vertex.max_parallelism.into(),
            vertex.readings.partitions.unwrap_or(0).into(),
            need.up_below,
            need.down_above,
            changed.map_or(f64::NAN, |to| policy::expected(context.settings, vertex, need, to)),
        ];
        Gauges { vertex: vertex.id, values: values.map(rounded) }
    };
    context.job.vertices.iter().enumerate().map(of).collect()
}
