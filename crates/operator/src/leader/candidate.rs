//! When a Lease may be taken. This does no I/O and reads no clock.

use std::time::{Duration, Instant};

use drey_api::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct LeaseSpec {
    holder_identity: String,
    lease_duration_seconds: u32,
    acquire_time: Option<String>,
    renew_time: Option<String>,
    lease_transitions: u32,
}

pub(super) struct Candidate {
    identity: String,
    duration: Duration,
    /// The Lease as it was last seen, and when it last changed.
    seen: Option<(LeaseSpec, Instant)>,
}

impl Candidate {
    pub(super) fn new(identity: String, duration: Duration) -> Self {
        Self { identity, duration, seen: None }
    }

    /// What to write in order to hold the Lease, unless another operator holds it. A Lease has expired when
    /// it has not changed for its duration on this process's clock, so skew between clocks does not matter.
    pub(super) fn claim(&mut self, current: Option<&LeaseSpec>, now: Instant, wall: Time) -> Option<LeaseSpec> {
        let stamp = jiff::Timestamp::from_millisecond(wall.millis()).ok().map(|time| format!("{time:.6}"));
        let mut claim = LeaseSpec {
            holder_identity: self.identity.clone(),
            lease_duration_seconds: self.duration.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX),
            acquire_time: stamp.clone(),
            renew_time: stamp,
            lease_transitions: 0,
        };
        let Some(current) = current else { return Some(claim) };
        if current.holder_identity == self.identity {
            claim.acquire_time.clone_from(&current.acquire_time);
            return Some(LeaseSpec { lease_transitions: current.lease_transitions, ..claim });
        }
        self.seen.take_if(|(seen, _)| seen != current);
        let (_, since) = self.seen.get_or_insert_with(|| (current.clone(), now));
        let is_free = current.holder_identity.is_empty()
            || now - *since > Duration::from_secs(current.lease_duration_seconds.into());
        is_free.then(|| LeaseSpec { lease_transitions: current.lease_transitions.saturating_add(1), ..claim })
    }

    pub(super) fn release(&self, current: &LeaseSpec) -> Option<LeaseSpec> {
        (current.holder_identity == self.identity)
            .then(|| LeaseSpec { holder_identity: String::new(), ..current.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DURATION: Duration = Duration::from_secs(15);

    #[test]
    fn a_lease_is_taken_only_after_it_has_stood_still_whatever_the_clocks_say() {
        let [mut a, mut b] = ["a", "b"].map(|name| Candidate::new(name.into(), DURATION));
        let (start, far_ahead) = (Instant::now(), Time::from_millis(1 << 40));
        let first = a.claim(None, start, Time::from_millis(0)).unwrap();
        assert_eq!(first.renew_time.as_deref(), Some("1970-01-01T00:00:00.000000Z"));
        assert_eq!(b.claim(Some(&first), start, far_ahead), None);

        let renewed = a.claim(Some(&first), start, Time::from_millis(2000)).unwrap();
        assert_eq!((&renewed.acquire_time, renewed.lease_transitions), (&first.acquire_time, 0));
        assert_eq!(b.claim(Some(&renewed), start + DURATION * 2, far_ahead), None);
        assert_eq!(b.claim(Some(&renewed), start + DURATION * 4, far_ahead).unwrap().lease_transitions, 1);
    }

    #[test]
    fn a_released_lease_is_free_at_once() {
        let [mut a, mut b] = ["a", "b"].map(|name| Candidate::new(name.into(), DURATION));
        let held = a.claim(None, Instant::now(), Time::default()).unwrap();
        assert_eq!(b.release(&held), None);
        assert!(b.claim(a.release(&held).as_ref(), Instant::now(), Time::default()).is_some());
    }
}
