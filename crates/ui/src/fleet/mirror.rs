//! A copy of the fleet that watches keep current. One visitor's pages share it.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock, Weak};
use std::time::Duration;

use drey_api::{Kind, ResourceRef};
use drey_cli::cluster::{ApiError, Cluster, Installations, Location, News, OperatorArgs};
use drey_core::AnyResource;
use drey_flink::ObjectKind;
use drey_process::lock;
use futures_util::future::join_all;
use http::StatusCode;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::spawn_local;
use tokio_util::task::AbortOnDropHandle;

use super::line::Line;
use crate::failure::Failure;
use crate::visit::Visit;

pub(super) const KINDS: [Kind; 3] = [Kind::Deployment, Kind::SessionJob, Kind::BlueGreen];
/// A mirror outlasts a page's request by this time, so that the next page needs no list.
const LINGER: Duration = Duration::from_mins(1);
const MOST_MIRRORS: usize = 64;
const MOST_OF_ONE_VISITOR: usize = 16;

#[derive(Default)]
pub(super) struct Fleet {
    entries: BTreeMap<ResourceRef, Entry>,
    /// The outcome of each kind's last list or watch.
    pub(super) feeds: BTreeMap<Kind, Result<(), ApiError>>,
    /// `None` until the search for them has ended.
    operators: Option<Result<Arc<Installations>, String>>,
}

struct Entry {
    resource: Arc<AnyResource>,
    host: Option<ResourceRef>,
    line: OnceLock<Arc<Line>>,
}

/// What a line is made from.
pub(super) struct Sources {
    pub(super) resource: Arc<AnyResource>,
    pub(super) host: Option<Arc<AnyResource>>,
    pub(super) operators: Arc<Installations>,
}

impl Fleet {
    pub(super) fn refusal(&self, kind: Kind) -> Option<&ApiError> {
        self.feeds.get(&kind)?.as_ref().err()
    }

    pub(super) fn operators(&self) -> Result<Arc<Installations>, String> {
        self.operators.clone().unwrap_or_else(|| Ok(Arc::default()))
    }

    /// By the stored statuses. A line is the same allocation for as long as its sources have not changed.
    pub(super) fn lines(&self) -> impl Iterator<Item = &Arc<Line>> {
        self.entries.values().map(|entry| {
            entry.line.get_or_init(|| {
                let Sources { resource, host, operators } = self.sources_of(entry);
                Arc::new(Line::new(&resource, host.as_deref(), &operators, None))
            })
        })
    }

    pub(super) fn sources(&self, job: &ResourceRef) -> Option<Sources> {
        self.entries.get(job).map(|entry| self.sources_of(entry))
    }

    fn sources_of(&self, entry: &Entry) -> Sources {
        let host = entry.host.as_ref().and_then(|host| self.entries.get(host)).map(|host| host.resource.clone());
        Sources { resource: entry.resource.clone(), host, operators: self.operators().unwrap_or_default() }
    }

    fn is_ready(&self) -> bool {
        self.feeds.len() == KINDS.len() && (self.operators.is_some() || self.refusal(Kind::Deployment).is_some())
    }

    fn apply(&mut self, kind: Kind, news: News<AnyResource>) {
        match news {
            News::Listed(all) => {
                self.entries.retain(|job, _| job.kind != kind);
                self.entries.extend(all.into_iter().map(|resource| (resource.reference(), Entry::new(resource))));
                self.feeds.insert(kind, Ok(()));
                self.forget_lines(|_| true);
            }
            News::Changed(resource) => {
                let job = resource.reference();
                self.forget_lines(|entry| entry.host.as_ref() == Some(&job));
                self.entries.insert(job, Entry::new(resource));
            }
            News::Deleted(resource) => {
                let job = resource.reference();
                self.forget_lines(|entry| entry.host.as_ref() == Some(&job));
                self.entries.remove(&job);
            }
            News::Failed(error) => {
                if matches!(error.code(), Some(401 | 403 | 404)) {
                    self.entries.retain(|job, _| job.kind != kind);
                }
                self.feeds.insert(kind, Err(error));
            }
        }
    }

    fn set_operators(&mut self, operators: Result<Installations, String>) {
        self.operators = Some(operators.map(Arc::new));
        self.forget_lines(|_| true);
    }

    fn forget_lines(&mut self, is_affected: impl Fn(&Entry) -> bool) {
        self.entries.values_mut().filter(|entry| is_affected(entry)).for_each(|entry| entry.line = OnceLock::new());
    }
}

impl Entry {
    fn new(resource: AnyResource) -> Self {
        let namespace = &resource.metadata().namespace;
        let host = resource.host_name().map(|name| ResourceRef::new(Kind::Deployment, namespace, &name));
        Self { resource: Arc::new(resource), host, line: OnceLock::new() }
    }
}

