//! The two sides, and the states of the parent that belong to each.

use drey_api::status::BlueGreenState;
use drey_api::wire_enum;

wire_enum! {
    pub enum Colour {
        Blue = "blue",
        Green = "green",
    }
}

impl Colour {
    /// The side that serves in `state`. During a transition, that is the old side.
    pub fn serving(state: BlueGreenState) -> Self {
        use BlueGreenState as State;
        match state {
            State::InitializingBlue | State::ActiveBlue | State::SavepointingBlue | State::TransitioningToGreen => {
                Self::Blue
            }
            State::ActiveGreen | State::SavepointingGreen | State::TransitioningToBlue => Self::Green,
        }
    }

    /// The side that a transition leads to.
    pub fn arriving(state: BlueGreenState) -> Option<Self> {
        Some(Self::serving(state).other()).filter(|colour| colour.incoming() == state)
    }

    /// The name of this side's FlinkDeployment.
    pub fn side_of(self, parent: &str) -> String {
        format!("{parent}-{self}")
    }

    /// The name of the other side, if `side` is one of `parent`'s.
    pub(crate) fn sibling_of(side: &str, parent: &str) -> Option<String> {
        Self::ALL.iter().find(|colour| colour.side_of(parent) == side).map(|colour| colour.other().side_of(parent))
    }

    pub(super) fn other(self) -> Self {
        if self == Self::Blue { Self::Green } else { Self::Blue }
    }

    pub(super) fn active(self) -> BlueGreenState {
        if self == Self::Blue { BlueGreenState::ActiveBlue } else { BlueGreenState::ActiveGreen }
    }

    pub(super) fn savepointing(self) -> BlueGreenState {
        if self == Self::Blue { BlueGreenState::SavepointingBlue } else { BlueGreenState::SavepointingGreen }
    }

    pub(super) fn incoming(self) -> BlueGreenState {
        if self == Self::Blue { BlueGreenState::TransitioningToBlue } else { BlueGreenState::TransitioningToGreen }
    }
}
