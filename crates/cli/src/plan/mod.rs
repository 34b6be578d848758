//! `plan`: what applying files would do to the jobs that run.

mod apply;
mod hazards;
mod report;

use std::path::PathBuf;

use anyhow::{Result, ensure};
use drey_api::config::Defaults;
use drey_api::spec::UpgradeMode;
use drey_api::{Kind, Problem, ResourceRef};
use drey_core::{AnyResource, Standing};
use drey_explain::account::Account;
use drey_explain::changes::Change;
use drey_explain::forecast::{Action, Edit, Forecast, Restore};
use drey_process::now;
use futures_util::{StreamExt, TryStreamExt, stream};
use hazards::Hazards;
use serde::Serialize;

use crate::check::{self, Finding, Severity};
use crate::cluster::{Cluster, Stored};
use crate::exit::Exit;
use crate::forecast::ForecastText;
use crate::manifest::{self, FileArgs, Manifest};
use crate::output::{Format, Output};
use crate::session::{CONCURRENCY, Session, SessionArgs};
use crate::sheet::{Headline, Outlook, Sheet, Tone};

#[derive(Debug, clap::Args)]
pub struct Plan {
    #[command(flatten)]
    files: FileArgs,
    /// The same files before the change. A resource that only these have is planned as a deletion
    #[arg(long, value_name = "FILE", num_args = 1..)]
    before: Vec<PathBuf>,
    /// Leave out the resources that stay as they are
    #[arg(long)]
    changed: bool,
    /// Succeed if the files have no resource of Flink's
    #[arg(long)]
    allow_empty: bool,
    /// The form of the answer. `markdown` is for a pull request, and implies --changed
    #[arg(short = 'o', long = "output", value_enum, default_value_t = Form::Text)]
    form: Form,
    #[command(flatten)]
    session: SessionArgs,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
enum Form {
    Text,
    Markdown,
    Json,
    Yaml,
}

/// A file's resource, before and after it is applied.
struct Subject<'a> {
    manifest: &'a Manifest,
    old: Option<Stored>,
    new: Option<AnyResource>,
    changes: Vec<Change>,
    /// Only the files before the change have it. `new` is then the resource as it is deleted.
    is_removed: bool,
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
        let earlier = self.files.with_paths(&self.before).read_any()?;
        let manifests =
            if self.allow_empty || !earlier.is_empty() { self.files.read_any()? } else { self.files.read()? };
        if let Some(given) = &self.session.cluster.namespace {
            for manifest in manifests.iter().chain(&earlier) {
                let (own, place) = (manifest.namespace().unwrap_or(given), manifest.place_of("metadata.namespace"));
                ensure!(own == given, "{place}: the namespace is {own}, but --namespace says {given}");
            }
        }
        let session = Session::open(&self.session).await?;
        let mut subjects = Subject::find_all(&session.cluster, &manifests).await?;
        for manifest in &earlier {
            let removed = Subject::removed(&session.cluster, manifest, &subjects).await?;
            subjects.extend(removed);
        }
        let entries = Subject::plan_all(&session, &subjects).await?;

        self.print(&entries)?;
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

    fn print(&self, entries: &[Entry<'_>]) -> Result<()> {
        let shows_all = !self.changed && self.form != Form::Markdown;
        let shown: Vec<_> = entries.iter().filter(|entry| shows_all || !entry.stays_as_it_is()).collect();
        let stanzas: Vec<_> = shown.iter().map(|entry| entry.text()).collect();
        let summary = report::summary(&entries.iter().map(|entry| &entry.forecast).collect::<Vec<_>>());
        let (format, layout): (_, fn(&[String], &str) -> String) = match self.form {
            Form::Text => (Format::Text, report::text),
            Form::Markdown => (Format::Text, report::markdown),
            Form::Json => (Format::Json, report::text),
            Form::Yaml => (Format::Yaml, report::text),
        };
        Output { format }.print(&shown, || layout(&stanzas, &summary))
    }
}

/// The plan for some manifests.
pub struct Preview {
    pub outlooks: Vec<Outlook>,
    /// How many resources each outcome has.
    pub summary: String,
}

/// Plans the documents in `text`, and calls their source `name`.
pub async fn preview(session: &Session, name: &str, text: &str) -> Result<Preview> {
    let manifests = manifest::parse(name, text)?;
    ensure!(!manifests.is_empty(), "no document has one of Flink's kinds");
    let subjects = Subject::find_all(&session.cluster, &manifests).await?;
    let entries = Subject::plan_all(session, &subjects).await?;
    let outlook = |entry: &Entry<'_>| {
        let mut outlook = entry.outlook();
        entry.unsaid_findings().for_each(|finding| finding.add_to(&mut outlook.sheet));
        outlook
    };
    let summary = report::summary(&entries.iter().map(|entry| &entry.forecast).collect::<Vec<_>>());
    Ok(Preview { outlooks: entries.iter().map(outlook).collect(), summary })
}

