//! What every source of jars is given, and what it returns.

use bytes::Bytes;
use drey_api::Problem;
use drey_api::config::{Config, StringMap};
use futures_util::stream::BoxStream;
use reqwest::{Client, ClientBuilder, Proxy};
use rustls::ClientConfig;

pub type Chunks = BoxStream<'static, Result<Bytes, FetchError>>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum FetchError {
    #[error("{0}")]
    NotAllowed(Problem),
    #[error("the jar is larger than the limit of {limit} bytes; have the administrator raise `{option}`")]
    TooLarge { limit: u64, option: &'static str },
    #[error("the jar could not be fetched: {0}")]
    Failed(String),
}

impl FetchError {
    pub(crate) fn of(error: &dyn std::error::Error) -> Self {
        Self::Failed(drey_api::describe(error))
    }

    pub(crate) fn bad_uri(cause: &str, fix: &str) -> Self {
        Self::NotAllowed(drey_flink::artifact::problem(cause, fix))
    }
}

/// A jar whose transfer has begun.
pub(crate) struct Download {
    pub(crate) announced_size: Option<u64>,
    pub(crate) chunks: Chunks,
}

/// What the administrator has given the operator.
#[derive(Clone, Copy)]
pub struct Given<'a> {
    pub options: &'a Config,
    /// A store's credentials are here, or in the options.
    pub environment: &'a StringMap,
    pub network: &'a Network,
}

/// How the operator reaches servers other than Flink and the API server.
#[derive(Clone, Debug)]
pub struct Network {
    pub tls: ClientConfig,
    /// If there are none, `HTTPS_PROXY` and the like apply.
    pub proxies: Vec<Proxy>,
}

impl From<ClientConfig> for Network {
    fn from(tls: ClientConfig) -> Self {
        Self { tls, proxies: Vec::new() }
    }
}

impl Network {
    pub fn client(&self, builder: ClientBuilder) -> reqwest::Result<Client> {
        let builder = builder.tls_backend_preconfigured(self.tls.clone());
        self.proxies.iter().cloned().fold(builder, ClientBuilder::proxy).build()
    }
}
