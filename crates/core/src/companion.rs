//! Objects that a resource owns beside its clusters, such as an Ingress. They are edited in place, and
//! a failure to write one never holds up the job.
//!
//! No watch covers them. Each is written when what is wanted changes, and is looked for now and then.

use std::time::Duration;

use drey_api::Digest;
use drey_flink::cluster::Reference;
use drey_flink::{Object, ObjectKind};

use crate::Effect;
use crate::facts::Presence;
use crate::memory::Converged;
use crate::pass::{Interruption, Need, Pass, Receipt};

const CHECK_INTERVAL: Duration = Duration::from_mins(10);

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

#[cfg(test)]
mod tests {
    use drey_api::config::{Config, Defaults};
    use drey_api::{Kind, Time};
    use serde_json::json;

    use super::*;
    use crate::progress::Progress;
    use crate::{AnyResource, Fact, Memory, Observation, Query, Situation};

    /// One step at that minute, in which every effect succeeds. Returns what it read and did.
    fn step(memory: &mut Memory, minute: i64, version: Option<u8>, presence: Presence) -> Vec<String> {
        let resource = json!({"metadata": {"name": "a", "namespace": "b"}, "spec": {}}).to_string();
        let (resource, defaults) =
            (&AnyResource::from_json(Kind::Deployment, &resource).unwrap(), &Defaults::default());
        let (now, mut observation, mut deeds) =
            (Time::from_millis(minute * 60_000), Observation::default(), Vec::new());
        let step = loop {
            let situation = Situation { resource, defaults, observation: &observation, memory, now };
            let mut pass = Pass::new(situation, Config::default());
            let wanted = version.map(|_| Object::new(ObjectKind::Ingress, "a", json!({})));
            match converge(&mut pass, ObjectKind::Ingress, Digest::derive(&[&json!(version)]), wanted) {
                Ok(_) => break pass.into_step(None, &Progress::Ready),
                Err(query) => {
                    assert!(matches!(*query, Query::Exists(_)));
                    deeds.push("read".to_owned());
                    observation.insert(*query, Ok(Fact::Exists(presence)));
                }
            }
        };
        *memory = step.memory;
        for action in &step.actions {
            memory.record(action, Ok(()), now);
            deeds.push(action.effect.to_string());
        }
        deeds
    }

    #[test]
    fn a_companion_is_written_for_each_version_and_again_if_it_vanishes() {
        let memory = &mut Memory::default();
        assert_eq!(step(memory, 0, Some(1), Presence::Absent), ["create Ingress a"]);
        assert_eq!(step(memory, 1, Some(1), Presence::Present), [""; 0]);
        assert_eq!(step(memory, 11, Some(1), Presence::Present), ["read"]);
        assert_eq!(step(memory, 12, Some(1), Presence::Absent), [""; 0]);
        assert_eq!(step(memory, 22, Some(1), Presence::Absent), ["read", "create Ingress a"]);
        assert_eq!(step(memory, 23, Some(2), Presence::Present), ["create Ingress a"]);
        assert_eq!(step(memory, 24, None, Presence::Present), ["delete the Ingress"]);
        assert_eq!(step(memory, 25, None, Presence::Absent), [""; 0]);
        assert_eq!(step(memory, 60, None, Presence::Absent), [""; 0]);
    }
}
