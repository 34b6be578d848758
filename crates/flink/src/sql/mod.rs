//! A SQL script as Drey runs it: statements that set things up, and a last one that starts the job.
//! `helper/src/drey/SqlSession.java` carries them out.

mod tokens;

use serde::Serialize;
use tokens::{Kind, Token};

use crate::secrets;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Script {
    pub statements: Vec<Statement>,
    /// What keeps the script from running, as far as can be told without Flink.
    pub faults: Vec<Fault>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Statement {
    pub line: usize,
    column: usize,
    /// With spaces in place of comments, and without the last `;`.
    pub sql: String,
    /// The key and the value of a SET.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub set: Option<(String, String)>,
    /// Each `'key' = 'value'` in it, such as a table's options.
    #[serde(skip)]
    pub options: Vec<(String, String)>,
    #[serde(skip)]
    pub purpose: Purpose,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Job,
    /// Its text becomes a part of the job's plan.
    View,
    /// It gives rows, and writes them nowhere.
    Query,
    /// It writes a compiled plan.
    Compilation,
    Other,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: String,
    pub fix: &'static str,
}

impl Script {
    pub fn parse(text: &str) -> Self {
        let mut script = Self::default();
        match tokens::of(text) {
            Ok(tokens) => script.split(&tokens),
            Err(line) => script.fault(format!("a string, a name or a comment in line {line} does not end"), "close it"),
        }
        if script.faults.is_empty() {
            script.check_order();
        }
        script
    }

    fn fault(&mut self, cause: String, fix: &'static str) {
        self.faults.push(Fault { cause, fix });
    }

    fn split(&mut self, tokens: &[Token<'_>]) {
        let mut start = 0;
        let mut parts = tokens.split(|token| token.is(";")).map(|part| {
            let range = start..start + part.len();
            start = range.end + 1;
            (range, code_of(part))
        });
        while let Some((mut range, code)) = parts.next() {
            let Some(first) = code.first() else { continue };
            if opens_statement_set(&code) {
                let Some((end, _)) = parts.find(|(_, code)| begins_with(code, &["END"])) else {
                    return self.fault(format!("the statement set in line {} does not end", first.line), "add `END;`");
                };
                range.end = end.end;
            }
            self.add(&tokens[range]);
        }
    }

    fn add(&mut self, tokens: &[Token<'_>]) {
        let tokens = &tokens[tokens.iter().position(Token::is_code).unwrap_or_default()..];
        let (code, Token { line, column, .. }) = (code_of(tokens), tokens[0]);
        let outside_strings: String =
            code.iter().map(|it| if it.kind == Kind::String { " " } else { it.text }).collect();
        if secrets::needs_filling(&outside_strings) {
            let cause = format!("the statement in line {line} has a secret outside a string");
            self.fault(cause, "put it in single quotes, so that its value cannot become code");
        }
        let sql =
            if begins_with(&code, &["BEGIN", "STATEMENT", "SET"]) { as_one_statement(tokens) } else { text_of(tokens) };
        let options: Vec<_> = code.windows(3).filter_map(option_of).collect();
        let set = if code[0].is("SET") { options.first().cloned().or_else(|| unquoted_setting(&sql)) } else { None };
        self.statements.push(Statement { line, column, sql, set, options, purpose: purpose_of(&code) });
    }

    fn check_order(&mut self) {
        let find = |purpose, after: usize| self.statements.iter().skip(after).find(|it| it.purpose == purpose);
        let job = self.statements.iter().position(|it| it.purpose == Purpose::Job);
        let (cause, fix) = if let Some(Statement { line, .. }) = find(Purpose::Query, 0) {
            (format!("the query in line {line} writes its rows nowhere"), "put `INSERT INTO` and a table before it")
        } else if let Some(Statement { line, .. }) = find(Purpose::Compilation, 0) {
            (
                format!("the plan that line {line} compiles would be used again after an edit, and hide it"),
                "use a plain `INSERT`, or compile the plan elsewhere and give `EXECUTE PLAN` a new path for each edit",
            )
        } else if let Some(Statement { line, .. }) = job.and_then(|job| find(Purpose::Job, job + 1)) {
            (
                format!("line {line} would start a second job, and a FlinkDeployment has one"),
                "put the inserts between `EXECUTE STATEMENT SET BEGIN` and `END;`",
            )
        } else if let Some(Statement { line, .. }) = job.and_then(|job| self.statements.get(job + 1)) {
            (format!("the statement in line {line} comes after the job has started"), "move it before the insert")
        } else if job.is_none() {
            ("the script starts no job".into(), "end it with `INSERT INTO`")
        } else {
            return;
        };
        self.fault(cause, fix);
    }
}

fn code_of<'a>(tokens: &[Token<'a>]) -> Vec<Token<'a>> {
    tokens.iter().copied().filter(Token::is_code).collect()
}

