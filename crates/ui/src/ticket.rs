//! Values that only the holder of a random name can reach.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use drey_process::lock;
use ring::rand::{SystemRandom, generate};

const LIFETIME: Duration = Duration::from_hours(1);
/// Above this number, the oldest ticket ends early.
const MOST: usize = 1000;

/// 128 bits, in hexadecimal.
pub(crate) fn random() -> String {
    let bytes = generate(&SystemRandom::new()).expect("the system has a source of random numbers").expose();
    format!("{:032x}", u128::from_be_bytes(bytes))
}

pub(crate) struct Tickets<T>(Mutex<HashMap<String, (Instant, T)>>);

impl<T> Default for Tickets<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> Tickets<T> {
    pub(crate) fn issue(&self, value: T) -> String {
        let (mut all, ticket) = (lock(&self.0), random());
        let oldest = all.values().map(|(issued, _)| *issued).min().filter(|_| all.len() >= MOST);
        all.retain(|_, (issued, _)| issued.elapsed() < LIFETIME && Some(*issued) != oldest);
        all.insert(ticket.clone(), (Instant::now(), value));
        ticket
    }

    pub(crate) fn get(&self, ticket: &str) -> Option<T> {
        lock(&self.0).get(ticket).filter(|(issued, _)| issued.elapsed() < LIFETIME).map(|(_, value)| value.clone())
    }
}
