//! Jars in object stores. `object_store` signs the requests and gets the tokens, and [`wire`] sends them.
//!
//! Left alone, that library asks the node's metadata service whenever it finds no credentials. So each
//! store settles on its [`Access`] first.

mod azure;
mod google;
mod s3;
mod wire;

use std::str::FromStr;
use std::time::Duration;

use drey_api::options;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, RetryConfig};
use url::Url;
use wire::{Failure, Wire};

use crate::download::{Download, FetchError, Given};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Access {
    Signed,
    Anonymous,
}

struct Store {
    objects: Box<dyn ObjectStore>,
    access: Access,
    wire: Wire,
}

pub(crate) async fn open(uri: &Url, given: Given<'_>) -> Result<Download, FetchError> {
    let path = Path::from_url_path(uri.path())
        .map_err(|_| FetchError::bad_uri("its path has an empty part or a control character", "correct the path"))?;
    let store = Store::of(uri, given)?;
    match store.read(&path).await {
        // S3 serves a bucket only in its own region, and says which that is.
        Err(Failure::Refused { region: Some(region), .. }) if uri.scheme().starts_with("s3") => {
            s3::amazon(uri, given, Some(&region))?.read(&path).await
        }
        outcome => outcome,
    }
    .map_err(|failure| store.explain(failure))
}

impl Store {
    /// Sends nothing yet.
    fn of(uri: &Url, given: Given) -> Result<Self, FetchError> {
        match uri.scheme() {
            "s3" | "s3a" | "s3p" => s3::amazon(uri, given, None),
            "oss" => s3::alibaba(uri, given),
            "gs" => google::store(uri, given),
            _ => azure::store(uri, given),
        }
    }

    async fn read(&self, path: &Path) -> Result<Download, Failure> {
        let object = self.objects.get_opts(path, GetOptions::default()).await;
        let object = object.map_err(|error| self.wire.failure().unwrap_or_else(|| Failure::Other(unusable(&error))))?;
        let announced_size = Some(object.meta.size);
        let chunks = object.into_stream().map_err(|_| FetchError::Failed("the store's reply broke off".into()));
        Ok(Download { announced_size, chunks: chunks.boxed() })
    }

    fn explain(&self, failure: Failure) -> FetchError {
        match failure {
            Failure::Other(error) => error,
            Failure::Refused { host, status, .. } => {
                let hint = if self.access == Access::Anonymous && status.is_client_error() {
                    let key = options::INSTANCE_CREDENTIALS.key();
                    format!(
                        "; the operator has no credentials for it, so have the administrator give it some, or set `{key}`"
                    )
                } else {
                    String::new()
                };
                FetchError::Failed(format!("{host} answered {status}{hint}"))
            }
        }
    }
}

impl<'a> Given<'a> {
    fn access(self, has_credentials: bool) -> Access {
        if has_credentials || self.options.get(&options::INSTANCE_CREDENTIALS) {
            Access::Signed
        } else {
            Access::Anonymous
        }
    }

    fn option(self, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|key| self.options.raw(key)).filter(|value| !value.is_empty())
    }

    /// The variables with `prefix` that the library knows.
    fn variables<Key: FromStr>(self, prefix: &'a str) -> impl Iterator<Item = (Key, &'a String)> {
        let named = self.environment.iter().filter(move |(name, _)| name.starts_with(prefix));
        named.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
    }
}

/// The name of a bucket, a container or an account, which goes into a host name or a path as it is.
fn name<'a>(text: Option<&'a str>, example: &str) -> Result<&'a str, FetchError> {
    let is_plain = |text: &&str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    text.filter(is_plain).ok_or_else(|| malformed(example))
}

fn bucket(uri: &Url) -> Result<&str, FetchError> {
    name(Some(uri.authority()), &format!("{}://bucket/job.jar", uri.scheme()))
}

fn malformed(example: &str) -> FetchError {
    FetchError::bad_uri("it does not name a bucket or container of that store", &format!("write it as in `{example}`"))
}

/// The submission is tried again as a whole, and shows its error meanwhile.
fn retries() -> RetryConfig {
    RetryConfig { max_retries: 2, retry_timeout: Duration::from_mins(1), ..RetryConfig::default() }
}

/// The library's words are about the operator's own files and settings, so they are not for a tenant.
fn unusable(error: &object_store::Error) -> FetchError {
    tracing::warn!("An object store cannot be read: {error}");
    FetchError::Failed(
        "the operator's settings for that store, or its reply, are not usable; the operator's log says why".into(),
    )
}

/// These stores have no credentials, so they are only looked at. A read could reach a metadata service.
#[cfg(test)]
mod tests {
    use drey_api::config::{Config, StringMap};

    use super::*;

    const URIS: [&str; 3] = ["s3://jars/a.jar", "gs://jars/a.jar", "abfss://jars@acme.dfs.core.windows.net/a.jar"];

    fn store(uri: &str, may_ask_the_node: &str) -> Store {
        let options = Config::from_iter([(options::INSTANCE_CREDENTIALS.key(), may_ask_the_node)]);
        let (environment, network) = (StringMap::new(), drey_tls::web_client_config(&[]).into());
        Store::of(&uri.parse().unwrap(), Given { options: &options, environment: &environment, network: &network })
            .unwrap()
    }

    #[test]
    fn requests_are_signed_with_the_nodes_credentials_only_if_the_administrator_says_so() {
        for uri in URIS {
            let is_unsigned = |allowed| format!("{:?}", store(uri, allowed).objects).contains("skip_signature: true");
            assert_eq!((is_unsigned("false"), is_unsigned("true")), (true, false), "{uri}");
        }
    }

    #[test]
    fn the_refusal_of_an_anonymous_read_says_that_credentials_are_missing() {
        let refusal = Failure::Refused { host: "store".into(), status: http::StatusCode::FORBIDDEN, region: None };
        let error = store(URIS[0], "false").explain(refusal).to_string();
        assert!(error.contains("store answered 403 Forbidden; the operator has no credentials"), "{error}");
    }
}
