//! The jar with the code of `helper/`, which runs in Flink's image.

use base64::prelude::{BASE64_STANDARD, Engine};
use drey_api::config::Config;
use serde_json::json;

use super::Blueprint;
use super::mounts::Mount;
use crate::{Object, ObjectKind, keys};

/// The exit code of a container in which the helper has found a fault of the user's. Its termination message says which.
pub const REFUSED: i64 = 65;

const FILE: &str = "helper.jar";
const JAR: &[u8] = include_bytes!("../../../../helper/helper.jar");
const VOLUME: &str = "drey-helper-volume";

/// Flink's scripts put each jar of `lib` on the class path. That directory is beside the configuration's.
pub(super) fn path(config: &Config) -> String {
    let conf = config.get(&keys::CONF_DIR);
    let home = conf.trim_end_matches('/').rsplit_once('/').map_or("", |(home, _)| home);
    format!("{home}/lib/drey-{FILE}")
}

impl Blueprint<'_> {
    /// The jar, from the ConfigMap `drey-helper-<stem>`.
    pub(super) fn helper_mount(&self, stem: &str) -> Mount {
        let name = format!("drey-helper-{stem}");
        let body = json!({"metadata": {"labels": self.labels()}, "binaryData": {FILE: BASE64_STANDARD.encode(JAR)}});
        let mut mount = Mount::new(VOLUME, &path(&self.config), json!({"configMap": {"name": name}}));
        mount.in_container["subPath"] = FILE.into();
        Mount { source: Some(Object::new(ObjectKind::ConfigMap, &name, body)), ..mount }
    }

    /// The usual mounts, and the jar for both roles.
    pub(super) fn mounts_with_helper(&self, config: &Config) -> Vec<Mount> {
        let mut mounts = self.mounts(config);
        mounts.retain(|mount| mount.volume["name"] != VOLUME);
        mounts.push(self.helper_mount(self.name));
        mounts
    }
}
