//! `status`: the fleet at a glance.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use drey_api::{Kind, ResourceRef, Time};
use drey_core::{AnyResource, Standing};
use drey_explain::status::{Row, news};
use drey_explain::text::{age, shorten};
use drey_process::now;
use futures_util::{StreamExt, stream};

use crate::cluster::Stored;
use crate::exit::Exit;
use crate::output::{self, Format, Output, PLAIN, Table, style_of};
use crate::program::program;
use crate::session::{CONCURRENCY, Session, SessionArgs};

const WATCH_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_MESSAGE: usize = 110;
const KINDS: [Kind; 3] = [Kind::Deployment, Kind::SessionJob, Kind::BlueGreen];

#[derive(Debug, clap::Args)]
pub struct Status {
    /// Show only these
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// Show every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show only those with these labels, such as team=shop
    #[arg(short = 'l', long, default_value = "", hide_default_value = true)]
    selector: String,
    /// Go on, and print each row again when it changes
    #[arg(short, long)]
    watch: bool,
    /// Do not ask Flink. This is quicker, and shows no restarts or checkpoints
    #[arg(long)]
    no_flink: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    session: SessionArgs,
}

impl Status {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.session).await?;
        let mut table = Table::default();
        let rows = self.rows(&session).await?;
        if rows.is_empty() && self.output.format == Format::Text && !self.watch {
            let place = format!("the namespace {}; -A shows all of them", session.cluster.namespace());
            output::say(&format!(
                "No Flink resource was found in {}.\n",
                if self.all_namespaces { "any namespace" } else { &place }
            ));
            return Ok(Exit::Success);
        }
        self.output.print(&rows, || table.format(&[vec![self.heading()], self.cells(&rows)].concat()))?;
        if let Some((row, why)) = rows.iter().find_map(|row| row.silence.as_ref().map(|why| (row, why))) {
            output::warn(format!("Some figures are missing. Of {}: {why}", row.name));
        }
        if self.watch {
            return self.follow(&session, rows, &mut table).await;
        }
        let troubled = rows.iter().find(|row| matches!(row.standing, Standing::Troubled | Standing::Stalled));
        if let Some(Row { name, namespace, .. }) = troubled.filter(|_| self.output.format == Format::Text) {
            output::say(&format!("\nFor the cause and what to try: {} why {name} -n {namespace}\n", program()));
        }
        Ok(Exit::Success)
    }

    async fn follow(&self, session: &Session, mut shown: Vec<Row>, table: &mut Table) -> Result<Exit> {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(WATCH_PAUSE).await;
            let rows = match self.rows(session).await {
                Ok(rows) => rows,
                Err(error) => {
                    if !std::mem::replace(&mut is_failing, true) {
                        output::warn(format!("{error:#}. Trying again."));
                    }
                    continue;
                }
            };
            is_failing = false;
            let news = news(&std::mem::replace(&mut shown, rows), &shown);
            if !news.is_empty() {
                self.output.print(&news, || table.format(&self.cells(&news)))?;
            }
        }
    }

    async fn rows(&self, session: &Session) -> Result<Vec<Row>> {
        let cluster = &session.cluster;
        let namespace = (!self.all_namespaces).then(|| cluster.namespace());
        let mut all = Vec::new();
        for kind in KINDS {
            match cluster.resources(kind, namespace, &self.selector).await {
                // An account may have rights to only the first kind.
                Err(error) if error.code() == Some(403) && kind != Kind::Deployment => {}
                listed => all.extend(listed?),
            }
        }
        let by_name: BTreeMap<_, _> = all.iter().map(|stored| (stored.resource.reference(), stored)).collect();
        let is_named = |stored: &&Stored| self.names.is_empty() || self.names.contains(&stored.metadata().name);
        let row = async |stored: &Stored| {
            let host_name = stored.resource.host_name().unwrap_or_default();
            let host = match by_name.get(&ResourceRef::new(Kind::Deployment, &stored.metadata().namespace, &host_name))
            {
                Some(host) => Some(host.resource.clone()),
                None => cluster.host_of(stored).await.ok().flatten().map(|host| host.resource),
            };
            self.row(session, &stored.resource, host.as_ref()).await
        };
        let mut rows: Vec<_> =
            stream::iter(all.iter().filter(is_named)).map(row).buffer_unordered(CONCURRENCY).collect().await;
        if let Some(name) = self.names.iter().find(|name| !self.watch && rows.iter().all(|row| row.name != **name)) {
            bail!("no Flink job or cluster here is named {name}");
        }
        rows.sort_by(|a, b| a.key().cmp(&b.key()));
        Ok(rows)
    }

    async fn row(&self, session: &Session, resource: &AnyResource, host: Option<&AnyResource>) -> Row {
        let defaults = session.operators.defaults(&resource.metadata().namespace);
        let reading = if self.no_flink { None } else { session.cluster.vitals(resource, host, defaults).await };
        Row::new(resource, host, reading, now())
    }

    fn heading(&self) -> output::Row {
        let names = ["NAMESPACE", "NAME", "TYPE", "STATE", "UPTIME", "RESTARTS", "CHECKPOINT", "MESSAGE"];
        Table::heading(&names[usize::from(!self.all_namespaces)..])
    }

    fn cells(&self, rows: &[Row]) -> Vec<output::Row> {
        let or_dash = |text: Option<String>| (PLAIN, text.unwrap_or("-".into()));
        let ago = |time: Option<Time>| or_dash(time.map(|time| age(now().since(time))));
        let cells = |row: &Row| {
            let all = [
                (PLAIN, row.namespace.clone()),
                (PLAIN, row.name.clone()),
                (PLAIN, row.role.into()),
                (style_of(row.standing), row.state.clone()),
                ago(row.running_since),
                or_dash(row.restarts.map(|count| count.to_string())),
                ago(row.last_checkpoint),
                (style_of(row.standing), shorten(row.message.as_deref().unwrap_or_default(), LONGEST_MESSAGE)),
            ];
            all[usize::from(!self.all_namespaces)..].to_vec()
        };
        rows.iter().map(cells).collect()
    }
}
