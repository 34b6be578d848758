//! `suspend`, `resume`, `restart` and `restore`: the edit that a user would make by hand. It is
//! forecast first, so one that would fail is not made, and one that drops state needs consent.

use anyhow::{Result, bail, ensure};
use drey_api::Kind;
use drey_api::spec::DesiredState;
use drey_core::AnyResource;
use drey_explain::account::Account;
use drey_explain::forecast::{self, Action};
use drey_explain::resource::ResourceExt;
use http::Method;
use serde_json::{Value, json};

use super::follow::WaitArgs;
use crate::cluster::{Cluster, Stored};
use crate::exit::Exit;
use crate::forecast::ForecastText;
use crate::output::{self, Sheet};
use crate::program::program;
use crate::session::{NameArg, Session, SessionArgs};

/// The operator writes the status at any moment, which changes the version that a patch names.
const ATTEMPTS: usize = 10;

#[derive(Debug, clap::Args)]
pub struct Edit {
    #[command(flatten)]
    pub(super) name: NameArg,
    /// Do not ask, even if state is dropped
    #[arg(short, long)]
    yes: bool,
    /// Only say what would happen
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    wait: WaitArgs,
    #[command(flatten)]
    pub(super) session: SessionArgs,
}

pub(crate) enum Request {
    State(DesiredState),
    Restart,
    Restore { path: String },
}

impl Request {
    /// A merge patch of the spec.
    pub(crate) fn patch(&self, resource: &AnyResource) -> Value {
        let recorded = resource.record().map(|record| record.spec);
        let patch = match self {
            Self::State(state) => json!({"job": {"state": state}}),
            Self::Restart => {
                let written = resource.restart_nonce().or_else(|| resource.cluster_spec()?.restart_nonce);
                json!({"restartNonce": next_nonce(written, recorded.and_then(|spec| spec.restart_nonce))})
            }
            Self::Restore { path } => {
                let written = resource.job_spec().and_then(|job| job.savepoint_redeploy_nonce);
                let nonce = next_nonce(written, recorded.and_then(|spec| spec.job?.savepoint_redeploy_nonce));
                json!({"job": {"initialSavepointPath": path, "savepointRedeployNonce": nonce}})
            }
        };
        resource.job_prefix().iter().rfold(patch, |inner, key| json!({*key: inner}))
    }
}

/// A nonce that the operator has consumed counts too, even if the spec no longer has it.
pub(super) fn next_nonce(written: Option<i64>, consumed: Option<i64>) -> i64 {
    written.max(consumed).unwrap_or(0).wrapping_add(1)
}

impl Edit {
    pub(crate) async fn run(&self, request: Request) -> Result<Exit> {
        let session = Session::open(&self.session).await?;
        let stored = editable(&session, &self.name).await?;
        self.carry_out(&session, &stored, request).await
    }

    pub(super) async fn carry_out(&self, session: &Session, stored: &Stored, request: Request) -> Result<Exit> {
        let (resource, reference) = (&stored.resource, stored.resource.reference());
        match (&request, resource.job_spec().map(|job| job.state)) {
            (Request::Restart, Some(DesiredState::Suspended)) => {
                bail!("{reference} is suspended; `{} resume` starts it", program())
            }
            (Request::Restart, None) if resource.cluster_spec().is_some() => {}
            (_, None) => bail!("{reference} has no job of its own"),
            (Request::State(wanted), Some(state)) if *wanted == state => {
                output::say(&format!("{reference} is meant to be {state} already.\n"));
                return if self.dry_run { Ok(Exit::Success) } else { self.see_through(&session.cluster, stored).await };
            }
            _ => {}
        }
        let patch = request.patch(resource);
        let edited = stored.patched(&patch)?;
        let edit = forecast::Edit { old: Some(resource), new: &edited.resource, companions: &[] };
        let forecast = session.cluster.forecast(edit, session.defaults(&reference.namespace)).await;
        let mut sheet = Sheet::default();
        forecast.explain(&edited.resource, &mut sheet);
        output::print(&(forecast.headline(&edited.resource) + &sheet.finish()))?;

        let unless_confirmed = match forecast.action {
            // The operator's own options may allow what the built-in ones do not.
            Action::Refuse if session.operators.caveat(&reference.namespace).is_some() => {
                Some(("Make the edit all the same?", Exit::Negative))
            }
            Action::Refuse => return Ok(Exit::Negative),
            Action::Unknown => Some(("Go on without knowing?", Exit::Failure)),
            _ if forecast.drops_state => Some(("Drop that state?", Exit::DropsState)),
            _ => None,
        };
        if self.dry_run {
            let otherwise = if forecast.action == Action::Wait { Exit::Negative } else { Exit::Success };
            return Ok(unless_confirmed.map_or(otherwise, |(_, exit)| exit));
        }
        if let Some((question, exit)) = unless_confirmed.filter(|_| !self.yes)
            && !(output::can_ask() && output::ask(&format!("{question} Type yes to go on:"))? == "yes")
        {
            output::say(&format!(
                "Nothing was changed.{}\n",
                if output::can_ask() { "" } else { " To go on, give --yes." }
            ));
            return Ok(exit);
        }
        self.see_through(&session.cluster, &send_patch(&session.cluster, stored, &patch).await?).await
    }

    async fn see_through(&self, cluster: &Cluster, edited: &Stored) -> Result<Exit> {
        if self.wait.no_wait {
            return Ok(Exit::Success);
        }
        let Some(done) = self.wait.follow(cluster, edited, |stored| Account::of(&stored.resource)).await? else {
            return Ok(Exit::Negative);
        };
        let job = done.resource.common_status().map(|status| &status.job_status).filter(|job| job.has_ended());
        if let Some(path) = job.and_then(|job| job.restore_path()).filter(|path| path.contains('/')) {
            output::print(&format!("The job's state is at {}\n", output::paint(output::PLAIN, path)))?;
        }
        Ok(Exit::Success)
    }
}

pub(super) async fn editable(session: &Session, name: &NameArg) -> Result<Stored> {
    let stored = session.cluster.find(&name.text).await?;
    let (reference, metadata) = (stored.resource.reference(), stored.metadata());
    ensure!(!metadata.is_deleting(), "{reference} is being deleted; `{} why` says what that waits for", program());
    if let Some(parent) = metadata.owner_references.iter().find(|owner| owner.kind == Kind::BlueGreen.as_str()) {
        bail!("{reference} is a side of {} {}, which would undo the edit; name that one", parent.kind, parent.name);
    }
    Ok(stored)
}

/// Applies the patch only if the spec is still the one that the user saw.
pub(super) async fn send_patch(cluster: &Cluster, seen: &Stored, spec: &Value) -> Result<Stored> {
    let (reference, mut version) = (seen.resource.reference(), seen.metadata().resource_version.clone());
    for _ in 0..ATTEMPTS {
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": spec});
        match cluster.send(Method::PATCH, seen.location(), &patch).await {
            Err(error) if error.code() == Some(409) => {}
            reply => return Ok(Stored::new(reference.kind, reply?)?),
        }
        let identity = |stored: &Stored| (stored.metadata().uid.clone(), stored.metadata().generation);
        match cluster.resource(&reference).await? {
            Some(current) if identity(&current) == identity(seen) => {
                version.clone_from(&current.metadata().resource_version)
            }
            _ => break,
        }
    }
    bail!("{reference} has changed meanwhile, so it was left alone; try again")
}
