//! What a release says that it offers: commands, options, the CRDs' fields, reasons, and the lab's commands.

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;
use std::process::Command;

use drey_api::yaml;
use drey_core::Reason;
use regex_lite::Regex;
use serde_json::Value;

use crate::{recorded, recordings_dir, root};

/// Recorded lines that hold no longer, each with the line that must hold in its place.
const REPLACED: [(&str, &str); 1] = [
    // Where it is not set, Drey now decides for each job. Both values mean what they did.
    ("drey.task-managers.start-early default `false`", "drey.task-managers.start-early default none"),
];

/// Every line of a release's `file` must be in `offered`. With `DREY_RECORD`, this writes that release's file.
fn hold(file: &str, offered: &BTreeSet<String>) {
    if let Some(release) = env::var_os("DREY_RECORD") {
        let text: String = offered.iter().flat_map(|line| [line, "\n"]).collect();
        return std::fs::write(recordings_dir().join(release).join(file), text).unwrap();
    }
    let recorded = recorded(file);
    let promised = recorded.iter().map(|line| REPLACED.iter().find(|(old, _)| old == line).map_or(&**line, |it| it.1));
    let lost: Vec<_> = promised.filter(|line| !offered.contains(*line)).collect();
    assert!(lost.is_empty(), "a release offered these, and today's does not: {lost:#?}");
}

