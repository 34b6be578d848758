//! Damaged input for each parser that Drey wrote. None may panic, or exceed the cap on memory.
//!
//! `cargo test` runs a few cases from a fixed seed. `cargo xtask fuzz` runs many, from fresh seeds.
#![cfg(test)]

use std::path::Path;

use drey_api::config::{Config, ConfigValue, Defaults, FileFormat, MemorySize, StringMap, join_list, join_map};
use drey_api::record::Record;
use drey_api::size::Size;
use drey_api::spec::DeploymentSpec;
use drey_api::status::StatusError;
use drey_api::{FlinkVersion, Kind, Quantity, Schedule, Time, options, yaml};
use drey_autoscaler::rest::JobDetails;
use drey_autoscaler::{ConfigMap, Encoding, State};
use drey_client::Splitter;
use drey_core::redact::Redactor;
use drey_core::{AnyResource, risks, validate};
use drey_flink::rest::{CheckpointStatistics, Exceptions, Jobs, Operation, Reply, SavepointOutcome};
use drey_flink::{Failure, keys};
use drey_operator::Frames;
use futures_util::FutureExt;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use rustix::process::{Resource, Rlimit, setrlimit};
use serde_json::{Value, json};

/// For the whole process, in which the targets run side by side.
const MAX_MEMORY_BYTES: u64 = 256 << 20;
const MAX_INPUT_BYTES: usize = 64 << 10;
const TOKENS: [&str; 44] = [
    "{",
    "}",
    "[",
    "]",
    "{}",
    "{},",
    "{\"a\":",
    "\"",
    "'",
    "\\",
    ",",
    ";",
    ":",
    ": ",
    "\n",
    "\n  ",
    "\r",
    " ",
    "- ",
    "#",
    "&a ",
    "*a",
    "*",
    "?",
    "/",
    "-",
    ".",
    "L",
    "W",
    "0",
    "9",
    "e",
    "1e999",
    "18446744073709551616",
    "9223372036854775807",
    "NaN",
    "null",
    "é",
    "\u{2028}",
    "\u{feff}",
    "\0",
    "\\ud800",
    "Caused by: ",
    "\"$serde_json::private::RawValue\":",
];

const MANIFEST: &str = include_str!("../../flink/tests/data/manifests/application.yaml");
const AUTOSCALER_STATE: &str = include_str!("../../autoscaler/tests/data/java-1.15.0.yaml");

/// Caps the memory too, since every target starts here.
fn settings() -> ProptestConfig {
    let cap = Some(MAX_MEMORY_BYTES);
    setrlimit(Resource::Data, Rlimit { current: cap, maximum: cap }).expect("a limit can be lowered");
    let given = ProptestConfig { failure_persistence: None, ..ProptestConfig::default() };
    if matches!(given.rng_seed, RngSeed::Random) {
        ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 128, ..given }
    } else {
        given
    }
}

/// One of `samples`, with a few stretches replaced by a token, a run of one, or any bytes.
fn damaged_bytes(samples: Vec<Vec<u8>>) -> impl Strategy<Value = Vec<u8>> {
    let repeats = prop_oneof![8 => Just(1_usize), 2 => 0..40_usize, 1 => 0..5000_usize];
    let tokens = (select(&TOKENS[..]), repeats).prop_map(|(token, count)| token.repeat(count).into_bytes());
    let patch = prop_oneof![4 => tokens, 1 => prop::collection::vec(any::<u8>(), 0..5)];
    let edits = prop::collection::vec((any::<Index>(), 0..5_usize, patch), 0..4);
    (select(samples), edits).prop_map(|(mut bytes, edits)| {
        for (place, length, patch) in edits {
            let start = place.index(bytes.len() + 1);
            bytes.splice(start..bytes.len().min(start + length), patch);
        }
        bytes.truncate(MAX_INPUT_BYTES);
        bytes
    })
}

fn damaged(samples: impl IntoIterator<Item = impl Into<String>>) -> impl Strategy<Value = String> {
    let samples = samples.into_iter().map(|sample| sample.into().into_bytes()).collect();
    damaged_bytes(samples).prop_map(|bytes| String::from_utf8_lossy(&bytes).into())
}

