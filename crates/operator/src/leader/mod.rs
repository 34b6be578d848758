//! Leader election, on the Lease that the Java operator uses.

mod candidate;

use std::time::{Duration, Instant};

use candidate::{Candidate, LeaseSpec};
use drey_api::config::Config;
use drey_api::options;
use drey_client::{Api, ApiError, Location, decode};
use drey_flink::ObjectKind;
use http::Method;
use serde::Deserialize;
use serde_json::json;

use crate::fence::Fence;

#[derive(Deserialize)]
struct Lease {
    metadata: decode::Metadata,
    #[serde(default)]
    spec: LeaseSpec,
}

/// Takes, renews and releases the Lease. The fence stays open for at most the renew deadline after the
/// start of the last successful renewal, which is shorter than the Lease's duration.
pub(crate) struct Elector {
    api: Api,
    fence: Fence,
    name: String,
    candidate: Candidate,
    renew_deadline: Duration,
    retry_period: Duration,
    held_until: Option<Instant>,
}

impl Elector {
    pub(crate) fn new(api: Api, fence: Fence, options: &Config, identity: Option<String>) -> Option<Self> {
        let identity = identity.unwrap_or_else(|| format!("{:032x}", fastrand::u128(..)));
        let bounded = |option| options.get::<drey_api::config::Pause>(option).0.min(Duration::from_hours(24));
        Some(Self {
            name: options.get(&options::LEASE_NAME).filter(|_| options.get(&options::LEADER_ELECTION))?,
            api,
            fence,
            candidate: Candidate::new(identity, bounded(&options::LEASE_DURATION)),
            renew_deadline: bounded(&options::RENEW_DEADLINE),
            retry_period: bounded(&options::LEASE_RETRY_PERIOD),
            held_until: None,
        })
    }

    fn location(&self) -> Location {
        Location::object(ObjectKind::Lease, self.api.own_namespace(), &self.name)
    }

    async fn read(&self) -> Result<Option<Lease>, ApiError> {
        Ok(self.api.get_if_present(&self.location()).await?.map(|reply| serde_json::from_slice(&reply)).transpose()?)
    }

    /// Every write carries the version that was read.
    async fn write(&self, current: Option<&Lease>, spec: &LeaseSpec) -> Result<(), ApiError> {
        let (method, location, metadata) = match current {
            Some(lease) => {
                (Method::PATCH, self.location(), json!({"resourceVersion": lease.metadata.resource_version}))
            }
            None => (
                Method::POST,
                Location::collection(ObjectKind::Lease, Some(self.api.own_namespace())),
                json!({"name": self.name}),
            ),
        };
        self.api.send(method, &location, &json!({"metadata": metadata, "spec": spec})).await.map(drop)
    }

    /// One attempt to take or renew the Lease. `false` if another operator holds it.
    pub(crate) async fn attempt(&mut self) -> Result<bool, ApiError> {
        // The deadline counts from before the write, so that the fence closes before another candidate can take over.
        let started = Instant::now();
        let current = self.read().await?;
        let Some(spec) = self.candidate.claim(current.as_ref().map(|lease| &lease.spec), Instant::now(), crate::now())
        else {
            return Ok(false);
        };
        self.write(current.as_ref(), &spec).await?;
        self.held_until = Some(started + self.renew_deadline);
        self.fence.open_until(self.held_until);
        Ok(true)
    }

    pub(crate) async fn acquire(&mut self) {
        while self.held_until.is_none() {
            tokio::time::sleep(self.retry_period.mul_f64(0.5 + fastrand::f64() / 2.0)).await;
            if let Err(error) = self.attempt().await {
                tracing::debug!("Could not take the Lease {}: {error}", self.name);
            }
        }
        tracing::info!("This operator is the leader, with the Lease {}", self.name);
    }

    /// Renews the Lease, and returns why it could not.
    pub(crate) async fn hold(&mut self) -> String {
        let mut why = "the API server did not answer in time".to_owned();
        while let Some(until) = self.held_until {
            let pause = self.retry_period;
            let renewal = async {
                tokio::time::sleep(pause).await;
                self.attempt().await
            };
            match tokio::time::timeout_at(until.into(), renewal).await {
                Ok(Ok(true)) => {}
                Ok(Ok(false)) => (why, self.held_until) = ("another operator holds it".into(), None),
                Ok(Err(error)) => why = error.to_string(),
                Err(_) => self.held_until = None,
            }
        }
        self.fence.open_until(None);
        why
    }

    /// Lets a successor start at once, and not only when the Lease has expired.
    pub(crate) async fn release(&mut self) -> Result<(), ApiError> {
        self.fence.open_until(None);
        if self.held_until.take().is_none() {
            return Ok(());
        }
        let current = self.read().await?;
        match current.as_ref().and_then(|lease| self.candidate.release(&lease.spec)) {
            Some(spec) => self.write(current.as_ref(), &spec).await,
            None => Ok(()),
        }
    }
}
