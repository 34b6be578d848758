//! Chooses the jobs of a command that takes several, and works through them a few at a time.

use std::cell::Cell;
use std::num::NonZeroUsize;

use anyhow::{Result, bail};
use drey_api::Kind;
use futures_util::{StreamExt, TryStreamExt, stream};

use crate::cluster::{Cluster, Stored};
use crate::exit::Exit;
use crate::output::{self, BAD, PLAIN, ReaderLeft, paint};
use crate::session::CONCURRENCY;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Which jobs")]
pub(super) struct Selection {
    /// NAME, or KIND/NAME where two kinds share it
    #[arg(
        value_name = "NAME",
        required_unless_present_any = ["selector", "all", "on_session"],
        conflicts_with_all = ["selector", "all", "on_session", "all_namespaces"],
    )]
    names: Vec<String>,
    /// The jobs with these labels, such as team=shop
    #[arg(short = 'l', long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    selector: Option<String>,
    /// Every job in the namespace
    #[arg(long, conflicts_with = "selector")]
    all: bool,
    /// The jobs of this session cluster
    #[arg(long, value_name = "NAME")]
    on_session: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// How many jobs to work on at once
    #[arg(long, value_name = "COUNT", default_value = "3")]
    parallel: NonZeroUsize,
}

impl Selection {
    /// The name, if just one is given.
    pub(super) fn single(&self) -> Option<&str> {
        if let [name] = &self.names[..] { Some(name) } else { None }
    }

    /// A selector takes only resources with a job of their own, and so no session cluster and no blue/green side.
    pub(super) async fn resources(&self, cluster: &Cluster) -> Result<Vec<Stored>> {
        let named = stream::iter(&self.names).map(|name| cluster.find(name));
        let mut all: Vec<_> = named.buffered(CONCURRENCY).try_collect().await?;
        if self.names.is_empty() {
            let namespace = (!self.all_namespaces).then(|| cluster.namespace());
            let unlisted;
            (all, unlisted) =
                cluster.jobs_and_clusters(namespace, self.selector.as_deref().unwrap_or_default()).await?;
            if let Some(kind) = unlisted.first() {
                bail!("this account may not list {}, so jobs could be missed; name the jobs instead", kind.plural());
            }
            all.retain(|stored| self.takes(stored));
        }
        let order = |stored: &Stored| {
            (stored.metadata().namespace.clone(), stored.metadata().name.clone(), stored.resource.kind())
        };
        all.sort_by_cached_key(order);
        all.dedup_by_key(|stored| order(stored));
        Ok(all)
    }

    fn takes(&self, stored: &Stored) -> bool {
        let resource = &stored.resource;
        let is_on_session =
            self.on_session.is_none() || resource.kind() == Kind::SessionJob && resource.host_name() == self.on_session;
        // A spec that cannot be read may have a job, and the plan says that it is skipped.
        let is_session_cluster = resource.cluster_spec().is_some_and(|spec| spec.job.is_none());
        is_on_session && !is_session_cluster && stored.parent().is_none() && !resource.is_canary()
    }

    /// Starts no more work after a failure, and lets the work under way end. `work` gets a label for its progress,
    /// and returns whether it succeeded. `again` says how to go on.
    pub(super) async fn work_through<T>(
        &self,
        jobs: &[(&Stored, T)],
        again: &str,
        work: impl AsyncFn(&Stored, &T, &str) -> Result<bool>,
    ) -> Result<Exit> {
        let (done, failed) = (Cell::new(0), Cell::new(0));
        let one = async |(stored, task): &(&Stored, T)| {
            if failed.get() > 0 {
                return Ok(());
            }
            let metadata = stored.metadata();
            let label = format!("{}/{}: ", metadata.namespace, metadata.name);
            let has_succeeded = match work(stored, task, &label).await {
                Err(error) if error.is::<ReaderLeft>() => return Err(error),
                Err(error) => {
                    output::say(&format!("{} {}\n", paint(BAD, "error:"), paint(PLAIN, format!("{label}{error:#}"))));
                    false
                }
                Ok(has_succeeded) => has_succeeded,
            };
            if has_succeeded { &done } else { &failed }.update(|count| count + 1);
            Ok(())
        };
        stream::iter(jobs).map(one).buffer_unordered(self.parallel.get()).try_collect::<()>().await?;
        let (done, failed) = (done.get(), failed.get());
        if failed == 0 {
            output::say(&format!("Done: {done} of {done}.\n"));
            return Ok(Exit::Success);
        }
        let left = jobs.len() - done - failed;
        output::say(&format!("Stopped. Done: {done}, failed: {failed}, not begun: {left}. {again}\n"));
        Ok(Exit::Negative)
    }
}

/// `1 job`, or `2 jobs`.
pub(super) fn jobs(count: usize) -> String {
    format!("{count} job{}", if count == 1 { "" } else { "s" })
}

pub(super) fn say_skipped(why: &anyhow::Error) {
    output::say(&format!("Skipped: {}\n", paint(PLAIN, format!("{why:#}"))));
}
