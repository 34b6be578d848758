//! Amazon S3, the stores that speak its protocol, and Alibaba's OSS, which is one of them.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use url::Url;

use super::common::{Access, Store, bucket, retries, unusable};
use super::wire::Wire;
use crate::download::{FetchError, Given};

/// Flink's options beat the environment, as they do in Flink.
pub(super) fn amazon(uri: &Url, given: Given, region: Option<&str>) -> Result<Store, FetchError> {
    let option = |names: &[&str]| {
        let prefixes = ["s3.", "s3a.", "fs.s3a.", "presto.s3."];
        let mut keys = prefixes.iter().flat_map(|prefix| names.iter().map(move |name| format!("{prefix}{name}")));
        keys.find_map(|key| given.option(&[&key]))
    };
    let keys = option(&["access-key", "access.key"]).zip(option(&["secret-key", "secret.key"]));
    let mut builder = AmazonS3Builder::new();
    for (key, value) in given.variables("AWS_") {
        // A session's token goes only with that session's keys.
        if keys.is_none() || key != Key::Token {
            builder = builder.with_config(key, value);
        }
    }
    if let Some((id, secret)) = keys {
        builder = builder.with_access_key_id(id).with_secret_access_key(secret);
    }
    if let Some(region) = region.or_else(|| option(&["endpoint.region", "region"])) {
        builder = builder.with_region(region);
    }
    if let Some(endpoint) = option(&["endpoint"]) {
        let style = option(&["path.style.access", "path-style-access"]);
        let in_host = style.is_some_and(|by_path| by_path.eq_ignore_ascii_case("false"));
        builder = at(builder, "s3.endpoint", endpoint, in_host.then_some(bucket(uri)?))?;
    }
    builder = in_partition(builder);
    let has = |key| builder.get_config_value(&key).is_some();
    let has_keys = has(Key::AccessKeyId) || has(Key::SecretAccessKey);
    let has_role = has(Key::WebIdentityTokenFile) && has(Key::RoleArn);
    let has_pod_identity = has(Key::ContainerCredentialsFullUri) && has(Key::ContainerAuthorizationTokenFile);
    let access = given.access(has_keys || has_role || has_pod_identity);
    build(builder, uri, given, access)
}

/// The library knows only `amazonaws.com`, and the regions in China have a domain of their own.
fn in_partition(mut builder: AmazonS3Builder) -> AmazonS3Builder {
    let Some(region) = builder.get_config_value(&Key::Region).filter(|region| region.starts_with("cn-")) else {
        return builder;
    };
    if builder.get_config_value(&Key::StsEndpoint).is_none() {
        builder = builder.with_config(Key::StsEndpoint, format!("https://sts.{region}.amazonaws.com.cn"));
    }
    if [Key::Endpoint, Key::S3Endpoint].iter().all(|key| builder.get_config_value(key).is_none()) {
        let endpoint = format!("https://s3.{region}.amazonaws.com.cn");
        builder = builder.with_config(Key::S3Endpoint, endpoint).with_virtual_hosted_style_request(false);
    }
    builder
}

pub(super) fn alibaba(uri: &Url, given: Given) -> Result<Store, FetchError> {
    const ENDPOINT: &str = "fs.oss.endpoint";
    let setting = |key, variable| given.option(&[key]).or_else(|| given.environment.get(variable).map(String::as_str));
    let endpoint = given.option(&[ENDPOINT]).ok_or_else(|| {
        FetchError::bad_uri("the operator knows no OSS endpoint", &format!("have the administrator set `{ENDPOINT}`"))
    })?;
    // OSS takes the bucket only in the host's name. A gateway that has just an address takes it in the path.
    let is_named = address(endpoint).is_some_and(|url| url.domain().is_some());
    let mut builder = at(AmazonS3Builder::new(), ENDPOINT, endpoint, is_named.then_some(bucket(uri)?))?;
    if let Some(region) = endpoint.split(['/', '.']).find_map(|label| label.strip_prefix("oss-")) {
        builder = builder.with_region(region.trim_end_matches("-internal"));
    }
    let id = setting("fs.oss.accessKeyId", "OSS_ACCESS_KEY_ID");
    let Some((id, secret)) = id.zip(setting("fs.oss.accessKeySecret", "OSS_ACCESS_KEY_SECRET")) else {
        return build(builder, uri, given, Access::Anonymous);
    };
    if let Some(token) = setting("fs.oss.securityToken", "OSS_SESSION_TOKEN") {
        builder = builder.with_token(token);
    }
    build(builder.with_access_key_id(id).with_secret_access_key(secret), uri, given, Access::Signed)
}

/// Hadoop takes an endpoint without a scheme.
fn address(endpoint: &str) -> Option<Url> {
    let url = if endpoint.contains("://") { endpoint.parse() } else { format!("https://{endpoint}").parse() };
    url.ok().filter(|url: &Url| ["http", "https"].contains(&url.scheme()))
}

fn at(
    builder: AmazonS3Builder,
    key: &str,
    endpoint: &str,
    in_host: Option<&str>,
) -> Result<AmazonS3Builder, FetchError> {
    let url = address(endpoint).and_then(|mut url| {
        if let Some(bucket) = in_host {
            url.set_host(Some(&format!("{bucket}.{}", url.domain()?))).ok()?;
        }
        Some(url)
    });
    let url = url.ok_or_else(|| FetchError::Failed(format!("the operator's `{key}` gives no URL for that bucket")))?;
    let builder = builder.with_config(Key::S3Endpoint, url.as_str().trim_end_matches('/'));
    Ok(builder.with_virtual_hosted_style_request(in_host.is_some()))
}

fn build(mut builder: AmazonS3Builder, uri: &Url, given: Given, access: Access) -> Result<Store, FetchError> {
    if access == Access::Anonymous {
        let none = AwsCredential { key_id: String::new(), secret_key: String::new(), token: None };
        builder = builder.with_skip_signature(true).with_credentials(Arc::new(StaticCredentialProvider::new(none)));
    }
    let wire = Wire::new(given.network, None);
    let store = builder.with_bucket_name(bucket(uri)?).with_retry(retries()).with_http_connector(wire.clone()).build();
    Ok(Store { objects: Box::new(store.map_err(|error| unusable(&error))?), access, wire })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_region_in_china_has_its_own_hosts_unless_others_are_named() {
        let hosts = |builder| {
            let builder = in_partition(builder);
            [Key::StsEndpoint, Key::S3Endpoint].map(|key| builder.get_config_value(&key).unwrap_or_default())
        };
        let china = || AmazonS3Builder::new().with_region("cn-north-1");
        assert_eq!(
            hosts(china()),
            ["https://sts.cn-north-1.amazonaws.com.cn", "https://s3.cn-north-1.amazonaws.com.cn"]
        );
        let named = china().with_config(Key::StsEndpoint, "https://sts.test").with_endpoint("https://s3.test");
        assert_eq!(hosts(named), ["https://sts.test", ""]);
        assert_eq!(hosts(AmazonS3Builder::new().with_region("eu-west-1")), ["", ""]);
    }
}
