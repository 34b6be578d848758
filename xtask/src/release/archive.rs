//! The binary of one architecture, with the licences.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use anyhow::Result;

use super::files::{Release, compress};
use crate::image::{Arch, Binary};
use crate::shell;

/// The binary's name in the archive.
pub(super) const PROGRAM: &str = "drey";

pub(super) struct Archive {
    pub(super) arch: Arch,
    pub(super) file: PathBuf,
}

impl Archive {
    pub(super) fn pack(binary: &Binary, release: &Release) -> Result<Self> {
        let (arch, files) = (binary.arch, tempfile::tempdir()?);
        let (own, others) = (shell::root().join("LICENSE"), release.licences_file());
        for (source, name, mode) in
            [(&binary.file, PROGRAM, 0o755), (&own, "LICENSE", 0o644), (&others, "THIRD-PARTY-LICENSES", 0o644)]
        {
            fs::copy(source, files.path().join(name))?;
            fs::set_permissions(files.path().join(name), Permissions::from_mode(mode))?;
        }
        let file = release.archive_file(arch);
        compress(files.path(), &file)?;
        Ok(Self { arch, file })
    }
}
