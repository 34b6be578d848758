//! Keeps the settings current. A reload restarts no job, and a bad file changes nothing.

use std::sync::Arc;
use std::time::Duration;

use drey_api::config::Scope;
use drey_api::options;
use drey_process::logging::LevelSwitch;
use drey_process::{Environment, Namespaces, Settings};

use crate::lock;
use crate::shared::Shared;
use crate::watch::WatchSet;

pub(crate) struct Reloader {
    shared: Arc<Shared>,
    environment: Environment,
    log_level: LevelSwitch,
    has_snapshot_crd: bool,
    at_start: Settings,
    current: Settings,
}

impl Reloader {
    pub(crate) fn new(
        shared: Arc<Shared>,
        environment: Environment,
        settings: Settings,
        log_level: LevelSwitch,
        has_snapshot_crd: bool,
    ) -> Self {
        let reloader =
            Self { shared, environment, log_level, has_snapshot_crd, at_start: settings.clone(), current: settings };
        reloader.publish();
        reloader
    }

    pub(crate) fn namespaces(&self) -> &Namespaces {
        let is_dynamic = self.at_start.defaults.base().get(&options::DYNAMIC_NAMESPACES);
        if is_dynamic { &self.current.namespaces } else { &self.at_start.namespaces }
    }

    /// Returns only if a watch has panicked.
    pub(crate) async fn run(&mut self, watches: &mut WatchSet) {
        let options = self.at_start.defaults.base();
        let interval =
            if options.get(&options::RELOAD) { options.get(&options::RELOAD_INTERVAL).0 } else { Duration::MAX };
        while tokio::time::timeout(interval, watches.failure()).await.is_err() {
            match Settings::load(&self.environment) {
                Ok(settings) if settings == self.current => {}
                Ok(settings) => {
                    self.current = settings;
                    self.publish();
                    watches.cover(self.namespaces()).await;
                    tracing::info!("Reloaded the options");
                }
                Err(error) => tracing::error!("Keeping the old options: {error}"),
            }
        }
    }

    fn publish(&self) {
        self.log_level.set(self.current.log_level);
        self.current.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        let mut defaults = self.current.defaults.clone();
        let base = defaults.base_mut();
        for key in options::all().filter(|option| option.scope == Scope::Startup).flat_map(|option| option.keys) {
            base.retain(|other| other != *key);
            self.at_start.defaults.base().raw(key).into_iter().for_each(|value| base.set(key, value));
        }
        if !self.has_snapshot_crd {
            base.put(&options::SNAPSHOT_RESOURCES, "false");
        }
        defaults.revision = self.shared.defaults().revision + 1;
        *lock(&self.shared.defaults) = Arc::new(defaults);
    }
}
