//! What the flags have settled for every request.

use drey_cli::cluster::{Cluster, ClusterArgs, OperatorArgs};
use http::HeaderName;
use url::Url;

use crate::links::Link;

pub(crate) struct Site {
    /// The fleet's address in a browser. On loopback, its path is the secret token.
    pub(crate) root: Url,
    pub(crate) access: Access,
    pub(crate) is_read_only: bool,
    pub(crate) links: Vec<Link>,
    pub(crate) cluster: ClusterArgs,
    pub(crate) operator: OperatorArgs,
}

/// Whose rights a request has.
pub(crate) enum Access {
    /// Those of the kubeconfig.
    Own(Cluster),
    /// Those of the token that it brings.
    Shared { token_header: HeaderName },
}
