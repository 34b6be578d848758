//! `cargo xtask image`: an OCI archive, made with `tar` and `gzip`. The same binary gives the same digest.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{shell, tools};

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");
/// What a runtime takes the name `drey` to mean.
pub(crate) const UNPUBLISHED: &str = "docker.io/library/drey";
const STATIC: &str = "-C target-feature=+crt-static";
/// This saves 0.7 MiB of resident memory. With an older C library the program links, and does not start.
const PACKED_RELOCATIONS: &str = "-C link-arg=-Wl,-z,pack-relative-relocs";
/// The linker runs in the workspace's root.
const CODE_ORDER: &str = "link-arg=-Wl,-T,deploy/rarely-run.ld";
const MEDIA: &str = "application/vnd.oci.image";
const MAX_RELEASE_BYTES: u64 = 20_000_000;

#[derive(clap::Args)]
pub(crate) struct Options {
    #[command(flatten)]
    binaries: Binaries,
    /// Where to write the archive; `target/dist/drey-VERSION.tar` by default
    #[arg(long)]
    output: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct Binaries {
    /// What to build for; this machine's by default
    #[arg(long, value_delimiter = ',')]
    arch: Vec<Arch>,
    /// Pack this binary and build none. Give one for each architecture
    #[arg(long, conflicts_with = "arch")]
    binary: Vec<PathBuf>,
}

impl Binaries {
    pub(crate) fn obtain(self) -> Result<Built> {
        if !self.binary.is_empty() {
            let binaries = self.binary.into_iter().map(Binary::at).collect::<Result<_>>()?;
            return Ok(Built { binaries, max_bytes: u64::MAX });
        }
        let arches = if self.arch.is_empty() { vec![Arch::HOST] } else { self.arch };
        let binaries = arches.into_iter().map(|arch| Binary::at(build("drey", arch)?)).collect::<Result<_>>()?;
        Ok(Built { binaries, max_bytes: MAX_RELEASE_BYTES })
    }
}

pub(crate) struct Binary {
    pub(crate) file: PathBuf,
    pub(crate) arch: Arch,
}

impl Binary {
    pub(crate) fn at(file: PathBuf) -> Result<Self> {
        Ok(Self { arch: Arch::of(&file)?, file })
    }

    pub(crate) fn require_static(&self) -> Result<()> {
        shell::require("readelf", "binutils")?;
        let headers = shell::output(Command::new("readelf").arg("--program-headers").arg(&self.file), "")?;
        let file = self.file.display();
        ensure!(!headers.contains("INTERP"), "{file} needs shared libraries; build it as the Dockerfile does");
        Ok(())
    }
}

/// A binary for each architecture.
pub(crate) struct Built {
    pub(crate) binaries: Vec<Binary>,
    /// Of an image, compressed.
    max_bytes: u64,
}

impl Built {
    /// `licences` is a file with those of the binary's crates.
    pub(crate) fn pack(&self, repository: &str, licences: Option<&Path>, output: &Path) -> Result<()> {
        let largest = pack_as(repository, &self.binaries, licences, output)?;
        println!("{} holds {}, of {largest} bytes compressed", output.display(), short_name(repository));
        ensure!(largest < self.max_bytes, "a release must be under {} bytes", self.max_bytes);
        Ok(())
    }
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    pub(crate) const HOST: Self = if cfg!(target_arch = "aarch64") { Self::Arm64 } else { Self::Amd64 };

    /// As in an image.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        }
    }

    /// As in a compiler's name.
    const fn cpu(self) -> &'static str {
        match self {
            Self::Amd64 => "x86_64",
            Self::Arm64 => "aarch64",
        }
    }

    pub(crate) fn target(self) -> String {
        format!("{}-unknown-linux-gnu", self.cpu())
    }

    fn of(binary: &Path) -> Result<Self> {
        let mut header = [0; 20];
        File::open(binary)
            .and_then(|mut file| file.read_exact(&mut header))
            .with_context(|| format!("cannot read {}", binary.display()))?;
        match header {
            [0x7f, b'E', b'L', b'F', .., 0x3e, 0] => Ok(Self::Amd64),
            [0x7f, b'E', b'L', b'F', .., 0xb7, 0] => Ok(Self::Arm64),
            _ => bail!("{} is not a Linux program for amd64 or arm64", binary.display()),
        }
    }
}

