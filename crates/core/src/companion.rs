//! Objects that a resource owns beside its clusters, such as an Ingress. They are edited in place, and
//! a failure to write one never holds up the job.
//!
//! No watch covers them. Each is written when what is wanted changes, and is looked for now and then.

use std::time::Duration;

use drey_api::{Digest, Time};
use drey_flink::cluster::Reference;
use drey_flink::{Object, ObjectKind};

use crate::Effect;
use crate::facts::Presence;
use crate::pass::{Interruption, Need, Pass, Receipt};

const CHECK_INTERVAL: Duration = Duration::from_mins(10);

/// A resource has at most one companion of each kind, which has the resource's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Converged {
    kind: ObjectKind,
    version: Digest,
    /// When the write was first wanted or, once that is done, when the object was last looked for.
    since: Time,
    is_written: bool,
}

/// Makes the companion of that kind the `wanted` object, or removes it. `version` must change
/// whenever `wanted` does.
pub(crate) fn converge(
    pass: &mut Pass<'_>,
    kind: ObjectKind,
    version: Digest,
    wanted: Option<Object>,
) -> Result<Receipt, Need> {
    let reference = Reference { kind, name: pass.metadata.name.clone() };
    let unwritten = Converged { kind, version, since: pass.now, is_written: false };
    let earlier = pass.memory.companions.extract_if(.., |it| it.kind == kind).next();
    let mut state = earlier.filter(|it| it.version == version).unwrap_or(unwritten);
    if state.is_written && wanted.is_some() && pass.now >= state.since + CHECK_INTERVAL {
        state.since = pass.now;
        match pass.exists(reference.clone()) {
            Ok(Presence::Absent) => state.is_written = false,
            Err(Interruption::Need(need)) => return Err(need),
            Ok(_) | Err(Interruption::Unknown(_)) => {}
        }
    }
    if !state.is_written {
        let effect = || wanted.map_or(Effect::Remove(reference), Effect::Apply);
        state.is_written = pass.attempt(Digest::derive(&[&kind, &version, &state.since]), effect) == Receipt::Done;
    }
    let receipt = if state.is_written { Receipt::Done } else { Receipt::Pending };
    pass.memory.companions.push(state);
    Ok(receipt)
}
