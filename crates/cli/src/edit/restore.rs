//! `restore`: chooses the snapshot that a job is redeployed from.

use anyhow::{Context, Result, bail, ensure};

use super::spec::{Edit, Request, editable};
use crate::exit::Exit;
use crate::output::{self, PLAIN, Table};
use crate::session::Session;
use crate::snapshots::{self, Known};

#[derive(Debug, clap::Args)]
pub struct Restore {
    /// A savepoint's or checkpoint's path, or a FlinkStateSnapshot's name [default: list them, and ask]
    #[arg(long, value_name = "SNAPSHOT")]
    from: Option<String>,
    #[command(flatten)]
    edit: Edit,
}

impl Restore {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.edit.session).await?;
        let stored = editable(&session, &self.edit.name).await?;
        let path = match &self.from {
            Some(path) if path.contains('/') => path.clone(),
            Some(name) => {
                let known = snapshots::known(&session, &stored)
                    .await?
                    .into_iter()
                    .find(|it| it.resource.as_ref() == Some(name));
                let known = known
                    .with_context(|| format!("`{name}` is neither a path nor a FlinkStateSnapshot of this job"))?;
                known.path.with_context(|| format!("the snapshot {name} has not completed"))?
            }
            None => choose(snapshots::known(&session, &stored).await?)?,
        };
        if snapshots::is_transient(&stored.resource, &path) {
            output::warn("That is a checkpoint of the running job, which Flink deletes once it has newer ones.");
        }
        self.edit.carry_out(&session, &stored, Request::Restore { path }).await
    }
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
