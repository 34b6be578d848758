//! The held pods of a rehearsal. Those that it creates are ready at once.

use drey_api::Time;
use drey_core::facts::{Gate, HeldPod, Pod};
use drey_flink::Object;
use drey_flink::cluster::warm::gate::Phase;
use drey_flink::cluster::warm::{HELD_ANNOTATION, held_role};

/// `None` for any other object.
pub(super) fn ready_pod(object: &Object, now: Time) -> Option<HeldPod> {
    let metadata = &object.body["metadata"];
    let role = held_role(metadata["labels"]["component"].as_str()?)?;
    let pod = Pod { started_at: Some(now), created: now, ..Pod::running(object.name(), role) };
    Some(HeldPod {
        pod,
        uid: String::new(),
        launch: metadata["annotations"][HELD_ANNOTATION].as_str()?.parse().ok()?,
        made_from: None,
        has_owner: false,
        is_hidden: true,
        has_ended: false,
        is_evicted: false,
        exit: None,
    })
}

/// The gate of such pods.
pub(super) fn ready_gate(name: &str) -> Gate {
    Gate { name: name.into(), uid: String::new(), owner: Some(String::new()), phase: Phase::Ready }
}
