//! `status.lastReconciledSpec`. The Java operator reads only its `spec`.

use drey_api::Time;
use drey_api::spec::BlueGreenSpec;
use drey_api::status::{BlueGreenStatus, JobState};
use serde::{Deserialize, Serialize};

/// What the parent has decided. It is stored before the effects that it announces, so a transition
/// continues with the same spec and the same savepoint after a restart of the operator.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Record {
    /// The new side's spec during a transition, the failed spec after an abort, and else the serving side's.
    pub(super) spec: BlueGreenSpec,
    #[serde(default, rename = "drey", skip_serializing_if = "Option::is_none")]
    pub(super) note: Option<Note>,
    /// The uid of a side that was given `spec`, and whose stored spec admission has altered.
    #[serde(default, rename = "dreyAltered", skip_serializing_if = "Option::is_none")]
    pub(super) altered: Option<String>,
}

/// How far the transition to the record's spec has come.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "transition", rename_all = "camelCase")]
pub(super) enum Note {
    /// Drey has not yet observed that the new side has started.
    Starting {
        from: Origin,
    },
    Started {
        from: Origin,
    },
    Aborted {
        why: String,
    },
}

/// What the new side starts from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Origin {
    /// Nothing, or the path that the user named.
    Template,
    Savepoint(String),
    /// The last state of a serving side that could take no savepoint.
    Fallback(String),
}

impl Record {
    pub(super) fn new(spec: &BlueGreenSpec, note: Option<Note>) -> Self {
        Self { spec: spec.clone(), note, altered: None }
    }

    /// A record that cannot be read counts as none, since the sides hold their own specs.
    pub(super) fn of(status: &BlueGreenStatus) -> Option<Self> {
        let mut record: Self = serde_json::from_str(status.last_reconciled_spec.as_deref()?).ok()?;
        let was_given_up_by_java = status.job_status.state == Some(JobState::Failing)
            && status
                .error
                .as_ref()
                .is_some_and(|error| JAVA_ABORT_PREFIXES.iter().any(|start| error.starts_with(start)));
        if record.note.is_none() && was_given_up_by_java {
            record.note = status.error.as_ref().map(|why| Note::Aborted { why: format!("{why}.") });
        }
        Some(record)
    }

    pub(super) fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a spec has a JSON form")
    }
}

/// The state that the new side takes from the serving one.
pub fn hand_over_path(status: &BlueGreenStatus) -> Option<String> {
    let (Note::Starting { from } | Note::Started { from }) = Record::of(status)?.note? else { return None };
    match from {
        Origin::Savepoint(path) | Origin::Fallback(path) => Some(path),
        Origin::Template => None,
    }
}

/// How the Java operator's errors begin when it has recorded an edit that it will never apply.
const JAVA_ABORT_PREFIXES: [&str; 3] = ["Aborting deployment", "Transition to", "Could not start"];

/// The Java operator clears a time by setting it to the epoch.
pub(super) fn time(text: Option<&str>) -> Option<Time> {
    text?.parse().ok().filter(|time| *time != Time::default())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every later release must be able to read these texts.
    #[test]
    fn notes_keep_their_stored_form() {
        for note in [
            r#"{"transition":"starting","from":"template"}"#,
            r#"{"transition":"started","from":{"savepoint":"s3://s"}}"#,
            r#"{"transition":"started","from":{"fallback":"s3://s"}}"#,
            r#"{"transition":"aborted","why":"x"}"#,
        ] {
            let json = format!(r#"{{"spec":{{"configuration":null,"ingress":null,"template":null}},"drey":{note}}}"#);
            let status = BlueGreenStatus { last_reconciled_spec: Some(json.clone()), ..BlueGreenStatus::default() };
            assert_eq!(Record::of(&status).unwrap().to_json(), json);
        }
    }
}
