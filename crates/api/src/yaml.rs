//! YAML in and out, by way of JSON values.
//!
//! An error points out a no-break space, because the character is invisible and the parser blames another line.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{Error, ExternalMessageSource};

/// The most YAML that Drey reads from one file.
pub const MAX_BYTES: usize = 16 << 20;
const MAX_NODES: usize = 250_000;

/// Reads every document in `text` that is not empty, by the YAML 1.2 core schema.
pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    documents_within(text, MAX_NODES)
}

pub(crate) fn documents_within(text: &str, max_nodes: usize) -> Result<Vec<Value>, String> {
    let documents: Vec<Value> = read(text, max_nodes, serde_saphyr::options! { strict_booleans: true })?;
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// Reads every document as kubectl does, by YAML 1.1: `yes` is a boolean, and `0644` is octal.
pub fn manifests<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    read(text, MAX_NODES, serde_saphyr::options! { legacy_octal_numbers: true })
}

fn read<T: DeserializeOwned>(
    text: &str,
    max_nodes: usize,
    mut options: serde_saphyr::Options,
) -> Result<Vec<T>, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("larger than the limit of {} MiB", MAX_BYTES >> 20));
    }
    // Only aliases can take a document past these, and each option's text may be read as YAML.
    options.budget = serde_saphyr::budget! {
        max_nodes: (text.len() + 10_000).min(max_nodes),
        max_total_scalar_bytes: text.len() + (1 << 20),
    };
    // A snippet would copy the user's text, secrets included, into the error.
    options.with_snippet = false;
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| explain(&error, text))
}

fn exceeds_a_limit(error: &Error) -> bool {
    match error {
        Error::Budget { .. } => true,
        Error::AliasError { error, .. } => exceeds_a_limit(error),
        Error::ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded))
        }
        _ => false,
    }
}

fn explain(error: &Error, text: &str) -> String {
    if exceeds_a_limit(error) {
        return format!("it is nested too deeply, or too large once its aliases are expanded ({error})");
    }
    match text.lines().position(|line| line.starts_with('\u{a0}') || line.contains(":\u{a0}")) {
        Some(index) => format!("{error} (line {} has a no-break space where YAML needs a plain one)", index + 1),
        None => error.to_string(),
    }
}

pub fn to_string(value: &impl Serialize) -> String {
    // The library's block scalars lose a string that is only a line break.
    let options = serde_saphyr::ser_options! { prefer_block_scalars: false };
    serde_saphyr::to_string_with_options(value, options).expect("JSON-like data has a YAML form")
}
