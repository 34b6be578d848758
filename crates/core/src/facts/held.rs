//! What Drey keeps of the objects of a warm upgrade.

use drey_api::Digest;
use drey_flink::cluster::warm::gate::Phase;

use super::pod::Pod;

/// A pod that Drey has booted ahead, and that no controller has adopted yet.
#[derive(Clone, Debug, PartialEq, Eq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts of a pod")]
pub struct HeldPod {
    pub pod: Pod,
    pub uid: String,
    pub launch: Digest,
    /// The generation of the resource that a JobManager was made from.
    pub made_from: Option<i64>,
    pub has_owner: bool,
    /// Its labels keep Services and Flink's ResourceManager from finding it.
    pub is_hidden: bool,
    /// It will never run again.
    pub has_ended: bool,
    /// Its node has ended it, for a reason that has nothing to do with what it runs.
    pub is_evicted: bool,
    /// The last exit of Flink's container.
    pub exit: Option<Box<Exit>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exit {
    pub code: i64,
    /// In Kubernetes' words, such as `OOMKilled`.
    pub reason: String,
    /// The container's termination message.
    pub message: String,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gate {
    pub name: String,
    pub uid: String,
    /// The uid of its owner.
    pub owner: Option<String>,
    pub phase: Phase,
}

impl Exit {
    /// By SIGKILL or SIGTERM, and not for its use of memory.
    pub(crate) fn is_by_signal(&self) -> bool {
        [137, 143].contains(&self.code) && self.reason != "OOMKilled"
    }
}

impl HeldPod {
    pub(crate) fn is_live(&self) -> bool {
        !self.has_ended && !self.pod.terminating
    }
}
