//! What is wrong with a piece of input.

use std::fmt;

/// One fault in a spec or an options file: where it is, what it is, and how to fix it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// A path such as `spec.job.parallelism`, or an option's key.
    pub field: String,
    pub cause: String,
    pub fix: String,
}

impl Problem {
    pub fn new(field: impl Into<String>, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self { field: field.into(), cause: cause.into(), fix: fix.into() }
    }

    /// A fault under one key of `spec.flinkConfiguration`.
    pub fn in_config(key: &str, cause: impl Into<String>, fix: impl Into<String>) -> Self {
        Self::new(format!("spec.flinkConfiguration[{key}]"), cause, fix)
    }

    /// That key, for such a fault.
    pub fn config_key(&self) -> Option<&str> {
        self.field.strip_prefix("spec.flinkConfiguration[")?.strip_suffix(']')
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}; {}.", self.field, self.cause, self.fix)
    }
}

impl std::error::Error for Problem {}

/// Every fault that was found, so that one round of edits can fix them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems(Vec<Problem>);

impl Problems {
    /// A spec can have a fault on each of its lines, and no status could show them all.
    const MOST: usize = 100;

    pub fn push(&mut self, problem: Problem) {
        if self.0.len() < Self::MOST && !self.0.contains(&problem) {
            self.0.push(problem);
        }
    }

    pub fn add(&mut self, field: impl Into<String>, cause: impl Into<String>, fix: impl Into<String>) {
        self.push(Problem::new(field, cause, fix));
    }

    /// Keeps the fault, if there is one, and lets the caller go on looking for more.
    pub fn check<T>(&mut self, result: Result<T, Problem>) -> Option<T> {
        result.map_err(|problem| self.push(problem)).ok()
    }

    pub fn as_slice(&self) -> &[Problem] {
        &self.0
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `value` if nothing was found.
    pub fn or<T>(self, value: T) -> Result<T, Self> {
        if self.is_empty() { Ok(value) } else { Err(self) }
    }
}

impl From<Problem> for Problems {
    fn from(problem: Problem) -> Self {
        Self(vec![problem])
    }
}

impl Extend<Problem> for Problems {
    fn extend<I: IntoIterator<Item = Problem>>(&mut self, problems: I) {
        for problem in problems {
            self.push(problem);
        }
    }
}

impl IntoIterator for Problems {
    type Item = Problem;
    type IntoIter = std::vec::IntoIter<Problem>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, problem) in self.0.iter().enumerate() {
            write!(f, "{}{problem}", if index == 0 { "" } else { " " })?;
        }
        Ok(())
    }
}

impl std::error::Error for Problems {}

/// An error with its causes, on one line. Transport errors say little without them.
pub fn describe(error: &dyn std::error::Error) -> String {
    let chain = std::iter::successors(Some(error), |error| error.source());
    chain.map(ToString::to_string).fold(String::new(), |text, cause| match text.as_str() {
        "" => cause,
        said if said.contains(&cause) => text,
        _ => format!("{text}: {cause}"),
    })
}
