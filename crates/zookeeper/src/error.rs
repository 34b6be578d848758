use std::time::Duration;

use crate::keys::{AUTHORIZATION, QUORUM};
use crate::relay::{MAX_CALL_BYTES, MAX_FRAME_BYTES};
use crate::tree::MAX_NODES;

/// After any of these, an edit may or may not have been made.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("no ZooKeeper server accepts a connection; check `{}`, and that the operator's pod can reach it without TLS", QUORUM.key())]
    Unreachable,
    #[error("ZooKeeper did not answer within {} s; check its health and `{}`", .0.as_secs_f32(), QUORUM.key())]
    TimedOut(Duration),
    #[error(
        "ZooKeeper denies the operator access, as it does to nodes made with `high-availability.zookeeper.client.acl: creator`. \
         The operator has no SASL or Kerberos; set `{}` to `digest` credentials that the nodes allow, or use the ACL `open`",
        AUTHORIZATION.key()
    )]
    Denied,
    #[error("the HA metadata in ZooKeeper has changed since it was read")]
    Changed,
    #[error("the path is not such an entry of this cluster's HA metadata")]
    NoSuchEntry,
    #[error("the HA metadata has more than {MAX_NODES} nodes or 4 MiB of paths; delete it with ZooKeeper's own client")]
    TooLarge,
    #[error(
        "the server sent more than the limit of {} MiB for one reply or {} MiB for one call; check that `{}` names ZooKeeper",
        MAX_FRAME_BYTES >> 20,
        MAX_CALL_BYTES >> 20,
        QUORUM.key()
    )]
    ReplyTooLarge,
    #[error("`{}` has an address that is not `host:port`; correct it", QUORUM.key())]
    BadAddress,
    #[error("a call to ZooKeeper failed: {0}")]
    Failed(String),
}

impl From<zookeeper_client::Error> for Error {
    fn from(error: zookeeper_client::Error) -> Self {
        use zookeeper_client::Error as Zk;
        match error {
            Zk::NoHosts | Zk::Timeout => Self::Unreachable,
            Zk::NoAuth | Zk::AuthFailed => Self::Denied,
            Zk::NoNode | Zk::BadVersion | Zk::NotEmpty => Self::Changed,
            Zk::BadArguments(cause) => Self::Failed(format!("{cause}; check `{}` and the paths", QUORUM.key())),
            other => Self::Failed(drey_api::describe(&other)),
        }
    }
}
