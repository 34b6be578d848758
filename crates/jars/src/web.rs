//! Jars over HTTP. Each hop is checked on its own.

use drey_api::config::StringMap;
use drey_api::options::ARTIFACT_SOCKET_TIMEOUT;
use drey_flink::artifact;
use reqwest::{Client, Response};
use url::Url;

use crate::download::{Download, FetchError, Given};
use crate::transport::{self, Reach};

const MAX_REDIRECTS: usize = 10;

/// `written` is `url` as the resource gives it.
pub(crate) async fn open(
    url: Url,
    written: &str,
    headers: &StringMap,
    given: Given<'_>,
) -> Result<Download, FetchError> {
    follow(client_for(&url, written, given).await?, url, headers, given).await
}

async fn client_for(url: &Url, written: &str, given: Given<'_>) -> Result<Client, FetchError> {
    let (mut builder, timeout) = (Client::builder(), given.options.get(&ARTIFACT_SOCKET_TIMEOUT));
    if !timeout.is_zero() {
        builder = builder.connect_timeout(timeout).read_timeout(timeout);
    }
    transport::client_from(builder, url, Reach::of_tenant(written, given.options), given.network).await
}

fn failed(error: reqwest::Error) -> FetchError {
    if error.is_timeout() {
        FetchError::Failed(format!("the server was silent for longer than `{}`", ARTIFACT_SOCKET_TIMEOUT.key()))
    } else {
        transport::failed(error)
    }
}

async fn follow(
    mut client: Client,
    mut url: Url,
    headers: &StringMap,
    given: Given<'_>,
) -> Result<Download, FetchError> {
    let (origin, no_headers) = (url.origin(), StringMap::new());
    for _ in 0..=MAX_REDIRECTS {
        let response = get(&client, &url, if url.origin() == origin { headers } else { &no_headers }).await?;
        let Some(target) = transport::redirection(&response)? else { return transport::download(response, failed) };
        let next = async {
            let url = artifact::locate(target.as_str(), given.options).map_err(FetchError::NotAllowed)?;
            Ok((client_for(&url, url.as_str(), given).await?, url))
        };
        (client, url) = next.await.map_err(transport::after_redirect)?;
    }
    Err(FetchError::Failed(format!("there are more than {MAX_REDIRECTS} redirects")))
}

async fn get(client: &Client, url: &Url, headers: &StringMap) -> Result<Response, FetchError> {
    let request = headers.iter().fold(client.get(url.clone()), |request, (name, value)| request.header(name, value));
    request.send().await.map_err(failed)
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use axum::extract::Path;
    use axum::response::Redirect;
    use axum::routing::get;
    use drey_api::config::Config;
    use drey_api::options;

    use super::*;

    /// A test has no public host to start from, so its first hop is let through.
    #[tokio::test]
    async fn a_public_host_cannot_redirect_to_a_restricted_one() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let onward = async move |Path(host): Path<String>| Redirect::to(&format!("http://{host}:{port}/"));
        let routes = Router::new().route("/", get("private")).route("/{host}", get(onward));
        tokio::spawn(axum::serve(listener, routes).into_future());

        let options = Config::from_iter([(options::ARTIFACT_SCHEMES.key(), "http")]);
        let (nothing, network) = (StringMap::new(), drey_tls::web_client_config(&[]).into());
        let given = Given { options: &options, environment: &nothing, network: &network };
        for host in ["localhost", "127.0.0.1"] {
            let url = format!("http://127.0.0.1:{port}/{host}").parse().unwrap();
            let client = transport::client_for(&url, Reach::Anywhere, &network).await.unwrap();
            let error = follow(client, url, &nothing, given).await.err().unwrap().to_string();
            assert!(error.contains("it redirects, and there its host is a restricted address"), "{error}");
        }
    }
}
