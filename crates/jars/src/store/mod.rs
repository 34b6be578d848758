//! Jars in object stores. `object_store` signs the requests and gets the tokens, and [`wire`] sends them.
//!
//! Left alone, that library asks the node's metadata service whenever it finds no credentials. So each
//! store settles on its [`common::Access`] first.

mod azure;
mod common;
mod google;
mod s3;
mod wire;

use common::Store;
use object_store::path::Path;
use url::Url;
use wire::Failure;

use crate::download::{Download, FetchError, Given};

pub(crate) async fn open(uri: &Url, given: Given<'_>) -> Result<Download, FetchError> {
    let path = Path::from_url_path(uri.path())
        .map_err(|_| FetchError::bad_uri("its path has an empty part or a control character", "correct the path"))?;
    let store = store_for(uri, given)?;
    match store.read(&path).await {
        // S3 serves a bucket only in its own region, and says which that is.
        Err(Failure::Refused { region: Some(region), .. }) if uri.scheme().starts_with("s3") => {
            s3::amazon(uri, given, Some(&region))?.read(&path).await
        }
        outcome => outcome,
    }
    .map_err(|failure| store.explain(failure))
}

/// Sends nothing yet.
fn store_for(uri: &Url, given: Given) -> Result<Store, FetchError> {
    match uri.scheme() {
        "s3" | "s3a" | "s3p" => s3::amazon(uri, given, None),
        "oss" => s3::alibaba(uri, given),
        "gs" => google::store(uri, given),
        _ => azure::store(uri, given),
    }
}

/// These stores have no credentials, so they are only inspected. A read could reach a metadata service.
#[cfg(test)]
mod tests {
    use drey_api::config::{Config, StringMap};
    use drey_api::options;

    use super::*;

    const URIS: [&str; 3] = ["s3://jars/a.jar", "gs://jars/a.jar", "abfss://jars@acme.dfs.core.windows.net/a.jar"];

    fn store(uri: &str, may_ask_the_node: &str) -> Store {
        let options = Config::from_iter([(options::INSTANCE_CREDENTIALS.key(), may_ask_the_node)]);
        let (environment, network) = (StringMap::new(), drey_tls::web_client_config(&[]).into());
        store_for(&uri.parse().unwrap(), Given { options: &options, environment: &environment, network: &network })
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
