//! Lists, maps and strings, written so that a given Flink reads back exactly what was meant.

use drey_api::config::{FileFormat, StringMap, join_list, join_map};

/// Flink 2 tries every list as YAML first, so text in the older syntax could be misread there.
pub(crate) fn list_text(items: &[String], format: FileFormat) -> String {
    match format {
        FileFormat::Lines => join_list(items),
        FileFormat::Yaml => format!("[{}]", items.iter().map(|item| quoted(item)).collect::<Vec<_>>().join(", ")),
    }
}

pub(crate) fn map_text(map: &StringMap, format: FileFormat) -> String {
    let entry = |(key, value): (&String, &String)| format!("{}: {}", quoted(key), quoted(value));
    match format {
        FileFormat::Lines => join_map(map),
        FileFormat::Yaml => format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", ")),
    }
}

/// A double-quoted YAML scalar in ASCII, which no reader can take for another type or charset.
pub(crate) fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        ' '..='~' => c.to_string(),
        '\0'..='\u{ffff}' => format!("\\u{:04x}", u32::from(c)),
        _ => format!("\\U{:08x}", u32::from(c)),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
