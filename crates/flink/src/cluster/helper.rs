//! The jar with the code of `helper/`, which runs in Flink's image.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::mounts::Mount;
use crate::{Object, ObjectKind};

pub(super) const FILE: &str = "helper.jar";
const JAR: &[u8] = include_bytes!("../../../../helper/helper.jar");

/// A directory at `path` that has the jar.
pub(super) fn mount(stem: &str, path: &str) -> Mount {
    let name = format!("drey-helper-{stem}");
    let body = json!({"binaryData": {FILE: BASE64_STANDARD.encode(JAR)}});
    Mount {
        source: Some(Object::new(ObjectKind::ConfigMap, &name, body)),
        ..Mount::new("drey-helper-volume", path, json!({"configMap": {"name": name}}))
    }
}
