//! Small pieces: notices, states, times and tables.

use drey_api::Time;
use drey_cli::cluster::Installations;
use drey_core::Standing;
use maud::{Markup, Render, html};

#[derive(Clone, Copy)]
pub(crate) enum Level {
    Info,
    Warning,
    Error,
}

pub(crate) fn notice(level: Level, title: &str, text: &str) -> Markup {
    let class = match level {
        Level::Info => "info",
        Level::Warning => "warning",
        Level::Error => "error",
    };
    html! { p.notice.(class) role="status" { strong { (title) ". " } (text) } }
}

/// Says so if the operator's defaults or its health are not known.
pub(crate) fn caveat(operators: &Installations, namespace: &str) -> Markup {
    match operators.caveat(namespace) {
        Some(caveat) => notice(Level::Info, "The operator is not known", &caveat),
        None if operators.serving(namespace).is_some_and(|it| it.deployment.is_some()) => html! {},
        None => notice(
            Level::Info,
            "The operator's health is not known",
            "Its Deployment was not found, or may not be listed.",
        ),
    }
}

/// The word in addresses and classes, and the word for people.
pub(crate) const fn word_for(standing: Standing) -> (&'static str, &'static str) {
    match standing {
        Standing::Stalled => ("stalled", "Stuck"),
        Standing::Troubled => ("troubled", "In trouble"),
        Standing::Moving => ("moving", "On its way"),
        Standing::Settled => ("settled", "Fine"),
    }
}

/// Each standing has a shape of its own, besides its colour.
pub(crate) fn state(standing: Standing, text: &str) -> Markup {
    let (class, meaning) = word_for(standing);
    html! { span.state.(class) { span.shape role="img" aria-label=(meaning) title=(meaning) {} (text) } }
}

/// The browser fills in the age, and keeps it going.
pub(crate) fn ago(time: Time) -> Markup {
    let time = time.whole_seconds();
    html! { time datetime=(time) title=(time) {} }
}

pub(crate) fn or_dash(value: Option<impl Render>) -> Markup {
    html! { @if let Some(value) = value { (value) } @else { span.faint { "–" } } }
}

#[expect(clippy::cast_precision_loss, reason = "one decimal is shown")]
pub(crate) fn bytes(count: u64) -> String {
    let units = [("TiB", 40), ("GiB", 30), ("MiB", 20), ("KiB", 10)];
    match units.into_iter().find(|(_, bits)| count >> bits > 0) {
        Some((unit, bits)) => format!("{:.1} {unit}", count as f64 / (1_u64 << bits) as f64),
        None => format!("{count} B"),
    }
}

/// With no rows, it shows `empty`.
pub(crate) fn table<const N: usize>(headings: [&str; N], rows: &[[Markup; N]], empty: &str) -> Markup {
    html! {
        @if rows.is_empty() { p.empty { (empty) } } @else {
            table.cards {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody {
                    @for row in rows {
                        tr { @for (heading, cell) in headings.iter().zip(row) { td data-label=(heading) { (cell) } } }
                    }
                }
            }
        }
    }
}
