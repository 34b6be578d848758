//! Refuses what comes from another site, and tells the browser what a page may do.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::{HeaderMap, HeaderValue, Method, StatusCode, header};
use url::{Position, Url};

use crate::site::{Access, Site};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'self'; frame-ancestors 'none'";
/// With `no-referrer`, a browser would send no origin with a form.
const HEADERS: [(&str, &str); 6] = [
    ("content-security-policy", POLICY),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub(crate) async fn guard(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    // A proxy may rewrite the host. A page of another host gains nothing there, since it has no token.
    let checks_host = matches!(site.access, Access::Own(_));
    let mut response = if checks_host && !has_host(request.headers(), &site.root) {
        (StatusCode::FORBIDDEN, "This page is served only under the address that `drey ui` has printed.\n")
            .into_response()
    } else if !has_origin(request.method(), request.headers(), &site.root) {
        (StatusCode::FORBIDDEN, "The request has not come from this page's own origin.\n").into_response()
    } else {
        next.run(request).await
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

fn has_host(headers: &HeaderMap, root: &Url) -> bool {
    headers.get(header::HOST).is_some_and(|host| *host == root[Position::BeforeHost..Position::AfterPort])
}

/// A browser names no origin when it follows a link, and always names one when it sends a form.
fn has_origin(method: &Method, headers: &HeaderMap, root: &Url) -> bool {
    headers.get(header::ORIGIN).map_or(method.is_safe(), |origin| *origin == root.origin().ascii_serialization())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pages_own_origin_may_send_a_form() {
        let root = Url::parse("http://127.0.0.1:7000/token/").unwrap();
        let passes = |method, origin: Option<&str>| {
            let headers = origin.map(|it| (header::ORIGIN, it.parse().unwrap())).into_iter().collect();
            has_origin(&method, &headers, &root)
        };
        assert!(passes(Method::POST, Some("http://127.0.0.1:7000")) && passes(Method::GET, None));
        for origin in [None, Some("null"), Some("http://127.0.0.1:7001"), Some("http://localhost:7000")] {
            assert!(!passes(Method::POST, origin), "{origin:?}");
        }
        assert!(!passes(Method::GET, Some("http://127.0.0.1:7001")));
    }
}
