//! The loop of every reporter that sends.

use std::sync::Arc;
use std::time::Duration;

use drey_api::Problem;
use drey_api::config::Pause;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::datadog::Datadog;
use super::failure::Failure;
use super::graphite::Graphite;
use super::http::Connections;
use super::influxdb::InfluxDb;
use super::otlp::Otlp;
use super::pushgateway::Pushgateway;
use super::section::Section;
use super::statsd::StatsD;
use super::view::{Report, View};
use crate::Source;

/// A report may take this long, or its interval if that is longer.
const LEAST_DEADLINE: Duration = Duration::from_secs(30);

pub(super) enum Target {
    Log,
    Pushgateway(Pushgateway),
    StatsD(StatsD),
    Graphite(Graphite),
    InfluxDb(InfluxDb),
    Datadog(Datadog),
    Otlp(Otlp),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Occasion {
    Interval,
    Shutdown,
}

impl Target {
    async fn send(&mut self, report: Report, occasion: Occasion, connections: &Connections) -> Result<(), Failure> {
        match self {
            Self::Log => {
                super::log::write(&report);
                Ok(())
            }
            Self::Pushgateway(gateway) if occasion == Occasion::Shutdown => gateway.leave(report, connections).await,
            Self::Pushgateway(gateway) => gateway.send(report, connections).await,
            Self::StatsD(statsd) => statsd.send(&report).await,
            Self::Graphite(graphite) => graphite.send(&report).await,
            Self::InfluxDb(influxdb) => influxdb.send(&report, connections).await,
            Self::Datadog(datadog) => datadog.send(report, connections).await,
            Self::Otlp(otlp) => otlp.send(report, connections).await,
        }
    }
}

/// A reporter that sends on its own interval.
pub struct PushReporter {
    name: String,
    view: Arc<View>,
    interval: Duration,
    target: Target,
    is_failing: bool,
}

impl PushReporter {
    /// How long [`Self::run`] may go on after its token is cancelled.
    pub const FLUSH_DEADLINE: Duration = Duration::from_secs(4);

    pub(super) fn new(section: &Section<'_>, view: Arc<View>, target: Target) -> Result<Self, Problem> {
        let Pause(interval) = section.or("interval", Pause(Duration::from_secs(10)))?;
        Ok(Self { name: section.name.into(), view, interval, target, is_failing: false })
    }

    /// Reports until `stop`, and then once more. A failed report is logged and never ends the
    /// loop. Each report opens its own connections, and none outlives it.
    pub async fn run(mut self, source: Arc<dyn Source>, stop: CancellationToken) {
        // A report under way is left to finish: a Pushgateway could take it after the deletion.
        let out_of_time = async {
            stop.cancelled().await;
            sleep(Self::FLUSH_DEADLINE).await;
            Failure::Timeout(Self::FLUSH_DEADLINE)
        };
        let mut out_of_time = std::pin::pin!(out_of_time);
        loop {
            let occasion = tokio::select! {
                biased;
                () = stop.cancelled() => Occasion::Shutdown,
                () = sleep(self.interval) => Occasion::Interval,
            };
            let (connections, deadline) = (Connections::default(), self.interval.max(LEAST_DEADLINE));
            let sending = timeout(deadline, self.target.send(self.view.read(&*source), occasion, &connections));
            let (outcome, is_last) = tokio::select! {
                biased;
                failure = &mut out_of_time => (Err(failure), true),
                sent = sending => (sent.unwrap_or(Err(Failure::Timeout(deadline))), occasion == Occasion::Shutdown),
            };
            connections.close().await;
            self.note(&outcome);
            if is_last {
                return;
            }
        }
    }

    /// An outage gets one line at its start and one at its end.
    fn note(&mut self, outcome: &Result<(), Failure>) {
        let name = &self.name;
        match (outcome, self.is_failing) {
            (Err(failure), false) => tracing::warn!("The metrics reporter `{name}` fails: {failure}"),
            (Err(failure), true) => tracing::debug!("The metrics reporter `{name}` still fails: {failure}"),
            (Ok(()), true) => tracing::info!("The metrics reporter `{name}` works again"),
            (Ok(()), false) => {}
        }
        self.is_failing = outcome.is_err();
    }
}
