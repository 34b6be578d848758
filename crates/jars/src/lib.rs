//! Streams a session job's jar from wherever it is kept. Nothing is stored, and memory stays flat.
//!
//! The URI and the headers are a tenant's, and the options are the administrator's. Errors never
//! repeat a URI, which may hold a signature or a password.

mod download;
mod file;
mod hdfs;
mod store;
mod transport;
mod web;

use std::ffi::OsString;
use std::time::Duration;

use bytes::Bytes;
use download::Download;
pub use download::{Chunks, FetchError, Given, Network};
use drey_api::config::{Config, StringMap};
use drey_api::options;
use futures_util::{StreamExt, stream};

/// The process's environment variables, for [`Given`].
pub fn environment() -> StringMap {
    let text = |(name, value): (OsString, OsString)| Some((name.into_string().ok()?, value.into_string().ok()?));
    std::env::vars_os().filter_map(text).filter(|(_, value)| !value.is_empty()).collect()
}

/// `headers` are for HTTP alone. The caller sets the deadline, by dropping the future or the stream.
pub async fn fetch(uri: &str, headers: &StringMap, given: Given<'_>) -> Result<Chunks, FetchError> {
    let url = drey_flink::artifact::locate(uri, given.options).map_err(FetchError::NotAllowed)?;
    let download = match url.scheme() {
        "http" | "https" => web::open(url, uri, headers, given).await?,
        "file" => file::open(&url).await?,
        "hdfs" | "webhdfs" | "swebhdfs" => hdfs::open(&url, given).await?,
        _ => store::open(&url, given).await?,
    };
    limited(download, size_limit(uri, given.options))
}

fn is_http(uri: &str) -> bool {
    url::Url::parse(uri).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
}

/// With the option that sets it.
fn size_limit(uri: &str, config: &Config) -> (u64, &'static str) {
    let general = (config.get(&options::MAX_ARTIFACT_SIZE).0, options::MAX_ARTIFACT_SIZE.key());
    let over_http = config.get(&options::MAX_HTTP_ARTIFACT_SIZE).filter(|_| is_http(uri));
    match over_http.map(|size| (size.0, options::MAX_HTTP_ARTIFACT_SIZE.key())) {
        Some(over_http) if config.has(&options::MAX_ARTIFACT_SIZE) => over_http.min(general),
        over_http => over_http.unwrap_or(general),
    }
}

/// How long the transfer of a jar may take, and which option says so.
pub fn time_limit(uri: Option<&str>, config: &Config) -> (Duration, String) {
    match config.get(&options::ARTIFACT_TOTAL_TIMEOUT).filter(|_| uri.is_some_and(is_http)) {
        Some(limit) => (limit.0, format!("`{}`", options::ARTIFACT_TOTAL_TIMEOUT.key())),
        None => {
            (config.get(&options::SUBMISSION_TIMEOUT).0 / 2, format!("half of `{}`", options::SUBMISSION_TIMEOUT.key()))
        }
    }
}

fn limited(
    Download { announced_size, chunks }: Download,
    (limit, option): (u64, &'static str),
) -> Result<Chunks, FetchError> {
    if announced_size.is_some_and(|size| size > limit) {
        return Err(FetchError::TooLarge { limit, option });
    }
    let mut size = 0;
    let counted = chunks.map(move |chunk| {
        size += chunk.as_ref().map_or(0, |chunk| chunk.len() as u64);
        if size > limit { Err(FetchError::TooLarge { limit, option }) } else { chunk }
    });
    Ok(counted.boxed())
}

/// A jar with only an empty manifest, for an entry class that is on the cluster's class path.
pub fn empty() -> Chunks {
    const ZIP: &[u8] = b"PK\x03\x04\x0a\0\0\0\0\0\0\0\x21\0\0\0\0\0\0\0\0\0\0\0\0\0\x14\0\0\0META-INF/MANIFEST.MF\
        PK\x01\x02\x0a\0\x0a\0\0\0\0\0\0\0\x21\0\0\0\0\0\0\0\0\0\0\0\0\0\x14\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0META-INF/MANIFEST.MF\
        PK\x05\x06\0\0\0\0\x01\0\x01\0\x42\0\0\0\x32\0\0\0\0\0";
    stream::iter([Ok(Bytes::from_static(ZIP))]).boxed()
}
