//! `restore`: chooses the snapshot that a job is redeployed from.

use anyhow::{Context, Result, bail, ensure};

use super::guarded::GuardedArgs;
use super::planned::check_editable;
use crate::exit::Exit;
use crate::output::{self, PLAIN, Table};
use crate::request::Request;
use crate::session::{NameArg, Session};
use crate::snapshots::{self, Known};

#[derive(Debug, clap::Args)]
pub struct Restore {
    #[command(flatten)]
    name: NameArg,
    /// A savepoint's or checkpoint's path, or a FlinkStateSnapshot's name [default: list them, and ask]
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<String>,
    #[command(flatten)]
    guarded: GuardedArgs,
}

impl Restore {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.guarded.edit.session).await?;
        let stored = session.cluster.find(&self.name.text).await?;
        check_editable(&stored)?;
        let path = match &self.from {
            Some(path) if is_path(path) => path.clone(),
            Some(name) => {
                let known = snapshots::known(&session, &stored)
                    .await?
                    .into_iter()
                    .find(|it| it.resource.as_ref() == Some(name));
                let known = known
                    .with_context(|| format!("`{name}` is neither a path, such as s3://bucket/savepoint-1, nor a FlinkStateSnapshot of this job"))?;
                known.path.with_context(|| format!("the snapshot {name} has not completed"))?
            }
            None => choose(snapshots::known(&session, &stored).await?)?,
        };
        self.guarded.carry_out(&session, &stored, &Request::Restore { path }, None).await
    }
}

/// Flink would read a relative path from its working directory, where no savepoint is.
pub(super) fn is_path(text: &str) -> bool {
    text.starts_with('/') || text.contains(":/")
}

fn choose(mut known: Vec<Known>) -> Result<String> {
    known.retain(|snapshot| snapshot.path.is_some() && !snapshot.is_transient);
    ensure!(!known.is_empty(), "no savepoint of this job is known; give the path of one with --from");
    let numbered =
        (1..).zip(&known).map(|(number, it): (usize, _)| [vec![(PLAIN, number.to_string())], it.cells()].concat());
    let heading = Table::heading(&[&["#"][..], &Known::HEADING].concat());
    output::print(&Table::default().format(&[heading].into_iter().chain(numbered).collect::<Vec<_>>()))?;
    if !output::can_ask() {
        bail!("name one of these with --from");
    }
    let answer = output::ask("Restore which number?")?;
    let chosen = answer.parse::<usize>().ok().and_then(|number| known.get(number.checked_sub(1)?));
    chosen.and_then(|it| it.path.clone()).with_context(|| format!("that is not a number from 1 to {}", known.len()))
}
