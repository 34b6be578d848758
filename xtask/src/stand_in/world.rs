//! The state that the stand-in's node and its REST API share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, SystemTime};

use drey_api::Time;
use drey_sim::flink::{HaStore, Happening, JobManager, SavepointLuck, Storage, Surroundings, Timing};

/// A pod with this image never starts.
pub(crate) const MISSING_IMAGE: &str = "missing";
pub(super) const TIMING: Timing =
    Timing { stage: Duration::ZERO, checkpoint_interval: Duration::from_secs(2), statistics_cache: Duration::ZERO };

#[derive(Clone, Default)]
pub(super) struct Shared(Arc<Mutex<World>>);

#[derive(Default)]
pub(super) struct World {
    pub(super) storage: Storage,
    /// By `<name>-rest.<namespace>`.
    pub(super) sites: BTreeMap<String, Site>,
    pub(super) is_behind_proxy: bool,
}

/// One cluster's name, through all of its JobManagers.
#[derive(Default)]
pub(crate) struct Site {
    /// With the uid of its pod.
    pub(super) job_manager: Option<(String, JobManager)>,
    pub(super) ha: HaStore,
    pub(crate) happenings: Vec<Happening>,
    pub(crate) manner: Manner,
    pub(crate) lacks_slots: bool,
    pub(crate) savepoints: SavepointLuck,
    /// How long the `main` of an uploaded jar takes.
    pub(crate) main_takes: Duration,
    pub(crate) uploaded_bytes: usize,
    pub(crate) requests: usize,
    /// The requests for its list of jobs, of which each look makes one.
    pub(crate) looks: usize,
}

/// How a JobManager answers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Manner {
    #[default]
    Proper,
    Never,
    Malformed,
    Endless,
    CutShort,
    /// A byte now and then.
    Trickle,
    /// Seven MiB, and then nothing.
    StallsLate,
    /// A proper reply, filled up with blanks to this many bytes.
    Padded(usize),
    /// A history of exceptions with millions of empty entries. Other replies are proper.
    CountlessExceptions,
}

pub(super) fn now() -> Time {
    Time::default() + SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

pub(super) fn host(namespace: &str, cluster: &str) -> String {
    format!("{}.{namespace}", drey_flink::names::rest_service(cluster))
}

impl Shared {
    pub(super) fn lock(&self) -> MutexGuard<'_, World> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl World {
    /// Brings a JobManager up to the present, and acts on it. `None` if there is none.
    pub(super) fn with_job_manager<T>(
        &mut self,
        host: &str,
        act: impl FnOnce(&mut JobManager, &mut Surroundings<'_>) -> T,
    ) -> Option<T> {
        let site = self.sites.get_mut(host)?;
        let (_, job_manager) = site.job_manager.as_mut()?;
        // Only starts and ends are kept, or a long benchmark would fill the memory.
        site.happenings.retain(|happening| !matches!(happening, Happening::Committed(_)));
        self.storage.forget_deleted();
        let mut around = Surroundings {
            now: now(),
            storage: &mut self.storage,
            ha: &mut site.ha,
            has_slots: !site.lacks_slots,
            savepoints: site.savepoints,
            has_outage: false,
            happenings: &mut site.happenings,
        };
        job_manager.advance(&mut around);
        while job_manager.next_due().is_some_and(|due| due <= around.now) {
            job_manager.advance(&mut around);
        }
        Some(act(job_manager, &mut around))
    }
}

impl Site {
    /// The path that each run restored from, in order.
    pub(crate) fn starts(&self) -> Vec<Option<String>> {
        let restored = |happening: &Happening| match happening {
            Happening::Started { restored, .. } => Some(restored.as_ref().and_then(|state| state.path.clone())),
            _ => None,
        };
        self.happenings.iter().filter_map(restored).collect()
    }

    pub(crate) fn live_jobs(&self) -> usize {
        self.job_manager.iter().flat_map(|(_, job_manager)| job_manager.live_jobs()).count()
    }
}
