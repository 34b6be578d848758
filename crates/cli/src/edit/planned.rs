//! One resource's edit, as a user would make it by hand. It is forecast first, so one that would fail
//! is not made, and one that drops state needs consent.

use anyhow::{Result, bail, ensure};
use drey_explain::forecast::{self, Action, Forecast};
use http::Method;
use serde_json::{Value, json};

use crate::cluster::{Cluster, Stored};
use crate::exit::Exit;
use crate::forecast::ForecastText;
use crate::output;
use crate::program::program;
use crate::request::Request;
use crate::session::Session;
use crate::sheet::{Outlook, Sheet};

/// The operator writes the status at any moment, which changes the version that a patch names.
const ATTEMPTS: usize = 10;

pub(super) struct Planned {
    pub(super) patch: Value,
    edited: Stored,
    forecast: Forecast,
    pub(super) verdict: Verdict,
}

/// From the least to the most pressing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Clear,
    /// The operator carries the edit out once something else has happened.
    Waits,
    DropsState,
    /// The built-in defaults refuse it, and the operator's own may allow it.
    MayBeRefused,
    Unknown,
    Refused,
}

impl Verdict {
    /// What the user has to agree to.
    pub(super) const fn question(self) -> Option<&'static str> {
        match self {
            Self::Clear | Self::Waits | Self::Refused => None,
            Self::DropsState => Some("Drop that state?"),
            Self::MayBeRefused => Some("Make the edit all the same?"),
            Self::Unknown => Some("Go on without knowing?"),
        }
    }

    /// The exit code if the edit is not made.
    pub(super) const fn exit(self) -> Exit {
        match self {
            Self::Clear => Exit::Success,
            Self::Waits | Self::MayBeRefused | Self::Refused => Exit::Negative,
            Self::DropsState => Exit::DropsState,
            Self::Unknown => Exit::Failure,
        }
    }
}

impl Planned {
    pub(super) async fn new(session: &Session, stored: &Stored, request: &Request) -> Result<Self> {
        let (patch, namespace) = (request.patch(&stored.resource), &stored.metadata().namespace);
        let edited = stored.patched(&patch)?;
        let edit = forecast::Edit { old: Some(&stored.resource), new: &edited.resource, companions: &[] };
        let mut forecast = session.cluster.forecast(edit, session.defaults(namespace)).await;
        session.annotate(&mut forecast, stored).await;
        let verdict = match forecast.action {
            Action::Refuse if session.operators.caveat(namespace).is_some() => Verdict::MayBeRefused,
            Action::Refuse => Verdict::Refused,
            Action::Unknown => Verdict::Unknown,
            _ if forecast.drops_state => Verdict::DropsState,
            Action::Wait => Verdict::Waits,
            _ => Verdict::Clear,
        };
        Ok(Self { patch, edited, forecast, verdict })
    }

    /// With `old`, it also shows each field that changes.
    pub(super) fn outlook(&self, old: Option<&Stored>) -> Outlook {
        let (new, mut sheet) = (&self.edited, Sheet::default());
        self.forecast.explain(&new.resource, &mut sheet);
        let changes = old.map(|old| old.changes_to(new)).unwrap_or_default();
        Outlook { headline: self.forecast.headline(&new.resource), changes, sheet }
    }

    pub(super) const fn drops_state(&self) -> bool {
        self.forecast.drops_state
    }
}

/// Whether the user agrees. If not, that has been said.
pub(super) fn confirm(question: &str) -> Result<bool> {
    if output::can_ask() && output::ask(&format!("{question} Type yes to go on:"))? == "yes" {
        return Ok(true);
    }
    output::say(&format!("Nothing was changed.{}\n", if output::can_ask() { "" } else { " To go on, give --yes." }));
    Ok(false)
}

pub(super) fn check_editable(stored: &Stored) -> Result<()> {
    let reference = stored.resource.reference();
    let is_deleting = stored.metadata().is_deleting();
    ensure!(!is_deleting, "{reference} is being deleted; `{} why` says what that waits for", program());
    if let Some(parent) = stored.parent() {
        bail!("{reference} is a side of {} {}, which would undo the edit; name that one", parent.kind, parent.name);
    }
    Ok(())
}

/// Applies the patch only if the spec is still the one that the user saw.
pub(super) async fn send_patch(cluster: &Cluster, manager: &str, seen: &Stored, spec: &Value) -> Result<Stored> {
    let (reference, mut version) = (seen.resource.reference(), seen.metadata().resource_version.clone());
    for _ in 0..ATTEMPTS {
        let patch = json!({"metadata": {"resourceVersion": version}, "spec": spec});
        match cluster.send_as(manager, Method::PATCH, seen.location(), &patch).await {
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
