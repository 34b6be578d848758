//! `AdmissionReview` of `admission.k8s.io/v1`. Objects stay JSON text, so one that does not fit
//! Drey's types is refused with its field named, like any other bad spec.
//!
//! Drey does not use `kube::core::admission`, which decodes a request's `options` and `userInfo` with no
//! bound on their memory, and writes a patch as an array of numbers instead of Base64.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

/// The API server cuts warnings short once they come to 4,096 characters.
const MAX_WARNINGS: usize = 12;
const MAX_WARNING_CHARS: usize = 340;

#[derive(Deserialize)]
pub(crate) struct Review<'a> {
    #[serde(borrow)]
    pub(crate) request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request<'a> {
    uid: String,
    pub(crate) kind: TypeName,
    #[serde(default)]
    pub(crate) namespace: String,
    #[serde(default)]
    pub(crate) name: String,
    #[serde(default)]
    pub(crate) dry_run: bool,
    #[serde(borrow)]
    pub(crate) object: Option<&'a RawValue>,
    #[serde(borrow)]
    pub(crate) old_object: Option<&'a RawValue>,
}

#[derive(Deserialize)]
pub(crate) struct TypeName {
    pub(crate) kind: String,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Verdict {
    Admit {
        warnings: Vec<String>,
    },
    Refuse(String),
    /// Refuse as a PodDisruptionBudget does, which tells a drain to try again.
    TryLater(String),
    /// Admit, after these operations of a JSON patch.
    Patch(Vec<Value>),
}

impl Verdict {
    pub(crate) const ADMIT: Self = Self::Admit { warnings: Vec::new() };
}

impl Request<'_> {
    pub(crate) fn reply(&self, verdict: Verdict) -> Value {
        let mut response = match verdict {
            Verdict::Admit { warnings } => {
                let warnings: Vec<_> = warnings.iter().take(MAX_WARNINGS).map(|text| header_text(text)).collect();
                json!({"allowed": true, "warnings": warnings})
            }
            Verdict::Refuse(message) => json!({"allowed": false, "status": {"code": 403, "message": message}}),
            Verdict::TryLater(message) => {
                json!({"allowed": false, "status": {"code": 429, "reason": "TooManyRequests", "message": message}})
            }
            Verdict::Patch(operations) => {
                let patch = STANDARD.encode(Value::from(operations).to_string());
                json!({"allowed": true, "patchType": "JSONPatch", "patch": patch})
            }
        };
        response["uid"] = self.uid.as_str().into();
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
    }
}

/// A warning reaches the user in a header, and is dropped if it has a control character.
fn header_text(text: &str) -> String {
    text.chars().take(MAX_WARNING_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect()
}
