//! Tells a JobManager that does not answer from a visitor who may not ask it.

use std::time::Duration;

use drey_cli::cluster::Cluster;
use drey_flink::rest::Endpoint;
use maud::Markup;

use crate::view::{Level, notice};

/// The API server refuses at once, so a longer wait is for Flink.
const DEADLINE: Duration = Duration::from_secs(2);

/// The state of a job whose status says that it runs, and whose JobManager does not answer.
pub(crate) const SILENT: &str = "Silent";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Silence {
    NoAnswer(String),
    NoRight(String),
}

impl Silence {
    /// `error` is that of a request to `endpoint`.
    pub(crate) async fn explain(cluster: &Cluster, endpoint: Option<Endpoint>, error: String) -> Self {
        let Some(endpoint) = endpoint else { return Self::NoAnswer(error) };
        match tokio::time::timeout(DEADLINE, cluster.relay(&endpoint, "/config")).await {
            Ok(Err(refusal)) if refusal.code() == Some(403) => Self::NoRight(refusal.to_string()),
            _ => Self::NoAnswer(error),
        }
    }

    pub(crate) fn notice(&self) -> Markup {
        match self {
            Self::NoAnswer(why) => notice(Level::Error, "The JobManager does not answer", why),
            Self::NoRight(why) => {
                notice(Level::Warning, "Not allowed to ask Flink, so only the stored status is shown", why)
            }
        }
    }
}
