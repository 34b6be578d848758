//! What the object stores have in common: reading an object, credentials, and the rules for names.

use std::str::FromStr;
use std::time::Duration;

use drey_api::options;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path;
use object_store::{GetOptions, ObjectStore, RetryConfig};
use url::Url;

use super::wire::{Failure, Wire};
use crate::download::{Download, FetchError, Given};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Access {
    Signed,
    Anonymous,
}

pub(super) struct Store {
    pub(super) objects: Box<dyn ObjectStore>,
    pub(super) access: Access,
    pub(super) wire: Wire,
}

impl Store {
    pub(super) async fn read(&self, path: &Path) -> Result<Download, Failure> {
        let object = self.objects.get_opts(path, GetOptions::default()).await;
        let object = object.map_err(|error| self.wire.failure().unwrap_or_else(|| Failure::Other(unusable(&error))))?;
        let announced_size = Some(object.meta.size);
        let chunks = object.into_stream().map_err(|_| FetchError::Failed("the store's reply broke off".into()));
        Ok(Download { announced_size, chunks: chunks.boxed() })
    }

    pub(super) fn explain(&self, failure: Failure) -> FetchError {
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
    pub(super) fn access(self, has_credentials: bool) -> Access {
        if has_credentials || self.options.get(&options::INSTANCE_CREDENTIALS) {
            Access::Signed
        } else {
            Access::Anonymous
        }
    }

    pub(super) fn option(self, keys: &[&str]) -> Option<&'a str> {
        keys.iter().find_map(|key| self.options.raw(key)).filter(|value| !value.is_empty())
    }

    /// The variables with `prefix` that the library knows.
    pub(super) fn variables<Key: FromStr>(self, prefix: &'a str) -> impl Iterator<Item = (Key, &'a String)> {
        let named = self.environment.iter().filter(move |(name, _)| name.starts_with(prefix));
        named.filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)))
    }
}

/// The name of a bucket, a container or an account, which goes into a host name or a path as it is.
pub(super) fn name<'a>(text: Option<&'a str>, example: &str) -> Result<&'a str, FetchError> {
    let is_plain = |text: &&str| {
        text.starts_with(|first: char| first.is_ascii_alphanumeric())
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c))
    };
    text.filter(is_plain).ok_or_else(|| malformed(example))
}

pub(super) fn bucket(uri: &Url) -> Result<&str, FetchError> {
    name(Some(uri.authority()), &format!("{}://bucket/job.jar", uri.scheme()))
}

pub(super) fn malformed(example: &str) -> FetchError {
    FetchError::bad_uri("it does not name a bucket or container of that store", &format!("write it as in `{example}`"))
}

/// The submission is tried again as a whole, and shows its error meanwhile.
pub(super) fn retries() -> RetryConfig {
    RetryConfig { max_retries: 2, retry_timeout: Duration::from_mins(1), ..RetryConfig::default() }
}

/// The library's words are about the operator's own files and settings, so they are not for a tenant.
pub(super) fn unusable(error: &object_store::Error) -> FetchError {
    tracing::warn!("An object store cannot be read: {error}");
    FetchError::Failed(
        "the operator's settings for that store, or its reply, are not usable; the operator's log says why".into(),
    )
}
