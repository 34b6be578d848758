//! Log lines, as text or JSON. A line that is about a resource names it.

use std::fmt::{self, Write as _};

use drey_api::options::{LogFormat, LogLevel};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::subscriber::SetGlobalDefaultError;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::format::{JsonFields, Writer};
use tracing_subscriber::fmt::{FmtContext, FormatEvent, FormattedFields, MakeWriter};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::registry::LookupSpan;
use tracing_subscriber::{Registry, reload};

/// Changes the level while the operator runs. The default one belongs to no log, and does nothing.
#[derive(Clone, Debug, Default)]
pub struct LevelSwitch(Option<reload::Handle<Targets, Registry>>);

impl LevelSwitch {
    pub fn set(&self, level: LogLevel) {
        if let Some(handle) = &self.0 {
            // This fails only if the subscriber has been dropped.
            let _ = handle.reload(filter(level));
        }
    }
}

/// Sends the process's log to standard output. The filter applies to spans too, so a span that names a
/// resource must be an `error_span!`.
pub fn init(format: LogFormat, level: LogLevel) -> Result<LevelSwitch, SetGlobalDefaultError> {
    let (subscriber, switch) = subscriber(format, level, std::io::stdout);
    tracing::subscriber::set_global_default(subscriber).map(|()| switch)
}

fn subscriber<W>(format: LogFormat, level: LogLevel, writer: W) -> (impl Subscriber + Send + Sync, LevelSwitch)
where
    W: for<'a> MakeWriter<'a> + Send + Sync + 'static,
{
    let (filter, handle) = reload::Layer::new(filter(level));
    let lines = tracing_subscriber::fmt::layer()
        // Reporting a closed pipe on standard error could panic.
        .log_internal_errors(false)
        .fmt_fields(JsonFields::new())
        .event_format(Lines(format))
        .with_writer(writer);
    (tracing_subscriber::registry().with(filter).with(lines), LevelSwitch(Some(handle)))
}

/// Only Drey's own crates log. Libraries log request bodies at their finer levels, and those hold users' secrets.
fn filter(level: LogLevel) -> Targets {
    let level = match level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
        LogLevel::Trace => Level::TRACE,
    };
    Targets::new().with_target("drey", level)
}

struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

struct Lines(LogFormat);

impl<S: Subscriber + for<'a> LookupSpan<'a>> FormatEvent<S, JsonFields> for Lines {
    fn format_event(
        &self,
        context: &FmtContext<'_, S, JsonFields>,
        mut out: Writer<'_>,
        event: &Event<'_>,
    ) -> fmt::Result {
        let inherited = context
            .parent_span()
            .and_then(|span| serde_json::from_str(span.extensions().get::<FormattedFields<JsonFields>>()?).ok());
        let mut fields = Fields(inherited.unwrap_or_default());
        event.record(&mut fields);
        out.write_str(&line(self.0, *event.metadata().level(), fields.0))
    }
}

fn line(format: LogFormat, level: Level, mut fields: Map<String, Value>) -> String {
    let time = format!("{:.3}", jiff::Timestamp::now());
    if format == LogFormat::Json {
        fields.extend([("time".into(), time.into()), ("level".into(), level.as_str().into())]);
        return format!("{}\n", Value::Object(fields));
    }
    let text = |key| fields.get(key).and_then(Value::as_str).unwrap_or_default();
    let mut line = format!("{time} [{level:<5}]");
    if fields.contains_key("name") {
        let _ = write!(line, "[{}/{}]", text("namespace"), text("name"));
    }
    // A user's text must not start a line of its own, or steer a terminal.
    let printable = |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    format!("{line} {}\n", text("message").chars().map(printable).collect::<String>())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_line_names_its_resource_and_stays_one_line() {
        let fields = json!({"namespace": "a", "name": "b", "message": "x\ny"}).as_object().unwrap().clone();
        assert!(line(LogFormat::Text, Level::INFO, fields.clone()).ends_with(" [INFO ][a/b] x\\ny\n"));
        let json: Value = serde_json::from_str(&line(LogFormat::Json, Level::WARN, fields)).unwrap();
        assert_eq!([&json["level"], &json["name"], &json["message"]], ["WARN", "b", "x\ny"]);
    }

    #[test]
    fn the_level_changes_at_run_time_and_libraries_never_log() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let (subscriber, switch) = subscriber(LogFormat::Text, LogLevel::Warn, file.reopen().unwrap());
        tracing::subscriber::with_default(subscriber, || {
            let _span = tracing::error_span!("reconcile", namespace = "a", name = "b").entered();
            for level in [LogLevel::Debug, LogLevel::Error] {
                tracing::warn!("one\u{1b}");
                tracing::debug!("two");
                tracing::error!(target: "hyper", "a secret");
                switch.set(level);
            }
            tracing::warn!("three");
        });
        let log = std::fs::read_to_string(file.path()).unwrap();
        let lines: Vec<_> = log.lines().map(|line| line.split_once(' ').unwrap().1).collect();
        assert_eq!(lines, ["[WARN ][a/b] one\\u{1b}", "[WARN ][a/b] one\\u{1b}", "[DEBUG][a/b] two"]);
    }
}
