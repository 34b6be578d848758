//! What the check before an upgrade has found.

use drey_api::Time;

/// A check ends at this many findings.
pub(crate) const MAX_FINDINGS: usize = 5;

/// The last check of one generation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Check {
    pub(crate) generation: i64,
    /// Since when checks have had findings of this weight.
    pub(crate) since: Time,
    pub(crate) next_at: Time,
    /// The findings, each with the index of its probe.
    pub(crate) findings: Vec<(usize, Finding)>,
}

impl Check {
    pub(crate) fn has_fault(&self) -> bool {
        has_fault(&self.findings)
    }

    /// The gravest findings, in words.
    pub(crate) fn causes(&self) -> String {
        let gravest = self.findings.iter().filter(|(_, finding)| finding.is_fault() == self.has_fault());
        let mut causes: Vec<_> = gravest.map(|(_, finding)| finding.cause().trim_end_matches('.')).collect();
        causes.dedup();
        if self.findings.len() == MAX_FINDINGS {
            causes.push("there may be more");
        }
        causes.join("; ")
    }
}

pub(crate) fn has_fault(findings: &[(usize, Finding)]) -> bool {
    findings.iter().any(|(_, finding)| finding.is_fault())
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    /// The new cluster would not start.
    Fault(String),
    /// The new cluster might not start.
    Doubt(String),
}

impl Finding {
    pub(crate) fn is_fault(&self) -> bool {
        matches!(self, Self::Fault(_))
    }

    pub(crate) fn cause(&self) -> &str {
        let (Self::Fault(cause) | Self::Doubt(cause)) = self;
        cause
    }
}
