//! The list of the crates in the binary, which Syft writes in the format `CycloneDX`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::crates::Crates;
use crate::image::VERSION;
use crate::{shell, tools};

const PACKAGE: &str = "[[package]]\n";

pub(super) fn write(crates: &Crates, file: &Path) -> Result<()> {
    // Syft reads a lock file, and the workspace's also has what only tests and other systems need.
    let source = tempfile::tempdir()?;
    let lock = fs::read_to_string(shell::root().join("Cargo.lock"))?;
    fs::write(source.path().join("Cargo.lock"), only(crates, &lock))?;

    let mut syft = Command::new(tools::conda(&["syft=1.44.0"])?.join("syft"));
    syft.args(["scan", "dir:.", "--output=cyclonedx-json@1.6", "--source-name=drey", "--source-version", VERSION]);
    syft.envs([("SYFT_CHECK_FOR_APP_UPDATE", "false"), ("SYFT_FILE_METADATA_SELECTION", "none")]);
    let mut sbom: Value = serde_json::from_str(&shell::output(syft.current_dir(&source), "")?)?;

    let components = sbom["components"].as_array_mut().context("Syft found no crate")?;
    ensure!(components.len() == crates.len(), "Syft lists {} of {} crates", components.len(), crates.len());
    // A lock file names no licences.
    for component in components {
        let id = ["name", "version"].map(|field| component[field].as_str().unwrap_or_default().to_owned()).into();
        let licence = crates.get(&id).with_context(|| format!("Syft lists {id:?}, which is not in the binary"))?;
        component["licenses"] = json!([{"expression": licence}]);
    }
    Ok(fs::write(file, serde_json::to_string_pretty(&sbom)?)?)
}

/// The lock file without any other crate.
fn only(crates: &Crates, lock: &str) -> String {
    let is_wanted = |entry: &&str| {
        crates.keys().any(|(name, version)| entry.starts_with(&format!("name = \"{name}\"\nversion = \"{version}\"\n")))
    };
    let mut parts = lock.split(PACKAGE);
    parts.next().into_iter().chain(parts.filter(is_wanted)).collect::<Vec<_>>().join(PACKAGE)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::crates::parse_line;

    #[test]
    fn the_lock_file_keeps_only_the_versions_that_are_linked() {
        let crates: Crates = [parse_line("|MIT / Zlib|a v1.0.0 (*)").unwrap()].into();
        assert_eq!(crates.values().collect::<Vec<_>>(), ["MIT OR Zlib"]);
        let entry = |name, version| format!("{PACKAGE}name = \"{name}\"\nversion = \"{version}\"\n\n");
        let lock = ["version = 4\n".into(), entry("a", "0.9.0"), entry("a", "1.0.0"), entry("ab", "1.0.0")].concat();
        assert_eq!(only(&crates, &lock), format!("version = 4\n{}", entry("a", "1.0.0")));
    }
}
