//! What comes out of a decision.

use drey_api::Time;

use crate::{Action, AnyStatus, Event, Memory, Query, Reason};

#[derive(Debug)]
pub enum Decision {
    /// Add the answer to the observation, and ask again.
    Read(Query),
    Act(Box<Step>),
}

#[derive(Debug)]
pub struct Step {
    /// `None` if the stored status is still right.
    pub status: Option<AnyStatus>,
    /// In order. One that fails ends the batch.
    pub actions: Vec<Action>,
    pub events: Vec<Event>,
    /// Replaces the old memory once the status is stored.
    pub memory: Memory,
    pub standing: Standing,
    /// The reason for the standing, and then those of any other troubles.
    pub causes: Vec<Reason>,
    /// The standing in words.
    pub reason: String,
    pub wake: Wake,
}

/// How a resource stands, in short.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is as its spec says.
    Settled,
    /// Something is under way.
    Moving,
    /// Something is wrong, and may pass by itself.
    Troubled,
    /// Somebody has to act.
    Stalled,
}

/// When to reconcile again, unless a change comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Wake {
    Now,
    At(Time),
    Never,
}
