//! `rollback`: returns a job to the spec of an earlier run, and if asked, to its state.

use anyhow::{Context, Result, anyhow, bail, ensure};
use drey_core::history::Run;
use drey_core::redact::MASK;
use drey_explain::rollback::{NoPrevious, Return, previous_release};
use drey_explain::text::age;
use drey_process::now;
use serde_json::json;

use super::guarded::GuardedArgs;
use super::planned::check_editable;
use crate::cluster::Stored;
use crate::exit::Exit;
use crate::history::numbered;
use crate::output;
use crate::program::program;
use crate::request::Request;
use crate::session::{NameArg, Session};
use crate::snapshots;

#[derive(Debug, clap::Args)]
pub struct Rollback {
    #[command(flatten)]
    name: NameArg,
    /// The run, as `history` numbers it [default: the last one that worked and had another spec, after a question]
    #[arg(long, value_name = "RUN")]
    to: Option<u64>,
    /// Also drop the job's present state for that which the run has left
    #[arg(long)]
    with_state: bool,
    /// Change nothing, and print the manifest for a Git repository
    #[arg(long, conflicts_with_all = ["yes", "dry_run"])]
    print: bool,
    #[command(flatten)]
    guarded: GuardedArgs,
}

impl Rollback {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let session = Session::open(&self.guarded.edit.session).await?;
        let stored = session.cluster.find(&self.name.text).await?;
        check_editable(&stored)?;
        let retreat = Retreat::new(&session, &stored, self.to, self.with_state).await?;
        let (Run { number, started, .. }, request) = (&retreat.run, &retreat.request);
        if retreat.changes_nothing() {
            output::say(&format!("{} has the spec of run {number} already.\n", stored.resource.reference()));
            if !self.print {
                return Ok(Exit::Success);
            }
        }
        if self.print {
            output::print(&drey_api::yaml::to_string(&stored.patched(&request.patch(&stored.resource))?.manifest()))?;
            let Some(loss) = retreat.loss() else { return Ok(Exit::Success) };
            output::warn(format!("Replace each {MASK}: {loss}."));
            return Ok(Exit::Negative);
        }
        retreat.check_secrets()?;
        output::say(&format!("Going back to run {number}, which started {} ago.\n", age(now().since(*started))));
        let question = self.to.is_none().then(|| format!("Go back to run {number}?"));
        self.guarded.carry_out(&session, &stored, request, question.as_deref()).await
    }
}

/// The edit that leads back to a run.
pub(super) struct Retreat {
    pub(super) run: Run,
    pub(super) request: Request,
    /// The fields whose values the history has masked, and the present spec cannot supply.
    lost_secrets: Vec<String>,
}

impl Retreat {
    pub(super) async fn new(session: &Session, stored: &Stored, to: Option<u64>, with_state: bool) -> Result<Self> {
        let (job, runs) = (stored.resource.reference(), session.cluster.history_of(stored).await?.runs);
        let run = match to {
            Some(number) => numbered(&job, &runs, number)?,
            None => previous_release(&stored.resource, &runs).map_err(|why| {
                let why = match why {
                    NoPrevious::NoneHasWorked => format!("no recorded run of {job} has worked with another spec"),
                    NoPrevious::HiddenEdit => {
                        "the last edit changed only what a rollback leaves alone, such as a secret".into()
                    }
                };
                anyhow!("{why}; see `{} history`, and give --to", program())
            })?,
        };
        let number = run.number;
        let spec = run.spec().with_context(|| format!("the spec of run {number} was too large to keep"))?;
        let Return { patch, lost_secrets } =
            Return::to(spec, &stored.resource).with_context(|| format!("the present spec of {job} cannot be read"))?;
        let path = if with_state { Some(state_of(session, stored, run).await?) } else { None };
        Ok(Self { run: run.clone(), request: Request::Rollback { patch, path }, lost_secrets })
    }

    pub(super) fn changes_nothing(&self) -> bool {
        matches!(&self.request, Request::Rollback { patch, path: None } if *patch == json!({}))
    }

    pub(super) fn check_secrets(&self) -> Result<()> {
        let way_round = format!("`{} rollback --print` gives a manifest to fill in", program());
        self.loss().map_or(Ok(()), |loss| bail!("{loss}; {way_round}"))
    }

    fn loss(&self) -> Option<String> {
        let (number, fields) = (self.run.number, self.lost_secrets.join(", "));
        (!fields.is_empty()).then(|| format!("run {number} had a secret in {fields}, and the history keeps none"))
    }
}

/// The state that the run has ended with, or else the last savepoint that was taken of it.
async fn state_of(session: &Session, stored: &Stored, run: &Run) -> Result<String> {
    let number = run.number;
    let path = match (run.state.path(), run.stopped) {
        (Some(path), _) => path.to_owned(),
        (None, None) => bail!("run {number} has not ended, so its state is the present one; leave out --with-state"),
        (None, Some(stopped)) => {
            let known = snapshots::known(session, stored).await?;
            let last = known.iter().find_map(|it| it.savepoint_between(run.started.whole_seconds(), stopped));
            let advice =
                format!("`{0} history` says where its checkpoints were, and `{0} restore` takes one", program());
            last.with_context(|| format!("no state of run {number} is recorded; {advice}"))?.to_owned()
        }
    };
    ensure!(!path.contains(MASK), "the path of that state holds a secret; give it to `{} restore`", program());
    Ok(path)
}
