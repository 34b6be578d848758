//! Installs the programs that tasks need, from Debian and from conda-forge.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::shell;

/// Debian's packages for the programs that tasks ask for by name. `lab/lab` installs its own.
const PACKAGES: [(&str, &[&str]); 8] = [
    ("aarch64-linux-gnu-gcc", &["crossbuild-essential-arm64"]),
    ("curl", &["curl"]),
    ("lua5.1", &["lua5.1"]),
    ("mvn", &["maven"]),
    ("openssl", &["openssl"]),
    ("readelf", &["binutils"]),
    ("strip", &["binutils"]),
    ("x86_64-linux-gnu-gcc", &["crossbuild-essential-amd64"]),
];

/// `lab/lab` keeps its downloads there too.
pub(crate) fn cache_dir() -> PathBuf {
    std::env::var_os("LAB_CACHE").map_or_else(|| "/var/tmp/flink-lab/cache".into(), PathBuf::from)
}

pub(crate) fn is_debian() -> bool {
    Path::new("/etc/debian_version").exists()
}

fn may_install() -> bool {
    is_debian() && rustix::process::geteuid().is_root()
}

fn is_on_path(program: &str) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|dir| dir.join(program).is_file())
}

/// Installs a missing program if it can, and else tells the user to install `purpose`.
pub(crate) fn require(program: &str, purpose: &str) -> Result<()> {
    if !is_on_path(program)
        && may_install()
        && let Some((_, packages)) = PACKAGES.iter().find(|(name, _)| *name == program)
    {
        install(packages)?;
    }
    ensure!(is_on_path(program), "`{program}` is not on the PATH; install {purpose}.");
    Ok(())
}

/// Installs those of Debian's packages that are missing.
pub(crate) fn install(packages: &[&str]) -> Result<()> {
    let is_installed = |package: &str| {
        let status = ["--show", "--showformat=${db:Status-Status}", package];
        shell::output(Command::new("dpkg-query").args(status), "").is_ok_and(|status| status.starts_with("installed"))
    };
    let missing: Vec<_> = packages.iter().copied().filter(|package| !is_installed(package)).collect();
    if missing.is_empty() {
        return Ok(());
    }
    ensure!(may_install(), "this needs Debian's packages {}; install them, or run it as root", missing.join(", "));
    shell::stage(&format!("Installing {}", missing.join(", ")));
    shell::output(apt().arg("update"), "")?;
    shell::output(apt().args(["install", "--no-install-recommends"]).args(missing), "").map(drop)
}

/// The files of Debian's packages, in a directory that stands for `/`. No service is set up or started.
pub(crate) fn unpack(packages: &[&str]) -> Result<PathBuf> {
    once(packages, |directory| {
        let downloads = tempfile::tempdir()?;
        shell::output(apt().arg("update"), "")?;
        shell::output(apt().arg("download").args(packages).current_dir(&downloads), "")?;
        for package in fs::read_dir(&downloads)? {
            shell::run(Command::new("dpkg").arg("--extract").arg(package?.path()).arg(directory))?;
        }
        Ok(())
    })
}

/// The directory that has the programs of these packages of conda-forge.
pub(crate) fn conda(packages: &[&str]) -> Result<PathBuf> {
    let environment = once(packages, |directory| {
        require("micromamba", "it to get programs from conda-forge")?;
        let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
        shell::output(Command::new("micromamba").args(create).arg(directory).args(packages), "").map(drop)
    })?;
    Ok(environment.join("bin"))
}

/// A directory of the cache for these packages. `fill` creates it, unless an earlier run has.
fn once(packages: &[&str], fill: impl FnOnce(&Path) -> Result<()>) -> Result<PathBuf> {
    let directory = cache_dir().join(packages.join("+").replace('=', "-"));
    let mark = directory.join("done");
    if !mark.exists() {
        shell::stage(&format!("Fetching {}", packages.join(", ")));
        fs::create_dir_all(cache_dir())?;
        if directory.exists() {
            fs::remove_dir_all(&directory)?;
        }
        fill(&directory)?;
        fs::write(mark, "")?;
    }
    Ok(directory)
}

fn apt() -> Command {
    let mut apt = Command::new("apt-get");
    apt.args(["--yes", "-qq"]).env("DEBIAN_FRONTEND", "noninteractive");
    apt
}
