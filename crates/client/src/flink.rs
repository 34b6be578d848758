//! The addresses of Flink's REST API.

use drey_flink::names;
use drey_flink::rest::Endpoint;
use url::{Position, Url};

use crate::location::Location;

/// The address inside the Kubernetes cluster. A user's `rest.url-prefix` cannot change its host or its query.
pub fn url(endpoint: &Endpoint, path: &str) -> Result<Url, String> {
    let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
    page_url(endpoint, &format!("v1{path}"), query)
}

/// The same for any path below the root of Flink's web server. `path` is not encoded, and cannot leave that root.
pub fn page_url(endpoint: &Endpoint, path: &str, query: Option<&str>) -> Result<Url, String> {
    let scheme = if endpoint.tls.is_some() { "https" } else { "http" };
    let mut url =
        Url::parse(&format!("{scheme}://{}:{}", endpoint.host(), endpoint.port)).map_err(|error| error.to_string())?;
    if let Ok(mut segments) = url.path_segments_mut() {
        segments.extend(&endpoint.prefix).extend(path.split('/'));
    }
    url.set_query(query);
    Ok(url)
}

/// The same address by way of the API server's Service proxy. `url` comes from [`url()`].
pub fn proxy_location(endpoint: &Endpoint, url: &Url) -> Location {
    let service = format!("{}:{}:{}", url.scheme(), names::rest_service(&endpoint.cluster), endpoint.port);
    Location::service_proxy(&endpoint.namespace, &service, &url[Position::BeforePath..])
}

#[cfg(test)]
mod tests {
    use drey_api::config::Config;

    use super::*;

    #[test]
    fn a_users_prefix_stays_in_the_path() {
        let config = Config::from_iter([("rest.url-prefix", "/a?b#c/../@evil"), ("rest.port", "9")]);
        let url = url(&Endpoint::new("team", "job", &config), "/jobs?mode=cancel").unwrap();
        assert_eq!(url.as_str(), "http://job-rest.team:9/a%3Fb%23c/@evil/v1/jobs?mode=cancel");
    }

    #[test]
    fn a_pages_path_stays_below_the_proxy() {
        let endpoint = Endpoint::new("team", "job", &Config::default());
        let uri = |path| proxy_location(&endpoint, &page_url(&endpoint, path, None).unwrap()).uri();
        let proxy = "/api/v1/namespaces/team/services/http%3Ajob-rest%3A8081/proxy/";
        assert_eq!(uri(""), proxy);
        assert_eq!(uri("../../%2e%2e/a\\b?c"), format!("{proxy}%252e%252e/a%5Cb%3Fc"));
    }
}
