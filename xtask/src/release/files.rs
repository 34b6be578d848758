//! Where a release's files are, and where they are to be published.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::address::{ImageRepository, Repository};
use crate::image::{self, Arch, VERSION};
use crate::shell;

pub(crate) struct Release {
    pub(super) repository: Repository,
    pub(super) image: ImageRepository,
    pub(super) directory: PathBuf,
}

impl Release {
    /// Its addresses lead nowhere.
    pub(crate) fn for_the_lab(directory: PathBuf) -> Result<Self> {
        Ok(Self { repository: "https://drey.invalid".parse()?, image: "localhost/drey".parse()?, directory })
    }

    pub(crate) fn image_file(&self) -> PathBuf {
        self.file("image.tar")
    }

    pub(crate) fn chart_file(&self) -> PathBuf {
        self.directory.join(format!("drey-{VERSION}.tgz"))
    }

    pub(crate) fn archive_file(&self, arch: Arch) -> PathBuf {
        self.file(&format!("linux-{}.tar.gz", arch.name()))
    }

    pub(super) fn licences_file(&self) -> PathBuf {
        self.file("third-party-licences.txt")
    }

    pub(super) fn file(&self, ending: &str) -> PathBuf {
        self.directory.join(format!("drey-{VERSION}-{ending}"))
    }
}

/// `archive` ends in `.tar.gz`.
pub(super) fn compress(directory: &Path, archive: &Path) -> Result<()> {
    let plain = archive.with_extension("");
    image::tar(directory, &plain)?;
    shell::run(Command::new("gzip").arg("--no-name").arg(plain))
}
