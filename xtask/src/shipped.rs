//! Tests of Drey in the forms in which users get it. Each makes a release build.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

use crate::image::{Arch, Binaries};
use crate::{release, shell};

/// `cargo xtask from-git`: the demo, with the binary that `cargo install` makes of the last commit.
pub(crate) fn from_git() -> Result<()> {
    let elsewhere = tempfile::tempdir()?;
    install_from_git(elsewhere.path())?;
    let binary = elsewhere.path().join("bin/drey");
    shell::run(shell::xtask()?.arg("demo").env("DREY_BINARY", binary).current_dir(&elsewhere))
}

/// Cargo's copy of the source is gone afterwards, so a binary that needs a file of it fails.
fn install_from_git(root: &Path) -> Result<()> {
    shell::stage("Installing the last commit with `cargo install`");
    let (home, usual) = (tempfile::tempdir()?, cargo_home()?);
    for shared in ["registry", "config.toml"].into_iter().filter(|name| usual.join(name).exists()) {
        symlink(usual.join(shared), home.path().join(shared))?;
    }
    let url = url::Url::from_file_path(shell::root()).ok().context("the checkout's path is not absolute")?;
    let mut cargo = shell::cargo();
    cargo.args(["install", "--locked", "--git", url.as_str(), "drey", "--root"]).arg(root);
    shell::run(cargo.current_dir(root).env("CARGO_HOME", home.path()).env_remove("CARGO_TARGET_DIR"))
}

fn cargo_home() -> Result<PathBuf> {
    let usual = || std::env::home_dir().map(|home| home.join(".cargo"));
    std::env::var_os("CARGO_HOME").map(PathBuf::from).or_else(usual).context("set CARGO_HOME")
}

/// `cargo xtask from-release`: makes a release, and runs the scenarios of `install` on its binary, image and chart.
pub(crate) fn from_release(binaries: Binaries) -> Result<()> {
    let elsewhere = tempfile::tempdir()?;
    let release = release::Release::for_the_lab(elsewhere.path().join("release"))?;
    release.make(&binaries.obtain()?)?;
    shell::run(Command::new("tar").arg("-xzf").arg(release.archive_file(Arch::HOST)).current_dir(&elsewhere))?;
    let mut install = shell::xtask()?;
    install.env("DREY_BINARY", elsewhere.path().join("drey"));
    install.arg("install").arg("--image").arg(release.image_file()).arg("--chart").arg(release.chart_file());
    shell::run(install.current_dir(&elsewhere))
}
