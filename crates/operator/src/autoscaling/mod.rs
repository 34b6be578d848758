//! The autoscaler's cycles. Each cycle is a background task that reads the job's metrics, decides, and
//! stores its state. Only a stored decision reaches the job, through the next reconcile of its resource.

mod nodes;
mod storage;

use std::sync::Arc;

use drey_api::options;
use drey_autoscaler::{Counter, Gauges, Input, Overrides, Seen, Settings, State, Verdict};
use drey_client::{ApiError, collector};
use drey_core::{ActionError, AnyResource, Assignment, Component, Event, Severity};
use drey_flink::rest::{Endpoint, Reply};
use drey_metrics::{AutoscalerFigures, VertexFigures};
pub(crate) use nodes::NodeView;
pub(crate) use storage::Stored;

use crate::background::{BackgroundTask, BackgroundTasks};
use crate::entry_state::Scaling;
use crate::queue::Cause;
use crate::shared::Shared;
use crate::watch::Change;
use crate::{lock, now};

pub(crate) fn start_cycle(
    shared: &Arc<Shared>,
    background: &BackgroundTasks,
    resource: &AnyResource,
    assignment: &Assignment,
) {
    let mut store = lock(&shared.store);
    let Some(cached) = store.entry_of(resource) else { return };
    let scaling =
        cached.scaling.get_or_insert_with(|| Box::new(Scaling { overrides: None, cycle: BackgroundTask::Done(None) }));
    let stored = match scaling.cycle.latest() {
        BackgroundTask::UnderWay(_) => return,
        BackgroundTask::Done(stored) => stored.take(),
        BackgroundTask::Panicked => None,
    };
    let cycle = Cycle { shared: shared.clone(), resource: resource.clone(), assignment: assignment.clone() };
    scaling.cycle = background.start(cycle.run(stored), || ());
}

/// Cancels a running cycle. A late write of that cycle fails, because its resource version is stale.
pub(crate) async fn reset(shared: &Shared, resource: &AnyResource) -> Result<(), ActionError> {
    if let Some(scaling) = lock(&shared.store).entry_of(resource).and_then(|cached| cached.scaling.as_mut()) {
        scaling.cycle = BackgroundTask::Done(None);
    }
    let mut stored = Stored::load(&shared.api, resource).await?;
    stored.state = State::reset();
    stored.save(&shared.api, resource).await?;
    if let Some(cached) = lock(&shared.store).entry_of(resource) {
        cached.scaling =
            Some(Box::new(Scaling { overrides: Some(Overrides::default()), cycle: BackgroundTask::Done(None) }));
        cached.metrics.autoscaler().vertices.clear();
    }
    Ok(())
}

struct Cycle {
    shared: Arc<Shared>,
    resource: AnyResource,
    assignment: Assignment,
}

impl Cycle {
    async fn run(self, stored: Option<Stored>) -> Option<Stored> {
        let report = |error: &ApiError| {
            let message =
                format!("The autoscaler's state could not be read or stored, so nothing is rescaled: {error}");
            self.record(drey_autoscaler::Event::warning("AutoscalerError", message));
            self.count(Verdict::Failed, None);
        };
        self.try_run(stored).await.inspect_err(report).ok().flatten()
    }

    async fn try_run(&self, stored: Option<Stored>) -> Result<Option<Stored>, ApiError> {
        let Self { shared, resource, assignment: Assignment { job, endpoint, config, deployed } } = self;
        let (pause, zone) = (config.get(&options::RECONCILE_INTERVAL).0, shared.defaults().time_zone.clone());
        // Validation has reported any problem.
        let Ok(Some(settings)) = Settings::read(config, pause, zone.as_ref()) else { return Ok(stored) };
        let mut stored = match stored {
            Some(stored) => stored,
            None => Stored::load(&shared.api, resource).await?,
        };
        self.publish(&stored.state);
        let seen = match job {
            Some(job) => collector::collect(&JobManager { shared, endpoint }, *job, &settings).await,
            None => Seen::NotRunning,
        };
        let room = shared.nodes.room_for(&shared.api, shared.defaults().base(), resource).await;
        let outcome = drey_autoscaler::cycle(&settings, stored.state, &Input { seen: &seen, deployed, room }, now());
        stored.state = outcome.state;
        if stored.state.is_save_due(now()) {
            stored.save(&shared.api, resource).await?;
        }
        tracing::debug!("Autoscaler: {}", outcome.reason);
        outcome.events.into_iter().for_each(|event| self.record(event));
        self.count(outcome.verdict, Some(&outcome.gauges));
        self.publish(&stored.state);
        Ok(Some(stored))
    }

    /// Wakes the resource if the overrides have changed.
    fn publish(&self, state: &State) {
        self.shared.update_store(|store| {
            let scaling = store.entry_of(&self.resource).and_then(|cached| cached.scaling.as_mut());
            let Some(scaling) = scaling.filter(|known| known.overrides.as_ref() != state.overrides()) else {
                return Vec::new();
            };
            scaling.overrides = state.overrides().cloned();
            vec![Change::Wake(self.resource.reference(), Cause::Edit)]
        });
    }

    fn record(&self, event: drey_autoscaler::Event) {
        let drey_autoscaler::Event { severity, reason, message, key, .. } = event;
        let severity = match severity {
            drey_autoscaler::Severity::Normal => Severity::Normal,
            drey_autoscaler::Severity::Warning => Severity::Warning,
        };
        let (component, reason, annotations) = (Component::Operator, reason.into(), <_>::default());
        self.shared.recorder.record(&self.resource, Event { severity, component, reason, message, key, annotations });
    }

    fn count(&self, verdict: Verdict, gauges: Option<&[Gauges]>) {
        let mut store = lock(&self.shared.store);
        let Some(cached) = store.entry_of(&self.resource) else { return };
        let AutoscalerFigures { scalings, errors, balanced, refusals, vertices } = cached.metrics.autoscaler();
        match verdict.counter() {
            Some(Counter::Scalings) => *scalings += 1,
            Some(Counter::Errors) => *errors += 1,
            Some(Counter::Balanced) => *balanced += 1,
            Some(Counter::Refusals) => *refusals.entry(verdict.as_str()).or_default() += 1,
            None => {}
        }
        *vertices = match gauges {
            Some(gauges @ [_, ..]) => gauges.iter().map(vertex_figures).collect(),
            _ => vertices.iter().map(|vertex| VertexFigures::unknown(&vertex.id)).collect(),
        };
    }
}

fn vertex_figures(gauges: &Gauges) -> VertexFigures {
    let [
        load,
        true_processing_rate,
        target_data_rate,
        catch_up_data_rate,
        lag,
        parallelism,
        recommended_parallelism,
        max_parallelism,
        source_partitions,
        scale_up_rate_threshold,
        scale_down_rate_threshold,
        expected_processing_rate,
    ] = gauges.values;
    VertexFigures {
        id: gauges.vertex.to_string().into(),
        load,
        true_processing_rate,
        target_data_rate,
        catch_up_data_rate,
        lag,
        parallelism,
        recommended_parallelism,
        max_parallelism,
        source_partitions,
        scale_up_rate_threshold,
        scale_down_rate_threshold,
        expected_processing_rate,
    }
}

struct JobManager<'a> {
    shared: &'a Shared,
    endpoint: &'a Endpoint,
}

impl collector::Flink for JobManager<'_> {
    async fn get(&self, path: &str) -> Result<Reply, String> {
        // The collector decodes the reply at once, and drops it.
        Ok(self.shared.flink.get(self.endpoint, path, std::time::Duration::MAX, 0).await?.0)
    }
}
