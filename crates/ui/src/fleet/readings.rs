//! Asks Flink about the jobs that one open page shows.
//!
//! Flink has no watch. So a job is asked when it first shows and when its status changes, and again later only if
//! the answer was the bad news.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use drey_api::ResourceRef;
use drey_cli::cluster::Cluster;
use drey_explain::resource::ResourceExt;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;
use tokio::time::Instant;

use super::line::{Flink, Line};
use super::mirror::Sources;
use crate::silence::Silence;

const AT_ONCE: usize = 16;
const SECOND_LOOK: Duration = Duration::from_secs(30);

/// The line by the stored status, and the same with Flink's answer.
type Reading = (Arc<Line>, Arc<Line>);

pub(super) struct Readings {
    cluster: Cluster,
    /// The stored line for which each job was last asked.
    asked: BTreeMap<ResourceRef, Arc<Line>>,
    answered: BTreeMap<ResourceRef, Reading>,
    pending: JoinSet<Option<Reading>>,
    second_look: Instant,
    permits: Arc<Semaphore>,
}

impl Readings {
    pub(super) fn new(cluster: Cluster) -> Self {
        let (asked, answered, pending) = <_>::default();
        Self {
            cluster,
            asked,
            answered,
            pending,
            second_look: Instant::now() + SECOND_LOOK,
            permits: Arc::new(Semaphore::new(AT_ONCE)),
        }
    }

    /// `stored`, with Flink's answer if one has come since it last changed.
    pub(super) fn improve(&self, stored: &Arc<Line>) -> Arc<Line> {
        let reading = self.answered.get(&stored.job).filter(|(earlier, _)| Arc::ptr_eq(earlier, stored));
        reading.map_or(stored, |(_, line)| line).clone()
    }

    pub(super) fn ask(&mut self, stored: &Arc<Line>, sources: Sources) {
        if self.asked.insert(stored.job.clone(), stored.clone()).is_some_and(|earlier| Arc::ptr_eq(&earlier, stored)) {
            return;
        }
        let (cluster, permits, stored) = (self.cluster.clone(), self.permits.clone(), stored.clone());
        self.pending.spawn_local(async move {
            let _permit = permits.acquire().await;
            Some((stored, Arc::new(read(&cluster, &sources).await?)))
        });
    }

    /// Forgets the jobs that are gone.
    pub(super) fn retain(&mut self, exists: impl Fn(&ResourceRef) -> bool) {
        self.asked.retain(|job, _| exists(job));
        self.answered.retain(|job, _| exists(job));
    }

    /// Completes when an answer has come, or a job is due to be asked again.
    pub(super) async fn changed(&mut self) {
        let doubted: Vec<_> = self.answered.values().filter(|it| is_bad_news(it)).map(|it| it.0.job.clone()).collect();
        tokio::select! {
            Some(first) = self.pending.join_next() => {
                let others: Vec<_> = std::iter::from_fn(|| self.pending.try_join_next()).collect();
                let answers = [first].into_iter().chain(others).flatten().flatten();
                let is_current = |(stored, _): &Reading| self.asked.get(&stored.job).is_some_and(|it| Arc::ptr_eq(it, stored));
                self.answered.extend(answers.filter(is_current).map(|reading| (reading.0.job.clone(), reading)));
            }
            () = tokio::time::sleep_until(self.second_look) => {
                self.second_look = Instant::now() + SECOND_LOOK;
                self.asked.retain(|job, _| !doubted.contains(job));
            }
        }
    }
}

fn is_bad_news((stored, line): &Reading) -> bool {
    stored.row.standing != line.row.standing || matches!(line.flink, Flink::Silent(Silence::NoAnswer(_)))
}

/// `None` if Flink has no such job to ask about.
async fn read(cluster: &Cluster, Sources { resource, host, operators }: &Sources) -> Option<Line> {
    let (host, defaults) = (host.as_deref(), operators.defaults(&resource.metadata().namespace));
    let reading = match cluster.vitals(resource, host, defaults).await? {
        Ok(vitals) => Ok(vitals),
        Err(error) => Err(Silence::explain(cluster, host?.endpoint(defaults), error.to_string()).await),
    };
    Some(Line::new(resource, host, operators, Some(reading)))
}
