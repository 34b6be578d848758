//! What a reader outside the operator could not find out.

/// Something that the operator would know, and that could not be found out from here.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Gap {
    /// The decision may rest on it.
    Read(String),
    /// Flink gave no answer, which may or may not be so for the operator too.
    Flink(String),
    /// Only a check is skipped for it.
    Check(&'static str),
}

/// A world that records the reads that it could not make.
pub trait ReportsGaps {
    /// Each gap once, in the order in which they occurred.
    fn gaps(&self) -> &[Gap];
}
