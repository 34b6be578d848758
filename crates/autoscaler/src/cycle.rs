//! One cycle of the autoscaler for one job.

use drey_api::{Time, options};

use crate::context::Context;
use crate::job;
use crate::measure::Measures;
use crate::outcome::Report;
use crate::window::Fill;
use crate::{Collected, Event, Outcome, Overrides, Settings, State, Verdict, policy};

/// A job can have hundreds of vertices, and the Events tell of each.
const MOST_REMARKS: usize = 3;

#[derive(Clone, Debug)]
pub enum Seen {
    Running(Collected),
    NotRunning,
    /// Flink could not be asked.
    Failed(String),
}

#[derive(Clone, Copy, Debug)]
pub struct Input<'a> {
    pub seen: &'a Seen,
    /// What the job runs with now. It stands in for overrides that the state has lost.
    pub deployed: &'a Overrides,
    /// How many more of the job's TaskManagers fit on the nodes. `None` sets no limit.
    pub room: Option<u32>,
}

/// Takes a sample, and decides. Save the new state, if that is due, before acting on the overrides.
pub fn cycle(settings: &Settings, mut state: State, input: &Input, now: Time) -> Outcome {
    if state.overrides.is_none() {
        if *input.deployed != Overrides::default() {
            state.save_now();
        }
        state.overrides = Some(input.deployed.clone());
    }
    let mut report = Report::default();
    let (verdict, headline) = match input.seen {
        Seen::Running(job) => running(settings, &mut state, job, input.room, now, &mut report),
        Seen::NotRunning => (Verdict::NotRunning, "The job is not running.".into()),
        Seen::Failed(cause) => {
            let words = format!("The job's metrics could not be read: {cause}.");
            report.events.push(Event::warning("AutoscalerError", &words));
            (Verdict::Failed, words)
        }
    };

    let remarks = report.remarks.into_iter().map(|(_, words)| words).take(MOST_REMARKS);
    let reason = [headline].into_iter().chain(remarks).collect::<Vec<_>>().join(" ");
    let interval = settings.get(&options::SCALING_EVENT_INTERVAL);
    let (events, repeats) = report.events.into_iter().partition(|event| state.is_news(event, interval, now));
    let overrides = state.overrides.clone().unwrap_or_default();
    Outcome { state, overrides, verdict, reason, events, repeats, gauges: report.gauges }
}

fn running(
    settings: &Settings,
    state: &mut State,
    job: &Collected,
    room: Option<u32>,
    now: Time,
    report: &mut Report,
) -> (Verdict, String) {
    let fill = state.window.add(settings, job, now);
    state.history.follow(settings, job, now);
    state.delays.retain(|id, _| job.vertices.iter().any(|vertex| vertex.id == *id));
    state.save_later(now);
    let collecting = || match fill {
        Fill::Stabilizing { full_at } | Fill::Filling { full_at } => {
            (Verdict::Collecting, format!("Collecting metrics until {}.", full_at.whole_seconds()))
        }
        Fill::Full => (Verdict::Collecting, "Collecting metrics.".into()),
    };
    if state.window.samples.len() < 2 {
        return collecting();
    }

    let measures = Measures::of(settings, job, &state.window);
    let context = Context { settings, job, measures: &measures, fill, room, now };
    let needs = policy::needs(&context, state);
    job::decide(&context, &needs, state, report).unwrap_or_else(collecting)
}
