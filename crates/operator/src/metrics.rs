//! Gives the metric reporters the operator's current state.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::Body;
use drey_api::Time;
use drey_metrics::{OperatorFigures, Page, Prometheus, Reading, Source};
use http::header::CONTENT_TYPE;

use crate::lock;
use crate::shared::Shared;

impl Source for Shared {
    fn now(&self) -> Time {
        crate::now()
    }

    fn walk(&self, reading: &mut Reading) {
        let now = Instant::now();
        let figures = OperatorFigures {
            is_leader: self.fence.is_open(),
            queue_depth: lock(&self.queue).depth(now),
            dropped_events: self.recorder.dropped(),
        };
        reading.system(&lock(&self.metrics), figures);
        for (id, trust) in &lock(&self.health).watches {
            let in_doubt = trust.doubt().map(|(since, _)| now.saturating_duration_since(since));
            reading.watch(id.kind.plural(), id.namespace.as_deref(), in_doubt);
        }
        lock(&self.store).show(reading);
    }
}

/// Flink's reporter serves its page under every path.
pub(crate) fn router(shared: Arc<Shared>, reporter: Prometheus) -> Router {
    let reporter = Arc::new(reporter);
    Router::new().fallback(async move || {
        ([(CONTENT_TYPE, Page::CONTENT_TYPE)], Body::from_stream(reporter.page(&*shared).into_stream()))
    })
}
