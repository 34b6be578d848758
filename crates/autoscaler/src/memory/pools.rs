//! How a TaskManager's memory is divided, and the settings that say so.

use drey_api::config::{Config, MemorySize, Opt};
use drey_flink::keys;

use crate::MemoryOverrides;
use crate::number::{bytes, narrow, real};
use crate::overrides::TUNED_KEYS;

/// In bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pools {
    pub(super) overhead: u64,
    pub(super) metaspace: u64,
    pub(super) off_heap: u64,
    pub(super) network: u64,
    pub(super) managed: u64,
    pub(super) heap: u64,
}

impl Pools {
    /// `None` if the process's size is not set, or the pools do not fit into it.
    pub(super) fn of(config: &Config) -> Option<Self> {
        let size = |option: &Opt<MemorySize>| config.get(option).0;
        let given = |option: &Opt<Option<MemorySize>>| config.get(option).map(|size| size.0);
        // Flink holds fractions as floats.
        let share = |whole: u64, fraction| bytes(real(whole) * f64::from(narrow(config.get(fraction))));

        let (process, metaspace) = (given(&keys::TM_PROCESS_MEMORY)?, size(&keys::TM_METASPACE));
        let overhead = match given(&keys::TM_FLINK_MEMORY) {
            Some(flink) => process.checked_sub(flink)?.checked_sub(metaspace)?,
            None => share(process, &keys::TM_OVERHEAD_FRACTION)
                .max(size(&keys::TM_OVERHEAD_MIN))
                .min(size(&keys::TM_OVERHEAD_MAX)),
        };
        let flink = process.checked_sub(overhead)?.checked_sub(metaspace)?;
        let off_heap = size(&keys::TM_FRAMEWORK_OFF_HEAP).checked_add(size(&keys::TM_TASK_OFF_HEAP))?;
        let managed = given(&keys::TM_MANAGED).unwrap_or_else(|| share(flink, &keys::TM_MANAGED_FRACTION));
        let rest = flink.checked_sub(off_heap)?.checked_sub(managed)?;
        let heap = match given(&keys::TM_TASK_HEAP) {
            Some(task) => task.checked_add(size(&keys::TM_FRAMEWORK_HEAP))?,
            None => rest.checked_sub(
                share(flink, &keys::TM_NETWORK_FRACTION)
                    .max(size(&keys::TM_NETWORK_MIN))
                    .min(given(&keys::TM_NETWORK_MAX).unwrap_or(u64::MAX)),
            )?,
        };
        Some(Self { overhead, metaspace, off_heap, network: rest.checked_sub(heap)?, managed, heap })
    }

    fn flink(&self) -> u64 {
        self.off_heap + self.network + self.managed + self.heap
    }

    pub(super) fn process(&self) -> u64 {
        self.flink() + self.metaspace + self.overhead
    }

    /// The heap gets no setting: it is what the others leave.
    pub(super) fn overrides(&self) -> MemoryOverrides {
        let size = |bytes| MemorySize(bytes).to_string();
        let fraction = |part, whole| format!("{:?}", (real(part) / real(whole) * 1000.0).ceil() / 1000.0);
        let values = [
            size(self.process()),
            size(0),
            size(self.network),
            size(self.network),
            size(self.metaspace),
            fraction(self.managed, self.flink()),
            fraction(self.overhead, self.process()),
        ];
        MemoryOverrides::new(TUNED_KEYS.map(Into::into).into_iter().zip(values).collect())
    }
}
