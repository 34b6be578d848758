//! Azure Blob Storage, which also serves the files of Data Lake Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::azure::{AzureConfigKey as Key, AzureCredential, MicrosoftAzureBuilder};
use url::Url;

use super::common::{Access, Store, malformed, name, retries, unusable};
use super::wire::Wire;
use crate::download::{FetchError, Given};
use crate::transport::Reach;

/// The operator's token is good for every account, so it goes to no host but Azure's own.
const CLOUDS: [&str; 3] = ["core.windows.net", "core.chinacloudapi.cn", "core.usgovcloudapi.net"];

pub(super) fn store(uri: &Url, given: Given) -> Result<Store, FetchError> {
    const EXAMPLE: &str = "abfss://container@account.dfs.core.windows.net/job.jar";
    let host = uri.host_str().unwrap_or_default().to_ascii_lowercase();
    let [account, "dfs" | "blob", cloud] = host.splitn(3, '.').collect::<Vec<_>>()[..] else {
        return Err(malformed(EXAMPLE));
    };
    if !CLOUDS.contains(&cloud) || uri.password().is_some() || uri.port().is_some() {
        return Err(malformed(EXAMPLE));
    }
    let (container, account) = (name(Some(uri.username()), EXAMPLE)?, name(Some(account), EXAMPLE)?);

    let blobs = format!("{account}.blob.{cloud}");
    let mut builder = MicrosoftAzureBuilder::new().with_endpoint(format!("https://{blobs}"));
    let is_named = given.environment.get("AZURE_STORAGE_ACCOUNT_NAME").is_some_and(|named| named == account);
    for (key, value) in given.variables("AZURE_") {
        // These belong to one account, whose owner alone may see them.
        if is_named || !matches!(key, Key::AccessKey | Key::SasKey | Key::Endpoint) {
            builder = builder.with_config(key, value);
        }
    }
    let keys = ["dfs", "blob"].map(|service| format!("fs.azure.account.key.{account}.{service}.{cloud}"));
    let key = given.option(&keys.each_ref().map(String::as_str));
    if let Some(key) = key {
        builder = builder.with_access_key(key);
    }

    let has = |key| builder.get_config_value(&key).is_some();
    let is_a_client =
        has(Key::ClientId) && has(Key::AuthorityId) && (has(Key::ClientSecret) || has(Key::FederatedTokenFile));
    let access = given.access(is_a_client || has(Key::AccessKey) || has(Key::SasKey) || has(Key::Token));
    if access == Access::Anonymous {
        let none = StaticCredentialProvider::new(AzureCredential::BearerToken(String::new()));
        builder = builder.with_skip_signature(true).with_credentials(Arc::new(none));
    }
    // An account behind a private endpoint has a private address.
    let is_guarded = !is_named && key.is_none() && Reach::of_tenant(uri.as_str(), given.options) == Reach::Public;
    let wire = Wire::new(given.network, is_guarded.then_some(blobs));
    let builder = builder.with_account(account).with_container_name(container).with_retry(retries());
    let store = builder.with_http_connector(wire.clone()).build().map_err(|error| unusable(&error))?;
    Ok(Store { objects: Box::new(store), access, wire })
}
