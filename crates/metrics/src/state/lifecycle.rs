//! How long resources stay in a state, and how long they take from one to another, by the Java
//! operator's rules.

use std::fmt;

use drey_api::status::{BlueGreenState, LifecycleState};
use drey_api::{Kind, Time};

use super::histogram::Histograms;
use crate::series::{Families, Group};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum State {
    Job(LifecycleState),
    BlueGreen(BlueGreenState),
}

/// What a histogram measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Span {
    State(State),
    Transition(Transition),
}

/// The names are those of the series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Transition {
    Resume,
    Rollback,
    Stabilization,
    Submission,
    Suspend,
    Upgrade,
    InitialDeployment,
    BlueToGreen,
    GreenToBlue,
}

impl Span {
    fn all_of(kind: Kind) -> Vec<Self> {
        use Transition::{BlueToGreen, GreenToBlue, InitialDeployment};
        use Transition::{Resume, Rollback, Stabilization, Submission, Suspend, Upgrade};
        let (states, transitions): (Vec<_>, &[_]) = match kind {
            Kind::Deployment | Kind::SessionJob => (
                LifecycleState::ALL.iter().copied().map(State::Job).collect(),
                &[Resume, Rollback, Stabilization, Submission, Suspend, Upgrade],
            ),
            Kind::BlueGreen => (
                BlueGreenState::ALL.iter().copied().map(State::BlueGreen).collect(),
                &[InitialDeployment, BlueToGreen, GreenToBlue],
            ),
            Kind::Snapshot => (Vec::new(), &[]),
        };
        states.into_iter().map(Self::State).chain(transitions.iter().copied().map(Self::Transition)).collect()
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::State(State::Job(state)) => write!(f, "State.{state}"),
            Self::State(State::BlueGreen(state)) => write!(f, "State.{state}"),
            Self::Transition(transition) => write!(f, "Transition.{transition:?}"),
        }
    }
}

impl Histograms<(Kind, Span)> {
    /// Every span of `kind` gets a series, measured yet or not.
    pub(super) fn read(&self, kind: Kind, group: &Group, prefix: impl fmt::Display, series: &mut Families) {
        for span in Span::all_of(kind) {
            series.add(group, format_args!("{prefix}Lifecycle.{span}.TimeSeconds"), self.value((kind, span)));
        }
    }
}

#[derive(Debug)]
struct Stay {
    state: State,
    entered: Time,
    last_seen: Time,
}

/// The states of one resource whose times are not recorded yet. The last is its current one.
#[derive(Debug, Default)]
pub(super) struct Tracker(Vec<Stay>);

impl Tracker {
    /// Notes that the resource is still in its state.
    pub(super) fn touch(&mut self, now: Time) {
        if let Some(current) = self.0.last_mut() {
            current.last_seen = now;
        }
    }

    /// Calls `record` with the whole seconds of each span that this observed ends.
    pub(super) fn see(&mut self, state: State, created: Option<Time>, now: Time, mut record: impl FnMut(Span, u64)) {
        let Some(left) = self.0.last().map(|current| current.state) else {
            let is_first = [State::Job(LifecycleState::Created), State::BlueGreen(BlueGreenState::InitializingBlue)];
            let entered = created.filter(|_| is_first.contains(&state)).unwrap_or(now);
            return self.0.push(Stay { state, entered, last_seen: now });
        };
        // A blue/green state lasts until the next begins. The others end with their last observed.
        if state == left || matches!(state, State::BlueGreen(_)) {
            self.touch(now);
        }
        if state == left {
            return;
        }
        for stay in &self.0 {
            if let Some((transition, start)) = transition(stay, state) {
                record(Span::Transition(transition), now.since(start).as_secs());
            }
        }
        for stay in self.0.extract_if(.., |stay| is_over(stay.state, left, state)) {
            record(Span::State(stay.state), stay.last_seen.since(stay.entered).as_secs());
        }
        self.0.retain(|stay| stay.state != state);
        self.0.push(Stay { state, entered: now, last_seen: now });
    }
}

/// The transition that runs from `stay` to the entry into `next`, and when it began.
fn transition(stay: &Stay, next: State) -> Option<(Transition, Time)> {
    use BlueGreenState::{ActiveBlue, ActiveGreen, InitializingBlue};
    use LifecycleState::{Deployed, RolledBack, RollingBack, Stable, Suspended, Upgrading};
    use State::{BlueGreen, Job};
    Some(match (stay.state, next) {
        (Job(Deployed), Job(Stable)) => (Transition::Stabilization, stay.entered),
        (Job(Deployed), Job(RolledBack)) => (Transition::Rollback, stay.entered),
        (Job(Suspended), Job(Stable)) => (Transition::Resume, stay.last_seen),
        (Job(Stable), Job(Stable)) => (Transition::Upgrade, stay.last_seen),
        (Job(Deployed | Stable | RolledBack), Job(Upgrading | Suspended)) => (Transition::Suspend, stay.last_seen),
        (Job(Upgrading), Job(Deployed)) | (Job(RollingBack), Job(RolledBack)) => {
            (Transition::Submission, stay.last_seen)
        }
        (BlueGreen(InitializingBlue), BlueGreen(ActiveBlue)) => (Transition::InitialDeployment, stay.last_seen),
        (BlueGreen(ActiveBlue), BlueGreen(ActiveGreen)) => (Transition::BlueToGreen, stay.last_seen),
        (BlueGreen(ActiveGreen), BlueGreen(ActiveBlue)) => (Transition::GreenToBlue, stay.last_seen),
        _ => return None,
    })
}

