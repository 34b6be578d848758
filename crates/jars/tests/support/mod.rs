//! Every host that these tests name is a server that they start on loopback. Every store gets
//! credentials, so that nothing has cause to ask a cloud's metadata service.

use drey_api::config::{Config, StringMap};
use drey_api::options;
use drey_jars::{Chunks, Given};
use futures_util::TryStreamExt;

/// What an administrator has set up. All schemes are allowed.
#[derive(Clone)]
pub(crate) struct Operator {
    options: Config,
    environment: StringMap,
    network: drey_jars::Network,
    pub(crate) headers: StringMap,
}

impl Operator {
    pub(crate) fn new() -> Self {
        let schemes = "http;file;s3;s3a;gs;abfss;wasbs;oss;hdfs;webhdfs";
        let options = Config::from_iter([(options::ARTIFACT_SCHEMES.key(), schemes)]);
        let network = drey_tls::web_client_config(&[]).into();
        Self { options, environment: StringMap::new(), network, headers: StringMap::new() }
    }

    pub(crate) fn option(mut self, key: &str, value: &str) -> Self {
        self.options.set(key, value);
        self
    }

    pub(crate) fn variable(mut self, name: &str, value: &str) -> Self {
        self.environment.insert(name.into(), value.into());
        self
    }

    pub(crate) async fn open(&self, uri: &str) -> Result<Chunks, String> {
        let given = Given { options: &self.options, environment: &self.environment, network: &self.network };
        drey_jars::fetch(uri, &self.headers, given).await.map_err(|error| error.to_string())
    }

    pub(crate) async fn text(&self, uri: &str) -> Result<String, String> {
        let chunks: Vec<_> = self.open(uri).await?.try_collect().await.map_err(|error| error.to_string())?;
        Ok(String::from_utf8(chunks.concat()).unwrap())
    }

    /// Gives the whole error.
    pub(crate) async fn refuses(&self, uri: &str, words: &str) -> String {
        let error = self.text(uri).await.expect_err(uri);
        assert!(error.contains(words), "{uri}: {error}");
        error
    }
}
