//! Events that wait to be written. Repeats are folded into one write with a higher count.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use drey_api::Time;
use drey_core::{Event, Severity};
use serde_json::Value;

const CAPACITY: usize = 2048;
/// The least time between two writes of one Event.
pub(super) const REPEAT_PAUSE: Duration = Duration::from_secs(2);

/// A namespace, and the Event's name.
pub(super) type Key = (String, String);

pub(super) struct Pending {
    pub(super) about: Value,
    pub(super) event: Event,
    pub(super) count: u64,
    pub(super) at: Time,
}

#[derive(Default)]
pub(super) struct Outbox {
    waiting: VecDeque<(Key, Pending)>,
    recent: VecDeque<(Key, Instant)>,
    pub(super) dropped: u64,
}

impl Outbox {
    /// A full outbox drops its oldest Normal Event, or else its oldest Warning.
    pub(super) fn add(&mut self, key: Key, mut pending: Pending) {
        if let Some((_, earlier)) = self.waiting.iter_mut().find(|(other, _)| *other == key) {
            pending.count += earlier.count;
            *earlier = pending;
            return;
        }
        if self.waiting.len() == CAPACITY {
            let least = self.waiting.iter().position(|(_, other)| other.event.severity == Severity::Normal);
            self.waiting.remove(least.unwrap_or(0));
            self.dropped += 1;
        }
        self.waiting.push_back((key, pending));
    }

    pub(super) fn take(&mut self, most: usize, now: Instant, is_flushing: bool) -> Vec<(Key, Pending)> {
        self.recent.retain(|(_, sent)| !is_flushing && now < *sent + REPEAT_PAUSE);
        let mut batch = Vec::new();
        while batch.len() < most
            && let Some(index) =
                self.waiting.iter().position(|(key, _)| self.recent.iter().all(|(sent, _)| sent != key))
        {
            batch.extend(self.waiting.remove(index));
        }
        self.recent.extend(batch.iter().map(|(key, _)| (key.clone(), now)));
        batch
    }

    pub(super) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use drey_core::Component;

    use super::*;

    fn add(outbox: &mut Outbox, name: &str, severity: Severity) {
        let (reason, message, annotations) = Default::default();
        let event = Event { severity, component: Component::Job, reason, message, key: None, annotations };
        outbox.add((String::new(), name.into()), Pending { about: Value::Null, event, count: 1, at: Time::default() });
    }

    #[test]
    fn quick_repeats_wait_and_are_counted() {
        let (mut outbox, now) = (Outbox::default(), Instant::now());
        add(&mut outbox, "a", Severity::Normal);
        assert_eq!(outbox.take(9, now, false).len(), 1);
        (0..3).for_each(|_| add(&mut outbox, "a", Severity::Normal));
        assert!(outbox.take(9, now, false).is_empty());
        assert_eq!(outbox.take(9, now + REPEAT_PAUSE, false)[0].1.count, 3);
    }

    #[test]
    fn a_flood_is_bounded_and_spares_warnings() {
        let mut outbox = Outbox::default();
        add(&mut outbox, "warning", Severity::Warning);
        (0..CAPACITY + 9).for_each(|n| add(&mut outbox, &n.to_string(), Severity::Normal));
        assert_eq!((outbox.waiting.len(), &*outbox.waiting[0].0.1), (CAPACITY, "warning"));
    }
}
