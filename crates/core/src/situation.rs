//! The input of a decision.

use drey_api::config::Defaults;
use drey_api::spec::FlinkSpec;
use drey_api::status::CommonStatus;
use drey_api::{Problem, Time};

use crate::ledger::Ledger;
use crate::observation::Memo;
use crate::{AnyResource, Memory, Observation};

/// Everything that a decision may depend on.
#[derive(Clone, Copy)]
pub struct Situation<'a> {
    pub resource: &'a AnyResource,
    pub defaults: &'a Defaults,
    pub observation: &'a Observation,
    pub memory: &'a Memory,
    pub now: Time,
}

impl Situation<'_> {
    /// The ledger of the resource that is being reconciled.
    pub(crate) fn ledger<Spec: FlinkSpec>(
        self,
        status: Result<Option<&CommonStatus>, &Problem>,
    ) -> Result<Ledger<Spec>, Problem> {
        let open = if self.memory.writes.unstored.is_some() { Ledger::open_unstored } else { Ledger::open };
        let open = || open(status.map_err(Clone::clone)?.cloned().unwrap_or_default());
        (*self.observation.once(Memo::Ledger, open)).clone()
    }
}
