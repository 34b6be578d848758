//! Reads a job's history, also of a name whose resource has been deleted.

use anyhow::{Result, anyhow};
use drey_api::{Kind, ResourceRef};
use drey_client::Location;
use drey_core::history::{History, config_map_name};
use drey_flink::ObjectKind;

use super::connection::Cluster;
use super::resources::{Stored, kinds_and_name};

/// What a name stands for.
pub(crate) enum Named {
    Present(Box<Stored>),
    /// The resource has gone, and its history has outlived it.
    Deleted(ResourceRef, History),
}

impl Cluster {
    pub(crate) async fn history(&self, job: &ResourceRef) -> Result<Option<History>> {
        let location = Location::object(ObjectKind::ConfigMap, &job.namespace, &config_map_name(job));
        let Some(json) = self.api.get_if_present(&location).await? else { return Ok(None) };
        let (history, _) = History::from_config_map(&json).map_err(|why| anyhow!("{job} has no history: {why}"))?;
        Ok(Some(history))
    }

    /// A blue/green side has that of its parent. It is empty if nothing has been recorded.
    pub async fn history_of(&self, stored: &Stored) -> Result<History> {
        let metadata = stored.metadata();
        let (job, uid) = match stored.parent() {
            Some(parent) => (ResourceRef::new(Kind::BlueGreen, &metadata.namespace, &parent.name), &parent.uid),
            None => (stored.resource.reference(), &metadata.uid),
        };
        Ok(self.history(&job).await?.filter(|history| history.counts_for(uid)).unwrap_or_default())
    }

    /// As [`Self::find`], but a name that only has a history will do.
    pub(crate) async fn find_past_or_present(&self, text: &str) -> Result<Named> {
        if let Some(stored) = self.look_up(text).await? {
            return Ok(Named::Present(Box::new(stored)));
        }
        let (kinds, name) = kinds_and_name(text)?;
        for job in kinds.into_iter().map(|kind| ResourceRef::new(kind, self.namespace(), name)) {
            if let Some(history) = self.history(&job).await? {
                return Ok(Named::Deleted(job, history));
            }
        }
        Err(self.not_found(text))
    }
}
