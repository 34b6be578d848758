//! A scale-down waits until the vertex has needed less for a whole interval.

use std::time::Duration;

use drey_api::Time;

#[derive(Clone, Debug)]
pub(crate) struct Delay {
    pub(crate) since: Time,
    /// Each is later and lower than the one before, so the first is the interval's highest.
    pub(crate) wishes: Vec<LowerWish>,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct LowerWish {
    pub(crate) at: Time,
    pub(crate) parallelism: u32,
    pub(crate) is_outside_band: bool,
}

impl Delay {
    pub(crate) fn new(since: Time) -> Self {
        Self { since, wishes: Vec::new() }
    }

    /// Adds the newest wish. Once the wait is over, gives the highest of the last interval.
    pub(crate) fn add(&mut self, wish: LowerWish, interval: Duration) -> Option<LowerWish> {
        self.wishes.retain(|older| older.parallelism > wish.parallelism && wish.at.since(older.at) <= interval);
        self.wishes.push(wish);
        self.wishes.first().copied().filter(|_| wish.at.since(self.since) >= interval)
    }
}
