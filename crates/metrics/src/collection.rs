//! Where the live entries put their series during one scrape or report.

use drey_api::config::Config;
use drey_api::{Time, options};

use crate::series::Families;

pub(crate) struct Collection {
    pub(crate) now: Time,
    pub(crate) shown: Shown,
    pub(crate) series: Families,
}

/// The sets of series that are switched on.
#[derive(Clone, Copy)]
#[expect(clippy::struct_excessive_bools, reason = "each is one of the Java operator's switches")]
pub(crate) struct Shown {
    pub(crate) resources: bool,
    pub(crate) lifecycle: bool,
    pub(crate) namespace_histograms: bool,
    pub(crate) reconciles: bool,
    pub(crate) process: bool,
    pub(crate) requests: bool,
    pub(crate) code_classes: bool,
}

impl Shown {
    pub(crate) fn of(config: &Config) -> Self {
        let resources = config.get(&options::RESOURCE_METRICS);
        let lifecycle = resources && config.get(&options::LIFECYCLE_METRICS);
        Self {
            resources,
            lifecycle,
            namespace_histograms: lifecycle && config.get(&options::NAMESPACE_HISTOGRAMS),
            reconciles: config.get(&options::JOSDK_METRICS),
            process: config.get(&options::PROCESS_METRICS),
            requests: config.get(&options::CLIENT_METRICS),
            code_classes: config.get(&options::CLIENT_CODE_CLASSES),
        }
    }
}
