//! A self-signed certificate, which the replicas share through a Secret.
//!
//! There is no leader. Every replica runs the same sync, and each write is conditional on the
//! version that was read, so when two replicas race, one wins and the other adopts its result.

mod chain;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chain::Chain;
use drey_api::Time;
use drey_tls::MemoryKey;
use kube::api::{Api, ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams};
use serde_json::json;

use crate::cluster::{self, Cluster};
use crate::environment::OwnCertificate;

const SECRET_KEY: &str = "certificates.json";
const FIELD_MANAGER: &str = "drey-webhook";
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const RETRY_PAUSE: Duration = Duration::from_millis(500);
const SYNC_DEADLINE: Duration = Duration::from_secs(8);
/// Helm creates the webhook configurations after the Deployment.
const START_DEADLINE: Duration = Duration::from_secs(30);

#[derive(Debug, thiserror::Error)]
enum SyncError {
    /// Another writer updated the object first, or the object does not exist yet.
    #[error("{0}")]
    Transient(String),
    #[error("{0}")]
    Persistent(String),
}

impl From<kube::Error> for SyncError {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Transient(cluster::explain(&error)),
            _ => Self::Persistent(cluster::explain(&error)),
        }
    }
}

fn persistent(error: &dyn std::error::Error) -> SyncError {
    SyncError::Persistent(drey_api::describe(error))
}

pub(crate) struct Rotator {
    own: OwnCertificate,
    secrets: Api<DynamicObject>,
    configurations: Vec<(Api<DynamicObject>, String)>,
    /// The certificates that the last successful sync published.
    published: Chain,
    key: Arc<MemoryKey>,
}

impl Rotator {
    /// Returns once there is a key, and the API server has been told to trust it.
    pub(crate) async fn start(own: OwnCertificate, Cluster(client): &Cluster) -> Result<Self, String> {
        let resource = |group, kind| ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
        let configuration = |(kind, name): (_, &Option<String>)| {
            Some((Api::all_with(client.clone(), &resource("admissionregistration.k8s.io", kind)), name.clone()?))
        };
        let named =
            [("ValidatingWebhookConfiguration", &own.validating), ("MutatingWebhookConfiguration", &own.mutating)];
        let mut rotator = Self {
            secrets: Api::namespaced_with(client.clone(), &own.namespace, &resource("", "Secret")),
            configurations: named.into_iter().filter_map(configuration).collect(),
            own,
            published: Chain::default(),
            key: Arc::default(),
        };
        let began = Instant::now();
        loop {
            match rotator.sync_with_deadline().await {
                Ok(()) => return Ok(rotator),
                Err(SyncError::Transient(_)) if began.elapsed() < START_DEADLINE => {
                    tokio::time::sleep(RETRY_PAUSE).await
                }
                Err(error) => return Err(error.to_string()),
            }
        }
    }

    pub(crate) fn key(&self) -> Arc<MemoryKey> {
        self.key.clone()
    }

    /// After a failed sync the current key stays in use. Half of its lifetime remains when renewal is due.
    pub(crate) async fn run(mut self) -> Infallible {
        loop {
            tokio::time::sleep(LONGEST_PAUSE.min(self.own.lifetime / 20)).await;
            match self.sync_with_deadline().await {
                Ok(()) => {}
                Err(SyncError::Transient(cause)) => {
                    tracing::info!("The webhook will retry the sync of its certificate: {cause}")
                }
                Err(SyncError::Persistent(cause)) => {
                    tracing::warn!("The webhook cannot renew or publish its certificate: {cause}")
                }
            }
        }
    }

    async fn sync_with_deadline(&mut self) -> Result<(), SyncError> {
        let late = |_| SyncError::Persistent("the API server does not answer".into());
        tokio::time::timeout(SYNC_DEADLINE, self.sync()).await.map_err(late)?
    }

    async fn sync(&mut self) -> Result<(), SyncError> {
        // The configurations are read before the Secret, so that a bundle from an older Secret cannot replace a newer one.
        let mut read = Vec::new();
        for (api, name) in &self.configurations {
            read.push((api, name, api.get(name).await?));
        }
        let chain = self.stored_chain().await?;
        let bundle = STANDARD.encode(chain.bundle());
        for (api, name, configuration) in read {
            let hooks = configuration.data["webhooks"].as_array().into_iter().flatten();
            let stale: Vec<_> = hooks
                .filter(|hook| hook["clientConfig"]["caBundle"] != bundle)
                .map(|hook| json!({"name": hook["name"], "clientConfig": {"caBundle": bundle}}))
                .collect();
            if !stale.is_empty() {
                let patch = json!({"metadata": {"resourceVersion": configuration.metadata.resource_version}, "webhooks": stale});
                api.patch(name, &PatchParams::apply(FIELD_MANAGER), &Patch::Strategic(patch)).await?;
            }
        }
        if let Some(serving) = chain.serving(&self.published) {
            self.key
                .set_pem(serving.certificate.as_bytes(), serving.key.as_bytes())
                .map_err(|error| persistent(&error))?;
        }
        self.published = chain;
        Ok(())
    }

    /// The Secret's certificates, renewed if that is due. A Secret that was deleted or emptied is
    /// refilled with the certificates that the webhook serves.
    async fn stored_chain(&self) -> Result<Chain, SyncError> {
        let (name, params) = (&self.own.secret, PatchParams::apply(FIELD_MANAGER));
        let secret = if let Some(secret) = self.secrets.get_opt(name).await? {
            secret
        } else {
            // RBAC can restrict a server-side apply to one name, and cannot restrict a POST.
            let empty = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}});
            self.secrets.patch(name, &params, &Patch::Apply(empty)).await?
        };
        let stored =
            secret.data["data"][SECRET_KEY].as_str().and_then(|text| Chain::parse(&STANDARD.decode(text).ok()?));
        let now = Time::from_millis(jiff::Timestamp::now().as_millisecond());
        let known = stored.as_ref().unwrap_or(&self.published).clone();
        let chain = known.renewed(&self.own.host(), now, self.own.lifetime).map_err(|error| persistent(&error))?;
        if stored.as_ref() != Some(&chain) {
            let text = STANDARD.encode(serde_json::to_vec(&chain).map_err(|error| persistent(&error))?);
            let patch =
                json!({"metadata": {"resourceVersion": secret.metadata.resource_version}, "data": {SECRET_KEY: text}});
            self.secrets.patch(name, &params, &Patch::Merge(patch)).await?;
            tracing::info!("Stored the webhook's certificates in the Secret {name}");
        }
        Ok(chain)
    }
}
