//! `status`: the fleet at a glance.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, bail};
use drey_api::{Kind, ResourceRef, Time};
use drey_core::{AnyResource, Standing};
use drey_explain::status::{Row, Surroundings, news};
use drey_explain::text::{age, shorten};
use drey_process::now;
use futures_util::{StreamExt, stream};

use crate::cluster::{Installation, Stored};
use crate::exit::Exit;
use crate::output::{self, Format, Output, PLAIN, STRONG, Table, style_of};
use crate::program::program;
use crate::session::{CONCURRENCY, Session, SessionArgs};

const WATCH_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_MESSAGE: usize = 110;
const OPERATOR_IS_DOWN: &str =
    "The operator has no pod that is available. No status is kept up to date, and nothing is upgraded or recovered.";
/// Columns only widen, so under `--watch` the state starts wide enough for `TransitioningToGreen`.
const STATE_WIDTH: usize = 20;

/// Gives the text of one column.
type Cell<'a> = &'a dyn Fn(&Row) -> Option<String>;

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
    /// The form of the answer. `wide` adds the releases of Flink and Java, the image and the kind of HA
    #[arg(short = 'o', long = "output", value_enum, default_value_t = Form::Text)]
    form: Form,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Text,
    Wide,
    Json,
    Yaml,
}

impl Status {
    const fn output(&self) -> Output {
        let format = match self.form {
            Form::Text | Form::Wide => Format::Text,
            Form::Json => Format::Json,
            Form::Yaml => Format::Yaml,
        };
        Output { format }
    }

    pub(crate) async fn run(&self) -> Result<Exit> {
        let mut session = Session::open(&self.session).await?;
        let mut table = Table::default();
        let rows = self.rows(&session).await?;
        if rows.is_empty() && self.output().format == Format::Text && !self.watch {
            let place = format!("the namespace {}; -A shows all of them", session.cluster.namespace());
            output::say(&format!(
                "No Flink resource was found in {}.\n",
                if self.all_namespaces { "any namespace" } else { &place }
            ));
            return Ok(Exit::Success);
        }
        self.output().print(&rows, || table.format(&[vec![self.heading()], self.cells(&rows)].concat()))?;
        if rows.iter().any(|row| row.operator_is_down) {
            output::warn(OPERATOR_IS_DOWN);
        }
        if let Some((row, why)) = rows.iter().find_map(|row| row.silence.as_ref().map(|why| (row, why))) {
            output::warn(format!("Some figures are missing. Of {}: {why}", row.name));
        }
        if self.watch {
            return self.follow(&mut session, rows, &mut table).await;
        }
        if rows.iter().any(|row| !row.outdated_defaults.is_empty()) && self.output().format == Format::Text {
            let restart = format!("`{} restart --outdated` takes only those", program());
            output::say(&format!("\nA cluster with * runs with older defaults of the operator. {restart}.\n"));
        }
        let troubled = rows.iter().find(|row| matches!(row.standing, Standing::Troubled | Standing::Stalled));
        if let Some(Row { name, namespace, .. }) = troubled.filter(|_| self.output().format == Format::Text) {
            output::say(&format!("\nFor the cause and what to try: {} why {name} -n {namespace}\n", program()));
        }
        Ok(Exit::Success)
    }

    async fn follow(&self, session: &mut Session, mut shown: Vec<Row>, table: &mut Table) -> Result<Exit> {
        let mut is_failing = false;
        loop {
            tokio::time::sleep(WATCH_PAUSE).await;
            session.operators.refresh(&session.cluster).await;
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
            let is_down = |rows: &[Row]| rows.iter().any(|row| row.operator_is_down);
            if is_down(&rows) && !is_down(&shown) {
                output::warn(OPERATOR_IS_DOWN);
            }
            let news = news(&std::mem::replace(&mut shown, rows), &shown);
            if !news.is_empty() {
                self.output().print(&news, || table.format(&self.cells(&news)))?;
            }
        }
    }

    async fn rows(&self, session: &Session) -> Result<Vec<Row>> {
        let cluster = &session.cluster;
        let namespace = (!self.all_namespaces).then(|| cluster.namespace());
        let (all, _) = cluster.jobs_and_clusters(namespace, &self.selector).await?;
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
        let (cluster, namespace) = (&session.cluster, &resource.metadata().namespace);
        let defaults = session.operators.defaults(namespace);
        let surroundings = Surroundings {
            host,
            reading: if self.no_flink { None } else { cluster.vitals(resource, host, defaults).await },
            defaults,
            outdated_defaults: session.outdated_defaults(resource, host).await,
            operator_is_down: session.operators.serving(namespace).is_some_and(Installation::is_down),
        };
        let mut row = Row::new(resource, surroundings, now());
        if let Some(host) = host.filter(|_| self.form == Form::Wide && !self.no_flink) {
            row.platform.java = cluster.java_release(host, defaults).await;
        }
        row
    }

    /// Each column that is shown, with its heading.
    fn columns(&self, row: Option<&Row>) -> Vec<(String, Option<String>)> {
        let ago = |time: Option<Time>| time.map(|time| age(now().since(time)));
        let mark = |row: &Row| if row.outdated_defaults.is_empty() { "" } else { "*" };
        let is_wide = self.form == Form::Wide;
        let longest = if output::is_terminal() && !is_wide { LONGEST_MESSAGE } else { usize::MAX };
        let state = format!("{:1$}", "STATE", if self.watch { STATE_WIDTH } else { 0 });
        let all: [(&str, bool, Cell<'_>); 13] = [
            ("TIME", self.watch, &|_| Some(now().whole_seconds().to_string())),
            ("NAMESPACE", self.all_namespaces, &|row| Some(row.namespace.clone())),
            ("NAME", true, &|row| Some(row.name.clone())),
            ("TYPE", true, &|row| Some(format!("{}{}", row.role, mark(row)))),
            (&state, true, &|row| Some(row.state.clone())),
            ("UPTIME", true, &|row| ago(row.running_since)),
            ("RESTARTS", true, &|row| row.restarts.map(|count| count.to_string())),
            ("CHECKPOINT", true, &|row| ago(row.last_checkpoint)),
            ("FLINK", is_wide, &|row| row.platform.flink.clone()),
            ("JDK", is_wide, &|row| row.platform.java.clone()),
            ("IMAGE", is_wide, &|row| row.platform.image.clone()),
            ("HA", is_wide, &|row| row.platform.high_availability.clone()),
            ("MESSAGE", true, &|row| Some(shorten(row.message.as_deref().unwrap_or_default(), longest))),
        ];
        let shown = all.into_iter().filter(|(_, is_shown, _)| *is_shown);
        shown.map(|(heading, _, cell)| (heading.to_owned(), row.and_then(cell))).collect()
    }

    fn heading(&self) -> output::Row {
        self.columns(None).into_iter().map(|(heading, _)| (STRONG, heading)).collect()
    }

    fn cells(&self, rows: &[Row]) -> Vec<output::Row> {
        let cells = |row: &Row| {
            let cell = |(heading, text): (String, Option<String>)| {
                let has_colour = ["STATE", "MESSAGE"].contains(&heading.trim_end());
                (if has_colour { style_of(row.standing) } else { PLAIN }, text.unwrap_or("-".into()))
            };
            self.columns(Some(row)).into_iter().map(cell).collect()
        };
        rows.iter().map(cells).collect()
    }
}
