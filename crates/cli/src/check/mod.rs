//! `check`: the operator's own validation, and lints, on files and with no cluster.

mod fields;
mod lints;
mod spelling;

use std::path::PathBuf;

use anyhow::Result;
use drey_api::config::Defaults;
use drey_api::{FlinkDeployment, Kind, Problem};
use drey_core::{AnyResource, validate};
use drey_explain::resource::ResourceExt;
pub(crate) use lints::{in_place, shared_ha_storage};
use serde::Serialize;
use serde_json::json;

use crate::cluster::Installations;
use crate::exit::Exit;
use crate::manifest::{FileArgs, Manifest, Place};
use crate::output::{self, BAD, Output, PLAIN, STRONG, WARNING, paint};
use crate::sheet::{Sheet, Tone};

#[derive(Debug, clap::Args)]
pub struct Check {
    #[command(flatten)]
    files: FileArgs,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    offline: Offline,
}

/// What stands in for a cluster.
#[derive(Debug, clap::Args)]
pub(crate) struct Offline {
    /// The namespace of resources that name none
    #[arg(short, long, default_value = "default")]
    pub(crate) namespace: String,
    /// The operator's config.yaml or flink-conf.yaml, or their directory [default: built-in defaults]
    #[arg(long, value_name = "PATH", env = "DREY_OPERATOR_CONFIG")]
    operator_config: Option<PathBuf>,
}

impl Offline {
    pub(crate) fn defaults(&self) -> Result<Defaults> {
        self.operator_config.as_deref().map_or_else(|| Ok(Defaults::default()), Installations::read_path)
    }

