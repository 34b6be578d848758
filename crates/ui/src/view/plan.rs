//! The commands' paragraphs, changes and plans, as markup.

use drey_cli::{Body, Outlook, Sheet, Tone};
use drey_explain::changes::Change;
use drey_explain::text::shorten;
use maud::{Markup, html};

const LONGEST_VALUE: usize = 2000;

const fn class_of(tone: Tone) -> &'static str {
    match tone {
        Tone::Plain | Tone::Strong => "plain",
        Tone::Faint => "faint",
        Tone::Good => "good",
        Tone::Warning => "warn",
        Tone::Bad => "bad",
    }
}

pub(crate) fn sheet(sheet: &Sheet) -> Markup {
    html! {
        dl.sheet {
            @for paragraph in &sheet.paragraphs {
                @if !paragraph.label.is_empty() { dt.(class_of(paragraph.tone)) { (paragraph.label) } }
                dd {
                    @match &paragraph.body {
                        Body::Prose(text) => (prose(text)),
                        Body::Lines(lines) => pre { (lines.join("\n")) },
                    }
                }
            }
        }
    }
}

/// Drey's sentences put names between backticks.
pub(crate) fn prose(text: &str) -> Markup {
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (index, part) in text.split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } }
        } @else { (text) }
    }
}

pub(crate) fn changes(changes: &[Change]) -> Markup {
    html! {
        @if !changes.is_empty() {
            div.diff {
                @for change in changes {
                    div.field { (change.path) }
                    @for line in &change.lines {
                        @let text = format!("{:>3}  {}", line.number, line.text);
                        @if line.is_added { ins { "+ " (text) } } @else { del { "− " (text) } }
                    }
                    @if change.lines.is_empty() {
                        @if let Some(old) = &change.old { del { "− " (shorten(old, LONGEST_VALUE)) } }
                        @if let Some(new) = &change.new { ins { "+ " (shorten(new, LONGEST_VALUE)) } }
                    }
                }
            }
        }
    }
}

pub(crate) fn outlook(outlook: &Outlook) -> Markup {
    let headline = &outlook.headline;
    html! {
        article.card.outlook {
            h3 {
                (headline.resource) ": " span.(class_of(headline.tone)) { (headline.outcome) }
                @if headline.drops_state { span.bad { ", and state is dropped" } }
            }
            (changes(&outlook.changes))
            (sheet(&outlook.sheet))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn markup_in_a_sentence_stays_text() {
        assert_eq!(prose("<b> in `<i>`").into_string(), "&lt;b&gt; in <code>&lt;i&gt;</code>");
        assert_eq!(prose("a ` <b>").into_string(), "a ` &lt;b&gt;");
    }
}
