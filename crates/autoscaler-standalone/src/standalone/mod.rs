//! The autoscaler for one Flink cluster, without Kubernetes. It rescales only in place.
//!
//! Each sweep gives every job that is not still busy one cycle, so a slow job delays no other.

mod client;
mod cycle;
mod shared;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use client::Client;
use cycle::Tracked;
use drey_api::JobId;
use drey_api::config::{BadValue, Config};
use drey_api::options::{self, EventHandler, StateStore};
use drey_autoscaler::Settings;
use drey_client::collector;
use drey_flink::rest::{Jobs, read};
use jiff::tz::TimeZone;
use shared::{Shared, now, without_spec};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, timeout};
use tokio_util::sync::CancellationToken;

use crate::sql::{Database, SqlError};

/// A JobManager that has just taken over lists no jobs until it has recovered them.
const FORGET_UNLISTED_AFTER: Duration = Duration::from_mins(10);
const PURGE_EVERY: Duration = Duration::from_hours(24);
/// Within the 30 s that Kubernetes and systemd allow.
const FLUSH_DEADLINE: Duration = Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error("bad option: {0}")]
    Value(#[from] BadValue),
    #[error("bad option: {0}")]
    Rule(String),
    #[error("{0}")]
    Database(String),
    #[error("cannot make an HTTP client: {0}")]
    Client(String),
}

pub struct Standalone(Arc<Shared>);

impl Standalone {
    /// Checks the options, and the database if one is used. Flink need not be there yet.
    pub async fn new(config: Config, password: Option<String>, zone: Option<TimeZone>) -> Result<Self, StartError> {
        let known = options::STANDALONE_AUTOSCALER_OPTIONS.iter().chain(options::AUTOSCALER_OPTIONS);
        options::bad_values(known, &config).next().map_or(Ok(()), Err)?;
        let pause = config.get(&options::SWEEP_INTERVAL).0;
        Settings::read(&config, pause, None).map_err(|problems| StartError::Rule(without_spec(problems)))?;

        let host = url::Host::parse(&config.get(&options::STANDALONE_HOST)).map_err(|_| BadValue {
            key: options::STANDALONE_HOST.key(),
            expected: "a host name or an IP address, with no scheme or port".into(),
        })?;
        let flink = Client::new(&host, config.get(&options::STANDALONE_PORT).0).map_err(StartError::Client)?;

        let stores_states = config.get(&options::STATE_STORE) == StateStore::Jdbc;
        let stores_events = config.get(&options::EVENT_HANDLER) == EventHandler::Jdbc;
        let (mut states, mut events) = (None, None);
        if stores_states || stores_events {
            let database = Database::new(&config, password, zone.clone().unwrap_or(TimeZone::UTC))?;
            database.check(stores_states, stores_events).await?;
            (states, events) = (stores_states.then(|| database.clone()), stores_events.then_some(database));
        }
        let permits = config.get(&options::SWEEP_PARALLELISM).0.try_into().unwrap_or(1);
        Ok(Self(Arc::new(Shared { config, zone, flink, states, events, permits: Semaphore::new(permits) })))
    }

    /// Runs until `shutdown`, and then saves what is unsaved.
    pub async fn run(self, shutdown: CancellationToken) {
        tracing::info!("Autoscaling the jobs of {}", self.0.flink.origin);
        let mut sweeper = Sweeper { shared: &self.0, shutdown: &shutdown, jobs: BTreeMap::new(), busy: JoinSet::new() };
        shutdown.run_until_cancelled(async { tokio::join!(sweeper.run(), self.purge()) }).await;
        if timeout(FLUSH_DEADLINE, sweeper.flush()).await.is_err() {
            tracing::warn!("The database did not take the last samples in time");
        }
    }

    async fn purge(&self) {
        let lifetime = self.0.config.get(&options::EVENT_LIFETIME);
        let Some(database) = self.0.events.as_ref().filter(|_| !lifetime.is_zero()) else { return };
        loop {
            if let Err(error) = database.purge_events(lifetime, now()).await {
                tracing::warn!("Old events were not deleted: {error}");
            }
            tokio::time::sleep(PURGE_EVERY).await;
        }
    }
}

struct Sweeper<'a> {
    shared: &'a Arc<Shared>,
    shutdown: &'a CancellationToken,
    /// When each job was last listed. A job is locked during its cycle.
    jobs: BTreeMap<JobId, (Instant, Arc<tokio::sync::Mutex<Tracked>>)>,
    busy: JoinSet<()>,
}

impl Sweeper<'_> {
    async fn run(&mut self) {
        let mut sweeps = interval(self.shared.pause());
        sweeps.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut last_failure = None;
        loop {
            sweeps.tick().await;
            while self.busy.try_join_next().is_some() {}
            match collector::read(&self.shared.flink, &read::jobs().path, self.shared.deadline()).await {
                Ok(listed) => {
                    if last_failure.take().is_some() {
                        tracing::info!("Flink lists its jobs again");
                    }
                    self.sweep(listed);
                }
                Err(error) if last_failure.as_ref() == Some(&error) => {}
                Err(error) => {
                    tracing::warn!("The jobs of {} could not be listed: {error}", self.shared.flink.origin);
                    last_failure = Some(error);
                }
            }
        }
    }

    fn sweep(&mut self, Jobs { jobs: listed }: Jobs) {
        for job in listed.iter().filter(|job| !job.state().is_terminal()) {
            let entry = self.jobs.entry(job.jid).or_insert_with(|| (Instant::now(), Tracked::new(job.jid)));
            entry.0 = Instant::now();
            let Ok(mut tracked) = entry.1.clone().try_lock_owned() else { continue };
            let (shared, shutdown, state) = (self.shared.clone(), self.shutdown.clone(), job.state());
            self.busy.spawn(async move { tracked.cycle(&shared, state, &shutdown).await });
        }
        self.jobs.retain(|id, (listed_at, tracked)| {
            let has_ended = listed.iter().any(|job| job.jid == *id && job.state().is_terminal());
            let is_gone = has_ended || listed_at.elapsed() > FORGET_UNLISTED_AFTER.max(self.shared.pause());
            let Some(mut tracked) = is_gone.then(|| tracked.clone().try_lock_owned().ok()).flatten() else {
                return true;
            };
            let shared = self.shared.clone();
            self.busy.spawn(async move { tracked.forget(&shared).await });
            false
        });
    }

    async fn flush(&mut self) {
        while self.busy.join_next().await.is_some() {}
        for (_, tracked) in self.jobs.values() {
            tracked.lock().await.flush(self.shared).await;
        }
        if let Some(database) = self.shared.states.as_ref().or(self.shared.events.as_ref()) {
            database.close().await;
        }
    }
}

impl From<SqlError> for StartError {
    fn from(error: SqlError) -> Self {
        Self::Database(error.to_string())
    }
}
