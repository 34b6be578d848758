//! A cluster together with its operator's options: what every command but the offline ones begins with.

use std::cell::Cell;

use anyhow::Result;
use drey_api::config::Defaults;
use drey_core::AnyResource;
use drey_explain::forecast::{Action, Forecast, Restore};
use drey_explain::text::age;
use drey_explain::vitals::Vitals;
use drey_process::now;

use crate::cluster::{Cluster, ClusterArgs, Installations, OperatorArgs, Stored};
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

pub struct Session {
    pub cluster: Cluster,
    pub operators: Installations,
    has_warned: Cell<bool>,
}

impl Session {
    pub(crate) async fn open(args: &SessionArgs) -> Result<Self> {
        let cluster = Cluster::connect(&args.cluster).await?;
        let operators = Installations::find(&cluster, &args.operator).await?;
        Ok(Self { cluster, operators, has_warned: Cell::new(false) })
    }

    /// For a caller that shows [`Installations::caveat`] by itself.
    pub async fn on(cluster: Cluster, operator: &OperatorArgs) -> Result<Self> {
        Ok(Self { operators: Installations::find(&cluster, operator).await?, cluster, has_warned: Cell::new(true) })
    }

    /// The defaults for a decision. Warns once if these defaults may differ from the operator's.
    pub(crate) fn defaults(&self, namespace: &str) -> &Defaults {
        if let Some(caveat) = self.operators.caveat(namespace).filter(|_| !self.has_warned.replace(true)) {
            output::warn(caveat);
        }
        self.operators.defaults(namespace)
    }

    /// What Flink says of the resource's job, if it can be asked.
    pub(crate) async fn vitals(&self, stored: &Stored) -> Option<Vitals> {
        let host = self.cluster.host_of(stored).await.ok()??.resource;
        let defaults = self.operators.defaults(&stored.metadata().namespace);
        self.cluster.vitals(&stored.resource, Some(&host), defaults).await?.ok()
    }

    /// The operator's defaults that the resource's cluster lacks. None are named if a read fails.
    pub(crate) async fn outdated_defaults(&self, resource: &AnyResource, host: Option<&AnyResource>) -> Vec<String> {
        let (Some(host), defaults) = (host, self.operators.defaults(&resource.metadata().namespace)) else {
            return Vec::new();
        };
        self.cluster.outdated_defaults(resource, host, defaults).await.unwrap_or_default()
    }

    /// Adds the notes to a forecast that need more than the operator's own reads. `old` is the resource as it is.
    pub(crate) async fn annotate(&self, forecast: &mut Forecast, old: &Stored) {
        if matches!(forecast.restore, Some(Restore::LastCheckpoint { .. }))
            && let Some(vitals) = self.vitals(old).await
        {
            let age = vitals.last_checkpoint().map(|time| age(now().since(time)));
            forecast.notes.extend(age.map(|age| format!("The last checkpoint is {age} old.")));
            forecast.notes.extend(vitals.concern(now()));
        }
        let host = self.cluster.host_of(old).await.ok().flatten().map(|host| host.resource);
        let keys = self.outdated_defaults(&old.resource, host.as_ref()).await.join(", ");
        match forecast.action {
            _ if keys.is_empty() => {}
            Action::Restart | Action::Transition => {
                forecast.notes.push(format!("The new run also gets the operator's newer defaults for {keys}."))
            }
            _ => forecast.notes.push(format!("The cluster runs with older defaults of the operator for {keys}.")),
        }
    }
}
