//! One HTTP request, which connects only to addresses that have passed the restricted-host rule.

use std::net::SocketAddr;
use std::time::Duration;

use drey_api::config::Config;
use drey_flink::artifact;
use futures_util::{StreamExt, TryStreamExt};
use reqwest::{Client, ClientBuilder, Response, header, redirect};
use url::{Host, Url};

use crate::download::{Download, FetchError, Network};

/// Leaves time to try the next NameNode, and to say why nothing came.
const CONNECT_DEADLINE: Duration = Duration::from_secs(15);

/// The addresses that a request may go to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    /// The administrator named the host, or has turned the rule off.
    Anywhere,
    Public,
}

impl Reach {
    /// For a URI that a resource names, or that such a URI redirects to.
    pub(crate) fn of_tenant(uri: &str, options: &Config) -> Self {
        if artifact::needs_public_host(uri, options) { Self::Public } else { Self::Anywhere }
    }
}

/// A client for `url` alone. It follows no redirect, and does not look the name up a second time.
pub(crate) async fn client_for(url: &Url, reach: Reach, network: &Network) -> Result<Client, FetchError> {
    client_from(Client::builder().connect_timeout(CONNECT_DEADLINE), url, reach, network).await
}

/// The same, with the timeouts of `builder`.
pub(crate) async fn client_from(
    builder: ClientBuilder,
    url: &Url,
    reach: Reach,
    network: &Network,
) -> Result<Client, FetchError> {
    let mut builder = builder.redirect(redirect::Policy::none());
    if reach == Reach::Public {
        let addresses: Vec<SocketAddr> = match url.host() {
            Some(Host::Domain(name)) => {
                let found = tokio::net::lookup_host((name, 0)).await.map_err(|error| FetchError::of(&error))?;
                let found: Vec<_> = found.collect();
                builder = builder.resolve_to_addrs(name, &found);
                found
            }
            _ => url.socket_addrs(|| None).map_err(|error| FetchError::of(&error))?,
        };
        if addresses.iter().any(|address| artifact::is_restricted(address.ip())) {
            return Err(FetchError::NotAllowed(artifact::restricted_host()));
        }
    }
    network.client(builder).map_err(failed)
}

/// Where `response` redirects to, if it does.
pub(crate) fn redirection(response: &Response) -> Result<Option<Url>, FetchError> {
    let location = response.headers().get(header::LOCATION).filter(|_| response.status().is_redirection());
    let Some(location) = location else { return Ok(None) };
    let target = location.to_str().ok().and_then(|location| response.url().join(location).ok());
    let target = target.filter(|target| ["http", "https"].contains(&target.scheme()));
    target.map(Some).ok_or_else(|| FetchError::Failed("it redirects to something that is not HTTP".into()))
}

/// Says that it is not the URI's own host that is refused.
pub(crate) fn after_redirect(error: FetchError) -> FetchError {
    let FetchError::NotAllowed(mut problem) = error else { return error };
    problem.cause = format!("it redirects, and there {}", problem.cause);
    FetchError::NotAllowed(problem)
}

/// `explain` words a failure in the body.
pub(crate) fn download(response: Response, explain: fn(reqwest::Error) -> FetchError) -> Result<Download, FetchError> {
    if !response.status().is_success() {
        return Err(FetchError::Failed(format!("the server answered {}", response.status())));
    }
    Ok(Download { announced_size: response.content_length(), chunks: response.bytes_stream().map_err(explain).boxed() })
}

pub(crate) fn failed(error: reqwest::Error) -> FetchError {
    FetchError::of(&error.without_url())
}
