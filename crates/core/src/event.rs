//! Kubernetes Events, as data. Reasons, components and names are the Java operator's.

use crate::Reason;
use drey_api::config::StringMap;
use drey_api::{Kind, Metadata, wire_enum};

wire_enum! {
    pub enum Severity {
        Normal = "Normal",
        Warning = "Warning",
    }
}

wire_enum! {
    pub enum Component {
        Operator = "Operator",
        JobManager = "JobManagerDeployment",
        Job = "Job",
        Snapshot = "Snapshot",
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    pub severity: Severity,
    pub component: Component,
    pub reason: String,
    pub message: String,
    /// What makes two Events the same one. `None` means the message.
    pub key: Option<String>,
    pub annotations: StringMap,
}

impl Event {
    pub(crate) fn normal(component: Component, reason: Reason, message: impl Into<String>) -> Self {
        let (reason, message) = (reason.code().into(), message.into());
        Self { severity: Severity::Normal, component, reason, message, key: None, annotations: StringMap::new() }
    }

    pub(crate) fn warning(component: Component, reason: Reason, message: impl Into<String>) -> Self {
        // Each pod of a crash loop has another name, and all of them are one Event.
        let key = (reason == Reason::TaskManagerLost).then(String::new);
        Self { severity: Severity::Warning, key, ..Self::normal(component, reason, message) }
    }

    /// A repeat has the same name, and so raises the count of the first.
    pub fn name(&self, kind: Kind, about: &Metadata) -> String {
        let key = self.key.as_ref().unwrap_or(&self.message);
        let parts = [&self.reason, key, self.severity.as_str(), kind.as_str(), &about.name, &about.uid];
        format!("{}.{}", self.component, java_hash(&parts.concat()) & 0x7fff_ffff)
    }
}

pub(crate) fn java_hash(text: &str) -> u32 {
    text.encode_utf16().fold(0, |hash: u32, unit| hash.wrapping_mul(31).wrapping_add(unit.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_those_that_the_java_operator_gave() {
        let uid = "aaf79b7a-d7c6-4aa5-89dc-5598f4af2376".into();
        let job = Metadata { name: "job".into(), uid, ..Metadata::default() };
        let submit = Event::normal(Component::JobManager, Reason::Submit, "Starting deployment");
        assert_eq!(submit.name(Kind::Deployment, &job), "JobManagerDeployment.171883069");
    }
}
