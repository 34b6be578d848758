//! URLs of the Kubernetes API. Names and selectors are always escaped.

use drey_flink::ObjectKind;
use url::form_urlencoded::byte_serialize;

/// A path and a query. Every name and value is encoded, so a user's text cannot address another object.
#[derive(Clone, Debug)]
pub struct Location {
    path: String,
    query: String,
}

impl Location {
    /// `None` means every namespace.
    pub fn collection(kind: ObjectKind, namespace: Option<&str>) -> Self {
        let root = if kind.api_version() == "v1" { "api" } else { "apis" };
        let mut location = Self { path: format!("/{root}/{}", kind.api_version()), query: String::new() };
        if let Some(namespace) = namespace {
            location = location.join("namespaces").join(namespace);
        }
        location.join(kind.plural())
    }

    pub fn nodes() -> Self {
        Self { path: "/api/v1/nodes".into(), query: String::new() }
    }

    /// Where to ask what another account may do in a namespace.
    pub fn access_reviews(namespace: &str) -> Self {
        let group = Self { path: "/apis/authorization.k8s.io/v1/namespaces".into(), query: String::new() };
        group.join(namespace).join("localsubjectaccessreviews")
    }

    /// Discovery of Flink's kinds, which every account may read.
    pub fn flink_group() -> Self {
        Self { path: format!("/apis/{}", drey_api::API_VERSION), query: String::new() }
    }

    pub fn object(kind: ObjectKind, namespace: &str, name: &str) -> Self {
        Self::collection(kind, Some(namespace)).join(name)
    }

    /// The schemas of the kinds in one API version, such as `apps/v1`.
    pub fn open_api(api_version: &str) -> Self {
        Self { path: format!("/openapi/v3/apis/{api_version}"), query: String::new() }
    }

    pub fn join(mut self, segment: &str) -> Self {
        // The server decodes a path before it routes it, so encoding alone would not keep `../` a name.
        let is_name = !matches!(segment, "" | "." | "..") && !segment.contains('/');
        self.path.push('/');
        self.path.extend(byte_serialize(if is_name { segment } else { "NOT-A-NAME" }.as_bytes()));
        self
    }

    /// `tail` is a path and a query that are encoded already.
    pub(crate) fn service_proxy(namespace: &str, service: &str, tail: &str) -> Self {
        let proxy = Self::object(ObjectKind::Service, namespace, service).join("proxy");
        Self { path: proxy.path + tail, query: String::new() }
    }

    pub fn with(mut self, key: &str, value: &str) -> Self {
        self.query.push(if self.query.is_empty() { '?' } else { '&' });
        self.query.push_str(key);
        self.query.push('=');
        self.query.extend(byte_serialize(value.as_bytes()));
        self
    }

    /// One page of a list. The first has no token.
    pub(crate) fn page(&self, size: u32, token: &str) -> Self {
        let location = self.clone().with("limit", &size.to_string());
        if token.is_empty() { location } else { location.with("continue", token) }
    }

    pub fn uri(&self) -> String {
        [&*self.path, &self.query].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_cannot_leave_its_place() {
        let secret = |name| Location::object(ObjectKind::Secret, "team", name).uri();
        assert_eq!(secret("../../other/secrets/x"), "/api/v1/namespaces/team/secrets/NOT-A-NAME");
        assert_eq!(secret("a?watch=1"), "/api/v1/namespaces/team/secrets/a%3Fwatch%3D1");
        let pods = Location::collection(ObjectKind::Pod, None).with("labelSelector", "a=b&c");
        assert_eq!(pods.uri(), "/api/v1/pods?labelSelector=a%3Db%26c");
    }
}
