//! The syntax of lists (`a;b`) and maps (`k:v,k:v`), with Flink's quoting.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Config, ConfigValue, scalar_text};

pub type StringMap = BTreeMap<String, String>;

/// In one list or map.
const MAX_ITEMS: usize = 10_000;

impl<T: ConfigValue> ConfigValue for Vec<T> {
    fn type_name() -> String {
        "list".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        let items = match flow_yaml(text, '[') {
            Some(Value::Array(items)) => items.iter().map(item_text).collect(),
            _ => split(text, ';')
                .ok_or_else(|| unless_too_long(text, "a list such as `a;b`, with every quote closed"))?,
        };
        items.iter().map(|item| T::parse(item)).collect()
    }
}

impl ConfigValue for StringMap {
    fn type_name() -> String {
        "map".into()
    }

    fn parse(text: &str) -> Result<Self, String> {
        if let Some(Value::Object(fields)) = flow_yaml(text, '{') {
            return Ok(fields.iter().map(|(key, value)| (key.clone(), scalar_text(value))).collect());
        }
        parse_map(text).ok_or_else(|| {
            unless_too_long(
                text,
                "a map such as `a:1,b:'http://x'`, with each key once and quotes around any `:` or `,`",
            )
        })
    }

    /// A map may also be given as `<key>.<entry>: value`.
    fn read(config: &Config, key: &str) -> Option<Result<Self, String>> {
        config.raw(key).map(Self::parse).or_else(|| {
            let prefix = format!("{key}.");
            let map: Self = config.under(&prefix).map(|(k, v)| (k.into(), v.into())).collect();
            (!map.is_empty()).then_some(Ok(map))
        })
    }
}

/// What to ask for in place of a list or map that does not parse.
fn unless_too_long(text: &str, syntax: &str) -> String {
    if text.matches([';', ',']).count() < MAX_ITEMS { syntax.into() } else { format!("at most {MAX_ITEMS} items") }
}

fn parse_map(text: &str) -> Option<StringMap> {
    let mut map = StringMap::new();
    for entry in split(text, ',')? {
        let [key, value] = split(&entry, ':')?.try_into().ok()?;
        if map.insert(key, value).is_some() {
            return None;
        }
    }
    Some(map)
}

/// Flink tries YAML first when its own file is `config.yaml`.
fn flow_yaml(text: &str, opening: char) -> Option<Value> {
    text.trim_start()
        .starts_with(opening)
        .then(|| crate::yaml::documents_within(text, 2 * MAX_ITEMS + 1).ok()?.pop())?
}

/// One item of a YAML sequence in the older syntax.
pub(super) fn item_text(item: &Value) -> String {
    match item {
        Value::Object(fields) => join_map(fields.iter().map(|(key, value)| (key, scalar_text(value)))),
        scalar => scalar_text(scalar),
    }
}

fn split(text: &str, delimiter: char) -> Option<Vec<String>> {
    let mut items = Vec::new();
    let mut rest = text.trim_start();
    while let Some(first) = rest.chars().next() {
        if items.len() == MAX_ITEMS {
            return None;
        }
        let (item, after) = if first == '\'' || first == '"' {
            unquote(&rest[1..], first)?
        } else {
            let (item, after) = rest.split_at(rest.find(delimiter).unwrap_or(rest.len()));
            (item.trim_end().to_owned(), after)
        };
        items.push(item);
        rest = match after.trim_start() {
            "" => "",
            after => after.strip_prefix(delimiter)?.trim_start(),
        };
    }
    Some(items)
}

/// Reads up to the closing quote. A doubled quote is a literal one.
fn unquote(mut text: &str, quote: char) -> Option<(String, &str)> {
    let mut item = String::new();
    loop {
        let (part, after) = text.split_once(quote)?;
        item.push_str(part);
        let Some(more) = after.strip_prefix(quote) else { return Some((item, after)) };
        item.push(quote);
        text = more;
    }
}

/// Unlike Flink's writer, this also protects empty items and white space at their edges.
fn quote(item: &str, delimiter: char) -> String {
    let is_plain = !item.is_empty()
        && item.trim_matches(|c: char| c.is_whitespace() || c.is_control()) == item
        && !item.contains([delimiter, '\'', '"'])
        && !item.starts_with(['[', '{']);
    if is_plain { item.into() } else { format!("'{}'", item.replace('\'', "''")) }
}

pub fn join_list(items: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    items.into_iter().map(|item| quote(item.as_ref(), ';')).collect::<Vec<_>>().join(";")
}

pub fn join_map(entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>) -> String {
    let entry = |key: &str, value: &str| quote(&format!("{}:{}", quote(key, ':'), quote(value, ':')), ',');
    entries.into_iter().map(|(k, v)| entry(k.as_ref(), v.as_ref())).collect::<Vec<_>>().join(",")
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn lists_split_as_in_flink() {
        assert_eq!(split("a;;b;", ';').unwrap(), ["a", "", "b"]);
        assert_eq!(split(" 'x;''y' ; \"z\"", ';').unwrap(), ["x;'y", "z"]);
        assert_eq!(split("'open", ';'), None);
        assert_eq!(Vec::<String>::parse("[a, b]").unwrap(), ["a", "b"]);
    }

    #[test]
    fn a_map_entry_has_exactly_two_parts() {
        assert_eq!(StringMap::parse("a:'http://x'").unwrap()["a"], "http://x");
        assert!(StringMap::parse("a:http://x").is_err());
        assert!(StringMap::parse("a:1,a:2").is_err());
    }

    #[test]
    fn sub_keys_count_only_when_the_key_itself_is_absent() {
        let mut config = Config::from_iter([("m.a", "1"), ("mm.b", "2")]);
        assert_eq!(join_map(StringMap::read(&config, "m").unwrap().unwrap()), "a:1");
        config.set("m", "c:3");
        assert_eq!(join_map(StringMap::read(&config, "m").unwrap().unwrap()), "c:3");
    }

    proptest! {
        #[test]
        fn any_list_survives(items in prop::collection::vec("[a ;:,'\"\\[é]{0,5}", 0..4)) {
            prop_assert_eq!(split(&join_list(&items), ';'), Some(items));
        }

        #[test]
        fn any_map_survives(map in prop::collection::btree_map("[a ;:,'\"]{0,4}", "[a ;:,'\"]{0,4}", 0..4)) {
            prop_assert_eq!(StringMap::parse(&join_map(&map)), Ok(map));
        }
    }
}
