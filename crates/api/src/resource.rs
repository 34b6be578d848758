//! Whole resources, decoded part by part so that a fault in one part leaves the others usable.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use crate::config::is_operator_key;
use crate::size::{Size, for_each_field, rename_reserved_keys};
use crate::spec::{BlueGreenSpec, DeploymentSpec, FlinkConfiguration, FlinkSpec, SessionJobSpec, SnapshotSpec};
use crate::status::{BlueGreenStatus, CommonStatus, DeploymentStatus, SnapshotStatus};
use crate::{Metadata, Problem};

pub type FlinkDeployment = Resource<DeploymentSpec, DeploymentStatus>;
pub type FlinkSessionJob = Resource<SessionJobSpec, CommonStatus>;
pub type FlinkStateSnapshot = Resource<SnapshotSpec, SnapshotStatus>;
pub type FlinkBlueGreenDeployment = Resource<BlueGreenSpec, BlueGreenStatus>;

#[derive(Clone, Debug, PartialEq)]
pub struct Resource<Spec, Status> {
    pub metadata: Metadata,
    pub spec: Result<Spec, Undecodable>,
    /// `None` until the first status is written.
    pub status: Result<Option<Status>, Problem>,
}

/// A spec that does not fit our types, which a laxer CRD can let through, or that is too large to decode.
#[derive(Clone, Debug, PartialEq)]
pub struct Undecodable {
    pub problem: Problem,
    /// Kept, because it holds options that protect the job's state on deletion.
    pub flink_configuration: FlinkConfiguration,
}

impl<Spec, Status> Resource<Spec, Status>
where
    Spec: DeserializeOwned + Default,
    Status: DeserializeOwned,
{
    /// Fails only for JSON that is not a Kubernetes object at all.
    pub fn from_json(json: &str) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Parts<'a> {
            #[serde(default)]
            metadata: Metadata,
            #[serde(borrow)]
            spec: Option<&'a RawValue>,
            #[serde(borrow)]
            status: Option<&'a RawValue>,
        }

        let json = rename_reserved_keys(json);
        let Parts { metadata, spec, status } = serde_json::from_str(&json)?;
        let spec = spec.map_or_else(|| Ok(Spec::default()), |raw| decode_spec(raw.get()));
        let status = status.map(|raw| decode_within(Size::MAX_STORED, "status", raw.get())).transpose();
        Ok(Self { metadata, spec, status })
    }
}

impl<Spec, Status> Resource<Spec, Status> {
    pub fn new(metadata: Metadata, spec: Spec) -> Self {
        Self { metadata, spec: Ok(spec), status: Ok(None) }
    }

    /// The status, if there is a readable one.
    pub fn stored_status(&self) -> Option<&Status> {
        self.status.as_ref().ok()?.as_ref()
    }
}

impl<Spec: FlinkSpec, Status> Resource<Spec, Status> {
    /// `spec.flinkConfiguration`, even of a spec that is otherwise undecodable.
    pub fn own_options(&self) -> &FlinkConfiguration {
        self.spec.as_ref().map_or_else(|undecodable| &undecodable.flink_configuration, Spec::flink_configuration)
    }
}

fn decode_spec<Spec: DeserializeOwned>(json: &str) -> Result<Spec, Undecodable> {
    decode_within(Size::MAX_SPEC, "spec", json).map_err(|problem| {
        let mut flink_configuration = FlinkConfiguration::default();
        for_each_field(json, |key, options| {
            if key == "flinkConfiguration" {
                flink_configuration = salvage_options(options.get());
            }
        });
        Undecodable { problem, flink_configuration }
    })
}

/// As many options as a spec may hold. The operator's own go first.
fn salvage_options(json: &str) -> FlinkConfiguration {
    let is_own = |key: &str| key == "kubernetes" || is_operator_key(&format!("{key}."));
    let (mut kept, mut room) = (BTreeMap::new(), Size::MAX_SPEC);
    for wants_own in [true, false] {
        for_each_field(json, |key, value| {
            if is_own(&key) == wants_own && room.check("", value.get()).is_ok() {
                let size = Size::of(value.get());
                room.values -= size.values;
                room.maps -= size.maps;
                kept.insert(key, value);
            }
        });
    }
    serde_json::to_string(&kept).and_then(|json| serde_json::from_str(&json)).unwrap_or_default()
}

fn decode_within<T: DeserializeOwned>(limit: Size, root: &str, json: &str) -> Result<T, Problem> {
    limit.check(root, json)?;
    decode(root, json)
}

/// Decodes `json`, naming the field at fault under `root`.
pub(crate) fn decode<T: DeserializeOwned>(root: &str, json: &str) -> Result<T, Problem> {
    // Tracking the path costs time, so it is left to a second attempt.
    serde_json::from_str(json).or_else(|_| {
        let from = &mut serde_json::Deserializer::from_str(json);
        serde_path_to_error::deserialize(from).map_err(|error| {
            let field = match error.path().to_string().as_str() {
                "." | "?" => root.to_owned(),
                path => format!("{root}.{path}"),
            };
            Problem::new(field, cause(&error.inner().to_string()), "correct the value")
        })
    })
}

/// Drops serde's position, which is not a position in the user's file, and any quoted value,
/// which may be a secret.
fn cause(message: &str) -> String {
    let message = message.rsplit_once(" at line ").map_or(message, |(text, _)| text);
    // A string is in `"` and a number in backticks. Other messages name only our own words.
    let quote = if message.starts_with("invalid") && !message.contains('"') { '`' } else { '"' };
    match (message.split_once(&format!(" {quote}")), message.rsplit_once(quote)) {
        (Some((before, _)), Some((_, after))) => format!("{before}{after}"),
        _ => message.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_undecodable_spec_names_its_field_and_keeps_the_rest() {
        let json = r#"{"metadata": {"name": "a"}, "status": {"observedGeneration": 3},
            "spec": {"flinkConfiguration": {"k": "v"}, "job": {"args": "--password hunter2"}}}"#;
        let resource = FlinkDeployment::from_json(json).unwrap();
        assert_eq!(resource.stored_status().unwrap().common.observed_generation, Some(3));
        let spec = resource.spec.unwrap_err();
        assert_eq!(
            spec.problem.to_string(),
            "spec.job.args: invalid type: string, expected a sequence; correct the value."
        );
        assert_eq!(spec.flink_configuration.flatten().raw("k"), Some("v"));
    }

    #[test]
    fn an_undecodable_status_is_not_an_absent_one() {
        let json = r#"{"metadata": {}, "status": {"jobStatus": {"state": "PAUSED"}}}"#;
        assert!(FlinkDeployment::from_json(json).unwrap().status.is_err());
    }
}
