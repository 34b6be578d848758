//! `cargo xtask release`: every file of a release, in one directory. It publishes nothing.

mod address;
mod archive;
mod chart;
mod crates;
mod files;
mod krew;
mod licences;
mod sbom;

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use address::{ImageRepository, Repository, TAG};
use anyhow::{Context, Result, ensure};
use archive::Archive;
pub(crate) use files::Release;
use files::compress;

use crate::image::{self, Binaries, Binary, Built};
use crate::install::bundle;
use crate::shell;

#[derive(clap::Args)]
pub(crate) struct Options {
    /// The project's page. The files are to be published under URL/releases/download/vVERSION
    #[arg(long, value_name = "URL")]
    repository: Repository,
    /// Where the image is to be pushed, as REGISTRY/NAME with no tag
    #[arg(long)]
    image: ImageRepository,
    /// Fail unless this git tag is that of the version
    #[arg(long)]
    tag: Option<String>,
    /// An empty or new directory for the files; by default `target/dist/release`, which is emptied
    #[arg(long)]
    output: Option<PathBuf>,
    #[command(flatten)]
    binaries: Binaries,
}

pub(crate) fn run(Options { repository, image, tag, output, binaries }: Options) -> Result<()> {
    if let Some(tag) = tag {
        ensure!(tag == TAG, "the tag is {tag}, but the version in Cargo.toml needs the tag {TAG}");
    }
    let directory = output.map_or_else(|| image::new_dist_dir("release"), Ok)?;
    let is_unused = !fs::read_dir(&directory).is_ok_and(|mut files| files.next().is_some());
    ensure!(is_unused, "{} is not empty", directory.display());
    let built = binaries.obtain()?;
    built.binaries.iter().try_for_each(Binary::require_static)?;
    Release { repository, image, directory: std::path::absolute(directory)? }.make(&built)
}

impl Release {
    pub(crate) fn make(&self, built: &Built) -> Result<()> {
        fs::create_dir_all(&self.directory).with_context(|| format!("cannot create {}", self.directory.display()))?;
        shell::stage("Listing the dependencies");
        let arches: Vec<_> = built.binaries.iter().map(|binary| binary.arch).collect();
        let crates = crates::linked(&arches)?;
        sbom::write(&crates, &self.file("sbom.cdx.json"))?;
        fs::write(self.licences_file(), licences::collect(&crates, &arches)?)?;
        shell::stage("Packing the image and the binaries");
        built.pack(self.image.as_str(), Some(&self.licences_file()), &self.image_file())?;
        let archives = built.binaries.iter().map(|binary| Archive::pack(binary, self)).collect::<Result<Vec<_>>>()?;
        shell::stage("Writing the chart, the OLM bundle and the Krew manifest");
        chart::package(self)?;
        self.pack_bundle()?;
        krew::write(&archives, self)?;
        print!("{}", self.write_checksums()?);
        println!("{} holds the release {TAG}", self.directory.display());
        Ok(())
    }

    fn pack_bundle(&self) -> Result<()> {
        let files = tempfile::tempdir()?;
        bundle::write_to(files.path(), &self.image.tagged(), Some(self.repository.as_str()))?;
        compress(files.path(), &self.file("olm-bundle.tar.gz"))
    }

    fn write_checksums(&self) -> Result<String> {
        let mut sha256sum = Command::new("sha256sum");
        let sums = shell::output(sha256sum.args(image::names_in(&self.directory)?).current_dir(&self.directory), "")?;
        fs::write(self.directory.join("SHA256SUMS"), &sums)?;
        Ok(sums)
    }
}
