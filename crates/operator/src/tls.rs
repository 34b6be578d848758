//! TLS towards Flink's REST API.

use std::collections::BTreeSet;

use drey_api::config::{Config, Defaults};
use drey_api::{Problem, options};
use drey_process::Environment;
use drey_tls::{RestTls, STORE_PATH_OPTIONS};
use rustls::pki_types::CertificateDer;

use crate::describe;

pub(crate) struct Tls {
    stores: RestTls,
    /// The stores that a spec may name.
    allowed: BTreeSet<String>,
    defaults: Defaults,
}

impl Tls {
    /// Fails if a store of the operator's own exists and cannot be opened.
    pub(crate) fn new(
        environment: &Environment,
        defaults: &Defaults,
        extra_roots: &[CertificateDer<'static>],
    ) -> Result<Self, Problem> {
        let stores = RestTls::new(environment.stores.clone(), extra_roots.into());
        stores.check_own_stores()?;
        let named =
            defaults.layers().flat_map(|layer| STORE_PATH_OPTIONS.iter().filter_map(|option| layer.get(option)));
        let allowed = named.chain(defaults.base().get(&options::ALLOWED_FILES)).collect();
        Ok(Self { stores, allowed, defaults: defaults.clone() })
    }

    /// A client for one call, so that a rotated store takes effect at once.
    pub(crate) fn client(
        &self,
        builder: reqwest::ClientBuilder,
        namespace: &str,
        settings: &Config,
    ) -> Result<reqwest::Client, String> {
        let is_allowed = |path: &str| self.allowed.contains(path) && !self.defaults.is_anothers_file(namespace, path);
        let config = self.stores.client_config(settings, &is_allowed);
        let builder = builder.tls_backend_preconfigured(config.map_err(|problem| in_sentence(&problem))?);
        builder.build().map_err(|error| describe(&error))
    }
}

/// A problem as part of a longer sentence.
pub(crate) fn in_sentence(problem: &Problem) -> String {
    problem.to_string().trim_end_matches('.').into()
}
