//! CloudEvents over HTTP, in place of the Java operator's listener plugins.

use std::time::Duration;

use drey_api::API_VERSION;
use drey_core::AnyResource;
use drey_jars::Network;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};
use tokio::sync::{Mutex, mpsc};
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::describe;

const CAPACITY: usize = 1024;
const DEADLINE: Duration = Duration::from_secs(5);

pub(crate) struct Sink {
    url: Url,
    http: reqwest::Client,
    sender: mpsc::Sender<String>,
    receiver: Mutex<mpsc::Receiver<String>>,
}

impl Sink {
    pub(crate) fn new(url: &str, network: &Network) -> Result<Self, String> {
        let url = Url::parse(url)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()))
            .ok_or("it is not an http or https URL")?;
        let http = network.client(reqwest::Client::builder().timeout(DEADLINE)).map_err(|error| describe(&error))?;
        let (sender, receiver) = mpsc::channel(CAPACITY);
        Ok(Self { url, http, sender, receiver: Mutex::new(receiver) })
    }

    pub(super) fn offer(&self, what: &str, resource: &AnyResource, data: &Value) {
        let metadata = resource.metadata();
        let event = json!({
            "specversion": "1.0",
            "id": format!("{:032x}", fastrand::u128(..)),
            "source": format!("/apis/{API_VERSION}/namespaces/{}/{}", metadata.namespace, resource.kind().plural()),
            "subject": metadata.name,
            "type": format!("org.apache.flink.drey.{what}"),
            "time": crate::now(),
            "datacontenttype": "application/json",
            "data": data,
        });
        if self.sender.try_send(event.to_string()).is_err() {
            tracing::debug!("The event sink is behind, so a CloudEvent is dropped");
        }
    }

    /// Delivers each event at most once, until `stop` and the queue is empty.
    pub(crate) async fn deliver(&self, stop: CancellationToken) {
        let mut receiver = self.receiver.lock().await;
        let mut is_failing = false;
        loop {
            let body = tokio::select! {
                biased;
                Some(body) = receiver.recv() => body,
                () = stop.cancelled() => return,
            };
            let request =
                self.http.post(self.url.clone()).header(CONTENT_TYPE, "application/cloudevents+json").body(body);
            let outcome = request.send().await.and_then(reqwest::Response::error_for_status);
            if let (Err(error), false) = (outcome.as_ref(), is_failing) {
                // The URL may hold a credential.
                let cause = error.status().map_or_else(|| "no answer".into(), |status| status.to_string());
                tracing::warn!("Could not deliver a CloudEvent to the event sink: {cause}");
            }
            is_failing = outcome.is_err();
        }
    }
}
