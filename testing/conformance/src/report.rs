//! What one check found.

use std::fmt;

use crate::difference::{Difference, Rule};

pub(crate) struct Report {
    subject: &'static str,
    checked: usize,
    /// With how often each applied.
    rules: Vec<(&'static Rule, usize)>,
    notes: Vec<String>,
    pub(crate) unexplained: Vec<String>,
}

impl Report {
    pub(crate) fn new(subject: &'static str, rules: &'static [Rule]) -> Self {
        let rules = rules.iter().map(|rule| (rule, 0)).collect();
        Self { subject, checked: 0, rules, notes: Vec::new(), unexplained: Vec::new() }
    }

    /// Counts one item, whose differences must all be covered by rules.
    pub(crate) fn judge(&mut self, place: &str, differences: Vec<Difference>) {
        self.count();
        for difference in differences {
            match self.rules.iter_mut().find(|(rule, _)| (rule.covers)(&difference)) {
                Some((_, count)) => *count += 1,
                None => self.fail(place, difference),
            }
        }
    }

    pub(crate) fn count(&mut self) {
        self.checked += 1;
    }

    pub(crate) fn note(&mut self, place: &str, note: impl fmt::Display) {
        self.notes.push(format!("{place}: {note}"));
    }

    pub(crate) fn fail(&mut self, place: &str, failure: impl fmt::Display) {
        self.unexplained.push(format!("{place}: {failure}"));
    }

    /// A rule that explains nothing would only hide a later fault.
    pub(crate) fn failures(&self) -> Vec<String> {
        let idle = self.rules.iter().filter(|(_, count)| *count == 0);
        let idle = idle.map(|(rule, _)| format!("the rule `{}` never applied", rule.name));
        self.unexplained.iter().cloned().chain(idle).collect()
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let failures = self.failures();
        writeln!(f, "{}: {} checked, {} failures", self.subject, self.checked, failures.len())?;
        for (Rule { name, reason, .. }, count) in &self.rules {
            writeln!(f, "  {count:4} × {name}: {reason}")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "  {note}"))?;
        failures.iter().try_for_each(|failure| writeln!(f, "  FAILED {failure}"))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_unexplained_difference_and_an_idle_rule_both_fail() {
        const RULES: &[Rule] = &[
            Rule { name: "a", reason: "", covers: |found| found.is_at("/a") },
            Rule { name: "b", reason: "", covers: |found| found.is_at("/b") },
        ];
        let mut report = Report::new("Things", RULES);
        report.judge("here", Difference::between(&json!({"a": 1, "c": 1}), &json!({})));
        assert_eq!(report.failures(), ["here: /c: Java has 1, Drey has null", "the rule `b` never applied"]);
    }
}
