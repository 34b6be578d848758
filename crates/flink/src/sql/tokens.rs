//! Splits a script as far as is needed to tell code from strings and comments. Flink parses the rest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Space,
    /// Not a hint, whose content is code.
    Comment,
    String,
    QuotedName,
    Word,
    Symbol,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    pub(super) text: &'a str,
    /// Both count from 1.
    pub(super) line: usize,
    pub(super) column: usize,
}

impl Token<'_> {
    pub(super) fn is(&self, code: &str) -> bool {
        self.text.eq_ignore_ascii_case(code)
    }

    pub(super) fn is_code(&self) -> bool {
        !matches!(self.kind, Kind::Space | Kind::Comment)
    }

    /// What a string says.
    pub(super) fn string(&self) -> Option<String> {
        (self.kind == Kind::String).then(|| self.text[1..self.text.len() - 1].replace("''", "'"))
    }
}

/// The error is the line of a string, a name or a comment that does not end.
pub(super) fn of(script: &str) -> Result<Vec<Token<'_>>, usize> {
    let (mut tokens, mut rest) = (Vec::new(), script.strip_prefix('\u{feff}').unwrap_or(script));
    let (mut line, mut column) = (1, 1);
    while !rest.is_empty() {
        let (kind, length) = first(rest).ok_or(line)?;
        let text;
        (text, rest) = rest.split_at(length);
        tokens.push(Token { kind, text, line, column });
        for c in text.chars() {
            (line, column) = if c == '\n' { (line + 1, 1) } else { (line, column + 1) };
        }
    }
    Ok(tokens)
}

/// The kind and the length of the token that `text` starts with.
fn first(text: &str) -> Option<(Kind, usize)> {
    let in_word = |c: char| c.is_alphanumeric() || c == '_';
    let run = |belongs: &dyn Fn(char) -> bool| text.find(|c| !belongs(c)).unwrap_or(text.len());
    Some(match text.chars().next()? {
        _ if text.starts_with("--") || text.starts_with("//") => (Kind::Comment, run(&|c| !"\r\n".contains(c))),
        _ if text.starts_with("/*+") => (Kind::Symbol, 3),
        _ if text.starts_with("/*") => (Kind::Comment, text[2..].find("*/")? + 4),
        '\'' => (Kind::String, quoted_length(text, '\'')?),
        quote @ ('`' | '"') => (Kind::QuotedName, quoted_length(text, quote)?),
        c if c.is_whitespace() => (Kind::Space, run(&char::is_whitespace)),
        c if in_word(c) => (Kind::Word, run(&in_word)),
        c => (Kind::Symbol, c.len_utf8()),
    })
}

/// Two quotes in a row stand for one.
fn quoted_length(text: &str, quote: char) -> Option<usize> {
    let mut length = 0;
    while text[length..].starts_with(quote) {
        length += text[length + 1..].find(quote)? + 2;
    }
    Some(length)
}
