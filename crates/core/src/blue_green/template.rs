//! Derives a side's spec from the template, and compares specs.

use drey_api::config::Config;
use drey_api::spec::{DeploymentSpec, DesiredState, FlinkConfiguration};
use drey_api::{json, options};
use drey_flink::keys;

use crate::diff::{Class, Comparable};

/// The template, as the side of that colour gets it.
pub(super) fn child_spec(template: &DeploymentSpec, colour: &str) -> DeploymentSpec {
    let mut spec = template.clone();
    if let Some(host) = spec.ingress.as_mut().and_then(|ingress| ingress.template.as_mut()) {
        let scheme = ["http://", "https://"].into_iter().find(|scheme| host.starts_with(scheme));
        host.insert_str(scheme.map_or(0, str::len), &format!("{colour}-"));
    }
    spec
}

pub(super) fn is_suspended(spec: &DeploymentSpec) -> bool {
    spec.job.as_ref().is_some_and(|job| job.state == DesiredState::Suspended)
}

pub(super) fn with_state(mut spec: DeploymentSpec, state: DesiredState) -> DeploymentSpec {
    if let Some(job) = &mut spec.job {
        job.state = state;
    }
    spec
}

/// The class of the edit from `old` to `new`. It ignores `job.state` and, if the autoscaler is on, the
/// parallelism overrides.
pub(super) fn class_of_edit(old: &DeploymentSpec, new: &DeploymentSpec, options: &Config) -> Class {
    let scaled = format!("flinkConfiguration.{}", keys::PARALLELISM_OVERRIDES.key());
    let counts = |path: &str| path != "job.state" && !(path == scaled && options.get(&options::AUTOSCALER));
    let diff = old.diff(new);
    diff.changes()
        .iter()
        .filter(|change| counts(&change.path))
        .map(|change| change.class)
        .max()
        .unwrap_or(Class::Ignore)
}

/// Applies only the difference between `old` and `new` to `side`.
pub(super) fn with_change(side: &DeploymentSpec, old: &DeploymentSpec, new: &DeploymentSpec) -> Option<DeploymentSpec> {
    let flat = |spec: &DeploymentSpec| {
        let flink_configuration = FlinkConfiguration::from(&spec.flink_configuration.flatten());
        serde_json::json!(DeploymentSpec { flink_configuration, ..spec.clone() })
    };
    let mut changed = flat(side);
    json::merge(&mut changed, json::merge_patch(&flat(old), flat(new)));
    let changed = serde_json::from_value(changed).ok()?;
    Some(if flat(&changed) == flat(side) { side.clone() } else { changed })
}
