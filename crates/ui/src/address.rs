//! The addresses of the pages, relative to the fleet's.

use drey_api::{Kind, ResourceRef};
use serde::Deserialize;
use url::form_urlencoded::{Serializer, byte_serialize};

/// `NAMESPACE/KIND/NAME`, in a path or a form.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct JobName(pub(crate) ResourceRef);

impl TryFrom<String> for JobName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if let [namespace, kind, name] = text.split('/').collect::<Vec<_>>()[..]
            && let Some(kind) = Kind::from_word(kind).filter(|kind| *kind != Kind::Snapshot)
        {
            return Ok(Self(ResourceRef::new(kind, namespace, name)));
        }
        Err(format!("job: `{text}` is not like shop/FlinkDeployment/orders"))
    }
}

pub(crate) fn escape(text: &str) -> String {
    byte_serialize(text.as_bytes()).collect()
}

pub(crate) fn name_of(job: &ResourceRef) -> String {
    format!("{}/{}/{}", escape(&job.namespace), job.kind, escape(&job.name))
}

pub(crate) fn job(job: &ResourceRef) -> String {
    format!("job/{}", name_of(job))
}

pub(crate) fn with_query(path: &str, pairs: &[(&str, &str)]) -> String {
    format!("{path}?{}", Serializer::new(String::new()).extend_pairs(pairs).finish())
}

/// The plan for an action on one job.
pub(crate) fn action(verb: &str, job: &ResourceRef, more: &[(&str, &str)]) -> String {
    with_query("act", &[&[("do", verb), ("job", &name_of(job))], more].concat())
}
