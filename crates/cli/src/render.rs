//! `render`: what the operator would create for a resource, and where each of Flink's settings comes from.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use drey_api::config::{Config, Defaults, FileFormat, is_operator_key};
use drey_api::spec::DeploymentSpec;
use drey_api::{FlinkDeployment, FlinkVersion, Kind, Metadata, yaml};
use drey_core::AnyResource;
use drey_explain::outdated::{mounted_config_among, sample_objects};
use drey_explain::resource::ResourceExt;
use drey_explain::text::shorten;
use drey_flink::cluster::{Blueprint, ingress};
use drey_flink::{Object, keys};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::check::{self, Finding, Offline};
use crate::exit::Exit;
use crate::manifest::{FileArgs, Manifest};
use crate::output::{self, FAINT, Output, PLAIN, STRONG, Table, paint};

#[derive(Debug, clap::Args)]
pub struct Render {
    #[command(flatten)]
    files: FileArgs,
    /// Print only Flink's configuration, as a table
    #[arg(long)]
    config: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    offline: Offline,
}

#[derive(Serialize)]
struct Rendering {
    resource: String,
    configuration: Vec<Setting>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    objects: Vec<Value>,
}

#[derive(Serialize)]
struct Setting {
    key: String,
    value: String,
    origin: String,
}

impl Render {
    pub(crate) fn run(&self) -> Result<Exit> {
        let (manifests, defaults, namespace) = (self.files.read()?, self.offline.defaults()?, &self.offline.namespace);
        let errors: Vec<_> =
            check::findings(&manifests, namespace, &defaults).into_iter().filter(Finding::is_error).collect();
        output::say(&errors.iter().map(Finding::line).collect::<String>());
        if !errors.is_empty() {
            self.offline.mention_defaults();
            return Ok(Exit::Negative);
        }

        let resources: Vec<_> = manifests.iter().filter_map(|it| Some((it, check::as_new(it, namespace)?))).collect();
        let mut renderings = Vec::new();
        let has_configuration = |resource: &AnyResource| resource.kind() != Kind::Snapshot && !resource.is_canary();
        for (manifest, resource) in resources.iter().filter(|(_, resource)| has_configuration(resource)) {
            let source = Source { manifest, resource, defaults: &defaults };
            let cluster = check::session_cluster(resource, resources.iter().map(|(_, other)| other));
            let (configuration, mut objects) = match resource.cluster_spec() {
                Some(spec) => source.cluster(spec)?,
                None => (source.session_job(cluster), Vec::new()),
            };
            objects.retain(|_| !self.config);
            renderings.push(Rendering { resource: resource.reference().to_string(), configuration, objects });
        }
        let text = |rendering: &Rendering| if self.config { rendering.table() } else { rendering.stream() };
        self.output.print(&renderings, || renderings.iter().map(text).collect::<Vec<_>>().join("\n"))?;
        self.offline.mention_defaults();
        Ok(Exit::Success)
    }
}

impl Rendering {
    fn table(&self) -> String {
        let row =
            |it: &Setting| vec![(PLAIN, it.key.clone()), (PLAIN, shorten(&it.value, 48)), (FAINT, it.origin.clone())];
        let rows: Vec<_> =
            [Table::heading(&["KEY", "VALUE", "FROM"])].into_iter().chain(self.configuration.iter().map(row)).collect();
        format!("{}\n{}", paint(STRONG, &self.resource), Table::default().format(&rows))
    }

    /// The table is a comment, so that the whole is YAML for other tools.
    fn stream(&self) -> String {
        let comments = self.table().lines().map(|line| ["# ", line, "\n"].concat()).collect::<String>();
        self.objects.iter().fold(comments, |text, object| format!("{text}---\n{}", yaml::to_string(object)))
    }
}

struct Source<'a> {
    manifest: &'a Manifest,
    resource: &'a AnyResource,
    defaults: &'a Defaults,
}

