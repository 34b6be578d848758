//! The operator's limits on its requests to the API server.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use drey_client::{Api, Failure, Limits, Policy};
use drey_metrics::{Reply, SystemMetrics};
use drey_process::Environment;
use http::{Method, StatusCode};
use tokio::sync::Semaphore;

use crate::fence::Fence;
use crate::lock;

const LIMITS: Limits = Limits {
    read: Duration::from_secs(10),
    // A write passes admission webhooks, which may time out after up to 30 s and then let it through.
    // The API server itself gives up after 34 s.
    write: Duration::from_secs(35),
    // The API server's own limit.
    page: Duration::from_mins(1),
    page_size: 250,
    // A page is never held whole, and etcd limits the size of a single object.
    reply_bytes: usize::MAX,
};
/// Protects the API server when every resource is due at once.
const MAX_IN_FLIGHT: usize = 32;

/// Two clients over the same connections.
pub(crate) struct Clients {
    pub(crate) general: Api,
    pub(crate) lease: Api,
}

struct OperatorPolicy {
    purpose: Purpose,
    metrics: Arc<Mutex<SystemMetrics>>,
}

enum Purpose {
    General {
        permits: Semaphore,
        fence: Fence,
    },
    /// A renewal of the Lease must not wait behind other requests. It opens the fence, so it ignores the fence.
    Lease,
}

pub(crate) async fn connect(
    environment: &Environment,
    fence: Fence,
    metrics: &Arc<Mutex<SystemMetrics>>,
) -> Result<Clients, String> {
    let mut config = environment.kube_config().await?;
    config.connect_timeout = Some(LIMITS.read / 2);
    let policy = |purpose| OperatorPolicy { purpose, metrics: metrics.clone() };
    let purpose = Purpose::General { permits: Semaphore::new(MAX_IN_FLIGHT), fence };
    let general = Api::new(config, policy(purpose))?;
    Ok(Clients { lease: general.with_policy(policy(Purpose::Lease)), general })
}

impl Policy for OperatorPolicy {
    fn user_agent(&self) -> &'static str {
        concat!("drey/", env!("CARGO_PKG_VERSION"))
    }

    fn limits(&self) -> Limits {
        match self.purpose {
            Purpose::General { .. } => LIMITS,
            // A renewal that takes longer would come too late to keep the Lease.
            Purpose::Lease => Limits { write: LIMITS.read, ..LIMITS },
        }
    }

    fn describe(&self, failure: Failure) -> String {
        match failure {
            Failure::TimedOut(deadline) => format!("timed out after {} s", deadline.as_secs()),
            Failure::Transport(cause) => cause,
        }
    }

    fn permits(&self) -> Option<&Semaphore> {
        match &self.purpose {
            Purpose::General { permits, .. } => Some(permits),
            Purpose::Lease => None,
        }
    }

    fn may_write(&self) -> bool {
        match &self.purpose {
            Purpose::General { fence, .. } => fence.is_open(),
            Purpose::Lease => true,
        }
    }

    fn request_ended(&self, method: &Method, status: Option<StatusCode>, took: Duration) {
        lock(&self.metrics).request_ended(method, status.map_or(Reply::Missing, Reply::Status), took, crate::now());
    }
}
