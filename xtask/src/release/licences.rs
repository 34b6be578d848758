//! The licence texts of the crates in the binary, which must accompany it.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::crates::Crates;
use crate::shell;

const FILE_PREFIXES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    /// Drey's own crates have none.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Each text stands once, under the crates that have it.
pub(super) fn write(crates: &Crates, file: &Path) -> Result<()> {
    let metadata = shell::output(shell::cargo().args(["metadata", "--locked", "--format-version=1"]), "")?;
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for Package { name, version, source, manifest_path } in serde_json::from_str::<Metadata>(&metadata)?.packages {
        let title = format!("{name} {version}");
        let Some(licence) = crates.get(&(name, version)).filter(|_| source.is_some()) else { continue };
        for text in texts(&title, licence, &manifest_path.with_file_name(""))? {
            users.entry(text).or_default().push(title.clone());
        }
    }
    let section =
        |(text, users): (String, Vec<String>)| format!("{0}\n{1}\n{0}\n\n{text}\n", "=".repeat(80), users.join("\n"));
    Ok(fs::write(file, users.into_iter().map(section).collect::<String>())?)
}

/// Some crates are published without their text. Apache's names no holder, so Drey's copy of it serves.
fn texts(title: &str, licence: &str, source: &Path) -> Result<Vec<String>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(source)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_uppercase();
        if entry.file_type()?.is_file() && FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            files.push(entry.path());
        }
    }
    if files.is_empty() {
        let allows_apache = licence.split(" OR ").any(|choice| choice == "Apache-2.0");
        ensure!(allows_apache, "the crate {title} is under {licence}, and has no file with that text");
        files.push(shell::root().join("LICENSE"));
    }
    files.iter().map(|file| Ok(fs::read_to_string(file)?)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_apaches_text_can_be_missing() {
        let source = tempfile::tempdir().unwrap();
        assert!(texts("a 1", "MIT OR Apache-2.0", source.path()).unwrap()[0].contains("Apache License"));
        assert!(texts("a 1", "MIT", source.path()).unwrap_err().to_string().contains("a 1"));
        fs::write(source.path().join("License-MIT"), "its own").unwrap();
        assert_eq!(texts("a 1", "MIT", source.path()).unwrap(), ["its own"]);
    }
}
