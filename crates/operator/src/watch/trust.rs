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
    Sound,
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
pub(super) enum Sign {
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
    pub(super) fn after(self, sign: Sign, now: Instant) -> Self {
        match (self, sign) {
            (Self::Unsynced { .. }, Sign::Listed)
            | (Self::Down { .. }, Sign::Bookmark | Sign::EndedOnTime)
            | (Self::Lagging { has_bookmark: true, .. }, Sign::CleanAudit)
            | (_, Sign::Event) => Self::Sound,
            (Self::Unsynced { since, .. }, Sign::Failure { why, .. }) => Self::Unsynced { since, why },
            (Self::Sound, Sign::Failure { since, why }) | (Self::Down { since, .. }, Sign::Failure { why, .. }) => {
                Self::Down { since, why }
            }
            (Self::Sound, Sign::Gap) => Self::Lagging { since: now, has_bookmark: false },
            (Self::Down { since, .. } | Self::Lagging { since, .. }, Sign::Gap) => {
                Self::Lagging { since, has_bookmark: false }
            }
            (Self::Lagging { since, .. }, Sign::Bookmark) => Self::Lagging { since, has_bookmark: true },
            (unchanged, _) => unchanged,
        }
    }

    /// Since when the watch cannot be trusted, and why.
    pub(crate) fn doubt(&self) -> Option<(Instant, &str)> {
        match self {
            Self::Sound => None,
            Self::Unsynced { since, why } | Self::Down { since, why } => Some((*since, why)),
            Self::Lagging { since, .. } => Some((*since, "it does not deliver changes")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    /// The second at which the doubt began, with one sign a second.
    fn doubted_since(signs: impl FnOnce(Instant) -> Vec<Sign>) -> Option<u64> {
        let start = Instant::now();
        let step = |trust: Trust, (second, sign)| trust.after(sign, start + Duration::from_secs(second));
        (0..).zip(signs(start)).fold(Trust::Sound, step).doubt().map(|(since, _)| (since - start).as_secs())
    }

    #[test]
    fn reopening_does_not_reset_the_clock() {
        let failure = |since| Sign::Failure { since, why: String::new() };
        let later = Duration::from_secs(9);
        assert_eq!(
            doubted_since(|start| vec![
                failure(start),
                Sign::Listed,
                Sign::CleanAudit,
                failure(start + later),
                Sign::Gap
            ]),
            Some(0)
        );
        assert_eq!(doubted_since(|start| vec![failure(start), Sign::Listed, Sign::Bookmark]), None);
    }

    #[test]
    fn a_watch_that_missed_changes_needs_more_than_a_bookmark() {
        use Sign::{Bookmark, CleanAudit, EndedOnTime, Event, Gap, Listed};
        assert_eq!(
            doubted_since(|_| vec![Event, Gap, Listed, EndedOnTime, CleanAudit, Bookmark, Gap, CleanAudit]),
            Some(1)
        );
        assert_eq!(doubted_since(|_| vec![Gap, Listed, Bookmark, CleanAudit]), None);
        assert_eq!(doubted_since(|_| vec![Gap, Listed, Event]), None);
    }
}