fn option_value() -> impl Strategy<Value = String> {
    damaged([
        "",
        "1",
        "-1",
        "0.5",
        "true",
        "10 min",
        "PT1H",
        "2048m",
        "1.5Gi",
        "100e3",
        "a;'b;c';\"d\"",
        "a:1,b:'x:y'",
        "[a, {b: c}]",
        "{a: 1, b: [2]}",
        "v1_20",
        "9000-9010",
        "2026-01-01T00:00:00.5Z",
        "9:00:00-17:00:00 && * * * ? * 2-6",
        "https://user:word@host:1/a.jar?b=c",
    ])
}

fn files_in(directory: &str) -> Vec<std::path::PathBuf> {
    let entries = Path::new(env!("CARGO_MANIFEST_DIR")).join(directory).read_dir().unwrap();
    let mut files: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    files.sort();
    files
}

fn flink_replies() -> Vec<String> {
    let read = |file| serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap()["reply"].to_string();
    let recorded = files_in("../flink/tests/data/rest/1.20").into_iter().map(read);
    recorded.chain([include_str!("../../autoscaler/tests/data/job-1.20.json").into()]).collect()
}

fn java_key_stores() -> Vec<Vec<u8>> {
    let files = files_in("../tls/tests/stores").into_iter();
    files
        .filter(|file| file.extension().is_some_and(|it| it == "jks"))
        .map(|file| std::fs::read(file).unwrap())
        .collect()
}

fn resource() -> Value {
    let size = json!({"resource": {"cpu": 0.5, "memory": "2g"}});
    let container = json!({"name": "flink-main-container", "env": [{"name": "A_TOKEN", "value": "word"}]});
    json!({"metadata": {"name": "orders", "namespace": "shop"}, "spec": {
        "flinkVersion": "v1_20", "serviceAccount": "flink", "jobManager": size, "taskManager": size,
        "flinkConfiguration": {"taskmanager.numberOfTaskSlots": 2, "kubernetes": {"secrets": "a:/a"}},
        "ingress": {"template": "{{name}}.example.com/a"}, "podTemplate": {"spec": {"containers": [container]}},
        "job": {"jarURI": "local:///job.jar", "parallelism": 2, "args": ["--password", "word"]},
    }})
}