/// Whether the step from `left` to `next` closes the account of `remembered`.
fn is_over(remembered: State, left: State, next: State) -> bool {
    use LifecycleState::{Deleted, Failed, RolledBack, Stable, Suspended, Upgrading};
    match next {
        State::Job(Stable | Suspended | RolledBack | Failed | Deleted) => remembered != next,
        State::Job(Upgrading) => remembered != next && remembered != left,
        State::BlueGreen(BlueGreenState::ActiveBlue | BlueGreenState::ActiveGreen) => true,
        State::Job(_) | State::BlueGreen(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What is recorded for a resource that was created at second 0.
    fn spans(sightings: impl IntoIterator<Item = (State, i64)>) -> String {
        let (mut tracker, mut spans) = (Tracker::default(), Vec::new());
        for (state, second) in sightings {
            let record = |span, seconds| spans.push(format!("{span}={seconds}"));
            tracker.see(state, Some(Time::default()), Time::from_millis(second * 1000), record);
        }
        spans.join(" ").replace("State.", "").replace("Transition.", "")
    }

    fn job(sightings: &[(LifecycleState, i64)]) -> String {
        spans(sightings.iter().map(|&(state, second)| (State::Job(state), second)))
    }

    #[test]
    fn a_first_deployment_counts_from_the_resources_creation() {
        use LifecycleState::{Created, Deployed, Stable, Upgrading};
        assert_eq!(
            job(&[(Created, 2), (Upgrading, 3), (Deployed, 7), (Deployed, 20), (Stable, 30)]),
            "Submission=4 Stabilization=23 CREATED=2 UPGRADING=0 DEPLOYED=13"
        );
    }

    #[test]
    fn an_upgrade_counts_from_the_last_sighting_in_the_stable_state() {
        use LifecycleState::{Deployed, Stable, Upgrading};
        assert_eq!(
            job(&[(Stable, 50), (Stable, 100), (Upgrading, 105), (Deployed, 106), (Stable, 130)]),
            "Suspend=5 Submission=1 Upgrade=30 Stabilization=24 UPGRADING=0 DEPLOYED=0"
        );
    }

    #[test]
    fn a_rollback_and_a_pause_are_measured() {
        use LifecycleState::{Deployed, RolledBack, RollingBack, Stable, Suspended};
        assert_eq!(
            job(&[(Deployed, 10), (RollingBack, 70), (RolledBack, 75), (Suspended, 80), (Suspended, 90), (Stable, 99)]),
            "Rollback=65 Submission=5 DEPLOYED=0 ROLLING_BACK=0 Suspend=5 ROLLED_BACK=0 Resume=9 SUSPENDED=10"
        );
    }

    #[test]
    fn a_blue_green_state_lasts_until_the_next_begins() {
        use BlueGreenState::{ActiveBlue, ActiveGreen, InitializingBlue, TransitioningToBlue, TransitioningToGreen};
        let sightings = [
            (InitializingBlue, 1),
            (TransitioningToBlue, 2),
            (ActiveBlue, 30),
            (TransitioningToGreen, 100),
            (ActiveGreen, 140),
            (TransitioningToBlue, 200),
            (ActiveBlue, 207),
        ];
        assert_eq!(
            spans(sightings.map(|(state, second)| (State::BlueGreen(state), second))),
            "InitialDeployment=28 INITIALIZING_BLUE=2 TRANSITIONING_TO_BLUE=28 \
             BlueToGreen=40 ACTIVE_BLUE=70 TRANSITIONING_TO_GREEN=40 \
             GreenToBlue=7 ACTIVE_GREEN=60 TRANSITIONING_TO_BLUE=7"
        );
    }

    #[test]
    fn a_resource_that_never_settles_keeps_one_stay_per_state() {
        use LifecycleState::{Deleting, Deployed, RollingBack};
        let mut tracker = Tracker::default();
        for state in [Deployed, RollingBack, Deleting].repeat(100) {
            tracker.see(State::Job(state), None, Time::default(), |_, _| {});
        }
        assert_eq!(tracker.0.len(), 3);
    }
}
