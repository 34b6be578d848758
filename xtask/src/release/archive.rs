//! The binary of one architecture, with the licences.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::files::{Release, compress};
use crate::image::Arch;
use crate::shell;

/// The binary's name in the archive.
pub(super) const PROGRAM: &str = "drey";

pub(super) struct Archive {
    pub(super) arch: Arch,
    pub(super) file: PathBuf,
}

impl Archive {
    pub(super) fn pack(binary: &Path, release: &Release) -> Result<Self> {
        let (arch, files) = (Arch::of(binary)?, tempfile::tempdir()?);
        let (own, others) = (shell::root().join("LICENSE"), release.licences_file());
        for (source, name, mode) in
            [(binary, PROGRAM, 0o755), (&own, "LICENSE", 0o644), (&others, "THIRD-PARTY-LICENSES", 0o644)]
        {
            fs::copy(source, files.path().join(name))?;
            fs::set_permissions(files.path().join(name), Permissions::from_mode(mode))?;
        }
        let file = release.file(&format!("linux-{}.tar.gz", arch.name()));
        compress(files.path(), &file)?;
        Ok(Self { arch, file })
    }
}