impl Source<'_> {
    /// Of a blue/green deployment, the side that starts first.
    fn cluster(&self, spec: &DeploymentSpec) -> Result<(Vec<Setting>, Vec<Value>)> {
        let is_pair = self.resource.kind() == Kind::BlueGreen;
        let mut metadata = self.resource.metadata().clone();
        metadata.name += if is_pair { "-blue" } else { "" };
        let blueprint = Blueprint::new(&metadata, spec, self.defaults);
        let config = blueprint.config();
        let made = sample_objects(&blueprint, &metadata, spec);
        let mut objects: Vec<_> =
            made.deployments.into_iter().map(|(_, object)| object).chain(made.dependents).collect();
        if let Some(route) = spec.ingress.as_ref().filter(|_| !is_pair) {
            objects.push(ingress(
                route,
                (Kind::Deployment, &metadata),
                (&metadata.name, config.get(&keys::REST_PORT)),
            )?);
        }

        let mounted =
            mounted_config_among(&objects, &metadata.name).context("the cluster has no configuration file")?;
        let by_field = self.set_by_fields(&metadata, spec, config);
        let settings = settings(&mounted, |key, value| match by_field.get(key) {
            _ if config.raw(key).map(str::trim) != Some(value.trim()) => "Drey, at each launch".into(),
            Some(field) => self.in_file(field, field),
            None => self.origin(key, value, spec.flink_version),
        });
        let in_namespace = |mut object: Object| {
            // Its owner has no uid yet.
            object.body["metadata"].as_object_mut().map(|fields| fields.remove("ownerReferences"));
            object.body["metadata"]["namespace"] = json!(metadata.namespace);
            object.body
        };
        Ok((settings, objects.into_iter().map(in_namespace).collect()))
    }

    /// A key comes from the field without which it would differ. No table has to be kept in step.
    fn set_by_fields(&self, metadata: &Metadata, spec: &DeploymentSpec, config: &Config) -> BTreeMap<String, String> {
        const ROOTS: [&str; 6] = ["image", "imagePullPolicy", "serviceAccount", "job", "jobManager", "taskManager"];
        let written = json!(spec);
        let mut found = BTreeMap::new();
        for path in ROOTS.into_iter().flat_map(|root| leaves(&written[root], vec![root])) {
            let mut without = written.clone();
            drey_api::json::merge(&mut without, path.iter().rfold(Value::Null, |inner, key| json!({*key: inner})));
            let Ok(without) = DeploymentSpec::deserialize(without) else { continue };
            let other = Blueprint::new(metadata, &without, self.defaults);
            for (key, _) in config.iter().filter(|(key, value)| other.config().raw(key) != Some(value)) {
                found.insert(key.to_owned(), path.join("."));
            }
        }
        found
    }

    fn session_job(&self, cluster: Option<&FlinkDeployment>) -> Vec<Setting> {
        let AnyResource::SessionJob(resource) = self.resource else { return Vec::new() };
        let cluster = cluster.and_then(|cluster| cluster.spec.as_ref().ok());
        let version = cluster.and_then(|spec| spec.flink_version);
        let below = self.resource.config_for(cluster.unwrap_or(&DeploymentSpec::default()), self.defaults);
        let mut config = drey_flink::layered(below, resource.own_options());
        if let Some(job) = self.resource.job_spec() {
            drey_flink::apply_job(
                &mut config,
                &resource.metadata.name,
                job,
                FileFormat::of(version.unwrap_or(FlinkVersion::V1_20)),
            );
        }
        config.retain(|key| !is_operator_key(key) && !key.starts_with("$internal."));
        let inherited = cluster.map(|spec| spec.flink_configuration.flatten()).unwrap_or_default();
        settings(&config, |key, value| {
            let is_inherited = self.resource.own_config().raw(key).is_none() && inherited.raw(key).is_some();
            if is_inherited { "the session cluster".into() } else { self.origin(key, value, version) }
        })
    }

    fn origin(&self, key: &str, value: &str, version: Option<FlinkVersion>) -> String {
        let namespace = &self.resource.metadata().namespace;
        let gives = |config: &Config| config.raw(key).map(str::trim) == Some(value.trim());
        if gives(&self.resource.own_config()) {
            self.in_file(&format!("flinkConfiguration[{key}]"), "flinkConfiguration")
        } else if !gives(&self.defaults.resolve(namespace, version)) {
            "Drey".into()
        } else if gives(self.defaults.base()) {
            "the operator's options".into()
        } else if gives(&self.defaults.resolve(namespace, None)) {
            "the operator's options for this namespace".into()
        } else {
            "the operator's options for this Flink version".into()
        }
    }

    fn in_file(&self, field: &str, name: &str) -> String {
        let path = [&["spec"], self.resource.job_prefix(), &[field]].concat().join(".");
        format!("{} ({name})", self.manifest.place_of(&path))
    }
}

fn settings(config: &Config, origin: impl Fn(&str, &str) -> String) -> Vec<Setting> {
    config
        .iter()
        .map(|(key, value)| Setting { key: key.into(), value: value.into(), origin: origin(key, value) })
        .collect()
}

fn leaves<'a>(value: &'a Value, path: Vec<&'a str>) -> Vec<Vec<&'a str>> {
    match value {
        Value::Null => Vec::new(),
        Value::Object(fields) => {
            let fields = fields.iter().filter(|(key, _)| *key != "podTemplate");
            fields.flat_map(|(key, inner)| leaves(inner, [&path[..], &[key.as_str()]].concat())).collect()
        }
        _ => vec![path],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_names_the_layer_that_won() {
        let text = "\
kind: FlinkDeployment
metadata: {name: orders}
spec:
  flinkVersion: v1_20
  flinkConfiguration:
    a: file
    taskmanager.memory.process.size: 1g
  taskManager:
    resource: {memory: 2g}
";
        let scoped = |scope| format!("kubernetes.operator.default-configuration.{scope}");
        let keys = ["a".into(), "b".into(), scoped("namespace.shop.c"), scoped("flink-version.v1_20.d")];
        let defaults = Defaults::new(keys.into_iter().map(|key| (key, "operator")).collect());
        let manifest = &crate::manifest::parse("job.yaml", text).unwrap()[0];
        let resource = &check::as_new(manifest, "shop").unwrap();
        let source = Source { manifest, resource, defaults: &defaults };
        let (settings, _) = source.cluster(resource.cluster_spec().unwrap()).unwrap();
        for (key, origin) in [
            ("a", "job.yaml:6 (flinkConfiguration)"),
            ("b", "the operator's options"),
            ("c", "the operator's options for this namespace"),
            ("d", "the operator's options for this Flink version"),
            ("taskmanager.memory.process.size", "job.yaml:9 (taskManager.resource.memory)"),
            ("kubernetes.cluster-id", "Drey"),
        ] {
            assert_eq!(settings.iter().find(|setting| setting.key == key).unwrap().origin, origin);
        }
    }
}
