//! Holds today's code against what each release offered and stored. `README.md` says how the recordings are made.
#![cfg(test)]

mod offered;
mod stored;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use flate2::read::GzDecoder;

fn root() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

fn recordings_dir() -> PathBuf {
    root().join("crates/drey/tests/promises")
}

fn read(file: &Path) -> String {
    if file.extension().is_none_or(|extension| extension != "gz") {
        return fs::read_to_string(file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    }
    io::read_to_string(GzDecoder::new(File::open(file).unwrap())).unwrap()
}

/// Each line of each release's file of that name.
fn recorded(file: &str) -> Vec<String> {
    let releases = fs::read_dir(recordings_dir()).unwrap().map(|entry| entry.unwrap().path()).filter(|it| it.is_dir());
    let texts: Vec<_> = releases.map(|release| read(&release.join(file))).collect();
    let lines: Vec<_> = texts.iter().flat_map(|text| text.lines()).map(String::from).collect();
    assert!(!lines.is_empty(), "no release has recorded {file}");
    lines
}
