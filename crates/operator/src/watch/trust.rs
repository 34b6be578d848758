//! Whether a watch's cache can be trusted. Only what the stream delivers restores trust: opening a new
//! connection or listing again does not.

use std::time::Instant;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Trust {
    /// The watch has not finished its first list.
    Unsynced {
        since: Instant,
        why: String,
    },
    Healthy,
    /// The watch failed or went silent. An event, a bookmark or a stream that ends on time ends this state.
    Down {
        since: Instant,
        why: String,
    },
    /// An audit found changes that the watch never delivered. A bookmark alone may be stale, so recovery
    /// also takes an audit that finds nothing.
    Lagging {
        since: Instant,
        has_bookmark: bool,
    },
}

#[derive(Debug)]
pub(super) enum Signal {
    Listed,
    Event,
    /// A bookmark that is not behind the last list.
    Bookmark,
    /// The server closed the stream when it was due to.
    EndedOnTime,
    CleanAudit,
    Gap,
    Failure {
        since: Instant,
        why: String,
    },
}

impl Trust {
    pub(super) fn after(self, signal: Signal, now: Instant) -> Self {
        match (self, signal) {
            (Self::Unsynced { .. }, Signal::Listed)
            | (Self::Down { .. }, Signal::Bookmark | Signal::EndedOnTime)
            | (Self::Lagging { has_bookmark: true, .. }, Signal::CleanAudit)
            | (_, Signal::Event) => Self::Healthy,
            (Self::Unsynced { since, .. }, Signal::Failure { why, .. }) => Self::Unsynced { since, why },
            (Self::Healthy, Signal::Failure { since, why })
            | (Self::Down { since, .. }, Signal::Failure { why, .. }) => Self::Down { since, why },
            (Self::Healthy, Signal::Gap) => Self::Lagging { since: now, has_bookmark: false },
            (Self::Down { since, .. } | Self::Lagging { since, .. }, Signal::Gap) => {
                Self::Lagging { since, has_bookmark: false }
            }
            (Self::Lagging { since, .. }, Signal::Bookmark) => Self::Lagging { since, has_bookmark: true },
            (unchanged, _) => unchanged,
        }
    }

    /// Since when the watch cannot be trusted, and why.
    pub(crate) fn doubt(&self) -> Option<(Instant, &str)> {
        match self {
            Self::Healthy => None,
            Self::Unsynced { since, why } | Self::Down { since, why } => Some((*since, why)),
            Self::Lagging { since, .. } => Some((*since, "it does not deliver changes")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The second at which the watch became unhealthy, with one signal a second.
    fn doubted_since(signals: impl FnOnce(Instant) -> Vec<Signal>) -> Option<u64> {
        let start = Instant::now();
        let step = |trust: Trust, (second, signal)| trust.after(signal, start + Duration::from_secs(second));
        (0..).zip(signals(start)).fold(Trust::Healthy, step).doubt().map(|(since, _)| (since - start).as_secs())
    }

    #[test]
    fn reopening_does_not_reset_the_clock() {
        let failure = |since| Signal::Failure { since, why: String::new() };
        let later = Duration::from_secs(9);
        assert_eq!(
            doubted_since(|start| vec![
                failure(start),
                Signal::Listed,
                Signal::CleanAudit,
                failure(start + later),
                Signal::Gap
            ]),
            Some(0)
        );
        assert_eq!(doubted_since(|start| vec![failure(start), Signal::Listed, Signal::Bookmark]), None);
    }

    #[test]
    fn a_watch_that_missed_changes_needs_more_than_a_bookmark() {
        use Signal::{Bookmark, CleanAudit, EndedOnTime, Event, Gap, Listed};
        assert_eq!(
            doubted_since(|_| vec![Event, Gap, Listed, EndedOnTime, CleanAudit, Bookmark, Gap, CleanAudit]),
            Some(1)
        );
        assert_eq!(doubted_since(|_| vec![Gap, Listed, Bookmark, CleanAudit]), None);
        assert_eq!(doubted_since(|_| vec![Gap, Listed, Event]), None);
    }
}
