//! Prints the changes between two specs.

use drey_explain::changes::{Change, Line};
use drey_explain::text::shorten;

use crate::output::{BAD, FAINT, GOOD, WARNING, paint};

const LONGEST_SHOWN: usize = 200;

fn painted(change: &Change) -> String {
    if !change.lines.is_empty() {
        let lines: String = change.lines.iter().map(script_line).collect();
        return paint(WARNING, format!("~ {}: these lines of the script", change.path)) + &lines;
    }
    let [old, new] = [&change.old, &change.new].map(|text| text.as_ref().map(|text| shorten(text, LONGEST_SHOWN)));
    match (old, new) {
        (Some(old), Some(new)) => paint(WARNING, format!("~ {}: {old} -> {new}", change.path)),
        (None, Some(new)) => paint(GOOD, format!("+ {}: {new}", change.path)),
        (old, None) => paint(BAD, format!("- {}: {}", change.path, old.unwrap_or_default())),
    }
}

fn script_line(line: &Line) -> String {
    let (style, sign) = if line.is_added { (GOOD, '+') } else { (BAD, '-') };
    format!("\n    {}", paint(style, format!("{sign} {:>3}  {}", line.number, line.text)))
}

/// For a change that has been made.
pub(crate) fn plain_line(change: &Change) -> String {
    format!("  {}\n", painted(change))
}

/// For a change that would be made, with a remark if it restarts nothing.
pub(crate) fn line(change: &Change) -> String {
    let remark = match change.path.rsplit('.').next() {
        _ if change.is_disruptive => "",
        // It restarts nothing, but decides how the other changes do.
        Some("upgradeMode" | "allowNonRestoredState" | "initialSavepointPath") => "",
        Some("savepointTriggerNonce") if change.new.is_some() => "  (takes a savepoint)",
        Some("checkpointTriggerNonce") if change.new.is_some() => "  (takes a checkpoint)",
        _ => "  (needs no restart)",
    };
    format!("  {}{}\n", painted(change), paint(FAINT, remark))
}

#[cfg(test)]
mod tests {
    use drey_api::Kind;
    use drey_core::AnyResource;
    use drey_explain::changes::between;
    use serde_json::{Value, json};

    use super::*;

    fn printed(specs: &[Value; 2]) -> String {
        let [old, new] = specs
            .each_ref()
            .map(|spec| AnyResource::from_json(Kind::Deployment, &json!({"spec": spec}).to_string()).unwrap());
        let text: String = between(&old, &new, specs.each_ref()).iter().map(line).collect();
        anstream::adapter::strip_str(&text).to_string()
    }

    #[test]
    fn a_script_is_compared_by_line_and_without_its_passwords() {
        let spec = |port: u16, column: &str| {
            let script = format!(
                "CREATE TABLE t WITH (\n'port' = '{port}', 'password' = 'hun''ter2',\n'token' = '${{secret:a/b}}');\n\
                 INSERT INTO t SELECT {column}"
            );
            json!({"job": {"entryClass": drey_flink::Program::SQL_DRIVER, "args": ["--script", script]}})
        };
        assert_eq!(
            printed(&[spec(1, "a"), spec(2, "b")]),
            "  ~ job.args: these lines of the script
    -   2  'port' = '1', 'password' = '******',
    +   2  'port' = '2', 'password' = '******',
    -   4  INSERT INTO t SELECT a
    +   4  INSERT INTO t SELECT b
"
        );
    }

    #[test]
    fn each_change_is_shown_once_and_without_secrets() {
        let spec = |secret: &str, slots: Value, mode: &str| {
            json!({
                "flinkConfiguration": {"s3.secret-key": format!("{secret}-1"), "slots": slots},
                "job": {"args": ["--password", format!("{secret}\"2")], "upgradeMode": mode},
                "podTemplate": {"spec": {"containers": [{"env": [{"name": "API_TOKEN", "value": format!("{secret}-3")}]}]}},
            })
        };
        let specs = [spec("hunter", json!(2), "stateless"), spec("gatherer", json!("2"), "savepoint")];
        assert_eq!(
            printed(&specs),
            "  ~ flinkConfiguration.s3.secret-key: ****** -> ******
  ~ job.args: [--password, ******] -> [--password, ******]
  ~ job.upgradeMode: stateless -> savepoint
  ~ podTemplate.spec.containers[0].env[0].value: ****** -> ******
"
        );
    }
}
