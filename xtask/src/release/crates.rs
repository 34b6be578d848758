//! The crates that are linked into the binary.

use std::collections::BTreeMap;

use anyhow::{Context, Result};

use crate::image::Arch;
use crate::shell;

/// The licence of each crate, by its name and version.
pub(super) type Crates = BTreeMap<(String, String), String>;

pub(super) fn linked(arches: &[Arch]) -> Result<Crates> {
    let mut tree = shell::cargo();
    tree.args(["tree", "--locked", "--package=drey", "--edges=normal,no-proc-macro", "--prefix=none", "--color=never"]);
    tree.arg("--format=|{l}|{p}").args(arches.iter().map(|arch| format!("--target={}", arch.target())));
    shell::output(&mut tree, "")?.lines().filter(|line| !line.is_empty()).map(parse_line).collect()
}

/// A line is like `|MIT/Apache-2.0|bytes v1.2.3 (*)`.
pub(super) fn parse_line(line: &str) -> Result<((String, String), String)> {
    let parse = || {
        let (licence, package) = line.strip_prefix('|')?.split_once('|')?;
        let mut words = package.split(' ');
        let id = (words.next()?.into(), words.next()?.strip_prefix('v')?.into());
        // The slash is Cargo's older spelling of OR.
        Some((id, licence.split('/').map(str::trim).collect::<Vec<_>>().join(" OR ")))
    };
    parse().with_context(|| format!("cannot read `{line}` of `cargo tree`"))
}
