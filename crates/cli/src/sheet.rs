//! Labelled paragraphs, which a terminal or a page shows under a heading.

use std::fmt::Write as _;

use anstyle::Style;
use drey_explain::changes::Change;

use crate::diff;
use crate::output::{BAD, FAINT, GOOD, PLAIN, STRONG, WARNING, paint};

const WIDTH: usize = 100;
const LABEL_WIDTH: usize = 9;

/// What a piece of text means for its reader.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Tone {
    const fn style(self) -> Style {
        match self {
            Self::Plain => PLAIN,
            Self::Strong => STRONG,
            Self::Faint => FAINT,
            Self::Good => GOOD,
            Self::Warning => WARNING,
            Self::Bad => BAD,
        }
    }
}

#[derive(Debug)]
pub struct Paragraph {
    /// Empty if it continues the paragraph before it.
    pub label: &'static str,
    pub tone: Tone,
    pub body: Body,
}

#[derive(Debug)]
pub enum Body {
    Prose(String),
    /// Commands and logs, which must not be folded.
    Lines(Vec<String>),
}

#[derive(Debug, Default)]
pub struct Sheet {
    pub paragraphs: Vec<Paragraph>,
}

/// What an edit would do to one resource.
#[derive(Debug)]
pub struct Outlook {
    pub headline: Headline,
    pub changes: Vec<Change>,
    pub sheet: Sheet,
}

#[derive(Debug)]
pub struct Headline {
    pub resource: String,
    pub outcome: &'static str,
    pub tone: Tone,
    pub drops_state: bool,
}

impl Sheet {
    pub(crate) fn add(&mut self, label: &'static str, tone: Tone, text: &str) {
        self.paragraphs.push(Paragraph { label, tone, body: Body::Prose(text.into()) });
    }

    pub(crate) fn add_lines(&mut self, label: &'static str, tone: Tone, lines: &[String]) {
        if !lines.is_empty() {
            self.paragraphs.push(Paragraph { label, tone, body: Body::Lines(lines.into()) });
        }
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for Paragraph { label, tone, body } in &self.paragraphs {
            let lines = match body {
                Body::Prose(prose) => &fold(prose),
                Body::Lines(lines) => lines,
            };
            let mut label = *label;
            for line in lines {
                let label = format!("{:LABEL_WIDTH$}", std::mem::take(&mut label));
                let _ = writeln!(text, "  {}{}", paint(STRONG, label), paint(tone.style(), line));
            }
        }
        text
    }
}

fn fold(prose: &str) -> Vec<String> {
    let mut lines = vec![String::new()];
    for word in prose.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.is_empty() => line.push_str(word),
            Some(line) if 2 + LABEL_WIDTH + line.len() + word.len() < WIDTH => line.extend([" ", word]),
            _ => lines.push(word.into()),
        }
    }
    lines
}

impl Outlook {
    pub(crate) fn text(&self) -> String {
        let Headline { resource, outcome, tone, drops_state } = &self.headline;
        let loss = if *drops_state { paint(BAD, ", and STATE IS DROPPED") } else { String::new() };
        let headline = format!("{}: {}{loss}\n", paint(STRONG, resource), paint(tone.style(), outcome));
        [headline, self.changes.iter().map(diff::line).collect(), self.sheet.text()].concat()
    }
}
