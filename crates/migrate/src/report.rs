//! The outcome of a check, as text and as JSON.

use std::fmt;

use drey_cli::cluster::Stored;
use serde::Serialize;

use crate::verdict::Verdict;

#[derive(Debug, Serialize)]
pub(crate) struct Report {
    pub(crate) safe: bool,
    resources: Vec<Row>,
    findings: Vec<Finding>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Row {
    resource: String,
    verdict: Verdict,
    reason: String,
}

/// Something of the Java operator's set-up that would not carry over.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub(crate) struct Finding {
    pub(crate) weight: Weight,
    place: String,
    pub(crate) message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Weight {
    /// Drey would not start, or somebody's policy would lapse.
    Blocker,
    /// Drey runs without it.
    Lost,
    /// The job's next restart will not be as under the Java operator.
    Differs,
    Note,
}

pub(crate) fn name_of(stored: &Stored) -> String {
    let metadata = stored.metadata();
    format!("{}/{}/{}", metadata.namespace, stored.resource.kind().as_str().to_lowercase(), metadata.name)
}

impl Row {
    pub(crate) fn new(stored: &Stored, (verdict, reason): (Verdict, String)) -> Self {
        Self { resource: name_of(stored), verdict, reason }
    }
}

impl Finding {
    pub(crate) fn new(weight: Weight, message: impl Into<String>) -> Self {
        Self { weight, place: String::new(), message: message.into() }
    }

    pub(crate) fn at(self, place: &str) -> Self {
        Self { place: place.into(), ..self }
    }
}

impl Report {
    /// What matters most comes last, beside the conclusion.
    pub(crate) fn new(mut resources: Vec<Row>, mut findings: Vec<Finding>) -> Self {
        resources.sort_by(|a, b| (a.verdict, &a.resource).cmp(&(b.verdict, &b.resource)));
        findings.sort_by(|a, b| b.cmp(a));
        findings.dedup();
        let safe = resources.iter().all(|row| row.verdict.is_safe())
            && findings.iter().all(|finding| finding.weight != Weight::Blocker);
        Self { safe, resources, findings }
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = self.resources.iter().map(|row| (word(row.verdict), &*row.resource, &*row.reason));
        table(f, ("DREY WOULD", "RESOURCE", "WHY"), &rows.collect::<Vec<_>>())?;
        let rows = self.findings.iter().map(|finding| (word(finding.weight), &*finding.place, &*finding.message));
        table(f, ("FINDING", "WHERE", "WHAT"), &rows.collect::<Vec<_>>())?;

        let count = |verdict| self.resources.iter().filter(|row| row.verdict == verdict).count();
        writeln!(
            f,
            "{} Resources: {}. Would restart: {}. Unknown: {}. Blockers: {}.",
            if self.safe { "It is safe to switch." } else { "Do not switch yet." },
            self.resources.len(),
            count(Verdict::Restart),
            count(Verdict::Unknown),
            self.findings.iter().filter(|finding| finding.weight == Weight::Blocker).count(),
        )
    }
}

fn word(variant: impl fmt::Debug) -> String {
    format!("{variant:?}").to_lowercase()
}

fn table(f: &mut fmt::Formatter<'_>, header: (&str, &str, &str), rows: &[(String, &str, &str)]) -> fmt::Result {
    let Some(width) = rows.iter().map(|(_, name, _)| name.chars().count().max(header.1.len())).max() else {
        return Ok(());
    };
    for (word, name, text) in [header].into_iter().chain(rows.iter().map(|(word, name, text)| (&**word, *name, *text)))
    {
        // The text may quote a tenant's spec or a job's exception.
        writeln!(f, "{word:10}  {name:width$}  {}", text.replace(char::is_control, " "))?;
    }
    writeln!(f)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn report(verdict: Verdict, weight: Weight) -> Report {
        let row = Row { resource: "a/b/c".into(), verdict, reason: "one\n\u{1b}[2Jtwo".into() };
        Report::new(vec![row], vec![Finding::new(weight, "text")])
    }

    #[test]
    fn only_restarts_doubts_and_blockers_make_a_switch_unsafe() {
        assert!(report(Verdict::Report, Weight::Lost).safe);
        assert!(!report(Verdict::Restart, Weight::Note).safe);
        assert!(!report(Verdict::Unknown, Weight::Note).safe);
        assert!(!report(Verdict::Nothing, Weight::Blocker).safe);
    }

    #[test]
    fn a_reason_stays_on_its_line() {
        assert!(report(Verdict::Report, Weight::Note).to_string().contains("report      a/b/c     one  [2Jtwo\n"));
    }
}
