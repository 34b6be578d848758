//! The Java operator's plugins. None can run, and a validator or a mutator is somebody's policy, so
//! Drey does not go on without one until the administrator has said that it may.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use drey_api::options::IGNORED_PLUGINS;
use rawzip::{RECOMMENDED_BUFFER_SIZE, ZipArchive};

const POLICY_SERVICES: [&str; 2] = [
    "META-INF/services/org.apache.flink.kubernetes.operator.validation.FlinkResourceValidator",
    "META-INF/services/org.apache.flink.kubernetes.operator.mutator.FlinkResourceMutator",
];

pub(crate) fn directory() -> PathBuf {
    std::env::var_os("FLINK_PLUGINS_DIR").map_or_else(|| "/opt/flink/plugins".into(), PathBuf::from)
}

/// A warning for each plugin that Drey may do without.
pub(crate) fn check(directory: &Path, ignored: &[String]) -> Result<Vec<String>, String> {
    let (mut warnings, mut policies) = (Vec::new(), Vec::new());
    let unreadable = |path: &Path, error| format!("cannot tell which plugins {} holds: {error}", path.display());
    for plugin in entries(directory).map_err(|error| unreadable(directory, error))? {
        let name = plugin.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // The first is how a ConfigMap's volume keeps its versions, and the second is a new disk's.
        if !plugin.is_dir() || name.starts_with("..") || name == "lost+found" {
            continue;
        }
        if !ignored.contains(&name) && is_policy(&plugin).map_err(|error| unreadable(&plugin, error))? {
            policies.push(name);
        } else {
            warnings.push(format!("The plugin `{name}` needs a JVM, and does not run"));
        }
    }
    if policies.is_empty() {
        return Ok(warnings);
    }
    Err(format!(
        "{} holds validator or mutator plugins, which Drey cannot run; move their rules to an admission policy, then remove them or set `{}: {}`",
        directory.display(),
        IGNORED_PLUGINS.key(),
        [ignored, &policies].concat().join(";"),
    ))
}

fn entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = match fs::read_dir(directory) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listing => listing?.map(|entry| Ok(entry?.path())).collect::<io::Result<_>>()?,
    };
    paths.sort();
    Ok(paths)
}

fn is_policy(plugin: &Path) -> io::Result<bool> {
    for jar in entries(plugin)?.iter().filter(|path| path.extension().is_some_and(|it| it == "jar") && path.is_file()) {
        if declares_policy(File::open(jar)?).map_err(io::Error::other)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn declares_policy(jar: File) -> Result<bool, rawzip::Error> {
    let mut buffer = vec![0; RECOMMENDED_BUFFER_SIZE];
    let archive = match ZipArchive::from_file(jar, &mut buffer) {
        // The file is not a zip archive, so a JVM would load nothing from it either.
        Err(error) if matches!(error.kind(), rawzip::ErrorKind::MissingEndOfCentralDirectory) => return Ok(false),
        archive => archive?,
    };
    let mut entries = archive.entries(&mut buffer);
    while let Some(entry) = entries.next_entry()? {
        if POLICY_SERVICES.iter().any(|service| service.as_bytes() == entry.file_path().as_bytes()) {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn jar(file: &str, content: &str) -> Vec<u8> {
        let mut archive = rawzip::ZipArchiveWriter::new(Vec::new());
        let (mut entry, config) = archive.new_file(file).start().unwrap();
        let mut writer = config.wrap(&mut entry);
        writer.write_all(content.as_bytes()).unwrap();
        let (_, descriptor) = writer.finish().unwrap();
        entry.finish(descriptor).unwrap();
        archive.finish().unwrap()
    }

    #[test]
    fn each_policy_has_to_be_waived_by_name() {
        let directory = tempfile::tempdir().unwrap();
        let [validator, mutator] = POLICY_SERVICES;
        for (name, service) in [("quota", validator), ("labels", mutator), ("s3", "META-INF/services/FileSystem")] {
            fs::create_dir(directory.path().join(name)).unwrap();
            fs::write(directory.path().join(name).join("a.jar"), jar(service, validator)).unwrap();
        }
        fs::write(directory.path().join("s3/empty.jar"), "").unwrap();
        let error = check(directory.path(), &["quota".into()]).unwrap_err();
        assert!(error.ends_with("`drey.plugins.ignored: quota;labels`"), "{error}");
        assert_eq!(check(directory.path(), &["quota".into(), "labels".into()]).unwrap().len(), 3);
        assert_eq!(check(&directory.path().join("absent"), &[]), Ok(Vec::new()));
    }
}
