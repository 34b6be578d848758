//! `plan`: what applying files would do to the jobs that run.

mod apply;
mod diff;

use anyhow::{Result, ensure};
use drey_api::config::Defaults;
use drey_api::{Kind, ResourceRef};
use drey_core::{AnyResource, Standing};
use drey_explain::account::Account;
use drey_explain::changes::{self, Change};
use drey_explain::forecast::{Action, Edit, Forecast};
use futures_util::{StreamExt, TryStreamExt, stream};
use serde::Serialize;

use crate::check::{self, Finding};
use crate::cluster::{Cluster, Stored};
use crate::exit::Exit;
use crate::forecast::ForecastText;
use crate::manifest::{FileArgs, Manifest};
use crate::output::{FAINT, Output, Sheet};
use crate::session::{CONCURRENCY, Session, SessionArgs};

#[derive(Debug, clap::Args)]
pub struct Plan {
    #[command(flatten)]
    files: FileArgs,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    session: SessionArgs,
}

/// A file's resource, before and after it is applied.
struct Subject<'a> {
    manifest: &'a Manifest,
    old: Option<Stored>,
    new: Option<AnyResource>,
    changes: Vec<Change>,
}

#[derive(Serialize)]
struct Entry<'a> {
    kind: Option<Kind>,
    namespace: Option<&'a str>,
    name: Option<&'a str>,
    changes: &'a [Change],
    #[serde(flatten)]
    forecast: Forecast,
    findings: Vec<Finding>,
    #[serde(skip)]
    subject: &'a Subject<'a>,
}

impl Plan {
    pub(crate) async fn run(&self) -> Result<Exit> {
        let manifests = self.files.read()?;
        if let Some(given) = &self.session.cluster.namespace {
            for manifest in &manifests {
                let (own, place) = (manifest.namespace().unwrap_or(given), manifest.place_of("metadata.namespace"));
                ensure!(own == given, "{place}: the namespace is {own}, but --namespace says {given}");
            }
        }
        let session = Session::open(&self.session).await?;
        let subjects = stream::iter(&manifests).map(|manifest| Subject::find(&session.cluster, manifest));
        let subjects: Vec<_> = subjects.buffered(CONCURRENCY).try_collect().await?;
        let entries = stream::iter(&subjects).map(|subject| subject.plan(&session, &subjects));
        let entries: Vec<_> = entries.buffered(CONCURRENCY).try_collect().await?;

        self.output.print(&entries, || entries.iter().map(Entry::text).collect::<Vec<_>>().join("\n"))?;
        let any = |holds: fn(&Forecast) -> bool| entries.iter().any(|entry| holds(&entry.forecast));
        // A pipeline that lets a loss of state through on approval must still stop for the others.
        Ok(if any(|it| it.action == Action::Unknown) {
            Exit::Failure
        } else if any(|it| matches!(it.action, Action::Refuse | Action::Wait)) {
            Exit::Negative
        } else if any(|it| it.drops_state) {
            Exit::DropsState
        } else {
            Exit::Success
        })
    }
}

impl<'a> Subject<'a> {
    async fn find(cluster: &Cluster, manifest: &'a Manifest) -> Result<Self> {
        let new = check::as_new(manifest, cluster.namespace());
        let old = match &new {
            Some(new) if !new.metadata().name.is_empty() => cluster.resource(&new.reference()).await?,
            _ => None,
        };
        let Some(old) = old else { return Ok(Self { manifest, old: None, new, changes: Vec::new() }) };
        let new = old.with_spec(apply::applied(&old.json, &manifest.json["spec"]))?;
        let changes = changes::between(&old.resource, &new.resource, [&old.json["spec"], &new.json["spec"]]);
        Ok(Self { manifest, old: Some(old), new: Some(new.resource), changes })
    }

