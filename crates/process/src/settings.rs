//! Reads the administrator's files.
//!
//! The log level is also read from `log4j-operator.properties`, because that is where values written for the
//! Java operator's chart set it.

use std::collections::{BTreeMap, BTreeSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use drey_api::config::{BadValue, Config, ConfigValue, Defaults, FileFormat, OperatorFiles, StringMap};
use drey_api::options::{self, LogLevel};
use drey_flink::cluster::FILE_OPTIONS;
use drey_flink::names::LOG_FILES;

use crate::environment::Environment;

/// A larger file would not fit into a ConfigMap.
const MAX_FILE_BYTES: u64 = 1 << 20;

/// The administrator's options and files at one moment. [`Self::load`] fails on any invalid option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Settings {
    pub defaults: Defaults,
    pub log_level: LogLevel,
    pub namespaces: Namespaces,
    /// Things to tell the administrator that do not stop the operator.
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Namespaces {
    All,
    /// The operator's own.
    Own,
    Named(BTreeSet<String>),
}

#[derive(Debug, thiserror::Error)]
pub enum SettingsError {
    #[error("cannot read {}: {cause}; correct the file or its mount", .path.display())]
    File { path: PathBuf, cause: String },
    #[error("bad option: {0}")]
    Value(BadValue),
    #[error("bad option: {0}")]
    Rule(String),
}

impl Settings {
    pub fn load(environment: &Environment) -> Result<Self, SettingsError> {
        let mut warnings = Vec::new();
        let mut config = Config::default();
        for dir in environment.conf_dir.iter().chain(&environment.override_dir) {
            config.overlay(&read_options(dir, &mut warnings)?);
        }
        let mut defaults = Defaults::new(config);
        for layer in defaults.layers() {
            options::bad_values(options::all(), layer).next().map(SettingsError::Value).map_or(Ok(()), Err)?;
            warnings.extend(layer.iter().filter_map(|(key, _)| {
                options::misspelling(key).map(|nearest| format!("`{key}` is not an option; the nearest is `{nearest}`"))
            }));
        }
        check_election(defaults.base())?;
        defaults.files = read_files(environment, &defaults, &mut warnings)?;
        defaults.time_zone = jiff::tz::TimeZone::try_system().ok();

        let watched =
            environment.watch_namespaces.clone().unwrap_or_else(|| defaults.base().get(&options::WATCHED_NAMESPACES));
        let log_level =
            defaults.base().get(&options::LOG_LEVEL).or_else(|| log4j_level(environment.conf_dir.as_deref()?));
        Ok(Self {
            namespaces: Namespaces::parse(&watched)?,
            log_level: log_level.unwrap_or(LogLevel::Info),
            defaults,
            warnings,
        })
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>, SettingsError> {
    let failure = |cause: String| SettingsError::File { path: path.into(), cause };
    match std::fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Ok(file) if file.len() > MAX_FILE_BYTES => Err(failure("it is larger than the limit of 1 MiB".into())),
        _ => std::fs::read(path).map(Some).map_err(|error| failure(error.to_string())),
    }
}

fn read_text(path: &Path) -> Result<Option<String>, SettingsError> {
    let not_text = || SettingsError::File { path: path.into(), cause: "it is not UTF-8 text".into() };
    let text = |bytes| String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or_else(not_text);
    read(path)?.map(text).transpose()
}

fn read_options(dir: &Path, warnings: &mut Vec<String>) -> Result<Config, SettingsError> {
    for format in FileFormat::BY_PRECEDENCE {
        let path = dir.join(format.file_name());
        let Some(text) = read_text(&path)? else { continue };
        let file = format.parse(&text).map_err(|cause| SettingsError::File { path: path.clone(), cause })?;
        warnings.extend(
            file.skipped_lines
                .iter()
                .map(|line| format!("{}:{line} is not `key: value`, and is skipped", path.display())),
        );
        return Ok(file.config);
    }
    Ok(Config::default())
}

fn read_files(
    environment: &Environment,
    defaults: &Defaults,
    warnings: &mut Vec<String>,
) -> Result<OperatorFiles, SettingsError> {
    let read_all = |dir: Option<&PathBuf>, names: [&str; 2]| -> Result<StringMap, SettingsError> {
        let texts = dir
            .into_iter()
            .flat_map(|dir| names.map(|name| Ok(read_text(&dir.join(name))?.map(|text| (name.into(), text)))));
        texts.filter_map(Result::transpose).collect()
    };
    let named = defaults.layers().flat_map(|layer| FILE_OPTIONS.iter().filter_map(|option| layer.get(option)));
    let mut allowed = BTreeMap::new();
    for path in defaults.base().get(&options::ALLOWED_FILES).into_iter().chain(named) {
        match read(Path::new(&path))? {
            Some(bytes) => drop(allowed.insert(path, bytes)),
            None => warnings.push(format!("{path} is named in the options and does not exist")),
        }
    }
    Ok(OperatorFiles {
        log: read_all(environment.conf_dir.as_ref(), LOG_FILES)?,
        hadoop: read_all(environment.hadoop_dirs.iter().find(|dir| dir.is_dir()), ["core-site.xml", "hdfs-site.xml"])?,
        allowed,
    })
}

/// The Java operator's chart appends the user's lines, so the last one counts.
fn log4j_level(dir: &Path) -> Option<LogLevel> {
    let text = read_text(&dir.join("log4j-operator.properties")).ok()??;
    let mut settings = text.lines().rev().filter_map(|line| line.split_once('='));
    LogLevel::parse(settings.find(|(key, _)| key.trim() == "rootLogger.level")?.1).ok()
}

pub fn check_election(config: &Config) -> Result<(), SettingsError> {
    use options::{LEADER_ELECTION, LEASE_DURATION, LEASE_NAME, LEASE_RETRY_PERIOD, RENEW_DEADLINE};
    if !config.get(&LEADER_ELECTION) {
        return Ok(());
    }
    if config.get(&LEASE_NAME).is_none() {
        return Err(SettingsError::Rule(format!("leader election is on, so set `{}`", LEASE_NAME.key())));
    }
    for (shorter, longer) in [(LEASE_RETRY_PERIOD, RENEW_DEADLINE), (RENEW_DEADLINE, LEASE_DURATION)] {
        if config.get(&shorter).0 >= config.get(&longer).0 {
            return Err(SettingsError::Rule(format!("make `{}` shorter than `{}`", shorter.key(), longer.key())));
        }
    }
    Ok(())
}

impl Namespaces {
    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let names: BTreeSet<_> = text.split(',').map(str::trim).filter(|name| !name.is_empty()).collect();
        let is_name = |name: &str| {
            name.len() <= 63 && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
        };
        match Vec::from_iter(names).as_slice() {
            [] | ["JOSDK_ALL_NAMESPACES"] => Ok(Self::All),
            ["JOSDK_WATCH_CURRENT"] => Ok(Self::Own),
            names => match names.iter().find(|name| !is_name(name)) {
                Some(bad) => Err(SettingsError::Rule(format!(
                    "`{bad}` is not a namespace; set `{}` to names separated by commas",
                    options::WATCHED_NAMESPACES.key()
                ))),
                None => Ok(Self::Named(names.iter().map(|name| (*name).to_owned()).collect())),
            },
        }
    }
}
