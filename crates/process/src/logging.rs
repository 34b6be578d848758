//! Log lines, as text or JSON. A line that is about a resource names it.

use std::fmt::{self, Write as _};
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};

use drey_api::options::{LogFormat, LogLevel};
use serde_json::{Map, Value};
use tracing::field::{Field, Visit};
use tracing::{Event, Level, Metadata, Subscriber, span};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::{Context, SubscriberExt};
use tracing_subscriber::registry::LookupSpan;

/// Changes the level while the operator runs.
#[derive(Clone, Debug)]
pub struct LevelSwitch(Arc<AtomicU8>);

impl LevelSwitch {
    pub fn new(level: LogLevel) -> Self {
        Self(Arc::new(AtomicU8::new(level as u8)))
    }

    pub fn set(&self, level: LogLevel) {
        self.0.store(level as u8, Ordering::Relaxed);
    }
}

/// Writes to standard output.
pub fn subscriber(format: LogFormat, level: LevelSwitch) -> impl Subscriber + Send + Sync {
    tracing_subscriber::registry().with(Lines { format, level })
}

struct Lines {
    format: LogFormat,
    level: LevelSwitch,
}

#[derive(Clone, Default)]
struct Fields(Map<String, Value>);

impl Visit for Fields {
    fn record_str(&mut self, field: &Field, value: &str) {
        self.0.insert(field.name().into(), value.into());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}

impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for Lines {
    fn register_callsite(&self, metadata: &'static Metadata<'static>) -> tracing::subscriber::Interest {
        // Libraries log request bodies at their finer levels, and those hold users' secrets.
        if metadata.target().starts_with("drey") {
            tracing::subscriber::Interest::sometimes()
        } else {
            tracing::subscriber::Interest::never()
        }
    }

    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        let level = match *metadata.level() {
            Level::ERROR => LogLevel::Error,
            Level::WARN => LogLevel::Warn,
            Level::INFO => LogLevel::Info,
            Level::DEBUG => LogLevel::Debug,
            Level::TRACE => LogLevel::Trace,
        };
        metadata.is_span() || level as u8 <= self.level.0.load(Ordering::Relaxed)
    }

    fn on_new_span(&self, attributes: &span::Attributes<'_>, id: &span::Id, context: Context<'_, S>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        if let Some(span) = context.span(id) {
            span.extensions_mut().insert(fields);
        }
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, S>) {
        let inherited = context.event_span(event).and_then(|span| span.extensions().get::<Fields>().cloned());
        let mut fields = inherited.unwrap_or_default();
        event.record(&mut fields);
        let line = line(self.format, *event.metadata().level(), fields.0);
        // A closed pipe must not take the operator down.
        let _ = std::io::Write::write_all(&mut std::io::stdout(), line.as_bytes());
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
}
