//! A resource as the cache keeps it, and what it takes to unpack and reconcile it.

use std::sync::Arc;

use drey_api::Kind;
use drey_core::AnyResource;

/// A launch holds about this many decoded copies of a spec, in templates, pods and Deployments.
const SPEC_COPIES_AT_A_LAUNCH: usize = 9;
/// A reconcile that waits for Flink holds the decoded spec and its decoded record.
const SPEC_COPIES_WHILE_WAITING: usize = 2;
/// That reconcile also holds the status twice, and the options of both specs with flat keys.
const TEXT_COPIES_WHILE_WAITING: usize = 3;

/// Compressed JSON. The status repeats the spec twice, and LZ4 removes repeats that are within 64 KiB.
#[derive(Clone)]
pub(crate) struct Packed(Arc<[u8]>);

impl Packed {
    pub(super) fn new(json: &str) -> Self {
        Self(lz4_flex::block::compress_prepend_size(json.as_bytes()).into())
    }

    pub(crate) fn unpack(&self, kind: Kind) -> Option<AnyResource> {
        let json = lz4_flex::block::decompress_size_prepended(&self.0).ok()?;
        AnyResource::from_json(kind, str::from_utf8(&json).ok()?).ok()
    }
}

/// About how many bytes of memory one reconcile of a resource takes.
#[derive(Clone, Copy, Default)]
pub(crate) struct Footprint {
    /// The peak.
    pub(crate) working: usize,
    /// While the reconcile waits for Flink.
    pub(crate) waiting: usize,
}

impl Footprint {
    pub(super) fn of(json: &str, spec: &str) -> Self {
        let spec = decoded_bytes(spec);
        Self {
            working: decoded_bytes(json) + SPEC_COPIES_AT_A_LAUNCH * spec,
            waiting: TEXT_COPIES_WHILE_WAITING * json.len() + SPEC_COPIES_WHILE_WAITING * spec,
        }
    }

    /// Adds a resource that the reconcile decodes, and does not render.
    pub(super) fn with_neighbour(self, neighbour: Self) -> Self {
        let decoded = neighbour.working / 4;
        Self { working: self.working + decoded, waiting: self.waiting + decoded }
    }
}

/// An estimate. It counts inside strings too, since records are JSON and options are lists of maps.
fn decoded_bytes(json: &str) -> usize {
    let cost = |byte| match byte {
        b'{' | b';' => 650,
        b',' => 100,
        _ => 1,
    };
    json.bytes().map(cost).sum()
}