    pub(crate) fn mention_defaults(&self) {
        if self.operator_config.is_none() {
            output::say("The built-in defaults stood in for the operator's. To use those, give --operator-config.\n");
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Severity {
    Error,
    Warning,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Finding {
    #[serde(flatten)]
    place: Place,
    pub(crate) severity: Severity,
    pub(crate) field: String,
    cause: String,
    fix: String,
}

impl Finding {
    pub(crate) fn new(manifest: &Manifest, severity: Severity, Problem { field, cause, fix }: Problem) -> Self {
        Self { place: manifest.place_of(&field), severity, field, cause, fix }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    pub(crate) fn add_to(&self, sheet: &mut Sheet) {
        let Self { place, field, cause, fix, .. } = self;
        let (label, tone) = if self.is_error() { ("Error", Tone::Bad) } else { ("Warning", Tone::Warning) };
        sheet.add(label, tone, &format!("{place}: {field}: {cause}; {fix}."));
    }

    /// In the form of a compiler's, which editors and CI systems link to the line.
    pub(crate) fn line(&self) -> String {
        let Self { place, field, cause, fix, .. } = self;
        let severity = if self.is_error() { paint(BAD, "error:") } else { paint(WARNING, "warning:") };
        format!(
            "{} {severity} {}\n",
            paint(STRONG, format!("{place}:")),
            paint(PLAIN, format!("{field}: {cause}; {fix}."))
        )
    }
}

impl Check {
    pub(crate) fn run(&self) -> Result<Exit> {
        let manifests = self.files.read()?;
        let findings = findings(&manifests, &self.offline.namespace, &self.offline.defaults()?);
        let errors = findings.iter().filter(|finding| finding.is_error()).count();
        self.output.print(&json!({"resources": manifests.len(), "findings": findings}), || {
            let counts = [(manifests.len(), "resource"), (errors, "error"), (findings.len() - errors, "warning")];
            let [all, errors, warnings] =
                counts.map(|(n, noun)| format!("{n} {noun}{}", if n == 1 { "" } else { "s" }));
            findings.iter().map(Finding::line).collect::<String>() + &format!("{all}: {errors}, {warnings}\n")
        })?;
        if errors > 0 {
            self.offline.mention_defaults();
        }
        Ok(if errors > 0 || self.strict && !findings.is_empty() { Exit::Negative } else { Exit::Success })
    }
}

pub(crate) fn findings(manifests: &[Manifest], namespace: &str, defaults: &Defaults) -> Vec<Finding> {
    let resources: Vec<_> = manifests.iter().map(|manifest| as_new(manifest, namespace)).collect();
    let mut findings = Vec::new();
    for (index, (manifest, resource)) in manifests.iter().zip(&resources).enumerate() {
        let cluster = resource.as_ref().and_then(|job| session_cluster(job, resources.iter().flatten()));
        findings.extend(judge(manifest, resource.as_ref(), None, cluster, defaults));

        let name = resource.as_ref().map(AnyResource::reference).filter(|named| !named.name.is_empty());
        let is_namesake =
            |other: &Option<AnyResource>| name.is_some() && other.as_ref().map(AnyResource::reference) == name;
        if let Some(first) = resources[..index].iter().position(is_namesake) {
            let cause = format!("{} has the same resource, which this one replaces", manifests[first].place_of("kind"));
            findings.push(Finding::new(
                manifest,
                Severity::Warning,
                Problem::new("metadata.name", cause, "rename one"),
            ));
        }
        let mut earlier = resources[..index].iter().flatten();
        let shared = resource.as_ref().and_then(|it| earlier.find_map(|other| shared_ha_storage(it, other, defaults)));
        findings.extend(shared.map(|problem| Finding::new(manifest, Severity::Warning, problem)));
    }
    findings
}

/// The resource as it would be created. `None` if it has no kind or no readable metadata.
pub(crate) fn as_new(manifest: &Manifest, namespace: &str) -> Option<AnyResource> {
    let mut json = json!({"metadata": fields::identity(&manifest.json)});
    drey_api::json::merge(&mut json, json!({"spec": manifest.json["spec"]}));
    json["metadata"]["namespace"] = manifest.namespace().unwrap_or(namespace).into();
    json["metadata"]["generation"] = 1.into();
    AnyResource::from_json(manifest.kind?, &json.to_string()).ok()
}

pub(crate) fn session_cluster<'a>(
    job: &AnyResource,
    mut among: impl Iterator<Item = &'a AnyResource>,
) -> Option<&'a FlinkDeployment> {
    let (namespace, name) = (&job.metadata().namespace, job.host_name().filter(|_| job.kind() == Kind::SessionJob)?);
    among.find_map(|other| match other {
        AnyResource::Deployment(it) if it.metadata.name == name && it.metadata.namespace == *namespace => Some(&**it),
        _ => None,
    })
}

/// `resource` is what `manifest` leads to, from `old` if there is one.
pub(crate) fn judge(
    manifest: &Manifest,
    resource: Option<&AnyResource>,
    old: Option<&AnyResource>,
    cluster: Option<&FlinkDeployment>,
    defaults: &Defaults,
) -> Vec<Finding> {
    let (mut errors, mut warnings) = (fields::problems(manifest), Vec::new());
    // A canary only tests the operator, and runs nothing.
    if let Some(resource) = resource.filter(|resource| !resource.is_canary()) {
        errors.extend(validate::resource(resource, cluster, defaults));
        let below = resource.cluster_spec().or_else(|| cluster?.spec.as_ref().ok());
        let config = below.map(|spec| {
            let mut config = resource.config_for(spec, defaults);
            config.overlay(&resource.own_config());
            config
        });
        warnings = drey_core::risks::of(resource, old, cluster, defaults);
        // A difference says more about its field than that it is overridden.
        let differences = drey_core::java_differences::of(resource, cluster, defaults);
        warnings.retain(|warning| differences.iter().all(|difference| difference.field != warning.field));
        warnings.extend(differences);
        warnings.extend(lints::of(resource, config.as_ref()));
    }
    let errors = errors.into_iter().map(|problem| Finding::new(manifest, Severity::Error, problem));
    let warnings = warnings.into_iter().map(|problem| Finding::new(manifest, Severity::Warning, problem));
    let mut findings: Vec<_> = errors.chain(warnings).collect();
    findings.sort_by_key(|finding| (finding.place.line, finding.severity));
    findings
}

#[cfg(test)]
mod tests;