fn any_json() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        option_value().prop_map(Value::from)
    ];
    leaf.prop_recursive(5, 30, 4, |inner| {
        let key = select(&["a", "labels", "limits", "spec", "{[\"\\,"][..]).prop_map(String::from);
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((key, inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

fn size_of(value: &Value) -> Size {
    let inner: Vec<_> = match value {
        Value::Array(items) => items.iter().map(size_of).collect(),
        Value::Object(fields) => fields.values().map(size_of).collect(),
        _ => return Size { values: 1, maps: 0, depth: 0 },
    };
    Size {
        values: 1 + inner.iter().map(|size| size.values).sum::<usize>(),
        maps: usize::from(value.is_object()) + inner.iter().map(|size| size.maps).sum::<usize>(),
        depth: 1 + inner.iter().map(|size| size.depth).max().unwrap_or(0),
    }
}

proptest! {
    #![proptest_config(settings())]

    #[test]
    fn option_files(text in damaged(["a.b: 1 # c\nd: e: f\n---\n", "a: &x\n  b: [1, {c: d}]\n  e: |\n    f\ng: *x\n"])) {
        for file in FileFormat::BY_PRECEDENCE.into_iter().filter_map(|format| format.parse(&text).ok()) {
            Defaults::new(file.config).resolve("shop", Some(FlinkVersion::V1_20));
        }
    }

    #[test]
    fn the_value_of_every_option(text in option_value()) {
        let all = || options::all().chain(keys::FLINK_OPTIONS);
        let config: Config = all().map(|option| (option.keys[0], &text)).collect();
        options::bad_values(all(), &config).for_each(drop);
    }

    #[test]
    fn quantities_sizes_times_and_addresses(text in option_value()) {
        let _ = text.parse::<Quantity>().map(|quantity| (quantity.as_f64(), quantity.whole()));
        let _ = (MemorySize::parse(&text), text.parse::<Time>(), text.parse::<FlinkVersion>());
        let _ = (drey_flink::artifact::locate(&text, &Config::default()), drey_tls::jvm_properties(&text));
    }

    #[test]
    fn lists_and_maps_read_back_as_they_were_written(text in option_value()) {
        if let Ok(items) = Vec::<String>::parse(&text) {
            prop_assert_eq!(Vec::<String>::parse(&join_list(&items)), Ok(items));
        }
        if let Ok(map) = StringMap::parse(&text) {
            prop_assert_eq!(StringMap::parse(&join_map(&map)), Ok(map));
        }
    }

    #[test]
    fn a_schedules_next_slot_is_later(
        text in damaged(["6 h", "0 0 2 * * ?", "0 15/5 1-3,7 L-2 JAN-MAR ? 2030", "0 0 0 ? * 6#3", "0 0 0 15W * ?", "0 0 0 ? * FRIL"]),
        last in (0..4_000_000_000_000_i64).prop_map(Time::from_millis),
    ) {
        let next = Schedule::parse(&text).ok().and_then(|schedule| schedule.next_after(last, None));
        prop_assert!(next.is_none_or(|next| next >= last));
    }

    #[test]
    fn flinks_replies(body in damaged(flink_replies()), status in select(&[200, 500][..])) {
        let reply = Reply { status, body };
        let _ = reply.parse::<Jobs>().map(|all| all.jobs.iter().map(drey_flink::rest::JobOverview::state).max()).map_err(|error| error.to_string());
        let _ = reply.parse::<Exceptions>().map(Exceptions::newest_first);
        let _ = reply.parse::<CheckpointStatistics>().map(|it| (it.newest(), it.in_progress_since()));
        let _ = reply.parse::<Operation<SavepointOutcome>>().map(|it| it.outcome.map(SavepointOutcome::location));
        let _ = reply.parse::<JobDetails>().map(JobDetails::graph);
    }

    #[test]
    fn failures_locks_and_stored_errors(text in damaged([
        "a.B: c.StopWithSavepointStoppingException: A savepoint has been created at: p, but the corresponding job 0\n\tat x\nCaused by: d.E: f",
        r#"{"holderIdentity":"a","leaseDuration":15.0,"renewTime":"2026-01-01T00:00:00Z"}"#,
        r#"{"type":"a.B","message":"c","throwableList":[{"type":"d","message":"e"}]}"#,
    ])) {
        let failure = Failure::new(&text);
        prop_assert!(failure.summary().len() <= text.len());
        let _ = (failure.completed_savepoint(), drey_flink::ha::expired_lock(&text), StatusError::parse(&text).messages());
    }

    #[test]
    fn the_redactor_hides_every_secret_and_adds_little(
        secrets in prop::collection::vec(prop_oneof!["[ab*é]{4,7}", "[aé]{100,300}"], 1..60),
        parts in prop::collection::vec((any::<Index>(), "[ab*é ]{0,5}"), 0..20),
    ) {
        let mut redactor = Redactor::default();
        redactor.learn(&secrets.iter().enumerate().map(|(index, it)| (format!("{index}.password"), it)).collect(), &[]);
        let text: String = parts.iter().flat_map(|(secret, filler)| [&**secret.get(&secrets), filler]).collect();
        let cleaned = redactor.clean(&text);
        prop_assert!(cleaned.len() <= text.len() * 3 / 2);
        // A mask's own stars may spell a secret, and give nothing away.
        prop_assert!(secrets.iter().all(|secret| secret.contains('*') || !cleaned.contains(secret)), "{cleaned}");
    }

    #[test]
    fn key_stores(bytes in damaged_bytes(java_key_stores())) {
        let file = tempfile::NamedTempFile::new()?;
        std::fs::write(&file, bytes)?;
        // No store has this password, so none may open.
        prop_assert!(drey_tls::FileKey::from_store(file.path(), "wrong").is_err());
    }

    #[test]
    fn watch_frames(text in damaged([format!("{}\n", json!({"type": "ADDED", "object": resource()})).repeat(2)])) {
        let (mut frames, mut count) = (Frames::new(text.clone().into_bytes()), 0);
        while !matches!(frames.next().now_or_never(), Some(Ok(None))) {
            count += 1;
            prop_assert!(count <= text.len());
        }
        prop_assert_eq!(count, text.matches('\n').count());
    }

    #[test]
    fn lists_split_alike_in_any_chunks(
        text in damaged([json!({"items": [resource(), {}], "metadata": {"continue": "a"}}).to_string()]),
        size in 1..200_usize,
    ) {
        let split = |size| {
            let (mut splitter, mut items) = (Splitter::default(), Vec::new());
            let mut take = |item: &str| {
                items.push(item.to_owned());
                Ok(())
            };
            text.as_bytes().chunks(size).try_for_each(|chunk| splitter.feed(chunk, &mut take)).unwrap();
            (items, splitter.rest().to_vec())
        };
        prop_assert_eq!(split(size), split(usize::MAX));
    }

    #[test]
    fn the_autoscalers_state(
        (key, text) in {
            let stored: ConfigMap = serde_json::from_value(yaml::documents(AUTOSCALER_STATE).unwrap().remove(0)).unwrap();
            let plain = State::decode(&stored.data).0.encode(Encoding::Sql);
            let parts: Vec<_> = stored.data.into_iter().chain(plain).collect();
            select(parts).prop_flat_map(|(key, text)| (Just(key), damaged([text])))
        },
    ) {
        let (state, _) = State::decode(&[(key, text)].into());
        prop_assert_eq!(State::decode(&state.encode(Encoding::ConfigMap)).1, [""; 0]);
    }

    #[test]
    fn records(text in damaged([json!({"spec": resource()["spec"], "resource_metadata": {}, "drey": {"rescale": true}}).to_string()])) {
        if let Ok(record) = Record::<DeploymentSpec>::parse("record", &text) {
            prop_assert!(Record::<DeploymentSpec>::parse("record", &record.to_json()).is_ok());
        }
    }

    #[test]
    fn resources_of_each_kind(text in damaged([resource().to_string()]), kind in select(Kind::ALL)) {
        if let Ok(resource) = AnyResource::from_json(kind, &text) {
            validate::resource(&resource, None, &Defaults::default());
            risks::of(&resource, None, None, &Defaults::default());
        }
    }

    #[test]
    fn a_valid_spec_reads_back_from_its_record(value in any_json()) {
        let mut resource = resource();
        resource["spec"]["podTemplate"]["spec"]["future"] = value;
        let resource = AnyResource::from_json(Kind::Deployment, &resource.to_string()).unwrap();
        let problems = validate::resource(&resource, None, &Defaults::default());
        prop_assert!(problems.as_slice().iter().all(|problem| problem.field.starts_with("spec.podTemplate")), "{problems}");
        if let Some(spec) = resource.cluster_spec().filter(|_| problems.is_empty()) {
            let record = Record { spec: spec.clone(), first_deployment: true, intents: <_>::default() };
            prop_assert_eq!(Record::parse("record", &record.to_json()), Ok(record));
        }
    }

    #[test]
    fn the_size_of_json_is_that_of_its_value(value in any_json()) {
        prop_assert_eq!(Size::of(&format!("{value:#}")), size_of(&value));
    }

    #[test]
    fn a_manifests_outline(text in damaged([MANIFEST]), field in damaged(["spec.flinkConfiguration[a.b]", "spec.job.args[0]"])) {
        // Only the command line reads an outline, on its main thread. At the parser's limit on nesting,
        // a debug build needs more than a test thread's 2 MiB.
        let like_main = std::thread::Builder::new().stack_size(8 << 20);
        let read = || yaml::manifests::<drey_cli::Outline>(&text).unwrap_or_default();
        for outline in std::thread::scope(|scope| like_main.spawn_scoped(scope, read).unwrap().join().unwrap()) {
            let lines = text.matches(['\n', '\r']).count() as u64 + 1;
            prop_assert!(outline.line_of(&field).is_none_or(|line| line <= lines));
        }
    }
}
