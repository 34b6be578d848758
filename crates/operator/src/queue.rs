//! The work queue: which resource to reconcile next. The queue does no I/O and reads no clock.
//!
//! Two reconciles of one name never overlap, even if the resource was recreated meanwhile, because both would
//! act on the same objects. A resource that a change woke goes before one whose interval has passed.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use drey_api::config::Config;
use drey_api::{ResourceRef, options};
use drey_core::backoff;

/// Caps every configured pause, so that adding it to an `Instant` cannot overflow.
pub(crate) const LONGEST_SLEEP: Duration = Duration::from_hours(24);
const MAX_RETRY_PAUSE: Duration = Duration::from_millis(51_200);
/// Routine reconciles may be this late, so that several share the cost of waking the threads.
const ROUTINE_SLACK: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Cause {
    /// A related object changed.
    Neighbour,
    /// The resource itself changed.
    Edit,
}

/// How often related objects may wake one settled resource.
#[derive(Clone, Copy)]
pub(crate) struct RateLimit {
    wakes: u32,
    period: Duration,
}

impl RateLimit {
    pub(crate) fn of(config: &Config) -> Option<Self> {
        let wakes = config.get(&options::RATE_LIMIT).try_into().ok().filter(|wakes| *wakes > 0)?;
        Some(Self { wakes, period: config.get(&options::RATE_PERIOD).0.min(LONGEST_SLEEP) })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Lane {
    Urgent,
    Routine,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Resting,
    Waiting(Lane, Instant),
    Running {
        woken: bool,
    },
    /// The resource was deleted during its reconcile.
    Deleted,
}

struct Entry {
    state: State,
    is_moving: bool,
    failures: u32,
    /// The start of the rate limit's window, and the wakes in it.
    window: (Instant, u32),
}

/// Holds each resource at most once. A wake during a reconcile is not lost: the resource is due again
/// as soon as that reconcile finishes.
pub(crate) struct Queue {
    entries: BTreeMap<Arc<ResourceRef>, Entry>,
    /// By lane.
    waiting: [BTreeSet<(Instant, Arc<ResourceRef>)>; 2],
    limit: Option<RateLimit>,
}

/// When to reconcile the resource again.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    At {
        time: Instant,
        is_moving: bool,
    },
    OnChange,
    /// After a pause that grows with each failure in a row.
    Retry,
}

impl Queue {
    pub(crate) fn new(limit: Option<RateLimit>) -> Self {
        Self { entries: BTreeMap::new(), waiting: Default::default(), limit }
    }

    pub(crate) fn wake(&mut self, resource: ResourceRef, cause: Cause, now: Instant) {
        let resource =
            self.entries.get_key_value(&resource).map_or_else(|| Arc::new(resource), |(known, _)| known.clone());
        let fresh = Entry { state: State::Resting, is_moving: false, failures: 0, window: (now, 0) };
        let entry = self.entries.entry(resource.clone()).or_insert(fresh);
        let mut time = now;
        if let Some(limit) = self.limit.filter(|_| cause == Cause::Neighbour && !entry.is_moving) {
            let (start, wakes) = if now >= entry.window.0 + limit.period { (now, 0) } else { entry.window };
            entry.window = (start, wakes.saturating_add(1));
            if wakes >= limit.wakes {
                time = start + limit.period;
            }
        }
        let state = match entry.state {
            State::Running { .. } | State::Deleted => State::Running { woken: true },
            State::Waiting(_, due) => State::Waiting(Lane::Urgent, due.min(time)),
            State::Resting => State::Waiting(Lane::Urgent, time),
        };
        self.set(&resource, Some(state));
    }

    pub(crate) fn forget(&mut self, resource: &ResourceRef) {
        if let Some((resource, entry)) = self.entries.get_key_value(resource) {
            let is_running = matches!(entry.state, State::Running { .. } | State::Deleted);
            self.set(&resource.clone(), is_running.then_some(State::Deleted));
        }
    }

    /// The next resource that is due. The caller must call `finish` when its reconcile ends.
    pub(crate) fn start(&mut self, now: Instant) -> Option<Arc<ResourceRef>> {
        let (_, resource) = self.waiting.iter().find_map(|lane| lane.first().filter(|(due, _)| *due <= now))?.clone();
        self.set(&resource, Some(State::Running { woken: false }));
        Some(resource)
    }

