//! What reaches the terminal. Answers go to standard output, and all else to standard error.

use std::fmt::Display;
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Effects, Style};
use anyhow::{Context, Result};
use comfy_table::{Attribute, Cell, Color, ColumnConstraint, Width, presets};
use drey_core::Standing;
use serde::Serialize;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

const COLUMN_GAP: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Text,
    Json,
    Yaml,
}

#[derive(Clone, Copy, Debug, clap::Args)]
pub(crate) struct Output {
    /// The form of the answer
    #[arg(short = 'o', long = "output", value_enum, default_value_t = Format::Text)]
    pub(crate) format: Format,
}

impl Output {
    pub(crate) fn print(self, data: &impl Serialize, text: impl FnOnce() -> String) -> Result<()> {
        print(&match self.format {
            Format::Text => text(),
            Format::Json => serde_json::to_string_pretty(data)? + "\n",
            Format::Yaml => format!("---\n{}", drey_api::yaml::to_string(data)),
        })
    }
}

/// Standard output has no reader any more, as after `| head`.
#[derive(Debug)]
pub(crate) struct ReaderLeft;

impl Display for ReaderLeft {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("the output was closed")
    }
}

pub(crate) fn print(text: &str) -> Result<()> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == std::io::ErrorKind::BrokenPipe => Err(anyhow::Error::msg(ReaderLeft)),
        written => written.context("cannot write the output"),
    }
}

/// Writes to standard error. A failure is ignored, since there is nowhere to report it.
pub(crate) fn say(text: &str) {
    let _ = anstream::stderr().write_all(text.as_bytes());
}

pub(crate) fn warn(text: impl Display) {
    say(&format!("{} {}\n", paint(WARNING, "Warning:"), paint(PLAIN, text)));
}

/// Whether a person reads the output, so that a long line may be cut.
pub(crate) fn is_terminal() -> bool {
    std::io::stdout().is_terminal()
}

pub(crate) fn can_ask() -> bool {
    std::io::stdin().is_terminal()
}

pub(crate) fn ask(question: &str) -> Result<String> {
    say(&format!("{} ", paint(STRONG, question)));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).context("cannot read the answer")?;
    Ok(answer.trim().into())
}

/// Every text from a cluster or a file passes through here, so that none can steer the terminal.
fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", printable(&text.to_string()))
}

pub(crate) fn style_of(standing: Standing) -> Style {
    match standing {
        Standing::Settled => GOOD,
        Standing::Moving => PLAIN,
        Standing::Troubled => WARNING,
        Standing::Stalled => BAD,
    }
}

/// Columns only ever widen, so that rows which are printed later line up with the first.
#[derive(Default)]
pub(crate) struct Table {
    widths: Vec<u16>,
}

pub(crate) type Row = Vec<(Style, String)>;

impl Table {
    pub(crate) fn heading(names: &[&str]) -> Row {
        names.iter().map(|name| (STRONG, (*name).into())).collect()
    }

    pub(crate) fn format(&mut self, rows: &[Row]) -> String {
        let mut table = comfy_table::Table::new();
        // `print` strips the styles if the output is not a terminal.
        table.load_style(presets::NOTHING).force_no_tty().enforce_styling().style_text_only();
        table.add_rows(rows.iter().map(|row| row.iter().map(|(style, text)| cell(*style, text))));
        for column in table.column_iter_mut() {
            column.set_padding((0, COLUMN_GAP));
        }
        let at_least = |width: &u16| ColumnConstraint::LowerBoundary(Width::Fixed(width.saturating_add(COLUMN_GAP)));
        table.set_constraints(self.widths.iter().map(at_least));
        let widths = table.column_max_content_widths();
        self.widths.resize(self.widths.len().max(widths.len()), 0);
        for (widest, width) in self.widths.iter_mut().zip(widths) {
            *widest = width.max(*widest);
        }
        table.lines().map(|line| line.trim_end().to_owned() + "\n").collect()
    }
}

fn cell(style: Style, text: &str) -> Cell {
    let cell = Cell::new(printable(text));
    if text.is_empty() {
        // Escape codes would keep the padding before this cell from being trimmed.
        return cell;
    }
    let effects = [(Effects::BOLD, Attribute::Bold), (Effects::DIMMED, Attribute::Dim)];
    let effects = effects.into_iter().filter(|(effect, _)| style.get_effects().contains(*effect));
    let cell = cell.add_attributes(effects.map(|(_, attribute)| attribute).collect());
    match style.get_fg_color() {
        Some(anstyle::Color::Ansi(color)) => cell.fg(Color::AnsiValue(anstyle::Ansi256Color::from_ansi(color).0)),
        _ => cell,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_cluster_cannot_steer_the_terminal() {
        assert_eq!(paint(PLAIN, "a\u{1b}[2Jb\rc"), "a [2Jb c");
    }

    #[test]
    fn later_rows_line_up_with_earlier_ones() {
        let row = |name: &str, state: &str| vec![(GOOD, name.into()), (BAD, state.into())];
        let mut table = Table::default();
        let first = table.format(&[Table::heading(&["NAME", "STATE"]), row("a-long\nname", "x"), row("b", "")]);
        let text = first + &table.format(&[]) + &table.format(&[row("c", "y")]);
        assert!(text.contains("\u{1b}[1mNAME"), "{text:?}");
        let plain = anstream::adapter::strip_str(&text).to_string();
        assert_eq!(plain, "NAME          STATE\na-long name   x\nb\nc             y\n");
    }

    #[test]
    fn a_huge_cell_loses_no_text() {
        let text = Table::default().format(&[vec![(PLAIN, "x".repeat(70_000)), (PLAIN, "y".into())]]);
        assert_eq!(text.matches(['x', 'y']).count(), 70_001);
    }
}
