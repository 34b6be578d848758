//! The files of the data directory.

use std::fs;
use std::path::Path;

use anyhow::{Context, Error, Result, ensure};
use drey_api::config::{Defaults, FileFormat};
use drey_api::{Kind, yaml};
use serde_json::Value;

#[derive(Clone)]
pub(crate) struct File {
    /// With its directory, as in `examples/basic.yaml`.
    pub(crate) name: String,
    pub(crate) text: String,
}

impl File {
    fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
        let directory = path.parent().and_then(Path::file_name).unwrap_or_default();
        Ok(Self { name: format!("{}/{}", directory.display(), path.file_name().unwrap_or_default().display()), text })
    }

    pub(crate) fn documents(&self) -> Result<Vec<Value>> {
        yaml::documents(&self.text).map_err(Error::msg).with_context(|| self.name.clone())
    }
}

/// The files under `dir` whose names end in `suffix`. Without any, a check would pass for nothing.
pub(crate) fn files(dir: &Path, suffix: &str) -> Result<Vec<File>> {
    let (mut found, mut directories) = (Vec::new(), vec![dir.to_owned()]);
    while let Some(dir) = directories.pop() {
        for entry in fs::read_dir(&dir).with_context(|| format!("cannot list {}", dir.display()))? {
            let path = entry?.path();
            if path.is_dir() {
                directories.push(path);
            } else if path.to_string_lossy().ends_with(suffix) {
                found.push(File::read(&path)?);
            }
        }
    }
    ensure!(!found.is_empty(), "{} has no *{suffix} file", dir.display());
    found.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(found)
}

pub(crate) fn chart_defaults(dir: &Path) -> Result<Defaults> {
    let file = File::read(&dir.join(FileFormat::Lines.file_name()))?;
    Ok(Defaults::new(FileFormat::Lines.parse(&file.text).map_err(Error::msg)?.config))
}

/// `None` for a document that is not one of Flink's resources.
pub(crate) fn kind_of(document: &Value) -> Option<Kind> {
    Kind::from_word(document["kind"].as_str()?)
}

/// Empty for anything but a string.
pub(crate) fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// The recordings of the lab's counter job that are in the repository.
#[cfg(test)]
pub(crate) fn committed(dir: &str, suffix: &str) -> Vec<File> {
    files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../crates/flink/tests/data").join(dir), suffix).unwrap()
}