fn drey(arguments: &[&str]) -> String {
    let binary = env::var_os("DREY_BINARY").unwrap_or_else(|| env!("CARGO_BIN_EXE_drey").into());
    let output = Command::new(binary).args(arguments).env_clear().output().unwrap();
    assert!(output.status.success(), "drey {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Adds a command, each spelling of its flags with their variables, defaults and values, and its subcommands.
fn add_command(path: &[&str], found: &mut BTreeSet<String>) {
    let (help, name) = (drey(&[path, &["-h"]].concat()), [&["drey"], path].concat().join(" "));
    let flag = Regex::new(r"^ +(?:(-\w), )?(--[\w-]+)( <\w+>)?").unwrap();
    // A default that is a sentence describes a behaviour, and may be reworded.
    let detail = Regex::new(r"\[(env|default): ([^ \]]+?)=?\]|\[possible values: ([^\]]+)\]").unwrap();
    let mut subject = name.clone();
    for line in help.lines().skip_while(|line| !line.starts_with("Usage:")) {
        if let Some(flag) = flag.captures(line) {
            let value = flag.get(3).map_or("", |_| " VALUE");
            subject = format!("{name} {}", &flag[2]);
            found.insert(format!("{subject}{value}"));
            found.extend(flag.get(1).map(|short| format!("{subject} is {}", short.as_str())));
        }
        for detail in detail.captures_iter(line) {
            match detail.get(3) {
                Some(values) => found.extend(values.as_str().split(", ").map(|it| format!("{subject} takes {it}"))),
                None => found.extend([format!("{subject} {} {}", &detail[1], &detail[2])]),
            }
        }
    }
    found.insert(name);
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    for command in listed.filter_map(|line| line.split_whitespace().next()).filter(|command| *command != "help") {
        add_command(&[path, &[command]].concat(), found);
    }
}

#[test]
fn commands_keep_their_flags() {
    let mut offered = BTreeSet::new();
    add_command(&[], &mut offered);
    hold("commands.txt", &offered);
}

#[test]
fn options_keep_their_keys_types_defaults_and_scopes() {
    let (page, quoted) = (drey(&["options"]), Regex::new("`([^`]+)`").unwrap());
    let mut offered = BTreeSet::new();
    for row in page.lines().filter_map(|line| line.strip_prefix("| `")) {
        let [key, kind, default, scope, meaning] = row.splitn(5, " | ").collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let key = key.trim_end_matches('`');
        offered.extend([format!("{key} is {kind}, in scope {scope}"), format!("{key} default {default}")]);
        let older = meaning.split_once("Older key").map_or("", |(_, keys)| keys);
        offered.extend(quoted.captures_iter(older).map(|it| format!("{key} or {}", &it[1])));
    }
    hold("options.txt", &offered);
}

fn add_fields(path: &str, schema: &Value, found: &mut BTreeSet<String>) {
    let keeps_all = if schema["x-kubernetes-preserve-unknown-fields"] == true { ", with any fields" } else { "" };
    let needs = schema.get("required").map(|fields| format!(", which needs {fields}")).unwrap_or_default();
    found.insert(format!("{path}: {}{keeps_all}{needs}", schema["type"].as_str().unwrap_or("any")));
    found.extend(schema["enum"].as_array().into_iter().flatten().map(|value| format!("{path} = {value}")));
    let fields = schema["properties"].as_object().into_iter().flatten().map(|(name, it)| (&**name, it));
    let entries = ["items", "additionalProperties"].into_iter().filter_map(|key| Some(("*", schema.get(key)?)));
    fields.chain(entries).for_each(|(name, schema)| add_fields(&format!("{path}.{name}"), schema, found));
}

/// The API server would drop a stored field that the CRD has lost.
#[test]
fn crds_keep_their_fields_columns_and_subresources() {
    let mut offered = BTreeSet::new();
    for crd in yaml::documents(&drey(&["crds"])).unwrap() {
        let names = &crd["spec"]["names"];
        let kind = names["kind"].as_str().unwrap();
        offered.extend(names["shortNames"].as_array().into_iter().flatten().map(|name| format!("{kind} is {name}")));
        for version in crd["spec"]["versions"].as_array().unwrap() {
            offered.insert(format!("{kind} has {}", version["name"]));
            offered.insert(format!("{kind} {} is served: {}", version["name"], version["served"]));
            let subresources = version["subresources"].as_object().into_iter().flatten();
            offered.extend(subresources.map(|(name, paths)| format!("{kind} has the subresource {name} {paths}")));
            let columns = version["additionalPrinterColumns"].as_array().into_iter().flatten();
            offered.extend(columns.map(|it| format!("{kind} has the column {} from {}", it["name"], it["jsonPath"])));
            add_fields(kind, &version["schema"]["openAPIV3Schema"], &mut offered);
        }
    }
    hold("crds.txt", &offered);
}

#[test]
fn reasons_keep_their_codes() {
    let mut lost = recorded("reasons.txt");
    lost.retain(|code| Reason::ALL.iter().all(|reason| reason.code() != code));
    assert!(lost.is_empty(), "a release gave these reasons, and today's does not: {lost:?}");
}

/// Most of the commands need root and change the machine, so none is run. The script's last statement picks one.
/// This runs it with each function replaced by one that prints its name.
#[test]
fn the_lab_keeps_its_commands() {
    let source = env::var_os("DREY_SOURCE").map_or_else(|| root().into(), PathBuf::from);
    let script = std::fs::read_to_string(source.join("lab/lab")).unwrap();
    let (functions, choice) = script.split_at(script.rfind("\ncase ").unwrap());
    let definition = Regex::new(r"(?m)^(\w+)\(\) \{").unwrap();
    let names: Vec<_> = definition.captures_iter(functions).map(|it| it[1].to_owned()).collect();
    let stubs: String = names.iter().flat_map(|name| [name, "() { echo $FUNCNAME; }\n"]).collect();
    let is_command = |name: &&String| {
        let output = Command::new("bash").args(["-c", &format!("{stubs}{choice}"), "lab", name]).output().unwrap();
        *name != "usage" && output.stdout.trim_ascii() == name.as_bytes()
    };
    let mut offered: BTreeSet<_> = names.iter().filter(is_command).cloned().collect();
    let setting = Regex::new(r"\$\{(LAB_[A-Z]+)|(--api-only)").unwrap();
    offered.extend(setting.captures_iter(functions).map(|it| it.extract::<1>().1[0].to_owned()));
    hold("lab.txt", &offered);
}
