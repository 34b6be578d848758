//! Google Cloud Storage.

use std::sync::Arc;

use object_store::StaticCredentialProvider;
use object_store::gcp::{GcpCredential, GoogleCloudStorageBuilder, GoogleConfigKey as Key};
use url::Url;

use super::common::{Access, Store, bucket, retries, unusable};
use super::wire::Wire;
use crate::download::{FetchError, Given};

pub(super) fn store(uri: &Url, given: Given) -> Result<Store, FetchError> {
    let variables = given.variables("GOOGLE_");
    let mut builder =
        variables.fold(GoogleCloudStorageBuilder::new(), |builder, (key, value)| builder.with_config(key, value));
    if let Some(file) = given.option(&["gs.auth.service.account.json.keyfile"]) {
        builder = builder.with_application_credentials(file);
    }
    if let Some(root) = given.option(&["gs.storage.root.url"]) {
        builder = builder.with_config(Key::BaseUrl, root.trim_end_matches('/'));
    }
    if builder.get_config_value(&Key::ApplicationCredentials).is_some_and(|file| is_federated(&file)) {
        let words = "the operator's Google credentials are of the type `external_account` (workload identity \
            federation), which Drey cannot use; have the administrator give it a service account's key, or use GKE's \
            workload identity, or serve the jar over https";
        return Err(FetchError::Failed(words.into()));
    }
    let credentials = [Key::ServiceAccount, Key::ServiceAccountKey, Key::ApplicationCredentials, Key::BearerToken];
    let access = given.access(credentials.iter().any(|key| builder.get_config_value(key).is_some()));
    if access == Access::Anonymous {
        let none = StaticCredentialProvider::new(GcpCredential { bearer: String::new() });
        builder = builder.with_skip_signature(true).with_credentials(Arc::new(none));
    }
    let wire = Wire::new(given.network, None);
    let store = builder.with_bucket_name(bucket(uri)?).with_retry(retries()).with_http_connector(wire.clone()).build();
    Ok(Store { objects: Box::new(store.map_err(|error| unusable(&error))?), access, wire })
}

/// The library would only say that it cannot read such a file.
fn is_federated(file: &str) -> bool {
    std::fs::read_to_string(file).is_ok_and(|json| json.contains("\"external_account\""))
}