fn target_dir() -> PathBuf {
    shell::root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

/// Where packages go.
pub(crate) fn dist_dir() -> Result<PathBuf> {
    let directory = target_dir().join("dist");
    fs::create_dir_all(&directory)?;
    Ok(directory)
}

/// A directory among the packages, without what an earlier run left in it.
pub(crate) fn new_dist_dir(name: &str) -> Result<PathBuf> {
    let directory = dist_dir()?.join(name);
    if directory.exists() {
        fs::remove_dir_all(&directory)?;
    }
    fs::create_dir(&directory)?;
    Ok(directory)
}

pub(crate) fn run(Options { binaries, output }: Options) -> Result<()> {
    let output = output.map_or_else(|| dist_dir().map(|dist| dist.join(format!("drey-{VERSION}.tar"))), Ok)?;
    binaries.obtain()?.pack(UNPUBLISHED, None, &output)
}

/// A package's program for this machine, built as the image's is.
pub(crate) fn build_for_host(package: &str) -> Result<PathBuf> {
    build(package, Arch::HOST)
}

fn build(package: &str, arch: Arch) -> Result<PathBuf> {
    let (name, target) = (arch.name(), arch.target());
    let mut cargo = shell::cargo();
    cargo.args(["rustc", "--bin", package, "--release", "--locked", "--package", package, "--target", &target]);
    cargo.arg("--target-dir").arg(target_dir());
    cargo.args(["--", "-C", CODE_ORDER]);
    if arch == Arch::HOST {
        cargo.env("RUSTFLAGS", format!("{STATIC} {PACKED_RELOCATIONS}"));
    } else {
        let linker = format!("{}-linux-gnu-gcc", arch.cpu());
        shell::require(&linker, &format!("Debian's crossbuild-essential-{name}"))?;
        shell::run(Command::new("rustup").current_dir(shell::root()).args(["target", "add", &target]))?;
        cargo.env(format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_")), linker);
        cargo.env("RUSTFLAGS", STATIC);
    }
    shell::stage(&format!("Building {package} for {name}"));
    shell::run(&mut cargo)?;
    let program = target_dir().join(target).join("release").join(package);
    if arch == Arch::HOST {
        shell::output(Command::new(&program).arg("--help"), "").context("building it needs glibc 2.36 or newer")?;
    }
    Ok(program)
}

/// As the image `drey`.
pub(crate) fn pack(binary: PathBuf, output: &Path) -> Result<()> {
    pack_as(UNPUBLISHED, &[Binary::at(binary)?], None, output).map(drop)
}

/// With the tag, as Docker shows it.
fn short_name(repository: &str) -> String {
    format!("{}:{VERSION}", repository.trim_start_matches("docker.io/library/"))
}

/// Returns the size of the largest layer.
fn pack_as(repository: &str, binaries: &[Binary], licences: Option<&Path>, output: &Path) -> Result<u64> {
    if tools::is_debian() {
        tools::install(&["ca-certificates", "tzdata"])?;
    }
    let layout = Layout::new()?;
    let mut images: Vec<Image> = Vec::new();
    for binary in binaries {
        let arch = binary.arch;
        ensure!(images.iter().all(|image| image.arch != arch), "there are two binaries for {}", arch.name());
        images.push(layout.add_image(binary, licences)?);
    }
    let index = |manifests: Vec<&Value>| json!({"schemaVersion": 2, "mediaType": format!("{MEDIA}.index.v1+json"), "manifests": manifests});
    let mut named = layout.add_json("index", &index(images.iter().map(|image| &image.manifest).collect()))?;
    named["annotations"] = json!({
        "org.opencontainers.image.ref.name": VERSION,
        "io.containerd.image.name": format!("{repository}:{VERSION}"),
    });
    layout.write("index.json", &index(vec![&named]))?;
    layout.write("oci-layout", &json!({"imageLayoutVersion": "1.0.0"}))?;
    // `docker load` reads this, and takes one architecture.
    if let Some(Image { config, layer, .. }) = images.iter().find(|image| image.arch == Arch::HOST).or(images.first()) {
        let path = |blob: &Value| format!("blobs/{}", blob["digest"].as_str().unwrap_or_default().replace(':', "/"));
        let entry = json!({"Config": path(config), "RepoTags": [short_name(repository)], "Layers": [path(layer)]});
        layout.write("manifest.json", &json!([entry]))?;
    }
    tar(layout.0.path(), output)?;
    Ok(images.iter().filter_map(|image| image.layer["size"].as_u64()).max().unwrap_or(0))
}

/// Each value is the descriptor of a blob.
struct Image {
    arch: Arch,
    manifest: Value,
    config: Value,
    layer: Value,
}

struct Layout(tempfile::TempDir);

impl Layout {
    fn new() -> Result<Self> {
        let directory = tempfile::tempdir()?;
        fs::create_dir_all(directory.path().join("blobs/sha256"))?;
        Ok(Self(directory))
    }

    fn add_image(&self, &Binary { ref file, arch }: &Binary, licences: Option<&Path>) -> Result<Image> {
        let (scratch, layer) = (tempfile::tempdir()?, self.0.path().join("layer"));
        let root = scratch.path().join("root");
        shell::run(Command::new(shell::root().join("deploy/image-root.sh")).arg(file).arg(&root).args(licences))?;
        tar(&root, &layer)?;
        let content = digest(&layer)?;
        shell::run(Command::new("gzip").arg("--no-name").arg(&layer))?;
        let layer = self.add("layer.gz", &format!("{MEDIA}.layer.v1.tar+gzip"))?;

        let platform = json!({"os": "linux", "architecture": arch.name()});
        let mut config = platform.clone();
        config["rootfs"] = json!({"type": "layers", "diff_ids": [format!("sha256:{content}")]});
        config["config"] = json!({
            "User": "9999:9999",
            "Env": ["PATH=/usr/local/bin"],
            "Entrypoint": ["/docker-entrypoint.sh"],
            "Cmd": ["help"],
            "Labels": {"org.opencontainers.image.title": "drey", "org.opencontainers.image.licenses": "Apache-2.0"},
        });
        let config = self.add_json("config", &config)?;
        let manifest = json!({
            "schemaVersion": 2, "mediaType": format!("{MEDIA}.manifest.v1+json"), "config": config, "layers": [layer],
        });
        let mut manifest = self.add_json("manifest", &manifest)?;
        manifest["platform"] = platform;
        Ok(Image { arch, manifest, config, layer })
    }

    fn write(&self, name: &str, value: &Value) -> Result<()> {
        Ok(fs::write(self.0.path().join(name), value.to_string())?)
    }

    fn add_json(&self, kind: &str, value: &Value) -> Result<Value> {
        self.write(kind, value)?;
        self.add(kind, &format!("{MEDIA}.{kind}.v1+json"))
    }

    /// Moves a file of the layout to where its digest says.
    fn add(&self, name: &str, media_type: &str) -> Result<Value> {
        let file = self.0.path().join(name);
        let (digest, size) = (digest(&file)?, fs::metadata(&file)?.len());
        fs::rename(file, self.0.path().join("blobs/sha256").join(&digest))?;
        Ok(json!({"mediaType": media_type, "digest": format!("sha256:{digest}"), "size": size}))
    }
}

/// In order.
pub(crate) fn names_in(directory: &Path) -> Result<Vec<OsString>> {
    let mut names = fs::read_dir(directory)?.map(|entry| Ok(entry?.file_name())).collect::<Result<Vec<_>>>()?;
    names.sort();
    Ok(names)
}

pub(crate) fn tar(directory: &Path, archive: &Path) -> Result<()> {
    let names = names_in(directory)?;
    let timeless = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--force-local"];
    shell::run(Command::new("tar").args(timeless).arg("-cf").arg(archive).arg("-C").arg(directory).args(names))
}

pub(crate) fn digest(file: &Path) -> Result<String> {
    let line = shell::output(Command::new("sha256sum").arg(file), "")?;
    Ok(line.trim_start_matches('\\').chars().take(64).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_binary_with_shared_libraries_is_not_static() {
        let error = Binary::at("/usr/bin/true".into()).unwrap().require_static().unwrap_err();
        assert!(error.to_string().starts_with("/usr/bin/true needs shared libraries"), "{error}");
    }
}
