//! A cluster together with its operator's options: what every command but the offline ones begins with.

use std::cell::Cell;

use anyhow::Result;
use drey_api::config::Defaults;

use crate::cluster::{Cluster, ClusterArgs, Installations, OperatorArgs};
use crate::output;

/// How many resources a command reads concurrently.
pub(crate) const CONCURRENCY: usize = 16;

#[derive(Debug, clap::Args)]
pub(crate) struct SessionArgs {
    #[command(flatten)]
    pub(crate) cluster: ClusterArgs,
    #[command(flatten)]
    operator: OperatorArgs,
}

#[derive(Debug, clap::Args)]
pub(crate) struct NameArg {
    /// NAME, or KIND/NAME where two kinds share it
    #[arg(value_name = "NAME")]
    pub(crate) text: String,
}

pub(crate) struct Session {
    pub(crate) cluster: Cluster,
    pub(crate) operators: Installations,
    has_warned: Cell<bool>,
}

impl Session {
    pub(crate) async fn open(args: &SessionArgs) -> Result<Self> {
        let cluster = Cluster::connect(&args.cluster).await?;
        let operators = Installations::find(&cluster, &args.operator).await?;
        Ok(Self { cluster, operators, has_warned: Cell::new(false) })
    }

    /// The defaults for a decision. Warns once if these defaults may differ from the operator's.
    pub(crate) fn defaults(&self, namespace: &str) -> &Defaults {
        if let Some(caveat) = self.operators.caveat(namespace).filter(|_| !self.has_warned.replace(true)) {
            output::warn(caveat);
        }
        self.operators.defaults(namespace)
    }
}