    async fn plan(&'a self, session: &Session, all: &[Self]) -> Result<Entry<'a>> {
        let metadata = self.new.as_ref().map(AnyResource::metadata);
        let namespace = metadata.map(|metadata| &*metadata.namespace);
        let defaults = session.defaults(namespace.unwrap_or(session.cluster.namespace()));
        let findings = self.findings(&session.cluster, all, defaults).await?;
        let forecast = match &self.new {
            Some(new) if new.is_canary() && findings.is_empty() => Forecast::default(),
            Some(new) if !findings.iter().any(Finding::is_error) => {
                let created = all.iter().filter(|other| other.old.is_none()).filter_map(|other| other.new.as_ref());
                let is_host =
                    |other: &&AnyResource| new.kind() == Kind::SessionJob && Some(other.reference()) == host_of(new);
                let companions: Vec<_> = created.filter(is_host).cloned().collect();
                let edit = Edit { old: self.old.as_ref().map(|old| &old.resource), new, companions: &companions };
                session.cluster.forecast(edit, defaults).await
            }
            _ => Forecast { action: Action::Refuse, reason: Some("It is not valid.".into()), ..Forecast::default() },
        };
        let name = metadata.map(|metadata| &*metadata.name);
        Ok(Entry {
            kind: self.manifest.kind,
            namespace,
            name,
            changes: &self.changes,
            forecast,
            findings,
            subject: self,
        })
    }

    /// Warnings that the stored resource has too are left to `check`, so that the new ones stand out.
    async fn findings(&self, cluster: &Cluster, all: &[Self], defaults: &Defaults) -> Result<Vec<Finding>> {
        let stored_host = match self.new.as_ref().filter(|new| new.kind() == Kind::SessionJob).and_then(host_of) {
            Some(host) => cluster.resource(&host).await?.map(|stored| stored.resource),
            None => None,
        };
        let hosts = all.iter().filter_map(|other| other.new.as_ref()).chain(&stored_host);
        let host = self.new.as_ref().and_then(|new| check::session_cluster(new, hosts));
        let old = self.old.as_ref().map(|old| &old.resource);
        let known = old.map(|old| check::judge(self.manifest, Some(old), None, host, defaults)).unwrap_or_default();
        let mut findings = check::judge(self.manifest, self.new.as_ref(), old, host, defaults);
        findings.retain(|finding| finding.is_error() || !known.contains(finding));
        Ok(findings)
    }
}

fn host_of(resource: &AnyResource) -> Option<ResourceRef> {
    Some(ResourceRef::new(Kind::Deployment, &resource.metadata().namespace, &resource.host_name()?))
}

impl Entry<'_> {
    fn text(&self) -> String {
        // The forecast already warns of this loss.
        let is_said = |finding: &&Finding| {
            self.forecast.drops_state
                && [".upgradeMode", ".savepointRedeployNonce"].iter().any(|it| finding.field.ends_with(it))
        };
        let unsaid = self.findings.iter().filter(|finding| !is_said(finding));
        let findings: String = unsaid.map(|finding| "  ".to_owned() + &finding.line()).collect();
        let Some(new) = &self.subject.new else { return findings };
        let mut sheet = Sheet::default();
        self.forecast.explain(new, &mut sheet);
        if let Some(old) = &self.subject.old {
            if self.changes.is_empty() && self.forecast.action != Action::None {
                sheet.add(
                    "Note",
                    FAINT,
                    "The file changes nothing. This is what the stored resource still has ahead of it.",
                );
            }
            let account = Account::of(&old.resource);
            if let Some(trouble) =
                account.message.filter(|_| matches!(account.standing, Standing::Troubled | Standing::Stalled))
                && self.forecast.reason.as_ref() != Some(&trouble)
            {
                sheet.add("Now", FAINT, &trouble);
            }
        }
        let changes: String = self.changes.iter().map(diff::line).collect();
        [self.forecast.headline(new), changes, sheet.finish(), findings].concat()
    }
}
