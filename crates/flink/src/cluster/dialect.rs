//! Makes a cluster read its options as Drey does, whatever its version's names and syntax.

use drey_api::FlinkVersion;
use drey_api::config::{Config, ConfigValue, FileFormat, Opt, StringMap, join_map};

use crate::keys;
use crate::syntax::{list_text, map_text};

/// Options that Drey acts on: today's name, the release that brought it, and the name before.
const RENAMED: [(&str, FlinkVersion, &str); 7] = [
    (keys::IMAGE.key(), FlinkVersion::V1_17, "kubernetes.container.image"),
    (keys::JM_CPU.key(), FlinkVersion::V1_17, "kubernetes.jobmanager.cpu"),
    (keys::TM_CPU.key(), FlinkVersion::V1_17, "kubernetes.taskmanager.cpu"),
    (keys::HA_TYPE.key(), FlinkVersion::V1_17, "high-availability"),
    (keys::CHECKPOINT_DIR.key(), FlinkVersion::V1_20, "state.checkpoints.dir"),
    (keys::SAVEPOINT_DIR.key(), FlinkVersion::V1_20, "state.savepoints.dir"),
    (keys::RETAINED_CHECKPOINTS.key(), FlinkVersion::V1_20, "state.checkpoints.num-retained"),
];

pub(super) fn translate(config: &mut Config, version: FlinkVersion, format: FileFormat) {
    for (name, since, older) in RENAMED {
        if let Some(value) = config.raw(name).filter(|_| version < since && config.raw(older).is_none()) {
            let value = value.to_owned();
            config.set(older, value);
        }
    }
    for option in [keys::JARS, keys::CLASSPATHS, keys::PULL_SECRETS] {
        restate(config, &option, format, |list| list_text(&list, format));
    }
    for option in [
        keys::SECRET_MOUNTS,
        keys::TM_LABELS,
        keys::TM_ANNOTATIONS,
        keys::TM_NODE_SELECTOR,
        keys::PARALLELISM_OVERRIDES,
    ] {
        restate(config, &option, format, |map| map_text(&map, format));
    }
    for option in [keys::SECRET_VARIABLES, keys::TM_TOLERATIONS] {
        let item = |map: StringMap| match format {
            FileFormat::Lines => join_map(&map),
            FileFormat::Yaml => map_text(&map, format),
        };
        restate(config, &option, format, |maps| list_text(&maps.into_iter().map(item).collect::<Vec<_>>(), format));
    }
}

/// Flink 1.x never reads a list or map as YAML, and Flink 2 does whenever it can.
fn restate<T: ConfigValue>(config: &mut Config, option: &Opt<T>, format: FileFormat, write: impl Fn(T) -> String) {
    let Some(text) = config.raw(option.key()).map(str::trim_start) else { return };
    let is_yaml = text.starts_with(['[', '{']);
    let is_misread = match format {
        FileFormat::Lines => is_yaml,
        FileFormat::Yaml => !is_yaml && (text.contains(": ") || text.starts_with("- ")),
    };
    if is_misread && let Ok(value) = config.try_get(option) {
        config.put(option, write(value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn translated(version: FlinkVersion, entries: &[(&str, &str)]) -> Vec<String> {
        let mut config = entries.iter().copied().collect();
        translate(&mut config, version, FileFormat::of(version));
        config.iter().map(|(key, value)| format!("{key}={value}")).collect()
    }

    #[test]
    fn an_older_flink_gets_the_name_that_it_knows_unless_that_is_set() {
        let newer = ("execution.checkpointing.dir", "new");
        assert_eq!(translated(FlinkVersion::V1_20, &[newer]), ["execution.checkpointing.dir=new"]);
        assert_eq!(translated(FlinkVersion::V1_19, &[newer])[1], "state.checkpoints.dir=new");
        let both = [newer, ("state.checkpoints.dir", "old")];
        assert_eq!(translated(FlinkVersion::V1_19, &both)[1], "state.checkpoints.dir=old");
    }

    #[test]
    fn a_map_is_written_in_the_syntax_that_its_reader_gets_right() {
        let secrets = |version, text| translated(version, &[("kubernetes.secrets", text)]).concat();
        assert_eq!(secrets(FlinkVersion::V1_20, "{a: /x, b: /y}"), "kubernetes.secrets=a:/x,b:/y");
        assert_eq!(secrets(FlinkVersion::V2_0, "a:/x,b: /y"), r#"kubernetes.secrets={"a": "/x", "b": "/y"}"#);
        assert_eq!(secrets(FlinkVersion::V2_0, "a:/x,b:/y"), "kubernetes.secrets=a:/x,b:/y");
    }
}