fn begins_with(code: &[Token<'_>], words: &[&str]) -> bool {
    code.len() >= words.len() && code.iter().zip(words).all(|(token, word)| token.is(word))
}

fn opens_statement_set(code: &[Token<'_>]) -> bool {
    begins_with(code, &["BEGIN", "STATEMENT", "SET"])
        || code.windows(3).any(|words| begins_with(words, &["STATEMENT", "SET", "BEGIN"]))
}

/// Every character keeps its line and its column.
fn text_of(tokens: &[Token<'_>]) -> String {
    let text = |token: &Token<'_>| match token.kind {
        Kind::Comment => token.text.replace(|c| !"\r\n".contains(c), " "),
        _ => token.text.into(),
    };
    tokens.iter().map(text).collect::<String>().trim_end().into()
}

/// `BEGIN STATEMENT SET;` is a command of the SQL client, which Flink's planner does not take.
fn as_one_statement(tokens: &[Token<'_>]) -> String {
    let (opening, body) = tokens.split_at(tokens.iter().position(|it| it.is(";")).map_or(0, |index| index + 1));
    let line_breaks = "\n".repeat(text_of(opening).matches('\n').count());
    format!("EXECUTE STATEMENT SET BEGIN {line_breaks}{}", text_of(body))
}

fn option_of(tokens: &[Token<'_>]) -> Option<(String, String)> {
    let [key, equals, value] = tokens else { return None };
    key.string().filter(|_| equals.is("=")).zip(value.string())
}

/// The SQL client also takes `SET key=value`.
fn unquoted_setting(sql: &str) -> Option<(String, String)> {
    let (key, value) = sql.get("SET".len()..)?.split_once('=')?;
    let bare = |text: &str| text.trim().trim_matches('\'').to_owned();
    Some((bare(key), bare(value)))
}

fn purpose_of(code: &[Token<'_>]) -> Purpose {
    let begins = |words: &[&str]| words.iter().any(|word| code[0].is(word));
    let makes = |object| {
        let modifiers = ["CREATE", "OR", "REPLACE", "TEMPORARY"];
        let mut words = code.iter().skip_while(|it| modifiers.iter().any(|word| it.is(word)));
        begins(&["CREATE", "REPLACE"]) && words.next().is_some_and(|it| it.is(object))
    };
    if begins(&["INSERT", "UPSERT", "UPDATE", "DELETE", "EXECUTE", "BEGIN", "STATEMENT"])
        || makes("TABLE") && has_query_for_its_rows(code)
    {
        Purpose::Job
    } else if begins(&["SELECT", "WITH", "VALUES", "TABLE", "("]) {
        Purpose::Query
    } else if begins(&["COMPILE"]) {
        Purpose::Compilation
    } else if makes("VIEW") {
        Purpose::View
    } else {
        Purpose::Other
    }
}

/// The `AS` of a computed column is in brackets.
fn has_query_for_its_rows(code: &[Token<'_>]) -> bool {
    let mut depth = 0;
    code.iter().any(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0 && token.is("AS")
    })
}

#[cfg(test)]
mod tests;
