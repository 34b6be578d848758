//! The licence texts of the crates in the binary, which must accompany it.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Deserialize;
use walkdir::WalkDir;

use super::crates::Crates;
use crate::image::Arch;
use crate::shell;

const FILE_PREFIXES: [&str; 5] = ["LICENSE", "LICENCE", "COPYING", "COPYRIGHT", "NOTICE"];
/// Many crates bring the text of each of these.
const COMMON: [&str; 2] = ["Apache-2.0", "MIT"];

#[derive(Deserialize)]
struct Metadata {
    packages: Vec<Package>,
}

#[derive(Deserialize)]
struct Package {
    name: String,
    version: String,
    authors: Vec<String>,
    /// Drey's own crates have none.
    source: Option<String>,
    manifest_path: PathBuf,
}

/// Each text stands once, under the crates that have it.
pub(super) fn collect(crates: &Crates, arches: &[Arch]) -> Result<String> {
    let mut cargo = shell::cargo();
    cargo.args(["metadata", "--locked", "--format-version=1"]);
    cargo.args(arches.iter().map(|arch| format!("--filter-platform={}", arch.target())));
    let mut users: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for package in serde_json::from_str::<Metadata>(&shell::output(&mut cargo, "")?)?.packages {
        let id = (package.name.clone(), package.version.clone());
        let Some(licence) = crates.get(&id).filter(|_| package.source.is_some()) else { continue };
        for text in package.texts(licence)? {
            users.entry(text).or_default().push(format!("{} {}", package.name, package.version));
        }
    }
    let section =
        |(text, users): (String, Vec<String>)| format!("{0}\n{1}\n{0}\n\n{text}\n", "=".repeat(80), users.join("\n"));
    Ok(users.into_iter().map(section).collect())
}

impl Package {
    /// Its own, and those of the code that it has taken from others.
    fn texts(&self, licence: &str) -> Result<Vec<String>> {
        let (mut texts, mut has_its_own) = (Vec::new(), false);
        for entry in WalkDir::new(self.manifest_path.with_file_name("")) {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().to_uppercase();
            if entry.file_type().is_file() && FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
                let text = fs::read_to_string(entry.path())?;
                // A link that was packed on Windows is a file with only its target's path.
                if !text.starts_with("../") {
                    has_its_own |= entry.depth() == 1;
                    texts.push(text);
                }
            }
        }
        if !has_its_own {
            texts.push(self.notice(licence)?);
        }
        Ok(texts)
    }

    /// For a crate that is published without its text.
    fn notice(&self, licence: &str) -> Result<String> {
        let is_common = licence.split(" OR ").any(|choice| COMMON.contains(&choice));
        ensure!(is_common, "the crate {} is under {licence}, and has no file with that text", self.name);
        let holders = if self.authors.is_empty() { "the crate's authors".into() } else { self.authors.join(", ") };
        Ok(format!("Copyright {holders}\n\nLicensed under {licence}, whose terms stand elsewhere in this file.\n"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::release::crates;

    #[test]
    fn only_a_common_text_can_be_missing() {
        let source = tempfile::tempdir().unwrap();
        let (name, manifest_path) = ("plots".into(), source.path().join("Cargo.toml"));
        let package =
            Package { name, version: "1".into(), authors: vec!["A. Author".into()], source: None, manifest_path };
        fs::write(source.path().join("LICENSE"), "../LICENSE").unwrap();
        fs::create_dir(source.path().join("tables")).unwrap();
        fs::write(source.path().join("tables/LICENSE-UNICODE"), "another's").unwrap();

        let [other, notice] = &package.texts("MIT").unwrap()[..] else { panic!() };
        assert_eq!(other, "another's");
        assert!(notice.starts_with("Copyright A. Author\n\nLicensed under MIT"), "{notice}");
        assert!(package.texts("ISC").unwrap_err().to_string().contains("plots is under ISC"));
        fs::write(source.path().join("License-ISC"), "its own").unwrap();
        assert!(package.texts("ISC").unwrap().contains(&"its own".into()));
    }

    /// A new dependency would otherwise fail only the release.
    #[test]
    fn every_linked_crate_has_its_licence() {
        let crates = crates::linked(&[Arch::HOST]).unwrap();
        let file = collect(&crates, &[Arch::HOST]).unwrap();
        for (name, version) in crates.keys().filter(|(name, _)| !name.starts_with("drey")) {
            assert!(file.contains(&format!("\n{name} {version}\n")), "{name} {version}");
        }
        assert!(file.contains("Apache License") && file.contains("Permission is hereby granted, free of charge"));
    }
}
