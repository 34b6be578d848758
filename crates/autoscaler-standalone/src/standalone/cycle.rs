//! One job's cycle: read its options and metrics, decide, save, and then rescale.

use std::sync::Arc;

use drey_api::config::{Config, ConfigValue, StringMap};
use drey_api::status::JobState;
use drey_api::{JobId, options};
use drey_autoscaler::{Encoding, Event, Input, Overrides, Seen, Settings, Severity, State, Verdict};
use drey_client::collector::{self, collect};
use drey_flink::Scheduler;
use drey_flink::rest::{Bounds, Command, Requirements, RestError, read};
use serde::Deserialize;
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;

use super::shared::{Shared, now, without_spec};
use crate::sql::SqlError;

pub(super) struct Tracked {
    id: JobId,
    state: State,
    stored: Stored,
    verdict: Option<Verdict>,
}

/// What the database has.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Stored {
    NotRead,
    Something,
    Nothing,
}

#[derive(Debug, thiserror::Error)]
enum Trouble {
    #[error("{0}")]
    Options(String),
    #[error("The job's options could not be read: {0}.")]
    NoOptions(RestError),
    #[error("The job's state could not be read or saved, so it is not rescaled: {0}.")]
    Database(#[from] SqlError),
    #[error("The job could not be rescaled, which will be tried again: {0}.")]
    Rescale(#[from] RestError),
}

impl Tracked {
    pub(super) fn new(id: JobId) -> Arc<Mutex<Self>> {
        Arc::new(Mutex::new(Self { id, state: State::default(), stored: Stored::NotRead, verdict: None }))
    }

    pub(super) async fn cycle(&mut self, shared: &Shared, job: JobState, shutdown: &CancellationToken) {
        // Every wait may be cut short: the state is whole at each, and the flush saves it.
        let cycle = async {
            let _permit = shared.permits.acquire().await;
            let event = match self.try_cycle(shared, job).await {
                Ok(()) => return,
                Err(Trouble::Options(words)) => Event::warning("AutoScaler Options Validation", words),
                Err(trouble) => Event::warning("AutoscalerError", trouble.to_string()),
            };
            self.tell(shared, &event).await;
        };
        shutdown.run_until_cancelled(cycle).await;
    }

    async fn try_cycle(&mut self, shared: &Shared, job: JobState) -> Result<(), Trouble> {
        // A job that is still starting has no options to give yet.
        if job != JobState::Running {
            return Ok(());
        }
        let mut config = self.options(shared).await.map_err(Trouble::NoOptions)?;
        // Nothing here can resize a TaskManager, or redeploy a job.
        config.put(&options::MEMORY_TUNING, "false");
        let can_rescale = Scheduler::of(&config) == Scheduler::Adaptive;
        let is_meant_to = config.get(&options::SCALING);
        if !can_rescale {
            config.put(&options::SCALING, "false");
        }
        let settings = Settings::read(&config, shared.pause(), shared.zone.as_ref());
        let Some(settings) = settings.map_err(|problems| Trouble::Options(without_spec(problems)))? else {
            return Ok(self.clear(shared).await?);
        };
        self.load(shared).await?;
        if is_meant_to && !can_rescale {
            let words = "The job only gets advice, because it cannot be rescaled in place. Start it with \
                         `jobmanager.scheduler: adaptive`.";
            self.tell(shared, &Event::warning("AdviceOnly", words)).await;
        }

        let seen = collect(&shared.flink, self.id, &settings).await;
        // Flink keeps the parallelism that it was last given, so lost overrides undo nothing.
        let input = Input { seen: &seen, deployed: &Overrides::default(), room: None };
        let outcome = drey_autoscaler::cycle(&settings, std::mem::take(&mut self.state), &input, now());
        self.state = outcome.state;
        if self.verdict.replace(outcome.verdict) != Some(outcome.verdict) {
            tracing::info!("Job {}: {}", self.id, outcome.reason);
        }
        for event in &outcome.events {
            self.log(event);
        }
        for event in outcome.events.iter().chain(&outcome.repeats) {
            self.record(shared, &config, event).await;
        }
        if self.state.is_save_due(now()) {
            self.save(shared).await?;
        }

        let parallelism = outcome.overrides.changes(&config, &config).parallelism;
        if let (Some(text), Seen::Running(_), true) = (parallelism, seen, can_rescale) {
            self.rescale(shared, &settings, &StringMap::parse(&text).unwrap_or_default()).await?;
        }
        Ok(())
    }

    async fn options(&self, shared: &Shared) -> Result<Config, RestError> {
        #[derive(Deserialize)]
        struct Entry {
            key: String,
            value: String,
        }

        let path = format!("/jobs/{}/jobmanager/config", self.id);
        let entries: Vec<Entry> = collector::read(&shared.flink, &path, shared.deadline()).await?;
        let mut config = shared.config.clone();
        config.overlay(&entries.into_iter().map(|entry| (entry.key, entry.value)).collect());
        Ok(config)
    }

    async fn rescale(&mut self, shared: &Shared, settings: &Settings, wanted: &StringMap) -> Result<(), RestError> {
        let path = read::requirements(self.id).path;
        let mut requirements: Requirements = collector::read(&shared.flink, &path, shared.deadline()).await?;
        let mut changes = Vec::new();
        for (vertex, required) in &mut requirements.0 {
            let Some(upper_bound) = wanted.get(vertex).and_then(|text| text.parse().ok()) else { continue };
            let bounds = Bounds { lower_bound: 1, upper_bound };
            if std::mem::replace(&mut required.parallelism, bounds) != bounds {
                changes.push(format!("{vertex} to {upper_bound}"));
            }
        }
        if !changes.is_empty() {
            shared.flink.put(&Command::Rescale { job: self.id, requirements }, settings.deadline()).await?;
            let event = Event::normal("Scaling", format!("In-place scaling triggered: {}.", changes.join(", ")));
            self.log(&event);
            self.record(shared, &shared.config, &event).await;
        }
        Ok(())
    }

    async fn load(&mut self, shared: &Shared) -> Result<(), SqlError> {
        if let Some(database) = shared.states.as_ref().filter(|_| self.stored == Stored::NotRead) {
            let (state, damaged) = State::decode(&database.state(self.id).await?);
            for key in damaged {
                tracing::warn!("Job {}: its stored `{key}` cannot be read, and is dropped", self.id);
            }
            self.state = state;
        }
        self.stored = Stored::Something;
        Ok(())
    }

    async fn save(&mut self, shared: &Shared) -> Result<(), SqlError> {
        if let Some(database) = &shared.states {
            database.put_state(self.id, &self.state.encode(Encoding::Sql), now()).await?;
        }
        self.state.mark_saved();
        Ok(())
    }

    async fn clear(&mut self, shared: &Shared) -> Result<(), SqlError> {
        if self.stored != Stored::Nothing {
            if let Some(database) = &shared.states {
                database.put_state(self.id, &StringMap::new(), now()).await?;
            }
            (self.state, self.stored, self.verdict) = (State::default(), Stored::Nothing, None);
        }
        Ok(())
    }

    pub(super) async fn forget(&mut self, shared: &Shared) {
        if let Err(error) = self.clear(shared).await {
            tracing::warn!("Job {} has ended, but its state was not deleted: {error}", self.id);
        }
    }

    pub(super) async fn flush(&mut self, shared: &Shared) {
        if !self.state.is_saved()
            && let Err(error) = self.save(shared).await
        {
            tracing::warn!("Job {}: its last samples were not saved: {error}", self.id);
        }
    }

    async fn tell(&mut self, shared: &Shared, event: &Event) {
        if self.state.is_news(event, shared.config.get(&options::SCALING_EVENT_INTERVAL), now()) {
            self.log(event);
        }
        self.record(shared, &shared.config, event).await;
    }

    fn log(&self, Event { severity, reason, message, .. }: &Event) {
        match severity {
            Severity::Normal => tracing::info!("Job {}: {reason}: {message}", self.id),
            Severity::Warning => tracing::warn!("Job {}: {reason}: {message}", self.id),
        }
    }

    /// The log has the event already, so a failure here stops nothing.
    async fn record(&self, shared: &Shared, config: &Config, event: &Event) {
        let interval = config.get(&options::SCALING_EVENT_INTERVAL);
        if let Some(database) = &shared.events
            && let Err(error) = database.put_event(self.id, event, interval, now()).await
        {
            tracing::warn!("Job {}: its {} event was not stored: {error}", self.id, event.reason);
        }
    }
}