impl<'a> Subject<'a> {
    async fn find_all(cluster: &Cluster, manifests: &'a [Manifest]) -> Result<Vec<Self>> {
        stream::iter(manifests).map(|manifest| Self::find(cluster, manifest)).buffered(CONCURRENCY).try_collect().await
    }

    async fn plan_all(session: &Session, all: &'a [Self]) -> Result<Vec<Entry<'a>>> {
        let hazards = Hazards::new(session);
        stream::iter(all).map(|subject| subject.plan(session, &hazards, all)).buffered(CONCURRENCY).try_collect().await
    }

    async fn find(cluster: &Cluster, manifest: &'a Manifest) -> Result<Self> {
        let new = check::as_new(manifest, cluster.namespace());
        let old = match &new {
            Some(new) if !new.metadata().name.is_empty() => cluster.resource(&new.reference()).await?,
            _ => None,
        };
        let Some(old) = old else {
            return Ok(Self { manifest, old: None, new, changes: Vec::new(), is_removed: false });
        };
        let new = old.with_spec(apply::applied(&old.json, &manifest.json["spec"]))?;
        let changes = old.changes_to(&new);
        Ok(Self { manifest, old: Some(old), new: Some(new.resource), changes, is_removed: false })
    }

    /// `None` unless the cluster has the resource, and none of `others` is that resource.
    async fn removed(cluster: &Cluster, manifest: &'a Manifest, others: &[Self]) -> Result<Option<Self>> {
        let Some(named) = check::as_new(manifest, cluster.namespace()).map(|it| it.reference()) else {
            return Ok(None);
        };
        if named.name.is_empty() || others.iter().any(|other| other.names(&named)) {
            return Ok(None);
        }
        let Some(old) = cluster.resource(&named).await? else { return Ok(None) };
        let new = Some(old.deleted(now())?.resource);
        Ok(Some(Self { manifest, old: Some(old), new, changes: Vec::new(), is_removed: true }))
    }

    /// A blue/green deployment goes as its serving side does. A session cluster's deletion waits for its jobs, so it
    /// is forecast only if some job stays.
    async fn deletion(&self, session: &Session, old: &Stored, all: &[Self]) -> Result<Forecast> {
        let (cluster, named) = (&session.cluster, old.resource.reference());
        let holder = match named.kind {
            Kind::BlueGreen => cluster.host_of(old).await?,
            Kind::Snapshot => None,
            Kind::Deployment if old.resource.job_spec().is_none() => {
                let goes = |job: &Stored| all.iter().any(|it| it.is_removed && it.names(&job.resource.reference()));
                let jobs = cluster.resources(Kind::SessionJob, Some(&named.namespace), "").await?;
                let has_guest = jobs.iter().any(|job| host_of(&job.resource).as_ref() == Some(&named) && !goes(job));
                has_guest.then(|| old.clone())
            }
            Kind::Deployment | Kind::SessionJob => Some(old.clone()),
        };
        let Some(holder) = holder else { return Ok(Forecast { action: Action::Delete, ..Forecast::default() }) };
        let edit = Edit { old: Some(&holder.resource), new: &holder.deleted(now())?.resource, companions: &[] };
        Ok(cluster.forecast(edit, session.defaults(&named.namespace)).await)
    }

    /// The warning for a job that is created empty while a job with state is removed.
    fn as_rename(&self, forecast: &Forecast, all: &[Self]) -> Option<Problem> {
        let has_state = |it: &&AnyResource| it.job_spec().is_some_and(|job| job.upgrade_mode != UpgradeMode::Stateless);
        let new = self.new.as_ref().filter(|_| self.old.is_none() && forecast.restore == Some(Restore::Nothing))?;
        let removed = all.iter().filter(|it| it.is_removed).filter_map(|it| it.new.as_ref()).find(has_state)?;
        let cause = format!("the job starts empty, while the change removes {}", removed.reference());
        let problem = Problem::new("spec.job.initialSavepointPath", cause, "if that is a rename, see `drey clone`");
        Some(check::in_place(new, problem))
    }

    fn names(&self, resource: &ResourceRef) -> bool {
        self.new.as_ref().is_some_and(|new| new.reference() == *resource)
    }

    async fn plan(&'a self, session: &Session, hazards: &Hazards<'_>, all: &[Self]) -> Result<Entry<'a>> {
        let metadata = self.new.as_ref().map(AnyResource::metadata);
        let namespace = metadata.map(|metadata| &*metadata.namespace);
        let defaults = session.defaults(namespace.unwrap_or(session.cluster.namespace()));
        let mut findings =
            if self.is_removed { Vec::new() } else { self.findings(&session.cluster, all, defaults).await? };
        let forecast = match &self.new {
            Some(_) if let Some(old) = self.old.as_ref().filter(|_| self.is_removed) => {
                self.deletion(session, old, all).await?
            }
            Some(new) if new.is_canary() && findings.is_empty() => Forecast::default(),
            Some(new) if !findings.iter().any(Finding::is_error) => {
                let created = all.iter().filter(|other| other.old.is_none()).filter_map(|other| other.new.as_ref());
                let is_host =
                    |other: &&AnyResource| new.kind() == Kind::SessionJob && Some(other.reference()) == host_of(new);
                let companions: Vec<_> = created.filter(is_host).cloned().collect();
                let edit = Edit { old: self.old.as_ref().map(|old| &old.resource), new, companions: &companions };
                let mut forecast = session.cluster.forecast(edit, defaults).await;
                if let Some(old) = &self.old {
                    session.annotate(&mut forecast, old).await;
                }
                let warnings =
                    hazards.of(self.old.as_ref(), new).await.into_iter().chain(self.as_rename(&forecast, all));
                findings.extend(warnings.map(|problem| Finding::new(self.manifest, Severity::Warning, problem)));
                forecast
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
    fn stays_as_it_is(&self) -> bool {
        self.forecast.action == Action::None
            && self.changes.is_empty()
            && self.findings.is_empty()
            && !self.subject.is_removed
    }

    fn text(&self) -> String {
        let findings: String = self.unsaid_findings().map(|finding| "  ".to_owned() + &finding.line()).collect();
        if self.subject.new.is_some() { self.outlook().text() + &findings } else { findings }
    }

    fn unsaid_findings(&self) -> impl Iterator<Item = &Finding> {
        // The forecast already warns of this loss.
        let is_said = |finding: &Finding| {
            self.forecast.drops_state
                && [".upgradeMode", ".savepointRedeployNonce"].iter().any(|it| finding.field.ends_with(it))
        };
        self.findings.iter().filter(move |finding| !is_said(finding))
    }

    fn outlook(&self) -> Outlook {
        let (changes, mut sheet) = (self.changes.to_vec(), Sheet::default());
        let Some(new) = &self.subject.new else {
            let resource = self.subject.manifest.place_of("kind").to_string();
            let headline = Headline { resource, outcome: "it cannot be read", tone: Tone::Bad, drops_state: false };
            return Outlook { headline, changes, sheet };
        };
        self.forecast.explain(new, &mut sheet);
        if self.subject.is_removed {
            sheet.add("Note", Tone::Faint, "The change removes it from the files.");
        } else if let Some(old) = &self.subject.old {
            if self.changes.is_empty() && self.forecast.action != Action::None {
                sheet.add(
                    "Note",
                    Tone::Faint,
                    "The file changes nothing. This is what the stored resource still has ahead of it.",
                );
            }
            let account = Account::of(&old.resource);
            if let Some(trouble) =
                account.message.filter(|_| matches!(account.standing, Standing::Troubled | Standing::Stalled))
                && self.forecast.reason.as_ref() != Some(&trouble)
            {
                sheet.add("Now", Tone::Faint, &trouble);
            }
        }
        Outlook { headline: self.forecast.headline(new), changes, sheet }
    }
}
