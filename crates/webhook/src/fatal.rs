//! The errors that end the webhook.

use std::path::PathBuf;

use drey_tls::StoreError;

/// Why the webhook did not start. Each message names the cause and the fix.
#[derive(Debug, thiserror::Error)]
pub enum Fatal {
    #[error("bad variable {name}: {cause}")]
    Variable { name: String, cause: String },
    #[error("cannot listen on port {port}: {cause}; free the port, or change WEBHOOK_SERVER_PORT")]
    Port { port: u16, cause: std::io::Error },
    #[error("the webhook's key in {} cannot be used: {cause}; correct the Secret or its mount", .path.display())]
    Key { path: PathBuf, cause: StoreError },
    #[error("cannot use the Kubernetes credentials: {0}; set KUBECONFIG, or run in a pod with a service account")]
    Credentials(String),
    #[error(
        "cannot set up the webhook's certificate: {0}; restore the chart's objects and roles, or choose another `webhook.certificate.source`"
    )]
    Certificate(String),
}
