//! When to reconcile a resource again, unless a watch reports a change first.

use std::time::Duration;

use drey_api::options::{PROGRESS_INTERVAL, RECONCILE_INTERVAL, RETRY_MAX};

use super::Pass;
use crate::progress::{Pace, Progress};
use crate::{Reason, Wake, backoff};

const QUICKEST_POLL: Duration = Duration::from_millis(20);
/// Polls thin out as a wait grows, so that noticing its end adds about this share of it.
const POLL_SHARE: u32 = 20;
/// A resource that has been busy this long counts as stuck.
const STUCK_AFTER: Duration = Duration::from_secs(45);
/// For a stuck resource, each request of one reconcile puts the next off by this much. That allows
/// 12 requests a minute, and leaves room for retries and deadlines below the limit of 20.
const PAUSE_PER_REQUEST: Duration = Duration::from_secs(5);
const LONGEST_STUCK_PAUSE: Duration = Duration::from_mins(5);
/// A retry takes two steps and may repeat several effects. So an action of a stuck resource that has
/// failed this often is tried only once in [`STUCK_RETRY_PAUSE`].
const STUCK_FAILURES: u32 = 5;
const STUCK_RETRY_PAUSE: Duration = Duration::from_mins(1);

impl Pass<'_> {
    pub(super) fn plan_next_reconcile(&mut self, progress: &Progress) {
        let routine = self.options.get(&RECONCILE_INTERVAL).0;
        let slowest_poll = self.options.get(&PROGRESS_INTERVAL).0.min(routine);
        let mut waiting = None;
        let pause = match progress {
            Progress::Ready | Progress::Idle(_) | Progress::Stalled(_) => routine,
            Progress::Troubled(_) => slowest_poll,
            Progress::Working(activity) => {
                let since = self.waiting_since(activity.reason);
                waiting = Some((activity.reason, since));
                match activity.pace {
                    Pace::GoOn => Duration::ZERO,
                    Pace::Poll => (self.now.since(since) / POLL_SHARE).max(QUICKEST_POLL).min(slowest_poll),
                    Pace::Watch => slowest_poll,
                }
            }
        };
        self.memory.pacing.waiting = waiting;
        if matches!(progress, Progress::Ready | Progress::Idle(_)) {
            self.memory.pacing.unsettled = None;
            self.memory.pacing.busy_since = self.poll.map(|_| self.memory.pacing.busy_since.unwrap_or(self.now));
        } else {
            self.set_unsettled_since(self.unsettled_since());
            // An activity that has just begun is progress, however long the wait before it was.
            let unsettled_since = self.unsettled_since();
            self.memory.pacing.busy_since =
                Some(waiting.map_or(unsettled_since, |(_, since)| since.max(unsettled_since)));
        }
        // A side effect's receipt often lets the next step go further.
        if pause.is_zero() || self.actions.iter().any(|action| action.receipt.is_some()) {
            self.wake = Wake::Now;
        }
        self.poll = Some(self.poll.map_or(pause, |sooner| sooner.min(pause)));
    }

    /// Asks for a reconcile after `pause`, unless the wait for `reason` has lasted long enough to count as stuck.
    pub(crate) fn poll_at_first(&mut self, reason: Reason, pause: Duration) {
        if self.now < self.waiting_since(reason) + STUCK_AFTER {
            self.wake_at(self.now + pause);
        }
    }

    /// For a wait that begins anew for the same reason, so that it is neither overdue nor stuck.
    pub(crate) fn restart_wait(&mut self) {
        self.memory.pacing.waiting = None;
    }

    /// The pause before an action is tried again, after `failures` that were reported.
    pub(super) fn retry_pause(&self, failures: u32) -> Duration {
        let pause = backoff::pause(&self.options, failures);
        let is_stuck = failures >= STUCK_FAILURES && self.now >= self.unsettled_since() + STUCK_AFTER;
        if is_stuck { pause.max(STUCK_RETRY_PAUSE.min(self.options.get(&RETRY_MAX).0)) } else { pause }
    }

    /// Asks for another step as soon as this one is stored.
    pub(crate) fn go_on(&mut self) {
        self.wake = Wake::Now;
    }

    /// For a resource that needs no further reconcile unless it changes.
    pub(crate) fn rest(&mut self) {
        if self.actions.is_empty() && self.memory.retries.actions.is_empty() {
            (self.wake, self.poll) = (Wake::Never, None);
        }
    }

    pub(super) fn next_reconcile(&self, progress: &Progress) -> Wake {
        let Some(pause) = self.poll else { return self.wake };
        self.wake.min(Wake::At(self.now + pause.max(self.least_pause(progress))))
    }

    /// A healthy job may take minutes over a savepoint, and its downtime depends on how soon Drey
    /// notices the end. So requests to Flink count only once something is wrong.
    fn least_pause(&self, progress: &Progress) -> Duration {
        if self.memory.pacing.busy_since.is_none_or(|since| self.now < since + STUCK_AFTER) {
            return Duration::ZERO;
        }
        let to_flink = if progress.trouble().is_some() { self.observation.cluster_requests() } else { 0 };
        // Effects follow a write or a read of the resource.
        let effects = if self.actions.is_empty() { 0 } else { self.actions.len() + 1 };
        let requests = self.observation.api_requests() + to_flink + u32::try_from(effects).unwrap_or_default();
        // The retries of an action that fails take most of the limit.
        let weight = if self.memory.retries.actions.iter().any(|(_, it)| it.count > STUCK_FAILURES) { 4 } else { 1 };
        PAUSE_PER_REQUEST.saturating_mul(requests.saturating_mul(weight)).min(LONGEST_STUCK_PAUSE)
    }
}
