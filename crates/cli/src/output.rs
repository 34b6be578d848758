//! What reaches the terminal. Answers go to standard output, and all else to standard error.

use std::fmt::{Display, Write as _};
use std::io::{IsTerminal, Write};

use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use drey_core::Standing;
use serde::Serialize;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARNING: Style = AnsiColor::Yellow.on_default();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 9;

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
pub(crate) fn paint(style: Style, text: impl Display) -> String {
    format!("{style}{}{style:#}", text.to_string().replace(char::is_control, " "))
}

pub(crate) fn style_of(standing: Standing) -> Style {
    match standing {
        Standing::Settled => GOOD,
        Standing::Moving => PLAIN,
        Standing::Troubled => WARNING,
        Standing::Stalled => BAD,
    }
}

/// Labelled paragraphs under a heading.
#[derive(Default)]
pub(crate) struct Sheet(String);

impl Sheet {
    pub(crate) fn add(&mut self, label: &str, style: Style, text: &str) {
        let mut lines = vec![String::new()];
        for word in text.split_whitespace() {
            match lines.last_mut() {
                Some(line) if line.is_empty() => line.push_str(word),
                Some(line) if 2 + LABEL_WIDTH + line.len() + word.len() < WIDTH => line.extend([" ", word]),
                _ => lines.push(word.into()),
            }
        }
        self.add_lines(label, style, &lines);
    }

    /// For commands and logs, which must not be folded.
    pub(crate) fn add_lines(&mut self, mut label: &str, style: Style, lines: &[String]) {
        for line in lines {
            let label = format!("{:LABEL_WIDTH$}", std::mem::take(&mut label));
            let _ = writeln!(self.0, "  {}{}", paint(STRONG, label), paint(style, line));
        }
    }

    pub(crate) fn finish(self) -> String {
        self.0
    }
}

/// Columns only ever widen, so that rows which are printed later line up with the first.
#[derive(Default)]
pub(crate) struct Table {
    widths: Vec<usize>,
}

pub(crate) type Row = Vec<(Style, String)>;

impl Table {
    pub(crate) fn heading(names: &[&str]) -> Row {
        names.iter().map(|name| (STRONG, (*name).into())).collect()
    }

    pub(crate) fn format(&mut self, rows: &[Row]) -> String {
        for row in rows {
            self.widths.resize(self.widths.len().max(row.len()), 0);
            for (width, (_, text)) in self.widths.iter_mut().zip(row) {
                *width = text.chars().count().max(*width);
            }
        }
        let line = |row: &Row| {
            let last = row.iter().rposition(|(_, text)| !text.is_empty()).unwrap_or(0);
            let cell = |(index, (style, text)): (usize, &(Style, String))| {
                let width = if index == last { 0 } else { self.widths[index] + 3 };
                paint(*style, format!("{text:width$}", width = width.min(u16::MAX.into())))
            };
            row.iter().enumerate().take(last + 1).map(cell).collect::<String>() + "\n"
        };
        rows.iter().map(line).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_from_a_cluster_cannot_steer_the_terminal() {
        assert_eq!(paint(PLAIN, "a\u{1b}[2Jb\rc"), "a [2Jb c");
    }
}
