//! The pod that tries an edit out.

use drey_api::{Digest, Time};
use drey_flink::cluster::TrialReport;

use super::pod::PodProblem;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trial {
    pub uid: String,
    /// The id in its annotation.
    pub id: Option<Digest>,
    pub created: Time,
    pub is_terminating: bool,
    pub outcome: TrialOutcome,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TrialOutcome {
    /// With the scheduler's words, if the pod has no node.
    Pending(Option<PodProblem>),
    /// The new spec would fail, for this cause. The kubelet tries again, with a growing pause.
    Refused(String),
    Reported(TrialReport),
}
