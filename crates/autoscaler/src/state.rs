//! All that is remembered about one job between cycles.

use std::collections::BTreeMap;
use std::time::Duration;

use drey_api::{Digest, Time};

use crate::delay::Delay;
use crate::history::{History, Scaling};
use crate::notes::Notes;
use crate::window::Window;
use crate::{Overrides, VertexId};

/// Samples that are lost with the process only leave a gap in the window.
const SAVE_SAMPLES_AFTER: Duration = Duration::from_mins(5);

/// The default is the state of a job for which none was found. It keeps the overrides that are deployed.
#[derive(Clone, Debug, Default)]
pub struct State {
    pub(crate) overrides: Option<Overrides>,
    pub(crate) window: Window,
    pub(crate) history: History,
    pub(crate) delays: BTreeMap<VertexId, Delay>,
    pub(crate) notes: Notes,
    /// Events that are not to be repeated yet. They are not stored.
    pub(crate) said: Vec<(Digest, Time)>,
    save_at: Option<Time>,
}

impl State {
    /// The state after a reset: the job goes back to its spec. It is to be saved at once.
    pub fn reset() -> Self {
        Self { overrides: Some(Overrides::default()), save_at: Some(Time::default()), ..Self::default() }
    }

    /// The overrides that the job should run with. `None` if they were lost, and then the
    /// [`Overrides::deployed`] hold.
    pub fn overrides(&self) -> Option<&Overrides> {
        self.overrides.as_ref()
    }

    /// The decisions that are remembered, oldest first.
    pub fn scalings(&self) -> &[Scaling] {
        &self.history.scalings
    }

    /// True at once after a decision, and every few minutes for samples alone.
    pub fn is_save_due(&self, now: Time) -> bool {
        self.save_at.is_some_and(|due| due <= now)
    }

    pub fn is_saved(&self) -> bool {
        self.save_at.is_none()
    }

    pub fn mark_saved(&mut self) {
        self.save_at = None;
    }

    pub(crate) fn save_now(&mut self) {
        self.save_at = Some(Time::default());
    }

    pub(crate) fn save_later(&mut self, now: Time) {
        self.save_at.get_or_insert(now + SAVE_SAMPLES_AFTER);
    }
}
