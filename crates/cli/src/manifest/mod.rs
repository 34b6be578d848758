//! Flink's resources in the user's files, read as `kubectl apply` would read them.

mod outline;

use std::fmt;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use drey_api::{GROUP, Kind, yaml};
pub use outline::Outline;
use serde::Serialize;
use serde_json::Value;

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct FileArgs {
    /// A file, a directory, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present = "kustomize", num_args = 1..)]
    paths: Vec<PathBuf>,
    /// A directory with a kustomization, which `kubectl kustomize` builds
    #[arg(short = 'k', long, value_name = "DIRECTORY")]
    kustomize: Option<PathBuf>,
    /// Also read the directories inside a directory
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// A document of one of Flink's kinds, or of an unknown kind in Flink's group.
#[derive(Debug)]
pub(crate) struct Manifest {
    pub(crate) kind: Option<Kind>,
    pub(crate) json: Value,
    file: String,
    outline: Outline,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct Place {
    pub(crate) file: String,
    pub(crate) line: Option<u64>,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file)?;
        self.line.map_or(Ok(()), |line| write!(f, ":{line}"))
    }
}

impl Manifest {
    pub(crate) fn place_of(&self, field: &str) -> Place {
        Place { file: self.file.clone(), line: self.outline.line_of(field).or_else(|| self.outline.line_of("kind")) }
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        self.json["metadata"]["namespace"].as_str().filter(|name| !name.is_empty())
    }
}

impl FileArgs {
    /// Other files, which are read in the same way.
    pub(crate) fn with_paths(&self, paths: &[PathBuf]) -> Self {
        Self { paths: paths.to_vec(), kustomize: None, recursive: self.recursive }
    }

    /// As [`Self::read_any`], and fails if no document is of Flink's kinds.
    pub(crate) fn read(&self) -> Result<Vec<Manifest>> {
        let manifests = self.read_any()?;
        if manifests.is_empty() {
            let paths: Vec<_> = self.paths.iter().chain(&self.kustomize).map(|it| it.display().to_string()).collect();
            let hint =
                if !self.recursive && self.paths.iter().any(|path| path.is_dir()) { "; -R looks deeper" } else { "" };
            bail!("no document in {} has one of Flink's kinds{hint}", paths.join(", "));
        }
        Ok(manifests)
    }

    /// Fails if any file cannot be read, and names all that cannot.
    pub(crate) fn read_any(&self) -> Result<Vec<Manifest>> {
        let mut files = Vec::new();
        for path in &self.paths {
            if path.is_dir() { self.list(path, &mut files)? } else { files.push(path.clone()) }
        }
        let (mut manifests, mut errors) = (Vec::new(), Vec::new());
        for file in &files {
            let name = if file == "-" { "<stdin>".into() } else { file.display().to_string() };
            match read_text(file).and_then(|text| parse(&name, &text)) {
                Ok(found) => manifests.extend(found),
                Err(error) => errors.push(format!("{name}: {error:#}")),
            }
        }
        ensure!(errors.is_empty(), errors.join("\n"));
        if let Some(directory) = &self.kustomize {
            let name = format!("<kustomize {}>", directory.display());
            manifests.extend(kustomize(directory).and_then(|text| parse(&name, &text)).context(name)?);
        }
        Ok(manifests)
    }

    /// Links to directories are not followed, so the walk ends.
    fn list(&self, directory: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
        let entries = directory.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut entries: Vec<_> = entries.with_context(|| format!("cannot list {}", directory.display()))?;
        entries.sort();
        for path in entries {
            if path.is_file() && path.extension().is_some_and(|found| EXTENSIONS.iter().any(|known| found == *known)) {
                files.push(path);
            } else if self.recursive && path.is_dir() && !path.is_symlink() {
                self.list(&path, files)?;
            }
        }
        Ok(())
    }
}

fn kustomize(directory: &Path) -> Result<String> {
    // kubectl would take anything else for a repository to fetch, or for a flag.
    ensure!(directory.is_dir(), "there is no such directory");
    let built = Command::new("kubectl").arg("kustomize").arg(std::path::absolute(directory)?).output();
    let built = built.context("cannot run kubectl")?;
    ensure!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr).trim_end());
    Ok(String::from_utf8(built.stdout)?)
}

