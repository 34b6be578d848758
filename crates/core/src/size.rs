//! A spec must fit into its own resource's status, and read back the same. Otherwise Drey would stop
//! the old job and then fail to record the new one.
//!
//! etcd stores at most 1.5 MiB for an object. That holds the spec, kubectl's last-applied annotation,
//! the managed fields and the status's two records, each of which can be about as large as a record.

use drey_api::Problem;
use drey_api::config::Config;
use drey_api::record::{Intents, Record};
use drey_api::size::{Size, largest_field};
use drey_api::spec::BlueGreenSpec;
use drey_flink::keys;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_RECORD_BYTES: usize = 256 << 10;
/// A blue/green side gets a savepoint's path and a few other fields beside the template.
const SIDE_RESERVE_BYTES: usize = 4 << 10;
const SIDE_RESERVE_VALUES: usize = 16;
/// Each item becomes up to three maps in each pod.
const MAX_POD_ITEMS: usize = 2_000;

/// The spec's size, and whether its record opens again.
pub(crate) fn recordable<Spec>(spec: &Spec) -> Result<(), Problem>
where
    Spec: Clone + PartialEq + Serialize + DeserializeOwned,
{
    within(spec, MAX_RECORD_BYTES)
}

/// Leaves room for what a side gets beside the template.
pub(crate) fn recordable_by_each_side(spec: &BlueGreenSpec) -> Result<(), Problem> {
    within(spec, MAX_RECORD_BYTES - SIDE_RESERVE_BYTES)?;
    // A side is written with all of its unset fields.
    let Size { values, maps, depth } = Size::MAX_SPEC;
    Size { values: values - SIDE_RESERVE_VALUES, maps, depth }.check("spec", &to_json(spec))
}

fn within<Spec>(spec: &Spec, max_bytes: usize) -> Result<(), Problem>
where
    Spec: Clone + PartialEq + Serialize + DeserializeOwned,
{
    let json = to_json(spec);
    let bytes = stored_bytes(&json);
    if bytes > max_bytes {
        let (size, limit) = (bytes.div_ceil(1024), max_bytes >> 10);
        return Err(Problem::new(
            largest_field("spec", &json, stored_bytes),
            format!("it brings the spec to {size} KiB as the status records it, and the limit is {limit} KiB"),
            "move the bulk to a ConfigMap or into the image",
        ));
    }
    let record = Record { spec: spec.clone(), first_deployment: false, intents: Intents::default() };
    let read_back = Record::<Spec>::parse("record", &record.to_json())
        .map_err(|problem| Problem { field: problem.field.replacen("record.", "", 1), ..problem })?;
    if read_back.spec == *spec {
        return Ok(());
    }
    Err(Problem::new(
        first_difference(&json, &to_json(&read_back.spec)).map_or("spec".into(), |key| format!("spec.{key}")),
        "a value in it changes when the status records it",
        "write each number with at most 15 digits, or put it in quotes",
    ))
}

fn to_json(spec: &impl Serialize) -> String {
    serde_json::to_string(spec).expect("a spec has a JSON form")
}

/// The length of `json` as a string inside JSON. The API server writes `<`, `>`, `&` and Unicode's two
/// line separators as `\uXXXX`.
fn stored_bytes(json: &str) -> usize {
    let length = |character: char| match character {
        '"' | '\\' => 2,
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => 6,
        other => other.len_utf8(),
    };
    json.chars().map(length).sum()
}

/// The first top-level field whose text differs.
fn first_difference(a: &str, b: &str) -> Option<String> {
    type Fields<'a> = std::collections::BTreeMap<String, &'a serde_json::value::RawValue>;
    let (a, b): (Fields<'_>, Fields<'_>) = (serde_json::from_str(a).ok()?, serde_json::from_str(b).ok()?);
    a.into_iter().find(|(key, value)| b.get(key).is_none_or(|other| other.get() != value.get())).map(|(key, _)| key)
}

/// The options that add an entry to each pod for each of their items.
pub(crate) fn pod_items(config: &Config) -> Result<(), Problem> {
    let lists = [keys::SECRET_VARIABLES, keys::JM_TOLERATIONS, keys::TM_TOLERATIONS];
    let mut counts = Vec::from(lists.map(|option| (config.get(&option).len(), option.key())));
    counts.push((config.get(&keys::SECRET_MOUNTS).len(), keys::SECRET_MOUNTS.key()));
    counts.push((config.get(&keys::PULL_SECRETS).len(), keys::PULL_SECRETS.key()));
    let total: usize = counts.iter().map(|(count, _)| count).sum();
    match counts.into_iter().max() {
        Some((_, key)) if total > MAX_POD_ITEMS => Err(Problem::in_config(
            key,
            format!("it brings the options' Secrets and tolerations to {total}, and the limit is {MAX_POD_ITEMS}"),
            "name fewer",
        )),
        _ => Ok(()),
    }
}