/// The lines that Flink's answer, or its silence, has made worse than their status says. Each holds until a better
/// answer comes.
pub(super) type Doubts = Arc<Mutex<BTreeMap<ResourceRef, Arc<Line>>>>;

pub(super) struct Mirror {
    pub(super) doubts: Doubts,
    pub(super) fleet: watch::Receiver<Fleet>,
    _watches: AbortOnDropHandle<()>,
}

/// Whose mirror it is, and of which namespace.
type Key = (Option<String>, Option<String>);

#[derive(Default)]
pub(crate) struct Mirrors(Mutex<HashMap<Key, Weak<Mirror>>>);

impl Mirrors {
    /// Waits for the first lists. No `namespace` means all of them.
    pub(super) async fn get(&self, visit: &Visit, namespace: Option<&str>) -> Result<Arc<Mirror>, Failure> {
        let mirror = self.find_or_start(visit, namespace)?;
        let is_listed = mirror.fleet.clone().wait_for(Fleet::is_ready).await?.refusal(Kind::Deployment).is_none();
        if is_listed {
            let lingering = mirror.clone();
            spawn_local(async move {
                tokio::time::sleep(LINGER).await;
                drop(lingering);
            });
        }
        Ok(mirror)
    }

    fn find_or_start(&self, visit: &Visit, namespace: Option<&str>) -> Result<Arc<Mirror>, Failure> {
        let (mut all, key) = (lock(&self.0), (visit.token.clone(), namespace.map(String::from)));
        all.retain(|_, mirror| mirror.strong_count() > 0);
        if let Some(mirror) = all.get(&key).and_then(Weak::upgrade) {
            return Ok(mirror);
        }
        if all.len() >= MOST_MIRRORS || all.keys().filter(|other| other.0 == key.0).count() >= MOST_OF_ONE_VISITOR {
            let message = "Drey follows too many views of the fleet. Close some, and try again in a minute.";
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, message));
        }
        let (sender, fleet) = watch::channel(Fleet::default());
        let watches = spawn_local(follow(visit.clone(), key.1.clone(), sender));
        let mirror = Arc::new(Mirror { doubts: Doubts::default(), fleet, _watches: AbortOnDropHandle::new(watches) });
        all.insert(key, Arc::downgrade(&mirror));
        Ok(mirror)
    }
}

async fn follow(visit: Visit, namespace: Option<String>, fleet: watch::Sender<Fleet>) {
    let follow_kind = async |kind| {
        let decode = |json: &str| Ok(AnyResource::from_json(kind, json)?);
        let collection = Location::collection(ObjectKind::Flink(kind), namespace.as_deref());
        visit.cluster.watch(&collection, decode, |news| fleet.send_modify(|fleet| fleet.apply(kind, news))).await
    };
    tokio::join!(join_all(KINDS.map(follow_kind)), follow_operators(&visit.cluster, &visit.site.operator, &fleet));
}

/// A status is only as current as its operator is alive.
async fn follow_operators(cluster: &Cluster, args: &OperatorArgs, fleet: &watch::Sender<Fleet>) {
    // A search that cannot reach the API server would find none. If it can, it runs beside the fleet's lists.
    if cluster.api().get_if_present(&Location::flink_group()).await.is_err() {
        let is_listed = |fleet: &Fleet| fleet.feeds.get(&Kind::Deployment).is_some_and(Result::is_ok);
        let _ = fleet.subscribe().wait_for(is_listed).await;
    }
    let found = Installations::find(cluster, args).await.map_err(|error| format!("{error:#}"));
    fleet.send_modify(|fleet| fleet.set_operators(found.clone()));
    let Ok(operators) = found else { return };
    let follow_one = async |(index, deployments): (usize, Location)| {
        let take = |news| {
            let current = match news {
                News::Listed(mut all) => Vec::pop(&mut all),
                News::Changed(deployment) => Some(deployment),
                News::Deleted(_) => None,
                News::Failed(_) => return,
            };
            fleet.send_if_modified(|fleet| {
                let mut operators = Installations::clone(&fleet.operators().unwrap_or_default());
                let was_down = operators.found[index].is_down();
                operators.found[index].note_deployment(current);
                let is_news = operators.found[index].is_down() != was_down;
                if is_news {
                    fleet.set_operators(Ok(operators));
                }
                is_news
            });
        };
        cluster.watch(&deployments, |json| Ok(serde_json::from_str::<Value>(json)?), take).await
    };
    let watchable = operators.found.iter().enumerate().filter_map(|(index, it)| Some((index, it.deployment_watch()?)));
    join_all(watchable.map(follow_one)).await;
}