    pub(crate) fn finish(&mut self, resource: &Arc<ResourceRef>, next: Next, now: Instant) {
        let Some(entry) = self.entries.get_mut(resource) else { return };
        entry.failures = if matches!(next, Next::Retry) { entry.failures + 1 } else { 0 };
        entry.is_moving = matches!(next, Next::At { is_moving: true, .. });
        let state = match (entry.state, next) {
            (State::Deleted, _) => None,
            (State::Running { woken: true }, _) => Some(State::Waiting(Lane::Urgent, now)),
            (_, Next::At { time, is_moving }) => {
                Some(State::Waiting(if is_moving { Lane::Urgent } else { Lane::Routine }, time))
            }
            (_, Next::OnChange) => Some(State::Resting),
            (_, Next::Retry) => {
                let pause = backoff::exponential(Duration::from_millis(100), 2.0, entry.failures, MAX_RETRY_PAUSE);
                Some(State::Waiting(Lane::Routine, now + pause))
            }
        };
        self.set(resource, state);
    }

    /// How many resources are due and still wait.
    pub(crate) fn depth(&self, now: Instant) -> usize {
        self.waiting.iter().map(|lane| lane.iter().take_while(|(due, _)| *due <= now).count()).sum()
    }

    /// When the next resource is due.
    pub(crate) fn next_due(&self) -> Option<Instant> {
        let first = |lane: Lane| Some(self.waiting[lane as usize].first()?.0);
        first(Lane::Urgent).into_iter().chain(first(Lane::Routine).map(|due| due + ROUTINE_SLACK)).min()
    }

    fn set(&mut self, resource: &Arc<ResourceRef>, state: Option<State>) {
        let Some(entry) = self.entries.get_mut(resource) else { return };
        if let State::Waiting(lane, due) = entry.state {
            self.waiting[lane as usize].remove(&(due, resource.clone()));
        }
        if let Some(State::Waiting(lane, due)) = state {
            self.waiting[lane as usize].insert((due, resource.clone()));
        }
        match state {
            Some(state) => entry.state = state,
            None => drop(self.entries.remove(resource)),
        }
    }
}

#[cfg(test)]
mod tests {
    use drey_api::Kind;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn resource(name: &str) -> ResourceRef {
        ResourceRef::new(Kind::Deployment, "n", name)
    }

    #[test]
    fn a_name_never_runs_twice_at_once_even_across_a_recreation() {
        let (mut queue, now) = (Queue::new(None), Instant::now());
        queue.wake(resource("a"), Cause::Edit, now);
        let running = queue.start(now).unwrap();
        queue.forget(&resource("a"));
        queue.wake(resource("a"), Cause::Edit, now);
        assert_eq!(queue.start(now), None);
        queue.finish(&running, Next::OnChange, now);
        assert_eq!(queue.start(now), Some(running));
    }

    #[test]
    fn an_edit_goes_before_an_overdue_routine_reconcile() {
        let (mut queue, now) = (Queue::new(None), Instant::now());
        queue.wake(resource("routine"), Cause::Edit, now);
        let routine = queue.start(now).unwrap();
        queue.finish(&routine, Next::At { time: now, is_moving: false }, now);
        queue.wake(resource("edited"), Cause::Edit, now + SECOND);
        assert_eq!(queue.start(now + SECOND).unwrap().name, "edited");
    }

    #[test]
    fn only_a_routine_reconcile_is_delayed_for_batching() {
        for (is_moving, slack) in [(true, Duration::ZERO), (false, ROUTINE_SLACK)] {
            let (mut queue, now) = (Queue::new(None), Instant::now());
            queue.wake(resource("a"), Cause::Edit, now);
            let running = queue.start(now).unwrap();
            queue.finish(&running, Next::At { time: now + SECOND, is_moving }, now);
            assert_eq!(queue.next_due(), Some(now + SECOND + slack));
        }
    }

    #[test]
    fn the_rate_limit_delays_neighbours_and_never_edits() {
        let (mut queue, now) = (Queue::new(Some(RateLimit { wakes: 1, period: SECOND })), Instant::now());
        queue.wake(resource("a"), Cause::Neighbour, now);
        let running = queue.start(now).unwrap();
        queue.finish(&running, Next::OnChange, now);
        queue.wake(resource("a"), Cause::Neighbour, now);
        assert_eq!(queue.next_due(), Some(now + SECOND));
        queue.wake(resource("a"), Cause::Edit, now);
        assert_eq!(queue.next_due(), Some(now));
    }

    #[test]
    fn nothing_is_left_of_a_resource_that_goes() {
        let (mut queue, now) = (Queue::new(None), Instant::now());
        queue.wake(resource("a"), Cause::Edit, now);
        queue.wake(resource("b"), Cause::Edit, now);
        let running = queue.start(now).unwrap();
        queue.forget(&resource("a"));
        queue.forget(&resource("b"));
        queue.finish(&running, Next::Retry, now);
        assert!(queue.entries.is_empty() && queue.next_due().is_none());
    }
}