fn read_text(file: &Path) -> Result<String> {
    let source: Box<dyn Read> =
        if file == "-" { Box::new(std::io::stdin()) } else { Box::new(std::fs::File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(yaml::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() <= yaml::MAX_BYTES, "it is larger than the limit of {} MiB", yaml::MAX_BYTES >> 20);
    // As for kubectl, a byte-order mark selects the encoding. PowerShell's `>` writes UTF-16.
    match &bytes[..] {
        [0xff, 0xfe, text @ ..] => utf16(text, u16::from_le_bytes),
        [0xfe, 0xff, text @ ..] => utf16(text, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, text @ ..] | text => str::from_utf8(text).map(Into::into).map_err(|error| {
            let line = text[..error.valid_up_to()].split(|byte| *byte == b'\n').count();
            anyhow!("line {line} is not UTF-8; save the file as UTF-8")
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String> {
    let (pairs, rest) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| rest.is_empty()).context("it is not valid UTF-16; save the file as UTF-8")
}

pub(crate) fn parse(file: &str, text: &str) -> Result<Vec<Manifest>> {
    let documents: Vec<Value> = yaml::manifests(text).map_err(anyhow::Error::msg)?;
    let outlines = yaml::manifests::<Outline>(text).unwrap_or_default().into_iter();
    let mut found = Vec::new();
    for (json, outline) in documents.into_iter().zip(outlines.chain(std::iter::repeat_with(Outline::default))) {
        collect(file, json, &outline, &mut found);
    }
    Ok(found)
}

fn collect(file: &str, mut json: Value, outline: &Outline, found: &mut Vec<Manifest>) {
    let word = json["kind"].as_str().unwrap_or_default();
    let kind = Kind::from_word(word);
    if word.ends_with("List") && json["items"].is_array() {
        let no_lines = Outline::default();
        for (index, item) in json["items"].as_array_mut().into_iter().flatten().enumerate() {
            let lines = outline.child("items").and_then(|items| items.child(&index.to_string()));
            collect(file, item.take(), lines.unwrap_or(&no_lines), found);
        }
    } else if kind.is_some() || json["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP)) {
        drop_zero_fractions(&mut json);
        found.push(Manifest { kind, json, file: file.into(), outline: outline.clone() });
    }
}

/// kubectl sends `1.0` as `1`. As an option's text they differ, which would look like an edit.
fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.to_string().strip_suffix(".0").and_then(|text| text.parse::<i64>().ok()) {
                *value = whole.into();
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn values_are_those_that_kubectl_would_send() {
        let text = "kind: FlinkDeployment\nspec: {a: yes, b: 'yes', c: 1.0, d: 0644, e: 1.20, f: off}";
        let expected = json!({"a": true, "b": "yes", "c": 1, "d": 420, "e": 1.2, "f": false});
        assert_eq!(parse("f", text).unwrap()[0].json["spec"], expected);
    }

    #[test]
    fn lines_survive_other_documents_lists_anchors_and_nesting() {
        let text = "\
kind: Secret
---
---
kind: List
items:
  - kind: ConfigMap
    data: &shared
      state.backend: rocksdb
  - kind: FlinkSessionJob
    spec:
      flinkConfiguration:
        <<: *shared
        execution.checkpointing:
          dir: x
        execution.checkpointing.interval: 1
      job:
        args:
          - a
          - b
";
        let [manifest] = &parse("f", text).unwrap()[..] else { panic!("one resource is Flink's") };
        for (field, line) in [
            ("spec.flinkConfiguration[state.backend]", 8),
            ("spec.flinkConfiguration[execution.checkpointing.dir]", 14),
            ("spec.flinkConfiguration[execution.checkpointing.interval]", 15),
            ("spec.flinkConfiguration[absent]", 11),
            ("spec.job.args[1]", 19),
            ("metadata.name", 9),
        ] {
            assert_eq!(manifest.place_of(field).line, Some(line), "{field}");
        }
    }

    #[test]
    fn a_directory_gives_its_manifests_in_any_unicode_encoding() {
        let directory = tempfile::tempdir().unwrap();
        let text = "\u{feff}kind: FlinkDeployment\r\n";
        std::fs::create_dir(directory.path().join("inner")).unwrap();
        std::fs::write(directory.path().join("a.yaml"), text).unwrap();
        std::fs::write(directory.path().join("notes.txt"), "[").unwrap();
        let wide: Vec<_> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        std::fs::write(directory.path().join("inner/b.yml"), wide).unwrap();
        let read = |recursive| FileArgs { paths: vec![directory.path().into()], kustomize: None, recursive }.read();
        assert_eq!([false, true].map(|recursive| read(recursive).unwrap().len()), [1, 2]);

        std::fs::write(directory.path().join("c.yaml"), b"a: 1\nb: caf\xe9\n").unwrap();
        assert!(read(false).unwrap_err().to_string().ends_with("c.yaml: line 2 is not UTF-8; save the file as UTF-8"));
    }

    #[test]
    fn endless_nesting_and_alias_bombs_are_refused() {
        let bomb = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)));
        let bomb = bomb.fold("a0: &a0 x\n".to_owned(), |text, line| text + &line);
        for text in ["[".repeat(1 << 20), "- ".repeat(1 << 19), bomb] {
            let error = parse("f", &text).unwrap_err().to_string();
            assert!(error.contains("nested too deeply"), "{error}");
        }
    }
}
